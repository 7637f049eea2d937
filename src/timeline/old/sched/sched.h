/*
 * The scheduler model of one machine. Feed it that machine's events in order of time, and it calls back with
 * what each CPU ran, what state each task was in, and how long each waited for a CPU. It keeps nothing of an
 * event, so it also serves a live recording. replay.h drives it over a trace.
 */
#ifndef KT_OLD_TIMELINE_SCHED_SCHED_H
#define KT_OLD_TIMELINE_SCHED_SCHED_H

#include "timeline/old/sched/event.h"

#define KT_NO_PRIORITY INT32_MIN
#define KT_SCHED_CPU_LIMIT 65536
/* A task keeps this many names: the last one, and the first ones. */
#define KT_TASK_NAME_LIMIT 16

struct kt_task_name {
    const char *text;
    int64_t since;
    struct kt_task_name *next;
};

enum kt_delay_kind { KT_DELAY_NONE, KT_DELAY_WAKEUP, KT_DELAY_PREEMPTION };

/* What is known of a task, with no pointers, so that a checkpoint can hold it as it is. */
struct kt_task_facts {
    uint64_t id; /* counts the machine's tasks; a reused pid is a new task */
    int32_t pid; /* 0 for a CPU's idle task */
    int32_t priority;
    int32_t cpu;      /* where it runs or is queued, or was last; -1 if unknown */
    int32_t last_cpu; /* where it last ran, or -1 */
    int64_t since;    /* in this state */

    /* The model's own. */
    int64_t delay_start, slept_at, rewoken_at;
    uint64_t state_epoch, delay_epoch;
    int32_t first_cpu, rewoken_cpu;
    uint8_t state;    /* an enum kt_task_state */
    uint8_t delay;    /* an enum kt_delay_kind */
    uint8_t slept_as; /* the state that it was woken from */
    uint8_t flags;
    bool has_history; /* some state of it has ended */
};

struct kt_task {
    struct kt_task_facts is;
    const char *name; /* its latest */
    void *data;       /* the listener's. A task that has exited is freed unless this is set */
    struct kt_task_name *names;
    struct kt_source *source;
    struct kt_task *next_kept;
};

/* One stay on a CPU. A CPU's slices follow each other with no hole, from its first event to its last. */
struct kt_slice {
    struct kt_task *task; /* NULL where the occupant is unknown */
    struct kt_source *source;
    int64_t start, end;
    int32_t cpu;
    int32_t priority;           /* on arrival */
    int32_t came_from;          /* the CPU of the task's last slice, or -1 */
    enum kt_task_state left_as; /* unknown unless a switch ended it */
    bool chosen;                /* the switch that began it had no marks */
};

/* A task's states follow each other with no hole. Idle tasks have none. */
struct kt_state_span {
    struct kt_task *task;
    int64_t start, end;
    enum kt_task_state state;
    int32_t cpu; /* if it is running or runnable, and that is known; else -1 */
};

/* Why a delay cannot be measured. */
enum kt_doubt {
    KT_SURE,
    KT_LOSS_ELSEWHERE, /* another CPU, where the task may have run meanwhile, lost events */
    KT_LOSS_HERE,      /* a CPU that it waited for lost events, or had not had its first */
    KT_NO_BEGINNING,   /* the task ran, but no wake-up or preemption was seen; `start` is `end` */
    KT_NO_END,         /* it was not seen to run */
    KT_DOUBT_COUNT,
};

/* From a wake-up or preemption to the switch-in. Only those that are KT_SURE are measurements. */
struct kt_delay {
    struct kt_task *task;
    int64_t start, end;
    enum kt_delay_kind kind;
    enum kt_doubt doubt;
    int32_t cpu;       /* where it ran at last */
    int32_t first_cpu; /* where it was queued first, or -1 */
    int32_t priority;
    /* Before a wake-up: sleeping or blocked, and since when; or unknown. */
    enum kt_task_state slept_as;
    int64_t slept_at;
    bool chosen; /* an event that began or ended it had no marks */
};

/* A CPU's stay in one idle state, or at one frequency. */
struct kt_power_span {
    struct kt_source *source;
    int64_t start, end;
    int32_t cpu;
    bool is_frequency;
    int64_t value; /* the state's number, or kHz */
};

/* As an event recorded it. */
struct kt_migration {
    struct kt_task *task;
    int64_t time;
    int32_t from, to;
    bool chosen;
};

/* Each is called when the thing has ended. Any may be NULL. */
struct kt_sched_listener {
    kt_error *(*slice)(const struct kt_slice *slice, void *data);
    kt_error *(*state)(const struct kt_state_span *span, void *data);
    kt_error *(*delay)(const struct kt_delay *delay, void *data);
    kt_error *(*power)(const struct kt_power_span *span, void *data);
    kt_error *(*migration)(const struct kt_migration *migration, void *data);
    void *data;
};

struct kt_sched;

/* The source gives task names a home, and must outlive the model. */
kt_error *kt_sched_create(struct kt_source *source, const struct kt_sched_listener *listener,
                          struct kt_sched **sched);
/* Frees its tasks too. */
void kt_sched_free(struct kt_sched *sched);

/* Takes any event. After a gap, or an event from the past, its CPU counts as lost until its next event. */
kt_error *kt_sched_feed(struct kt_sched *sched, const kt_event *event);
/* The same for an event of this stream that has been noted already. */
kt_error *kt_old_sched_handle(struct kt_sched *sched, const struct kt_stream *stream,
                              const struct kt_sched_event *note);
/* Ends all that is open. */
kt_error *kt_sched_finish(struct kt_sched *sched, int64_t time);

/* A gap shows only once it is over. Whoever knows a CPU's record in advance tells it here, in order of time.
 */
enum kt_record_change { KT_RECORD_BEGINS, KT_RECORD_BREAKS, KT_RECORD_RESUMES, KT_RECORD_ENDS };
kt_error *kt_sched_foresee(struct kt_sched *sched, int32_t cpu, enum kt_record_change change, int64_t time);

/* The latest task with this pid, which is not 0; or NULL. */
struct kt_task *kt_sched_task(const struct kt_sched *sched, int32_t pid);
/* The CPUs that it has heard of are numbered below this. */
int32_t kt_sched_cpu_count(const struct kt_sched *sched);
/* NULL if unknown. `since` may be NULL. */
struct kt_task *kt_sched_occupant(const struct kt_sched *sched, int32_t cpu, int64_t *since);
/* -1 unless the CPU is known to be in one. */
int64_t kt_sched_idle_state(const struct kt_sched *sched, int32_t cpu);
/* Whether the CPU's record has been unbroken since `time`. */
bool kt_sched_has_record(const struct kt_sched *sched, int32_t cpu, int64_t time);
/* Whether the listener has heard of every slice, state and delay that began before `time`. */
bool kt_sched_has_settled(const struct kt_sched *sched, int64_t time);

static inline int64_t kt_delay_length(const struct kt_delay *delay)
{
    return kt_wrapping_sub(delay->end, delay->start);
}

/* "wakeup" or "preemption". */
const char *kt_old_delay_kind_name(enum kt_delay_kind kind);
/* Its last name before `time`, or else its first. */
const char *kt_task_name_before(const struct kt_task *task, int64_t time);

#endif
