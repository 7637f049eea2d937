/* Switches on a buffer's events, with their filters. */
#include "record/kernel/session.h"

struct choice {
    bool is_on, is_required;
    const char *filter;
    const struct kt_record_option *filtered_by;
};

struct enabling {
    struct kt_session *session;
    const struct kt_live_buffer *buffer;
    const struct kt_request *request;
    struct choice *choices; /* for each event on offer */
};

/* All those that follow the option, joined. NULL if there are none. */
static kt_error *filter_of(const struct enabling *enabling, const struct kt_record_option *option,
                           const char **filter)
{
    struct kt_tracefs *tracefs = &enabling->session->tracefs;
    const struct kt_record_option *end = enabling->request->options.items + enabling->request->options.count;
    *filter = NULL;
    for (const struct kt_record_option *next = option + 1; next < end && next->kind == KT_OPTION_FILTER;
         next++)
        KT_NEED(*filter =
                    *filter ? kt_tracefs_text(tracefs, "(%s) && (%s)", *filter, next->text) : next->text);
    if (*filter && option->kind == KT_OPTION_NOT_EVENTS)
        KT_NEED(*filter = kt_tracefs_text(tracefs, "!(%s)", *filter));
    return NULL;
}

static kt_error *choose(struct enabling *enabling, const struct kt_record_option *option,
                        const char *patterns)
{
    struct kt_event_list *offered = &enabling->session->offered;
    const char *filter;
    if (option->kind == KT_OPTION_PRESET)
        KT_TRY(kt_preset_events(option->text, &patterns));
    KT_TRY(kt_event_list_match(offered, patterns, option->kind == KT_OPTION_PRESET));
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
        bool had_one = strcmp(shown, "none") != 0 && !strstr(shown, "parse_error: ");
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

static const char *folder_of(const struct enabling *enabling, size_t event)
{
    return kt_tracefs_text(&enabling->session->tracefs, "%s%s", enabling->buffer->folder,
                           enabling->session->offered.events.items[event].folder);
}

/* A filter on a whole system need not suit each of its events. With no `option`, it clears old filters. */
static kt_error *apply_filters(const struct enabling *enabling, const struct kt_record_option *option)
{
    const struct kt_event_list *offered = &enabling->session->offered;
    const char *filter = NULL, *first_reason = NULL, *first_event = NULL;
    size_t accepted = 0, rejected = 0;
    for (size_t i = 0; i < offered->events.count; i++) {
        const struct choice *choice = &enabling->choices[i];
        const char *folder, *reason;
        if (!choice->is_on || choice->filtered_by != option ||
            (!option && !offered->events.items[i].can_be_enabled))
            continue;
        KT_NEED(folder = folder_of(enabling, i));
        if (!offered->events.items[i].can_be_enabled)
            return kt_fail(KT_BAD_USAGE, "the kernel cannot filter ftrace:%s", offered->events.items[i].name);
        KT_TRY(set_filter(enabling, folder, filter = choice->filter, &reason));
        accepted += !reason;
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
    }
    return NULL;
}

static kt_error *enable(struct enabling *enabling, const char *const *probes)
{
    const struct kt_request *request = enabling->request;
    const struct kt_record_option *options = request->options.items;
    for (size_t i = 0; i < request->options.count; i++)
        if (options[i].buffer == enabling->buffer->options && options[i].kind <= KT_OPTION_PROBE)
            KT_TRY(choose(enabling, &options[i], probes[i] ? probes[i] : options[i].text));
    for (const struct kt_record_option *option = NULL;
         (option = kt_next_option(request, enabling->buffer->options, KT_OPTION_NOT_EVENTS, option));)
        KT_TRY(choose(enabling, option, option->text));
    if (!enabling->buffer->is_new)
        KT_TRY(apply_filters(enabling, NULL));
    for (size_t i = 0; i + 1 < request->options.count; i++)
        if (options[i + 1].kind == KT_OPTION_FILTER)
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
