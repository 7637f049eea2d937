#include "cli/recording.h"

#include "base/text/amounts.h"

#include <signal.h>
#include <stdio.h>
#include <sys/eventfd.h>
#include <sys/resource.h>

#define LONGEST_TIME ((int64_t)36500 * 86400 * KT_NS_PER_SECOND)

const struct kt_option recording_options[] = {
    KT_OPTION_HEADING("What to record:"),
    {'e', "event", "EVENT", "name, system:name, system, a glob or comma list of these, or all"},
    {'f', NULL, "FILTER", "the kernel's filter for the -e or --probe before it: 'prev_pid == 1'"},
    {'v', NULL, NULL, "leave out the events of each -e after it"},
    {'i', NULL, NULL, "skip events that this kernel lacks"},
    {PRESET, "preset", "NAME",
     "sched, latency, io, stacks or stall: what those analyses need; stall is for 'explain'"},
    {PROBE, "probe", "PROBE", "a kprobe or uprobe: '[p:NAME|r:NAME] FUNCTION|FILE:FUNCTION [ARGUMENTS]'"},
    {'p', NULL, "TRACER", "such as function_graph, timerlat or wakeup_rt; see 'kestrace list'"},
    {'l', NULL, "FUNCTION", "trace only these functions (a glob)"},
    {'n', NULL, "FUNCTION", "leave these out"},
    {'g', NULL, "FUNCTION", "graph these functions and all that they call"},
    {FUNC_STACK, "func-stack", NULL, "a kernel stack after each function of -l"},
    {GRAPH_DEPTH, "max-graph-depth", "N", "graph no deeper than this"},
    {'P', NULL, "PID", "only these tasks"},
    {'c', NULL, NULL, "their new children too; without -P, only the command and its children"},
    {'T', NULL, NULL, "a kernel stack after each event"},
    {'M', NULL, "MASK", "only these CPUs, in hex; -1 is all"},
    {NO_FILTER, "no-filter", NULL, "keep the recorder's own system calls and functions"},
    {'C', NULL, "CLOCK", "such as mono, boot or tai"},
    {'b', NULL, "KB", "the size of each CPU's buffer"},
    {PAGE_SIZE_OPTION, "subbuf-size", "KB", "the size of its pages, which limits that of an event"},
    {'B', NULL, "NAME", "the options after it are for this instance; 'top' is the main buffer"},
    {'O', NULL, "OPTION", "set one of tracefs's options meanwhile; noOPTION clears it"},
    {SET, "set", "FILE=VALUE", "set a file of tracefs meanwhile, such as tracing_thresh=1"},
    {FORCE, "force", NULL,
     "take over a buffer that somebody is using, or replace a file that is no recording"},
    {DURATION, "duration", "T", "end after this long: 10s, 5m, 250ms"},
    {'q', "quiet", NULL, "tell only of what goes wrong"},
    {0},
};

const struct kt_option trigger_options[] = {
    {'R', NULL, "TRIGGER", "the kernel's trigger for the -e or --probe before it, such as stacktrace"},
    {0},
};

static struct kt_control the_control;

kt_error *parse_span_of_time(const char *option, const char *text, bool may_be_zero, int64_t *time)
{
    if (kt_parse_duration(text, time) && *time >= !may_be_zero && *time <= LONGEST_TIME)
        return NULL;
    return kt_fail(KT_BAD_USAGE, "%s takes a length of time, such as 500us, 1.5s, 10m or 2h, not '%s'",
                   option, text);
}

static kt_error *check_pids(const char *text)
{
    struct kt_span rest = kt_span_of(text);
    do {
        struct kt_span item = kt_span_cut(&rest, ',');
        uint64_t pid;
        if (!kt_span_parse_digits(&item, 10, &pid) || item.size || pid > INT32_MAX)
            return kt_fail(KT_BAD_USAGE, "-P takes pids, with commas between them, not '%s'", text);
    } while (rest.size);
    return NULL;
}

static kt_error *check_value(int option, const char *text)
{
    uint64_t size;
    if (!text)
        return NULL;
    if (!*text)
        return kt_fail(KT_BAD_USAGE, "an option's value is empty");
    const char *mask = text + (kt_span_starts(kt_span_of(text), "0x") ? 2 : 0);
    if (option == 'M' && strcmp(text, "-1") != 0 && mask[strspn(mask, "0123456789abcdefABCDEF,")])
        return kt_fail(KT_BAD_USAGE, "-M takes a mask of CPUs in hex, not '%s'", text);
    if (option == 'b' || option == PAGE_SIZE_OPTION)
        return parse_count(option == 'b' ? "-b" : "--subbuf-size", text, 1, (uint64_t)1 << 32, &size);
    if (option == GRAPH_DEPTH)
        return parse_count("--max-graph-depth", text, 0, INT32_MAX, &size);
    return option == 'P' ? check_pids(text) : NULL;
}

/* As in trace_options: NAME or noNAME. */
static const char *setting_for_option(struct kt_arena *texts, const char *text)
{
    bool clears = kt_span_starts(kt_span_of(text), "no");
    return strchr(text, '=') ? kt_arena_format(texts, "options/%s", text)
                             : kt_arena_format(texts, "options/%s=%d", text + (clears ? 2 : 0), !clears);
}

/* Several of trace-cmd's flags are each a --set. */
static kt_error *add_setting(struct recording *recording, int option, const char *argument)
{
    const char *text = argument;
    if (option == SET && kt_span_starts(kt_span_of(argument), "trace_options="))
        text = setting_for_option(&recording->texts, strchr(argument, '=') + 1);
    else if (option == 'O')
        text = setting_for_option(&recording->texts, argument);
    else if (option == GRAPH_DEPTH)
        text = kt_arena_format(&recording->texts, "max_graph_depth=%s", argument);
    else if (option == FUNC_STACK)
        text = "options/func_stack_trace=1";
    KT_NEED(text);
    return kt_request_add(&recording->request, KT_OPTION_SETTING, text);
}

kt_error *handle_recording_option(struct invocation *invocation, int option, const char *argument)
{
    static const struct {
        int option;
        enum kt_record_option_kind kind;
    } options[] = {{'e', KT_OPTION_EVENTS},      {'f', KT_OPTION_FILTER},
                   {'p', KT_OPTION_TRACER},      {'l', KT_OPTION_FUNCTIONS},
                   {'g', KT_OPTION_GRAPH_ROOTS}, {'n', KT_OPTION_NOT_FUNCTIONS},
                   {'P', KT_OPTION_PIDS},        {'b', KT_OPTION_SIZE},
                   {'B', KT_OPTION_INSTANCE},    {'C', KT_OPTION_CLOCK},
                   {'M', KT_OPTION_CPU_MASK},    {'T', KT_OPTION_STACKS},
                   {PROBE, KT_OPTION_PROBE},     {PRESET, KT_OPTION_PRESET},
                   {'R', KT_OPTION_TRIGGER},     {PAGE_SIZE_OPTION, KT_OPTION_PAGE_SIZE}};
    struct recording *recording = invocation->settings;
    struct kt_request *request = &recording->request;
    KT_TRY(check_value(option, argument));
    recording->inverts = option == 'v' || (recording->inverts && option != 'B');
    request->only_program |= option == 'F';
    request->with_children |= option == 'c';
    request->forces |= option == FORCE;
    request->ignores_missing |= option == 'i';
    request->keeps_own_events |= option == NO_FILTER;
    the_control.is_quiet |= option == 'q';
    recording->asks_for_function_stacks |= option == FUNC_STACK;
    if (option == SET || option == 'O' || option == GRAPH_DEPTH || option == FUNC_STACK)
        return add_setting(recording, option, argument);
    if (option == 'e' && recording->inverts)
        return kt_request_add(request, KT_OPTION_NOT_EVENTS, argument);
    for (size_t i = 0; i < KT_COUNT(options); i++)
        if (options[i].option == option)
            return kt_request_add(request, options[i].kind, argument ? argument : "");
    return option == DURATION ? parse_span_of_time("--duration", argument, false, &request->duration) : NULL;
}

kt_error *check_recording(struct invocation *invocation)
{
    struct kt_request *request = &((struct recording *)invocation->settings)->request;
    bool has_pids = false, has_functions = false;
    for (size_t i = 0; i < request->options.count; i++) {
        has_pids |= request->options.items[i].kind == KT_OPTION_PIDS;
        has_functions |= request->options.items[i].kind == KT_OPTION_FUNCTIONS;
    }
    if (((struct recording *)invocation->settings)->asks_for_function_stacks && !has_functions)
        return kt_fail(KT_BAD_USAGE,
                       "--func-stack needs -l: a stack for every function would bring the machine to a halt");
    /* With no pids to follow, -c can only mean the command's. */
    request->only_program |= request->with_children && !has_pids;
    if (request->only_program && !invocation->inputs.count)
        return kt_fail(KT_BAD_USAGE, request->with_children && !has_pids ? "-c needs -P or a command"
                                                                         : "-F needs a command");
    kt_request_settle(request);
    return NULL;
}

static kt_error *record_events_of(struct recording *recording, const char *filter)
{
    size_t size = strcspn(filter, "=<>!&~\"'(");
    const char *colon = memrchr(filter, ':', size);
    if (filter[size] || (colon && kt_is_space(colon[1])))
        size = colon ? (size_t)(colon - filter) : 0;
    struct kt_span events = kt_span_trim((struct kt_span){filter, size});
    /* What is no plain name is left to choose among the events recorded. */
    if (!events.size || strcspn(events.data, "*?[.\\") < events.size)
        return NULL;
    const char *text = kt_arena_text(&recording->texts, events);
    KT_NEED(text);
    return kt_request_add(&recording->request, KT_OPTION_EVENTS, text);
}

kt_error *record_events_of_filters(struct invocation *invocation)
{
    for (size_t i = 0; i < invocation->filters.count; i++)
        if (invocation->filters.items[i].kind == KT_FILTER_EXPRESSION)
            KT_TRY(record_events_of(invocation->settings, invocation->filters.items[i].text));
    return NULL;
}

static void handle_signal(int number)
{
    if (number == SIGUSR1)
        the_control.saves = true;
    else if (number != SIGCHLD && number != SIGPIPE && number != SIGXFSZ)
        the_control.stops = true;
    kt_wake(the_control.wake_fd);
}

/* Under nohup a hang-up stays ignored. */
static void install_signal_handlers(void)
{
    static const int numbers[] = {SIGINT, SIGTERM, SIGHUP, SIGQUIT, SIGUSR1, SIGCHLD, SIGPIPE, SIGXFSZ};
    struct sigaction action = {.sa_handler = handle_signal, .sa_flags = SA_RESTART | SA_NOCLDSTOP}, before;
    for (size_t i = 0; i < KT_COUNT(numbers); i++)
        if (numbers[i] != SIGHUP || (sigaction(SIGHUP, NULL, &before) == 0 && before.sa_handler != SIG_IGN))
            sigaction(numbers[i], &action, NULL);
}

static void tell(const char *line, void *data)
{
    (void)data;
    fprintf(stderr, "kestrace: %s\n", line);
}

static kt_error *hold_program(struct invocation *invocation, bool hides_output)
{
    struct recording *recording = invocation->settings;
    char **argv = KT_NEW(&recording->texts, char *, invocation->inputs.count + 1);
    KT_NEED(argv);
    for (size_t i = 0; i < invocation->inputs.count; i++)
        argv[i] = (char *)invocation->inputs.items[i].path;
    recording->request.program = &recording->program;
    return fork_program(&recording->program, argv, hides_output);
}

kt_error *begin_recording(struct invocation *invocation, bool hides_output, struct kt_control **control)
{
    struct rlimit files;
    if (invocation->inputs.count)
        KT_TRY(hold_program(invocation, hides_output));
    the_control.tell = tell;
    if ((the_control.wake_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK)) < 0)
        return kt_fail_errno("cannot begin");
    install_signal_handlers();
    /* Each CPU of each buffer takes two. */
    if (getrlimit(RLIMIT_NOFILE, &files) == 0)
        setrlimit(RLIMIT_NOFILE, &(struct rlimit){files.rlim_max, files.rlim_max});
    *control = &the_control;
    return NULL;
}

void end_recording(struct invocation *invocation)
{
    struct recording *recording = invocation->settings;
    kt_program_stop(&recording->program);
    free(recording->request.options.items);
    kt_arena_free(&recording->texts);
}
