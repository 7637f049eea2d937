#include "engine/query/fetch.h"

#include "engine/scan/merge_entries.h"

#include <inttypes.h>

#define KEPT_CHUNKS 64

struct kt_fetcher {
    kt_trace *trace;
    struct kt_arena arena;
    struct kt_plan *plans;  /* for each source */
    struct kt_names *names; /* the same */
    struct kt_chunk_job loads[KEPT_CHUNKS];
    bool is_loaded[KEPT_CHUNKS];
};

static kt_error *prepare(struct kt_fetcher *fetcher)
{
    kt_trace *trace = fetcher->trace;
    KT_TRY(kt_index_require(trace));
    fetcher->plans = KT_NEW(&fetcher->arena, struct kt_plan, trace->source_count);
    fetcher->names = KT_NEW(&fetcher->arena, struct kt_names, trace->source_count);
    KT_NEED(fetcher->plans && fetcher->names);
    for (size_t i = 0; i < trace->source_count; i++) {
        struct kt_source *source = &trace->sources[i];
        kt_names_init(&fetcher->names[i], source, kt_index_of(trace, source));
        fetcher->plans[i] = (struct kt_plan){
            .source = source, .actions = KT_NEW(&fetcher->arena, uint8_t, source->type_count + 1)};
        KT_NEED(fetcher->plans[i].actions);
        kt_plan_fill(&fetcher->plans[i], false);
    }
    return NULL;
}

kt_error *kt_fetcher_create(kt_trace *trace, struct kt_fetcher **fetcher)
{
    struct kt_fetcher *made = calloc(1, sizeof(*made));
    KT_NEED(made);
    made->trace = trace;
    kt_error *error = prepare(made);
    if (error)
        kt_fetcher_free(made);
    else
        *fetcher = made;
    return error;
}

void kt_fetcher_free(struct kt_fetcher *fetcher)
{
    if (!fetcher)
        return;
    for (size_t i = 0; i < KEPT_CHUNKS; i++)
        kt_chunk_job_free(&fetcher->loads[i]);
    for (size_t i = 0; fetcher->names && i < fetcher->trace->source_count; i++)
        kt_names_free(&fetcher->names[i]);
    kt_arena_free(&fetcher->arena);
    free(fetcher);
}

static kt_error *no_such_event(uint64_t ref)
{
    return kt_fail(KT_BAD_USAGE, "no event of this trace has the reference 0x%" PRIx64, ref);
}

static kt_error *load_chunk(struct kt_fetcher *fetcher, uint64_t ref, struct kt_worker *worker,
                            struct kt_chunk_job *job)
{
    if (kt_ref_lane(ref) >= fetcher->trace->lane_count)
        return no_such_event(ref);
    const struct kt_source *source = kt_source_of_lane(fetcher->trace, kt_ref_lane(ref));
    struct kt_index *index = kt_index_of(fetcher->trace, source);
    uint32_t lane = kt_ref_lane(ref) - source->first_lane;
    struct kt_chunk_record record;
    if (kt_ref_chunk(ref) >= index->lanes[lane].chunks)
        return no_such_event(ref);
    KT_TRY(kt_index_chunks(index, lane, kt_ref_chunk(ref), 1, &record));
    kt_chunk_job_init(job, &fetcher->plans[source->index], lane, kt_ref_chunk(ref), &record.chunk);
    KT_TRY(kt_chunk_job_run(job, worker));
    return kt_chunk_job_apply_floor(job, record.floor, worker);
}

kt_error *kt_fetch(struct kt_fetcher *fetcher, uint64_t ref, struct kt_worker *worker, struct kt_row *row)
{
    /* With few lanes, each keeps two chunks, for a reader that goes to and fro across their border. */
    size_t slot = (kt_ref_lane(ref) + (kt_ref_chunk(ref) & 1) * KEPT_CHUNKS / 2) % KEPT_CHUNKS;
    struct kt_chunk_job *job = &fetcher->loads[slot];
    uint32_t ordinal = kt_ref_ordinal(ref);
    if (!fetcher->is_loaded[slot] || job->first_ref != ref - ordinal) {
        fetcher->is_loaded[slot] = false;
        KT_TRY(load_chunk(fetcher, ref, worker, job));
        fetcher->is_loaded[slot] = true;
    }
    if (ordinal >= job->batch.count)
        return no_such_event(ref);
    *row = (struct kt_row){.job = job, .key = job->entries.items[ordinal].key, .ordinal = ordinal};
    int32_t pid = job->batch.pid[ordinal];
    struct kt_cached_name found;
    KT_TRY(kt_names_look_up(&fetcher->names[job->stream->source->index], pid, kt_row_position(row), &found));
    row->task = pid ? found.range.name : kt_chunk_job_stream(job, ordinal)->idle_name;
    return NULL;
}
