/* The tracks that show single events, and so need no timeline: a CPU's or a task's events, and a field's
 * values. */
#include "viewer/chart/collect.h"

#include <math.h>

/* The value that a field has had since its last event. */
struct held_value {
    bool is_held;
    int64_t since;
    double value;
    size_t next_gap; /* the first of the chart's that may still cut it */
};

struct reading {
    struct kt_collector *collector;
    const struct kt_chart *chart;
    struct kt_scan *scan;
    struct kt_block block;
    struct kt_sheet_part part;
    struct kt_scratch scratch;
    struct held_value *values; /* for each request */
    struct kt_map activities;  /* the keys of those that are requested */
    struct kt_map fields;      /* for each type: its field for each request, or NULL if it has none of them */
    struct kt_arena arena;
};

static kt_error *add(struct reading *reading, uint64_t key, struct kt_item item)
{
    struct kt_sheet_row *row;
    KT_TRY(kt_part_find_row(reading->collector, &reading->part, key, item.start, item.end, &row));
    return row ? kt_part_add(reading->collector, &reading->part, row, &item) : NULL;
}

/* The value is known to hold only until events are lost. */
static kt_error *end_value(struct reading *reading, size_t index, int64_t time, enum kt_outcome outcome)
{
    const struct kt_track_request *request = &reading->chart->requests[index];
    const struct kt_chart *main = reading->chart->main;
    struct held_value *held = &reading->values[index];
    for (; held->is_held && held->next_gap < main->gaps.count; held->next_gap++) {
        const struct kt_gap_span *gap = &main->gaps.items[held->next_gap];
        if (gap->before <= held->since || kt_gap_source(main, gap) != kt_key_source(request->track) ||
            !(gap->classes & 1U << KT_CLASS_ANY) ||
            (request->cpu != KT_ANY_CPU && gap->cpu >= 0 && gap->cpu != request->cpu))
            continue;
        outcome = gap->after < time ? KT_ACROSS_GAP : outcome;
        time = KT_MIN(time, gap->after);
        break;
    }
    struct kt_item item = kt_one_value(held->since, time, held->value);
    item.outcome = outcome;
    return held->is_held ? add(reading, request->track, item) : NULL;
}

static kt_error *handle_value(struct reading *reading, size_t index, int64_t time, kt_value value)
{
    double number = value.kind == KT_REAL     ? value.as.real
                    : value.kind == KT_SIGNED ? (double)value.as.i
                                              : (double)value.as.u;
    if (value.kind < KT_SIGNED || value.kind > KT_REAL || !isfinite(number))
        return NULL;
    KT_TRY(end_value(reading, index, time, KT_TIMED));
    reading->values[index] = (struct held_value){true, time, number, reading->values[index].next_gap};
    return NULL;
}

static kt_error *find_fields(struct reading *reading, const kt_type *type, uint32_t source,
                             const kt_field ***fields)
{
    const struct kt_chart *chart = reading->chart;
    struct kt_map_slot *slot = kt_map_find(&reading->fields, (uintptr_t)type);
    bool is_new = !slot;
    KT_NEED(slot || (slot = kt_map_insert(&reading->fields, (uintptr_t)type)));
    for (size_t i = 0; is_new && i < chart->request_count; i++) {
        const struct kt_track_request *request = &chart->requests[i];
        if (!request->event || kt_key_source(request->track) != source ||
            strcmp(request->event, type->name) != 0)
            continue;
        KT_NEED(kt_type_load(type) &&
                (slot->pointer ||
                 (slot->pointer = (void *)KT_NEW(&reading->arena, const kt_field *, chart->request_count))));
        ((const kt_field **)slot->pointer)[i] = kt_type_find_field(type, request->field);
    }
    *fields = (const kt_field **)slot->pointer;
    return NULL;
}

static kt_error *handle_row(struct reading *reading, const struct kt_row *row)
{
    const struct kt_chart *chart = reading->chart;
    const kt_field **fields;
    kt_event event;
    kt_row_event(row, &reading->scratch, &event);
    const struct kt_stream_owner *owner = &chart->subject->machines.streams[kt_stream_number(event.stream)];
    uint32_t source = owner->machine->source->index;
    uint64_t key = chart->request_count ? kt_track_key(KT_CHART_ACTIVITY, source, event.pid)
                                        : kt_track_key(KT_CHART_EVENTS, source, owner->cpu);
    if (!event.type)
        return NULL;
    KT_TRY(!chart->request_count || kt_map_find(&reading->activities, key)
               ? add(reading, key, kt_one_span(row->key, row->key, 0))
               : NULL);
    KT_TRY(find_fields(reading, event.type, source, &fields));
    for (size_t i = 0; fields && i < chart->request_count; i++)
        if (fields[i] && (chart->requests[i].cpu == KT_ANY_CPU || chart->requests[i].cpu == owner->cpu))
            KT_TRY(handle_value(reading, i, row->key, kt_event_value(&event, fields[i])));
    return NULL;
}

static kt_error *read_blocks(struct reading *reading, int64_t from)
{
    struct kt_collector *collector = reading->collector;
    const struct kt_chart *chart = reading->chart;
    const struct kt_row_list *rows = &reading->block.rows;
    KT_NEED(reading->values = KT_NEW(&reading->arena, struct held_value, chart->request_count + 1));
    for (size_t i = 0; i < chart->request_count; i++)
        KT_NEED(kt_map_insert(&reading->activities, chart->requests[i].track));
    KT_TRY(kt_scan_create(chart->subject->trace, &reading->scan));
    KT_TRY(kt_scan_start(reading->scan, &(struct kt_scan_options){.only_looks = true,
                                                                  .start = &(struct kt_position){from, 0}}));
    for (int64_t reached = from; !collector->is_over;) {
        KT_TRY(kt_scan_next(reading->scan, &reading->block, collector->window_events ?: KT_BLOCK_ROWS));
        if (!rows->count)
            break;
        kt_part_begin(collector, &reading->part, reached);
        for (size_t i = 0; i < rows->count; i++)
            KT_TRY(handle_row(reading, &rows->items[i]));
        collector->events += rows->count;
        KT_TRY(kt_part_end(collector, &reading->part, reached = rows->items[rows->count - 1].key));
    }
    for (size_t i = 0; i < chart->request_count; i++)
        KT_TRY(end_value(reading, i, chart->main->totals.last, KT_WITHOUT_END));
    return kt_part_end(collector, &reading->part, INT64_MAX);
}

kt_error *kt_collect_events(struct kt_collector *collector, int64_t from)
{
    struct reading reading = {.collector = collector, .chart = collector->chart};
    kt_error *error = read_blocks(&reading, from);
    kt_block_free(reading.scan, &reading.block);
    kt_scan_free(reading.scan);
    kt_sheet_free(&reading.part.sheet);
    kt_scratch_free(&reading.scratch);
    kt_map_free(&reading.activities);
    kt_map_free(&reading.fields);
    kt_arena_free(&reading.arena);
    return error;
}
