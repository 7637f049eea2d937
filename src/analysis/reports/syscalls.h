/* Counts, errors and durations of system calls. */
#ifndef KT_ANALYSIS_REPORTS_SYSCALLS_H
#define KT_ANALYSIS_REPORTS_SYSCALLS_H

#include "analysis/analysis.h"

extern const struct kt_analysis kt_syscalls_analysis;

#endif
