#include "base/protobuf.h"

#include "base/text/escape.h"
#include "base/text/vector.h"

void kt_pb_end_before(struct kt_buffer *out, size_t start, size_t more)
{
    char varint[KT_VARINT_MAX];
    size_t size = out->size - start, width = (size_t)(kt_write_varint(varint, size + more) - varint);
    if (out->failed || !kt_buffer_reserve(out, width))
        return;
    memmove(out->data + start - 1 + width, out->data + start, size);
    memcpy(out->data + start - 1, varint, width);
    out->size += width - 1;
}

void kt_pb_double(struct kt_buffer *out, unsigned field, double value)
{
    uint64_t bits = kt_load64(&value, false);
    char *at = kt_buffer_reserve(out, KT_VARINT_MAX + sizeof(bits));
    if (at)
        kt_buffer_commit(out,
                         mempcpy(kt_write_varint(at, field << 3 | KT_WIRE_EIGHT_BYTES), &bits, sizeof(bits)));
}

/* How many leading bytes are printable ASCII, as nearly all are. The text has slack. */
KT_HOT_INLINE size_t plain_size(struct kt_span text)
{
    size_t at = 0;
    for (uint32_t others = 0; !others && at < text.size; at += KT_MIN(kt_first_bit(others), 32))
        others = ~kt_above32(false, text.data + at, ' ' - 1) | kt_find32(false, text.data + at, 0x7f);
    return KT_MIN(at, text.size);
}

void kt_pb_end_text(struct kt_buffer *out, size_t start)
{
    size_t at = start + plain_size(kt_buffer_since(out, start));
    if (at < out->size)
        kt_escape_controls(out, at);
    kt_pb_end(out, start);
}

void kt_pb_text(struct kt_buffer *out, unsigned field, struct kt_span text)
{
    size_t start = kt_pb_begin(out, field);
    kt_put_span(out, text);
    kt_pb_end_text(out, start);
}

void kt_pb_padded_text(struct kt_buffer *out, unsigned field, struct kt_span text)
{
    char *at =
        text.size < 0x80 && plain_size(text) == text.size ? kt_buffer_reserve(out, 2 + text.size) : NULL;
    if (KT_UNLIKELY(!at)) {
        kt_pb_text(out, field, text);
        return;
    }
    at[0] = (char)(field << 3 | KT_WIRE_SIZED);
    at[1] = (char)text.size;
    kt_buffer_commit(out, kt_copy_padded(at + 2, text.data, text.size));
}

const char *kt_pb_parse_long_varint(const char *at, const char *end, uint64_t *value)
{
    *value = 0;
    for (unsigned shift = 0; at < end && shift < 64; shift += 7) {
        *value |= (uint64_t)(*at & 0x7f) << shift;
        if (*(const int8_t *)at++ >= 0)
            return at;
    }
    return NULL;
}

struct kt_pb_field kt_pb_find(struct kt_span message, uint32_t number)
{
    struct kt_pb_field found = {.bytes = kt_span_of("")};
    for (struct kt_pb_field field; kt_pb_next(&message, &field);)
        if (field.number == number)
            found = field;
    return found;
}

void kt_pb_put_field(struct kt_buffer *out, const struct kt_pb_field *field)
{
    if (field->kind == KT_WIRE_VARINT) {
        kt_pb_number(out, field->number, field->value);
    } else if (field->kind == KT_WIRE_SIZED) {
        kt_pb_bytes(out, field->number, field->bytes);
    } else {
        char *at = kt_buffer_reserve(out, KT_VARINT_MAX + sizeof(field->value));
        if (at)
            kt_buffer_commit(out, kt_store_padded(kt_write_varint(at, field->number << 3 | field->kind),
                                                  field->value, field->kind == KT_WIRE_EIGHT_BYTES ? 8 : 4,
                                                  false));
    }
}

bool kt_pb_next_piece(struct kt_pb_numbers *numbers, uint64_t *value)
{
    for (struct kt_pb_field field; kt_pb_next(&numbers->rest, &field);) {
        if (field.number != numbers->field || (field.kind == KT_WIRE_SIZED && !field.bytes.size))
            continue;
        const char *end = field.bytes.data + field.bytes.size, *at = end;
        *value = field.value;
        if (field.kind == KT_WIRE_SIZED && !(at = kt_pb_parse_varint(field.bytes.data, end, value)))
            return false;
        numbers->packed = (struct kt_span){at, (size_t)(end - at)};
        return true;
    }
    return false;
}
