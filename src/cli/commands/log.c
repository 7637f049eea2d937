#include "base/text/amounts.h"
#include "cli/recording.h"
#include "record/log/logger.h"

#include <errno.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#define DEFAULT_BUDGET (1024 * (uint64_t)KT_MIB)
#define DEFAULT_SEGMENT_SIZE (64 * KT_MIB)
#define DEFAULT_MEMORY (64 * KT_MIB)
#define LEAST_SIZE (4 * KT_KIB)
#define SECOND ((int64_t)KT_NS_PER_SECOND)

/* From FLIGHT on, each makes it a flight recorder. */
enum {
    BUDGET = KT_RECORD_OPTIONS_END,
    SEGMENT_SIZE,
    SEGMENT_AGE,
    PID,
    COMM,
    FLIGHT,
    TRIGGER,
    LATENCY,
    SPAN,
    COMMAND,
    BEFORE,
    AFTER,
    MEMORY
};

struct settings {
    struct kt_recording recording;
    struct kt_logging logging;
    bool has_before, has_after, has_trigger;
    const char *command;      /* for each save */
    KT_VECTOR(pid_t) running; /* those commands */
    const struct kt_control *control;
};

static const struct kt_option options[] = {
    {'o', "output", "FOLDER", "the folder of segments"},
    {BUDGET, "budget", "SIZE", "the most that the segments take; the oldest go (1G)"},
    {SEGMENT_SIZE, "segment-size", "SIZE", "a segment ends at this size (64M, or an eighth of the budget)"},
    {SEGMENT_AGE, "segment-age", "T", "or at this age (1h)"},
    {'F', NULL, NULL, "only the command's events; with -c, its children's too"},
    KT_OPTION_HEADING("As a flight recorder it keeps the recent past in memory, and saves it on SIGUSR1 or a "
                      "trigger:"),
    {FLIGHT, "flight", NULL, "be one; each of these options implies it"},
    {TRIGGER, "trigger", "FILTER", "'events: expression', as for report -F; those events are recorded too"},
    {LATENCY, "trigger-latency", "T", "when a task waits longer than this for a CPU"},
    {SPAN, "trigger-span", "GLOB>T", "when a marker's span with such a name takes longer: 'frame*>20ms'"},
    {COMMAND, "trigger-command", "COMMAND",
     "run this in a shell after each save, with $KESTRACE_TRACE and $KESTRACE_CAUSE"},
    {PID, "pid", "LIST", "the tasks that the triggers watch"},
    {COMM, "comm", "GLOB", "the same, by name"},
    {BEFORE, "before", "T", "how much to save before a trigger (10s)"},
    {AFTER, "after", "T", "and after it (1s)"},
    {MEMORY, "memory", "SIZE", "the most that the past takes, compressed (64M)"},
    {0},
};

static kt_error *parse_size(const char *option, const char *text, uint64_t *size)
{
    if (kt_parse_size(text, size) && *size >= LEAST_SIZE)
        return NULL;
    return kt_fail(KT_BAD_USAGE, "%s takes a size of at least 4K, such as 500M or 2G, not '%s'", option,
                   text);
}

static kt_error *add_span_limit(struct kt_trigger_setup *trigger, const char *text)
{
    const char *sign = strrchr(text, '>');
    struct kt_span_limit limit = {kt_span_trim((struct kt_span){text, sign ? (size_t)(sign - text) : 0}), 0};
    if (!limit.glob.size)
        return kt_fail(KT_BAD_USAGE,
                       "--trigger-span takes a name and a limit, in quotes, such as 'frame*>20ms', not '%s'",
                       text);
    KT_TRY(kt_parse_span_of_time("--trigger-span", sign + 1 + strspn(sign + 1, " "), true, &limit.longest));
    KT_NEED(KT_PUSH(&trigger->spans, limit));
    return NULL;
}

static kt_error *handle_option(struct invocation *invocation, int option, const char *argument)
{
    struct settings *settings = invocation->settings;
    struct kt_logging *logging = &settings->logging;
    logging->folder = option == 'o' ? argument : logging->folder;
    logging->is_flight_recorder |= option >= FLIGHT;
    settings->has_trigger |= option == TRIGGER || option == LATENCY || option == SPAN;
    settings->has_before |= option == BEFORE;
    settings->has_after |= option == AFTER;
    switch (option) {
    case BUDGET:
        return parse_size("--budget", argument, &logging->budget);
    case SEGMENT_SIZE:
        return parse_size("--segment-size", argument, &logging->segment_size);
    case MEMORY:
        return parse_size("--memory", argument, &logging->memory);
    case SEGMENT_AGE:
        return kt_parse_span_of_time("--segment-age", argument, false, &logging->segment_age);
    case LATENCY:
        return kt_parse_span_of_time("--trigger-latency", argument, false, &logging->trigger.latency);
    case SPAN:
        return add_span_limit(&logging->trigger, argument);
    case COMMAND:
        settings->command = argument;
        return NULL;
    case BEFORE:
        return kt_parse_span_of_time("--before", argument, true, &logging->before);
    case AFTER:
        return kt_parse_span_of_time("--after", argument, true, &logging->after);
    case TRIGGER:
        return add_filter(invocation, KT_FILTER_EXPRESSION, argument);
    case PID:
    case COMM:
        return add_filter(invocation, option == PID ? KT_FILTER_PID : KT_FILTER_COMM, argument);
    default:
        return handle_recording_option(invocation, option, argument);
    }
}

static kt_error *check(struct invocation *invocation)
{
    struct settings *settings = invocation->settings;
    struct kt_logging *logging = &settings->logging;
    if (!logging->folder || strcmp(logging->folder, "-") == 0)
        return kt_fail(KT_BAD_USAGE, "log needs a folder: -o FOLDER");
    if (invocation->filters.count && !settings->has_trigger)
        return kt_fail(KT_BAD_USAGE,
                       "--pid and --comm choose the tasks of a trigger; -P chooses those that are recorded");
    if (!logging->budget)
        logging->budget = KT_MAX(DEFAULT_BUDGET, KT_MIN(logging->segment_size, UINT64_MAX / 4) * 4);
    if (!logging->segment_size)
        logging->segment_size = KT_MIN(DEFAULT_SEGMENT_SIZE, logging->budget / 8);
    if (logging->segment_size > logging->budget / 3)
        return kt_fail(
            KT_BAD_USAGE,
            "--budget must hold three segments: the open one, and one in both forms while it is sealed");
    logging->segment_age = logging->segment_age ? logging->segment_age : 3600 * SECOND;
    logging->memory = logging->memory ? logging->memory : DEFAULT_MEMORY;
    logging->before = settings->has_before ? logging->before : 10 * SECOND;
    logging->after = settings->has_after ? logging->after : SECOND;
    logging->trigger.filters = invocation->filters.items;
    logging->trigger.filter_count = invocation->filters.count;
    return check_recording(invocation);
}

static void reap_commands(struct settings *settings, bool waits)
{
    size_t kept = 0;
    for (size_t i = 0; i < settings->running.count; i++) {
        int status = 0;
        if (waitpid(settings->running.items[i], &status, waits ? 0 : WNOHANG) == 0)
            settings->running.items[kept++] = settings->running.items[i];
        else if (WIFSIGNALED(status))
            kt_tell(settings->control, "warning: the trigger's command was ended by signal %d",
                    WTERMSIG(status));
        else if (WEXITSTATUS(status))
            kt_tell(settings->control, "warning: the trigger's command exited with status %d",
                    WEXITSTATUS(status));
    }
    settings->running.count = kept;
}

/* The cause holds text from the trace, so it goes by the environment and never into the shell's text. */
static bool set_variables(const char *path, const char *cause)
{
    /* Nobody is there to quit a pager, and the logger waits for the command before it ends. */
    return setenv("KESTRACE_TRACE", path, 1) == 0 && setenv("KESTRACE_CAUSE", cause, 1) == 0 &&
           setenv("KESTRACE_PAGER", "", 1) == 0;
}

static kt_error *start_command(struct settings *settings, const char *path, const char *cause)
{
    pid_t pid;
    KT_NEED(KT_RESERVE(&settings->running, settings->running.count + 1));
    KT_NEED(set_variables(path, cause));
    if ((errno = posix_spawn(&pid, "/bin/sh", NULL, NULL,
                             (char *[]){"sh", "-c", (char *)settings->command, NULL}, environ)))
        return kt_fail_errno("cannot run the trigger's command");
    settings->running.items[settings->running.count++] = pid;
    return NULL;
}

static void handle_save(const char *path, const char *cause, void *data)
{
    struct settings *settings = data;
    reap_commands(settings, false);
    kt_tell_warning(settings->control, start_command(settings, path, cause));
}

static kt_error *run(struct invocation *invocation)
{
    struct settings *settings = invocation->settings;
    struct kt_control *control;
    KT_TRY(record_events_of_filters(invocation));
    if (settings->logging.trigger.latency)
        KT_TRY(kt_request_add(&settings->recording.request, KT_OPTION_EVENTS, KT_LATENCY_EVENTS));
    KT_TRY(begin_recording(invocation, false, &control));
    /* Adding a variable is not safe once there are other threads. */
    KT_NEED(set_variables("", ""));
    settings->control = control;
    settings->logging.listener = (struct kt_save_listener){settings->command ? handle_save : NULL, settings};
    kt_error *error = kt_log(&settings->recording.request, &settings->logging, control);
    reap_commands(settings, true);
    return error;
}

static void clean_up(struct invocation *invocation)
{
    struct settings *settings = invocation->settings;
    free(settings->running.items);
    free(settings->logging.trigger.spans.items);
    end_recording(invocation);
}

const struct command log_command = {
    .name = "log",
    .summary = "log the running kernel for days, or be its flight recorder",
    .about = "Logs the running kernel to a folder of compressed segments, until it is stopped. Every "
             "command reads the folder as one trace, also meanwhile and after a crash. SIGUSR1 ends the "
             "open segment.",
    .options = {options, kt_recording_options, kt_trigger_options},
    .examples = "kestrace log -o /var/log/kestrace --preset sched --budget 4G\n"
                "kestrace log -o stalls --preset latency --trigger-latency 500us --comm cyclictest\n"
                "kestrace log -o slow --preset stall --trigger-span 'frame*>20ms'\n"
                "kestrace log -o errors --preset io --trigger 'block_rq_complete: error != 0' --before 30s\n",
    .operands = "-o FOLDER [-- COMMAND]",
    .opening = OPENS_NOTHING,
    .runs_program = true,
    .settings_size = sizeof(struct settings),
    .handle_option = handle_option,
    .check = check,
    .run = run,
    .clean_up = clean_up,
};
