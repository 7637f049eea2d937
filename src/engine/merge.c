#include "engine/scan_state.h"

/* A block ends once it is all that holds this many chunks in memory. */
#define FINISHED_CHUNK_LIMIT 3

KT_HOT_INLINE bool precedes(const struct kt_heap_entry *a, const struct kt_heap_entry *b)
{
    return (a->key < b->key) | ((a->key == b->key) & (a->rank < b->rank));
}

KT_HOT_INLINE void sift_down(struct kt_heap_entry *heap, size_t size, size_t at)
{
    struct kt_heap_entry moving = heap[at];
    for (size_t child; (child = 2 * at + 1) < size; at = child) {
        child += child + 1 < size && precedes(&heap[child + 1], &heap[child]);
        if (!precedes(&heap[child], &moving))
            break;
        heap[at] = heap[child];
    }
    heap[at] = moving;
}

void kt_merge_start(struct kt_scan *scan)
{
    for (uint32_t i = 0; i < scan->trace->lane_count; i++)
        if (scan->lanes[i].current)
            scan->heap[scan->heap_size++] =
                (struct kt_heap_entry){scan->lanes[i].pick->key, scan->options.backwards ? ~i : i, i};
    for (size_t i = scan->heap_size / 2; i-- > 0;)
        sift_down(scan->heap, scan->heap_size, i);
}

static kt_error *pin(struct kt_block *block, struct kt_load *load)
{
    if (load->pinned_for == block->number)
        return NULL;
    KT_NEED(KT_PUSH(&block->pins, load));
    load->pinned_for = block->number;
    load->holders++;
    return NULL;
}

kt_error *kt_block_add(struct kt_block *block, const struct kt_row *row)
{
    KT_NEED(KT_PUSH(&block->rows, *row));
    block->has_calls |=
        !kt_row_is_gap(row) &&
        kt_fact_is_call(row->load->stream->source->types[row->load->batch.type[row->ordinal]].fact.kind);
    KT_TRY(pin(block, row->load));
    return kt_row_needs_following(row) ? pin(block, row->load->following) : NULL;
}

void kt_block_release(struct kt_scan *scan, struct kt_block *block)
{
    for (size_t i = 0; i < block->pins.count; i++)
        kt_scan_let_go(scan, block->pins.items[i]);
    block->rows.count = block->pins.count = 0;
    block->has_calls = false;
    block->number = ++scan->blocks;
}

void kt_block_free(struct kt_scan *scan, struct kt_block *block)
{
    if (scan)
        kt_block_release(scan, block);
    free(block->rows.items);
    free(block->pins.items);
}

KT_HOT_INLINE kt_error *learn_names(struct kt_scan *scan, struct kt_lane_scan *lane,
                                    struct kt_position position)
{
    struct kt_source_scan *source = lane->source;
    for (int i = 0; i < 2; i++) {
        const struct kt_sighting *sighting = lane->sighting++;
        if (!sighting->pid)
            continue;
        struct kt_named_task *task = kt_names_task(&source->names, sighting->pid);
        KT_NEED(task);
        if (KT_LIKELY(task->name == sighting->name))
            continue;
        task->name = sighting->name;
        if (source->indexer)
            KT_TRY(kt_scan_indexing_failed(
                scan, source, kt_indexer_add_name(source->indexer, task->pid, position, task->name)));
    }
    return NULL;
}

static kt_error *pair_call(struct kt_scan *scan, struct kt_lane_scan *lane, struct kt_row *row,
                           struct kt_block *block)
{
    struct kt_load *load = row->load;
    kt_event entry, exit;
    kt_row_event(row, NULL, &entry);
    row->flags |= lane->leaf_exit == entry.ref + 1 ? KT_ROW_LEAF_END : 0;
    if (entry.type->fact.kind != KT_FACT_ENTRY)
        return NULL;
    if (row->ordinal + 1 == load->batch.count) {
        struct kt_load *following;
        KT_TRY(kt_lane_peek(scan, lane, &following));
        if (!following || !following->batch.count)
            return NULL;
        KT_TRY(pin(block, load->following = following));
    }
    kt_row_exit(row, NULL, &exit);
    if (exit.type && exit.type->fact.kind == KT_FACT_EXIT && exit.pid == entry.pid &&
        exit.stream == entry.stream &&
        kt_event_role(&exit, KT_FUNCTION) == kt_event_role(&entry, KT_FUNCTION)) {
        row->flags |= KT_ROW_LEAF;
        lane->leaf_exit = exit.ref + 1;
    }
    return NULL;
}

/* For a row that is more than just shown. Clears `*keep` if it is not shown after all. */
static kt_error *finish_special_row(struct kt_scan *scan, struct kt_lane_scan *lane, unsigned actions,
                                    struct kt_row *row, struct kt_block *block, bool *keep)
{
    if (actions & KT_TEST_NAME) {
        kt_event event;
        kt_row_event(row, &scan->workers[0].scratch, &event);
        *keep = kt_selection_test_names(scan->options.selection, &event, &row->marks);
    }
    block->has_calls |= !!(actions & KT_CALL);
    return *keep && (actions & KT_CALL) && scan->options.pairs_calls ? pair_call(scan, lane, row, block)
                                                                     : NULL;
}

/* Takes the lane's picks up to the key `bound`, the end of its chunk, or a full block. */
KT_HOT_INLINE kt_error *take_run(struct kt_scan *scan, struct kt_lane_scan *lane, int64_t bound,
                                 struct kt_block *block, size_t limit)
{
    struct kt_load *load = lane->current;
    struct kt_names *names = &lane->source->names;
    const struct kt_pick *pick = lane->pick;
    const int32_t *pids = load->batch.pid;
    const int64_t inversion = scan->options.backwards ? -1 : 0;
    const bool needs_names = scan->options.needs_names;
    struct kt_named_task *task = lane->task;
    struct kt_row *first = block->rows.items + block->rows.count, *row = first,
                  *end = block->rows.items + limit;
    do {
        struct kt_position position = {pick->key ^ inversion, load->first_ref + pick->ordinal};
        unsigned actions = pick->actions;
        if (actions & KT_NAMES)
            KT_TRY(learn_names(scan, lane, position));
        if (!(actions & KT_SHOW)) {
            if (actions & KT_LAST)
                break;
            continue;
        }
        *row = (struct kt_row){load, NULL, position.key, pick->ordinal, pick->marks, 0};
        if (needs_names) {
            if (!task || task->pid != pids[pick->ordinal])
                KT_NEED(task = kt_names_task(names, pids[pick->ordinal]));
            KT_TRY(kt_name_at(names, task, kt_load_stream(load, pick->ordinal), position, &row->task));
        }
        bool keep = true;
        if (KT_UNLIKELY(actions & (KT_TEST_NAME | KT_CALL)))
            KT_TRY(finish_special_row(scan, lane, actions, row, block, &keep));
        row += keep;
    } while ((++pick)->key <= bound && row < end);
    lane->pick = pick;
    lane->task = task;
    block->rows.count += (size_t)(row - first);
    return row > first && load->pinned_for != block->number ? pin(block, load) : NULL;
}

static kt_error *fill_block(struct kt_scan *scan, struct kt_block *block, size_t limit)
{
    struct kt_heap_entry *heap = scan->heap;
    for (unsigned finished_chunks = 0;
         scan->heap_size && block->rows.count < limit && finished_chunks < FINISHED_CHUNK_LIMIT;) {
        struct kt_lane_scan *lane = &scan->lanes[heap->lane];
        if (KT_UNLIKELY(lane->pick->actions & KT_LAST)) {
            finished_chunks += lane->current->pinned_for == block->number;
            KT_TRY(kt_lane_advance(scan, lane));
        } else {
            const struct kt_heap_entry *second =
                &heap[1 + (scan->heap_size > 2 && precedes(&heap[2], &heap[1]))];
            KT_TRY(take_run(scan, lane,
                            scan->heap_size > 1 ? second->key - (second->rank < heap->rank) : INT64_MAX,
                            block, limit));
        }
        if (KT_LIKELY(lane->current))
            heap->key = lane->pick->key;
        else
            *heap = heap[--scan->heap_size];
        sift_down(heap, scan->heap_size, 0);
    }
    return NULL;
}

kt_error *kt_scan_next(struct kt_scan *scan, struct kt_block *block, size_t limit)
{
    kt_block_release(scan, block);
    KT_NEED(KT_RESERVE(&block->rows, limit));
    if (scan->finished)
        return NULL;
    kt_error *error = fill_block(scan, block, limit);
    if (!error)
        error = kt_worker_check(&scan->workers[0], &scan->trace->notices);
    scan->finished = error;
    /* Not with the last rows: whether a reader that stops early gets this far must not depend on the index.
     */
    return error || block->rows.count ? error : kt_scan_finish(scan);
}
