#include "output/export/packets.h"

#include "output/export/labels.h"

struct kt_open_packet kt_packet_begin(struct kt_buffer *out, enum kt_sequence sequence, uint32_t machine,
                                      int64_t time, unsigned message)
{
    size_t start = kt_pb_begin(out, TRACE_PACKET);
    kt_pb_number(out, KT_PACKET_SEQUENCE, sequence + machine);
    if (machine)
        kt_pb_number(out, KT_PACKET_MACHINE, machine);
    if (time != KT_NO_TIME)
        kt_pb_number(out, KT_PACKET_TIME, kt_perfetto_time(time));
    if (message == KT_PACKET_SYSTEM_INFO)
        kt_pb_number(out, KT_PACKET_FLAGS, KT_CLEARS_STATE);
    return (struct kt_open_packet){start, kt_pb_begin(out, message)};
}

void kt_packet_end(struct kt_buffer *out, struct kt_open_packet open)
{
    kt_pb_end(out, open.message);
    kt_pb_end(out, open.packet);
}

void kt_packet_end_before(struct kt_buffer *out, struct kt_open_packet open, size_t more)
{
    kt_pb_end_before(out, open.message, more);
    kt_pb_end_before(out, open.packet, more);
}

void kt_put_kernel_symbol(struct kt_buffer *out, enum kt_sequence sequence, uint32_t machine, uint64_t key,
                          struct kt_span name)
{
    struct kt_open_packet packet = kt_packet_begin(out, sequence, machine, KT_NO_TIME, KT_PACKET_INTERNED);
    size_t symbol = kt_pb_begin(out, KERNEL_SYMBOLS);
    kt_pb_number(out, 1, key);
    kt_pb_text(out, 2, name);
    kt_pb_end(out, symbol);
    kt_packet_end(out, packet);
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

void kt_put_on_track(struct kt_buffer *out, struct kt_track_key track, int64_t time, unsigned type,
                     struct kt_span name, const kt_event *event)
{
    struct kt_open_packet packet = kt_packet_begin(out, event ? KT_RECORDED : KT_DRAWN, track.machine,
                                                   KT_MAX(time, 0), KT_PACKET_TRACK_EVENT);
    kt_pb_number(out, EVENT_TYPE, type);
    kt_pb_number(out, EVENT_TRACK, kt_track_id(track));
    if (type != SLICE_END)
        kt_pb_text(out, EVENT_NAME, name);
    if (event)
        put_annotations(event, out);
    kt_packet_end(out, packet);
}

static void put_track(const struct kt_export *export, const struct kt_track *track, struct kt_buffer *out)
{
    struct kt_track_key key = track->key;
    bool is_of_task = key.owner == KT_TRACK_OF_TASK;
    struct kt_open_packet packet = kt_packet_begin(out, key.kind == KT_TRACK_THREAD ? KT_RECORDED : KT_DRAWN,
                                                   key.machine, KT_NO_TIME, KT_PACKET_TRACK);
    kt_pb_number(out, TRACK_UUID, kt_track_id(key));
    if (is_of_task && key.kind == KT_TRACK_THREAD) {
        size_t thread = kt_pb_begin(out, TRACK_THREAD);
        kt_pb_number(out, 1, (uint32_t)(track->process ?: kt_export_process(export, key, 0)));
        kt_pb_number(out, 2, (uint32_t)key.number);
        if (track->task)
            kt_pb_text(out, 5, kt_span_of(track->task));
        kt_pb_end(out, thread);
    } else {
        size_t name = kt_pb_begin(out, TRACK_NAME);
        kt_put_format(out, "%s%s", kt_track_kind_name(key.kind), is_of_task ? "" : ", ");
        if (!is_of_task)
            kt_put_track_place(key, out);
        kt_pb_end(out, name);
        key.kind = KT_TRACK_THREAD;
        if (is_of_task)
            kt_pb_number(out, TRACK_PARENT, kt_track_id(key));
    }
    kt_packet_end(out, packet);
}

kt_error *kt_describe_tracks(struct kt_export *export, struct kt_drawing *drawing)
{
    for (size_t i = 0; i < drawing->tracks.list.count; i++) {
        const struct kt_track *used = &drawing->tracks.list.items[i];
        struct kt_track *track = kt_tracks_use(&export->tracks, used->key);
        KT_NEED(track);
        if (used->is_described && !track->is_described)
            put_track(export, used, &drawing->first);
        track->is_described |= used->is_described;
    }
    return NULL;
}

kt_error *kt_perfetto_add_drawing(struct kt_export *export, struct kt_drawing *drawing)
{
    return kt_describe_tracks(export, drawing) ?: kt_export_add_drawing(export, drawing);
}
