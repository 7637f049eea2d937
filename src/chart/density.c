/*
 * Counts each CPU's events. Most of them never become rows, which saves merging them: they are counted a cell
 * at a time from their chunk's column of times, at its last row or when a tile needs them.
 */
#include "chart/spans.h"

/* How many events from this one on lie in its cell, and before `end`. Its own key is `key`. */
static uint32_t count_alike(const struct kt_load *load, uint32_t ordinal, int64_t key, unsigned level,
                            int64_t end)
{
    if (load->lag || load->batch.gaps.count || load->batch.mixes_streams)
        return 1;
    const int64_t *times = load->batch.time;
    size_t first = ordinal + 1;
    for (size_t last = load->batch.count; first < last;) {
        size_t middle = first + (last - first) / 2;
        if (times[middle] < end && times[middle] >> level == key >> level)
            first = middle + 1;
        else
            last = middle;
    }
    return (uint32_t)first - ordinal;
}

static kt_error *add_events(struct kt_spans *spans, const struct kt_stream *stream,
                            const struct kt_item *item)
{
    struct kt_chart_cpu *cpu;
    KT_TRY(kt_spans_find_cpu(spans, stream, &cpu));
    cpu->last = KT_MAX(cpu->last, item->end);
    if (!cpu->events->is_unwanted && !spans->chart->order_count)
        KT_NEED(kt_row_add(cpu->events, item, spans->sheet->level));
    return NULL;
}

kt_error *kt_spans_count_lane(struct kt_spans *spans, struct kt_lane_count *lane, struct kt_position end)
{
    const struct kt_load *load = lane->load;
    const struct kt_batch *batch = &load->batch;
    while (lane->counted < batch->count) {
        uint32_t ordinal = lane->counted;
        int64_t key = KT_MAX(lane->key, batch->time[ordinal]);
        if (!kt_position_before((struct kt_position){key, load->first_ref + ordinal}, end))
            break;
        uint32_t count = count_alike(load, ordinal, key, spans->sheet->level, end.key);
        lane->counted += count;
        lane->key = KT_MAX(key, batch->time[lane->counted - 1]);
        spans->now = KT_MAX(spans->now, lane->key);
        if (!spans->is_idle && !(batch->gaps.count && batch->type[ordinal] == KT_GAP))
            KT_TRY(add_events(spans, kt_load_stream(load, ordinal),
                              &(struct kt_item){.start = key, .end = lane->key, .count = count}));
    }
    return NULL;
}

kt_error *kt_spans_count(struct kt_spans *spans, struct kt_position end)
{
    for (size_t i = 0; i < spans->chart->trace->lane_count; i++)
        if (spans->lanes[i].load)
            KT_TRY(kt_spans_count_lane(spans, &spans->lanes[i], end));
    return NULL;
}
