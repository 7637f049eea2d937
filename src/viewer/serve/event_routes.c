/* The routes about event types, tasks and single events. */
#include "base/text/digits.h"
#include "base/text/escape.h"
#include "base/text/json.h"
#include "engine/query/cursor.h"
#include "model/value_json.h"
#include "viewer/serve/request.h"

#include <inttypes.h>

#define COUNT_LIMIT 1000
#define ROW_TEXT_LIMIT 1000
#define DETAIL_TEXT_LIMIT (64 * KT_KIB)
#define TASK_LIMIT 100000

static bool is_numeric(const kt_field *field)
{
    return kt_field_is_integer(field) || field->kind == KT_REAL;
}

static bool is_shown(const kt_type *type, size_t field)
{
    return field >= type->common_count || type->fields[field].is_context;
}

static kt_error *put_type(struct kt_buffer *out, const kt_type *type, uint64_t events)
{
    KT_NEED(kt_type_load(type));
    kt_put_json_comma(out);
    kt_put_format(out, "{\"source\":%u,\"events\":%" PRIu64, type->source->index, events);
    kt_put_json_member(out, "name", type->name);
    kt_put_json_member(out, "system", type->system);
    kt_put_text(out, ",\"fields\":[");
    for (size_t i = 0; i < type->field_count; i++) {
        if (!is_shown(type, i))
            continue;
        kt_put_json_comma(out);
        kt_put_format(out, "{\"numeric\":%s", is_numeric(&type->fields[i]) ? "true" : "false");
        kt_put_json_member(out, "name", type->fields[i].name);
        kt_put_char(out, '}');
    }
    kt_put_text(out, "]}");
    return NULL;
}

kt_error *kt_route_catalogue(struct kt_call *call)
{
    const struct kt_summary *totals = &call->viewer->totals;
    struct kt_buffer *out = &call->out;
    kt_put_text(out, "{\"types\":[");
    for (const struct kt_tally *tally = totals->tallies; tally < totals->tallies + totals->count; tally++)
        for (size_t i = 0; i < tally->source->type_count; i++)
            if (tally->by_type[i])
                KT_TRY(put_type(out, &tally->source->types[i], tally->by_type[i]));
    kt_put_text(out, "],\"tasks\":[");
    for (const struct kt_tally *tally = totals->tallies; tally < totals->tallies + totals->count; tally++) {
        for (size_t i = 0; i < KT_MIN(tally->tasks.count, TASK_LIMIT); i++) {
            const struct kt_task_tally *task = &tally->tasks.items[i];
            kt_put_json_comma(out);
            kt_put_format(out, "{\"source\":%u,\"pid\":%d,\"events\":%" PRIu64, tally->source->index,
                          task->pid, task->events);
            kt_put_json_member(out, "comm", task->name);
            kt_put_char(out, '}');
        }
    }
    kt_put_text(out, "]}");
    return NULL;
}

/* A mistake in a filter is this route's answer, and no failure. */
kt_error *kt_route_check(struct kt_call *call)
{
    KT_TRY(kt_call_select(call, false));
    kt_error *error = kt_call_open_cursor(call);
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
static kt_error *seek(struct kt_call *call)
{
    const kt_event *event;
    uint64_t ref;
    int64_t time;
    if (kt_call_text(call, "at")) {
        KT_TRY(kt_call_time(call, "at", &time));
        return kt_cursor_seek_time(call->cursor, time);
    }
    bool is_after = kt_call_text(call, "after");
    KT_TRY(kt_call_ref(call, is_after ? "after" : "ref", &ref));
    KT_TRY(kt_cursor_fetch(call->cursor, ref, &event));
    call->cursor->position.ref -= !is_after;
    return NULL;
}

/* Going back, the rows are written last first, so `starts` says where each is. */
static kt_error *put_rows(struct kt_call *call, struct kt_buffer *rows, size_t *starts, size_t *count)
{
    bool is_back = kt_call_text(call, "back"), is_numbered = !call->filters.count;
    uint64_t number = 0;
    size_t wanted = *count;
    if (is_numbered)
        KT_TRY(kt_cursor_number(call->cursor, &number));
    for (*count = 0; *count < wanted; starts[++*count] = rows->size) {
        const kt_event *event;
        KT_TRY((is_back ? kt_cursor_previous : kt_cursor_next)(call->cursor, &event));
        if (!event)
            break;
        put_event(rows, event, ROW_TEXT_LIMIT);
        kt_put_text(rows, ",\"number\":");
        if (is_numbered && event->type)
            kt_put_unsigned(rows, is_back ? --number : number++);
        else
            kt_put_text(rows, "null");
        kt_put_char(rows, '}');
    }
    KT_NEED(!rows->failed);
    return NULL;
}

kt_error *kt_route_events(struct kt_call *call)
{
    int64_t wanted;
    KT_TRY(kt_call_integer(call, "count", 1, COUNT_LIMIT, &wanted));
    KT_TRY(kt_call_select(call, false));
    KT_TRY(kt_call_open_cursor(call));
    KT_TRY(seek(call));
    size_t count = (size_t)wanted, *starts = KT_NEW(&call->arena, size_t, count + 1);
    struct kt_buffer rows = {0};
    KT_NEED(starts);
    kt_error *error = put_rows(call, &rows, starts, &count);
    kt_put_text(&call->out, "{\"events\":[");
    for (size_t i = 0; !error && i < count; i++) {
        size_t row = kt_call_text(call, "back") ? count - 1 - i : i;
        kt_put_json_comma(&call->out);
        kt_put(&call->out, rows.data + starts[row], starts[row + 1] - starts[row]);
    }
    kt_put_text(&call->out, "]}");
    kt_buffer_free(&rows);
    return error;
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
    kt_put_format(out, "{\"numeric\":%s", is_numeric(field) ? "true" : "false");
    kt_put_json_member(out, "name", field->name);
    kt_put_json_member(out, "text", kt_buffer_text(&text));
    kt_put_char(out, '}');
    out->failed |= text.failed;
    kt_buffer_free(&text);
}

kt_error *kt_route_event(struct kt_call *call)
{
    const kt_event *event;
    uint64_t ref;
    KT_TRY(kt_call_ref(call, "ref", &ref));
    KT_TRY(kt_call_open_cursor(call));
    KT_TRY(kt_cursor_fetch(call->cursor, ref, &event));
    const kt_type *type = event->type;
    put_event(&call->out, event, DETAIL_TEXT_LIMIT);
    kt_put_json_member(&call->out, "system", type ? type->system : NULL);
    kt_put_json_member(&call->out, "buffer",
                       kt_trace_buffer(call->viewer->trace, kt_event_buffer(event))->name);
    kt_put_text(&call->out, ",\"fields\":[");
    for (size_t i = 0; type && i < type->field_count; i++)
        if (is_shown(type, i))
            put_field(&call->out, event, &type->fields[i]);
    kt_put_text(&call->out, "]}");
    return NULL;
}
