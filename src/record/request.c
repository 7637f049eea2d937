#include "record/request.h"

#include "formats/journal/frame.h"

#include <limits.h>

static kt_error *check_instance(const struct kt_request *request, const char *name)
{
    if (!*name || *name == '.' || strlen(name) > NAME_MAX || strpbrk(name, "/\n"))
        return kt_fail(KT_BAD_USAGE, "'%s' cannot be the name of an instance", name);
    for (unsigned buffer = 1; buffer <= request->instances; buffer++)
        if (strcmp(kt_option_value(request, buffer, KT_OPTION_INSTANCE), name) == 0)
            return kt_fail(KT_BAD_USAGE, "the instance '%s' is named twice", name);
    if (request->instances + 1 >= KT_JOURNAL_BUFFER_LIMIT)
        return kt_fail(KT_BAD_USAGE, "a recording has at most %d instances", KT_JOURNAL_BUFFER_LIMIT - 1);
    return NULL;
}

static bool takes_filter(const struct kt_request *request)
{
    enum kt_record_option_kind last =
        request->options.count ? request->options.items[request->options.count - 1].kind : KT_OPTION_TRACER;
    return last == KT_OPTION_EVENTS || last == KT_OPTION_NOT_EVENTS || last == KT_OPTION_PROBE ||
           last == KT_OPTION_FILTER || last == KT_OPTION_TRIGGER;
}

kt_error *kt_request_add(struct kt_request *request, enum kt_record_option_kind kind, const char *text)
{
    if (kind == KT_OPTION_INSTANCE)
        KT_TRY(check_instance(request, text));
    if (kind == KT_OPTION_FILTER && !takes_filter(request))
        return kt_fail(KT_BAD_USAGE, "-f must come straight after the -e or --probe that it filters");
    if (kind == KT_OPTION_TRIGGER && !takes_filter(request))
        return kt_fail(KT_BAD_USAGE, "-R must come straight after the -e or --probe that fires it");
    KT_NEED(KT_RESERVE(&request->options, request->options.count + 1));
    request->instances += kind == KT_OPTION_INSTANCE;
    request->options.items[request->options.count++] =
        (struct kt_record_option){kind, text, request->instances};
    return NULL;
}

static bool makes_events(const struct kt_request *request, unsigned buffer)
{
    for (size_t i = 0; i < request->options.count; i++)
        if (request->options.items[i].buffer == buffer &&
            request->options.items[i].kind < KT_OPTION_NOT_EVENTS)
            return true;
    return false;
}

void kt_request_settle(struct kt_request *request)
{
    bool is_one = request->instances == 1 && !(makes_events(request, 0) && makes_events(request, 1));
    for (size_t i = 0; is_one && i < request->options.count; i++)
        request->options.items[i].buffer = 1;
}

static kt_error *add_for(struct kt_request *request, unsigned buffer, enum kt_record_option_kind kind,
                         const char *text)
{
    KT_NEED(KT_PUSH(&request->options, (struct kt_record_option){kind, text, buffer}));
    return NULL;
}

kt_error *kt_request_user_stacks(struct kt_request *request, int64_t sample_period)
{
    unsigned first = !kt_request_uses_own_buffer(request);
    request->takes_user_stacks = true;
    request->sample_period = sample_period;
    KT_TRY(add_for(request, first, KT_OPTION_PRESET, KT_STACKS_PRESET));
    if (kt_option_value(request, first, KT_OPTION_CLOCK))
        return NULL;
    /* It holds for every buffer. As the first option, it gives way to an instance's own. */
    KT_TRY(add_for(request, 0, KT_OPTION_CLOCK, "mono"));
    struct kt_record_option *options = request->options.items, clock = options[request->options.count - 1];
    memmove(options + 1, options, (request->options.count - 1) * sizeof(*options));
    options[0] = clock;
    return NULL;
}

bool kt_request_uses_own_buffer(const struct kt_request *request)
{
    return !request->instances || makes_events(request, 0);
}

const struct kt_record_option *kt_next_option(const struct kt_request *request, unsigned buffer,
                                              enum kt_record_option_kind kind,
                                              const struct kt_record_option *after)
{
    bool is_shared = kind >= KT_OPTION_PIDS;
    for (size_t i = after ? (size_t)(after - request->options.items) + 1 : 0; i < request->options.count;
         i++) {
        const struct kt_record_option *option = &request->options.items[i];
        if (option->kind == kind && (option->buffer == buffer || (is_shared && !option->buffer)))
            return option;
    }
    return NULL;
}

const char *kt_option_value(const struct kt_request *request, unsigned buffer,
                            enum kt_record_option_kind kind)
{
    const char *text = NULL;
    for (const struct kt_record_option *option = NULL;
         (option = kt_next_option(request, buffer, kind, option));)
        text = option->text;
    return text;
}

const char *kt_requested_tracer(const struct kt_request *request, unsigned buffer)
{
    const char *named = kt_option_value(request, buffer, KT_OPTION_TRACER);
    if (named)
        return named;
    if (kt_option_value(request, buffer, KT_OPTION_GRAPH_ROOTS))
        return "function_graph";
    return kt_option_value(request, buffer, KT_OPTION_FUNCTIONS) ||
                   kt_option_value(request, buffer, KT_OPTION_NOT_FUNCTIONS)
               ? "function"
               : "nop";
}
