#include "cli/hints.h"
#include "cli/recording.h"
#include "record/recorder.h"

/* Just under 1000 a second, so that the samples do not keep step with the timer tick or a periodic task. */
#define SAMPLE_PERIOD 1003009
#define SHORTEST_SAMPLE_PERIOD 100000

enum { USER_STACKS = FIRST_UNSHARED_OPTION, SAMPLE_EVERY, USER };

struct settings {
    struct recording recording;
    const char *path, *sample_period;
    bool takes_user_stacks;
};

static const struct kt_option options[] = {
    {'o', "output", "FILE",
     "trace.dat by default; an earlier one becomes FILE.old. To - or a pipe or device it writes a journal as it goes"},
    {'F', NULL, NULL, "only the command's events; with -c, its children's too"},
    {USER_STACKS, "user-stacks", NULL,
     "the programs' own stacks at switches and wake-ups, and samples of running tasks, with names"},
    {SAMPLE_EVERY, "sample-every", "T",
     "with that: the time between samples, about 1ms by default; 0 for none"},
    /* trace-cmd's, which would otherwise pass for a short form of --user-stacks. */
    {USER, "user", NULL, NULL},
    {0},
};

static kt_error *handle_option(struct invocation *invocation, int option, const char *argument)
{
    struct settings *settings = invocation->settings;
    if (option == USER)
        return kt_fail(KT_BAD_USAGE, "no option '--user'; %s", advice_on_option("record", "--user"));
    settings->path = option == 'o' ? argument : settings->path;
    settings->sample_period = option == SAMPLE_EVERY ? argument : settings->sample_period;
    settings->takes_user_stacks |= option == USER_STACKS;
    return handle_recording_option(invocation, option, argument);
}

static kt_error *check(struct invocation *invocation)
{
    struct settings *settings = invocation->settings;
    int64_t period = SAMPLE_PERIOD;
    KT_TRY(check_recording(invocation));
    if (!settings->takes_user_stacks)
        return settings->sample_period ? kt_fail(KT_BAD_USAGE, "--sample-every needs --user-stacks") : NULL;
    if (settings->sample_period)
        KT_TRY(parse_span_of_time("--sample-every", settings->sample_period, true, &period));
    if (period && period < SHORTEST_SAMPLE_PERIOD)
        return kt_fail(KT_BAD_USAGE, "--sample-every takes 100us or more, or 0 for no samples, not '%s'",
                       settings->sample_period);
    return kt_request_user_stacks(&settings->recording.request, period);
}

static kt_error *run(struct invocation *invocation)
{
    struct settings *settings = invocation->settings;
    const char *path = settings->path ? settings->path : "trace.dat";
    struct kt_control *control;
    KT_TRY(begin_recording(invocation, strcmp(path, "-") == 0, &control));
    return kt_record(&settings->recording.request, path, control);
}

const struct command record_command = {
    .name = "record",
    .summary = "record the running kernel to a trace.dat or a stream",
    .about = "Records the running kernel until the command ends, the time is up, or Ctrl-C. With nothing "
             "chosen, it records markers.",
    .options = {options, recording_options, trigger_options},
    .examples = "kestrace record --preset stall --duration 10s\n"
                "kestrace record --preset stall --user-stacks -- ./server\n"
                "kestrace record --preset latency -- cyclictest -l 5000\n"
                "kestrace record -e sched_switch -f 'prev_state == 2' -T --duration 10s\n"
                "kestrace record -g vfs_read -F -- cat /etc/hostname\n"
                "kestrace record --probe 'p:open do_sys_openat2 path=+0($arg2):ustring'\n"
                "ssh target kestrace record -e irq --duration 1m -o - > irq.journal\n",
    .operands = "[-- COMMAND]",
    .opening = OPENS_NOTHING,
    .runs_program = true,
    .settings_size = sizeof(struct settings),
    .handle_option = handle_option,
    .check = check,
    .run = run,
    .clean_up = end_recording,
};
