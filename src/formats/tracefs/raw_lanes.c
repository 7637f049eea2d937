#include "formats/tracefs/raw_lanes.h"

#include <inttypes.h>
#include <stdio.h>

#define SMALLEST_KERNEL_PAGE 4096

kt_error *kt_raw_lanes_create(struct kt_source *source, size_t size)
{
    struct kt_raw_lanes *lanes = source->format_data = calloc(1, size);
    KT_NEED(lanes);
    lanes->input = kt_input_as_file(&source->input);
    return NULL;
}

static kt_error *peek(struct kt_file_range data, uint64_t at, struct kt_buffer *to)
{
    to->size = 0;
    return kt_file_read(data.file, data.offset + at, KT_MIN(data.size - at, KT_INPUT_START_SIZE), to);
}

kt_error *kt_raw_guess_layout(struct kt_file_range data, struct kt_page_layout *layout, unsigned *sense)
{
    struct kt_buffer start = {0};
    kt_error *error = peek(data, 0, &start);
    *sense = kt_guess_page_layout(kt_buffer_since(&start, 0), layout);
    kt_buffer_free(&start);
    return error;
}

/* The least size that holds the first page, and after which another starts. If none does, the least. */
static kt_error *guess_page_size(struct kt_file_range data, struct kt_page_layout layout,
                                 struct kt_buffer *bytes, uint32_t *size)
{
    KT_TRY(peek(data, 0, bytes));
    *size = SMALLEST_KERNEL_PAGE;
    if (!kt_may_be_page(kt_buffer_since(bytes, 0), layout))
        return NULL;
    struct kt_page_header first = kt_page_header_at(bytes->data, layout);
    while (*size < first.start + first.size)
        *size *= 2;
    for (uint32_t tried = *size; tried <= KT_MIN(data.size, KT_PAGE_SIZE_LIMIT); tried *= 2) {
        KT_TRY(peek(data, tried, bytes));
        /* What lies in the unused part of a page is left from earlier. */
        if (tried == data.size || (kt_may_be_page(kt_buffer_since(bytes, 0), layout) &&
                                   kt_page_header_at(bytes->data, layout).time >= first.time)) {
            *size = tried;
            break;
        }
    }
    return NULL;
}

kt_error *kt_raw_lanes_add(struct kt_source *source, int32_t cpu, struct kt_file_range data,
                           uint32_t page_size)
{
    struct kt_raw_lanes *lanes = source->format_data;
    const char *buffer = source->buffers.items[source->buffers.count - 1].name;
    char name[128];
    snprintf(name, sizeof(name), "CPU %d%s%.80s", cpu, *buffer ? " of buffer " : "", buffer);
    if (cpu >= KT_LANE_LIMIT)
        return kt_fail(KT_BAD_INPUT, "%s is past the limit of %d CPUs", name, KT_LANE_LIMIT);
    struct kt_raw_lane lane = {data, page_size, kt_arena_text(&source->arena, kt_span_of(name))};
    if (!page_size) {
        struct kt_buffer bytes = {0};
        kt_error *error =
            guess_page_size(data, kt_ftrace_layout(kt_ftrace_of(source)), &bytes, &lane.page_size);
        kt_buffer_free(&bytes);
        KT_TRY(error);
    }
    KT_NEED(lane.name && KT_PUSH(&lanes->list, lane));
    KT_TRY(kt_source_add_stream(source, cpu));
    return kt_source_add_lane(source, data.size);
}

int32_t kt_cpu_in_path(struct kt_span path)
{
    int32_t cpu = -1;
    for (uint64_t number; (path = kt_span_after(path, "cpu")).data;)
        if (kt_span_parse_digits(&path, 10, &number))
            cpu = (int32_t)KT_MIN(number, INT32_MAX);
    return cpu;
}

kt_error *kt_raw_next_chunk(const struct kt_source *source, uint32_t lane_index, struct kt_chunk *chunk,
                            bool *found)
{
    const struct kt_raw_lanes *lanes = source->format_data;
    const struct kt_raw_lane *lane = &lanes->list.items[lane_index];
    size_t most = kt_chunk_size_for(lanes->list.count);
    chunk->offset += chunk->size;
    chunk->size = KT_MIN(lane->data.size - chunk->offset, KT_MAX(most, lane->page_size));
    *found = chunk->size;
    return NULL;
}

/* A last page may lack its unused part, and nothing is lost by that. */
static bool ends_within_data(const struct kt_source *source, const struct kt_raw_lane *lane,
                             struct kt_span bytes)
{
    struct kt_page_layout layout = kt_ftrace_layout(kt_ftrace_of(source));
    size_t rest = bytes.size % lane->page_size;
    if (rest < kt_page_header_size(layout))
        return rest;
    struct kt_page_header header = kt_page_header_at(bytes.data + bytes.size - rest, layout);
    return header.start + header.size > rest;
}

kt_error *kt_raw_decode(struct kt_source *source, uint32_t lane_index, const struct kt_chunk *chunk,
                        struct kt_scratch *scratch, struct kt_batch *batch)
{
    (void)scratch;
    const struct kt_raw_lane *lane =
        &((const struct kt_raw_lanes *)source->format_data)->list.items[lane_index];
    uint64_t offset = lane->data.offset + chunk->offset;
    kt_error *shortfall = kt_file_read(lane->data.file, offset, chunk->size, &batch->bytes);
    struct kt_pages pages = {
        .size = batch->bytes.size, .page_size = lane->page_size, .offset = offset, .stream_name = lane->name};
    kt_error *error = kt_either_error(kt_pages_decode(kt_ftrace_of(source), &pages, batch), shortfall);
    if (error)
        return kt_batch_add_shrinkage(batch, source->input.name, error);
    if (pages.size == chunk->size && !ends_within_data(source, lane, kt_buffer_since(&batch->bytes, 0)))
        return NULL;
    /* After the chunk in which an archive ends, the rest of the lane has nothing to add. */
    if (!pages.size && chunk->offset && offset > lane->data.file->size)
        return NULL;
    return kt_batch_add_damage(batch, source->input.name, "%s, at byte %" PRIu64 ": the pages are cut short",
                               lane->name, offset + pages.size);
}

void kt_raw_close(struct kt_source *source)
{
    struct kt_raw_lanes *lanes = source->format_data;
    kt_ftrace_free(kt_ftrace_of(source));
    if (lanes)
        free(lanes->list.items);
    free(lanes);
}
