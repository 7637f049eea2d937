/*
 * What depends on order in a drawing of a trace: its tracks, and where their slices begin and end. Slices
 * always nest, every one that begins ends, and none lies across lost events.
 */
#ifndef KT_OUTPUT_EXPORT_TRACKS_H
#define KT_OUTPUT_EXPORT_TRACKS_H

#include "model/sink.h"

enum kt_track_kind {
    /* One for each task, and for each CPU's idle or unknown task. */
    KT_TRACK_THREAD, /* markers, and events that draw nothing else */
    KT_TRACK_STATE,
    KT_TRACK_CALLS,
    KT_TRACK_USER_CALLS,
    /* One for each CPU. */
    KT_TRACK_TASKS,
    KT_TRACK_IRQ,
    KT_TRACK_VECTOR,
    KT_TRACK_SOFTIRQ,
    KT_TRACK_LOSS,
    KT_TRACK_KIND_COUNT,
};

struct kt_track {
    enum kt_track_kind kind;
    uint32_t number; /* from 1 */
    uint32_t machine;
    int32_t pid, process; /* 0 unless it is a task's */
    const struct kt_stream *first_stream;
    const struct kt_track *thread; /* of its first event */

    /* These change, so only the calling thread may read them. */
    const char *task;
    int32_t known_process; /* a switch may tell of a thread before any event of its own does */
    bool is_named_by_events;
    const struct kt_stream *stream;
    int64_t latest, last_event;
    KT_VECTOR(uint64_t) open; /* what tells each open slice's end */
    bool is_listed;
};

enum kt_pen_stroke_kind {
    KT_PEN_NEW_TRACK,
    KT_PEN_BEGIN,
    KT_PEN_END,
    KT_PEN_LOSS,    /* of a gap */
    KT_PEN_DROPPED, /* the source's dropped events, which have no time */
};

struct kt_pen_stroke {
    const struct kt_track *track;
    int64_t time;
    uint32_t event; /* the one that led to it */
    uint8_t kind;
    uint8_t state; /* an enum kt_task_state, on KT_TRACK_STATE */
    bool is_event; /* it stands for that event, and so shows its fields */
};

struct kt_placing {
    const struct kt_track *thread; /* NULL for a gap */
    bool is_stroke;                /* a operation stands for it */
    bool is_repeat;                /* another buffer tells the same about this CPU, and is drawn instead */
    bool starts_waking;            /* a wake-up with no event for its start */
};

/* For one part. A zeroed struct is empty. */
struct kt_drawing {
    KT_VECTOR(struct kt_placing) placings; /* for each event */
    KT_VECTOR(struct kt_pen_stroke) ops;   /* in the order of their events */
};

struct kt_tracks_source {
    uint32_t machine; /* the index of the first source with the same CPUs and pids */
    bool is_kernel, has_wakings, has_begun;
};

struct kt_tracks {
    const struct kt_sink_setup *setup;
    unsigned kinds; /* a bit for each kind of track that gets slices */
    struct kt_tracks_source *sources;
    int64_t *stream_times;
    struct kt_map tracks, owners;
    KT_VECTOR(struct kt_track *) in_order, with_slices;
    struct kt_arena arena;
};

/* Free it after an error too. */
kt_error *kt_tracks_init(struct kt_tracks *timeline, const struct kt_sink_setup *setup, unsigned kinds);
void kt_tracks_free(struct kt_tracks *timeline);
/* These two fill the drawing anew. The second ends the slices that are open; its operations have no events.
 */
kt_error *kt_tracks_draw(struct kt_tracks *timeline, const struct kt_sink_part *part,
                         struct kt_drawing *drawing);
kt_error *kt_tracks_finish(struct kt_tracks *timeline, struct kt_drawing *drawing);
void kt_drawing_free(struct kt_drawing *drawing);
/* Whether it is a context that gives the process of the event's thread. */
bool kt_field_is_process(const kt_field *field);

#endif
