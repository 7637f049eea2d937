/* One source's task names over time: from the index, or else learnt from its events as they pass in order. */
#ifndef KT_ENGINE_COMM_NAMES_H
#define KT_ENGINE_COMM_NAMES_H

#include "engine/index/index.h"

/* A task's name, and the positions between which it holds. */
struct kt_named_task {
    int32_t pid;
    const char *name;
    const struct kt_name_history *history; /* if the source has one for it, which overrules comm updates */
    struct kt_position from, until;
    int64_t named_until;  /* with no index: how long the comm updates so far last */
    uint64_t next_record; /* where the index's search for a later name can start */
};

/* A zeroed struct with its source set is ready. */
struct kt_names {
    struct kt_source *source;
    struct kt_index *index;
    struct kt_map tasks;
    struct kt_arena arena;
};

void kt_names_free(struct kt_names *names);
/* It stays where it is until the names are freed. NULL if memory ran out. */
struct kt_named_task *kt_names_add(struct kt_names *names, int32_t pid);
kt_error *kt_names_look_up(struct kt_names *names, struct kt_named_task *task, struct kt_position position);

KT_HOT_INLINE struct kt_named_task *kt_names_task(struct kt_names *names, int32_t pid)
{
    struct kt_named_task *task = kt_map_pointer(&names->tasks, (uint32_t)pid);
    return KT_LIKELY(task) ? task : kt_names_add(names, pid);
}

/* The name of the task that an event at `position` belongs to. The idle task is one for each CPU. */
KT_HOT_INLINE kt_error *kt_name_at(struct kt_names *names, struct kt_named_task *task,
                                   const struct kt_stream *stream, struct kt_position position,
                                   const char **name)
{
    if (KT_UNLIKELY(position.key <= task->from.key || position.key >= task->until.key))
        KT_TRY(kt_names_look_up(names, task, position));
    *name = task->pid ? task->name : stream->idle_name;
    return NULL;
}

#endif
