/* What one run is compared by. Tasks go by name, since pids differ between runs. */
#ifndef KT_ANALYSIS_REPORTS_DIFF_RUN_H
#define KT_ANALYSIS_REPORTS_DIFF_RUN_H

#include "analysis/groups/shared.h"
#include "analysis/reports/delays.h"
#include "analysis/stalls/survey.h"

/* A run's groups have two cells in their keys: one of these, and a name. */
enum kt_figure {
    KT_WAKEUP_DELAYS,
    KT_PREEMPTION_DELAYS,
    KT_CPU_TIME,
    KT_TASK_EVENTS,
    KT_TYPE_EVENTS,
    KT_SPAN_LENGTHS,
};

/* What the lengths of a figure that are not exact add to its group's key: the least and the most that they
 * are. */
enum { KT_LOWER_BOUNDS = 0x100, KT_UPPER_BOUNDS = 0x200 };

/* A zeroed struct is ready. A CPU time is a group's first sum, and events are its count. */
struct kt_run {
    struct kt_span_survey survey; /* its pass serves for the other figures too */
    struct kt_delay_filter filter;
    struct kt_shared_groups figures;
    int64_t duration;
    bool has_switches;
    uint64_t gaps, left_out[KT_INVALID_REASON_COUNT];
};

/* Free the run after an error too. */
kt_error *kt_run_measure(struct kt_run *run, kt_trace *trace, const struct kt_analysis_request *request);
/* In place of that: only the figure KT_SPAN_LENGTHS, of the spans that the settings choose. */
kt_error *kt_run_measure_spans(struct kt_run *run, kt_trace *trace, const struct kt_analysis_request *request,
                               struct kt_answer *answer);
void kt_run_free(struct kt_run *run);
/* It is made, empty, if the run has none. */
kt_error *kt_run_group(struct kt_run *run, unsigned figure, struct kt_cell name, struct kt_group **group);

#endif
