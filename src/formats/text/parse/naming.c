#include "formats/text/parse/naming.h"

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
    name_system_call(enters ? "sys_enter_" : "sys_exit_", call, naming);
    return true;
}

void kt_name_event(struct kt_span body, struct kt_naming *naming)
{
    struct kt_span rest = body;
    uint64_t difference;
    /* From trace-cmd's --ts-diff. Its first line has only the spaces. */
    if (!(kt_consume(&rest, "(+") && kt_consume_number(&rest, &difference) && kt_consume(&rest, ")")))
        rest = body;
    size_t own_start = (size_t)(rest.data - body.data);
    kt_consume_spaces(&rest);
    naming->skip = (size_t)(rest.data - body.data);
    naming->is_self_named = naming->is_guess = false;
    naming->by_start = !naming->skip;
    if (name_by_start(rest, naming))
        return;
    naming->by_start = false;
    naming->skip = own_start;
    const char *name = kt_template_identify(rest);
    naming->is_guess = !name;
    /* The function tracer can be told to leave out the caller. */
    name_as(name ? name : parse_word(&rest).size && !kt_span_trim(rest).size ? "function" : "print", naming);
}
