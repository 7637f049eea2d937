#include "record/kernel/session.h"

#include "base/io/folder.h"
#include "formats/ftrace/last_boot.h"
#include "formats/ftrace/ring/page.h"
#include "record/kernel/statistics.h"

#include <unistd.h>

static int compare_cpus(const void *a, const void *b)
{
    return KT_COMPARE(*(const uint16_t *)a, *(const uint16_t *)b);
}

static kt_error *add_cpus(struct kt_session *session, const struct kt_listing *listing)
{
    for (size_t i = 0; i < listing->entries.count; i++) {
        struct kt_span name = kt_span_of(listing->entries.items[i].name), number = kt_span_from(name, 3);
        uint64_t cpu;
        if (!kt_span_starts(name, "cpu") || !kt_span_parse_digits(&number, 10, &cpu) || cpu >= KT_LANE_LIMIT)
            continue;
        KT_NEED(KT_PUSH(&session->cpus, (uint16_t)cpu));
        session->cpu_count = KT_MAX(session->cpu_count, (uint32_t)cpu + 1);
    }
    KT_SORT(&session->cpus, compare_cpus);
    return session->cpus.count ? NULL : kt_fail(KT_SYSTEM, "%s/per_cpu has no CPU", session->tracefs.root);
}

kt_error *kt_session_open(struct kt_session *session, const struct kt_control *control)
{
    *session = (struct kt_session){.control = control};
    KT_TRY(kt_tracefs_open(&session->tracefs, NULL));
    struct kt_listing listing = {0};
    const char *folder = kt_tracefs_text(&session->tracefs, "%s/per_cpu", session->tracefs.root);
    kt_error *error = folder ? kt_list_folder(folder, &listing) : kt_no_memory();
    if (!error)
        error = add_cpus(session, &listing);
    kt_listing_free(&listing);
    return error;
}

void kt_session_close(struct kt_session *session)
{
    kt_undo_end(&session->undo);
    kt_event_list_free(&session->offered);
    for (size_t i = 0; i < session->buffers.count; i++)
        kt_scope_free(&session->buffers.items[i].scope);
    free(session->buffers.items);
    free(session->cpus.items);
    free(session->enabled.items);
    free(session->triggers.items);
    kt_tracefs_close(&session->tracefs);
    *session = (struct kt_session){0};
}

/* Some files show more than they take: "[local] global", or "7 (expanded: 1408)" for a buffer never used. */
static const char *as_written(struct kt_tracefs *tracefs, const char *shown)
{
    struct kt_span all = kt_span_of(shown), chosen = kt_ftrace_chosen_clock(all),
                   size = kt_span_after(all, "(expanded: ");
    return kt_arena_text(&tracefs->arena, chosen.data ? chosen : size.data ? kt_span_cut(&size, ')') : all);
}

static kt_error *read_number(struct kt_tracefs *tracefs, const char *folder, const char *file,
                             uint64_t *number)
{
    const char *text;
    KT_TRY(kt_tracefs_value(tracefs, folder, file, &text));
    struct kt_span digits = kt_span_of(text);
    kt_span_parse_digits(&digits, 10, number);
    return NULL;
}

kt_error *kt_session_page_size(const struct kt_session *session, const char *folder, uint32_t *page_size)
{
    struct kt_buffer text = {0};
    uint64_t size_kb = (uint64_t)getpagesize() / KT_KIB;
    kt_error *error = NULL;
    if (kt_tracefs_has(&session->tracefs, folder, "buffer_subbuf_size_kb") &&
        !(error = kt_tracefs_read(&session->tracefs, folder, "buffer_subbuf_size_kb", &text)))
        size_kb = strtoull(kt_buffer_text(&text), NULL, 10);
    kt_buffer_free(&text);
    KT_TRY(error);
    if (!kt_is_page_size(size_kb * KT_KIB))
        return kt_fail(KT_SYSTEM, "%s/%s has an impossible page size", session->tracefs.root, folder);
    *page_size = (uint32_t)(size_kb * KT_KIB);
    return NULL;
}

kt_error *kt_session_add_buffer(struct kt_session *session, const struct kt_live_buffer *added)
{
    KT_NEED(KT_PUSH(&session->buffers, *added));
    struct kt_live_buffer *buffer = &session->buffers.items[session->buffers.count - 1];
    struct kt_tracefs *tracefs = &session->tracefs;
    const char *clocks;
    KT_TRY(kt_tracefs_value(tracefs, buffer->folder, "current_tracer", &buffer->tracer));
    KT_TRY(kt_tracefs_value(tracefs, buffer->folder, "trace_clock", &clocks));
    KT_NEED(buffer->clock = as_written(tracefs, clocks));
    KT_TRY(read_number(tracefs, buffer->folder, "buffer_size_kb", &buffer->size_kb));
    KT_TRY(kt_session_page_size(session, buffer->folder, &buffer->page_size));
    buffer->has_report = kt_has_word(KT_LATENCY_TRACERS, buffer->tracer);
    if (kt_has_word("function function_graph", buffer->tracer)) {
        const char *is_on;
        KT_TRY(kt_tracefs_value_if_any(
            tracefs, buffer->folder,
            strchr(buffer->tracer, '_') ? "options/funcgraph-args" : "options/func-args", &is_on));
        session->may_record_arguments |= *is_on == '1';
    }
    return kt_session_read_scope(session, buffer->folder, &buffer->scope);
}

kt_error *kt_session_last_boot(struct kt_session *session, const char *folder, const char **info)
{
    KT_TRY(kt_tracefs_value_if_any(&session->tracefs, folder, KT_LAST_BOOT_FILE, info));
    if (kt_is_earlier_boot(*info))
        KT_NEED(*info = kt_tracefs_text(&session->tracefs, "%s\n", *info));
    else
        *info = NULL;
    return NULL;
}

kt_error *kt_session_find(struct kt_session *session, const char *instance, bool snapshot)
{
    struct kt_tracefs *tracefs = &session->tracefs;
    bool is_top = strcmp(instance, KT_TOP_BUFFER) == 0;
    struct kt_live_buffer buffer = {.folder =
                                        is_top ? "" : kt_tracefs_text(tracefs, "instances/%s/", instance),
                                    .name = is_top ? "" : kt_tracefs_text(tracefs, "%s", instance),
                                    .is_snapshot = snapshot};
    KT_NEED(buffer.folder && buffer.name);
    if (!kt_tracefs_has(tracefs, buffer.folder, "tracing_on"))
        return kt_fail(KT_BAD_USAGE, "no instance '%s' in %s/instances", instance, tracefs->root);
    if (snapshot && !kt_tracefs_has(tracefs, buffer.folder, "snapshot"))
        return kt_fail(KT_SYSTEM, "this kernel has no snapshot buffer");
    /* Its options need not be those that its events were written with. */
    session->may_record_arguments = true;
    KT_TRY(kt_session_last_boot(session, buffer.folder, &buffer.last_boot));
    buffer.is_persistent = kt_tracefs_has(tracefs, buffer.folder, KT_LAST_BOOT_FILE);
    return kt_session_add_buffer(session, &buffer);
}

kt_error *kt_session_find_use(struct kt_session *session, const char *folder, struct kt_buffer_use *use)
{
    struct kt_tracefs *tracefs = &session->tracefs;
    const char *is_on;
    KT_TRY(kt_tracefs_value(tracefs, folder, "tracing_on", &is_on));
    *use = (struct kt_buffer_use){.is_on = *is_on != '0'};
    KT_TRY(kt_tracefs_value(tracefs, folder, "current_tracer", &use->tracer));
    KT_TRY(kt_tracefs_value(tracefs, folder, "set_event", &use->events));
    use->is_busy = strcmp(use->tracer, "nop") != 0 || *use->events;
    for (size_t i = 0; i < session->cpus.count; i++) {
        const char *text, *file = kt_tracefs_text(tracefs, "per_cpu/cpu%u/stats", session->cpus.items[i]);
        KT_NEED(file);
        KT_TRY(kt_tracefs_value(tracefs, folder, file, &text));
        use->unread += kt_cpu_statistics_parse(kt_span_of(text)).unread;
    }
    return NULL;
}

bool kt_session_has_top(const struct kt_session *session)
{
    for (size_t i = 0; i < session->buffers.count; i++)
        if (!*session->buffers.items[i].folder)
            return true;
    return false;
}

kt_error *kt_session_switch(struct kt_session *session, bool on)
{
    for (size_t i = 0; i < session->buffers.count; i++)
        KT_TRY(kt_tracefs_write(&session->tracefs, session->buffers.items[i].folder, "tracing_on",
                                on ? "1" : "0"));
    return on ? kt_session_add_waiting_triggers(session) : NULL;
}

kt_error *kt_session_set(struct kt_session *session, const struct kt_live_buffer *buffer, const char *file,
                         const char *value)
{
    struct kt_tracefs *tracefs = &session->tracefs;
    /* A new instance goes at the end, but before Linux 6.19 or so a tracer's options in it are everybody's.
     */
    if (!buffer->is_new || kt_span_starts(kt_span_of(file), "options/")) {
        const char *shown, *before;
        KT_TRY(kt_tracefs_value(tracefs, buffer->folder, file, &shown));
        KT_NEED(before = as_written(tracefs, shown));
        if (strchr(before, '\n') || strcmp(before, "X") == 0)
            return kt_fail(KT_BAD_USAGE, "%s%s does not hold one value, so it could not be put back",
                           buffer->folder, file);
        if (strcmp(before, value) == 0 && !strchr(shown, '('))
            return NULL;
        KT_TRY(kt_undo_add(&session->undo, KT_UNDO_WRITE, buffer->folder, file, before));
    }
    return kt_tracefs_write(tracefs, buffer->folder, file, value);
}

kt_error *kt_session_allocate(struct kt_session *session, const struct kt_live_buffer *buffer)
{
    const char *shown, *size;
    KT_TRY(kt_tracefs_value(&session->tracefs, buffer->folder, "buffer_size_kb", &shown));
    KT_NEED(size = as_written(&session->tracefs, shown));
    return strchr(shown, '(') ? kt_tracefs_write(&session->tracefs, buffer->folder, "buffer_size_kb", size)
                              : NULL;
}

kt_error *kt_session_make_instance(struct kt_session *session, const char *folder)
{
    KT_TRY(kt_undo_add(&session->undo, KT_UNDO_INSTANCE, folder, "", ""));
    KT_TRY(kt_tracefs_make_instance(&session->tracefs, folder));
    return kt_tracefs_write(&session->tracefs, folder, "tracing_on", "0");
}

kt_error *kt_session_make_own_instance(struct kt_session *session, const char **folder)
{
    /* Another pid namespace may have a recorder with our number. */
    for (unsigned tries = 0; !tries || kt_tracefs_has(&session->tracefs, *folder, ""); tries++)
        KT_NEED(*folder = kt_tracefs_text(&session->tracefs, "instances/" KT_OWN_INSTANCE "%d%s%.0u/",
                                          getpid(), tries ? "-" : "", tries));
    return kt_session_make_instance(session, *folder);
}

kt_error *kt_session_remove_instance(struct kt_session *session, const char *folder, size_t first_step)
{
    KT_TRY(kt_tracefs_remove_instance(&session->tracefs, folder));
    /* Another recorder may take the name next. */
    kt_undo_forget(&session->undo, first_step, session->undo.steps.size);
    return NULL;
}
