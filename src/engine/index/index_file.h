/*
 * The layout of an index, which is a cache file (base/cache/file.h) in this machine's byte order:
 *
 *     chunk records, by lane | name records, by pid | totals | tasks' totals | root: places, lanes, types,
 * damage
 *
 * The root is read when the file is opened, and the rest when it is asked for.
 */
#ifndef KT_ENGINE_INDEX_INDEX_FILE_H
#define KT_ENGINE_INDEX_INDEX_FILE_H

#include "engine/index/index.h"

/* Raise this when the layout changes, or anything that decoding puts in it. */
#define KT_INDEX_MAGIC "kestrace index 4"

/* Free its bytes. */
struct kt_cache_key kt_index_key(const struct kt_source *source);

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
