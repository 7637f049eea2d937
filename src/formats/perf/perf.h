/* perf.data, as perf and Android's simpleperf write it: a file, a pipe, or a folder. */
#ifndef KT_PERF_PERF_H
#define KT_PERF_PERF_H

#include "model/source.h"

extern const struct kt_format kt_perf_format;

#endif
