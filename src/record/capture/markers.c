#include "record/capture/markers.h"

#include "base/io/file.h"
#include "record/kernel/proc.h"
#include "record/kernel/statistics.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <sys/file.h>
#include <unistd.h>

#define COPY_OPTION "options/copy_trace_marker"
#define PEEK_LIMIT (16 * KT_MIB)
#define MISSING "the markers of programs other than the command are not recorded"

static const struct kt_live_buffer main_buffer = {.folder = ""};

static const struct kt_live_buffer *instance_of(const struct kt_markers *markers)
{
    return markers->session->buffers.items;
}

/* These run for days, so they keep out of the arena. */
static bool shows(const struct kt_markers *markers, const char *file, const char *value,
                  struct kt_buffer *text)
{
    kt_error *error = kt_tracefs_read(&markers->session->tracefs, "", file, text);
    struct kt_span shown = kt_span_trim(kt_buffer_since(text, 0)), chosen = kt_ftrace_chosen_clock(shown);
    bool is_read = !error;
    kt_error_free(error);
    return is_read && kt_span_is(chosen.data ? chosen : shown, value);
}

static bool is_free(const struct kt_markers *markers, struct kt_buffer *text)
{
    return shows(markers, "current_tracer", "nop", text) && shows(markers, "set_event", "", text) &&
           (markers->has_switched_off || shows(markers, "tracing_on", "1", text)) &&
           shows(markers, "trace_clock", instance_of(markers)->clock, text);
}

static struct kt_cpu_statistics statistics_of(const struct kt_markers *markers, uint16_t cpu,
                                              struct kt_buffer *text)
{
    return kt_cpu_statistics_read(markers->statistics_fds[cpu], text)
               ? kt_cpu_statistics_parse(kt_buffer_since(text, 0))
               : (struct kt_cpu_statistics){0};
}

static kt_error *open_files(struct kt_markers *markers)
{
    const struct kt_session *session = markers->session;
    KT_NEED(markers->statistics_fds = malloc(session->cpu_count * sizeof(int)));
    memset(markers->statistics_fds, -1, session->cpu_count * sizeof(int));
    markers->lock_fd = kt_tracefs_open_file(&session->tracefs, "", "tracing_on", O_RDONLY);
    for (size_t i = 0; i < session->cpus.count; i++) {
        char file[64];
        snprintf(file, sizeof(file), "per_cpu/cpu%u/stats", session->cpus.items[i]);
        if ((markers->statistics_fds[session->cpus.items[i]] =
                 kt_tracefs_open_file(&session->tracefs, "", file, O_RDONLY)) < 0)
            return kt_fail_errno("cannot open %s/%s", session->tracefs.root, file);
    }
    return NULL;
}

/* Reading the main buffer as text takes nothing out of it. */
static bool may_have_writers(const struct kt_session *session)
{
    static const char marker[] = " tracing_mark_write: ";
    struct kt_buffer text = {0};
    if (session->tracefs.is_real && kt_proc_has_open("/tracing/trace_marker"))
        return true;
    int fd = kt_tracefs_open_file(&session->tracefs, "", "trace", O_RDONLY);
    if (fd < 0)
        return false;
    kt_read_rest(fd, PEEK_LIMIT, marker, &text);
    close(fd);
    bool has_marker = kt_span_after(kt_buffer_since(&text, 0), marker).data;
    kt_buffer_free(&text);
    return has_marker;
}

/* New markers can be reached only through the old events, so those are moved to a file, but not without
 * cause. */
static kt_error *claim(struct kt_markers *markers)
{
    struct kt_session *session = markers->session;
    struct kt_buffer_use use;
    KT_TRY(kt_session_find_use(session, "", &use));
    if (use.is_busy)
        return kt_fail(KT_SYSTEM, "somebody is using the main buffer");
    if (use.unread && (!use.is_on || !may_have_writers(session)))
        return kt_fail(KT_SYSTEM,
                       "the main buffer holds %" PRIu64 " unread events, which 'kestrace extract' saves",
                       use.unread);
    if (flock(markers->lock_fd, LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK)
        return kt_fail(KT_SYSTEM, "another recording takes them");
    if (use.unread)
        KT_TRY(kt_undo_save_unread(&session->undo, KT_TOP_BUFFER));
    KT_TRY(kt_session_allocate(session, &main_buffer));
    KT_TRY(kt_session_page_size(session, "", &markers->page_size));
    markers->first_step = session->undo.steps.size;
    kt_error *error = kt_session_set(session, &main_buffer, "trace_clock", instance_of(markers)->clock);
    if (!error && (markers->was_off = !use.is_on))
        error = kt_undo_add(&session->undo, KT_UNDO_WRITE, "", "tracing_on", "0");
    markers->end_step = session->undo.steps.size;
    return error;
}

kt_error *kt_markers_prepare(struct kt_markers *markers, struct kt_metadata *metadata)
{
    static const char *const names[] = {"print", "raw_data", "bprint", "bputs", "kernel_stack", "user_stack"};
    struct kt_session *session = metadata->session;
    *markers = (struct kt_markers){
        .session = session, .long_size = metadata->long_size, .lock_fd = -1, .since = INT64_MAX};
    if (kt_session_has_top(session) || instance_of(markers)->has_report)
        return NULL;
    if (kt_tracefs_has(&session->tracefs, instance_of(markers)->folder, COPY_OPTION)) {
        markers->route = KT_MARKERS_COPIED;
        return NULL;
    }
    for (size_t i = 0; i < KT_COUNT(names); i++) {
        const struct kt_kernel_format *format = kt_metadata_format(metadata, "ftrace", names[i]);
        if (format)
            markers->ids[markers->id_count++] = format->id;
    }
    kt_error *error = open_files(markers);
    markers->route = error ? KT_NO_ROUTE : KT_MARKERS_TAKEN;
    if (!error && !(error = claim(markers)))
        markers->is_ours = markers->is_taking = true;
    if (!error || kt_error_cause(error) == KT_NO_MEMORY)
        return error;
    markers->was_off = false;
    flock(markers->lock_fd, LOCK_UN);
    kt_tell_warning(session->control, kt_error_at(error, MISSING));
    return NULL;
}

void kt_markers_free(struct kt_markers *markers)
{
    if (!markers->statistics_fds)
        return;
    for (size_t cpu = 0; cpu < markers->session->cpu_count; cpu++)
        if (markers->statistics_fds[cpu] >= 0)
            close(markers->statistics_fds[cpu]);
    if (markers->lock_fd >= 0)
        close(markers->lock_fd);
    free(markers->statistics_fds);
}

bool kt_markers_need_redirection(const struct kt_markers *markers)
{
    return markers->route != KT_MARKERS_COPIED && !kt_session_has_top(markers->session);
}

void kt_markers_begin_at(struct kt_markers *markers, int64_t now)
{
    markers->since = now;
}

/*
 * The kernel gives a marker to each buffer that asks for it, and fails the write at the first that is off. So
 * our instance asks only while it is on, and while the main buffer is off, we stop that one from asking.
 */
static kt_error *follow_main_switch(struct kt_markers *markers, bool is_copying)
{
    struct kt_session *session = markers->session;
    struct kt_buffer text = {0};
    bool should_skip = is_copying && shows(markers, "tracing_on", "0", &text) &&
                       (markers->skips_main || shows(markers, COPY_OPTION, "1", &text));
    kt_buffer_free(&text);
    if (should_skip == markers->skips_main)
        return NULL;
    if (should_skip && !markers->end_step) {
        KT_TRY(kt_undo_add(&session->undo, KT_UNDO_WRITE, "", COPY_OPTION, "1"));
        markers->end_step = session->undo.steps.size;
    }
    markers->skips_main = should_skip;
    return kt_tracefs_write(&session->tracefs, "", COPY_OPTION, should_skip ? "0" : "1");
}

kt_error *kt_markers_switch_on(struct kt_markers *markers)
{
    if (markers->route != KT_MARKERS_COPIED)
        return markers->was_off ? kt_tracefs_write(&markers->session->tracefs, "", "tracing_on", "1") : NULL;
    KT_TRY(kt_session_set(markers->session, instance_of(markers), COPY_OPTION, "1"));
    return follow_main_switch(markers, true);
}

/* The settings are the other user's now: putting the clock back would empty that one's buffer. */
static void leave(struct kt_markers *markers)
{
    markers->is_ours = markers->is_taking = markers->was_off = false;
    if (markers->first_step < markers->end_step)
        kt_tell(markers->session->control,
                "warning: the main buffer's clock and switch are left to its new user, and not put back");
    kt_undo_forget(&markers->session->undo, markers->first_step, markers->end_step);
    markers->end_step = markers->first_step;
    flock(markers->lock_fd, LOCK_UN);
    kt_tell(markers->session->control,
            "warning: somebody has begun to use the main buffer; until that is idle and empty, " MISSING);
    uint64_t foreign = atomic_exchange(&markers->foreign_events, 0);
    if (foreign)
        kt_tell(markers->session->control, "warning: %" PRIu64 " of its events were taken before that showed",
                foreign);
}

kt_error *kt_markers_switch_off(struct kt_markers *markers)
{
    struct kt_buffer text = {0};
    if (markers->route == KT_MARKERS_COPIED) {
        KT_TRY(follow_main_switch(markers, false));
        return kt_session_set(markers->session, instance_of(markers), COPY_OPTION, "0");
    }
    if (markers->is_taking && markers->first_step < markers->end_step && !is_free(markers, &text))
        leave(markers);
    kt_buffer_free(&text);
    markers->has_switched_off = markers->was_off;
    return markers->was_off ? kt_tracefs_write(&markers->session->tracefs, "", "tracing_on", "0") : NULL;
}

static bool is_empty(const struct kt_markers *markers, struct kt_buffer *text)
{
    for (size_t i = 0; i < markers->session->cpus.count; i++)
        if (statistics_of(markers, markers->session->cpus.items[i], text).unread)
            return false;
    return true;
}

void kt_markers_tend(struct kt_markers *markers)
{
    struct kt_buffer text = {0};
    uint32_t page_size = 0;
    if (markers->route == KT_MARKERS_COPIED) {
        kt_tell_warning(markers->session->control, follow_main_switch(markers, true));
    } else if (markers->is_taking && !markers->is_ours) {
        leave(markers);
    } else if (markers->route == KT_MARKERS_TAKEN && !markers->is_taking && is_empty(markers, &text) &&
               is_free(markers, &text) && flock(markers->lock_fd, LOCK_EX | LOCK_NB) == 0) {
        kt_tell_warning(markers->session->control, kt_session_page_size(markers->session, "", &page_size));
        markers->page_size = page_size;
        markers->is_ours = markers->is_taking = page_size;
        KT_TELL_PROGRESS(markers->session->control,
                         "the main buffer is free, so all markers are recorded from now on");
    }
    kt_buffer_free(&text);
}

static bool is_marker(const struct kt_markers *markers, uint16_t id)
{
    for (size_t i = 0; i < markers->id_count; i++)
        if (markers->ids[i] == id)
            return true;
    return false;
}

/* Those from before the start were written while we were setting up. Returns the time of the page's last. */
static int64_t queue_page(struct kt_markers *markers, const char *page, struct kt_event_queue *queue)
{
    struct kt_page_records records = kt_page_records_of(page, markers->page_size, markers->long_size);
    for (bool is_first = true; kt_page_records_next(&records); is_first = false) {
        if (!is_marker(markers, kt_payload_id(records.payload.data))) {
            markers->foreign_events++;
            markers->is_ours = false;
        } else if (records.time >= markers->since) {
            if (is_first && records.follows_loss)
                kt_event_queue_push(queue, records.time, records.lost, kt_span_of(""));
            kt_event_queue_push(queue, records.time, 0, records.payload);
        }
    }
    return records.time;
}

kt_error *kt_markers_take(struct kt_markers *markers, uint16_t cpu, struct kt_event_queue *queue,
                          struct kt_buffer *scratch)
{
    char file[64];
    struct kt_cpu_statistics statistics =
        markers->is_ours ? statistics_of(markers, cpu, scratch) : (struct kt_cpu_statistics){0};
    if (!statistics.unread)
        return NULL;
    if (!is_free(markers, scratch)) {
        markers->is_ours = false;
        return NULL;
    }
    kt_event_queue_compact(queue);
    scratch->size = 0;
    char *page = kt_buffer_reserve(scratch, markers->page_size);
    KT_NEED(page);
    snprintf(file, sizeof(file), "per_cpu/cpu%u/trace_pipe_raw", cpu);
    int fd = kt_tracefs_open_file(&markers->session->tracefs, "", file, O_RDONLY | O_NONBLOCK);
    if (fd < 0)
        return NULL;
    while (markers->is_ours && read(fd, page, markers->page_size) == (ssize_t)markers->page_size &&
           queue_page(markers, page, queue) <= statistics.now)
        continue;
    close(fd);
    KT_NEED(!queue->bytes.failed);
    return NULL;
}
