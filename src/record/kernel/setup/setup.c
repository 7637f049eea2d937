/* Chooses a buffer for each group of options, and sets it up. */
#include "record/kernel/setup/setup.h"

#include "record/kernel/setup/presets.h"
#include "record/kernel/setup/probe.h"

#include <errno.h>

/* For a buffer that was there before. A new tracer or clock empties it, so its events are saved first. */
static kt_error *take_over(struct kt_setup *setup, const char *reason)
{
    struct kt_session *session = setup->session;
    const char *folder = setup->buffer.folder;
    const char *name = *folder ? kt_tracefs_text(setup->tracefs, "the instance '%s'", setup->buffer.name)
                               : "the main buffer";
    struct kt_buffer_use use;
    KT_NEED(name);
    KT_TRY(kt_session_find_use(session, folder, &use));
    if (use.is_busy && !setup->request->forces)
        return kt_fail(
            KT_SYSTEM,
            "%s%s is in use (tracer %s, %s); 'kestrace extract' saves what it holds, and --force takes it over",
            reason, name, use.tracer, *use.events ? "events enabled" : "no events");
    if (use.is_busy)
        kt_tell(session->control, "warning: taking over %s; its settings are put back at the end", name);
    KT_TRY(kt_undo_add(&session->undo, KT_UNDO_WRITE, folder, "tracing_on", use.is_on ? "1" : "0"));
    KT_TRY(kt_tracefs_write(setup->tracefs, folder, "tracing_on", "0"));
    KT_TRY(kt_session_find_use(session, folder, &use));
    if (use.unread || kt_has_word(KT_LATENCY_TRACERS, use.tracer))
        KT_TRY(kt_undo_save_unread(&session->undo, *folder ? setup->buffer.name : KT_TOP_BUFFER));
    KT_TRY(kt_setup_set(setup, "current_tracer", "nop"));
    return kt_setup_clear_list(setup, folder, "set_event", false);
}

/* `lack` is what the instance cannot do, or NULL. */
static kt_error *find_lack(struct kt_setup *setup, const char **lack)
{
    const char *tracers;
    KT_TRY(kt_tracefs_value_if_any(setup->tracefs, setup->buffer.folder, "available_tracers", &tracers));
    *lack = NULL;
    if (!kt_has_word(tracers, setup->tracer) && strcmp(setup->tracer, "nop") != 0)
        *lack = setup->tracer;
    else if (kt_setup_requested(setup, KT_OPTION_GRAPH_ROOTS) && !kt_setup_has(setup, "set_graph_function"))
        *lack = "-g";
    else if (kt_setup_traces_functions(setup) && kt_setup_follows_pids(setup) &&
             !kt_setup_has(setup, "set_ftrace_pid"))
        *lack = "tracing some tasks' functions";
    return NULL;
}

static kt_error *choose_own_buffer(struct kt_setup *setup)
{
    struct kt_live_buffer *buffer = &setup->buffer;
    size_t first_step = setup->session->undo.steps.size;
    const char *lack;
    if ((buffer->is_new = kt_tracefs_has(setup->tracefs, "", "instances"))) {
        KT_TRY(kt_session_make_own_instance(setup->session, &buffer->folder));
        KT_TRY(find_lack(setup, &lack));
        if (!lack)
            return NULL;
        KT_TRY(kt_session_remove_instance(setup->session, buffer->folder, first_step));
    }
    buffer->folder = "";
    buffer->is_new = false;
    return take_over(setup, "on this kernel that needs the main buffer, but ");
}

static kt_error *choose_buffer(struct kt_setup *setup)
{
    struct kt_live_buffer *buffer = &setup->buffer;
    const char *instance = buffer->options ? kt_setup_requested(setup, KT_OPTION_INSTANCE) : NULL, *lack;
    buffer->name = buffer->folder = "";
    if (!instance)
        return choose_own_buffer(setup);
    if (strcmp(instance, KT_TOP_BUFFER) == 0) {
        if (kt_request_uses_own_buffer(setup->request))
            return kt_fail(KT_BAD_USAGE, "with -B top, events and tracers must come after a -B");
        return take_over(setup, "");
    }
    buffer->name = instance;
    KT_NEED(buffer->folder = kt_tracefs_text(setup->tracefs, "instances/%s/", instance));
    if ((buffer->is_new = !kt_setup_has(setup, "")))
        KT_TRY(kt_session_make_instance(setup->session, buffer->folder));
    KT_TRY(find_lack(setup, &lack));
    if (lack)
        return kt_fail(KT_BAD_USAGE, "on this kernel %s works only in the main buffer, not with -B %s", lack,
                       instance);
    return buffer->is_new ? NULL : take_over(setup, "");
}

static kt_error *set_tracer(struct kt_setup *setup)
{
    const char *folder = setup->buffer.folder, *worst;
    if (strcmp(setup->tracer, "nop") == 0)
        return NULL;
    setup->session->has_chosen_events = true;
    setup->session->records_addresses |= kt_setup_traces_functions(setup);
    KT_TRY(kt_setup_functions(setup));
    if (!setup->buffer.is_new && kt_setup_has(setup, "tracing_max_latency")) {
        KT_TRY(kt_tracefs_value(setup->tracefs, folder, "tracing_max_latency", &worst));
        KT_TRY(kt_undo_add(&setup->session->undo, KT_UNDO_WRITE, folder, "tracing_max_latency", worst));
    }
    /* As hwlat ends it writes tracing_thresh, so it must end before that is put back. */
    if (setup->buffer.is_new)
        KT_TRY(kt_undo_add(&setup->session->undo, KT_UNDO_WRITE, folder, "current_tracer", "nop"));
    kt_error *error = kt_setup_set(setup, "current_tracer", setup->tracer);
    return error && kt_error_errno(error) == EBUSY
               ? kt_error_at(error, "another user has the tracer, or is reading the buffer")
               : error;
}

/*
 * The kernel notes task names only while some event is enabled, and only that shows others that the buffer is
 * in use. So a recording with no events gets one that never passes its filter.
 */
static kt_error *enable_silent_event(struct kt_setup *setup)
{
    struct kt_record_option options[] = {
        {KT_OPTION_EVENTS, "sched:sched_kthread_stop", setup->buffer.options},
        {KT_OPTION_FILTER, "pid < 0", setup->buffer.options}};
    struct kt_request request = {.options = {options, KT_COUNT(options), KT_COUNT(options)}};
    return kt_setup_has(setup, "events/sched/sched_kthread_stop")
               ? kt_session_enable(setup->session, &setup->buffer, &request,
                                   (const char * [KT_COUNT(options)]){0})
               : NULL;
}

static kt_error *set_up_buffer(struct kt_setup *setup)
{
    struct kt_session *session = setup->session;
    KT_TRY(kt_setup_refuse_setting(setup, "set_event", "-e"));
    KT_TRY(choose_buffer(setup));
    KT_TRY(kt_setup_settings(setup));
    if (!setup->buffer.is_new)
        KT_TRY(kt_setup_clear_list(setup, setup->buffer.folder, "set_event", true));
    size_t enabled = session->enabled.count;
    KT_TRY(kt_session_enable(session, &setup->buffer, setup->request, setup->probes));
    session->has_chosen_events |= session->enabled.count > enabled;
    if (session->enabled.count == enabled)
        KT_TRY(enable_silent_event(setup));
    KT_TRY(set_tracer(setup));
    if (!setup->buffer.is_new)
        KT_TRY(kt_tracefs_write(setup->tracefs, setup->buffer.folder, "trace", ""));
    return kt_session_add_buffer(session, &setup->buffer);
}

static kt_error *check_word(struct kt_tracefs *tracefs, const char *file, const char *what, const char *word)
{
    const char *words;
    KT_TRY(kt_tracefs_value(tracefs, "", file, &words));
    return kt_has_word(words, word)
               ? NULL
               : kt_fail(KT_BAD_USAGE, "this kernel has no %s '%s'; it has: %s", what, word, words);
}

/* A mistyped name is found before anybody's buffer is taken over. */
static kt_error *check_names(struct kt_session *session, const struct kt_request *request)
{
    const struct kt_preset *preset;
    for (size_t i = 0; i < request->options.count; i++) {
        const struct kt_record_option *option = &request->options.items[i];
        if (option->kind == KT_OPTION_EVENTS || option->kind == KT_OPTION_NOT_EVENTS)
            KT_TRY(kt_event_list_match(&session->offered, option->text, request->ignores_missing));
        else if (option->kind == KT_OPTION_PRESET)
            KT_TRY(kt_preset_find(option->text, &preset));
        else if (option->kind == KT_OPTION_CLOCK)
            KT_TRY(check_word(&session->tracefs, "trace_clock", "clock", option->text));
    }
    for (unsigned number = 0; number <= request->instances; number++)
        KT_TRY(check_word(&session->tracefs, "available_tracers", "tracer",
                          kt_requested_tracer(request, number)));
    return NULL;
}

kt_error *kt_session_set_up(struct kt_session *session, const struct kt_request *request,
                            struct kt_keeper keeper)
{
    struct kt_setup setup = {session, &session->tracefs, request,
                             .probes =
                                 KT_NEW(&session->tracefs.arena, const char *, request->options.count + 1)};
    KT_NEED(setup.probes);
    KT_TRY(kt_undo_begin(&session->undo, &session->tracefs, session->control, keeper));
    for (size_t i = 0; i < request->options.count; i++)
        if (request->options.items[i].kind == KT_OPTION_PROBE)
            KT_TRY(kt_probe_create(&session->undo, request->options.items[i].text, &setup.probes[i]));
    KT_TRY(kt_event_list_load(&session->offered, &session->tracefs));
    KT_TRY(check_names(session, request));
    for (unsigned number = !kt_request_uses_own_buffer(request); number <= request->instances; number++) {
        setup.buffer = (struct kt_live_buffer){.options = number};
        setup.tracer = kt_requested_tracer(request, number);
        KT_TRY(set_up_buffer(&setup));
    }
    return NULL;
}
