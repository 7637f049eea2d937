/*
 * Perfetto's protobuf. A kernel's events go in bundles, one for each CPU in each part. The rest, and what its
 * importer would not draw, become track events. Each machine has a sequence of packets to itself.
 */
#include "output/export/perfetto.h"

#include "base/protobuf.h"
#include "model/facts/values.h"
#include "output/export/kernel_events.h"
#include "output/export/labels.h"
#include "output/export/viewer_file.h"

/* With one more, its importer refuses the file. */
#define CPU_LIMIT 1024

enum { TRACE_PACKET = 1 };
enum {
    FTRACE_EVENTS = 1,
    PROCESS_TREE = 2,
    TIMESTAMP = 8,
    SEQUENCE_ID = 10,
    TRACK_EVENT = 11,
    INTERNED_DATA = 12,
    SEQUENCE_FLAGS = 13,
    SYSTEM_INFO = 45,
    TRACK_DESCRIPTOR = 60,
    MACHINE_ID = 98,
};
enum { STATE_CLEARED = 1, KERNEL_SYMBOLS = 26 };
enum { BUNDLE_CPU = 1, BUNDLE_EVENT = 2, BUNDLE_LOST = 3 };
enum { TRACK_UUID = 1, TRACK_NAME = 2, TRACK_THREAD = 4, TRACK_PARENT = 5 };
enum { EVENT_ANNOTATION = 4, EVENT_TYPE = 9, EVENT_TRACK = 11, EVENT_CATEGORY = 22, EVENT_NAME = 23 };
enum { SLICE_BEGIN = 1, SLICE_END = 2, INSTANT = 3 };
enum { NOTE_UNSIGNED = 3, NOTE_SIGNED = 4, NOTE_REAL = 5, NOTE_TEXT = 6, NOTE_NAME = 10 };

struct bundle {
    uint32_t machine, cpu;
    bool follows_loss;
    struct kt_buffer events;
};

struct part {
    struct kt_viewer_part common;
    KT_VECTOR(struct bundle) bundles;
    struct kt_map bundle_places;
    struct kt_map functions, threads; /* those that it has named */
};

static size_t begin_packet(struct kt_buffer *out, uint32_t machine)
{
    size_t start = kt_pb_begin(out, TRACE_PACKET);
    kt_pb_number(out, SEQUENCE_ID, machine + 1);
    if (machine)
        kt_pb_number(out, MACHINE_ID, machine);
    return start;
}

/* Ends a packet and the one message in it. */
static void end_both(struct kt_buffer *out, size_t packet, size_t message)
{
    kt_pb_end(out, message);
    kt_pb_end(out, packet);
}

static void flush_bundle(struct bundle *bundle, struct kt_buffer *out)
{
    if (!bundle->events.size && !bundle->follows_loss)
        return;
    size_t packet = begin_packet(out, bundle->machine), message = kt_pb_begin(out, FTRACE_EVENTS);
    kt_pb_number(out, BUNDLE_CPU, bundle->cpu);
    kt_put_span(out, kt_buffer_since(&bundle->events, 0));
    if (bundle->follows_loss)
        kt_pb_number(out, BUNDLE_LOST, true);
    end_both(out, packet, message);
    out->failed |= bundle->events.failed;
    bundle->events.size = 0;
    bundle->follows_loss = false;
}

/* A part names all the functions that it uses, and so needs to know nothing of the parts before it. */
static kt_error *name_function(struct part *part, const kt_event *event, uint32_t machine)
{
    struct kt_buffer *out = &part->common.out;
    uint64_t key = kt_function_key(event);
    if (kt_map_find(&part->functions, key))
        return NULL;
    KT_NEED(kt_map_insert(&part->functions, key));
    size_t packet = begin_packet(out, machine), message = kt_pb_begin(out, INTERNED_DATA);
    size_t symbol = kt_pb_begin(out, KERNEL_SYMBOLS);
    kt_pb_number(out, 1, key);
    size_t name = kt_pb_begin(out, 2);
    kt_fact_put_function(event, KT_FUNCTION, out);
    kt_pb_end_text(out, name);
    kt_pb_end(out, symbol);
    end_both(out, packet, message);
    return NULL;
}

static kt_error *add_to_bundle(struct part *part, const kt_event *event, const struct kt_placing *placing,
                               uint32_t machine)
{
    uint32_t cpu = (uint32_t)event->stream->cpu;
    struct kt_map_slot *place = kt_map_insert(&part->bundle_places, (uint64_t)machine << 32 | cpu);
    KT_NEED(place &&
            (place->number || KT_PUSH(&part->bundles, (struct bundle){.machine = machine, .cpu = cpu})));
    place->number = place->number ? place->number : part->bundles.count;
    struct bundle *bundle = &part->bundles.items[place->number - 1];
    if (!event->type) {
        flush_bundle(bundle, &part->common.out);
        bundle->follows_loss = true;
        return NULL;
    }
    if (event->type->fact.kind == KT_FACT_ENTRY || event->type->fact.kind == KT_FACT_EXIT)
        KT_TRY(name_function(part, event, machine));
    size_t start = kt_pb_begin(&bundle->events, BUNDLE_EVENT);
    kt_put_ftrace_event(event, placing, &bundle->events);
    kt_pb_end(&bundle->events, start);
    return NULL;
}

static void put_track(const struct kt_track *track, const char *task, struct kt_buffer *out)
{
    size_t packet = begin_packet(out, track->machine), message = kt_pb_begin(out, TRACK_DESCRIPTOR);
    kt_pb_number(out, TRACK_UUID, track->number);
    if (track->pid && track->kind == KT_TRACK_THREAD) {
        size_t thread = kt_pb_begin(out, TRACK_THREAD);
        kt_pb_number(out, 1, (uint32_t)track->process);
        kt_pb_number(out, 2, (uint32_t)track->pid);
        if (task)
            kt_pb_text(out, 5, kt_span_of(task));
        kt_pb_end(out, thread);
    } else {
        size_t name = kt_pb_begin(out, TRACK_NAME);
        kt_put_format(out, "%s%s", kt_track_kind_name(track->kind), track->pid ? "" : ", ");
        if (!track->pid)
            kt_put_track_place(track, out);
        kt_pb_end(out, name);
        if (track->pid)
            kt_pb_number(out, TRACK_PARENT, track->thread->number);
    }
    end_both(out, packet, message);
}

static void put_annotation(const char *name, const kt_value *value, struct kt_buffer *out)
{
    size_t start = kt_pb_begin(out, EVENT_ANNOTATION);
    kt_pb_text(out, NOTE_NAME, kt_span_of(name));
    if (value->kind == KT_SIGNED || value->kind == KT_UNSIGNED) {
        kt_pb_number(out, value->kind == KT_SIGNED ? NOTE_SIGNED : NOTE_UNSIGNED, value->as.u);
    } else if (value->kind == KT_REAL) {
        kt_pb_double(out, NOTE_REAL, value->as.real);
    } else {
        size_t text = kt_pb_begin(out, NOTE_TEXT);
        kt_put_viewer_text(value, out);
        kt_pb_end_text(out, text);
    }
    kt_pb_end(out, start);
}

static void put_annotations(const kt_event *event, struct kt_buffer *out)
{
    const kt_type *type = event->type;
    if (type->system)
        kt_pb_text(out, EVENT_CATEGORY, kt_span_of(type->system));
    if (event->stream->cpu >= 0)
        put_annotation("(cpu)", &(kt_value){.kind = KT_SIGNED, .as.i = event->stream->cpu}, out);
    for (const kt_field *field = type->fields; field < type->fields + type->field_count; field++) {
        kt_value value = kt_field_is_shown(field) ? kt_event_value(event, field) : (kt_value){0};
        if (value.kind != KT_ABSENT)
            put_annotation(field->name, &value, out);
    }
    struct kt_span text = kt_needed_text(event);
    if (text.size)
        put_annotation("(text)", &(kt_value){.kind = KT_STRING, .data = text.data, .size = text.size}, out);
}

/* With an `event`, it shows that one's fields. */
static void put_track_event(const struct kt_track *track, int64_t time, unsigned type, struct kt_span name,
                            const kt_event *event, struct kt_buffer *out)
{
    size_t packet = begin_packet(out, track->machine);
    kt_pb_number(out, TIMESTAMP, kt_perfetto_time(time));
    size_t message = kt_pb_begin(out, TRACK_EVENT);
    kt_pb_number(out, EVENT_TYPE, type);
    kt_pb_number(out, EVENT_TRACK, track->number);
    if (type != SLICE_END)
        kt_pb_text(out, EVENT_NAME, name);
    if (event)
        put_annotations(event, out);
    end_both(out, packet, message);
}

static void put_stroke(const struct kt_pen_stroke *op, const kt_event *event, bool is_bundled,
                       struct kt_viewer_part *part)
{
    unsigned type = op->kind == KT_PEN_BEGIN ? SLICE_BEGIN : op->kind == KT_PEN_END ? SLICE_END : INSTANT;
    part->name.size = 0;
    if (type != SLICE_END)
        kt_put_stroke_name(op, event, &part->name);
    put_track_event(op->track, op->time, type, kt_buffer_since(&part->name, 0),
                    op->is_event && !is_bundled ? event : NULL, &part->out);
}

static kt_error *encode_event(const struct kt_tracks *timeline, struct part *part, const kt_event *event,
                              size_t index, size_t *next_stroke)
{
    const struct kt_drawing *drawing = &part->common.drawing;
    const struct kt_placing *placing = &drawing->placings.items[index];
    const struct kt_source *source = event->stream->source;
    const struct kt_tracks_source *known = &timeline->sources[source->index];
    bool is_bundled = known->is_kernel && event->stream->cpu >= 0 && event->stream->cpu < CPU_LIMIT;
    /* The importer knows a kernel's threads from the bundles, so they are described only when used. */
    if (!is_bundled && placing->thread && !kt_map_find(&part->threads, placing->thread->number)) {
        KT_NEED(kt_map_insert(&part->threads, placing->thread->number));
        put_track(placing->thread, event->task, &part->common.out);
    }
    for (; *next_stroke < drawing->ops.count && drawing->ops.items[*next_stroke].event == index;
         ++*next_stroke) {
        const struct kt_pen_stroke *op = &drawing->ops.items[*next_stroke];
        if (op->kind != KT_PEN_NEW_TRACK)
            put_stroke(op, event, is_bundled, &part->common);
        else if (op->track->kind != KT_TRACK_THREAD)
            put_track(op->track, NULL, &part->common.out);
    }
    if (is_bundled)
        return add_to_bundle(part, event, placing, known->machine);
    if (placing->thread && !placing->is_stroke)
        put_track_event(placing->thread, event->time, INSTANT, kt_span_of(event->type->name), event,
                        &part->common.out);
    return NULL;
}

static kt_error *encode(void *sink, const struct kt_sink_part *part)
{
    const struct kt_tracks *timeline = &((const struct kt_viewer_file *)sink)->timeline;
    struct part *own = part->data;
    bool has_negative_times = false;
    kt_map_clear(&own->functions);
    kt_map_clear(&own->threads);
    for (size_t i = 0, next_stroke = 0; i < part->count; i++) {
        KT_TRY(encode_event(timeline, own, &part->events[i], i, &next_stroke));
        has_negative_times |= part->events[i].time < 0;
    }
    for (size_t i = 0; i < own->bundles.count; i++) {
        flush_bundle(&own->bundles.items[i], &own->common.out);
        kt_buffer_free(&own->bundles.items[i].events);
    }
    own->bundles.count = 0;
    kt_map_clear(&own->bundle_places);
    if (has_negative_times)
        kt_notice(timeline->setup->notices, KT_WARNING,
                  "%s: Perfetto has no times below zero, so such events are at 0; --ts-offset moves them",
                  timeline->setup->name);
    return NULL;
}

static void free_part(void *data)
{
    struct part *part = data;
    for (size_t i = 0; i < part->bundles.count; i++)
        kt_buffer_free(&part->bundles.items[i].events);
    free(part->bundles.items);
    kt_map_free(&part->bundle_places);
    kt_map_free(&part->functions);
    kt_map_free(&part->threads);
    kt_viewer_part_free(&part->common);
}

/* The importer reads a task's state by the release, and we write states as kernels have since 4.14. */
static void put_machine(const struct kt_source *source, struct kt_buffer *out)
{
    bool is_modern =
        source->kernel && kt_version_number(kt_span_of(source->kernel)) >= KT_VERSION_NUMBER(4, 14, 0);
    size_t packet = begin_packet(out, source->index);
    kt_pb_number(out, SEQUENCE_FLAGS, STATE_CLEARED);
    size_t message = kt_pb_begin(out, SYSTEM_INFO), names = kt_pb_begin(out, 1);
    kt_pb_text(out, 1, kt_span_of("Linux"));
    kt_pb_text(out, 2, kt_span_of(source->kernel ? source->kernel : "unknown"));
    kt_pb_text(out, 3, kt_span_of(is_modern ? source->kernel : "6.12.0"));
    if (source->architecture)
        kt_pb_text(out, 4, kt_span_of(source->architecture));
    kt_pb_end(out, names);
    end_both(out, packet, message);
}

static kt_error *open_sink(const struct kt_sink_setup *setup, void **sink)
{
    KT_TRY(kt_viewer_file_open(setup, 1U << KT_TRACK_VECTOR | 1U << KT_TRACK_USER_CALLS, sink));
    const struct kt_tracks *timeline = &((const struct kt_viewer_file *)*sink)->timeline;
    struct kt_buffer start = {0};
    for (const struct kt_source *source = setup->sources; source < setup->sources + setup->source_count;
         source++) {
        bool has_odd_cpus = false;
        for (size_t i = 0; timeline->sources[source->index].is_kernel && i < source->streams.count; i++)
            has_odd_cpus |= source->streams.items[i].cpu < 0 || source->streams.items[i].cpu >= CPU_LIMIT;
        if (has_odd_cpus)
            KT_SOURCE_NOTICE(source, KT_WARNING,
                             "Perfetto has tracks for CPUs 0 to %d only; events of any other, "
                             "or of none, are shown on their threads, and draw no slices",
                             CPU_LIMIT - 1);
        if (timeline->sources[source->index].machine == source->index)
            put_machine(source, &start);
    }
    kt_error *error = kt_viewer_file_append(*sink, &start);
    kt_buffer_free(&start);
    return error;
}

/* What no switch has told of a thread: its process, or its name. */
static void put_thread(const struct kt_track *track, struct kt_buffer *out)
{
    bool needs_name = track->task && !track->is_named_by_events;
    if (!track->pid || !track->known_process || (!needs_name && track->known_process == track->pid))
        return;
    size_t packet = begin_packet(out, track->machine);
    kt_pb_number(out, TIMESTAMP, kt_perfetto_time(track->last_event));
    size_t message = kt_pb_begin(out, PROCESS_TREE), thread = kt_pb_begin(out, 2);
    kt_pb_number(out, 1, (uint32_t)track->pid);
    if (needs_name)
        kt_pb_text(out, 2, kt_span_of(track->task));
    kt_pb_number(out, 3, (uint32_t)track->known_process);
    kt_pb_end(out, thread);
    end_both(out, packet, message);
}

static kt_error *finish(void *sink)
{
    struct kt_viewer_file *file = sink;
    struct kt_viewer_part part = {0};
    kt_error *error = kt_tracks_finish(&file->timeline, &part.drawing);
    for (size_t i = 0; !error && i < part.drawing.ops.count; i++)
        put_track_event(part.drawing.ops.items[i].track, part.drawing.ops.items[i].time, SLICE_END,
                        kt_span_of(""), NULL, &part.out);
    for (size_t i = 0; !error && i < file->timeline.in_order.count; i++)
        put_thread(file->timeline.in_order.items[i], &part.out);
    if (!error)
        error = kt_viewer_file_append(file, &part.out);
    kt_viewer_part_free(&part);
    return error;
}

const struct kt_sink_format kt_perfetto_sink = {
    .name = "perfetto",
    .part_size = sizeof(struct part),
    .open = open_sink,
    .prepare = kt_viewer_file_prepare,
    .encode = encode,
    .write = kt_viewer_file_write,
    .finish = finish,
    .free_part = free_part,
    .close = kt_viewer_file_close,
};
