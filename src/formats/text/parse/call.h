/* The right-hand part of a function graph's line: the duration, the indentation and the call. */
#ifndef KT_TEXT_PARSE_CALL_H
#define KT_TEXT_PARSE_CALL_H

#include "formats/text/parse/line.h"
#include "formats/text/parse/vector.h"

/* The column with the bar after it. It may be blank. */
KT_HOT_INLINE bool kt_parse_duration(struct kt_span *rest, int64_t *duration)
{
    static const uint8_t units[] = {0, 100, 10, 1};
    struct kt_span after = *rest;
    uint64_t whole;
    uint32_t fraction = 0;
    int64_t found = *duration = KT_NO_DURATION;
    kt_consume_spaces(&after);
    if (!kt_consume(&after, "|")) {
        /* A mark grades the long ones. */
        kt_advance(&after, after.size > 2 && after.data[1] == ' ' && !kt_is_digit(after.data[0]) ? 2 : 0);
        if (!kt_consume_number(&after, &whole) || whole > INT64_MAX / 2000)
            return false;
        size_t digits = kt_consume(&after, ".") ? kt_read_short_number(after.data, &fraction) : 0;
        after = kt_span_from(after, digits);
        if (digits > 3 || !kt_consume(&after, " us"))
            return false;
        kt_consume_spaces(&after);
        if (!kt_consume(&after, "|"))
            return false;
        found = (int64_t)(whole * 1000 + (uint64_t)fraction * units[digits]);
    }
    *duration = found;
    *rest = after;
    if (!kt_consume(rest, "  "))
        kt_consume(rest, " ");
    return true;
}

KT_HOT_INLINE void kt_parse_indentation(struct kt_span rest, struct kt_call_text *call)
{
    size_t indent = kt_consume_spaces(&rest);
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
    if (KT_UNLIKELY(!kt_parse_duration(&text, &call->duration)))
        return kt_parse_call_fields(text, is_exit, time, call);
    kt_parse_indentation(text, call);
    return kt_parse_call(wide, call);
}

#endif
