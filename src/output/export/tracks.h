/*
 * The rows that a viewer shows. A track is known by a key that any thread can work out, so drawing shares
 * nothing. Each piece of work lists the tracks that it drew on, and the lists are joined in order.
 */
#ifndef KT_OUTPUT_EXPORT_TRACKS_H
#define KT_OUTPUT_EXPORT_TRACKS_H

#include "timeline/spans.h"

enum kt_track_kind {
    /* One for each task, and for each CPU's idle or unknown task. */
    KT_TRACK_THREAD, /* events and markers */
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

enum kt_track_owner { KT_TRACK_OF_TASK, KT_TRACK_OF_CPU, KT_TRACK_OF_STREAM };

struct kt_track_key {
    int32_t number; /* the pid, the CPU or the stream */
    uint16_t machine;
    uint8_t kind, owner;
};

struct kt_track {
    struct kt_track_key key;
    const char *task;       /* its latest name, or NULL */
    int32_t process;        /* of a thread, or 0 */
    int32_t stated_process; /* by its first event, or 0 */
    bool is_named_by_switch, is_described, has_events;
    struct kt_position last_event;
};

/* In the order of their first use. A zeroed struct is empty. */
struct kt_tracks {
    KT_VECTOR(struct kt_track) list;
    struct kt_map places;  /* by id: the place in the list, plus one */
    uint32_t recent[1024]; /* by a hash of the key: where such a track last was */
};

/* It is never 0. */
KT_HOT_INLINE uint64_t kt_track_id(struct kt_track_key key)
{
    return (uint64_t)key.machine << 40 | (uint64_t)(key.kind + 1) << 36 | (uint64_t)key.owner << 32 |
           (uint32_t)key.number;
}

KT_HOT_INLINE struct kt_track_key kt_track_of_span(enum kt_track_kind kind, const struct kt_time_span *span)
{
    bool is_of_task = kind < KT_TRACK_TASKS && span->task.pid > 0;
    return (struct kt_track_key){is_of_task ? span->task.pid : span->cpu, (uint16_t)span->machine->index,
                                 (uint8_t)kind, is_of_task ? KT_TRACK_OF_TASK : KT_TRACK_OF_CPU};
}

/* An event's thread, or the track of a gap. */
KT_HOT_INLINE struct kt_track_key kt_track_of_event(const struct kt_machine *machine, const kt_event *event)
{
    const struct kt_stream *stream = event->stream;
    struct kt_track_key key = {event->pid, (uint16_t)machine->index,
                               event->type ? KT_TRACK_THREAD : KT_TRACK_LOSS, KT_TRACK_OF_TASK};
    if (event->type && event->pid > 0)
        return key;
    key.number = stream->cpu >= 0 ? stream->cpu : (int32_t)kt_stream_number(stream);
    key.owner = stream->cpu >= 0 ? KT_TRACK_OF_CPU : KT_TRACK_OF_STREAM;
    return key;
}

static inline enum kt_track_kind kt_track_kind_of_irq(enum kt_irq_kind kind)
{
    return kind == KT_IRQ_HARD ? KT_TRACK_IRQ : kind == KT_IRQ_SOFT ? KT_TRACK_SOFTIRQ : KT_TRACK_VECTOR;
}

KT_HOT_INLINE struct kt_track *kt_tracks_find(const struct kt_tracks *tracks, struct kt_track_key key)
{
    const struct kt_map_slot *slot = kt_map_find(&tracks->places, kt_track_id(key));
    return slot ? &tracks->list.items[slot->number - 1] : NULL;
}

struct kt_track *kt_tracks_add(struct kt_tracks *tracks, struct kt_track_key key, uint32_t *place);

/* Adds it if it is new. The result is valid until the next is added, and NULL if memory ran out. */
KT_HOT_INLINE struct kt_track *kt_tracks_use(struct kt_tracks *tracks, struct kt_track_key key)
{
    uint32_t *recent =
        &tracks
             ->recent[((uint32_t)key.number + 331U * key.kind + 769U * key.owner) % KT_COUNT(tracks->recent)];
    if (KT_LIKELY(*recent < tracks->list.count &&
                  kt_track_id(tracks->list.items[*recent].key) == kt_track_id(key)))
        return &tracks->list.items[*recent];
    return kt_tracks_add(tracks, key, recent);
}

/* Adds what `later` knows to `tracks`. */
kt_error *kt_tracks_join(struct kt_tracks *tracks, const struct kt_tracks *later);
/* By their ids, since the order of first use follows -j. */
void kt_tracks_sort(struct kt_tracks *tracks);
void kt_tracks_clear(struct kt_tracks *tracks);
void kt_tracks_free(struct kt_tracks *tracks);

#endif
