#include "engine/query/query.h"

#define NO_MATCH 1
/* A block is handed on once it holds this many chunks beyond one for each lane. */
#define EXTRA_PINS 8

/* Context comes from the same CPUs and buffers. Every other filter only marks what it would have dropped. */
static kt_error *compile_with_context(struct kt_results *results)
{
    const struct kt_query *query = &results->query;
    struct kt_filter *filters = calloc(query->filter_count + 1, sizeof(*filters));
    results->waiting = calloc(query->context, sizeof(*results->waiting));
    kt_error *error = filters && results->waiting ? NULL : kt_no_memory();
    for (size_t i = 0; !error && i < query->filter_count; i++) {
        filters[i] = query->filters[i];
        filters[i].mark =
            filters[i].kind == KT_FILTER_CPU || filters[i].kind == KT_FILTER_BUFFER ? 0 : NO_MATCH;
    }
    if (!error)
        error = kt_selection_compile(results->trace, filters, query->filter_count, &results->with_context);
    free(filters);
    return error;
}

kt_error *kt_results_open(struct kt_results *results, kt_trace *trace, const struct kt_query *query)
{
    *results = (struct kt_results){.trace = trace, .query = *query, .first_match = KT_START};
    KT_TRY(kt_selection_compile(trace, query->filters, query->filter_count, &results->selection));
    if (query->context)
        KT_TRY(compile_with_context(results));
    return kt_scan_create(trace, &results->scan);
}

static struct kt_row *oldest_waiting(struct kt_results *results)
{
    return &results->waiting[results->first_waiting];
}

static void drop_oldest_waiting(struct kt_results *results)
{
    const struct kt_row *row = oldest_waiting(results);
    kt_scan_let_go(results->scan, row->job);
    if (++results->first_waiting == results->query.context)
        results->first_waiting = 0;
    results->waiting_count--;
}

void kt_results_close(struct kt_results *results)
{
    while (results->waiting_count)
        drop_oldest_waiting(results);
    free(results->waiting);
    kt_block_free(results->scan, &results->incoming);
    kt_scan_free(results->scan);
    kt_selection_release(results->selection);
    kt_selection_release(results->with_context);
}

/* Moves `position` back over `count` events of the selection, or to the start if there are fewer. */
static kt_error *step_back(struct kt_results *results, const struct kt_selection *selection, uint64_t count,
                           struct kt_position *position)
{
    struct kt_block *block = &results->incoming;
    kt_block_release(results->scan, block);
    KT_TRY(kt_scan_start(results->scan, &(struct kt_scan_options){.selection = selection,
                                                                  .types = results->types,
                                                                  .start = position,
                                                                  .backwards = true}));
    while (count) {
        KT_TRY(kt_scan_next(results->scan, block, (size_t)KT_MIN(count, KT_BLOCK_ROWS)));
        if (!block->rows.count) {
            *position = KT_START;
            break;
        }
        for (size_t i = 0; i < block->rows.count; i++)
            count -= !kt_row_is_gap(&block->rows.items[i]);
        *position = kt_row_position(&block->rows.items[block->rows.count - 1]);
    }
    kt_block_release(results->scan, block);
    return NULL;
}

kt_error *kt_results_start(struct kt_results *results, bool needs_names, bool pairs_calls)
{
    const struct kt_query *query = &results->query;
    struct kt_position start = KT_END;
    struct kt_scan_options options = {.selection =
                                          query->context ? results->with_context : results->selection,
                                      .needs_names = needs_names,
                                      .pairs_calls = pairs_calls,
                                      .start = results->start,
                                      .types = results->types,
                                      .ranges = results->ranges};
    if (query->tail != KT_NO_LIMIT) {
        KT_TRY(step_back(results, results->selection, query->tail, &start));
        results->first_match = start;
        KT_TRY(step_back(results, options.selection, query->context, &start));
        options.start = &start;
    }
    return kt_scan_start(results->scan, &options);
}

static kt_error *show(struct kt_results *results, struct kt_row row, struct kt_block *block)
{
    /* If events were left out just before it, its entry may have been one. */
    if (results->skipped && !kt_row_is_gap(&row)) {
        row.flags = (uint8_t)((row.flags & ~KT_ROW_LEAF_END) | (results->matches > 1 ? KT_ROW_BREAK : 0));
        results->skipped = false;
    }
    return kt_block_add(block, &row);
}

/* A gap within the selection is shown wherever it is. */
static kt_error *retire_oldest_waiting(struct kt_results *results, bool is_context, struct kt_block *block)
{
    const struct kt_row *row = oldest_waiting(results);
    if (is_context || (kt_row_is_gap(row) && !row->marks))
        KT_TRY(show(results, *row, block));
    else
        results->skipped = true;
    drop_oldest_waiting(results);
    return NULL;
}

static kt_error *sift(struct kt_results *results, const struct kt_row *row, struct kt_block *block)
{
    uint32_t context = results->query.context;
    bool is_gap = kt_row_is_gap(row);
    if (!is_gap && !row->marks && results->matches < results->query.limit &&
        !kt_position_before(kt_row_position(row), results->first_match)) {
        results->matches++;
        while (results->waiting_count)
            KT_TRY(retire_oldest_waiting(results, true, block));
        results->still_after = context;
        return show(results, *row, block);
    }
    if (results->still_after) {
        results->still_after -= !is_gap;
        return show(results, *row, block);
    }
    if (results->waiting_count == context)
        KT_TRY(retire_oldest_waiting(results, false, block));
    size_t place = results->first_waiting + results->waiting_count++;
    results->waiting[place < context ? place : place - context] = *row;
    row->job->holders++;
    return NULL;
}

static bool wants_more(const struct kt_results *results)
{
    return results->matches < results->query.limit || results->still_after;
}

static kt_error *next_with_context(struct kt_results *results, struct kt_block *block)
{
    struct kt_block *incoming = &results->incoming;
    while (wants_more(results) && block->rows.count < KT_BLOCK_ROWS / 2 &&
           block->pins.count < results->trace->lane_count + EXTRA_PINS) {
        KT_TRY(kt_scan_next(results->scan, incoming, SIZE_MAX));
        for (size_t i = 0; i < incoming->rows.count && wants_more(results); i++)
            KT_TRY(sift(results, &incoming->rows.items[i], block));
        if (incoming->rows.count)
            continue;
        while (results->waiting_count)
            KT_TRY(retire_oldest_waiting(results, false, block));
        break;
    }
    return NULL;
}

kt_error *kt_results_next(struct kt_results *results, struct kt_block *block)
{
    const struct kt_query *query = &results->query;
    kt_block_release(results->scan, block);
    if (query->context)
        KT_TRY(next_with_context(results, block));
    else if (wants_more(results))
        KT_TRY(
            kt_scan_next(results->scan, block,
                         (size_t)KT_MIN(query->limit - results->matches, results->block_limit ?: SIZE_MAX)));
    size_t gaps = 0;
    for (size_t i = 0; block->has_gaps && i < block->rows.count; i++) {
        gaps += kt_row_is_gap(&block->rows.items[i]);
        kt_row_report_damage(&block->rows.items[i]);
    }
    results->matches += query->context ? 0 : block->rows.count - gaps;
    return NULL;
}

static kt_error *find_bounds(struct kt_results *results, struct kt_block *block, struct kt_position *first,
                             struct kt_position *last)
{
    KT_TRY(kt_results_start(results, false, false));
    KT_TRY(kt_results_next(results, block));
    if (block->rows.count)
        *first = kt_row_position(block->rows.items);
    while (block->rows.count) {
        *last = kt_row_position(&block->rows.items[block->rows.count - 1]);
        KT_TRY(kt_results_next(results, block));
    }
    return NULL;
}

kt_error *kt_query_bounds(kt_trace *trace, const struct kt_query *query, struct kt_position *first,
                          struct kt_position *last)
{
    struct kt_results results;
    struct kt_block block = {0};
    *first = KT_END;
    *last = KT_START;
    kt_error *error = kt_results_open(&results, trace, query);
    if (!error)
        error = find_bounds(&results, &block, first, last);
    kt_block_free(results.scan, &block);
    kt_results_close(&results);
    return error;
}
