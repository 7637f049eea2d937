#include "engine/load.h"

#define PID_COUNTERS 512
#define PICK_STEP 1024
#define PICKS_AHEAD 12

void kt_plan_fill(struct kt_plan *plan, bool learns_names)
{
    const struct kt_source *source = plan->source;
    plan->actions[0] = plan->only_names ? 0 : plan->selection ? KT_SHOW | KT_TEST : KT_SHOW;
    for (size_t i = 0; i < source->type_count; i++) {
        enum kt_verdict verdict =
            plan->only_names ? KT_DROP : kt_selection_verdict(plan->selection, &source->types[i]);
        enum kt_fact_kind kind = kt_fact_expected(&source->types[i]);
        unsigned actions = verdict == KT_DROP ? 0 : verdict == KT_KEEP ? KT_SHOW : KT_SHOW | KT_TEST;
        actions |= actions && kt_fact_is_call(kind) ? KT_CALL : 0;
        actions |=
            learns_names && (kt_fact_names_tasks(kind) || source->types[i].names_own_task) ? KT_NAMES : 0;
        plan->actions[i + 1] = (uint8_t)actions;
    }
}

void kt_load_aim(struct kt_load *load, const struct kt_plan *plan, uint32_t lane, uint32_t number,
                 const struct kt_chunk *chunk)
{
    const struct kt_source *source = plan->source;
    load->plan = plan;
    load->stream = &source->streams.items[source->lanes.items[lane].stream];
    load->first_ref = kt_ref(source->first_lane + lane, number, 0);
    load->chunk = *chunk;
    load->following = NULL;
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

/* Pids share a few counters. One that is pushed out adds its count to the list, so a pid may be listed twice.
 */
static kt_error *count_events(struct kt_load *load, struct kt_worker *worker)
{
    const struct kt_batch *batch = &load->batch;
    size_t slots = load->plan->source->type_count + 1;
    KT_NEED(KT_RESERVE(&worker->type_counts, slots));
    uint32_t *by_type = memset(worker->type_counts.items, 0, slots * sizeof(*by_type));
    struct kt_count by_pid[PID_COUNTERS] = {{0}};
    /* Gaps have no pid either, and are no events. */
    by_pid[PID_COUNTERS - 1] = (struct kt_count){-1, -(int32_t)batch->gaps.count};
    const uint16_t *types = batch->type;
    const int32_t *pids = batch->pid;
#pragma GCC unroll 4
    for (size_t i = 0, end = batch->count; i < end; i++) {
        struct kt_count *counter = &by_pid[(uint32_t)pids[i] % PID_COUNTERS];
        if (KT_UNLIKELY(counter->of != pids[i])) {
            KT_NEED(!counter->events || KT_PUSH(&load->pid_counts, *counter));
            *counter = (struct kt_count){pids[i], 0};
        }
        counter->events++;
        by_type[(uint16_t)(types[i] + 1)]++;
    }
    for (size_t i = 0; i < PID_COUNTERS; i++)
        KT_NEED(!by_pid[i].events || KT_PUSH(&load->pid_counts, by_pid[i]));
    for (size_t i = 1; i < slots; i++)
        KT_NEED(!by_type[i] ||
                KT_PUSH(&load->type_counts, (struct kt_count){(int32_t)i - 1, (int32_t)by_type[i]}));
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

/* With no branch and no comparison, so that it becomes vector code. It doubts times below zero. */
static bool is_in_order(const int64_t *times, size_t count)
{
    uint64_t signs = count ? (uint64_t)times[0] : 0;
    for (size_t i = 1; i < count; i++)
        signs |= (uint64_t)times[i] | ((uint64_t)times[i] - (uint64_t)times[i - 1]);
    return signs >> 63 == 0;
}

/* Gives each pick the latest time so far as its key. */
static void follow_clock(struct kt_load *load)
{
    const int64_t *times = load->batch.time;
    size_t count = load->batch.count;
    load->earliest = count ? times[0] : KT_NO_TIME;
    load->latest = count ? times[count - 1] : KT_NO_TIME;
    load->lag = 0;
    if (is_in_order(times, count))
        return;
    struct kt_pick *pick = load->picks.items, *end = pick + load->picks.count;
    load->latest = KT_NO_TIME;
    for (size_t i = 0; i < count; i++) {
        load->latest = KT_MAX(load->latest, times[i]);
        load->earliest = KT_MIN(load->earliest, times[i]);
        load->lag = KT_MAX(load->lag, (uint64_t)load->latest - (uint64_t)times[i]);
        if (pick < end && pick->ordinal == i)
            pick++->key = load->latest;
    }
}

/* No branch here depends on the data. Returns all the actions that came up. */
static unsigned pick_by_type(struct kt_load *load)
{
    const int64_t *times = load->batch.time;
    const uint16_t *types = load->batch.type;
    const uint8_t *actions = load->plan->actions;
    struct kt_pick *picks = load->picks.items;
    size_t count = 0, total = load->batch.count;
    bool takes_all = !load->plan->selection && !load->plan->only_names;
    unsigned all = 0;
    for (; takes_all && count < total; count++) {
        picks[count] =
            (struct kt_pick){times[count], (uint32_t)count, actions[(uint16_t)(types[count] + 1)], 0};
        all |= picks[count].actions;
    }
    /* Otherwise in two steps, so that an event which is not picked costs one small store. */
    for (size_t start = count, end; start < total; start = end) {
        uint32_t ordinals[PICK_STEP];
        size_t picked = 0;
        end = KT_MIN(start + PICK_STEP, total);
#pragma GCC unroll 4
        for (size_t i = start; i < end; i++) {
            ordinals[picked] = (uint32_t)i;
            picked += actions[(uint16_t)(types[i] + 1)] != 0;
        }
        for (size_t i = 0; i < picked; i++) {
            /* NOLINTNEXTLINE(clang-analyzer-core.uninitialized.*): each is stored before it counts */
            uint16_t action = actions[(uint16_t)(types[ordinals[i]] + 1)];
            picks[count++] = (struct kt_pick){times[ordinals[i]], ordinals[i], action, 0};
            all |= action;
        }
    }
    load->picks.count = count;
    follow_clock(load);
    return all;
}

static kt_error *examine_picks(struct kt_load *load, struct kt_worker *worker, unsigned all_actions)
{
    const struct kt_selection *selection = load->plan->selection;
    struct kt_sighting_runs runs;
    if (all_actions & KT_NAMES) {
        memset(&runs, 0, sizeof(runs));
        KT_NEED(KT_RESERVE(&load->sightings, 2 * load->picks.count));
    }
    struct kt_pick *kept = load->picks.items;
    struct kt_sighting *sighting = load->sightings.items;
    for (const struct kt_pick *at = kept, *end = at + load->picks.count; at < end; at++) {
        struct kt_pick pick = *at;
        uint8_t marks = pick.marks;
        if (pick.actions & (KT_TEST | KT_NAMES)) {
            kt_event event;
            if (end - at > PICKS_AHEAD) {
                kt_prefetch(load->batch.bytes.data, load->batch.offset[at[PICKS_AHEAD].ordinal]);
                kt_prefetch(load->batch.bytes.data, (size_t)load->batch.offset[at[PICKS_AHEAD].ordinal] + 63);
            }
            kt_load_event(load, pick.ordinal, &worker->scratch, &event);
            if (event.type && (pick.actions & KT_NAMES)) {
                if (kt_sighting_repeats(&runs, &event, KT_PID, pick.key) &&
                    kt_sighting_repeats(&runs, &event, KT_OTHER_PID, pick.key)) {
                    pick.actions &= (uint16_t)~KT_NAMES;
                } else {
                    KT_TRY(kt_sight(&runs, &event, pick.key, sighting));
                    sighting += 2;
                }
            }
            if (pick.actions & KT_TEST) {
                /* A gap with no time at all lies before every other. */
                event.time = load->batch.time[pick.ordinal];
                bool shown = kt_selection_test(selection, &event, &marks);
                pick.actions &= (uint16_t)(shown ? ~KT_TEST : KT_NAMES);
                pick.actions |= shown && event.type && selection->tests_names ? KT_TEST_NAME : 0;
            }
        }
        /* Member by member: a load of the whole would have to wait for the stores to its parts. */
        kept->key = pick.key;
        kept->ordinal = pick.ordinal;
        kept->actions = pick.actions;
        kept->marks = marks;
        kept += pick.actions != 0;
    }
    load->picks.count = (size_t)(kept - load->picks.items);
    load->sightings.count = (size_t)(sighting - load->sightings.items);
    return NULL;
}

static kt_error *make_picks(struct kt_load *load, struct kt_worker *worker)
{
    KT_NEED(KT_RESERVE(&load->picks, load->batch.count + 1));
    unsigned all_actions = pick_by_type(load);
    if (all_actions & (KT_TEST | KT_NAMES))
        KT_TRY(examine_picks(load, worker, all_actions));
    if (load->plan->digester)
        KT_TRY(load->plan->digester->run(load->plan->digester, load, worker));
    load->picks.items[load->picks.count++] = (struct kt_pick){load->latest, KT_LAST_ORDINAL, KT_LAST, 0};
    return kt_worker_check(worker, load->plan->source->notices);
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
    if (load->plan->counts)
        KT_TRY(count_events(load, worker));
    if (source->pid_hooks)
        run_pid_hooks(load, worker);
    return make_picks(load, worker);
}

kt_error *kt_load_settle(struct kt_load *load, int64_t floor, struct kt_worker *worker)
{
    load->floor = floor;
    if (load->latest == KT_NO_TIME && load->batch.count && floor != KT_NO_TIME) {
        for (size_t i = 0; i < load->batch.count; i++)
            load->batch.time[i] = floor;
        KT_TRY(make_picks(load, worker));
    }
    if (load->batch.count && floor > load->earliest)
        load->lag = KT_MAX(load->lag, (uint64_t)floor - (uint64_t)load->earliest);
    for (size_t i = 0; i < load->picks.count && load->picks.items[i].key < floor; i++)
        load->picks.items[i].key = floor;
    return NULL;
}

static kt_error *insert_sighting(struct kt_load *load, struct kt_pick wanted, const kt_event *event)
{
    struct kt_pick *pick = load->picks.items;
    struct kt_sighting *sighting = load->sightings.items;
    for (; pick->ordinal < wanted.ordinal; pick++)
        sighting += pick->actions & KT_NAMES ? 2 : 0;
    if (pick->ordinal != wanted.ordinal) {
        memmove(pick + 1, pick, (size_t)(load->picks.items + load->picks.count++ - pick) * sizeof(*pick));
        *pick = wanted;
    } else if (pick->actions & KT_NAMES) {
        return NULL;
    }
    pick->actions |= KT_NAMES;
    memmove(sighting + 2, sighting,
            (size_t)(load->sightings.items + load->sightings.count - sighting) * sizeof(*sighting));
    load->sightings.count += 2;
    return kt_sight(NULL, event, wanted.key, sighting);
}

static bool names_task(const kt_event *event, int32_t pid, kt_error **error)
{
    struct kt_sighting sightings[2];
    if (!event->type || (kt_sighted_pid(event, KT_PID) != pid && kt_sighted_pid(event, KT_OTHER_PID) != pid))
        return false;
    *error = kt_sight(NULL, event, 0, sightings);
    return *error || sightings[0].pid == pid || sightings[1].pid == pid;
}

/* Whether a run of sightings of the task began before `after`, and has repeats that may lie past it. */
static bool has_open_run(const struct kt_load *load, const struct kt_sighting *next, int32_t pid,
                         struct kt_position after)
{
    for (const struct kt_sighting *sighting = load->sightings.items; sighting && sighting < next; sighting++)
        if (sighting->pid == pid && KT_MAX(sighting->until, load->floor) >= after.key)
            return true;
    return false;
}

kt_error *kt_load_recall_sighting(struct kt_load *load, const struct kt_pick *next_pick,
                                  const struct kt_sighting *next, int32_t pid, struct kt_position after)
{
    const struct kt_batch *batch = &load->batch;
    if (!has_open_run(load, next, pid, after))
        return NULL;
    struct kt_pick last =
        next_pick > load->picks.items ? next_pick[-1] : (struct kt_pick){.key = load->floor};
    int64_t key = last.key;
    for (uint32_t i = last.ordinal; i < batch->count; i++) {
        key = KT_MAX(key, batch->time[i]);
        if (!(load->plan->actions[(uint16_t)(batch->type[i] + 1)] & KT_NAMES) ||
            kt_position_before((struct kt_position){key, load->first_ref + i}, after))
            continue;
        kt_event event;
        kt_error *error = NULL;
        kt_load_event(load, i, NULL, &event);
        if (names_task(&event, pid, &error))
            return error ? error : insert_sighting(load, (struct kt_pick){.key = key, .ordinal = i}, &event);
    }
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

/* Only the worker takes from its stack, so what it sees on top cannot go away and come back. */
static struct kt_load *take_spare(struct kt_worker *worker)
{
    struct kt_load *spare = atomic_load(&worker->spares);
    while (spare && !atomic_compare_exchange_weak(&worker->spares, &spare, spare->next))
        continue;
    worker->spare_count -= !!spare;
    return spare;
}

void kt_load_borrow_memory(struct kt_load *load, struct kt_worker *worker)
{
    struct kt_load *spare = take_spare(worker);
    load->runner = worker;
    if (!spare)
        return;
    load->batch = spare->batch;
    load->picks = spare->picks;
    load->sightings = spare->sightings;
    load->type_counts = spare->type_counts;
    load->pid_counts = spare->pid_counts;
    load->digest = spare->digest;
    kt_error_free(spare->error);
    free(spare);
}

void kt_load_retire(struct kt_load *load, unsigned limit)
{
    struct kt_worker *worker = load->runner;
    if (!worker || worker->spare_count >= limit) {
        kt_load_free(load);
        free(load);
        return;
    }
    worker->spare_count++;
    load->next = atomic_load(&worker->spares);
    while (!atomic_compare_exchange_weak(&worker->spares, &load->next, load))
        continue;
}

void kt_worker_free(struct kt_worker *worker)
{
    for (struct kt_load *spare; (spare = take_spare(worker));)
        kt_load_retire(spare, 0);
    kt_scratch_free(&worker->scratch);
    free(worker->type_counts.items);
}

kt_error *kt_worker_check(struct kt_worker *worker, struct kt_notices *notices)
{
    if (worker->scratch.matcher.gave_up)
        kt_notice(notices, KT_WARNING,
                  "a pattern was too costly to try on some events, which count as not matching");
    worker->scratch.matcher.gave_up = false;
    KT_NEED(!kt_scratch_failed(&worker->scratch));
    return NULL;
}
