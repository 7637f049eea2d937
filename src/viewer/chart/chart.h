/*
 * A chart is the spans of some tracks over a whole trace, stored so that a query costs what its pixels do.
 *
 * Time is cut into *tiles* of about the same number of events, and every few tiles have a parent. Each holds
 * its spans summarised in a few hundred cells. A query uses a tile that is fine enough, and otherwise its
 * children, or for a leaf, a replay of its events. A tile that is too coarse is longer than the screen, so
 * only a few at each depth are.
 *
 * A leaf has the spans that start after its start, and that the timeline gave before its end. Any other span
 * is *crossing*: it is kept whole, in the lowest tile that was open both at its start and when it was given.
 *
 * The `source` of a track is the first of its machine's.
 */
#ifndef KT_VIEWER_CHART_CHART_H
#define KT_VIEWER_CHART_CHART_H

#include "timeline/coverage.h"
#include "viewer/chart/captions.h"
#include "viewer/chart/sheet.h"

#define KT_TILE_CHILDREN 8
#define KT_CELL_LIMIT 8192
#define KT_ITEM_LIMIT 1000000
#define KT_ANY_CPU INT32_MIN

/* A track that is made on request. */
struct kt_track_request {
    uint64_t track;
    const char *event, *field; /* of KT_CHART_FIELD */
    int32_t cpu;               /* the same; or KT_ANY_CPU */
};

/* The file holds the following structs as they are. Each `name` is a caption's number. */

struct kt_tile {
    int64_t start, end;          /* the first starts at INT64_MIN, and the last ends at INT64_MAX */
    struct kt_cache_piece table; /* of its rows */
    uint32_t level;
    uint16_t has_parent, child_count;
    uint32_t children[KT_TILE_CHILDREN];
};

struct kt_chart_track {
    uint64_t key, spans, rows;
    int64_t first, last;
};

/* Its place among the chart's is its track's number. */
struct kt_named_track {
    int32_t process;
    uint32_t name;
};

struct kt_worst_delay {
    int64_t start, end;
    int64_t length; /* if it is not exact, the least that it can be */
    int32_t pid, cpu;
    uint32_t source, name, kind, is_exact;
};

struct kt_chart_sample {
    int64_t time, length;
    int32_t pid, cpu;
    uint32_t source, kind;
};

struct kt_chart_task {
    int32_t pid, process;
    uint32_t source, name;
};

struct kt_chart_totals {
    uint64_t events;
    int64_t first, last;     /* its times so far, if it has tiles */
    uint64_t inexact_delays; /* all of them, whether they have a lower bound or not */
    uint64_t samples;        /* of the latency tracers */
    uint64_t unnamed_values; /* of the counters that came after the limit on named tracks */
};

/* What a recording left out on purpose. */
struct kt_chart_scope {
    bool lacks_cpus, filters_tasks;
};

struct kt_chart {
    const struct kt_subject *subject; /* of the whole trace */
    /* With none, it has the tracks that need no request. They are all of states, or none is. */
    const struct kt_track_request *requests;
    size_t request_count;
    const struct kt_chart *main; /* the complete one with no requests, or else itself */
    atomic_uint permille;        /* of its pass */

    /* Guards the rest, since a chart can be asked while it is built. */
    pthread_mutex_t lock;
    bool is_complete;
    struct kt_cache_key key;
    struct kt_cache_file file;
    struct kt_chart_totals totals;
    KT_VECTOR(struct kt_tile) tiles;
    KT_VECTOR(struct kt_chart_track) tracks; /* by key */
    KT_VECTOR(struct kt_named_track) named;
    struct kt_captions captions;

    /* These may be read only once it is complete. */
    KT_VECTOR(struct kt_worst_delay) delays; /* each task's worst of each kind, exact and not; worst first */
    KT_VECTOR(struct kt_chart_sample) samples; /* the longest, in that order */
    KT_VECTOR(struct kt_chart_task) tasks;     /* the last to have each pid */
    KT_VECTOR(struct kt_gap_span) gaps;
    KT_VECTOR(struct kt_chart_scope) scopes; /* for each machine */
};

/* All that it is given must outlive the chart. `main` is NULL if there are no requests. */
void kt_chart_init(struct kt_chart *chart, const struct kt_subject *subject, const struct kt_chart *main,
                   const struct kt_track_request *requests, size_t count);
void kt_chart_free(struct kt_chart *chart);
/* Takes it from the cache, or else reads the whole trace. `tile_events` is 0 for the usual number. */
kt_error *kt_chart_build(struct kt_chart *chart, uint64_t tile_events);

/* Whether its tracks come from the timeline, rather than from single events. */
static inline bool kt_chart_has_spans(const struct kt_chart *chart)
{
    return !chart->request_count || kt_key_kind(chart->requests[0].track) == KT_CHART_STATE;
}

static inline uint32_t kt_gap_source(const struct kt_chart *chart, const struct kt_gap_span *gap)
{
    return chart->subject->machines.items[gap->machine].source->index;
}

struct kt_chart_query {
    int64_t from, to;
    unsigned level;
    const uint64_t *tracks;
    size_t track_count;
    bool has_many_cells; /* it is not held to KT_CELL_LIMIT */
    size_t item_count;   /* toward the limit; it grows by those of the answer */

    /* The answer: what touches the window, with the rows in order of their keys. Zero it at first. */
    struct kt_sheet sheet;
    struct kt_captions captions;
};

/* Until the chart is complete, the answer may be partial, and coarser than was asked. */
kt_error *kt_chart_ask(struct kt_chart *chart, struct kt_chart_query *query);
void kt_chart_query_free(struct kt_chart_query *query);

/* gaps.c */

/* As in "1,200 events were lost". */
void kt_put_gap_text(struct kt_buffer *out, enum kt_gap_cause cause, int64_t lost);
/* Adds the gaps of a complete chart's track that touch these times to the answer. */
kt_error *kt_chart_answer_gaps(const struct kt_chart *chart, uint64_t track, int64_t from, int64_t to,
                               struct kt_chart_query *query);

#endif
