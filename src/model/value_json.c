#include "model/value_json.h"

#include "base/text/digits.h"
#include "model/type.h"

#include <math.h>

#define EXACT_IN_A_DOUBLE ((uint64_t)1 << 53)

KT_HOT_INLINE char *write_integer(char *at, uint64_t bits, bool is_signed, bool for_doubles)
{
    bool is_quoted = for_doubles && (is_signed ? kt_magnitude((int64_t)bits) : bits) > EXACT_IN_A_DOUBLE;
    *at = '"';
    at = is_signed ? kt_write_signed(at + is_quoted, (int64_t)bits) : kt_write_unsigned(at + is_quoted, bits);
    *at = '"';
    return at + is_quoted;
}

static void put_integer(const kt_value *value, bool for_doubles, struct kt_buffer *out)
{
    char *at = kt_buffer_reserve(out, KT_NUMBER_MAX + 2);
    if (at)
        kt_buffer_commit(out, write_integer(at, value->as.u, value->kind == KT_SIGNED, for_doubles));
}

/* The arguments of every system call are one of these. */
static void put_stored_integers(const kt_value *value, bool for_doubles, struct kt_buffer *out)
{
    const kt_field *field = value->field;
    char *at = kt_buffer_reserve(out, 2 + value->count * (KT_NUMBER_MAX + 3));
    if (!at)
        return;
    *at++ = '[';
    for (size_t i = 0; i < value->count; i++) {
        uint64_t bits =
            kt_narrow(kt_load(value->data + i * field->item_size, field->item_size, field->big_endian),
                      field->item_size, field->is_signed);
        at = write_integer(at, bits, field->is_signed, for_doubles);
        *at++ = ',';
    }
    at -= !!value->count;
    *at = ']';
    kt_buffer_commit(out, at + 1);
}

static void put_value(const kt_value *value, bool for_doubles, struct kt_buffer *out)
{
    bool is_struct = value->kind == KT_STRUCT;
    if (value->kind == KT_SIGNED || value->kind == KT_UNSIGNED) {
        put_integer(value, for_doubles, out);
    } else if (value->kind == KT_REAL && (for_doubles || isfinite(value->as.real))) {
        kt_put_format(out, isfinite(value->as.real) ? "%.17g" : "\"%g\"", value->as.real);
    } else if (value->kind == KT_STRING) {
        kt_put_json_string(out, (struct kt_span){value->data, value->size});
    } else if (value->kind == KT_BYTES) {
        kt_put_char(out, '"');
        kt_put_hex_bytes(out, value->data, value->size, '\0');
        kt_put_char(out, '"');
    } else if (value->kind == KT_ARRAY && value->field && value->field->placement != KT_COMPUTED) {
        put_stored_integers(value, for_doubles, out);
    } else if (is_struct || value->kind == KT_ARRAY) {
        kt_put_char(out, is_struct ? '{' : '[');
        for (size_t i = 0; i < value->count; i++) {
            kt_value item = kt_value_item(value, i);
            if (i)
                kt_put_char(out, ',');
            if (is_struct) {
                kt_put_json_string(out, kt_span_of(item.field->name));
                kt_put_char(out, ':');
            }
            put_value(&item, for_doubles, out);
        }
        kt_put_char(out, is_struct ? '}' : ']');
    } else {
        kt_put_text(out, "null");
    }
}

void kt_put_json_value(const kt_value *value, struct kt_buffer *out)
{
    put_value(value, false, out);
}

void kt_put_json_value_for_doubles(const kt_value *value, struct kt_buffer *out)
{
    put_value(value, true, out);
}
