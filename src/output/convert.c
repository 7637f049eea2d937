#include "output/convert_chunks.h"
#include "output/left_out.h"
#include "output/pieces.h"

#include <errno.h>
#include <inttypes.h>
#include <unistd.h>

/* At most what a sink that can measure adds to an event's payload. */
#define EVENT_OVERHEAD 24
/* A piece is full when less than one part in so many is free. */
#define FULL_WITHIN 32

/* Some rows of a block on their way through the sink. */
struct slot {
    struct kt_queue_item item;
    struct kt_block block;
    struct kt_sink_part part;
};

struct converter {
    struct kt_results *results;
    const struct kt_conversion *conversion;
    const struct kt_sink_format *format;
    struct kt_queue slots;
    struct kt_block block; /* whose rows go into more than one piece */

    struct kt_pieces pieces;
    struct kt_draft *draft;
    struct kt_sink_setup setup;
    struct kt_scope *scopes;
    void *sink;
    uint64_t done; /* the furthest that a pass has come */
    bool has_rows;
    int64_t piece_start;
    uint64_t allowance; /* so many more bytes of events are sure to fit in the piece */
};

static kt_error *check_stop(const struct converter *converter)
{
    if (!converter->conversion->stop || !atomic_load(converter->conversion->stop))
        return NULL;
    errno = EINTR;
    return kt_fail_errno("cannot write %s", converter->conversion->path);
}

static kt_error *watch(uint64_t done, uint64_t total, void *data)
{
    struct converter *converter = data;
    /* A sink's own pass may start again. */
    converter->done = KT_MAX(converter->done, done);
    if (converter->conversion->progress)
        converter->conversion->progress(KT_MIN(converter->done, total), total + 1,
                                        converter->conversion->data);
    return check_stop(converter);
}

static void get_event(const struct kt_sink_part *part, size_t index, kt_event *event)
{
    const struct slot *slot = (const struct slot *)((const char *)part - offsetof(struct slot, part));
    kt_row_prefetch(&slot->block.rows.items[index]);
    kt_row_event(&slot->block.rows.items[index], part->scratch, event);
}

/* Of a stage that may read the events. */
static kt_error *run_stage(const struct converter *converter, kt_sink_stage *stage, struct slot *slot,
                           unsigned worker_index)
{
    struct kt_worker *worker = kt_scan_worker(converter->results->scan, worker_index);
    slot->part.worker = worker_index;
    slot->part.scratch = &worker->scratch;
    KT_TRY(stage ? stage(converter->sink, &slot->part) : NULL);
    return kt_worker_check(worker, converter->setup.notices);
}

static kt_error *encode(void *item, unsigned worker, void *data)
{
    const struct converter *converter = data;
    return run_stage(converter, converter->format->encode, item, worker);
}

static kt_error *place(void *item, unsigned worker, void *data)
{
    const struct converter *converter = data;
    return run_stage(converter, converter->format->place, item, worker);
}

static kt_error *store(void *item, unsigned worker, void *data)
{
    const struct converter *converter = data;
    (void)worker;
    return converter->format->store(converter->sink, &((struct slot *)item)->part);
}

static kt_error *write_oldest(struct converter *converter)
{
    struct slot *slot;
    KT_TRY(kt_queue_pop(&converter->slots, (void **)&slot));
    kt_block_release(converter->results->scan, &slot->block);
    return converter->format->write ? converter->format->write(converter->sink, &slot->part) : NULL;
}

static kt_error *drain(struct converter *converter)
{
    while (converter->slots.count)
        KT_TRY(write_oldest(converter));
    return NULL;
}

/* Of the converter's block. */
static kt_error *submit(struct converter *converter, size_t first, size_t count)
{
    struct kt_scan *scan = converter->results->scan;
    while (kt_queue_should_pop(&converter->slots))
        KT_TRY(write_oldest(converter));
    struct slot *slot = kt_queue_item(&converter->slots, converter->slots.count);
    struct kt_block spare = slot->block;
    if (count == converter->block.rows.count) {
        slot->block = converter->block;
        converter->block = spare;
    } else {
        kt_block_release(scan, &slot->block);
        for (size_t i = first; i < first + count; i++)
            KT_TRY(kt_block_add(&slot->block, &converter->block.rows.items[i]));
    }
    KT_NEED(slot->part.data || (slot->part.data = calloc(1, converter->format->part_size + 1)));
    slot->part.count = count;
    slot->part.get_event = get_event;
    if (!converter->format->needs_prepare || converter->format->needs_prepare(converter->sink))
        KT_TRY(run_stage(converter, converter->format->prepare, slot, 0));
    kt_queue_submit(&converter->slots);
    return NULL;
}

static void free_slot(void *item, void *data)
{
    struct slot *slot = item;
    kt_block_free(((struct converter *)data)->results->scan, &slot->block);
    free(slot->part.data);
}

static void close_sink(struct converter *converter)
{
    const struct kt_sink_format *format = converter->format;
    kt_queue_cancel(&converter->slots);
    for (size_t i = 0; i < converter->slots.capacity; i++) {
        struct slot *slot = kt_queue_item(&converter->slots, i);
        if (!slot->part.data)
            continue;
        if (format->free_part)
            format->free_part(slot->part.data);
        memset(slot->part.data, 0, format->part_size);
    }
    if (converter->sink)
        format->close(converter->sink);
    converter->sink = NULL;
}

/* Sets the allowance, to 0 if the piece is full. Half is kept for the metadata that the events bring. */
static kt_error *measure(struct converter *converter)
{
    uint64_t limit = converter->conversion->piece_size, size;
    KT_TRY(converter->format->measure(converter->sink, &size));
    converter->allowance = size < limit - limit / FULL_WITHIN ? (limit - size) / 2 : 0;
    if (converter->allowance || converter->has_rows)
        return NULL;
    return kt_fail(KT_BAD_USAGE,
                   "%s: pieces of %" PRIu64 " bytes are too small: %" PRIu64 " are needed before any event",
                   converter->conversion->path, limit, size);
}

static kt_error *begin_piece(struct converter *converter)
{
    KT_TRY(kt_pieces_begin(&converter->pieces, &converter->draft));
    converter->setup.name = converter->draft->path;
    converter->setup.draft = converter->draft->name;
    converter->setup.fd = converter->draft->fd;
    converter->has_rows = false;
    int64_t duration = converter->conversion->piece_duration, *end = &converter->setup.piece.end;
    if (!duration || converter->piece_start == KT_NO_TIME ||
        __builtin_add_overflow(converter->piece_start, duration, end))
        *end = INT64_MAX;
    KT_TRY(converter->format->open(&converter->setup, &converter->sink));
    return converter->conversion->piece_size ? measure(converter) : NULL;
}

static kt_error *end_piece(struct converter *converter)
{
    KT_TRY(drain(converter));
    KT_TRY(converter->format->finish(converter->sink));
    close_sink(converter);
    KT_TRY(check_stop(converter));
    KT_TRY(kt_notices_check(converter->setup.notices));
    uint64_t limit = converter->conversion->piece_size;
    if (limit && (uint64_t)lseek(converter->draft->fd, 0, SEEK_END) > limit)
        kt_notice(converter->setup.notices, KT_WARNING,
                  "%s is larger than was asked, for the metadata that it needs", converter->draft->path);
    return kt_draft_close(converter->draft);
}

static uint64_t cost_of(const struct kt_row *row)
{
    return EVENT_OVERHEAD + (kt_row_is_gap(row) ? 0 : row->job->batch.size[row->ordinal]);
}

static bool is_too_late(const struct converter *converter, const struct kt_row *row)
{
    uint64_t duration = (uint64_t)converter->conversion->piece_duration;
    return duration && converter->piece_start != KT_NO_TIME &&
           (uint64_t)row->key - (uint64_t)converter->piece_start >= duration;
}

/* How many of the rows go into the piece before it has to be looked at again. Its first always does. */
static size_t count_fitting(struct converter *converter, const struct kt_row *rows, size_t count)
{
    for (size_t i = 0; kt_conversion_splits(converter->conversion) && i < count; i++) {
        uint64_t cost = converter->conversion->piece_size ? cost_of(&rows[i]) : 0;
        if (converter->has_rows && (cost > converter->allowance || is_too_late(converter, &rows[i])))
            return i;
        converter->allowance -= KT_MIN(cost, converter->allowance);
        converter->has_rows = true;
    }
    return count;
}

static kt_error *make_room_for(struct converter *converter, const struct kt_row *row)
{
    KT_TRY(drain(converter));
    if (is_too_late(converter, row)) {
        uint64_t late = ((uint64_t)row->key - (uint64_t)converter->piece_start) %
                        (uint64_t)converter->conversion->piece_duration;
        converter->piece_start = kt_wrapping_sub(row->key, (int64_t)late);
    } else {
        KT_TRY(measure(converter));
        if (cost_of(row) <= converter->allowance)
            return NULL;
        converter->setup.piece.end = row->key;
    }
    KT_TRY(end_piece(converter));
    converter->setup.piece.start = converter->setup.piece.end;
    return begin_piece(converter);
}

static kt_error *submit_block(struct converter *converter)
{
    const struct kt_row *rows = converter->block.rows.items;
    for (size_t done = 0, total = converter->block.rows.count;;) {
        size_t count = count_fitting(converter, rows + done, total - done);
        if (count)
            KT_TRY(submit(converter, done, count));
        if ((done += count) == total)
            return NULL;
        KT_TRY(make_room_for(converter, &rows[done]));
    }
}

static void warn_of_reports(const struct converter *converter)
{
    const struct kt_sink_setup *setup = &converter->setup;
    for (struct kt_source *source = setup->sources; source < setup->sources + setup->source_count; source++)
        if (source->has_report && !(setup->is_whole && converter->format->holds_reports))
            KT_SOURCE_NOTICE(source, KT_WARNING,
                             "its latency report is text, not events, and was left out: only a trace.dat "
                             "made with no selection keeps it");
}

static kt_error *run(struct converter *converter)
{
    struct kt_queue_steps steps = {.item_size = sizeof(struct slot),
                                   .begin = encode,
                                   .in_order = converter->format->place ? place : NULL,
                                   .finish = converter->format->store ? store : NULL,
                                   .free_item = free_slot,
                                   .data = converter};
    KT_TRY(kt_queue_init(&converter->slots, kt_scan_pool(converter->results->scan),
                         kt_queue_capacity_for(converter->results->trace->threads), &steps));
    KT_TRY(kt_scopes_of_results(converter->results, &converter->scopes));
    converter->setup.scopes = converter->scopes;
    /* A series counts from its first event. Any other sink may make a pass of its own before this one. */
    KT_TRY(kt_conversion_splits(converter->conversion) ? NULL : begin_piece(converter));
    warn_of_reports(converter);
    if (converter->sink && converter->format->has_events &&
        converter->format->has_events(converter->sink, &converter->results->matches))
        return end_piece(converter);
    bool takes_chunks = false;
    if (converter->setup.is_whole && converter->format->takes_chunks)
        KT_TRY(converter->format->takes_chunks(converter->sink, &takes_chunks));
    if (takes_chunks)
        return kt_convert_chunks(converter->results, converter->format, converter->sink)
                   ?: end_piece(converter);
    KT_TRY(kt_results_start(converter->results, true, false));
    KT_TRY(kt_results_next(converter->results, &converter->block));
    if (!converter->sink && converter->block.rows.count) {
        converter->setup.piece.start = converter->piece_start = converter->block.rows.items[0].key;
        converter->setup.piece.of = kt_series_id(converter->results, converter->piece_start);
    }
    KT_TRY(converter->sink ? NULL : begin_piece(converter));
    while (converter->block.rows.count) {
        KT_TRY(submit_block(converter));
        KT_TRY(check_stop(converter));
        KT_TRY(kt_results_next(converter->results, &converter->block));
    }
    return end_piece(converter);
}

/* Whether the one input is only to be cut by time, and its format can do that itself. */
static bool is_plain_cut(const struct converter *converter)
{
    const struct kt_query *query = &converter->results->query;
    const struct kt_source *source = converter->setup.sources;
    for (size_t i = 0; i < query->filter_count; i++)
        if (query->filters[i].kind != KT_FILTER_FROM && query->filters[i].kind != KT_FILTER_TO)
            return false;
    return converter->setup.source_count == 1 && source->format->cut && !source->time_offset &&
           strcmp(source->format->name, converter->format->name) == 0 && query->limit == KT_NO_LIMIT &&
           query->tail == KT_NO_LIMIT && !query->context && !kt_conversion_splits(converter->conversion);
}

static kt_error *cut(struct converter *converter)
{
    const struct kt_selection *selection = converter->results->selection;
    struct kt_source *source = converter->setup.sources;
    KT_TRY(kt_pieces_begin(&converter->pieces, &converter->draft));
    KT_TRY(source->format->cut(
        source, &(struct kt_cut){selection ? selection->layers[0].first_time : INT64_MIN,
                                 selection ? selection->layers[0].last_time : INT64_MAX,
                                 converter->draft->path, converter->draft->fd, watch, converter}));
    /* The format has said what it kept, which need not be events of ours. */
    converter->results->matches = 1;
    KT_TRY(kt_notices_check(converter->setup.notices));
    return kt_draft_close(converter->draft);
}

static struct kt_sink_setup make_setup(const struct kt_results *results,
                                       const struct kt_conversion *conversion)
{
    kt_trace *trace = results->trace;
    return (struct kt_sink_setup){
        .trace = trace,
        .query = &results->query,
        .piece = {0, INT64_MIN, INT64_MAX},
        .sources = trace->sources,
        .source_count = trace->source_count,
        .type_count = trace->type_count,
        .stream_count = trace->stream_count,
        .streams = results->selection ? results->selection->layers[0].streams : NULL,
        .notices = &trace->notices,
        .stop = conversion->stop,
        .is_whole = kt_results_are_everything(results) && !kt_conversion_splits(conversion),
        .options = conversion->options};
}

kt_error *kt_convert(struct kt_results *results, const struct kt_conversion *conversion)
{
    if (conversion->piece_size && !conversion->format->measure)
        return kt_fail(KT_BAD_USAGE, "%s can be split by duration, but not by size",
                       conversion->format->name);
    struct converter *converter = calloc(1, sizeof(*converter));
    KT_NEED(converter);
    *converter = (struct converter){.results = results,
                                    .conversion = conversion,
                                    .format = conversion->format,
                                    .pieces = {.trace = results->trace, .conversion = conversion},
                                    .setup = make_setup(results, conversion),
                                    .piece_start = KT_NO_TIME};
    converter->setup.watch = watch;
    converter->setup.watch_data = converter;
    kt_scan_watch(results->scan, watch, converter);
    kt_error *error = is_plain_cut(converter) ? cut(converter) : run(converter);
    kt_scan_watch(results->scan, NULL, NULL);
    if (conversion->progress)
        conversion->progress(1, 1, conversion->data);
    close_sink(converter);
    kt_queue_free(&converter->slots);
    kt_block_free(results->scan, &converter->block);
    if (!error)
        error = kt_pieces_publish(&converter->pieces);
    kt_scopes_free(results->trace, converter->scopes);
    kt_pieces_free(&converter->pieces);
    free(converter);
    return error;
}
