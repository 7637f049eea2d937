/* A source's task names: the list that the tracer saved, and one lasting copy of each name ever seen. */
#ifndef KT_MODEL_TASKS_H
#define KT_MODEL_TASKS_H

#include "base/arena.h"
#include "base/map.h"

#include <pthread.h>

/* With its NUL. Linux allows 16. */
#define KT_TASK_NAME_SIZE 32

struct kt_name_change {
    int64_t time;
    const char *name; /* NULL if it was not known */
};

/* In order of time. The first name also holds before its time. */
struct kt_name_history {
    KT_VECTOR(struct kt_name_change) changes;
};

struct kt_task_names {
    struct kt_map saved; /* by pid; does not change once the source is open */
    /* By pid, and likewise. A piece of a trace may lack the events that name a task, so these overrule them.
     */
    struct kt_map histories;
    struct kt_map
        processes; /* by pid, and likewise: the pid of its process (its tgid), where the input lists it */
    pthread_mutex_t lock;
    struct kt_map copies; /* by hash */
    struct kt_arena arena;
};

void kt_task_names_init(struct kt_task_names *names);
void kt_task_names_free(struct kt_task_names *names);

/* The one copy of `name`, cut to size and padded with NULs to KT_TASK_NAME_SIZE. NULL if memory ran out. */
const char *kt_task_name_intern(struct kt_task_names *names, struct kt_span name);
/* False if memory ran out. */
bool kt_task_name_save(struct kt_task_names *names, int32_t pid, struct kt_span name);

bool kt_task_save_process(struct kt_task_names *names, int32_t pid, int32_t tgid);

/* Appends to the task's history, unless that repeats its last name. False if memory ran out. */
bool kt_task_name_record(struct kt_task_names *names, int32_t pid, int64_t time, struct kt_span name);
/* The name at `time`, which holds from `*from` up to but not at `*until`. */
const char *kt_name_history_at(const struct kt_name_history *history, int64_t time, int64_t *from,
                               int64_t *until);

static inline const struct kt_name_history *kt_task_history(const struct kt_task_names *names, int32_t pid)
{
    return kt_map_pointer(&names->histories, (uint32_t)pid);
}

static inline const char *kt_task_saved_name(const struct kt_task_names *names, int32_t pid)
{
    return kt_map_pointer(&names->saved, (uint32_t)pid);
}

#endif
