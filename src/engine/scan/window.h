/*
 * A scan is cut into *windows*: each is all the merge entries, of all lanes, between two positions. Windows
 * share nothing that changes, so any thread can merge one and put its events to use, beside the others.
 * Where they are cut never shows in a result.
 */
#ifndef KT_ENGINE_SCAN_WINDOW_H
#define KT_ENGINE_SCAN_WINDOW_H

#include "base/queue.h"
#include "engine/scan/chunk_job.h"
#include "engine/scan/tournament.h"

/* Where a window starts in one chunk, which it holds. */
struct kt_window_part {
    struct kt_chunk_job *job;
    const struct kt_merge_entry *first;
    uint32_t next; /* the lane's next part, or 0 */
};

/* One lane's place in the merge. */
struct kt_window_lane {
    const struct kt_merge_entry *entry; /* NULL once it has no more */
    struct kt_chunk_job *job;
    uint32_t next_part;
    /* The task of its last entry, whose name is the same before `range.before`. */
    int32_t pid;
    struct kt_name_range range;
};

/* What a scan fills in. */
struct kt_window_bounds {
    KT_VECTOR(struct kt_window_part) parts;
    KT_VECTOR(struct kt_window_lane) lanes; /* those with entries, in the order that breaks ties */
    size_t count;                           /* of its entries */
    int64_t last_key; /* none of them is later, and no later window has an earlier one */
};

struct kt_scan;

struct kt_window {
    struct kt_queue_item item;
    struct kt_window_bounds in;
    struct kt_scan *scan;
    struct kt_tournament tournament;
};

/* Begins the merge. After that, take exactly `in.count` entries. */
kt_error *kt_window_start(struct kt_window *window, struct kt_worker *worker);
void kt_window_free(struct kt_window *window);

/* Moves on to the winner's next chunk, or past the tournament's horizon. */
void kt_window_turn(struct kt_window *window);

/*
 * The next entry in order, and its lane. Lanes take turns in no pattern, so nothing here branches on whose
 * turn it is. `tournament` is a copy of the window's in a local variable, which the compiler keeps in
 * registers.
 */
KT_HOT_INLINE const struct kt_merge_entry *
kt_window_next(struct kt_window *window, struct kt_tournament *tournament, struct kt_window_lane **lane)
{
    *lane = kt_tournament_winner(tournament);
    while (KT_UNLIKELY(((*lane)->entry->actions & KT_LAST) || kt_tournament_is_past_horizon(tournament))) {
        window->tournament.top = tournament->top;
        kt_window_turn(window);
        *tournament = window->tournament;
        *lane = kt_tournament_winner(tournament);
    }
    const struct kt_merge_entry *entry = (*lane)->entry++;
    kt_prefetch(entry, 512);
    if (tournament->count > 1)
        kt_tournament_advance(tournament, entry[2].key);
    return entry;
}

/* The names of the source that a chunk belongs to. */
struct kt_names *kt_window_names(const struct kt_window *window, const struct kt_chunk_job *job);

/* The name of the task that the lane's entry happened in. The idle task is one for each CPU. */
KT_HOT_INLINE kt_error *kt_window_name(const struct kt_window *window, struct kt_worker *worker,
                                       struct kt_window_lane *lane, int32_t pid, struct kt_position position,
                                       const struct kt_stream *stream, const char **name)
{
    if (KT_UNLIKELY(pid != lane->pid || position.key >= lane->range.before ||
                    position.key <= lane->range.after)) {
        KT_TRY(kt_name_at(kt_window_names(window, lane->job), worker->names, pid, position, &lane->range));
        lane->pid = pid;
    }
    *name = pid ? lane->range.name : stream->idle_name;
    return NULL;
}

#endif
