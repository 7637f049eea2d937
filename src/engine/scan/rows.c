/* A scan's usual result: each window merged into rows, which are handed over a block at a time. */
#include "engine/scan/merge_entries.h"
#include "engine/scan/scan_state.h"

struct row_window {
    struct kt_window window;
    struct kt_row_list rows;
    KT_VECTOR(uint32_t) unpaired; /* the rows of entries and exits that their own chunk could not pair */
};

static kt_error *pin(struct kt_block *block, struct kt_chunk_job *job)
{
    if (job->pinned_for == block->number)
        return NULL;
    KT_NEED(KT_PUSH(&block->pins, job));
    job->pinned_for = block->number;
    job->holders++;
    block->actions |= job->actions;
    block->has_gaps |= !!job->batch.gaps.count;
    return NULL;
}

kt_error *kt_block_add(struct kt_block *block, const struct kt_row *row)
{
    KT_NEED(KT_PUSH(&block->rows, *row));
    return pin(block, row->job);
}

void kt_block_release(struct kt_scan *scan, struct kt_block *block)
{
    for (size_t i = 0; i < block->pins.count; i++)
        kt_scan_let_go(scan, block->pins.items[i]);
    block->rows.count = block->pins.count = 0;
    block->actions = 0;
    block->has_gaps = false;
    block->number = ++scan->blocks;
}

void kt_block_free(struct kt_scan *scan, struct kt_block *block)
{
    if (scan)
        kt_block_release(scan, block);
    free(block->rows.items);
    free((void *)block->pins.items);
}

/* For a row that is more than just shown. Clears `*keeps` if it is not shown after all. */
static kt_error *finish_special_row(struct row_window *rows, struct kt_worker *worker, unsigned actions,
                                    struct kt_row *row, bool *keeps)
{
    kt_event event;
    kt_row_event(row, &worker->scratch, &event);
    *keeps =
        !(actions & KT_TEST_NAME) || kt_selection_test_names(row->job->plan->selection, &event, &row->marks);
    KT_NEED(!*keeps || !(actions & (KT_ENTERS | KT_LEAVES)) ||
            KT_PUSH(&rows->unpaired, (uint32_t)(row - rows->rows.items)));
    return NULL;
}

KT_HOT_INLINE kt_error *merge_rows(struct row_window *rows, struct kt_worker *worker, bool needs_names)
{
    struct kt_window *window = &rows->window;
    struct kt_tournament tournament = window->tournament;
    struct kt_row *row = rows->rows.items;
    int64_t inversion = window->scan->options.backwards ? -1 : 0;
    for (size_t left = window->in.count; left; left--) {
        struct kt_window_lane *lane;
        const struct kt_merge_entry *entry = kt_window_next(window, &tournament, &lane);
        struct kt_chunk_job *job = lane->job;
        *row = (struct kt_row){job, NULL, entry->key ^ inversion, entry->ordinal, entry->marks, entry->flags};
        if (needs_names) {
            int32_t pid = job->batch.pid[entry->ordinal];
            kt_prefetch(job->batch.pid + entry->ordinal, 256);
            KT_TRY(kt_window_name(window, worker, lane, pid, kt_row_position(row),
                                  kt_chunk_job_stream(job, entry->ordinal), &row->task));
        }
        bool keeps = true;
        if (KT_UNLIKELY(entry->actions & (KT_TEST_NAME | KT_ENTERS | KT_LEAVES)))
            KT_TRY(finish_special_row(rows, worker, entry->actions, row, &keeps));
        row += keeps;
    }
    rows->rows.count = (size_t)(row - rows->rows.items);
    return NULL;
}

static kt_error *merge_window(void *item, unsigned worker_number, void *data)
{
    struct row_window *rows = item;
    struct kt_scan *scan = rows->window.scan;
    struct kt_worker *worker = &scan->workers[worker_number];
    (void)data;
    rows->rows.count = rows->unpaired.count = 0;
    KT_NEED(KT_RESERVE(&rows->rows, rows->window.in.count));
    KT_TRY(kt_window_start(&rows->window, worker));
    KT_TRY(scan->options.needs_names ? merge_rows(rows, worker, true) : merge_rows(rows, worker, false));
    return kt_worker_check(worker, &scan->trace->notices);
}

static void free_window(void *item, void *data)
{
    struct row_window *rows = item;
    (void)data;
    kt_window_free(&rows->window);
    free(rows->rows.items);
    free(rows->unpaired.items);
}

const struct kt_queue_steps kt_row_steps = {
    .item_size = sizeof(struct row_window), .begin = merge_window, .free_item = free_window};

static void pair_call(struct kt_scan *scan, struct kt_row *row)
{
    const struct kt_chunk_job *following = row->job->following;
    kt_event entry, exit;
    kt_row_event(row, NULL, &entry);
    uint64_t *leaf_exit = &scan->leaf_exits[kt_stream_number(entry.stream)];
    row->flags |= *leaf_exit == entry.ref + 1 ? KT_ROW_LEAF_END : 0;
    if (!entry.type || entry.type->fact.kind != KT_FACT_ENTRY)
        return;
    if (kt_row_successor(row) == row->job->batch.count &&
        (!following || kt_chunk_job_find_stream(following, 0, entry.stream) == following->batch.count))
        return;
    kt_row_exit(row, NULL, &exit);
    if (kt_is_leaf(&entry, &exit)) {
        row->flags |= KT_ROW_LEAF;
        *leaf_exit = exit.ref + 1;
    }
}

/* Leaves `scan->window` with rows that have not been handed over, or NULL at the end. */
static kt_error *find_rows(struct kt_scan *scan, size_t wanted)
{
    for (struct kt_window *window = scan->window;
         !window || scan->rows_handed >= ((struct row_window *)window)->rows.count;) {
        KT_TRY(kt_scan_next_window(scan, wanted, &window));
        struct row_window *rows = (struct row_window *)window;
        if (!rows)
            return NULL;
        scan->rows_handed = 0;
        for (size_t i = 0; i < rows->unpaired.count; i++)
            pair_call(scan, &rows->rows.items[rows->unpaired.items[i]]);
    }
    return NULL;
}

kt_error *kt_scan_next(struct kt_scan *scan, struct kt_block *block, size_t limit)
{
    kt_block_release(scan, block);
    KT_TRY(find_rows(scan, KT_MIN(limit, KT_BLOCK_ROWS)));
    struct row_window *rows = (struct row_window *)scan->window;
    if (!rows)
        return NULL;
    for (size_t i = 0; i < rows->window.in.parts.count; i++)
        KT_TRY(pin(block, rows->window.in.parts.items[i].job));
    size_t count = KT_MIN(limit, rows->rows.count - scan->rows_handed);
    if (count == rows->rows.count) {
        struct kt_row_list spare = block->rows;
        block->rows = rows->rows;
        rows->rows = spare;
        return NULL;
    }
    KT_NEED(KT_RESERVE(&block->rows, count));
    memcpy(block->rows.items, rows->rows.items + scan->rows_handed, count * sizeof(*block->rows.items));
    block->rows.count = count;
    scan->rows_handed += count;
    return NULL;
}
