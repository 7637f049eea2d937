#include "base/io/spill.h"

#include "base/io/file.h"

#include <unistd.h>

#define PIECE_SIZE (256 * KT_KIB)
/* Each pass over the file puts one window of the result in order. */
#define SMALLEST_WINDOW (512 * KT_KIB)
#define MOST_PASSES 32

struct group {
    uint32_t size, next; /* during a pass, `next` is the place of its next record */
};

struct replay {
    struct kt_spill *spill;
    int32_t *pages; /* the first group of each page of the table, in order */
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
    kt_pid_table_free(&spill->groups);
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
    struct group *own = kt_pid_table_at(&spill->groups, group, sizeof(*own));
    KT_NEED(!spill->newest.failed && own && spill->count < UINT32_MAX);
    own->size++;
    spill->count++;
    return NULL;
}

static int compare_groups(const void *a, const void *b)
{
    return KT_COMPARE(*(const int32_t *)a, *(const int32_t *)b);
}

static void order_groups(struct replay *replay)
{
    const struct kt_map *pages = &replay->spill->groups.pages;
    size_t count = 0;
    for (const struct kt_map_slot *slot = NULL; (slot = kt_map_next(pages, slot));)
        replay->pages[count++] = (int32_t)(slot->key * KT_PIDS_PER_PAGE);
    qsort(replay->pages, count, sizeof(*replay->pages), compare_groups);
}

static void rewind_groups(struct replay *replay)
{
    uint32_t first = 0;
    for (size_t i = 0; i < replay->spill->groups.pages.count; i++) {
        struct group *page = kt_pid_table_find(&replay->spill->groups, replay->pages[i], sizeof(*page));
        for (size_t at = 0; page && at < KT_PIDS_PER_PAGE; first += page[at++].size)
            page[at].next = first;
    }
}

static void place_entries(struct replay *replay, struct kt_span entries)
{
    const struct kt_spill *spill = replay->spill;
    for (size_t at = 0; at < entries.size; at += entry_size(spill)) {
        struct group *group = kt_pid_table_find(
            &spill->groups, (int32_t)kt_load32(entries.data + at, KT_HOST_BIG_ENDIAN), sizeof(*group));
        uint64_t place = group ? group->next++ - replay->first : UINT64_MAX;
        if (place < replay->count)
            memcpy(replay->window + place * spill->record_size, entries.data + at + sizeof(int32_t),
                   spill->record_size);
    }
}

static kt_error *fill_window(struct replay *replay)
{
    struct kt_spill *spill = replay->spill;
    rewind_groups(replay);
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
    KT_NEED(replay->pages && replay->window && replay->piece);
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
                            .pages = calloc(spill->groups.pages.count + 1, sizeof(*replay.pages)),
                            .window = calloc(capacity, spill->record_size),
                            .piece = malloc(PIECE_SIZE)};
    kt_error *error = replay_windows(&replay, capacity, sink, data);
    free(replay.pages);
    free(replay.window);
    free(replay.piece);
    return error;
}
