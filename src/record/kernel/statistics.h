/* The text of a CPU's `stats` file in tracefs. */
#ifndef KT_RECORD_KERNEL_STATISTICS_H
#define KT_RECORD_KERNEL_STATISTICS_H

#include "base/buffer.h"

struct kt_cpu_statistics {
    uint64_t unread, overwritten;
    uint64_t unread_bytes; /* only a guide: some kernels miscount them */
    uint64_t dropped;      /* refused, and so marked on no page */
    int64_t now;           /* by the buffer's clock, to the microsecond */
    bool counts_ticks;
};

/* Replaces the contents of `text`. False, with errno set, if that fails. Any thread may call. */
bool kt_cpu_statistics_read(int fd, struct kt_buffer *text);
struct kt_cpu_statistics kt_cpu_statistics_parse(struct kt_span text);

#endif
