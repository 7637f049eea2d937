#include "api/arrow/column.h"

#include "base/text/escape.h"
#include "model/value_json.h"

#define GUESSED_TEXT_SIZE 12

/* What an exported array owns. Its children follow, and then the pointers to them. */
struct exported {
    const void *buffers[3];
    struct ArrowArray children[];
};

void kt_put_utf8(struct kt_buffer *out, struct kt_span text)
{
    for (bool ascii = true; text.size; ascii = !ascii) {
        struct kt_span run = {text.data, kt_ascii_run(text, ascii)};
        (ascii ? kt_put_span : kt_put_one_line)(out, run);
        text = kt_span_from(text, run.size);
    }
}

static bool has_offsets(const struct kt_arrow_shape *shape)
{
    return shape->kind == KT_ARROW_TEXT || shape->kind == KT_ARROW_BYTES || shape->kind == KT_ARROW_LIST;
}

static bool has_values(const struct kt_arrow_shape *shape)
{
    return shape->kind != KT_ARROW_LIST && shape->kind != KT_ARROW_STRUCT;
}

kt_error *kt_arrow_column_init(struct kt_arrow_column *column, const struct kt_arrow_shape *shape,
                               size_t rows)
{
    *column = (struct kt_arrow_column){.shape = shape};
    if (has_values(shape))
        KT_NEED(kt_buffer_reserve(&column->values,
                                  (rows + 8) * (shape->width ? shape->width : GUESSED_TEXT_SIZE)));
    if (has_offsets(shape)) {
        KT_NEED(kt_buffer_reserve(&column->offsets, (rows + 2) * sizeof(uint32_t)));
        kt_put_repeated(&column->offsets, 0, sizeof(uint32_t));
    }
    if (shape->child_count)
        KT_NEED(column->children = calloc(shape->child_count, sizeof(*column->children)));
    for (size_t i = 0; i < shape->child_count; i++)
        KT_TRY(kt_arrow_column_init(&column->children[i], &shape->children[i], rows));
    return NULL;
}

void kt_arrow_column_free(struct kt_arrow_column *column)
{
    for (size_t i = 0; column->children && i < column->shape->child_count; i++)
        kt_arrow_column_free(&column->children[i]);
    free(column->children);
    kt_buffer_free(&column->validity);
    kt_buffer_free(&column->offsets);
    kt_buffer_free(&column->values);
}

static void extend_validity(struct kt_arrow_column *column, size_t rows)
{
    kt_put_repeated(&column->validity, (char)0xff, (ptrdiff_t)((rows + 7) / 8 - column->validity.size));
}

void kt_arrow_add_null(struct kt_arrow_column *column)
{
    size_t row = column->length;
    extend_validity(column, row + 1);
    if (!column->validity.failed)
        ((uint8_t *)column->validity.data)[row / 8] &= (uint8_t) ~(1U << row % 8);
    column->null_count++;
    if (has_offsets(column->shape)) {
        kt_arrow_add_offset(column, column->children ? column->children->length : column->values.size);
        return;
    }
    kt_put_repeated(&column->values, 0, column->shape->width);
    for (size_t i = 0; i < column->shape->child_count; i++)
        kt_arrow_add_null(&column->children[i]);
    column->length++;
}

void kt_arrow_add_text(struct kt_arrow_column *column, const char *text)
{
    kt_value value = {.kind = text ? KT_STRING : KT_ABSENT, .data = text, .size = text ? strlen(text) : 0};
    kt_arrow_add_value(column, &value);
}

static void add_number(struct kt_arrow_column *column, const kt_value *value)
{
    bool is_signed = value->kind == KT_SIGNED;
    if (column->shape->kind == KT_ARROW_REAL) {
        double real = value->kind == KT_REAL ? value->as.real
                      : is_signed            ? (double)value->as.i
                                             : (double)value->as.u;
        kt_put(&column->values, &real, sizeof(real));
    } else {
        uint64_t words[2];
        words[KT_HOST_BIG_ENDIAN] = value->as.u;
        words[!KT_HOST_BIG_ENDIAN] = is_signed && value->as.i < 0 ? UINT64_MAX : 0;
        kt_put(&column->values, words, sizeof(words));
    }
    column->length++;
}

static void add_bytes(struct kt_arrow_column *column, const kt_value *value)
{
    if (column->shape->kind == KT_ARROW_BYTES)
        kt_put(&column->values, value->data, value->size);
    else if (value->kind == KT_STRING)
        kt_put_utf8(&column->values, (struct kt_span){value->data, value->size});
    else
        kt_put_json_value(value, &column->values);
    kt_arrow_add_offset(column, column->values.size);
}

static void add_list(struct kt_arrow_column *column, const kt_value *value)
{
    for (size_t i = 0; i < value->count; i++) {
        kt_value item = kt_value_item(value, i);
        kt_arrow_add_value(column->children, &item);
    }
    kt_arrow_add_offset(column, column->children->length);
}

/* By name, since a column may serve several declarations. Members mostly come in the column's order. */
static void add_struct(struct kt_arrow_column *column, const kt_value *value)
{
    size_t count = column->shape->child_count;
    for (size_t i = 0; i < value->count; i++) {
        kt_value member = kt_value_item(value, i);
        for (size_t tried = 0; member.field && tried < count; tried++) {
            struct kt_arrow_column *child = &column->children[(i + tried) % count];
            if (child->length == column->length && strcmp(child->shape->name, member.field->name) == 0) {
                kt_arrow_add_value(child, &member);
                break;
            }
        }
    }
    for (size_t i = 0; i < count; i++)
        if (column->children[i].length == column->length)
            kt_arrow_add_null(&column->children[i]);
    column->length++;
}

void kt_arrow_add_value(struct kt_arrow_column *column, const kt_value *value)
{
    enum kt_arrow_kind shape = column->shape->kind;
    bool is_integer = value->kind == KT_SIGNED || value->kind == KT_UNSIGNED;
    if (shape <= KT_ARROW_FLAG && is_integer)
        kt_arrow_add_integer(column, value->as.u);
    else if ((shape == KT_ARROW_TEXT && value->kind != KT_ABSENT) ||
             (shape == KT_ARROW_BYTES && value->kind == KT_BYTES))
        add_bytes(column, value);
    else if ((shape == KT_ARROW_DECIMAL && is_integer) ||
             (shape == KT_ARROW_REAL && (is_integer || value->kind == KT_REAL)))
        add_number(column, value);
    else if (shape == KT_ARROW_LIST && value->kind == KT_ARRAY)
        add_list(column, value);
    else if (shape == KT_ARROW_STRUCT && value->kind == KT_STRUCT)
        add_struct(column, value);
    else
        kt_arrow_add_null(column);
}

/* The consumer may have moved some children out. */
static void release_array(struct ArrowArray *array)
{
    for (int64_t i = 0; i < array->n_children; i++)
        if (array->children[i]->release)
            array->children[i]->release(array->children[i]);
    for (int64_t i = 0; i < array->n_buffers; i++)
        free((void *)array->buffers[i]);
    free(array->private_data);
    array->release = NULL;
}

static void move_buffer(struct kt_buffer *buffer, struct ArrowArray *array)
{
    array->buffers[array->n_buffers++] = buffer->data;
    *buffer = (struct kt_buffer){0};
}

/* Flags are gathered as bytes. */
static void pack_flags(struct kt_arrow_column *column)
{
    uint8_t *bytes = (uint8_t *)column->values.data;
    for (size_t i = 0; i < column->values.size; i++)
        bytes[i / 8] = (uint8_t)((i % 8 ? bytes[i / 8] : 0) | !!bytes[i] << i % 8);
}

static kt_error *complete(struct kt_arrow_column *column)
{
    if (column->shape->kind == KT_ARROW_FLAG)
        pack_flags(column);
    if (column->null_count)
        extend_validity(column, column->length);
    KT_NEED(!column->validity.failed && !column->offsets.failed && !column->values.failed);
    if (column->values.size > INT32_MAX || column->length > INT32_MAX)
        return kt_fail(KT_BAD_INPUT, "column %s has more than 2 GiB in one batch", column->shape->name);
    return NULL;
}

kt_error *kt_arrow_column_export(struct kt_arrow_column *column, struct ArrowArray *array)
{
    size_t count = column->shape->child_count;
    KT_TRY(complete(column));
    struct exported *owned = calloc(1, sizeof(*owned) + count * (sizeof(*owned->children) + sizeof(void *)));
    KT_NEED(owned);
    *array = (struct ArrowArray){.length = (int64_t)column->length,
                                 .null_count = (int64_t)column->null_count,
                                 .buffers = owned->buffers,
                                 .children = (struct ArrowArray **)(owned->children + count),
                                 .release = release_array,
                                 .private_data = owned};
    move_buffer(&column->validity, array);
    if (has_offsets(column->shape))
        move_buffer(&column->offsets, array);
    if (has_values(column->shape))
        move_buffer(&column->values, array);
    for (size_t i = 0; i < count; i++, array->n_children++) {
        kt_error *error =
            kt_arrow_column_export(&column->children[i], array->children[i] = &owned->children[i]);
        if (error) {
            release_array(array);
            return error;
        }
    }
    return NULL;
}
