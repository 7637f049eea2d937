/*
 * The timeline gives each span once, as it ends, but a critical path jumps between tasks and looks ahead to
 * their wakers. So the spans around a stall are kept, in lists for each task and each CPU that are in order
 * of their ends. Memory has a limit: a stall with more spans than fit is loaded a piece at a time.
 */
#ifndef KT_ANALYSIS_EXPLAIN_EVIDENCE_H
#define KT_ANALYSIS_EXPLAIN_EVIDENCE_H

#include "analysis/pass.h"

/* A task as it was at some moment. The pid is -1 if it is unknown. */
struct kt_who {
    int32_t pid, priority;
    const char *name;
};
#define KT_NOBODY ((struct kt_who){-1, KT_NO_PRIORITY, NULL})

enum kt_list_kind {
    /* Of a task. */
    KT_STATES, /* what the trace shows for certain; `kind` is an enum kt_task_state */
    KT_LOCK_WAITS,
    KT_MMAP_LOCK_WAITS,
    KT_RECLAIMS,
    KT_WORK_ITEMS,
    KT_SYSCALLS,
    KT_MIGRATIONS, /* from the CPU `number` */
    KT_WAKEUPS,
    /* Of a CPU. */
    KT_SLICES,     /* `number` is the task's priority on leaving */
    KT_INTERRUPTS, /* in pieces, each of the innermost one; `kind` is an enum kt_irq_kind */
    KT_IDLE_STATES,
    KT_SAMPLES,
    KT_STACKS,
    /* Of a machine, whose id is 0. */
    KT_SCHED_TIMERS,
    KT_BOOSTS,
    KT_REQUESTS,
};

struct kt_kept_span {
    int64_t start, end;
    /* A slice's task; a lock's holder; who raised a softirq, queued a work item or lent a priority. */
    struct kt_who who;
    const char *name;
    union {
        const struct kt_wait *wait;   /* of a state that is sleeping or blocked */
        const struct kt_delay *delay; /* of one that is runnable */
        const struct kt_lock_wait *lock;
        const struct kt_activity *boost;
        const struct kt_io_request *request;
        const struct kt_latency_sample *sample;
        const struct kt_stack_sample *stack;
        int64_t caused_at; /* of a work item; of an interrupt's piece, when the interrupt began */
    };
    int32_t cpu, number;
    uint8_t kind;
    bool is_timer; /* a timer's function stands for an interrupt that was not recorded */
};

struct kt_kept_list {
    const struct kt_kept_span *at, *end;
};

/* Waits, locks and boosts are kept from `look_back` on, and the rest from `from`. Reading stops at `until`.
 */
struct kt_evidence_window {
    int64_t look_back, from, to, until;
};

/* A zeroed struct may be closed. */
struct kt_evidence {
    struct kt_subject subject; /* chooses only buffers */
    bool trusts_pinning;
    struct kt_timeline *timeline;
    /* Optional: those that will be asked for, in order, so that one pass can serve them all. */
    KT_VECTOR(struct kt_evidence_window) planned;
    /*
     * Optional, as for kt_timeline_open_parts(). Only the time around each window is then read, and so a
     * state that began long before it is not known.
     */
    const struct kt_coverage *known;
    bool reads_parts; /* the timeline does */

    KT_VECTOR(struct kt_evidence_window) loaded;
    /* The first of those that the pass has not left behind, and where the last before it ends. */
    size_t ahead;
    int64_t passed_until;
    int64_t complete_until; /* what began later did not fit */
    struct kt_map lists;
    struct kt_arena arena;
    size_t size;
    KT_VECTOR(struct kt_kept_span) inner;
};

kt_error *kt_evidence_open(struct kt_evidence *evidence, const struct kt_analysis_request *request);
void kt_evidence_close(struct kt_evidence *evidence);
/* Loads the window, or its start, up to `*to`. Earlier spans and their names may be gone after it. */
kt_error *kt_evidence_load(struct kt_evidence *evidence, struct kt_evidence_window window, int64_t *to);

/* Those that end at or after `from`. */
struct kt_kept_list kt_evidence_list(const struct kt_evidence *evidence, uint32_t machine,
                                     enum kt_list_kind kind, int32_t id, int64_t from);
/* The last that ends at or before `time`, or NULL. */
const struct kt_kept_span *kt_evidence_last(const struct kt_evidence *evidence, uint32_t machine,
                                            enum kt_list_kind kind, int32_t id, int64_t time);

/* Whether tasks may have run unseen in that time. */
bool kt_evidence_lacks_events(const struct kt_evidence *evidence, uint32_t machine, int64_t from, int64_t to);

static inline bool kt_evidence_has(const struct kt_evidence *evidence, enum kt_fact_kind kind)
{
    return kt_timeline_has(evidence->timeline, KT_FACT_BIT(kind));
}

static inline struct kt_who kt_who_of(struct kt_task_ref task, int32_t priority)
{
    return (struct kt_who){task.pid, priority, task.name};
}

static inline int64_t kt_clamped_add(int64_t time, int64_t offset)
{
    int64_t sum;
    return !__builtin_add_overflow(time, offset, &sum) ? sum : offset < 0 ? INT64_MIN : INT64_MAX;
}

#endif
