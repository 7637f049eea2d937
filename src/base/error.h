/* Making errors. The calls that read them are public. */
#ifndef KT_BASE_ERROR_H
#define KT_BASE_ERROR_H

#include "base/util.h"

#include <kestrace/error.h>

#define KT_NEW_ERROR __attribute__((returns_nonnull, warn_unused_result))

KT_NEW_ERROR kt_error *kt_fail(kt_cause cause, const char *format, ...) KT_PRINTF(2, 3);
/* Appends the meaning of the present errno. */
KT_NEW_ERROR kt_error *kt_fail_errno(const char *format, ...) KT_PRINTF(1, 2);
KT_NEW_ERROR kt_error *kt_no_memory(void);
/* The file now ends at `size`, before what was to be read. */
KT_NEW_ERROR kt_error *kt_fail_shrunk(const char *path, uint64_t size);
/* Whether it is that error. It may be NULL. */
bool kt_is_shrinkage(const kt_error *error);
/* Puts where it happened before the message of `error`, which is consumed. */
KT_NEW_ERROR kt_error *kt_error_at(kt_error *error, const char *format, ...) KT_PRINTF(2, 3);

/* The first of the two that is not NULL. The other is freed. */
static inline kt_error *kt_either_error(kt_error *first, kt_error *second)
{
    kt_error_free(first ? second : NULL);
    return first ? first : second;
}

#ifdef __clang_analyzer__
/* The analyser ignores returns_nonnull, and would follow failures as if they had succeeded. */
static inline kt_error *kt_made(kt_error *error)
{
    if (!error)
        __builtin_unreachable();
    return error;
}
#define kt_fail(...) kt_made(kt_fail(__VA_ARGS__))
#define kt_fail_errno(...) kt_made(kt_fail_errno(__VA_ARGS__))
#define kt_no_memory() kt_made(kt_no_memory())
#define kt_fail_shrunk(...) kt_made(kt_fail_shrunk(__VA_ARGS__))
#endif

#define KT_TRY(call)                 \
    do {                             \
        kt_error *kt_tried = (call); \
        if (KT_UNLIKELY(kt_tried))   \
            return kt_tried;         \
    } while (0)

/* For an allocation, or a call that returns false when one failed. */
#define KT_NEED(allocated)             \
    do {                               \
        if (KT_UNLIKELY(!(allocated))) \
            return kt_no_memory();     \
    } while (0)

#endif
