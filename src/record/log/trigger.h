/* Watches a capture for the event, the wait for a CPU or the slow span that the flight recorder is there to
 * catch. */
#ifndef KT_RECORD_LOG_TRIGGER_H
#define KT_RECORD_LOG_TRIGGER_H

#include "base/text/pattern.h"
#include "engine/query/query.h"
#include "record/capture/live.h"
#include "timeline/timeline.h"

/* What the scheduler model needs recorded. */
#define KT_LATENCY_EVENTS \
    "sched:sched_switch,sched:sched_waking,sched:sched_wakeup,sched:sched_wakeup_new,sched:sched_migrate_task"

struct kt_span_limit {
    struct kt_span glob; /* for a marker's name */
    int64_t longest;
};

struct kt_trigger_setup {
    const struct kt_filter *filters; /* expressions, and those that select tasks for any kind of trigger */
    size_t filter_count;
    int64_t latency; /* or 0 */
    KT_VECTOR(struct kt_span_limit) spans;
};

/* A zeroed struct is one that never fires. */
struct kt_trigger {
    struct kt_live *live;
    struct kt_results matches;
    struct kt_subject subject;
    struct kt_timeline *timeline;
    const struct kt_trigger_setup *setup;
    KT_VECTOR(struct kt_pattern *) span_patterns; /* for each of its spans */
    struct kt_matcher matcher;
    int64_t time_offset; /* of the log, for the times that it names */
    struct kt_block block;
    struct kt_buffer cause; /* why it fired in the last window; empty if it did not */
};

/* The setup must outlive it. Free it after an error too. */
kt_error *kt_trigger_init(struct kt_trigger *trigger, const struct kt_trigger_setup *setup,
                          struct kt_capture *capture);
void kt_trigger_free(struct kt_trigger *trigger);
/* After the capture has advanced. */
kt_error *kt_trigger_check(struct kt_trigger *trigger);

#endif
