/* Sets a pass up, and ends it. */
#include "engine/scan/merge_entries.h"
#include "engine/scan/scan_state.h"

#include <errno.h>

/* The lanes' current chunks together. Only a file that is made to exhaust memory comes near. */
#define HELD_BYTES (256 * KT_MIB)
#define HELD_BYTES_PER_LANE (64 * KT_KIB)
#define HELD_BYTES_PER_INPUT_BYTE 200
#define MANY_THREADS 8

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
    for (unsigned i = 0; i < trace->threads; i++)
        scan->workers[i].number = i;
    return kt_pool_create(trace->threads, &scan->pool);
}

kt_error *kt_scan_create(kt_trace *trace, struct kt_scan **scan)
{
    struct kt_scan *made = calloc(1, sizeof(*made));
    *scan = NULL;
    KT_NEED(made);
    made->trace = trace;
    pthread_mutex_init(&made->free_jobs.lock, NULL);
    kt_error *error = allocate(made);
    if (error)
        kt_scan_free(made);
    else
        *scan = made;
    return error;
}

static void stop(struct kt_scan *scan)
{
    kt_queue_cancel(&scan->windows);
    for (size_t i = 0; i < scan->windows.capacity; i++)
        kt_window_release(scan, &((struct kt_window *)kt_queue_item(&scan->windows, i))->in);
    kt_window_release(scan, &scan->cutting);
    kt_error_free(scan->cut_error);
    scan->cut_error = NULL;
    scan->window = NULL;
    for (size_t i = 0; scan->pool && i < scan->trace->lane_count; i++)
        kt_lane_stop(scan, &scan->lanes[i]);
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
    if (!scan || (scan->pool && kt_pool_is_inherited(scan->pool)))
        return;
    stop(scan);
    kt_queue_free(&scan->windows);
    free(scan->cutting.parts.items);
    free(scan->cutting.lanes.items);
    kt_pool_free(scan->pool);
    for (size_t i = 0; scan->workers && i < scan->trace->threads; i++)
        kt_worker_free(&scan->workers[i]);
    kt_job_freelist_free(&scan->free_jobs);
    for (size_t i = 0; scan->sources && i < scan->trace->source_count; i++) {
        kt_names_free(&scan->sources[i].names);
        free(scan->sources[i].plan.actions);
    }
    for (size_t i = 0; scan->lanes && i < scan->trace->lane_count; i++) {
        kt_chunk_iter_free(&scan->lanes[i].iter);
        free(scan->lanes[i].renames.items);
    }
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

kt_error *kt_scan_pop_cancellation(struct kt_scan *scan)
{
    kt_error *error =
        scan->cut_error && kt_error_errno(scan->cut_error) == ECANCELED ? scan->cut_error : NULL;
    scan->cut_error = error ? NULL : scan->cut_error;
    return error;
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

kt_error *kt_scan_indexing_failed(struct kt_scan *scan, struct kt_source_scan *source, kt_error *error)
{
    if (!error || scan->options.indexed)
        return error;
    kt_error_free(error);
    kt_indexer_free(source->indexer);
    source->indexer = NULL;
    return NULL;
}

static void want_lanes(const kt_trace *trace, const bool *streams, bool *wanted)
{
    memset(wanted, 0, trace->lane_count * sizeof(*wanted));
    for (const struct kt_source *source = trace->sources; source < trace->sources + trace->source_count;
         source++)
        for (size_t i = 0; i < source->streams.count; i++)
            if (!streams || streams[source->first_stream + i])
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
        .types = options->types ? options->types + source->first_type : NULL,
        .actions = state->plan.actions,
        .only_names = options->indexed,
        .counts = builds,
        .pairs_calls = options->pairs_calls,
        .shows_all_entries = !options->start && !(options->selection && options->selection->tests_names),
        .hook = options->hook};
    kt_plan_fill(&state->plan, !index && (builds || options->needs_names));
    /* A chunk with no entries of its own may hold the exit of a function that the one before enters. */
    state->plan.keeps_every_batch = state->plan.all_actions & KT_ENTERS;
    /* A rename may need a second look at a chunk. Many threads would wait while this one decoded it again. */
    state->plan.keeps_every_batch |=
        (state->plan.all_actions & KT_NAMES) && !options->indexed && scan->trace->threads >= MANY_THREADS;
    state->iter_plan = (struct kt_chunk_iter_plan){.source = source,
                                                   .index = index,
                                                   .backwards = options->backwards,
                                                   .pairs_calls = options->pairs_calls};
    bool skips = !options->hook || !options->hook->needs_every_chunk;
    kt_chunk_iter_plan_fill(&state->iter_plan, skips ? options->selection : NULL,
                            skips ? state->plan.types : NULL);
    /* What was looked up in an index still holds. What was learnt by reading does not. */
    if (!index || state->names.index != index) {
        kt_names_free(&state->names);
        kt_names_init(&state->names, source, index);
        for (unsigned i = 0; i < scan->trace->threads; i++) {
            free(scan->workers[i].names);
            scan->workers[i].names = NULL;
        }
    }
    KT_TRY(kt_findings_init(&state->findings, source));
    if (builds)
        KT_TRY(kt_scan_indexing_failed(
            scan, state, kt_indexer_create(scan->trace, source, options->indexed, &state->indexer)));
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
        KT_TRY(kt_chunk_iter_start(&lane->iter, &state->iter_plan, i, scan->start));
        if (range)
            kt_chunk_iter_limit(&lane->iter, range);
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
    const struct kt_queue_steps *steps = options->window_steps ?: &kt_row_steps;
    if (!scan->windows.items || memcmp(&scan->windows.steps, steps, sizeof(*steps)) != 0) {
        kt_queue_free(&scan->windows);
        KT_TRY(kt_queue_init(&scan->windows, scan->pool, kt_queue_capacity_for(trace->threads), steps));
    }
    want_lanes(trace,
               options->streams
                   ?: options->selection ? options->selection->layers[0].streams
                                         : NULL,
               scan->wanted_lanes);
    for (size_t i = 0; i < trace->source_count; i++)
        if (!options->indexed || options->indexed == &trace->sources[i])
            KT_TRY(start_source(scan, &scan->sources[i], &trace->sources[i]));
    KT_TRY(kt_lanes_start(scan));
    kt_cut_start(scan);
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
        const struct kt_index *index = state->iter_plan.index;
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
    want_lanes(trace, selection ? selection->layers[0].streams : NULL, wanted);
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
