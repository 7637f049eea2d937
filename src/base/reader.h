/* Reads binary data in memory. A read past the end gives zero and sets `overrun`, to be checked afterwards.
 */
#ifndef KT_BASE_READER_H
#define KT_BASE_READER_H

#include "base/util.h"

struct kt_reader {
    struct kt_span rest;
    bool big_endian;
    bool overrun;
};

static inline struct kt_span kt_read_span(struct kt_reader *reader, uint64_t size)
{
    if (reader->overrun || size > reader->rest.size) {
        reader->overrun = true;
        return kt_span_of("");
    }
    struct kt_span span = {reader->rest.data, (size_t)size};
    reader->rest = kt_span_from(reader->rest, span.size);
    return span;
}

/* `size` is 1, 2, 4 or 8. */
static inline uint64_t kt_read_number(struct kt_reader *reader, size_t size)
{
    struct kt_span bytes = kt_read_span(reader, size);
    return bytes.size ? kt_load(bytes.data, size, reader->big_endian) : 0;
}

/* Text up to a NUL, which is consumed too. */
static inline struct kt_span kt_read_text(struct kt_reader *reader)
{
    struct kt_span text =
        kt_read_span(reader, reader->rest.size ? strnlen(reader->rest.data, reader->rest.size) : 0);
    kt_read_span(reader, 1);
    return text;
}

#endif
