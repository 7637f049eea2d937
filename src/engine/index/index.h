/*
 * One source's index: a record for each chunk, one for each change of a task's name, and the totals. Records
 * are read and checked as they are needed; one that fails its check has the whole index built again, unseen.
 *
 * The file holds the source's own times and lane numbers. These calls give the trace's.
 */
#ifndef KT_ENGINE_INDEX_INDEX_H
#define KT_ENGINE_INDEX_INDEX_H

#include "engine/index/findings.h"
#include "engine/trace.h"
#include "model/tally.h"

#define KT_TYPE_WORDS 8
#define KT_PID_WORDS 14

enum { KT_CHUNK_HAS_GAPS = 1, KT_CHUNK_ENDS_IN_ENTRY = 2 };

/* Sets of types and of pids. They may claim a member that they lack, but never the reverse. */
struct kt_members {
    uint64_t types[KT_TYPE_WORDS], pids[KT_PID_WORDS];
};

struct kt_chunk_record {
    struct kt_chunk chunk;
    int64_t earliest, latest;
    int64_t floor;          /* the latest time in the lane's earlier chunks, or KT_NO_TIME */
    uint64_t events_before; /* in the lane */
    struct kt_members members;
    uint32_t events, flags, unused, check;
};

struct kt_name_record {
    struct kt_position from;
    int32_t pid;
    char name[KT_TASK_NAME_SIZE];
    uint32_t check;
};

struct kt_lane_record {
    uint64_t first_chunk, chunks, events;
};

/* Where its parts lie in the file. */
struct kt_index_places {
    uint64_t chunks, chunk_count, names, name_count;
    struct kt_cache_piece totals, tasks;
};

struct kt_index {
    kt_trace *trace;
    struct kt_source *source;
    struct kt_cache_file file;
    struct kt_index_places at;
    struct kt_lane_record *lanes;
    uint16_t *bit_of_type; /* plus one; 0 for a type that never occurs */
    struct kt_findings findings;
};

static inline void kt_members_add_type(struct kt_members *members, unsigned bit)
{
    members->types[bit / 64 % KT_TYPE_WORDS] |= (uint64_t)1 << bit % 64;
}

static inline void kt_members_add_pid(struct kt_members *members, int32_t pid)
{
    members->pids[(uint32_t)pid / 64 % KT_PID_WORDS] |= (uint64_t)1 << (uint32_t)pid % 64;
}

/* The key of a chunk's last event. */
static inline int64_t kt_chunk_ceiling(const struct kt_chunk_record *record)
{
    return KT_MAX(record->floor, record->latest);
}

/* Takes the source's index from the cache, if a sound one is there. */
void kt_index_find(kt_trace *trace, struct kt_source *source);
/* Makes the file the source's index, or the new backing of the one it has. It may take `file` over, and then
 * zeroes it. */
kt_error *kt_index_adopt(kt_trace *trace, struct kt_source *source, struct kt_cache_file *file,
                         struct kt_span root);
void kt_index_free(struct kt_index *index);

static inline struct kt_index *kt_index_of(const kt_trace *trace, const struct kt_source *source)
{
    return atomic_load(&trace->indexes[source->index]);
}

/* Builds the index of each source that has none. */
kt_error *kt_index_require(kt_trace *trace);
/* Builds one afresh, in one pass. With `must_cache`, it is an error if the cache cannot take it. */
kt_error *kt_index_build(kt_trace *trace, struct kt_source *source, bool must_cache);

uint64_t kt_index_event_count(const struct kt_index *index);
/* `lane` counts within the source. */
kt_error *kt_index_chunks(struct kt_index *index, uint32_t lane, uint64_t first, size_t count,
                          struct kt_chunk_record *records);
/* The lane's first chunk that ends at or after `position`, or the number of its chunks. */
kt_error *kt_index_search(struct kt_index *index, uint32_t lane, struct kt_position position,
                          uint64_t *chunk);
/* They are in order of pid, then of position. */
kt_error *kt_index_name(struct kt_index *index, uint64_t number, struct kt_name_record *record);
/* Fills a tally that has been initialised, without its tasks if it skips them. */
kt_error *kt_index_totals(struct kt_index *index, struct kt_tally *tally);

#endif
