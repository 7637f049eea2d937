/*
 * What a source knows of its tasks apart from their events: names, processes, cgroups and scheduling
 * policies. A format fills the tables while it opens; after that only the pool of names grows, so lookups
 * take no lock. Where a pid was used twice, a table that has no times describes the later task.
 */
#ifndef KT_MODEL_TASKS_H
#define KT_MODEL_TASKS_H

#include "base/arena.h"
#include "base/buffer.h"
#include "base/error.h"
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

/* The kernel's numbers for SCHED_NORMAL and the rest. */
enum kt_policy {
    KT_POLICY_UNKNOWN = -1,
    KT_POLICY_NORMAL = 0,
    KT_POLICY_FIFO = 1,
    KT_POLICY_RR = 2,
    KT_POLICY_BATCH = 3,
    KT_POLICY_IDLE = 5,
    KT_POLICY_DEADLINE = 6,
    KT_POLICY_EXT = 7,
    KT_POLICY_LIMIT = 255,
};

/* All that is known of a task but its names. */
struct kt_task_details {
    int32_t tgid; /* or 0 */
    enum kt_policy policy;
    const char *cgroup; /* or NULL */
    int64_t since;      /* it was in that cgroup from this time on */
};

struct kt_task_names {
    /* These are by pid. */
    struct kt_map saved;     /* the tracer's list of names */
    struct kt_map histories; /* they overrule the events, since a cut may lack those that name a task */
    struct kt_map processes; /* the tgid */
    struct kt_map policies;
    struct kt_map cgroups;

    struct kt_map cgroup_paths; /* by hash, so that a cgroup's tasks share one copy */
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
bool kt_task_save_policy(struct kt_task_names *names, int32_t pid, enum kt_policy policy);
/* `since` is in the source's own time, or INT64_MIN. Saving the same path again keeps the earlier time. */
bool kt_task_save_cgroup(struct kt_task_names *names, int32_t pid, struct kt_span path, int64_t since);
/* Saves what `from` knows of the task, but its names, with `offset` added to the time. */
bool kt_task_copy_details(struct kt_task_names *to, const struct kt_task_names *from, int32_t pid,
                          int64_t offset);
/* The same for all its tasks. */
bool kt_task_copy_all_details(struct kt_task_names *to, const struct kt_task_names *from, int64_t offset);

bool kt_task_has_details(const struct kt_task_names *names, int32_t pid);
/* The pid of its process (its tgid), or 0 if that is not known. */
int32_t kt_task_process(const struct kt_task_names *names, int32_t pid);
/*
 * No event tells of a new policy, so a recorder looks now and then, and saves the last that was not the
 * normal one. The priority in an event says which class held at that time, and overrules this.
 */
enum kt_policy kt_task_policy(const struct kt_task_names *names, int32_t pid);
/*
 * Its path in the hierarchy that has the cpu controller, such as "/system.slice/db.service". `time` is in the
 * source's own time. NULL if it is not known, as it is not before the task's last move.
 */
const char *kt_task_cgroup(const struct kt_task_names *names, int32_t pid, int64_t time);

/*
 * The form in which files store them, a line for each task: "PID TGID POLICY", and " SINCE CGROUP" if that is
 * known. Stored files depend on it.
 */
void kt_put_task_details(struct kt_buffer *out, int32_t pid, struct kt_task_details details);
/* Every task's line, in order of pid. */
kt_error *kt_put_all_task_details(struct kt_buffer *out, const struct kt_task_names *names);
/* A line replaces all that was saved of its task. After a malformed line, it still reads the others. */
kt_error *kt_task_details_parse(struct kt_span text, struct kt_task_names *names);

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
