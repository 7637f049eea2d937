/* The type of an Arrow column. A table is a structure of its columns. */
#ifndef KT_API_ARROW_SHAPE_H
#define KT_API_ARROW_SHAPE_H

#include "base/arena.h"
#include "base/error.h"

#include <kestrace/arrow.h>

enum kt_arrow_kind {
    KT_ARROW_INTEGER,
    KT_ARROW_FLAG,
    KT_ARROW_DECIMAL,
    KT_ARROW_REAL,
    KT_ARROW_TEXT,
    KT_ARROW_BYTES,
    KT_ARROW_LIST,
    KT_ARROW_STRUCT
};

struct kt_arrow_shape {
    const char *name, *format;
    enum kt_arrow_kind kind;
    unsigned width; /* of a number, in bytes */
    struct kt_arrow_shape *children;
    size_t child_count;
    size_t place; /* for a column of an analysis's table: which one it is */
};

/* `format` is Arrow's string for the type. The caller then makes each child. */
kt_error *kt_arrow_shape_make(struct kt_arrow_shape *shape, struct kt_arena *arena, const char *name,
                              const char *format, size_t child_count);
/* After an error, there is nothing to release. */
kt_error *kt_arrow_export_schema(const struct kt_arrow_shape *shape, struct ArrowSchema *schema);

#endif
