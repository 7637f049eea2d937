/* The one pass that makes a chart's tiles. */
#include "base/cache/folder.h"
#include "viewer/chart/spans.h"

#include <unistd.h>

/* Replaying this many takes some milliseconds. */
#define TILE_EVENTS (256 * KT_KIB)
/* With many CPUs, a tile still has to be smaller than its events. */
#define TILE_EVENTS_PER_STREAM (2 * KT_KIB)
#define TILE_CELLS 512
#define DEPTHS 16

struct open_tile {
    struct kt_tile tile;
    struct kt_sheet sheet;
    int64_t first; /* its first time, or INT64_MAX */
};

struct building {
    struct kt_spans spans; /* comes first, so that callbacks find the rest */
    struct kt_chart *chart;
    uint64_t tile_events;
    struct open_tile open[DEPTHS];
    struct kt_tile_table table; /* of the open leaf */
    struct kt_map tracks;       /* to struct kt_chart_track */
    struct kt_map delay_of_task;
    KT_VECTOR(struct kt_worst_delay) delays;
    struct kt_arena arena;
};

void kt_chart_init(struct kt_chart *chart, kt_trace *trace, const struct kt_track_request *requests,
                   size_t count)
{
    *chart = (struct kt_chart){.trace = trace, .requests = requests, .request_count = count, .fd = -1};
    pthread_mutex_init(&chart->lock, NULL);
}

void kt_chart_free(struct kt_chart *chart)
{
    if (chart->fd >= 0)
        close(chart->fd);
    free(chart->path);
    free(chart->tiles.items);
    free(chart->tracks.items);
    free(chart->delays.items);
    kt_captions_free(&chart->captions);
    pthread_mutex_destroy(&chart->lock);
}

static void fit(struct open_tile *open, int64_t time, unsigned least_level)
{
    unsigned level = KT_MAX(open->sheet.level, least_level);
    open->first = KT_MIN(open->first, time);
    while (((uint64_t)time - (uint64_t)open->first) >> level >= TILE_CELLS)
        level++;
    kt_sheet_coarsen(&open->sheet, level);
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

static kt_error *fold_into_parent(struct building *building, struct open_tile *child)
{
    struct open_tile *parent = child + 1;
    parent->first = KT_MIN(parent->first, child->first);
    fit(parent, building->spans.now, child->sheet.level);
    for (size_t i = 0; i < child->sheet.rows.count; i++) {
        const struct kt_sheet_row *row = child->sheet.rows.items[i];
        if (!row->items.count)
            continue;
        struct kt_sheet_row *into = kt_sheet_row(&parent->sheet, row->key);
        struct kt_item whole = {row->items.items[0].start, row->items.items[row->items.count - 1].end,
                                .count = 0};
        KT_NEED(into);
        for (size_t at = 0; at < row->items.count; at++) {
            KT_NEED(kt_row_add(into, &row->items.items[at], parent->sheet.level));
            whole.count += row->items.items[at].count;
        }
        if (child == building->open)
            KT_TRY(count_item(building, row->key, &whole));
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
    KT_NEED(KT_PUSH(&chart->tiles, open->tile));
    for (uint32_t i = 0; i < open->tile.child_count; i++)
        chart->tiles.items[open->tile.children[i]].has_parent = true;
    chart->first = chart->tiles.count == 1 ? open->first : chart->first;
    chart->last = building->spans.now;
    chart->events = building->spans.events;
    if (open == building->open && chart->tracks.count == building->tracks.count &&
        open->tile.end != INT64_MAX)
        return NULL;
    chart->tracks.count = 0;
    for (const struct kt_map_slot *slot = NULL; (slot = kt_map_next(&building->tracks, slot));)
        KT_NEED(KT_PUSH(&chart->tracks, *(const struct kt_chart_track *)slot->pointer));
    KT_SORT(&chart->tracks, compare_tracks);
    return NULL;
}

/* Events are counted after their time has passed, and those of a CPU with several streams out of order. */
static void settle_leaf(struct building *building)
{
    struct kt_sheet *sheet = &building->open->sheet;
    fit(building->open, building->spans.now, 0);
    for (size_t i = 0; i < sheet->rows.count; i++)
        if (kt_key_kind(sheet->rows.items[i]->key) == KT_CHART_EVENTS)
            kt_row_put_in_order(sheet->rows.items[i], sheet->level);
}

static kt_error *close_tile(struct building *building, struct open_tile *open, int64_t end)
{
    struct kt_chart *chart = building->chart;
    struct kt_tile *parent = &open[1].tile;
    if (open == building->open)
        settle_leaf(building);
    open->tile.end = end;
    kt_error *error = kt_tile_write(chart, &open->sheet, &building->table, &open->tile);
    building->table.entries.count = 0;
    KT_TRY(error);
    KT_TRY(fold_into_parent(building, open));
    pthread_mutex_lock(&chart->lock);
    parent->children[parent->child_count++] = (uint32_t)chart->tiles.count;
    error = publish(building, open);
    pthread_mutex_unlock(&chart->lock);
    kt_sheet_clear(&open->sheet);
    open->tile = (struct kt_tile){.start = end};
    open->first = INT64_MAX;
    /* The next leaf is likely to be as dense, and starting finer than it needs costs time. */
    open->sheet.level = open == building->open ? open->sheet.level - KT_MIN(open->sheet.level, 2) : 0;
    return error;
}

static kt_error *wake(struct kt_spans *spans, int64_t time)
{
    struct building *building = (struct building *)spans;
    struct open_tile *leaf = building->open;
    if (spans->events >= spans->wake_after && time != INT64_MAX) {
        for (struct open_tile *open = leaf; open == leaf || open->tile.child_count == KT_TILE_CHILDREN;
             open++)
            KT_TRY(close_tile(building, open, time));
        KT_TRY(kt_spans_save_depths(spans, &building->table));
        spans->tile_start = time;
        spans->wake_after = spans->events + building->tile_events;
    }
    fit(leaf, time, 0);
    if (leaf->sheet.level > 50 ||
        __builtin_add_overflow(leaf->first, (int64_t)TILE_CELLS << leaf->sheet.level, &spans->wake_at))
        spans->wake_at = INT64_MAX;
    return NULL;
}

static kt_error *cross(struct kt_spans *spans, uint64_t key, const struct kt_item *item)
{
    struct building *building = (struct building *)spans;
    struct open_tile *open = building->open + 1;
    while (open->tile.start > item->start)
        open++;
    struct kt_sheet_row *row = kt_sheet_row(&open->sheet, key);
    KT_NEED(row && kt_row_add(row, item, open->sheet.level) && KT_PUSH(&row->crossing, *item));
    return count_item(building, key, item);
}

static kt_error *note_delay(struct kt_spans *spans, const struct kt_delay *delay)
{
    struct building *building = (struct building *)spans;
    const struct kt_task *task = delay->task;
    struct kt_map_slot *slot =
        kt_map_insert(&building->delay_of_task,
                      kt_track_key(KT_CHART_STATE, task->source->index, task->is.pid) + delay->kind);
    KT_NEED(slot && (slot->number || KT_PUSH(&building->delays, (struct kt_worst_delay){.end = -1})));
    slot->number = slot->number ? slot->number : building->delays.count;
    struct kt_worst_delay *worst = &building->delays.items[slot->number - 1];
    if (KT_LIKELY(kt_delay_length(delay) <= kt_wrapping_sub(worst->end, worst->start)))
        return NULL;
    *worst = (struct kt_worst_delay){.start = delay->start,
                                     .end = delay->end,
                                     .pid = task->is.pid,
                                     .cpu = delay->cpu,
                                     .source = task->source->index,
                                     .kind = delay->kind};
    return kt_spans_caption(spans, task->name, &worst->name);
}

static void start(struct kt_spans *spans)
{
    struct building *building = (struct building *)spans;
    struct kt_chart *chart = building->chart;
    for (struct open_tile *open = building->open; open < building->open + DEPTHS; open++) {
        kt_sheet_free(&open->sheet);
        *open = (struct open_tile){.tile.start = INT64_MIN, .first = INT64_MAX};
    }
    kt_map_clear(&building->tracks);
    kt_map_clear(&building->delay_of_task);
    building->delays.count = building->table.entries.count = 0;
    spans->wake_at = INT64_MIN;
    /* One more, so that what is not open lies before it. */
    spans->tile_start = KT_NOT_OPEN + 1;
    spans->wake_after = building->tile_events;
    pthread_mutex_lock(&chart->lock);
    chart->tiles.count = chart->tracks.count = chart->delays.count = 0;
    chart->events = 0;
    kt_chart_file_rewind(chart);
    pthread_mutex_unlock(&chart->lock);
}

static int compare_delays(const void *a, const void *b)
{
    const struct kt_worst_delay *x = a, *y = b;
    int64_t first = kt_wrapping_sub(x->end, x->start), second = kt_wrapping_sub(y->end, y->start);
    return first != second ? KT_COMPARE(second, first) : KT_COMPARE(x->start, y->start);
}

static kt_error *read_trace(struct building *building)
{
    struct kt_chart *chart = building->chart;
    while (!building->spans.replay.has_ended)
        KT_TRY(kt_spans_step(&building->spans));
    if (!building->spans.events)
        return NULL;
    /* The root is the first tile that starts with the trace. */
    for (struct open_tile *open = building->open;; open++) {
        bool is_root = open->tile.start == INT64_MIN;
        KT_TRY(close_tile(building, open, INT64_MAX));
        if (is_root)
            break;
    }
    KT_SORT(&building->delays, compare_delays);
    pthread_mutex_lock(&chart->lock);
    free(chart->delays.items);
    memcpy(&chart->delays, &building->delays, sizeof(chart->delays));
    pthread_mutex_unlock(&chart->lock);
    building->delays.items = NULL;
    return NULL;
}

/* A chart is of use only beside the checkpoints, and depends on all that they do. */
static uint64_t find_place(struct building *building)
{
    struct kt_chart *chart = building->chart;
    const struct kt_checkpoints *checkpoints = &building->spans.replay.checkpoints;
    if (checkpoints->path && !chart->request_count)
        chart->path = kt_cache_path(
            chart->trace->cache_folder,
            &(struct kt_input){.has_identity = true,
                               .variant = kt_hash_span(0, kt_span_of(strrchr(checkpoints->path, '/')))});
    return kt_hash_more(checkpoints->identity, building->tile_events);
}

static kt_error *load_or_build(struct building *building, struct kt_atomic_file *draft)
{
    struct kt_chart *chart = building->chart;
    KT_TRY(kt_spans_open(&building->spans, INT64_MIN));
    uint64_t identity = find_place(building);
    pthread_mutex_lock(&chart->lock);
    bool is_cached =
        chart->path && building->spans.replay.checkpoints.fd >= 0 && kt_chart_file_load(chart, identity);
    pthread_mutex_unlock(&chart->lock);
    if (is_cached)
        return NULL;
    start(&building->spans);
    if (chart->path)
        kt_error_free(kt_atomic_file_begin(chart->path, draft));
    if (draft->draft)
        chart->fd = draft->fd;
    else
        KT_TRY(kt_scratch_or_memory_file(&chart->fd));
    KT_TRY(read_trace(building));
    return kt_chart_file_finish(chart, identity);
}

kt_error *kt_chart_build(struct kt_chart *chart, uint64_t tile_events)
{
    struct building *building = calloc(1, sizeof(*building));
    struct kt_atomic_file draft = {0};
    KT_NEED(building);
    building->chart = chart;
    building->tile_events =
        tile_events ? tile_events : KT_MAX(TILE_EVENTS, TILE_EVENTS_PER_STREAM * chart->trace->stream_count);
    building->spans = (struct kt_spans){.chart = chart,
                                        .sheet = &building->open[0].sheet,
                                        .captions = &chart->captions,
                                        .captions_lock = &chart->lock,
                                        .wake = wake,
                                        .cross = cross,
                                        .delay = note_delay,
                                        .forget = start};
    kt_error *error = load_or_build(building, &draft);
    if (draft.draft) {
        kt_error_free(kt_atomic_file_end(&draft, error || chart->tiles.count < 2 ? NULL : chart->path));
        kt_cache_trim(chart->trace->cache_folder);
    }
    kt_spans_close(&building->spans);
    for (size_t depth = 0; depth < DEPTHS; depth++)
        kt_sheet_free(&building->open[depth].sheet);
    free(building->table.entries.items);
    free(building->delays.items);
    kt_map_free(&building->tracks);
    kt_map_free(&building->delay_of_task);
    kt_arena_free(&building->arena);
    free(building);
    pthread_mutex_lock(&chart->lock);
    chart->is_complete = !error;
    pthread_mutex_unlock(&chart->lock);
    return error;
}
