/* The events, each an instant with its fields, and the names of the tracks. chrome_spans.c has the slices. */
#include "output/export/chrome.h"

#include "model/facts/marker.h"
#include "model/value_json.h"
#include "output/export/labels.h"
#include "output/export/perfetto.h"

/* What is not a field has a name that no field can have. A marker is named by its text. */
static void put_head(const kt_type *type, const kt_field *field, struct kt_buffer *out)
{
    if (field) {
        kt_put_char(out, ',');
        kt_put_json_string(out, kt_span_of(field->name));
        kt_put_char(out, ':');
        return;
    }
    if (!kt_is_marker(type))
        kt_put_json_string(out, kt_span_of(type->name));
    KT_PUT_LITERAL(out, ",\"cat\":");
    kt_put_json_string(out, kt_span_of(type->system ? type->system : "events"));
    KT_PUT_LITERAL(out, ",\"args\":{\"(cpu)\":");
}

/* Of up to 48 bits, which need no thought about doubles. */
KT_HOT_INLINE void put_small_number(struct kt_span head, int64_t number, struct kt_buffer *out)
{
    char *at = kt_buffer_reserve(out, head.size + KT_NUMBER_MAX);
    if (KT_LIKELY(at))
        kt_buffer_commit(out, kt_write_signed(kt_copy_padded(at, head.data, head.size), number));
}

KT_HOT_INLINE void put_field(const kt_event *event, const struct kt_event_values *values,
                             const struct kt_planned_field *one, struct kt_buffer *out)
{
    kt_value room;
    const kt_value *value = kt_event_value_among(event, values, one->field, &room);
    if ((value->kind == KT_SIGNED || value->kind == KT_UNSIGNED) && !(value->as.u >> 48)) {
        put_small_number(one->head, value->as.i, out);
        return;
    }
    kt_put_padded(out, one->head);
    if (value->kind == KT_STRING && kt_event_holds(event, value->data))
        kt_put_padded_json_string(out, (struct kt_span){value->data, value->size});
    else
        kt_put_json_value_for_doubles(value, out);
}

/* Ends an instant. */
static kt_error *put_details(const struct kt_export *export, const struct kt_sink_part *part,
                             const kt_event *event)
{
    struct kt_buffer *out = &((struct kt_drawing *)part->data)->out;
    const char *buffer = event->type->source->buffers.items[event->stream->buffer].name;
    struct kt_event_plan *plan = kt_find_event_plan(&export->plans[part->worker], event);
    if (KT_UNLIKELY(!plan))
        KT_TRY(kt_add_event_plan(&export->plans[part->worker], event, export->setup->type_count, put_head,
                                 &plan));
    put_small_number(plan->head, event->stream->cpu, out);
    if (KT_UNLIKELY(*buffer)) {
        KT_PUT_LITERAL(out, ",\"(buffer)\":");
        kt_put_json_name(event->scratch, buffer, out);
    }
    struct kt_event_values values;
    bool has_values = kt_event_read_values(event, &values);
    for (const struct kt_planned_field *one = plan->fields, *end = one + plan->field_count; one < end; one++)
        put_field(event, has_values ? &values : NULL, one, out);
    struct kt_span text = !plan->needs_text ? (struct kt_span){0}
                          : has_values      ? values.text
                                            : kt_event_text_in_scratch(event);
    if (text.size) {
        KT_PUT_LITERAL(out, ",\"(text)\":");
        kt_put_padded_json_string(out, text);
    }
    KT_PUT_LITERAL(out, "},\"s\":\"t\"}");
    return NULL;
}

static void put_power_counter(const kt_event *event, uint32_t machine, struct kt_buffer *out)
{
    bool is_idle = event->type->fact.kind == KT_FACT_IDLE;
    uint64_t value = kt_event_role(event, KT_VALUE);
    kt_chrome_begin_entry(out, 'C', event->time, kt_made_up_process(machine, KT_COUNTER_KIND), 0);
    KT_PUT_LITERAL(out, "\"CPU ");
    kt_put_unsigned(out, (uint32_t)kt_event_role(event, KT_TARGET_CPU));
    kt_put_text(out, is_idle ? " idle\",\"args\":{\"state\":" : " frequency\",\"args\":{\"kHz\":");
    kt_put_signed(out, is_idle ? (int32_t)value : (int64_t)value);
    kt_put_text(out, "}}");
}

KT_HOT_INLINE void begin_instant(struct kt_buffer *out, const struct kt_track *track, int64_t time)
{
    kt_chrome_begin_entry(out, 'i', time, kt_chrome_pid(track->key, track->process),
                          kt_chrome_tid(track->key));
}

/* The timeline has given those that are one end of a slice. */
static kt_error *put_marker(const struct kt_export *export, const struct kt_sink_part *part,
                            const kt_event *event, const struct kt_track *thread)
{
    struct kt_buffer *out = &((struct kt_drawing *)part->data)->out;
    struct kt_marker marker = kt_marker_of(event);
    if (marker.kind == KT_MARKER_COUNTER) {
        kt_chrome_begin_entry(out, 'C', event->time, kt_chrome_pid(thread->key, marker.process),
                              kt_chrome_tid(thread->key));
        kt_put_json_string(out, marker.name);
        kt_put_format(out, ",\"args\":{\"value\":%.*s}}", (int)marker.number.size, marker.number.data);
    } else if (marker.kind == KT_MARKER_INSTANT && marker.track.size) {
        kt_chrome_begin_entry(out, 'n', event->time, kt_chrome_pid(thread->key, marker.process),
                              kt_chrome_tid(thread->key));
        kt_put_json_string(out, marker.name);
        kt_chrome_put_track(out, marker.track);
        KT_PUT_LITERAL(out, ",\"cat\":\"markers\",\"id\":\"0\"}");
    } else if (marker.kind == KT_MARKER_PLAIN || marker.kind == KT_MARKER_INSTANT) {
        begin_instant(out, thread, event->time);
        kt_put_json_string(out, marker.name);
        return put_details(export, part, event);
    }
    return NULL;
}

/* Its name is the drawing's. */
static void put_loss(struct kt_track_key track, int64_t time, struct kt_drawing *drawing)
{
    begin_instant(&drawing->out, &(struct kt_track){.key = track}, time);
    kt_put_json_string(&drawing->out, kt_buffer_since(&drawing->name, 0));
    KT_PUT_LITERAL(&drawing->out, ",\"s\":\"t\"}");
}

static kt_error *encode(void *sink, const struct kt_sink_part *part)
{
    struct kt_drawing *drawing = part->data;
    struct kt_buffer *out = &drawing->out;
    for (size_t i = 0; i < part->count; i++) {
        kt_event made, *event = &made;
        part->get_event(part, i, event);
        const struct kt_track *track = kt_export_track(sink, drawing, event);
        KT_NEED(track);
        if (KT_UNLIKELY(!event->type)) {
            drawing->name.size = 0;
            kt_put_gap_name(event->gap, &drawing->name);
            put_loss(track->key, event->time, drawing);
        } else if (kt_is_marker(event->type)) {
            KT_TRY(put_marker(sink, part, event, track));
        } else if (event->type->fact.kind == KT_FACT_IDLE || event->type->fact.kind == KT_FACT_FREQUENCY) {
            put_power_counter(event, track->key.machine, out);
        } else {
            begin_instant(out, track, event->time);
            KT_TRY(put_details(sink, part, event));
        }
    }
    return NULL;
}

/* Uses up the drawing's name. */
static void put_title(struct kt_drawing *drawing, const char *of, uint32_t pid, uint32_t tid)
{
    kt_put_format(&drawing->out,
                  ",\n{\"ph\":\"M\",\"pid\":%u,\"tid\":%u,\"name\":\"%s_name\",\"args\":{\"name\":", pid, tid,
                  of);
    kt_put_json_string(&drawing->out, kt_buffer_since(&drawing->name, 0));
    kt_put_text(&drawing->out, "}}");
    drawing->name.size = 0;
}

static void put_made_up_title(const struct kt_export *export, uint32_t machine, unsigned kind,
                              struct kt_drawing *drawing)
{
    kt_put_text(&drawing->name, kind == KT_COUNTER_KIND ? "Frequency and idle" : kt_track_kind_name(kind));
    if (machine)
        kt_put_format(&drawing->name, " of %s", export->subject.machines.items[machine].source->input.name);
    put_title(drawing, "process", kt_made_up_process(machine, kind), 0);
}

/* Its thread's last name, or if that had no events, the one that the scheduler gave. */
static const char *task_of(const struct kt_export *export, struct kt_track_key key)
{
    for (key.kind = KT_TRACK_THREAD; key.kind <= KT_TRACK_STATE; key.kind++) {
        const struct kt_track *track = kt_tracks_find(&export->tracks, key);
        if (track && track->task)
            return track->task;
    }
    return NULL;
}

static void put_thread_title(const struct kt_export *export, const struct kt_track *track,
                             struct kt_drawing *drawing)
{
    const char *task = task_of(export, track->key);
    if (!task)
        return;
    uint32_t pid = kt_chrome_pid(track->key, track->process ?: track->key.number),
             tid = kt_chrome_tid(track->key);
    kt_put_text(&drawing->name, task);
    put_title(drawing, "thread", pid, tid);
    if (pid != tid)
        return;
    kt_put_text(&drawing->name, task);
    put_title(drawing, "process", pid, 0);
}

static void put_track_title(const struct kt_export *export, struct kt_track_key key,
                            struct kt_drawing *drawing)
{
    if (key.owner == KT_TRACK_OF_TASK)
        kt_put_format(&drawing->name, "%s-%d", task_of(export, key) ?: "<...>", key.number);
    else
        kt_put_track_place(key, &drawing->name);
    put_title(drawing, "thread", kt_chrome_pid(key, 0), kt_chrome_tid(key));
    kt_put_format(
        &drawing->out,
        ",\n{\"ph\":\"M\",\"pid\":%u,\"tid\":%u,\"name\":\"thread_sort_index\",\"args\":{\"sort_index\":%d}}",
        kt_chrome_pid(key, 0), kt_chrome_tid(key), key.number);
}

static kt_error *put_titles(struct kt_export *export, struct kt_drawing *drawing)
{
    kt_tracks_sort(&export->tracks);
    drawing->name.size = 0;
    for (size_t i = 0; i < export->tracks.list.count; i++) {
        const struct kt_track *track = &export->tracks.list.items[i];
        KT_TRY(drawing->out.size > KT_MIB ? kt_export_append(export, &drawing->out) : NULL);
        if (kt_is_real_thread(track->key)) {
            put_thread_title(export, track, drawing);
            continue;
        }
        put_track_title(export, track->key, drawing);
        if (!i || kt_chrome_pid(track[-1].key, 0) != kt_chrome_pid(track->key, 0))
            put_made_up_title(export, track->key.machine, track->key.kind, drawing);
    }
    for (uint32_t i = 1; i < export->subject.machines.count; i++)
        put_made_up_title(export, i, KT_COUNTER_KIND, drawing);
    kt_put_text(&drawing->out, "\n]}\n");
    return kt_export_add_drawing(export, drawing);
}

static kt_error *finish(void *sink)
{
    struct kt_export *export = sink;
    struct kt_drawing drawing = {0};
    kt_error *error = kt_export_dropped(export, &drawing, put_loss)
                          ?: kt_export_add_drawing(export, &drawing) ?: kt_export_append_late(export);
    error = error ?: put_titles(export, &drawing);
    kt_drawing_free(&drawing);
    return error;
}

static kt_error *open_sink(const struct kt_sink_setup *setup, void **sink)
{
    KT_TRY(kt_export_open(setup, sizeof(struct kt_export), sink));
    return kt_chrome_put_spans(*sink);
}

const struct kt_sink_format kt_chrome_sink = {
    .name = "chrome",
    .part_size = sizeof(struct kt_drawing),
    .open = open_sink,
    .encode = encode,
    .place = kt_export_place,
    .store = kt_export_store,
    .finish = finish,
    .free_part = kt_drawing_free,
    .close = kt_export_close,
};
