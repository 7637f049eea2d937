/*
 * Chrome's JSON has only processes and threads. So each kind of track is a made-up process, and each of its
 * tracks a made-up thread, with numbers that no real one has.
 */
#include "base/text/digits.h"
#include "base/text/escape.h"
#include "model/facts/marker.h"
#include "model/facts/values.h"
#include "model/value_json.h"
#include "output/export/labels.h"
#include "output/export/perfetto.h"
#include "output/export/viewer_file.h"

#define MADE_UP_PROCESSES 1000000000U
#define MADE_UP_THREADS 1100000000U
#define KINDS_PER_MACHINE 16
#define COUNTERS KT_TRACK_KIND_COUNT

static bool is_real(const struct kt_track *track)
{
    return track->kind == KT_TRACK_THREAD && track->pid && !track->machine;
}

static uint32_t made_up_process(uint32_t machine, unsigned kind)
{
    return MADE_UP_PROCESSES + machine * KINDS_PER_MACHINE + kind;
}

static uint32_t process_of(const struct kt_track *track)
{
    return is_real(track) ? (uint32_t)track->process : made_up_process(track->machine, track->kind);
}

static uint32_t thread_of(const struct kt_track *track)
{
    return is_real(track) ? (uint32_t)track->pid : MADE_UP_THREADS + track->number;
}

/* Every entry follows another, since the file starts with one of its own. */
static void begin_entry(struct kt_buffer *out, char phase, int64_t time, uint32_t process, uint32_t thread)
{
    uint64_t size = kt_magnitude(time);
    char *at = kt_buffer_reserve(out, 64 + 3 * KT_NUMBER_MAX);
    if (!at)
        return;
    at = stpcpy(at, ",\n{\"ph\":\"");
    *at++ = phase;
    at = kt_write_unsigned(stpcpy(at, "\",\"ts\":-") - (time >= 0), size / 1000);
    *at++ = '.';
    at = kt_write_fixed(at, (uint32_t)(size % 1000), 3);
    at = kt_write_unsigned(stpcpy(at, ",\"pid\":"), process);
    kt_buffer_commit(out, kt_write_unsigned(stpcpy(at, ",\"tid\":"), thread));
}

static void put_name(struct kt_buffer *out, struct kt_span name)
{
    kt_put_text(out, ",\"name\":");
    kt_put_json_string(out, name);
}

/* What is not a field has a name that no field can have. */
static void put_details(const kt_event *event, struct kt_buffer *out)
{
    const kt_type *type = event->type;
    const char *buffer = type->source->buffers.items[event->stream->buffer].name;
    kt_put_text(out, ",\"cat\":");
    kt_put_json_name(event->scratch, type->system ? type->system : "events", out);
    kt_put_text(out, ",\"args\":{\"(cpu)\":");
    kt_put_signed(out, event->stream->cpu);
    if (*buffer) {
        kt_put_text(out, ",\"(buffer)\":");
        kt_put_json_name(event->scratch, buffer, out);
    }
    for (const kt_field *field = type->fields; field < type->fields + type->field_count; field++) {
        if (!kt_field_is_shown(field))
            continue;
        kt_value value = kt_event_value(event, field);
        kt_put_char(out, ',');
        kt_put_json_name(event->scratch, field->name, out);
        kt_put_char(out, ':');
        kt_put_json_value_for_doubles(&value, out);
    }
    struct kt_span text = kt_needed_text(event);
    if (text.size) {
        kt_put_text(out, ",\"(text)\":");
        kt_put_json_string(out, text);
    }
    kt_put_char(out, '}');
}

static void put_stroke(const struct kt_pen_stroke *op, const kt_event *event, struct kt_viewer_part *part)
{
    struct kt_buffer *out = &part->out;
    if (op->kind == KT_PEN_NEW_TRACK)
        return;
    char phase = op->kind == KT_PEN_BEGIN ? 'B' : op->kind == KT_PEN_END ? 'E' : 'i';
    begin_entry(out, phase, op->time, process_of(op->track), thread_of(op->track));
    if (op->kind != KT_PEN_END) {
        part->name.size = 0;
        kt_put_stroke_name(op, event, &part->name);
        put_name(out, kt_buffer_since(&part->name, 0));
    }
    if (op->is_event)
        put_details(event, out);
    else if (op->kind == KT_PEN_BEGIN && op->track->kind == KT_TRACK_TASKS)
        kt_put_format(out, ",\"args\":{\"pid\":%d}", (int32_t)kt_event_role(event, KT_OTHER_PID));
    kt_put_text(out, phase == 'i' ? ",\"s\":\"t\"}" : "}");
}

static void put_power_counter(const kt_event *event, uint32_t machine, struct kt_buffer *out)
{
    bool is_idle = event->type->fact.kind == KT_FACT_IDLE;
    uint64_t value = kt_event_role(event, KT_VALUE);
    begin_entry(out, 'C', event->time, made_up_process(machine, COUNTERS), 0);
    kt_put_format(out,
                  ",\"name\":\"CPU %u %s\",\"args\":{\"%s\":", (uint32_t)kt_event_role(event, KT_TARGET_CPU),
                  is_idle ? "idle" : "frequency", is_idle ? "state" : "kHz");
    kt_put_signed(out, is_idle ? (int32_t)value : (int64_t)value);
    kt_put_text(out, "}}");
}

static void put_marker(const kt_event *event, const struct kt_track *thread, struct kt_buffer *out)
{
    struct kt_marker marker = kt_marker_of(event);
    uint32_t process = marker.number.size && is_real(thread) ? (uint32_t)marker.process : process_of(thread);
    char phase = marker.kind == KT_MARKER_COUNTER       ? 'C'
                 : marker.kind == KT_MARKER_ASYNC_BEGIN ? 'b'
                 : marker.kind == KT_MARKER_ASYNC_END   ? 'e'
                                                        : 'i';
    begin_entry(out, phase, event->time, phase == 'i' ? process_of(thread) : process, thread_of(thread));
    put_name(out, marker.kind == KT_MARKER_END ? marker.text : marker.name);
    if (phase == 'C')
        kt_put_format(out, ",\"args\":{\"value\":%.*s}}", (int)marker.number.size, marker.number.data);
    else if (phase != 'i')
        kt_put_format(out, ",\"cat\":\"markers\",\"id\":\"%.*s\"}", (int)marker.number.size,
                      marker.number.data);
    if (phase != 'i')
        return;
    put_details(event, out);
    kt_put_text(out, ",\"s\":\"t\"}");
}

static void put_event(const kt_event *event, const struct kt_placing *placing, struct kt_buffer *out)
{
    const struct kt_track *thread = placing->thread;
    enum kt_fact_kind kind = event->type->fact.kind;
    if (kt_is_marker(event->type)) {
        put_marker(event, thread, out);
    } else if ((kind == KT_FACT_IDLE || kind == KT_FACT_FREQUENCY) && !placing->is_repeat) {
        put_power_counter(event, thread->machine, out);
    } else {
        begin_entry(out, 'i', event->time, process_of(thread), thread_of(thread));
        kt_put_text(out, ",\"name\":");
        kt_put_json_name(event->scratch, event->type->name, out);
        put_details(event, out);
        kt_put_text(out, ",\"s\":\"t\"}");
    }
}

static kt_error *encode(void *sink, const struct kt_sink_part *part)
{
    struct kt_viewer_part *own = part->data;
    const struct kt_drawing *drawing = &own->drawing;
    (void)sink;
    for (size_t i = 0, next = 0; i < part->count; i++) {
        const struct kt_placing *placing = &drawing->placings.items[i];
        if (placing->thread && !placing->is_stroke)
            put_event(&part->events[i], placing, &own->out);
        for (; next < drawing->ops.count && drawing->ops.items[next].event == i; next++)
            put_stroke(&drawing->ops.items[next], &part->events[i], own);
    }
    return NULL;
}

/* Uses up `part->name`. */
static void put_title(struct kt_viewer_part *part, const char *of, uint32_t process, uint32_t thread)
{
    kt_put_format(&part->out,
                  ",\n{\"ph\":\"M\",\"pid\":%u,\"tid\":%u,\"name\":\"%s_name\",\"args\":{\"name\":", process,
                  thread, of);
    kt_put_json_string(&part->out, kt_buffer_since(&part->name, 0));
    kt_put_text(&part->out, "}}");
    part->name.size = 0;
}

static void put_made_up_title(const struct kt_tracks *timeline, uint32_t machine, unsigned kind,
                              struct kt_viewer_part *part)
{
    kt_put_text(&part->name, kind == COUNTERS ? "Frequency and idle" : kt_track_kind_name(kind));
    if (machine)
        kt_put_format(&part->name, " of %s", timeline->setup->sources[machine].input.name);
    put_title(part, "process", made_up_process(machine, kind), 0);
}

static void put_track_title(const struct kt_track *track, struct kt_viewer_part *part)
{
    if (!track->pid)
        kt_put_track_place(track, &part->name);
    else if (!is_real(track))
        kt_put_format(&part->name, "%s-%d", track->task ? track->task : "<...>", track->pid);
    else if (track->task)
        kt_put_text(&part->name, track->task);
    else
        return;
    put_title(part, "thread", process_of(track), thread_of(track));
    if (is_real(track) && track->pid == track->process) {
        kt_put_text(&part->name, track->task);
        put_title(part, "process", process_of(track), 0);
    } else if (!is_real(track)) {
        kt_put_format(
            &part->out,
            ",\n{\"ph\":\"M\",\"pid\":%u,\"tid\":%u,\"name\":\"thread_sort_index\",\"args\":{\"sort_index\":%d}}",
            process_of(track), thread_of(track), track->pid ? track->pid : track->first_stream->cpu);
    }
}

static kt_error *put_ending(struct kt_viewer_file *file, struct kt_viewer_part *part, struct kt_map *titled)
{
    struct kt_tracks *timeline = &file->timeline;
    KT_TRY(kt_tracks_finish(timeline, &part->drawing));
    for (size_t i = 0; i < part->drawing.ops.count; i++) {
        const struct kt_pen_stroke *op = &part->drawing.ops.items[i];
        begin_entry(&part->out, 'E', op->time, process_of(op->track), thread_of(op->track));
        kt_put_char(&part->out, '}');
    }
    for (size_t i = 0; i < timeline->in_order.count; i++) {
        const struct kt_track *track = timeline->in_order.items[i];
        put_track_title(track, part);
        if (part->out.size > KT_MIB)
            KT_TRY(kt_viewer_file_append(file, &part->out));
        if (is_real(track) || kt_map_find(titled, process_of(track)))
            continue;
        KT_NEED(kt_map_insert(titled, process_of(track)));
        put_made_up_title(timeline, track->machine, track->kind, part);
    }
    for (uint32_t i = 1; i < timeline->setup->source_count; i++)
        if (timeline->sources[i].machine == i)
            put_made_up_title(timeline, i, COUNTERS, part);
    kt_put_text(&part->out, "\n]}\n");
    KT_NEED(!part->name.failed);
    return kt_viewer_file_append(file, &part->out);
}

static kt_error *finish(void *sink)
{
    struct kt_viewer_part part = {0};
    struct kt_map titled = {0};
    kt_error *error = put_ending(sink, &part, &titled);
    kt_map_free(&titled);
    kt_viewer_part_free(&part);
    return error;
}

static kt_error *open_sink(const struct kt_sink_setup *setup, void **sink)
{
    KT_TRY(kt_viewer_file_open(setup, UINT32_MAX, sink));
    struct kt_buffer start = {0};
    kt_put_format(&start,
                  "{\"displayTimeUnit\":\"ns\",\"traceEvents\":[\n{\"ph\":\"M\",\"pid\":%u,\"tid\":0,"
                  "\"name\":\"process_name\",\"args\":{\"name\":\"Frequency and idle\"}}",
                  made_up_process(0, COUNTERS));
    kt_error *error = kt_viewer_file_append(*sink, &start);
    kt_buffer_free(&start);
    return error;
}

const struct kt_sink_format kt_chrome_sink = {
    .name = "chrome",
    .part_size = sizeof(struct kt_viewer_part),
    .open = open_sink,
    .prepare = kt_viewer_file_prepare,
    .encode = encode,
    .write = kt_viewer_file_write,
    .finish = finish,
    .free_part = kt_viewer_part_free,
    .close = kt_viewer_file_close,
};
