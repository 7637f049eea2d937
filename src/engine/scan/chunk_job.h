/* The parallel part of a scan: one chunk decoded, and the events picked from it that the merge has to see. */
#ifndef KT_ENGINE_SCAN_CHUNK_JOB_H
#define KT_ENGINE_SCAN_CHUNK_JOB_H

#include "base/pool.h"
#include "engine/filter/selection.h"
#include "engine/index/index.h"

/* What is done with an entry. */
enum {
    KT_SHOW = 1,
    KT_TEST = 2,      /* it is shown only if the selection agrees; the job settles this */
    KT_TEST_NAME = 4, /* the same, for the tests that need its task's name, which only the merge knows */
    KT_NAMES = 8,     /* it tells tasks' names: two of the job's comm updates */
    KT_ENTERS = 16,   /* a function's entry, which has yet to be paired with its exit */
    KT_LEAVES = 32,   /* and such an exit */
    KT_CALL = 64,     /* an event of the function tracer, which only a report cares about */
    KT_LAST = 128,    /* no event: the end of the chunk, so that lanes advance in step */
};

enum {
    KT_ROW_LEAF = 1,     /* a function's entry, and its stream's next event is its exit */
    KT_ROW_LEAF_END = 2, /* that exit, after that entry */
    KT_ROW_BREAK = 4,    /* in a result with context: events were left out before it */
};

struct kt_merge_entry {
    int64_t key;
    uint32_t ordinal;
    uint8_t marks, flags; /* its row's */
    uint16_t actions;
};

/* An event that tells names has two. A pid of 0 is none. */
struct kt_comm_update {
    int32_t pid;
    const char *name;
    int64_t until;
};

struct kt_count {
    int32_t of;
    int32_t events; /* a pid's may be split over several, and one of those be negative */
};

struct kt_chunk_job;
struct kt_worker;

/*
 * Gets each job on the thread that decoded it, once its entries are made. It may mark entries and add some,
 * and leaves in the job's `digest` what the reader of the rows needs, which saves that one the batch's
 * memory.
 */
struct kt_chunk_hook {
    kt_error *(*run)(struct kt_chunk_hook *hook, struct kt_chunk_job *job, struct kt_worker *worker);
    bool needs_every_chunk; /* even one that the index rules out */
};

/* What a scan wants of one source. */
struct kt_plan {
    struct kt_source *source;
    const struct kt_selection *selection;
    uint8_t *actions; /* for a gap, then for each type */
    bool only_names;
    bool counts; /* for the index */
    bool pairs_calls;
    bool shows_all_entries; /* no start, and no test that needs a name, keeps the merge from showing one */
    struct kt_chunk_hook *hook; /* or NULL */
};

/* One thread's own. A zeroed struct is ready. */
struct kt_worker {
    struct kt_scratch scratch;
    KT_VECTOR(uint32_t) type_counts;
    KT_VECTOR(uint32_t) places; /* of some of a job's events or entries */
    _Atomic(struct kt_chunk_job *) freelist;
    atomic_uint free_count;
};

struct kt_chunk_job {
    struct kt_job work;
    struct kt_worker *workers, *runner;
    const struct kt_plan *plan;
    const struct kt_stream *stream;
    uint64_t first_ref;
    struct kt_chunk chunk;

    kt_error *error;
    struct kt_batch batch;
    KT_VECTOR(struct kt_merge_entry) entries;
    KT_VECTOR(struct kt_comm_update) comm_updates;
    KT_VECTOR(struct kt_count) type_counts, pid_counts;
    struct kt_buffer hook_data;
    unsigned actions;         /* all that came up */
    int64_t earliest, latest; /* KT_NO_TIME if it has no times */
    uint64_t lag;             /* the furthest that a time lies behind an earlier one */

    /* The scan's. */
    int64_t floor;
    struct kt_chunk_job *next;
    struct kt_chunk_job *following; /* the lane's next chunk, if a function's exit is there */
    unsigned holders;
    uint64_t pinned_for;
};

/* Points the job at a chunk. `lane` counts within the plan's source. */
void kt_chunk_job_init(struct kt_chunk_job *job, const struct kt_plan *plan, uint32_t lane, uint32_t number,
                       const struct kt_chunk *chunk);
kt_error *kt_chunk_job_run(struct kt_chunk_job *job, struct kt_worker *worker);
/* Takes in the latest time of the lane's earlier chunks, which the job could not know. */
kt_error *kt_chunk_job_apply_floor(struct kt_chunk_job *job, int64_t floor, struct kt_worker *worker);
void kt_chunk_job_free(struct kt_chunk_job *job);

void kt_worker_free(struct kt_worker *worker);
/* An error if something went wrong in its scratch. */
kt_error *kt_worker_check(struct kt_worker *worker, struct kt_notices *notices);

KT_HOT_INLINE const struct kt_stream *kt_chunk_job_stream(const struct kt_chunk_job *job, uint32_t ordinal)
{
    return KT_UNLIKELY(job->batch.mixes_streams)
               ? &job->stream->source->streams.items[job->batch.stream[ordinal]]
               : job->stream;
}

/* The first ordinal from `ordinal` on that belongs to the stream, or else the batch's count. */
KT_HOT_INLINE uint32_t kt_chunk_job_find_stream(const struct kt_chunk_job *job, uint32_t ordinal,
                                                const struct kt_stream *stream)
{
    while (ordinal < job->batch.count && kt_chunk_job_stream(job, ordinal) != stream)
        ordinal++;
    return ordinal;
}

/* How far ahead a loop over entries asks for their payloads. */
#define KT_ENTRIES_AHEAD 12

KT_HOT_INLINE void kt_chunk_job_prefetch_payload(const struct kt_chunk_job *job, uint32_t ordinal)
{
    kt_prefetch(job->batch.bytes.data, job->batch.offset[ordinal]);
    kt_prefetch(job->batch.bytes.data, (size_t)job->batch.offset[ordinal] + 63);
}

/* All but its task's name and its marks. */
KT_HOT_INLINE void kt_chunk_job_event(const struct kt_chunk_job *job, uint32_t ordinal,
                                      struct kt_scratch *scratch, kt_event *event)
{
    const struct kt_batch *batch = &job->batch;
    uint16_t type = batch->type[ordinal];
    *event = (kt_event){.time = batch->time[ordinal],
                        .stream = kt_chunk_job_stream(job, ordinal),
                        .ref = job->first_ref + ordinal,
                        .pid = batch->pid[ordinal],
                        .scratch = scratch};
    if (KT_LIKELY(type != KT_GAP)) {
        event->type = &job->stream->source->types[type];
        event->payload = (struct kt_span){batch->bytes.data + batch->offset[ordinal], batch->size[ordinal]};
    } else {
        event->gap = &batch->gaps.items[batch->offset[ordinal]];
        event->time = event->time == KT_NO_TIME ? 0 : event->time;
    }
}

#endif
