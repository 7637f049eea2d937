/* Switches on a buffer's events, with their filters and triggers. */
#include "record/kernel/session.h"
#include "record/kernel/setup/presets.h"

#include <errno.h>

struct choice {
    bool is_on, is_required, has_stack;
    const char *filter;
    const struct kt_record_option *filtered_by;
};

struct enabling {
    struct kt_session *session;
    const struct kt_live_buffer *buffer;
    const struct kt_request *request;
    struct choice *choices; /* for each event on offer */
};

/* The next filter or trigger that belongs to the same events as `option`, or NULL. */
static const struct kt_record_option *next_modifier(const struct enabling *enabling,
                                                    const struct kt_record_option *option)
{
    const struct kt_record_option *end = enabling->request->options.items + enabling->request->options.count;
    option++;
    return option < end && (option->kind == KT_OPTION_FILTER || option->kind == KT_OPTION_TRIGGER) ? option
                                                                                                   : NULL;
}

/* All those that follow the option, joined. NULL if there are none. */
static kt_error *filter_of(const struct enabling *enabling, const struct kt_record_option *option,
                           const char **filter)
{
    struct kt_tracefs *tracefs = &enabling->session->tracefs;
    *filter = NULL;
    for (const struct kt_record_option *next = option; (next = next_modifier(enabling, next));)
        if (next->kind == KT_OPTION_FILTER)
            KT_NEED(*filter =
                        *filter ? kt_tracefs_text(tracefs, "(%s) && (%s)", *filter, next->text) : next->text);
    if (*filter && option->kind == KT_OPTION_NOT_EVENTS)
        KT_NEED(*filter = kt_tracefs_text(tracefs, "!(%s)", *filter));
    return NULL;
}

static const char *folder_of(const struct enabling *enabling, size_t event)
{
    return kt_tracefs_text(&enabling->session->tracefs, "%s%s", enabling->buffer->folder,
                           enabling->session->offered.events.items[event].folder);
}

static kt_error *write_trigger(struct kt_session *session, struct kt_waiting_trigger trigger)
{
    const char *removal = kt_tracefs_text(&session->tracefs, "!%s", trigger.text);
    KT_NEED(removal);
    return trigger.is_in_new_buffer
               ? kt_tracefs_append(&session->tracefs, trigger.folder, "trigger", trigger.text)
               : kt_undo_append(&session->undo, trigger.folder, "trigger", trigger.text, removal);
}

/* As in "snapshot:1 if pid == 7". */
static bool has_count(const char *trigger)
{
    const char *colon = memrchr(trigger, ':', strcspn(trigger, " "));
    return colon && kt_is_digit(colon[1]);
}

kt_error *kt_session_add_trigger(struct kt_session *session, const struct kt_live_buffer *buffer,
                                 const char *folder, const char *text)
{
    struct kt_waiting_trigger trigger = {folder, text, buffer->is_new};
    session->records_addresses |= kt_span_starts(kt_span_of(text), "stacktrace");
    if (!has_count(text))
        return write_trigger(session, trigger);
    KT_NEED(KT_PUSH(&session->triggers, trigger));
    return NULL;
}

kt_error *kt_session_add_waiting_triggers(struct kt_session *session)
{
    for (size_t i = 0; i < session->triggers.count; i++)
        KT_TRY(write_trigger(session, session->triggers.items[i]));
    return NULL;
}

/* For the events that the option has just named. */
static kt_error *add_triggers(const struct enabling *enabling, const struct kt_record_option *option)
{
    const struct kt_event_list *offered = &enabling->session->offered;
    while ((option = next_modifier(enabling, option))) {
        for (size_t i = 0; option->kind == KT_OPTION_TRIGGER && i < offered->events.count; i++) {
            const char *folder;
            if (!offered->events.items[i].is_named)
                continue;
            KT_NEED(folder = folder_of(enabling, i));
            KT_TRY(kt_session_add_trigger(enabling->session, enabling->buffer, folder, option->text));
        }
    }
    return NULL;
}

static kt_error *choose(struct enabling *enabling, const struct kt_record_option *option,
                        const char *patterns, bool optional)
{
    struct kt_event_list *offered = &enabling->session->offered;
    const char *filter;
    KT_TRY(kt_event_list_match(offered, patterns, optional || enabling->request->ignores_missing));
    KT_TRY(filter_of(enabling, option, &filter));
    size_t named = 0;
    for (size_t i = 0; i < offered->events.count; i++)
        named += offered->events.items[i].is_named;
    for (size_t i = 0; i < offered->events.count; i++) {
        struct choice *choice = &enabling->choices[i];
        if (!offered->events.items[i].is_named)
            continue;
        choice->is_on = option->kind != KT_OPTION_NOT_EVENTS || filter;
        choice->is_required |= named == 1;
        choice->filtered_by = filter ? option : choice->filtered_by;
        choice->filter = filter ? filter : choice->filter;
    }
    return add_triggers(enabling, option);
}

static kt_error *choose_preset(struct enabling *enabling, const struct kt_record_option *option)
{
    struct kt_event_list *offered = &enabling->session->offered;
    const struct kt_preset *preset;
    KT_TRY(kt_preset_find(option->text, &preset));
    KT_TRY(choose(enabling, option, preset->events, true));
    /* With -T, every event has its stack already. */
    if (!preset->with_stacks || kt_option_value(enabling->request, option->buffer, KT_OPTION_STACKS))
        return NULL;
    KT_TRY(kt_event_list_match(offered, preset->with_stacks, true));
    for (size_t i = 0; i < offered->events.count; i++)
        enabling->choices[i].has_stack |= offered->events.items[i].is_named;
    return NULL;
}

/* Returns the kernel's reason if it rejects the filter, as it then shows in the file. */
static kt_error *set_filter(const struct enabling *enabling, const char *folder, const char *filter,
                            const char **reason)
{
    struct kt_tracefs *tracefs = &enabling->session->tracefs;
    const char *shown;
    *reason = NULL;
    if (!enabling->buffer->is_new) {
        KT_TRY(kt_tracefs_value(tracefs, folder, "filter", &shown));
        bool had_one = kt_shows_filter(shown);
        if (had_one || filter)
            KT_TRY(kt_undo_add(&enabling->session->undo, KT_UNDO_WRITE, folder, "filter",
                               had_one ? shown : "0"));
        filter = !filter && had_one ? "0" : filter;
    }
    kt_error *refusal = filter ? kt_tracefs_write(tracefs, folder, "filter", filter) : NULL;
    if (!refusal)
        return NULL;
    kt_error_free(refusal);
    KT_TRY(kt_tracefs_value(tracefs, folder, "filter", &shown));
    const char *found = strstr(shown, "parse_error: ");
    *reason = found ? found + strlen("parse_error: ") : "it gives no reason";
    return kt_tracefs_write(tracefs, folder, "filter", "0");
}

/* A filter on a whole system need not suit each of its events. With no `option`, it clears old filters. */
static kt_error *apply_filters(const struct enabling *enabling, const struct kt_record_option *option)
{
    const struct kt_event_list *offered = &enabling->session->offered;
    const char *filter = NULL, *first_reason = NULL, *first_event = NULL;
    size_t accepted = 0, rejected = 0;
    for (size_t i = 0; i < offered->events.count; i++) {
        struct choice *choice = &enabling->choices[i];
        const char *folder, *reason;
        if (!choice->is_on || choice->filtered_by != option ||
            (!option && !offered->events.items[i].can_be_enabled))
            continue;
        KT_NEED(folder = folder_of(enabling, i));
        if (!offered->events.items[i].can_be_enabled)
            return kt_fail(KT_BAD_USAGE, "the kernel cannot filter ftrace:%s", offered->events.items[i].name);
        KT_TRY(set_filter(enabling, folder, filter = choice->filter, &reason));
        accepted += !reason;
        choice->filter = reason ? NULL : filter;
        if (reason && !rejected++) {
            first_reason = reason;
            first_event = offered->events.items[i].name;
        }
    }
    if (rejected && !accepted)
        return kt_fail(KT_BAD_USAGE, "the kernel rejects the filter '%s' for %s: %s", filter, first_event,
                       first_reason);
    if (rejected)
        kt_tell(
            enabling->session->control,
            "warning: the filter '%s' does not suit %zu of the events (%s: %s); those are recorded unfiltered",
            filter, rejected, first_event, first_reason);
    return NULL;
}

/* A trigger fires even for an event that its filter drops, and the stack would pass for the last event's. */
static kt_error *add_stack(const struct enabling *enabling, const char *folder, const char *filter)
{
    struct kt_session *session = enabling->session;
    const char *trigger =
        kt_tracefs_text(&session->tracefs, "stacktrace%s%s", filter ? " if " : "", filter ? filter : "");
    KT_NEED(trigger);
    if (!kt_tracefs_has(&session->tracefs, folder, "trigger"))
        return NULL;
    kt_error *error = kt_session_add_trigger(session, enabling->buffer, folder, trigger);
    if (!error || kt_error_errno(error) != EEXIST)
        return error;
    kt_error_free(error);
    return NULL;
}

static kt_error *switch_on(const struct enabling *enabling)
{
    struct kt_session *session = enabling->session;
    for (size_t i = 0; i < session->offered.events.count; i++) {
        const struct kt_offered_event *event = &session->offered.events.items[i];
        if (!enabling->choices[i].is_on || !event->can_be_enabled)
            continue;
        const char *folder = folder_of(enabling, i);
        KT_NEED(folder);
        kt_error *error = kt_tracefs_write(&session->tracefs, folder, "enable", "1");
        if (error && enabling->choices[i].is_required)
            return error;
        KT_NEED(error || KT_PUSH(&session->enabled, *event));
        kt_tell_warning(session->control, error);
        if (enabling->choices[i].has_stack)
            kt_tell_warning(session->control, add_stack(enabling, folder, enabling->choices[i].filter));
    }
    return NULL;
}

static kt_error *enable(struct enabling *enabling, const char *const *probes)
{
    const struct kt_request *request = enabling->request;
    const struct kt_record_option *options = request->options.items;
    for (size_t i = 0; i < request->options.count; i++)
        if (options[i].buffer == enabling->buffer->options && options[i].kind <= KT_OPTION_PROBE)
            KT_TRY(options[i].kind == KT_OPTION_PRESET
                       ? choose_preset(enabling, &options[i])
                       : choose(enabling, &options[i], probes[i] ? probes[i] : options[i].text, false));
    for (const struct kt_record_option *option = NULL;
         (option = kt_next_option(request, enabling->buffer->options, KT_OPTION_NOT_EVENTS, option));)
        KT_TRY(choose(enabling, option, option->text, false));
    if (!enabling->buffer->is_new)
        KT_TRY(apply_filters(enabling, NULL));
    for (size_t i = 0; i < request->options.count; i++)
        if (next_modifier(enabling, &options[i]))
            KT_TRY(apply_filters(enabling, &options[i]));
    return switch_on(enabling);
}

kt_error *kt_session_enable(struct kt_session *session, const struct kt_live_buffer *buffer,
                            const struct kt_request *request, const char *const *probes)
{
    struct enabling enabling = {session, buffer, request,
                                calloc(session->offered.events.count + 1, sizeof(struct choice))};
    KT_NEED(enabling.choices);
    kt_error *error = enable(&enabling, probes);
    free(enabling.choices);
    return error;
}
