#include "ctf_writer/column.h"

#define VIEW_SIZE 16
#define INLINE_VIEW_LIMIT 12

/* A format that ends in a colon has parameters after it. */
static const struct {
    const char *format;
    enum layout layout;
    unsigned width;
    bool is_signed;
    int64_t scale;
} formats[] = {
    {"c", INTEGERS, 1, true, 1},
    {"C", INTEGERS, 1, false, 1},
    {"s", INTEGERS, 2, true, 1},
    {"S", INTEGERS, 2, false, 1},
    {"i", INTEGERS, 4, true, 1},
    {"I", INTEGERS, 4, false, 1},
    {"l", INTEGERS, 8, true, 1},
    {"L", INTEGERS, 8, false, 1},
    {"tsn:", INTEGERS, 8, true, 1},
    {"tsu:", INTEGERS, 8, true, 1000},
    {"tsm:", INTEGERS, 8, true, 1000000},
    {"tss:", INTEGERS, 8, true, KT_NS_PER_SECOND},
    {"tDn", INTEGERS, 8, true, 1},
    {"tDu", INTEGERS, 8, true, 1000},
    {"tDm", INTEGERS, 8, true, 1000000},
    {"tDs", INTEGERS, 8, true, KT_NS_PER_SECOND},
    {"d:", DECIMALS, 16, true, 1},
    {"b", FLAGS, 0, false, 1},
    {"f", REALS, 4, false, 1},
    {"g", REALS, 8, false, 1},
    {"u", SPANS, 4, true, 1},
    {"U", SPANS, 8, true, 1},
    {"z", SPANS, 4, true, 1},
    {"Z", SPANS, 8, true, 1},
    {"vu", VIEWS, 0, false, 1},
    {"vz", VIEWS, 0, false, 1},
    {"w:", FIXED_SPANS, 0, false, 1},
    {"+l", LISTS, 4, true, 1},
    {"+L", LISTS, 8, true, 1},
    {"+w:", FIXED_LISTS, 0, false, 1},
    {"+s", STRUCTS, 0, false, 1},
    {"n", NULLS, 0, false, 1},
};

static bool parse_format(const char *format, struct column *column)
{
    const char *colon = strchr(format, ':'), *parameters = colon ? colon + 1 : "";
    struct kt_span name = {format, colon ? (size_t)(parameters - format) : strlen(format)};
    size_t at = 0;
    while (at < KT_COUNT(formats) && !kt_span_is(name, formats[at].format))
        at++;
    if (at == KT_COUNT(formats))
        return false;
    column->layout = formats[at].layout;
    column->is_signed = formats[at].is_signed;
    column->scale = formats[at].scale;
    column->width = formats[at].width ? formats[at].width : strtoul(parameters, NULL, 10);
    const char *scale = strchr(parameters, ',');
    return column->layout != DECIMALS ||
           (scale && (strcmp(scale, ",0") == 0 || strcmp(scale, ",0,128") == 0));
}

static bool suits(const struct column *column)
{
    kt_ctf_kind kind = column->field->kind;
    switch (column->layout) {
    case INTEGERS:
        return kt_out_is_integer(column->field) || kind == KT_CTF_REAL;
    case DECIMALS:
    case FLAGS:
        return kt_out_is_integer(column->field);
    case REALS:
        return kind == KT_CTF_REAL;
    case LISTS:
    case FIXED_LISTS:
        return kind == KT_CTF_ARRAY || kind == KT_CTF_SEQUENCE;
    case STRUCTS:
        return kind == KT_CTF_STRUCT;
    case NULLS:
        return !column->field->choices;
    default:
        return kind == KT_CTF_STRING || kind == KT_CTF_BYTES;
    }
}

static kt_error *bind(const struct ArrowSchema *schema, const struct kt_out_field *field,
                      struct kt_arena *arena, struct column *column)
{
    column->field = field;
    if (!parse_format(schema->format, column) ||
        !(schema->dictionary ? column->layout == INTEGERS : suits(column)))
        return KT_OUT_REFUSE(field, "it cannot take a column of the Arrow type '%s'", schema->format);
    if (schema->dictionary) {
        KT_NEED(column->dictionary = KT_NEW(arena, struct column, 1));
        return bind(schema->dictionary, field, arena, column->dictionary);
    }
    struct column *child = column->children = KT_NEW(arena, struct column, field->member_count);
    KT_NEED(child);
    if (column->layout == LISTS || column->layout == FIXED_LISTS)
        return bind(schema->children[0], field->members, arena, child);
    for (size_t i = 0; column->layout == STRUCTS && i < field->member_count; i++)
        if (!field->members[i].is_implied)
            KT_TRY(bind_child(schema, field->members[i].name, &field->members[i], arena, child++));
    return NULL;
}

kt_error *bind_child(const struct ArrowSchema *parent, const char *name, const struct kt_out_field *field,
                     struct kt_arena *arena, struct column *column)
{
    for (column->index = 0; column->index < parent->n_children; column->index++) {
        const struct ArrowSchema *child = parent->children[column->index];
        if (child->name && strcmp(child->name, name) == 0)
            return bind(child, field, arena, column);
    }
    return kt_fail(KT_BAD_USAGE, "there is no column '%s'", name);
}

static bool bit_at(const void *bits, int64_t at)
{
    return ((const uint8_t *)bits)[at / 8] >> at % 8 & 1;
}

/* A number or an offset. */
KT_HOT_INLINE uint64_t load(const struct column *column, const struct ArrowArray *array, int64_t at)
{
    const char *place = (const char *)array->buffers[1] + (size_t)at * column->width;
    return kt_narrow(kt_load(place, column->width, KT_HOST_BIG_ENDIAN), column->width, column->is_signed);
}

static kt_error *read_integer(const struct column *column, const struct ArrowArray *array, int64_t at,
                              struct kt_ctf_value *value)
{
    bool is_negative = false, fits = true;
    if (column->layout == FLAGS) {
        value->u = bit_at(array->buffers[1], at);
    } else if (column->layout == DECIMALS) {
        uint64_t halves[2];
        memcpy(halves, (const char *)array->buffers[1] + (size_t)at * sizeof(halves), sizeof(halves));
        value->u = halves[KT_HOST_BIG_ENDIAN];
        is_negative = halves[!KT_HOST_BIG_ENDIAN] == UINT64_MAX && value->i < 0;
        fits = is_negative || !halves[!KT_HOST_BIG_ENDIAN];
    } else {
        value->u = load(column, array, at);
        is_negative = column->is_signed && value->i < 0;
        fits = column->scale == 1 || !__builtin_mul_overflow(value->i, column->scale, &value->i);
    }
    if (column->field->kind == KT_CTF_REAL)
        value->real = is_negative ? (double)value->i : (double)value->u;
    else if (column->field->kind == KT_CTF_SIGNED ? is_negative != (value->i < 0) : is_negative)
        fits = false;
    return fits ? NULL : KT_OUT_REFUSE(column->field, "the value is out of its range");
}

static struct kt_span span_at(const struct column *column, const struct ArrowArray *array, int64_t at)
{
    if (column->layout == FIXED_SPANS)
        return (struct kt_span){(const char *)array->buffers[1] + (size_t)at * column->width, column->width};
    if (column->layout == SPANS) {
        size_t start = load(column, array, at), size = load(column, array, at + 1) - start;
        return size ? (struct kt_span){(const char *)array->buffers[2] + start, size} : kt_span_of("");
    }
    const char *view = (const char *)array->buffers[1] + (size_t)at * VIEW_SIZE;
    size_t size = kt_load32(view, KT_HOST_BIG_ENDIAN);
    if (size <= INLINE_VIEW_LIMIT)
        return (struct kt_span){view + 4, size};
    const char *buffer = array->buffers[2 + kt_load32(view + 8, KT_HOST_BIG_ENDIAN)];
    return (struct kt_span){buffer + kt_load32(view + 12, KT_HOST_BIG_ENDIAN), size};
}

/* Zero, or empty, as far as the field's fixed sizes allow. */
static kt_error *fill(const struct kt_out_field *field, struct reading *reading, struct kt_ctf_value *value)
{
    size_t count = field->kind == KT_CTF_STRUCT ? field->value_count : field->reference ? 0 : field->length;
    *value = (struct kt_ctf_value){.count = count};
    if (!count)
        return NULL;
    struct kt_ctf_value *items = KT_NEW(&reading->arena, struct kt_ctf_value, count);
    KT_NEED(value->items = items);
    for (size_t i = 0; field->kind == KT_CTF_ARRAY && i < count; i++)
        KT_TRY(fill(field->members, reading, items++));
    for (size_t i = 0; field->kind == KT_CTF_STRUCT && i < field->member_count; i++)
        if (!field->members[i].is_implied)
            KT_TRY(fill(&field->members[i], reading, items++));
    return NULL;
}

static kt_error *read_items(const struct column *column, const struct ArrowArray *array, int64_t at,
                            struct reading *reading, struct kt_ctf_value *value)
{
    bool is_struct = column->layout == STRUCTS;
    int64_t first = column->layout == LISTS ? (int64_t)load(column, array, at) : at * (int64_t)column->width;
    value->count = is_struct                 ? column->field->value_count
                   : column->layout == LISTS ? load(column, array, at + 1) - (uint64_t)first
                                             : column->width;
    struct kt_ctf_value *items = KT_NEW(&reading->arena, struct kt_ctf_value, value->count);
    KT_NEED(value->items = items);
    for (size_t i = 0; i < value->count; i++)
        KT_TRY(read_child(&column->children[is_struct ? i : 0], array, is_struct ? at : first + (int64_t)i,
                          reading, &items[i]));
    return NULL;
}

static kt_error *read_value(const struct column *column, const struct ArrowArray *array, int64_t row,
                            struct reading *reading, struct kt_ctf_value *value)
{
    const struct kt_out_field *field = column->field;
    int64_t at = array->offset + row;
    if (column->layout == NULLS || (array->null_count && array->buffers[0] && !bit_at(array->buffers[0], at)))
        return reading->fills_nulls
                   ? fill(field, reading, value)
                   : KT_OUT_REFUSE(field, "CTF cannot hold a null; fill_nulls makes it 0 or empty");
    if (column->dictionary)
        return read_value(column->dictionary, array->dictionary, (int64_t)load(column, array, at), reading,
                          value);
    if (column->layout <= FLAGS)
        return read_integer(column, array, at, value);
    if (column->layout >= LISTS)
        return read_items(column, array, at, reading, value);
    if (column->layout == REALS) {
        value->real = column->width == 4 ? ((const float *)array->buffers[1])[at]
                                         : ((const double *)array->buffers[1])[at];
        return NULL;
    }
    struct kt_span span = span_at(column, array, at);
    *value = (struct kt_ctf_value){.text = span.size ? span.data : "", .count = span.size};
    if (field->kind == KT_CTF_STRING && memchr(value->text, '\0', span.size))
        return KT_OUT_REFUSE(field, "a string cannot hold a NUL");
    return NULL;
}

kt_error *read_child(const struct column *column, const struct ArrowArray *parent, int64_t row,
                     struct reading *reading, struct kt_ctf_value *value)
{
    return read_value(column, parent->children[column->index], row, reading, value);
}
