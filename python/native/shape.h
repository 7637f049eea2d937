/* The type of an Arrow column, as Python chose it. A table is a structure of its columns. */
#ifndef KT_PYTHON_SHAPE_H
#define KT_PYTHON_SHAPE_H

#include "common/errors.h"

#include "base/arena.h"
#include "common/arrow_abi.h"

enum shape_kind {
    SHAPE_INTEGER,
    SHAPE_FLAG,
    SHAPE_DECIMAL,
    SHAPE_REAL,
    SHAPE_TEXT,
    SHAPE_BYTES,
    SHAPE_LIST,
    SHAPE_STRUCT
};

struct shape {
    const char *name, *format;
    enum shape_kind kind;
    unsigned width; /* of a number, in bytes */
    struct shape *children;
    size_t child_count;
};

/* False with an exception. */
bool parse_shape(PyObject *given, struct kt_arena *arena, struct shape *shape);
/* After an error, there is nothing to release. */
kt_error *export_schema(const struct shape *shape, struct ArrowSchema *schema);

#endif
