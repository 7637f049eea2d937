/* Gathers a window's items from a chart's tiles, and from replays where those are too coarse. */
#include "viewer/chart/collect.h"
#include "viewer/chart/tile_file.h"

/* Some windows are read ahead, and wasted when the replay stops. */
#define REPLAY_WINDOW_EVENTS 2048

/* Whose numbers some items' names are. */
struct naming {
    const struct kt_captions *captions;
    struct kt_map in_answer; /* plus one */
};

struct crossing {
    uint64_t key;
    int64_t start, end;
    bool is_replayed;
};

struct asking {
    struct kt_chart *chart;
    struct kt_chart_query *query;
    bool may_replay;
    /* Whole cells, so that an item never depends on the window. What starts in the one before may reach in.
     */
    int64_t before, from, to;
    struct kt_map tracks;
    struct naming stored;
    bool replays_spans, replays_events; /* some of the tracks are of that kind */
    struct kt_tile_reader reader;
    struct kt_sheet_row row;
    KT_VECTOR(const struct kt_tile *) leaves; /* that are too coarse, in order */
    /* A replay may also give a span that is crossing, because the build got it only after its leaf's end. */
    KT_VECTOR(struct crossing) crossing;
};

struct replaying {
    struct kt_collector collector; /* comes first, so that callbacks find the rest */
    struct asking *asking;
    const struct kt_tile *const *leaves;
    size_t leaf_count;
    struct naming naming;
};

KT_HOT_INLINE bool touches(const struct asking *asking, int64_t start, int64_t end)
{
    return start < asking->to && (start >= asking->before || end > asking->from);
}

/* Only the names of the items that are kept reach the answer. */
static kt_error *rename_item(struct asking *asking, struct naming *naming, uint32_t *name)
{
    const struct kt_captions *own = naming->captions;
    struct kt_map_slot *slot = kt_map_insert(&naming->in_answer, *name);
    KT_NEED(slot);
    if (!slot->number) {
        KT_TRY(kt_caption_find(&asking->query->captions,
                               kt_span_of(*name < own->texts.count ? own->texts.items[*name] : ""), false,
                               name));
        slot->number = *name + 1;
    }
    *name = (uint32_t)slot->number - 1;
    return NULL;
}

static kt_error *handle_items(struct asking *asking, uint64_t key, const struct kt_item *items, size_t count,
                              struct naming *naming)
{
    struct kt_chart_query *query = asking->query;
    struct kt_sheet_row *row = NULL;
    for (size_t i = 0; i < count; i++) {
        struct kt_item item = items[i];
        if (!touches(asking, item.start, item.end))
            continue;
        uint32_t name = item.name;
        KT_TRY(rename_item(asking, naming, &name));
        item.name = name;
        KT_NEED(row || (row = kt_sheet_row(&query->sheet, key)));
        size_t before = row->items.count;
        KT_NEED(kt_row_add(row, &item, query->level));
        if ((query->item_count += row->items.count - before) > KT_ITEM_LIMIT)
            return kt_fail(KT_BAD_USAGE,
                           "the answer would have more than %d items; ask for fewer tracks or cells",
                           KT_ITEM_LIMIT);
    }
    return NULL;
}

static kt_error *read_tile(struct asking *asking, const struct kt_tile *tile, bool only_crossing)
{
    const struct kt_sheet_row *row = &asking->row;
    const struct kt_tile_entry *entries;
    size_t count;
    KT_TRY(kt_tile_read_table(asking->chart, tile, &asking->reader, &entries, &count));
    for (const struct kt_tile_entry *entry = entries; entry < entries + count; entry++) {
        if (!kt_map_find(&asking->tracks, kt_key_track(entry->key)) ||
            (only_crossing && !tile->child_count && !kt_key_stays_whole(entry->key)))
            continue;
        KT_TRY(kt_tile_read_row(asking->chart, entry, &asking->reader, only_crossing, &asking->row));
        KT_TRY(handle_items(asking, entry->key, row->items.items, row->items.count, &asking->stored));
        for (size_t i = 0; only_crossing && tile->child_count && i < row->items.count; i++)
            if (touches(asking, row->items.items[i].start, row->items.items[i].end))
                KT_NEED(KT_PUSH(&asking->crossing, (struct crossing){entry->key, row->items.items[i].start,
                                                                     row->items.items[i].end, false}));
    }
    return NULL;
}

KT_HOT_INLINE int compare_crossing(const void *a, const void *b)
{
    const struct crossing *x = a, *y = b;
    return KT_COMPARE(x->start, y->start) ?: KT_COMPARE(x->key, y->key) ?: KT_COMPARE(x->end, y->end);
}

static struct crossing *find_crossing(const struct asking *asking, uint64_t key, int64_t start, int64_t end)
{
    return asking->crossing.count
               ? bsearch(&(struct crossing){key, start, end, false}, asking->crossing.items,
                         asking->crossing.count, sizeof(struct crossing), compare_crossing)
               : NULL;
}

/* Events are counted in a leaf from its start on. Spans are given up to its end. */
static bool lies_in_leaf(const struct replaying *replaying, uint64_t key, int64_t start, int64_t end)
{
    const struct kt_tile *const *leaves = replaying->leaves;
    if (kt_key_kind(key) == KT_CHART_EVENTS)
        return start >= leaves[0]->start && start < leaves[replaying->leaf_count - 1]->end;
    for (size_t i = 0; i < replaying->leaf_count; i++)
        if (start <= leaves[i]->end)
            return start > leaves[i]->start && end <= leaves[i]->end;
    return false;
}

/* Only those within one of the replayed leaves can come twice. */
static void narrow_crossing(const struct replaying *all)
{
    struct asking *asking = all->asking;
    size_t kept = 0;
    for (const struct crossing *one = asking->crossing.items;
         one && one < asking->crossing.items + asking->crossing.count; one++)
        if (lies_in_leaf(all, one->key, one->start, one->end))
            asking->crossing.items[kept++] = *one;
    asking->crossing.count = kept;
    KT_SORT(&asking->crossing, compare_crossing);
}

static bool keeps(const struct kt_collector *collector, struct kt_sheet_row *row, int64_t start, int64_t end)
{
    const struct replaying *replaying = (const struct replaying *)collector;
    if (!touches(replaying->asking, start, end) || !lies_in_leaf(replaying, row->key, start, end))
        return false;
    row->has_crossing_twin = find_crossing(replaying->asking, row->key, start, end);
    return true;
}

/* Several spans of no length may be alike, and only some of them crossing. */
static bool is_answered_already(const struct asking *asking, uint64_t key, const struct kt_item *item)
{
    struct crossing *twin = find_crossing(asking, key, item->start, item->end),
                    *end = asking->crossing.items + asking->crossing.count;
    const struct crossing wanted = *twin;
    while (twin > asking->crossing.items && compare_crossing(twin - 1, &wanted) == 0)
        twin--;
    for (; twin < end && compare_crossing(twin, &wanted) == 0; twin++)
        if (!twin->is_replayed)
            return twin->is_replayed = true;
    return false;
}

static kt_error *merge_part(struct kt_collector *collector, struct kt_sheet_part *part, int64_t end)
{
    struct replaying *replaying = (struct replaying *)collector;
    struct asking *asking = replaying->asking;
    pthread_mutex_lock(collector->captions_lock);
    kt_error *error = NULL;
    for (size_t i = 0; !error && i < part->sheet.rows.count; i++) {
        const struct kt_sheet_row *row = part->sheet.rows.items[i];
        for (size_t at = 0; !error && at < row->crossing.count; at++)
            if (!is_answered_already(asking, row->key, &row->crossing.items[at]))
                error = handle_items(asking, row->key, &row->crossing.items[at], 1, &replaying->naming);
        error =
            error ?: handle_items(asking, row->key, row->items.items, row->items.count, &replaying->naming);
    }
    pthread_mutex_unlock(collector->captions_lock);
    collector->is_over = end > replaying->leaves[replaying->leaf_count - 1]->end;
    return error;
}

/* Of leaves that follow each other. */
static kt_error *replay_leaves(struct asking *asking, const struct kt_tile *const *leaves, size_t count)
{
    struct kt_captions captions = {0};
    pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
    struct replaying replaying = {{.chart = asking->chart,
                                   .captions = &captions,
                                   .captions_lock = &lock,
                                   .level = asking->query->level,
                                   .window_events = REPLAY_WINDOW_EVENTS,
                                   .merge = merge_part,
                                   .to = asking->to,
                                   .tracks = &asking->tracks,
                                   .keeps = keeps},
                                  asking,
                                  leaves,
                                  count,
                                  {.captions = &captions}};
    kt_error *error = asking->replays_spans
                          ? kt_collect_spans(&replaying.collector, KT_MAX(leaves[0]->start, asking->before))
                          : NULL;
    replaying.collector.is_over = false;
    if (!error && asking->replays_events)
        error = kt_collect_events(&replaying.collector, leaves[0]->start);
    kt_captions_free(&captions);
    kt_map_free(&replaying.naming.in_answer);
    pthread_mutex_destroy(&lock);
    return error;
}

static kt_error *visit(struct asking *asking, const struct kt_tile *tile)
{
    if (tile->start >= asking->to || tile->end < asking->before)
        return NULL;
    if (tile->level <= asking->query->level || (!tile->child_count && !asking->may_replay))
        return read_tile(asking, tile, false);
    KT_TRY(read_tile(asking, tile, true));
    KT_NEED(tile->child_count || KT_PUSH(&asking->leaves, tile));
    for (uint32_t i = 0; i < tile->child_count; i++)
        KT_TRY(visit(asking, &asking->chart->tiles.items[tile->children[i]]));
    return NULL;
}

static kt_error *want_track(struct asking *asking, uint64_t track)
{
    enum kt_chart_kind kind = kt_key_kind(track);
    bool is_of_events = kind == KT_CHART_EVENTS || !kt_chart_has_spans(asking->chart);
    if (kt_map_find(&asking->tracks, track))
        return NULL;
    KT_NEED(kt_map_insert(&asking->tracks, track));
    asking->replays_events |= is_of_events;
    asking->replays_spans |= !is_of_events && !kt_key_stays_whole(track) && kind != KT_CHART_LOSSES;
    return asking->may_replay && (kind == KT_CHART_GAPS || kind == KT_CHART_LOSSES)
               ? kt_chart_answer_gaps(asking->chart, track, asking->before, asking->to, asking->query)
               : NULL;
}

static kt_error *visit_roots(struct asking *asking)
{
    const struct kt_chart *chart = asking->chart;
    for (size_t i = 0; i < asking->query->track_count; i++)
        KT_TRY(want_track(asking, asking->query->tracks[i]));
    for (size_t i = 0; i < chart->tiles.count; i++)
        if (!chart->tiles.items[i].has_parent)
            KT_TRY(visit(asking, &chart->tiles.items[i]));
    const struct kt_tile *const *leaves = asking->leaves.items;
    narrow_crossing(
        &(struct replaying){.asking = asking, .leaves = leaves, .leaf_count = asking->leaves.count});
    for (size_t first = 0, last = 0; first < asking->leaves.count; first = ++last) {
        while (last + 1 < asking->leaves.count && leaves[last + 1]->start == leaves[last]->end)
            last++;
        KT_TRY(replay_leaves(asking, leaves + first, last + 1 - first));
    }
    return NULL;
}

/* To the start of its cell, and then by so many cells, as far as times go. */
static int64_t align(int64_t time, unsigned level, int cells)
{
    int64_t width = (int64_t)1 << level, moved;
    return __builtin_add_overflow(time & -width, cells * width, &moved) ? (cells < 0 ? INT64_MIN : INT64_MAX)
                                                                        : moved;
}

kt_error *kt_chart_ask(struct kt_chart *chart, struct kt_chart_query *query)
{
    if (query->to < query->from || query->level > KT_TOP_LEVEL ||
        (((uint64_t)query->to - (uint64_t)query->from) >> query->level > KT_CELL_LIMIT &&
         !query->has_many_cells))
        return kt_fail(KT_BAD_USAGE, "a window goes forwards, and has up to %d cells", KT_CELL_LIMIT);
    struct asking asking = {.chart = chart,
                            .stored.captions = &chart->captions,
                            .query = query,
                            .before = align(query->from, query->level, -1),
                            .from = align(query->from, query->level, 0),
                            .to = align(query->to, query->level, 1)};
    query->sheet.level = query->level;
    /* A complete chart no longer changes. */
    pthread_mutex_lock(&chart->lock);
    if ((asking.may_replay = chart->is_complete))
        pthread_mutex_unlock(&chart->lock);
    kt_error *error = visit_roots(&asking);
    if (!asking.may_replay)
        pthread_mutex_unlock(&chart->lock);
    for (size_t i = 0; i < query->sheet.rows.count; i++)
        kt_row_put_in_order(query->sheet.rows.items[i], query->level);
    kt_sheet_sort_rows(&query->sheet);
    kt_map_free(&asking.tracks);
    kt_map_free(&asking.stored.in_answer);
    kt_buffer_free(&asking.reader.table);
    kt_buffer_free(&asking.reader.bytes);
    free(asking.crossing.items);
    free(asking.row.items.items);
    free((void *)asking.leaves.items);
    return error;
}

void kt_chart_query_free(struct kt_chart_query *query)
{
    kt_sheet_free(&query->sheet);
    kt_captions_free(&query->captions);
}
