/*
 * Two instances may record the same event, and two pieces of a recording may overlap. The kernel writes an
 * event to each instance in turn, so its copies lie close together on its CPU and say the same. Instances
 * with different filters may each have events that the other lacks, and all of those count.
 */
#include "timeline/pass/window.h"

#define RECENT_EVENTS 8
/* An interrupt may come between two copies. */
#define COPY_WITHIN KT_NS_PER_MS
/* A copy that opens a window is this near to the end of the one before. */
#define EVENTS_AT_EDGE 64

struct recent_event {
    struct kt_timeline_event event;
    char text[32];    /* the start of what it points to, where that does not last */
    uint64_t holders; /* a bit for each buffer that has given it, by its number */
};

struct kt_recent_events {
    struct recent_event events[RECENT_EVENTS];
    size_t next;
};

/* The stream that first gave a kind of event, and the one that did last. */
struct kt_kind_owner {
    const struct kt_stream *first, *last;
    int64_t changed_at;
};

kt_error *kt_copies_init(struct kt_copies *copies, const struct kt_machines *machines)
{
    bool has_copies = false;
    for (size_t i = 0; i < machines->count; i++)
        has_copies |= machines->items[i].has_copies;
    *copies = (struct kt_copies){0};
    KT_NEED(!has_copies ||
            ((copies->cpus = calloc(machines->cpus.count + 1, sizeof(*copies->cpus))) &&
             (copies->owners = calloc(machines->count * KT_EVENT_KIND_COUNT, sizeof(*copies->owners)))));
    return NULL;
}

void kt_copies_free(struct kt_copies *copies)
{
    free(copies->cpus);
    free(copies->owners);
    *copies = (struct kt_copies){0};
}

static uint32_t buffer_of(const struct kt_stream *stream)
{
    return stream->source->first_buffer + stream->buffer;
}

/* Without what differs between copies. */
static struct recent_event essence_of(const struct kt_timeline_window *window,
                                      const struct kt_merged_event *merged)
{
    struct recent_event essence = {*merged->event, "", 0};
    struct kt_timeline_event *event = &essence.event;
    struct kt_span text = {"", 0};
    if (event->kind == KT_FACT_MARKER)
        text = ((const struct kt_marker_text *)event->what)->name;
    else if (event->kind == KT_EVENT_WHOLE)
        text = window->whole.items[merged->other].payload;
    if ((KT_STACK_FACTS | KT_FACT_BIT(KT_FACT_MARKER) | KT_FACT_BIT(KT_EVENT_WHOLE)) >> event->kind & 1) {
        event->what = NULL;
        event->object = text.size;
        memcpy(essence.text, text.data, KT_MIN(text.size, sizeof(essence.text)));
    }
    event->result = KT_CALL_FACTS >> event->kind & 1 ? 0 : event->result;
    return essence;
}

static bool say_the_same(const struct recent_event *a, const struct recent_event *b)
{
    const struct kt_timeline_event *x = &a->event, *y = &b->event;
    return x->kind == y->kind && x->detail == y->detail && x->pid == y->pid && x->number == y->number &&
           x->result == y->result && x->object == y->object &&
           (x->what == y->what ||
            ((KT_SYSCALL_FACTS >> x->kind & 1) && x->what && y->what && strcmp(x->what, y->what) == 0)) &&
           memcmp(a->text, b->text, sizeof(a->text)) == 0;
}

static bool is_copy(struct kt_copies *copies, const struct kt_timeline_setup *setup,
                    const struct kt_timeline_window *window, const struct kt_merged_event *merged)
{
    const struct kt_stream_owner *owner = &setup->streams[merged->event->stream];
    const struct kt_stream *first =
        copies->owners[owner->machine->index * KT_EVENT_KIND_COUNT + merged->event->kind].first;
    struct kt_recent_events *recent = &copies->cpus[owner->cpu_index];
    struct recent_event essence = essence_of(window, merged);
    essence.holders = (uint64_t)1 << buffer_of(owner->stream) % 64;
    if (merged->event->kind == KT_FACT_NONE)
        return false;
    /* The times of different clocks cannot be compared, so one buffer has to speak for the kind. */
    if (first->source == owner->stream->source && merged->event->kind != KT_EVENT_WHOLE &&
        kt_known_to_differ(first->source->buffers.items[first->buffer].clock,
                           first->source->buffers.items[owner->stream->buffer].clock))
        return true;
    for (size_t i = 0; i < RECENT_EVENTS; i++) {
        struct recent_event *earlier = &recent->events[(recent->next + i) % RECENT_EVENTS];
        uint64_t apart = kt_magnitude(kt_wrapping_sub(essence.event.time, earlier->event.time));
        /* Pieces of one buffer hold the very same record. */
        if (earlier->holders && !(earlier->holders & essence.holders) && say_the_same(earlier, &essence) &&
            apart <= (setup->streams[earlier->event.stream].buffer == owner->buffer ? 0 : COPY_WITHIN)) {
            earlier->holders |= essence.holders;
            return true;
        }
    }
    recent->events[recent->next++ % RECENT_EVENTS] = essence;
    return false;
}

void kt_drop_copies(struct kt_copies *copies, const struct kt_timeline_setup *setup,
                    struct kt_timeline_window *window)
{
    struct kt_merged_event *events = window->events.items;
    size_t count = window->events.count, kept = 0;
    bool is_shared = false;
    for (size_t i = 0; copies->cpus && i < count; i++) {
        const struct kt_stream_owner *owner = &setup->streams[events[i].event->stream];
        struct kt_kind_owner *kind =
            &copies->owners[owner->machine->index * KT_EVENT_KIND_COUNT + events[i].event->kind];
        if (KT_UNLIKELY(!kind->first))
            *kind = (struct kt_kind_owner){owner->stream, owner->stream, KT_NEVER};
        if (buffer_of(kind->last) != buffer_of(owner->stream))
            *kind = (struct kt_kind_owner){kind->first, owner->stream, events[i].event->time};
        is_shared |= kind->changed_at > KT_NEVER && (kind->first->source == owner->stream->source ||
                                                     kind->changed_at >= events[0].event->time - COPY_WITHIN);
    }
    if (!copies->cpus)
        return;
    for (size_t i = kept = is_shared ? 0 : count - KT_MIN(count, EVENTS_AT_EDGE); i < count; i++)
        if (!is_copy(copies, setup, window, &events[i]))
            events[kept++] = events[i];
    window->shortcut.is_possible &= kept == count;
    window->events.count = kept;
}
