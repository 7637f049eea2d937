#include "viewer/serve/page.h"

#include "analysis/provider.h"
#include "base/io/draft.h"
#include "base/text/json.h"
#include "output/pieces.h"
#include "viewer/serve/request.h"

#include <inttypes.h>

#define TASK_LIMIT 64
#define MOST_ROWS 4096
#define FIRST_CELLS 512
/* More could not fit, at some 50 bytes each. */
#define MOST_ITEMS 40000

struct paging {
    const struct kt_analysis_request *request;
    struct kt_answer explained; /* of a finding */
    struct kt_subject subject;
    int64_t from, to;
    uint32_t source;
    KT_VECTOR(struct kt_track_request) states;
    struct kt_chart charts[2]; /* the main one, and that of the states */
    struct kt_chart_query queries[2];
    struct kt_buffer data, html;
    struct kt_arena arena;
    struct kt_draft draft;
};

/* An absent one if there is no such cell. A table with no name has the answer's scalars. */
static struct kt_cell cell_of(const struct kt_answer *answer, const char *table_name, size_t row,
                              const char *column_name)
{
    for (size_t i = 0; i < answer->tables.count; i++) {
        const struct kt_table *table = answer->tables.items[i];
        if (table_name ? !table->name || strcmp(table->name, table_name) != 0
                       : table->shape != KT_SHAPE_SCALARS)
            continue;
        for (size_t at = 0; at < table->column_count && row < kt_table_row_count(table); at++)
            if (strcmp(table->columns[at].name, column_name) == 0)
                return kt_table_row(table, row)[at];
    }
    return KT_NO_CELL;
}

static const struct kt_machine *machine_named(const struct kt_subject *subject, struct kt_cell name)
{
    for (size_t i = 0; name.kind && i < subject->machines.count; i++)
        if (kt_span_is(name.text, subject->machines.items[i].source->input.name))
            return &subject->machines.items[i];
    return subject->machines.items;
}

/* As the command that `triage` gives for it would. */
static kt_error *explain_finding(struct paging *paging, const struct kt_answer *triage)
{
    const struct kt_analysis_request *asked = paging->request;
    const struct kt_machine *machine =
        machine_named(&paging->subject, cell_of(triage, "findings", 0, "source"));
    struct kt_cell span = cell_of(triage, "findings", 0, "span"), pid = cell_of(triage, "findings", 0, "pid");
    struct kt_setting *settings = KT_NEW(&paging->arena, struct kt_setting, asked->setting_count + 2);
    struct kt_filter *filters =
        KT_NEW(&paging->arena, struct kt_filter, asked->query.filter_count + machine->sources.count + 1);
    struct kt_analysis_request request = {asked->trace, .query = {filters, 0, KT_NO_LIMIT, KT_NO_LIMIT, 0},
                                          .settings = settings};
    int64_t at = cell_of(triage, "findings", 0, "start_ns").i +
                 kt_span_is(cell_of(triage, "findings", 0, "kind").text, "wait");
    char *glob = span.kind ? kt_arena_text(&paging->arena, span.text) : NULL;
    const char *time = kt_arena_format(&paging->arena, "%" PRId64 "%s", at, triage->counts_ticks ? "" : "ns");
    const char *task = kt_arena_format(&paging->arena, "%" PRId64, pid.i);
    KT_NEED(settings && filters && time && task && (glob || !span.kind));
    for (size_t i = 0; i < asked->setting_count; i++)
        if (kt_span_is_among(kt_span_of(asked->settings[i].name),
                             glob ? "inputs pinned syscalls activations start end key" : "inputs pinned"))
            settings[request.setting_count++] = asked->settings[i];
    for (char *letter = glob; letter && *letter; letter++)
        *letter = (char)(strchr("*[\\", *letter) ? '?' : *letter);
    settings[request.setting_count++] = (struct kt_setting){"at", time};
    settings[request.setting_count] = (struct kt_setting){"span", glob};
    request.setting_count += !!glob;
    for (size_t i = 0; i < asked->query.filter_count; i++)
        if (asked->query.filters[i].kind == KT_FILTER_BUFFER)
            filters[request.query.filter_count++] = asked->query.filters[i];
    bool names_machine = !request.query.filter_count && paging->subject.machines.count > 1;
    for (size_t i = 0; names_machine && i < machine->sources.count; i++)
        filters[request.query.filter_count++] =
            (struct kt_filter){KT_FILTER_BUFFER, machine->sources.items[i]->input.name, 0};
    if (pid.kind && pid.i > 0)
        filters[request.query.filter_count++] = (struct kt_filter){KT_FILTER_PID, task, 0};
    const struct kt_analysis *explain;
    KT_TRY(kt_find_analysis("explain", &explain));
    return kt_analyse(explain, &request, &paging->explained);
}

static bool is_involved(const struct paging *paging, int32_t pid)
{
    for (size_t i = 0; i < paging->states.count; i++)
        if (kt_key_number(paging->states.items[i].track) == pid)
            return true;
    return false;
}

static kt_error *put_task(struct paging *paging, const struct kt_answer *answer, const char *table,
                          size_t row)
{
    struct kt_cell pid = cell_of(answer, table, row, "pid"), name = cell_of(answer, table, row, "comm");
    if (!pid.kind || pid.i <= 0 || paging->states.count == TASK_LIMIT || is_involved(paging, (int32_t)pid.i))
        return NULL;
    KT_NEED(KT_PUSH(
        &paging->states,
        (struct kt_track_request){.track = kt_track_key(KT_CHART_STATE, paging->source, (int32_t)pid.i)}));
    kt_put_json_comma(&paging->data);
    kt_put_format(&paging->data, "{\"source\":%u,\"pid\":%d,\"process\":0,\"events\":0", paging->source,
                  (int32_t)pid.i);
    kt_put_json_member(&paging->data, "comm", name.kind ? name.text.data : NULL);
    kt_put_char(&paging->data, '}');
    return NULL;
}

static kt_error *put_catalogue(struct paging *paging, const struct kt_answer *answer)
{
    kt_put_text(&paging->data, "\"catalogue\":{\"types\":[],\"tasks_left_out\":0,\"tasks\":[");
    KT_TRY(put_task(paging, answer, NULL, 0));
    KT_TRY(put_task(paging, answer, "verdict", 0));
    for (size_t row = 0; cell_of(answer, "causes", row, "kind").kind; row++)
        KT_TRY(put_task(paging, answer, "causes", row));
    for (size_t row = 0; cell_of(answer, "path", row, "kind").kind; row++)
        KT_TRY(put_task(paging, answer, "path", row));
    kt_put_text(&paging->data, "]}");
    return NULL;
}

/* It may take a third of the page. */
static void put_explanation(struct paging *paging, struct kt_answer *answer)
{
    size_t start = paging->data.size;
    for (size_t rows = MOST_ROWS;
         rows == MOST_ROWS || (rows && paging->data.size - start > KT_PAGE_LIMIT / 3); rows /= 2) {
        paging->data.size = start;
        kt_put_text(&paging->data, ",\"explain\":{");
        kt_put_api_answer(&paging->data, answer, rows);
        kt_put_char(&paging->data, '}');
    }
}

static bool is_shown(const struct paging *paging, uint64_t track)
{
    enum kt_chart_kind kind = kt_key_kind(track);
    bool is_of_task = kind == KT_CHART_CALLS || kind == KT_CHART_MARKERS;
    return kt_key_source(track) == paging->source &&
           (is_of_task ? is_involved(paging, kt_key_number(track)) : kind <= KT_CHART_FREQUENCY);
}

static kt_error *choose_tracks(struct paging *paging)
{
    const struct kt_chart *main = paging->charts;
    uint64_t *keys = KT_NEW(&paging->arena, uint64_t, main->tracks.count + paging->states.count + 1),
             *next = keys;
    KT_NEED(keys);
    *next++ = kt_track_key(KT_CHART_LOSSES, paging->source, 0);
    for (size_t i = 0; i < main->tracks.count; i++)
        if (is_shown(paging, main->tracks.items[i].key) &&
            kt_key_kind(main->tracks.items[i].key) != KT_CHART_EVENTS)
            *next++ = main->tracks.items[i].key;
    paging->queries[0] = (struct kt_chart_query){.tracks = keys, .track_count = (size_t)(next - keys)};
    paging->queries[1] = (struct kt_chart_query){.tracks = next, .track_count = paging->states.count};
    for (size_t i = 0; i < paging->states.count; i++)
        *next++ = paging->states.items[i].track;
    return NULL;
}

/* Cuts what reaches outside the window. An item of several spans that starts outside it is dropped. */
static void clip_row(const struct paging *paging, struct kt_sheet_row *row)
{
    size_t kept = 0;
    for (struct kt_item *item = row->items.items; item && item < row->items.items + row->items.count;
         item++) {
        bool is_early = item->start<paging->from, is_late = item->end> paging->to;
        if (item->start > paging->to || (is_early && (item->count > 1 || item->end <= paging->from)))
            continue;
        item->start = KT_MAX(item->start, paging->from);
        item->end = KT_MIN(item->end, paging->to);
        if ((is_early || is_late) && !row->is_counter) {
            item->busy = KT_MIN(item->busy, kt_item_length(item));
            item->longest = KT_MIN(item->longest, kt_item_length(item));
            item->outcome = is_late ? KT_WITHOUT_END : KT_WITHOUT_START;
        }
        row->items.items[kept++] = *item;
    }
    row->items.count = kept;
}

/* The finest level that gives few enough items. */
static kt_error *ask_charts(struct paging *paging)
{
    unsigned level = 0;
    bool has_merged;
    while (((uint64_t)paging->to - (uint64_t)paging->from) >> level > FIRST_CELLS)
        level++;
    for (;; level -= KT_MIN(level, 4)) {
        size_t items = 0;
        has_merged = false;
        for (size_t i = 0; i < KT_COUNT(paging->queries); i++) {
            struct kt_chart_query *query = &paging->queries[i];
            kt_chart_query_free(query);
            *query = (struct kt_chart_query){paging->from,  paging->to,         level,
                                             query->tracks, query->track_count, .has_many_cells = true};
            KT_TRY(query->track_count ? kt_chart_ask(&paging->charts[i], query) : NULL);
            items += query->item_count;
            for (size_t row = 0; row < query->sheet.rows.count; row++)
                for (size_t at = 0; at < query->sheet.rows.items[row]->items.count; at++)
                    has_merged |= query->sheet.rows.items[row]->items.items[at].count > 1;
        }
        if (!level || !has_merged || items > MOST_ITEMS)
            break;
    }
    /* The last cell would count spans that start after the window. */
    paging->to = level && has_merged ? KT_MAX(paging->from, (paging->to >> level) * ((int64_t)1 << level) - 1)
                                     : paging->to;
    for (size_t i = 0; i < KT_COUNT(paging->queries); i++)
        for (size_t row = 0; row < paging->queries[i].sheet.rows.count; row++)
            clip_row(paging, paging->queries[i].sheet.rows.items[row]);
    return NULL;
}

/* Only the names that are drawn. */
static kt_error *rename_items(struct kt_chart_query *query)
{
    struct kt_captions own = {0};
    kt_error *error = NULL;
    for (size_t row = 0; row < query->sheet.rows.count; row++) {
        const struct kt_sheet_row *items = query->sheet.rows.items[row];
        for (size_t at = 0; !error && at < items->items.count; at++) {
            uint32_t number = 0;
            error = kt_caption_find(
                &own,
                kt_span_of(items->is_counter ? "" : query->captions.texts.items[items->items.items[at].name]),
                false, &number);
            items->items.items[at].name = number;
        }
    }
    kt_captions_free(&query->captions);
    query->captions = own;
    return error;
}

static kt_error *put_tracks(struct paging *paging)
{
    struct kt_buffer *out = &paging->data;
    size_t first_name = 0;
    kt_put_text(out, ",\"tracks\":{\"cell\":1,\"tracks\":[");
    for (struct kt_chart_query *query = paging->queries; query < paging->queries + KT_COUNT(paging->queries);
         query++) {
        KT_TRY(rename_items(query));
        for (const uint64_t *key = query->tracks; key < query->tracks + query->track_count; key++) {
            kt_put_json_comma(out);
            kt_put_format(out, "{\"id\":\"%s:%u:%d\",\"progress\":1,\"refusal\":null",
                          kt_chart_kind_names[kt_key_kind(*key)], paging->source, kt_key_number(*key));
            kt_put_track_rows(out, *key, &query->sheet, first_name);
            kt_put_char(out, '}');
        }
        first_name += query->captions.texts.count;
    }
    kt_put_text(out, "],\"names\":[");
    for (size_t i = 0; i < KT_COUNT(paging->queries); i++) {
        for (size_t at = 0; at < paging->queries[i].captions.texts.count; at++) {
            kt_put_json_comma(out);
            kt_put_json_text(out, paging->queries[i].captions.texts.items[at]);
        }
    }
    kt_put_text(out, "]}");
    return NULL;
}

/* A track has the rows that the window shows, and a task's flame chart is left out if that is none. */
static void put_status(struct paging *paging)
{
    const struct kt_chart *main = paging->charts;
    kt_put_format(
        &paging->data,
        ",\"status\":{\"ready\":true,\"progress\":1,\"error\":null,\"events\":0,\"notices\":[],\"ticks\":%s,\"start\":%" PRId64
        ",\"end\":%" PRId64,
        kt_trace_counts_ticks(paging->subject.trace) ? "true" : "false", paging->from, paging->to);
    kt_put_sources(&paging->data, &paging->subject);
    kt_put_text(&paging->data, ",\"tracks\":[");
    for (size_t i = 0; i < main->tracks.count; i++) {
        const struct kt_chart_track *whole = &main->tracks.items[i];
        struct kt_chart_track track = {whole->key, 0, 0,
                                       KT_MIN(KT_MAX(whole->first, paging->from), paging->to),
                                       KT_MAX(KT_MIN(whole->last, paging->to), paging->from)};
        for (uint64_t number = 0; number < whole->rows; number++) {
            const struct kt_sheet_row *row =
                kt_map_pointer(&paging->queries[0].sheet.row_of_key, track.key + number);
            track.rows = row && row->items.count ? number + 1 : track.rows;
        }
        if (is_shown(paging, track.key) && (track.rows || kt_key_kind(track.key) <= KT_CHART_CPU))
            kt_put_track_info(&paging->data, main, &track);
    }
    kt_put_text(&paging->data, "]}}");
}

/* JSON has a < only inside its strings, where the escape keeps it from ending the element. */
static kt_error *put_html(struct paging *paging)
{
    paging->html.size = 0;
    kt_put_text(&paging->html, (const char *)kt_page_head);
    for (struct kt_span rest = kt_buffer_since(&paging->data, 0); rest.size;) {
        kt_put_span(&paging->html, kt_span_cut(&rest, '<'));
        kt_put_text(&paging->html, rest.size ? "\\u003c" : "");
    }
    kt_put_text(&paging->html, (const char *)kt_page_tail);
    KT_NEED(!paging->data.failed && !paging->html.failed);
    return NULL;
}

static kt_error *fit_tracks(struct paging *paging)
{
    for (size_t start = paging->data.size;; paging->data.size = start) {
        KT_TRY(put_tracks(paging));
        put_status(paging);
        KT_TRY(put_html(paging));
        if (paging->html.size <= KT_PAGE_LIMIT)
            return NULL;
        if (paging->queries[0].sheet.level == KT_TOP_LEVEL)
            return kt_fail(KT_BAD_INPUT, "the page would take more than 2 MiB even with no detail");
        for (size_t i = 0; i < KT_COUNT(paging->queries); i++)
            kt_sheet_coarsen(&paging->queries[i].sheet,
                             KT_MIN(paging->queries[i].sheet.level + 1, KT_TOP_LEVEL));
    }
}

static kt_error *make_page(struct paging *paging, struct kt_answer *answer)
{
    bool has_finding = cell_of(answer, "findings", 0, "start_ns").kind;
    KT_TRY(has_finding ? explain_finding(paging, answer) : NULL);
    answer = has_finding ? &paging->explained : answer;
    paging->source = machine_named(&paging->subject, cell_of(answer, NULL, 0, "source"))->source->index;
    kt_put_char(&paging->data, '{');
    KT_TRY(put_catalogue(paging, answer));
    if (!cell_of(answer, "window", 0, "from_ns").kind) {
        kt_put_text(&paging->data, ",\"explain\":{\"refusal\":\"No stall stands out in this trace.\"}");
        return fit_tracks(paging);
    }
    put_explanation(paging, answer);
    paging->charts[1].requests = paging->states.items;
    paging->charts[1].request_count = paging->states.count;
    KT_TRY(kt_chart_build(&paging->charts[0], 0));
    KT_TRY(paging->states.count ? kt_chart_build(&paging->charts[1], 0) : NULL);
    paging->from = KT_MAX(cell_of(answer, "window", 0, "from_ns").i, paging->charts[0].totals.first);
    paging->to = KT_MAX(paging->from,
                        KT_MIN(cell_of(answer, "window", 0, "to_ns").i - 1, paging->charts[0].totals.last));
    KT_TRY(choose_tracks(paging));
    KT_TRY(ask_charts(paging));
    return fit_tracks(paging);
}

static kt_error *write_page(struct paging *paging, struct kt_answer *answer, const char *path)
{
    kt_trace *trace = paging->request->trace;
    KT_TRY(kt_check_output_path(trace, path));
    KT_TRY(kt_subject_open(&paging->subject, trace,
                           &(struct kt_query){.limit = KT_NO_LIMIT, .tail = KT_NO_LIMIT}, NULL));
    KT_TRY(make_page(paging, answer));
    KT_TRY(kt_draft_begin_trace(&paging->draft, path, false, true, kt_rights_for(trace)));
    if (!kt_write_at(paging->draft.fd, 0, paging->html.data, paging->html.size))
        return kt_fail_errno("cannot write %s", path);
    return kt_draft_publish(&paging->draft);
}

kt_error *kt_write_page(const struct kt_analysis_request *request, struct kt_answer *answer, const char *path)
{
    struct paging paging = {.request = request};
    kt_chart_init(&paging.charts[0], &paging.subject, NULL, NULL, 0);
    kt_chart_init(&paging.charts[1], &paging.subject, &paging.charts[0], NULL, 0);
    kt_error *error = write_page(&paging, answer, path);
    for (size_t i = 0; i < KT_COUNT(paging.charts); i++) {
        kt_chart_query_free(&paging.queries[i]);
        kt_chart_free(&paging.charts[i]);
    }
    kt_draft_free(&paging.draft);
    kt_answer_free(&paging.explained);
    kt_subject_close(&paging.subject);
    free(paging.states.items);
    kt_buffer_free(&paging.data);
    kt_buffer_free(&paging.html);
    kt_arena_free(&paging.arena);
    return error;
}
