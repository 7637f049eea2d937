/* trace-cmd's file format, versions 6 and 7. */
#ifndef KT_TRACEDAT_TRACEDAT_H
#define KT_TRACEDAT_TRACEDAT_H

#include "model/source.h"

extern const struct kt_format kt_tracedat_format;

#endif
