/*
 * Counts each CPU's events. Most of them are of no use to the timeline and are never merged, so they are
 * counted from their chunks' columns of times, by one search for each cell.
 */
#include "viewer/chart/collect.h"

/* A run that is filled an event at a time ends here, so that what has been popped is soon freed. */
#define LONGEST_OWN_RUN 4096

/* One stream's times, which never step back. */
struct held_times {
    KT_VECTOR(struct kt_times *) runs;
    size_t popped;               /* of the first run */
    size_t counted_run, counted; /* where counting has got to */
    uint64_t count;              /* between those two places */
};

struct kt_density {
    const struct kt_subject *subject;
    struct kt_range range;
    struct held_times streams[];
};

kt_error *kt_density_create(const struct kt_subject *subject, struct kt_density **density)
{
    KT_NEED(*density =
                calloc(1, sizeof(**density) + subject->trace->stream_count * sizeof(struct held_times)));
    (*density)->subject = subject;
    (*density)->range = (struct kt_range){INT64_MAX, INT64_MIN};
    return NULL;
}

void kt_density_free(struct kt_density *density)
{
    for (size_t i = 0; density && i < density->subject->trace->stream_count; i++) {
        for (size_t run = 0; run < density->streams[i].runs.count; run++)
            kt_times_let_go(density->streams[i].runs.items[run]);
        free((void *)density->streams[i].runs.items);
    }
    free(density);
}

static void widen(struct kt_density *density, int64_t first, int64_t last)
{
    density->range =
        (struct kt_range){KT_MIN(density->range.first, first), KT_MAX(density->range.last, last)};
}

static kt_error *hold_time(struct kt_density *density, const struct kt_stream *stream, int64_t time)
{
    struct held_times *held = &density->streams[kt_stream_number(stream)];
    struct kt_times *last = held->runs.count ? held->runs.items[held->runs.count - 1] : NULL;
    if (!last || last->holders > 1 || last->list.count >= LONGEST_OWN_RUN) {
        KT_NEED(KT_RESERVE(&held->runs, held->runs.count + 1) && (last = calloc(1, sizeof(*last))));
        held->runs.items[held->runs.count++] = last;
        last->holders = 1;
    }
    KT_NEED(KT_PUSH(&last->list, time));
    widen(density, time, time);
    return NULL;
}

static kt_error *hold_batch(struct kt_density *density, const struct kt_chunk_job *job)
{
    int64_t key = job->floor;
    for (uint32_t i = 0; i < job->batch.count; i++) {
        key = KT_MAX(key, job->batch.time[i]);
        if (job->batch.type[i] != KT_GAP)
            KT_TRY(hold_time(density, kt_chunk_job_stream(job, i), key));
    }
    return NULL;
}

/* For a chunk whose clock steps back, so that its own column cannot be searched. */
static kt_error *hold_raised_times(struct kt_density *density, const struct kt_chunk_job *job)
{
    int64_t key = job->floor;
    for (size_t i = 0; i < job->times->list.count; i++) {
        key = KT_MAX(key, job->times->list.items[i]);
        KT_TRY(hold_time(density, job->stream, key));
    }
    return NULL;
}

kt_error *kt_density_add_chunk(struct kt_density *density, const struct kt_chunk_job *job)
{
    if (!job->times)
        return hold_batch(density, job);
    if (job->lag)
        return hold_raised_times(density, job);
    widen(density, job->earliest, job->latest);
    KT_NEED(KT_PUSH(&density->streams[kt_stream_number(job->stream)].runs, job->times));
    job->times->holders++;
    return NULL;
}

struct kt_range kt_density_times(const struct kt_density *density)
{
    return density->range;
}

/* The first place from `at` on whose time is after `last`. It is usually near. */
static size_t pass_times(const struct kt_times *run, size_t at, int64_t last)
{
    const int64_t *times = run->list.items;
    size_t step = 1;
    for (; at + step <= run->list.count && times[at + step - 1] <= last; step *= 2)
        at += step;
    while (step /= 2)
        at += at + step <= run->list.count && times[at + step - 1] <= last ? step : 0;
    return at;
}

static int64_t last_before(int64_t end)
{
    return end == INT64_MAX || end == INT64_MIN ? end : end - 1;
}

static uint64_t count_until(struct held_times *held, int64_t last)
{
    for (; held->runs.count; held->counted_run++, held->counted = 0) {
        const struct kt_times *run = held->runs.items[held->counted_run];
        size_t end = pass_times(run, held->counted, last);
        held->count += end - held->counted;
        held->counted = end;
        if (end < run->list.count || held->counted_run + 1 == held->runs.count)
            break;
    }
    return held->count;
}

uint64_t kt_density_count(struct kt_density *density, int64_t end)
{
    uint64_t count = 0;
    for (size_t i = 0; i < density->subject->trace->stream_count; i++)
        count += count_until(&density->streams[i], last_before(end));
    return count;
}

static kt_error *count_cells(const struct held_times *held, int64_t end, struct kt_sheet_row *row,
                             unsigned level)
{
    KT_NEED(row);
    for (size_t i = 0, at = held->popped, next; i <= held->counted_run; i++, at = 0) {
        const struct kt_times *run = held->runs.items[i];
        const int64_t *times = run->list.items;
        for (; at < (i == held->counted_run ? held->counted : run->list.count); at = next) {
            next = pass_times(run, at + 1, KT_MIN(times[at] | (((int64_t)1 << level) - 1), last_before(end)));
            size_t last = row->items.count - 1;
            if (row->items.count && row->items.items[last].start >> level == times[at] >> level) {
                row->items.items[last].end = times[next - 1];
                row->items.items[last].count += next - at;
                continue;
            }
            KT_NEED(
                KT_PUSH(&row->items,
                        (struct kt_item){.start = times[at], .end = times[next - 1], .count = next - at}));
        }
    }
    return NULL;
}

kt_error *kt_density_pop(struct kt_density *density, int64_t end, struct kt_sheet *sheet)
{
    for (size_t i = 0; i < density->subject->trace->stream_count; i++) {
        const struct kt_stream_owner *owner = &density->subject->machines.streams[i];
        struct held_times *held = &density->streams[i];
        uint64_t key = kt_track_key(KT_CHART_EVENTS, owner->machine->source->index, owner->cpu);
        if (!count_until(held, last_before(end)))
            continue;
        KT_TRY(sheet ? count_cells(held, end, kt_sheet_row(sheet, key), sheet->level) : NULL);
        for (size_t run = 0; run < held->counted_run; run++)
            kt_times_let_go(held->runs.items[run]);
        held->runs.count -= held->counted_run;
        memmove((void *)held->runs.items, (void *)(held->runs.items + held->counted_run),
                held->runs.count * sizeof(void *));
        held->popped = held->counted;
        held->count = held->counted_run = 0;
    }
    return NULL;
}
