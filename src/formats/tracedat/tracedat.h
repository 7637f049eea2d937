/* trace-cmd's file format, versions 6 and 7. */
#ifndef KT_TRACEDAT_TRACEDAT_H
#define KT_TRACEDAT_TRACEDAT_H

#include "model/sink.h"

extern const struct kt_format kt_tracedat_format;
/* It takes the kernel's binary events, from any container. */
extern const struct kt_sink_format kt_tracedat_sink;

#endif
