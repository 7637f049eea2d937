/* The frames of the recent past, which a flight recorder keeps in memory. A zeroed struct is empty. */
#ifndef KT_RECORD_LOG_RECENT_H
#define KT_RECORD_LOG_RECENT_H

#include "base/error.h"

struct kt_recent_frame {
    struct kt_recent_frame *next;
    int64_t arrival;
    size_t size;
    char bytes[];
};

struct kt_recent {
    struct kt_recent_frame *oldest, *newest;
    uint64_t size;
};

kt_error *kt_recent_add(struct kt_recent *recent, struct kt_span frame, int64_t arrival);
void kt_recent_drop_oldest(struct kt_recent *recent);
/* Drops those that arrived before `since`, and more to come within `size`. Returns whether it dropped any. */
bool kt_recent_trim(struct kt_recent *recent, int64_t since, uint64_t size);

#endif
