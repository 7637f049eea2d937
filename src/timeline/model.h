/*
 * The state that the timeline follows, and the calls that an event makes on it. There is one *global* model,
 * which has every task and passes through all windows in order. A window that is interpreted on its own
 * thread gets a copy of the part that it touches, and runs the same code on that: pass/window.h says how.
 *
 * A handler may read and write only its event's CPU, the tasks that the event names, and CPUs' occupants.
 */
#ifndef KT_TIMELINE_MODEL_H
#define KT_TIMELINE_MODEL_H

#include "timeline/event.h"
#include "timeline/pass/survey.h"
#include "timeline/timeline.h"

#define KT_INTERRUPT_DEPTH 8

#define KT_SCHED_FACTS                                                                         \
    (KT_FACT_BIT(KT_FACT_SWITCH) | KT_FACT_BIT(KT_FACT_WAKING) | KT_FACT_BIT(KT_FACT_WAKEUP) | \
     KT_FACT_BIT(KT_FACT_FORK) | KT_FACT_BIT(KT_FACT_EXEC) | KT_FACT_BIT(KT_FACT_RENAME) |     \
     KT_FACT_BIT(KT_FACT_MIGRATE) | KT_FACT_BIT(KT_FACT_IDLE) | KT_FACT_BIT(KT_FACT_FREQUENCY))
#define KT_ACTIVITY_FACTS                                                                       \
    (KT_FACTS_FROM(KT_FACT_TIMER_START, KT_FACT_TIMER_EXIT) |                                   \
     KT_FACTS_FROM(KT_FACT_MMAP_LOCK_WAIT, KT_FACT_PAGE_FAULT) | KT_FACT_BIT(KT_FACT_INHERIT) | \
     KT_FACT_BIT(KT_FACT_SOFTIRQ_RAISE))
#define KT_CONTEXT_FACTS \
    (KT_ACTIVITY_FACTS | KT_FACTS_FROM(KT_FACT_LOCK_WAIT, KT_FACT_BLOCKED_REASON) | KT_IO_FACTS)
#define KT_ORDERED_KINDS                                                                                 \
    (KT_CONTEXT_FACTS | KT_SAMPLE_FACTS | KT_FACT_BIT(KT_FACT_MARKER) | KT_FACT_BIT(KT_FACT_FREQUENCY) | \
     KT_FACT_BIT(KT_EVENT_WHOLE))

/* An event in its window. */
struct kt_merged_event {
    const struct kt_timeline_event *event;
    const char *comm; /* of its own task, if the subscriber needs names */
    uint32_t task;    /* the slot of its own task */
    uint32_t other;   /* that of the task that it names; for a pair, its place in `whole` */
    uint8_t marks, flags;
};

enum {
    KT_FROM_THE_PAST = 1,   /* its lane has already given a later time */
    KT_FOLLOWS_EXACTLY = 2, /* of a switch: the one before on its CPU is never skipped */
};

/* A task's flags. */
enum {
    KT_TASK_NEWBORN = 1,
    KT_TASK_WOKEN_EARLY = 2, /* a wake-up began at `delay_start`, while it ran, and has not completed */
    KT_TASK_WOKEN = 4,       /* the wake-up that opened its delay has completed */
    KT_TASK_PLACED = 8,      /* `cpu` is where it is queued, and not just where it last ran */
    KT_TASK_STRAYED = 16,    /* some of its delay passed on a CPU with no record */
    KT_TASK_CHOSEN = 32,
    KT_TASK_REWOKEN = 64,      /* it was preempted on its way to sleep, and has been woken since */
    KT_TASK_WAKING_LOST = 128, /* its delay began at some time before the event that opened it */
};

struct kt_open_syscall {
    int64_t start, end, result;
    const char *label, *comm;
    int32_t number, cpu;
    uint8_t marks, outcome;
    uint8_t entries, exits; /* a trace may hold each twice: by its number, and as an event of its own */
    bool is_told;
};

struct kt_task {
    struct kt_task_ref ref; /* with its latest name */
    const struct kt_machine *machine;
    uint64_t key;
    int64_t seen_at;
    uint32_t slot; /* in the window that last named it */

    /* The scheduler's, once `is_known`. */
    bool is_known, has_history; /* some state of it has ended */
    bool is_traced;             /* though the recording has a filter, it has all of this task's switches */
    uint8_t name_count;
    uint8_t state, slept_as; /* each an enum kt_task_state */
    uint8_t delay;           /* an enum kt_delay_kind */
    uint8_t flags;
    int32_t priority;
    int32_t cpu;      /* where it runs or is queued, or was last; -1 if unknown */
    int32_t last_cpu; /* where it last ran, or -1 */
    int32_t first_cpu, rewoken_cpu, waker_cpu;
    int64_t since; /* in this state */
    int64_t delay_start, slept_at, rewoken_at;
    const char *names;               /* all so far, if it has had several */
    const char *title, *title_names; /* as its name and names were at the end of the chosen time */

    struct kt_open_syscall syscall;
    struct kt_call_stack *calls;     /* or NULL */
    struct kt_task_context *context; /* or NULL. Only the global model has one */
};

struct kt_cpu {
    struct kt_task *occupant;       /* NULL if unknown */
    int64_t since;                  /* the start of its open slice */
    int64_t resumes_at;             /* the end of the gap that it is in, or KT_NEVER */
    int64_t broken_at;              /* the last switch that did not follow from the one before */
    int64_t busy_since;             /* when it last left idle */
    int64_t idle_state, idle_since; /* -1 outside one */
    int32_t priority, came_from;
    bool has_begun, chosen;
    uint64_t caller; /* the key of the task that had the last event of a call here */
};

struct kt_open_interrupt {
    int64_t start, run_start, elsewhere;
    const char *name, *comm;
    uint32_t stream;
    int32_t number, pid, raised_by;
    int32_t owner; /* the task that was switched out in it, while it is preempted */
    uint8_t kind, marks;
    bool is_preempted;
};

/* What is open on a CPU, outermost first. */
struct kt_interrupt_stack {
    int64_t seen_at;
    size_t depth;
    struct kt_open_interrupt open[KT_INTERRUPT_DEPTH];
};

struct kt_machine_state {
    uint64_t task_count;
    int64_t first_wakeup; /* the time of the first, or INT64_MAX */
    int64_t broken_at;    /* as a CPU's */
    int32_t highest_pid;
    bool has_wakings, has_births, has_switches, has_syscalls;
};

struct kt_ended_tasks {
    struct kt_ended_task *items;
    size_t count, capacity;
};

/* What all the models of a pass share. It does not change meanwhile. */
struct kt_timeline_setup {
    const struct kt_subject *subject;
    const struct kt_stream_owner *streams;
    const struct kt_subscription *subscription;
    const struct kt_coverage *coverage;
    struct kt_parser *parser;
    uint64_t kinds; /* of event: a bit for each */
    bool needs_names, follows_tasks;
    bool only_checks_straying; /* it follows the scheduler only to know whether tasks stayed on their CPUs */
    bool follows_sched, follows_interrupts, follows_syscalls, follows_calls, follows_markers, follows_stacks;
    bool follows_context; /* all that tells why a task waits */
};

struct kt_model {
    const struct kt_timeline_setup *setup;
    const struct kt_listener *listener;
    struct kt_receiver to;
    struct kt_machine_state *machines;
    struct kt_cpu *cpus;                   /* by index */
    struct kt_interrupt_stack *interrupts; /* the same, if they are followed */
    size_t next_gap;                       /* of the coverage's: the first that has not begun */
    int64_t next_gap_at;                   /* no event before this time is after its start */

    struct kt_task **slots; /* the window's tasks */
    const kt_event *whole;  /* and its events that are read from their chunks */
    bool skips;             /* it is not shown every event, so a switch may only seem not to follow */
    struct kt_window_findings *findings; /* or NULL */

    /* The global model's. */
    struct kt_map tasks; /* by key */
    size_t sweep_at;
    struct kt_ended_tasks *ended;    /* where to list them, or NULL */
    struct kt_cpu_context *contexts; /* by index */
    struct kt_pending_table *pending;
    struct kt_map syscall_names;
    struct kt_buffer text;
};

/* The idle task, and one that is not known, are one for each CPU. */
KT_HOT_INLINE uint64_t kt_task_key(const struct kt_stream_owner *owner, int32_t pid)
{
    /* With no branch, since nothing tells when a CPU goes idle. */
    uint64_t is_idle = -(uint64_t)(pid <= 0);
    return (uint64_t)owner->machine->index << 33 | ((uint32_t)pid & ~is_idle) |
           (((uint64_t)1 << 32 | owner->cpu_index) & is_idle);
}

KT_HOT_INLINE bool kt_key_is_idle(uint64_t key)
{
    return key >> 32 & 1;
}

KT_HOT_INLINE const struct kt_stream_owner *kt_owner_of(const struct kt_model *model,
                                                        const struct kt_merged_event *merged)
{
    return &model->setup->streams[merged->event->stream];
}

KT_HOT_INLINE const struct kt_machine_coverage *kt_covered(const struct kt_model *model,
                                                           const struct kt_machine *machine)
{
    return &model->setup->coverage->machines[machine->index];
}

/* The task that an event happened in, under the name that the event has. */
KT_HOT_INLINE struct kt_task_ref kt_ref_of(const struct kt_model *model, const struct kt_task *task,
                                           const char *comm)
{
    struct kt_task_ref ref = task->ref;
    ref.name = model->setup->subscription->needs_names ? comm : ref.name;
    return ref;
}

/* A span with no length, at the event. */
KT_HOT_INLINE struct kt_time_span kt_span_at(const struct kt_model *model,
                                             const struct kt_merged_event *merged)
{
    const struct kt_stream_owner *owner = kt_owner_of(model, merged);
    struct kt_time_span span = {merged->event->time,
                                merged->event->time,
                                owner->machine,
                                kt_ref_of(model, model->slots[merged->task], merged->comm),
                                owner->cpu,
                                KT_TIMED,
                                kt_marks_choose(merged->marks, merged->marks)};
    span.task.pid = merged->event->pid;
    return span;
}

/* pass/setup.c. It leaves the coverage and the parser to the caller. */
void kt_setup_init(struct kt_timeline_setup *setup, const struct kt_subject *subject,
                   const struct kt_subscription *subscription);

/* model.c */

kt_error *kt_model_init(struct kt_model *model, const struct kt_timeline_setup *setup);
void kt_model_free(struct kt_model *model);
/* For what any model follows. */
kt_error *kt_model_handle(struct kt_model *model, const struct kt_merged_event *events, size_t count);
/* For that, and for the KT_ORDERED_KINDS, which only the global model follows. */
kt_error *kt_model_handle_globally(struct kt_model *model, const struct kt_merged_event *events,
                                   size_t count);
/* Ends all that is open, at this time or where a machine's events end. */
kt_error *kt_model_finish(struct kt_model *model, int64_t time);
/* Whether the subscriber has heard of all that began before `time`. */
bool kt_model_has_settled(const struct kt_model *model, int64_t time);

/*
 * Settles the outcome of a span whose two events followed its task, and if events may be missing inside, ends
 * it where its record does.
 */
void kt_judge_slowly(const struct kt_model *model, enum kt_event_class class, const struct kt_task *task,
                     struct kt_time_span *span);

KT_HOT_INLINE void kt_judge(const struct kt_model *model, enum kt_event_class class,
                            const struct kt_task *task, struct kt_time_span *span)
{
    const struct kt_machine_coverage *covered = kt_covered(model, span->machine);
    if (KT_UNLIKELY(covered->has_gaps || covered->lacks_cpus || span->end < span->start ||
                    kt_length_of(span) < 0))
        kt_judge_slowly(model, class, task, span);
}

/* tasks.c */

/* Of the global model. It is made if it is new. NULL if memory ran out. */
struct kt_task *kt_model_task(struct kt_model *model, uint64_t key);
/* NULL if it has none. */
struct kt_task *kt_model_find_task(const struct kt_model *model, const struct kt_machine *machine,
                                   int32_t pid);
/* Ends what the task has open, and makes the struct that of a new one with the same pid. */
kt_error *kt_task_begin(struct kt_model *model, struct kt_task *task, int64_t time);
/* `name` is a lasting copy. An empty one changes nothing. */
kt_error *kt_task_rename(struct kt_model *model, struct kt_task *task, const char *name, int64_t time);
/* Whether it died too long ago to be heard of again. */
bool kt_task_is_gone(const struct kt_task *task, int64_t time);
/* Ends all that it has open, and lists it as ended. */
kt_error *kt_task_end(struct kt_model *model, struct kt_task *task, int64_t time, bool trace_ends);
/* Frees the tasks that are gone, if there may be many. */
kt_error *kt_model_sweep(struct kt_model *model, int64_t time);
void kt_task_free(struct kt_task *task);

#endif
