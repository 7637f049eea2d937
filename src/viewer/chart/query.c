/* Gathers a window's items from a chart's tiles, and from replays where those are too coarse. */
#include "viewer/chart/spans.h"

/* Whose numbers some items' names are. */
struct naming {
    const struct kt_captions *captions;
    struct kt_map in_answer; /* plus one */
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
    struct kt_tile_table table;
    struct kt_sheet_row row;
    KT_VECTOR(const struct kt_tile *) leaves; /* that are too coarse, in order */
};

struct replaying {
    struct kt_spans spans; /* comes first, so that callbacks find the rest */
    const struct asking *asking;
    const struct kt_tile *const *leaf, *const *last_leaf;
    bool is_over;
};

static bool touches(const struct asking *asking, const struct kt_item *item)
{
    return item->start < asking->to && (item->start >= asking->before || item->end > asking->from);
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
        if (!touches(asking, &item))
            continue;
        KT_TRY(rename_item(asking, naming, &item.name));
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
    KT_TRY(kt_tile_read_table(asking->chart, tile, &asking->table));
    for (size_t i = 0; i < asking->table.entries.count; i++) {
        const struct kt_tile_entry *entry = &asking->table.entries.items[i];
        if (kt_entry_is_depth(entry) || !kt_map_find(&asking->tracks, kt_key_track(entry->key)))
            continue;
        KT_TRY(kt_tile_read_row(asking->chart, entry, only_crossing, &asking->row));
        KT_TRY(handle_items(asking, entry->key, row->items.items, row->items.count, &asking->stored));
    }
    return NULL;
}

static bool wants(const struct kt_spans *spans, uint64_t track)
{
    return kt_map_find(&((const struct replaying *)spans)->asking->tracks, track);
}

static kt_error *wake(struct kt_spans *spans, int64_t time)
{
    struct replaying *replaying = (struct replaying *)spans;
    while (replaying->leaf < replaying->last_leaf && time >= (*replaying->leaf)->end)
        replaying->leaf++;
    const struct kt_tile *leaf = *replaying->leaf;
    replaying->is_over |= time >= leaf->end && leaf->end != INT64_MAX;
    bool begins = spans->is_idle && !replaying->is_over;
    spans->is_idle = replaying->is_over;
    spans->tile_start = KT_MAX(leaf->start, KT_NOT_OPEN + 1);
    spans->wake_at = replaying->is_over ? INT64_MAX : leaf->end;
    return begins ? kt_spans_restore_depths(spans, &replaying->asking->table) : NULL;
}

/* Drops what lies outside the window, so that a close view of a dense leaf needs little memory. */
static kt_error *handle_replayed(struct asking *asking, struct kt_sheet *sheet, struct naming *naming)
{
    for (size_t i = 0; i < sheet->rows.count; i++) {
        struct kt_sheet_row *row = sheet->rows.items[i];
        KT_TRY(handle_items(asking, row->key, row->items.items, row->items.count, naming));
        row->items.count = 0;
    }
    return NULL;
}

/* Of leaves that follow each other. */
static kt_error *replay_leaves(struct asking *asking, const struct kt_tile *const *first,
                               const struct kt_tile *const *last)
{
    const struct kt_tile *leaf = *first;
    struct kt_sheet sheet = {.level = asking->query->level};
    struct kt_captions captions = {0};
    struct naming naming = {.captions = &captions};
    struct replaying replaying = {.spans = {.chart = asking->chart,
                                            .sheet = &sheet,
                                            .captions = &captions,
                                            .wake = wake,
                                            .wake_at = leaf->start,
                                            .wake_after = UINT64_MAX,
                                            .is_idle = true,
                                            .wants = wants},
                                  .asking = asking,
                                  .leaf = first,
                                  .last_leaf = last};
    KT_TRY(kt_tile_read_table(asking->chart, leaf, &asking->table));
    kt_error *error = kt_spans_open(&replaying.spans, leaf->start);
    while (!error && !replaying.is_over && !replaying.spans.replay.has_ended)
        if (!(error = kt_spans_step(&replaying.spans)))
            error = handle_replayed(asking, &sheet, &naming);
    kt_spans_close(&replaying.spans);
    kt_sheet_free(&sheet);
    kt_captions_free(&captions);
    kt_map_free(&naming.in_answer);
    return error;
}

static kt_error *visit(struct asking *asking, const struct kt_tile *tile)
{
    if (tile->start >= asking->to || tile->end <= asking->before)
        return NULL;
    if (tile->level <= asking->query->level || (!tile->child_count && !asking->may_replay))
        return read_tile(asking, tile, false);
    if (!tile->child_count)
        return KT_PUSH(&asking->leaves, tile) ? NULL : kt_no_memory();
    KT_TRY(read_tile(asking, tile, true));
    for (uint32_t i = 0; i < tile->child_count; i++)
        KT_TRY(visit(asking, &asking->chart->tiles.items[tile->children[i]]));
    return NULL;
}

static kt_error *visit_roots(struct asking *asking)
{
    const struct kt_chart *chart = asking->chart;
    for (size_t i = 0; i < asking->query->track_count; i++)
        KT_NEED(kt_map_insert(&asking->tracks, asking->query->tracks[i]));
    for (size_t i = 0; i < chart->tiles.count; i++)
        if (!chart->tiles.items[i].has_parent)
            KT_TRY(visit(asking, &chart->tiles.items[i]));
    const struct kt_tile *const *leaves = asking->leaves.items;
    for (size_t first = 0, last = 0; first < asking->leaves.count; first = ++last) {
        while (last + 1 < asking->leaves.count && leaves[last + 1]->start == leaves[last]->end)
            last++;
        KT_TRY(replay_leaves(asking, leaves + first, leaves + last));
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
        ((uint64_t)query->to - (uint64_t)query->from) >> query->level > KT_CELL_LIMIT)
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
    free(asking.table.entries.items);
    free(asking.row.items.items);
    free((void *)asking.leaves.items);
    return error;
}

void kt_chart_query_free(struct kt_chart_query *query)
{
    kt_sheet_free(&query->sheet);
    kt_captions_free(&query->captions);
}
