#include "timeline/losses.h"

struct stream_state {
    const struct kt_stream *stream;
    int64_t last_time;
    bool has_events, is_broken;
};

struct search {
    kt_trace *trace;
    struct kt_losses *losses;
    struct kt_selection *only_gaps;
    struct kt_scan *scan;
    struct kt_block block;
    struct stream_state *streams;
};

bool kt_trace_refused_events(const kt_trace *trace)
{
    for (size_t i = 0; i < trace->source_count; i++)
        if (trace->sources[i].dropped)
            return true;
    return false;
}

static kt_error *add_loss(struct search *search, struct stream_state *state, int64_t before)
{
    const struct kt_stream *stream = state->stream;
    struct kt_loss loss = {stream->source->first_buffer + stream->buffer,
                           state->has_events ? state->last_time : INT64_MIN, before};
    /* A coarse clock may give both neighbours one time. */
    if (loss.after >= loss.before)
        loss = (struct kt_loss){loss.buffer, before - (before > INT64_MIN),
                                loss.after + (loss.after < INT64_MAX)};
    state->is_broken = false;
    KT_NEED(KT_PUSH(&search->losses->spans, loss));
    return NULL;
}

static kt_error *handle_row(struct search *search, const struct kt_row *row)
{
    const struct kt_stream *stream = kt_chunk_job_stream(row->job, row->ordinal);
    struct stream_state *state = &search->streams[kt_stream_number(stream)];
    state->stream = stream;
    if (kt_row_is_gap(row)) {
        kt_event gap;
        kt_row_event(row, NULL, &gap);
        state->is_broken |= !row->job->batch.mixes_streams || stream->cpu >= 0;

        for (size_t i = 0; row->job->batch.mixes_streams && i < search->trace->stream_count; i++)
            search->streams[i].is_broken |=
                search->streams[i].has_events && kt_gap_hits(&gap, search->streams[i].stream);
        return NULL;
    }
    int64_t time = row->job->batch.time[row->ordinal];
    if (KT_UNLIKELY(state->is_broken))
        KT_TRY(add_loss(search, state, time));
    state->last_time = time;
    state->has_events = true;
    return NULL;
}

static kt_error *follow_streams(struct search *search)
{
    KT_NEED(search->streams = calloc(search->trace->stream_count, sizeof(*search->streams)));
    kt_block_release(search->scan, &search->block);
    KT_TRY(kt_scan_start(search->scan, &(struct kt_scan_options){0}));
    do {
        KT_TRY(kt_scan_next(search->scan, &search->block, KT_BLOCK_ROWS));
        for (size_t i = 0; i < search->block.rows.count; i++)
            KT_TRY(handle_row(search, &search->block.rows.items[i]));
    } while (search->block.rows.count);
    for (size_t i = 0; i < search->trace->stream_count; i++)
        if (search->streams[i].is_broken ||
            (search->streams[i].has_events && search->streams[i].stream->source->dropped))
            KT_TRY(add_loss(search, &search->streams[i], INT64_MAX));
    return NULL;
}

static kt_error *search_trace(struct search *search)
{
    struct kt_filter no_event = {KT_FILTER_NOT_EVENT, "*", 0};
    KT_TRY(kt_selection_compile(search->trace, &no_event, !!search->trace->type_count, &search->only_gaps));
    KT_TRY(kt_scan_create(search->trace, &search->scan));
    KT_TRY(kt_scan_start(search->scan, &(struct kt_scan_options){.selection = search->only_gaps}));
    KT_TRY(kt_scan_next(search->scan, &search->block, 1));
    return search->block.rows.count || kt_trace_refused_events(search->trace) ? follow_streams(search) : NULL;
}

static int compare_losses(const void *first, const void *second)
{
    const struct kt_loss *a = first, *b = second;
    return a->buffer != b->buffer ? KT_COMPARE(a->buffer, b->buffer) : KT_COMPARE(a->after, b->after);
}

static void coalesce(struct kt_losses *losses)
{
    struct kt_loss *spans = losses->spans.items;
    size_t kept = 0;
    KT_SORT(&losses->spans, compare_losses);
    for (size_t i = 0; i < losses->spans.count; i++) {
        if (kept && spans[kept - 1].buffer == spans[i].buffer && spans[i].after < spans[kept - 1].before)
            spans[kept - 1].before = KT_MAX(spans[kept - 1].before, spans[i].before);
        else
            spans[kept++] = spans[i];
    }
    losses->spans.count = kept;
}

kt_error *kt_losses_find(kt_trace *trace, struct kt_losses *losses)
{
    struct search search = {.trace = trace, .losses = losses};
    kt_error *error = search_trace(&search);
    kt_block_free(search.scan, &search.block);
    kt_scan_free(search.scan);
    kt_selection_release(search.only_gaps);
    free(search.streams);
    coalesce(losses);
    return error;
}

void kt_losses_free(struct kt_losses *losses)
{
    free(losses->spans.items);
    *losses = (struct kt_losses){0};
}

bool kt_losses_search(const struct kt_losses *losses, size_t buffer, int64_t start, int64_t end)
{
    const struct kt_loss *spans = losses->spans.items;
    size_t first = 0;
    for (size_t last = losses->spans.count; first < last;) {
        size_t middle = first + (last - first) / 2;
        if (spans[middle].buffer < buffer ||
            (spans[middle].buffer == buffer && spans[middle].before <= start))
            first = middle + 1;
        else
            last = middle;
    }
    return first < losses->spans.count && spans[first].buffer == buffer && spans[first].after < end;
}
