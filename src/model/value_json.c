#include "model/value_json.h"

#include "base/text/digits.h"
#include "model/type.h"

#include <math.h>

#define EXACT_IN_A_DOUBLE ((uint64_t)1 << 53)

static void put_integer(const kt_value *value, bool for_doubles, struct kt_buffer *out)
{
    bool is_signed = value->kind == KT_SIGNED;
    bool is_quoted = for_doubles && (is_signed ? kt_magnitude(value->as.i) : value->as.u) > EXACT_IN_A_DOUBLE;
    if (is_quoted)
        kt_put_char(out, '"');
    if (is_signed)
        kt_put_signed(out, value->as.i);
    else
        kt_put_unsigned(out, value->as.u);
    if (is_quoted)
        kt_put_char(out, '"');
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
