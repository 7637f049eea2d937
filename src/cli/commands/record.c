#include "cli/recording.h"
#include "record/recorder.h"

struct settings {
    struct recording recording;
    const char *path;
};

static const struct kt_option options[] = {
    {'o', "output", "FILE",
     "trace.dat by default; an earlier one becomes FILE.old. To - or a pipe or device it writes a journal as it goes"},
    {'F', NULL, NULL, "only the command's events; with -c, its children's too"},
    {0},
};

static kt_error *handle_option(struct invocation *invocation, int option, const char *argument)
{
    if (option == 'o')
        ((struct settings *)invocation->settings)->path = argument;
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
    .options = {options, recording_options, trigger_options},
    .examples = "kestrace record --preset stall --duration 10s\n"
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
