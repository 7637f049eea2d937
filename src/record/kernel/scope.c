/* What a buffer leaves out on purpose. It is read from tracefs, so it is right whoever set the buffer up. */
#include "record/kernel/session.h"

/* Without all of these, the scheduler's states cannot be followed. */
static const char *const scheduler_events[] = {"events/sched/sched_switch/", "events/sched/sched_waking/",
                                               "events/sched/sched_wakeup/", "events/sched/sched_wakeup_new/",
                                               "events/sched/sched_migrate_task/"};

static kt_error *read_cpus(struct kt_session *session, const char *folder, struct kt_scope *scope)
{
    const char *mask;
    KT_TRY(kt_tracefs_value_if_any(&session->tracefs, folder, "tracing_cpumask", &mask));
    for (size_t i = 0; *mask && i < session->cpus.count; i++) {
        bool is_recorded = kt_mask_has_cpu(mask, session->cpus.items[i]);
        KT_NEED(!is_recorded || KT_PUSH(&scope->cpus, session->cpus.items[i]));
        scope->lacks_cpus |= !is_recorded;
    }
    scope->cpus.count = scope->lacks_cpus ? scope->cpus.count : 0;
    return NULL;
}

static kt_error *read_tasks(struct kt_tracefs *tracefs, const char *folder, struct kt_scope *scope)
{
    const char *pids, *follows;
    KT_TRY(kt_tracefs_value_if_any(tracefs, folder, "set_event_pid", &pids));
    KT_TRY(kt_tracefs_value_if_any(tracefs, folder, "options/event-fork", &follows));
    for (struct kt_span rest = kt_span_of(pids); rest.size;) {
        struct kt_span line = kt_span_cut(&rest, '\n');
        uint64_t pid;
        if (kt_span_parse_digits(&line, 10, &pid) && pid <= INT32_MAX)
            KT_NEED(KT_PUSH(&scope->pids, (int32_t)pid));
    }
    scope->tasks = scope->pids.count ? KT_CHOSEN_TASKS : KT_ALL_TASKS;
    scope->follows_children = scope->pids.count && *follows == '1';
    return NULL;
}

/* An event that is off counts too: a buffer is often extracted after its events have been switched off. */
static kt_error *read_filters(struct kt_tracefs *tracefs, const char *folder, struct kt_scope *scope)
{
    const char *text;
    KT_TRY(kt_tracefs_value_if_any(tracefs, folder, "set_event_notrace_pid", &text));
    scope->filters_events = kt_is_digit(*text);
    for (size_t i = 0; i < KT_COUNT(scheduler_events); i++) {
        const char *event = kt_tracefs_text(tracefs, "%s%s", folder, scheduler_events[i]);
        KT_NEED(event);
        KT_TRY(kt_tracefs_value_if_any(tracefs, event, "filter", &text));
        scope->filters_events |= kt_shows_filter(text);
    }
    return NULL;
}

kt_error *kt_session_read_scope(struct kt_session *session, const char *folder, struct kt_scope *scope)
{
    KT_TRY(read_cpus(session, folder, scope));
    KT_TRY(read_tasks(&session->tracefs, folder, scope));
    return read_filters(&session->tracefs, folder, scope);
}
