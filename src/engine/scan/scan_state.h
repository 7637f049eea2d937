/* What the parts of a scan share: scan.c, lanes.c and merge.c. */
#ifndef KT_ENGINE_SCAN_SCAN_STATE_H
#define KT_ENGINE_SCAN_SCAN_STATE_H

#include "engine/comm/names.h"
#include "engine/scan/scan.h"
#include "engine/scan/tournament.h"

struct kt_source_scan {
    struct kt_plan plan;
    struct kt_chunk_iter_plan iter_plan;
    struct kt_names names;
    struct kt_findings findings; /* gathered where there is no index */
    struct kt_indexer *indexer;
};

struct kt_lane_scan {
    struct kt_source_scan *source;
    struct kt_chunk_iter iter;
    struct kt_chunk_job *queue, *queue_end;
    unsigned queued, depth;
    int64_t floor;

    struct kt_chunk_job *current;
    const struct kt_merge_entry *entry; /* backwards, their order and their keys are inverted */
    const struct kt_comm_update *comm_update;
    struct kt_named_task *task; /* of its last row */
    /* In this block, and before this key, that task's rows need nothing looked up. */
    int64_t alike_until;
    const int32_t *pids;
    int32_t pid;
    const char *const *name;
    const char *idle_name;
};

struct kt_scan {
    kt_trace *trace;
    struct kt_pool *pool;
    struct kt_worker *workers;
    struct kt_source_scan *sources;
    struct kt_lane_scan *lanes;

    struct kt_scan_options options;
    struct kt_position start;
    bool finished;
    bool *wanted_lanes;
    uint64_t *leaf_exits; /* for each stream: the reference, plus one, of the exit that ends its last leaf */
    unsigned greatest_depth, queued, queue_limit;
    uint64_t held_bytes, held_limit;
    struct kt_tournament tournament; /* of the lanes that have entries left */
    uint64_t events_before, bytes_done, bytes_total;
    uint64_t blocks;
    kt_scan_watcher *watcher;
    void *watcher_data;
};

/* Gives each lane that has a source its first chunk. */
kt_error *kt_lanes_start(struct kt_scan *scan);
/* Drops its chunks. */
void kt_lane_stop(struct kt_scan *scan, struct kt_lane_scan *lane);
/* Makes the lane's next chunk its current one, or leaves it with none. */
kt_error *kt_lane_advance(struct kt_scan *scan, struct kt_lane_scan *lane);
/* The chunk directly after the current one, decoded; NULL if the pass does not read it. */
kt_error *kt_lane_peek(struct kt_scan *scan, struct kt_lane_scan *lane, struct kt_chunk_job **job);

/* Reports findings and writes indexes. */
kt_error *kt_scan_finish(struct kt_scan *scan);
/* An index that was only a side effect is given up quietly; otherwise the error stands. */
kt_error *kt_scan_indexing_failed(struct kt_scan *scan, struct kt_source_scan *source, kt_error *error);

/* Once every lane has its first chunk. */
void kt_merge_start(struct kt_scan *scan);

#endif
