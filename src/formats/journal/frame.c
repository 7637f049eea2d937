#include "formats/journal/frame.h"

#include "base/checksum.h"
#include "base/writer.h"

#include <inttypes.h>
#include <zstd.h>

/* Recording must keep up with the kernel, and disturb it little. */
#define LEVEL (-1)

enum { LABEL_AT = 4, SEQUENCE_AT = 8, PACKED_AT = 12, UNPACKED_AT = 16, CHECKSUM_AT = 20, SEAL_AT = 24 };

static void store(char *at, uint32_t value)
{
    kt_store(at, value, sizeof(value), false);
}

kt_error *kt_frame_pack(struct kt_packer *packer, struct kt_frame_label label, struct kt_span payload)
{
    size_t room = ZSTD_compressBound(payload.size);
    if (room > KT_FRAME_LIMIT)
        return kt_fail(KT_BAD_INPUT, "%zu bytes are too many for one frame of a journal", payload.size);
    packer->frame.size = 0;
    char *at = kt_buffer_reserve(&packer->frame, KT_FRAME_HEADER_SIZE + room);
    KT_NEED(at && (packer->zstd || (packer->zstd = ZSTD_createCCtx())));
    char *body = at + KT_FRAME_HEADER_SIZE;
    size_t packed = ZSTD_compressCCtx(packer->zstd, body, room, payload.data, payload.size, LEVEL);
    KT_NEED(!ZSTD_isError(packed));
    store(at, kt_load32(KT_FRAME_MARK, false));
    store(at + LABEL_AT, label.kind | (uint32_t)label.buffer << 8 | (uint32_t)label.cpu << 16);
    store(at + PACKED_AT, (uint32_t)packed);
    store(at + UNPACKED_AT, (uint32_t)payload.size);
    store(at + CHECKSUM_AT, kt_checksum(0, body, packed));
    kt_buffer_commit(&packer->frame, body + packed);
    return NULL;
}

void kt_frame_number(char *frame, uint32_t sequence)
{
    store(frame + SEQUENCE_AT, sequence);
    store(frame + SEAL_AT, kt_checksum(0, frame, SEAL_AT));
}

void kt_packer_free(struct kt_packer *packer)
{
    ZSTD_freeCCtx(packer->zstd);
    kt_buffer_free(&packer->frame);
}

bool kt_frame_parse(struct kt_span bytes, uint64_t offset, struct kt_frame *frame)
{
    const char *at = bytes.data;
    if (bytes.size < KT_FRAME_HEADER_SIZE || !kt_span_starts(bytes, KT_FRAME_MARK) ||
        kt_load32(at + SEAL_AT, false) != kt_checksum(0, at, SEAL_AT))
        return false;
    *frame = (struct kt_frame){
        .offset = offset,
        .label = {(uint8_t)at[LABEL_AT], (uint8_t)at[LABEL_AT + 1], kt_load16(at + LABEL_AT + 2, false)},
        .sequence = kt_load32(at + SEQUENCE_AT, false),
        .packed = kt_load32(at + PACKED_AT, false),
        .unpacked = kt_load32(at + UNPACKED_AT, false),
        .checksum = kt_load32(at + CHECKSUM_AT, false)};
    return frame->packed <= KT_FRAME_LIMIT && frame->unpacked <= KT_FRAME_LIMIT;
}

kt_error *kt_frame_fetch(const struct kt_input *input, uint64_t offset, uint32_t packed,
                         struct kt_buffer *bytes, struct kt_frame *frame)
{
    size_t size = KT_FRAME_HEADER_SIZE + (size_t)packed;
    bytes->size = 0;
    KT_TRY(kt_input_read(input, offset, size, bytes));
    if (bytes->size == size && kt_frame_parse(kt_buffer_since(bytes, 0), offset, frame) &&
        frame->packed == packed &&
        frame->checksum == kt_checksum(0, bytes->data + KT_FRAME_HEADER_SIZE, packed))
        return NULL;
    return kt_fail(KT_BAD_INPUT, "at byte %" PRIu64 ": a frame does not match its checksum", offset);
}

kt_error *kt_frame_unpack(const struct kt_frame *frame, const struct kt_buffer *bytes,
                          struct kt_unpacker *unpacker, struct kt_buffer *to)
{
    char *at = kt_buffer_reserve(to, frame->unpacked);
    KT_NEED(at);
    kt_error *error = kt_unpack(unpacker, KT_PACKING_ZSTD, kt_buffer_since(bytes, KT_FRAME_HEADER_SIZE), at,
                                frame->unpacked);
    if (error)
        return kt_error_at(error, "at byte %" PRIu64, frame->offset);
    to->size += frame->unpacked;
    return NULL;
}

kt_error *kt_frame_read(const struct kt_input *input, const struct kt_frame *frame, struct kt_buffer *to)
{
    struct kt_buffer bytes = {0};
    struct kt_unpacker unpacker = {0};
    struct kt_frame found = {0};
    kt_error *error = kt_frame_fetch(input, frame->offset, frame->packed, &bytes, &found);
    if (!error)
        error = kt_frame_unpack(&found, &bytes, &unpacker, to);
    kt_unpacker_free(&unpacker);
    kt_buffer_free(&bytes);
    return error;
}

struct kt_span kt_setting_text(struct kt_span list, char separator, const char *key)
{
    while (list.size) {
        struct kt_span item = kt_span_cut(&list, separator);
        if (kt_span_is(kt_span_cut(&item, '='), key))
            return item;
    }
    return (struct kt_span){0};
}

int64_t kt_setting_number(struct kt_span list, char separator, const char *key)
{
    struct kt_span text = kt_setting_text(list, separator, key);
    uint64_t value;
    return text.data && kt_span_parse_signed(&text, &value) ? (int64_t)value : 0;
}
