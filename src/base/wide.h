/* The hottest loops are compiled twice: once more for x86 processors with AVX2 and its bit instructions. */
#ifndef KT_BASE_WIDE_H
#define KT_BASE_WIDE_H

#include <stdbool.h>

#if defined(__x86_64__) && __GNUC__ >= 11
#define KT_WIDE __attribute__((target("avx2,bmi,bmi2,lzcnt")))
#define KT_HAS_LZCNT __builtin_cpu_supports("lzcnt")
#elif defined(__x86_64__)
/* Other compilers cannot ask for lzcnt. */
#define KT_WIDE __attribute__((target("avx2,bmi,bmi2")))
#define KT_HAS_LZCNT true
#else
#define KT_WIDE
#endif

/* Whether a KT_WIDE function may be called. */
static inline bool kt_runs_wide(void)
{
#ifdef __x86_64__
    return __builtin_cpu_supports("avx2") && __builtin_cpu_supports("bmi") &&
           __builtin_cpu_supports("bmi2") && KT_HAS_LZCNT;
#else
    return false;
#endif
}

#endif
