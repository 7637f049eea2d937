#include "analysis/hist/operand.h"

#include "base/text/digits.h"
#include "model/clock.h"
#include "model/value_json.h"

#include <strings.h>

enum conversion { AS_IT_IS, AS_SYMBOL, AS_HEX, AS_LABEL, IN_POWERS, IN_BUCKETS };

/* A name is a member's if it meets a structure, and a conversion if it meets an integer. */
struct kt_operand_step {
    struct kt_span name; /* its data is NULL for an index */
    uint64_t number;     /* the index, or the size of a bucket */
    enum conversion conversion;
};

static const char *const builtin_names[] = {NULL, "ts", "cpu", "pid", "comm", "buffer", "source", "event"};

struct kt_cell kt_builtin_cell(enum kt_builtin builtin, const kt_event *event)
{
    const struct kt_source *source = event->stream->source;
    switch (builtin) {
    case KT_BUILTIN_TIME:
        return kt_integer_cell(event->time);
    case KT_BUILTIN_CPU:
        return kt_id_cell(event->stream->cpu);
    case KT_BUILTIN_PID:
        return kt_id_cell(event->pid);
    case KT_BUILTIN_COMM:
        return kt_text_cell(event->task);
    case KT_BUILTIN_BUFFER:
        return kt_text_cell(source->buffers.items[event->stream->buffer].name);
    case KT_BUILTIN_SOURCE:
        return kt_text_cell(source->input.name);
    case KT_BUILTIN_EVENT:
        return kt_text_cell(event->type->name);
    default:
        return KT_NO_CELL;
    }
}

static struct kt_cell number_cell(kt_kind kind, uint64_t bits)
{
    return kind == KT_SIGNED || (int64_t)bits >= 0 ? kt_integer_cell((int64_t)bits) : kt_unsigned_cell(bits);
}

struct kt_cell kt_value_cell(const kt_value *value, struct kt_buffer *text)
{
    switch (value->kind) {
    case KT_ABSENT:
        return KT_NO_CELL;
    case KT_SIGNED:
    case KT_UNSIGNED:
        return number_cell(value->kind, value->as.u);
    case KT_REAL:
        return kt_real_cell(value->as.real);
    case KT_STRING:
    case KT_BYTES:
        return (struct kt_cell){.kind = value->kind, .text = {value->size ? value->data : "", value->size}};
    default:
        text->size = 0;
        kt_put_json_value(value, text);
        return kt_span_cell(kt_buffer_since(text, 0));
    }
}

static struct kt_span parse_name(struct kt_span *rest)
{
    struct kt_span name = {rest->data, strcspn(rest->data, ".[")};
    *rest = kt_span_from(*rest, name.size);
    return name;
}

/* A bare whole number is taken as it is, as it may be no time at all. */
static bool parse_bucket(const char *text, uint64_t *size)
{
    int64_t value = 0;
    kt_error *error = kt_parse_time(text, text[strspn(text, "0123456789")] == '\0', &value);
    *size = (uint64_t)value;
    kt_error_free(error);
    return value > 0;
}

static bool parse_step(struct kt_span *rest, struct kt_operand_step *step)
{
    static const char *const names[] = {
        [AS_SYMBOL] = "sym", [AS_HEX] = "hex", [AS_LABEL] = "label", [IN_POWERS] = "log2"};
    bool is_index = rest->data[0] == '[';
    if (kt_span_starts(*rest, ".buckets=")) {
        const char *size = strchr(rest->data, '=') + 1;
        *step = (struct kt_operand_step){*rest, 0, IN_BUCKETS};
        rest->size = 0;
        return parse_bucket(size, &step->number);
    }
    if (!is_index && rest->data[0] != '.')
        return false;
    *rest = kt_span_from(*rest, 1);
    if (is_index)
        return kt_span_parse_digits(rest, 10, &step->number) && kt_span_starts(*rest, "]") &&
               !kt_span_cut(rest, ']').size;
    step->name = parse_name(rest);
    for (enum conversion conversion = AS_SYMBOL; conversion < KT_COUNT(names); conversion++)
        step->conversion = kt_span_is(step->name, names[conversion]) ? conversion : step->conversion;
    return step->name.size;
}

kt_error *kt_operand_parse(struct kt_operand *operand, const char *text, const kt_trace *trace)
{
    struct kt_span rest = kt_span_of(text);
    *operand = (struct kt_operand){.text = text, .name = parse_name(&rest)};
    KT_NEED(operand->fields = (const kt_field **)calloc(trace->type_count + 1, sizeof(void *)));
    while (rest.size) {
        struct kt_operand_step step = {0};
        if (!parse_step(&rest, &step))
            return kt_fail(KT_BAD_USAGE,
                           "'%s' is not a field, such as size, args[2], point.x, ip.sym or size.buckets=100",
                           text);
        KT_NEED(KT_PUSH(&operand->steps, step));
        operand->is_ordered = step.conversion >= IN_POWERS;
    }
    for (enum kt_builtin builtin = KT_BUILTIN_TIME; builtin < KT_COUNT(builtin_names); builtin++)
        if (operand->name.size == strlen(builtin_names[builtin]) &&
            strncasecmp(text, builtin_names[builtin], operand->name.size) == 0)
            operand->builtin = builtin;
    return NULL;
}

static kt_error *check_steps(const struct kt_operand *operand, bool is_integer, bool has_parts)
{
    if (!operand->steps.count || has_parts ||
        (is_integer && operand->steps.count == 1 && operand->steps.items[0].conversion))
        return NULL;
    return kt_fail(KT_BAD_USAGE, "in '%s', %.*s is %s", operand->text, (int)operand->name.size,
                   operand->name.data,
                   is_integer ? "a number, which takes one of .sym, .hex, .label, .log2 and .buckets=N"
                              : "neither an integer, an array nor a structure");
}

kt_error *kt_operand_bind(struct kt_operand *operand, const kt_trace *trace, const bool *types,
                          struct kt_suggestion *suggestion, bool *any)
{
    bool is_integer = operand->builtin && operand->builtin <= KT_BUILTIN_PID, has_parts = false;
    *any = operand->builtin;
    for (size_t id = 0; id < trace->type_count; id++) {
        const kt_type *type = kt_trace_type(trace, id);
        if (!types[id])
            continue;
        KT_NEED(kt_type_load(type));
        const kt_field *field = operand->fields[id] = kt_type_field_named(type, operand->name);
        *any |= !!field;
        is_integer |= field && kt_field_is_integer(field);
        has_parts |= field && (field->kind == KT_ARRAY || field->kind == KT_STRUCT);
    }
    for (size_t id = 0; !*any && id < trace->type_count; id++)
        for (size_t i = 0; types[id] && i < kt_trace_type(trace, id)->field_count; i++)
            kt_suggest(suggestion, kt_trace_type(trace, id)->fields[i].name);
    return *any ? check_steps(operand, is_integer, has_parts) : NULL;
}

void kt_operand_free(struct kt_operand *operand)
{
    free(operand->steps.items);
    free((void *)operand->fields);
    kt_buffer_free(&operand->result);
}

kt_kind kt_operand_kind(const struct kt_operand *operand, const kt_field *field)
{
    kt_kind kind = field->kind;
    for (size_t i = 0; i < operand->steps.count; i++) {
        const struct kt_operand_step *step = &operand->steps.items[i];
        const kt_field *part = field && kind == KT_ARRAY && field->member_count ? field->members : NULL;
        if (step->conversion && kind != KT_STRUCT)
            return step->conversion >= IN_POWERS ? kind : KT_STRING;
        for (size_t at = 0; field && kind == KT_STRUCT && at < field->member_count; at++)
            if (step->name.data ? kt_span_is(step->name, field->members[at].name) : at == step->number)
                part = &field->members[at];
        field = part;
        kind = field ? field->kind : KT_SIGNED;
    }
    return kind;
}

static struct kt_cell bin_of(const struct kt_operand_step *step, const kt_value *value)
{
    bool is_negative = value->kind == KT_SIGNED && value->as.i < 0;
    uint64_t size = is_negative ? -value->as.u : value->as.u;
    if (step->conversion == IN_POWERS)
        size = size ? (uint64_t)1 << (63 - __builtin_clzll(size)) : 0;
    else
        size = (size / step->number + (is_negative && size % step->number)) * step->number;
    if (is_negative)
        return kt_integer_cell(size > INT64_MAX ? INT64_MIN : -(int64_t)size);
    return size > INT64_MAX ? kt_unsigned_cell(size) : kt_count_cell(size);
}

static struct kt_cell convert(const struct kt_operand_step *step, const kt_event *event,
                              const kt_value *value, struct kt_buffer *text)
{
    struct kt_source *source = event->stream->source;
    const kt_field *field = value->field;
    struct kt_symbol symbol;
    text->size = 0;
    if (step->conversion >= IN_POWERS)
        return bin_of(step, value);
    if (step->conversion == AS_SYMBOL && source->dialect->find_symbol &&
        source->dialect->find_symbol(source, value->as.u, &symbol))
        return kt_span_cell(symbol.name);
    if (step->conversion != AS_LABEL) {
        kt_put_text(text, "0x");
        kt_put_hex(text, value->as.u, 1);
        return kt_span_cell(kt_buffer_since(text, 0));
    }
    for (size_t i = 0; field && i < field->label_count; i++)
        if (kt_label_covers(&field->labels[i], value->as.u))
            return kt_text_cell(field->labels[i].name);
    if (field && !field->label_count && source->dialect->put_label &&
        field == kt_type_field_named(event->type, kt_span_of(field->name ? field->name : "")))
        source->dialect->put_label(event, field, text);
    return text->size ? kt_span_cell(kt_buffer_since(text, 0)) : kt_value_cell(value, text);
}

static kt_value member_of(const kt_value *value, struct kt_span name)
{
    for (size_t i = 0; value->kind == KT_STRUCT && i < value->count; i++) {
        kt_value member = kt_value_item(value, i);
        if (member.field && member.field->name && kt_span_is(name, member.field->name))
            return member;
    }
    return (kt_value){.kind = KT_ABSENT};
}

struct kt_cell kt_operand_read(struct kt_operand *operand, const kt_event *event)
{
    const kt_field *field = operand->fields[kt_event_type_id(event)];
    if (KT_LIKELY(field && !operand->steps.count && kt_field_is_direct(field)))
        return number_cell(field->kind, kt_field_load(field, event->payload.data));
    kt_value value;
    if (field) {
        value = kt_event_value(event, field);
    } else {
        struct kt_cell cell = kt_builtin_cell(operand->builtin, event);
        if (!operand->steps.count || cell.kind != KT_SIGNED)
            return cell;
        value = (kt_value){.kind = KT_SIGNED, .as.i = cell.i};
    }
    for (size_t i = 0; i < operand->steps.count; i++) {
        const struct kt_operand_step *step = &operand->steps.items[i];
        if (step->conversion && (value.kind == KT_SIGNED || value.kind == KT_UNSIGNED))
            return convert(step, event, &value, &operand->result);
        /* Text traces give a symbol or a label as it was printed. */
        if (step->conversion && value.kind == KT_STRING)
            break;
        value = step->name.data ? member_of(&value, step->name)
                                : kt_value_item(&value, (size_t)KT_MIN(step->number, SIZE_MAX));
    }
    return kt_value_cell(&value, &operand->result);
}
