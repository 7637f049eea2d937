/* One call of the viewer's API, apart from HTTP. docs/viewer.md lists the routes. */
#ifndef KT_VIEWER_SERVE_REQUEST_H
#define KT_VIEWER_SERVE_REQUEST_H

#include "output/tables/table.h"
#include "viewer/serve/viewer.h"

#include <kestrace/cursor.h>

#define KT_PARAMETER_LIMIT 512

struct kt_parameter {
    const char *key, *value;
};

struct kt_api_call {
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
kt_error *kt_api_route(struct kt_api_call *call, const char *route, int socket);
void kt_api_free(struct kt_api_call *call);

/* The first of that key, or NULL. */
const char *kt_api_text(const struct kt_api_call *call, const char *key);
kt_error *kt_api_integer(const struct kt_api_call *call, const char *key, int64_t least, int64_t most,
                         int64_t *value);
/* The parameter `source`, as the machine that it belongs to; NULL if it is not given. */
kt_error *kt_api_machine(const struct kt_api_call *call, const struct kt_machine **machine);
/* The parameter `rows`, or else `usual`. */
kt_error *kt_api_rows(const struct kt_api_call *call, size_t usual, size_t *rows);
kt_error *kt_api_time(const struct kt_api_call *call, const char *key, int64_t *time);
kt_error *kt_api_ref(const struct kt_api_call *call, const char *key, uint64_t *ref);
/* As the command line takes it. NULL if memory ran out. */
const char *kt_api_time_text(struct kt_api_call *call, int64_t time);
/* Fills `filters` from the parameters; with `only_places`, from those on machines, tasks, CPUs and times. */
kt_error *kt_api_select(struct kt_api_call *call, bool only_places);
/* Opens `cursor` on `filters`. */
kt_error *kt_api_open_cursor(struct kt_api_call *call);

static inline struct kt_query kt_api_query(const struct kt_api_call *call)
{
    return (struct kt_query){call->filters.items, call->filters.count, KT_NO_LIMIT, KT_NO_LIMIT, 0};
}

/* Whether the field is one that people care to see. */
static inline bool kt_field_is_shown(const kt_type *type, size_t field)
{
    return field >= type->common_count || type->fields[field].is_context;
}

static inline bool kt_field_is_numeric(const kt_field *field)
{
    return kt_field_is_integer(field) || field->kind == KT_REAL;
}

/* chart_routes.c */
extern const char *const kt_chart_kind_names[KT_CHART_KIND_COUNT];
/* A track of the chart, as `status` lists it. */
void kt_put_track_info(struct kt_buffer *out, const struct kt_chart *chart,
                       const struct kt_chart_track *track);
/* The members `rows` and `cut` of a track's answer. */
void kt_put_track_rows(struct kt_buffer *out, uint64_t track, const struct kt_sheet *sheet,
                       size_t first_name);
void kt_put_sources(struct kt_buffer *out, const struct kt_subject *subject);
kt_error *kt_route_status(struct kt_api_call *call);
kt_error *kt_route_changed(struct kt_api_call *call);
kt_error *kt_route_tracks(struct kt_api_call *call);
kt_error *kt_route_overview(struct kt_api_call *call);
/* list_routes.c */
kt_error *kt_route_catalogue(struct kt_api_call *call);
kt_error *kt_route_delays(struct kt_api_call *call);
kt_error *kt_route_samples(struct kt_api_call *call);
kt_error *kt_route_gaps(struct kt_api_call *call);
kt_error *kt_route_longest(struct kt_api_call *call);
/* event_routes.c */
kt_error *kt_route_count(struct kt_api_call *call);
kt_error *kt_route_report(struct kt_api_call *call);
kt_error *kt_route_check(struct kt_api_call *call);
kt_error *kt_route_events(struct kt_api_call *call);
kt_error *kt_route_event(struct kt_api_call *call);
/* wakeup_routes.c */
kt_error *kt_route_waker(struct kt_api_call *call);
kt_error *kt_route_wakeups(struct kt_api_call *call);
/* analysis_routes.c */
kt_error *kt_route_explain(struct kt_api_call *call);
kt_error *kt_route_range(struct kt_api_call *call);
kt_error *kt_route_analysis(struct kt_api_call *call);
/* An answer's members, with no braces. It keeps only so many rows of each table. */
void kt_put_api_answer(struct kt_buffer *out, struct kt_answer *answer, size_t rows);
/* cut.c */
kt_error *kt_route_cut(struct kt_api_call *call);
bool kt_cuts_as_dat(const struct kt_source *source);

#endif
