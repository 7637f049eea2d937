#include "viewer/chart/tile_file.h"

#include "base/cache/folder.h"
#include "base/writer.h"

#include <unistd.h>

/* Raise this when the layout changes, or the spans that events make. */
#define MAGIC "kestrace chart 4"
#define LONGEST_ITEM 80
/* A query reads whole pieces, but each costs some system calls. */
#define PIECE_SIZE (24 * KT_KIB)

/* Applies a macro to each of the chart's lists that the root holds. */
#define FOR_EACH_LIST(DO) DO(tiles) DO(tracks) DO(named) DO(delays) DO(samples) DO(tasks) DO(gaps) DO(scopes)

static uint64_t read_number(struct kt_span *rest)
{
    uint64_t value = 0;
    for (unsigned shift = 0; rest->size && shift < 64; shift += 7) {
        uint8_t byte = (uint8_t)*rest->data++;
        rest->size--;
        value |= (uint64_t)(byte & 127) << shift;
        if (byte < 128)
            break;
    }
    return value;
}

static bool has_only_counts(uint64_t key)
{
    return kt_key_kind(key) == KT_CHART_EVENTS || kt_key_kind(key) == KT_CHART_ACTIVITY;
}

static void put_items(struct kt_buffer *out, uint64_t key, const struct kt_item *items, size_t count)
{
    char *at = kt_buffer_reserve(out, (count + 1) * LONGEST_ITEM);
    if (!at)
        return;
    at = kt_write_varint(at, count);
    uint64_t before = 0;
    for (const struct kt_item *item = items; item < items + count; before = (uint64_t)item++->end) {
        at = kt_write_varint(at, (uint64_t)item->start - before);
        at = kt_write_varint(kt_write_varint(at, kt_item_length(item)), item->count);
        if (has_only_counts(key))
            continue;
        /* The low bytes of a round floating-point number are zeros. */
        if (kt_key_is_counter(key))
            at = kt_write_varint(kt_write_varint(at, __builtin_bswap64(item->busy)),
                                 __builtin_bswap64(item->longest));
        else if (item->count > 1 || kt_key_kind(key) == KT_CHART_CALLS)
            at = kt_write_varint(kt_write_varint(at, item->busy), item->longest);
        at = kt_write_varint(kt_write_varint(at, (uint32_t)item->pid + 1),
                             (uint64_t)item->name << 2 | item->outcome);
    }
    kt_buffer_commit(out, at);
}

static struct kt_item read_item(struct kt_span *rest, uint64_t key, int64_t before)
{
    struct kt_item item = {.start = kt_wrapping_add(before, (int64_t)read_number(rest))};
    item.end = kt_wrapping_add(item.start, (int64_t)read_number(rest));
    item.count = read_number(rest);
    if (has_only_counts(key))
        return item;
    item.busy = item.longest = kt_item_length(&item);
    if (kt_key_is_counter(key)) {
        item.busy = __builtin_bswap64(read_number(rest));
        item.longest = __builtin_bswap64(read_number(rest));
    } else if (item.count > 1 || kt_key_kind(key) == KT_CHART_CALLS) {
        item.busy = read_number(rest);
        item.longest = read_number(rest);
    }
    item.pid = (int32_t)(read_number(rest) - 1);
    uint64_t name = read_number(rest);
    item.name = (uint32_t)(name >> 2);
    item.outcome = name & 3;
    return item;
}

struct writing {
    struct kt_buffer bytes;
    KT_VECTOR(struct kt_tile_entry) entries;
    size_t placed; /* how many of those know their piece */
};

static kt_error *append_rows(struct kt_chart *chart, struct writing *writing)
{
    struct kt_cache_piece piece;
    KT_NEED(!writing->bytes.failed);
    KT_TRY(kt_cache_append(&chart->file, kt_buffer_since(&writing->bytes, 0), &piece));
    while (writing->placed < writing->entries.count)
        writing->entries.items[writing->placed++].piece = piece;
    writing->bytes.size = 0;
    return NULL;
}

static kt_error *write_rows(struct kt_chart *chart, const struct kt_sheet *sheet, struct writing *writing)
{
    KT_NEED(KT_RESERVE(&writing->entries, sheet->rows.count + 1));
    for (size_t i = 0; i < sheet->rows.count; i++) {
        const struct kt_sheet_row *row = sheet->rows.items[i];
        if (!row->items.count)
            continue;
        writing->entries.items[writing->entries.count++] =
            (struct kt_tile_entry){row->key, {0}, writing->bytes.size};
        put_items(&writing->bytes, row->key, row->crossing.items, row->crossing.count);
        put_items(&writing->bytes, row->key, row->items.items, row->items.count);
        KT_TRY(writing->bytes.size >= PIECE_SIZE ? append_rows(chart, writing) : NULL);
    }
    return writing->placed < writing->entries.count ? append_rows(chart, writing) : NULL;
}

kt_error *kt_tile_write(struct kt_chart *chart, const struct kt_sheet *sheet, struct kt_tile *tile)
{
    struct writing writing = {0};
    kt_error *error = write_rows(chart, sheet, &writing);
    struct kt_span table = {(const char *)writing.entries.items,
                            writing.entries.count * sizeof(struct kt_tile_entry)};
    error = error ?: kt_cache_append(&chart->file, table, &tile->table);
    tile->level = sheet->level;
    kt_buffer_free(&writing.bytes);
    free(writing.entries.items);
    return error;
}

static kt_error *read_piece(const struct kt_chart *chart, struct kt_cache_piece piece, struct kt_buffer *to)
{
    if (kt_cache_read(&chart->file, piece, to))
        return NULL;
    KT_NEED(!to->failed);
    char *path = chart->key.is_unknowable
                     ? NULL
                     : kt_cache_path_of(chart->subject->trace->cache_folder, chart->key.place);
    if (path)
        unlink(path);
    free(path);
    return kt_fail(KT_SYSTEM,
                   "the timeline's summaries in the cache folder were damaged; start the viewer again");
}

kt_error *kt_tile_read_table(const struct kt_chart *chart, const struct kt_tile *tile,
                             struct kt_tile_reader *reader, const struct kt_tile_entry **entries,
                             size_t *count)
{
    KT_TRY(read_piece(chart, tile->table, &reader->table));
    *entries = (const struct kt_tile_entry *)reader->table.data;
    *count = reader->table.size / sizeof(**entries);
    return NULL;
}

static kt_error *read_items(struct kt_span *rest, uint64_t key, struct kt_sheet_row *row)
{
    int64_t before = 0;
    row->items.count = 0;
    for (uint64_t left = read_number(rest); left && rest->size;
         left--, before = row->items.items[row->items.count - 1].end)
        KT_NEED(KT_PUSH(&row->items, read_item(rest, key, before)));
    return NULL;
}

kt_error *kt_tile_read_row(const struct kt_chart *chart, const struct kt_tile_entry *entry,
                           struct kt_tile_reader *reader, bool only_crossing, struct kt_sheet_row *row)
{
    KT_TRY(reader->offset != entry->piece.offset ? read_piece(chart, entry->piece, &reader->bytes) : NULL);
    reader->offset = entry->piece.offset;
    struct kt_span rest = kt_buffer_since(&reader->bytes, (size_t)KT_MIN(entry->at, reader->bytes.size));
    KT_TRY(read_items(&rest, entry->key, row));
    return only_crossing ? NULL : read_items(&rest, entry->key, row);
}

/* A chart of requested tracks is not kept. */
static void make_key(struct kt_chart *chart, uint64_t tile_events)
{
    const kt_trace *trace = chart->subject->trace;
    kt_cache_key_add(&chart->key, MAGIC, sizeof(MAGIC));
    kt_put(&chart->key.bytes, &tile_events, sizeof(tile_events));
    chart->key.is_unknowable = chart->request_count;
    for (const struct kt_source *source = trace->sources; source < trace->sources + trace->source_count;
         source++) {
        const uint64_t shape[] = {(uint64_t)source->time_offset, source->lanes.count, source->streams.count,
                                  source->type_count,
                                  chart->subject->machines.of_source[source->index]->index};
        kt_cache_key_add_input(&chart->key, &source->input);
        kt_put(&chart->key.bytes, shape, sizeof(shape));
        chart->key.is_unknowable |= !!source->pid_hooks;
    }
}

kt_error *kt_chart_file_begin(struct kt_chart *chart)
{
    kt_cache_close(&chart->file);
    return kt_cache_begin(&chart->file, chart->subject->trace->cache_folder, &chart->key, true);
}

static void put_list(struct kt_buffer *root, const void *items, uint64_t count, size_t item_size)
{
    kt_put(root, &count, sizeof(count));
    if (count)
        kt_put(root, items, (size_t)count * item_size);
}

kt_error *kt_chart_file_finish(struct kt_chart *chart)
{
    struct kt_buffer root = {0};
    /* One tile is made again faster than it is found. */
    if (chart->tiles.count < 2)
        return NULL;
    kt_put(&root, &chart->totals, sizeof(chart->totals));
#define PUT(list) put_list(&root, chart->list.items, chart->list.count, KT_ITEM_SIZE(&chart->list));
    FOR_EACH_LIST(PUT)
    for (size_t i = 0; i < chart->captions.texts.count; i++)
        kt_put_with_nul(&root, chart->captions.texts.items[i]);
    kt_error *error = root.failed ? kt_no_memory() : kt_cache_finish(&chart->file, kt_buffer_since(&root, 0));
    kt_buffer_free(&root);
    if (!error)
        kt_error_free(kt_trace_publish(chart->subject->trace, &chart->file));
    return error;
}

static bool read_bytes(struct kt_span *rest, void *to, size_t size)
{
    if (size > rest->size)
        return false;
    memcpy(to, rest->data, size);
    *rest = kt_span_from(*rest, size);
    return true;
}

static bool read_list(struct kt_span *rest, void *items, size_t *count, size_t *capacity, size_t item_size)
{
    uint64_t wanted;
    if (!read_bytes(rest, &wanted, sizeof(wanted)) || wanted > rest->size / item_size ||
        !kt_grow(items, capacity, (size_t)wanted + 1, item_size))
        return false;
    *count = (size_t)wanted;
    return read_bytes(rest, *(void **)items, *count * item_size);
}

static bool read_root(struct kt_chart *chart, struct kt_span rest)
{
    bool is_sound = read_bytes(&rest, &chart->totals, sizeof(chart->totals));
#define READ(list)                                                                                         \
    is_sound = is_sound && read_list(&rest, &chart->list.items, &chart->list.count, &chart->list.capacity, \
                                     KT_ITEM_SIZE(&chart->list));
    FOR_EACH_LIST(READ)
    kt_error *error = NULL;
    while (is_sound && !error && rest.size)
        error = kt_caption_find(&chart->captions, kt_span_cut(&rest, '\0'), false, &(uint32_t){0});
    kt_error_free(error);
    return is_sound && !error;
}

bool kt_chart_file_load(struct kt_chart *chart, uint64_t tile_events)
{
    struct kt_buffer root = {0};
    make_key(chart, tile_events);
    bool is_sound = kt_cache_open(&chart->file, chart->subject->trace->cache_folder, &chart->key, &root) &&
                    read_root(chart, kt_buffer_since(&root, 0));
    kt_buffer_free(&root);
    return is_sound;
}
