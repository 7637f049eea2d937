/* The analyses that sum up one kind of span, and the tables that list them. */
#ifndef KT_ANALYSIS_REPORTS_REPORTS_H
#define KT_ANALYSIS_REPORTS_REPORTS_H

#include "analysis/provider.h"

extern const struct kt_analysis kt_latency_analysis, kt_explain_analysis, kt_top_analysis, kt_diff_analysis,
    kt_irq_analysis, kt_syscalls_analysis;
extern const struct kt_provider kt_slices_provider, kt_task_states_provider, kt_delays_provider,
    kt_interrupts_provider, kt_gaps_provider;

#endif
