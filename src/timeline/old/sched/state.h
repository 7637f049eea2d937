/* What the parts of the scheduler model share: its tasks, its CPUs, their transitions, and checkpoints. */
#ifndef KT_OLD_TIMELINE_SCHED_STATE_H
#define KT_OLD_TIMELINE_SCHED_STATE_H

#include "timeline/old/sched/sched.h"

/* A task's flags. */
enum {
    KT_TASK_NEWBORN = 1,
    KT_TASK_WOKEN_EARLY = 2, /* a wake-up began at `delay_start`, while it ran, and has not completed */
    KT_TASK_WOKEN = 4,       /* the wake-up that opened its delay has completed */
    KT_TASK_PLACED = 8,      /* `cpu` is where it is queued, and not just where it last ran */
    KT_TASK_STRAYED = 16,    /* some of its delay passed on a CPU with no record */
    KT_TASK_CHOSEN = 32,
    KT_TASK_REWOKEN = 64, /* it was preempted on its way to sleep, and has been woken since */
};

enum { KT_POWER_IDLE, KT_POWER_FREQUENCY, KT_POWER_KINDS };

/* With no pointers, like a task's. */
struct kt_cpu_facts {
    int64_t since;        /* the start of its open slice */
    int64_t record_since; /* its record is unbroken from here; INT64_MAX while there is none */
    int64_t last;         /* the time of the last event that it gave the model */
    struct {
        int64_t value, since; /* -1 if unknown */
    } power[KT_POWER_KINDS];
    int32_t number, priority, came_from;
    uint32_t breaks; /* how many of its streams are in a foreseen gap */
    /* With several buffers, the one that gives each kind of event, plus one. Others hold copies. */
    uint16_t buffer_of[KT_FACT_KIND_COUNT];
    bool has_begun, has_ended, is_surprised, chosen;
};

struct kt_cpu {
    struct kt_cpu_facts is;
    struct kt_task *occupant;
    struct kt_task idle;
};

struct kt_sched_facts {
    int64_t now;
    uint64_t task_count;
    uint64_t epoch;                /* from 1; it rises at each loss */
    uint32_t dark_cpus;            /* those that are losing events now */
    bool has_wakeups, has_wakings; /* events of either kind; those that begin one */
};

struct kt_sched {
    struct kt_sched_facts is;
    struct kt_source *source;
    struct kt_sched_listener listener;
    KT_VECTOR(struct kt_cpu *) cpus; /* by number; NULL for those not yet heard of */
    struct kt_map tasks;             /* by pid */
    struct kt_task *kept;            /* gone, but the listener's data refers to them */
    size_t sweep_at;
    struct kt_recent_names names; /* for the events that it notes itself */
};

/* sched_tasks.c. Those that return a pointer give NULL if memory ran out. */

/* A task that takes the place of any other with this pid, whose state must have been closed. */
struct kt_task *kt_sched_add_task(struct kt_sched *sched, int32_t pid);
/* Gives the task another pid, in the same way. */
bool kt_sched_move_task(struct kt_sched *sched, struct kt_task *task, int32_t pid);
/* `name` is one of the source's lasting copies. An empty one changes nothing. */
bool kt_old_task_rename(struct kt_task *task, const char *name, int64_t time);
/* Whether it died too long ago to be heard of again. */
bool kt_old_task_is_gone(const struct kt_sched *sched, const struct kt_task *task);
/* Those that are not gone, by id. The caller frees the list. */
struct kt_task **kt_sched_list_tasks(const struct kt_sched *sched, size_t *count);
void kt_sched_free_tasks(struct kt_sched *sched);

/* sched_states.c */

/* Tells the listener of the task's state so far, as unknown unless `is_sure`. */
kt_error *kt_task_report_state(struct kt_sched *sched, struct kt_task *task, int64_t time, bool is_sure);
enum kt_doubt kt_task_doubt(const struct kt_sched *sched, const struct kt_task *task);
/* Ends the task's delay, which may be one that was not seen to begin. */
kt_error *kt_task_end_delay(struct kt_sched *sched, struct kt_task *task, int64_t time, enum kt_doubt doubt);
/* Ends whatever the task had open, and leaves its state unknown. */
kt_error *kt_task_close(struct kt_sched *sched, struct kt_task *task, int64_t time);

/* sched_cpus.c */

struct kt_cpu *kt_sched_add_cpu(struct kt_sched *sched, int32_t number);
kt_error *kt_old_cpu_end_slice(struct kt_sched *sched, struct kt_cpu *cpu, int64_t time,
                               enum kt_task_state left_as);
/* Ends the slice with no switch. Unless `is_sure`, the occupant may have left at any time. */
kt_error *kt_old_cpu_vacate(struct kt_sched *sched, struct kt_cpu *cpu, int64_t time, bool is_sure);
/* `value` is -1 for none. */
kt_error *kt_old_cpu_set_power(struct kt_sched *sched, struct kt_cpu *cpu, int kind, int64_t value,
                               int64_t time);
/* For a loss that was not foreseen, and for the event after it. */
kt_error *kt_old_cpu_surprise(struct kt_sched *sched, struct kt_cpu *cpu);
kt_error *kt_old_cpu_hear(struct kt_sched *sched, struct kt_cpu *cpu, int64_t time);

/* sched_image.c */

void kt_sched_save(const struct kt_sched *sched, struct kt_buffer *out);
/* Into a new model, from the front of `image`. */
kt_error *kt_sched_restore(struct kt_sched *sched, struct kt_span *image);

KT_HOT_INLINE struct kt_cpu *kt_sched_find_cpu(const struct kt_sched *sched, int32_t number)
{
    return (uint32_t)number < sched->cpus.count ? sched->cpus.items[number] : NULL;
}

/* For a moment in which nothing is being lost, a number that stays the model's until something is. */
KT_HOT_INLINE uint64_t kt_sched_epoch(const struct kt_sched *sched)
{
    return sched->is.dark_cpus ? 0 : sched->is.epoch;
}

KT_HOT_INLINE kt_error *kt_task_enter(struct kt_sched *sched, struct kt_task *task, enum kt_task_state state,
                                      int64_t time, bool is_sure)
{
    if (sched->listener.state)
        KT_TRY(kt_task_report_state(sched, task, time, is_sure));
    task->is.has_history |= time != task->is.since;
    task->is.state = (uint8_t)state;
    task->is.since = time;
    task->is.state_epoch = kt_sched_epoch(sched);
    return NULL;
}

#endif
