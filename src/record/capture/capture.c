#include "record/capture/capture.h"

#include "record/kernel/proc.h"

#include <inttypes.h>
#include <poll.h>
#include <sys/eventfd.h>

#define MODULE_CHECK_INTERVAL ((int64_t)10 * KT_NS_PER_SECOND)

static kt_error *read_statistics(struct kt_capture *capture, size_t reader,
                                 struct kt_cpu_statistics *statistics)
{
    KT_TRY(kt_cpu_reader_statistics(&capture->readers.items[reader], &capture->text));
    *statistics = kt_cpu_statistics_parse(kt_buffer_since(&capture->text, 0));
    return NULL;
}

static kt_error *read_clock(struct kt_capture *capture)
{
    struct kt_cpu_statistics statistics = {0};
    if (capture->readers.count)
        KT_TRY(read_statistics(capture, 0, &statistics));
    capture->flushed_at = kt_steady_time();
    capture->now = statistics.now;
    capture->counts_ticks = statistics.counts_ticks;
    return NULL;
}

kt_error *kt_capture_attach(struct kt_capture *capture)
{
    struct kt_session *session = &capture->session;
    KT_TRY(kt_metadata_init(&capture->metadata, session));
    KT_NEED(KT_RESERVE(&capture->readers, session->buffers.count * session->cpus.count));
    for (size_t buffer = 0; buffer < session->buffers.count; buffer++)
        for (size_t i = 0; i < session->cpus.count && !session->buffers.items[buffer].has_report; i++)
            KT_TRY(kt_cpu_reader_open(&capture->readers.items[capture->readers.count++], session, buffer,
                                      session->cpus.items[i]));
    KT_NEED(capture->events = calloc(capture->readers.count + 1, sizeof(*capture->events)));
    return read_clock(capture);
}

kt_error *kt_capture_open(struct kt_capture *capture, struct kt_control *control)
{
    *capture = (struct kt_capture){.control = control};
    uname(&capture->system);
    return kt_session_open(&capture->session, control);
}

kt_error *kt_capture_set_up(struct kt_capture *capture, struct kt_control *control,
                            const struct kt_request *request)
{
    KT_TRY(kt_capture_open(capture, control));
    capture->request = request;
    KT_TRY(kt_session_set_up(&capture->session, request));
    return kt_capture_attach(capture);
}

void kt_capture_close(struct kt_capture *capture)
{
    kt_drain_free(capture->drain);
    for (size_t i = 0; i < capture->readers.count; i++)
        kt_cpu_reader_close(&capture->readers.items[i]);
    free(capture->readers.items);
    free(capture->events);
    kt_buffer_free(&capture->text);
    kt_metadata_free(&capture->metadata);
    kt_session_close(&capture->session);
    *capture = (struct kt_capture){0};
}

kt_error *kt_capture_require_flow(const struct kt_capture *capture, const char *command)
{
    const struct kt_live_buffer *buffers = capture->session.buffers.items;
    for (size_t i = 0; i < capture->session.buffers.count; i++) {
        if (buffers[i].has_report)
            return kt_fail(KT_BAD_USAGE,
                           "%s keeps only its worst case, so there is nothing to %s; use 'kestrace record'",
                           buffers[i].tracer, command);
        if (strcmp(buffers[i].clock, buffers[0].clock) != 0)
            return kt_fail(KT_BAD_USAGE,
                           "to %s several buffers, they must have one clock; put -C before any -B", command);
    }
    return NULL;
}

static kt_error *add_task_events(struct kt_metadata *metadata, struct kt_page_records records)
{
    while (kt_page_records_next(&records))
        if (metadata->survey.ids[kt_payload_id(records.payload.data)] & KT_ID_WATCHED)
            KT_TRY(kt_task_table_add_event(&metadata->tasks, records.time, records.payload));
    return NULL;
}

static kt_error *handle_pages(size_t reader, struct kt_span pages, struct kt_packer *packer, void *data)
{
    struct kt_capture *capture = data;
    struct kt_metadata *metadata = &capture->metadata;
    uint32_t page_size = capture->readers.items[reader].buffer->page_size;
    bool is_first_buffer = !capture->readers.items[reader].buffer_number;
    uint64_t events = 0;
    for (const char *page = pages.data; page < pages.data + pages.size; page += page_size) {
        struct kt_page_records records = kt_page_records_of(page, page_size, metadata->long_size);
        struct kt_page_findings findings = kt_survey_page(&metadata->survey, records.rest);
        events += findings.events;
        if (records.follows_loss && is_first_buffer)
            metadata->tasks.has_lost = true;
        if (findings.has_watched && is_first_buffer)
            KT_TRY(add_task_events(metadata, records));
    }
    KT_TRY(capture->sink(reader, pages, packer, capture->data));
    capture->events[reader] += events;
    return NULL;
}

/* Empty unless the event is enabled in the first buffer, and has no filter there. */
static kt_error *find_whole_event(struct kt_capture *capture, const char *system, const char *name,
                                  struct kt_span *text)
{
    struct kt_tracefs *tracefs = &capture->session.tracefs;
    const struct kt_kernel_format *format = kt_metadata_format(&capture->metadata, system, name);
    const char *folder = kt_tracefs_text(tracefs, "%sevents/%s/%s/", capture->session.buffers.items[0].folder,
                                         system, name),
               *is_on, *filter;
    *text = kt_span_of("");
    KT_NEED(folder);
    if (!format)
        return NULL;
    KT_TRY(kt_tracefs_value(tracefs, folder, "enable", &is_on));
    KT_TRY(kt_tracefs_value(tracefs, folder, "filter", &filter));
    if (*is_on == '1' && !kt_shows_filter(filter)) {
        *text = format->text;
        capture->metadata.survey.ids[format->id] |= KT_ID_WATCHED;
    }
    return NULL;
}

static kt_error *follow_tasks(struct kt_capture *capture)
{
    const struct kt_session *session = &capture->session;
    const struct kt_scope *scope = &session->buffers.items[0].scope;
    struct kt_task_table_setup setup = {.uses_proc = session->tracefs.is_real && !kt_is_in_pid_namespace(),
                                        .is_whole = !scope->lacks_cpus && scope->tasks == KT_ALL_TASKS,
                                        .cpu_count = session->cpu_count,
                                        .now = capture->now};
    KT_TRY(find_whole_event(capture, "task", "task_newtask", &setup.fork_format));
    if (!setup.fork_format.size || session->buffers.items[0].has_report)
        return NULL;
    KT_TRY(find_whole_event(capture, "cgroup", "cgroup_attach_task", &setup.move_format));
    return kt_task_table_start(&capture->metadata.tasks, &setup);
}

static bool gets_all_markers(const struct kt_session *session)
{
    return kt_session_has_top(session) ||
           kt_tracefs_has(&session->tracefs, session->buffers.items[0].folder, "options/copy_trace_marker");
}

/* Markers that went to an idle main buffer were surely meant for us. */
static uint64_t count_strays(struct kt_capture *capture)
{
    struct kt_session *session = &capture->session;
    struct kt_buffer_use use;
    if (gets_all_markers(session))
        return 0;
    kt_error *error = kt_session_find_use(session, "", &use);
    bool is_idle = !error && !use.is_busy;
    kt_error_free(error);
    return !is_idle ? 0 : use.unread + use.overwritten;
}

static kt_error *redirect_markers(struct kt_capture *capture)
{
    struct kt_tracefs *tracefs = &capture->session.tracefs;
    const char *folder = capture->session.buffers.items[0].folder;
    if (!capture->request->program || gets_all_markers(&capture->session))
        return NULL;
    const char *marker = kt_tracefs_text(tracefs, "%s/%strace_marker", tracefs->root, folder);
    KT_NEED(marker);
    return kt_program_redirect_markers(capture->request->program, marker);
}

kt_error *kt_capture_start(struct kt_capture *capture, int64_t interval, uint64_t budget, kt_page_sink *sink,
                           void *data)
{
    const struct kt_request *request = capture->request;
    capture->sink = sink;
    capture->data = data;
    KT_TRY(kt_drain_start(&(struct kt_drain_setup){capture->readers.items, capture->readers.count,
                                                   capture->control, !request, budget, handle_pages, capture},
                          &capture->drain));
    if (!request)
        return NULL;
    KT_TRY(follow_tasks(capture));
    capture->strays_before = count_strays(capture);
    KT_TRY(redirect_markers(capture));
    KT_TRY(kt_session_switch(&capture->session, true));
    int64_t now = kt_steady_time();
    capture->interval = interval;
    capture->next_flush = now + interval;
    capture->deadline = request->duration ? now + request->duration : INT64_MAX;
    return request->program ? kt_program_release(request->program) : NULL;
}

/* Returns whether the capture is to end. */
static bool wait_for_beat(struct kt_capture *capture)
{
    const struct kt_control *control = capture->control;
    struct kt_program_run *program = capture->request->program;
    int64_t left = KT_MIN(capture->next_flush, capture->deadline) - kt_steady_time();
    left = KT_MAX(left, 0);
    ppoll(&(struct pollfd){.fd = control->wake_fd, .events = POLLIN}, 1,
          &(struct timespec){left / KT_NS_PER_SECOND, left % KT_NS_PER_SECOND}, NULL);
    eventfd_read(control->wake_fd, &(eventfd_t){0});
    int64_t now = kt_steady_time();
    capture->next_flush = now + capture->interval;
    return (program && kt_program_has_ended(program, control)) || control->stops || now >= capture->deadline;
}

kt_error *kt_capture_advance(struct kt_capture *capture)
{
    bool ends = !capture->request || wait_for_beat(capture);
    if (ends && capture->request)
        KT_TRY(kt_session_switch(&capture->session, false));
    KT_TRY(kt_task_table_collect_exits(&capture->metadata.tasks));
    KT_TRY(read_clock(capture));
    KT_TRY(kt_drain_flush(capture->drain));
    if (ends) {
        capture->has_ended = true;
        KT_TRY(kt_capture_stop(capture));
    }
    KT_TRY(kt_metadata_refresh(&capture->metadata));
    KT_TRY(kt_task_table_update(&capture->metadata.tasks, capture->now, ends));
    if (!ends && kt_steady_time() < capture->next_module_check)
        return NULL;
    capture->next_module_check = kt_steady_time() + MODULE_CHECK_INTERVAL;
    return kt_metadata_follow_modules(&capture->metadata);
}

kt_error *kt_capture_stop(struct kt_capture *capture)
{
    bool is_on = capture->drain && capture->request && !capture->has_ended;
    kt_error *error = is_on ? kt_session_switch(&capture->session, false) : NULL;
    kt_drain_free(capture->drain);
    capture->drain = NULL;
    return error;
}

static kt_error *write_text(struct kt_capture *capture, struct kt_frame_label label, kt_frame_sink *sink,
                            void *data)
{
    struct kt_span text = kt_buffer_since(&capture->text, 0);
    KT_NEED(!capture->text.failed);
    return sink(label, text, data);
}

kt_error *kt_capture_write_start(struct kt_capture *capture, const struct kt_log_place *place,
                                 kt_frame_sink *sink, void *data)
{
    struct kt_buffer *text = &capture->text;
    const struct utsname *system = &capture->system;
    text->size = 0;
    kt_put_format(text,
                  "recorder=kestrace " KT_VERSION
                  "\nhost=%s\nkernel=%s\nmachine=%s\nbig_endian=%d\nlong_size=%u\ncpus=%u\n",
                  system->nodename, system->release, system->machine, KT_HOST_BIG_ENDIAN,
                  capture->metadata.long_size, capture->session.cpu_count);
    if (place) {
        kt_put_text(text, "log=");
        kt_put_log_place(text, place);
        kt_put_char(text, '\n');
    }
    KT_TRY(write_text(capture, (struct kt_frame_label){.kind = KT_FRAME_SYSTEM}, sink, data));
    for (size_t i = 0; i < capture->session.buffers.count; i++) {
        const struct kt_live_buffer *buffer = &capture->session.buffers.items[i];
        text->size = 0;
        kt_put_format(text, "name=%s\nclock=%s\npage_size=%u\n", buffer->name, buffer->clock,
                      buffer->page_size);
        if (!kt_scope_is_whole(&buffer->scope)) {
            kt_put_text(text, "scope=");
            kt_put_scope(text, &buffer->scope);
            kt_put_char(text, '\n');
        }
        KT_TRY(write_text(capture, (struct kt_frame_label){KT_FRAME_BUFFER, (uint8_t)i, 0}, sink, data));
    }
    return kt_metadata_write(&capture->metadata, sink, data);
}

kt_error *kt_capture_write_flush(struct kt_capture *capture, kt_frame_sink *sink, void *data)
{
    capture->text.size = 0;
    kt_put_format(&capture->text, "now=%" PRId64 "\n", capture->now);
    return write_text(capture, (struct kt_frame_label){.kind = KT_FRAME_FLUSH}, sink, data);
}

/* A tracer that has found nothing gives only comments. */
static bool has_events(struct kt_span report)
{
    while (report.size) {
        struct kt_span line = kt_span_trim(kt_span_cut(&report, '\n'));
        if (line.size && !kt_span_starts(line, "#"))
            return true;
    }
    return false;
}

static kt_error *write_report(struct kt_capture *capture, size_t number, kt_frame_sink *sink, void *data)
{
    struct kt_live_buffer *buffer = &capture->session.buffers.items[number];
    KT_TRY(kt_tracefs_read(&capture->session.tracefs, buffer->folder, "trace", &capture->text));
    KT_TRY(write_text(capture, (struct kt_frame_label){KT_FRAME_REPORT, (uint8_t)number, 0}, sink, data));
    buffer->has_saved_report = true;
    buffer->found_worst_case = has_events(kt_buffer_since(&capture->text, 0));
    return NULL;
}

kt_error *kt_capture_write_end(struct kt_capture *capture, kt_frame_sink *sink, void *data)
{
    for (size_t i = 0; i < capture->session.buffers.count; i++)
        if (capture->session.buffers.items[i].has_report)
            KT_TRY(write_report(capture, i, sink, data));
    for (size_t i = 0; i < capture->readers.count; i++) {
        const struct kt_cpu_reader *reader = &capture->readers.items[i];
        if (reader->buffer->is_snapshot)
            continue;
        KT_TRY(kt_cpu_reader_statistics(reader, &capture->text));
        KT_TRY(write_text(capture, kt_reader_label(reader, KT_FRAME_STATISTICS), sink, data));
    }
    KT_TRY(kt_capture_write_flush(capture, sink, data));
    return sink((struct kt_frame_label){.kind = KT_FRAME_END}, kt_span_of(""), data);
}

static kt_error *count_lost(struct kt_capture *capture, size_t reader, uint64_t *lost)
{
    struct kt_cpu_statistics statistics = {0};
    if (!capture->readers.items[reader].buffer->is_snapshot)
        KT_TRY(read_statistics(capture, reader, &statistics));
    *lost = statistics.overwritten + statistics.dropped;
    return NULL;
}

static void tell_advice(struct kt_capture *capture, uint64_t lost, uint64_t size_kb)
{
    if (lost && capture->request)
        kt_tell(capture->control,
                "%" PRIu64
                " events were lost, because they came faster than they could be taken. Give each CPU a "
                "larger buffer (-b %" PRIu64
                "), record less (-v -e, -f, -l, -P), or write to something faster.",
                lost, 4 * size_kb);
    else if (lost)
        kt_tell(
            capture->control,
            "%" PRIu64
            " older events had been overwritten. A larger buffer_size_kb keeps more, and 'kestrace record' all.",
            lost);
    uint64_t strays = capture->request ? count_strays(capture) : 0;
    if (strays > capture->strays_before)
        kt_tell(
            capture->control,
            "warning: %" PRIu64
            " markers or trace_printk lines went to the kernel's main buffer meanwhile; -B top records those too",
            strays - capture->strays_before);
}

kt_error *kt_capture_tell_totals(struct kt_capture *capture, bool only_if_lost)
{
    uint64_t all_lost = 0, size_kb = 0;
    for (size_t i = 0; i < capture->readers.count; i++) {
        const struct kt_cpu_reader *reader = &capture->readers.items[i];
        const char *name = reader->buffer->name;
        uint64_t lost;
        KT_TRY(count_lost(capture, i, &lost));
        if (lost || (!only_if_lost && !reader->is_absent))
            kt_tell(capture->control, "CPU %u%s%s: %" PRIu64 " events, %" PRIu64 " lost", reader->cpu,
                    *name ? " of " : "", name, capture->events[i], lost);
        all_lost += lost;
        size_kb = lost ? KT_MAX(size_kb, reader->buffer->size_kb) : size_kb;
    }
    for (size_t i = 0; !only_if_lost && i < capture->session.buffers.count; i++) {
        const struct kt_live_buffer *buffer = &capture->session.buffers.items[i];
        if (buffer->found_worst_case)
            kt_tell(capture->control, "saved the report of the worst case that %s found", buffer->tracer);
        else if (buffer->has_saved_report)
            kt_tell(capture->control, "warning: %s found no latency, so its report is empty", buffer->tracer);
    }
    tell_advice(capture, all_lost, size_kb);
    return NULL;
}
