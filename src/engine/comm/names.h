/*
 * What one source's tasks were called, and when. The names come from the index, or else are learnt from the
 * events as a scan passes them in order. Only the scan's thread learns, and it runs ahead of the threads that
 * ask, so the names that it has replaced are kept until no window is left that lies before their end.
 */
#ifndef KT_ENGINE_COMM_NAMES_H
#define KT_ENGINE_COMM_NAMES_H

#include "engine/index/index.h"

#define KT_NAME_CACHE_SIZE 1024

/* A task's name as the events so far give it. */
struct kt_learnt_name {
    const char *name;     /* NULL before its first */
    int64_t named_until;  /* the key up to which the chunks in hand repeat it */
    uint64_t last_rename; /* a number in `renames`, plus one */
};

struct kt_rename {
    struct kt_position at;
    const char *old_name;
    uint64_t previous; /* of the same task, as `last_rename` */
};

struct kt_names {
    struct kt_source *source;
    struct kt_index *index;
    pthread_mutex_t lock; /* those who ask hold it, and the scan's thread while it changes what they read */
    struct kt_pid_table tasks;
    KT_VECTOR(struct kt_rename) renames;
    uint64_t renames_dropped;
    /* One rises whenever a task whose pid falls on it is renamed, which tells the caches. */
    atomic_uint versions[KT_NAME_CACHE_SIZE];
};

/* A name, which holds between two keys. Neither is included. */
struct kt_name_range {
    const char *name;
    int64_t after, before;
};

/* One thread's. A zeroed struct is empty. */
struct kt_name_cache {
    struct kt_cached_name {
        struct kt_name_range range;
        const struct kt_names *names;
        int32_t pid;
        unsigned version;
    } by_pid[KT_NAME_CACHE_SIZE];
};

/* `index` is NULL if the names are to be learnt. A zeroed struct may be freed. */
void kt_names_init(struct kt_names *names, struct kt_source *source, struct kt_index *index);
void kt_names_free(struct kt_names *names);

/* Any thread may ask. It also fills `cached`, which holds only that name. The idle task has none here. */
kt_error *kt_names_look_up(struct kt_names *names, int32_t pid, struct kt_position position,
                           struct kt_cached_name *cached);

KT_HOT_INLINE kt_error *kt_name_at(struct kt_names *names, struct kt_name_cache *cache, int32_t pid,
                                   struct kt_position position, struct kt_name_range *range)
{
    size_t place = (uint32_t)pid % KT_NAME_CACHE_SIZE;
    struct kt_cached_name *cached = &cache->by_pid[place];
    if (KT_UNLIKELY(cached->pid != pid || cached->names != names || position.key <= cached->range.after ||
                    position.key >= cached->range.before ||
                    cached->version != atomic_load_explicit(&names->versions[place], memory_order_relaxed)))
        KT_TRY(kt_names_look_up(names, pid, position, cached));
    *range = cached->range;
    return NULL;
}

/* The rest are for the scan's thread, while there is no index. */

/* NULL if memory ran out. */
struct kt_learnt_name *kt_names_add(struct kt_names *names, int32_t pid);

KT_HOT_INLINE struct kt_learnt_name *kt_names_learnt(struct kt_names *names, int32_t pid)
{
    return kt_pid_table_find(&names->tasks, pid, sizeof(struct kt_learnt_name)) ?: kt_names_add(names, pid);
}

/* False if memory ran out. */
bool kt_names_rename(struct kt_names *names, int32_t pid, struct kt_position at, const char *name);
/* Nobody will ask about a key before this one. */
void kt_names_forget_before(struct kt_names *names, int64_t key);

#endif
