#include "engine/scan/scan_state.h"

static void start_tournament(struct kt_window *window)
{
    kt_tournament_clear(&window->tournament);
    for (size_t i = 0; i < window->in.lanes.count; i++) {
        struct kt_window_lane *lane = &window->in.lanes.items[i];
        if (lane->entry)
            kt_tournament_enter(&window->tournament, lane, lane->entry[0].key, lane->entry[1].key);
    }
    kt_tournament_start(&window->tournament);
}

kt_error *kt_window_start(struct kt_window *window, struct kt_worker *worker)
{
    if (window->scan->options.needs_names && !worker->names)
        KT_NEED(worker->names = calloc(1, sizeof(*worker->names)));
    if (!window->tournament.first_keys) {
        kt_tournament_free(&window->tournament);
        KT_TRY(kt_tournament_init(&window->tournament, window->scan->trace->lane_count));
    }
    start_tournament(window);
    return NULL;
}

void kt_window_turn(struct kt_window *window)
{
    struct kt_window_lane *lane = kt_tournament_winner(&window->tournament);
    if (kt_tournament_is_past_horizon(&window->tournament)) {
        start_tournament(window);
    } else if (lane->next_part) {
        const struct kt_window_part *part = &window->in.parts.items[lane->next_part];
        lane->entry = part->first;
        lane->job = part->job;
        lane->next_part = part->next;
        kt_tournament_move(&window->tournament, lane->entry[0].key, lane->entry[1].key);
    } else {
        lane->entry = NULL;
        kt_tournament_retire(&window->tournament);
    }
}

struct kt_names *kt_window_names(const struct kt_window *window, const struct kt_chunk_job *job)
{
    return &window->scan->sources[job->stream->source->index].names;
}

void kt_window_release(struct kt_scan *scan, struct kt_window_bounds *bounds)
{
    for (size_t i = 0; i < bounds->parts.count; i++)
        kt_scan_let_go(scan, bounds->parts.items[i].job);
    bounds->parts.count = bounds->lanes.count = bounds->count = 0;
}

void kt_window_free(struct kt_window *window)
{
    if (window->scan)
        kt_window_release(window->scan, &window->in);
    free(window->in.parts.items);
    free(window->in.lanes.items);
    kt_tournament_free(&window->tournament);
}
