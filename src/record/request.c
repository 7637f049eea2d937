#include "record/request.h"

#include "formats/journal/frame.h"

#include <limits.h>

static kt_error *check_instance(const struct kt_request *request, const char *name)
{
    if (!*name || *name == '.' || strlen(name) > NAME_MAX || strpbrk(name, "/\n"))
        return kt_fail(KT_BAD_USAGE, "'%s' cannot be the name of an instance", name);
    for (unsigned buffer = 1; buffer <= request->instances; buffer++)
        if (strcmp(kt_wished(request, buffer, KT_WISH_INSTANCE), name) == 0)
            return kt_fail(KT_BAD_USAGE, "the instance '%s' is named twice", name);
    if (request->instances + 1 >= KT_JOURNAL_BUFFER_LIMIT)
        return kt_fail(KT_BAD_USAGE, "a recording has at most %d instances", KT_JOURNAL_BUFFER_LIMIT - 1);
    return NULL;
}

static bool takes_filter(const struct kt_request *request)
{
    enum kt_wish_kind last =
        request->wishes.count ? request->wishes.items[request->wishes.count - 1].kind : KT_WISH_TRACER;
    return last == KT_WISH_EVENTS || last == KT_WISH_NOT_EVENTS || last == KT_WISH_PROBE ||
           last == KT_WISH_FILTER;
}

kt_error *kt_request_add(struct kt_request *request, enum kt_wish_kind kind, const char *text)
{
    if (kind == KT_WISH_INSTANCE)
        KT_TRY(check_instance(request, text));
    if (kind == KT_WISH_FILTER && !takes_filter(request))
        return kt_fail(KT_BAD_USAGE, "-f must come straight after the -e or --probe that it filters");
    KT_NEED(KT_RESERVE(&request->wishes, request->wishes.count + 1));
    request->instances += kind == KT_WISH_INSTANCE;
    request->wishes.items[request->wishes.count++] = (struct kt_wish){kind, text, request->instances};
    return NULL;
}

static bool makes_events(const struct kt_request *request, unsigned buffer)
{
    for (size_t i = 0; i < request->wishes.count; i++)
        if (request->wishes.items[i].buffer == buffer && request->wishes.items[i].kind < KT_WISH_NOT_EVENTS)
            return true;
    return false;
}

void kt_request_settle(struct kt_request *request)
{
    bool is_one = request->instances == 1 && !(makes_events(request, 0) && makes_events(request, 1));
    for (size_t i = 0; is_one && i < request->wishes.count; i++)
        request->wishes.items[i].buffer = 1;
}

bool kt_request_uses_own_buffer(const struct kt_request *request)
{
    return !request->instances || makes_events(request, 0);
}

const struct kt_wish *kt_next_wish(const struct kt_request *request, unsigned buffer, enum kt_wish_kind kind,
                                   const struct kt_wish *after)
{
    bool is_shared = kind >= KT_WISH_PIDS;
    for (size_t i = after ? (size_t)(after - request->wishes.items) + 1 : 0; i < request->wishes.count; i++) {
        const struct kt_wish *wish = &request->wishes.items[i];
        if (wish->kind == kind && (wish->buffer == buffer || (is_shared && !wish->buffer)))
            return wish;
    }
    return NULL;
}

const char *kt_wished(const struct kt_request *request, unsigned buffer, enum kt_wish_kind kind)
{
    const char *text = NULL;
    for (const struct kt_wish *wish = NULL; (wish = kt_next_wish(request, buffer, kind, wish));)
        text = wish->text;
    return text;
}

const char *kt_wished_tracer(const struct kt_request *request, unsigned buffer)
{
    const char *named = kt_wished(request, buffer, KT_WISH_TRACER);
    if (named)
        return named;
    if (kt_wished(request, buffer, KT_WISH_GRAPH_ROOTS))
        return "function_graph";
    return kt_wished(request, buffer, KT_WISH_FUNCTIONS) || kt_wished(request, buffer, KT_WISH_NOT_FUNCTIONS)
               ? "function"
               : "nop";
}
