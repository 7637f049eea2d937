/*
 * Each task's process, cgroup and policy, kept up to date while a recording runs. /proc tells of the tasks
 * that are alive: all of them before the start and after the end, and new ones at each flush. One that is
 * gone by then has its process and cgroup from its parent, by task_newtask and cgroup_attach_task, and its
 * policy from the kernel's report of its exit. What cannot be told stays unknown. A zeroed struct follows
 * nothing.
 */
#ifndef KT_RECORD_CAPTURE_METADATA_TASK_TABLE_H
#define KT_RECORD_CAPTURE_METADATA_TASK_TABLE_H

#include "formats/ftrace/format_file.h"
#include "record/kernel/exits.h"

struct kt_task_table {
    bool is_on;
    bool uses_proc;             /* it has the kernel's own pids */
    bool sees_moves;            /* every cgroup_attach_task is recorded */
    _Atomic uint32_t hierarchy; /* of the cgroups that it follows */
    struct kt_exits exits;
    struct kt_buffer text;

    KT_VECTOR(struct kt_followed_task) tasks;
    struct kt_map task_of_pid; /* its position, plus one */
    size_t next_polled;
    KT_VECTOR(struct kt_exit) ended;

    /* The two events' ids, or KT_FTRACE_IDS, and their fields. */
    uint32_t fork_id, move_id;
    struct kt_field_line child, clone_flags, moved, root, path;

    /* The drain's threads fill these. */
    pthread_mutex_t lock;
    KT_VECTOR(struct kt_task_change) changes;
    atomic_bool has_lost;
};

struct kt_task_table_setup {
    struct kt_span fork_format, move_format; /* the second is empty if that event is not recorded */
    bool uses_proc, is_whole;
    uint32_t cpu_count;
    int64_t now; /* by the buffer's clock, as all times here are */
};

/* Before tracing is switched on. Free it after an error too. */
kt_error *kt_task_table_start(struct kt_task_table *table, const struct kt_task_table_setup *setup);
void kt_task_table_free(struct kt_task_table *table);

/* For an event with one of the two ids. Any thread may call. */
kt_error *kt_task_table_add_event(struct kt_task_table *table, int64_t time, struct kt_span payload);
/* Just before a flush, so that the flush delivers the birth of each task that is reported to have ended. */
kt_error *kt_task_table_collect_exits(struct kt_task_table *table);
/* After a flush that delivered every event up to `now`. */
kt_error *kt_task_table_update(struct kt_task_table *table, int64_t now, bool has_ended);

/* The lines of the tasks that have changed since the last call. */
void kt_task_table_put_news(struct kt_task_table *table, struct kt_buffer *out);
/* For a new journal: all count as changed, but those that ended before `since` (by kt_steady_time()) go. */
kt_error *kt_task_table_restart(struct kt_task_table *table, int64_t since);

#endif
