/*
 * Counts each CPU's events. Most of them are of no use to the timeline and are never merged, so they are
 * counted from their chunks' columns of times, by one search for each cell.
 */
#include "viewer/chart/collect.h"

/* One stream's times, which never step back. */
struct held_times {
    KT_VECTOR(int64_t) times;
    size_t popped, counted;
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
    for (size_t i = 0; density && i < density->subject->trace->stream_count; i++)
        free(density->streams[i].times.items);
    free(density);
}

static kt_error *hold(struct kt_density *density, const struct kt_stream *stream, const int64_t *times,
                      size_t count)
{
    struct held_times *held = &density->streams[kt_stream_number(stream)];
    KT_NEED(KT_RESERVE(&held->times, held->times.count + count));
    memcpy(held->times.items + held->times.count, times, count * sizeof(*times));
    held->times.count += count;
    density->range = (struct kt_range){KT_MIN(density->range.first, times[0]),
                                       KT_MAX(density->range.last, times[count - 1])};
    return NULL;
}

kt_error *kt_density_add_chunk(struct kt_density *density, const struct kt_chunk_job *job)
{
    const struct kt_batch *batch = &job->batch;
    const int64_t *times = batch->count ? batch->time : job->times;
    size_t count = batch->count ?: job->events;
    int64_t key = job->floor;
    if (count && !job->lag && !batch->gaps.count && !(batch->count && batch->mixes_streams))
        return hold(density, job->stream, times, count);
    for (uint32_t i = 0; i < count; i++) {
        key = KT_MAX(key, times[i]);
        if (!batch->count || batch->type[i] != KT_GAP)
            KT_TRY(hold(density, batch->count ? kt_chunk_job_stream(job, i) : job->stream, &key, 1));
    }
    return NULL;
}

struct kt_range kt_density_times(const struct kt_density *density)
{
    return density->range;
}

/* The first place from `at` on whose time is after `last`. It is usually near. */
static size_t pass_times(const struct held_times *held, size_t at, int64_t last)
{
    const int64_t *times = held->times.items;
    size_t step = 1;
    for (; at + step <= held->times.count && times[at + step - 1] <= last; step *= 2)
        at += step;
    while (step /= 2)
        at += at + step <= held->times.count && times[at + step - 1] <= last ? step : 0;
    return at;
}

static int64_t last_before(int64_t end)
{
    return end == INT64_MAX || end == INT64_MIN ? end : end - 1;
}

uint64_t kt_density_count(struct kt_density *density, int64_t end)
{
    uint64_t count = 0;
    for (size_t i = 0; i < density->subject->trace->stream_count; i++) {
        struct held_times *held = &density->streams[i];
        held->counted = pass_times(held, held->counted, last_before(end));
        count += held->counted - held->popped;
    }
    return count;
}

static kt_error *count_cells(const struct held_times *held, int64_t end, struct kt_sheet_row *row,
                             unsigned level)
{
    const int64_t *times = held->times.items;
    KT_NEED(row);
    for (size_t at = held->popped, next; at < held->counted; at = next) {
        next = pass_times(held, at + 1, KT_MIN(times[at] | (((int64_t)1 << level) - 1), last_before(end)));
        KT_NEED(KT_PUSH(&row->items,
                        (struct kt_item){.start = times[at], .end = times[next - 1], .count = next - at}));
    }
    return NULL;
}

kt_error *kt_density_pop(struct kt_density *density, int64_t end, struct kt_sheet *sheet)
{
    kt_density_count(density, end);
    for (size_t i = 0; i < density->subject->trace->stream_count; i++) {
        const struct kt_stream_owner *owner = &density->subject->machines.streams[i];
        struct held_times *held = &density->streams[i];
        uint64_t key = kt_track_key(KT_CHART_EVENTS, owner->machine->source->index, owner->cpu);
        if (sheet && held->counted > held->popped)
            KT_TRY(count_cells(held, end, kt_sheet_row(sheet, key), sheet->level));
        held->popped = held->counted;
        if (held->popped <= held->times.count / 2)
            continue;
        held->times.count -= held->popped;
        memmove(held->times.items, held->times.items + held->popped, held->times.count * sizeof(int64_t));
        held->popped = held->counted = 0;
    }
    return NULL;
}
