/* A copy of one whole input, in which each chunk becomes blocks of its own on any thread. */
#include "formats/tracedat/writer/sink_state.h"

/* An encoded chunk is this, and then each block after its size. */
struct head {
    uint32_t page_size, damaged_places;
};

kt_error *kt_dat_sink_takes_chunks(void *data, bool *takes)
{
    struct kt_dat_sink *sink = data;
    struct kt_source *source = sink->setup->sources;
    *takes = sink->keeps_all && !sink->records_names;
    KT_TRY(*takes ? kt_dat_sink_use_source(sink, source) : NULL);
    for (size_t i = 0; *takes && i < source->streams.count; i++)
        *takes = source->lanes.items[source->streams.items[i].lane].stream == i;
    for (const kt_type *type = source->types; *takes && type < source->types + source->type_count; type++)
        *takes = type->is_stand_in || (sink->ids[type->index] == type->native_id + 1 &&
                                       !(type->loaded && type->fact.kernel_stack));
    return NULL;
}

static kt_error *fill_pages(struct kt_page_encoder *encoder, const struct kt_batch *batch, struct head *head)
{
    for (size_t i = 0; i < batch->count; i++) {
        int64_t time = batch->time[i] == KT_NO_TIME ? 0 : batch->time[i];
        if (KT_UNLIKELY(batch->type[i] == KT_GAP)) {
            const struct kt_gap *gap = &batch->gaps.items[batch->offset[i]];
            head->damaged_places += !!gap->damage;
            kt_page_end(encoder);
            KT_TRY(kt_page_begin_after_loss(encoder, time, gap->lost));
            continue;
        }
        struct kt_span payload = {batch->bytes.data + batch->offset[i], batch->size[i]};
        while (KT_UNLIKELY(!kt_page_add_event(encoder, time, payload))) {
            kt_page_end(encoder);
            KT_TRY(kt_page_begin(encoder, time));
        }
    }
    kt_page_end(encoder);
    return NULL;
}

static kt_error *put_blocks(const struct kt_dat_sink *sink, struct kt_dat_sink_part *part, size_t page_size,
                            struct kt_buffer *out)
{
    struct kt_span pages = kt_buffer_since(&part->pages, 0);
    size_t most_pages = KT_MAX(sink->block_size / page_size, 1);
    for (size_t blocks = (pages.size / page_size + most_pages - 1) / most_pages; blocks; blocks--) {
        struct kt_span block = {pages.data, pages.size / page_size / blocks * page_size};
        pages = kt_span_from(pages, block.size);
        if (sink->file.compressed) {
            part->packed.size = 0;
            KT_TRY(kt_dat_pack(&part->packer, block, sink->file.big_endian, &part->packed));
            block = kt_buffer_since(&part->packed, 0);
        }
        kt_put(out, &block.size, sizeof(block.size));
        kt_put_span(out, block);
    }
    KT_NEED(!out->failed);
    return NULL;
}

kt_error *kt_dat_sink_encode_chunk(void *data, const struct kt_batch *batch, void *own, struct kt_buffer *out)
{
    const struct kt_dat_sink *sink = data;
    struct kt_dat_sink_part *part = own;
    struct kt_page_encoder encoder = {.page_size = KT_DAT_FIRST_PAGE_SIZE,
                                      .layout = kt_ftrace_layout(kt_ftrace_of(sink->setup->sources)),
                                      .pages = part->pages};
    uint32_t largest = 0;
    if (!batch->count)
        return NULL;
    for (size_t i = 0; i < batch->count; i++)
        largest = KT_MAX(largest, batch->type[i] == KT_GAP ? 0 : batch->size[i]);
    struct head head = {.page_size = encoder.page_size = kt_page_size_for(&encoder, largest)};
    encoder.pages.size = 0;
    kt_error *error = fill_pages(&encoder, batch, &head);
    part->pages = encoder.pages;
    kt_put(out, &head, sizeof(head));
    return error ?: put_blocks(sink, part, head.page_size, out);
}

kt_error *kt_dat_sink_write_chunk(void *data, const struct kt_stream *from, struct kt_span encoded)
{
    struct kt_dat_sink *sink = data;
    const struct kt_dat_sink_stream *stream = &sink->streams[kt_stream_number(from)];
    struct head head;
    if (!encoded.size)
        return NULL;
    memcpy(&head, encoded.data, sizeof(head));
    sink->damaged_places += head.damaged_places;
    KT_TRY(stream->has_lane ? NULL : kt_dat_sink_add_lane(sink, from, 0));
    if (head.page_size > sink->file.page_size)
        kt_dat_widen_pages(sink->writer, sink->file.page_size = head.page_size);
    for (encoded = kt_span_from(encoded, sizeof(head)); encoded.size;) {
        struct kt_span block = {.data = encoded.data + sizeof(block.size)};
        memcpy(&block.size, encoded.data, sizeof(block.size));
        KT_TRY(kt_dat_add_block(sink->writer, stream->lane, block, head.page_size));
        encoded = kt_span_from(encoded, sizeof(block.size) + block.size);
    }
    return NULL;
}
