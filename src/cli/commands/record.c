#include "cli/hints.h"
#include "cli/recording.h"
#include "record/recorder.h"

enum { USER = KT_RECORD_OPTIONS_END };

struct settings {
    struct kt_recording recording;
    const char *path;
};

static const struct kt_option options[] = {
    {'o', "output", "FILE",
     "trace.dat by default; an earlier one becomes FILE.old. To - or a pipe or device it writes a journal as it goes"},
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
    return handle_recording_option(invocation, option, argument);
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
    .options = {options, kt_recording_options, kt_record_command_options},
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
    .check = check_recording,
    .run = run,
    .clean_up = end_recording,
};
