#include "api/record_options.h"

#include "base/text/amounts.h"

/* Just under 1000 a second, so that the samples do not keep step with the timer tick or a periodic task. */
#define SAMPLE_PERIOD 1003009
#define SHORTEST_SAMPLE_PERIOD 100000
#define LONGEST_TIME ((int64_t)36500 * 86400 * KT_NS_PER_SECOND)

const struct kt_option kt_recording_options[] = {
    KT_OPTION_HEADING("What to record:"),
    {'e', "event", "EVENT", "name, system:name, system, a glob or comma list of these, or all"},
    {'f', NULL, "FILTER", "the kernel's filter for the -e or --probe before it: 'prev_pid == 1'"},
    {'v', NULL, NULL, "leave out the events of each -e after it"},
    {'i', NULL, NULL, "skip events that this kernel lacks"},
    {KT_RECORD_PRESET, "preset", "NAME",
     "sched, latency, io, stacks or stall: what those analyses need; stall is for 'explain'"},
    {KT_RECORD_PROBE, "probe", "PROBE",
     "a kprobe or uprobe: '[p:NAME|r:NAME] FUNCTION|FILE:FUNCTION [ARGUMENTS]'"},
    {'p', NULL, "TRACER", "such as function_graph, timerlat or wakeup_rt; see 'kestrace list'"},
    {'l', NULL, "FUNCTION", "trace only these functions (a glob)"},
    {'n', NULL, "FUNCTION", "leave these out"},
    {'g', NULL, "FUNCTION", "graph these functions and all that they call"},
    {KT_RECORD_FUNC_STACK, "func-stack", NULL, "a kernel stack after each function of -l"},
    {KT_RECORD_GRAPH_DEPTH, "max-graph-depth", "N", "graph no deeper than this"},
    {'P', NULL, "PID", "only these tasks"},
    {'c', NULL, NULL, "their new children too; without -P, only the command and its children"},
    {'T', NULL, NULL, "a kernel stack after each event"},
    {'M', NULL, "MASK", "only these CPUs, in hex; -1 is all"},
    {KT_RECORD_NO_FILTER, "no-filter", NULL, "keep the recorder's own system calls and functions"},
    {'C', NULL, "CLOCK", "such as mono, boot or tai"},
    {'b', NULL, "KB", "the size of each CPU's buffer"},
    {KT_RECORD_PAGE_SIZE, "subbuf-size", "KB", "the size of its pages, which limits that of an event"},
    {'B', NULL, "NAME", "the options after it are for this instance; 'top' is the main buffer"},
    {'O', NULL, "OPTION", "set one of tracefs's options meanwhile; noOPTION clears it"},
    {KT_RECORD_SET, "set", "FILE=VALUE", "set a file of tracefs meanwhile, such as tracing_thresh=1"},
    {KT_RECORD_FORCE, "force", NULL,
     "take over a buffer that somebody is using, or replace a file that is no recording"},
    {KT_RECORD_DURATION, "duration", "T", "end after this long: 10s, 5m, 250ms"},
    {'q', "quiet", NULL, "tell only of what goes wrong"},
    {0},
};

#define TRIGGER_OPTION                                                                                   \
    {                                                                                                    \
        'R', NULL, "TRIGGER", "the kernel's trigger for the -e or --probe before it, such as stacktrace" \
    }

const struct kt_option kt_trigger_options[] = {
    TRIGGER_OPTION,
    {0},
};

const struct kt_option kt_record_command_options[] = {
    TRIGGER_OPTION,
    {'F', NULL, NULL, "only the command's events; with -c, its children's too"},
    {KT_RECORD_USER_STACKS, "user-stacks", NULL,
     "the programs' own stacks at switches and wake-ups, and samples of running tasks, with names"},
    {KT_RECORD_SAMPLE_EVERY, "sample-every", "T",
     "with that: the time between samples, about 1ms by default; 0 for none"},
    {0},
};

kt_error *kt_parse_span_of_time(const char *option, const char *text, bool may_be_zero, int64_t *time)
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
    if (option == 'b' || option == KT_RECORD_PAGE_SIZE)
        return kt_parse_count(option == 'b' ? "-b" : "--subbuf-size", text, 1, (uint64_t)1 << 32, &size);
    if (option == KT_RECORD_GRAPH_DEPTH)
        return kt_parse_count("--max-graph-depth", text, 0, INT32_MAX, &size);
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
static kt_error *add_setting(struct kt_recording *recording, int option, const char *argument)
{
    const char *text = argument;
    if (option == KT_RECORD_SET && kt_span_starts(kt_span_of(argument), "trace_options="))
        text = setting_for_option(&recording->texts, strchr(argument, '=') + 1);
    else if (option == 'O')
        text = setting_for_option(&recording->texts, argument);
    else if (option == KT_RECORD_GRAPH_DEPTH)
        text = kt_arena_format(&recording->texts, "max_graph_depth=%s", argument);
    else if (option == KT_RECORD_FUNC_STACK)
        text = "options/func_stack_trace=1";
    KT_NEED(text);
    return kt_request_add(&recording->request, KT_OPTION_SETTING, text);
}

kt_error *kt_recording_add_option(struct kt_recording *recording, int option, const char *argument)
{
    static const struct {
        int option;
        enum kt_record_option_kind kind;
    } options[] = {{'e', KT_OPTION_EVENTS},
                   {'f', KT_OPTION_FILTER},
                   {'p', KT_OPTION_TRACER},
                   {'l', KT_OPTION_FUNCTIONS},
                   {'g', KT_OPTION_GRAPH_ROOTS},
                   {'n', KT_OPTION_NOT_FUNCTIONS},
                   {'P', KT_OPTION_PIDS},
                   {'b', KT_OPTION_SIZE},
                   {'B', KT_OPTION_INSTANCE},
                   {'C', KT_OPTION_CLOCK},
                   {'M', KT_OPTION_CPU_MASK},
                   {'T', KT_OPTION_STACKS},
                   {KT_RECORD_PROBE, KT_OPTION_PROBE},
                   {KT_RECORD_PRESET, KT_OPTION_PRESET},
                   {'R', KT_OPTION_TRIGGER},
                   {KT_RECORD_PAGE_SIZE, KT_OPTION_PAGE_SIZE}};
    struct kt_request *request = &recording->request;
    KT_TRY(check_value(option, argument));
    recording->inverts = option == 'v' || (recording->inverts && option != 'B');
    request->only_program |= option == 'F';
    request->with_children |= option == 'c';
    request->forces |= option == KT_RECORD_FORCE;
    request->ignores_missing |= option == 'i';
    request->keeps_own_events |= option == KT_RECORD_NO_FILTER;
    recording->is_quiet |= option == 'q';
    recording->takes_user_stacks |= option == KT_RECORD_USER_STACKS;
    recording->sample_period = option == KT_RECORD_SAMPLE_EVERY ? argument : recording->sample_period;
    recording->asks_for_function_stacks |= option == KT_RECORD_FUNC_STACK;
    if (option == KT_RECORD_SET || option == 'O' || option == KT_RECORD_GRAPH_DEPTH ||
        option == KT_RECORD_FUNC_STACK)
        return add_setting(recording, option, argument);
    if (option == 'e' && recording->inverts)
        return kt_request_add(request, KT_OPTION_NOT_EVENTS, argument);
    for (size_t i = 0; i < KT_COUNT(options); i++)
        if (options[i].option == option)
            return kt_request_add(request, options[i].kind, argument ? argument : "");
    return option == KT_RECORD_DURATION
               ? kt_parse_span_of_time("--duration", argument, false, &request->duration)
               : NULL;
}

static kt_error *settle_user_stacks(struct kt_recording *recording)
{
    int64_t period = SAMPLE_PERIOD;
    if (!recording->takes_user_stacks)
        return recording->sample_period ? kt_fail(KT_BAD_USAGE, "--sample-every needs --user-stacks") : NULL;
    if (recording->sample_period)
        KT_TRY(kt_parse_span_of_time("--sample-every", recording->sample_period, true, &period));
    if (period && period < SHORTEST_SAMPLE_PERIOD)
        return kt_fail(KT_BAD_USAGE, "--sample-every takes 100us or more, or 0 for no samples, not '%s'",
                       recording->sample_period);
    return kt_request_user_stacks(&recording->request, period);
}

kt_error *kt_recording_check(struct kt_recording *recording, bool has_command)
{
    struct kt_request *request = &recording->request;
    bool has_pids = false, has_functions = false;
    for (size_t i = 0; i < request->options.count; i++) {
        has_pids |= request->options.items[i].kind == KT_OPTION_PIDS;
        has_functions |= request->options.items[i].kind == KT_OPTION_FUNCTIONS;
    }
    if (recording->asks_for_function_stacks && !has_functions)
        return kt_fail(KT_BAD_USAGE,
                       "--func-stack needs -l: a stack for every function would bring the machine to a halt");
    /* With no pids to follow, -c can only mean the command's. */
    request->only_program |= request->with_children && !has_pids;
    if (request->only_program && !has_command)
        return kt_fail(KT_BAD_USAGE, request->with_children && !has_pids ? "-c needs -P or a command"
                                                                         : "-F needs a command");
    kt_request_settle(request);
    return settle_user_stacks(recording);
}

void kt_recording_free(struct kt_recording *recording)
{
    kt_program_stop(&recording->program);
    free(recording->request.options.items);
    kt_arena_free(&recording->texts);
}
