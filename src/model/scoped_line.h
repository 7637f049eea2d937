/* A line in Babeltrace's style that lacks only its scopes, which the event's format prints. */
#ifndef KT_MODEL_SCOPED_LINE_H
#define KT_MODEL_SCOPED_LINE_H

#include "model/type.h"

/* A time and a difference at their longest, and what writing them may scribble on. */
#define KT_TIMES_SIZE 64
#define KT_TIMES_ROOM 88

struct kt_scoped_line {
    char times[KT_TIMES_ROOM];
    size_t times_size;
    struct kt_span name; /* with slack after it */
    const kt_type *type;
    const char *payload;
};

#endif
