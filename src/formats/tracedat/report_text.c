/* What the latency tracers leave in a file: the kernel's own text, in place of events. */
#include "formats/tracedat/container.h"

#define PIECE_SIZE (256 * KT_KIB)

struct copying {
    const struct kt_tracedat *dat;
    kt_report_sink *take;
    void *data;
    struct kt_buffer piece;
};

static kt_error *copy_plain(struct copying *copying, struct kt_extent text)
{
    const struct kt_input *input = &copying->dat->source->input;
    for (uint64_t done = 0; done < text.size; done += copying->piece.size) {
        copying->piece.size = 0;
        KT_TRY(
            kt_input_read(input, text.offset + done, KT_MIN(text.size - done, PIECE_SIZE), &copying->piece));
        if (!copying->piece.size)
            return KT_DAT_FAIL(input->size, "the file ends inside the latency report");
        KT_TRY(copying->take(kt_buffer_since(&copying->piece, 0), copying->data));
    }
    return NULL;
}

static kt_error *copy_compressed(struct copying *copying, struct kt_extent text)
{
    char bytes[4];
    struct kt_reader reader;
    KT_TRY(kt_dat_peek(copying->dat, text.offset, bytes, sizeof(bytes), &reader));
    uint64_t at = text.offset + sizeof(bytes);
    for (uint64_t left = kt_read_number(&reader, 4); left; left--) {
        struct kt_dat_block block;
        KT_TRY(kt_dat_read_block_header(copying->dat, at, UINT64_MAX, 1, &block));
        struct kt_extent extent = {at, KT_BLOCK_HEADER_SIZE + (uint64_t)block.packed, true};
        KT_TRY(kt_dat_read_extent(copying->dat, extent, "the latency report", &copying->piece));
        KT_TRY(copying->take(kt_buffer_since(&copying->piece, 0), copying->data));
        at += extent.size;
    }
    return NULL;
}

kt_error *kt_dat_read_report(struct kt_source *source, kt_report_sink *take, void *data)
{
    struct copying copying = {source->format_data, take, data, {0}};
    kt_error *error = NULL;
    for (size_t i = 0; !error && i < copying.dat->reports.count; i++) {
        struct kt_extent text = copying.dat->reports.items[i];
        error =
            kt_dat_tolerate(copying.dat, (text.compressed ? copy_compressed : copy_plain)(&copying, text));
    }
    kt_buffer_free(&copying.piece);
    return error;
}
