/*
 * `record --user-stacks`. ftrace's own user stacks have eight frames and need frame pointers, and it has no
 * samples. So perf events on sched_switch, sched_waking and a clock copy the task's registers and the top of
 * its stack. Those are unwound and named here as they come, while the binaries are at hand, and become
 * ftrace's own kinds of event:
 *
 *     sched_switch or sched_waking, kernel_stack      gains a user_stack
 *     a tick of the clock                             becomes cpu_clock, kernel_stack if it has one, and
 * user_stack
 *
 * A tracepoint calls its users in the order in which they came, with interrupts off. perf is made to come
 * first, so when an event is read from ftrace, its stack is the last that perf took before it, and is already
 * there to be read.
 */
#ifndef KT_RECORD_CAPTURE_STACKS_USER_STACKS_H
#define KT_RECORD_CAPTURE_STACKS_USER_STACKS_H

#include "record/capture/event_queue.h"
#include "record/capture/metadata/metadata.h"

/* What a stack that waits for its event was taken at. */
enum kt_stack_cause { KT_AT_SWITCH, KT_AT_WAKING, KT_AT_TICK, KT_STACK_CAUSES };

/* For one CPU. Only the thread that drains it uses this. */
struct kt_cpu_stacks {
    int wake_fd; /* readable when much waits; -1 if the CPU is not sampled */
    uint16_t event_ids[KT_AT_TICK], kernel_stack_id;
    struct kt_event_queue samples;            /* to go among the CPU's events */
    struct kt_event_queue stacks[KT_AT_TICK]; /* user_stack events that wait for their kernel stacks */
    struct kt_buffer due;                     /* the one that is to follow the next kernel stack */
};

struct kt_user_stacks;

/* Before the session's events are enabled. Free it after an error too. */
kt_error *kt_user_stacks_open(struct kt_session *session, const struct kt_request *request,
                              struct kt_user_stacks **stacks);
/* Once the session is set up. It adds the format of cpu_clock to the metadata, and later the names. */
kt_error *kt_user_stacks_attach(struct kt_user_stacks *stacks, struct kt_metadata *metadata);
/* Just before tracing is switched on. */
kt_error *kt_user_stacks_prepare(struct kt_user_stacks *stacks);
/* The rest take NULL for a recording without. */
void kt_user_stacks_switch(struct kt_user_stacks *stacks, bool on);
void kt_user_stacks_free(struct kt_user_stacks *stacks);

/* NULL if the CPU is not sampled. */
struct kt_cpu_stacks *kt_user_stacks_of(struct kt_user_stacks *stacks, uint16_t cpu);
/* After some of the CPU's pages were taken: fills its queues with all that perf has. Any thread may call. */
kt_error *kt_user_stacks_take(struct kt_user_stacks *stacks, uint16_t cpu);
/* After each flush: hands the new names to the metadata. */
kt_error *kt_user_stacks_flush(struct kt_user_stacks *stacks);
/* At the end: what was lost, and which binaries gave no names. */
void kt_user_stacks_tell(struct kt_user_stacks *stacks);

#endif
