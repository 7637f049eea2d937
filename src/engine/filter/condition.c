#include "engine/filter/condition.h"

#include <math.h>

#define IDLE_NAME "<idle>"

static bool number_of(const struct kt_condition *operand, const kt_event *event, uint64_t *number);

/* Of a field, a member or an item. */
static kt_value value_of(const struct kt_condition *operand, const kt_event *event)
{
    if (operand->kind == KT_OF_FIELD)
        return kt_event_value(event, operand->field);
    kt_value parent = value_of(operand->a, event);
    uint64_t index;
    if (operand->kind == KT_OF_ITEM)
        return kt_value_item(
            &parent, number_of(operand->b, event, &index) && index < parent.count ? (size_t)index : SIZE_MAX);
    /* A variant holds one of its members, which may be another. */
    kt_value member =
        kt_value_item(&parent, parent.count == 1 ? 0 : (size_t)(operand->field - operand->a->field->members));
    return member.field == operand->field ? member : (kt_value){.kind = KT_ABSENT};
}

static bool number_of(const struct kt_condition *operand, const kt_event *event, uint64_t *number)
{
    uint64_t a, b;
    kt_value value;
    switch (operand->kind) {
    case KT_OF_NUMBER:
        *number = operand->low;
        return true;
    case KT_OF_CPU:
    case KT_OF_PID:
        *number = (uint64_t)(int64_t)(operand->kind == KT_OF_CPU ? event->stream->cpu : event->pid);
        return true;
    case KT_OF_ARITHMETIC:
        return number_of(operand->a, event, &a) && number_of(operand->b, event, &b) &&
               kt_operator_apply(operand->operation, a, b, operand->is_signed, number);
    default:
        value = value_of(operand, event);
        *number = value.as.u;
        return value.kind == KT_SIGNED || value.kind == KT_UNSIGNED;
    }
}

/* Functions may share an argument's name and not its type, so a computed field's sign is its value's. */
static bool is_negative(const struct kt_condition *operand, const kt_event *event, uint64_t number)
{
    if ((int64_t)number >= 0)
        return false;
    bool is_computed = operand->kind == KT_OF_FIELD && operand->field->placement == KT_COMPUTED;
    return is_computed ? value_of(operand, event).kind == KT_SIGNED : operand->is_signed;
}

static bool compare_numbers(const struct kt_condition *condition, const kt_event *event)
{
    uint64_t a, b, result;
    if (!number_of(condition->a, event, &a) || !number_of(condition->b, event, &b))
        return false;
    /* Values compare as what they are: one below zero is less than any unsigned one. */
    bool a_negative = is_negative(condition->a, event, a), b_negative = is_negative(condition->b, event, b);
    if (a_negative != b_negative) {
        a = b_negative;
        b = a_negative;
    }
    return kt_operator_apply(condition->operation, a, b, false, &result) && result;
}

/* A constant is rounded as the field that it meets was, so that 0.1 equals a float's 0.1. */
static bool real_of(const struct kt_condition *operand, const struct kt_condition *other,
                    const kt_event *event, double *real)
{
    uint64_t number = 0;
    if (operand->kind == KT_OF_REAL) {
        bool is_float = kt_is_real_field(other) && other->field->size == sizeof(float);
        *real = is_float ? (float)operand->real : operand->real;
        return true;
    }
    if (kt_is_real_field(operand)) {
        kt_value value = value_of(operand, event);
        *real = value.as.real;
        return value.kind == KT_REAL;
    }
    bool is_present = number_of(operand, event, &number);
    *real = operand->is_signed ? (double)(int64_t)number : (double)number;
    return is_present;
}

static bool compare_reals(const struct kt_condition *condition, const kt_event *event)
{
    double a, b;
    uint64_t result;
    if (!real_of(condition->a, condition->b, event, &a) || !real_of(condition->b, condition->a, event, &b))
        return false;
    if (isunordered(a, b))
        return condition->operation == KT_OP_UNEQUAL;
    return kt_operator_apply(condition->operation, a > b, a < b, false, &result) && result;
}

static bool is_labelled(const struct kt_condition *condition, const kt_event *event)
{
    kt_value value = value_of(condition->a, event);
    const char *label;
    bool found = false;
    for (size_t i = 0; !found && (label = kt_value_label(&value, i)); i++)
        found = condition->pattern
                    ? kt_pattern_matches(condition->pattern, kt_span_of(label), &event->scratch->matcher)
                    : kt_span_is(condition->text, label);
    return value.kind != KT_ABSENT && found == (condition->operation == KT_OP_EQUAL);
}

static struct kt_span label_of(const kt_field *field, const kt_event *event)
{
    struct kt_buffer *text = &event->scratch->text;
    uint64_t value = kt_event_integer(event, field);
    struct kt_memo *memo = kt_memo_for(event->scratch, field, value);
    text->size = 0;
    if (!kt_memo_recall(memo, field, value, text)) {
        field->type->source->dialect->put_label(event, field, text);
        kt_memo_keep(memo, field, value, kt_buffer_since(text, 0));
    }
    return kt_buffer_since(text, 0);
}

/* Its data is NULL for a member or an item that the event lacks. */
static struct kt_span text_of(const struct kt_condition *operand, const kt_event *event)
{
    kt_value value;
    switch (operand->kind) {
    case KT_OF_INNER_STRING:
        value = value_of(operand->a, event);
        return (struct kt_span){value.data, value.size};
    case KT_OF_STRING_FIELD:
        return kt_event_string(event, operand->field);
    case KT_OF_LABEL:
        return label_of(operand->field, event);
    case KT_OF_TASK:
        return kt_span_of(event->task ? event->task : "<...>");
    default:
        return operand->text;
    }
}

static bool compare_texts(const struct kt_condition *condition, const kt_event *event)
{
    const struct kt_condition *a = condition->a, *b = condition->b;
    struct kt_span x = text_of(a, event), y = text_of(b, event);
    bool names_idle = !event->pid && ((a->kind == KT_OF_TASK && kt_span_is(y, IDLE_NAME)) ||
                                      (b->kind == KT_OF_TASK && kt_span_is(x, IDLE_NAME)));
    return x.data && y.data && (names_idle || kt_span_equal(x, y)) == (condition->operation == KT_OP_EQUAL);
}

bool kt_task_matches(const struct kt_pattern *pattern, const kt_event *event)
{
    /* A name's copy stays put, so its address stands for it. */
    struct kt_memo *memo = kt_memo_for(event->scratch, pattern, (uintptr_t)event->task);
    if (memo->question == pattern && memo->value == (uintptr_t)event->task)
        return memo->size;
    struct kt_matcher *matcher = &event->scratch->matcher;
    bool matches = kt_pattern_matches(pattern, kt_span_of(event->task ? event->task : "<...>"), matcher) ||
                   (!event->pid && kt_pattern_matches(pattern, kt_span_of(IDLE_NAME), matcher));
    kt_memo_keep(memo, pattern, (uintptr_t)event->task, kt_span_of(matches ? "y" : ""));
    return matches;
}

static bool test_match(const struct kt_condition *condition, const kt_event *event)
{
    bool wanted = condition->operation == KT_OP_EQUAL;
    if (condition->a->kind == KT_OF_TASK)
        return kt_task_matches(condition->pattern, event) == wanted;
    struct kt_span text = text_of(condition->a, event);
    return text.data && kt_pattern_matches(condition->pattern, text, &event->scratch->matcher) == wanted;
}

KT_HOT_INLINE bool holds(const struct kt_condition *condition, const kt_event *event)
{
    if (condition->kind == KT_IF_FIELD_IN_RANGE)
        return kt_field_load(condition->field, event->payload.data) - condition->low <= condition->span;
    return kt_condition_holds(condition, event);
}

bool kt_condition_holds(const struct kt_condition *condition, const kt_event *event)
{
    uint64_t number;
    switch (condition->kind) {
    case KT_IF_FIELD_IN_RANGE:
        return holds(condition, event);
    case KT_IF_AND:
        return holds(condition->a, event) && holds(condition->b, event);
    case KT_IF_OR:
        return holds(condition->a, event) || holds(condition->b, event);
    case KT_IF_NOT:
        return !holds(condition->a, event);
    case KT_IF_NONZERO:
        return number_of(condition->a, event, &number) && number;
    case KT_IF_NUMBERS:
        return compare_numbers(condition, event);
    case KT_IF_SAME_TEXT:
        return compare_texts(condition, event);
    case KT_IF_REALS:
        return compare_reals(condition, event);
    case KT_IF_LABELLED:
        return is_labelled(condition, event);
    case KT_IF_MATCH:
        return test_match(condition, event);
    default:
        return false;
    }
}
