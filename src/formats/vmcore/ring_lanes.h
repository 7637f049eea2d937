/*
 * Lanes of ring-buffer pages that were found in memory, and not read out by the kernel. They lie anywhere,
 * have no mark for lost events, and may be partly consumed or partly written. Opening lists the pages of each
 * CPU in order; decoding makes each look as trace_pipe_raw would have given it.
 */
#ifndef KT_VMCORE_RING_LANES_H
#define KT_VMCORE_RING_LANES_H

#include "formats/ftrace/ring/page.h"

enum kt_ring_page_kind {
    KT_RING_PAGE,
    KT_RING_PAGE_OF_KNOWN_SIZE, /* it is damaged unless its header says that it ends at `end` */
    KT_RING_PAGE_UNCOMMITTED,   /* it ends at `end`, whatever its header says */
    KT_RING_LOSS,               /* `address` is the count, or -1 */
    KT_RING_UNLINKED,           /* pages that cannot be found */
    KT_RING_STALE,              /* it is older than the one before */
};

struct kt_ring_page {
    uint64_t address;
    uint32_t start; /* of the records that are wanted, in the page's data */
    uint32_t end : 28, kind : 4;
};

struct kt_ring_lane {
    KT_VECTOR(struct kt_ring_page) pages;
    int32_t cpu;
    uint32_t page_size;
    const char *name; /* for messages */
};

/* These formats' data starts with this. */
struct kt_ring_lanes {
    KT_VECTOR(struct kt_ring_lane) list;
    /* Appends `size` bytes. An error about bad input becomes a gap. Any thread may call. */
    kt_error *(*read)(struct kt_source *source, uint64_t address, uint32_t size, struct kt_scratch *scratch,
                      struct kt_buffer *to);
};

kt_error *kt_ring_lane_add_page(struct kt_ring_lane *lane, enum kt_ring_page_kind kind, uint64_t address,
                                uint32_t start, uint32_t end);
/* To the buffer added last, unless it is empty. It takes the lane's pages, also after an error. */
kt_error *kt_ring_lanes_add(struct kt_source *source, struct kt_ring_lane *lane);
void kt_ring_lanes_free(struct kt_ring_lanes *lanes);

kt_error *kt_ring_next_chunk(const struct kt_source *source, uint32_t lane, struct kt_chunk *chunk,
                             bool *found);
kt_error *kt_ring_decode(struct kt_source *source, uint32_t lane, const struct kt_chunk *chunk,
                         struct kt_scratch *scratch, struct kt_batch *batch);

#endif
