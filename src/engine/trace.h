/* An open trace, and the order of its events. */
#ifndef KT_ENGINE_TRACE_H
#define KT_ENGINE_TRACE_H

#include "base/cache/file.h"
#include "model/event.h"

#define KT_THREAD_LIMIT 256

/* Descriptors plus one, so that a zeroed struct has none. Whoever owns it closes them. */
struct kt_kept_files {
    atomic_int fds[8];
};

struct kt_trace {
    struct kt_notices notices;
    struct kt_source *sources;
    size_t source_count, type_count, buffer_count, stream_count, lane_count;
    struct kt_source *formats; /* lends its event formats to the others; or NULL */
    unsigned spare_descriptors;

    unsigned threads;
    char *cache_folder; /* NULL for none */
    void (*progress)(uint64_t done, uint64_t total, void *data);
    void *progress_data;
    /* Optional: called between chunks, on the thread that scans. Its error ends the pass. */
    kt_error *(*poll)(void);
    kt_watcher *watcher; /* the same, for the public API */
    void *watcher_data;

    /* Optional: holds the timeline's checkpoints, whatever becomes of the cache. */
    struct kt_kept_files *kept_files;

    pthread_mutex_t build_lock;          /* so that those who need an index wait for one build */
    _Atomic(struct kt_index *) *indexes; /* for each source; once set, it stays */
};

/* As kt_trace_open(), but it tries these formats. The list ends with NULL. */
kt_error *kt_trace_open_as(const struct kt_format *const *formats, const char *const *paths, size_t count,
                           const struct kt_open_options *options, kt_trace **trace);
/* Asks `poll` and the watcher whether to go on. */
kt_error *kt_trace_poll(const kt_trace *trace, uint64_t done, uint64_t total);
/* Warns where the times of different buffers cannot be compared. Call it once the offsets are set. */
void kt_trace_check_clocks(kt_trace *trace);
/* Puts a finished file in the cache, unless one of the inputs has changed meanwhile. */
kt_error *kt_trace_publish(const kt_trace *trace, struct kt_cache_file *file);
/* Whether all its times are ticks rather than nanoseconds. */
bool kt_source_counts_ticks(const struct kt_source *source);

/* A reference is a lane of the trace, a chunk of that lane and an ordinal in that chunk. */
#define KT_CHUNK_LIMIT ((uint32_t)1 << 24)
#define KT_LAST_ORDINAL 0xffffff

static inline uint64_t kt_ref(uint32_t lane, uint32_t chunk, uint32_t ordinal)
{
    return (uint64_t)lane << 48 | (uint64_t)chunk << 24 | ordinal;
}

static inline uint32_t kt_ref_lane(uint64_t ref)
{
    return (uint32_t)(ref >> 48);
}

static inline uint32_t kt_ref_chunk(uint64_t ref)
{
    return (uint32_t)(ref >> 24) & (KT_CHUNK_LIMIT - 1);
}

static inline uint32_t kt_ref_ordinal(uint64_t ref)
{
    return (uint32_t)ref & KT_LAST_ORDINAL;
}

/* Events are in order of these. The key is the latest time so far in the event's lane. */
struct kt_position {
    int64_t key;
    uint64_t ref;
};

#define KT_START ((struct kt_position){INT64_MIN, 0})
#define KT_END ((struct kt_position){INT64_MAX, UINT64_MAX})

static inline bool kt_position_before(struct kt_position a, struct kt_position b)
{
    return a.key != b.key ? a.key < b.key : a.ref < b.ref;
}

/* The source that a lane of the trace belongs to. */
struct kt_source *kt_source_of_lane(const kt_trace *trace, uint32_t lane);

#endif
