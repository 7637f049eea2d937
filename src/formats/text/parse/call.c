#include "formats/text/parse/call.h"

#include "base/text/vector.h"

static bool parse_duration(struct kt_span *rest, int64_t *duration)
{
    static const uint8_t units[] = {0, 100, 10, 1};
    uint64_t whole;
    uint32_t fraction = 0;
    kt_consume_spaces(rest);
    if (kt_consume(rest, "|"))
        return true;
    /* A mark grades the long ones. */
    kt_advance(rest, rest->size > 2 && rest->data[1] == ' ' && !kt_is_digit(rest->data[0]) ? 2 : 0);
    if (!kt_consume_number(rest, &whole) || whole > INT64_MAX / 2000)
        return false;
    size_t digits = kt_consume(rest, ".") ? kt_read_short_number(rest->data, &fraction) : 0;
    *rest = kt_span_from(*rest, digits);
    if (digits > 3 || !kt_consume(rest, " us"))
        return false;
    kt_consume_spaces(rest);
    *duration = (int64_t)(whole * 1000 + (uint64_t)fraction * units[digits]);
    return kt_consume(rest, "|");
}

bool kt_parse_call_duration(struct kt_span *rest, int64_t *duration)
{
    struct kt_span after = *rest;
    int64_t found = *duration = KT_NO_DURATION;
    if (!parse_duration(&after, &found))
        return false;
    if (!kt_consume(&after, "  "))
        kt_consume(&after, " ");
    *rest = after;
    *duration = found;
    return true;
}

void kt_parse_indentation(struct kt_span rest, struct kt_call_text *call)
{
    size_t indent = kt_consume_spaces(&rest);
    while (rest.size && kt_is_space(rest.data[rest.size - 1]))
        rest.size--;
    call->depth = (int32_t)KT_MIN(indent / 2, INT16_MAX);
    call->text = rest;
}

static bool parse_c_number(struct kt_span text, uint64_t *value)
{
    return kt_span_parse_signed(&text, value) && !text.size;
}

/* It holds any of: the function, "<-caller", and the result as "= 0x0" or "ret=0x0". */
static bool parse_comment(struct kt_span text, struct kt_call_text *call)
{
    const char *sign = memchr(text.data, '=', text.size);
    if (sign) {
        if (!(call->has_result = parse_c_number(
                  kt_span_trim(kt_span_between(sign + 1, text.data + text.size)), &call->result)))
            return false;
        text = kt_span_between(text.data, sign);
        kt_consume_suffix(&text, "ret");
    }
    text = kt_span_trim(text);
    *(kt_consume(&text, "<-") ? &call->caller : &call->function) = text;
    return true;
}

/* trace-cmd's "(ret=0x0)", or its depth. */
static bool parse_parenthesis(struct kt_span text, struct kt_call_text *call)
{
    uint64_t depth;
    if (kt_consume(&text, "ret="))
        return call->has_result = parse_c_number(text, &call->result);
    if (!kt_consume_number(&text, &depth) || text.size)
        return false;
    call->depth = (int32_t)KT_MIN(depth, INT16_MAX);
    return true;
}

/* Takes what follows a call off its text: a caller, a result, a depth, or the name of the function that ends.
 */
static bool parse_remarks(struct kt_span *text, struct kt_call_text *call)
{
    for (;;) {
        struct kt_span inside = *text;
        bool is_comment = kt_consume_suffix(&inside, " */");
        if (!is_comment && !kt_consume_suffix(&inside, ")"))
            return text->size;
        const char *mark = memrchr(inside.data, is_comment ? '*' : '(', inside.size);
        if (!mark)
            return !is_comment;
        struct kt_span before = kt_span_between(inside.data, mark);
        /* The parentheses around a function's arguments have no space before them. */
        if (!kt_consume_suffix(&before, is_comment ? " /" : " "))
            return !is_comment;
        inside = kt_span_between(mark + 1, inside.data + inside.size);
        if (!(is_comment ? parse_comment : parse_parenthesis)(inside, call))
            return false;
        *text = before;
    }
}

/* For a name that has a space or a bar in it, or is long. Only a module may follow it. */
static bool is_function_name(struct kt_span name)
{
    struct kt_span module = name;
    kt_span_cut(&module, ' ');
    return !memchr(name.data, '|', name.size) &&
           (!module.size || (kt_span_starts(module, "[") && kt_span_ends(module, "]")));
}

bool kt_parse_call(struct kt_call_text *call)
{
    struct kt_span text = call->text;
    call->function = call->arguments = call->caller = (struct kt_span){text.data, 0};
    call->has_result = false;
    call->result = 0;
    if (!text.size)
        return false;
    char last = text.data[text.size - 1];
    if (KT_UNLIKELY(last == '/' || last == ')')) {
        if (!parse_remarks(&text, call))
            return false;
        last = text.data[text.size - 1];
    }
    call->shape = last == '}' ? KT_CALL_CLOSES : last == '{' ? KT_CALL_OPENS : KT_CALL_LEAF;
    if (last == '}')
        return text.size == 1;
    if (!kt_consume_suffix(&text, last == '{' ? " {" : ";") || !text.size)
        return false;
    if (KT_UNLIKELY(text.data[text.size - 1] != ')') &&
        (!parse_remarks(&text, call) || !kt_span_ends(text, ")")))
        return false;
    size_t size = kt_find_either(false, text, '(', '(');
    if (!size || size == text.size)
        return false;
    call->function = (struct kt_span){text.data, size};
    call->arguments = (struct kt_span){text.data + size + 1, text.size - size - 2};
    uint64_t odd = kt_find_either32(false, text.data, ' ', '|') | (uint64_t)1 << 32;
    return KT_LIKELY(kt_first_bit(odd) >= size) || is_function_name(call->function);
}

/* The word after the first of two keys that is there. */
static struct kt_span word_after(struct kt_span text, const char *key, const char *other_key)
{
    struct kt_span rest = kt_span_after(text, key);
    rest = rest.data ? rest : kt_span_after(text, other_key);
    struct kt_span word = rest.data ? kt_consume_token(&rest) : kt_span_of("");
    kt_consume_suffix(&word, ")");
    return word;
}

static bool parse_in_base(struct kt_span word, unsigned base, uint64_t *value)
{
    base = kt_consume(&word, "0x") ? 16 : base;
    return kt_span_parse_digits(&word, base, value) && !word.size;
}

/*
 * The kernel's format has both times in bare hex, but old versions of libtraceevent print -R's in decimal.
 * Where no letter tells, the exit is the reading that is nearer to the line's own time.
 */
static bool parse_times(struct kt_span text, int64_t time, int64_t *duration)
{
    struct kt_span first = word_after(text, " calltime=", "(start: "),
                   last = word_after(text, " rettime=", " end: ");
    uint64_t start, end, decimal_start, decimal_end;
    bool is_hex = parse_in_base(first, 16, &start) && parse_in_base(last, 16, &end);
    if (kt_span_starts(text, "func=") && parse_in_base(first, 10, &decimal_start) &&
        parse_in_base(last, 10, &decimal_end) &&
        (!is_hex || kt_magnitude(kt_wrapping_sub((int64_t)decimal_end, time)) <
                        kt_magnitude(kt_wrapping_sub((int64_t)end, time)))) {
        start = decimal_start;
        end = decimal_end;
    } else if (!is_hex) {
        return false;
    }
    *duration = (int64_t)(end - start);
    return *duration >= 0;
}

/* With -R, "func=f depth=1 ...". With -N, "--> f (1)" and "<-- f (1) (start: 1a  end: 2b) ...". */
bool kt_parse_call_fields(struct kt_span text, bool is_exit, int64_t time, struct kt_call_text *call)
{
    struct kt_span rest = text = kt_span_trim(text), none = {text.data, 0};
    uint64_t depth;
    *call = (struct kt_call_text){.shape = is_exit ? KT_CALL_CLOSES : KT_CALL_OPENS,
                                  .duration = KT_NO_DURATION,
                                  .text = text,
                                  .arguments = none,
                                  .caller = word_after(text, " retaddr=", " <- ")};
    if (!kt_consume(&rest, "func=") && !kt_consume(&rest, "--> ") && !kt_consume(&rest, "<-- "))
        return false;
    call->function = kt_consume_token(&rest);
    /* -R gives the address after the name, or only the address. */
    if (!call->function.size)
        call->function = word_after(rest, " (", " (");
    if (!parse_in_base(word_after(rest, " depth=", " ("), 10, &depth))
        return false;
    call->depth = (int32_t)KT_MIN(depth, INT16_MAX);
    call->has_result = parse_in_base(word_after(rest, " retval=", " retval: "), 16, &call->result);
    return !is_exit || parse_times(text, time, &call->duration);
}

bool kt_parse_call_event(struct kt_span text, bool is_exit, int64_t time, struct kt_call_text *call)
{
    if (!kt_parse_call_duration(&text, &call->duration))
        return kt_parse_call_fields(text, is_exit, time, call);
    kt_parse_indentation(text, call);
    return kt_parse_call(call);
}
