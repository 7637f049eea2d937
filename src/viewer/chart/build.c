/* The one pass that makes a chart's tiles. */
#include "viewer/chart/collect.h"
#include "viewer/chart/tile_file.h"

/* Replaying this many takes some milliseconds. */
#define TILE_EVENTS (64 * KT_KIB)
/* With many CPUs, a tile still has to be smaller than its events. */
#define TILE_EVENTS_PER_STREAM (4 * KT_KIB)
#define TILE_CELLS 768
#define DEPTHS 16

struct open_tile {
    struct kt_tile tile;
    struct kt_sheet sheet;
};

struct building {
    struct kt_collector collector; /* comes first, so that callbacks find the rest */
    struct kt_chart *chart;
    uint64_t tile_events, events;
    struct open_tile open[DEPTHS];
    struct kt_map tracks; /* to struct kt_chart_track */
    struct kt_arena arena;
};

void kt_chart_init(struct kt_chart *chart, const struct kt_subject *subject, const struct kt_chart *main,
                   const struct kt_track_request *requests, size_t count)
{
    *chart = (struct kt_chart){
        .subject = subject, .requests = requests, .request_count = count, .main = main ?: chart};
    pthread_mutex_init(&chart->lock, NULL);
}

void kt_chart_free(struct kt_chart *chart)
{
    void *lists[] = {chart->tiles.items,   chart->tracks.items, chart->named.items, chart->delays.items,
                     chart->samples.items, chart->tasks.items,  chart->gaps.items,  chart->scopes.items};
    for (size_t i = 0; i < KT_COUNT(lists); i++)
        free(lists[i]);
    kt_cache_close(&chart->file);
    kt_buffer_free(&chart->key.bytes);
    kt_captions_free(&chart->captions);
    pthread_mutex_destroy(&chart->lock);
}

static struct kt_range times_of(const struct building *building)
{
    const struct kt_chart_totals *known = &building->chart->main->totals;
    return building->collector.density ? kt_density_times(building->collector.density)
                                       : (struct kt_range){known->first, known->last};
}

/* The level that suits the tile, if it ends then. */
static unsigned level_for(const struct building *building, const struct open_tile *open, int64_t end)
{
    struct kt_range times = times_of(building);
    int64_t first = KT_MAX(open->tile.start, times.first), last = KT_MAX(first, KT_MIN(end, times.last));
    unsigned level = 0;
    while (((uint64_t)last - (uint64_t)first) >> level >= TILE_CELLS)
        level++;
    return level;
}

static kt_error *count_item(struct building *building, uint64_t key, const struct kt_item *item)
{
    struct kt_map_slot *slot = kt_map_insert(&building->tracks, kt_key_track(key));
    KT_NEED(slot && (slot->pointer || (slot->pointer = KT_NEW(&building->arena, struct kt_chart_track, 1))));
    struct kt_chart_track *track = slot->pointer;
    track->key = slot->key;
    track->first = track->spans ? KT_MIN(track->first, item->start) : item->start;
    track->last = track->spans ? KT_MAX(track->last, item->end) : item->end;
    track->spans += item->count;
    track->rows = KT_MAX(track->rows, key - slot->key + 1);
    return NULL;
}

static kt_error *add_items(struct kt_sheet *sheet, const struct kt_sheet_row *row)
{
    struct kt_sheet_row *into = kt_sheet_row(sheet, row->key);
    KT_NEED(into);
    for (size_t at = 0; at < row->items.count; at++)
        KT_NEED(kt_row_add(into, &row->items.items[at], sheet->level));
    return NULL;
}

static kt_error *fold_into_parent(struct building *building, struct open_tile *child)
{
    struct open_tile *parent = child + 1;
    kt_sheet_coarsen(&parent->sheet,
                     KT_MAX(child->sheet.level, level_for(building, parent, child->tile.end)));
    for (size_t i = 0; i < child->sheet.rows.count; i++) {
        const struct kt_sheet_row *row = child->sheet.rows.items[i];
        if (!row->items.count)
            continue;
        struct kt_item whole = {row->items.items[0].start, row->items.items[row->items.count - 1].end,
                                .count = 0};
        for (size_t at = 0; child == building->open && at < row->items.count; at++)
            whole.count += row->items.items[at].count;
        KT_TRY(child == building->open ? count_item(building, row->key, &whole) : NULL);
        KT_TRY(add_items(&parent->sheet, row));
    }
    return NULL;
}

static int compare_tracks(const void *a, const void *b)
{
    return KT_COMPARE(((const struct kt_chart_track *)a)->key, ((const struct kt_chart_track *)b)->key);
}

/* Under the chart's lock. */
static kt_error *publish(struct building *building, const struct open_tile *open)
{
    struct kt_chart *chart = building->chart;
    struct kt_range times = times_of(building);
    KT_NEED(KT_PUSH(&chart->tiles, open->tile));
    for (uint32_t i = 0; i < open->tile.child_count; i++)
        chart->tiles.items[open->tile.children[i]].has_parent = true;
    chart->totals.first = times.first;
    chart->totals.last = KT_MIN(open->tile.end, times.last);
    chart->totals.events = building->events;
    /* Sorting many tracks is dear, so while they keep coming it is done ever more rarely. */
    if (open->tile.end != INT64_MAX &&
        building->tracks.count <= chart->tracks.count + chart->tracks.count / 64)
        return NULL;
    chart->tracks.count = 0;
    for (const struct kt_map_slot *slot = NULL; (slot = kt_map_next(&building->tracks, slot));)
        KT_NEED(KT_PUSH(&chart->tracks, *(const struct kt_chart_track *)slot->pointer));
    KT_SORT(&chart->tracks, compare_tracks);
    return NULL;
}

static uint64_t count_leaf_events(const struct building *building, int64_t end)
{
    const struct kt_collector *collector = &building->collector;
    return collector->density ? kt_density_count(collector->density, end)
                              : collector->events - building->events;
}

/* The next leaf is likely to be as dense, so its parts are summarised as this one should have been. */
static kt_error *complete_leaf(struct building *building, int64_t end)
{
    struct kt_collector *collector = &building->collector;
    struct kt_chart *chart = building->chart;
    struct kt_sheet *sheet = &building->open->sheet;
    unsigned level = level_for(building, building->open, end);
    atomic_store(&collector->level, level);
    kt_sheet_coarsen(sheet, level);
    building->events += count_leaf_events(building, end);
    if (collector->density)
        return kt_density_pop(collector->density, end, chart->request_count ? NULL : sheet);
    chart->permille =
        (unsigned)(1000 * (double)building->events / (double)KT_MAX(chart->main->totals.events, 1));
    return NULL;
}

static kt_error *close_tile(struct building *building, struct open_tile *open, int64_t end)
{
    struct kt_chart *chart = building->chart;
    struct kt_tile *parent = &open[1].tile;
    KT_TRY(open == building->open ? complete_leaf(building, end) : NULL);
    for (size_t i = 0; i < open->sheet.rows.count; i++)
        kt_row_put_in_order(open->sheet.rows.items[i], open->sheet.level);
    open->tile.end = end;
    KT_TRY(kt_tile_write(chart, &open->sheet, &open->tile));
    KT_TRY(fold_into_parent(building, open));
    pthread_mutex_lock(&chart->lock);
    parent->children[parent->child_count++] = (uint32_t)chart->tiles.count;
    kt_error *error = publish(building, open);
    pthread_mutex_unlock(&chart->lock);
    kt_sheet_clear(&open->sheet);
    open->tile = (struct kt_tile){.start = end};
    open->sheet.level = 0;
    return error;
}

static kt_error *add_whole_span(struct building *building, uint64_t key, const struct kt_item *item)
{
    struct open_tile *open = building->open;
    while (open->tile.start >= item->start && open->tile.start != INT64_MIN)
        open++;
    struct kt_sheet_row *row = kt_sheet_row(&open->sheet, key);
    KT_NEED(row && kt_row_add(row, item, open->sheet.level));
    KT_NEED((open == building->open && !kt_key_stays_whole(key)) || KT_PUSH(&row->crossing, *item));
    return open == building->open ? NULL : count_item(building, key, item);
}

static kt_error *merge_part(struct kt_collector *collector, struct kt_sheet_part *part, int64_t end)
{
    struct building *building = (struct building *)collector;
    struct open_tile *leaf = building->open;
    kt_sheet_coarsen(&leaf->sheet, part->has_start ? part->sheet.level : 0);
    for (size_t i = 0; i < part->sheet.rows.count; i++) {
        const struct kt_sheet_row *row = part->sheet.rows.items[i];
        for (size_t at = 0; at < row->crossing.count; at++)
            KT_TRY(add_whole_span(building, row->key, &row->crossing.items[at]));
        KT_TRY(row->items.count ? add_items(&leaf->sheet, row) : NULL);
    }
    if (end == INT64_MAX || end <= leaf->tile.start ||
        count_leaf_events(building, end) < building->tile_events)
        return NULL;
    for (struct open_tile *open = leaf; open == leaf || open->tile.child_count == KT_TILE_CHILDREN; open++)
        KT_TRY(close_tile(building, open, end));
    return NULL;
}

static kt_error *start(struct kt_collector *collector)
{
    struct building *building = (struct building *)collector;
    struct kt_chart *chart = building->chart;
    for (struct open_tile *open = building->open; open < building->open + DEPTHS; open++) {
        kt_sheet_free(&open->sheet);
        open->tile = (struct kt_tile){.start = INT64_MIN};
    }
    kt_map_clear(&building->tracks);
    building->events = 0;
    atomic_store(&collector->level, 0);
    kt_density_free(collector->density);
    collector->density = NULL;
    KT_TRY(kt_chart_has_spans(chart) ? kt_density_create(chart->subject, &collector->density) : NULL);
    pthread_mutex_lock(&chart->lock);
    chart->tiles.count = chart->tracks.count = chart->named.count = chart->delays.count = 0;
    chart->samples.count = chart->tasks.count = chart->gaps.count = chart->scopes.count = 0;
    chart->totals = (struct kt_chart_totals){0};
    kt_error *error = kt_chart_file_begin(chart);
    pthread_mutex_unlock(&chart->lock);
    return error;
}

static kt_error *read_trace(struct building *building)
{
    struct kt_chart *chart = building->chart;
    KT_TRY(start(&building->collector));
    KT_TRY(
        (kt_chart_has_spans(chart) ? kt_collect_spans : kt_collect_events)(&building->collector, INT64_MIN));
    struct kt_range times = times_of(building);
    if (times.first > times.last)
        return NULL;
    for (const struct kt_gap_span *gap = chart->gaps.items;
         gap && gap < chart->gaps.items + chart->gaps.count; gap++) {
        struct kt_item item =
            kt_one_span(KT_MAX(gap->after, times.first), KT_MIN(gap->before, times.last), -1);
        KT_TRY(count_item(building, kt_track_key(KT_CHART_GAPS, kt_gap_source(chart, gap), gap->cpu) + 1,
                          &item));
    }
    /* The root is the first tile that starts with the trace. */
    for (struct open_tile *open = building->open;; open++) {
        bool is_root = open->tile.start == INT64_MIN;
        KT_TRY(close_tile(building, open, INT64_MAX));
        if (is_root)
            return kt_chart_file_finish(chart);
    }
}

kt_error *kt_chart_build(struct kt_chart *chart, uint64_t tile_events)
{
    struct building *building = calloc(1, sizeof(*building));
    KT_NEED(building);
    building->chart = chart;
    building->tile_events =
        tile_events ?: KT_MAX(TILE_EVENTS, TILE_EVENTS_PER_STREAM * chart->subject->trace->stream_count);
    building->collector =
        (struct kt_collector){.chart = chart,
                              .captions = &chart->captions,
                              .captions_lock = &chart->lock,
                              .window_events = (size_t)KT_MIN((tile_events + 1) / 2, KT_BLOCK_ROWS),
                              .merge = merge_part,
                              .restart = start};
    pthread_mutex_lock(&chart->lock);
    bool is_cached = kt_chart_file_load(chart, building->tile_events);
    pthread_mutex_unlock(&chart->lock);
    kt_error *error = is_cached ? kt_prepare_replays(chart) : read_trace(building);
    error = error ?: kt_index_require(chart->subject->trace);
    for (size_t depth = 0; depth < DEPTHS; depth++)
        kt_sheet_free(&building->open[depth].sheet);
    kt_density_free(building->collector.density);
    kt_map_free(&building->tracks);
    kt_arena_free(&building->arena);
    free(building);
    pthread_mutex_lock(&chart->lock);
    chart->is_complete = !error;
    pthread_mutex_unlock(&chart->lock);
    return error;
}
