/* One field at a time as text. The print format says how the kernel would show it. */
#include "base/text/digits.h"
#include "formats/ftrace/printfmt/program.h"

/* The step that prints the field just as it is, if there is one. */
static const struct kt_step *plain_step(const struct kt_program *program, const kt_field *field)
{
    for (const struct kt_step *step = program->declared; step && step->value; step++)
        if (kt_node_plain_field(step->value) == field && !step->width && !step->precision)
            return step;
    return NULL;
}

static void put_integer(const kt_event *event, const kt_field *field, const struct kt_step *step,
                        struct kt_buffer *out)
{
    uint64_t value = kt_field_load(field, event->payload.data);
    if (step && !kt_conversion_is_address(&step->conversion)) {
        struct kt_span literal = step->literal;
        struct kt_print_conversion conversion = step->conversion;
        size_t start = out->size;
        /* Spaces would come between a name and its value. */
        if (!conversion.zero || conversion.left)
            conversion.width = -1;
        if (literal.size >= 2 && kt_span_is(kt_span_from(literal, literal.size - 2), "0x"))
            kt_put_text(out, "0x");
        kt_conversion_put(kt_ftrace_of(field->type->source), &conversion, kt_number(value), out);
        if (!kt_span_starts(kt_buffer_since(out, start), KT_UNKNOWN_TEXT))
            return;
        out->size = start;
    }
    if (step || strchr(field->declaration, '*') ||
        (!field->is_signed && strstr(field->declaration, "long"))) {
        kt_put_text(out, "0x");
        kt_put_hex(out, value, 1);
    } else if (field->is_signed) {
        kt_put_signed(out, (int64_t)value);
    } else {
        kt_put_unsigned(out, value);
    }
}

static void put_other(const kt_event *event, const kt_field *field, struct kt_buffer *out)
{
    kt_value value = kt_event_value(event, field);
    if (value.kind == KT_ABSENT) {
        kt_put_text(out, KT_UNKNOWN_TEXT);
    } else if (value.kind == KT_STRING) {
        kt_put(out, value.data, value.size);
    } else {
        kt_put_text(out, "ARRAY[");
        for (size_t i = 0; i < value.size; i++) {
            kt_put_text(out, i ? ", " : "");
            kt_put_hex(out, (uint8_t)value.data[i], 2);
        }
        kt_put_char(out, ']');
    }
}

void kt_program_put_fields(const kt_event *event, struct kt_buffer *out)
{
    const kt_type *type = event->type;
    const struct kt_program *program = kt_program_of(type);
    size_t start = out->size;
    out->failed |= !program;
    for (size_t i = type->common_count; program && i < type->field_count; i++) {
        const kt_field *field = &type->fields[i];
        kt_put_char(out, ' ');
        kt_put_text(out, field->name);
        kt_put_char(out, '=');
        if (kt_field_is_direct(field))
            put_integer(event, field, plain_step(program, field), out);
        else
            put_other(event, field, out);
    }
    if (out->size > start && out->data[out->size - 1] == '\n')
        out->size--;
}

static bool prints_label(const struct kt_step *step, const kt_field *field)
{
    const struct kt_print_conversion *conversion = &step->conversion;
    return step->value && step->sole_field == field && !kt_conversion_is_integer(conversion) &&
           !kt_conversion_is_address(conversion);
}

static const struct kt_step *first_label_step(const kt_field *field)
{
    const struct kt_program *program = kt_program_of(field->type);
    for (const struct kt_step *step = program ? program->declared : NULL; step && step->value; step++)
        if (prints_label(step, field))
            return step;
    return NULL;
}

/* A label goes on over conversions that touch, as "R" and "+" do in a task's state. */
static const struct kt_step *next_label_step(const struct kt_step *step)
{
    return !step[1].literal.size && prints_label(step + 1, step->sole_field) ? step + 1 : NULL;
}

bool kt_program_list_labels(const kt_field *field, void (*visit)(const char *label, void *data), void *data)
{
    const struct kt_step *first = first_label_step(field);
    for (const struct kt_step *step = first; step; step = next_label_step(step))
        for (size_t i = 0; i < step->label_count; i++)
            visit(step->labels[i], data);
    return first;
}

void kt_program_put_label(const kt_event *event, const kt_field *field, struct kt_buffer *out)
{
    for (const struct kt_step *step = first_label_step(field); step; step = next_label_step(step))
        kt_program_put_step(event, step, out);
}
