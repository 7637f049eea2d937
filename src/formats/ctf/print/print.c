/* Any value as babeltrace2 prints it, by walking its class. */
#include "formats/ctf/print/print.h"

#include "base/text/quote.h"

/* For any number. */
#define NUMBER_ROOM 128

static void put_integer(const struct kt_ctf_class *class, uint64_t value, struct kt_buffer *out)
{
    unsigned bits = class->extent == KT_CTF_FIXED ? (unsigned)class->length : 64;
    unsigned digit_bits = class->base == 2 ? 1 : class->base == 8 ? 3 : 4;
    unsigned shown_bits = (bits + digit_bits - 1) / digit_bits * digit_bits;
    uint64_t shown = shown_bits < 64 ? value & (((uint64_t)1 << shown_bits) - 1) : value;
    char *at = kt_buffer_reserve(out, NUMBER_ROOM);
    if (!at)
        return;
    if (class->base == 10) {
        at = class->is_signed ? kt_write_signed(at, (int64_t)value) : kt_write_unsigned(at, value);
    } else if (digit_bits == 4) {
        at = kt_write_upper_hex(mempcpy(at, "0x", 2), shown);
    } else {
        at = mempcpy(at, "0b", class->base == 2 ? 2 : 1);
        unsigned digits = class->base == 2 ? bits : (66 - (unsigned)__builtin_clzll(shown | 1)) / 3;
        while (digits--)
            *at++ = (char)('0' + (shown >> digits * digit_bits) % class->base);
    }
    kt_buffer_commit(out, at);
}

static bool has_flag(const struct kt_label *flag, uint64_t bits)
{
    return flag->low < 64 && bits >> flag->low << flag->low << (63 - KT_MIN(flag->high, 63));
}

/* Returns whether there was any. A name may stand for several ranges. */
static bool put_labels(const struct kt_ctf_class *class, uint64_t value, const char *opening,
                       struct kt_buffer *out)
{
    const char *last = NULL;
    for (const struct kt_label *label = class->labels; label < class->labels + class->label_count; label++) {
        if (!(class->kind == KT_CLASS_INTEGER ? kt_label_covers(label, value) : has_flag(label, value)) ||
            (last && strcmp(last, label->name) == 0))
            continue;
        kt_put_text(out, last ? ", " : opening);
        kt_put_quoted(out, kt_span_of(label->name));
        last = label->name;
    }
    return last;
}

static void put_number(struct kt_ctf_datum value, struct kt_buffer *out)
{
    const struct kt_ctf_class *class = value.class;
    uint64_t bits = kt_ctf_bits(value);
    if (class->kind == KT_CLASS_REAL) {
        kt_put_format(out, "%g", kt_ctf_real(value));
    } else if (class->kind == KT_CLASS_BOOLEAN) {
        kt_put_text(out, bits ? "true" : "false");
    } else if (class->kind == KT_CLASS_INTEGER && class->label_count) {
        kt_put_text(out,
                    put_labels(class, bits, "( ", out) ? " : container = " : "( <unknown> : container = ");
        put_integer(class, bits, out);
        kt_put_text(out, " )");
    } else {
        put_integer(class, bits, out);
        if (class->label_count && put_labels(class, bits, " { ", out))
            kt_put_text(out, " }");
    }
}

static void put_items(struct kt_ctf_datum value, struct kt_buffer *out)
{
    enum kt_class_kind kind = value.class->kind;
    kt_put_char(out, kind == KT_CLASS_ARRAY ? '[' : '{');
    for (size_t i = 0, count = kt_ctf_count(value), shown = 0; i < count; i++) {
        struct kt_ctf_datum item = kt_ctf_item(value, i);
        if (kind == KT_CLASS_STRUCT && item.class->is_hidden)
            continue;
        char *at = kt_buffer_reserve(out, NUMBER_ROOM);
        if (!at)
            return;
        *at = ',';
        at += shown++ > 0;
        *at++ = ' ';
        if (kind == KT_CLASS_ARRAY)
            at = mempcpy(kt_write_unsigned(mempcpy(at, "[", 1), i), "] = ", 4);
        kt_buffer_commit(out, at);
        if (kind == KT_CLASS_STRUCT) {
            kt_put_text(out, item.class->name);
            kt_put_text(out, " = ");
        }
        kt_ctf_put_value(item, out);
    }
    kt_put(out, kind == KT_CLASS_ARRAY ? " ]" : " }", 2);
}

void kt_ctf_put_value(struct kt_ctf_datum value, struct kt_buffer *out)
{
    if (kt_ctf_is_number(value.class)) {
        put_number(value, out);
    } else if (value.class->kind == KT_CLASS_STRING) {
        kt_put_quoted(out, kt_ctf_bytes(value));
    } else if (value.class->kind == KT_CLASS_BLOB) {
        struct kt_span bytes = kt_ctf_bytes(value);
        kt_put_text(out, bytes.size ? "{ " : "{");
        kt_put_hex_bytes(out, bytes.data, bytes.size, ' ');
        kt_put_text(out, " }");
    } else if (value.class->kind == KT_CLASS_OPTIONAL && !kt_ctf_count(value)) {
        kt_put_text(out, "<none>");
    } else {
        put_items(value, out);
    }
}
