/* Each of the timeline's spans is one complete entry, so no viewer has anything to pair. */
#include "model/chrome_words.h"
#include "output/export/chrome.h"

/* Leaves the entry open. `process` counts only for a real thread. */
KT_HOT_INLINE kt_error *begin_slice(struct kt_drawing *drawing, struct kt_buffer *out,
                                    enum kt_track_kind kind, const struct kt_time_span *span, int32_t process,
                                    struct kt_span name)
{
    struct kt_track_key key = kt_track_of_span(kind, span);
    struct kt_track *track = kt_tracks_use(&drawing->tracks, key);
    KT_NEED(track);
    track->task = kind == KT_TRACK_STATE ? span->task.name : NULL;
    kt_chrome_begin_entry(out, 'X', span->start, kt_chrome_pid(key, process), kt_chrome_tid(key));
    kt_put_json_string(out, name);
    char *at = kt_buffer_reserve(out, 16 + KT_NUMBER_MAX);
    KT_NEED(at);
    kt_buffer_commit(out, kt_write_microseconds(KT_WRITE_LITERAL(at, ",\"dur\":"), kt_length_of(span)));
    return NULL;
}

/* `key` names a number that goes with it, or is NULL. */
KT_HOT_INLINE void end_slice(struct kt_buffer *out, const struct kt_time_span *span, const char *key,
                             int64_t number)
{
    if (key || span->outcome)
        KT_PUT_LITERAL(out, ",\"args\":{");
    if (key) {
        kt_put_text(out, key);
        kt_put_signed(out, number);
    }
    if (span->outcome)
        kt_put_text(out, &",\"" KT_CHROME_NO_END "\":\"not recorded\""[!key]);
    kt_put(out, "}}", key || span->outcome ? 2 : 1);
}

KT_HOT_INLINE kt_error *draw(const struct kt_receiver *to, enum kt_track_kind kind, struct kt_time_span span,
                             const char *name, const char *key, int64_t number)
{
    struct kt_drawing *drawing = to->window;
    if (!kt_export_clip(to->data, &span, to->worker))
        return NULL;
    KT_TRY(begin_slice(drawing, &drawing->out, kind, &span, 0, kt_span_of(name)));
    KT_PUT_LITERAL(&drawing->out, ",\"cat\":\"" KT_CHROME_MEASURED "\"");
    end_slice(&drawing->out, &span, key, number);
    return NULL;
}

static kt_error *draw_slice(const struct kt_slice *slice, const struct kt_receiver *to)
{
    const struct kt_task_ref *task = &slice->span.task;
    return task->pid > 0 && kt_length_of(&slice->span)
               ? draw(to, KT_TRACK_TASKS, slice->span, task->name, "\"pid\":", task->pid)
               : NULL;
}

/* A state has no events of its own to be selected by, so it goes with the switches. */
static kt_error *draw_state(const struct kt_state *state, const struct kt_receiver *to)
{
    const struct kt_export *export = to->data;
    return state->state == KT_TASK_UNKNOWN || !kt_length_of(&state->span) || !export->selects_switches
               ? NULL
               : draw(to, KT_TRACK_STATE, state->span, kt_task_state_name(state->state), NULL, 0);
}

static kt_error *draw_interrupt(const struct kt_interrupt *run, const struct kt_receiver *to)
{
    return draw(to, kt_track_kind_of_irq(run->kind), run->span, run->name,
                run->number >= 0 ? "\"number\":" : NULL, run->number);
}

static kt_error *draw_call(const struct kt_call *call, const struct kt_receiver *to)
{
    return call->span.outcome == KT_WITHOUT_START
               ? NULL
               : draw(to, call->is_of_kernel ? KT_TRACK_CALLS : KT_TRACK_USER_CALLS, call->span,
                      call->function->name, NULL, 0);
}

static void put_async_edge(struct kt_buffer *out, char phase, int64_t time, uint32_t pid, uint32_t tid,
                           const struct kt_marker_span *marker)
{
    kt_chrome_begin_entry(out, phase, time, pid, tid);
    kt_put_json_string(out, marker->name);
    KT_PUT_LITERAL(out, ",\"cat\":\"markers\",\"id\":\"");
    kt_put_signed(out, marker->cookie);
    kt_put_char(out, '"');
    kt_chrome_put_track(out, marker->track);
    end_slice(out, &marker->span, NULL, 0);
}

/* With many threads they come before the other spans of their window, so they are kept apart from those. */
static kt_error *draw_marker(const struct kt_marker_span *marker, const struct kt_receiver *to)
{
    struct kt_drawing *drawing = to->window;
    struct kt_buffer *out = &drawing->late;
    struct kt_time_span span = marker->span;
    struct kt_track_key key = kt_track_of_span(KT_TRACK_THREAD, &span);
    int32_t process = span.task.process > 0 ? span.task.process : span.task.pid;
    if (marker->is_instant || !kt_export_clip(to->data, &span, to->worker))
        return NULL;
    struct kt_track *track = kt_tracks_use(&drawing->tracks, key);
    KT_NEED(track);
    track->process = span.task.process;
    if (span.outcome == KT_WITHOUT_START) {
        kt_chrome_begin_entry(out, 'i', span.end, kt_chrome_pid(key, process), kt_chrome_tid(key));
        kt_put_json_string(out, marker->name.size ? marker->name : kt_span_of("E"));
        KT_PUT_LITERAL(out, ",\"cat\":\"markers\",\"args\":{\"(start)\":\"not recorded\"},\"s\":\"t\"}");
    } else if (marker->is_async) {
        process = marker->process;
        put_async_edge(out, 'b', span.start, kt_chrome_pid(key, process), kt_chrome_tid(key), marker);
        put_async_edge(out, 'e', span.end, kt_chrome_pid(key, process), kt_chrome_tid(key), marker);
    } else {
        KT_TRY(begin_slice(drawing, out, KT_TRACK_THREAD, &span, process, marker->name));
        KT_PUT_LITERAL(out, ",\"cat\":\"markers\"");
        end_slice(out, &span, NULL, 0);
    }
    return NULL;
}

static kt_error *start_file(void *data)
{
    struct kt_buffer start = {0};
    kt_put_format(&start,
                  "{\"displayTimeUnit\":\"ns\",\"traceEvents\":[\n{\"ph\":\"M\",\"pid\":%u,\"tid\":0,"
                  "\"name\":\"process_name\",\"args\":{\"name\":\"Frequency and idle\"}}",
                  kt_made_up_process(0, KT_COUNTER_KIND));
    kt_error *error = kt_export_reset(data) ?: kt_export_append(data, &start);
    kt_buffer_free(&start);
    return error;
}

static kt_error *write_window(void *window, int64_t end, void *data)
{
    (void)end;
    return kt_export_add_drawing(data, window);
}

kt_error *kt_chrome_put_spans(struct kt_export *export)
{
    return kt_export_spans(export, (struct kt_subscription){.listener = {.slice = draw_slice,
                                                                         .state = draw_state,
                                                                         .interrupt_run = draw_interrupt,
                                                                         .call = draw_call,
                                                                         .marker = draw_marker},
                                                            .reset = start_file,
                                                            .window_size = sizeof(struct kt_drawing),
                                                            .window_done = write_window,
                                                            .free_window = kt_drawing_free});
}
