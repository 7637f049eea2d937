#include "engine/picks.h"
#include "engine/scan_state.h"
#include "engine/spares.h"

#include <inttypes.h>

/* Chunks that are decoded ahead, over all lanes. With the ones in use, that bounds a scan's memory. */
#define QUEUE_LIMIT 32
#define QUEUE_BYTES (32 * KT_MIB)
#define SPARE_LIMIT 24
/* The lanes' current chunks together. Only a file that is made to exhaust memory comes near. */
#define HELD_BYTES (256 * KT_MIB)
#define HELD_BYTES_PER_LANE (64 * KT_KIB)
#define HELD_BYTES_PER_INPUT_BYTE 200

static kt_error *allocate(struct kt_scan *scan)
{
    const kt_trace *trace = scan->trace;
    scan->workers = calloc(trace->threads, sizeof(*scan->workers));
    scan->sources = calloc(trace->source_count, sizeof(*scan->sources));
    scan->lanes = calloc(trace->lane_count + 1, sizeof(*scan->lanes));
    scan->wanted_lanes = calloc(trace->lane_count + 1, sizeof(*scan->wanted_lanes));
    scan->leaf_exits = calloc(trace->stream_count + 1, sizeof(*scan->leaf_exits));
    KT_NEED(scan->workers && scan->sources && scan->lanes && scan->wanted_lanes && scan->leaf_exits);
    KT_TRY(kt_tournament_init(&scan->tournament, trace->lane_count));
    scan->held_limit = HELD_BYTES + (uint64_t)HELD_BYTES_PER_LANE * trace->lane_count;
    for (size_t i = 0; i < trace->source_count; i++) {
        KT_NEED(scan->sources[i].plan.actions = malloc(trace->sources[i].type_count + 1));
        scan->held_limit += HELD_BYTES_PER_INPUT_BYTE * trace->sources[i].input.size;
    }
    return kt_pool_create(trace->threads, &scan->pool);
}

kt_error *kt_scan_create(kt_trace *trace, struct kt_scan **scan)
{
    struct kt_scan *made = calloc(1, sizeof(*made));
    *scan = NULL;
    KT_NEED(made);
    made->trace = trace;
    kt_error *error = allocate(made);
    if (error)
        kt_scan_free(made);
    else
        *scan = made;
    return error;
}

void kt_scan_let_go(struct kt_scan *scan, struct kt_load *load)
{
    if (load && !--load->holders)
        kt_load_retire(load, KT_MIN(SPARE_LIMIT, scan->queue_limit) / scan->trace->threads + 1);
}

static struct kt_load *dequeue(struct kt_scan *scan, struct kt_lane_scan *lane)
{
    struct kt_load *load = lane->queue;
    lane->queue = load->next;
    lane->queued--;
    scan->queued--;
    return load;
}

static void stop(struct kt_scan *scan)
{
    for (size_t i = 0; scan->pool && i < scan->trace->lane_count; i++) {
        struct kt_lane_scan *lane = &scan->lanes[i];
        while (lane->queue) {
            kt_pool_cancel(scan->pool, &lane->queue->job);
            kt_scan_let_go(scan, dequeue(scan, lane));
        }
        kt_scan_let_go(scan, lane->current);
        *lane = (struct kt_lane_scan){.feed.window = lane->feed.window};
    }
    for (size_t i = 0; scan->pool && i < scan->trace->source_count; i++) {
        struct kt_source_scan *source = &scan->sources[i];
        kt_findings_free(&source->findings);
        kt_indexer_free(source->indexer);
        source->indexer = NULL;
    }
    scan->held_bytes = 0;
    scan->finished = true;
}

void kt_scan_forget_selection(struct kt_scan *scan)
{
    stop(scan);
    for (size_t i = 0; i < scan->trace->threads; i++)
        kt_scratch_forget(&scan->workers[i].scratch);
}

void kt_scan_free(struct kt_scan *scan)
{
    if (!scan)
        return;
    stop(scan);
    kt_pool_free(scan->pool);
    for (size_t i = 0; scan->workers && i < scan->trace->threads; i++) {
        kt_worker_drop_spares(&scan->workers[i]);
        kt_worker_free(&scan->workers[i]);
    }
    for (size_t i = 0; scan->sources && i < scan->trace->source_count; i++) {
        kt_names_free(&scan->sources[i].names);
        free(scan->sources[i].plan.actions);
    }
    for (size_t i = 0; scan->lanes && i < scan->trace->lane_count; i++)
        kt_feed_free(&scan->lanes[i].feed);
    free(scan->workers);
    free(scan->sources);
    free(scan->lanes);
    kt_tournament_free(&scan->tournament);
    free(scan->wanted_lanes);
    free(scan->leaf_exits);
    free(scan);
}

struct kt_pool *kt_scan_pool(struct kt_scan *scan)
{
    return scan->pool;
}

struct kt_worker *kt_scan_worker(struct kt_scan *scan, unsigned worker)
{
    return &scan->workers[worker];
}

void kt_scan_watch(struct kt_scan *scan, kt_scan_watcher *watcher, void *data)
{
    scan->watcher = watcher;
    scan->watcher_data = data;
}

uint64_t kt_scan_events_before(const struct kt_scan *scan)
{
    return scan->events_before;
}

static void run_load(struct kt_job *job, unsigned worker)
{
    struct kt_load *load = (struct kt_load *)job;
    kt_load_borrow_memory(load, &load->workers[worker]);
    load->error = kt_load_run(load, &load->workers[worker]);
}

static kt_error *queue_chunk(struct kt_scan *scan, struct kt_lane_scan *lane)
{
    uint32_t number = 0;
    KT_TRY(kt_feed_advance(&lane->feed, &number));
    if (lane->feed.ended)
        return NULL;
    struct kt_load *load = calloc(1, sizeof(*load));
    KT_NEED(load);
    kt_load_aim(load, &lane->source->plan, lane->feed.lane, number, &lane->feed.taken.chunk);
    load->job.run = run_load;
    load->workers = scan->workers;
    load->floor = lane->feed.taken.floor;
    load->holders = 1;
    *(lane->queue ? &lane->queue_end->next : &lane->queue) = load;
    lane->queue_end = load;
    lane->queued++;
    scan->queued++;
    kt_pool_submit(scan->pool, &load->job);
    return NULL;
}

static kt_error *await_chunk(struct kt_scan *scan, struct kt_lane_scan *lane)
{
    if (!lane->queue && !lane->feed.ended)
        KT_TRY(queue_chunk(scan, lane));
    if (!lane->queue)
        return NULL;
    kt_pool_wait(scan->pool, &lane->queue->job);
    kt_error *error = lane->queue->error;
    lane->queue->error = NULL;
    return error;
}

kt_error *kt_lane_peek(struct kt_scan *scan, struct kt_lane_scan *lane, struct kt_load **load)
{
    KT_TRY(await_chunk(scan, lane));
    bool adjacent = lane->queue && lane->queue->first_ref == lane->current->first_ref + kt_ref(0, 1, 0);
    *load = adjacent ? lane->queue : NULL;
    return NULL;
}

kt_error *kt_scan_indexing_failed(struct kt_scan *scan, struct kt_source_scan *source, kt_error *error)
{
    if (!error || scan->options.indexed)
        return error;
    kt_error_free(error);
    kt_indexer_free(source->indexer);
    source->indexer = NULL;
    return NULL;
}

static kt_error *learn_from_chunk(struct kt_scan *scan, struct kt_lane_scan *lane, int64_t floor)
{
    struct kt_source_scan *source = lane->source;
    const struct kt_load *load = lane->current;
    uint64_t *lag = &source->findings.lags[lane->feed.lane];
    *lag = KT_MAX(*lag, load->lag);
    for (size_t i = 0; i < load->batch.gaps.count; i++)
        if (load->batch.gaps.items[i].damage)
            KT_TRY(kt_findings_add_damage(&source->findings, lane->feed.lane,
                                          kt_span_of(load->batch.gaps.items[i].cause)));
    if (scan->options.indexed && scan->trace->progress)
        scan->trace->progress(KT_MIN(scan->bytes_done, scan->bytes_total - 1), scan->bytes_total,
                              scan->trace->progress_data);
    return source->indexer
               ? kt_scan_indexing_failed(scan, source, kt_indexer_add_chunk(source->indexer, load, floor))
               : NULL;
}

/* Leaves out the picks on the wrong side of the start, and turns the rest round for a backward pass. */
static void choose_picks(struct kt_scan *scan, struct kt_lane_scan *lane)
{
    struct kt_load *load = lane->current;
    struct kt_pick *picks = load->picks.items;
    size_t before = 0;
    for (size_t end = load->picks.count - 1; before < end;) {
        size_t middle = before + (end - before) / 2;
        if (kt_position_before(
                (struct kt_position){picks[middle].key, load->first_ref + picks[middle].ordinal},
                scan->start))
            before = middle + 1;
        else
            end = middle;
    }
    lane->sighting = load->sightings.items;
    lane->pick = scan->options.backwards ? picks : picks + before;
    if (!scan->options.backwards)
        return;
    for (size_t i = 0; i < (before + 1) / 2; i++) {
        struct kt_pick low = picks[i], high = picks[before - 1 - i];
        low.key = ~low.key;
        high.key = ~high.key;
        picks[i] = high;
        picks[before - 1 - i] = low;
    }
    picks[before] = kt_last_pick(~load->floor);
}

/* A file may have pages, or compressed blocks, far larger than a chunk is meant to be. */
static kt_error *allow_for_size(struct kt_scan *scan, const struct kt_load *load)
{
    scan->queue_limit = (unsigned)KT_MIN(scan->queue_limit, QUEUE_BYTES / (load->batch.bytes.size + 1));
    scan->held_bytes += load->batch.bytes.size;
    if (scan->held_bytes <= scan->held_limit)
        return NULL;
    return kt_fail(KT_BAD_INPUT,
                   "%s: its streams' chunks unpack to more than the limit of %" PRIu64 " MiB together",
                   load->plan->source->input.name, scan->held_limit / KT_MIB);
}

kt_error *kt_lane_advance(struct kt_scan *scan, struct kt_lane_scan *lane)
{
    if (scan->trace->poll)
        KT_TRY(scan->trace->poll());
    bool is_first = !lane->current;
    scan->held_bytes -= is_first ? 0 : lane->current->batch.bytes.size;
    kt_scan_let_go(scan, lane->current);
    lane->current = NULL;
    /* Reading ahead begins only once a lane has got through a chunk, so a short look stays cheap. */
    lane->depth += !is_first && lane->depth < scan->greatest_depth;
    while (lane->queued <= lane->depth && scan->queued < scan->queue_limit && !lane->feed.ended)
        KT_TRY(queue_chunk(scan, lane));
    KT_TRY(await_chunk(scan, lane));
    if (!lane->queue)
        return NULL;
    struct kt_load *load = lane->current = dequeue(scan, lane);
    KT_TRY(allow_for_size(scan, load));
    bool is_indexed = lane->source->feed_plan.index;
    int64_t floor = is_indexed ? load->floor : lane->floor;
    KT_TRY(kt_load_settle(load, floor, &scan->workers[0]));
    lane->floor = KT_MAX(floor, load->latest);
    choose_picks(scan, lane);
    scan->bytes_done += load->chunk.size;
    if (scan->watcher)
        KT_TRY(scan->watcher(KT_MIN(scan->bytes_done, scan->bytes_total), scan->bytes_total,
                             scan->watcher_data));
    return is_indexed ? NULL : learn_from_chunk(scan, lane, floor);
}

static void want_lanes(const kt_trace *trace, const struct kt_selection *selection, bool *wanted)
{
    memset(wanted, 0, trace->lane_count * sizeof(*wanted));
    for (const struct kt_source *source = trace->sources; source < trace->sources + trace->source_count;
         source++)
        for (size_t i = 0; i < source->streams.count; i++)
            if (!selection || selection->layers[0].streams[source->first_stream + i])
                wanted[source->first_lane + source->streams.items[i].lane] = true;
}

static kt_error *start_source(struct kt_scan *scan, struct kt_source_scan *state, struct kt_source *source)
{
    const struct kt_scan_options *options = &scan->options;
    struct kt_index *index = options->indexed ? NULL : kt_index_of(scan->trace, source);
    bool builds = options->indexed || (!index && !options->only_looks && !options->ranges &&
                                       scan->trace->cache_folder && source->input.has_identity);
    state->plan = (struct kt_plan){
        .source = source,
        .selection = options->selection,
        .actions = state->plan.actions,
        .only_names = options->indexed,
        .counts = builds,
        .pairs_calls = options->pairs_calls,
        .shows_all_picks = !options->start && !(options->selection && options->selection->tests_names),
        .digester = options->digester};
    kt_plan_fill(&state->plan, !index && (builds || options->needs_names));
    state->feed_plan = (struct kt_feed_plan){.source = source,
                                             .index = index,
                                             .backwards = options->backwards,
                                             .pairs_calls = options->pairs_calls};
    kt_feed_plan_fill(&state->feed_plan,
                      options->digester && options->digester->needs_every_chunk ? NULL : options->selection);
    /* What was looked up in an index still holds. What was learnt by reading does not. */
    if (!index || state->names.index != index) {
        kt_names_free(&state->names);
        state->names = (struct kt_names){.source = source, .index = index};
    }
    KT_TRY(kt_findings_init(&state->findings, source));
    if (builds)
        KT_TRY(kt_scan_indexing_failed(scan, state, kt_indexer_create(scan->trace, source, &state->indexer)));
    for (uint32_t i = 0; i < source->lanes.count; i++) {
        struct kt_lane_scan *lane = &scan->lanes[source->first_lane + i];
        const struct kt_chunk_range *range =
            options->ranges ? &options->ranges[source->first_lane + i] : NULL;
        if (range && range->first >= range->end)
            continue;
        /* Without an index, a lane that is not wanted is still evidence. */
        if (!scan->wanted_lanes[source->first_lane + i] && (index || !(builds || options->needs_names)))
            continue;
        lane->source = state;
        lane->floor = KT_NO_TIME;
        scan->bytes_total += source->lanes.items[i].size;
        KT_TRY(kt_feed_start(&lane->feed, &state->feed_plan, i, scan->start));
        if (range)
            kt_feed_limit(&lane->feed, range);
    }
    return NULL;
}

static kt_error *count_events_before(struct kt_scan *scan, const struct kt_lane_scan *lane)
{
    struct kt_index *index = lane->source->feed_plan.index;
    const struct kt_load *load = lane->current;
    if (!load) {
        scan->events_before += index->lanes[lane->feed.lane].events;
        return NULL;
    }
    struct kt_chunk_record record;
    KT_TRY(kt_index_chunks(index, lane->feed.lane, kt_ref_chunk(load->first_ref), 1, &record));
    scan->events_before += record.events_before;
    for (const struct kt_pick *pick = load->picks.items; pick < lane->pick; pick++)
        scan->events_before += load->batch.type[pick->ordinal] != KT_GAP;
    return NULL;
}

static kt_error *start_lanes(struct kt_scan *scan)
{
    size_t count = scan->trace->lane_count, active = 0, queued_up_to = 0;
    for (size_t i = 0; i < count; i++)
        active += !!scan->lanes[i].source;
    scan->queue_limit = QUEUE_LIMIT;
    unsigned share = (unsigned)(QUEUE_LIMIT / KT_MAX(active, 1));
    scan->greatest_depth = scan->trace->threads == 1 ? 0 : KT_MAX(1, KT_MIN(share, scan->trace->threads));
    for (size_t i = 0; i < count; i++) {
        for (; queued_up_to < count && scan->queued < scan->queue_limit; queued_up_to++)
            if (scan->lanes[queued_up_to].source && queued_up_to >= i)
                KT_TRY(queue_chunk(scan, &scan->lanes[queued_up_to]));
        if (!scan->lanes[i].source)
            continue;
        KT_TRY(kt_lane_advance(scan, &scan->lanes[i]));
        if (scan->options.start && !scan->options.selection && !scan->options.backwards)
            KT_TRY(count_events_before(scan, &scan->lanes[i]));
    }
    return NULL;
}

kt_error *kt_scan_start(struct kt_scan *scan, const struct kt_scan_options *options)
{
    kt_trace *trace = scan->trace;
    stop(scan);
    scan->options = *options;
    scan->options.needs_names |= options->selection && options->selection->tests_names;
    scan->start = options->start ? *options->start : options->backwards ? KT_END : KT_START;
    scan->events_before = scan->bytes_done = 0;
    scan->bytes_total = 1;
    memset(scan->leaf_exits, 0, trace->stream_count * sizeof(*scan->leaf_exits));
    if (options->start || options->backwards)
        KT_TRY(kt_index_require(trace));
    want_lanes(trace, options->selection, scan->wanted_lanes);
    for (size_t i = 0; i < trace->source_count; i++)
        if (!options->indexed || options->indexed == &trace->sources[i])
            KT_TRY(start_source(scan, &scan->sources[i], &trace->sources[i]));
    KT_TRY(start_lanes(scan));
    kt_merge_start(scan);
    scan->finished = false;
    return NULL;
}

kt_error *kt_scan_finish(struct kt_scan *scan)
{
    kt_trace *trace = scan->trace;
    const struct kt_scan_options *options = &scan->options;
    scan->finished = true;
    for (size_t i = 0; i < trace->source_count; i++) {
        struct kt_source_scan *state = &scan->sources[i];
        const struct kt_index *index = state->feed_plan.index;
        if (!options->indexed && !options->only_looks)
            kt_findings_report(index ? &index->findings : &state->findings, &trace->sources[i],
                               scan->wanted_lanes + trace->sources[i].first_lane);
        if (state->indexer)
            KT_TRY(kt_scan_indexing_failed(
                scan, state, kt_indexer_finish(state->indexer, &state->findings, options->need)));
    }
    if (options->indexed && trace->progress)
        trace->progress(scan->bytes_total, scan->bytes_total, trace->progress_data);
    return NULL;
}

kt_error *kt_report_findings(kt_trace *trace, const struct kt_selection *selection)
{
    bool *wanted = malloc(trace->lane_count + 1);
    KT_NEED(wanted);
    want_lanes(trace, selection, wanted);
    for (struct kt_source *source = trace->sources; source < trace->sources + trace->source_count; source++)
        kt_findings_report(&kt_index_of(trace, source)->findings, source, wanted + source->first_lane);
    free(wanted);
    return NULL;
}

kt_error *kt_index_build(kt_trace *trace, struct kt_source *source, bool must_cache)
{
    struct kt_scan_options options = {.indexed = source,
                                      .need = must_cache ? KT_INDEX_IN_CACHE : KT_INDEX_ANYWHERE};
    struct kt_scan *scan;
    struct kt_block block = {0};
    KT_TRY(kt_scan_create(trace, &scan));
    kt_error *error = kt_scan_start(scan, &options);
    if (!error)
        error = kt_scan_next(scan, &block, 1);
    kt_block_free(scan, &block);
    kt_scan_free(scan);
    return error;
}
