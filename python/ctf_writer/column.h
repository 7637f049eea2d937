/* Reads an Arrow column as the values of a field. It needs no GIL. */
#ifndef KT_PYTHON_CTF_WRITER_COLUMN_H
#define KT_PYTHON_CTF_WRITER_COLUMN_H

#include "formats/ctf/writer/fields.h"
#include <kestrace/arrow.h>

enum layout {
    INTEGERS,
    DECIMALS,
    FLAGS,
    REALS,
    SPANS,
    VIEWS,
    FIXED_SPANS,
    LISTS,
    FIXED_LISTS,
    STRUCTS,
    NULLS
};

struct column {
    const struct kt_out_field *field;
    int64_t index; /* among its parent's */
    enum layout layout;
    size_t width; /* of a number, an offset or a span, in bytes; or of a list, in items */
    bool is_signed;
    int64_t scale;             /* to nanoseconds */
    struct column *dictionary; /* which the integers index */
    struct column *children;
};

struct reading {
    struct kt_arena arena; /* for one row */
    bool fills_nulls;
};

/* Binds `field` to the child of `parent` that has this name. */
kt_error *bind_child(const struct ArrowSchema *parent, const char *name, const struct kt_out_field *field,
                     struct kt_arena *arena, struct column *column);
/* `row` counts the parent's offset in. The value points into the array and the reading. */
kt_error *read_child(const struct column *column, const struct ArrowArray *parent, int64_t row,
                     struct reading *reading, struct kt_ctf_value *value);

#endif
