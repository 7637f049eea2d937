/*
 * A stall is an interval of one task, and its explanation gives each nanosecond of it one cause.
 *
 * At any moment the task runs, waits for a CPU, or waits to be woken. In the last case the moment goes to
 * whatever its waker was doing then, and so on to any depth: that is the *critical path*. Its *steps* form a
 * tree, in which a wait's children are what the waker did. Time is counted once, for a step with no children
 * and a cause. The table of causes, the path and the verdict are all sums of those *charges*.
 */
#ifndef KT_ANALYSIS_EXPLAIN_EXPLAIN_H
#define KT_ANALYSIS_EXPLAIN_EXPLAIN_H

#include "analysis/explain/evidence.h"
#include "analysis/stalls/survey.h"
#include "base/intern.h"

#define KT_FIRST_FAIR_PRIORITY 100

enum kt_stall_kind {
    KT_STALL_WAKEUP = KT_DELAY_WAKEUP,
    KT_STALL_PREEMPTION = KT_DELAY_PREEMPTION,
    KT_STALL_TIMERLAT,
    KT_STALL_WAIT, /* from going to sleep to running again */
    KT_STALL_SPAN,
    KT_STALL_INTERVAL,
};

/* It holds no pointer but to a span's name, so it outlives the pass that found it. */
struct kt_stall {
    enum kt_stall_kind kind; /* 0 until one is found */
    uint32_t machine;
    int32_t pid, priority;
    char comm[KT_TASK_NAME_SIZE];
    int32_t follows; /* the pid at which the path starts: that of the task which ended the span */
    int64_t start, end;
    int64_t settles_at; /* when the state ends that the task is in at the end, if that is later */
    bool is_inexact;    /* it lasted at least so long */
    int32_t cpu, first_cpu;
    enum kt_task_state slept_as;
    int64_t slept_at;
    int64_t asleep; /* of a wait: how long until it was woken */
    int32_t sample_number;
    const char *name;
    int64_t usual; /* the median length of its kind, or 0 */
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
    KT_CAUSE_RUNNING,
    KT_CAUSE_SLEEP,
    KT_CAUSE_THROTTLED,
    KT_CAUSE_LOCK,
    KT_CAUSE_IO,
    KT_CAUSE_PAGE_FAULT,
    KT_CAUSE_RECLAIM,
    KT_CAUSE_NETWORK,
    KT_VERDICT_INVERSION, /* never a cause's */
    KT_VERDICT_KIND_COUNT,
};

/* Tells apart causes of one kind. */
enum kt_cause_detail {
    KT_NO_DETAIL,
    KT_IN_TIMER, /* the name is that of a timer's function */
    KT_IN_WORK,  /* a work item's */
    KT_IN_SYSCALL,
    KT_SPUN,
    KT_SPUN_ON_INFERRED, /* no event names the holder */
    KT_SPUN_UNTRACED,    /* before contention_begin */
    KT_MAY_HAVE_SPUN,    /* another task's call of the same name ended just before its own */
    KT_MAY_BE_ELSEWHERE, /* the CPU idled or ran a lower class, and no event says that the task waited there
                          */
    KT_BY_QUOTA,
    KT_BY_LIKELY_QUOTA, /* its timer was not recorded */
    KT_BY_RT_LIMIT,
    KT_BY_RUNTIME,
    KT_BY_SERVER,
    KT_BY_LIMIT_OR_SERVER,
    KT_CPU_STAYED_IDLE,
    KT_NO_OCCUPANT,
    KT_NO_STATE,
    KT_NO_WAKER,
    KT_FOR_INTERRUPT,
};

/* Names here and below are copies that last as long as the explanation, so equal ones have one address. */
struct kt_stall_cause {
    enum kt_cause_kind kind;
    enum kt_cause_detail detail;
    struct kt_who task; /* with its highest priority; of a softirq, the one that raised it */
    int32_t lowest_priority;
    int32_t number; /* a device's interrupt, or the idle state; else -1 */
    const char *name;
    struct kt_who by; /* who queued the work */
    int64_t time;
    uint64_t count;
};

/* All the time in which one task was in one state for one reason, under one wait of the task before it. */
struct kt_path_step {
    struct kt_path_step *parent;
    size_t number; /* in the explanation's list */
    unsigned depth;
    struct kt_who task;
    enum kt_task_state state;
    int32_t cpu;
    int64_t time, longest;
    uint64_t count;
    /* A wait's. The names of places are those of the longest. */
    enum kt_wait_reason reason;
    struct kt_who waker; /* if the path goes on to it */
    const char *lock, *syscall, *function, *user_function;
    int64_t counted_end;
    uint64_t waker_sleeps; /* how often its waker went to sleep meanwhile */
};

struct kt_charge {
    const struct kt_path_step *step;
    struct kt_stall_cause cause;
    /* The task ran next to this wait, which may be what it ran for: to spin, to take a fault, or to submit
     * I/O. */
    const struct kt_path_step *beside;
    /* The CPU of its longest piece. The step's is where the task ran next, which may be another. */
    int32_t cpu;
    int64_t longest;
};

/* A stretch of the path, with the largest of its charges. */
struct kt_path_row {
    int64_t start, end;
    int32_t cpu;
    const struct kt_charge *charge;
};

struct kt_device_requests {
    uint64_t device, count, sectors;
    const char *operation;
    int64_t queued, served;
};

struct kt_move {
    int64_t time; /* KT_NEVER if no event recorded it */
    int32_t from, to;
};

struct kt_stall_verdict {
    enum kt_cause_kind kind;
    struct kt_who task;
    const char *name; /* with the kind and the task, it tells verdicts apart */
    int64_t time;
    bool needs_usual; /* it would be another but for the typical span */
    bool is_most;     /* its kind accounts for half of the excess */
    const char *text, *cure;
};

struct kt_explanation {
    struct kt_stall stall;
    KT_VECTOR(struct kt_path_step *) steps;
    KT_VECTOR(struct kt_charge *) charges;   /* their times add up to the stall */
    KT_VECTOR(struct kt_stall_cause) causes; /* so do these, largest first */
    KT_VECTOR(struct kt_path_row) path;
    int64_t shortest_row; /* once there are too many */
    KT_VECTOR(struct kt_device_requests) requests;
    KT_VECTOR(struct kt_move) moves;
    KT_VECTOR(int32_t) wakers; /* the CPUs on which the chain's wake-ups were */
    struct kt_stall_verdict verdict;
    int64_t shown_from;    /* the first of those wake-ups, or the stall's start */
    uint64_t facts;        /* that the trace has */
    bool lacks_events;     /* in the stall's time */
    int64_t evidence_from; /* no earlier event bears on any of this */

    struct kt_interner names;
    struct kt_map by_key; /* steps and charges, by the address of their interned keys */
    struct kt_arena arena;
    bool lacked_memory;
};

/* The shell's words for the inputs, for the commands that an answer suggests. */
#define KT_INPUTS_OPTION                    \
    {                                       \
        KT_SETTING, "inputs", "WORDS", NULL \
    }

struct kt_found_stall {
    struct kt_stall stall;
    struct kt_stall typical; /* a span of the same name; it has no kind if there is none */
    int64_t spacing;         /* the usual time from one such span to the next */
    bool may_not_be_worst;
};

/* find.c. A span's name lies in the survey, which must be zeroed. */
kt_error *kt_find_stall(const struct kt_analysis_request *request, struct kt_answer *answer,
                        struct kt_span_survey *survey, struct kt_found_stall *found);

/* stall.c */
struct kt_stall kt_stall_of(enum kt_stall_kind kind, const struct kt_time_span *span, int32_t priority);
struct kt_stall kt_stall_of_delay(const struct kt_delay *delay);
/* The wait that the delay ends. */
struct kt_stall kt_stall_of_wait(const struct kt_delay *delay);
struct kt_stall kt_stall_of_sample(const struct kt_latency_sample *sample);
struct kt_found_stall kt_stall_of_span(const struct kt_listed_span *span);
const char *kt_stall_kind_name(enum kt_stall_kind kind);
/* How far the window that is shown and cut reaches past the stall, and past its evidence. */
int64_t kt_stall_margin(const struct kt_stall *stall);
struct kt_evidence_window kt_stall_window(const struct kt_stall *stall);

/* path.c. Free the explanation after an error too. A zeroed one may be freed. */
kt_error *kt_explain(struct kt_evidence *evidence, const struct kt_stall *stall,
                     struct kt_explanation *explanation);

/* causes.c */
void kt_explanation_free(struct kt_explanation *explanation);
/* NULL stays NULL. */
const char *kt_keep_name(struct kt_explanation *explanation, const char *name);
kt_error *kt_sum_causes(struct kt_explanation *explanation);
/* The time that the same cause has in another explanation, in which pids may differ. */
int64_t kt_time_of_like(const struct kt_explanation *other, const struct kt_stall_cause *cause);

/* verdict.c. `typical` may be NULL. */
kt_error *kt_reach_verdict(struct kt_explanation *explanation, const struct kt_explanation *typical,
                           bool ticks);
#define KT_VERDICT_CELLS(verdict)                                                  \
    kt_text_cell(kt_cause_name((verdict)->kind)), kt_id_cell((verdict)->task.pid), \
        kt_text_cell((verdict)->task.name), kt_integer_cell((verdict)->time), kt_text_cell((verdict)->text)

/* text.c, origin.c and commands.c add the parts of the answer. */
kt_error *kt_say_causes(const struct kt_explanation *explanation, const struct kt_explanation *typical,
                        const struct kt_evidence *evidence, struct kt_answer *answer);
kt_error *kt_say_origin(struct kt_explanation *explanation, const struct kt_evidence *evidence,
                        struct kt_answer *answer);
/* `spacing` is the usual time from one span of the name to the next. */
kt_error *kt_say_commands(const struct kt_explanation *explanation, int64_t spacing,
                          const struct kt_analysis_request *request, struct kt_answer *answer);
/* "kestrace explain" of the request's inputs, or of `input`, with the options that choose this stall. */
void kt_put_explain_command(struct kt_buffer *out, const struct kt_stall *stall,
                            const struct kt_analysis_request *request, const char *input);
/* Breaks the text into lines, of which the first starts with `first` and the rest with `indent`. */
kt_error *kt_say_paragraph(struct kt_answer *answer, const char *first, const char *indent, const char *text);
/* Adds `word` so that a shell reads it as one word, and as no more than that. */
void kt_put_shell_word(struct kt_buffer *out, const char *word);

static inline int64_t kt_stall_length(const struct kt_stall *stall)
{
    return kt_wrapping_sub(stall->end, stall->start);
}

/* Whether it is a wait for a CPU, and nothing else. */
static inline bool kt_stall_is_delay(const struct kt_stall *stall)
{
    return stall->kind <= KT_STALL_TIMERLAT;
}

static inline struct kt_who kt_stall_task(const struct kt_stall *stall)
{
    return (struct kt_who){stall->pid, stall->priority, stall->comm};
}

static inline void kt_rests_on(struct kt_explanation *explanation, int64_t time)
{
    explanation->evidence_from =
        time == KT_NEVER ? explanation->evidence_from : KT_MIN(explanation->evidence_from, time);
}

static inline bool kt_is_lock_wait(enum kt_wait_reason reason)
{
    return reason >= KT_WAIT_LOCK || reason == KT_WAIT_PI_FUTEX;
}

#endif
