/*
 * What the timeline gives its subscribers. Each kind of span starts with a struct kt_time_span. What was not
 * recorded is part of each: a length is exact only if the outcome is KT_TIMED. Any other span reaches over
 * the time that the trace shows it to have lasted, so its true length is at least that.
 *
 * Names of tasks, interrupts and functions last as long as the timeline. All else lasts only for the call.
 */
#ifndef KT_TIMELINE_SPANS_H
#define KT_TIMELINE_SPANS_H

#include "model/facts/values.h"
#include "timeline/machines.h"

#define KT_NO_PRIORITY INT32_MIN
#define KT_NO_SYSCALL INT32_MIN
#define KT_NEVER INT64_MIN

enum kt_outcome {
    KT_TIMED,
    KT_ACROSS_GAP,    /* events may be missing inside it, or the clock stepped back */
    KT_WITHOUT_END,   /* the trace ended first, or its end was not recorded */
    KT_WITHOUT_START, /* only its end was recorded */
    KT_OUTCOME_COUNT,
};

struct kt_task_ref {
    uint64_t id;      /* counts a machine's tasks, if the scheduler is followed: a reused pid is a new task */
    int32_t pid;      /* 0 for a CPU's idle task, and -1 if the task is not known */
    int32_t process;  /* its tgid, or 0 if that is not known */
    const char *name; /* at the time; NULL if the task is not known */
};

struct kt_time_span {
    int64_t start, end;
    const struct kt_machine *machine;
    struct kt_task_ref task;
    int32_t cpu;     /* or -1 */
    uint8_t outcome; /* an enum kt_outcome */
    bool chosen;     /* by the selection's options on events: see subject.h */
};

static inline int64_t kt_length_of(const struct kt_time_span *span)
{
    return kt_wrapping_sub(span->end, span->start);
}

/* The scheduler. */

/* One stay on a CPU. A CPU's slices follow each other with no hole, from its first event to its last. */
struct kt_slice {
    struct kt_time_span span;
    int32_t priority;           /* on arrival */
    int32_t last_priority;      /* on leaving, which differs if one was lent meanwhile */
    int32_t came_from;          /* the CPU of the task's last slice, or -1 */
    enum kt_task_state left_as; /* unknown unless a switch ended it */
};

/* A task's states follow each other with no hole. Idle tasks have none. */
struct kt_state {
    struct kt_time_span span; /* it has a CPU if the task is running or runnable */
    enum kt_task_state state;
    int32_t priority;
};

enum kt_delay_kind { KT_DELAY_NONE, KT_DELAY_WAKEUP, KT_DELAY_PREEMPTION };

/* Why a delay is not exact. */
enum kt_invalid_reason {
    KT_EXACT,
    KT_LOSS_ELSEWHERE, /* the task may have run meanwhile on another CPU, which lost events or was not
                          recorded */
    KT_NO_RECORD,      /* a CPU that it waited for lost events, or had not had its first */
    KT_NO_BEGINNING,   /* the task ran, but no wake-up or preemption was seen */
    KT_NO_END,         /* it was not seen to run */
    KT_INVALID_REASON_COUNT,
};

/* From a wake-up or a preemption to the switch-in. Its CPU is the one where it ended. */
struct kt_delay {
    struct kt_time_span span;
    enum kt_delay_kind kind;
    enum kt_invalid_reason invalid;
    /* The longest wait for a CPU that lies in this time, as far as it is inside the trace. Equal if exact. */
    int64_t at_least, at_most;
    int64_t certain_from; /* where the stretch that gives `at_least` starts */
    bool is_cut_by_loss;  /* it is missing events that leave it open, and not just the trace's start or end */
    bool is_unbounded;    /* it may go on outside the trace, and so be longer than `at_most` */
    int32_t first_cpu;    /* where it was queued first, or -1 */
    int32_t priority;
    /* Before a wake-up: sleeping or blocked, and since when; or unknown. */
    enum kt_task_state slept_as;
    int64_t slept_at;
};

/* A CPU's stay in one idle state, or at one frequency. */
struct kt_power_span {
    struct kt_time_span span;
    int64_t value; /* the state's number, or kHz */
};

/* As an event recorded it. It has no length, and its CPU is the one that the task moves to. */
struct kt_migration {
    struct kt_time_span span;
    int32_t from;
};

/* A task that will not be heard of again. */
struct kt_ended_task {
    const struct kt_machine *machine;
    struct kt_task_ref task; /* with its last name in the chosen time */
    const char *names;       /* those up to then, as "sh > make", if it has had several; else NULL */
};

/* Interrupts, calls and markers. */

/* Its task is the one that it came upon. */
struct kt_interrupt {
    struct kt_time_span span;
    const struct kt_stream *stream;
    enum kt_irq_kind kind;
    int32_t number; /* or -1 */
    const char *name;
    int64_t elsewhere;    /* the part spent in other interrupts, or preempted */
    int32_t result;       /* of a device's handler: 0 if it was not that device's; else -1 */
    int32_t raised_by;    /* the pid of the task that raised a softirq, 0 for an interrupt, or -1 */
    unsigned depth;       /* of the interrupts that it came inside */
    bool resumes, pauses; /* of a run: it begins, or ends, at a switch */
};

static inline int64_t kt_interrupt_self_time(const struct kt_interrupt *interrupt)
{
    return KT_MAX(0, kt_wrapping_sub(kt_length_of(&interrupt->span), interrupt->elsewhere));
}

/* Where a task's time went. It is known for a span on one task, if the subscriber asks for it. */
struct kt_time_split {
    bool is_known;
    int64_t in_state[KT_TASK_DEAD]; /* by enum kt_task_state */
};

struct kt_syscall {
    struct kt_time_span span;
    int32_t number;    /* or KT_NO_SYSCALL */
    const char *label; /* its name, if it has an event of its own */
    int64_t result;
    struct kt_time_split split;
};

/* Functions that share a name are one. */
struct kt_function {
    bool is_interrupt;   /* where the kernel starts to handle one */
    bool resumes_task;   /* the first thing that a task does when it is back on a CPU */
    uint8_t wait_reason; /* an enum kt_wait_reason: what a task that sleeps under it waits for */
    char name[];
};

/* The calls that led to one. A root has the name of the task in place of a function. */
struct kt_call_path {
    const struct kt_call_path *caller;
    const char *name;
};

/* From function_graph, or a program's own entries and exits. */
struct kt_call {
    struct kt_time_span span;
    const struct kt_function *function;
    const struct kt_call_path *path; /* if the subscriber asks for paths */
    uint32_t depth;                  /* from 0 */
    bool is_of_kernel;
    /* As the kernel measured it, which it does for an exit with no entry too; -1 if it is not known. */
    int64_t total;
    int64_t self;                /* without its callees, sleep and interrupts */
    int64_t asleep, interrupted; /* in it or its callees */
    int64_t asleep_in_self;
};

/* Frames, innermost first: the kernel's, then the program's. */
struct kt_stack {
    const struct kt_function *const *frames;
    uint32_t count, kernel_count;
};

/* A stack that was recorded with an event. It has no length. */
struct kt_stack_sample {
    struct kt_time_span span;
    struct kt_stack stack;
    bool is_profilers;
    int64_t period;   /* of a profiler's, if it is a time; else 0 */
    uint8_t of_event; /* the enum kt_fact_kind of the event that it was recorded with */
};

/* A program's own slice of time, or with KT_MARKER_INSTANT a moment. Its task is the one that began it. */
struct kt_marker_span {
    struct kt_time_span span;
    struct kt_span name, track;
    bool is_async, is_instant;
    int64_t cookie;
    uint32_t depth; /* of the markers that it lies inside, on its thread */
    struct kt_time_split split;
    int32_t ended_by; /* of an asynchronous one: the pid of the task that wrote its end, or 0 */
    int32_t process;  /* that an asynchronous one names */
};

/* A program's counter holds a value until it gives the next, or events are lost. */
struct kt_counter {
    struct kt_time_span span;
    struct kt_span name;
    double value;
};

/* The time between two events that the user chose. */
struct kt_pair {
    struct kt_time_span span;
    struct kt_span kept;       /* what the subscriber kept of the start */
    const kt_event *end_event; /* or NULL */
    struct kt_time_split split;
};

/* A periodic task's work: from the end of one sleep for a timer to the start of the next. */
struct kt_activation {
    struct kt_time_span span;
    struct kt_time_split split;
};

/* The kernel's latency tracers. */

enum kt_sample_kind {
    KT_TIMERLAT_IRQ,
    KT_TIMERLAT_THREAD,
    KT_TIMERLAT_USER,
    KT_OSNOISE,
    KT_HWLAT,
    /* What osnoise says took the CPU, which has just ended. */
    KT_NOISE_OF_INTERRUPT,
    KT_NOISE_OF_TASK,
};

/* It has no length of its own. Lengths are nanoseconds, whatever the trace's clock. */
struct kt_latency_sample {
    struct kt_time_span span;
    enum kt_sample_kind kind;
    int64_t length;         /* of osnoise, the longest noise; of hwlat, the longer gap */
    int64_t noise, runtime; /* of osnoise */
    int32_t number;         /* timerlat's activation, or an interrupt's number */
    enum kt_irq_kind irq;
    const char *name; /* of the interrupt */
};

/* What tasks wait for. */

enum kt_wait_reason {
    KT_WAIT_UNKNOWN,
    KT_WAIT_TASK, /* another task woke it, and the trace does not say through what */
    KT_WAIT_SLEEP,
    KT_WAIT_POLL,
    KT_WAIT_PIPE,
    KT_WAIT_SOCKET,
    KT_WAIT_BINDER,
    KT_WAIT_CHILD,
    KT_WAIT_IDLE, /* a kernel thread has no work */
    KT_WAIT_FUTEX,
    KT_WAIT_PI_FUTEX,
    KT_WAIT_NETWORK,
    KT_WAIT_INTERRUPT,
    KT_WAIT_IO,
    KT_WAIT_JOURNAL,
    KT_WAIT_PAGE_FAULT,
    KT_WAIT_RECLAIM,
    KT_WAIT_COMPACTION,
    KT_WAIT_LOCK,
    KT_WAIT_MMAP_LOCK,
    KT_WAIT_INODE_LOCK,
    KT_WAIT_REASON_COUNT,
};

/* A block request. Its task is the one that queued it, and its length is from then to its completion. */
struct kt_io_request {
    struct kt_time_span span;
    int64_t issued_at;
    uint64_t device, sector, sectors;
    const char *operation; /* as the kernel prints it: R, WS, FF */
    int32_t error;
};

/* What woke a task. */
struct kt_waker {
    struct kt_task_ref task; /* that had the CPU, though an interrupt may have come upon it */
    int32_t cpu;
    char context; /* 'h' in an interrupt, 's' in a softirq, 0 in the task itself, '?' if the trace does not
                     say */
    const char *interrupt; /* its name, or NULL */
    int32_t number;        /* of a device's interrupt; else -1 */
    int32_t raised_by;     /* of a softirq, as in struct kt_interrupt */
    int64_t since;         /* when the outermost interrupt or timer began; else the time of the waking */
    bool is_timer;         /* the waker is a timer's function, or the interrupt that runs those */
    bool is_own_timer;     /* the woken task had started it */
    const struct kt_function *timer; /* or NULL */
    int64_t timer_set_at;            /* or KT_NEVER, and then its lateness is not known */
    int64_t timer_late;              /* after the latest time asked for, so it may be negative */
    const struct kt_function *work;  /* that a kworker was running, or NULL */
    bool completed_io;               /* it had just completed a block request, */
    uint64_t device;                 /* of this device */
    struct kt_stack stack;
};

/* From a switch that leaves a task asleep to its waking. Its CPU is the one that it left. */
struct kt_wait {
    struct kt_time_span span;
    enum kt_task_state state; /* sleeping or blocked */
    enum kt_wait_reason reason;
    int32_t priority;
    bool has_waker;
    struct kt_waker waker;
    struct kt_stack stack;              /* its frames last as long as the timeline, as do the waker's */
    const struct kt_function *function; /* in which it slept, or NULL */
    const char *syscall;                /* its name, or NULL */
    /* When the system call, page fault or reclaim began in which it sleeps; else its start. */
    int64_t began_at;
    uint64_t lock; /* the address of a kernel lock or a futex, or 0 */
    uint32_t lock_flags;
};

/* From contention_begin to contention_end. */
struct kt_lock_wait {
    struct kt_time_span span;
    uint64_t lock;
    uint32_t flags;
    const char *name;          /* where it can be told; else NULL */
    struct kt_task_ref holder; /* the task whose release ended the wait, if that is known */
};

enum kt_activity_kind {
    KT_ACTIVITY_WORK,    /* a work item; the task is the kworker */
    KT_ACTIVITY_TIMER,   /* a timer's function */
    KT_ACTIVITY_RECLAIM, /* direct reclaim */
    KT_ACTIVITY_COMPACTION,
    KT_ACTIVITY_MMAP_LOCK,  /* from asking for it to having it, spinning included */
    KT_ACTIVITY_PAGE_FAULT, /* it has no length, since no event ends it */
    KT_ACTIVITY_WAKEUP,     /* no length: the task's wake-up completes, so it is queued on a CPU */
    KT_ACTIVITY_BOOST,      /* no length: the task's priority changes by inheritance */
};

/* Something else that the kernel was doing, in a task or on its CPU. */
struct kt_activity {
    struct kt_time_span span;
    enum kt_activity_kind kind;
    const struct kt_function *function; /* or NULL */
    struct kt_task_ref by;              /* who queued the work, or lent the priority */
    int32_t old_priority, new_priority;
    int64_t caused_at; /* when the work was queued or the timer started, if `by` is known */
};

/* "wakeup" or "preemption". */
const char *kt_delay_kind_name(enum kt_delay_kind kind);
/* As in "futex" or "page_fault". */
const char *kt_wait_reason_name(enum kt_wait_reason reason);

#endif
