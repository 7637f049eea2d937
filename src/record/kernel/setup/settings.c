/*
 * A new instance takes its options from the main buffer, and some files are the whole system's. So nothing
 * that changes what is recorded is left as somebody else left it.
 */
#include "base/io/file.h"
#include "base/io/folder.h"
#include "record/kernel/setup/setup.h"

#include <errno.h>
#include <inttypes.h>
#include <unistd.h>

/* For each CPU of a new instance, unless all of them would take more than a share of the memory. */
#define DEFAULT_SIZE_KB 4096
#define LEAST_DEFAULT_SIZE_KB 256
#define MEMORY_SHARE 32
/* How full a buffer is when the kernel wakes its reader. */
#define WAKE_PERCENT "25"

static const struct kt_live_buffer main_buffer = {.folder = ""};

/* The kernel's defaults for what narrows or changes a tracer's events. A list has no value. */
static const struct tracer_setting {
    const char *tracers, *file, *value;
} tracer_settings[] = {
    {"function", "options/func_stack_trace", "0"},
    {"function", "options/func-no-repeats", "0"},
    {"function_graph", "options/sleep-time", "1"},
    {"function_graph", "options/funcgraph-irqs", "1"},
    {"function_graph", "set_graph_function", NULL},
    {"function_graph", "set_graph_notrace", NULL},
    {"function_graph", "max_graph_depth", "0"},
    {"function_graph " KT_LATENCY_TRACERS, "tracing_thresh", "0"},
};

static kt_error *set_size(struct kt_setup *setup)
{
    const char *size = kt_setup_requested(setup, KT_OPTION_SIZE),
               *page = kt_setup_requested(setup, KT_OPTION_PAGE_SIZE);
    if (page && !kt_setup_has(setup, "buffer_subbuf_size_kb") &&
        strtoull(page, NULL, 0) > (uint64_t)getpagesize() / KT_KIB)
        return kt_fail(KT_SYSTEM, "this kernel has no buffer_subbuf_size_kb, which --subbuf-size needs");
    /* A new page size changes the buffer's size, so that must be put back last. */
    if (page && !setup->buffer.is_new && !size) {
        KT_TRY(kt_session_allocate(setup->session, &setup->buffer));
        KT_TRY(kt_tracefs_value(setup->tracefs, setup->buffer.folder, "buffer_size_kb", &size));
        KT_TRY(
            kt_undo_add(&setup->session->undo, KT_UNDO_WRITE, setup->buffer.folder, "buffer_size_kb", size));
    } else if (!size && setup->buffer.is_new) {
        uint64_t memory_kb = (uint64_t)sysconf(_SC_PHYS_PAGES) * ((uint64_t)getpagesize() / KT_KIB);
        uint64_t share = memory_kb / MEMORY_SHARE / setup->session->cpus.count;
        KT_NEED(size = kt_tracefs_text(setup->tracefs, "%" PRIu64,
                                       KT_MAX(KT_MIN(share, DEFAULT_SIZE_KB), LEAST_DEFAULT_SIZE_KB)));
    }
    kt_error *error = size ? kt_setup_set(setup, "buffer_size_kb", size)
                           : kt_session_allocate(setup->session, &setup->buffer);
    if (error)
        return kt_error_errno(error) == ENOMEM ? kt_error_at(error, "-b is too large") : error;
    return page ? kt_setup_set_if_present(setup, "buffer_subbuf_size_kb", page) : NULL;
}

/* The kernel takes groups of 32 bits, and none for a CPU that it cannot have. */
static kt_error *set_cpus(struct kt_setup *setup)
{
    const struct kt_session *session = setup->session;
    const char *mask = kt_setup_requested(setup, KT_OPTION_CPU_MASK);
    bool is_all = !mask || strcmp(mask, "-1") == 0, has_any = false;
    size_t groups = (session->cpu_count + 31) / 32;
    if (is_all && (setup->buffer.is_new || !kt_setup_has(setup, "tracing_cpumask")))
        return NULL;
    uint32_t *bits = KT_NEW(&setup->tracefs->arena, uint32_t, groups);
    KT_NEED(bits);
    for (size_t i = 0; i < session->cpus.count; i++) {
        unsigned cpu = session->cpus.items[i];
        bool is_chosen = is_all || kt_mask_has_cpu(mask, cpu);
        bits[cpu / 32] |= (uint32_t)is_chosen << cpu % 32;
        has_any |= is_chosen;
    }
    if (!has_any)
        return kt_fail(KT_BAD_USAGE, "-M %s chooses none of this machine's %u CPUs", mask,
                       session->cpu_count);
    struct kt_buffer text = {0};
    for (size_t i = groups; i-- > 0;)
        kt_put_format(&text, i + 1 == groups ? "%x" : ",%08x", bits[i]);
    kt_error *error = kt_setup_set(setup, "tracing_cpumask", text.failed ? NULL : kt_buffer_text(&text));
    kt_buffer_free(&text);
    return error;
}

/* Where the CPUs' clocks drift apart, the kernel moves the main buffer to the global one, but no instance. */
static kt_error *set_clock(struct kt_setup *setup)
{
    const char *clock = kt_setup_requested(setup, KT_OPTION_CLOCK), *main_clocks;
    if (!clock && setup->buffer.is_new) {
        KT_TRY(kt_tracefs_value(setup->tracefs, "", "trace_clock", &main_clocks));
        clock = strstr(main_clocks, "[global]") ? "global" : NULL;
    }
    return clock ? kt_setup_set(setup, "trace_clock", clock) : NULL;
}

static kt_error *set_basics(struct kt_setup *setup)
{
    KT_TRY(set_size(setup));
    KT_TRY(set_clock(setup));
    KT_TRY(set_cpus(setup));
    KT_TRY(kt_setup_set_if_present(setup, "buffer_percent", WAKE_PERCENT));
    /* Only events that were overwritten are marked where they went missing. */
    KT_TRY(kt_setup_set(setup, "options/overwrite", "1"));
    KT_TRY(kt_setup_set_if_present(setup, "options/markers", "1"));
    KT_TRY(kt_setup_set_if_present(setup, "options/record-cmd", "1"));
    KT_TRY(kt_setup_set_if_present(setup, "options/userstacktrace", "0"));
    if (!kt_setup_requested(setup, KT_OPTION_STACKS))
        return kt_setup_set_if_present(setup, "options/stacktrace", "0");
    setup->session->records_addresses = true;
    return kt_setup_set(setup, "options/stacktrace", "1");
}

static bool is_ours(const struct kt_setup *setup, const char *folder)
{
    for (size_t i = 0; i < setup->session->buffers.count; i++)
        if (strcmp(setup->session->buffers.items[i].folder, folder) == 0)
            return true;
    return strcmp(setup->buffer.folder, folder) == 0;
}

static kt_error *check_buffer(struct kt_setup *setup, const char *folder, const char *tracers,
                              const char *file)
{
    const char *tracer;
    KT_NEED(folder);
    KT_TRY(kt_tracefs_value_if_any(setup->tracefs, folder, "current_tracer", &tracer));
    if (is_ours(setup, folder) || !kt_has_word(tracers, tracer))
        return NULL;
    return kt_fail(
        KT_SYSTEM,
        "this recording must change %s, which the %s tracer in %s/%s uses too; --force does so until the end",
        file, tracer, setup->tracefs->root, folder);
}

/* For a file that is the whole system's. */
static kt_error *check_nobody_uses(struct kt_setup *setup, const char *tracers, const char *file)
{
    struct kt_listing listing = {0};
    const char *instances = kt_tracefs_text(setup->tracefs, "%s/instances", setup->tracefs->root);
    KT_NEED(instances);
    if (setup->request->forces)
        return NULL;
    KT_TRY(check_buffer(setup, "", tracers, file));
    kt_error *error = kt_is_folder(instances) ? kt_list_folder(instances, &listing) : NULL;
    for (size_t i = 0; !error && i < listing.entries.count; i++)
        error = check_buffer(setup,
                             kt_tracefs_text(setup->tracefs, "instances/%s/", listing.entries.items[i].name),
                             tracers, file);
    kt_listing_free(&listing);
    return error;
}

static const char *tracers_that_use(const char *file)
{
    for (size_t i = 0; i < KT_COUNT(tracer_settings); i++)
        if (strcmp(tracer_settings[i].file, file) == 0)
            return tracer_settings[i].tracers;
    return "";
}

/*
 * A file that the instance lacks, such as tracing_thresh, is the whole system's. Whether an option is shows
 * only once it has been set; a refusal then puts it back at once.
 */
static kt_error *set_anywhere(struct kt_setup *setup, const char *file, const char *value)
{
    const char *before, *after, *tracers = tracers_that_use(file);
    bool is_local = kt_setup_has(setup, file);
    if (!*tracers)
        return kt_session_set(setup->session, is_local ? &setup->buffer : &main_buffer, file, value);
    KT_TRY(kt_tracefs_value_if_any(setup->tracefs, "", file, &before));
    if (strcmp(before, value) != 0 && !kt_span_starts(kt_span_of(file), "options/"))
        KT_TRY(check_nobody_uses(setup, tracers, file));
    KT_TRY(kt_session_set(setup->session, is_local ? &setup->buffer : &main_buffer, file, value));
    KT_TRY(kt_tracefs_value_if_any(setup->tracefs, "", file, &after));
    return *setup->buffer.folder && strcmp(before, after) != 0 ? check_nobody_uses(setup, tracers, file)
                                                               : NULL;
}

static bool is_set_by_user(const struct kt_setup *setup, const char *file)
{
    for (const struct kt_record_option *option = NULL;
         (option = kt_setup_next(setup, KT_OPTION_SETTING, option));)
        if (kt_span_starts(kt_span_of(option->text), file) && option->text[strlen(file)] == '=')
            return true;
    return false;
}

static kt_error *set_default(struct kt_setup *setup, const struct tracer_setting *setting)
{
    bool has_items;
    if (setting->value)
        return is_set_by_user(setup, setting->file) ? NULL
                                                    : set_anywhere(setup, setting->file, setting->value);
    KT_TRY(kt_setup_list_has_items(setup, "", setting->file, &has_items));
    if (has_items)
        KT_TRY(check_nobody_uses(setup, setting->tracers, setting->file));
    return kt_setup_clear_list(setup, "", setting->file, false);
}

static kt_error *set_tracer_defaults(struct kt_setup *setup)
{
    struct kt_buffer text = {0};
    if (kt_setup_traces_functions(setup) && setup->tracefs->is_real)
        kt_error_free(kt_read_whole("/proc/sys/kernel/ftrace_enabled", SIZE_MAX, &text));
    bool is_disabled = kt_span_starts(kt_buffer_since(&text, 0), "0");
    kt_buffer_free(&text);
    if (is_disabled)
        return kt_fail(KT_SYSTEM, "no function can be traced; 'sysctl kernel.ftrace_enabled=1' allows it");
    for (const struct tracer_setting *setting = tracer_settings;
         setting < tracer_settings + KT_COUNT(tracer_settings); setting++)
        if (kt_has_word(setting->tracers, setup->tracer) && kt_tracefs_has(setup->tracefs, "", setting->file))
            KT_TRY(set_default(setup, setting));
    return NULL;
}

static kt_error *apply_setting(struct kt_setup *setup, const char *text)
{
    const char *value = strchr(text, '=');
    if (!value || strstr(text, ".."))
        return kt_fail(KT_BAD_USAGE, "--set takes FILE=VALUE, with a file in tracefs, not '%s'", text);
    const char *file =
        kt_arena_text(&setup->tracefs->arena, (struct kt_span){text, (size_t)(value++ - text)});
    KT_NEED(file);
    if (!kt_setup_has(setup, file) && !kt_tracefs_has(setup->tracefs, "", file))
        return kt_fail(KT_BAD_USAGE, "tracefs has no file '%s'", file);
    if (strcmp(kt_base_name(file), "trigger") == 0) {
        const char *folder = kt_tracefs_text(setup->tracefs, "%s%.*s", setup->buffer.folder,
                                             (int)(kt_base_name(file) - file), file);
        KT_NEED(folder);
        return kt_session_add_trigger(setup->session, &setup->buffer, folder, value);
    }
    if (strcmp(file, "set_graph_notrace") == 0) {
        KT_TRY(check_nobody_uses(setup, tracers_that_use(file), file));
        KT_TRY(kt_setup_clear_list(setup, "", file, true));
        return kt_tracefs_append(setup->tracefs, "", file, value);
    }
    setup->session->records_addresses |= strcmp(file, "options/stacktrace") == 0;
    return set_anywhere(setup, file, value);
}

kt_error *kt_setup_settings(struct kt_setup *setup)
{
    KT_TRY(set_basics(setup));
    KT_TRY(set_tracer_defaults(setup));
    KT_TRY(kt_setup_pids(setup));
    for (const struct kt_record_option *option = NULL;
         (option = kt_setup_next(setup, KT_OPTION_SETTING, option));)
        KT_TRY(apply_setting(setup, option->text));
    return NULL;
}
