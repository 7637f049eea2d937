#include "output/export/tracks.h"

#include "model/facts/marker.h"
#include "model/facts/values.h"

/* Deeper than this, ends have surely been left out. */
#define DEPTH_LIMIT 500
/* As a slice's key: whichever began last is the one that ends. */
#define INNERMOST 0

/* The event that is being drawn. */
struct pen {
    struct kt_tracks *timeline;
    struct kt_drawing *drawing;
    const kt_event *event;
    uint32_t index;
    struct kt_tracks_source *source;
    struct kt_placing *placing;
};

static bool is_from_kernel(const struct kt_source *source)
{
    for (size_t i = 0; i < source->type_count; i++) {
        enum kt_fact_kind kind = kt_fact_expected(&source->types[i]);
        if (kind != KT_FACT_NONE && kind != KT_FACT_USER_ENTRY && kind != KT_FACT_USER_EXIT)
            return true;
    }
    return source->dialect->write_flags;
}

/* Two recordings are kept apart, though one machine may have made both: what lay between them is unknown. */
static bool share_machine(const struct kt_source *a, const struct kt_source *b)
{
    return !kt_known_to_differ(a->host, b->host) && !kt_known_to_differ(a->kernel, b->kernel) &&
           a->clock_peer == b->clock_peer && (!a->trace_id || !b->trace_id || a->trace_id == b->trace_id);
}

kt_error *kt_tracks_init(struct kt_tracks *timeline, const struct kt_sink_setup *setup, unsigned kinds)
{
    *timeline = (struct kt_tracks){.setup = setup, .kinds = kinds};
    timeline->sources = KT_NEW(&timeline->arena, struct kt_tracks_source, setup->source_count);
    timeline->stream_times = KT_NEW(&timeline->arena, int64_t, setup->stream_count);
    KT_NEED(timeline->sources && timeline->stream_times);
    for (size_t i = 0; i < setup->source_count; i++) {
        const struct kt_source *source = &setup->sources[i];
        uint32_t first = 0;
        while (!share_machine(&setup->sources[first], source))
            first++;
        timeline->sources[i].machine = first < i ? timeline->sources[first].machine : first;
        timeline->sources[i].is_kernel = is_from_kernel(source);
        for (size_t j = 0; j < source->buffers.count; j++)
            if (source->buffers.items[j].counts_ticks)
                KT_SOURCE_NOTICE(source, KT_WARNING,
                                 "its clock '%s' counts ticks, which will show as nanoseconds",
                                 source->buffers.items[j].clock);
    }
    return NULL;
}

void kt_tracks_free(struct kt_tracks *timeline)
{
    for (size_t i = 0; i < timeline->in_order.count; i++)
        free(timeline->in_order.items[i]->open.items);
    free((void *)timeline->in_order.items);
    free((void *)timeline->with_slices.items);
    kt_map_free(&timeline->tracks);
    kt_map_free(&timeline->owners);
    kt_arena_free(&timeline->arena);
}

void kt_drawing_free(struct kt_drawing *drawing)
{
    free(drawing->placings.items);
    free(drawing->ops.items);
}

/* A track's time never steps back, whatever the clock did. */
static kt_error *add_print_op(const struct pen *pen, struct kt_track *track, struct kt_pen_stroke op)
{
    op.track = track;
    op.time = track->latest = KT_MAX(track->latest, op.time);
    op.event = pen->index;
    if (op.is_event)
        pen->placing->is_stroke = true;
    KT_NEED(KT_PUSH(&pen->drawing->ops, op));
    return NULL;
}

bool kt_field_is_process(const kt_field *field)
{
    return field < field->type->fields + field->type->common_count && kt_field_is_integer(field) &&
           kt_span_is_among(kt_span_of(field->name), "vpid pid common_tgid");
}

/* A thread passes for a process of its own unless the event says otherwise. */
static int32_t process_of(const kt_event *event)
{
    const kt_type *type = event->type;
    for (const kt_field *field = type->fields; field < type->fields + type->common_count; field++) {
        int32_t process = kt_field_is_process(field) ? (int32_t)kt_event_integer(event, field) : 0;
        if (process > 0)
            return process;
    }
    return event->pid;
}

/* The track of a task, or with a `pid` below 1, of the event's CPU. */
static kt_error *find_track(const struct pen *pen, enum kt_track_kind kind, int32_t pid,
                            struct kt_track **found)
{
    struct kt_tracks *timeline = pen->timeline;
    const struct kt_stream *stream = pen->event->stream;
    uint64_t owner = pid > 0            ? (uint64_t)pid
                     : stream->cpu >= 0 ? (uint64_t)1 << 32 | (uint32_t)stream->cpu
                                        : (uint64_t)2 << 32 | kt_stream_number(stream);
    struct kt_map_slot *slot =
        kt_map_insert(&timeline->tracks, (uint64_t)pen->source->machine << 40 | (uint64_t)kind << 36 | owner);
    KT_NEED(slot);
    if ((*found = slot->pointer))
        return NULL;
    struct kt_track *track = KT_NEW(&timeline->arena, struct kt_track, 1);
    KT_NEED(track && KT_PUSH(&timeline->in_order, track));
    *track = (struct kt_track){.kind = kind,
                               .number = (uint32_t)timeline->in_order.count,
                               .machine = pen->source->machine,
                               .pid = KT_MAX(pid, 0),
                               .process = pid > 0 && kind == KT_TRACK_THREAD && pid == pen->event->pid
                                              ? process_of(pen->event)
                                              : KT_MAX(pid, 0),
                               .first_stream = stream,
                               .thread = pen->placing->thread,
                               .task = pid == pen->event->pid ? pen->event->task : NULL,
                               .latest = INT64_MIN};
    *found = slot->pointer = track;
    return add_print_op(pen, track, (struct kt_pen_stroke){.kind = KT_PEN_NEW_TRACK, .time = INT64_MIN});
}

static kt_error *end_down_to(const struct pen *pen, struct kt_track *track, size_t depth, int64_t time)
{
    for (; track->open.count > depth; track->open.count--)
        KT_TRY(add_print_op(pen, track, (struct kt_pen_stroke){.kind = KT_PEN_END, .time = time}));
    return NULL;
}

/* How many slices are open up to the innermost with this key; 0 if there is none. */
static size_t depth_of(const struct kt_track *track, uint64_t key)
{
    size_t depth = track->open.count;
    while (depth && key != INNERMOST && track->open.items[depth - 1] != key)
        depth--;
    return depth;
}

static kt_error *begin(const struct pen *pen, struct kt_track *track, uint64_t key, struct kt_pen_stroke op)
{
    size_t same = key == INNERMOST ? 0 : depth_of(track, key);
    if (same || track->open.count == DEPTH_LIMIT)
        KT_TRY(end_down_to(pen, track, same ? same - 1 : 0, pen->event->time));
    KT_NEED(KT_PUSH(&track->open, key) && (track->is_listed || KT_PUSH(&pen->timeline->with_slices, track)));
    track->is_listed = true;
    track->stream = pen->event->stream;
    op.kind = KT_PEN_BEGIN;
    op.time = pen->event->time;
    return add_print_op(pen, track, op);
}

static bool wants(const struct pen *pen, enum kt_track_kind kind)
{
    return pen->timeline->kinds >> kind & 1;
}

/* For an event that is one edge of a slice. An end that has no beginning draws nothing. */
static kt_error *draw_edge(const struct pen *pen, enum kt_track_kind kind, bool begins, uint64_t key)
{
    struct kt_track *track;
    if (!wants(pen, kind))
        return NULL;
    KT_TRY(find_track(pen, kind, kind < KT_TRACK_TASKS ? pen->event->pid : 0, &track));
    track->task = pen->event->task;
    track->stream = pen->event->stream;
    if (begins)
        return begin(pen, track, key, (struct kt_pen_stroke){.is_event = true});
    size_t depth = depth_of(track, key);
    if (!depth)
        return NULL;
    KT_TRY(end_down_to(pen, track, depth, pen->event->time));
    track->open.count--;
    return add_print_op(
        pen, track, (struct kt_pen_stroke){.kind = KT_PEN_END, .time = pen->event->time, .is_event = true});
}

/* A hash that is never INNERMOST. */
static uint64_t key_of(uint64_t first, uint64_t second)
{
    return kt_hash_more(kt_hash_more(0, first), second) | 1;
}

static kt_error *draw_interrupt(const struct pen *pen)
{
    const struct kt_fact *fact = &pen->event->type->fact;
    enum kt_track_kind kind = fact->irq == KT_IRQ_HARD   ? KT_TRACK_IRQ
                              : fact->irq == KT_IRQ_SOFT ? KT_TRACK_SOFTIRQ
                                                         : KT_TRACK_VECTOR;
    uint64_t number = fact->fields[KT_NUMBER] ? kt_event_role(pen->event, KT_NUMBER) : 0;
    return draw_edge(pen, kind, fact->kind == KT_FACT_IRQ_ENTRY, key_of(fact->irq, number));
}

/* `role` is KT_PID or KT_OTHER_PID. */
static kt_error *draw_state(const struct pen *pen, enum kt_role role, enum kt_task_state state)
{
    const kt_event *event = pen->event;
    int32_t pid = (int32_t)kt_event_role(event, role);
    struct kt_track *track;
    if (pid <= 0)
        return NULL;
    KT_TRY(find_track(pen, wants(pen, KT_TRACK_STATE) ? KT_TRACK_STATE : KT_TRACK_THREAD, pid, &track));
    track->is_named_by_events |= event->type->fact.kind == KT_FACT_SWITCH;
    if (track->kind != KT_TRACK_STATE)
        return NULL;
    struct kt_span name = kt_event_string(event, event->type->fact.fields[role + (KT_NAME - KT_PID)]);
    if (!track->task || !kt_span_is(name, track->task))
        KT_NEED(track->task = kt_task_name_intern(&event->type->source->task_names, name));
    /* A task may be woken before it has got round to sleeping. */
    if (event->type->fact.kind != KT_FACT_SWITCH && track->open.count &&
        track->open.items[0] <= KT_TASK_RUNNABLE)
        return NULL;
    KT_TRY(end_down_to(pen, track, 0, event->time));
    return state == KT_TASK_DEAD ? NULL
                                 : begin(pen, track, state, (struct kt_pen_stroke){.state = (uint8_t)state});
}

static kt_error *draw_switch(const struct pen *pen)
{
    struct kt_track *track;
    KT_TRY(draw_state(pen, KT_PID, kt_fact_state(pen->event)));
    KT_TRY(draw_state(pen, KT_OTHER_PID, KT_TASK_RUNNING));
    if (!wants(pen, KT_TRACK_TASKS))
        return NULL;
    KT_TRY(find_track(pen, KT_TRACK_TASKS, 0, &track));
    KT_TRY(end_down_to(pen, track, 0, pen->event->time));
    return kt_event_role(pen->event, KT_OTHER_PID) ? begin(pen, track, INNERMOST, (struct kt_pen_stroke){0})
                                                   : NULL;
}

static kt_error *draw_marker(const struct pen *pen)
{
    enum kt_marker_kind kind = wants(pen, KT_TRACK_THREAD) ? kt_marker_of(pen->event).kind : KT_MARKER_PLAIN;
    return kind == KT_MARKER_BEGIN || kind == KT_MARKER_END
               ? draw_edge(pen, KT_TRACK_THREAD, kind == KT_MARKER_BEGIN, INNERMOST)
               : NULL;
}

/* Instances may record the same events. For each CPU and kind of fact, the first to show one is drawn. */
static kt_error *check_owner(const struct pen *pen)
{
    const struct kt_stream *stream = pen->event->stream;
    const struct kt_fact *fact = &pen->event->type->fact;
    if (stream->source->buffers.count == 1 || kt_is_marker(pen->event->type) || !pen->source->is_kernel)
        return NULL;
    uint64_t key = (uint64_t)stream->source->index << 48 | (uint64_t)fact->kind << 40 |
                   (uint64_t)fact->irq << 32 | (uint32_t)stream->cpu;
    struct kt_map_slot *slot = kt_map_insert(&pen->timeline->owners, key);
    KT_NEED(slot);
    slot->number = slot->number ? slot->number : stream->buffer + 1;
    pen->placing->is_repeat = slot->number != stream->buffer + 1;
    return NULL;
}

static kt_error *draw_fact(const struct pen *pen)
{
    const kt_event *event = pen->event;
    enum kt_fact_kind kind = event->type->fact.kind;
    switch (kind) {
    case KT_FACT_SWITCH:
        return draw_switch(pen);
    case KT_FACT_WAKING:
    case KT_FACT_WAKEUP:
        pen->source->has_wakings |= kind == KT_FACT_WAKING;
        pen->placing->starts_waking = !pen->source->has_wakings;
        return wants(pen, KT_TRACK_STATE) ? draw_state(pen, KT_PID, KT_TASK_RUNNABLE) : NULL;
    case KT_FACT_IRQ_ENTRY:
    case KT_FACT_IRQ_EXIT:
        return draw_interrupt(pen);
    case KT_FACT_ENTRY:
    case KT_FACT_EXIT:
        return draw_edge(pen, KT_TRACK_CALLS, kind == KT_FACT_ENTRY,
                         key_of(0, kt_event_role(event, KT_DEPTH)));
    case KT_FACT_USER_ENTRY:
    case KT_FACT_USER_EXIT:
        return draw_edge(pen, KT_TRACK_USER_CALLS, kind == KT_FACT_USER_ENTRY, INNERMOST);
    default:
        return kt_is_marker(event->type) ? draw_marker(pen) : NULL;
    }
}

/* Ends the slices that the lost events may have ended; with no `lossy` stream, all. A task's state can be
 * changed from any CPU. */
static kt_error *end_slices(const struct pen *pen, const struct kt_stream *lossy)
{
    struct kt_tracks *timeline = pen->timeline;
    size_t kept = 0;
    for (size_t i = 0; i < timeline->with_slices.count; i++) {
        struct kt_track *track = timeline->with_slices.items[i];
        bool ends = !lossy || track->stream == lossy ||
                    (track->kind == KT_TRACK_STATE && track->stream->source == lossy->source &&
                     track->stream->buffer == lossy->buffer);
        if (ends)
            KT_TRY(end_down_to(pen, track, 0,
                               timeline->stream_times[kt_stream_number(lossy ? lossy : track->stream)]));
        if ((track->is_listed = track->open.count))
            timeline->with_slices.items[kept++] = track;
    }
    timeline->with_slices.count = kept;
    return NULL;
}

static kt_error *draw_loss(const struct pen *pen, enum kt_pen_stroke_kind kind)
{
    struct kt_track *track;
    KT_TRY(find_track(pen, KT_TRACK_LOSS, 0, &track));
    return add_print_op(pen, track, (struct kt_pen_stroke){.kind = (uint8_t)kind, .time = pen->event->time});
}

static kt_error *draw_event(const struct pen *pen)
{
    const kt_event *event = pen->event;
    struct kt_track *thread;
    if (!pen->source->has_begun && event->stream->source->dropped)
        KT_TRY(draw_loss(pen, KT_PEN_DROPPED));
    pen->source->has_begun = true;
    if (!event->type) {
        KT_TRY(end_slices(pen, event->stream));
        return draw_loss(pen, KT_PEN_LOSS);
    }
    pen->timeline->stream_times[kt_stream_number(event->stream)] = event->time;
    KT_TRY(find_track(pen, KT_TRACK_THREAD, event->pid, &thread));
    thread->task = event->task;
    thread->known_process = thread->known_process ? thread->known_process : process_of(event);
    thread->last_event = event->time;
    pen->placing->thread = thread;
    if (event->type->fact.kind == KT_FACT_NONE)
        return NULL;
    KT_TRY(check_owner(pen));
    return pen->placing->is_repeat ? NULL : draw_fact(pen);
}

kt_error *kt_tracks_draw(struct kt_tracks *timeline, const struct kt_sink_part *part,
                         struct kt_drawing *drawing)
{
    KT_NEED(KT_RESERVE(&drawing->placings, part->count));
    drawing->ops.count = 0;
    for (uint32_t i = 0; i < part->count; i++) {
        const kt_event *event = &part->events[i];
        struct pen pen = {timeline,
                          drawing,
                          event,
                          i,
                          &timeline->sources[event->stream->source->index],
                          &drawing->placings.items[i]};
        *pen.placing = (struct kt_placing){0};
        KT_TRY(draw_event(&pen));
    }
    return NULL;
}

kt_error *kt_tracks_finish(struct kt_tracks *timeline, struct kt_drawing *drawing)
{
    drawing->ops.count = 0;
    return end_slices(&(struct pen){.timeline = timeline, .drawing = drawing}, NULL);
}
