#include "engine/scan/chunk_job.h"

#include "engine/scan/merge_entries.h"

#define PID_COUNTERS 512

void kt_chunk_job_init(struct kt_chunk_job *job, const struct kt_plan *plan, uint32_t lane, uint32_t number,
                       const struct kt_chunk *chunk)
{
    const struct kt_source *source = plan->source;
    job->plan = plan;
    job->stream = &source->streams.items[source->lanes.items[lane].stream];
    job->first_ref = kt_ref(source->first_lane + lane, number, 0);
    job->chunk = *chunk;
}

/* A gap with no time of its own stands just after the event before it, or else just before the next. */
static void fill_missing_times(struct kt_batch *batch, int64_t offset)
{
    size_t first_timed = 0;
    for (size_t i = 0; offset && i < batch->count; i++)
        if (batch->time[i] != KT_NO_TIME)
            batch->time[i] = kt_wrapping_add(batch->time[i], offset);
    if (!batch->gaps.count)
        return;
    while (first_timed + 1 < batch->count && batch->time[first_timed] == KT_NO_TIME)
        first_timed++;
    for (size_t i = 0; i < batch->count; i++)
        if (batch->time[i] == KT_NO_TIME)
            batch->time[i] = batch->time[i > first_timed ? i - 1 : first_timed];
}

/*
 * A run of one task's events at a time. Pids share a few counters, and one that is pushed out adds its count
 * to the list, so a pid may be listed twice.
 */
static kt_error *count_pids(struct kt_chunk_job *job, struct kt_worker *worker)
{
    KT_NEED(KT_RESERVE(&worker->places, job->batch.count + 1));
    uint32_t *run_ends = worker->places.items;
    const int32_t *pids = job->batch.pid;
    size_t count = job->batch.count, runs = 0;
#pragma GCC unroll 4
    for (size_t i = 1; i < count; i++) {
        run_ends[runs] = (uint32_t)i;
        runs += pids[i] != pids[i - 1];
    }
    run_ends[runs] = (uint32_t)count;
    runs += count > 0;
    struct kt_count counters[PID_COUNTERS] = {{0}};
    /* Gaps have no pid either, and are no events. */
    counters[PID_COUNTERS - 1] = (struct kt_count){-1, -(int32_t)job->batch.gaps.count};
    for (uint32_t run = 0, start = 0; run < runs; start = run_ends[run++]) {
        struct kt_count *counter = &counters[(uint32_t)pids[start] % PID_COUNTERS];
        if (KT_UNLIKELY(counter->of != pids[start])) {
            KT_NEED(!counter->events || KT_PUSH(&job->pid_counts, *counter));
            *counter = (struct kt_count){pids[start], 0};
        }
        counter->events += (int32_t)(run_ends[run] - start);
    }
    for (size_t i = 0; i < PID_COUNTERS; i++)
        KT_NEED(!counters[i].events || KT_PUSH(&job->pid_counts, counters[i]));
    return NULL;
}

static void run_pid_hooks(struct kt_chunk_job *job, struct kt_worker *worker)
{
    for (uint32_t i = 0; i < job->batch.count; i++) {
        kt_event event;
        kt_chunk_job_event(job, i, &worker->scratch, &event);
        if (event.type && event.type->pid_hook)
            job->batch.pid[i] = event.type->pid_hook(&event, event.type->pid_hook_data);
    }
}

/* Of mixed streams, in order and with no gap. It goes from `i` on, and returns where a run has to begin. */
static size_t extend_runs(const struct kt_chunk_job *job, const uint32_t *open, size_t i)
{
    const uint16_t *streams = job->batch.stream;
    const int64_t *times = job->batch.time;
    struct kt_stream_run *runs = job->runs.items;
    for (size_t count = job->batch.count; i < count && KT_LIKELY(open[streams[i]]); i++) {
        struct kt_stream_run *run = &runs[open[streams[i]] - 1];
        run->events++;
        run->latest = times[i];
    }
    return i;
}

static kt_error *find_runs(struct kt_chunk_job *job, struct kt_worker *worker)
{
    const struct kt_batch *batch = &job->batch;
    const struct kt_source *source = job->plan->source;
    uint32_t only = (uint32_t)(job->stream - source->streams.items);
    if (!batch->gaps.count && !batch->mixes_streams) {
        KT_NEED(!batch->count || KT_PUSH(&job->runs, (struct kt_stream_run){only, job->events, job->earliest,
                                                                            job->latest, NULL}));
        return NULL;
    }
    KT_NEED(KT_RESERVE(&worker->counts, source->streams.count));
    /* Each stream's open run, plus one. */
    uint32_t *open = memset(worker->counts.items, 0, source->streams.count * sizeof(*open));
    bool is_plain = !batch->gaps.count && !job->lag;
    for (size_t i = 0; i < batch->count; i++) {
        if (is_plain && (i = extend_runs(job, open, i)) == batch->count)
            break;
        uint32_t stream = batch->mixes_streams ? batch->stream[i] : only;
        int64_t time = batch->time[i];
        const struct kt_gap *gap = batch->type[i] == KT_GAP ? &batch->gaps.items[batch->offset[i]] : NULL;
        if (KT_UNLIKELY(gap || !open[stream])) {
            KT_NEED(KT_PUSH(&job->runs, (struct kt_stream_run){stream, !gap, time, time, gap}));
            open[stream] = gap ? 0 : (uint32_t)job->runs.count;
            continue;
        }
        struct kt_stream_run *run = &job->runs.items[open[stream] - 1];
        run->events++;
        run->earliest = KT_MIN(run->earliest, time);
        run->latest = KT_MAX(run->latest, time);
    }
    return NULL;
}

static bool may_end_in_entry(const struct kt_chunk_job *job)
{
    const struct kt_batch *batch = &job->batch;
    const kt_type *types = job->plan->source->types;
    for (size_t i = 0; i < job->type_counts.count; i++) {
        int32_t type = job->type_counts.items[i].of;
        if ((batch->mixes_streams || batch->type[batch->count - 1] == type) &&
            kt_fact_expected(&types[type]) == KT_FACT_ENTRY)
            return true;
    }
    return false;
}

/* Whether events are looked at that have no action: for their pid, as a function's exit, or by a hook. */
static bool reads_every_type(const struct kt_plan *plan)
{
    return plan->source->pid_hooks || (plan->all_actions & KT_ENTERS) ||
           (plan->hook && plan->hook->reads_every_type);
}

static kt_error *decode(struct kt_chunk_job *job, struct kt_worker *worker)
{
    struct kt_source *source = job->plan->source;
    kt_batch_clear(&job->batch);
    job->batch.read_types = reads_every_type(job->plan) ? NULL : job->plan->actions + 1;
    job->batch.only_counted = job->plan->only_names && !source->pid_hooks;
    KT_TRY(source->format->decode(source, kt_ref_lane(job->first_ref) - source->first_lane, &job->chunk,
                                  &worker->scratch, &job->batch));
    fill_missing_times(&job->batch, source->time_offset);
    return NULL;
}

static void swap_batches(struct kt_chunk_job *job, struct kt_worker *worker)
{
    struct kt_batch batch = job->batch;
    job->batch = worker->batch;
    worker->batch = batch;
}

static bool needs_batch(const struct kt_chunk_job *job)
{
    const struct kt_plan *plan = job->plan;
    return job->batch.gaps.count || job->latest == KT_NO_TIME || plan->keeps_every_batch ||
           (plan->hook && plan->hook->counts_events && job->batch.mixes_streams) ||
           (job->entries.count > 1 && (!plan->hook || plan->hook->needs_batch));
}

/* So that the scan's thread need not copy them. Those of any other chunk are read from its batch. */
static bool shares_times(const struct kt_chunk_job *job)
{
    return job->plan->hook && job->plan->hook->counts_events && job->events && !job->batch.gaps.count &&
           !job->batch.mixes_streams && job->latest != KT_NO_TIME;
}

static kt_error *keep_times(struct kt_chunk_job *job)
{
    KT_NEED(job->times = calloc(1, sizeof(*job->times)));
    job->times->holders = 1;
    KT_NEED(KT_RESERVE(&job->times->list, job->events));
    KT_ASSUME(job->times->list.items);
    memcpy(job->times->list.items, job->batch.time, job->events * sizeof(int64_t));
    job->times->list.count = job->events;
    return NULL;
}

void kt_times_let_go(struct kt_times *times)
{
    if (!times || --times->holders)
        return;
    free(times->list.items);
    free(times);
}

/* A thread that decodes chunk after chunk into the same memory finds it in its cache. */
kt_error *kt_chunk_job_run(struct kt_chunk_job *job, struct kt_worker *worker)
{
    const struct kt_plan *plan = job->plan;
    if (worker->batch.capacity)
        swap_batches(job, worker);
    job->type_counts.count = job->pid_counts.count = job->runs.count = 0;
    KT_TRY(decode(job, worker));
    job->size = job->batch.bytes.size;
    job->events = (uint32_t)(job->batch.count - job->batch.gaps.count);
    KT_TRY(plan->counts ? count_pids(job, worker) : NULL);
    if (plan->source->pid_hooks)
        run_pid_hooks(job, worker);
    KT_TRY(kt_make_entries(job, worker));
    job->may_end_in_entry = may_end_in_entry(job);
    KT_TRY(plan->counts || plan->hook ? find_runs(job, worker) : NULL);
    KT_TRY(shares_times(job) ? keep_times(job) : NULL);
    if (!needs_batch(job)) {
        swap_batches(job, worker);
        kt_batch_clear(&job->batch);
    }
    return NULL;
}

kt_error *kt_chunk_job_need_batch(struct kt_chunk_job *job, struct kt_worker *worker)
{
    if (job->batch.count)
        return NULL;
    KT_TRY(decode(job, worker));
    if (job->plan->source->pid_hooks)
        run_pid_hooks(job, worker);
    return NULL;
}

kt_error *kt_chunk_job_apply_floor(struct kt_chunk_job *job, int64_t floor, struct kt_worker *worker)
{
    job->floor = floor;
    if (job->latest == KT_NO_TIME && job->batch.count && floor != KT_NO_TIME) {
        for (size_t i = 0; i < job->batch.count; i++)
            job->batch.time[i] = floor;
        for (size_t i = 0; i < job->runs.count; i++)
            job->runs.items[i].earliest = job->runs.items[i].latest = floor;
        KT_TRY(kt_make_entries(job, worker));
    }
    if (job->earliest != KT_NO_TIME && floor > job->earliest)
        job->lag = KT_MAX(job->lag, (uint64_t)floor - (uint64_t)job->earliest);
    for (size_t i = 0; i <= job->entries.count && job->entries.items[i].key < floor; i++)
        job->entries.items[i].key = floor;
    for (size_t i = 0; i < job->comm_updates.count && job->comm_updates.items[i].key < floor; i++) {
        job->comm_updates.items[i].key = floor;
        job->comm_updates.items[i].until = KT_MAX(floor, job->comm_updates.items[i].until);
    }
    return NULL;
}

void kt_chunk_job_free(struct kt_chunk_job *job)
{
    kt_error_free(job->error);
    kt_batch_free(&job->batch);
    free(job->entries.items);
    free(job->comm_updates.items);
    free(job->type_counts.items);
    free(job->pid_counts.items);
    free(job->runs.items);
    kt_buffer_free(&job->hook_data);
    kt_arena_free(&job->hook_arena);
}

void kt_worker_free(struct kt_worker *worker)
{
    kt_scratch_free(&worker->scratch);
    free(worker->counts.items);
    free(worker->keys.items);
    free(worker->names);
    kt_batch_free(&worker->batch);
    kt_text_freelist_free(&worker->texts);
    free(worker->places.items);
}

kt_error *kt_worker_check(struct kt_worker *worker, struct kt_notices *notices)
{
    bool gave_up = worker->scratch.matcher.gave_up;
    worker->scratch.matcher.gave_up = false;
    if (gave_up)
        return kt_fail(
            KT_BAD_USAGE,
            "a pattern is too costly to try on some events, so the answer could lack them; avoid a repeat inside a repeat");
    KT_NEED(!kt_scratch_failed(&worker->scratch));
    return kt_notices_check(notices);
}
