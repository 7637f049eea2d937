#include "formats/vmcore/ring_lanes.h"

#include "base/writer.h"

#include <inttypes.h>

kt_error *kt_ring_lane_add_page(struct kt_ring_lane *lane, enum kt_ring_page_kind kind, uint64_t address,
                                uint32_t start, uint32_t end)
{
    KT_NEED(
        KT_PUSH(&lane->pages, (struct kt_ring_page){address, start, KT_MIN(end, KT_PAGE_SIZE_LIMIT), kind}));
    return NULL;
}

kt_error *kt_ring_lanes_add(struct kt_source *source, struct kt_ring_lane *lane)
{
    struct kt_ring_lanes *lanes = source->format_data;
    const char *buffer = source->buffers.items[source->buffers.count - 1].name;
    struct kt_ring_lane taken = *lane;
    *lane = (struct kt_ring_lane){0};
    taken.name =
        kt_arena_format(&source->arena, "CPU %d%s%.80s", taken.cpu, *buffer ? " of buffer " : "", buffer);
    if (!taken.pages.count || !taken.name || !KT_PUSH(&lanes->list, taken)) {
        free(taken.pages.items);
        return taken.pages.count ? kt_no_memory() : NULL;
    }
    KT_TRY(kt_source_add_stream(source, taken.cpu));
    return kt_source_add_lane(source, (uint64_t)taken.pages.count * taken.page_size);
}

void kt_ring_lanes_free(struct kt_ring_lanes *lanes)
{
    for (size_t i = 0; i < lanes->list.count; i++)
        free(lanes->list.items[i].pages.items);
    free(lanes->list.items);
}

kt_error *kt_ring_next_chunk(const struct kt_source *source, uint32_t lane_index, struct kt_chunk *chunk,
                             bool *found)
{
    const struct kt_ring_lanes *lanes = source->format_data;
    const struct kt_ring_lane *lane = &lanes->list.items[lane_index];
    size_t first = (size_t)KT_MIN((chunk->offset + chunk->size) / lane->page_size, lane->pages.count);
    size_t end =
        KT_MIN(first + KT_MAX(kt_chunk_size_for(lanes->list.count) / lane->page_size, 1), lane->pages.count);
    /* A loss takes the time of the event after it. */
    end += end < lane->pages.count && lane->pages.items[end - 1].kind == KT_RING_LOSS;
    *chunk = (struct kt_chunk){.offset = (uint64_t)first * lane->page_size,
                               .size = (uint64_t)(end - first) * lane->page_size};
    *found = chunk->size;
    return NULL;
}

/* Drops the records before `start`, whose times still count. NULL, or what is wrong with the page. */
static const char *trim(char *page, const struct kt_ring_page *listed, uint32_t page_size,
                        struct kt_page_layout layout)
{
    struct kt_page_header header = kt_page_header_at(page, layout);
    if (listed->kind == KT_RING_PAGE_OF_KNOWN_SIZE && header.size != listed->end)
        return "it is not as long as the kernel's list of pages says";
    if (listed->kind == KT_RING_PAGE_UNCOMMITTED)
        header.size = KT_MIN((size_t)listed->end, page_size - header.start);
    else if (!listed->start || header.size > page_size - header.start)
        return NULL;
    size_t at = 0;
    while (at < KT_MIN(listed->start, header.size)) {
        struct kt_record record = kt_record_at(page + header.start + at, header.size - at, layout.big_endian);
        header.time = kt_time_after(&record, header.time);
        at += (size_t)KT_MIN(record.size, header.size - at);
    }
    memmove(page + header.start, page + header.start + at, header.size - at);
    kt_store(page, header.time, 8, layout.big_endian);
    kt_store(page + 8, header.size - at, layout.long_size, layout.big_endian);
    return NULL;
}

static kt_error *add_gap(const struct kt_source *source, const struct kt_ring_lane *lane, uint64_t address,
                         const char *cause, struct kt_batch *batch)
{
    return kt_batch_add_damage(batch, source->input.name,
                               "%s, the page at 0x%" PRIx64 ": %s; skipped the page", lane->name, address,
                               cause);
}

static kt_error *decode_page(struct kt_source *source, const struct kt_ring_lane *lane,
                             const struct kt_ring_page *listed, struct kt_scratch *scratch,
                             struct kt_batch *batch)
{
    const struct kt_ring_lanes *lanes = source->format_data;
    if (listed->kind == KT_RING_LOSS)
        return kt_batch_add_loss(batch, KT_NO_TIME, KT_MAX((int64_t)listed->address, -1));
    if (listed->kind == KT_RING_UNLINKED)
        return kt_batch_add_damage(
            batch, source->input.name,
            "%s: the kernel's list of its pages is damaged, or not all in the dump; some are missing",
            lane->name);
    if (listed->kind == KT_RING_STALE)
        return add_gap(source, lane, listed->address,
                       "it is older than the page before it, so it was never written to memory", batch);
    struct kt_pages pages = {.start = batch->bytes.size,
                             .size = lane->page_size,
                             .page_size = lane->page_size,
                             .offset = listed->address,
                             .place = KT_PAGES_IN_MEMORY,
                             .stream_name = lane->name};
    kt_error *error = lanes->read(source, listed->address, lane->page_size, scratch, &batch->bytes);
    if (error && kt_error_cause(error) != KT_BAD_INPUT && !kt_is_shrinkage(error))
        return error;
    const char *problem = error ? kt_error_message(error)
                                : trim(batch->bytes.data + pages.start, listed, lane->page_size,
                                       kt_ftrace_layout(kt_ftrace_of(source)));
    kt_error *outcome = problem ? add_gap(source, lane, listed->address, problem, batch)
                                : kt_pages_decode(kt_ftrace_of(source), &pages, batch);
    kt_error_free(error);
    return outcome;
}

kt_error *kt_ring_decode(struct kt_source *source, uint32_t lane_index, const struct kt_chunk *chunk,
                         struct kt_scratch *scratch, struct kt_batch *batch)
{
    const struct kt_ring_lane *lane =
        &((const struct kt_ring_lanes *)source->format_data)->list.items[lane_index];
    uint64_t end = KT_MIN((chunk->offset + chunk->size) / lane->page_size, lane->pages.count);
    for (uint64_t i = chunk->offset / lane->page_size; i < end; i++) {
        size_t first = batch->count;
        KT_TRY(decode_page(source, lane, &lane->pages.items[i], scratch, batch));
        if (first && batch->count > first && lane->pages.items[i - 1].kind == KT_RING_LOSS)
            batch->time[first - 1] = batch->time[first];
    }
    return NULL;
}
