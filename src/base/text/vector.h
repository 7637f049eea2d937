/*
 * Tests on 32 bytes at once. Each gives a bit for each byte, the first lowest, and needs a buffer's slack
 * after the text. `wide` is a constant: true only in a KT_WIDE function, where one instruction does the work
 * of two.
 */
#ifndef KT_BASE_TEXT_VECTOR_H
#define KT_BASE_TEXT_VECTOR_H

#include "base/marks.h"
#include "base/wide.h"

#ifdef __x86_64__
#include <immintrin.h>

KT_WIDE static inline __m256i kt_load_wide(const void *at)
{
    return _mm256_loadu_si256(at);
}

KT_WIDE static inline uint32_t kt_find_wide(const char *at, char c)
{
    return (uint32_t)_mm256_movemask_epi8(_mm256_cmpeq_epi8(kt_load_wide(at), _mm256_set1_epi8(c)));
}

KT_WIDE static inline uint32_t kt_above_wide(const char *at, char c)
{
    return (uint32_t)_mm256_movemask_epi8(_mm256_cmpgt_epi8(kt_load_wide(at), _mm256_set1_epi8(c)));
}

KT_WIDE static inline uint32_t kt_same_wide(const char *a, const char *b)
{
    return (uint32_t)_mm256_movemask_epi8(_mm256_cmpeq_epi8(kt_load_wide(a), kt_load_wide(b)));
}

KT_WIDE static inline bool kt_all_within_wide(const char *at, const uint8_t *low, const uint8_t *range)
{
    __m256i excess =
        _mm256_subs_epu8(_mm256_sub_epi8(kt_load_wide(at), kt_load_wide(low)), kt_load_wide(range));
    return _mm256_testz_si256(excess, excess);
}

#define KT_IF_WIDE(wide, call) \
    if (wide)                  \
    return call
#else
#define KT_IF_WIDE(wide, call) (void)(wide)
#endif

/* A bit for each byte of a comparison's result. */
KT_HOT_INLINE uint32_t kt_bits_of(kt_bytes16 marks)
{
#ifdef __x86_64__
    return (uint16_t)_mm_movemask_epi8((__m128i)marks);
#else
    const uint64_t tops = 0x8080808080808080, gather = 0x0002040810204081;
    return (uint32_t)((kt_load64(&marks, false) & tops) * gather >> 56 |
                      (kt_load64((const char *)&marks + 8, false) & tops) * gather >> 56 << 8);
#endif
}

KT_HOT_INLINE uint32_t kt_find32(bool wide, const char *at, char c)
{
    KT_IF_WIDE(wide, kt_find_wide(at, c));
    return kt_bits_of(kt_load_bytes16(at) == (signed char)c) |
           kt_bits_of(kt_load_bytes16(at + 16) == (signed char)c) << 16;
}

KT_HOT_INLINE uint64_t kt_find64(bool wide, const char *at, char c)
{
    return kt_find32(wide, at, c) | (uint64_t)kt_find32(wide, at + 32, c) << 32;
}

/* Only ASCII counts. */
KT_HOT_INLINE uint32_t kt_above32(bool wide, const char *at, char c)
{
    KT_IF_WIDE(wide, kt_above_wide(at, c));
    return kt_bits_of(kt_load_bytes16(at) > (signed char)c) |
           kt_bits_of(kt_load_bytes16(at + 16) > (signed char)c) << 16;
}

KT_HOT_INLINE uint32_t kt_same32(bool wide, const char *a, const char *b)
{
    KT_IF_WIDE(wide, kt_same_wide(a, b));
    return kt_bits_of(kt_load_bytes16(a) == kt_load_bytes16(b)) |
           kt_bits_of(kt_load_bytes16(a + 16) == kt_load_bytes16(b + 16)) << 16;
}

/* Whether each of 32 bytes lies between its `low` and that plus its `range`. */
KT_HOT_INLINE bool kt_all_within(bool wide, const char *at, const uint8_t *low, const uint8_t *range)
{
    typedef uint8_t bytes16 __attribute__((vector_size(16)));
    KT_IF_WIDE(wide, kt_all_within_wide(at, low, range));
    kt_bytes16 outside = {0};
    for (int i = 0; i < 32; i += 16)
        outside |= (bytes16)kt_load_bytes16(at + i) - (bytes16)kt_load_bytes16((const char *)low + i) >
                   (bytes16)kt_load_bytes16((const char *)range + i);
    return !kt_bits_of(outside);
}

/* 64 if there is none. */
KT_HOT_INLINE size_t kt_first_bit(uint64_t bits)
{
    return bits ? (size_t)__builtin_ctzll(bits) : 64;
}

KT_HOT_INLINE uint64_t kt_low_bits(size_t count)
{
    return count >= 64 ? UINT64_MAX : ((uint64_t)1 << count) - 1;
}

/* Where the first `a` or `b` is, or else the text's size. */
KT_HOT_INLINE size_t kt_find_either(bool wide, struct kt_span text, char a, char b)
{
    for (size_t at = 0;; at += 32) {
        uint32_t found = kt_find32(wide, text.data + at, a) | kt_find32(wide, text.data + at, b);
        if (KT_LIKELY(found))
            return KT_MIN(at + (size_t)__builtin_ctz(found), text.size);
        if (at + 32 >= text.size)
            return text.size;
    }
}

/* Of a digit's value in each byte, the first lowest. */
KT_HOT_INLINE uint32_t kt_eight_digits_value(uint64_t digits)
{
    digits = digits * (10 << 8 | 1) >> 8 & 0x00ff00ff00ff00ff;
    digits = digits * (100 << 16 | 1) >> 16 & 0x0000ffff0000ffff;
    return (uint32_t)(digits * ((uint64_t)10000 << 32 | 1) >> 32);
}

/* Marks with their top bit those bytes that are above 9. The lowest mark is exact. */
KT_HOT_INLINE uint64_t kt_non_digits(uint64_t values)
{
    return ((values + 0x7676767676767676) | values) & 0x8080808080808080;
}

/* Of a number of 1 to 7 digits. Returns how many it has, or 0 if there is no such number. */
KT_HOT_INLINE size_t kt_read_short_number(const char *at, uint32_t *value)
{
    uint64_t digits = kt_load64(at, false) ^ KT_ASCII_ZEROS;
    size_t count = kt_first_bit(kt_non_digits(digits)) / 8 % 8;
    *value = kt_eight_digits_value(digits << ((64 - 8 * count) & 63));
    return count;
}

#endif
