#include "viewer/serve/request.h"

#include <unistd.h>

enum need { NEEDS_NOTHING, NEEDS_TURN, NEEDS_INDEX };

static const struct route {
    const char *name;
    kt_error *(*answer)(struct kt_api_call *call);
    enum need need;
} routes[] = {
    {"status", kt_route_status, NEEDS_NOTHING},   {"changed", kt_route_changed, NEEDS_NOTHING},
    {"tracks", kt_route_tracks, NEEDS_TURN},      {"overview", kt_route_overview, NEEDS_TURN},
    {"check", kt_route_check, NEEDS_TURN},        {"catalogue", kt_route_catalogue, NEEDS_INDEX},
    {"delays", kt_route_delays, NEEDS_INDEX},     {"samples", kt_route_samples, NEEDS_INDEX},
    {"gaps", kt_route_gaps, NEEDS_INDEX},         {"longest", kt_route_longest, NEEDS_INDEX},
    {"count", kt_route_count, NEEDS_INDEX},       {"report", kt_route_report, NEEDS_INDEX},
    {"analysis", kt_route_analysis, NEEDS_INDEX}, {"events", kt_route_events, NEEDS_INDEX},
    {"event", kt_route_event, NEEDS_INDEX},       {"waker", kt_route_waker, NEEDS_INDEX},
    {"wakeups", kt_route_wakeups, NEEDS_INDEX},   {"explain", kt_route_explain, NEEDS_INDEX},
    {"range", kt_route_range, NEEDS_INDEX},       {"cut", kt_route_cut, NEEDS_INDEX},
};

static void close_cursor(struct kt_api_call *call)
{
    kt_cursor_close(call->cursor);
    kt_view_free(call->view);
    call->cursor = NULL;
    call->view = NULL;
}

kt_error *kt_api_route(struct kt_api_call *call, const char *name, int socket)
{
    const struct route *route = routes;
    while (route < routes + KT_COUNT(routes) && strcmp(route->name, name) != 0)
        route++;
    if (route == routes + KT_COUNT(routes))
        return kt_fail(KT_BAD_USAGE, "there is no such route");
    if (route->need == NEEDS_INDEX && !kt_viewer_await(call->viewer, 0))
        return kt_fail(KT_BAD_USAGE, "the trace is not indexed yet");
    if (route->need != NEEDS_NOTHING)
        KT_TRY(kt_viewer_begin_job(call->viewer, socket));
    kt_error *error = route->answer(call);
    close_cursor(call);
    if (route->need != NEEDS_NOTHING)
        kt_viewer_end_job(call->viewer);
    return !error && call->out.failed ? kt_no_memory() : error;
}

void kt_api_free(struct kt_api_call *call)
{
    if (call->file >= 0)
        close(call->file);
    free(call->filters.items);
    kt_buffer_free(&call->out);
    kt_arena_free(&call->arena);
}
