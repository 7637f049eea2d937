/* Finds a trace's coverage from the chunks of a whole pass, and from what the scheduler model noticed in it.
 */
#ifndef KT_TIMELINE_PASS_SURVEY_H
#define KT_TIMELINE_PASS_SURVEY_H

#include "timeline/event.h"

/* A stream, or a whole lane for the losses that may have hit any of its streams. */
struct kt_surveyed_stream {
    int64_t first, last;
    bool has_events;
    size_t open_gap; /* its place in `gaps`, plus one, until an event ends it */
};

/* What the scheduler model notices of one machine. */
struct kt_sched_findings {
    uint64_t switches;
    uint64_t broken_switches; /* those that do not follow from the one before on their CPU */
};

/* What it notices in one window. */
struct kt_window_findings {
    struct kt_sched_findings *machines;
    KT_VECTOR(uint64_t) unseen_runs;
};

/* Beside the bits of the classes: a buffer holds switches, and not just some of the scheduler's events. */
#define KT_HOLDS_SWITCHES (1U << KT_CLASS_COUNT)

struct kt_timeline_setup;

struct kt_survey {
    const struct kt_subject *subject;
    struct kt_surveyed_stream *streams, *lanes;
    uint32_t *classes; /* for each buffer: a bit for each class of event that it holds */
    /* Buffers may start and stop at different times. Only those with one of these bits say when a record
     * does. */
    uint32_t followed;
    KT_VECTOR(struct kt_surveyed_gap {
        struct kt_gap_span span;
        uint32_t stream;
    })
    gaps;
    uint64_t facts;
    struct kt_sched_findings *sched; /* for each machine */
    struct kt_map unseen_runs; /* by kt_cpu_key(): the CPUs on which a task ran before their first event */
};

/* Free it after an error too. */
kt_error *kt_survey_init(struct kt_survey *survey, const struct kt_timeline_setup *setup);
void kt_survey_free(struct kt_survey *survey);

/* Each lane's chunks come in order. It also tells the coverage in use of each CPU's first event. */
kt_error *kt_survey_add_chunk(struct kt_survey *survey, const struct kt_chunk_job *job,
                              const struct kt_parsed_chunk *parsed, struct kt_coverage *in_use);
kt_error *kt_survey_add_findings(struct kt_survey *survey, const struct kt_window_findings *findings);
void kt_survey_forget_findings(struct kt_survey *survey);
/* For a live recording, which has no end to wait for: moves the gaps so far to the coverage. */
kt_error *kt_survey_hand_over_gaps(struct kt_survey *survey, struct kt_coverage *coverage);
/* In place of a pass, where each source's totals are at hand and show no loss. */
kt_error *kt_survey_from_totals(struct kt_survey *survey, bool *is_complete);
/* Fills a coverage that has just been initialised. */
kt_error *kt_survey_conclude(const struct kt_survey *survey, bool with_findings,
                             struct kt_coverage *coverage);

#endif
