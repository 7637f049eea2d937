/*
 * The timeline is the only code that pairs events or follows state. A subscriber names the kinds of span that
 * it wants, by the callbacks that it sets, and gets each span once it has ended; only the events behind those
 * kinds are read. Analyses, SQL, Python, the viewer, the exports and the logger's triggers all get their
 * spans here, so they cannot disagree.
 *
 * It reads the whole trace, or just enough to answer for a window of time: from the checkpoint before that,
 * until all that began in it has ended. The subscriber hears the same of that window as in a whole pass, and
 * more besides, which it must filter with the subject.
 */
#ifndef KT_TIMELINE_TIMELINE_H
#define KT_TIMELINE_TIMELINE_H

#include "timeline/coverage.h"

#define KT_FACT_BIT(kind) ((uint64_t)1 << (kind))
#define KT_FACTS_FROM(first, last) (2 * KT_FACT_BIT(last) - KT_FACT_BIT(first))
#define KT_WAKEUP_FACTS KT_FACTS_FROM(KT_FACT_WAKING, KT_FACT_WAKEUP)
#define KT_MARKER_FACTS KT_FACTS_FROM(KT_FACT_MESSAGE, KT_FACT_MARKER)
#define KT_STACK_FACTS KT_FACTS_FROM(KT_FACT_STACK, KT_FACT_USER_STACK)
#define KT_CALL_FACTS KT_FACTS_FROM(KT_FACT_ENTRY, KT_FACT_USER_EXIT)
#define KT_INTERRUPT_FACTS KT_FACTS_FROM(KT_FACT_IRQ_ENTRY, KT_FACT_NMI)
#define KT_SYSCALL_FACTS KT_FACTS_FROM(KT_FACT_SYSCALL_ENTRY, KT_FACT_SYSCALL_EXIT)
#define KT_IO_FACTS KT_FACTS_FROM(KT_FACT_IO_INSERT, KT_FACT_IO_COMPLETE)
#define KT_SAMPLE_FACTS KT_FACTS_FROM(KT_FACT_TIMERLAT, KT_FACT_TASK_NOISE)

/* Whom a span is for. */
struct kt_receiver {
    void *data;      /* the subscriber's */
    unsigned worker; /* the calling thread, below the trace's count of threads */
    void *window;    /* the subscriber's part of the window in which the span ended */
};

#define KT_SPAN_CALLBACK(type, name) kt_error *(*(name))(const type *, const struct kt_receiver *)

/* Any may be NULL. */
struct kt_listener {
    KT_SPAN_CALLBACK(struct kt_slice, slice);
    KT_SPAN_CALLBACK(struct kt_state, state);
    KT_SPAN_CALLBACK(struct kt_delay, delay);
    KT_SPAN_CALLBACK(struct kt_power_span, idle);
    KT_SPAN_CALLBACK(struct kt_migration, migration);
    KT_SPAN_CALLBACK(struct kt_interrupt, interrupt);
    /* A real-time kernel may preempt a softirq. This gets each run of an interrupt on its CPU, as it ends. */
    KT_SPAN_CALLBACK(struct kt_interrupt, interrupt_run);
    KT_SPAN_CALLBACK(struct kt_syscall, syscall);
    KT_SPAN_CALLBACK(struct kt_call, call);

    /* These are followed by one thread at a time, so they should be the rarer events. */
    KT_SPAN_CALLBACK(struct kt_power_span, frequency);
    KT_SPAN_CALLBACK(struct kt_marker_span, marker);
    KT_SPAN_CALLBACK(struct kt_counter, counter);
    KT_SPAN_CALLBACK(struct kt_stack_sample, stack);
    KT_SPAN_CALLBACK(struct kt_latency_sample, sample);

    /* Any of these implies `in_order`. */
    KT_SPAN_CALLBACK(struct kt_wait, wait);
    KT_SPAN_CALLBACK(struct kt_lock_wait, lock_wait);
    KT_SPAN_CALLBACK(struct kt_io_request, io);
    KT_SPAN_CALLBACK(struct kt_activity, activity);
    KT_SPAN_CALLBACK(struct kt_activation, activation);
    KT_SPAN_CALLBACK(struct kt_pair, pair);
};

struct kt_subscription {
    struct kt_listener listener;
    void *data;
    int64_t from, to; /* the window; `to` is excluded */

    /* All spans come on the calling thread, in the order in which they end. Otherwise, on any and in none. */
    bool in_order;
    bool needs_past;     /* also the spans that began before the window and reach into it */
    bool stops_at_to;    /* the trace is taken to end there */
    bool needs_names;    /* of the tasks of interrupts, calls, markers and pairs */
    bool needs_paths;    /* of calls */
    bool needs_splits;   /* implies `in_order` */
    bool trusts_pinning; /* tasks stay on their CPUs, so what other CPUs lack does not matter */

    /* For `pair`: append the key by which an event finds its partner, and what is to be kept of a start. */
    kt_error *(*pair_key)(const kt_event *event, bool is_end, struct kt_buffer *key, void *data);
    kt_error *(*pair_keep)(const kt_event *start, struct kt_buffer *kept, void *data);

    /*
     * Optional: forgets all that was heard. Gaps must be known in advance, which takes a pass of its own the
     * first time. With this, the timeline assumes that there are none, and starts again if it finds some.
     */
    kt_error *(*reset)(void *data);
    /* Optional: some of the tasks that have ended, or at the end all the rest. No other callback is running.
     */
    kt_error *(*tasks_ended)(const struct kt_ended_task *tasks, size_t count, void *data);

    /*
     * Optional: each window has so many bytes for the subscriber, zeroed at first and then as an earlier
     * window left them. window_done() gets them on the calling thread, in order. No span of that window ends
     * after `end`.
     */
    size_t window_size;
    kt_error *(*window_done)(void *window, int64_t end, void *data);
    void (*free_window)(void *window);
    /* Optional, before a window's first span: `start` is the `end` of the one before, or INT64_MIN. */
    void (*window_begins)(void *window, int64_t start, void *data);
    size_t window_events; /* about how many a window has; 0 for the usual number */

    /*
     * Optional, to count all events: each lane's chunks in order, on the calling thread, before any window
     * reaches past their start. Windows then go on through stretches that have no spans.
     */
    kt_error *(*chunk)(const struct kt_chunk_job *job, void *data);
    /*
     * Optional, both or neither, to read all events in the same pass. The first gets each chunk on the thread
     * that decoded it; one that has no times of its own comes again once it has. The second then gets it as
     * chunk() would, unless the pass is given up. The first may run beside tasks_ended().
     */
    kt_error *(*chunk_decoded)(const struct kt_chunk_job *job, struct kt_worker *worker, void *data);
    kt_error *(*chunk_reached)(const struct kt_chunk_job *job, void *data);
    kt_scan_watcher *watcher; /* optional: of the progress of each pass */
};

struct kt_timeline;

/* Close it after an error too. The subject must outlive it. */
kt_error *kt_timeline_open(const struct kt_subject *subject, const struct kt_subscription *subscription,
                           struct kt_timeline **timeline);
void kt_timeline_close(struct kt_timeline *timeline);
/* Whether it has checkpoints, so that a question about another time need not read the trace up to there. */
bool kt_timeline_has_checkpoints(const struct kt_timeline *timeline);
/* Reads the next window. */
kt_error *kt_timeline_step(struct kt_timeline *timeline, bool *has_ended);
/* Takes every step that is left. */
kt_error *kt_timeline_finish(struct kt_timeline *timeline);

/*
 * For a few short parts of a long trace, each read as if the trace began there: what was open before is not
 * known. `known` is the coverage that a whole pass over the same buffers has found, with the scheduler's
 * events among those that it read. The subscription is `in_order`, and its window is not used. It builds the
 * index if there is none.
 */
kt_error *kt_timeline_open_parts(const struct kt_subject *subject, const struct kt_subscription *subscription,
                                 const struct kt_coverage *known, struct kt_timeline **timeline);
kt_error *kt_timeline_read_part(struct kt_timeline *timeline, int64_t from, int64_t to);

/* For a trace that gives other events at each pass, as a live recording does. The subscription is `in_order`.
 */
kt_error *kt_timeline_open_live(const struct kt_subject *subject, const struct kt_subscription *subscription,
                                struct kt_timeline **timeline);
/* Makes the next pass, and leaves open what has not ended. */
kt_error *kt_timeline_continue(struct kt_timeline *timeline);

/* The rest are complete once it has ended, or from the start if the subscription has no `reset`. */

const struct kt_coverage *kt_timeline_coverage(const struct kt_timeline *timeline);
/* Whether the trace has events with one of these facts, which must be among those that it reads. */
bool kt_timeline_has(const struct kt_timeline *timeline, uint64_t facts);
/* The part of the subject's time in which the machine has events, or with NULL, the trace. */
int64_t kt_timeline_duration(const struct kt_timeline *timeline, const struct kt_machine *machine);
/* The gaps that it has passed in the subject's time and CPUs, as `report` would print them. */
uint64_t kt_timeline_gap_count(const struct kt_timeline *timeline);

#endif
