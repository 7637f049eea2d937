/*
 * Cuts a scan into windows, and keeps the threads supplied with them. This is the only part of a scan that is
 * serial, so it must cost next to nothing for each event. It is a merge that strides: it stops in a lane only
 * every so many entries, at a rename, and at the end of a chunk.
 */
#include "engine/scan/scan_state.h"

#define LONGEST_STRIDE 512
#define SHORTEST_STRIDE 8
/* Each window looks at every lane, so with many it has to be larger. */
#define ENTRIES_PER_LANE 64
#define LARGEST_WINDOW ((size_t)65536)
/* A window ends once it is all that holds so much of chunks in memory. */
#define BYTES_PER_WINDOW KT_MIB

static struct kt_lane_scan *lane_ranked(const struct kt_scan *scan, size_t rank)
{
    return &scan->lanes[scan->options.backwards ? scan->trace->lane_count - 1 - rank : rank];
}

static const struct kt_comm_update *next_rename(const struct kt_lane_scan *lane)
{
    const struct kt_comm_update *last =
        lane->renames.count ? &lane->renames.items[lane->renames.count - 1] : NULL;
    return last && last->ordinal <= lane->stop->ordinal ? last : NULL;
}

static int64_t next_key(const struct kt_lane_scan *lane)
{
    const struct kt_comm_update *rename = next_rename(lane);
    return rename ? rename->key : lane->stop->key;
}

static void stride(const struct kt_scan *scan, struct kt_lane_scan *lane)
{
    const struct kt_merge_entry *last = lane->current->entries.items + lane->current->entries.count - 1;
    lane->reached = lane->stop;
    lane->stop += KT_MIN(scan->stride, (size_t)(last - lane->stop));
}

static void start_tournament(struct kt_scan *scan)
{
    kt_tournament_clear(&scan->tournament);
    for (size_t rank = 0; rank < scan->trace->lane_count; rank++) {
        struct kt_lane_scan *lane = lane_ranked(scan, rank);
        if (lane->current)
            kt_tournament_enter(&scan->tournament, lane, next_key(lane), INT64_MAX);
    }
    kt_tournament_start(&scan->tournament);
}

void kt_cut_start(struct kt_scan *scan)
{
    scan->entries_reached = scan->bytes_passed = scan->windows_ahead = 0;
    start_tournament(scan);
}

/* Gives the window the lane's entries before `end`. */
static kt_error *add_part(struct kt_scan *scan, struct kt_lane_scan *lane, const struct kt_merge_entry *end)
{
    struct kt_window_bounds *window = &scan->cutting;
    if (end == lane->uncut)
        return NULL;
    KT_NEED(KT_PUSH(&window->parts, (struct kt_window_part){lane->current, lane->uncut, 0}));
    lane->current->holders++;
    window->count += (size_t)(end - lane->uncut);
    lane->uncut = end;
    if (lane->first_part)
        window->parts.items[lane->last_part - 1].next = (uint32_t)window->parts.count - 1;
    lane->last_part = (uint32_t)window->parts.count;
    lane->first_part = lane->first_part ?: lane->last_part;
    return NULL;
}

/* The lane's first entry that lies after the key, or with `at_key`, at it. */
static const struct kt_merge_entry *find_end(const struct kt_lane_scan *lane, int64_t key, bool at_key)
{
    const struct kt_merge_entry *low = KT_MAX(lane->uncut, lane->reached), *high = lane->stop;
    while (low < high) {
        const struct kt_merge_entry *middle = low + (high - low) / 2;
        if (middle->key < key || (middle->key == key && !at_key))
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

/* Ends the window where the winner stands. NULL if no lane is left. */
static kt_error *close_window(struct kt_scan *scan, const struct kt_lane_scan *winner)
{
    struct kt_window_bounds *window = &scan->cutting;
    bool is_after_winner = false;
    window->last_key = winner ? winner->stop->key : INT64_MAX;
    for (size_t rank = 0; rank < scan->trace->lane_count; rank++) {
        struct kt_lane_scan *lane = lane_ranked(scan, rank);
        if (lane->current)
            KT_TRY(add_part(scan, lane,
                            lane == winner ? lane->stop : find_end(lane, window->last_key, is_after_winner)));
        is_after_winner |= lane == winner;
        if (!lane->first_part)
            continue;
        const struct kt_window_part *part = &window->parts.items[lane->first_part - 1];
        KT_NEED(KT_PUSH(
            &window->lanes,
            (struct kt_window_lane){.entry = part->first, .job = part->job, .next_part = part->next}));
        lane->first_part = 0;
    }
    scan->entries_reached = scan->bytes_passed = 0;
    return NULL;
}

static kt_error *leave_chunk(struct kt_scan *scan, struct kt_lane_scan *lane)
{
    KT_TRY(add_part(scan, lane, lane->stop));
    /* Chunks that give no entries count too, so that a rare match does not wait long for the next. */
    if (scan->cutting.count || (scan->options.hook && scan->options.hook->counts_events))
        scan->bytes_passed += lane->current->size / (lane->current->batch.count ? 1 : 4);
    if (!scan->options.needs_names)
        kt_names_forget_before(&lane->source->names, INT64_MAX);
    return kt_lane_advance(scan, lane);
}

/* Goes on until `scan->cutting` is a whole window, or no lane is left, or a window that is done is waiting.
 */
static kt_error *cut(struct kt_scan *scan, size_t wanted, bool *is_whole)
{
    struct kt_tournament *tournament = &scan->tournament;
    for (*is_whole = false; !kt_tournament_is_over(tournament) && !*is_whole;) {
        if (KT_UNLIKELY(kt_tournament_is_past_horizon(tournament)))
            start_tournament(scan);
        struct kt_lane_scan *lane = kt_tournament_winner(tournament);
        bool adds_renames = false;
        if (next_rename(lane)) {
            KT_TRY(kt_lane_apply_rename(scan, lane, &adds_renames));
        } else {
            scan->entries_reached += (size_t)(lane->stop - KT_MAX(lane->reached, lane->uncut));
            lane->reached = lane->stop;
            if ((*is_whole = scan->entries_reached >= wanted || scan->bytes_passed >= BYTES_PER_WINDOW))
                return close_window(scan, lane);
            if ((lane->stop->actions & KT_LAST) && !scan->entries_reached &&
                kt_queue_has_result(&scan->windows))
                return NULL;
            KT_TRY(lane->stop->actions & KT_LAST ? leave_chunk(scan, lane) : NULL);
            if (lane->current)
                stride(scan, lane);
        }
        if (adds_renames)
            start_tournament(scan);
        else if (lane->current)
            kt_tournament_move(tournament, next_key(lane), INT64_MAX);
        else
            kt_tournament_retire(tournament);
    }
    *is_whole = scan->cutting.count;
    return close_window(scan, NULL);
}

static kt_error *submit_windows(struct kt_scan *scan, size_t wanted)
{
    size_t lanes = KT_MAX(scan->tournament.count, 1);
    if (wanted >= KT_BLOCK_ROWS)
        wanted = KT_MAX(wanted, KT_MIN(lanes * ENTRIES_PER_LANE, LARGEST_WINDOW));
    scan->stride = KT_MIN(KT_MAX(wanted / 2 / lanes, SHORTEST_STRIDE), LONGEST_STRIDE);
    /* Reading ahead begins only once the reader has got through a window, so a short look stays cheap. */
    scan->windows_ahead += scan->windows_ahead < scan->windows.capacity;
    for (bool is_whole = true; is_whole && scan->windows.count < scan->windows_ahead;) {
        KT_TRY(cut(scan, wanted, &is_whole));
        if (!is_whole)
            break;
        struct kt_window *window = kt_queue_item(&scan->windows, scan->windows.count);
        struct kt_window_bounds spare = window->in;
        window->in = scan->cutting;
        window->scan = scan;
        scan->cutting = spare;
        kt_queue_submit(&scan->windows);
    }
    return NULL;
}

kt_error *kt_scan_next_window(struct kt_scan *scan, size_t wanted, struct kt_window **window)
{
    *window = NULL;
    if (kt_pool_is_inherited(scan->pool))
        return kt_fail(KT_BAD_USAGE, "a pass over a trace cannot go on after a fork; begin a new one");
    for (size_t i = 0; scan->window && i < scan->window->in.lanes.count; i++)
        kt_names_forget_before(kt_window_names(scan->window, scan->window->in.lanes.items[i].job),
                               scan->window->in.last_key);
    if (scan->window)
        kt_window_release(scan, &scan->window->in);
    scan->window = NULL;
    if (scan->finished)
        return NULL;
    if (!scan->cut_error)
        scan->cut_error = submit_windows(scan, wanted);
    kt_error *error = scan->cut_error;
    if (scan->windows.count)
        error = kt_queue_pop(&scan->windows, (void **)&scan->window);
    else
        scan->cut_error = NULL;
    scan->finished = error;
    *window = error ? NULL : scan->window;
    /* Not with the last window: whether a reader that stops early gets this far must not depend on the index.
     */
    return error || *window ? error : kt_scan_finish(scan);
}

void kt_scan_wait(struct kt_scan *scan)
{
    kt_queue_wait(&scan->windows);
}
