/* Protocol buffers' wire format. */
#ifndef KT_BASE_PROTOBUF_H
#define KT_BASE_PROTOBUF_H

#include "base/writer.h"

enum kt_wire_kind { KT_WIRE_VARINT, KT_WIRE_EIGHT_BYTES, KT_WIRE_SIZED };

KT_HOT_INLINE void kt_pb_key_and_varint(struct kt_buffer *out, unsigned field, enum kt_wire_kind kind,
                                        uint64_t value)
{
    char *at = kt_buffer_reserve(out, 2 * (size_t)KT_VARINT_MAX);
    if (at)
        kt_buffer_commit(out, kt_write_varint(kt_write_varint(at, field << 3 | kind), value));
}

/* A negative number is given as its 64 bits. */
KT_HOT_INLINE void kt_pb_number(struct kt_buffer *out, unsigned field, uint64_t value)
{
    kt_pb_key_and_varint(out, field, KT_WIRE_VARINT, value);
}

static inline void kt_pb_bytes(struct kt_buffer *out, unsigned field, struct kt_span bytes)
{
    kt_pb_key_and_varint(out, field, KT_WIRE_SIZED, bytes.size);
    kt_put_span(out, bytes);
}

/* Begins a message, or a string, whose content is then appended. */
KT_HOT_INLINE size_t kt_pb_begin(struct kt_buffer *out, unsigned field)
{
    kt_pb_key_and_varint(out, field, KT_WIRE_SIZED, 0);
    return out->size;
}

void kt_pb_end_long(struct kt_buffer *out, size_t start);

KT_HOT_INLINE void kt_pb_end(struct kt_buffer *out, size_t start)
{
    if (KT_LIKELY(out->size - start < 0x80 && !out->failed))
        out->data[start - 1] = (char)(out->size - start);
    else
        kt_pb_end_long(out, start);
}

void kt_pb_double(struct kt_buffer *out, unsigned field, double value);
/* Strings must be UTF-8, so other bytes are spelt \xNN, as are control characters. */
void kt_pb_end_text(struct kt_buffer *out, size_t start);
void kt_pb_text(struct kt_buffer *out, unsigned field, struct kt_span text);

#endif
