/* Chooses a buffer for each group of options, and sets it up. */
#include "record/kernel/probe.h"
#include "record/kernel/session.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <unistd.h>

/* For each CPU of a new instance, unless all of them would take more than a share of the memory. */
#define DEFAULT_SIZE_KB 4096
#define LEAST_DEFAULT_SIZE_KB 256
#define MEMORY_SHARE 32
/* How full a buffer is when the kernel wakes its reader. */
#define WAKE_PERCENT "25"

struct setup {
    struct kt_session *session;
    struct kt_tracefs *tracefs;
    const struct kt_request *request;
    struct kt_live_buffer buffer;
    pid_t program;
    const char **probes;
};

static const char *requested(const struct setup *setup, enum kt_record_option_kind kind)
{
    return kt_option_value(setup->request, setup->buffer.options, kind);
}

static bool has(const struct setup *setup, const char *file)
{
    return kt_tracefs_has(setup->tracefs, setup->buffer.folder, file);
}

static kt_error *set(struct setup *setup, const char *file, const char *value)
{
    KT_NEED(value);
    return kt_session_set(setup->session, &setup->buffer, file, value);
}

static kt_error *set_if_present(struct setup *setup, const char *file, const char *value)
{
    return has(setup, file) ? set(setup, file, value) : NULL;
}

static kt_error *check_word(struct setup *setup, const char *file, const char *what, const char *word)
{
    const char *words;
    KT_TRY(kt_tracefs_value(setup->tracefs, "", file, &words));
    return kt_has_word(words, word)
               ? NULL
               : kt_fail(KT_BAD_USAGE, "this kernel has no %s '%s'; it has: %s", what, word, words);
}

/* Empties a file that lists things. Comments, module names and function triggers are not put back. */
static kt_error *clear_list(struct setup *setup, const char *file, bool will_change)
{
    const char *shown;
    if (setup->buffer.is_new || !has(setup, file))
        return NULL;
    KT_TRY(kt_tracefs_value(setup->tracefs, setup->buffer.folder, file, &shown));
    struct kt_buffer items = {0};
    for (struct kt_span rest = kt_span_of(shown); rest.size;) {
        struct kt_span line = kt_span_cut(&rest, '\n');
        if (!kt_span_starts(line, "#") && !kt_span_is(line, "no pid") &&
            (strcmp(file, "set_event") == 0 || !kt_span_after(line, ":").data))
            kt_put_format(&items, "%.*s\n",
                          (int)kt_span_cut(&(struct kt_span){line.data, line.size}, ' ').size, line.data);
    }
    kt_error *error = items.failed ? kt_no_memory() : NULL;
    if (!error && (items.size || will_change))
        error = kt_undo_add(&setup->session->undo, KT_UNDO_LIST, setup->buffer.folder, file,
                            kt_buffer_text(&items));
    if (!error && items.size)
        error = kt_tracefs_write(setup->tracefs, setup->buffer.folder, file, "");
    kt_buffer_free(&items);
    return error;
}

/* For a buffer that was there before. */
static kt_error *take_over(struct setup *setup, const char *reason)
{
    const char *folder = setup->buffer.folder, *was_on;
    const char *name = *folder ? kt_tracefs_text(setup->tracefs, "the instance '%s'", setup->buffer.name)
                               : "the main buffer";
    struct kt_buffer_use use;
    KT_NEED(name);
    KT_TRY(kt_session_find_use(setup->session, folder, &use));
    if (use.is_busy && !setup->request->forces)
        return kt_fail(
            KT_SYSTEM,
            "%s%s is in use (tracer %s, %s); 'kestrace extract' saves what it holds, and --force takes it over",
            reason, name, use.tracer, *use.events ? "events enabled" : "no events");
    if (use.is_busy)
        kt_tell(setup->session->control, "warning: taking over %s; its settings are put back at the end",
                name);
    if (use.unread)
        kt_tell(setup->session->control, "warning: discarding %" PRIu64 " old events in %s", use.unread,
                name);
    KT_TRY(kt_tracefs_value(setup->tracefs, folder, "tracing_on", &was_on));
    KT_TRY(kt_undo_add(&setup->session->undo, KT_UNDO_WRITE, folder, "tracing_on", was_on));
    KT_TRY(kt_tracefs_write(setup->tracefs, folder, "tracing_on", "0"));
    KT_TRY(set(setup, "current_tracer", "nop"));
    return clear_list(setup, "set_event", false);
}

static kt_error *create(struct setup *setup)
{
    setup->buffer.is_new = true;
    KT_TRY(kt_undo_add(&setup->session->undo, KT_UNDO_INSTANCE, setup->buffer.folder, "", ""));
    KT_TRY(kt_tracefs_make_instance(setup->tracefs, setup->buffer.folder));
    return set(setup, "tracing_on", "0");
}

static kt_error *suits_instance(struct setup *setup, const char *tracer, bool *suits)
{
    const char *tracers;
    KT_TRY(kt_tracefs_value(setup->tracefs, setup->buffer.folder, "available_tracers", &tracers));
    *suits = kt_has_word(tracers, tracer) &&
             (!requested(setup, KT_OPTION_GRAPH_ROOTS) || has(setup, "set_graph_function"));
    return NULL;
}

static kt_error *choose_own_buffer(struct setup *setup, const char *tracer)
{
    struct kt_live_buffer *buffer = &setup->buffer;
    bool suits = kt_tracefs_has(setup->tracefs, "", "instances");
    /* Another pid namespace may have a recorder with our number. */
    for (unsigned tries = 0; suits && (!tries || has(setup, "")); tries++)
        KT_NEED(buffer->folder = kt_tracefs_text(setup->tracefs, "instances/" KT_OWN_INSTANCE "%d%s%.0u/",
                                                 getpid(), tries ? "-" : "", tries));
    if (suits) {
        KT_TRY(create(setup));
        KT_TRY(suits_instance(setup, tracer, &suits));
        if (suits)
            return NULL;
        KT_TRY(kt_tracefs_remove_instance(setup->tracefs, buffer->folder));
    }
    buffer->folder = "";
    buffer->is_new = false;
    return take_over(setup, "on this kernel that needs the main buffer, but ");
}

static kt_error *choose_buffer(struct setup *setup, const char *tracer)
{
    struct kt_live_buffer *buffer = &setup->buffer;
    const char *instance = buffer->options ? requested(setup, KT_OPTION_INSTANCE) : NULL;
    buffer->name = buffer->folder = "";
    if (!instance)
        return choose_own_buffer(setup, tracer);
    if (strcmp(instance, KT_TOP_BUFFER) == 0) {
        if (kt_request_uses_own_buffer(setup->request))
            return kt_fail(KT_BAD_USAGE, "with -B top, events and tracers must come after a -B");
        return take_over(setup, "");
    }
    buffer->name = instance;
    KT_NEED(buffer->folder = kt_tracefs_text(setup->tracefs, "instances/%s/", instance));
    KT_TRY(has(setup, "") ? take_over(setup, "") : create(setup));
    bool suits;
    KT_TRY(suits_instance(setup, tracer, &suits));
    return suits ? NULL
                 : kt_fail(KT_BAD_USAGE, "on this kernel %s works only in the main buffer, not with -B %s",
                           requested(setup, KT_OPTION_GRAPH_ROOTS) ? "-g" : tracer, instance);
}

static kt_error *set_size(struct setup *setup)
{
    const char *size = requested(setup, KT_OPTION_SIZE);
    if (!size && !setup->buffer.is_new) {
        /* Markers alone do not make the kernel allocate the main buffer. */
        KT_TRY(kt_tracefs_value(setup->tracefs, setup->buffer.folder, "buffer_size_kb", &size));
        const char *expanded = strstr(size, "(expanded: ");
        if (!expanded)
            return NULL;
        size = kt_tracefs_text(setup->tracefs, "%lu", strtoul(strchr(expanded, ' '), NULL, 10));
    } else if (!size) {
        uint64_t memory_kb = (uint64_t)sysconf(_SC_PHYS_PAGES) * ((uint64_t)getpagesize() / KT_KIB);
        uint64_t share = memory_kb / MEMORY_SHARE / setup->session->cpus.count;
        size = kt_tracefs_text(setup->tracefs, "%" PRIu64,
                               KT_MAX(KT_MIN(share, DEFAULT_SIZE_KB), LEAST_DEFAULT_SIZE_KB));
    }
    kt_error *error = set(setup, "buffer_size_kb", size);
    return error && kt_error_errno(error) == ENOMEM ? kt_error_at(error, "-b is too large") : error;
}

/* A new instance takes its options from the main buffer, so none is left to chance. */
static kt_error *set_basics(struct setup *setup)
{
    const char *clock = requested(setup, KT_OPTION_CLOCK), *mask = requested(setup, KT_OPTION_CPU_MASK);
    const char *follows = setup->request->with_children ? "1" : "0";
    KT_TRY(set_size(setup));
    if (clock) {
        KT_TRY(check_word(setup, "trace_clock", "clock", clock));
        KT_TRY(set(setup, "trace_clock", clock));
    }
    if (mask)
        KT_TRY(set(setup, "tracing_cpumask", mask + (kt_span_starts(kt_span_of(mask), "0x") ? 2 : 0)));
    KT_TRY(set_if_present(setup, "buffer_percent", WAKE_PERCENT));
    /* Only events that were overwritten are marked where they went missing. */
    KT_TRY(set(setup, "options/overwrite", "1"));
    KT_TRY(set_if_present(setup, "options/markers", "1"));
    KT_TRY(set_if_present(setup, "options/record-cmd", "1"));
    KT_TRY(set_if_present(setup, "options/event-fork", follows));
    KT_TRY(set_if_present(setup, "options/function-fork", follows));
    if (*setup->buffer.folder && !setup->session->buffers.count)
        KT_TRY(set_if_present(setup, "options/copy_trace_marker", "1"));
    return requested(setup, KT_OPTION_STACKS) ? set(setup, "options/stacktrace", "1")
                                              : set_if_present(setup, "options/stacktrace", "0");
}

static kt_error *add_to_list(struct setup *setup, const char *file, enum kt_record_option_kind kind)
{
    for (const struct kt_record_option *option = NULL;
         (option = kt_next_option(setup->request, setup->buffer.options, kind, option));) {
        for (struct kt_span rest = kt_span_of(option->text); rest.size;) {
            const char *item = kt_arena_text(&setup->tracefs->arena, kt_span_trim(kt_span_cut(&rest, ',')));
            KT_NEED(item);
            kt_error *error = kt_tracefs_append(setup->tracefs, setup->buffer.folder, file, item);
            if (!error || kt_error_errno(error) != EINVAL) {
                KT_TRY(error);
                continue;
            }
            kt_error_free(error);
            return kt_fail(KT_BAD_USAGE,
                           kind == KT_OPTION_PIDS ? "the kernel refuses the pid '%s'"
                                                  : "no function that the kernel can trace matches '%s'",
                           item);
        }
    }
    return NULL;
}

/* The list is about to be written afresh. */
static kt_error *refuse_setting(const struct setup *setup, const char *list, const char *flag)
{
    for (const struct kt_record_option *option = NULL;
         (option = kt_next_option(setup->request, setup->buffer.options, KT_OPTION_SETTING, option));) {
        struct kt_span text = kt_span_of(option->text);
        if (kt_span_is(kt_span_cut(&text, '='), list))
            return kt_fail(KT_BAD_USAGE, "--set cannot fill %s; use %s", list, flag);
    }
    return NULL;
}

static kt_error *set_functions(struct setup *setup, const char *file, const char *option,
                               enum kt_record_option_kind kind)
{
    KT_TRY(refuse_setting(setup, file, option));
    KT_TRY(clear_list(setup, file, requested(setup, kind)));
    return add_to_list(setup, file, kind);
}

static kt_error *set_pids(struct setup *setup, const char *file)
{
    KT_TRY(clear_list(setup, file, requested(setup, KT_OPTION_PIDS) || setup->program));
    KT_TRY(add_to_list(setup, file, KT_OPTION_PIDS));
    const char *program = kt_tracefs_text(setup->tracefs, "%d", setup->program);
    KT_NEED(program);
    return setup->program ? kt_tracefs_append(setup->tracefs, setup->buffer.folder, file, program) : NULL;
}

static kt_error *set_tracer(struct setup *setup, const char *tracer)
{
    if (strcmp(tracer, "nop") == 0)
        return NULL;
    KT_TRY(set_functions(setup, "set_ftrace_filter", "-l", KT_OPTION_FUNCTIONS));
    KT_TRY(set_functions(setup, "set_ftrace_notrace", "-n", KT_OPTION_NOT_FUNCTIONS));
    KT_TRY(set_functions(setup, "set_graph_function", "-g", KT_OPTION_GRAPH_ROOTS));
    if (has(setup, "set_ftrace_pid"))
        KT_TRY(set_pids(setup, "set_ftrace_pid"));
    if (!setup->buffer.is_new && has(setup, "tracing_max_latency")) {
        const char *worst;
        KT_TRY(kt_tracefs_value(setup->tracefs, setup->buffer.folder, "tracing_max_latency", &worst));
        KT_TRY(kt_undo_add(&setup->session->undo, KT_UNDO_WRITE, setup->buffer.folder, "tracing_max_latency",
                           worst));
    }
    /* As hwlat ends it writes tracing_thresh, so it must end before that is put back. */
    if (setup->buffer.is_new)
        KT_TRY(
            kt_undo_add(&setup->session->undo, KT_UNDO_WRITE, setup->buffer.folder, "current_tracer", "nop"));
    kt_error *error = set(setup, "current_tracer", tracer);
    return error && kt_error_errno(error) == EBUSY
               ? kt_error_at(error, "another user has the tracer, or is reading the buffer")
               : error;
}

/* A file that the instance lacks, such as tracing_thresh, is the whole system's. */
static kt_error *apply_setting(struct setup *setup, const char *text)
{
    const char *value = strchr(text, '=');
    if (!value || strstr(text, ".."))
        return kt_fail(KT_BAD_USAGE, "--set takes FILE=VALUE, with a file in tracefs, not '%s'", text);
    const char *file = kt_arena_text(&setup->tracefs->arena, (struct kt_span){text, (size_t)(value - text)});
    KT_NEED(file);
    if (has(setup, file))
        return set(setup, file, value + 1);
    if (!kt_tracefs_has(setup->tracefs, "", file))
        return kt_fail(KT_BAD_USAGE, "--set: tracefs has no file '%s'", file);
    return kt_session_set(setup->session, &(struct kt_live_buffer){.folder = ""}, file, value + 1);
}

/*
 * The kernel notes task names only while some event is enabled, and only that shows others that the buffer is
 * in use. So a recording with no events gets one that never passes its filter.
 */
static kt_error *enable_silent_event(struct setup *setup)
{
    struct kt_record_option options[] = {
        {KT_OPTION_EVENTS, "sched:sched_kthread_stop", setup->buffer.options},
        {KT_OPTION_FILTER, "pid < 0", setup->buffer.options}};
    struct kt_request request = {.options = {options, KT_COUNT(options), KT_COUNT(options)}};
    return has(setup, "events/sched/sched_kthread_stop")
               ? kt_session_enable(setup->session, &setup->buffer, &request,
                                   (const char * [KT_COUNT(options)]){0})
               : NULL;
}

static kt_error *set_up_buffer(struct setup *setup)
{
    const char *tracer = kt_requested_tracer(setup->request, setup->buffer.options);
    KT_TRY(check_word(setup, "available_tracers", "tracer", tracer));
    KT_TRY(refuse_setting(setup, "set_event", "-e"));
    KT_TRY(choose_buffer(setup, tracer));
    KT_TRY(set_basics(setup));
    if (has(setup, "set_event_pid") || setup->program || requested(setup, KT_OPTION_PIDS))
        KT_TRY(set_pids(setup, "set_event_pid"));
    for (const struct kt_record_option *option = NULL;
         (option = kt_next_option(setup->request, setup->buffer.options, KT_OPTION_SETTING, option));)
        KT_TRY(apply_setting(setup, option->text));
    KT_TRY(clear_list(setup, "set_event", true));
    size_t enabled = setup->session->enabled.count;
    KT_TRY(kt_session_enable(setup->session, &setup->buffer, setup->request, setup->probes));
    if (setup->session->enabled.count == enabled)
        KT_TRY(enable_silent_event(setup));
    KT_TRY(set_tracer(setup, tracer));
    if (!setup->buffer.is_new)
        KT_TRY(kt_tracefs_write(setup->tracefs, setup->buffer.folder, "trace", ""));
    return kt_session_add_buffer(setup->session, &setup->buffer);
}

kt_error *kt_session_set_up(struct kt_session *session, const struct kt_request *request)
{
    struct setup setup = {
        session, &session->tracefs, request, .program = request->only_program ? request->program->pid : 0,
        .probes = KT_NEW(&session->tracefs.arena, const char *, request->options.count + 1)};
    KT_NEED(setup.probes);
    KT_TRY(kt_undo_begin(&session->undo, &session->tracefs, session->control));
    for (size_t i = 0; i < request->options.count; i++)
        if (request->options.items[i].kind == KT_OPTION_PROBE)
            KT_TRY(kt_probe_create(&session->undo, request->options.items[i].text, &setup.probes[i]));
    KT_TRY(kt_event_list_load(&session->offered, &session->tracefs));
    for (unsigned number = !kt_request_uses_own_buffer(request); number <= request->instances; number++) {
        setup.buffer = (struct kt_live_buffer){.options = number};
        KT_TRY(set_up_buffer(&setup));
    }
    return NULL;
}
