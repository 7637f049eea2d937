/* The two formats that timeline viewers open. Both take any trace. */
#ifndef KT_OUTPUT_EXPORT_PERFETTO_H
#define KT_OUTPUT_EXPORT_PERFETTO_H

#include "model/sink.h"

extern const struct kt_sink_format kt_perfetto_sink, kt_chrome_sink;

#endif
