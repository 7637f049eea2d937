/* Which pieces of which segments make up each CPU's data. */
#include "base/io/file.h"
#include "formats/ftrace/last_boot.h"
#include "formats/journal/segments.h"

#include <errno.h>

#define HELD_LIMIT (256 * KT_KIB)

kt_error *kt_segments_buffer(struct kt_segments *all, const struct kt_journal_buffer *info, uint32_t *number)
{
    for (*number = 0; *number < all->buffers.count; ++*number)
        if (strcmp(all->buffers.items[*number].name, info->name) == 0)
            return NULL;
    if (*number > KT_JOURNAL_BUFFER_LIMIT)
        return kt_fail(KT_BAD_INPUT, "it has more than %d buffers", KT_JOURNAL_BUFFER_LIMIT);
    struct kt_arena *arena = &all->source->arena;
    struct kt_journal_buffer buffer = {.name = kt_arena_text(arena, kt_span_of(info->name)),
                                       .clock = kt_arena_text(arena, kt_span_of(info->clock))};
    KT_NEED(!info->last_boot || (buffer.last_boot = kt_arena_text(arena, kt_span_of(info->last_boot))));
    KT_NEED(buffer.name && buffer.clock && KT_PUSH(&all->buffers, buffer));
    return kt_scope_copy(&all->buffers.items[*number].scope, &info->scope);
}

static kt_error *append(struct kt_segments *all, struct kt_segment_lane *lane, const struct kt_piece *piece)
{
    lane->count++;
    return kt_spill_add(&all->spill, (int32_t)lane->stream, piece);
}

/* Breaks with none of a CPU's data between them are one gap to it. */
static kt_error *catch_up(struct kt_segments *all, struct kt_segment_lane *lane)
{
    bool is_behind = lane->breaks < all->breaks;
    lane->breaks = all->breaks;
    return is_behind ? append(all, lane, &all->last_break) : NULL;
}

kt_error *kt_segments_add_piece(struct kt_segments *all, uint32_t buffer, uint32_t cpu, struct kt_piece piece)
{
    uint32_t stream = buffer << 16 | cpu;
    struct kt_map_slot *slot = kt_map_insert(&all->lane_of_stream, stream);
    KT_NEED(slot);
    if (!slot->number) {
        KT_NEED(KT_PUSH(&all->lanes, (struct kt_segment_lane){.stream = stream, .breaks = all->breaks}));
        slot->number = all->lanes.count;
    }
    struct kt_segment_lane *lane = &all->lanes.items[slot->number - 1];
    lane->size += piece.size;
    KT_TRY(catch_up(all, lane));
    return append(all, lane, &piece);
}

void kt_segments_break(struct kt_segments *all, struct kt_piece piece)
{
    all->breaks++;
    all->last_break = piece;
}

static kt_error *store_pieces(void *pieces, size_t count, void *data)
{
    struct kt_segments *all = data;
    size_t size = count * sizeof(struct kt_piece);
    if (all->catalogue_fd < 0)
        kt_put(&all->held, pieces, size);
    else if (!kt_write_at(all->catalogue_fd, all->catalogue_size, pieces, size))
        return kt_fail_errno("cannot write to a temporary file (TMPDIR chooses the folder)");
    all->catalogue_size += size;
    KT_NEED(!all->held.failed);
    return NULL;
}

static int compare_lanes(const void *a, const void *b)
{
    return KT_COMPARE(((const struct kt_segment_lane *)a)->stream,
                      ((const struct kt_segment_lane *)b)->stream);
}

/* Gives each lane its place in the catalogue, and leaves those of other boots to the sources of those. */
static kt_error *choose_lanes(struct kt_segments *all)
{
    struct kt_ftrace *ftrace = kt_ftrace_of(all->source);
    struct kt_boots boots = {0};
    uint64_t first = 0;
    size_t kept = 0;
    for (size_t i = 0; i < all->lanes.count; i++)
        KT_TRY(kt_boots_note(&boots, all->buffers.items[all->lanes.items[i].stream >> 16].last_boot));
    kt_boots_choose(&boots, ftrace);
    for (size_t i = 0; i < all->lanes.count; i++) {
        struct kt_segment_lane lane = all->lanes.items[i];
        lane.first = first;
        first += lane.count;
        if (kt_boots_include(ftrace, all->buffers.items[lane.stream >> 16].last_boot, true))
            all->lanes.items[kept++] = lane;
    }
    all->lanes.count = kept;
    return NULL;
}

static kt_error *add_lanes(struct kt_segments *all)
{
    struct kt_source *source = all->source;
    size_t next = 0;
    for (uint32_t i = 0; i < all->buffers.count; i++) {
        struct kt_span name = kt_span_of(all->buffers.items[i].name),
                       clock = kt_span_of(all->buffers.items[i].clock);
        KT_TRY(kt_source_add_buffer(source, name, clock, kt_ftrace_clock_counts_ticks(clock)));
        source->buffers.items[i].cpus = all->cpu_count;
        KT_TRY(kt_scope_copy(&source->scopes.items[i], &all->buffers.items[i].scope));
        for (; next < all->lanes.count && all->lanes.items[next].stream >> 16 == i; next++) {
            const struct kt_segment_lane *lane = &all->lanes.items[next];
            KT_TRY(kt_source_add_stream(source, (int32_t)(lane->stream & UINT16_MAX)));
            KT_TRY(kt_source_add_lane(source, lane->size));
        }
    }
    return NULL;
}

kt_error *kt_segments_settle(struct kt_segments *all)
{
    for (size_t i = 0; i < all->lanes.count; i++)
        KT_TRY(catch_up(all, &all->lanes.items[i]));
    if (all->spill.count * sizeof(struct kt_piece) > HELD_LIMIT)
        KT_TRY(kt_scratch_or_memory_file(&all->catalogue_fd));
    KT_TRY(kt_spill_replay(&all->spill, store_pieces, all));
    KT_SORT(&all->lanes, compare_lanes);
    KT_TRY(choose_lanes(all));
    all->chunk_size = kt_chunk_size_for(all->lanes.count);
    return add_lanes(all);
}

kt_error *kt_segments_read_pieces(const struct kt_segments *all, uint64_t first, size_t count,
                                  struct kt_piece *pieces)
{
    uint64_t total = all->catalogue_size / sizeof(*pieces);
    size_t size = count * sizeof(*pieces);
    errno = EIO;
    if (first >= total || count > total - first)
        return kt_fail_errno("%s: it does not match its index", all->source->input.name);
    if (all->catalogue_fd < 0)
        memcpy(pieces, all->held.data + first * sizeof(*pieces), size);
    else if (!kt_read_exactly(all->catalogue_fd, first * sizeof(*pieces), pieces, size))
        return kt_fail_errno("cannot read a temporary file");
    return NULL;
}
