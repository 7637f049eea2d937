#include "engine/query/cursor.h"

/* After a seek, a few events are often all that is wanted. */
#define FIRST_BLOCK_ROWS 64

kt_error *kt_cursor_open(kt_trace *trace, kt_view *view, kt_cursor **cursor)
{
    *cursor = NULL;
    if (view && view->trace != trace)
        return kt_fail(KT_BAD_USAGE, "the view belongs to another trace");
    kt_cursor *made = calloc(1, sizeof(*made));
    KT_NEED(made);
    *made = (kt_cursor){.trace = trace, .view = view, .position = KT_START};
    kt_error *error = kt_scan_create(trace, &made->scan);
    if (error)
        free(made);
    else
        *cursor = made;
    return error;
}

void kt_cursor_close(kt_cursor *cursor)
{
    if (!cursor)
        return;
    kt_block_free(cursor->scan, &cursor->block);
    kt_scan_free(cursor->scan);
    kt_fetcher_free(cursor->fetcher);
    kt_selection_release(cursor->selection);
    kt_arena_free(&cursor->strings);
    free(cursor);
}

static void stop_scanning(kt_cursor *cursor)
{
    kt_block_release(cursor->scan, &cursor->block);
    cursor->next_row = 0;
    cursor->is_scanning = false;
}

static void follow_view(kt_cursor *cursor)
{
    if (KT_LIKELY(!cursor->view ||
                  atomic_load_explicit(&cursor->view->version, memory_order_relaxed) == cursor->version))
        return;
    stop_scanning(cursor);
    kt_scan_forget_selection(cursor->scan);
    kt_selection_release(cursor->selection);
    cursor->selection = kt_view_selection(cursor->view, &cursor->version);
}

static kt_error *refill(kt_cursor *cursor, bool backwards)
{
    size_t rows = KT_MIN(2 * cursor->block.rows.count + FIRST_BLOCK_ROWS, KT_BLOCK_ROWS);
    if (!cursor->is_scanning || cursor->backwards != backwards) {
        bool from_start = !backwards && !kt_position_before(KT_START, cursor->position);
        struct kt_scan_options options = {.selection = cursor->selection,
                                          .needs_names = true,
                                          .start = from_start ? NULL : &cursor->position,
                                          .backwards = backwards};
        stop_scanning(cursor);
        KT_TRY(kt_scan_start(cursor->scan, &options));
        rows = FIRST_BLOCK_ROWS;
    }
    cursor->backwards = backwards;
    cursor->next_row = 0;
    kt_error *error = kt_scan_next(cursor->scan, &cursor->block, rows);
    cursor->is_scanning = !error;
    if (error)
        stop_scanning(cursor);
    return error;
}

static const kt_event *stand_by(kt_cursor *cursor, const struct kt_row *row, bool before)
{
    kt_row_event(row, &kt_scan_worker(cursor->scan, 0)->scratch, &cursor->event);
    kt_row_report_damage(row);
    cursor->position = kt_row_position(row);
    cursor->position.ref += !before;
    return &cursor->event;
}

static kt_error *step(kt_cursor *cursor, bool backwards, const kt_event **event)
{
    *event = NULL;
    follow_view(cursor);
    /* Turning round within the block needs no new scan. */
    if (cursor->backwards != backwards && cursor->next_row) {
        *event = stand_by(cursor, &cursor->block.rows.items[--cursor->next_row], backwards);
        return NULL;
    }
    if (cursor->backwards != backwards || cursor->next_row == cursor->block.rows.count)
        KT_TRY(refill(cursor, backwards));
    if (cursor->block.rows.count)
        *event = stand_by(cursor, &cursor->block.rows.items[cursor->next_row++], backwards);
    else
        cursor->position = backwards ? KT_START : KT_END;
    return NULL;
}

kt_error *kt_cursor_next(kt_cursor *cursor, const kt_event **event)
{
    return step(cursor, false, event);
}

kt_error *kt_cursor_previous(kt_cursor *cursor, const kt_event **event)
{
    return step(cursor, true, event);
}

kt_error *kt_cursor_seek_time(kt_cursor *cursor, int64_t time)
{
    stop_scanning(cursor);
    if (time != INT64_MIN)
        KT_TRY(kt_index_require(cursor->trace));
    cursor->position = time == INT64_MAX ? KT_END : (struct kt_position){time, 0};
    return NULL;
}

static kt_error *start_unselected(kt_cursor *cursor, struct kt_position position, uint64_t *events_before)
{
    stop_scanning(cursor);
    KT_TRY(kt_scan_start(cursor->scan, &(struct kt_scan_options){.start = &position, .only_looks = true}));
    *events_before = kt_scan_events_before(cursor->scan);
    return NULL;
}

kt_error *kt_cursor_number(kt_cursor *cursor, uint64_t *number)
{
    return start_unselected(cursor, cursor->position, number);
}

/* No fewer than the events before `key`, from the index alone. */
static kt_error *most_events_before(kt_trace *trace, int64_t key, uint64_t *most)
{
    *most = 0;
    for (const struct kt_source *source = trace->sources; source < trace->sources + trace->source_count;
         source++) {
        struct kt_index *index = kt_index_of(trace, source);
        for (uint32_t lane = 0; lane < source->lanes.count; lane++) {
            struct kt_chunk_record record = {.events_before = index->lanes[lane].events};
            uint64_t chunk;
            KT_TRY(kt_index_search(index, lane, (struct kt_position){key, 0}, &chunk));
            if (chunk < index->lanes[lane].chunks)
                KT_TRY(kt_index_chunks(index, lane, chunk, 1, &record));
            bool starts_later = record.events && record.earliest >= key;
            *most += record.events_before + (starts_later ? 0 : record.events);
        }
    }
    return NULL;
}

/* The latest key that surely has no more than `number` events before it, or one near enough. */
static kt_error *find_key_before(kt_trace *trace, uint64_t number, int64_t *key)
{
    *key = INT64_MIN;
    for (int bit = 63; bit >= 0; bit--) {
        int64_t tried = kt_wrapping_add(*key, (int64_t)((uint64_t)1 << bit));
        uint64_t most;
        KT_TRY(most_events_before(trace, tried, &most));
        *key = most <= number ? tried : *key;
        if (most <= number && number - most < KT_BLOCK_ROWS)
            break;
    }
    return NULL;
}

kt_error *kt_cursor_seek_number(kt_cursor *cursor, uint64_t number)
{
    struct kt_block *block = &cursor->block;
    struct kt_position position = KT_END;
    uint64_t passed;
    KT_TRY(kt_index_require(cursor->trace));
    KT_TRY(find_key_before(cursor->trace, number, &position.key));
    KT_TRY(start_unselected(cursor, (struct kt_position){position.key, 0}, &passed));
    position = KT_END;
    kt_error *error = NULL;
    while (passed <= number && !(error = kt_scan_next(cursor->scan, block, KT_BLOCK_ROWS)) &&
           block->rows.count)
        for (size_t i = 0; i < block->rows.count && passed <= number; i++)
            if (!kt_row_is_gap(&block->rows.items[i]) && passed++ == number)
                position = kt_row_position(&block->rows.items[i]);
    stop_scanning(cursor);
    cursor->position = error ? cursor->position : position;
    return error;
}

kt_error *kt_cursor_fetch(kt_cursor *cursor, uint64_t ref, const kt_event **event)
{
    struct kt_row row;
    *event = NULL;
    follow_view(cursor);
    stop_scanning(cursor);
    if (!cursor->fetcher)
        KT_TRY(kt_fetcher_create(cursor->trace, &cursor->fetcher));
    KT_TRY(kt_fetch(cursor->fetcher, ref, kt_scan_worker(cursor->scan, 0), &row));
    *event = stand_by(cursor, &row, false);
    cursor->event.marks = kt_selection_marks(cursor->selection, *event);
    return NULL;
}
