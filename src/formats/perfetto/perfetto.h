/* Perfetto's protobuf traces. */
#ifndef KT_PERFETTO_PERFETTO_H
#define KT_PERFETTO_PERFETTO_H

#include "model/source.h"

extern const struct kt_format kt_perfetto_format;

#endif
