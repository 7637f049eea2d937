/* Merges a window's events, and finds the tasks that they name. */
#include "timeline/pass/window.h"

#define SLOT_LIMIT (1 << 24)
#define RECENT_TASKS 512

struct recent_task {
    uint64_t key;
    uint32_t slot;
};

static uint32_t look_up_slot(struct kt_timeline_window *window, uint64_t key)
{
    struct kt_map_slot *slot = kt_map_insert(&window->slot_of, key);
    if (!slot || (!slot->number && (window->keys.count == SLOT_LIMIT || !KT_PUSH(&window->keys, key))))
        return SLOT_LIMIT;
    slot->number = slot->number ?: window->keys.count;
    return (uint32_t)slot->number - 1;
}

/* SLOT_LIMIT if memory ran out. Pids that run together are close, so their low bits seldom collide. */
KT_HOT_INLINE uint32_t slot_of(struct kt_timeline_window *window, struct recent_task *recent,
                               const struct kt_stream_owner *owner, int32_t pid)
{
    uint64_t key = kt_task_key(owner, pid);
    recent += key % RECENT_TASKS;
    if (KT_UNLIKELY(recent->key != key))
        *recent = (struct recent_task){key, look_up_slot(window, key)};
    return recent->slot;
}

/* For what needs the event as its chunk holds it. */
static kt_error *read_whole(struct kt_timeline_window *window, struct kt_worker *worker,
                            const struct kt_row *row, unsigned actions, struct kt_merged_event *merged)
{
    kt_event event;
    uint8_t marks = row->marks;
    if (merged->event->kind == KT_FACT_NONE) {
        KT_NEED(KT_PUSH(&window->gaps, *row));
        return NULL;
    }
    kt_row_event(row, &worker->scratch, &event);
    if (actions & KT_TEST_NAME)
        kt_selection_test_names(row->job->plan->selection, &event, &marks);
    merged->marks = marks;
    if (merged->event->kind != KT_EVENT_WHOLE)
        return NULL;
    merged->other = (uint32_t)window->whole.count & (SLOT_LIMIT - 1);
    event.scratch = &kt_scan_worker(window->window.scan, 0)->scratch;
    KT_NEED(window->whole.count < SLOT_LIMIT && KT_PUSH(&window->whole, event));
    return NULL;
}

KT_HOT_INLINE kt_error *merge(struct kt_timeline_window *window, const struct kt_timeline_setup *setup,
                              struct kt_worker *worker, int64_t from, int64_t to, bool is_plain)
{
    const uint64_t naming = KT_NAMING_FACTS,
                   special = KT_FACT_BIT(KT_FACT_NONE) | KT_FACT_BIT(KT_EVENT_WHOLE);
    struct kt_tournament tournament = window->window.tournament;
    struct kt_merged_event *merged = window->events.items;
    const struct kt_merge_entry *entry = NULL;
    struct kt_window_lane *lane = NULL;
    uint32_t all_slots = 0;
    /* Zeroed, it holds nothing, since no task's key is 0. */
    struct recent_task recent[RECENT_TASKS] = {{0}};
    for (size_t left = window->window.in.count; left; left--) {
        entry = kt_window_next(&window->window, &tournament, &lane);
        struct kt_chunk_job *job = lane->job;
        const struct kt_timeline_event *event =
            &((const struct kt_parsed_chunk *)job->hook_data.data)->events[entry - job->entries.items];
        const struct kt_stream_owner *owner = &setup->streams[event->stream];
        const char *comm = NULL;
        uint32_t task = 0, other = 0;
        kt_prefetch(event, 6 * sizeof(*event));
        if (!is_plain && (entry->key < from || entry->key >= to))
            continue;
        if (!is_plain && setup->needs_names)
            KT_TRY(kt_window_name(&window->window, worker, lane, event->pid,
                                  (struct kt_position){entry->key, job->first_ref + entry->ordinal},
                                  owner->stream, &comm));
        if (setup->follows_tasks) {
            task = slot_of(window, recent, owner, event->pid);
            const int32_t pids[] = {event->pid, event->other_pid};
            other =
                setup->kinds & naming ? slot_of(window, recent, owner, pids[naming >> event->kind & 1]) : 0;
            all_slots |= task | other;
        }
        *merged = (struct kt_merged_event){
            event, comm, task, other, entry->marks, event->time < entry->key ? KT_FROM_THE_PAST : 0};
        if (KT_UNLIKELY((special >> event->kind & 1) || (entry->actions & KT_TEST_NAME)))
            KT_TRY(read_whole(window, worker,
                              &(struct kt_row){job, comm, entry->key, entry->ordinal, entry->marks, 0},
                              entry->actions, merged));
        merged++;
    }
    window->events.count = (size_t)(merged - window->events.items);
    /* One event of the trace may give several here, and a pass cannot resume between those. */
    if (entry && ((entry[1].actions & KT_LAST) || entry[1].ordinal != entry->ordinal))
        window->end = (struct kt_position){entry->key, lane->job->first_ref + entry->ordinal + 1};
    KT_NEED(all_slots < SLOT_LIMIT);
    return NULL;
}

kt_error *kt_window_merge(struct kt_timeline_window *window, const struct kt_timeline_setup *setup,
                          struct kt_worker *worker, int64_t from, int64_t to)
{
    bool is_plain = from == INT64_MIN && to == INT64_MAX && !setup->needs_names;
    KT_NEED(KT_RESERVE(&window->events, window->window.in.count + 1));
    kt_map_clear(&window->slot_of);
    KT_TRY(kt_window_start(&window->window, worker));
    KT_TRY(is_plain ? merge(window, setup, worker, from, to, true)
                    : merge(window, setup, worker, from, to, false));
    return kt_worker_check(worker, &setup->subject->trace->notices);
}
