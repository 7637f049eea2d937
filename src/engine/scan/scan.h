/*
 * A pass over a trace, in order. Threads decode and filter its chunks; the calling thread cuts what they keep
 * into windows of time (window.h); threads merge those. The caller gets the windows in order, as blocks of
 * rows or after steps of its own. Its memory follows the lanes and the threads, never the events. A pass from
 * the start over a source with no index builds one on the way.
 */
#ifndef KT_ENGINE_SCAN_SCAN_H
#define KT_ENGINE_SCAN_SCAN_H

#include "engine/index/indexer.h"
#include "engine/scan/chunk_iter.h"
#include "engine/scan/window.h"

/* About as many as a block has, unless it is asked for fewer. */
#define KT_BLOCK_ROWS 4096

struct kt_row {
    struct kt_chunk_job *job;
    const char *task;
    int64_t key;
    uint32_t ordinal;
    uint8_t marks, flags;
};

struct kt_row_list {
    struct kt_row *items;
    size_t count, capacity;
};

/* Rows in order, and a hold on the chunks that they lie in. A zeroed struct is empty. */
struct kt_block {
    struct kt_row_list rows;
    KT_VECTOR(struct kt_chunk_job *) pins;
    uint64_t number;
    unsigned actions; /* all that came up in those chunks */
    bool has_gaps;    /* in those chunks, though perhaps not among the rows */
};

struct kt_scan_options {
    const struct kt_selection *selection; /* NULL for every event; it must outlive the pass */
    const bool *types;                    /* if not NULL, only these of the trace's, and gaps; the same */
    const bool *streams;                  /* if not NULL, the only ones that must be read; the same */
    struct kt_chunk_hook *hook;           /* or NULL; the same */
    /* If set, these take the place of the merge into rows. Their items start with a struct kt_window. */
    const struct kt_queue_steps *window_steps;
    bool needs_names, pairs_calls;
    bool only_looks; /* it builds no index and raises no notices */
    /* These two need the index. Forwards it yields what is at or after `start`; backwards, what is before. */
    const struct kt_position *start;
    bool backwards;
    /* If set, one for each lane of the trace: a forward pass reads only these, and builds no index. */
    const struct kt_chunk_range *ranges;
    /* If set, the pass does nothing but build this source's index. */
    struct kt_source *indexed;
    enum kt_index_need need;
};

kt_error *kt_scan_create(kt_trace *trace, struct kt_scan **scan);
/* Release its blocks first. */
void kt_scan_free(struct kt_scan *scan);
/* Begins a pass, in place of any before. Release that one's blocks first. */
kt_error *kt_scan_start(struct kt_scan *scan, const struct kt_scan_options *options);
/* For a pass that ends early: the user may have cancelled it while it read ahead, and will not say so again.
 */
kt_error *kt_scan_pop_cancellation(struct kt_scan *scan);
/* Called on the scan's thread after each chunk, in every pass from now on. Its error ends the pass. NULL
 * removes it. */
typedef kt_error *kt_scan_watcher(uint64_t done, uint64_t total, void *data);
void kt_scan_watch(struct kt_scan *scan, kt_scan_watcher *watcher, void *data);
/* Ends the pass, and drops all that refers to its selection, which may then be freed. */
void kt_scan_forget_selection(struct kt_scan *scan);
/* Releases the block and fills it with up to `limit` rows; with none, only at the end. */
kt_error *kt_scan_next(struct kt_scan *scan, struct kt_block *block, size_t limit);
/*
 * For a pass with `window_steps`: the next window, once it has been through them, or NULL at the end. It
 * lasts until the next call. Those that are cut from now on have about `wanted` entries.
 */
kt_error *kt_scan_next_window(struct kt_scan *scan, size_t wanted, struct kt_window **window);
/* Returns when no window's steps are running or waiting to. */
void kt_scan_wait(struct kt_scan *scan);
/* Just after a forward start with no selection: how many events lie before it. */
uint64_t kt_scan_events_before(const struct kt_scan *scan);
/* Raises the notices that a pass raises at its end, from the index, for the streams that the selection wants.
 */
kt_error *kt_report_findings(kt_trace *trace, const struct kt_selection *selection);

/* For whoever puts the rows to use on the same threads. */
struct kt_pool *kt_scan_pool(struct kt_scan *scan);
struct kt_worker *kt_scan_worker(struct kt_scan *scan, unsigned worker);

/* Only the scan's thread may call these. */
kt_error *kt_block_add(struct kt_block *block, const struct kt_row *row);
void kt_block_release(struct kt_scan *scan, struct kt_block *block);
void kt_block_free(struct kt_scan *scan, struct kt_block *block);
void kt_scan_let_go(struct kt_scan *scan, struct kt_chunk_job *job);

KT_HOT_INLINE void kt_row_event(const struct kt_row *row, struct kt_scratch *scratch, kt_event *event)
{
    kt_chunk_job_event(row->job, row->ordinal, scratch, event);
    event->task = row->task;
    event->marks = row->marks;
}

/* For a reader that goes on through a block: asks for what it needs some dozens of rows later. */
KT_HOT_INLINE void kt_row_prefetch(const struct kt_row *row)
{
    const struct kt_batch *batch = &row->job->batch;
    size_t ordinal = row->ordinal;
    kt_prefetch(row, 4096);
    kt_prefetch(batch->bytes.data, (size_t)batch->offset[ordinal] + 4096);
    if ((uintptr_t)row / sizeof(*row) % 4)
        return;
    kt_prefetch(batch->time + ordinal, 1024);
    kt_prefetch(batch->offset + ordinal, 512);
    kt_prefetch(batch->size + ordinal, 512);
    kt_prefetch(batch->pid + ordinal, 512);
    kt_prefetch(batch->type + ordinal, 256);
}

/* The ordinal of the next event of the row's stream, or else the batch's count. */
static inline uint32_t kt_row_successor(const struct kt_row *row)
{
    return kt_chunk_job_find_stream(row->job, row->ordinal + 1, kt_chunk_job_stream(row->job, row->ordinal));
}

/* The exit that belongs to a KT_ROW_LEAF. */
static inline void kt_row_exit(const struct kt_row *row, struct kt_scratch *scratch, kt_event *event)
{
    const struct kt_chunk_job *job = row->job;
    uint32_t ordinal = kt_row_successor(row);
    if (KT_UNLIKELY(ordinal == job->batch.count)) {
        ordinal = kt_chunk_job_find_stream(job->following, 0, kt_chunk_job_stream(job, row->ordinal));
        job = job->following;
    }
    kt_chunk_job_event(job, ordinal, scratch, event);
}

static inline bool kt_row_is_gap(const struct kt_row *row)
{
    return row->job->batch.type[row->ordinal] == KT_GAP;
}

/* Damage is reported when its gap is handed over, and what never was, at the end of a pass. */
static inline void kt_row_report_damage(const struct kt_row *row)
{
    const struct kt_batch *batch = &row->job->batch;
    if (KT_UNLIKELY(batch->gaps.count) && kt_row_is_gap(row) &&
        batch->gaps.items[batch->offset[row->ordinal]].damage)
        KT_SOURCE_NOTICE(row->job->stream->source, KT_DAMAGE, "%s",
                         batch->gaps.items[batch->offset[row->ordinal]].cause);
}

static inline struct kt_position kt_row_position(const struct kt_row *row)
{
    return (struct kt_position){row->key, row->job->first_ref + row->ordinal};
}

#endif
