/*
 * One chunk on its way through a scan. Any thread decodes it, and draws from its events all that needs no
 * other chunk: the *merge entries* (the events that the selection keeps, each with the key that orders it),
 * what they say of tasks' names, and their counts. After that it only changes under the scan's own thread,
 * and is freed when the last window or block that holds it lets go.
 */
#ifndef KT_ENGINE_SCAN_CHUNK_JOB_H
#define KT_ENGINE_SCAN_CHUNK_JOB_H

#include "base/pool.h"
#include "base/text_freelist.h"
#include "engine/comm/names.h"
#include "engine/filter/selection.h"

/* What is done with the events of a type, and what is left to do with an entry. */
enum {
    KT_SHOW = 1,
    KT_TEST = 2,      /* it is shown only if the selection agrees */
    KT_TEST_NAME = 4, /* the same, for the tests that need its task's name, which only the merge knows */
    KT_NAMES = 8,     /* it tells tasks' names */
    KT_ENTERS = 16,   /* a function's entry, which has yet to be paired with its exit */
    KT_LEAVES = 32,   /* and such an exit */
    KT_CALL = 64,     /* an event of the function tracer, which a report indents */
    KT_LAST = 128,    /* no event: it follows the chunk's last entry, with the chunk's latest time */
};

enum {
    KT_ROW_LEAF = 1,     /* a function's entry, and its stream's next event is its exit */
    KT_ROW_LEAF_END = 2, /* that exit, after that entry */
    KT_ROW_BREAK = 4,    /* in a result with context: events were left out before it */
};

struct kt_merge_entry {
    int64_t key; /* the latest time so far in its lane */
    uint32_t ordinal;
    uint8_t marks, flags; /* its row's */
    uint16_t actions;
};

struct kt_merge_entries {
    struct kt_merge_entry *items;
    size_t count, capacity;
};

/* An event says that a task has this name, and the chunk's events repeat that up to the key `until`. */
struct kt_comm_update {
    int64_t key, until;
    const char *name;
    int32_t pid;
    uint32_t ordinal;
};

struct kt_count {
    int32_t of;
    int32_t events; /* a pid's may be split over several, and one of those be negative */
};

/* Events of one stream with no gap between them; or a gap. A stream's runs are listed in order. */
struct kt_stream_run {
    uint32_t stream, events; /* `stream` counts within the source */
    int64_t earliest, latest;
    const struct kt_gap *gap;
};

/* A chunk's column of times, which may outlive it. Once it has arrived, only the scan's thread holds it. */
struct kt_times {
    KT_VECTOR(int64_t) list;
    unsigned holders;
};

void kt_times_let_go(struct kt_times *times);

struct kt_chunk_job;
struct kt_worker;

/* Lets the reader of a scan do its own share of the work on each chunk. */
struct kt_chunk_hook {
    /* On the thread that decoded it, while it is in that core's cache. It may drop entries, and fill
     * `hook_data`. */
    kt_error *(*decoded)(struct kt_chunk_hook *hook, struct kt_chunk_job *job, unsigned worker);
    /* Optional. On the scan's thread, for each lane's chunks in order, before any of their entries is merged.
     */
    kt_error *(*arrived)(struct kt_chunk_hook *hook, const struct kt_chunk_job *job);
    bool needs_every_chunk; /* even one that the index rules out */
    bool reads_every_type;  /* also of the events that get no entry */
    bool needs_batch;       /* after decoded(). If not, the thread keeps that memory for its next chunk */
    /* It gets every event's time, and windows keep pace through chunks that have no entries. */
    bool counts_events;
};

/* What a scan wants of one source. */
struct kt_plan {
    struct kt_source *source;
    const struct kt_selection *selection;
    const bool *types; /* if not NULL, only these of the source's types get entries */
    uint8_t *actions;  /* for a gap, then for each type */
    uint8_t all_actions;
    bool only_names;
    bool counts; /* for the index */
    bool pairs_calls;
    bool keeps_every_batch; /* also that of a chunk with no entries */
    bool shows_all_entries; /* no start, and no test that needs a name, keeps the merge from showing one */
    struct kt_chunk_hook *hook; /* or NULL */
};

/* One thread's own. A zeroed struct is ready. */
struct kt_worker {
    unsigned number;
    struct kt_scratch scratch;
    KT_VECTOR(uint32_t) counts; /* by type, or by stream */
    KT_VECTOR(uint32_t) places; /* of some of a job's events or entries */
    KT_VECTOR(int64_t) keys;    /* of a chunk whose clock steps back */
    struct kt_batch batch;      /* of the last chunk that nobody needed afterwards */
    struct kt_name_cache *names;
    struct kt_text_freelist texts;
};

struct kt_chunk_job {
    struct kt_job work;
    struct kt_scan *scan;
    unsigned worker; /* that ran it */
    const struct kt_plan *plan;
    const struct kt_stream *stream;
    uint64_t first_ref;
    struct kt_chunk chunk;

    kt_error *error;
    struct kt_batch batch;  /* empty if nothing needs it after decoding */
    struct kt_times *times; /* for a hook that counts events, unless only the batch can tell them */
    struct kt_merge_entries entries;
    KT_VECTOR(struct kt_comm_update) comm_updates;
    KT_VECTOR(struct kt_count) type_counts, pid_counts;
    KT_VECTOR(struct kt_stream_run) runs; /* if the plan counts, or has a hook */
    struct kt_buffer hook_data;
    struct kt_arena hook_arena;
    size_t size;              /* of its bytes, once decoded */
    uint32_t events;          /* without the gaps */
    unsigned actions;         /* all that came up */
    int64_t earliest, latest; /* KT_NO_TIME if it has no times */
    uint64_t lag;             /* the furthest that a time lies behind an earlier one */
    bool may_end_in_entry;    /* the last event of one of its streams may be a function's entry */

    /* The scan's. */
    int64_t floor;
    struct kt_chunk_job *next;
    struct kt_chunk_job
        *following; /* the lane's next chunk, which it holds, if a function's exit may be there */
    unsigned holders;
    uint64_t pinned_for;
};

/* Points the job at a chunk. `lane` counts within the plan's source. */
void kt_chunk_job_init(struct kt_chunk_job *job, const struct kt_plan *plan, uint32_t lane, uint32_t number,
                       const struct kt_chunk *chunk);
kt_error *kt_chunk_job_run(struct kt_chunk_job *job, struct kt_worker *worker);
/* Takes in the latest time of the lane's earlier chunks, which the job could not know. */
kt_error *kt_chunk_job_apply_floor(struct kt_chunk_job *job, int64_t floor, struct kt_worker *worker);
/* Decodes it again if its batch was not kept. */
kt_error *kt_chunk_job_need_batch(struct kt_chunk_job *job, struct kt_worker *worker);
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
