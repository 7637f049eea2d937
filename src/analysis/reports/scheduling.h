/* The analyses and tables that rest on the scheduler model. */
#ifndef KT_ANALYSIS_REPORTS_SCHEDULING_H
#define KT_ANALYSIS_REPORTS_SCHEDULING_H

#include "analysis/provider.h"

extern const struct kt_analysis kt_latency_analysis, kt_explain_analysis, kt_top_analysis, kt_diff_analysis;
extern const struct kt_provider kt_slices_provider, kt_task_states_provider, kt_delays_provider;

#endif
