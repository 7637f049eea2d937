/*
 * Chrome's events as lines of markers in atrace's syntax (see model/facts/marker.h), in order of time. They
 * are in the layout of `perf script`, which needs no CPU.
 */
#ifndef KT_TEXT_UNWRAP_CHROME_LINES_H
#define KT_TEXT_UNWRAP_CHROME_LINES_H

#include "formats/text/unwrap/copy.h"
#include "model/spool.h"

/* A record in the spool starts with this. The marker follows, or for a complete event its name. */
struct kt_chrome_record {
    int64_t duration; /* KT_NO_DURATION, unless it is a complete event ("X") */
    int32_t process, thread;
};

/* `offset` is added to each time. */
kt_error *kt_chrome_put_lines(struct kt_copy *copy, struct kt_spool *spool, int64_t offset);

#endif
