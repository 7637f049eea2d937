/* Finds accidental damage in the files that we write. */
#ifndef KT_BASE_CHECKSUM_H
#define KT_BASE_CHECKSUM_H

#include "base/util.h"

#include <zlib.h>

/* CRC-32, carried on from `seed`. */
static inline uint32_t kt_checksum(uint32_t seed, const void *data, size_t size)
{
    return size ? (uint32_t)crc32_z(seed, data, size) : seed;
}

#endif
