/* The routes about single events. */
#include "base/text/digits.h"
#include "base/text/escape.h"
#include "base/text/json.h"
#include "base/text/pattern.h"
#include "engine/query/cursor.h"
#include "model/facts/values.h"
#include "model/value_json.h"
#include "output/report.h"
#include "viewer/serve/request.h"

#include <inttypes.h>

#define COUNT_LIMIT 1000
#define ROW_TEXT_LIMIT 1000
#define DETAIL_TEXT_LIMIT (64 * KT_KIB)
#define COPY_LIMIT 10000
#define NAMES_CACHED 256
#define MISSES_SEARCH 1

/* A mistake in a filter is this route's answer, and no failure. */
kt_error *kt_route_check(struct kt_api_call *call)
{
    KT_TRY(kt_api_select(call, false));
    kt_error *error = kt_api_open_cursor(call);
    kt_put_text(&call->out, "{\"refusal\":");
    kt_put_json_text(&call->out, error ? kt_error_message(error) : NULL);
    kt_put_char(&call->out, '}');
    kt_error_free(error);
    return NULL;
}

static void put_event_text(struct kt_buffer *out, const kt_event *event, size_t limit)
{
    struct kt_buffer *text = &event->scratch->text;
    text->size = 0;
    if (event->type)
        kt_event_put_text(event, text);
    else if (event->gap->damage)
        kt_put_text(text, event->gap->damage);
    else if (event->gap->lost < 0)
        kt_put_text(text, "an unknown number of events were lost");
    else
        kt_put_format(text, "%" PRId64 " events were lost", event->gap->lost);
    if (text->size > limit) {
        text->size = limit;
        kt_put_text(text, "…");
    }
    kt_escape_controls(text, 0);
    /* A row of the table is one line. */
    for (size_t i = 0; limit == ROW_TEXT_LIMIT && i < text->size; i++)
        text->data[i] = (char)(text->data[i] == '\n' ? ' ' : text->data[i]);
    kt_put_text(out, ",\"text\":");
    kt_put_json_string(out, kt_span_trim(kt_buffer_since(text, 0)));
}

/* With no closing brace. */
static void put_event(struct kt_buffer *out, const kt_event *event, size_t text_limit)
{
    kt_put_format(out, "{\"ref\":\"%" PRIu64 "\",\"ts\":%" PRId64 ",\"source\":%u,\"cpu\":%d,\"pid\":%d",
                  event->ref, event->time, event->stream->source->index, event->stream->cpu,
                  event->type ? event->pid : -1);
    kt_put_json_member(out, "comm", event->type ? event->task : NULL);
    kt_put_json_member(out, "event", event->type ? event->type->name : NULL);
    put_event_text(out, event, text_limit);
    out->failed |= kt_scratch_failed(event->scratch) || event->stream->source->notices->lacked_memory;
}

/* To before the time `at` or the event `ref`, or to after the event `after`. */
static kt_error *seek(struct kt_api_call *call)
{
    const kt_event *event;
    uint64_t ref;
    int64_t time;
    if (kt_api_text(call, "at")) {
        KT_TRY(kt_api_time(call, "at", &time));
        return kt_cursor_seek_time(call->cursor, time);
    }
    bool is_after = kt_api_text(call, "after");
    KT_TRY(kt_api_ref(call, is_after ? "after" : "ref", &ref));
    KT_TRY(kt_cursor_fetch(call->cursor, ref, &event));
    call->cursor->position.ref -= !is_after;
    return NULL;
}

/* A search looks at an event's name, its task's, and its text. Other threads test the text, and leave a mark.
 */
struct search {
    struct kt_pattern *pattern; /* NULL if there is no search */
    struct kt_matcher matcher;
    struct tested_name {
        const char *name;
        bool matches;
    } names[NAMES_CACHED];
};

/* Opens the cursor too. Close the search after an error too. */
static kt_error *open_search(struct kt_api_call *call, struct search *search)
{
    const char *text = kt_api_text(call, "search");
    KT_TRY(kt_api_select(call, false));
    KT_TRY(kt_api_open_cursor(call));
    if (!text || !*text)
        return NULL;
    KT_TRY(kt_pattern_compile(kt_span_of(text), KT_SYNTAX_PERL, &search->pattern));
    return kt_view_add(call->view, (struct kt_filter){KT_FILTER_GREP, text, MISSES_SEARCH});
}

static void close_search(struct search *search)
{
    kt_pattern_free(search->pattern);
    kt_matcher_free(&search->matcher);
}

/* Of a name that lasts as long as the trace. */
static bool name_matches(struct search *search, const char *name)
{
    struct tested_name *tested = &search->names[(kt_hash64((uintptr_t)name) >> 32) % NAMES_CACHED];
    if (tested->name != name)
        *tested = (struct tested_name){
            name, name && kt_pattern_matches(search->pattern, kt_span_of(name), &search->matcher)};
    return tested->matches;
}

static bool matches(struct search *search, const kt_event *event)
{
    return search->pattern && event->type &&
           (!(event->marks & MISSES_SEARCH) || name_matches(search, event->type->name) ||
            name_matches(search, event->task));
}

/* Going back, the rows are written last first, so `starts` says where each is. */
static kt_error *put_rows(struct kt_api_call *call, struct search *search, struct kt_buffer *rows,
                          size_t *starts, size_t *count)
{
    bool is_back = kt_api_text(call, "back"), only_matches = kt_api_text(call, "matching");
    uint64_t number = 0;
    size_t wanted = *count;
    *count = 0;
    KT_TRY(open_search(call, search));
    KT_TRY(seek(call));
    bool is_numbered = !call->filters.count && !only_matches;
    KT_TRY(is_numbered ? kt_cursor_number(call->cursor, &number) : NULL);
    while (*count < wanted) {
        const kt_event *event;
        KT_TRY((is_back ? kt_cursor_previous : kt_cursor_next)(call->cursor, &event));
        if (!event)
            break;
        bool is_match = matches(search, event);
        if (only_matches && !is_match)
            continue;
        put_event(rows, event, ROW_TEXT_LIMIT);
        kt_put_text(rows, is_match ? ",\"match\":true,\"number\":" : ",\"number\":");
        if (is_numbered && event->type)
            kt_put_unsigned(rows, is_back ? --number : number++);
        else
            kt_put_text(rows, "null");
        kt_put_char(rows, '}');
        starts[++*count] = rows->size;
    }
    KT_NEED(!rows->failed);
    return NULL;
}

kt_error *kt_route_events(struct kt_api_call *call)
{
    int64_t wanted;
    KT_TRY(kt_api_integer(call, "count", 1, COUNT_LIMIT, &wanted));
    size_t count = (size_t)wanted, *starts = KT_NEW(&call->arena, size_t, count + 1);
    struct kt_buffer rows = {0};
    struct search search = {0};
    KT_NEED(starts);
    kt_error *error = put_rows(call, &search, &rows, starts, &count);
    kt_put_text(&call->out, "{\"events\":[");
    for (size_t i = 0; !error && i < count; i++) {
        size_t row = kt_api_text(call, "back") ? count - 1 - i : i;
        kt_put_json_comma(&call->out);
        kt_put(&call->out, rows.data + starts[row], starts[row + 1] - starts[row]);
    }
    kt_put_text(&call->out, "]}");
    kt_buffer_free(&rows);
    close_search(&search);
    return error;
}

static kt_error *count_rows(struct kt_api_call *call, struct search *search, uint64_t *rows, uint64_t *found)
{
    KT_TRY(open_search(call, search));
    if (!search->pattern) {
        struct kt_results results = {0};
        struct kt_query query = kt_api_query(call);
        kt_error *error =
            kt_results_open(&results, call->viewer->trace, &query) ?: kt_count_results(&results, rows);
        kt_results_close(&results);
        return error;
    }
    for (const kt_event *event;; *rows += !!event->type, *found += matches(search, event)) {
        KT_TRY(kt_cursor_next(call->cursor, &event));
        if (!event)
            return NULL;
    }
}

kt_error *kt_route_count(struct kt_api_call *call)
{
    struct search search = {0};
    uint64_t rows = 0, found = 0;
    kt_error *error = count_rows(call, &search, &rows, &found);
    kt_put_format(&call->out, "{\"events\":%" PRIu64 ",\"matches\":%" PRIu64 "}", rows, found);
    close_search(&search);
    return error;
}

static kt_error *keep_text(struct kt_span text, void *lines)
{
    kt_put_span(lines, text);
    return NULL;
}

static kt_error *report_rows(struct kt_api_call *call, struct kt_results *results, struct kt_buffer *lines)
{
    kt_trace *trace = call->viewer->trace;
    const kt_event *event;
    uint64_t ref;
    int64_t count;
    KT_TRY(kt_api_ref(call, "ref", &ref));
    KT_TRY(kt_api_integer(call, "count", 1, COPY_LIMIT, &count));
    KT_TRY(kt_api_select(call, false));
    KT_TRY(kt_api_open_cursor(call));
    KT_TRY(kt_cursor_fetch(call->cursor, ref, &event));
    struct kt_position start = {call->cursor->position.key, ref};
    struct kt_query query = kt_api_query(call);
    query.limit = (uint64_t)count;
    KT_TRY(kt_results_open(results, trace, &query));
    results->start = &start;
    return kt_report(results,
                     (struct kt_line_options){.style = kt_default_style(trace->sources, trace->source_count)},
                     keep_text, lines);
}

kt_error *kt_route_report(struct kt_api_call *call)
{
    struct kt_results results = {0};
    struct kt_buffer lines = {0};
    kt_error *error = report_rows(call, &results, &lines);
    struct kt_span text = kt_buffer_since(&lines, 0);
    while (kt_span_starts(text, "cpus="))
        kt_span_cut(&text, '\n');
    kt_put_text(&call->out, "{\"text\":");
    kt_put_json_string(&call->out, text);
    kt_put_char(&call->out, '}');
    call->out.failed |= lines.failed;
    kt_buffer_free(&lines);
    kt_results_close(&results);
    return error;
}

static void put_symbol(struct kt_buffer *out, const kt_event *event, uint64_t address)
{
    const struct kt_dialect *dialect = event->type->source->dialect;
    struct kt_symbol symbol;
    if (address > UINT16_MAX && dialect->find_symbol &&
        dialect->find_symbol(event->type->source, address, &symbol)) {
        kt_put_span(out, symbol.name);
        if (symbol.offset)
            kt_put_format(out, "+0x%" PRIx64, symbol.offset);
    }
}

static void ignore_label(const char *label, void *data)
{
    (void)label, (void)data;
}

/* What the tracer would print in place of a number: an enumeration's words, or a function. */
static void put_meaning(struct kt_buffer *out, const kt_event *event, const kt_field *field,
                        const kt_value *value)
{
    const struct kt_dialect *dialect = event->type->source->dialect;
    const char *label;
    if (field == event->type->fact.fields[KT_FRAMES] && event->type->fact.kind != KT_FACT_SAMPLE) {
        kt_fact_put_frames(event, out);
        return;
    }
    for (size_t i = 0; (label = kt_value_label(value, i)); i++)
        kt_put_format(out, "%s%s", i ? ", " : "", label);
    if (!kt_field_is_integer(field) || out->size)
        return;
    if (dialect->list_labels && dialect->list_labels(field, ignore_label, NULL))
        dialect->put_label(event, field, out);
    else if (value->kind == KT_UNSIGNED &&
             (value->as.u >> 63 || field == event->type->fact.fields[KT_FUNCTION]))
        put_symbol(out, event, value->as.u);
}

static void put_field(struct kt_buffer *out, const kt_event *event, const kt_field *field)
{
    struct kt_buffer text = {0};
    kt_value value = kt_event_value(event, field);
    if (value.kind == KT_STRING)
        kt_put_one_line(&text, (struct kt_span){value.data, KT_MIN(value.size, DETAIL_TEXT_LIMIT)});
    else
        kt_put_json_value(&value, &text);
    if (value.kind == KT_UNSIGNED && value.as.u > UINT32_MAX)
        kt_put_format(&text, " (0x%" PRIx64 ")", value.as.u);
    text.size = KT_MIN(text.size, DETAIL_TEXT_LIMIT);
    kt_put_json_comma(out);
    kt_put_format(out, "{\"numeric\":%s", kt_field_is_numeric(field) ? "true" : "false");
    kt_put_json_member(out, "name", field->name);
    kt_put_json_member(out, "text", kt_buffer_text(&text));
    text.size = 0;
    put_meaning(&text, event, field, &value);
    text.size = KT_MIN(text.size, DETAIL_TEXT_LIMIT);
    kt_escape_controls(&text, 0);
    kt_put_json_member(out, "meaning", text.size ? kt_buffer_text(&text) : NULL);
    kt_put_char(out, '}');
    out->failed |= text.failed;
    kt_buffer_free(&text);
}

kt_error *kt_route_event(struct kt_api_call *call)
{
    const kt_event *event;
    uint64_t ref;
    KT_TRY(kt_api_ref(call, "ref", &ref));
    KT_TRY(kt_api_open_cursor(call));
    KT_TRY(kt_cursor_fetch(call->cursor, ref, &event));
    const kt_type *type = event->type;
    put_event(&call->out, event, DETAIL_TEXT_LIMIT);
    kt_put_json_member(&call->out, "system", type ? type->system : NULL);
    kt_put_json_member(&call->out, "buffer",
                       kt_trace_buffer(call->viewer->trace, kt_event_buffer(event))->name);
    kt_put_text(&call->out, ",\"fields\":[");
    for (size_t i = 0; type && i < type->field_count; i++)
        if (kt_field_is_shown(type, i))
            put_field(&call->out, event, &type->fields[i]);
    kt_put_text(&call->out, "]}");
    return NULL;
}
