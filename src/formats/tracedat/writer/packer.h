/* Compression into the blocks of version 7: two sizes, then a zstd frame. Each thread needs its own packer.
 */
#ifndef KT_TRACEDAT_WRITER_PACKER_H
#define KT_TRACEDAT_WRITER_PACKER_H

#include "formats/tracedat/layout.h"

/* Larger blocks pack no better, and would not fit a reader's chunk. */
#define KT_DAT_BLOCK_SIZE (128 * KT_KIB)

/* A zeroed struct is ready. */
struct kt_dat_packer {
    struct ZSTD_CCtx_s *zstd;
};

/* Appends one block. */
kt_error *kt_dat_pack(struct kt_dat_packer *packer, struct kt_span bytes, bool big_endian,
                      struct kt_buffer *out);
void kt_dat_packer_free(struct kt_dat_packer *packer);
const char *kt_dat_packer_version(void);

/* How much each of so many lanes may collect before it is packed, so that all together stay small. */
static inline size_t kt_dat_block_size(size_t lanes)
{
    return KT_MIN(KT_DAT_BLOCK_SIZE, 8 * KT_MIB / KT_MAX(lanes, 1));
}

#endif
