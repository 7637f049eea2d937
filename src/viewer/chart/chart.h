/*
 * A chart is the spans of some tracks over a whole trace, stored so that a query costs what its pixels do.
 *
 * Time is cut into *tiles* of about the same number of events, and every few tiles have a parent. Each holds
 * its spans summarised in a few hundred cells. A query uses a tile that is fine enough, and otherwise its
 * children, or for a leaf, a replay of its events. A tile that is too coarse is longer than the screen, so
 * only a few at each depth are. A span that no single child holds is also kept whole, in the lowest tile that
 * does.
 */
#ifndef KT_VIEWER_CHART_CHART_H
#define KT_VIEWER_CHART_CHART_H

#include "base/io/file.h"
#include "engine/trace.h"
#include "timeline/old/sched/sched.h"
#include "viewer/chart/captions.h"
#include "viewer/chart/sheet.h"

#define KT_TILE_CHILDREN 8
#define KT_CELL_LIMIT 8192
#define KT_ITEM_LIMIT 1000000

/* A track that is made on request. */
struct kt_track_request {
    uint64_t track;
    const char *event, *field; /* of KT_CHART_FIELD */
};

/* The file holds these three as they are. */

struct kt_tile {
    int64_t start, end; /* `end` is excluded. The first starts at INT64_MIN, and the last ends at INT64_MAX */
    uint64_t offset;
    uint32_t table_size, check; /* of its table of rows, which is at `offset` */
    uint32_t level, has_parent;
    uint32_t child_count, unused;
    uint32_t children[KT_TILE_CHILDREN];
};

struct kt_chart_track {
    uint64_t key, spans, rows;
    int64_t first, last;
};

struct kt_worst_delay {
    int64_t start, end;
    int32_t pid, cpu;
    uint32_t source, name, kind, unused;
};

struct kt_chart {
    kt_trace *trace;
    const struct kt_track_request *requests; /* with none, it has the tracks that need no request */
    size_t request_count;
    char *path; /* in the cache, or NULL */

    /* Guards the rest, since a chart can be asked while it is built. */
    pthread_mutex_t lock;
    bool is_complete;
    int fd;
    uint64_t size, events;
    int64_t first, last; /* its times so far, if it has tiles */
    KT_VECTOR(struct kt_tile) tiles;
    KT_VECTOR(struct kt_chart_track) tracks; /* by key */
    KT_VECTOR(struct kt_worst_delay) delays; /* each task's worst of each kind, worst first */
    struct kt_captions captions;
};

/* The requests must outlive the chart. */
void kt_chart_init(struct kt_chart *chart, kt_trace *trace, const struct kt_track_request *requests,
                   size_t count);
void kt_chart_free(struct kt_chart *chart);
/* Takes it from the cache, or else reads the whole trace. `tile_events` is 0 for the usual number. */
kt_error *kt_chart_build(struct kt_chart *chart, uint64_t tile_events);

struct kt_chart_query {
    int64_t from, to;
    unsigned level;
    const uint64_t *tracks;
    size_t track_count;
    size_t item_count; /* toward the limit; it grows by those of the answer */

    /* The answer: what touches the window, with the rows in order of their keys. Zero it at first. */
    struct kt_sheet sheet;
    struct kt_captions captions;
};

/* Until the chart is complete, the answer may be partial, and coarser than was asked. */
kt_error *kt_chart_ask(struct kt_chart *chart, struct kt_chart_query *query);
void kt_chart_query_free(struct kt_chart_query *query);

#endif
