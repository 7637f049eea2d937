/* One delay, and all that the trace says of it. It is found, walked through, and then put into words. */
#ifndef KT_ANALYSIS_EXPLAIN_EXPLAIN_H
#define KT_ANALYSIS_EXPLAIN_EXPLAIN_H

#include "analysis/explain/delays.h"

#define KT_CHAIN_LIMIT 12
/* Of different locks, and of different loans of priority. */
#define KT_NOTE_LIMIT 64

/* A task as it was at some moment. The pid is -1 if it is unknown. */
struct kt_who {
    int32_t pid, priority;
    const char *name;
};

/* The delay that is explained. */
struct kt_stall {
    struct kt_source *source; /* NULL until one is found */
    struct kt_who task;
    enum kt_delay_kind kind; /* none for a timerlat sample */
    int64_t start, end;
    int32_t cpu, first_cpu;
    enum kt_task_state slept_as;
    int64_t slept_at;
    uint64_t sample_number;
};

enum kt_cause_kind {
    KT_CAUSE_TASK,
    KT_CAUSE_IRQ,
    KT_CAUSE_SOFTIRQ,
    KT_CAUSE_NMI,
    KT_CAUSE_IDLE_EXIT,
    KT_CAUSE_WAKEUP, /* the waker is still at it, and the CPU is idle */
    KT_CAUSE_MIGRATION,
    KT_CAUSE_SELF, /* the task itself has the CPU */
    KT_CAUSE_TIMER,
    KT_CAUSE_UNKNOWN,
};

struct kt_stall_cause {
    enum kt_cause_kind kind;
    struct kt_who task; /* with its highest priority */
    int32_t lowest_priority;
    const char *name; /* an interrupt's */
    bool is_timer;    /* the name is that of a timer's function */
    int64_t number;   /* a device's interrupt, or the idle state; else -1 */
    int64_t time;
    uint64_t count;
};

/* An interrupt or a timer's function that a CPU is in. */
struct kt_irq_frame {
    const char *name; /* NULL for none */
    bool is_timer, has_clock;
    enum kt_irq_kind irq;
    int64_t number; /* -1 if it has none */
    int64_t time;
    uint64_t ref, object;
    int64_t clock; /* the timer's own, on entry */
};

/* References, plus one, of the stacks that were recorded with an event. */
struct kt_stacks {
    uint64_t kernel, user;
    int64_t time;
};

struct kt_lock_wait {
    const char *name;       /* NULL for none */
    uint64_t object, flags; /* all ones if the tracer gives none */
    int64_t since;
};

/* One wake-up. */
struct kt_link {
    int64_t time, evidence_from;
    int32_t cpu;
    struct kt_who woken, waker;
    struct kt_irq_frame irq, timer;
    char context; /* where no interrupt was recorded: 'h' or 's' if the event's flags say it is in one */
    struct kt_lock_wait lock; /* that the woken task was waiting for */
    struct kt_stacks waker_stacks, woken_stacks;
};

/* A task's wake-up, then that of its waker, and so on back in time. */
struct kt_chain {
    size_t count;
    struct kt_link links[KT_CHAIN_LIMIT];
};

struct kt_boost {
    struct kt_who task, lender; /* the task with the priority that it had */
    int32_t priority;
    uint64_t count;
    int64_t first, evidence_from;
};

struct kt_contention {
    struct kt_who task;
    struct kt_lock_wait lock;
    uint64_t count;
    int64_t time;
};

struct kt_move {
    int64_t time; /* KT_NO_TIME if no event recorded it */
    int32_t from, to;
};

/* A zeroed struct with its stall set is ready for the walk. */
struct kt_explanation {
    struct kt_stall stall;
    KT_VECTOR(struct kt_stall_cause) causes; /* their times add up to the delay */
    KT_VECTOR(struct kt_move) moves;
    KT_VECTOR(struct kt_boost) boosts;
    KT_VECTOR(struct kt_contention) contentions;
    struct kt_chain chain;
    struct kt_who preemptor;
    struct kt_stacks stacks; /* of the preemption, or of the sample */
    bool has_lateness;
    int64_t lateness;          /* of the timer at the chain's root, or of timerlat's */
    struct kt_who interrupted; /* by that timer */
    bool records_interrupts, records_timers;
    int64_t evidence_from; /* no earlier event bears on any of this */

    struct kt_arena arena;
    struct kt_map texts; /* by hash */
};

/* explain_find.c: the worst that the filter chooses, or the one at `*at`. */
kt_error *kt_find_stall(struct kt_delay_filter *filter, const int64_t *at, struct kt_replay *replay,
                        struct kt_stall *stall);

/* explain_walk.c */
kt_error *kt_walk_stall(struct kt_subject *subject, struct kt_explanation *explanation);
void kt_explanation_free(struct kt_explanation *explanation);
/* How far the window that is shown and cut reaches past the delay, and past its evidence. */
int64_t kt_stall_margin(const struct kt_stall *stall);

/* explain_text.c, explain_origin.c and explain_commands.c add the parts of the answer. */
kt_error *kt_say_causes(struct kt_explanation *explanation, const kt_trace *trace, struct kt_answer *answer);
kt_error *kt_say_origin(const struct kt_explanation *explanation, kt_trace *trace, struct kt_answer *answer);
kt_error *kt_say_commands(const struct kt_explanation *explanation, const struct kt_analysis_request *request,
                          struct kt_answer *answer);

/* These are returned by value, so that `kt_who_text(...).text` can be an argument. */
struct kt_phrase {
    char text[160];
};
struct kt_phrase kt_phrase(const char *format, ...) KT_PRINTF(1, 2);
/* As in "hog (pid 248)". */
struct kt_phrase kt_who_text(struct kt_who who);
struct kt_phrase kt_old_time_text(int64_t time, const struct kt_answer *answer);
struct kt_phrase kt_length_text(int64_t length, const struct kt_answer *answer);

/* Adds `word` so that a shell reads it as one word, and as no more than that. */
void kt_put_shell_word(struct kt_buffer *out, const char *word);

static inline int64_t kt_stall_length(const struct kt_stall *stall)
{
    return kt_wrapping_sub(stall->end, stall->start);
}

static inline int64_t kt_clamped_add(int64_t time, int64_t offset)
{
    int64_t sum;
    return !__builtin_add_overflow(time, offset, &sum) ? sum : offset < 0 ? INT64_MIN : INT64_MAX;
}

#endif
