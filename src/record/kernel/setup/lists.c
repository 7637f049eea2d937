#include "record/kernel/setup/setup.h"

#include <errno.h>

/* Comments, module names and function triggers are no items. */
static kt_error *read_list(struct kt_setup *setup, const char *folder, const char *file, const char **items)
{
    const char *shown;
    struct kt_buffer text = {0};
    KT_TRY(kt_tracefs_value_if_any(setup->tracefs, folder, file, &shown));
    for (struct kt_span rest = kt_span_of(shown); rest.size;) {
        struct kt_span line = kt_span_cut(&rest, '\n');
        if (!kt_span_starts(line, "#") && !kt_span_is(line, "no pid") &&
            (strcmp(file, "set_event") == 0 || !kt_span_after(line, ":").data))
            kt_put_format(&text, "%.*s\n",
                          (int)kt_span_cut(&(struct kt_span){line.data, line.size}, ' ').size, line.data);
    }
    const char *kept = text.failed ? NULL : kt_arena_text(&setup->tracefs->arena, kt_buffer_since(&text, 0));
    kt_buffer_free(&text);
    KT_NEED(kept);
    *items = kept;
    return NULL;
}

kt_error *kt_setup_list_has_items(struct kt_setup *setup, const char *folder, const char *file,
                                  bool *has_items)
{
    const char *items = "";
    KT_TRY(read_list(setup, folder, file, &items));
    *has_items = *items;
    return NULL;
}

kt_error *kt_setup_clear_list(struct kt_setup *setup, const char *folder, const char *file, bool will_change)
{
    const char *items = "";
    KT_TRY(read_list(setup, folder, file, &items));
    if (*items || (will_change && kt_tracefs_has(setup->tracefs, folder, file)))
        KT_TRY(kt_undo_add(&setup->session->undo, KT_UNDO_LIST, folder, file, items));
    return *items ? kt_tracefs_write(setup->tracefs, folder, file, "") : NULL;
}

static kt_error *clear(struct kt_setup *setup, const char *file, bool will_change)
{
    return setup->buffer.is_new ? NULL : kt_setup_clear_list(setup, setup->buffer.folder, file, will_change);
}

kt_error *kt_setup_refuse_setting(const struct kt_setup *setup, const char *list, const char *flag)
{
    for (const struct kt_record_option *option = NULL;
         (option = kt_setup_next(setup, KT_OPTION_SETTING, option));) {
        struct kt_span text = kt_span_of(option->text);
        if (kt_span_is(kt_span_cut(&text, '='), list))
            return kt_fail(KT_BAD_USAGE, "--set cannot fill %s; use %s", list, flag);
    }
    return NULL;
}

/* `what` is the message for an item that the kernel finds invalid, up to that item. */
static kt_error *add_item(struct kt_setup *setup, const char *file, const char *item, const char *what)
{
    KT_NEED(item);
    kt_error *error = kt_tracefs_append(setup->tracefs, setup->buffer.folder, file, item);
    if (!error || kt_error_errno(error) != EINVAL)
        return error;
    kt_error_free(error);
    return kt_fail(KT_BAD_USAGE, "%s '%s'", what, item);
}

static kt_error *set_functions(struct kt_setup *setup, const char *file, const char *flag,
                               enum kt_record_option_kind kind)
{
    KT_TRY(kt_setup_refuse_setting(setup, file, flag));
    KT_TRY(clear(setup, file, kt_setup_requested(setup, kind)));
    for (const struct kt_record_option *option = NULL; (option = kt_setup_next(setup, kind, option));)
        for (struct kt_span rest = kt_span_of(option->text); rest.size;)
            KT_TRY(add_item(setup, file,
                            kt_arena_text(&setup->tracefs->arena, kt_span_trim(kt_span_cut(&rest, ','))),
                            "no function that the kernel can trace matches"));
    return NULL;
}

kt_error *kt_setup_functions(struct kt_setup *setup)
{
    KT_TRY(set_functions(setup, "set_ftrace_filter", "-l", KT_OPTION_FUNCTIONS));
    KT_TRY(set_functions(setup, "set_ftrace_notrace", "-n", KT_OPTION_NOT_FUNCTIONS));
    return set_functions(setup, "set_graph_function", "-g", KT_OPTION_GRAPH_ROOTS);
}

bool kt_setup_follows_pids(const struct kt_setup *setup)
{
    return setup->request->only_program || kt_setup_requested(setup, KT_OPTION_PIDS);
}

/* The request's texts have been checked. */
static kt_error *gather_pids(struct kt_setup *setup, kt_scope_list *pids)
{
    for (const struct kt_record_option *option = NULL;
         (option = kt_setup_next(setup, KT_OPTION_PIDS, option));)
        for (struct kt_span rest = kt_span_of(option->text); rest.size;)
            KT_NEED(KT_PUSH(pids, (int32_t)strtol(kt_span_cut(&rest, ',').data, NULL, 10)));
    KT_NEED(!setup->request->only_program || KT_PUSH(pids, setup->request->program->pid));
    return kt_session_kernel_pids(setup->session, pids->items, pids->count);
}

/* Events and functions each have a list of pids, a list of those to leave out, and an option for children. */
struct pid_files {
    const char *chosen, *others, *children;
    bool are_used, are_needed;
};

/* An old kernel that lacks one of the files would record other tasks than were asked for. */
static kt_error *set_pids(struct kt_setup *setup, struct pid_files files, const kt_scope_list *pids)
{
    bool with_children = setup->request->with_children;
    KT_TRY(kt_setup_set_if_present(setup, files.children, with_children ? "1" : "0"));
    if (!files.are_used)
        return NULL;
    const char *missing = !kt_setup_has(setup, files.chosen)                      ? files.chosen
                          : with_children && !kt_setup_has(setup, files.children) ? files.children
                                                                                  : NULL;
    if (missing && pids->count && files.are_needed)
        return kt_fail(
            KT_SYSTEM,
            "this kernel has no %s, so it cannot keep to %s; record every task, and select with --pid afterwards",
            missing, missing == files.chosen ? "some tasks (-F, -P)" : "a task's children (-c)");
    KT_TRY(clear(setup, files.chosen, pids->count));
    KT_TRY(clear(setup, files.others, false));
    for (size_t i = 0; missing != files.chosen && i < pids->count; i++)
        KT_TRY(add_item(setup, files.chosen, kt_tracefs_text(setup->tracefs, "%d", pids->items[i]),
                        "the kernel refuses the pid"));
    return NULL;
}

kt_error *kt_setup_pids(struct kt_setup *setup)
{
    bool has_events = kt_setup_requested(setup, KT_OPTION_EVENTS) ||
                      kt_setup_requested(setup, KT_OPTION_PRESET) ||
                      kt_setup_requested(setup, KT_OPTION_PROBE);
    kt_scope_list pids = {0};
    kt_error *error = gather_pids(setup, &pids);
    if (!error)
        error = set_pids(setup,
                         (struct pid_files){"set_event_pid", "set_event_notrace_pid", "options/event-fork",
                                            true, has_events},
                         &pids);
    if (!error)
        error =
            set_pids(setup,
                     (struct pid_files){"set_ftrace_pid", "set_ftrace_notrace_pid", "options/function-fork",
                                        strcmp(setup->tracer, "nop") != 0, kt_setup_traces_functions(setup)},
                     &pids);
    free(pids.items);
    return error;
}
