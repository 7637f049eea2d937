/*
 * Integers as text, several digits at a time and without loops. Each kt_write_ call returns the end of the
 * number and may scribble on up to 8 bytes past it, which a buffer's slack allows.
 */
#ifndef KT_BASE_TEXT_DIGITS_H
#define KT_BASE_TEXT_DIGITS_H

#include "base/buffer.h"

#define KT_NUMBER_MAX 24
#define KT_ASCII_ZEROS 0x3030303030303030

typedef signed char kt_bytes16 __attribute__((vector_size(16)));
typedef uint64_t kt_words2 __attribute__((vector_size(16)));

#define KT_EACH_BYTE(c)                                \
    {                                                  \
        c, c, c, c, c, c, c, c, c, c, c, c, c, c, c, c \
    }

#ifdef __clang__
#define KT_SHUFFLE(a, b, ...) __builtin_shufflevector(a, b, __VA_ARGS__)
#else
#define KT_SHUFFLE(a, b, ...) __builtin_shuffle(a, b, (kt_bytes16){__VA_ARGS__})
#endif

/* Stores eight characters, the lowest byte first. */
KT_HOT_INLINE void kt_store_characters(char *at, uint64_t characters)
{
    if (KT_HOST_BIG_ENDIAN)
        characters = __builtin_bswap64(characters);
    memcpy(at, &characters, sizeof(characters));
}

/* The digits of each number below 10000, one in each byte, the first lowest. */
extern const uint32_t kt_four_digits[10000];

KT_HOT_INLINE uint64_t kt_eight_digits(uint32_t value)
{
    return kt_four_digits[value / 10000] | (uint64_t)kt_four_digits[value % 10000] << 32;
}

/* Exactly `width` digits, 1 to 8, of a value that has no more. */
KT_HOT_INLINE char *kt_write_fixed(char *at, uint32_t value, unsigned width)
{
    if (__builtin_constant_p(width) && width <= 4)
        kt_store_characters(at, (kt_four_digits[value] | (uint32_t)KT_ASCII_ZEROS) >> (32 - 8 * width));
    else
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
    if (KT_LIKELY(value < 10000)) {
        uint32_t digits = kt_four_digits[value];
        unsigned skipped = (unsigned)__builtin_ctz(digits | 1U << 24) & 24;
        kt_store_characters(at, (digits | (uint32_t)KT_ASCII_ZEROS) >> skipped);
        return at + 4 - skipped / 8;
    }
    if (value < 100000000)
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
    uint64_t size = (uint64_t)value;
    if (KT_LIKELY(size < 10000))
        return kt_write_unsigned(at, size);
    if (KT_UNLIKELY(value < 0)) {
        *at++ = '-';
        size = -size;
    }
    return kt_write_unsigned(at, size);
}

/* With leading zeros up to `width`, which is 1 to 8 and counts the sign. */
KT_HOT_INLINE char *kt_write_padded(char *at, uint64_t value, bool is_signed, unsigned width)
{
    static const uint32_t limits[] = {0, 10, 100, 1000, 10000, 100000, 1000000, 10000000, 100000000};
    if (KT_UNLIKELY(is_signed && (int64_t)value < 0)) {
        *at++ = '-';
        value = -value;
        width--;
    }
    return value < limits[width] ? kt_write_fixed(at, (uint32_t)value, width) : kt_write_unsigned(at, value);
}

/* Lower case, with leading zeros up to `width`, which is 1 to 16. May scribble on 16 bytes. */
KT_HOT_INLINE char *kt_write_hex(char *at, uint64_t value, unsigned width)
{
    /* Zero and other single digits are most of what system calls take. */
    if (value < 16 && width == 1) {
        *at = "0123456789abcdef"[value];
        return at + 1;
    }
    /* Volatile, or GCC builds each from a register anew, for every number. */
    static const volatile struct {
        kt_bytes16 low_bits, nine, to_letter, zero;
    } each = {KT_EACH_BYTE(15), KT_EACH_BYTE(9), KT_EACH_BYTE('a' - '9' - 1), KT_EACH_BYTE('0')};
    unsigned spare_bits = (unsigned)__builtin_clzll(value | (uint64_t)1 << (4 * width - 1)) & 60;
    value <<= spare_bits;
    value = KT_HOST_BIG_ENDIAN ? value : __builtin_bswap64(value);
    kt_bytes16 high = (kt_bytes16)(kt_words2){value >> 4}, low = (kt_bytes16)(kt_words2){value};
    kt_bytes16 digits =
        KT_SHUFFLE(high, low, 0, 16, 1, 17, 2, 18, 3, 19, 4, 20, 5, 21, 6, 22, 7, 23) & each.low_bits;
    digits += each.zero + ((digits > each.nine) & each.to_letter);
    memcpy(at, &digits, sizeof(digits));
    return at + 16 - spare_bits / 4;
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
