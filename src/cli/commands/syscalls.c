#include "analysis/reports/syscalls.h"
#include "cli/answer.h"

static const char help[] =
    "Counts system calls and their errors, and times them from entry to exit, sleep included.\n\n"
    "      --by-task        a row for each call of each task\n"
    "      --histogram      also the distribution of each row's durations\n"
    "      --arch NAME      as uname -m gives it: names the numbers, where the trace does not say\n" ANSWER_HELP
    "\n"
    "Examples:\n"
    "  kestrace syscalls trace.dat --comm 'postgres*'\n"
    "  kestrace syscalls trace.dat --by-task --sort max --rows 10\n"
    "  kestrace syscalls trace.txt --arch aarch64 --table errors --csv\n";

static const struct option options[] = {
    {"by-task", no_argument, NULL, FIRST_SETTING},
    {"histogram", no_argument, NULL, FIRST_SETTING + 1},
    {"arch", required_argument, NULL, FIRST_SETTING + 2},
    ANSWER_OPTIONS,
    {0},
};

static kt_error *run(struct invocation *invocation)
{
    return run_analysis(invocation, &kt_syscalls_analysis);
}

const struct command syscalls_command = {
    .name = "syscalls",
    .summary = "count and time system calls, and list their errors",
    .help = help,
    .run = run,
    ANALYSIS_COMMAND(options),
};
