/* Times as users read and write them: seconds to the nanosecond, or ticks. Never floating point. */
#ifndef KT_MODEL_CLOCK_H
#define KT_MODEL_CLOCK_H

#include "base/buffer.h"
#include "base/error.h"

#define KT_TIME_MAX 48

void kt_put_time(struct kt_buffer *out, int64_t time, bool ticks);
/* The same, where KT_TIME_MAX bytes may be written. Returns the end. */
char *kt_write_time(char *at, int64_t time, bool ticks);
/* Seconds, or a number with ns, us, ms or s after it; for `ticks`, a whole number. It may have a sign. */
kt_error *kt_parse_time(const char *text, bool ticks, int64_t *time);

#endif
