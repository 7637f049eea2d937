#include "engine/scan_state.h"

/* A block ends once it is all that holds this many chunks in memory. */
#define FINISHED_CHUNK_LIMIT 2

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
    scan->heap_size = 0;
    for (uint32_t i = 0; i < scan->trace->lane_count; i++)
        if (scan->lanes[i].current)
            scan->heap[scan->heap_size++] =
                (struct kt_heap_entry){scan->lanes[i].pick->key, scan->options.backwards ? ~i : i, i};
    scan->heap[scan->heap_size].key = scan->heap[scan->heap_size + 1].key = INT64_MAX;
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

/* Other lanes may yet repeat the task's old name, which would then be news. */
static kt_error *recall_sightings(struct kt_scan *scan, const struct kt_lane_scan *renamer, int32_t pid,
                                  struct kt_position position)
{
    for (struct kt_lane_scan *lane = scan->lanes; lane < scan->lanes + scan->trace->lane_count; lane++)
        if (lane != renamer && lane->source == renamer->source && lane->current)
            KT_TRY(kt_load_recall_sighting(lane->current, lane->pick, lane->sighting, pid, position));
    /* The renamer has not moved on yet, so it stays on top. */
    kt_merge_start(scan);
    return NULL;
}

static kt_error *learn_names(struct kt_scan *scan, struct kt_lane_scan *lane, struct kt_position position)
{
    struct kt_source_scan *source = lane->source;
    for (int i = 0; i < 2; i++) {
        const struct kt_sighting *sighting = lane->sighting++;
        if (!sighting->pid)
            continue;
        struct kt_named_task *task = kt_names_task(&source->names, sighting->pid);
        KT_NEED(task);
        if (task->history)
            continue;
        bool renames = task->name != sighting->name;
        if (renames && task->sighted_until >= position.key)
            KT_TRY(recall_sightings(scan, lane, task->pid, position));
        task->name = sighting->name;
        task->sighted_until = KT_MAX(task->sighted_until, KT_MAX(sighting->until, position.key));
        if (renames && source->indexer)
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
    uint64_t *leaf_exit = &scan->leaf_exits[kt_stream_number(entry.stream)];
    row->flags |= *leaf_exit == entry.ref + 1 ? KT_ROW_LEAF_END : 0;
    if (entry.type->fact.kind != KT_FACT_ENTRY)
        return NULL;
    if (kt_row_successor(row) == load->batch.count) {
        struct kt_load *following;
        KT_TRY(kt_lane_peek(scan, lane, &following));
        if (!following || kt_load_find_stream(following, 0, entry.stream) == following->batch.count)
            return NULL;
        KT_TRY(pin(block, load->following = following));
    }
    kt_row_exit(row, NULL, &exit);
    if (exit.type && exit.type->fact.kind == KT_FACT_EXIT && exit.pid == entry.pid &&
        kt_event_role(&exit, KT_FUNCTION) == kt_event_role(&entry, KT_FUNCTION)) {
        row->flags |= KT_ROW_LEAF;
        *leaf_exit = exit.ref + 1;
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

/* Takes one pick of any kind but the last. */
KT_HOT_INLINE kt_error *take_pick(struct kt_scan *scan, struct kt_lane_scan *lane, struct kt_block *block)
{
    struct kt_load *load = lane->current;
    const struct kt_pick *pick = lane->pick;
    struct kt_position position = {scan->options.backwards ? ~pick->key : pick->key,
                                   load->first_ref + pick->ordinal};
    if (pick->actions & KT_NAMES)
        KT_TRY(learn_names(scan, lane, position));
    lane->pick++;
    if (!(pick->actions & KT_SHOW))
        return NULL;
    struct kt_row *row = &block->rows.items[block->rows.count];
    *row = (struct kt_row){load, NULL, position.key, pick->ordinal, pick->marks, 0};
    if (scan->options.needs_names) {
        struct kt_names *names = &lane->source->names;
        int32_t pid = load->batch.pid[pick->ordinal];
        if (!lane->task || lane->task->pid != pid)
            KT_NEED(lane->task = kt_names_task(names, pid));
        KT_TRY(kt_name_at(names, lane->task, kt_load_stream(load, pick->ordinal), position, &row->task));
    }
    bool keep = true;
    lane->alike_in = 0;
    if (pick->actions & (KT_TEST_NAME | KT_CALL))
        KT_TRY(finish_special_row(scan, lane, pick->actions, row, block, &keep));
    if (!keep)
        return NULL;
    block->rows.count++;
    /* The idle task's name depends on the stream. */
    if (scan->options.needs_names && !scan->options.backwards &&
        (lane->task->pid || !load->batch.mixes_streams)) {
        lane->alike_in = block->number;
        lane->alike_until = lane->task->until.key;
        lane->pids = load->batch.pid;
    }
    return load->pinned_for != block->number ? pin(block, load) : NULL;
}

/* The common case, with no call in it: picks that are only shown, of the same task as their lane's last row.
 */
KT_HOT_INLINE size_t take_like_picks(struct kt_lane_scan *lane, int64_t rival_key, struct kt_row *rows,
                                     size_t room)
{
    const struct kt_pick *pick = lane->pick;
    const int32_t *pids = lane->pids, pid = lane->task->pid;
    if (pick->actions != KT_SHOW || pick->key >= lane->alike_until || pids[pick->ordinal] != pid)
        return 0;
    struct kt_load *load = lane->current;
    const char *name = pid ? lane->task->name : load->stream->idle_name;
    int64_t bound = KT_MIN(rival_key, lane->alike_until);
    size_t count = 0;
    kt_prefetch(pick, 512);
    kt_prefetch(pids + pick->ordinal, 256);
    do
        rows[count++] = (struct kt_row){load, name, pick->key, pick->ordinal, pick->marks, 0};
    while ((++pick)->key < bound && pick->actions == KT_SHOW && pids[pick->ordinal] == pid && count < room);
    lane->pick = pick;
    return count;
}

static kt_error *fill_block(struct kt_scan *scan, struct kt_block *block, size_t limit)
{
    struct kt_heap_entry *heap = scan->heap;
    struct kt_lane_scan *lanes = scan->lanes;
    struct kt_row *rows = block->rows.items;
    size_t size = scan->heap_size, count = 0;
    for (unsigned finished_chunks = 0; size && count < limit;) {
        struct kt_lane_scan *lane = &lanes[heap->lane];
        KT_ASSUME(lane->current);
        int64_t rival_key = KT_MIN(heap[1].key, heap[2].key);
        size_t taken = lane->alike_in == block->number
                           ? take_like_picks(lane, rival_key, rows + count, limit - count)
                           : 0;
        if (KT_LIKELY(taken)) {
            count += taken;
        } else if (KT_LIKELY(!(lane->pick->actions & KT_LAST))) {
            block->rows.count = count;
            KT_TRY(take_pick(scan, lane, block));
            count = block->rows.count;
        } else {
            if (lane->current->pinned_for == block->number && ++finished_chunks > FINISHED_CHUNK_LIMIT)
                break;
            lane->alike_in = 0;
            KT_TRY(kt_lane_advance(scan, lane));
            if (!lane->current) {
                *heap = heap[scan->heap_size = --size];
                heap[size].key = INT64_MAX;
                sift_down(heap, size, 0);
                continue;
            }
        }
        heap->key = lane->pick->key;
        /* Most often the same lane goes on. */
        if (heap->key >= heap[1].key || heap->key >= heap[2].key)
            sift_down(heap, size, 0);
    }
    block->rows.count = count;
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
