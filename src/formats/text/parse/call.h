/* The right-hand part of a function graph's line: the duration, the indentation and the call. */
#ifndef KT_TEXT_PARSE_CALL_H
#define KT_TEXT_PARSE_CALL_H

#include "base/text/vector.h"
#include "formats/text/parse/line.h"

/* Of any form. It leaves `rest` after the bar. */
bool kt_parse_any_duration(struct kt_span *rest, int64_t *duration);

/* Nearly all are blank, or like "+ 12.345 us". `others` has a bit for each byte before the bar that is no
 * space. */
KT_HOT_INLINE bool kt_parse_usual_duration(bool wide, const char *column, uint32_t others, int64_t *duration)
{
    *duration = KT_NO_DURATION;
    if (!others)
        return true;
    uint32_t digits = kt_above32(wide, column, '0' - 1) & ~kt_above32(wide, column, '9') & others;
    unsigned first = (unsigned)__builtin_ctz(digits | 1U << 31),
             size = 29 - (unsigned)__builtin_clz(others) - first;
    if (size - 5 > 3)
        return false;
    uint32_t number = (1U << size) - 1, mark = 1U << first >> 2;
    uint64_t values = (kt_load64(column + first, false) & 0x0f0f0f0f0f0f0f0f) << (64 - 8 * size);
    *duration = kt_eight_digits_value((values & 0xffffffff) << 8 | values >> 40 << 40);
    return digits >> first == (number ^ 1U << (size - 4)) &&
           (others & ~mark) == (number | 6U << size) << first && column[first + size - 4] == '.' &&
           memcmp(column + first + size + 1, "us", 2) == 0;
}

/* The column with the bar after it. It may be blank. The text has slack. */
KT_HOT_INLINE bool kt_parse_call_duration(bool wide, struct kt_span *rest, int64_t *duration)
{
    uint32_t bars = kt_find32(wide, rest->data, '|');
    size_t bar = kt_first_bit(bars);
    if (KT_LIKELY(bars && bar < rest->size &&
                  kt_parse_usual_duration(
                      wide, rest->data, ~kt_find32(wide, rest->data, ' ') & (bars - 1) & ~bars, duration))) {
        kt_advance(rest, bar + 1);
    } else {
        /* Copies, so that the caller's own can stay in registers. */
        struct kt_span after = *rest;
        int64_t found = *duration = KT_NO_DURATION;
        if (!kt_parse_any_duration(&after, &found))
            return false;
        *rest = after;
        *duration = found;
    }
    if (!kt_consume(rest, "  "))
        kt_consume(rest, " ");
    return true;
}

KT_HOT_INLINE void kt_parse_indentation(bool wide, struct kt_span rest, struct kt_call_text *call)
{
    size_t indent = KT_MIN(kt_first_bit(~kt_find32(wide, rest.data, ' ') | (uint64_t)1 << 32), rest.size);
    kt_advance(&rest, indent);
    if (KT_UNLIKELY(kt_is_space(rest.data[0])))
        indent += kt_consume_spaces(&rest);
    while (KT_UNLIKELY(rest.size && kt_is_space(rest.data[rest.size - 1])))
        rest.size--;
    call->depth = (int32_t)KT_MIN(indent / 2, INT16_MAX);
    call->text = rest;
}

/* Takes what follows a call off its text: a caller, a result, a depth, or the name of the function that ends.
 */
bool kt_parse_remarks(struct kt_span *text, struct kt_call_text *call);
/* For a name that has a space or a bar in it, or is long. Only a module may follow it. */
bool kt_is_function_name(struct kt_span name);

/* Fills in the rest of the call from its text. False if that is no call. */
KT_HOT_INLINE bool kt_parse_call(bool wide, struct kt_call_text *call)
{
    struct kt_span text = call->text;
    call->function = call->arguments = call->caller = (struct kt_span){text.data, 0};
    call->has_result = false;
    call->result = 0;
    if (!text.size)
        return false;
    char last = text.data[text.size - 1];
    if (KT_UNLIKELY(last == '/' || last == ')')) {
        if (!kt_parse_remarks(&text, call))
            return false;
        last = text.data[text.size - 1];
    }
    call->shape = last == '}' ? KT_CALL_CLOSES : last == '{' ? KT_CALL_OPENS : KT_CALL_LEAF;
    if (last == '}')
        return text.size == 1;
    if (!kt_consume_suffix(&text, last == '{' ? " {" : ";") || !text.size)
        return false;
    if (KT_UNLIKELY(text.data[text.size - 1] != ')') &&
        (!kt_parse_remarks(&text, call) || !kt_span_ends(text, ")")))
        return false;
    size_t size = kt_find_either(wide, text, '(', '(');
    if (!size || size == text.size)
        return false;
    call->function = (struct kt_span){text.data, size};
    call->arguments = (struct kt_span){text.data + size + 1, text.size - size - 2};
    uint64_t odd = kt_find32(wide, text.data, ' ') | kt_find32(wide, text.data, '|') | (uint64_t)1 << 32;
    return KT_LIKELY(kt_first_bit(odd) >= size) || kt_is_function_name(call->function);
}

/* With -R or -N, trace-cmd prints the fields of a graph's events. `time` is the line's. */
bool kt_parse_call_fields(struct kt_span text, bool is_exit, int64_t time, struct kt_call_text *call);

/* What trace-cmd prints after "funcgraph_entry:" or "funcgraph_exit:". */
KT_HOT_INLINE bool kt_parse_call_event(bool wide, struct kt_span text, bool is_exit, int64_t time,
                                       struct kt_call_text *call)
{
    if (KT_UNLIKELY(!kt_parse_call_duration(wide, &text, &call->duration)))
        return kt_parse_call_fields(text, is_exit, time, call);
    kt_parse_indentation(wide, text, call);
    return kt_parse_call(wide, call);
}

#endif
