#include "engine/comm/updates.h"
#include "engine/scan/merge_entries.h"
#include "engine/scan/scan_state.h"

/* A block ends once it is all that holds this many chunks in memory. */
#define FINISHED_CHUNK_LIMIT 2

void kt_merge_start(struct kt_scan *scan)
{
    size_t count = scan->trace->lane_count;
    kt_tournament_clear(&scan->tournament);
    for (size_t i = 0; i < count; i++) {
        struct kt_lane_scan *lane = &scan->lanes[scan->options.backwards ? count - 1 - i : i];
        lane->alike_until = INT64_MIN;
        if (lane->current)
            kt_tournament_enter(&scan->tournament, lane, lane->pick[0].key, lane->pick[1].key);
    }
    kt_tournament_start(&scan->tournament);
}

static kt_error *pin(struct kt_block *block, struct kt_load *load)
{
    if (load->pinned_for == block->number)
        return NULL;
    KT_NEED(KT_PUSH(&block->pins, load));
    load->pinned_for = block->number;
    load->holders++;
    block->actions |= load->actions;
    return NULL;
}

kt_error *kt_block_add(struct kt_block *block, const struct kt_row *row)
{
    KT_NEED(KT_PUSH(&block->rows, *row));
    KT_TRY(pin(block, row->load));
    return kt_row_needs_following(row) ? pin(block, row->load->following) : NULL;
}

void kt_block_release(struct kt_scan *scan, struct kt_block *block)
{
    for (size_t i = 0; i < block->pins.count; i++)
        kt_scan_let_go(scan, block->pins.items[i]);
    block->rows.count = block->pins.count = 0;
    block->actions = 0;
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
    if (kt_is_leaf(&entry, &exit)) {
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
    return *keep && (actions & (KT_ENTERS | KT_LEAVES)) ? pair_call(scan, lane, row, block) : NULL;
}

static kt_error *name_row(struct kt_lane_scan *lane, struct kt_position position, struct kt_row *row)
{
    struct kt_names *names = &lane->source->names;
    int32_t pid = row->load->batch.pid[row->ordinal];
    if (!lane->task || lane->task->pid != pid)
        KT_NEED(lane->task = kt_names_task(names, pid));
    return kt_name_at(names, lane->task, kt_load_stream(row->load, row->ordinal), position, &row->task);
}

/* The lane's rows are now this task's, whose name holds at their position. */
KT_HOT_INLINE void follow_task(struct kt_lane_scan *lane, struct kt_named_task *task, int64_t horizon)
{
    const struct kt_load *load = lane->current;
    lane->task = task;
    lane->pid = task->pid;
    lane->pids = load->batch.pid;
    lane->idle_name = load->stream->idle_name;
    lane->name = task->pid ? &task->name : &lane->idle_name;
    /* The idle task's name depends on the stream. */
    lane->alike_until =
        !task->pid && load->batch.mixes_streams ? INT64_MIN : KT_MIN(horizon, task->until.key);
}

/* False unless the task of the lane's next pick is known, with a name that needs no looking up. */
KT_HOT_INLINE bool follow_known_task(struct kt_lane_scan *lane, int64_t horizon)
{
    const struct kt_pick *pick = lane->pick;
    struct kt_named_task *task =
        kt_map_pointer(&lane->source->names.tasks, (uint32_t)lane->pids[pick->ordinal]);
    if (!task || pick->key <= task->from.key)
        return false;
    follow_task(lane, task, horizon);
    return pick->key < lane->alike_until;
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
    *row = (struct kt_row){load, NULL, position.key, pick->ordinal, pick->marks, pick->flags};
    if (scan->options.needs_names)
        KT_TRY(name_row(lane, position, row));
    bool keep = true;
    if (pick->actions & (KT_TEST_NAME | KT_ENTERS | KT_LEAVES))
        KT_TRY(finish_special_row(scan, lane, pick->actions, row, block, &keep));
    if (!keep) {
        lane->alike_until = INT64_MIN;
        return NULL;
    }
    block->rows.count++;
    /* The block is about to hold the chunk, which is what take_like_picks() needs. */
    if (scan->options.needs_names && !scan->options.backwards)
        follow_task(lane, lane->task, scan->tournament.horizon);
    else if (!scan->options.backwards)
        lane->alike_until = scan->tournament.horizon;
    return load->pinned_for != block->number ? pin(block, load) : NULL;
}

/*
 * The common case: picks that are only shown, in a chunk that the block holds. Lanes take turns in
 * no pattern, so nothing here branches on whose turn it is.
 */
KT_HOT_INLINE struct kt_row *take_like_picks(struct kt_tournament *shared, bool needs_names,
                                             struct kt_row *row, const struct kt_row *end)
{
    struct kt_tournament tournament = *shared;
    for (; row < end; row++) {
        struct kt_lane_scan *lane = kt_tournament_winner(&tournament);
        const struct kt_pick *pick = lane->pick;
        if (KT_UNLIKELY((pick->actions & ~KT_CALL) != KT_SHOW || pick->key >= lane->alike_until))
            break;
        if (needs_names && KT_UNLIKELY(lane->pids[pick->ordinal] != lane->pid) &&
            !follow_known_task(lane, tournament.horizon))
            break;
        *row = (struct kt_row){lane->current, needs_names ? *lane->name : NULL,
                               pick->key,     pick->ordinal,
                               pick->marks,   pick->flags};
        lane->pick++;
        kt_prefetch(pick, 512);
        if (needs_names)
            kt_prefetch(lane->pids + pick->ordinal, 256);
        kt_tournament_advance(&tournament, pick[2].key);
    }
    shared->top = tournament.top;
    return row;
}

static kt_error *fill_block(struct kt_scan *scan, struct kt_block *block, size_t limit)
{
    struct kt_tournament *tournament = &scan->tournament;
    struct kt_row *rows = block->rows.items;
    for (unsigned finished_chunks = 0; !kt_tournament_is_over(tournament);) {
        struct kt_row *row = rows + block->rows.count;
        row = scan->options.needs_names ? take_like_picks(tournament, true, row, rows + limit)
                                        : take_like_picks(tournament, false, row, rows + limit);
        if ((block->rows.count = (size_t)(row - rows)) == limit)
            break;
        if (KT_UNLIKELY(kt_tournament_is_past_horizon(tournament)))
            kt_merge_start(scan);
        struct kt_lane_scan *lane = kt_tournament_winner(tournament);
        if (KT_LIKELY(!(lane->pick->actions & KT_LAST))) {
            KT_TRY(take_pick(scan, lane, block));
        } else {
            if (lane->current->pinned_for == block->number && ++finished_chunks > FINISHED_CHUNK_LIMIT)
                break;
            lane->alike_until = INT64_MIN;
            KT_TRY(kt_lane_advance(scan, lane));
        }
        if (KT_LIKELY(lane->current))
            kt_tournament_move(tournament, lane->pick[0].key, lane->pick[1].key);
        else
            kt_tournament_retire(tournament);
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
    /* The next block holds no chunk yet. */
    for (size_t i = 0; i < block->pins.count; i++)
        scan->lanes[kt_ref_lane(block->pins.items[i]->first_ref)].alike_until = INT64_MIN;
    if (!error)
        error = kt_worker_check(&scan->workers[0], &scan->trace->notices);
    scan->finished = error;
    /* Not with the last rows: whether a reader that stops early gets this far must not depend on the index.
     */
    return error || block->rows.count ? error : kt_scan_finish(scan);
}
