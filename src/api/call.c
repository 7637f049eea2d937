#include "api/result.h"
#include "base/text/amounts.h"
#include "engine/query/view.h"

static kt_error *copy_filters(struct kt_public_call *call, const kt_view *view)
{
    struct kt_filter *filters = KT_NEW(&call->arena, struct kt_filter, view->filters.count + 1);
    KT_NEED(call->query.filters = filters);
    for (size_t i = 0; i < view->filters.count; i++) {
        struct kt_filter filter = view->filters.items[i];
        if (filter.mark)
            continue;
        KT_NEED(filter.text = kt_arena_text(&call->arena, kt_span_of(filter.text)));
        filters[call->query.filter_count++] = filter;
    }
    return NULL;
}

kt_error *kt_call_init(struct kt_public_call *call, const kt_trace *trace, kt_view *view,
                       const struct kt_setting *settings)
{
    *call = (struct kt_public_call){.query = {.limit = KT_NO_LIMIT, .tail = KT_NO_LIMIT}};
    for (const struct kt_setting *setting = settings; setting && setting->name; setting++) {
        const char *value = setting->value ?: "";
        if (strcmp(setting->name, "limit") == 0)
            KT_TRY(kt_parse_count("--limit", value, 0, INT64_MAX, &call->query.limit));
        else if (strcmp(setting->name, "tail") == 0)
            KT_TRY(kt_parse_count("--tail", value, 0, INT64_MAX, &call->query.tail));
        else
            KT_NEED(KT_PUSH(&call->settings, *setting));
    }
    if (!view)
        return NULL;
    if (view->trace != trace)
        return kt_fail(KT_BAD_USAGE, "the view is of another trace");
    pthread_mutex_lock(&view->lock);
    kt_error *error = copy_filters(call, view);
    pthread_mutex_unlock(&view->lock);
    return error;
}

void kt_call_free(struct kt_public_call *call)
{
    free(call->settings.items);
    kt_arena_free(&call->arena);
}
