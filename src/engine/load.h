/* The parallel part of a scan: one chunk decoded, and the events picked from it that the merge has to see. */
#ifndef KT_ENGINE_LOAD_H
#define KT_ENGINE_LOAD_H

#include "base/pool.h"
#include "engine/index.h"
#include "engine/selection.h"
#include "engine/sightings.h"

/* What the merge does with a pick. */
enum {
    KT_SHOW = 1,
    KT_TEST = 2,      /* it is shown only if the selection agrees; the load settles this */
    KT_TEST_NAME = 4, /* the same, for the tests that need its task's name, which only the merge knows */
    KT_NAMES = 8,     /* it tells tasks' names: two of the load's sightings */
    KT_CALL = 16,     /* a function event */
    KT_LAST = 32,     /* no event: the end of the chunk, so that lanes advance in step */
};

struct kt_pick {
    int64_t key;
    uint32_t ordinal;
    uint16_t actions;
    uint8_t marks;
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
    bool counts;                  /* for the index */
    struct kt_digester *digester; /* or NULL */
};

/* One thread's own. A zeroed struct is ready. */
struct kt_worker {
    struct kt_scratch scratch;
    KT_VECTOR(uint32_t) type_counts;
    /* Loads that it ran and that are done with. Memory is cheapest to write again on the core that wrote it
     * last. */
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
    int64_t earliest, latest; /* KT_NO_TIME if it has no times */
    uint64_t lag;             /* the furthest that a time lies behind an earlier one */

    /* The scan's. */
    int64_t floor;
    struct kt_load *next;
    struct kt_load *following; /* the lane's next chunk, if a function's exit is there */
    unsigned holders;
    uint64_t pinned_for;
};

/* `actions` must have room for the source's types and one more. */
void kt_plan_fill(struct kt_plan *plan, bool learns_names);

/* Points the load at a chunk. `lane` counts within the plan's source. */
void kt_load_aim(struct kt_load *load, const struct kt_plan *plan, uint32_t lane, uint32_t number,
                 const struct kt_chunk *chunk);
kt_error *kt_load_run(struct kt_load *load, struct kt_worker *worker);
/* Takes in the latest time of the lane's earlier chunks, which the load could not know. */
kt_error *kt_load_settle(struct kt_load *load, int64_t floor, struct kt_worker *worker);
/* Puts back the next sighting of a task, if it was left out as a repeat. The merge has got to `next_pick` and
 * `next`. */
kt_error *kt_load_recall_sighting(struct kt_load *load, const struct kt_pick *next_pick,
                                  const struct kt_sighting *next, int32_t pid, struct kt_position after);
void kt_load_free(struct kt_load *load);
/* Gives a new load the memory of the one that the worker's thread finished with last. */
void kt_load_borrow_memory(struct kt_load *load, struct kt_worker *worker);
/* Frees an allocated load, or keeps it among up to `limit` spares of the worker that ran it. */
void kt_load_retire(struct kt_load *load, unsigned limit);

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

/* The columns, for a reader that goes on through the chunk. */
KT_HOT_INLINE void kt_load_prefetch(const struct kt_load *load, uint32_t ordinal)
{
    const struct kt_batch *batch = &load->batch;
    kt_prefetch(batch->time + ordinal, 256);
    kt_prefetch(batch->offset + ordinal, 192);
    kt_prefetch(batch->size + ordinal, 192);
    kt_prefetch(batch->pid + ordinal, 192);
    kt_prefetch(batch->type + ordinal, 128);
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
