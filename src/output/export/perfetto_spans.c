/*
 * Perfetto's importer makes its CPU tracks, thread states, interrupts, calls and markers by pairing the
 * kernel's events, and cannot be given them ready-made. It knows nothing of losses, of softirqs that are
 * preempted, or of wake-ups that begin before their task sleeps. So wherever the timeline has a span that the
 * importer would draw otherwise, the file gets the event that makes it agree. Those go after the recorded
 * ones, and so come after them where times are equal. Spans that the importer does not draw get tracks here.
 */
#include "output/export/kernel_events.h"
#include "output/export/packets.h"

/* Plus its CPU, the pid of the task that stands in for one that is not known. */
#define UNKNOWN_PID (1 << 30)
#define UNKNOWN_NAME "(unknown)"
/* As prev_state: both sleeping and blocked, which no task is. */
#define UNKNOWN_STATE 3
#define DEFAULT_PRIORITY 120

enum { COMPACT_NAMES = 5 };

/* A slice, as far as it matters to the one after it on its CPU. */
struct slice {
    int64_t start;
    const char *name;
    int32_t pid, priority;
    uint32_t cpu_index;
    bool is_empty, ends_in_switch;
};

struct unended_call {
    struct kt_time_span span;
    const struct kt_function *function;
};

struct window {
    struct kt_drawing drawing;
    struct kt_buffer marker_ends; /* with many threads they come before the other spans, so they are apart */
    KT_VECTOR(struct slice) slices;
    KT_VECTOR(struct unended_call) calls;
};

static bool is_in_bundles(const struct kt_receiver *to, const struct kt_time_span *span)
{
    const struct kt_subject *subject = &((const struct kt_export *)to->data)->subject;
    return kt_is_bundled(to->data, span->machine->source, span->cpu) &&
           kt_subject_has(subject, span, to->worker) && span->end < subject->to;
}

static struct kt_open_packet begin_bundle(struct kt_buffer *out, uint32_t machine, int32_t cpu)
{
    struct kt_open_packet packet = kt_packet_begin(out, KT_DRAWN, machine, KT_NO_TIME, KT_PACKET_BUNDLE);
    kt_pb_number(out, KT_BUNDLE_CPU, (uint32_t)cpu);
    return packet;
}

/* A message of one number or one text. */
static void put_event(struct kt_buffer *out, const struct kt_time_span *span, int64_t time, unsigned message,
                      unsigned field, uint64_t number, const char *text)
{
    struct kt_open_packet packet = begin_bundle(out, span->machine->index, span->cpu);
    size_t event = kt_pb_begin(out, KT_BUNDLE_EVENT);
    kt_pb_number(out, KT_EVENT_TIME, kt_perfetto_time(time));
    kt_pb_number(out, KT_EVENT_PID, (uint32_t)KT_MAX(span->task.pid, 0));
    size_t start = kt_pb_begin(out, message);
    if (text)
        kt_pb_bytes(out, field, kt_span_of(text));
    else
        kt_pb_number(out, field, number);
    kt_pb_end(out, start);
    kt_pb_end(out, event);
    kt_packet_end(out, packet);
}

/* A switch or a waking in the compact form, which does not have to say who had the CPU. */
static void put_compact(struct kt_buffer *out, uint32_t machine, int32_t cpu, const char *name,
                        const uint64_t columns[5][2])
{
    struct kt_open_packet packet = begin_bundle(out, machine, cpu);
    size_t compact = kt_pb_begin(out, KT_BUNDLE_COMPACT);
    kt_pb_text(out, COMPACT_NAMES, kt_span_of(name));
    for (size_t i = 0; i < 5; i++) {
        char number[KT_VARINT_MAX];
        kt_pb_bytes(out, (unsigned)columns[i][0],
                    (struct kt_span){number, (size_t)(kt_write_varint(number, columns[i][1]) - number)});
    }
    kt_pb_end(out, compact);
    kt_packet_end(out, packet);
}

static uint64_t priority_of(int32_t priority)
{
    return (uint64_t)(priority == KT_NO_PRIORITY ? DEFAULT_PRIORITY : priority);
}

static kt_error *note_slice(const struct kt_slice *slice, const struct kt_receiver *to)
{
    const struct kt_export *export = to->data;
    const struct kt_time_span *span = &slice->span;
    struct window *window = to->window;
    uint32_t index = kt_cpu_index(span->machine, span->cpu);
    if (index == KT_NO_CPU_INDEX)
        return NULL;
    KT_NEED(
        KT_PUSH(&window->slices, (struct slice){span->start, span->task.name, span->task.pid, slice->priority,
                                                index, span->start == span->end, !span->outcome}));
    /* No slice follows a loss that lasts to the end of the trace. */
    const struct kt_gap_list *gaps =
        kt_gaps_of_cpu(kt_timeline_coverage(export->timeline), KT_CLASS_SCHED, index);
    if (kt_has_gap(gaps, INT64_MAX - 1, INT64_MAX) &&
        gaps->ranges.items[gaps->ranges.count - 1].first == span->end)
        KT_NEED(KT_PUSH(&window->slices,
                        (struct slice){span->end, NULL, -1, KT_NO_PRIORITY, index, false, false}));
    return NULL;
}

/* A recorded switch at the same time ends an empty slice, so that has to begin a nanosecond early. */
static void put_switch(const struct kt_perfetto_export *sink, const struct slice *slice,
                       struct kt_buffer *out)
{
    const struct kt_subject *subject = &sink->export.subject;
    const struct kt_machine_cpu *cpu = &subject->machines.cpus.items[slice->cpu_index];
    if (!kt_is_bundled(sink, cpu->machine->source, cpu->number) ||
        !kt_subject_has_time(subject, slice->start) ||
        !kt_subject_has_cpu(subject, cpu->machine, cpu->number))
        return;
    put_compact(
        out, cpu->machine->index, cpu->number, slice->pid < 0 ? UNKNOWN_NAME : slice->name,
        (const uint64_t[][2]){{1, kt_perfetto_time(kt_wrapping_sub(slice->start, slice->is_empty))},
                              {2, UNKNOWN_STATE},
                              {3, (uint32_t)(slice->pid < 0 ? UNKNOWN_PID + cpu->number : slice->pid)},
                              {4, priority_of(slice->priority)},
                              {6, 0}});
}

/* The importer ignores the waking of a task that is still running. */
static kt_error *draw_early_wakeup(const struct kt_delay *delay, const struct kt_receiver *to)
{
    struct kt_time_span span = delay->span;
    if (KT_LIKELY(delay->slept_as == KT_TASK_UNKNOWN || delay->slept_at <= span.start))
        return NULL;
    span.start = span.end = delay->slept_at;
    if (is_in_bundles(to, &span))
        put_compact(&((struct kt_drawing *)to->window)->late, span.machine->index, span.cpu, span.task.name,
                    (const uint64_t[][2]){{7, kt_perfetto_time(span.start)},
                                          {8, (uint32_t)span.task.pid},
                                          {9, (uint32_t)span.cpu},
                                          {10, priority_of(delay->priority)},
                                          {11, 0}});
    return NULL;
}

static kt_error *draw_on_track(const struct kt_receiver *to, enum kt_track_kind kind,
                               struct kt_time_span span, const char *name)
{
    struct kt_drawing *drawing = to->window;
    struct kt_track_key key = kt_track_of_span(kind, &span);
    if (!kt_export_clip(to->data, &span, to->worker))
        return NULL;
    struct kt_track *track;
    if (key.owner == KT_TRACK_OF_TASK) {
        KT_NEED(track = kt_tracks_use(&drawing->tracks, kt_track_of_span(KT_TRACK_THREAD, &span)));
        track->is_described = true;
        track->process = span.task.process;
    }
    KT_NEED(track = kt_tracks_use(&drawing->tracks, key));
    track->is_described = true;
    kt_put_on_track(&drawing->out, key, span.start, SLICE_BEGIN, kt_span_of(name), NULL);
    kt_put_on_track(&drawing->out, key, span.end, SLICE_END, kt_span_of(""), NULL);
    return NULL;
}

static kt_error *draw_interrupt(const struct kt_interrupt *run, const struct kt_receiver *to)
{
    struct kt_buffer *out = &((struct kt_drawing *)to->window)->late;
    const struct kt_time_span *span = &run->span;
    bool is_soft = run->kind == KT_IRQ_SOFT;
    if (!is_soft && run->kind != KT_IRQ_HARD)
        return draw_on_track(to, KT_TRACK_VECTOR, *span, run->name);
    if (KT_LIKELY(!run->resumes && !run->pauses && !span->outcome) || !is_in_bundles(to, span))
        return NULL;
    if (run->resumes)
        put_event(out, span, kt_wrapping_sub(span->start, span->start == span->end), KT_FTRACE_SOFTIRQ_ENTRY,
                  1, (uint32_t)run->number, NULL);
    if (run->pauses || span->outcome)
        put_event(out, span, span->end, is_soft ? KT_FTRACE_SOFTIRQ_EXIT : KT_FTRACE_IRQ_EXIT, 1,
                  (uint32_t)run->number, NULL);
    return NULL;
}

static kt_error *draw_call(const struct kt_call *call, const struct kt_receiver *to)
{
    struct window *window = to->window;
    if (call->span.outcome == KT_WITHOUT_START)
        return NULL;
    if (!call->is_of_kernel)
        return draw_on_track(to, KT_TRACK_USER_CALLS, call->span, call->function->name);
    KT_NEED(KT_LIKELY(!call->span.outcome) || !is_in_bundles(to, &call->span) ||
            KT_PUSH(&window->calls, (struct unended_call){call->span, call->function}));
    return NULL;
}

static kt_error *end_marker(const struct kt_marker_span *marker, const struct kt_receiver *to)
{
    struct window *window = to->window;
    struct kt_buffer *text = &window->drawing.name;
    const struct kt_time_span *span = &marker->span;
    int32_t process = span->task.process > 0 ? span->task.process : span->task.pid;
    if (!span->outcome || span->outcome == KT_WITHOUT_START || !is_in_bundles(to, span))
        return NULL;
    text->size = 0;
    if (!marker->is_async) {
        kt_put_format(text, "E|%d\n", process);
    } else {
        kt_put_format(text, "%c|%d|", marker->track.size ? 'H' : 'F', marker->process);
        kt_put_span(text, marker->track.size ? marker->track : marker->name);
        kt_put_format(text, "|%lld\n", (long long)marker->cookie);
    }
    put_event(&window->marker_ends, span, span->end, KT_EVENT_PRINT, 2, 0, kt_buffer_text(text));
    return NULL;
}

static void put_late(struct kt_drawing *drawing, struct kt_buffer *bytes)
{
    kt_put_span(&drawing->late, kt_buffer_since(bytes, 0));
    bytes->size = 0;
}

static kt_error *write_window(void *data, int64_t end, void *export)
{
    struct kt_perfetto_export *sink = export;
    struct window *window = data;
    struct kt_buffer *out = &window->drawing.late;
    (void)end;
    for (size_t i = 0;
         sink->export.selects_switches && !sink->export.subject.chooses_tasks && i < window->slices.count;
         i++) {
        const struct slice *slice = &window->slices.items[i];
        bool *is_unknown = &sink->is_unknown[slice->cpu_index];
        if (KT_UNLIKELY(*is_unknown || slice->pid < 0))
            put_switch(sink, slice, out);
        *is_unknown = slice->pid < 0 && !slice->ends_in_switch;
    }
    for (size_t i = 0; i < window->calls.count; i++) {
        const struct unended_call *call = &window->calls.items[i];
        kt_put_kernel_symbol(out, KT_DRAWN, call->span.machine->index, ++sink->symbol_count,
                             kt_span_of(call->function->name));
        put_event(out, &call->span, call->span.end, KT_FTRACE_FUNCTION_EXIT, 3, sink->symbol_count, NULL);
    }
    KT_NEED(!window->marker_ends.failed);
    kt_put_span(out, kt_buffer_since(&window->marker_ends, 0));
    window->slices.count = window->calls.count = window->marker_ends.size = 0;
    KT_TRY(kt_describe_tracks(export, &window->drawing));
    /* How far the events have come by now depends on the threads, and the file must not. */
    if (sink->export.unmerged) {
        put_late(&window->drawing, &window->drawing.first);
        put_late(&window->drawing, &window->drawing.out);
    }
    return kt_export_add_drawing(export, &window->drawing);
}

static void free_window(void *data)
{
    struct window *window = data;
    kt_drawing_free(&window->drawing);
    kt_buffer_free(&window->marker_ends);
    free(window->slices.items);
    free(window->calls.items);
}

/* The importer reads a task's state by the release, and we write states as kernels have since 4.14. */
static void put_machine(const struct kt_machine *machine, enum kt_sequence sequence, struct kt_buffer *out)
{
    const struct kt_source *source = machine->source;
    bool is_modern =
        source->kernel && kt_version_number(kt_span_of(source->kernel)) >= KT_VERSION_NUMBER(4, 14, 0);
    struct kt_open_packet packet =
        kt_packet_begin(out, sequence, machine->index, KT_NO_TIME, KT_PACKET_SYSTEM_INFO);
    size_t names = kt_pb_begin(out, 1);
    kt_pb_text(out, 1, kt_span_of("Linux"));
    kt_pb_text(out, 2, kt_span_of(source->kernel ? source->kernel : "unknown"));
    kt_pb_text(out, 3, kt_span_of(is_modern ? source->kernel : "6.12.0"));
    if (source->architecture)
        kt_pb_text(out, 4, kt_span_of(source->architecture));
    kt_pb_end(out, names);
    kt_packet_end(out, packet);
}

static kt_error *start_file(void *data)
{
    struct kt_perfetto_export *sink = data;
    const struct kt_machines *machines = &sink->export.subject.machines;
    struct kt_buffer start = {0};
    memset(sink->is_unknown, 0, machines->cpus.count * sizeof(*sink->is_unknown));
    sink->symbol_count = 0;
    for (size_t i = 0; i < machines->count; i++) {
        put_machine(&machines->items[i], KT_RECORDED, &start);
        put_machine(&machines->items[i], KT_DRAWN, &start);
    }
    kt_error *error = kt_export_reset(data) ?: kt_export_append(data, &start);
    kt_buffer_free(&start);
    return error;
}

kt_error *kt_perfetto_put_spans(struct kt_perfetto_export *sink)
{
    return kt_export_spans(&sink->export,
                           (struct kt_subscription){.listener = {.slice = note_slice,
                                                                 .delay = draw_early_wakeup,
                                                                 .interrupt_run = draw_interrupt,
                                                                 .call = draw_call,
                                                                 .marker = end_marker},
                                                    .reset = start_file,
                                                    .window_size = sizeof(struct window),
                                                    .window_done = write_window,
                                                    .free_window = free_window});
}
