/*
 * Integers as text, eight digits at a time and without loops. Each kt_write_ call returns the end of the
 * number and may scribble on up to 8 bytes past it, which a buffer's slack allows.
 */
#ifndef KT_BASE_DIGITS_H
#define KT_BASE_DIGITS_H

#include "base/buffer.h"

#define KT_NUMBER_MAX 24
#define KT_ASCII_ZEROS 0x3030303030303030

/* Stores eight characters, the lowest byte first. */
KT_HOT_INLINE void kt_store_characters(char *at, uint64_t characters)
{
    if (KT_HOST_BIG_ENDIAN)
        characters = __builtin_bswap64(characters);
    memcpy(at, &characters, sizeof(characters));
}

/* The digits of a value below 10^8, one in each byte: halves, then quarters, then eighths, side by side. */
KT_HOT_INLINE uint64_t kt_eight_digits(uint32_t value)
{
    uint64_t fours = value / 10000 | (uint64_t)(value % 10000) << 32;
    uint64_t hundreds = (fours * 10486 >> 20) & 0x0000007f0000007f;
    uint64_t pairs = hundreds | (fours - hundreds * 100) << 16;
    uint64_t tens = (pairs * 103 >> 10) & 0x000f000f000f000f;
    return tens | (pairs - tens * 10) << 8;
}

/* Exactly `width` digits, 1 to 8, of a value that has no more. */
KT_HOT_INLINE char *kt_write_fixed(char *at, uint32_t value, unsigned width)
{
    kt_store_characters(at, (kt_eight_digits(value) | KT_ASCII_ZEROS) >> (64 - 8 * width));
    return at + width;
}

KT_HOT_INLINE char *kt_write_short_decimal(char *at, uint32_t value)
{
    uint64_t digits = kt_eight_digits(value);
    unsigned skipped = (unsigned)__builtin_ctzll(digits | (uint64_t)1 << 56) & 56;
    kt_store_characters(at, (digits | KT_ASCII_ZEROS) >> skipped);
    return at + 8 - skipped / 8;
}

KT_HOT_INLINE char *kt_write_unsigned(char *at, uint64_t value)
{
    if (KT_LIKELY(value < 100000000))
        return kt_write_short_decimal(at, (uint32_t)value);
    uint64_t high = value / 100000000;
    if (high < 100000000) {
        at = kt_write_short_decimal(at, (uint32_t)high);
    } else {
        at = kt_write_short_decimal(at, (uint32_t)(high / 100000000));
        at = kt_write_fixed(at, (uint32_t)(high % 100000000), 8);
    }
    return kt_write_fixed(at, (uint32_t)(value % 100000000), 8);
}

KT_HOT_INLINE char *kt_write_signed(char *at, int64_t value)
{
    *at = '-';
    return kt_write_unsigned(at + (value < 0), value < 0 ? -(uint64_t)value : (uint64_t)value);
}

KT_HOT_INLINE uint64_t kt_eight_hex_digits(uint32_t value)
{
    uint64_t spread = value;
    spread = (spread | spread << 16) & 0x0000ffff0000ffff;
    spread = (spread | spread << 8) & 0x00ff00ff00ff00ff;
    spread = __builtin_bswap64((spread | spread << 4) & 0x0f0f0f0f0f0f0f0f);
    uint64_t letters = (spread + 0x0606060606060606) >> 4 & 0x0101010101010101;
    return spread + KT_ASCII_ZEROS + letters * ('a' - '9' - 1);
}

/* Lower case, with leading zeros up to `width`, which is 1 to 16. May scribble on 16 bytes. */
KT_HOT_INLINE char *kt_write_hex(char *at, uint64_t value, unsigned width)
{
    unsigned needed = (67 - (unsigned)__builtin_clzll(value | 1)) / 4;
    width = KT_MAX(width, needed);
    value <<= 64 - 4 * width;
    kt_store_characters(at, kt_eight_hex_digits((uint32_t)(value >> 32)));
    kt_store_characters(at + 8, kt_eight_hex_digits((uint32_t)value));
    return at + width;
}

static inline void kt_put_unsigned(struct kt_buffer *out, uint64_t value)
{
    char *at = kt_buffer_reserve(out, KT_NUMBER_MAX);
    if (at)
        kt_buffer_commit(out, kt_write_unsigned(at, value));
}

static inline void kt_put_signed(struct kt_buffer *out, int64_t value)
{
    char *at = kt_buffer_reserve(out, KT_NUMBER_MAX);
    if (at)
        kt_buffer_commit(out, kt_write_signed(at, value));
}

static inline void kt_put_hex(struct kt_buffer *out, uint64_t value, unsigned width)
{
    char *at = kt_buffer_reserve(out, KT_NUMBER_MAX);
    if (at)
        kt_buffer_commit(out, kt_write_hex(at, value, width));
}

/* Two digits a byte, with `separator` between bytes unless it is NUL. */
static inline void kt_put_hex_bytes(struct kt_buffer *out, const void *data, size_t size, char separator)
{
    for (size_t i = 0; i < size; i++) {
        if (i && separator)
            kt_put_char(out, separator);
        kt_put_hex(out, ((const uint8_t *)data)[i], 2);
    }
}

#endif
