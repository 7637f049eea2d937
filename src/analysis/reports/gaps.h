/* The places where events were lost or the input is damaged, as a table. */
#ifndef KT_ANALYSIS_REPORTS_GAPS_H
#define KT_ANALYSIS_REPORTS_GAPS_H

#include "analysis/provider.h"

extern const struct kt_provider kt_gaps_provider;

#endif
