/* The routes that draw on the charts. */
#include "analysis/analysis.h"
#include "base/text/digits.h"
#include "base/text/escape.h"
#include "base/text/json.h"
#include "viewer/serve/request.h"

#include <inttypes.h>

#define TRACK_LIMIT 256
#define STATUS_WAIT_MS 250

const char *const kt_chart_kind_names[KT_CHART_KIND_COUNT] = {
    "events", "cpu",     "irq",    "gaps",  "frequency", "calls", "markers",
    "async",  "counter", "losses", "state", "activity",  "field"};

void kt_put_sources(struct kt_buffer *out, const struct kt_subject *subject)
{
    const kt_trace *trace = subject->trace;
    kt_put_text(out, ",\"sources\":[");
    for (const struct kt_source *source = trace->sources; source < trace->sources + trace->source_count;
         source++) {
        kt_put_json_comma(out);
        kt_put_format(out, "{\"cuts_as\":\"%s\",\"machine\":%u", kt_cuts_as_dat(source) ? "dat" : "ctf",
                      subject->machines.of_source[source->index]->source->index);
        kt_put_json_member(out, "name", source->input.name);
        kt_put_json_member(out, "format", source->format->name);
        kt_put_char(out, '}');
    }
    kt_put_char(out, ']');
}

void kt_put_track_info(struct kt_buffer *out, const struct kt_chart *chart,
                       const struct kt_chart_track *track)
{
    const char *kind = kt_chart_kind_names[kt_key_kind(track->key)];
    unsigned source = kt_key_source(track->key);
    int number = kt_key_number(track->key);
    kt_put_json_comma(out);
    kt_put_format(out,
                  "{\"id\":\"%s:%u:%d\",\"kind\":\"%s\",\"source\":%u,\"number\":%d,\"rows\":%" PRIu64
                  ",\"spans\":%" PRIu64 ",\"first\":%" PRId64 ",\"last\":%" PRId64,
                  kind, source, number, kind, source, number, track->rows, track->spans, track->first,
                  track->last);
    if (kt_key_is_named(track->key)) {
        kt_put_format(out, ",\"process\":%d", chart->named.items[number].process);
        kt_put_json_member(out, "name", chart->captions.texts.items[chart->named.items[number].name]);
    }
    kt_put_char(out, '}');
}

static void put_chart(struct kt_buffer *out, struct kt_chart *chart)
{
    pthread_mutex_lock(&chart->lock);
    kt_put_format(out, ",\"start\":%" PRId64 ",\"end\":%" PRId64 ",\"events\":%" PRIu64 ",\"tracks\":[",
                  chart->totals.first, chart->totals.last, chart->totals.events);
    for (size_t i = 0; i < chart->tracks.count; i++)
        kt_put_track_info(out, chart, &chart->tracks.items[i]);
    pthread_mutex_unlock(&chart->lock);
    kt_put_char(out, ']');
}

kt_error *kt_route_changed(struct kt_api_call *call)
{
    const kt_trace *trace = call->viewer->trace;
    kt_put_text(&call->out, "{\"changed\":[");
    for (const struct kt_source *source = trace->sources; source < trace->sources + trace->source_count;
         source++) {
        struct stat now;
        bool is_replaced =
            source->input.has_identity && !source->input.is_folder && !source->input.nesting &&
            stat(source->input.name, &now) == 0 &&
            (now.st_ino != source->input.identity.st_ino || now.st_dev != source->input.identity.st_dev);
        if (!source->input.has_identity || (!is_replaced && kt_input_unchanged(&source->input)))
            continue;
        kt_put_json_comma(&call->out);
        kt_put_unsigned(&call->out, source->index);
    }
    kt_put_text(&call->out, "]}");
    return NULL;
}

kt_error *kt_route_status(struct kt_api_call *call)
{
    struct kt_viewer *viewer = call->viewer;
    struct kt_buffer *out = &call->out;
    bool is_ready = kt_viewer_await(viewer, kt_api_text(call, "wait") ? STATUS_WAIT_MS : 0), is_damage;
    kt_put_format(out, "{\"ready\":%s,\"progress\":%.3f,\"ticks\":%s", is_ready ? "true" : "false",
                  kt_chart_progress(&viewer->chart), kt_trace_counts_ticks(viewer->trace) ? "true" : "false");
    pthread_mutex_lock(&viewer->lock);
    kt_put_json_member(out, "error", viewer->failure ? kt_error_message(viewer->failure) : NULL);
    pthread_mutex_unlock(&viewer->lock);
    put_chart(out, &viewer->chart);
    kt_put_sources(out, &viewer->subject);
    kt_put_text(out, ",\"notices\":[");
    const char *text;
    for (size_t i = 0; (text = kt_trace_notice(viewer->trace, i, &is_damage)); i++) {
        kt_put_json_comma(out);
        kt_put_format(out, "{\"damage\":%s", is_damage ? "true" : "false");
        kt_put_json_member(out, "text", text);
        kt_put_char(out, '}');
    }
    kt_put_text(out, "]}");
    return NULL;
}

/* A track of a request. */
struct wanted {
    struct kt_span id;
    uint64_t key;
    struct kt_chart *chart; /* NULL if none has begun */
    const char *refusal;
    bool is_answered;
};

/* Names in an id are escaped as in an address. NULL if memory ran out. */
static const char *unescape(struct kt_arena *arena, struct kt_span text)
{
    char *copy = kt_arena_text(arena, text), *to = copy;
    for (size_t at = 0; copy && at < text.size; at++) {
        struct kt_span digits = {text.data + at + 1, KT_MIN(2, text.size - at - 1)};
        uint64_t value = (uint8_t)text.data[at];
        if (value == '%' && kt_span_parse_digits(&digits, 16, &value))
            at = (size_t)(digits.data - text.data) - 1;
        *to++ = (char)value;
    }
    if (copy)
        *to = '\0';
    return copy;
}

/* KIND:SOURCE:NUMBER, or field:SOURCE:FIELD:EVENT, whose source may be SOURCE@CPU. */
static kt_error *find_track(struct kt_api_call *call, struct wanted *track)
{
    struct kt_span rest = track->id, kind_name = kt_span_cut(&rest, ':'),
                   source_text = kt_span_cut(&rest, ':');
    enum kt_chart_kind kind = 0;
    while (kind < KT_CHART_KIND_COUNT && !kt_span_is(kind_name, kt_chart_kind_names[kind]))
        kind++;
    bool is_negative = kt_span_starts(rest, "-");
    struct kt_span digits = kt_span_from(rest, is_negative);
    uint64_t source, number = 0, cpu = 0;
    if (kind == KT_CHART_KIND_COUNT || !kt_span_parse_digits(&source_text, 10, &source) ||
        source >= call->viewer->trace->source_count ||
        (kind != KT_CHART_FIELD &&
         (!kt_span_parse_digits(&digits, 10, &number) || digits.size || number > INT32_MAX)))
        return kt_fail(KT_BAD_USAGE, "there is no track '%.*s'", (int)KT_MIN(track->id.size, 100),
                       track->id.data);
    struct kt_span cpu_text = kt_span_from(source_text, source_text.size > 0);
    bool has_cpu = kt_span_starts(source_text, "@") && kt_span_parse_digits(&cpu_text, 10, &cpu);
    struct kt_track_request request = {
        .cpu = has_cpu ? (int32_t)KT_MIN(cpu, INT32_MAX) : KT_ANY_CPU,
        .track = kt_track_key(kind, call->viewer->subject.machines.of_source[source]->source->index,
                              is_negative ? -(int32_t)number : (int32_t)number)};
    track->chart = &call->viewer->chart;
    if (kind == KT_CHART_FIELD)
        KT_NEED((request.field = unescape(&call->arena, kt_span_cut(&rest, ':'))) &&
                (request.event = unescape(&call->arena, rest)));
    if (kind >= KT_CHART_STATE)
        KT_TRY(kt_viewer_request_track(call->viewer, &request, &track->chart));
    track->key = request.track;
    return NULL;
}

/* One track that cannot be had does not spoil the others. */
static kt_error *keep_refusal(struct kt_api_call *call, struct wanted *track, kt_error *error)
{
    if (!error)
        return NULL;
    *track = (struct wanted){.id = track->id,
                             .refusal = kt_arena_text(&call->arena, kt_span_of(kt_error_message(error)))};
    kt_error_free(error);
    KT_NEED(track->refusal);
    return NULL;
}

static void put_item(struct kt_buffer *out, const struct kt_item *item, bool is_counter, size_t first_name)
{
    kt_put_json_comma(out);
    kt_put_char(out, '[');
    kt_put_signed(out, item->start);
    kt_put_char(out, ',');
    kt_put_signed(out, item->end);
    kt_put_char(out, ',');
    kt_put_unsigned(out, item->count);
    if (is_counter) {
        kt_put_format(out, ",%.17g,%.17g,-1,0]", item->least, item->most);
        return;
    }
    int64_t rest[] = {(int64_t)item->busy, (int64_t)item->longest, item->pid,
                      (int64_t)(first_name + item->name)};
    for (size_t i = 0; i < KT_COUNT(rest); i++) {
        kt_put_char(out, ',');
        kt_put_signed(out, rest[i]);
    }
    kt_put_char(out, ']');
}

static void put_cut_items(struct kt_buffer *out, uint64_t track, const struct kt_sheet *sheet)
{
    static const char *const outcomes[KT_OUTCOME_COUNT] = {"", "gap", "end", "start"};
    for (unsigned number = 0; number < KT_ROW_LIMIT; number++) {
        const struct kt_sheet_row *row = kt_map_pointer(&sheet->row_of_key, track + number);
        for (size_t i = 0; row && i < row->items.count; i++) {
            if (!row->items.items[i].outcome)
                continue;
            kt_put_json_comma(out);
            kt_put_format(out, "[%u,%zu,\"%s\"]", number, i, outcomes[row->items.items[i].outcome]);
        }
    }
}

void kt_put_track_rows(struct kt_buffer *out, uint64_t track, const struct kt_sheet *sheet, size_t first_name)
{
    kt_put_text(out, ",\"rows\":[");
    for (uint64_t key = track, written = key; key < track + KT_ROW_LIMIT; key++) {
        const struct kt_sheet_row *row = kt_map_pointer(&sheet->row_of_key, key);
        for (; row && written <= key; written++) {
            kt_put_json_comma(out);
            kt_put_char(out, '[');
            for (size_t i = 0; written == key && i < row->items.count; i++)
                put_item(out, &row->items.items[i], row->is_counter, first_name);
            kt_put_char(out, ']');
        }
    }
    kt_put_text(out, "],\"cut\":[");
    put_cut_items(out, track, sheet);
    kt_put_char(out, ']');
}

static void put_track(struct kt_buffer *out, const struct wanted *track, const struct kt_sheet *sheet,
                      double progress, size_t first_name)
{
    kt_put_json_comma(out);
    kt_put_format(out, "{\"progress\":%.3f,\"id\":", track->refusal ? 1 : progress);
    kt_put_json_string(out, track->id);
    kt_put_json_member(out, "refusal", track->refusal);
    kt_put_track_rows(out, track->key, sheet, first_name);
    kt_put_char(out, '}');
}

struct answering {
    struct kt_api_call *call;
    struct kt_chart_query window;
    struct wanted tracks[TRACK_LIMIT];
    size_t track_count, name_count;
    struct kt_buffer names;
};

/* Answers for this track, and for the later ones on its chart. */
static kt_error *answer_chart(struct answering *answering, struct wanted *first, struct kt_chart_query *query)
{
    struct wanted *end = answering->tracks + answering->track_count;
    uint64_t *keys = KT_NEW(&answering->call->arena, uint64_t, TRACK_LIMIT);
    KT_NEED(query->tracks = keys);
    for (const struct wanted *track = first; track < end; track++)
        if (track->chart == first->chart)
            keys[query->track_count++] = track->key;
    double progress = first->chart ? kt_chart_progress(first->chart) : 0;
    if (first->chart)
        KT_TRY(kt_chart_ask(first->chart, query));
    answering->window.item_count = query->item_count;
    for (struct wanted *track = first; track < end; track++) {
        if (track->chart == first->chart) {
            put_track(&answering->call->out, track, &query->sheet, progress, answering->name_count);
            track->is_answered = true;
        }
    }
    for (size_t i = 0; i < query->captions.texts.count; i++) {
        kt_put_json_comma(&answering->names);
        kt_put_json_text(&answering->names, query->captions.texts.items[i]);
    }
    answering->name_count += query->captions.texts.count;
    return NULL;
}

static kt_error *answer_tracks(struct answering *answering)
{
    struct kt_api_call *call = answering->call;
    const char *ids = kt_api_text(call, "ids");
    int64_t cell;
    KT_TRY(kt_api_time(call, "from", &answering->window.from));
    KT_TRY(kt_api_time(call, "to", &answering->window.to));
    KT_TRY(kt_api_integer(call, "cell", 1, INT64_MAX, &cell));
    answering->window.level = 63 - (unsigned)__builtin_clzll((uint64_t)cell);
    for (struct kt_span rest = kt_span_of(ids ? ids : ""); rest.size;) {
        if (answering->track_count == TRACK_LIMIT)
            return kt_fail(KT_BAD_USAGE, "a request has up to %d tracks", TRACK_LIMIT);
        struct wanted *track = &answering->tracks[answering->track_count++];
        track->id = kt_span_cut(&rest, ',');
        KT_TRY(keep_refusal(call, track, find_track(call, track)));
    }
    kt_put_format(&call->out, "{\"cell\":%" PRIu64 ",\"tracks\":[", (uint64_t)1 << answering->window.level);
    for (size_t i = 0; i < answering->track_count; i++) {
        struct kt_chart_query query = answering->window;
        kt_error *error =
            answering->tracks[i].is_answered ? NULL : answer_chart(answering, &answering->tracks[i], &query);
        kt_chart_query_free(&query);
        KT_TRY(error);
    }
    kt_put_text(&call->out, "],\"names\":[");
    kt_put_span(&call->out, kt_buffer_since(&answering->names, 0));
    kt_put_text(&call->out, "]}");
    KT_NEED(!answering->names.failed);
    return NULL;
}

kt_error *kt_route_tracks(struct kt_api_call *call)
{
    struct answering *answering = KT_NEW(&call->arena, struct answering, 1);
    KT_NEED(answering);
    answering->call = call;
    kt_error *error = answer_tracks(answering);
    kt_buffer_free(&answering->names);
    return error;
}

static kt_error *choose_overview(struct kt_api_call *call, struct kt_chart_query *query)
{
    struct kt_chart *chart = &call->viewer->chart;
    const struct kt_machines *machines = &chart->subject->machines;
    pthread_mutex_lock(&chart->lock);
    uint64_t *keys = KT_NEW(&call->arena, uint64_t, chart->tracks.count + machines->count);
    for (size_t i = 0; keys && i < chart->tracks.count; i++)
        if (kt_key_kind(chart->tracks.items[i].key) == KT_CHART_EVENTS)
            keys[query->track_count++] = chart->tracks.items[i].key;
    for (size_t i = 0; keys && i < machines->count; i++)
        keys[query->track_count++] = kt_track_key(KT_CHART_LOSSES, machines->items[i].source->index, 0);
    query->from = chart->totals.first;
    query->to = chart->totals.last;
    /* The root's own cells, so that nothing is replayed. */
    for (size_t i = 0; i < chart->tiles.count; i++)
        query->level = KT_MAX(query->level, chart->tiles.items[i].level);
    pthread_mutex_unlock(&chart->lock);
    while (((uint64_t)query->to - (uint64_t)query->from) >> query->level >= KT_CELL_LIMIT / 16)
        query->level++;
    KT_NEED(query->tracks = keys);
    return NULL;
}

static kt_error *put_overview(struct kt_api_call *call, const struct kt_chart_query *query)
{
    int64_t first = query->from >> query->level, last = query->to >> query->level;
    size_t count = (size_t)(last - first) + 1;
    uint64_t *columns[] = {KT_NEW(&call->arena, uint64_t, count), KT_NEW(&call->arena, uint64_t, count)};
    KT_NEED(columns[0] && columns[1]);
    for (size_t i = 0; i < query->sheet.rows.count; i++) {
        const struct kt_sheet_row *row = query->sheet.rows.items[i];
        bool is_gap = kt_key_kind(row->key) == KT_CHART_LOSSES;
        for (size_t at = 0; at < row->items.count; at++) {
            const struct kt_item *item = &row->items.items[at];
            for (int64_t cell = KT_MAX(item->start >> query->level, first);
                 cell <= KT_MIN(item->end >> query->level, last); cell++)
                columns[is_gap][cell - first] += item->count;
        }
    }
    for (size_t which = 0; which < KT_COUNT(columns); which++) {
        kt_put_text(&call->out, which ? "],\"gaps\":[" : "{\"events\":[");
        for (size_t i = 0; i < count; i++) {
            kt_put_json_comma(&call->out);
            kt_put_unsigned(&call->out, columns[which][i]);
        }
    }
    kt_put_text(&call->out, "]}");
    return NULL;
}

kt_error *kt_route_overview(struct kt_api_call *call)
{
    struct kt_chart_query query = {0};
    KT_TRY(choose_overview(call, &query));
    kt_error *error = kt_chart_ask(&call->viewer->chart, &query);
    if (!error)
        error = put_overview(call, &query);
    kt_chart_query_free(&query);
    return error;
}
