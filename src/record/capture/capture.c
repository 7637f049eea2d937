#include "record/capture/capture.h"

#include "record/kernel/proc.h"

#include <poll.h>
#include <sys/eventfd.h>
#include <unistd.h>

#define MODULE_CHECK_INTERVAL ((int64_t)10 * KT_NS_PER_SECOND)

kt_error *kt_capture_statistics(struct kt_capture *capture, size_t reader,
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
        KT_TRY(kt_capture_statistics(capture, 0, &statistics));
    capture->flushed_at = kt_steady_time();
    capture->now = statistics.now;
    capture->counts_ticks = statistics.counts_ticks;
    return NULL;
}

/* A page's end stays empty where the next event did not fit, and the page being written may be nearly so. */
static kt_error *note_if_full(struct kt_capture *capture, size_t number)
{
    struct kt_cpu_reader *reader = &capture->readers.items[number];
    struct kt_cpu_statistics statistics;
    KT_TRY(kt_capture_statistics(capture, number, &statistics));
    uint64_t page_size = reader->buffer->page_size, size = reader->buffer->size_kb * KT_KIB,
             spare = statistics.unread_bytes / KT_MAX(statistics.unread, 1) + page_size / 32;
    reader->was_full =
        statistics.unread && statistics.unread_bytes + size / page_size * spare + page_size >= size;
    capture->totals[number].intake.follows_loss = reader->was_full;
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
    KT_NEED(capture->totals = calloc(capture->readers.count + 1, sizeof(*capture->totals)));
    for (size_t i = 0; i < capture->readers.count; i++)
        if (capture->readers.items[i].buffer->last_boot)
            KT_TRY(note_if_full(capture, i));
    capture->intake = (struct kt_intake){.metadata = &capture->metadata, .markers = &capture->markers};
    return read_clock(capture);
}

kt_error *kt_capture_open(struct kt_capture *capture, struct kt_control *control)
{
    *capture = (struct kt_capture){.control = control};
    uname(&capture->system);
    return kt_session_open(&capture->session, control);
}

static kt_error *attach_user_stacks(struct kt_capture *capture)
{
    KT_TRY(kt_user_stacks_attach(capture->user_stacks, &capture->metadata));
    capture->intake.user_stacks = capture->user_stacks;
    for (size_t i = 0; i < capture->readers.count && !capture->readers.items[i].buffer_number; i++) {
        struct kt_cpu_stacks *stacks = kt_user_stacks_of(capture->user_stacks, capture->readers.items[i].cpu);
        capture->totals[i].intake.stacks = stacks;
        capture->readers.items[i].stacks_fd = stacks ? stacks->wake_fd : -1;
    }
    return NULL;
}

kt_error *kt_capture_set_up(struct kt_capture *capture, struct kt_control *control,
                            const struct kt_request *request, struct kt_keeper keeper)
{
    KT_TRY(kt_capture_open(capture, control));
    capture->request = request;
    if (request->takes_user_stacks)
        KT_TRY(kt_user_stacks_open(&capture->session, request, &capture->user_stacks));
    KT_TRY(kt_session_set_up(&capture->session, request, keeper));
    KT_TRY(kt_capture_attach(capture));
    return capture->user_stacks ? attach_user_stacks(capture) : NULL;
}

void kt_capture_close(struct kt_capture *capture)
{
    kt_drain_free(capture->drain);
    kt_user_stacks_free(capture->user_stacks);
    for (size_t i = 0; i < capture->readers.count; i++)
        kt_cpu_reader_close(&capture->readers.items[i]);
    for (size_t i = 0; capture->totals && i < capture->readers.count; i++)
        kt_buffer_free(&capture->totals[i].intake.markers.bytes);
    free(capture->readers.items);
    free(capture->totals);
    free(capture->intake.own_roles);
    kt_markers_free(&capture->markers);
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

static kt_error *handle_pages(size_t reader, struct kt_span pages, struct kt_drain_tools *tools, void *data)
{
    struct kt_capture *capture = data;
    struct kt_cpu_totals *totals = &capture->totals[reader];
    struct kt_intake_result result = {0};
    kt_error *error = kt_intake_pass(&capture->intake, &totals->intake, &capture->readers.items[reader],
                                     pages, &tools->scratch, &result);
    if (!error && result.pages.size)
        error = capture->plan.sink(reader, result.pages, &tools->packer, capture->plan.data);
    *(error ? &totals->refused : &totals->delivered) += result.events;
    return error;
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

static kt_error *leave_own_work_out(struct kt_capture *capture)
{
    int32_t pids[KT_DRAIN_THREAD_LIMIT + 2];
    size_t count = kt_drain_pids(capture->drain, pids);
    pids[count++] = gettid();
    if (capture->plan.helper_pid)
        pids[count++] = capture->plan.helper_pid;
    kt_error *error = kt_session_kernel_pids(&capture->session, pids, count);
    for (size_t i = 0; !error && i < count; i++)
        kt_survey_add_own_pid(&capture->metadata.survey, pids[i]);
    kt_tell_warning(capture->control,
                    error ? kt_error_at(error, "the recorder's own events stay in the trace") : NULL);
    KT_NEED(capture->intake.own_roles = kt_own_roles(&capture->metadata));
    return NULL;
}

static kt_error *gather_markers(struct kt_capture *capture)
{
    struct kt_tracefs *tracefs = &capture->session.tracefs;
    KT_TRY(kt_markers_prepare(&capture->markers, &capture->metadata));
    for (size_t i = 0; i < capture->readers.count; i++)
        capture->totals[i].intake.takes_markers =
            capture->markers.route == KT_MARKERS_TAKEN && !capture->readers.items[i].buffer_number &&
            kt_buffer_records_cpu(capture->readers.items[i].buffer, capture->readers.items[i].cpu);
    if (!capture->request->program || !kt_markers_need_redirection(&capture->markers))
        return NULL;
    const char *marker = kt_tracefs_text(tracefs, "%s/%strace_marker", tracefs->root,
                                         capture->session.buffers.items[0].folder);
    KT_NEED(marker);
    return kt_program_redirect_markers(capture->request->program, marker);
}

/* In an order that leaves little time between the look at the tasks and the first event. */
static kt_error *prepare(struct kt_capture *capture)
{
    KT_TRY(kt_metadata_prepare(&capture->metadata,
                               capture->plan.is_live || !capture->session.has_chosen_events));
    if (capture->plan.is_live)
        KT_TRY(kt_metadata_prepare_types(&capture->metadata));
    if (!capture->request->keeps_own_events)
        KT_TRY(leave_own_work_out(capture));
    KT_TRY(gather_markers(capture));
    if (capture->user_stacks)
        KT_TRY(kt_user_stacks_prepare(capture->user_stacks));
    KT_TRY(follow_tasks(capture));
    KT_TRY(read_clock(capture));
    kt_markers_begin_at(&capture->markers, capture->now);
    return NULL;
}

kt_error *kt_capture_start(struct kt_capture *capture, struct kt_capture_plan plan)
{
    const struct kt_request *request = capture->request;
    capture->plan = plan;
    KT_TRY(kt_drain_start(&(struct kt_drain_setup){capture->readers.items, capture->readers.count,
                                                   capture->control, !request, plan.budget, handle_pages,
                                                   capture, plan.gate},
                          &capture->drain));
    if (!request)
        return NULL;
    KT_TRY(prepare(capture));
    kt_drain_begin(capture->drain);
    capture->is_on = true;
    KT_TRY(kt_session_switch(&capture->session, true));
    kt_user_stacks_switch(capture->user_stacks, true);
    KT_TRY(kt_markers_switch_on(&capture->markers));
    int64_t now = kt_steady_time();
    capture->next_flush = now + plan.interval;
    capture->next_module_check = now + MODULE_CHECK_INTERVAL;
    capture->deadline = request->duration ? now + request->duration : INT64_MAX;
    return request->program ? kt_program_release(request->program) : NULL;
}

static kt_error *switch_off(struct kt_capture *capture)
{
    if (!capture->is_on)
        return NULL;
    capture->is_on = false;
    kt_user_stacks_switch(capture->user_stacks, false);
    kt_error *error = kt_markers_switch_off(&capture->markers);
    return kt_first_error(capture->control, error, kt_session_switch(&capture->session, false));
}

/* Returns whether the capture is to end. */
static bool wait_for_flush(struct kt_capture *capture)
{
    const struct kt_control *control = capture->control;
    struct kt_program_run *program = capture->request->program;
    int64_t left = KT_MIN(capture->next_flush, capture->deadline) - kt_steady_time();
    left = KT_MAX(left, 0);
    ppoll(&(struct pollfd){.fd = control->wake_fd, .events = POLLIN}, 1,
          &(struct timespec){left / KT_NS_PER_SECOND, left % KT_NS_PER_SECOND}, NULL);
    eventfd_read(control->wake_fd, &(eventfd_t){0});
    int64_t now = kt_steady_time();
    capture->next_flush = now + capture->plan.interval;
    return (program && kt_program_has_ended(program, control)) || control->stops || now >= capture->deadline;
}

kt_error *kt_capture_advance(struct kt_capture *capture)
{
    struct kt_metadata *metadata = &capture->metadata;
    bool ends = !capture->request || wait_for_flush(capture);
    if (ends)
        KT_TRY(switch_off(capture));
    KT_TRY(kt_task_table_collect_exits(&metadata->tasks));
    KT_TRY(read_clock(capture));
    KT_TRY(kt_drain_flush(capture->drain));
    KT_TRY(kt_user_stacks_flush(capture->user_stacks));
    if (ends) {
        capture->has_ended = true;
        KT_TRY(kt_capture_stop(capture));
    }
    if (!ends || capture->markers.is_taking)
        kt_markers_tend(&capture->markers);
    KT_TRY(kt_metadata_refresh(metadata));
    KT_TRY(kt_task_table_update(&metadata->tasks, capture->now, ends));
    if (!ends && !capture->plan.is_live)
        return NULL;
    bool checks_modules = ends || capture->flushed_at >= capture->next_module_check;
    if (checks_modules)
        capture->next_module_check = capture->flushed_at + MODULE_CHECK_INTERVAL;
    return kt_metadata_complete(metadata, checks_modules);
}

kt_error *kt_capture_stop(struct kt_capture *capture)
{
    kt_error *error = switch_off(capture);
    kt_drain_free(capture->drain);
    capture->drain = NULL;
    return kt_first_error(capture->control, error, kt_user_stacks_flush(capture->user_stacks));
}
