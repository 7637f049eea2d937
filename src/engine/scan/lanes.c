/* Keeps each lane of a pass supplied with decoded chunks. */
#include "engine/scan/merge_entries.h"
#include "engine/scan/scan_state.h"

#include <inttypes.h>

/* Chunks that are decoded ahead, beside one for each lane. With the ones in use, they bound a scan's memory.
 */
#define CHUNKS_PER_THREAD 3
#define QUEUE_BYTES (20 * KT_MIB)
#define QUEUE_BYTES_PER_THREAD KT_MIB
/* Windows hold chunks too, and let go of them all at once. */
#define FREE_JOBS_PER_QUEUED 4

void kt_scan_let_go(struct kt_scan *scan, struct kt_chunk_job *job)
{
    for (struct kt_chunk_job *following; job && !--job->holders; job = following) {
        following = job->following;
        /* After a fork, a thread that is gone may hold the list's lock. */
        if (kt_pool_is_inherited(scan->pool))
            return;
        /* A few chunks that are far larger than usual must not all stay in memory. */
        kt_chunk_job_retire(job, &scan->free_jobs, KT_MAX(FREE_JOBS_PER_QUEUED * scan->queue_limit, 1U));
    }
}

static struct kt_chunk_job *dequeue(struct kt_scan *scan, struct kt_lane_scan *lane)
{
    struct kt_chunk_job *job = lane->queue;
    lane->queue = job->next;
    lane->queued--;
    scan->queued--;
    return job;
}

void kt_lane_stop(struct kt_scan *scan, struct kt_lane_scan *lane)
{
    while (lane->queue) {
        kt_pool_cancel(scan->pool, &lane->queue->work);
        kt_scan_let_go(scan, dequeue(scan, lane));
    }
    kt_scan_let_go(scan, lane->current);
    *lane = (struct kt_lane_scan){.iter.window = lane->iter.window,
                                  .renames = {lane->renames.items, 0, lane->renames.capacity}};
}

static void run_chunk_job(struct kt_job *work, unsigned worker)
{
    struct kt_chunk_job *job = (struct kt_chunk_job *)work;
    kt_chunk_job_reuse_memory(job, &job->scan->free_jobs, worker);
    job->error = kt_chunk_job_run(job, &job->scan->workers[worker]);
}

static kt_error *queue_chunk(struct kt_scan *scan, struct kt_lane_scan *lane)
{
    uint32_t number = 0;
    KT_TRY(kt_chunk_iter_advance(&lane->iter, &number));
    if (lane->iter.ended)
        return NULL;
    struct kt_chunk_job *job = calloc(1, sizeof(*job));
    KT_NEED(job);
    kt_chunk_job_init(job, &lane->source->plan, lane->iter.lane, number, &lane->iter.taken.chunk);
    job->work.run = run_chunk_job;
    job->scan = scan;
    job->floor = lane->iter.taken.floor;
    job->holders = 1;
    *(lane->queue ? &lane->queue_end->next : &lane->queue) = job;
    lane->queue_end = job;
    lane->queued++;
    scan->queued++;
    kt_pool_submit(scan->pool, &job->work);
    return NULL;
}

static kt_error *await_chunk(struct kt_scan *scan, struct kt_lane_scan *lane)
{
    if (!lane->queue && !lane->iter.ended)
        KT_TRY(queue_chunk(scan, lane));
    if (!lane->queue)
        return NULL;
    kt_pool_wait(scan->pool, &lane->queue->work);
    kt_error *error = lane->queue->error;
    lane->queue->error = NULL;
    return error;
}

/* Whether a function's entry in the chunk may have its exit in the next. */
static bool needs_following(const struct kt_chunk_job *job)
{
    const struct kt_merge_entry *entries = job->entries.items;
    return (job->actions & KT_ENTERS) && job->entries.count > 1 &&
           (job->batch.mixes_streams || (entries[job->entries.count - 2].actions & KT_ENTERS));
}

static kt_error *hold_following(struct kt_scan *scan, struct kt_lane_scan *lane)
{
    KT_TRY(await_chunk(scan, lane));
    if (lane->queue && lane->queue->first_ref == lane->current->first_ref + kt_ref(0, 1, 0))
        (lane->current->following = lane->queue)->holders++;
    return NULL;
}

static kt_error *learn_from_chunk(struct kt_scan *scan, struct kt_lane_scan *lane, int64_t floor)
{
    struct kt_source_scan *source = lane->source;
    const struct kt_chunk_job *job = lane->current;
    uint64_t *lag = &source->findings.lags[lane->iter.lane];
    *lag = KT_MAX(*lag, job->lag);
    for (size_t i = 0; i < job->batch.gaps.count; i++)
        if (job->batch.gaps.items[i].damage)
            KT_TRY(kt_findings_add_damage(&source->findings, lane->iter.lane,
                                          kt_span_of(job->batch.gaps.items[i].cause)));
    if (scan->options.indexed && scan->trace->progress)
        scan->trace->progress(KT_MIN(scan->bytes_done, scan->bytes_total - 1), scan->bytes_total,
                              scan->trace->progress_data);
    return source->indexer
               ? kt_scan_indexing_failed(scan, source, kt_indexer_add_chunk(source->indexer, job, floor))
               : NULL;
}

/* Leaves out the entries on the wrong side of the start, and turns the rest round for a backward pass. */
static void choose_entries(struct kt_scan *scan, struct kt_lane_scan *lane)
{
    struct kt_chunk_job *job = lane->current;
    struct kt_merge_entry *entries = job->entries.items;
    size_t before = 0;
    for (size_t end = job->entries.count - 1; before < end;) {
        size_t middle = before + (end - before) / 2;
        if (kt_position_before(
                (struct kt_position){entries[middle].key, job->first_ref + entries[middle].ordinal},
                scan->start))
            before = middle + 1;
        else
            end = middle;
    }
    lane->uncut = lane->reached = lane->stop = scan->options.backwards ? entries : entries + before;
    if (!scan->options.backwards)
        return;
    for (size_t i = 0; i < (before + 1) / 2; i++) {
        struct kt_merge_entry low = entries[i], high = entries[before - 1 - i];
        low.key = ~low.key;
        high.key = ~high.key;
        entries[i] = high;
        entries[before - 1 - i] = low;
    }
    entries[before] = entries[before + 1] = kt_last_entry(~job->floor);
    job->entries.count = before + 1;
}

/* A file may have pages, or compressed blocks, far larger than a chunk is meant to be. */
static kt_error *allow_for_size(struct kt_scan *scan, const struct kt_chunk_job *job)
{
    size_t room = QUEUE_BYTES + QUEUE_BYTES_PER_THREAD * scan->trace->threads;
    scan->queue_limit = (unsigned)KT_MIN(scan->queue_limit, room / (job->size + 1));
    scan->held_bytes += job->size;
    if (scan->held_bytes <= scan->held_limit)
        return NULL;
    return kt_fail(KT_BAD_INPUT,
                   "%s: its streams' chunks unpack to more than the limit of %" PRIu64 " MiB together",
                   job->plan->source->input.name, scan->held_limit / KT_MIB);
}

kt_error *kt_lane_advance(struct kt_scan *scan, struct kt_lane_scan *lane)
{
    KT_TRY(kt_trace_poll(scan->trace, scan->bytes_done, scan->bytes_total));
    bool is_first = !lane->current;
    scan->held_bytes -= is_first ? 0 : lane->current->size;
    kt_scan_let_go(scan, lane->current);
    lane->current = NULL;
    /* Reading ahead begins only once a lane has got through a chunk, so a short look stays cheap. */
    lane->depth += !is_first && lane->depth < lane->greatest_depth;
    while (lane->queued <= lane->depth && scan->queued < scan->queue_limit && !lane->iter.ended)
        KT_TRY(queue_chunk(scan, lane));
    KT_TRY(await_chunk(scan, lane));
    if (!lane->queue)
        return NULL;
    struct kt_chunk_job *job = lane->current = dequeue(scan, lane);
    KT_TRY(allow_for_size(scan, job));
    bool is_indexed = lane->source->iter_plan.index;
    int64_t floor = is_indexed ? job->floor : lane->floor;
    KT_TRY(kt_chunk_job_apply_floor(job, floor, &scan->workers[0]));
    lane->floor = KT_MAX(floor, job->latest);
    KT_TRY(needs_following(job) ? hold_following(scan, lane) : NULL);
    if (scan->options.hook && scan->options.hook->arrived)
        KT_TRY(scan->options.hook->arrived(scan->options.hook, job));
    choose_entries(scan, lane);
    KT_TRY(kt_lane_find_renames(lane));
    scan->bytes_done += job->chunk.size;
    if (scan->watcher)
        KT_TRY(scan->watcher(KT_MIN(scan->bytes_done, scan->bytes_total), scan->bytes_total,
                             scan->watcher_data));
    return is_indexed ? NULL : learn_from_chunk(scan, lane, floor);
}

static kt_error *count_events_before(struct kt_scan *scan, const struct kt_lane_scan *lane)
{
    struct kt_index *index = lane->source->iter_plan.index;
    const struct kt_chunk_job *job = lane->current;
    if (!job) {
        scan->events_before += index->lanes[lane->iter.lane].events;
        return NULL;
    }
    struct kt_chunk_record record;
    KT_TRY(kt_index_chunks(index, lane->iter.lane, kt_ref_chunk(job->first_ref), 1, &record));
    scan->events_before += record.events_before;
    for (const struct kt_merge_entry *entry = job->entries.items; entry < lane->uncut; entry++)
        scan->events_before += job->batch.type[entry->ordinal] != KT_GAP;
    return NULL;
}

kt_error *kt_lanes_start(struct kt_scan *scan)
{
    size_t count = scan->trace->lane_count, active = 0, queued_up_to = 0;
    for (size_t i = 0; i < count; i++)
        active += !!scan->lanes[i].source;
    unsigned threads = scan->trace->threads, extra = CHUNKS_PER_THREAD * threads;
    scan->queue_limit = (unsigned)active + extra;
    /* A lane's share of the chunks ahead is its share of the data. */
    for (struct kt_lane_scan *lane = scan->lanes; threads > 1 && lane < scan->lanes + count; lane++) {
        if (!lane->source)
            continue;
        lane->greatest_depth =
            1 + (unsigned)(extra * (double)lane->source->plan.source->lanes.items[lane->iter.lane].size /
                           (double)scan->bytes_total);
        /* An analysis seldom makes do with one chunk, so threads that would be idle read ahead at once. */
        if (scan->options.hook && threads > active)
            lane->depth = KT_MIN(lane->greatest_depth, (unsigned)((threads - 1) / active));
    }
    for (size_t i = 0; i < count; i++) {
        for (; queued_up_to < count && scan->queued < KT_MIN(scan->queue_limit, extra); queued_up_to++)
            if (scan->lanes[queued_up_to].source && queued_up_to >= i)
                KT_TRY(queue_chunk(scan, &scan->lanes[queued_up_to]));
        if (!scan->lanes[i].source)
            continue;
        KT_TRY(kt_lane_advance(scan, &scan->lanes[i]));
        if (scan->options.start && !scan->options.selection && !scan->options.types &&
            !scan->options.backwards)
            KT_TRY(count_events_before(scan, &scan->lanes[i]));
    }
    return NULL;
}
