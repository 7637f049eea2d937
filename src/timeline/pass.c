#include "timeline/pass.h"

#include <inttypes.h>

static unsigned mark_of(kt_filter_kind kind)
{
    if (kind == KT_FILTER_EVENT || kind == KT_FILTER_EXPRESSION)
        return KT_MISSES_EITHER;
    return kind == KT_FILTER_NOT_EVENT || kind == KT_FILTER_NOT_EXPRESSION ? KT_MISSES_BOTH : KT_MISSES_PLACE;
}

static struct kt_layer *layer_of(const struct kt_pass *pass, unsigned mark)
{
    for (size_t i = 0; pass->selection && i < pass->selection->layer_count; i++)
        if (pass->selection->layers[i].mark == mark)
            return &pass->selection->layers[i];
    return NULL;
}

static kt_error *compile(struct kt_pass *pass, const struct kt_query *query, const struct kt_filter *own,
                         size_t own_count)
{
    struct kt_filter *filters = calloc(query->filter_count + own_count + 1, sizeof(*filters));
    size_t count = 0;
    KT_NEED(filters);
    for (; count < query->filter_count; count++) {
        filters[count] = query->filters[count];
        filters[count].mark = mark_of(filters[count].kind);
    }
    for (size_t i = 0; i < own_count; i++)
        filters[count++] = own[i];
    if (pass->trace->type_count)
        filters[count++] = (struct kt_filter){KT_FILTER_NOT_EVENT, "*", 0};
    kt_error *error = kt_selection_compile(pass->trace, filters, count, &pass->selection);
    free(filters);
    return error;
}

kt_error *kt_pass_open(struct kt_pass *pass, kt_trace *trace, const struct kt_query *query,
                       const struct kt_filter *own, size_t own_count)
{
    *pass =
        (struct kt_pass){.trace = trace, .window = {INT64_MIN, INT64_MAX}, .first = KT_START, .last = KT_END};
    KT_TRY(compile(pass, query, own, own_count));
    const struct kt_layer *place = layer_of(pass, KT_MISSES_PLACE);
    if (place) {
        pass->window.last = place->last_time;
        kt_pass_move_window(pass, place->first_time);
    }
    KT_TRY(kt_scan_create(trace, &pass->scan));
    pass->scratch = &kt_scan_worker(pass->scan, 0)->scratch;
    if (query->limit == KT_NO_LIMIT && query->tail == KT_NO_LIMIT)
        return NULL;
    /* --limit and --tail count the events that `report` would print, and pairs start between those. */
    return kt_query_bounds(trace, query, &pass->first, &pass->last);
}

void kt_pass_close(struct kt_pass *pass)
{
    kt_block_free(pass->scan, &pass->block);
    kt_scan_free(pass->scan);
    kt_selection_release(pass->selection);
    kt_losses_free(&pass->losses);
}

void kt_pass_want(struct kt_pass *pass, const enum kt_fact_kind *kinds)
{
    for (size_t id = 0; id < pass->trace->type_count; id++) {
        enum kt_fact_kind expected = kt_fact_expected(kt_trace_type(pass->trace, id));
        for (const enum kt_fact_kind *kind = kinds; *kind; kind++)
            pass->selection->layers[0].types[id] |= *kind == expected;
    }
}

void kt_pass_want_types(struct kt_pass *pass, const bool *types)
{
    for (size_t id = 0; id < pass->trace->type_count; id++)
        pass->selection->layers[0].types[id] |= !types || types[id];
}

const bool *kt_pass_types(const struct kt_pass *pass, unsigned mark)
{
    return layer_of(pass, mark)->types;
}

void kt_pass_keep_to_streams(struct kt_pass *pass)
{
    const struct kt_layer *place = layer_of(pass, KT_MISSES_PLACE);
    if (place)
        memcpy(pass->selection->layers[0].streams, place->streams, pass->trace->stream_count * sizeof(bool));
}

void kt_pass_move_window(struct kt_pass *pass, int64_t first)
{
    pass->window.first = pass->selection->layers[0].first_time = first;
    layer_of(pass, KT_MISSES_PLACE)->first_time = first;
}

kt_error *kt_pass_start(struct kt_pass *pass, bool needs_names)
{
    kt_block_release(pass->scan, &pass->block);
    pass->row = pass->end = NULL;
    pass->met_gap = false;
    pass->open = pass->gaps = 0;
    memset(pass->outcomes, 0, sizeof(pass->outcomes));
    return kt_scan_start(pass->scan,
                         &(struct kt_scan_options){.selection = pass->selection, .needs_names = needs_names});
}

static bool has_bounds(const struct kt_pass *pass)
{
    return kt_position_before(KT_START, pass->first) || kt_position_before(pass->last, KT_END);
}

static kt_error *make_attempts(struct kt_pass *pass, kt_attempt *attempt,
                               const struct kt_analysis_request *request, struct kt_answer *answer)
{
    /* A pass that stops early may not get to the end of a gap that has begun. */
    bool reads_all = pass->window.first == INT64_MIN && pass->window.last == INT64_MAX && !has_bounds(pass);
    if ((pass->hopes_for_no_gaps = reads_all && !kt_trace_refused_events(pass->trace))) {
        KT_TRY(attempt(pass, request, answer));
        if (!pass->met_gap)
            return NULL;
    }
    pass->hopes_for_no_gaps = false;
    kt_block_release(pass->scan, &pass->block);
    kt_scan_forget_selection(pass->scan);
    KT_TRY(kt_losses_find(pass->trace, &pass->losses));
    return attempt(pass, request, answer);
}

kt_error *kt_pass_run(const struct kt_analysis_request *request, const struct kt_filter *own,
                      size_t own_count, kt_attempt *attempt, struct kt_answer *answer)
{
    struct kt_pass pass;
    kt_error *error = kt_pass_open(&pass, request->trace, &request->query, own, own_count);
    if (!error)
        error = make_attempts(&pass, attempt, request, answer);
    kt_pass_close(&pass);
    return error;
}

static void look_at_gaps(struct kt_pass *pass)
{
    struct kt_block *block = &pass->block;
    bool has_gaps = false;
    for (size_t i = 0; i < block->pins.count; i++)
        has_gaps |= !!block->pins.items[i]->batch.gaps.count;
    for (size_t i = 0; has_gaps && i < block->rows.count; i++) {
        const struct kt_row *row = &block->rows.items[i];
        pass->met_gap |= pass->hopes_for_no_gaps && kt_row_is_gap(row);
        pass->gaps += kt_row_is_gap(row) && !(row->marks & KT_MISSES_PLACE);
        kt_row_report_damage(row);
    }
}

static void apply_bounds(struct kt_pass *pass)
{
    for (struct kt_row *row = pass->block.rows.items; row < pass->block.rows.items + pass->block.rows.count;
         row++)
        if (kt_position_before(kt_row_position(row), pass->first) ||
            kt_position_before(pass->last, kt_row_position(row)))
            row->marks |= KT_MISSES_PLACE;
}

kt_error *kt_pass_refill(struct kt_pass *pass)
{
    struct kt_block *block = &pass->block;
    bool is_over = block->rows.count && !pass->open &&
                   block->rows.items[block->rows.count - 1].key > KT_MIN(pass->window.last, pass->last.key);
    pass->row = pass->end = NULL;
    if (is_over || pass->met_gap)
        return NULL;
    KT_TRY(kt_scan_next(pass->scan, block, KT_BLOCK_ROWS));
    if (block->rows.count && has_bounds(pass))
        apply_bounds(pass);
    look_at_gaps(pass);
    if (!block->rows.count || pass->met_gap)
        return NULL;
    pass->row = block->rows.items;
    pass->end = pass->row + block->rows.count;
    return NULL;
}

kt_error *kt_report_gaps(uint64_t gaps, struct kt_answer *answer)
{
    if (!gaps)
        return NULL;
    return kt_answer_say(answer, "The counts lack the events of %" PRIu64 " gap%s.", gaps,
                         gaps > 1 ? "s" : "");
}

kt_error *kt_pass_report(const struct kt_pass *pass, const char *things, struct kt_answer *answer)
{
    static const struct kt_column columns[] = {{"across_gaps", NULL, KT_COLUMN_INTEGER},
                                               {"without_end", NULL, KT_COLUMN_INTEGER},
                                               {"without_start", NULL, KT_COLUMN_INTEGER},
                                               {"gaps", NULL, KT_COLUMN_INTEGER}};
    const uint64_t *counts = pass->outcomes;
    struct kt_table *table =
        KT_ADD_TABLE(answer, .name = "left_out", KT_COLUMNS(columns), .shape = KT_SHAPE_RECORD);
    KT_NEED(table);
    KT_TRY(KT_ADD_ROW(table, kt_count_cell(counts[KT_ACROSS_GAP]), kt_count_cell(counts[KT_WITHOUT_END]),
                      kt_count_cell(counts[KT_WITHOUT_START]), kt_count_cell(pass->gaps)));
    KT_TRY(kt_report_gaps(pass->gaps, answer));
    if (!counts[KT_TIMED] && !counts[KT_ACROSS_GAP] && !counts[KT_WITHOUT_END] && !counts[KT_WITHOUT_START])
        return kt_answer_say(answer, "No %s are selected.", things);
    if (!counts[KT_ACROSS_GAP] && !counts[KT_WITHOUT_END] && !counts[KT_WITHOUT_START])
        return NULL;
    return kt_answer_say(
        answer, "Not timed: %" PRIu64 " %s across a gap, %" PRIu64 " with no end, %" PRIu64 " with no start.",
        counts[KT_ACROSS_GAP], things, counts[KT_WITHOUT_END], counts[KT_WITHOUT_START]);
}

static kt_error *find_any(struct kt_pass *pass, kt_trace *trace, const enum kt_fact_kind *kinds, bool *found)
{
    kt_event event;
    KT_TRY(kt_pass_open(pass, trace, &(struct kt_query){.limit = KT_NO_LIMIT, .tail = KT_NO_LIMIT}, NULL, 0));
    kt_pass_want(pass, kinds);
    KT_TRY(kt_pass_start(pass, false));
    do
        KT_TRY(kt_pass_next(pass, &event, found));
    while (*found && !(event.type && event.type->fact.kind));
    return NULL;
}

kt_error *kt_find_events(kt_trace *trace, const enum kt_fact_kind *kinds, bool *found)
{
    struct kt_pass pass;
    kt_error *error = find_any(&pass, trace, kinds, found);
    kt_pass_close(&pass);
    return error;
}

kt_error *kt_require_events(kt_trace *trace, const enum kt_fact_kind *kinds, const char *lacking)
{
    bool found = false;
    KT_TRY(kt_find_events(trace, kinds, &found));
    const char *name = trace->source_count == 1 ? trace->sources[0].input.name : "the trace";
    return found ? NULL : kt_fail(KT_BAD_INPUT, "%s has no %s", name, lacking);
}
