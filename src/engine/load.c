#include "engine/load.h"

#define RECENT_NAME_BITS 9
#define KERNEL_NAME_SIZE 16

/* The names that this thread met last, so that most need no lock. */
struct kt_recent_name {
    uint64_t words[2];
    const struct kt_source *source;
    const char *name;
};

void kt_plan_fill(struct kt_plan *plan, bool learns_names)
{
    const struct kt_source *source = plan->source;
    plan->actions[0] = plan->selection ? KT_SHOW | KT_TEST : KT_SHOW;
    for (size_t i = 0; i < source->type_count; i++) {
        enum kt_verdict verdict = kt_selection_verdict(plan->selection, &source->types[i]);
        enum kt_fact_kind kind = kt_fact_expected(&source->types[i]);
        unsigned actions = verdict == KT_DROP ? 0 : verdict == KT_KEEP ? KT_SHOW : KT_SHOW | KT_TEST;
        actions |= actions && kt_fact_is_call(kind) ? KT_CALL : 0;
        actions |= learns_names && kt_fact_names_tasks(kind) ? KT_NAMES : 0;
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

static kt_error *count_types(struct kt_load *load, struct kt_worker *worker)
{
    const struct kt_batch *batch = &load->batch;
    size_t slots = load->plan->source->type_count + 1;
    KT_NEED(KT_RESERVE(&worker->type_counts, slots));
    uint32_t *counts = memset(worker->type_counts.items, 0, slots * sizeof(*counts));
    for (size_t i = 0; i < batch->count; i++)
        counts[(uint16_t)(batch->type[i] + 1)]++;
    for (size_t i = 1; i < slots; i++)
        if (counts[i])
            KT_NEED(KT_PUSH(&load->type_counts, (struct kt_count){(int32_t)i - 1, counts[i]}));
    return NULL;
}

/* A CPU runs one task for a while, so pids come in runs. */
static kt_error *count_pids(struct kt_load *load, struct kt_worker *worker)
{
    const struct kt_batch *batch = &load->batch;
    struct kt_map *counts = &worker->pid_counts;
    kt_map_clear(counts);
    for (size_t start = 0, end = 0; start < batch->count; start = end) {
        while (end < batch->count && batch->pid[end] == batch->pid[start])
            end++;
        KT_NEED(kt_map_add(counts, (uint32_t)batch->pid[start], end - start));
    }
    for (const struct kt_map_slot *slot = NULL; (slot = kt_map_next(counts, slot));) {
        struct kt_count counted = {(int32_t)slot->key, (uint32_t)slot->number};
        counted.events -= counted.of == -1 ? (uint32_t)batch->gaps.count : 0;
        KT_NEED(!counted.events || KT_PUSH(&load->pid_counts, counted));
    }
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

/* No branch here depends on the data. Returns all the actions that came up. */
static unsigned pick_by_type(struct kt_load *load)
{
    const int64_t *times = load->batch.time;
    const uint16_t *types = load->batch.type;
    const uint8_t *actions = load->plan->actions;
    struct kt_pick *pick = load->picks.items;
    int64_t key = KT_NO_TIME;
    unsigned all = 0, stepped_back = 0;
    for (uint32_t i = 0, count = (uint32_t)load->batch.count; i < count; i++) {
        uint8_t action = actions[(uint16_t)(types[i] + 1)];
        stepped_back |= times[i] < key;
        key = KT_MAX(key, times[i]);
        *pick = (struct kt_pick){key, i, action, 0};
        pick += action != 0;
        all |= action;
    }
    load->picks.count = (size_t)(pick - load->picks.items);
    load->latest = key;
    load->earliest = load->batch.count ? times[0] : KT_NO_TIME;
    load->lag = 0;
    key = KT_NO_TIME;
    for (size_t i = 0; stepped_back && i < load->batch.count; i++) {
        key = KT_MAX(key, times[i]);
        load->earliest = KT_MIN(load->earliest, times[i]);
        load->lag = KT_MAX(load->lag, (uint64_t)key - (uint64_t)times[i]);
    }
    return all;
}

/* The kernel names a task after the last part of the path that it runs. */
static struct kt_span program_name(struct kt_span path)
{
    const char *slash = memrchr(path.data, '/', path.size);
    struct kt_span name = kt_span_from(path, slash ? (size_t)(slash + 1 - path.data) : 0);
    name.size = kt_span_starts(path, "/dev/fd/") ? 0 : KT_MIN(name.size, KERNEL_NAME_SIZE - 1);
    return name;
}

KT_HOT_INLINE const char *intern_kernel_name(struct kt_worker *worker, struct kt_source *source,
                                             const char *text)
{
    /* What follows the NUL may differ, which only costs another entry. */
    uint64_t first = kt_load64(text, false), second = kt_load64(text + 8, false);
    struct kt_recent_name *recent =
        &worker->recent_names[kt_hash64(first + kt_hash64(second)) >> (64 - RECENT_NAME_BITS)];
    if (KT_UNLIKELY(recent->words[0] != first || recent->words[1] != second || recent->source != source ||
                    !recent->name))
        *recent = (struct kt_recent_name){
            {first, second},
            source,
            kt_task_name_intern(&source->task_names, (struct kt_span){text, KERNEL_NAME_SIZE})};
    return recent->name;
}

/* False if memory ran out. */
KT_HOT_INLINE bool sight(struct kt_worker *worker, const kt_event *event, enum kt_role pid_role,
                         struct kt_sighting *sighting)
{
    const struct kt_fact *fact = &event->type->fact;
    const kt_field *pid = fact->fields[pid_role], *name = fact->fields[pid_role + (KT_NAME - KT_PID)];
    sighting->pid = !name ? 0 : pid ? (int32_t)kt_event_integer(event, pid) : event->pid;
    if (sighting->pid <= 0) {
        sighting->pid = 0;
        return true;
    }
    if (KT_LIKELY(name->placement == KT_AT_OFFSET && name->size == KERNEL_NAME_SIZE &&
                  name->offset + KERNEL_NAME_SIZE <= event->payload.size &&
                  event->payload.data[name->offset])) {
        sighting->name = intern_kernel_name(worker, event->type->source, event->payload.data + name->offset);
        return sighting->name;
    }
    struct kt_span text = kt_event_string(event, name);
    char padded[KERNEL_NAME_SIZE] = {0};
    text = fact->kind == KT_FACT_EXEC ? program_name(text) : text;
    sighting->pid = text.size ? sighting->pid : 0;
    sighting->name =
        text.size <= sizeof(padded)
            ? intern_kernel_name(worker, event->type->source, memcpy(padded, text.data, text.size))
            : kt_task_name_intern(&event->type->source->task_names, text);
    return sighting->name;
}

static kt_error *examine_picks(struct kt_load *load, struct kt_worker *worker, unsigned all_actions)
{
    const struct kt_selection *selection = load->plan->selection;
    if (all_actions & KT_NAMES) {
        if (!worker->recent_names)
            KT_NEED(worker->recent_names =
                        calloc((size_t)1 << RECENT_NAME_BITS, sizeof(*worker->recent_names)));
        KT_NEED(KT_RESERVE(&load->sightings, 2 * load->picks.count));
    }
    struct kt_pick *kept = load->picks.items;
    struct kt_sighting *sighting = load->sightings.items;
    for (const struct kt_pick *at = kept, *end = at + load->picks.count; at < end; at++) {
        struct kt_pick pick = *at;
        if (pick.actions & (KT_TEST | KT_NAMES)) {
            kt_event event;
            kt_load_event(load, pick.ordinal, &worker->scratch, &event);
            if (pick.actions & KT_NAMES) {
                KT_NEED(sight(worker, &event, KT_PID, sighting) &&
                        sight(worker, &event, KT_OTHER_PID, sighting + 1));
                if (sighting[0].pid | sighting[1].pid)
                    sighting += 2;
                else
                    pick.actions &= (uint8_t)~KT_NAMES;
            }
            if (pick.actions & KT_TEST) {
                /* A gap with no time at all lies before every other. */
                event.time = load->batch.time[pick.ordinal];
                bool shown = kt_selection_test(selection, &event, &pick.marks);
                pick.actions &= (uint8_t)(shown ? ~KT_TEST : KT_NAMES);
                pick.actions |= shown && event.type && selection->tests_names ? KT_TEST_NAME : 0;
            }
        }
        *kept = pick;
        kept += pick.actions != 0;
    }
    load->picks.count = (size_t)(kept - load->picks.items);
    return NULL;
}

static kt_error *make_picks(struct kt_load *load, struct kt_worker *worker)
{
    KT_NEED(KT_RESERVE(&load->picks, load->batch.count + 1));
    unsigned all_actions = pick_by_type(load);
    if (all_actions & (KT_TEST | KT_NAMES))
        KT_TRY(examine_picks(load, worker, all_actions));
    load->picks.items[load->picks.count++] = (struct kt_pick){load->latest, KT_LAST_ORDINAL, KT_LAST, 0};
    return kt_worker_check(worker, load->plan->source->notices);
}

kt_error *kt_load_run(struct kt_load *load, struct kt_worker *worker)
{
    struct kt_source *source = load->plan->source;
    kt_batch_clear(&load->batch);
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
    return make_picks(load, worker);
}

kt_error *kt_load_settle(struct kt_load *load, int64_t floor, struct kt_worker *worker)
{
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

void kt_load_free(struct kt_load *load)
{
    kt_error_free(load->error);
    kt_batch_free(&load->batch);
    free(load->picks.items);
    free(load->sightings.items);
    free(load->type_counts.items);
    free(load->pid_counts.items);
}

void kt_worker_free(struct kt_worker *worker)
{
    kt_scratch_free(&worker->scratch);
    free(worker->type_counts.items);
    kt_map_free(&worker->pid_counts);
    free(worker->recent_names);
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
