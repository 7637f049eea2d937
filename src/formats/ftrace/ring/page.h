/* Ring-buffer pages ("sub-buffers"). */
#ifndef KT_FTRACE_RING_PAGE_H
#define KT_FTRACE_RING_PAGE_H

#include "formats/ftrace/ftrace.h"

#define KT_PAGE_SIZE_LIMIT (32 * KT_MIB)

/* What a run's `offset` is: its first page's place in the file, its compressed block's, or an address. */
enum kt_pages_place { KT_PAGES_IN_FILE, KT_PAGES_IN_BLOCK, KT_PAGES_IN_MEMORY };

/* A run of pages in a batch's bytes. The last may be cut short. */
struct kt_pages {
    size_t start, size;
    uint32_t page_size;
    /* For messages. */
    uint64_t offset;
    enum kt_pages_place place;
    const char *stream_name;
};

static inline bool kt_is_page_size(uint64_t size)
{
    return size >= 64 && size <= KT_PAGE_SIZE_LIMIT && (size & (size - 1)) == 0;
}

/* Appends their events, losses and damage to the batch. */
kt_error *kt_pages_decode(struct kt_ftrace *ftrace, const struct kt_pages *pages, struct kt_batch *batch);

#endif
