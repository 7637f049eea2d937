#include "formats/text/parse/naming.h"

#include "base/text/vector.h"
#include "formats/text/infer/template.h"

static void name_as(const char *name, struct kt_naming *naming)
{
    naming->name = kt_span_of(name);
    naming->is_self_named = true;
}

static void name_system_call(const char *prefix, struct kt_span call, struct kt_naming *naming)
{
    *(char *)mempcpy(stpcpy(naming->room, prefix), call.data, call.size) = '\0';
    name_as(naming->room, naming);
}

/* Where a marker was written: the kernel's function, or its address on kernels that hide those. */
static bool is_marker(struct kt_span word)
{
    return kt_span_starts(word, "tracing_mark_write") || kt_span_is(word, "0") || kt_span_starts(word, "0x");
}

/* A word can be a function's name, with its offset: trace_printk() starts its text with that. */
static struct kt_span parse_word(struct kt_span *rest)
{
    struct kt_span word = {rest->data, 0};
    while (word.size < rest->size &&
           (kt_is_word(rest->data[word.size]) ||
            (word.size && rest->data[word.size] && strchr(".+/-", rest->data[word.size]))))
        word.size++;
    kt_advance(rest, word.size);
    return word;
}

static bool name_by_start(struct kt_span rest, struct kt_naming *naming)
{
    struct kt_span word = parse_word(&rest), call = word;
    if (!word.size || word.size > KT_EVENT_NAME_LIMIT)
        return false;
    naming->word = (struct kt_span){word.data, word.size + 2};
    if (kt_span_starts(rest, ": ") || kt_span_is(rest, ":")) {
        if (is_marker(word)) {
            name_as("print", naming);
        } else {
            naming->skip += word.size + 2;
            naming->name = kt_span_cut(&word, '+');
        }
        return true;
    }
    bool enters = kt_span_starts(rest, "(");
    if (!kt_consume(&call, "sys_") || !call.size || !(enters || kt_span_starts(rest, " -")))
        return false;
    naming->word.size -= enters;
    name_system_call(enters ? "sys_enter_" : "sys_exit_", call, naming);
    return true;
}

static bool are_modifiers(struct kt_span word)
{
    for (size_t i = 0; i < word.size; i++)
        if (!word.data[i] || !strchr("ukhIGHpPSDWebRX", word.data[i]))
            return false;
    return true;
}

/*
 * "system:event: text" is a tracepoint. A sample has its period, and then a name such as "cycles:",
 * "cycles:ppp:" or "cpu_core/cycles/u:". Its text is all of that.
 */
static bool name_perf_event(struct kt_span body, struct kt_naming *naming)
{
    struct kt_span rest = body, period;
    kt_consume_spaces(&rest);
    naming->skip = body.size - rest.size;
    if (kt_span_starts(rest, "PERF_RECORD_")) {
        naming->name = parse_word(&rest);
        naming->system = kt_span_of("perf");
        return naming->is_self_named = naming->name.size <= KT_EVENT_NAME_LIMIT;
    }
    period = rest;
    if (kt_consume_number(&period, &(uint64_t){0}) && (kt_consume_spaces(&period) || !period.size))
        rest = period;
    struct kt_span token = kt_consume_token(&rest), after = token;
    if (token.size && (!kt_consume_suffix(&after, ":") || after.size > KT_EVENT_NAME_LIMIT))
        return false;
    naming->word = (struct kt_span){token.data, token.size + 1};
    struct kt_span first = kt_span_cut(&after, ':'), second = kt_span_cut(&after, ':');
    if (!are_modifiers(second)) {
        naming->system = first;
        naming->name = second;
        naming->skip = (size_t)(rest.data + 1 - body.data);
        return true;
    }
    naming->name = kt_span_cut(&first, '/');
    if (first.size && first.data[0] != '/' && memchr(first.data, '/', first.size)) {
        struct kt_span terms = kt_span_cut(&first, '/'), event = kt_span_cut(&terms, ',');
        naming->name = memchr(event.data, '=', event.size) ? naming->name : event;
    }
    naming->name = naming->name.size ? naming->name : kt_span_of("sample");
    return naming->is_sample = naming->is_self_named = true;
}

bool kt_name_event(const struct kt_text_line *line, struct kt_naming *naming)
{
    struct kt_span body = line->body, rest = body, none = {body.data, 0};
    naming->is_self_named = naming->is_guess = naming->is_sample = false;
    naming->word = naming->system = none;
    if (line->is_perf)
        return name_perf_event(body, naming);
    /* From trace-cmd's --ts-diff. Its first line has only the spaces. */
    if (!(kt_consume(&rest, "(+") && kt_consume_number(&rest, &(uint64_t){0}) && kt_consume(&rest, ")")))
        rest = body;
    size_t own_start = (size_t)(rest.data - body.data);
    kt_consume_spaces(&rest);
    naming->skip = (size_t)(rest.data - body.data);
    bool is_comment = line->role == KT_LINE_COMMENT;
    bool is_call = !is_comment && kt_is_function_call(rest, kt_find_either(false, rest, ' ', '('));
    if (!is_call && name_by_start(rest, naming))
        return true;
    naming->word = none;
    naming->skip = own_start;
    const char *name = is_call ? "function" : kt_template_identify(rest);
    /* Up to Linux 4.12, a BPF program's message has no symbol before its colon. */
    naming->is_guess = !name && !is_comment && !kt_span_starts(rest, ": ");
    /* The function tracer can be told to leave out the caller. */
    bool is_lone_word = !is_comment && parse_word(&rest).size && !kt_span_trim(rest).size;
    name_as(name ? name : is_lone_word ? "function" : "print", naming);
    return true;
}
