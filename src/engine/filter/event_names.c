#include "engine/filter/event_names.h"

#include "base/text/suggest.h"

#include <strings.h>

/* One name: as it is spelt, as a glob, and in a filter also as trace-cmd's regular expression. */
struct name_test {
    struct kt_span text;
    bool as_trace_cmd;
    struct kt_pattern *glob, *regex;
    struct kt_matcher matcher;
};

static bool is_plain(struct kt_span text)
{
    for (size_t i = 0; i < text.size; i++)
        if (!kt_is_word(text.data[i]) && text.data[i] != '-')
            return false;
    return true;
}

static kt_error *prepare(struct name_test *test)
{
    if (is_plain(test->text))
        return NULL;
    KT_TRY(kt_pattern_compile(test->text, KT_SYNTAX_GLOB, &test->glob));
    return test->as_trace_cmd ? kt_pattern_compile(test->text, KT_SYNTAX_WHOLE_BASIC, &test->regex) : NULL;
}

static void release(struct name_test *test)
{
    kt_pattern_free(test->glob);
    kt_pattern_free(test->regex);
    kt_matcher_free(&test->matcher);
}

static bool fits(struct name_test *test, const char *text)
{
    struct kt_span name = kt_span_of(text ? text : "");
    if (name.size == test->text.size &&
        (test->as_trace_cmd ? strncasecmp : strncmp)(name.data, test->text.data, name.size) == 0)
        return true;
    return (test->glob && kt_pattern_matches(test->glob, name, &test->matcher)) ||
           (test->regex && kt_pattern_matches(test->regex, name, &test->matcher));
}

static kt_error *fail_unknown(const kt_trace *trace, struct name_test *system, const struct name_test *name)
{
    struct kt_suggestion event = {name->text, NULL, 0}, group = {system->text, NULL, 0};
    for (size_t id = 0; id < trace->type_count; id++) {
        const kt_type *type = kt_trace_type(trace, id);
        if (!system->text.data || fits(system, type->system))
            kt_suggest(&event, type->name);
        if (type->system)
            kt_suggest(system->text.data ? &group : &event, type->system);
    }
    return event.best ? kt_fail_unknown(&event, "event") : kt_fail_unknown(&group, "event system");
}

static kt_error *mark_fitting(const kt_trace *trace, struct name_test *system, struct name_test *name,
                              bool *named)
{
    KT_TRY(prepare(system));
    KT_TRY(prepare(name));
    bool found = false;
    /* A name alone is a system's too: always to trace-cmd, and to us if it is no event's. */
    for (int as_system = 0; as_system < (system->text.data ? 1 : 2) && (!found || name->as_trace_cmd);
         as_system++) {
        for (size_t id = 0; id < trace->type_count; id++) {
            const kt_type *type = kt_trace_type(trace, id);
            if ((!system->text.data || fits(system, type->system)) &&
                fits(name, as_system ? type->system : type->name))
                found = named[id] = true;
        }
    }
    KT_NEED(!system->matcher.lacked_memory && !name->matcher.lacked_memory);
    if (system->matcher.gave_up || name->matcher.gave_up)
        return kt_fail(KT_BAD_USAGE, "a pattern is too costly to try on the events' names");
    return found ? NULL : fail_unknown(trace, system, name);
}

static bool has_type(const kt_trace *trace, struct kt_span name)
{
    for (size_t id = 0; id < trace->type_count; id++)
        if (kt_span_is(name, kt_trace_type(trace, id)->name))
            return true;
    return false;
}

static kt_error *match_one(const kt_trace *trace, struct kt_span text, bool as_trace_cmd, bool *named)
{
    struct name_test system = {.as_trace_cmd = as_trace_cmd},
                     name = {.text = text, .as_trace_cmd = as_trace_cmd};
    size_t split = 0;
    while (split < text.size && text.data[split] != ':' && text.data[split] != '/')
        split++;
    if (split < text.size) {
        system.text = (struct kt_span){text.data, split};
        name.text = kt_span_from(text, split + 1);
    }
    const char *alias = kt_fact_alias(name.text);
    if (alias && !has_type(trace, name.text))
        name.text = kt_span_of(alias);
    if (!name.text.size)
        return kt_fail(KT_BAD_USAGE, "an event's name is missing");
    kt_error *error = mark_fitting(trace, &system, &name, named);
    release(&system);
    release(&name);
    return error;
}

static kt_error *match_list(const kt_trace *trace, struct kt_span list, bool as_trace_cmd, bool *named)
{
    do
        KT_TRY(match_one(trace, kt_span_trim(kt_span_cut(&list, ',')), as_trace_cmd, named));
    while (list.size);
    return NULL;
}

kt_error *kt_match_events(const kt_trace *trace, const char *text, bool *named)
{
    return match_list(trace, kt_span_of(text), false, named);
}

static bool has_any(struct kt_span text, const char *characters)
{
    for (size_t i = 0; i < text.size; i++)
        if (strchr(characters, text.data[i]))
            return true;
    return false;
}

kt_error *kt_match_filter_events(const kt_trace *trace, struct kt_span text, bool *named,
                                 struct kt_span *expression)
{
    static const char of_expressions[] = "=<>!&~\"'(";
    struct kt_span rest = text, events = kt_span_cut(&rest, ':');
    if (events.size == text.size && has_any(events, "=<>&~"))
        return kt_fail(
            KT_BAD_USAGE,
            "a filter names its events first, as in 'sched_switch: prev_pid == 1'; '*' names them all");
    /* A name directly after the colon makes that the one in `system:name`. */
    while (rest.size && !kt_is_space(rest.data[0])) {
        struct kt_span after = rest, piece = kt_span_cut(&after, ':');
        if (has_any(piece, of_expressions))
            break;
        events.size = (size_t)(piece.data + piece.size - text.data);
        rest = after;
    }
    *expression = events.size < text.size ? rest : (struct kt_span){0};
    return match_list(trace, events, true, named);
}
