#include "viewer/serve/request.h"

#include "analysis/analysis.h"

#include <inttypes.h>

#define ROW_LIMIT 20000

const char *kt_api_text(const struct kt_api_call *call, const char *key)
{
    for (size_t i = 0; i < call->parameter_count; i++)
        if (strcmp(call->parameters[i].key, key) == 0)
            return call->parameters[i].value;
    return NULL;
}

static bool parse_digits(struct kt_span text, uint64_t *value)
{
    return kt_span_parse_digits(&text, 10, value) && !text.size;
}

kt_error *kt_api_integer(const struct kt_api_call *call, const char *key, int64_t least, int64_t most,
                         int64_t *value)
{
    const char *text = kt_api_text(call, key);
    bool is_negative = text && text[0] == '-';
    uint64_t size = 0;
    bool is_number = text && parse_digits(kt_span_of(text + is_negative), &size) && size <= INT64_MAX;
    *value = (int64_t)(is_negative ? -size : size);
    if (is_number && *value >= least && *value <= most)
        return NULL;
    return kt_fail(KT_BAD_USAGE, "'%s' must be a whole number from %" PRId64 " to %" PRId64, key, least,
                   most);
}

kt_error *kt_api_machine(const struct kt_api_call *call, const struct kt_machine **machine)
{
    int64_t source;
    *machine = NULL;
    if (!kt_api_text(call, "source"))
        return NULL;
    KT_TRY(kt_api_integer(call, "source", 0, (int64_t)call->viewer->trace->source_count - 1, &source));
    *machine = call->viewer->subject.machines.of_source[source];
    return NULL;
}

kt_error *kt_api_rows(const struct kt_api_call *call, size_t usual, size_t *rows)
{
    int64_t wanted = (int64_t)usual;
    KT_TRY(kt_api_text(call, "rows") ? kt_api_integer(call, "rows", 1, ROW_LIMIT, &wanted) : NULL);
    *rows = (size_t)wanted;
    return NULL;
}

kt_error *kt_api_time(const struct kt_api_call *call, const char *key, int64_t *time)
{
    return kt_api_integer(call, key, -INT64_MAX, INT64_MAX - 1, time);
}

kt_error *kt_api_ref(const struct kt_api_call *call, const char *key, uint64_t *ref)
{
    const char *text = kt_api_text(call, key);
    return text && parse_digits(kt_span_of(text), ref)
               ? NULL
               : kt_fail(KT_BAD_USAGE, "'%s' must be an event's reference", key);
}

const char *kt_api_time_text(struct kt_api_call *call, int64_t time)
{
    return kt_arena_format(&call->arena, "%" PRId64 "%s", time,
                           kt_trace_counts_ticks(call->viewer->trace) ? "" : "ns");
}

kt_error *kt_api_select(struct kt_api_call *call, bool only_places)
{
    static const struct {
        const char *key;
        kt_filter_kind kind;
        bool is_place;
    } keys[] = {{"e", KT_FILTER_EVENT, false},   {"F", KT_FILTER_EXPRESSION, false},
                {"grep", KT_FILTER_GREP, false}, {"cpu", KT_FILTER_CPU, true},
                {"pid", KT_FILTER_PID, true},    {"from", KT_FILTER_FROM, true},
                {"to", KT_FILTER_TO, true}};
    const struct kt_machine *machine;
    call->filters.count = 0;
    KT_TRY(kt_api_machine(call, &machine));
    for (size_t i = 0; machine && call->viewer->subject.machines.count > 1 && i < machine->sources.count; i++)
        KT_NEED(KT_PUSH(&call->filters,
                        (struct kt_filter){KT_FILTER_BUFFER, machine->sources.items[i]->input.name, 0}));
    for (const struct kt_parameter *given = call->parameters;
         given < call->parameters + call->parameter_count; given++) {
        for (size_t i = 0; i < KT_COUNT(keys); i++) {
            struct kt_filter filter = {keys[i].kind, given->value, 0};
            int64_t time;
            if (strcmp(keys[i].key, given->key) != 0 || (only_places && !keys[i].is_place))
                continue;
            if (filter.kind == KT_FILTER_FROM || filter.kind == KT_FILTER_TO) {
                KT_TRY(kt_api_time(call, given->key, &time));
                filter.text = kt_api_time_text(call, time);
            }
            KT_NEED(filter.text && KT_PUSH(&call->filters, filter));
        }
    }
    return NULL;
}

kt_error *kt_api_open_cursor(struct kt_api_call *call)
{
    KT_TRY(kt_view_create(call->viewer->trace, &call->view));
    for (size_t i = 0; i < call->filters.count; i++)
        KT_TRY(kt_view_add(call->view, call->filters.items[i]));
    return kt_cursor_open(call->viewer->trace, call->view, &call->cursor);
}
