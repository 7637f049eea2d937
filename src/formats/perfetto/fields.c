#include "formats/perfetto/fields.h"

#include <inttypes.h>
#include <stdio.h>

#define ARGUMENT_COUNT 6

static void put_string(struct kt_buffer *out, const struct kt_made_record *record, uint16_t offset,
                       struct kt_span text, bool has_nul)
{
    size_t at = out->size - record->start;
    if (at >= UINT16_MAX || out->failed)
        return;
    text.size = KT_MIN(text.size, UINT16_MAX - at - 1);
    kt_store(out->data + record->start + offset, (text.size + has_nul) << 16 | at, 4, KT_HOST_BIG_ENDIAN);
    char *to = kt_buffer_reserve(out, text.size + 1);
    if (to) {
        *(char *)mempcpy(to, text.data, text.size) = '\0';
        out->size += text.size + has_nul;
    }
}

static void put_function(struct kt_decoder *decoder, const struct kt_made_record *record, uint16_t offset,
                         uint64_t index)
{
    const struct kt_map_slot *slot = kt_map_find(&decoder->symbols, index);
    char number[24] = "?";
    if (!slot && index >= KT_INDEX_LIMIT)
        snprintf(number, sizeof(number), "0x%" PRIx64, index);
    put_string(&decoder->batch->bytes, record, offset,
               slot ? kt_strings_get(&decoder->perfetto->names, slot->number) : kt_span_of(number), true);
}

/* The recorder gives it as the C library would. */
static uint32_t kernel_device(uint64_t device)
{
    return (uint32_t)(device >> 8 & 0xfff) << 20 | (uint32_t)(device & 0xff) |
           (uint32_t)(device >> 12 & 0xfff00);
}

static void add_argument(char *arguments, struct kt_made_record *record, uint64_t value)
{
    if (record->arguments < ARGUMENT_COUNT)
        memcpy(arguments + sizeof(value) * record->arguments++, &value, sizeof(value));
}

KT_HOT_INLINE void set_number_field(char *record, struct kt_shape_slot slot, uint64_t value)
{
    kt_store(record + slot.high, value >> 32, 4, KT_HOST_BIG_ENDIAN);
    kt_store(record + slot.low, value, 4, KT_HOST_BIG_ENDIAN);
}

/* The chunk's bytes have slack after them. */
KT_HOT_INLINE void set_comm(char *at, struct kt_span comm)
{
    static const char masks[2 * KT_COMM_SIZE] =
        "\xff\xff\xff\xff\xff\xff\xff\xff\xff\xff\xff\xff\xff\xff\xff\xff";
    const char *mask = masks + KT_COMM_SIZE - KT_MIN(comm.size, KT_COMM_SIZE - 1);
    kt_store(at, kt_load64(comm.data, false) & kt_load64(mask, false), 8, false);
    kt_store(at + 8, kt_load64(comm.data + 8, false) & kt_load64(mask + 8, false), 8, false);
}

static void set_field(struct kt_decoder *decoder, struct kt_made_record *record, struct kt_shape_slot slot,
                      const struct kt_pb_field *field)
{
    struct kt_buffer *out = &decoder->batch->bytes;
    char *at = out->data + record->start + slot.offset;
    const struct kt_map_slot *symbol =
        slot.kind == KT_AS_CODE ? kt_map_find(&decoder->symbols, field->value) : NULL;
    const char *next = field->bytes.data, *end = next + field->bytes.size;
    uint64_t value = field->value;
    switch (slot.kind) {
    case KT_AS_STRING:
    case KT_AS_BYTES:
        record->has_unknown_field |= field->kind != KT_WIRE_SIZED;
        put_string(out, record, slot.offset, field->bytes, slot.kind == KT_AS_STRING);
        break;
    case KT_AS_FUNCTION:
        put_function(decoder, record, slot.offset, value);
        break;
    case KT_AS_CODE:
        /* A marker's own address is of no use without the kernel's symbols. */
        if (symbol || !record->shape->has_last_text)
            kt_store(at, symbol ? kt_address_of_name(symbol->number) : value, 8, KT_HOST_BIG_ENDIAN);
        break;
    case KT_AS_DEVICE:
        kt_store(at, kernel_device(value), 4, KT_HOST_BIG_ENDIAN);
        break;
    case KT_AS_ARGUMENTS:
        if (field->kind != KT_WIRE_SIZED)
            add_argument(at, record, value);
        while ((next = kt_pb_parse_varint(next, end, &value)))
            add_argument(at, record, value);
        break;
    case KT_AS_COMM:
        set_comm(at, field->bytes);
        break;
    case KT_AS_LAST_TEXT:
        break;
    default:
        if (slot.low && field->kind != KT_WIRE_SIZED)
            set_number_field(out->data + record->start, slot, value);
        else
            record->has_unknown_field = true;
    }
}

static void set_generic_field(struct kt_decoder *decoder, struct kt_made_record *record,
                              struct kt_span message, size_t *next)
{
    const struct kt_perfetto_shape *shape = record->shape;
    struct kt_pb_field value = {.kind = KT_WIRE_SIZED, .bytes = {message.data, 0}};
    struct kt_span name = value.bytes;
    for (struct kt_pb_field field; kt_pb_next_in_buffer(&message, &field);) {
        if (field.number == KT_GENERIC_FIELD_NAME)
            name = field.bytes;
        else
            value = field;
    }
    for (size_t tries = shape->fields.count; tries; tries--) {
        size_t place = *next < shape->fields.count ? *next : 0;
        *next = place + 1;
        if (kt_padded_equal(shape->fields.items[place].name, name)) {
            if (value.number)
                set_field(decoder, record, shape->slots[place + 1], &value);
            return;
        }
    }
    record->has_unknown_field = true;
}

/* Takes the field that is expected next, if it is a number of usual size. */
KT_HOT_INLINE bool set_usual_generic_field(char *bytes, const struct kt_perfetto_shape *shape,
                                           struct kt_span message, size_t next)
{
    struct kt_span name = next < shape->fields.count ? shape->fields.items[next].name : message;
    uint64_t value;
    if (message.size < name.size + 4 || !shape->slots[next + 1].low ||
        kt_load16(message.data, false) != (KT_GENERIC_FIELD_NAME << 3 | KT_WIRE_SIZED | name.size << 8) ||
        !kt_padded_equal(name, (struct kt_span){message.data + 2, name.size}))
        return false;
    const char *key = message.data + 2 + name.size;
    if ((*key & ~8) != KT_GENERIC_SIGNED << 3 ||
        kt_pb_parse_varint(key + 1, message.data + message.size, &value) != message.data + message.size)
        return false;
    set_number_field(bytes, shape->slots[next + 1], value);
    return true;
}

static bool set_generic_fields(struct kt_decoder *decoder, struct kt_made_record *record, struct kt_span rest)
{
    size_t next = 0, other;
    for (struct kt_pb_field field; kt_pb_next_in_buffer(&rest, &field);) {
        if (field.number != KT_GENERIC_FIELD)
            continue;
        if (set_usual_generic_field(decoder->batch->bytes.data + record->start, record->shape, field.bytes,
                                    next)) {
            next++;
        } else {
            other = next;
            set_generic_field(decoder, record, field.bytes, &other);
            next = other;
        }
    }
    return !rest.size;
}

/* The text comes right after the fixed part, and so before any other string. */
static void put_last_text(struct kt_decoder *decoder, const struct kt_made_record *record,
                          struct kt_span payload)
{
    enum { IP = 1, TEXT };
    struct kt_buffer *out = &decoder->batch->bytes;
    kt_store(out->data + record->start + record->shape->slots[IP].offset, kt_address_of_name(0), 8,
             KT_HOST_BIG_ENDIAN);
    kt_put_span(out, kt_pb_find(payload, TEXT).bytes);
    kt_put_char(out, '\0');
}

/* Returns the place after the field, or NULL at damage. */
static const char *set_any_field(struct kt_decoder *decoder, struct kt_made_record *record, const char *at,
                                 const char *end)
{
    struct kt_span rest = {at, (size_t)(end - at)};
    struct kt_pb_field field;
    if (!kt_pb_next_in_buffer(&rest, &field))
        return NULL;
    set_field(decoder, record, record->shape->slots[KT_MIN(field.number, record->shape->slot_count)], &field);
    return rest.data;
}

bool kt_set_fields(struct kt_decoder *decoder, struct kt_made_record *record, struct kt_span payload)
{
    const struct kt_perfetto_shape *shape = record->shape;
    const struct kt_shape_slot *slots = shape->slots;
    const char *at = payload.data, *end = at + payload.size;
    if (shape->origin == KT_BY_GENERIC_NAME)
        return set_generic_fields(decoder, record, payload);
    if (KT_UNLIKELY(shape->has_last_text))
        put_last_text(decoder, record, payload);
    for (char *bytes = decoder->batch->bytes.data + record->start; at < end;) {
        uint64_t value;
        unsigned key = (uint8_t)*at;
        struct kt_shape_slot slot = slots[key >> 3 & (KT_LEAST_SLOTS - 1)];
        const char *after = kt_pb_parse_short_varint(at + 1, &value);
        if (KT_LIKELY(!(key & 0x87) && slot.low && value != UINT64_MAX)) {
            set_number_field(bytes, slot, value);
            at = after;
        } else if ((key & 0x87) == KT_WIRE_SIZED && slot.kind == KT_AS_COMM && value < KT_COMM_SIZE) {
            set_comm(bytes + slot.offset, (struct kt_span){after, (size_t)value});
            at = after + value;
        } else if ((at = set_any_field(decoder, record, at, end))) {
            bytes = decoder->batch->bytes.data + record->start;
        } else {
            return false;
        }
    }
    return at == end;
}
