/*
 * For a dialect whose tracer's own text is Babeltrace's: nested scopes of `name = value`. The output layer
 * writes each line's times, and the dialect finishes the lines, a few dozen at a time.
 */
#ifndef KT_MODEL_SCOPED_LINE_H
#define KT_MODEL_SCOPED_LINE_H

#include "model/source.h"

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

struct kt_scope_printer {
    /* What stands between a line's times and the colon: the host, the process and the declared name. */
    void (*put_name)(const kt_type *type, struct kt_buffer *out);
    /* The event's time as its clock counted it. */
    uint64_t (*read_cycles)(const kt_event *event);
    /* Whether the text of each event of the type is its scopes, and would need quotes in CSV. */
    bool (*is_always_quoted)(const kt_type *type);
    /* If it returns true, the lines have no control characters. `for_csv`, which is only for such types,
     * makes the scopes a cell. */
    bool (*put_lines)(const struct kt_scoped_line *lines, size_t count, bool for_csv, struct kt_buffer *out);
};

/* NULL if the source's tracer has a text of another kind. */
KT_HOT_INLINE const struct kt_scope_printer *kt_scope_printer_of(const struct kt_source *source)
{
    return source->dialect->scope_printer;
}

#endif
