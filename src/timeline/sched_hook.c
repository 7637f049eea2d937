#include "timeline/sched_hook.h"

static void show(struct kt_load *load, uint32_t ordinal, int64_t key)
{
    struct kt_pick *end = load->picks.items + load->picks.count, *pick = end;
    while (pick > load->picks.items && pick[-1].ordinal >= ordinal)
        pick--;
    if (pick == end || pick->ordinal != ordinal) {
        memmove(pick + 1, pick, (size_t)(end - pick) * sizeof(*pick));
        *pick = (struct kt_pick){.key = key, .ordinal = ordinal};
        load->picks.count++;
    }
    pick->actions |= KT_SHOW;
}

static void show_bounds(struct kt_load *load, int64_t from)
{
    const int64_t *times = load->batch.time;
    uint32_t first = 0, last = (uint32_t)load->batch.count - 1;
    while (load->floor < from && first < last && times[first] < from)
        first++;
    show(load, last, load->latest);
    show(load, first, times[first]);
}

static kt_error *take_notes(struct kt_digester *digester, struct kt_load *load, struct kt_worker *worker)
{
    const struct kt_note_taker *taker = (struct kt_note_taker *)digester;
    const bool *buffers = taker->buffers + load->plan->source->first_buffer;
    struct kt_recent_names names = {0};
    if (digester->needs_every_chunk && load->batch.count)
        show_bounds(load, taker->from);
    struct kt_notes *notes = (struct kt_notes *)kt_buffer_reserve(
        &load->digest, sizeof(*notes) + load->picks.count * sizeof(*notes->items));
    KT_NEED(notes);
    notes->passed = 0;
    struct kt_sched_note *note = notes->items;
    for (struct kt_pick *pick = load->picks.items, *end = pick + load->picks.count; pick < end; pick++) {
        kt_event event;
        if (end - pick > KT_PICKS_AHEAD)
            kt_prefetch(load->batch.bytes.data,
                        (size_t)load->batch.offset[pick[KT_PICKS_AHEAD].ordinal] + 32);
        kt_load_event(load, pick->ordinal, &worker->scratch, &event);
        if (event.type && kt_sched_needs(event.type->fact.kind) && buffers[event.stream->buffer]) {
            KT_NEED(kt_sched_note(&event, &names, note++));
            pick->marks = KT_HAS_NOTE;
        }
    }
    return NULL;
}

struct kt_note_taker kt_note_taker(const bool *buffers, bool shows_bounds, int64_t from)
{
    return (struct kt_note_taker){{.run = take_notes, .needs_every_chunk = shows_bounds}, buffers, from};
}
