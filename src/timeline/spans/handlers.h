/* What the model calls for each kind of span beside the scheduler's, and the state that those keep. */
#ifndef KT_TIMELINE_SPANS_HANDLERS_H
#define KT_TIMELINE_SPANS_HANDLERS_H

#include "timeline/model.h"

/* interrupts.c */

/* Entries, exits, NMIs, switches and gaps. */
kt_error *kt_handle_interrupt(struct kt_model *model, const struct kt_merged_event *merged);
kt_error *kt_end_interrupts(struct kt_model *model, uint32_t cpu_index, int64_t time);

/* syscalls.c */

kt_error *kt_handle_syscall(struct kt_model *model, const struct kt_merged_event *merged);
/* The calls whose names start so end what a task has open. With `trace_ends`, it has lasted until `time`. */
kt_error *kt_end_syscall(struct kt_model *model, struct kt_task *task, int64_t time, bool trace_ends);
/* NULL if it is not known. For the global model. */
const char *kt_model_syscall_name(struct kt_model *model, const struct kt_machine *machine, int32_t number);

/* calls.c */

/* Parts of a call's time. The middle two include those of its callees. */
struct kt_call_parts {
    int64_t not_own, asleep, interrupted, asleep_in_self;
};

struct kt_call_frame {
    const struct kt_function *function;
    const struct kt_call_path *path;
    const char *comm;
    int64_t start;
    struct kt_call_parts parts;
    int32_t depth, cpu;
    uint8_t marks;
    bool in_interrupt, is_of_kernel;
};

struct kt_call_stack {
    size_t count, capacity;
    int64_t seen_at;
    uint32_t cpu_index;
    /* An interrupt that only its own events tell of. */
    unsigned irq_nesting;
    size_t irq_frames;
    int64_t irq_start;
    struct kt_call_parts before_irq;
    struct kt_call_frame frames[];
};

static inline size_t kt_call_stack_size(size_t frames)
{
    return sizeof(struct kt_call_stack) + frames * sizeof(struct kt_call_frame);
}

/* Entries and exits of functions and of interrupts, and switches. */
kt_error *kt_handle_call(struct kt_model *model, const struct kt_merged_event *merged);
/* In place of whole calls that the model is not shown, which took so long in all and ended with this event.
 */
void kt_skip_calls(struct kt_model *model, const struct kt_merged_event *merged, int64_t total);
kt_error *kt_end_calls(struct kt_model *model, struct kt_task *task, int64_t time, bool trace_ends);
const struct kt_call_path *kt_call_path_of(struct kt_model *model, const struct kt_call_path *caller,
                                           const char *name);

static inline bool kt_has_open_calls(const struct kt_task *task, int64_t before)
{
    return task->calls && task->calls->count && task->calls->frames[0].start < before;
}

/* The rest are for the global model alone. */

/* The time that a task has spent in each state so far. */
struct kt_state_totals {
    int64_t in[KT_TASK_DEAD];
};

struct kt_open_marker {
    int64_t start;
    const char *comm;
    struct kt_state_totals totals;
    uint32_t name_size;
    int32_t cpu;
    uint8_t marks;
};

/* Something that a task is in the middle of. `start` is KT_NEVER if it is not. */
struct kt_open_activity {
    int64_t start;
    const struct kt_function *function;
    struct kt_task_ref by;
    int64_t caused_at;
};

struct kt_task_context {
    struct kt_state_totals totals, at_syscall, at_wait, at_activation;
    int64_t activated_at; /* or KT_NEVER */

    KT_VECTOR(struct kt_open_marker) markers;
    struct kt_buffer marker_names; /* theirs, one after another */
    uint64_t uncounted_markers;    /* that lie too deep to be kept */

    struct kt_open_activity activities[KT_ACTIVITY_PAGE_FAULT + 1];
    struct kt_lock_wait lock; /* its `lock` is 0 if it waits for none */
    uint64_t futex;
    bool has_lent;           /* its priority, since it last slept or began a system call */
    bool has_io, is_waiting; /* it has queued a block request since it last slept; `wait` is open */
    struct kt_wait wait;
};

struct kt_cpu_context {
    int32_t raised_by[KT_SOFTIRQ_COUNT]; /* plus one */
    struct kt_open_activity timer;
    int64_t timer_late; /* or KT_NEVER */
    int64_t io_at;      /* when a block request was last completed here, or KT_NEVER */
    uint64_t io_device;
    int32_t io_pid;

    /* The last event, to which a stack may belong. */
    uint8_t last_kind, last_marks;
    int32_t last_pid, last_other_pid;
    int64_t period;
    /* A kernel stack that waits for its user part. */
    struct kt_stack_sample sample;
    KT_VECTOR(const struct kt_function *) frames;
    /* The interrupt that has just ended, while only wake-ups have followed. It has no name otherwise. */
    struct kt_open_interrupt just_left;
};

/* context.c */

/* It is made if it is new. NULL if memory ran out. */
struct kt_task_context *kt_context_of(struct kt_task *task);
void kt_free_context(struct kt_task_context *context);
kt_error *kt_end_context(struct kt_model *model, struct kt_task *task, int64_t time, bool trace_ends);
struct kt_state_totals kt_state_totals_at(const struct kt_task *task, int64_t time);
/* Of a span of the task that began with these totals. */
struct kt_time_split kt_split_since(const struct kt_model *model, const struct kt_task *task,
                                    const struct kt_state_totals *before, const struct kt_time_span *span);
/* Work items, timers, reclaim, page faults, boosts and the raising of softirqs. */
kt_error *kt_handle_activity(struct kt_model *model, const struct kt_merged_event *merged);

static inline void kt_add_to_split(struct kt_task_context *context, enum kt_task_state state, int64_t time)
{
    context->totals.in[state] = kt_wrapping_add(context->totals.in[state], time);
}

/* markers.c */

kt_error *kt_handle_marker(struct kt_model *model, const struct kt_merged_event *merged);
kt_error *kt_end_markers(struct kt_model *model, struct kt_task *task, int64_t time, bool trace_ends);

/* stacks.c */

/* Of every event, before its other handlers. */
kt_error *kt_handle_stack(struct kt_model *model, const struct kt_merged_event *merged);
kt_error *kt_flush_stack(struct kt_model *model, struct kt_cpu_context *cpu);
/* A lasting copy. Its frames are NULL if memory ran out. */
struct kt_stack kt_keep_stack(struct kt_model *model, struct kt_stack stack);

/* waits.c */

/* After the switch has given the task its new state. */
kt_error *kt_begin_wait(struct kt_model *model, const struct kt_merged_event *merged, struct kt_task *task);
kt_error *kt_find_waker(struct kt_model *model, const struct kt_merged_event *merged, struct kt_task *task,
                        bool has_run);
/* Before the task's state ends. It is told only now, since the waker's stack comes after the waking. */
kt_error *kt_end_wait(struct kt_model *model, struct kt_task *task, int64_t time);
/* Of either event of a wake-up, whatever state the task is in. */
kt_error *kt_handle_wakeup_context(struct kt_model *model, const struct kt_merged_event *merged);
/* Locks, and what Android says of a wait. */
kt_error *kt_handle_lock(struct kt_model *model, const struct kt_merged_event *merged);

static inline void kt_forget_wait(struct kt_task *task)
{
    if (task->context)
        task->context->is_waiting = false;
}

/* pending.c: what one event begins and another, in any task, ends. */

enum kt_pending_kind {
    KT_PENDING_MARKER,
    KT_PENDING_COUNTER,
    KT_PENDING_FREQUENCY,
    KT_PENDING_PAIR,
    KT_PENDING_IO,
    KT_PENDING_WORK,
    KT_PENDING_TIMER,
    KT_PENDING_KIND_COUNT,
};

struct kt_pending_key {
    enum kt_pending_kind kind;
    const struct kt_machine *machine; /* NULL if the two events may be of any */
    uint64_t numbers[2];
    struct kt_span text;
};

struct kt_pending {
    struct kt_pending *same_hash;
    struct kt_pending_key key;
    struct kt_time_span span; /* of the event that began it */
    uint8_t marks;
    bool is_on_track;
    union {
        int64_t value;
        double real;
    };
    uint64_t sectors;
    struct kt_state_totals totals;
    struct kt_span kept; /* it and the key's text follow the struct */
};

struct kt_pending_table {
    struct kt_map by_hash;
    size_t count;
};

struct kt_pending *kt_pending_find(const struct kt_model *model, const struct kt_pending_key *key);
/* In place of any with the same key, which is told as one with no end. */
kt_error *kt_pending_add(struct kt_model *model, const struct kt_pending_key *key, struct kt_span kept,
                         struct kt_time_span span, struct kt_pending **added);
void kt_pending_remove(struct kt_model *model, struct kt_pending *pending);
/* Lists them by their starts. The caller frees the list. NULL if memory ran out. */
struct kt_pending **kt_pending_list(const struct kt_model *model);
kt_error *kt_pending_end_all(struct kt_model *model, int64_t time);
void kt_pending_free(struct kt_pending_table *table);

/* objects.c: the spans that are kept there. */

kt_error *kt_handle_frequency(struct kt_model *model, const struct kt_merged_event *merged);
kt_error *kt_handle_async_marker(struct kt_model *model, const struct kt_merged_event *merged);
kt_error *kt_handle_pair(struct kt_model *model, const struct kt_merged_event *merged);
kt_error *kt_handle_io(struct kt_model *model, const struct kt_merged_event *merged);
/* Tells of it as ending at `time`. `end` is the event that ends it, or NULL. */
kt_error *kt_pending_tell(struct kt_model *model, const struct kt_pending *pending, int64_t time,
                          const struct kt_merged_event *end);

/* samples.c */

kt_error *kt_handle_sample(struct kt_model *model, const struct kt_merged_event *merged);

#endif
