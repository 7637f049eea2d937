#include "engine/scan/chunk_job.h"

#include "engine/scan/merge_entries.h"

#define PID_COUNTERS 512

void kt_load_aim(struct kt_load *load, const struct kt_plan *plan, uint32_t lane, uint32_t number,
                 const struct kt_chunk *chunk)
{
    const struct kt_source *source = plan->source;
    load->plan = plan;
    load->stream = &source->streams.items[source->lanes.items[lane].stream];
    load->first_ref = kt_ref(source->first_lane + lane, number, 0);
    load->chunk = *chunk;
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

static kt_error *count_types(struct kt_load *load, struct kt_worker *worker)
{
    size_t slots = load->plan->source->type_count + 1;
    KT_NEED(KT_RESERVE(&worker->type_counts, slots));
    uint32_t *counts = memset(worker->type_counts.items, 0, slots * sizeof(*counts));
    const uint16_t *types = load->batch.type;
#pragma GCC unroll 4
    for (size_t i = 0, end = load->batch.count; i < end; i++)
        counts[(uint16_t)(types[i] + 1)]++;
    for (size_t i = 1; i < slots; i++)
        KT_NEED(!counts[i] ||
                KT_PUSH(&load->type_counts, (struct kt_count){(int32_t)i - 1, (int32_t)counts[i]}));
    return NULL;
}

/*
 * A run of one task's events at a time. Pids share a few counters, and one that is pushed out adds its count
 * to the list, so a pid may be listed twice.
 */
static kt_error *count_pids(struct kt_load *load, struct kt_worker *worker)
{
    KT_NEED(KT_RESERVE(&worker->places, load->batch.count + 1));
    uint32_t *run_ends = worker->places.items;
    const int32_t *pids = load->batch.pid;
    size_t count = load->batch.count, runs = 0;
#pragma GCC unroll 4
    for (size_t i = 1; i < count; i++) {
        run_ends[runs] = (uint32_t)i;
        runs += pids[i] != pids[i - 1];
    }
    run_ends[runs] = (uint32_t)count;
    runs += count > 0;
    struct kt_count counters[PID_COUNTERS] = {{0}};
    /* Gaps have no pid either, and are no events. */
    counters[PID_COUNTERS - 1] = (struct kt_count){-1, -(int32_t)load->batch.gaps.count};
    for (uint32_t run = 0, start = 0; run < runs; start = run_ends[run++]) {
        struct kt_count *counter = &counters[(uint32_t)pids[start] % PID_COUNTERS];
        if (KT_UNLIKELY(counter->of != pids[start])) {
            KT_NEED(!counter->events || KT_PUSH(&load->pid_counts, *counter));
            *counter = (struct kt_count){pids[start], 0};
        }
        counter->events += (int32_t)(run_ends[run] - start);
    }
    for (size_t i = 0; i < PID_COUNTERS; i++)
        KT_NEED(!counters[i].events || KT_PUSH(&load->pid_counts, counters[i]));
    return NULL;
}

static void run_pid_hooks(struct kt_load *load, struct kt_worker *worker)
{
    for (uint32_t i = 0; i < load->batch.count; i++) {
        kt_event event;
        kt_load_event(load, i, &worker->scratch, &event);
        if (event.type && event.type->pid_hook)
            load->batch.pid[i] = event.type->pid_hook(&event, event.type->pid_hook_data);
    }
}

kt_error *kt_load_run(struct kt_load *load, struct kt_worker *worker)
{
    struct kt_source *source = load->plan->source;
    kt_batch_clear(&load->batch);
    load->batch.only_counted = load->plan->only_names && !source->pid_hooks;
    load->type_counts.count = load->pid_counts.count = 0;
    KT_TRY(source->format->decode(source, kt_ref_lane(load->first_ref) - source->first_lane, &load->chunk,
                                  &worker->scratch, &load->batch));
    fill_missing_times(&load->batch, source->time_offset);
    if (load->plan->counts) {
        KT_TRY(count_types(load, worker));
        KT_TRY(count_pids(load, worker));
    }
    if (source->pid_hooks)
        run_pid_hooks(load, worker);
    return kt_make_picks(load, worker);
}

kt_error *kt_load_settle(struct kt_load *load, int64_t floor, struct kt_worker *worker)
{
    load->floor = floor;
    if (load->latest == KT_NO_TIME && load->batch.count && floor != KT_NO_TIME) {
        for (size_t i = 0; i < load->batch.count; i++)
            load->batch.time[i] = floor;
        KT_TRY(kt_make_picks(load, worker));
    }
    if (load->batch.count && floor > load->earliest)
        load->lag = KT_MAX(load->lag, (uint64_t)floor - (uint64_t)load->earliest);
    for (size_t i = 0; i < load->picks.count && load->picks.items[i].key < floor; i++)
        load->picks.items[i].key = floor;
    return NULL;
}

void kt_load_free(struct kt_load *load)
{
    kt_error_free(load->error);
    kt_batch_free(&load->batch);
    free(load->picks.items);
    free(load->sightings.items);
    free(load->type_counts.items);
    free(load->pid_counts.items);
    kt_buffer_free(&load->digest);
}

void kt_worker_free(struct kt_worker *worker)
{
    kt_scratch_free(&worker->scratch);
    free(worker->type_counts.items);
    free(worker->places.items);
}

kt_error *kt_worker_check(struct kt_worker *worker, struct kt_notices *notices)
{
    if (worker->scratch.matcher.gave_up)
        kt_notice(notices, KT_WARNING,
                  "a pattern was too costly to try on some events, which count as not matching");
    worker->scratch.matcher.gave_up = false;
    KT_NEED(!kt_scratch_failed(&worker->scratch));
    return kt_notices_check(notices);
}
