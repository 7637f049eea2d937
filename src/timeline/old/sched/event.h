/*
 * All that the scheduler model needs of an event, in less than a cache line. Any thread can make a note,
 * which leaves to the one that runs the model only what depends on order.
 */
#ifndef KT_OLD_TIMELINE_SCHED_EVENT_H
#define KT_OLD_TIMELINE_SCHED_EVENT_H

#include "model/facts/values.h"

struct kt_sched_event_task {
    int32_t pid, priority;
    const char *name; /* one of the source's lasting copies; empty if the event does not tell */
};

/* What an event's kind does not have is zero. */
struct kt_sched_event {
    int64_t time;
    /* Switched out, woken, moved, born, renamed or running a new program. No task if a wake-up failed. */
    struct kt_sched_event_task task;
    union {
        struct kt_sched_event_task next; /* of a switch */
        struct {
            int32_t own_pid; /* of the task that the event happened in */
            int32_t target_cpu;
            union {
                int32_t source_cpu; /* of a migration */
                int32_t old_pid;    /* of a new program */
                uint32_t value;     /* the idle state, or the frequency */
            };
            bool has_target_cpu, is_first_wakeup;
        };
    };
    uint32_t ordinal; /* in its chunk */
    uint8_t kind;     /* an enum kt_fact_kind */
    uint8_t state;    /* an enum kt_task_state: how a switch leaves the task */
    bool chosen;      /* the event has no marks */
};

/* Some of one source's names, to save looking them up. A zeroed struct is empty. */
struct kt_recent_names {
    const char *by_hash[256];
};

/* Whether events of this kind tell the model anything. */
static inline bool kt_sched_needs(enum kt_fact_kind kind)
{
    return kt_fact_names_tasks(kind) || kind == KT_FACT_MIGRATE || kind == KT_FACT_IDLE ||
           kind == KT_FACT_FREQUENCY;
}

/* Of an event that the model needs. False if memory ran out. */
bool kt_sched_event(const kt_event *event, struct kt_recent_names *names, struct kt_sched_event *note);

#endif
