/* An Arrow array while it is filled. Running out of memory shows when it is exported. */
#ifndef KT_API_ARROW_COLUMN_H
#define KT_API_ARROW_COLUMN_H

#include "api/arrow/shape.h"

#include "base/writer.h"
#include "model/event.h"

struct kt_arrow_column {
    const struct kt_arrow_shape *shape;
    size_t length, null_count;
    struct kt_buffer validity; /* reaches only as far as the last null */
    struct kt_buffer offsets, values;
    struct kt_arrow_column *children;
};

/* How many leading bytes are ASCII, or how many are not. */
static inline size_t kt_ascii_run(struct kt_span text, bool ascii)
{
    size_t size = 0;
    while (size < text.size && ((uint8_t)text.data[size] < 0x80) == ascii)
        size++;
    return size;
}

/* Arrow's text and Python's are UTF-8. As in the command's JSON, other bytes are spelt \xNN. */
void kt_put_utf8(struct kt_buffer *out, struct kt_span text);

/* Makes room for about `rows`. Free the column after an error too. */
kt_error *kt_arrow_column_init(struct kt_arrow_column *column, const struct kt_arrow_shape *shape,
                               size_t rows);
void kt_arrow_column_free(struct kt_arrow_column *column);
/* Moves its memory to the array. After an error, there is nothing to release. */
kt_error *kt_arrow_column_export(struct kt_arrow_column *column, struct ArrowArray *array);

void kt_arrow_add_null(struct kt_arrow_column *column);
/* Any value suits a text column, as JSON. One that does not suit another is null. */
void kt_arrow_add_value(struct kt_arrow_column *column, const kt_value *value);
/* For a text column. NULL is null. */
void kt_arrow_add_text(struct kt_arrow_column *column, const char *text);

/* For an integer column, which keeps as many of the low bytes as it has. */
KT_HOT_INLINE void kt_arrow_add_integer(struct kt_arrow_column *column, uint64_t bits)
{
    kt_put_binary(&column->values, bits, column->shape->width, KT_HOST_BIG_ENDIAN);
    column->length++;
}

/* Ends a row of text, bytes or a list. */
KT_HOT_INLINE void kt_arrow_add_offset(struct kt_arrow_column *column, size_t end)
{
    kt_put(&column->offsets, &(uint32_t){(uint32_t)end}, sizeof(uint32_t));
    column->length++;
}

/* The quick way for text up to its NUL or its size, if that is ASCII. It reads up to 7 bytes past either. */
KT_HOT_INLINE bool kt_arrow_try_ascii(struct kt_arrow_column *column, struct kt_span text)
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
        kt_arrow_add_offset(column, column->values.size += size);
    return to;
}

#endif
