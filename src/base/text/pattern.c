#include "base/text/pattern.h"

#include "base/buffer.h"

#define PCRE2_CODE_UNIT_WIDTH 8
#include <pcre2.h>

static void put_literal(struct kt_buffer *out, char c)
{
    if (!kt_is_alnum(c) && !(c & 0x80))
        kt_put_char(out, '\\');
    kt_put_char(out, c);
}

/* Copies a set in brackets, where a backslash is an ordinary character. Returns its length, or 0 if unclosed.
 */
static size_t put_set(struct kt_buffer *out, struct kt_span text, const char *negations)
{
    bool negated = text.size > 1 && text.data[1] && strchr(negations, text.data[1]);
    size_t first = 1 + negated, end = first + 1;
    for (size_t at = first; at < text.size && (at == first || text.data[at] != ']'); end = ++at) {
        struct kt_span after = kt_span_after(kt_span_from(text, at), ":]");
        if (kt_span_starts(kt_span_from(text, at), "[:") && after.data)
            at = text.size - after.size - 1;
    }
    if (end >= text.size)
        return 0;
    kt_put_text(out, negated ? "[^" : "[");
    for (size_t at = first; at < end; at++) {
        kt_put_text(out, text.data[at] == '\\' || (at == first && text.data[at] == '^') ? "\\" : "");
        kt_put_char(out, text.data[at]);
    }
    kt_put_char(out, ']');
    return end + 1;
}

static void translate_glob(struct kt_buffer *out, struct kt_span text)
{
    for (size_t size; text.size; text = kt_span_from(text, size)) {
        char c = text.data[0];
        if (c == '[' && (size = put_set(out, text, "!^")))
            continue;
        size = c == '\\' && text.size > 1 ? 2 : 1;
        if (c == '*' || c == '?')
            kt_put_text(out, c == '*' ? ".*" : ".");
        else
            put_literal(out, text.data[size - 1]);
    }
}

/* In a basic expression, these have their meaning only after a backslash. */
static bool is_swapped(char c)
{
    return c && strchr("(){}|+?", c);
}

static void translate_basic(struct kt_buffer *out, struct kt_span text)
{
    const char *start = text.data;
    for (size_t size; text.size; text = kt_span_from(text, size)) {
        char c = text.data[0];
        if (c == '[' && (size = put_set(out, text, "^")))
            continue;
        size = c == '\\' && text.size > 1 ? 2 : 1;
        if (size == 2 && (text.data[1] == '<' || text.data[1] == '>'))
            kt_put_text(out, "\\b");
        else if (size == 2 && is_swapped(text.data[1]))
            kt_put_char(out, text.data[1]);
        else if (is_swapped(c) || (c == '*' && text.data == start))
            put_literal(out, c);
        else
            kt_put(out, text.data, size);
    }
}

kt_error *kt_pattern_compile(struct kt_span text, enum kt_syntax syntax, struct kt_pattern **pattern)
{
    static const uint32_t options[] = {
        [KT_SYNTAX_PERL] = PCRE2_MULTILINE,
        [KT_SYNTAX_BASIC] = PCRE2_CASELESS,
        [KT_SYNTAX_WHOLE_BASIC] = PCRE2_CASELESS | PCRE2_ANCHORED | PCRE2_ENDANCHORED,
        [KT_SYNTAX_GLOB] = PCRE2_DOTALL | PCRE2_ANCHORED | PCRE2_ENDANCHORED,
    };
    struct kt_buffer translated = {0};
    (syntax == KT_SYNTAX_PERL   ? kt_put_span
     : syntax == KT_SYNTAX_GLOB ? translate_glob
                                : translate_basic)(&translated, text);
    struct kt_span source = kt_buffer_since(&translated, 0);
    int problem = PCRE2_ERROR_HEAP_FAILED;
    PCRE2_SIZE place;
    pcre2_code *code = translated.failed ? NULL
                                         : pcre2_compile((PCRE2_SPTR)source.data, source.size,
                                                         options[syntax], &problem, &place, NULL);
    kt_buffer_free(&translated);
    if (!code) {
        PCRE2_UCHAR message[128];
        KT_NEED(problem != PCRE2_ERROR_HEAP_FAILED);
        pcre2_get_error_message(problem, message, sizeof(message));
        return kt_fail(KT_BAD_USAGE, "bad pattern '%.*s': %s", (int)text.size, text.data,
                       (const char *)message);
    }
    /* Where machine code cannot be made, the interpreter gives the same answers. */
    pcre2_jit_compile(code, PCRE2_JIT_COMPLETE);
    *pattern = (struct kt_pattern *)code;
    return NULL;
}

void kt_pattern_free(struct kt_pattern *pattern)
{
    pcre2_code_free((pcre2_code *)pattern);
}

bool kt_matcher_prepare(struct kt_matcher *matcher)
{
    if (!matcher->state)
        matcher->state = pcre2_match_data_create(1, NULL);
    return matcher->state;
}

bool kt_pattern_matches(const struct kt_pattern *pattern, struct kt_span text, struct kt_matcher *matcher)
{
    const pcre2_code *code = (const pcre2_code *)pattern;
    int result = PCRE2_ERROR_NOMEMORY;
    if (kt_matcher_prepare(matcher))
        result = pcre2_match(code, (PCRE2_SPTR)text.data, text.size, 0, 0, matcher->state, NULL);
    if (result == PCRE2_ERROR_JIT_STACKLIMIT)
        result = pcre2_match(code, (PCRE2_SPTR)text.data, text.size, 0, PCRE2_NO_JIT, matcher->state, NULL);
    matcher->lacked_memory |= result == PCRE2_ERROR_NOMEMORY;
    matcher->gave_up |= result < 0 && result != PCRE2_ERROR_NOMATCH && result != PCRE2_ERROR_NOMEMORY;
    return result >= 0;
}

void kt_matcher_free(struct kt_matcher *matcher)
{
    pcre2_match_data_free(matcher->state);
    matcher->state = NULL;
}
