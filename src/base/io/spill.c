#include "base/io/spill.h"

#include "base/io/file.h"

#include <unistd.h>

#define PIECE_SIZE (256 * KT_KIB)
/* Each pass over the file puts one window of the result in order. */
#define SMALLEST_WINDOW (512 * KT_KIB)
#define MOST_PASSES 32

struct group {
    int32_t number;
    uint64_t first;
};

struct replay {
    struct kt_spill *spill;
    struct group *groups;
    size_t group_count;
    char *window, *piece;
    uint64_t first;
    size_t count;
};

void kt_spill_init(struct kt_spill *spill, size_t record_size)
{
    *spill = (struct kt_spill){.record_size = record_size, .fd = -1};
}

void kt_spill_free(struct kt_spill *spill)
{
    if (spill->record_size && spill->fd >= 0)
        close(spill->fd);
    kt_map_free(&spill->group_sizes);
    kt_buffer_free(&spill->newest);
}

static size_t entry_size(const struct kt_spill *spill)
{
    return sizeof(int32_t) + spill->record_size;
}

kt_error *kt_spill_add(struct kt_spill *spill, int32_t group, const void *record)
{
    if (spill->newest.size + entry_size(spill) > PIECE_SIZE) {
        if (spill->fd < 0)
            KT_TRY(kt_scratch_or_memory_file(&spill->fd));
        if (!kt_write_at(spill->fd, spill->file_size, spill->newest.data, spill->newest.size))
            return kt_fail_errno("cannot write to a temporary file (TMPDIR chooses the folder)");
        spill->file_size += spill->newest.size;
        spill->newest.size = 0;
    }
    kt_put(&spill->newest, &group, sizeof(group));
    kt_put(&spill->newest, record, spill->record_size);
    KT_NEED(!spill->newest.failed && kt_map_add(&spill->group_sizes, (uint32_t)group, 1));
    spill->count++;
    return NULL;
}

static int compare_groups(const void *a, const void *b)
{
    return KT_COMPARE(((const struct group *)a)->number, ((const struct group *)b)->number);
}

static void order_groups(struct replay *replay)
{
    const struct kt_map *sizes = &replay->spill->group_sizes;
    for (const struct kt_map_slot *slot = NULL; (slot = kt_map_next(sizes, slot));)
        replay->groups[replay->group_count++] = (struct group){(int32_t)slot->key, slot->number};
    qsort(replay->groups, replay->group_count, sizeof(*replay->groups), compare_groups);
    uint64_t first = 0;
    for (size_t i = 0; i < replay->group_count; i++) {
        uint64_t size = replay->groups[i].first;
        replay->groups[i].first = first;
        first += size;
    }
}

/* During a pass, the map holds the place of each group's next record. */
static void place_entries(struct replay *replay, struct kt_span entries)
{
    const struct kt_spill *spill = replay->spill;
    for (size_t at = 0; at < entries.size; at += entry_size(spill)) {
        struct kt_map_slot *next =
            kt_map_find(&spill->group_sizes, kt_load32(entries.data + at, KT_HOST_BIG_ENDIAN));
        uint64_t place = next ? next->number++ - replay->first : UINT64_MAX;
        if (place < replay->count)
            memcpy(replay->window + place * spill->record_size, entries.data + at + sizeof(int32_t),
                   spill->record_size);
    }
}

static kt_error *fill_window(struct replay *replay)
{
    struct kt_spill *spill = replay->spill;
    for (size_t i = 0; i < replay->group_count; i++)
        kt_map_probe(&spill->group_sizes, (uint32_t)replay->groups[i].number)->number =
            replay->groups[i].first;
    size_t step = PIECE_SIZE / entry_size(spill) * entry_size(spill);
    for (uint64_t done = 0; done < spill->file_size; done += step) {
        if (!kt_read_exactly(spill->fd, done, replay->piece, step))
            return kt_fail_errno("cannot read a temporary file");
        place_entries(replay, (struct kt_span){replay->piece, step});
    }
    place_entries(replay, kt_buffer_since(&spill->newest, 0));
    return NULL;
}

static kt_error *replay_windows(struct replay *replay, size_t capacity, kt_spill_sink *sink, void *data)
{
    KT_NEED(replay->groups && replay->window && replay->piece);
    order_groups(replay);
    for (; replay->first < replay->spill->count; replay->first += replay->count) {
        replay->count = (size_t)KT_MIN(capacity, replay->spill->count - replay->first);
        KT_TRY(fill_window(replay));
        KT_TRY(sink(replay->window, replay->count, data));
    }
    return NULL;
}

kt_error *kt_spill_replay(struct kt_spill *spill, kt_spill_sink *sink, void *data)
{
    size_t capacity = (size_t)KT_MAX(SMALLEST_WINDOW / spill->record_size, spill->count / MOST_PASSES + 1);
    struct replay replay = {.spill = spill,
                            .groups = calloc(spill->group_sizes.count + 1, sizeof(*replay.groups)),
                            .window = calloc(capacity, spill->record_size),
                            .piece = malloc(PIECE_SIZE)};
    kt_error *error = replay_windows(&replay, capacity, sink, data);
    /* Leave the sizes as they were, for another replay. */
    for (size_t i = 0; i < replay.group_count; i++)
        kt_map_probe(&spill->group_sizes, (uint32_t)replay.groups[i].number)->number =
            (i + 1 < replay.group_count ? replay.groups[i + 1].first : spill->count) - replay.groups[i].first;
    free(replay.groups);
    free(replay.window);
    free(replay.piece);
    return error;
}
