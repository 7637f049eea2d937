/* Writes binary data in memory, as base/reader.h reads it. */
#ifndef KT_BASE_WRITER_H
#define KT_BASE_WRITER_H

#include "base/buffer.h"

#define KT_VARINT_MAX 10

/* `size` is 1 to 8. */
KT_HOT_INLINE void kt_store(char *at, uint64_t value, size_t size, bool big_endian)
{
    value = big_endian ? value << (64 - 8 * size) : value;
    value = big_endian != KT_HOST_BIG_ENDIAN ? __builtin_bswap64(value) : value;
    memcpy(at, &value, size);
}

/* The same as one store, which may scribble on 8 bytes. Returns the end of the number. */
KT_HOT_INLINE char *kt_store_padded(char *at, uint64_t value, size_t size, bool big_endian)
{
    kt_store(at, big_endian ? value << (64 - 8 * size) : value, sizeof(value), big_endian);
    return at + size;
}

static inline void kt_put_binary(struct kt_buffer *out, uint64_t value, size_t size, bool big_endian)
{
    char *at = kt_buffer_reserve(out, sizeof(value));
    if (at)
        kt_buffer_commit(out, kt_store_padded(at, value, size, big_endian));
}

static inline void kt_put_with_nul(struct kt_buffer *out, const char *text)
{
    kt_put(out, text, strlen(text) + 1);
}

/* Seven bits a byte, the lowest first, with the top bit set in all bytes but the last. */
KT_HOT_INLINE char *kt_write_varint(char *at, uint64_t value)
{
    for (; value >= 0x80; value >>= 7)
        *at++ = (char)(value | 0x80);
    *at++ = (char)value;
    return at;
}

#endif
