#include "engine/condition.h"

#define IDLE_NAME "<idle>"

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
        value = kt_event_value(event, operand->field);
        if (operand->kind == KT_OF_ITEM)
            value = kt_value_item(&value,
                                  number_of(operand->a, event, &a) && a < value.count ? (size_t)a : SIZE_MAX);
        *number = value.as.u;
        return value.kind == KT_SIGNED || value.kind == KT_UNSIGNED;
    }
}

static bool compare_numbers(const struct kt_condition *condition, const kt_event *event)
{
    uint64_t a, b, result;
    if (!number_of(condition->a, event, &a) || !number_of(condition->b, event, &b))
        return false;
    /* Values compare as what they are: one below zero is less than any unsigned one. */
    bool a_negative = condition->a->is_signed && (int64_t)a < 0,
         b_negative = condition->b->is_signed && (int64_t)b < 0;
    if (a_negative != b_negative) {
        a = b_negative;
        b = a_negative;
    }
    return kt_operator_apply(condition->operation, a, b, false, &result) && result;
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

static struct kt_span text_of(const struct kt_condition *operand, const kt_event *event)
{
    switch (operand->kind) {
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

static bool is_same_text(const struct kt_condition *a, const struct kt_condition *b, const kt_event *event)
{
    struct kt_span x = text_of(a, event), y = text_of(b, event);
    bool names_idle = !event->pid && ((a->kind == KT_OF_TASK && kt_span_is(y, IDLE_NAME)) ||
                                      (b->kind == KT_OF_TASK && kt_span_is(x, IDLE_NAME)));
    return names_idle || kt_span_equal(x, y);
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

static bool is_match(const struct kt_condition *condition, const kt_event *event)
{
    if (condition->a->kind == KT_OF_TASK)
        return kt_task_matches(condition->pattern, event);
    return kt_pattern_matches(condition->pattern, text_of(condition->a, event), &event->scratch->matcher);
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
        return is_same_text(condition->a, condition->b, event) == (condition->operation == KT_OP_EQUAL);
    case KT_IF_MATCH:
        return is_match(condition, event) == (condition->operation == KT_OP_EQUAL);
    default:
        return false;
    }
}
