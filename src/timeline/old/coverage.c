#include "timeline/old/coverage.h"

struct stream_survey {
    struct kt_position after_last; /* just after its last event so far */
    bool is_broken;
};

struct survey {
    struct kt_coverage *coverage;
    struct stream_survey *streams; /* for each of the trace's */
    bool *carries;                 /* for each buffer: whether it has events on scheduling */
    struct kt_scan *scan;
    struct kt_block block;
};

uint64_t kt_tally_count_facts(const struct kt_tally *tally, enum kt_fact_kind kind)
{
    uint64_t count = 0;
    for (size_t i = 0; i < tally->source->type_count; i++) {
        const kt_type *type = &tally->source->types[i];
        if (tally->by_type[i] && kt_type_load(type) && type->fact.kind == kind)
            count += tally->by_type[i];
    }
    return count;
}

static bool is_on_scheduling(enum kt_fact_kind kind)
{
    return kind == KT_FACT_SWITCH || kind == KT_FACT_WAKING || kind == KT_FACT_WAKEUP ||
           kind == KT_FACT_IDLE || kind == KT_FACT_FREQUENCY || kind == KT_FACT_TIMERLAT;
}

/* With a tally, whether such events occur; without, whether they are declared. */
static bool tells_of_scheduling(const struct kt_source *source, const struct kt_tally *tally)
{
    for (size_t i = 0; i < source->type_count; i++)
        if ((!tally || tally->by_type[i]) && is_on_scheduling(kt_fact_expected(&source->types[i])))
            return true;
    return false;
}

static kt_error *add_step(struct kt_coverage *coverage, const struct kt_stream *stream,
                          enum kt_record_change change, struct kt_position at, int64_t time)
{
    const struct kt_source *source = stream->source;
    struct kt_record_step step = {at,          time,  source->index, source->first_buffer + stream->buffer,
                                  stream->cpu, change};
    KT_NEED(KT_PUSH(&coverage->steps, step));
    return NULL;
}

static int compare_steps(const void *a, const void *b)
{
    const struct kt_record_step *x = a, *y = b;
    if (x->at.key != y->at.key || x->at.ref != y->at.ref)
        return kt_position_before(x->at, y->at) ? -1 : 1;
    /* Of one CPU's streams, the last to end ends its record. */
    if (x->time != y->time)
        return KT_COMPARE(y->time, x->time);
    if (x->change != y->change)
        return KT_COMPARE(x->change, y->change);
    return x->buffer != y->buffer ? KT_COMPARE(x->buffer, y->buffer) : KT_COMPARE(x->cpu, y->cpu);
}

static kt_error *survey_row(struct survey *survey, const struct kt_row *row)
{
    const struct kt_stream *stream = kt_chunk_job_stream(row->job, row->ordinal);
    const struct kt_source *source = stream->source;
    struct stream_survey *seen = &survey->streams[kt_stream_number(stream)];
    struct kt_position at = kt_row_position(row);
    bool was_broken = seen->is_broken;
    if ((seen->is_broken = kt_row_is_gap(row)))
        return was_broken ? NULL
                          : add_step(survey->coverage, stream, KT_RECORD_BREAKS, seen->after_last,
                                     seen->after_last.key);
    seen->after_last = (struct kt_position){at.key, at.ref + 1};
    survey->carries[source->first_buffer + stream->buffer] |=
        is_on_scheduling(source->types[row->job->batch.type[row->ordinal]].fact.kind);
    return was_broken ? add_step(survey->coverage, stream, KT_RECORD_RESUMES, at, at.key) : NULL;
}

static kt_error *run_survey(struct survey *survey, kt_trace *trace)
{
    KT_NEED(survey->streams = malloc((trace->stream_count + 1) * sizeof(*survey->streams)));
    for (size_t i = 0; i < trace->stream_count; i++)
        survey->streams[i] = (struct stream_survey){KT_START, false};
    KT_TRY(kt_scan_create(trace, &survey->scan));
    KT_TRY(kt_scan_start(survey->scan, &(struct kt_scan_options){.only_looks = true}));
    do {
        KT_TRY(kt_scan_next(survey->scan, &survey->block, KT_BLOCK_ROWS));
        for (size_t i = 0; i < survey->block.rows.count; i++)
            KT_TRY(survey_row(survey, &survey->block.rows.items[i]));
    } while (survey->block.rows.count);
    return NULL;
}

static kt_error *add_bounds(struct kt_coverage *coverage, const struct kt_tally *tally)
{
    const struct kt_source *source = tally->source;
    for (size_t i = 0; i < source->streams.count; i++) {
        const struct kt_stream *stream = &source->streams.items[i];
        const struct kt_stream_tally *seen = &tally->by_stream[i];
        if (!seen->events)
            continue;
        KT_TRY(
            add_step(coverage, stream, KT_RECORD_BEGINS, (struct kt_position){seen->first, 0}, seen->first));
        /* A full buffer that refuses events leaves no gap: its CPU just falls silent. */
        if (source->dropped)
            KT_TRY(add_step(coverage, stream, KT_RECORD_BREAKS, (struct kt_position){seen->last, UINT64_MAX},
                            seen->last));
        KT_TRY(add_step(coverage, stream, KT_RECORD_ENDS, KT_END, seen->last));
    }
    return NULL;
}

static kt_error *find_steps(struct survey *survey, kt_trace *trace, const struct kt_summary *totals)
{
    KT_NEED(survey->carries = calloc(trace->buffer_count + 1, sizeof(*survey->carries)));
    for (const struct kt_tally *tally = totals->tallies; tally < totals->tallies + totals->count; tally++) {
        struct kt_stream_tally sum = {0};
        if (!tells_of_scheduling(tally->source, tally))
            continue;
        kt_tally_sum(tally, &sum);
        survey->coverage->took_a_pass |= sum.gaps || tally->source->buffers.count > 1;
        survey->carries[tally->source->first_buffer] = tally->source->buffers.count == 1;
        KT_TRY(add_bounds(survey->coverage, tally));
    }
    return survey->coverage->took_a_pass ? run_survey(survey, trace) : NULL;
}

kt_error *kt_coverage_find(struct kt_coverage *coverage, kt_trace *trace, const struct kt_summary *totals,
                           const bool *buffers)
{
    struct survey survey = {.coverage = coverage};
    coverage->steps.count = 0;
    kt_error *error = find_steps(&survey, trace, totals);
    size_t kept = 0;
    for (size_t i = 0; !error && i < coverage->steps.count; i++) {
        struct kt_record_step step = coverage->steps.items[i];
        if (buffers[step.buffer] && survey.carries[step.buffer])
            coverage->steps.items[kept++] = step;
    }
    coverage->steps.count = kept;
    KT_SORT(&coverage->steps, compare_steps);
    kt_block_free(survey.scan, &survey.block);
    kt_scan_free(survey.scan);
    free(survey.streams);
    free(survey.carries);
    return error;
}

struct guess {
    struct kt_coverage *coverage;
    struct kt_batch batch;
    struct kt_scratch scratch;
    bool holds;
};

static kt_error *guess_lane(struct guess *guess, struct kt_source *source, uint32_t lane)
{
    struct kt_chunk chunk = {0};
    const struct kt_batch *batch = &guess->batch;
    bool found;
    KT_TRY(source->format->next_chunk(source, lane, &chunk, &found));
    if (!found)
        return NULL;
    kt_batch_clear(&guess->batch);
    KT_TRY(source->format->decode(source, lane, &chunk, &guess->scratch, &guess->batch));
    guess->holds = batch->count && !batch->gaps.count;
    for (size_t i = 0; guess->holds && i < source->streams.count; i++) {
        size_t first = 0;
        if (source->streams.items[i].lane != lane)
            continue;
        while (batch->mixes_streams && first < batch->count && batch->stream[first] != i)
            first++;
        /* A stream that is not in this chunk may well have no events. */
        if (first == batch->count)
            continue;
        int64_t time = kt_wrapping_add(batch->time[first], source->time_offset);
        KT_TRY(add_step(guess->coverage, &source->streams.items[i], KT_RECORD_BEGINS,
                        (struct kt_position){time, 0}, time));
    }
    return NULL;
}

kt_error *kt_coverage_guess(struct kt_coverage *coverage, kt_trace *trace, bool *guessed)
{
    struct guess guess = {.coverage = coverage, .holds = true};
    kt_error *error = NULL;
    for (size_t i = 0; guess.holds && i < trace->source_count; i++) {
        struct kt_source *source = &trace->sources[i];
        if (!tells_of_scheduling(source, NULL))
            continue;
        guess.holds = source->buffers.count == 1 && !source->dropped;
        for (uint32_t lane = 0; guess.holds && !error && lane < source->lanes.count; lane++)
            error = guess_lane(&guess, source, lane);
    }
    KT_SORT(&coverage->steps, compare_steps);
    kt_batch_free(&guess.batch);
    kt_scratch_free(&guess.scratch);
    *guessed = guess.holds;
    return error;
}

bool kt_coverage_bears_out(const struct kt_coverage *coverage, const struct kt_coverage *guess)
{
    size_t count = guess->steps.count;
    return coverage->steps.count == 2 * count &&
           (!count ||
            (memcmp(coverage->steps.items, guess->steps.items, count * sizeof(*guess->steps.items)) == 0 &&
             coverage->steps.items[count].change == KT_RECORD_ENDS));
}

bool kt_coverage_is_unbroken(const struct kt_coverage *coverage, const struct kt_source *source, int32_t cpu,
                             int64_t start, int64_t end)
{
    int64_t breaks = 0;
    for (size_t i = 0; i < coverage->steps.count; i++) {
        const struct kt_record_step *step = &coverage->steps.items[i];
        if (step->source != source->index || (cpu >= 0 && step->cpu != cpu))
            continue;
        breaks += step->change == KT_RECORD_BREAKS && step->time < end;
        breaks -= step->change == KT_RECORD_RESUMES && step->time <= start && step->time < end;
    }
    return !breaks;
}
