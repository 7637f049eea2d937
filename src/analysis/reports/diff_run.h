/* What one run is compared by. Tasks go by name, since pids differ between runs. */
#ifndef KT_ANALYSIS_REPORTS_DIFF_RUN_H
#define KT_ANALYSIS_REPORTS_DIFF_RUN_H

#include "analysis/reports/delays.h"
#include "output/tables/histogram.h"

/* Of all the tasks with one name, or all the event types. */
struct kt_figures {
    const char *name;
    uint64_t events;
    int64_t runtime;
    struct kt_distribution delays[KT_DELAY_PREEMPTION + 1];
};

struct kt_figures_by_name {
    KT_VECTOR(struct kt_figures *) list;
    struct kt_map by_hash;
};

/* A zeroed struct is ready. */
struct kt_run {
    struct kt_figures_by_name tasks, types;
    int64_t duration;
    bool has_switches;
    uint64_t gaps;

    struct kt_subject subject;
    struct kt_delay_filter filter;
    struct kt_replay replay;
    struct kt_map by_address; /* of a task's name */
    struct kt_arena arena;
};

/* Free the run after an error too. */
kt_error *kt_run_measure(struct kt_run *run, kt_trace *trace, const struct kt_analysis_request *request);
void kt_run_free(struct kt_run *run);
/* NULL if the run has nothing of this name. */
struct kt_figures *kt_figures_find(const struct kt_figures_by_name *figures, const char *name);

#endif
