/*
 * What the two formats for viewers share. An export pairs no events. When its sink opens, it subscribes to
 * the timeline and writes the spans; then it gets the events, as any sink does, and writes those. Where
 * unmerged.h allows, it reads both in one pass. Viewers sort a file by time, so its order matters only where
 * times are equal.
 */
#ifndef KT_OUTPUT_EXPORT_EXPORT_H
#define KT_OUTPUT_EXPORT_EXPORT_H

#include "model/sink.h"
#include "output/export/plans.h"
#include "output/export/tracks.h"
#include "timeline/timeline.h"

/* A sink starts with this. */
struct kt_export {
    const struct kt_sink_setup *setup;
    struct kt_subject subject;    /* narrowed to the piece */
    struct kt_timeline *timeline; /* its names last as long as it does */
    bool selects_switches;        /* the options on events let every switch pass */
    bool has_wakings, has_wakeups;
    struct kt_unmerged *unmerged; /* or NULL */
    struct kt_event_plans *plans; /* for each thread */
    struct kt_tracks tracks;
    struct kt_map processes; /* by the id of a thread's track */
    uint64_t size;
    int late_fd; /* a scratch file, or -1, with what goes after the events */
    uint64_t late_size;
};

/* What one window of the timeline, or one part of the events, adds. A zeroed struct is empty. */
struct kt_drawing {
    struct kt_buffer first, out, late, name;
    KT_VECTOR(struct kt_buffer *) more; /* the format's own, which follow `first` and `out` in the file */
    struct kt_tracks tracks;
    uint64_t at; /* where it has been placed */
};

/* Allocates `size` bytes for the sink. */
kt_error *kt_export_open(const struct kt_sink_setup *setup, size_t size, void **sink);
void kt_export_close(void *sink);

/*
 * Runs the subscription, whose callbacks get the sink as their data. It must have a `reset` that ends with
 * kt_export_reset(), and windows that start with a drawing.
 */
kt_error *kt_export_spans(struct kt_export *export, struct kt_subscription subscription);
/* Empties the file. */
kt_error *kt_export_reset(struct kt_export *export);
/* Narrows the span to the time that is exported. False if none of it is selected. */
KT_HOT_INLINE bool kt_export_clip(const struct kt_export *export, struct kt_time_span *span, unsigned worker)
{
    const struct kt_subject *subject = &export->subject;
    if (!kt_subject_touches(subject, span, worker) || (span->end == subject->from && span->start < span->end))
        return false;
    span->start = KT_MAX(span->start, subject->from);
    span->end = KT_MIN(span->end, subject->to);
    return true;
}

/* Each appends to the file, and empties what it was given. */
kt_error *kt_export_append(struct kt_export *export, struct kt_buffer *out);
kt_error *kt_export_add_drawing(struct kt_export *export, struct kt_drawing *drawing);
/* The two halves of that, as a sink's place() and store(). The part starts with a drawing. */
kt_error *kt_export_place(void *sink, const struct kt_sink_part *part);
kt_error *kt_export_store(void *sink, const struct kt_sink_part *part);
/* Appends the drawings' `late`. */
kt_error *kt_export_append_late(struct kt_export *export);
void kt_drawing_free(void *drawing);

KT_HOT_INLINE const struct kt_machine *kt_export_machine(const struct kt_export *export,
                                                         const kt_event *event)
{
    return export->subject.machines.of_source[event->stream->source->index];
}

/* The process of a thread, by all that the trace tells; `stated` is what an event gives, or 0. With no sign
 * of one, a thread passes for its own. */
int32_t kt_export_process(const struct kt_export *export, struct kt_track_key thread, int32_t stated);
/* Notes a thread's first event in the drawing. */
void kt_export_meet_thread(const struct kt_export *export, struct kt_track *track, const kt_event *event);

/* The track of the event or gap, listed in the drawing. NULL if memory ran out. */
KT_HOT_INLINE struct kt_track *kt_export_track(const struct kt_export *export, struct kt_drawing *drawing,
                                               const kt_event *event)
{
    struct kt_track *track =
        kt_tracks_use(&drawing->tracks, kt_track_of_event(kt_export_machine(export, event), event));
    if (KT_UNLIKELY(!track) || track->key.owner != KT_TRACK_OF_TASK)
        return track;
    if (KT_UNLIKELY(!track->has_events))
        kt_export_meet_thread(export, track, event);
    track->task = event->task;
    track->last_event = (struct kt_position){event->time, event->ref};
    return track;
}

/* Calls `put` for each source that dropped events at unknown times, with the track and the text for that. */
kt_error *kt_export_dropped(struct kt_export *export, struct kt_drawing *drawing,
                            void (*put)(struct kt_track_key track, int64_t time, struct kt_drawing *drawing));

/* Whether it is a context that gives the process of the event's thread. */
bool kt_field_is_process(const kt_field *field);

#endif
