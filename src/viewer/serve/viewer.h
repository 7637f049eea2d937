/* What the viewer's requests share: the trace, and its charts, which a thread of their own builds. */
#ifndef KT_VIEWER_SERVE_VIEWER_H
#define KT_VIEWER_SERVE_VIEWER_H

#include "engine/query/summary.h"
#include "viewer/chart/chart.h"

#define KT_TRACK_REQUEST_LIMIT 4096

/* Tracks that were asked for together, and so are made in one pass. */
struct kt_extra_chart {
    struct kt_chart chart;
    kt_error *failure;
};

struct kt_requested_track {
    struct kt_track_request request;
    struct kt_extra_chart *extra; /* NULL until its chart is begun */
};

struct kt_viewer {
    kt_trace *trace;
    struct kt_subject subject; /* all of it */
    uint64_t tile_events;
    const char *inputs; /* the shell's words for them */
    struct kt_chart chart;
    struct kt_summary totals;         /* once it is ready */
    struct kt_kept_files checkpoints; /* which close views need */
    atomic_bool is_stopping;

    /* Guards the rest. */
    pthread_mutex_t lock;
    pthread_cond_t changed, has_turn;
    bool is_ready;
    kt_error *failure;
    KT_VECTOR(struct kt_requested_track) requests;
    bool wants_wakers, has_wakers; /* the checkpoints that a question about wake-ups starts from */
    KT_VECTOR(struct kt_extra_chart *) extras;
    struct kt_arena arena;
    unsigned busy_requests;

    pthread_t builder;
    bool has_builder;
};

/* `tile_events` is 0 for the usual number. Stop the viewer after an error too. */
kt_error *kt_viewer_start(struct kt_viewer *viewer, kt_trace *trace, const char *inputs,
                          uint64_t tile_events);
/* Ends all work at its next chunk. */
void kt_viewer_interrupt(struct kt_viewer *viewer);
/* No request may be running. */
void kt_viewer_stop(struct kt_viewer *viewer);

/* Whether the trace is indexed and charted, after waiting up to so long for that. */
bool kt_viewer_await(struct kt_viewer *viewer, unsigned milliseconds);
/*
 * The chart that has this track, or NULL until one is begun. It completes the key of a field's track, and
 * copies its names.
 */
kt_error *kt_viewer_request_track(struct kt_viewer *viewer, struct kt_track_request *request,
                                  struct kt_chart **chart);
/* From 0 to 1. */
double kt_chart_progress(struct kt_chart *chart);

/* A job is the work for one request. While it runs, this thread's scans end if the request is abandoned.
 * It waits for its turn, since each needs memory. End it unless this fails. `socket` may be -1. */
kt_error *kt_viewer_begin_job(struct kt_viewer *viewer, int socket);
void kt_viewer_end_job(struct kt_viewer *viewer);
/* Lifts this thread's job's time limit, for what has to read the whole trace. */
void kt_viewer_allow_long_job(void);
/* In a job. It waits, without its turn, for a pass that goes on even if the request is abandoned. */
kt_error *kt_viewer_await_wakers(struct kt_viewer *viewer);

/* wakeup_routes.c: that pass. */
kt_error *kt_prepare_wakers(struct kt_viewer *viewer);

#endif
