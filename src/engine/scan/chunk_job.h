/* The parallel part of a scan: one chunk decoded, and the events picked from it that the merge has to see. */
#ifndef KT_ENGINE_SCAN_CHUNK_JOB_H
#define KT_ENGINE_SCAN_CHUNK_JOB_H

#include "base/pool.h"
#include "engine/filter/selection.h"
#include "engine/index/index.h"

/* What is done with a pick. */
enum {
    KT_SHOW = 1,
    KT_TEST = 2,      /* it is shown only if the selection agrees; the load settles this */
    KT_TEST_NAME = 4, /* the same, for the tests that need its task's name, which only the merge knows */
    KT_NAMES = 8,     /* it tells tasks' names: two of the load's sightings */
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

struct kt_pick {
    int64_t key;
    uint32_t ordinal;
    uint8_t marks, flags; /* its row's */
    uint16_t actions;
};

/* An event that tells names has two. A pid of 0 is none. */
struct kt_sighting {
    int32_t pid;
    const char *name;
    int64_t until;
};

struct kt_count {
    int32_t of;
    int32_t events; /* a pid's may be split over several, and one of those be negative */
};

struct kt_load;
struct kt_worker;

/*
 * Gets each load on the thread that decoded it, once its picks are made. It may mark picks and add some, and
 * leaves in the load's `digest` what the reader of the rows needs, which saves that one the batch's memory.
 */
struct kt_digester {
    kt_error *(*run)(struct kt_digester *digester, struct kt_load *load, struct kt_worker *worker);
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
    bool shows_all_picks; /* no start, and no test that needs a name, keeps the merge from showing one */
    struct kt_digester *digester; /* or NULL */
};

/* One thread's own. A zeroed struct is ready. */
struct kt_worker {
    struct kt_scratch scratch;
    KT_VECTOR(uint32_t) type_counts;
    KT_VECTOR(uint32_t) places; /* of some of a load's events or picks */
    _Atomic(struct kt_load *) spares;
    atomic_uint spare_count;
};

struct kt_load {
    struct kt_job job;
    struct kt_worker *workers, *runner;
    const struct kt_plan *plan;
    const struct kt_stream *stream;
    uint64_t first_ref;
    struct kt_chunk chunk;

    kt_error *error;
    struct kt_batch batch;
    KT_VECTOR(struct kt_pick) picks;
    KT_VECTOR(struct kt_sighting) sightings;
    KT_VECTOR(struct kt_count) type_counts, pid_counts;
    struct kt_buffer digest;
    unsigned actions;         /* all that came up */
    int64_t earliest, latest; /* KT_NO_TIME if it has no times */
    uint64_t lag;             /* the furthest that a time lies behind an earlier one */

    /* The scan's. */
    int64_t floor;
    struct kt_load *next;
    struct kt_load *following; /* the lane's next chunk, if a function's exit is there */
    unsigned holders;
    uint64_t pinned_for;
};

/* Points the load at a chunk. `lane` counts within the plan's source. */
void kt_load_aim(struct kt_load *load, const struct kt_plan *plan, uint32_t lane, uint32_t number,
                 const struct kt_chunk *chunk);
kt_error *kt_load_run(struct kt_load *load, struct kt_worker *worker);
/* Takes in the latest time of the lane's earlier chunks, which the load could not know. */
kt_error *kt_load_settle(struct kt_load *load, int64_t floor, struct kt_worker *worker);
void kt_load_free(struct kt_load *load);

void kt_worker_free(struct kt_worker *worker);
/* An error if something went wrong in its scratch. */
kt_error *kt_worker_check(struct kt_worker *worker, struct kt_notices *notices);

KT_HOT_INLINE const struct kt_stream *kt_load_stream(const struct kt_load *load, uint32_t ordinal)
{
    return KT_UNLIKELY(load->batch.mixes_streams)
               ? &load->stream->source->streams.items[load->batch.stream[ordinal]]
               : load->stream;
}

/* The first ordinal from `ordinal` on that belongs to the stream, or else the batch's count. */
KT_HOT_INLINE uint32_t kt_load_find_stream(const struct kt_load *load, uint32_t ordinal,
                                           const struct kt_stream *stream)
{
    while (ordinal < load->batch.count && kt_load_stream(load, ordinal) != stream)
        ordinal++;
    return ordinal;
}

/* How far ahead a loop over picks asks for their payloads. */
#define KT_PICKS_AHEAD 12

KT_HOT_INLINE void kt_load_prefetch_payload(const struct kt_load *load, uint32_t ordinal)
{
    kt_prefetch(load->batch.bytes.data, load->batch.offset[ordinal]);
    kt_prefetch(load->batch.bytes.data, (size_t)load->batch.offset[ordinal] + 63);
}

/* All but its task's name and its marks. */
KT_HOT_INLINE void kt_load_event(const struct kt_load *load, uint32_t ordinal, struct kt_scratch *scratch,
                                 kt_event *event)
{
    const struct kt_batch *batch = &load->batch;
    uint16_t type = batch->type[ordinal];
    *event = (kt_event){.time = batch->time[ordinal],
                        .stream = kt_load_stream(load, ordinal),
                        .ref = load->first_ref + ordinal,
                        .pid = batch->pid[ordinal],
                        .scratch = scratch};
    if (KT_LIKELY(type != KT_GAP)) {
        event->type = &load->stream->source->types[type];
        event->payload = (struct kt_span){batch->bytes.data + batch->offset[ordinal], batch->size[ordinal]};
    } else {
        event->gap = &batch->gaps.items[batch->offset[ordinal]];
        event->time = event->time == KT_NO_TIME ? 0 : event->time;
    }
}

#endif
