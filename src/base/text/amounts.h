/* Sizes and durations as users write them. Both return false for any other text. */
#ifndef KT_BASE_TEXT_AMOUNTS_H
#define KT_BASE_TEXT_AMOUNTS_H

#include "base/util.h"

/* Bytes, or a number with K, M, G or T (powers of 1024; KB and KiB are the same) or B. A bare m is not one.
 */
bool kt_parse_size(const char *text, uint64_t *bytes);
/* Seconds, or a number with ns, us, ms, s, m, min, h or d. */
bool kt_parse_duration(const char *text, int64_t *nanoseconds);

#endif
