/* Protocol buffers' wire format: writing it, and reading it one field at a time with every length checked. */
#ifndef KT_BASE_PROTOBUF_H
#define KT_BASE_PROTOBUF_H

#include "base/writer.h"

enum kt_wire_kind { KT_WIRE_VARINT, KT_WIRE_EIGHT_BYTES, KT_WIRE_SIZED, KT_WIRE_FOUR_BYTES = 5 };

/* As kt_write_varint(), for a value whose length cannot be predicted. It may scribble on KT_VARINT_MAX bytes.
 */
KT_HOT_INLINE char *kt_pb_write_any_varint(char *at, uint64_t value)
{
    size_t last = (size_t)(63 - __builtin_clzll(value | 1)) * 37 >> 8;
    uint64_t low = (value & 0x0fffffff) | (value << 4 & 0x0fffffff00000000);
    low += 3 * (low & 0x0fffc0000fffc000);
    low += low & 0x3f803f803f803f80;
    kt_store(at, low | 0x8080808080808080, 8, false);
    kt_store(at + 8, value >> 56 | 0x100, 2, false);
    at[last] = (char)(value >> 7 * last);
    return at + last + 1;
}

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

/* Ends one that goes on for so many bytes, which are not in `out`. */
void kt_pb_end_before(struct kt_buffer *out, size_t start, size_t more);

KT_HOT_INLINE void kt_pb_end(struct kt_buffer *out, size_t start)
{
    if (KT_LIKELY(out->size - start < 0x80 && !out->failed))
        out->data[start - 1] = (char)(out->size - start);
    else
        kt_pb_end_before(out, start, 0);
}

void kt_pb_double(struct kt_buffer *out, unsigned field, double value);
/* Strings must be UTF-8, so other bytes are spelt \xNN, as are control characters. */
void kt_pb_end_text(struct kt_buffer *out, size_t start);
void kt_pb_text(struct kt_buffer *out, unsigned field, struct kt_span text);
/* The same, quicker, for a field below 16 and text with a buffer's slack after it. */
void kt_pb_padded_text(struct kt_buffer *out, unsigned field, struct kt_span text);

struct kt_pb_field {
    uint32_t number;
    enum kt_wire_kind kind;
    uint64_t value;       /* of a number of any kind; else 0 */
    struct kt_span bytes; /* of KT_WIRE_SIZED; else empty */
};

/* The values of two varints of up to four bytes, one in each half. The bytes' top bits must be clear. */
KT_HOT_INLINE uint64_t kt_pb_join_halves(uint64_t bytes)
{
    bytes -= (bytes & 0x7f007f007f007f00) >> 1;
    return bytes - 3 * ((bytes & 0x3fff00003fff0000) >> 2);
}

/* The same for one of up to eight. */
KT_HOT_INLINE uint64_t kt_pb_join(uint64_t bytes)
{
    uint64_t halves = kt_pb_join_halves(bytes);
    return (uint32_t)halves | halves >> 32 << 28;
}

/*
 * Takes a varint of up to eight bytes, all of which must be readable. A longer one gives UINT64_MAX. It has
 * no loop, as the length of a time or a pid is too hard to predict.
 */
KT_HOT_INLINE const char *kt_pb_parse_short_varint(const char *at, uint64_t *value)
{
    uint64_t word = kt_load64(at, false), stops = ~word & 0x8080808080808080;
    if (!(word & 0x80)) {
        *value = word & 0x7f;
        return at + 1;
    }
    *value = KT_LIKELY(stops) ? kt_pb_join(word & (stops ^ (stops - 1)) & 0x7f7f7f7f7f7f7f7f) : UINT64_MAX;
    return at + __builtin_ctzll(stops | (uint64_t)1 << 63) / 8 + 1;
}

const char *kt_pb_parse_long_varint(const char *at, const char *end, uint64_t *value);

/* Takes a varint off the front. Returns the place after it, or NULL if there is none before `end`. */
KT_HOT_INLINE const char *kt_pb_parse_varint(const char *at, const char *end, uint64_t *value)
{
    if (KT_LIKELY(at < end && *(const int8_t *)at >= 0)) {
        *value = *(const uint8_t *)at;
        return at + 1;
    }
    const char *after = end - at >= 8 ? kt_pb_parse_short_varint(at, value) : NULL;
    if (KT_LIKELY(after && *value != UINT64_MAX))
        return after;
    /* Apart, so that the caller's own can stay in a register. */
    uint64_t long_value = 0;
    after = kt_pb_parse_long_varint(at, end, &long_value);
    *value = long_value;
    return after;
}

/* Takes a field off the front of a message. False at its end, or if `rest` is left with bytes, at damage. */
KT_HOT_INLINE bool kt_pb_next(struct kt_span *rest, struct kt_pb_field *field)
{
    if (!rest->size)
        return false;
    uint64_t key, value = 0;
    const char *end = rest->data + rest->size, *at = kt_pb_parse_varint(rest->data, end, &key);
    if (KT_UNLIKELY(!at || key - 8 > UINT32_MAX - 8))
        return false;
    *field = (struct kt_pb_field){(uint32_t)key >> 3, (enum kt_wire_kind)(key & 7), 0, {at, 0}};
    if (field->kind == KT_WIRE_VARINT) {
        if (KT_UNLIKELY(!(at = kt_pb_parse_varint(at, end, &value))))
            return false;
        field->value = value;
    } else if (field->kind == KT_WIRE_SIZED) {
        if (KT_UNLIKELY(!(at = kt_pb_parse_varint(at, end, &value)) || value > (size_t)(end - at)))
            return false;
        field->bytes = (struct kt_span){at, (size_t)value};
        at += value;
    } else {
        size_t size = field->kind == KT_WIRE_EIGHT_BYTES ? 8 : field->kind == KT_WIRE_FOUR_BYTES ? 4 : 0;
        if (!size || size > (size_t)(end - at))
            return false;
        field->value = kt_load(at, size, false);
        at += size;
    }
    *rest = (struct kt_span){at, (size_t)(end - at)};
    return true;
}

/*
 * The same for a message in a struct kt_buffer, whose slack lets the usual field be taken with fewer checks.
 * Any other is left to kt_pb_next().
 */
KT_HOT_INLINE bool kt_pb_next_in_buffer(struct kt_span *rest, struct kt_pb_field *field)
{
    if (!rest->size)
        return false;
    uint64_t value, key = (uint8_t)rest->data[0];
    const char *at = kt_pb_parse_short_varint(rest->data + 1, &value);
    uint64_t length = key & KT_WIRE_SIZED ? value : 0, size = (size_t)(at - rest->data) + length;
    if (KT_UNLIKELY(key & 0x85 || key < 8 || value == UINT64_MAX || size > rest->size))
        return kt_pb_next(rest, field);
    *field = (struct kt_pb_field){
        (uint32_t)key >> 3, (enum kt_wire_kind)(key & 7), value - length, {at, (size_t)length}};
    *rest = (struct kt_span){rest->data + size, rest->size - (size_t)size};
    return true;
}

/* Takes the leading fields that have this key, which is a sized field's, and under 128 bytes. Returns how
 * many. */
KT_HOT_INLINE size_t kt_pb_skip_short_fields(struct kt_span *rest, char key)
{
    size_t count = 0, at = 0;
    for (size_t size; at + 1 < rest->size && rest->data[at] == key &&
                      (size = (uint8_t)rest->data[at + 1]) < 0x80 && at + 2 + size <= rest->size;
         at += 2 + size)
        count++;
    *rest = (struct kt_span){rest->data + at, rest->size - at};
    return count;
}

/* A repeated number, packed or not. Set the message and the field in a zeroed struct. */
struct kt_pb_numbers {
    struct kt_span rest, packed;
    uint32_t field;
};

bool kt_pb_next_piece(struct kt_pb_numbers *numbers, uint64_t *value);

KT_HOT_INLINE bool kt_pb_next_number(struct kt_pb_numbers *numbers, uint64_t *value)
{
    if (KT_UNLIKELY(!numbers->packed.size)) {
        struct kt_pb_numbers next = *numbers;
        uint64_t first = 0;
        bool has_more = next.rest.size && kt_pb_next_piece(&next, &first);
        *numbers = next;
        *value = first;
        return has_more;
    }
    const char *end = numbers->packed.data + numbers->packed.size,
               *at = kt_pb_parse_varint(numbers->packed.data, end, value);
    numbers->packed = at ? (struct kt_span){at, (size_t)(end - at)} : (struct kt_span){0};
    return at;
}

/* The last field of this number, as that is the one that counts. If there is none, it is all zeros. */
struct kt_pb_field kt_pb_find(struct kt_span message, uint32_t number);
void kt_pb_put_field(struct kt_buffer *out, const struct kt_pb_field *field);

#endif
