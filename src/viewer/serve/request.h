/* One call of the viewer's API, apart from HTTP. docs/viewer.md lists the routes. */
#ifndef KT_VIEWER_SERVE_REQUEST_H
#define KT_VIEWER_SERVE_REQUEST_H

#include "viewer/serve/viewer.h"

#include <kestrace/cursor.h>

#define KT_PARAMETER_LIMIT 512

struct kt_parameter {
    const char *key, *value;
};

struct kt_call {
    struct kt_viewer *viewer;
    const struct kt_parameter *parameters;
    size_t parameter_count;

    /* The answer: JSON, or a file to download. */
    struct kt_buffer out;
    int file; /* or -1 */
    const char *file_name;

    /* These last as long as the call. */
    KT_VECTOR(struct kt_filter) filters;
    struct kt_arena arena;
    kt_view *view;
    kt_cursor *cursor;
};

/* routes.c. `socket` is watched for the caller's leaving; it may be -1. Free the call afterwards. */
kt_error *kt_call_route(struct kt_call *call, const char *route, int socket);
void kt_call_free(struct kt_call *call);

/* The first of that key, or NULL. */
const char *kt_call_text(const struct kt_call *call, const char *key);
kt_error *kt_call_integer(const struct kt_call *call, const char *key, int64_t least, int64_t most,
                          int64_t *value);
kt_error *kt_call_time(const struct kt_call *call, const char *key, int64_t *time);
kt_error *kt_call_ref(const struct kt_call *call, const char *key, uint64_t *ref);
/* As the command line takes it. NULL if memory ran out. */
const char *kt_call_time_text(struct kt_call *call, int64_t time);
/* Fills `filters` from the parameters; with `only_places`, from those on tasks, CPUs and times. */
kt_error *kt_call_select(struct kt_call *call, bool only_places);
/* Opens `cursor` on `filters`. */
kt_error *kt_call_open_cursor(struct kt_call *call);

static inline struct kt_query kt_call_query(const struct kt_call *call)
{
    return (struct kt_query){call->filters.items, call->filters.count, KT_NO_LIMIT, KT_NO_LIMIT, 0};
}

/* chart_routes.c */
kt_error *kt_route_status(struct kt_call *call);
kt_error *kt_route_tracks(struct kt_call *call);
kt_error *kt_route_overview(struct kt_call *call);
kt_error *kt_route_delays(struct kt_call *call);
/* event_routes.c */
kt_error *kt_route_catalogue(struct kt_call *call);
kt_error *kt_route_check(struct kt_call *call);
kt_error *kt_route_events(struct kt_call *call);
kt_error *kt_route_event(struct kt_call *call);
/* wakeup_routes.c */
kt_error *kt_route_waker(struct kt_call *call);
kt_error *kt_route_wakeups(struct kt_call *call);
/* analysis_routes.c */
kt_error *kt_route_explain(struct kt_call *call);
kt_error *kt_route_range(struct kt_call *call);
/* cut.c */
kt_error *kt_route_cut(struct kt_call *call);
bool kt_cuts_as_dat(const struct kt_source *source);

#endif
