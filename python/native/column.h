/* An Arrow array while it is filled. Running out of memory shows when it is exported. */
#ifndef KT_PYTHON_COLUMN_H
#define KT_PYTHON_COLUMN_H

#include "native/shape.h"

#include "base/writer.h"
#include "model/event.h"

struct column {
    const struct shape *shape;
    size_t length, null_count;
    struct kt_buffer validity; /* reaches only as far as the last null */
    struct kt_buffer offsets, values;
    struct column *children;
};

/* Makes room for about `rows`. Free the column after an error too. */
kt_error *column_init(struct column *column, const struct shape *shape, size_t rows);
void column_free(struct column *column);
/* Moves its memory to the array. After an error, there is nothing to release. */
kt_error *column_export(struct column *column, struct ArrowArray *array);

void column_add_null(struct column *column);
/* Any value suits a text column, as JSON. One that does not suit another is null. */
void column_add_value(struct column *column, const kt_value *value);
/* For a text column. NULL is null. */
void column_add_text(struct column *column, const char *text);

/* For an integer column, which keeps as many of the low bytes as it has. */
KT_HOT_INLINE void column_add_integer(struct column *column, uint64_t bits)
{
    kt_put_binary(&column->values, bits, column->shape->width, KT_HOST_BIG_ENDIAN);
    column->length++;
}

/* Ends a row of text, bytes or a list. */
KT_HOT_INLINE void column_add_offset(struct column *column, size_t end)
{
    kt_put(&column->offsets, &(uint32_t){(uint32_t)end}, sizeof(uint32_t));
    column->length++;
}

/* The quick way for text up to its NUL or its size, if that is ASCII. It reads up to 7 bytes past either. */
KT_HOT_INLINE bool column_try_ascii(struct column *column, struct kt_span text)
{
    char *to = kt_buffer_reserve(&column->values, text.size + 8);
    size_t size = 0;
    for (size_t step = 8; to && step == 8 && size < text.size; size += step) {
        uint64_t word = kt_load64(text.data + size, false), zeros = kt_zero_bytes(word);
        step = KT_MIN(zeros ? (size_t)__builtin_ctzll(zeros) / 8 : 8, text.size - size);
        if (step && (word & 0x8080808080808080) << (64 - 8 * step))
            return false;
        memcpy(to + size, text.data + size, 8);
    }
    if (to)
        column_add_offset(column, column->values.size += size);
    return to;
}

#endif
