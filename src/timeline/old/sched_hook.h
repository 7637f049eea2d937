/*
 * What the decoding threads prepare for a replay: a note of each event that the model needs. A chunk's notes
 * lie side by side, so the replay's thread fetches a few cache lines from them and not the whole batch.
 */
#ifndef KT_OLD_TIMELINE_SCHED_HOOK_H
#define KT_OLD_TIMELINE_SCHED_HOOK_H

#include "engine/scan/scan.h"
#include "timeline/old/sched/event.h"

/* A row's mark. */
#define KT_HAS_NOTE 1

struct kt_note_taker {
    struct kt_chunk_hook hook; /* comes first, so that its callback finds the rest */
    const bool *buffers;       /* for each of the trace's: whether its events get notes */
    int64_t from;
};

/* What it leaves in a job's digest. */
struct kt_notes {
    size_t passed;
    struct kt_sched_event items[];
};

/* With `shows_bounds`, each chunk's first event from that time on is a row, and so is its last. */
struct kt_note_taker kt_note_taker(const bool *buffers, bool shows_bounds, int64_t from);

/* NULL if the row has none. Ask in the order of the rows. */
KT_HOT_INLINE struct kt_sched_event *kt_row_note(const struct kt_row *row)
{
    if (KT_UNLIKELY(!(row->marks & KT_HAS_NOTE)))
        return NULL;
    struct kt_notes *notes = (struct kt_notes *)row->job->hook_data.data;
    struct kt_sched_event *note = &notes->items[notes->passed++];
    /* A pass may start within a chunk. */
    while (KT_UNLIKELY(note->ordinal != row->ordinal))
        note = &notes->items[notes->passed++];
    kt_prefetch(note, 12 * sizeof(*note));
    return note;
}

#endif
