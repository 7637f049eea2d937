/* What the parts of the walk through a stall share. Each sees an event before the scheduler model does. */
#ifndef KT_ANALYSIS_EXPLAIN_WALK_H
#define KT_ANALYSIS_EXPLAIN_WALK_H

#include "analysis/explain/explain.h"

#define KT_IRQ_FRAME_LIMIT 8

struct kt_walk_cpu {
    struct kt_irq_frame frames[KT_IRQ_FRAME_LIMIT]; /* outermost first */
    size_t depth;
    struct kt_irq_frame just_left; /* an interrupt, until something other than a wake-up follows it */
    struct kt_stacks *stacks_to;   /* where a stack belongs, if one comes next */
    int64_t slice_at_start;        /* when the slice began that was open as the delay did */
};

struct kt_walk_task {
    struct kt_chain *chain, *next_chain; /* that led to its running, and that will; either may be NULL */
    bool is_being_woken;
    struct kt_lock_wait lock;
    struct kt_stacks left_with;
};

/* Time that goes to whichever task turns out to have had the CPU. */
struct kt_unclaimed {
    int64_t time;
    int64_t during_wakeup; /* part of it */
};

struct kt_stall_walk {
    struct kt_explanation *explanation;
    const struct kt_stall *stall;
    struct kt_replay replay;
    struct kt_sched *sched;
    int64_t from, to; /* other events are not looked at, so that where a replay begins does not matter */
    bool has_begun, has_ended;
    struct kt_map cpus, tasks; /* by number and by pid */
    struct kt_buffer text;

    /* explain_causes.c */
    int32_t queue_cpu;
    int64_t charged_until;
    struct kt_unclaimed unclaimed;
    int64_t idle_state; /* that the queue's CPU is leaving, or -1 */
    bool is_being_woken, has_task_noise;
    bool has_switches, has_migrations, has_irq_entries; /* anywhere in the source */
    uint64_t counted_frames[KT_IRQ_FRAME_LIMIT];        /* their references, plus one */
    struct kt_map cause_numbers;                        /* plus one */
};

/* explain_walk.c. Those that return a pointer give NULL if memory ran out. */
struct kt_walk_cpu *kt_walk_cpu(struct kt_stall_walk *walk, int32_t number);
struct kt_walk_task *kt_walk_task(struct kt_stall_walk *walk, int32_t pid);
/* The one lasting copy of what `walk->text` holds, which it empties. */
const char *kt_walk_keep_text(struct kt_stall_walk *walk);
struct kt_who kt_who_is(const struct kt_task *task);
/* The task that the event happened in. `*known_since` is lowered if an earlier event tells that. */
struct kt_who kt_walk_current(const struct kt_stall_walk *walk, const kt_event *event, int64_t *known_since);
/* The task that a fact names. `pid` is KT_PID or KT_OTHER_PID. Its name is NULL if memory ran out. */
struct kt_who kt_who_named(const kt_event *event, enum kt_role pid);
/* The innermost that is not a timer, or NULL. */
const struct kt_irq_frame *kt_walk_irq(const struct kt_walk_cpu *cpu);

static inline void kt_walk_rests_on(struct kt_stall_walk *walk, int64_t time)
{
    walk->explanation->evidence_from = KT_MIN(walk->explanation->evidence_from, time);
}

/* explain_causes.c: who had the CPU that the task was waiting for. */
kt_error *kt_causes_begin(struct kt_stall_walk *walk);
kt_error *kt_causes_handle(struct kt_stall_walk *walk, const kt_event *event);
kt_error *kt_causes_end(struct kt_stall_walk *walk);

/* explain_chain.c: wakers, locks and lent priorities. */
kt_error *kt_chain_handle(struct kt_stall_walk *walk, const kt_event *event, struct kt_walk_cpu *cpu);
/* At each switch-in. */
kt_error *kt_chain_handle_delay(struct kt_stall_walk *walk, const struct kt_delay *delay, bool is_the_stall);
/* After the walk. */
kt_error *kt_chain_finish(struct kt_stall_walk *walk);

#endif
