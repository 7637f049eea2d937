/* Sizes, durations and counts as users write them. The first two return false for any other text. */
#ifndef KT_BASE_TEXT_AMOUNTS_H
#define KT_BASE_TEXT_AMOUNTS_H

#include "base/error.h"

/* Bytes, or a number with K, M, G or T (powers of 1024; KB and KiB are the same) or B. A bare m is not one.
 */
bool kt_parse_size(const char *text, uint64_t *bytes);
/* Seconds, or a number with ns, us, ms, s, m, min, h or d. */
bool kt_parse_duration(const char *text, int64_t *nanoseconds);
/* The value of `option`, in decimal or after 0x in hex. */
kt_error *kt_parse_count(const char *option, const char *text, uint64_t lowest, uint64_t highest,
                         uint64_t *count);

#endif
