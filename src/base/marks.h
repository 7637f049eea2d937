/* Searching sixteen bytes at once. A comparison of vectors marks each byte that passes with all ones. */
#ifndef KT_BASE_MARKS_H
#define KT_BASE_MARKS_H

#include "base/text/digits.h"

KT_HOT_INLINE kt_bytes16 kt_load_bytes16(const char *at)
{
    kt_bytes16 bytes;
    memcpy(&bytes, at, sizeof(bytes));
    return bytes;
}

/* 16 if there is none. */
KT_HOT_INLINE size_t kt_first_mark(kt_bytes16 marks)
{
#ifdef __SSE2__
    typedef char chars16 __attribute__((vector_size(16)));
    return (unsigned)__builtin_ctz((unsigned)__builtin_ia32_pmovmskb128((chars16)marks) | 1U << 16);
#else
    uint64_t low = kt_load64(&marks, false), high = kt_load64((const char *)&marks + 8, false);
    return low ? (size_t)__builtin_ctzll(low) / 8 : high ? 8 + (size_t)__builtin_ctzll(high) / 8 : 16;
#endif
}

#endif
