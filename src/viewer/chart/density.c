/*
 * Counts each CPU's events. Most of them never become rows, which saves merging them: they are counted a cell
 * at a time from their chunk's column of times, at its last row or when a tile needs them.
 */
#include "viewer/chart/spans.h"

KT_HOT_INLINE bool lies_in_cell(int64_t time, int64_t key, unsigned level, int64_t end)
{
    return time < end && time >> level == key >> level;
}

/* How many events from this one on lie in its cell, and before `end`. Its own key is `key`. */
static uint32_t count_alike(const struct kt_chunk_job *job, uint32_t ordinal, int64_t key, unsigned level,
                            int64_t end)
{
    if (job->lag || job->batch.gaps.count || job->batch.mixes_streams)
        return 1;
    const int64_t *times = job->batch.time + ordinal;
    size_t left = job->batch.count - ordinal, count = 1, step = 1;
    for (; count + step <= left && lies_in_cell(times[count + step - 1], key, level, end); step *= 2)
        count += step;
    while (step /= 2)
        if (count + step <= left && lies_in_cell(times[count + step - 1], key, level, end))
            count += step;
    return (uint32_t)count;
}

/* Takes the events that are alike from the lane's next one on. */
static kt_error *count_cell(struct kt_spans *spans, struct kt_lane_count *lane, int64_t end)
{
    const struct kt_batch *batch = &lane->job->batch;
    struct kt_chart_cpu *cpu = NULL;
    if (!spans->is_idle && !(batch->gaps.count && batch->type[lane->counted] == KT_GAP))
        KT_TRY(kt_spans_find_cpu(spans, kt_chunk_job_stream(lane->job, lane->counted), &cpu));
    bool is_drawn = cpu && !cpu->events->is_unwanted && !spans->chart->request_count;
    unsigned level = is_drawn ? spans->sheet->level : KT_TOP_LEVEL;
    struct kt_item item = {.start = KT_MAX(lane->key, batch->time[lane->counted])};
    item.count = count_alike(lane->job, lane->counted, item.start, level, end);
    lane->counted += (uint32_t)item.count;
    lane->key = item.end = KT_MAX(item.start, batch->time[lane->counted - 1]);
    spans->now = KT_MAX(spans->now, item.end);
    if (cpu)
        cpu->last = KT_MAX(cpu->last, item.end);
    KT_NEED(!is_drawn || kt_row_add(cpu->events, &item, level));
    return NULL;
}

kt_error *kt_spans_count_lane(struct kt_spans *spans, struct kt_lane_count *lane, struct kt_position end)
{
    const struct kt_chunk_job *job = lane->job;
    while (lane->counted < job->batch.count) {
        struct kt_position next = {KT_MAX(lane->key, job->batch.time[lane->counted]),
                                   job->first_ref + lane->counted};
        if (!kt_position_before(next, end))
            break;
        KT_TRY(count_cell(spans, lane, end.key));
    }
    return NULL;
}

kt_error *kt_spans_count(struct kt_spans *spans, struct kt_position end)
{
    for (size_t i = 0; i < spans->chart->trace->lane_count; i++)
        if (spans->lanes[i].job)
            KT_TRY(kt_spans_count_lane(spans, &spans->lanes[i], end));
    return NULL;
}
