/* The analyses that find stalls and sum up what tasks wait for. explain/ accounts for a single one. */
#ifndef KT_ANALYSIS_STALLS_STALLS_H
#define KT_ANALYSIS_STALLS_STALLS_H

#include "analysis/provider.h"

extern const struct kt_analysis kt_spans_analysis, kt_triage_analysis, kt_waits_analysis, kt_locks_analysis,
    kt_io_analysis;
extern const struct kt_provider kt_spans_provider;

#endif
