/* A block's events lie far apart, in memory that another core wrote, so their readers ask for them early. */
#ifndef KT_OLD_TIMELINE_ROWS_AHEAD_H
#define KT_OLD_TIMELINE_ROWS_AHEAD_H

#include "engine/scan/scan.h"

/* A payload's place is itself in a column. */
#define KT_COLUMNS_AHEAD 24
#define KT_PAYLOAD_AHEAD 10

/* For the events of some rows between this one and `end`, unless they have one of the `spared` marks. */
KT_HOT_INLINE void kt_fetch_rows_ahead(const struct kt_row *row, const struct kt_row *end, unsigned spared)
{
    if (KT_UNLIKELY(end - row <= KT_COLUMNS_AHEAD))
        return;
    const struct kt_row *far = row + KT_COLUMNS_AHEAD, *near = row + KT_PAYLOAD_AHEAD;
    if (!(far->marks & spared)) {
        const struct kt_batch *batch = &far->job->batch;
        kt_prefetch(batch->offset + far->ordinal, 0);
        kt_prefetch(batch->time + far->ordinal, 0);
        kt_prefetch(batch->size + far->ordinal, 0);
        kt_prefetch(batch->pid + far->ordinal, 0);
        kt_prefetch(batch->type + far->ordinal, 0);
    }
    if (!(near->marks & spared)) {
        const struct kt_batch *batch = &near->job->batch;
        size_t offset = batch->offset[near->ordinal];
        kt_prefetch(batch->bytes.data, offset);
        kt_prefetch(batch->bytes.data, offset + batch->size[near->ordinal] - 1);
    }
}

#endif
