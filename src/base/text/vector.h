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

KT_WIDE static inline uint32_t kt_find_either_wide(const char *at, char a, char b)
{
    __m256i bytes = kt_load_wide(at);
    return (uint32_t)_mm256_movemask_epi8(_mm256_cmpeq_epi8(bytes, _mm256_set1_epi8(a)) |
                                          _mm256_cmpeq_epi8(bytes, _mm256_set1_epi8(b)));
}

/* Four at a time. Returns how many it has done. */
KT_WIDE static inline size_t kt_convert_digits_wide(int64_t *values, size_t count, uint32_t unit,
                                                    int64_t base)
{
    size_t done = 0;
    for (; done + 4 <= count; done += 4) {
        __m256i pairs = _mm256_maddubs_epi16(kt_load_wide(values + done), _mm256_set1_epi16(1 << 8 | 10));
        __m256i fours = _mm256_madd_epi16(pairs, _mm256_set1_epi32(1 << 16 | 100));
        __m256i eights = _mm256_mul_epu32(fours, _mm256_set1_epi64x(10000)) + _mm256_srli_epi64(fours, 32);
        _mm256_storeu_si256(
            (void *)(values + done),
            _mm256_add_epi64(_mm256_mul_epu32(eights, _mm256_set1_epi64x(unit)), _mm256_set1_epi64x(base)));
    }
    return done;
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

KT_HOT_INLINE uint32_t kt_find_either32(bool wide, const char *at, char a, char b)
{
    KT_IF_WIDE(wide, kt_find_either_wide(at, a, b));
    return kt_find32(false, at, a) | kt_find32(false, at, b);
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

KT_HOT_INLINE uint64_t kt_same64(bool wide, const char *a, const char *b)
{
    return kt_same32(wide, a, b) | (uint64_t)kt_same32(wide, a + 32, b + 32) << 32;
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
        uint32_t found = kt_find_either32(wide, text.data + at, a, b);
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

/* Each value holds such digits, and becomes `base` plus so many units. */
KT_HOT_INLINE void kt_convert_digits(bool wide, int64_t *values, size_t count, uint32_t unit, int64_t base)
{
    size_t done = 0;
#ifdef __x86_64__
    done = wide ? kt_convert_digits_wide(values, count, unit, base) : 0;
#endif
    (void)wide;
    for (size_t i = done; i < count; i++)
        values[i] = kt_wrapping_add(base, (int64_t)kt_eight_digits_value((uint64_t)values[i]) * unit);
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
