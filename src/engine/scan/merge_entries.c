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
    plan->actions[0] = plan->only_names ? 0 : plan->selection ? KT_SHOW | KT_TEST : KT_SHOW;
    for (size_t i = 0; i < source->type_count; i++) {
        enum kt_verdict verdict =
            plan->only_names ? KT_DROP : kt_selection_verdict(plan->selection, &source->types[i]);
        enum kt_fact_kind kind = kt_fact_expected(&source->types[i]);
        unsigned actions = verdict == KT_DROP ? 0 : verdict == KT_KEEP ? KT_SHOW : KT_SHOW | KT_TEST;
        actions |= actions ? call_action(plan, kind) : 0;
        actions |=
            learns_names && (kt_fact_names_tasks(kind) || source->types[i].names_own_task) ? KT_NAMES : 0;
        plan->actions[i + 1] = (uint8_t)actions;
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

/* Of all the events if there are no `ordinals`. */
KT_HOT_INLINE void pick_events(struct kt_load *load, const uint32_t *ordinals, size_t count)
{
    const int64_t *times = load->batch.time;
    const uint16_t *types = load->batch.type;
    const uint8_t *actions = load->plan->actions;
    struct kt_pick *picks = load->picks.items;
    unsigned all = 0;
#pragma GCC unroll 4
    for (size_t i = 0; i < count; i++) {
        uint32_t ordinal = ordinals ? ordinals[i] : (uint32_t)i;
        uint16_t action = actions[(uint16_t)(types[ordinal] + 1)];
        picks[i] = (struct kt_pick){.key = times[ordinal], .ordinal = ordinal, .actions = action};
        all |= action;
    }
    load->picks.count = count;
    load->actions = all;
}

static void pick_by_type(struct kt_load *load, uint32_t *ordinals)
{
    const uint16_t *types = load->batch.type;
    const uint8_t *actions = load->plan->actions;
    size_t count = 0, total = load->batch.count;
    if (!load->plan->selection && !load->plan->only_names) {
        pick_events(load, NULL, total);
        return;
    }
#pragma GCC unroll 4
    for (size_t i = 0; i < total; i++) {
        ordinals[count] = (uint32_t)i;
        count += actions[(uint16_t)(types[i] + 1)] != 0;
    }
    KT_ASSUME(ordinals);
    pick_events(load, ordinals, count);
}

/* Lists the picks that have this action, and returns how many. */
static size_t list_picks(const struct kt_load *load, unsigned action, uint32_t *places)
{
    const struct kt_pick *picks = load->picks.items;
    size_t count = 0, total = load->actions & action ? load->picks.count : 0;
#pragma GCC unroll 4
    for (size_t i = 0; i < total; i++) {
        places[count] = (uint32_t)i;
        count += (picks[i].actions & action) != 0;
    }
    return count;
}

static void test_picks(struct kt_load *load, struct kt_worker *worker)
{
    const struct kt_selection *selection = load->plan->selection;
    const uint32_t *places = worker->places.items;
    struct kt_pick *picks = load->picks.items;
    for (size_t i = 0, count = list_picks(load, KT_TEST, worker->places.items); i < count; i++) {
        struct kt_pick *pick = &picks[places[i]];
        kt_event event;
        if (i + KT_PICKS_AHEAD < count)
            kt_load_prefetch_payload(load, picks[places[i + KT_PICKS_AHEAD]].ordinal);
        kt_load_event(load, pick->ordinal, &worker->scratch, &event);
        /* A gap with no time at all lies before every other. */
        event.time = load->batch.time[pick->ordinal];
        bool shown = kt_selection_test(selection, &event, &pick->marks);
        pick->actions &= (uint16_t)(shown ? ~KT_TEST : KT_NAMES);
        pick->actions |= shown && event.type && selection->tests_names ? KT_TEST_NAME : 0;
    }
}

static void drop_idle_picks(struct kt_load *load)
{
    struct kt_pick *kept = load->picks.items;
    for (const struct kt_pick *pick = kept, *end = pick + load->picks.count; pick < end; pick++) {
        *kept = *pick;
        kept += pick->actions != 0;
    }
    load->picks.count = (size_t)(kept - load->picks.items);
}

/* This leaves to the merge only an exit that starts the chunk, and an entry that ends it. */
static void pair_calls(struct kt_load *load, uint32_t *places)
{
    const uint16_t *types = load->batch.type;
    struct kt_pick *picks = load->picks.items;
    size_t count = 0, total = load->picks.count, last = load->batch.count - 1;
    for (size_t i = 0; i < total; i++) {
        size_t ordinal = picks[i].ordinal;
        unsigned settled = (ordinal < last ? KT_ENTERS : 0) | (ordinal ? KT_LEAVES : 0);
        places[count] = (uint32_t)i;
        count += !!(picks[i].actions & KT_ENTERS) & (types[ordinal] != types[KT_MIN(ordinal + 1, last)]);
        picks[i].actions &= (uint16_t)~settled;
    }
    for (size_t i = 0; i < count; i++) {
        struct kt_pick *pick = &picks[places[i]];
        kt_event entry, next;
        kt_load_event(load, pick->ordinal, NULL, &entry);
        kt_load_event(load, pick->ordinal + 1, NULL, &next);
        KT_ASSUME(entry.type);
        if (entry.type->fact.kind != KT_FACT_ENTRY || !kt_is_leaf(&entry, &next))
            continue;
        pick->flags = KT_ROW_LEAF;
        if (places[i] + 1 < total && pick[1].ordinal == pick->ordinal + 1)
            pick[1].flags = KT_ROW_LEAF_END;
    }
}

kt_error *kt_make_picks(struct kt_load *load, struct kt_worker *worker)
{
    const struct kt_plan *plan = load->plan;
    KT_NEED(KT_RESERVE(&load->picks, load->batch.count + 2) &&
            KT_RESERVE(&worker->places, load->batch.count + 1));
    uint32_t *places = worker->places.items;
    pick_by_type(load, places);
    follow_clock(load);
    KT_TRY(kt_find_sightings(load, places, list_picks(load, KT_NAMES, places), &worker->scratch));
    test_picks(load, worker);
    if (plan->selection || plan->only_names)
        drop_idle_picks(load);
    if ((load->actions & (KT_ENTERS | KT_LEAVES)) && plan->shows_all_picks && !load->batch.mixes_streams)
        pair_calls(load, places);
    if (plan->digester)
        KT_TRY(plan->digester->run(plan->digester, load, worker));
    struct kt_pick *end = &load->picks.items[load->picks.count++];
    end[0] = end[1] = kt_last_pick(load->latest);
    return kt_worker_check(worker, plan->source->notices);
}
