#include "formats/tracedat/writer/packer.h"

#include <zstd.h>

/* On ring-buffer pages, higher levels cost much more time and save almost nothing. */
#define LEVEL 1

kt_error *kt_dat_pack(struct kt_dat_packer *packer, struct kt_span bytes, bool big_endian,
                      struct kt_buffer *out)
{
    if (!packer->zstd) {
        KT_NEED(packer->zstd = ZSTD_createCCtx());
        ZSTD_CCtx_setParameter(packer->zstd, ZSTD_c_compressionLevel, LEVEL);
        ZSTD_CCtx_setParameter(packer->zstd, ZSTD_c_checksumFlag, 1);
    }
    size_t room = ZSTD_compressBound(bytes.size);
    char *at = kt_buffer_reserve(out, KT_BLOCK_HEADER_SIZE + room);
    KT_NEED(at);
    size_t size = ZSTD_compress2(packer->zstd, at + KT_BLOCK_HEADER_SIZE, room, bytes.data, bytes.size);
    KT_NEED(!ZSTD_isError(size));
    kt_store(at, size, 4, big_endian);
    kt_store(at + 4, bytes.size, 4, big_endian);
    out->size += KT_BLOCK_HEADER_SIZE + size;
    return NULL;
}

void kt_dat_packer_free(struct kt_dat_packer *packer)
{
    ZSTD_freeCCtx(packer->zstd);
}

const char *kt_dat_packer_version(void)
{
    return ZSTD_versionString();
}
