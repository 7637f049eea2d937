/*
 * The layout of an index file, in this machine's byte order:
 *
 *     header | head: lanes, types, damage | chunk records, by lane | name records, by pid | totals
 *
 * The head is read when the file is opened, and the totals when they are asked for.
 */
#ifndef KT_ENGINE_INDEX_INDEX_FILE_H
#define KT_ENGINE_INDEX_INDEX_FILE_H

#include "engine/index/index.h"

/* Raise this when the layout changes, or anything that decoding puts in it. */
#define KT_INDEX_MAGIC "kestrace index 3"

/* What must be the same for an index to be that of a source. */
struct kt_index_identity {
    char magic[16];
    uint64_t device, inode, size, modified_s, modified_ns, changed_s, changed_ns, contents;
    uint64_t lanes, streams, types;
};

struct kt_index_header {
    struct kt_index_identity identity;
    uint64_t head_size, chunk_count, name_count, totals_size;
    uint32_t unused, check;
};

struct kt_index_identity kt_index_identify(const struct kt_source *source);
uint32_t kt_index_seed(const struct kt_index_identity *identity);
/* Each piece of the file ends in this check of its other bytes. One in the wrong place, or file, fails it. */
uint32_t kt_index_check(uint32_t seed, uint64_t offset, const void *piece, size_t size);

/* Between the file's times and the trace's. */
static inline int64_t kt_shift_time(int64_t time, int64_t offset)
{
    return time == KT_NO_TIME ? time : kt_wrapping_add(time, offset);
}

static inline void kt_shift_chunk_record(struct kt_chunk_record *record, int64_t offset)
{
    record->earliest = kt_shift_time(record->earliest, offset);
    record->latest = kt_shift_time(record->latest, offset);
    record->floor = kt_shift_time(record->floor, offset);
}

#endif
