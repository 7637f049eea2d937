#include "timeline/old/sched_hook.h"

static void show(struct kt_chunk_job *job, uint32_t ordinal, int64_t key)
{
    struct kt_merge_entry *end = job->entries.items + job->entries.count, *entry = end;
    while (entry > job->entries.items && entry[-1].ordinal >= ordinal)
        entry--;
    if (entry == end || entry->ordinal != ordinal) {
        memmove(entry + 1, entry, (size_t)(end - entry) * sizeof(*entry));
        *entry = (struct kt_merge_entry){.key = key, .ordinal = ordinal};
        job->entries.count++;
    }
    entry->actions |= KT_SHOW;
}

static void show_bounds(struct kt_chunk_job *job, int64_t from)
{
    const int64_t *times = job->batch.time;
    uint32_t first = 0, last = (uint32_t)job->batch.count - 1;
    while (job->floor < from && first < last && times[first] < from)
        first++;
    show(job, last, job->latest);
    show(job, first, times[first]);
}

static kt_error *handle_notes(struct kt_chunk_hook *hook, struct kt_chunk_job *job, unsigned worker_number)
{
    struct kt_worker *worker = &job->workers[worker_number];
    const struct kt_note_taker *taker = (struct kt_note_taker *)hook;
    const bool *buffers = taker->buffers + job->plan->source->first_buffer;
    struct kt_recent_names names = {0};
    KT_NEED(KT_RESERVE(&job->entries, job->entries.count + 4));
    if (hook->needs_every_chunk && job->batch.count)
        show_bounds(job, taker->from);
    struct kt_notes *notes = (struct kt_notes *)kt_buffer_reserve(
        &job->hook_data, sizeof(*notes) + job->entries.count * sizeof(*notes->items));
    KT_NEED(notes);
    notes->passed = 0;
    struct kt_sched_event *note = notes->items;
    for (struct kt_merge_entry *entry = job->entries.items, *end = entry + job->entries.count; entry < end;
         entry++) {
        kt_event event;
        if (end - entry > KT_ENTRIES_AHEAD)
            kt_prefetch(job->batch.bytes.data,
                        (size_t)job->batch.offset[entry[KT_ENTRIES_AHEAD].ordinal] + 32);
        kt_chunk_job_event(job, entry->ordinal, &worker->scratch, &event);
        if (event.type && kt_sched_needs(event.type->fact.kind) && buffers[event.stream->buffer]) {
            KT_NEED(kt_sched_event(&event, &names, note++));
            entry->marks = KT_HAS_NOTE;
        }
    }
    return NULL;
}

struct kt_note_taker kt_note_taker(const bool *buffers, bool shows_bounds, int64_t from)
{
    return (struct kt_note_taker){
        {.decoded = handle_notes, .needs_batch = true, .needs_every_chunk = shows_bounds}, buffers, from};
}
