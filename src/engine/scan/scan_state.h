/* What the parts of a scan share. Only the scan's own thread changes it. */
#ifndef KT_ENGINE_SCAN_SCAN_STATE_H
#define KT_ENGINE_SCAN_SCAN_STATE_H

#include "engine/scan/freelist.h"
#include "engine/scan/scan.h"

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
    unsigned queued, depth, greatest_depth;
    int64_t floor;

    /* In its current chunk. Backwards, the entries' order and keys are inverted. */
    struct kt_chunk_job *current;
    const struct kt_merge_entry *uncut;       /* the first that is in no window yet */
    const struct kt_merge_entry *reached;     /* the cut has got this far, */
    const struct kt_merge_entry *stop;        /* and looks at the lane again here */
    KT_VECTOR(struct kt_comm_update) renames; /* the updates that may change a name, the last first */
    uint32_t first_part, last_part;           /* in the window that is being cut, plus one */
};

struct kt_scan {
    kt_trace *trace;
    struct kt_pool *pool;
    struct kt_worker *workers;
    struct kt_job_freelist free_jobs; /* which the workers take from */
    struct kt_source_scan *sources;
    struct kt_lane_scan *lanes;

    struct kt_scan_options options;
    struct kt_position start;
    bool finished;
    bool *wanted_lanes;
    unsigned queued, queue_limit;
    uint64_t held_bytes, held_limit;
    uint64_t events_before, bytes_done, bytes_total;
    kt_scan_watcher *watcher;
    void *watcher_data;

    /* cut.c */
    struct kt_tournament tournament; /* of the lanes that have chunks left */
    struct kt_window_bounds cutting;
    size_t entries_reached, bytes_passed, stride;
    kt_error *cut_error; /* it waits until the windows before it have been handed over */
    struct kt_queue windows;
    struct kt_window *window; /* the one handed over last, or NULL */
    size_t windows_ahead;

    /* rows.c */
    size_t rows_handed;   /* of that window */
    uint64_t *leaf_exits; /* for each stream: the reference, plus one, of the exit that ends its last leaf */
    uint64_t blocks;
};

/* lanes.c */

/* Gives each lane that has a source its first chunk. */
kt_error *kt_lanes_start(struct kt_scan *scan);
/* Drops its chunks. */
void kt_lane_stop(struct kt_scan *scan, struct kt_lane_scan *lane);
/* Makes the lane's next chunk its current one, or leaves it with none. */
kt_error *kt_lane_advance(struct kt_scan *scan, struct kt_lane_scan *lane);

/* renames.c */

/* Lists the renames of the lane's new chunk. */
kt_error *kt_lane_find_renames(struct kt_lane_scan *lane);
/* Applies the lane's next one, whose turn it is. That may give other lanes more, and then sets `*adds_more`.
 */
kt_error *kt_lane_apply_rename(struct kt_scan *scan, struct kt_lane_scan *lane, bool *adds_more);

/* cut.c */

/* Once every lane has its first chunk. */
void kt_cut_start(struct kt_scan *scan);

/* window.c */

/* Lets go of its chunks. */
void kt_window_release(struct kt_scan *scan, struct kt_window_bounds *bounds);

/* rows.c */

extern const struct kt_queue_steps kt_row_steps;

/* scan.c */

/* Reports findings and writes indexes. */
kt_error *kt_scan_finish(struct kt_scan *scan);
/* An index that was only a side effect is given up quietly; otherwise the error stands. */
kt_error *kt_scan_indexing_failed(struct kt_scan *scan, struct kt_source_scan *source, kt_error *error);

#endif
