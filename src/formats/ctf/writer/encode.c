#include "formats/ctf/writer/encode.h"

#include <inttypes.h>

static kt_error *put_compound(struct kt_out_encoder *encoder, const struct kt_out_field *field,
                              const struct kt_ctf_value *value);

void kt_out_pad(struct kt_out_encoder *encoder, size_t alignment)
{
    size_t offset = encoder->bytes.size - encoder->origin;
    if (!encoder->defers_padding)
        kt_put_repeated(&encoder->bytes, '\0', (ptrdiff_t)(-offset & (alignment - 1)));
    else if (!KT_PUSH(&encoder->paddings, (struct kt_out_padding){offset, alignment}))
        encoder->bytes.failed = true;
}

KT_HOT_INLINE void align(struct kt_out_encoder *encoder, unsigned bits)
{
    encoder->spare_bits &= ~(bits - 1);
    if (KT_UNLIKELY(bits > 8))
        kt_out_pad(encoder, bits / 8);
}

static kt_error *put_loose_bits(struct kt_out_encoder *encoder, const struct kt_out_field *field,
                                uint64_t value)
{
    if (encoder->spare_bits && encoder->last_big_endian != field->big_endian)
        return KT_OUT_REFUSE(field, "the byte order changes within a byte");
    encoder->last_big_endian = field->big_endian;
    KT_NEED(kt_buffer_reserve(&encoder->bytes, 8));
    uint8_t *data = (uint8_t *)encoder->bytes.data;
    for (unsigned left = field->bits, taken; left; left -= taken, encoder->spare_bits -= taken) {
        if (!encoder->spare_bits) {
            data[encoder->bytes.size++] = 0;
            encoder->spare_bits = 8;
        }
        taken = KT_MIN(left, encoder->spare_bits);
        uint64_t piece =
            value >> (field->big_endian ? left - taken : field->bits - left) & ((1U << taken) - 1);
        data[encoder->bytes.size - 1] |=
            (uint8_t)(piece << (field->big_endian ? encoder->spare_bits - taken : 8 - encoder->spare_bits));
    }
    return NULL;
}

KT_HOT_INLINE kt_error *put_bits(struct kt_out_encoder *encoder, const struct kt_out_field *field,
                                 uint64_t value)
{
    if (KT_UNLIKELY(encoder->spare_bits | field->bits % 8))
        return put_loose_bits(encoder, field, value);
    char *at = kt_buffer_reserve(&encoder->bytes, 8);
    KT_NEED(at);
    kt_buffer_commit(&encoder->bytes, kt_store_padded(at, value, field->bits / 8, field->big_endian));
    return NULL;
}

static kt_error *refuse_integer(const struct kt_out_field *field, uint64_t value)
{
    if (field->kind == KT_CTF_BOOLEAN)
        return KT_OUT_REFUSE(field, "a boolean is 0 or 1, not %" PRIu64, value);
    if (field->kind == KT_CTF_SIGNED)
        return KT_OUT_REFUSE(field, "%" PRId64 " does not fit in %u signed bits", (int64_t)value,
                             field->bits);
    return KT_OUT_REFUSE(field, "%" PRIu64 " does not fit in %u unsigned bits", value, field->bits);
}

static uint64_t real_bits(double real, unsigned bits)
{
    union {
        float real;
        uint32_t bits;
    } narrow = {(float)real};
    return bits == 32 ? narrow.bits : (struct kt_ctf_value){.real = real}.u;
}

KT_HOT_INLINE kt_error *put_string(struct kt_buffer *bytes, const struct kt_ctf_value *value)
{
    const char *text = value->text ? value->text : "";
    size_t size = value->count ? strnlen(text, value->count) : strlen(text);
    char *at = kt_buffer_reserve(bytes, size + 1);
    KT_NEED(at);
    *(char *)mempcpy(at, text, size) = '\0';
    bytes->size += size + 1;
    return NULL;
}

KT_HOT_INLINE kt_error *put_value(struct kt_out_encoder *encoder, const struct kt_out_field *field,
                                  const struct kt_ctf_value *value)
{
    align(encoder, field->alignment);
    if (KT_LIKELY(kt_out_is_integer(field))) {
        if (KT_UNLIKELY(!kt_out_fits(field, value->u)))
            return refuse_integer(field, value->u);
        encoder->slots.items[field->slot] = value->u;
        return put_bits(encoder, field, value->u);
    }
    if (field->kind == KT_CTF_STRING)
        return put_string(&encoder->bytes, value);
    if (field->kind == KT_CTF_REAL)
        return put_bits(encoder, field, real_bits(value->real, field->bits));
    return put_compound(encoder, field, value);
}

static kt_error *put_members(struct kt_out_encoder *encoder, const struct kt_out_field *structure,
                             const struct kt_ctf_value *values)
{
    for (size_t i = 0; i < structure->member_count; i++) {
        const struct kt_out_field *member = &structure->members[i];
        struct kt_ctf_value length = {.u = values->count};
        KT_TRY(put_value(encoder, member, member->is_implied ? &length : values++));
    }
    return NULL;
}

const struct kt_out_field *kt_out_chosen(const struct kt_out_encoder *encoder,
                                         const struct kt_out_field *field)
{
    const struct kt_out_field *tag = field->reference->target;
    uint64_t value = encoder->slots.items[tag->slot];
    for (const struct kt_out_choice *at = field->choices; at < field->choices + field->choice_count; at++)
        if (kt_out_at_most(tag, at->low, value) && kt_out_at_most(tag, value, at->high))
            return at->option;
    return NULL;
}

static kt_error *put_option(struct kt_out_encoder *encoder, const struct kt_out_field *field,
                            const struct kt_ctf_value *value)
{
    const struct kt_out_field *tag = field->reference->target, *option = kt_out_chosen(encoder, field);
    if (!option && field->kind == KT_CTF_VARIANT)
        return KT_OUT_REFUSE(field, "its tag '%s' selects none of its members", tag->name);
    if (value->count != (option != NULL))
        return KT_OUT_REFUSE(field, "it has %zu items, but '%s' calls for %d", value->count, tag->name,
                             option != NULL);
    return option ? put_value(encoder, option, value->items) : NULL;
}

static kt_error *check_count(const struct kt_out_encoder *encoder, const struct kt_out_field *field,
                             size_t count)
{
    if (field->reference) {
        const struct kt_out_field *length = field->reference->target;
        if (encoder->slots.items[length->slot] == count)
            return NULL;
        return KT_OUT_REFUSE(field, "it has %zu items, but '%s' is %" PRIu64, count, length->name,
                             encoder->slots.items[length->slot]);
    }
    size_t wanted = field->kind == KT_CTF_STRUCT ? field->value_count : field->length;
    return count == wanted ? NULL : KT_OUT_REFUSE(field, "it takes %zu items, not %zu", wanted, count);
}

static kt_error *put_compound(struct kt_out_encoder *encoder, const struct kt_out_field *field,
                              const struct kt_ctf_value *value)
{
    if (field->choices)
        return put_option(encoder, field, value);
    KT_TRY(check_count(encoder, field, value->count));
    if (field->kind == KT_CTF_STRUCT)
        return put_members(encoder, field, value->items);
    if (field->kind == KT_CTF_BYTES) {
        kt_put(&encoder->bytes, value->bytes, value->count);
        return NULL;
    }
    for (size_t i = 0; i < value->count; i++)
        KT_TRY(put_value(encoder, field->members, &value->items[i]));
    return NULL;
}

kt_error *kt_out_encode_scope(struct kt_out_encoder *encoder, const struct kt_out_layout *layout,
                              enum kt_out_scope scope, const struct kt_ctf_value *values)
{
    KT_NEED(KT_RESERVE(&encoder->slots, layout->slot_count));
    KT_TRY(put_members(encoder, layout->scopes[scope], values));
    KT_NEED(!encoder->bytes.failed);
    return NULL;
}

static kt_error *put_event(struct kt_out_encoder *encoder, const struct kt_out_layout *layout, uint32_t id,
                           int64_t time, const struct kt_ctf_value *values)
{
    char *at = kt_buffer_reserve(&encoder->bytes, KT_OUT_HEADER_SIZE);
    KT_NEED(at);
    kt_buffer_commit(&encoder->bytes, kt_out_store_header(at, id, time, layout->big_endian));
    encoder->spare_bits = 0;
    for (enum kt_out_scope scope = KT_OUT_SHARED_CONTEXT; scope < KT_OUT_SCOPES; scope++) {
        const struct kt_out_field *root = layout->scopes[scope];
        if (!root->member_count)
            continue;
        align(encoder, root->alignment);
        KT_TRY(kt_out_encode_scope(encoder, layout, scope, values));
        values += root->value_count;
    }
    return NULL;
}

kt_error *kt_out_encode_event(struct kt_out_encoder *encoder, const struct kt_out_layout *layout, uint32_t id,
                              int64_t time, const struct kt_ctf_value *values, size_t count)
{
    size_t wanted = kt_out_value_count(layout);
    if (KT_UNLIKELY(count != wanted))
        return kt_fail(KT_BAD_USAGE, "it takes %zu values, not %zu", wanted, count);
    size_t size = encoder->bytes.size;
    unsigned spare_bits = encoder->spare_bits;
    kt_error *error = put_event(encoder, layout, id, time, values);
    if (KT_UNLIKELY(error)) {
        encoder->bytes.size = size;
        encoder->bytes.failed = false;
        encoder->spare_bits = spare_bits;
    }
    return error;
}

void kt_out_encoder_free(struct kt_out_encoder *encoder)
{
    kt_buffer_free(&encoder->bytes);
    free(encoder->paddings.items);
    free(encoder->slots.items);
}
