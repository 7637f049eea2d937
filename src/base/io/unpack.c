#include "base/io/unpack.h"

#define ZLIB_CONST
#include <limits.h>
#include <zlib.h>
#include <zstd.h>
#include <zstd_errors.h>

#define ZLIB_OR_GZIP (MAX_WBITS + 32)

enum kt_packing kt_packing_of(struct kt_span start)
{
    const uint8_t *bytes = (const uint8_t *)start.data;
    uint32_t magic = start.size >= 4 ? kt_load32(bytes, false) : 0;
    if (magic == ZSTD_MAGICNUMBER || (magic & ZSTD_MAGIC_SKIPPABLE_MASK) == ZSTD_MAGIC_SKIPPABLE_START)
        return KT_PACKING_ZSTD;
    if (start.size < 2)
        return KT_PACKING_NONE;
    bool gzip = bytes[0] == 0x1f && bytes[1] == 0x8b;
    bool zlib = bytes[0] == 0x78 && kt_load16(bytes, true) % 31 == 0 && !(bytes[1] & 0x20);
    return gzip || zlib ? KT_PACKING_ZLIB : KT_PACKING_NONE;
}

static kt_error *prepare_zstd(struct kt_unpacker *unpacker)
{
    KT_NEED(unpacker->zstd || (unpacker->zstd = ZSTD_createDCtx()));
    return NULL;
}

static kt_error *zstd_error(size_t result)
{
    KT_NEED(ZSTD_getErrorCode(result) != ZSTD_error_memory_allocation);
    if (ZSTD_getErrorCode(result) == ZSTD_error_frameParameter_windowTooLarge)
        return kt_fail(KT_BAD_INPUT, "zstd: its window is past the limit of 128 MiB; unpack it first");
    return ZSTD_isError(result) ? kt_fail(KT_BAD_INPUT, "zstd: %s", ZSTD_getErrorName(result)) : NULL;
}

static kt_error *zstd_piece(struct kt_unpacker *unpacker, struct kt_span *packed, char *to, size_t capacity,
                            size_t *filled)
{
    KT_TRY(prepare_zstd(unpacker));
    ZSTD_inBuffer in = {packed->data, packed->size, 0};
    ZSTD_outBuffer out = {to, capacity, *filled};
    size_t wanted = ZSTD_decompressStream(unpacker->zstd, &out, &in);
    *packed = kt_span_from(*packed, in.pos);
    *filled = out.pos;
    unpacker->between_streams = wanted == 0;
    return zstd_error(wanted);
}

static kt_error *zlib_piece(struct kt_unpacker *unpacker, struct kt_span *packed, char *to, size_t capacity,
                            size_t *filled)
{
    if (!unpacker->zlib) {
        z_stream *made = calloc(1, sizeof(*made));
        if (!made || inflateInit2(made, ZLIB_OR_GZIP) != Z_OK) {
            free(made);
            return kt_no_memory();
        }
        unpacker->zlib = made;
    }
    z_stream *stream = unpacker->zlib;
    stream->next_in = (const Bytef *)packed->data;
    stream->avail_in = (uInt)KT_MIN(packed->size, UINT_MAX);
    stream->next_out = (Bytef *)to + *filled;
    stream->avail_out = (uInt)KT_MIN(capacity - *filled, UINT_MAX);
    int result = inflate(stream, Z_NO_FLUSH);
    *packed = kt_span_from(*packed, (size_t)((const char *)stream->next_in - packed->data));
    *filled = (size_t)((char *)stream->next_out - to);
    unpacker->between_streams = result == Z_STREAM_END;
    KT_NEED(result != Z_MEM_ERROR);
    if (result == Z_STREAM_END)
        inflateReset(stream);
    else if (result != Z_OK && result != Z_BUF_ERROR)
        return kt_fail(KT_BAD_INPUT, "zlib: %s", stream->msg ? stream->msg : "bad data");
    return NULL;
}

kt_error *kt_unpack_piece(struct kt_unpacker *unpacker, enum kt_packing packing, struct kt_span *packed,
                          char *to, size_t capacity, size_t *filled)
{
    while (packed->size || !unpacker->between_streams) {
        size_t left = packed->size, before = *filled;
        KT_TRY(
            (packing == KT_PACKING_ZSTD ? zstd_piece : zlib_piece)(unpacker, packed, to, capacity, filled));
        if (*filled == capacity || (left == packed->size && before == *filled))
            break;
    }
    return NULL;
}

kt_error *kt_unpack(struct kt_unpacker *unpacker, enum kt_packing packing, struct kt_span packed, char *to,
                    size_t size)
{
    size_t filled = 0;
    kt_unpacker_reset(unpacker);
    if (packing == KT_PACKING_ZSTD) {
        /* In one call, zstd writes straight to its target. */
        KT_TRY(prepare_zstd(unpacker));
        KT_TRY(zstd_error(filled = ZSTD_decompressDCtx(unpacker->zstd, to, size, packed.data, packed.size)));
        unpacker->between_streams = true;
    } else {
        KT_TRY(zlib_piece(unpacker, &packed, to, size, &filled));
    }
    if (!unpacker->between_streams || filled != size)
        return kt_fail(KT_BAD_INPUT, "the compressed data does not unpack to the stated %zu bytes", size);
    return NULL;
}

void kt_unpacker_reset(struct kt_unpacker *unpacker)
{
    if (unpacker->zstd)
        ZSTD_DCtx_reset(unpacker->zstd, ZSTD_reset_session_only);
    if (unpacker->zlib)
        inflateReset(unpacker->zlib);
    unpacker->between_streams = false;
}

void kt_unpacker_free(struct kt_unpacker *unpacker)
{
    ZSTD_freeDCtx(unpacker->zstd);
    if (unpacker->zlib)
        inflateEnd(unpacker->zlib);
    free(unpacker->zlib);
    *unpacker = (struct kt_unpacker){0};
}
