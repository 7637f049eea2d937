#include "viewer/chart/tile_file.h"

#include "base/checksum.h"
#include "base/writer.h"

#include <unistd.h>

/* Raise this when the layout changes, or the spans that events make. */
#define MAGIC "kestrace chart 2"
#define LONGEST_ITEM 80

struct header {
    char magic[16];
    uint64_t identity, tail_at, tile_count, track_count, delay_count, events;
    int64_t first, last;
    uint32_t unused, check; /* of the above, and of the tail */
};

static uint64_t handle_number(struct kt_span *rest)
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
        else if (item->count > 1)
            at = kt_write_varint(kt_write_varint(at, item->busy), item->longest);
        at = kt_write_varint(kt_write_varint(at, (uint32_t)item->pid + 1), item->name);
    }
    kt_buffer_commit(out, at);
}

static struct kt_item handle_item(struct kt_span *rest, uint64_t key, int64_t before)
{
    struct kt_item item = {.start = kt_wrapping_add(before, (int64_t)handle_number(rest))};
    item.end = kt_wrapping_add(item.start, (int64_t)handle_number(rest));
    item.count = handle_number(rest);
    if (has_only_counts(key))
        return item;
    item.busy = item.longest = kt_item_length(&item);
    if (kt_key_is_counter(key)) {
        item.busy = __builtin_bswap64(handle_number(rest));
        item.longest = __builtin_bswap64(handle_number(rest));
    } else if (item.count > 1) {
        item.busy = handle_number(rest);
        item.longest = handle_number(rest);
    }
    item.pid = (int32_t)(handle_number(rest) - 1);
    item.name = (uint32_t)handle_number(rest);
    return item;
}

static kt_error *append(struct kt_chart *chart, struct kt_buffer *bytes)
{
    kt_error *error = bytes->failed ? kt_no_memory() : NULL;
    if (!error && !kt_write_or_move(chart->fd, chart->size, bytes->data, bytes->size))
        error = kt_fail_errno("cannot write the timeline's summaries");
    chart->size += bytes->size;
    kt_buffer_free(bytes);
    return error;
}

static uint32_t check_of(const struct kt_buffer *bytes, size_t start, uint64_t offset)
{
    struct kt_span piece = kt_buffer_since(bytes, start);
    return kt_checksum((uint32_t)offset, piece.data, piece.size);
}

kt_error *kt_tile_write(struct kt_chart *chart, const struct kt_sheet *sheet, struct kt_tile_table *table,
                        struct kt_tile *tile)
{
    struct kt_buffer bytes = {0};
    for (size_t i = 0; i < sheet->rows.count; i++) {
        const struct kt_sheet_row *row = sheet->rows.items[i];
        size_t start = bytes.size;
        if (!row->items.count)
            continue;
        put_items(&bytes, row->key, row->crossing.items, row->crossing.count);
        put_items(&bytes, row->key, row->items.items, row->items.count);
        uint64_t offset = chart->size + start;
        bytes.failed |=
            !KT_PUSH(&table->entries, (struct kt_tile_entry){row->key, offset, (uint32_t)(bytes.size - start),
                                                             check_of(&bytes, start, offset)});
    }
    size_t start = bytes.size;
    kt_put(&bytes, table->entries.items, table->entries.count * sizeof(struct kt_tile_entry));
    tile->offset = chart->size + start;
    tile->table_size = (uint32_t)(bytes.size - start);
    tile->check = check_of(&bytes, start, tile->offset);
    tile->level = sheet->level;
    return append(chart, &bytes);
}

static kt_error *read_checked(const struct kt_chart *chart, uint64_t offset, void *to, size_t size,
                              uint32_t check)
{
    size_t got;
    if (!kt_read_at(chart->fd, offset, to, size, &got))
        return kt_fail_errno("cannot read the timeline's summaries");
    if (got == size && kt_checksum((uint32_t)offset, to, size) == check)
        return NULL;
    if (chart->path)
        unlink(chart->path);
    return kt_fail(KT_SYSTEM,
                   "the timeline's summaries in the cache folder were damaged; start the viewer again");
}

kt_error *kt_tile_read_table(const struct kt_chart *chart, const struct kt_tile *tile,
                             struct kt_tile_table *table)
{
    table->entries.count = 0;
    KT_NEED(KT_RESERVE(&table->entries, tile->table_size / sizeof(struct kt_tile_entry) + 1));
    KT_TRY(read_checked(chart, tile->offset, table->entries.items, tile->table_size, tile->check));
    table->entries.count = tile->table_size / sizeof(struct kt_tile_entry);
    return NULL;
}

static kt_error *handle_items(struct kt_span *rest, uint64_t key, struct kt_sheet_row *row)
{
    int64_t before = 0;
    row->items.count = 0;
    for (uint64_t left = handle_number(rest); left && rest->size;
         left--, before = row->items.items[row->items.count - 1].end)
        KT_NEED(KT_PUSH(&row->items, handle_item(rest, key, before)));
    return NULL;
}

kt_error *kt_tile_read_row(const struct kt_chart *chart, const struct kt_tile_entry *entry,
                           bool only_crossing, struct kt_sheet_row *row)
{
    char *bytes = malloc(entry->size);
    KT_NEED(bytes);
    struct kt_span rest = {bytes, entry->size};
    kt_error *error = read_checked(chart, entry->offset, bytes, entry->size, entry->check);
    if (!error)
        error = handle_items(&rest, entry->key, row);
    if (!error && !only_crossing)
        error = handle_items(&rest, entry->key, row);
    free(bytes);
    return error;
}

void kt_chart_file_rewind(struct kt_chart *chart)
{
    chart->size = sizeof(struct header);
}

static uint32_t header_check(const struct header *header, struct kt_span tail)
{
    return kt_checksum(kt_checksum(0, header, offsetof(struct header, check)), tail.data, tail.size);
}

kt_error *kt_chart_file_finish(struct kt_chart *chart, uint64_t identity)
{
    struct header header = {.identity = identity,
                            .tail_at = chart->size,
                            .tile_count = chart->tiles.count,
                            .track_count = chart->tracks.count,
                            .delay_count = chart->delays.count,
                            .events = chart->events,
                            .first = chart->first,
                            .last = chart->last};
    struct kt_buffer tail = {0};
    memcpy(header.magic, MAGIC, sizeof(header.magic));
    kt_put(&tail, chart->tiles.items, chart->tiles.count * sizeof(struct kt_tile));
    kt_put(&tail, chart->tracks.items, chart->tracks.count * sizeof(struct kt_chart_track));
    kt_put(&tail, chart->delays.items, chart->delays.count * sizeof(struct kt_worst_delay));
    for (size_t i = 0; i < chart->captions.texts.count; i++)
        kt_put_with_nul(&tail, chart->captions.texts.items[i]);
    header.check = header_check(&header, kt_buffer_since(&tail, 0));
    KT_TRY(append(chart, &tail));
    /* Writing over an attempt that was given up may have left its end. */
    if (ftruncate(chart->fd, (off_t)chart->size) != 0 ||
        !kt_write_or_move(chart->fd, 0, &header, sizeof(header)))
        return kt_fail_errno("cannot write the timeline's summaries");
    return NULL;
}

static bool handle_array(struct kt_span *rest, void *items, size_t *capacity, size_t item_size,
                         uint64_t count)
{
    if (count > rest->size / item_size || !kt_grow(items, capacity, (size_t)count + 1, item_size))
        return false;
    memcpy(*(void **)items, rest->data, (size_t)count * item_size);
    *rest = kt_span_from(*rest, (size_t)count * item_size);
    return true;
}

#define TAKE_VECTOR(rest, vector, wanted)                                                       \
    (handle_array(rest, &(vector)->items, &(vector)->capacity, KT_ITEM_SIZE(vector), wanted) && \
     ((vector)->count = (size_t)(wanted), true))

static bool handle_tail(struct kt_chart *chart, const struct header *header, struct kt_span rest)
{
    if (header_check(header, rest) != header->check ||
        !TAKE_VECTOR(&rest, &chart->tiles, header->tile_count) ||
        !TAKE_VECTOR(&rest, &chart->tracks, header->track_count) ||
        !TAKE_VECTOR(&rest, &chart->delays, header->delay_count))
        return false;
    chart->events = header->events;
    chart->first = header->first;
    chart->last = header->last;
    kt_error *error = NULL;
    while (!error && rest.size)
        error = kt_caption_find(&chart->captions, kt_span_cut(&rest, '\0'), false, &(uint32_t){0});
    kt_error_free(error);
    return !error;
}

bool kt_chart_file_load(struct kt_chart *chart, uint64_t identity)
{
    struct header header;
    struct stat status;
    struct kt_buffer tail = {0};
    size_t got;
    int fd = kt_open_own(chart->path);
    if (fd < 0)
        return false;
    bool is_sound = fstat(fd, &status) == 0 && kt_read_at(fd, 0, &header, sizeof(header), &got) &&
                    got == sizeof(header) && memcmp(header.magic, MAGIC, sizeof(header.magic)) == 0 &&
                    header.identity == identity;
    if (is_sound) {
        struct kt_file file = {.path = chart->path, .size = (uint64_t)status.st_size, .fd = fd};
        kt_error *error = kt_file_read(&file, header.tail_at, 256 * KT_MIB, &tail);
        is_sound = !error && handle_tail(chart, &header, kt_buffer_since(&tail, 0));
        kt_error_free(error);
    }
    kt_buffer_free(&tail);
    /* Its time of change tells the cache when it was last of use. */
    if (is_sound)
        futimens(chart->fd = fd, NULL);
    else
        close(fd);
    return is_sound;
}
