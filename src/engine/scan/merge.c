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
            kt_tournament_enter(&scan->tournament, lane, lane->entry[0].key, lane->entry[1].key);
    }
    kt_tournament_start(&scan->tournament);
}

static kt_error *pin(struct kt_block *block, struct kt_chunk_job *job)
{
    if (job->pinned_for == block->number)
        return NULL;
    KT_NEED(KT_PUSH(&block->pins, job));
    job->pinned_for = block->number;
    job->holders++;
    block->actions |= job->actions;
    return NULL;
}

kt_error *kt_block_add(struct kt_block *block, const struct kt_row *row)
{
    KT_NEED(KT_PUSH(&block->rows, *row));
    KT_TRY(pin(block, row->job));
    return kt_row_needs_following(row) ? pin(block, row->job->following) : NULL;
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
static kt_error *restore_comm_updates(struct kt_scan *scan, const struct kt_lane_scan *renamer, int32_t pid,
                                      struct kt_position position)
{
    for (struct kt_lane_scan *lane = scan->lanes; lane < scan->lanes + scan->trace->lane_count; lane++)
        if (lane != renamer && lane->source == renamer->source && lane->current)
            KT_TRY(kt_chunk_job_restore_comm_update(lane->current, lane->entry, lane->comm_update, pid,
                                                    position));
    /* The renamer has not moved on yet, so it stays on top. */
    kt_merge_start(scan);
    return NULL;
}

static kt_error *learn_names(struct kt_scan *scan, struct kt_lane_scan *lane, struct kt_position position)
{
    struct kt_source_scan *source = lane->source;
    for (int i = 0; i < 2; i++) {
        const struct kt_comm_update *comm_update = lane->comm_update++;
        if (!comm_update->pid)
            continue;
        struct kt_named_task *task = kt_names_task(&source->names, comm_update->pid);
        KT_NEED(task);
        if (task->history)
            continue;
        bool renames = task->name != comm_update->name;
        if (renames && task->named_until >= position.key)
            KT_TRY(restore_comm_updates(scan, lane, task->pid, position));
        task->name = comm_update->name;
        task->named_until = KT_MAX(task->named_until, KT_MAX(comm_update->until, position.key));
        if (renames && source->indexer)
            KT_TRY(kt_scan_indexing_failed(
                scan, source, kt_indexer_add_name(source->indexer, task->pid, position, task->name)));
    }
    return NULL;
}

static kt_error *pair_call(struct kt_scan *scan, struct kt_lane_scan *lane, struct kt_row *row,
                           struct kt_block *block)
{
    struct kt_chunk_job *job = row->job;
    kt_event entry, exit;
    kt_row_event(row, NULL, &entry);
    uint64_t *leaf_exit = &scan->leaf_exits[kt_stream_number(entry.stream)];
    row->flags |= *leaf_exit == entry.ref + 1 ? KT_ROW_LEAF_END : 0;
    if (entry.type->fact.kind != KT_FACT_ENTRY)
        return NULL;
    if (kt_row_successor(row) == job->batch.count) {
        struct kt_chunk_job *following;
        KT_TRY(kt_lane_peek(scan, lane, &following));
        if (!following || kt_chunk_job_find_stream(following, 0, entry.stream) == following->batch.count)
            return NULL;
        KT_TRY(pin(block, job->following = following));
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
    int32_t pid = row->job->batch.pid[row->ordinal];
    if (!lane->task || lane->task->pid != pid)
        KT_NEED(lane->task = kt_names_task(names, pid));
    return kt_name_at(names, lane->task, kt_chunk_job_stream(row->job, row->ordinal), position, &row->task);
}

/* The lane's rows are now this task's, whose name holds at their position. */
KT_HOT_INLINE void follow_task(struct kt_lane_scan *lane, struct kt_named_task *task, int64_t horizon)
{
    const struct kt_chunk_job *job = lane->current;
    lane->task = task;
    lane->pid = task->pid;
    lane->pids = job->batch.pid;
    lane->idle_name = job->stream->idle_name;
    lane->name = task->pid ? &task->name : &lane->idle_name;
    /* The idle task's name depends on the stream. */
    lane->alike_until = !task->pid && job->batch.mixes_streams ? INT64_MIN : KT_MIN(horizon, task->until.key);
}

/* False unless the task of the lane's next entry is known, with a name that needs no looking up. */
KT_HOT_INLINE bool follow_known_task(struct kt_lane_scan *lane, int64_t horizon)
{
    const struct kt_merge_entry *entry = lane->entry;
    struct kt_named_task *task =
        kt_map_pointer(&lane->source->names.tasks, (uint32_t)lane->pids[entry->ordinal]);
    if (!task || entry->key <= task->from.key)
        return false;
    follow_task(lane, task, horizon);
    return entry->key < lane->alike_until;
}

/* Takes one entry of any kind but the last. */
KT_HOT_INLINE kt_error *merge_entry(struct kt_scan *scan, struct kt_lane_scan *lane, struct kt_block *block)
{
    struct kt_chunk_job *job = lane->current;
    const struct kt_merge_entry *entry = lane->entry;
    struct kt_position position = {scan->options.backwards ? ~entry->key : entry->key,
                                   job->first_ref + entry->ordinal};
    if (entry->actions & KT_NAMES)
        KT_TRY(learn_names(scan, lane, position));
    lane->entry++;
    if (!(entry->actions & KT_SHOW))
        return NULL;
    struct kt_row *row = &block->rows.items[block->rows.count];
    *row = (struct kt_row){job, NULL, position.key, entry->ordinal, entry->marks, entry->flags};
    if (scan->options.needs_names)
        KT_TRY(name_row(lane, position, row));
    bool keep = true;
    if (entry->actions & (KT_TEST_NAME | KT_ENTERS | KT_LEAVES))
        KT_TRY(finish_special_row(scan, lane, entry->actions, row, block, &keep));
    if (!keep) {
        lane->alike_until = INT64_MIN;
        return NULL;
    }
    block->rows.count++;
    /* The block is about to hold the chunk, which is what merge_plain_entries() needs. */
    if (scan->options.needs_names && !scan->options.backwards)
        follow_task(lane, lane->task, scan->tournament.horizon);
    else if (!scan->options.backwards)
        lane->alike_until = scan->tournament.horizon;
    return job->pinned_for != block->number ? pin(block, job) : NULL;
}

/*
 * The common case: entries that are only shown, in a chunk that the block holds. Lanes take turns in
 * no pattern, so nothing here branches on whose turn it is.
 */
KT_HOT_INLINE struct kt_row *merge_plain_entries(struct kt_tournament *shared, bool needs_names,
                                                 struct kt_row *row, const struct kt_row *end)
{
    struct kt_tournament tournament = *shared;
    for (; row < end; row++) {
        struct kt_lane_scan *lane = kt_tournament_winner(&tournament);
        const struct kt_merge_entry *entry = lane->entry;
        if (KT_UNLIKELY((entry->actions & ~KT_CALL) != KT_SHOW || entry->key >= lane->alike_until))
            break;
        if (needs_names && KT_UNLIKELY(lane->pids[entry->ordinal] != lane->pid) &&
            !follow_known_task(lane, tournament.horizon))
            break;
        *row = (struct kt_row){lane->current, needs_names ? *lane->name : NULL,
                               entry->key,    entry->ordinal,
                               entry->marks,  entry->flags};
        lane->entry++;
        kt_prefetch(entry, 512);
        if (needs_names)
            kt_prefetch(lane->pids + entry->ordinal, 256);
        kt_tournament_advance(&tournament, entry[2].key);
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
        row = scan->options.needs_names ? merge_plain_entries(tournament, true, row, rows + limit)
                                        : merge_plain_entries(tournament, false, row, rows + limit);
        if ((block->rows.count = (size_t)(row - rows)) == limit)
            break;
        if (KT_UNLIKELY(kt_tournament_is_past_horizon(tournament)))
            kt_merge_start(scan);
        struct kt_lane_scan *lane = kt_tournament_winner(tournament);
        if (KT_LIKELY(!(lane->entry->actions & KT_LAST))) {
            KT_TRY(merge_entry(scan, lane, block));
        } else {
            if (lane->current->pinned_for == block->number && ++finished_chunks > FINISHED_CHUNK_LIMIT)
                break;
            lane->alike_until = INT64_MIN;
            KT_TRY(kt_lane_advance(scan, lane));
        }
        if (KT_LIKELY(lane->current))
            kt_tournament_move(tournament, lane->entry[0].key, lane->entry[1].key);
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
