/*
 * Types follow each other in no pattern that a processor could predict. So each step first lists the places
 * that concern it, with no branch, and then visits those.
 */
#include "engine/scan/merge_entries.h"

#include "engine/comm/updates.h"

static unsigned call_action(const struct kt_plan *plan, enum kt_fact_kind kind)
{
    if (!plan->pairs_calls)
        return 0;
    return kind == KT_FACT_CALL    ? KT_CALL
           : kind == KT_FACT_ENTRY ? KT_ENTERS
           : kind == KT_FACT_EXIT  ? KT_LEAVES
                                   : 0;
}

void kt_plan_fill(struct kt_plan *plan, bool learns_names)
{
    const struct kt_source *source = plan->source;
    plan->all_actions = plan->actions[0] = plan->only_names  ? 0
                                           : plan->selection ? KT_SHOW | KT_TEST
                                                             : KT_SHOW;
    for (size_t i = 0; i < source->type_count; i++) {
        enum kt_verdict verdict = plan->only_names || (plan->types && !plan->types[i])
                                      ? KT_DROP
                                      : kt_selection_verdict(plan->selection, &source->types[i]);
        enum kt_fact_kind kind = kt_fact_expected(&source->types[i]);
        unsigned actions = verdict == KT_DROP ? 0 : verdict == KT_KEEP ? KT_SHOW : KT_SHOW | KT_TEST;
        actions |= actions ? call_action(plan, kind) : 0;
        actions |=
            learns_names && (kt_fact_names_tasks(kind) || source->types[i].names_own_task) ? KT_NAMES : 0;
        plan->all_actions |= plan->actions[i + 1] = (uint8_t)actions;
    }
}

/* With no branch and no comparison, so that it becomes vector code. It doubts times below zero. */
static bool is_in_order(const int64_t *times, size_t count)
{
    uint64_t signs = count ? (uint64_t)times[0] : 0;
#pragma GCC unroll 4
    for (size_t i = 1; i < count; i++)
        signs |= (uint64_t)times[i] | ((uint64_t)times[i] - (uint64_t)times[i - 1]);
    return signs >> 63 == 0;
}

/* Gives each event's key: the latest time so far. */
static kt_error *follow_clock(struct kt_chunk_job *job, struct kt_worker *worker, const int64_t **keys)
{
    const int64_t *times = *keys = job->batch.time;
    size_t count = job->batch.count;
    job->earliest = count ? times[0] : KT_NO_TIME;
    job->latest = count ? times[count - 1] : KT_NO_TIME;
    job->lag = 0;
    if (is_in_order(times, count))
        return NULL;
    KT_NEED(KT_RESERVE(&worker->keys, count));
    *keys = worker->keys.items;
    job->latest = KT_NO_TIME;
    for (size_t i = 0; i < count; i++) {
        worker->keys.items[i] = job->latest = KT_MAX(job->latest, times[i]);
        job->earliest = KT_MIN(job->earliest, times[i]);
        job->lag = KT_MAX(job->lag, (uint64_t)job->latest - (uint64_t)times[i]);
    }
    return NULL;
}

/* Lists the events whose type has one of these actions, and returns how many. Counts all, if there are
 * `counts`. */
KT_HOT_INLINE size_t list_events(const struct kt_chunk_job *job, unsigned wanted, uint32_t *ordinals,
                                 uint32_t *counts)
{
    const uint16_t *types = job->batch.type;
    const uint8_t *actions = job->plan->actions;
    size_t count = 0, total = counts || (job->plan->all_actions & wanted) ? job->batch.count : 0;
#pragma GCC unroll 4
    for (size_t i = 0; i < total; i++) {
        uint16_t slot = (uint16_t)(types[i] + 1);
        ordinals[count] = (uint32_t)i;
        count += (actions[slot] & wanted) != 0;
        if (counts)
            counts[slot]++;
    }
    return count;
}

/* The same, and for the index, how many the chunk has of each type. */
static kt_error *list_and_count_events(struct kt_chunk_job *job, struct kt_worker *worker, unsigned wanted,
                                       size_t *count)
{
    size_t slots = job->plan->source->type_count + 1;
    if (!job->plan->counts) {
        *count = list_events(job, wanted, worker->places.items, NULL);
        return NULL;
    }
    KT_NEED(KT_RESERVE(&worker->counts, slots));
    uint32_t *counts = memset(worker->counts.items, 0, slots * sizeof(*counts));
    *count = list_events(job, wanted, worker->places.items, counts);
    job->type_counts.count = 0;
    for (size_t i = 1; i < slots; i++)
        KT_NEED(!counts[i] ||
                KT_PUSH(&job->type_counts, (struct kt_count){(int32_t)i - 1, (int32_t)counts[i]}));
    return NULL;
}

/* Lists those of the events whose type has this action, which it may do in place. */
static size_t narrow_list(const struct kt_chunk_job *job, unsigned action, const uint32_t *from, size_t total,
                          uint32_t *to)
{
    const uint16_t *types = job->batch.type;
    const uint8_t *actions = job->plan->actions;
    size_t count = 0;
#pragma GCC unroll 4
    for (size_t i = 0; i < total; i++) {
        uint32_t ordinal = to[count] = from[i];
        count += (actions[(uint16_t)(types[ordinal] + 1)] & action) != 0;
    }
    return count;
}

/* Of all the events if there are no `ordinals`. */
KT_HOT_INLINE void add_entries(struct kt_chunk_job *job, const int64_t *keys, const uint32_t *ordinals,
                               size_t count)
{
    const uint16_t *types = job->batch.type;
    const uint8_t *actions = job->plan->actions;
    struct kt_merge_entry *entries = job->entries.items;
    unsigned all = 0;
#pragma GCC unroll 4
    for (size_t i = 0; i < count; i++) {
        uint32_t ordinal = ordinals ? ordinals[i] : (uint32_t)i;
        uint16_t action = actions[(uint16_t)(types[ordinal] + 1)];
        entries[i] = (struct kt_merge_entry){.key = keys[ordinal], .ordinal = ordinal, .actions = action};
        all |= action;
    }
    job->entries.count = count;
    job->actions = all;
}

/* Lists the entries that have this action, and returns how many. */
static size_t list_entries(const struct kt_chunk_job *job, unsigned action, uint32_t *places)
{
    const struct kt_merge_entry *entries = job->entries.items;
    size_t count = 0, total = job->actions & action ? job->entries.count : 0;
#pragma GCC unroll 4
    for (size_t i = 0; i < total; i++) {
        places[count] = (uint32_t)i;
        count += (entries[i].actions & action) != 0;
    }
    return count;
}

static void test_entries(struct kt_chunk_job *job, struct kt_worker *worker)
{
    const struct kt_selection *selection = job->plan->selection;
    const uint32_t *places = worker->places.items;
    struct kt_merge_entry *entries = job->entries.items;
    for (size_t i = 0, count = list_entries(job, KT_TEST, worker->places.items); i < count; i++) {
        struct kt_merge_entry *entry = &entries[places[i]];
        kt_event event;
        if (i + KT_ENTRIES_AHEAD < count)
            kt_chunk_job_prefetch_payload(job, entries[places[i + KT_ENTRIES_AHEAD]].ordinal);
        kt_chunk_job_event(job, entry->ordinal, &worker->scratch, &event);
        /* A gap with no time at all lies before every other. */
        event.time = job->batch.time[entry->ordinal];
        bool shown = kt_selection_test(selection, &event, &entry->marks);
        entry->actions &= (uint16_t)(shown ? ~KT_TEST : 0);
        entry->actions |= shown && event.type && selection->tests_names ? KT_TEST_NAME : 0;
    }
}

static void drop_failed_entries(struct kt_chunk_job *job)
{
    struct kt_merge_entry *kept = job->entries.items;
    for (const struct kt_merge_entry *entry = kept, *end = entry + job->entries.count; entry < end; entry++) {
        *kept = *entry;
        kept += entry->actions != 0;
    }
    job->entries.count = (size_t)(kept - job->entries.items);
}

static bool is_first_of_stream(const struct kt_chunk_job *job, uint32_t ordinal)
{
    const struct kt_stream *stream = kt_chunk_job_stream(job, ordinal);
    while (ordinal && kt_chunk_job_stream(job, ordinal - 1) != stream)
        ordinal--;
    return !ordinal;
}

KT_HOT_INLINE void pair_call(const struct kt_chunk_job *job, struct kt_merge_entry *entry, uint32_t successor)
{
    const struct kt_merge_entry *end = job->entries.items + job->entries.count;
    kt_event call, next;
    kt_chunk_job_event(job, entry->ordinal, NULL, &call);
    kt_chunk_job_event(job, successor, NULL, &next);
    KT_ASSUME(call.type);
    if (KT_UNLIKELY(call.type->fact.kind != KT_FACT_ENTRY || !kt_is_leaf(&call, &next)))
        return;
    entry++->flags = KT_ROW_LEAF;
    while (entry < end && KT_UNLIKELY(entry->ordinal < successor))
        entry++;
    if (KT_LIKELY(entry < end && entry->ordinal == successor))
        entry->flags = KT_ROW_LEAF_END;
}

/* For an entry or an exit whose neighbours in the chunk may not be its stream's. */
static void pair_distant_call(struct kt_chunk_job *job, struct kt_merge_entry *entry)
{
    if ((entry->actions & KT_LEAVES) && !is_first_of_stream(job, entry->ordinal))
        entry->actions &= (uint16_t)~KT_LEAVES;
    if (!(entry->actions & KT_ENTERS))
        return;
    uint32_t successor =
        kt_chunk_job_find_stream(job, entry->ordinal + 1, kt_chunk_job_stream(job, entry->ordinal));
    if (successor < job->batch.count) {
        entry->actions &= (uint16_t)~KT_ENTERS;
        pair_call(job, entry, successor);
    }
}

/* It leaves only an exit that is its stream's first event in the chunk, and an entry that is its last. */
KT_HOT_INLINE void pair_calls(struct kt_chunk_job *job, bool mixes_streams, uint32_t *places)
{
    const uint16_t *types = job->batch.type, *streams = job->batch.stream;
    struct kt_merge_entry *entries = job->entries.items;
    size_t count = 0, total = job->entries.count, last = job->batch.count - 1;
    for (size_t i = 0; i < total; i++) {
        size_t ordinal = entries[i].ordinal;
        if (KT_UNLIKELY(!ordinal || ordinal == last ||
                        (mixes_streams && (streams[ordinal - 1] != streams[ordinal] ||
                                           streams[ordinal + 1] != streams[ordinal])))) {
            pair_distant_call(job, &entries[i]);
            continue;
        }
        places[count] = (uint32_t)i;
        count += !!(entries[i].actions & KT_ENTERS) & (types[ordinal] != types[ordinal + 1]);
        entries[i].actions &= (uint16_t) ~(KT_ENTERS | KT_LEAVES);
    }
    for (size_t i = 0; i < count; i++)
        pair_call(job, &entries[places[i]], entries[places[i]].ordinal + 1);
}

kt_error *kt_make_entries(struct kt_chunk_job *job, struct kt_worker *worker)
{
    const struct kt_plan *plan = job->plan;
    const int64_t *keys;
    bool keeps_all = !plan->selection && !plan->types && !plan->only_names;
    size_t count = 0;
    KT_NEED(KT_RESERVE(&worker->places, 2 * job->batch.count + 2));
    uint32_t *places = worker->places.items, *naming = places;
    KT_ASSUME(places);
    KT_TRY(follow_clock(job, worker, &keys));
    KT_TRY(list_and_count_events(job, worker, keeps_all ? KT_NAMES : KT_NAMES | KT_SHOW, &count));
    size_t naming_count = plan->all_actions & KT_NAMES ? count : 0;
    if (keeps_all) {
        count = job->batch.count;
    } else if (naming_count) {
        naming += count + 1;
        naming_count = narrow_list(job, KT_NAMES, places, count, naming);
        count = narrow_list(job, KT_SHOW, places, count, places);
    }
    KT_TRY(kt_find_comm_updates(job, naming, naming_count, keys, &worker->scratch));
    KT_NEED(KT_RESERVE(&job->entries, count + 2));
    if (keeps_all)
        add_entries(job, keys, NULL, count);
    else
        add_entries(job, keys, places, count);
    if (job->actions & KT_TEST) {
        test_entries(job, worker);
        drop_failed_entries(job);
    }
    if ((job->actions & (KT_ENTERS | KT_LEAVES)) && plan->shows_all_entries) {
        if (job->batch.mixes_streams)
            pair_calls(job, true, places);
        else
            pair_calls(job, false, places);
    }
    if (plan->hook)
        KT_TRY(plan->hook->decoded(plan->hook, job, worker->number));
    struct kt_merge_entry *end = &job->entries.items[job->entries.count++];
    end[0] = end[1] = kt_last_entry(job->latest);
    return kt_worker_check(worker, plan->source->notices);
}
