/* Calls the viewer's routes, with no socket. */
#include "fuzz.h"
#include "viewer/serve/request.h"

#define REQUEST_LIMIT 8
#define TILE_EVENTS 16

static void ask(struct kt_viewer *viewer, struct kt_arena *arena, struct kt_span line)
{
    struct kt_parameter parameters[KT_PARAMETER_LIMIT];
    struct kt_api_call call = {.viewer = viewer, .parameters = parameters, .file = -1};
    const char *route = kt_arena_text(arena, kt_span_cut(&line, '\t'));
    while (line.size && call.parameter_count < KT_PARAMETER_LIMIT) {
        struct kt_span value = kt_span_cut(&line, '\t'), key = kt_span_cut(&value, '=');
        parameters[call.parameter_count++] =
            (struct kt_parameter){kt_arena_text(arena, key), kt_arena_text(arena, value)};
    }
    kt_error_free(kt_api_route(&call, route, -1));
    kt_api_free(&call);
}

/* The viewer's thread would do this after a wait, which a fuzzer has no time for. */
static void chart_requests(struct kt_viewer *viewer)
{
    for (size_t i = 0; kt_viewer_await(viewer, 0) && i < KT_MIN(viewer->requests.count, 2); i++) {
        struct kt_chart chart;
        kt_chart_init(&chart, &viewer->subject, &viewer->chart, &viewer->requests.items[i].request, 1);
        kt_error_free(kt_chart_build(&chart, TILE_EVENTS));
        kt_chart_free(&chart);
    }
}

void ask_viewer(struct fuzz_case *one, kt_trace *trace)
{
    struct kt_viewer viewer;
    struct kt_span rest = one->requests;
    require(!kt_viewer_start(&viewer, trace, "trace", TILE_EVENTS));
    kt_viewer_await(&viewer, 60000);
    for (unsigned count = 0; rest.size && count < REQUEST_LIMIT; count++)
        ask(&viewer, &one->arena, kt_span_cut(&rest, '\n'));
    chart_requests(&viewer);
    kt_viewer_stop(&viewer);
}
