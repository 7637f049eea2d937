#include "base/io/file.h"
#include "formats/tracedat/container.h"

/* Metadata compresses to a thirtieth at best, and what is made of it takes several times its size. */
#define RATIO_LIMIT 1000
#define SIZE_AT_ANY_RATIO (256 * KT_KIB)

kt_error *kt_dat_peek(const struct kt_tracedat *dat, uint64_t offset, char *to, size_t size,
                      struct kt_reader *reader)
{
    const struct kt_input *input = &dat->source->input;
    size_t wanted = offset < input->size ? (size_t)KT_MIN(size, input->size - offset) : 0, got;
    if (!kt_read_at(input->fd, offset, to, wanted, &got))
        return kt_fail_errno("%s: cannot read at byte %" PRIu64, input->name, offset);
    KT_TRY(kt_watch_check(input->watch, input->fd, input->name));
    *reader = kt_dat_reader(dat, (struct kt_span){to, got});
    return got < wanted ? kt_fail_shrunk(input->name, offset + got) : NULL;
}

static kt_error *unpack_extent(const struct kt_tracedat *dat, struct kt_span bytes, struct kt_buffer *to)
{
    struct kt_reader reader = kt_dat_reader(dat, bytes);
    uint64_t packed_size = kt_read_number(&reader, 4), size = kt_read_number(&reader, 4);
    struct kt_span packed = kt_read_span(&reader, packed_size);
    if (reader.overrun || dat->packing == KT_PACKING_NONE)
        return kt_fail(KT_BAD_INPUT, "its compression header is wrong");
    if (size > KT_METADATA_LIMIT)
        return kt_fail(KT_BAD_INPUT, "it unpacks to more than the limit of %zu MiB",
                       KT_METADATA_LIMIT / KT_MIB);
    if (size > SIZE_AT_ANY_RATIO && size / RATIO_LIMIT > packed_size)
        return kt_fail(KT_BAD_INPUT, "it unpacks to more than the limit of %d times its size", RATIO_LIMIT);
    char *at = kt_buffer_reserve(to, (size_t)size);
    KT_NEED(at);
    struct kt_unpacker unpacker = {0};
    kt_error *error = kt_unpack(&unpacker, dat->packing, packed, at, (size_t)size);
    kt_unpacker_free(&unpacker);
    to->size = error ? 0 : (size_t)size;
    return error;
}

kt_error *kt_dat_read_extent(const struct kt_tracedat *dat, struct kt_extent extent, const char *what,
                             struct kt_buffer *to)
{
    const struct kt_input *input = &dat->source->input;
    to->size = 0;
    if (extent.offset > input->size || extent.size > input->size - extent.offset)
        return KT_DAT_FAIL(extent.offset, "the file ends, at byte %" PRIu64 ", inside %s", input->size, what);
    if (extent.size > KT_METADATA_LIMIT)
        return KT_DAT_FAIL(extent.offset, "%s: larger than the limit of %zu MiB", what,
                           KT_METADATA_LIMIT / KT_MIB);
    if (!extent.compressed)
        return kt_input_read(input, extent.offset, extent.size, to);
    struct kt_buffer packed = {0};
    kt_error *error = kt_input_read(input, extent.offset, extent.size, &packed);
    if (!error && (error = unpack_extent(dat, kt_buffer_since(&packed, 0), to)))
        error = kt_error_at(error, "at byte %" PRIu64 ": %s", extent.offset, what);
    kt_buffer_free(&packed);
    return error;
}

kt_error *kt_dat_tolerate(const struct kt_tracedat *dat, kt_error *error)
{
    if (!error || kt_error_cause(error) != KT_BAD_INPUT)
        return error;
    KT_SOURCE_NOTICE(dat->source, KT_DAMAGE, "%s", kt_error_message(error));
    kt_error_free(error);
    return NULL;
}
