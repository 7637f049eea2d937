/* What the analyses and tables that subscribe to the timeline have in common. */
#ifndef KT_ANALYSIS_PASS_H
#define KT_ANALYSIS_PASS_H

#include "analysis/analysis.h"
#include "timeline/timeline.h"

#define KT_PINNED_OPTION                                                                                \
    {                                                                                                   \
        KT_SETTING, "pinned", NULL, "tasks stay on their CPUs, so what other CPUs lack does not matter" \
    }

/* A zeroed struct may be closed. */
struct kt_pass {
    struct kt_subject subject;
    struct kt_timeline *timeline;
    bool trusts_pinning;
};

/* `pair` is as for kt_subject_open(). */
kt_error *kt_pass_open(struct kt_pass *pass, kt_trace *trace, const struct kt_analysis_request *request,
                       const char *const *pair);
/* These two fill in the subscription's window, and whether the selection needs names. The second takes every
 * step. */
kt_error *kt_pass_start(struct kt_pass *pass, struct kt_subscription subscription);
kt_error *kt_pass_run(struct kt_pass *pass, struct kt_subscription subscription);
void kt_pass_close(struct kt_pass *pass);

/* An error, "TRACE has no `lacking`", unless the trace has events with one of these facts. */
kt_error *kt_pass_require(const struct kt_pass *pass, uint64_t facts, const char *lacking);
/* The same for switches. `command` is what needs them. */
kt_error *kt_pass_require_switches(const struct kt_pass *pass, const char *command);
/* Whether a trace has an event with one of these facts. It reads up to the first. */
kt_error *kt_find_events(kt_trace *trace, uint64_t facts, bool *found);

/* Says so, if there were any. */
kt_error *kt_report_gaps(uint64_t gaps, struct kt_answer *answer);
/* Says what the recording left out on purpose, if anything. */
kt_error *kt_report_scope(const struct kt_pass *pass, struct kt_answer *answer);
/* Adds the counts of what could not be timed. `things` is a plural, such as "calls". */
kt_error *kt_report_outcomes(const struct kt_pass *pass, const uint64_t counts[KT_OUTCOME_COUNT],
                             const char *things, struct kt_answer *answer);

/* For the column KT_SOURCE_COLUMN. */
static inline struct kt_cell kt_machine_cell(const struct kt_subject *subject,
                                             const struct kt_machine *machine)
{
    return kt_text_cell(subject->machines.count > 1 ? machine->source->input.name : NULL);
}

static inline struct kt_cell kt_priority_cell(int64_t priority)
{
    return kt_integer_cell_if(priority != KT_NO_PRIORITY, priority);
}

#endif
