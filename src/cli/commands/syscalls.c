#include "analysis/reports/reports.h"
#include "cli/answer.h"

const struct command syscalls_command = {
    .name = "syscalls",
    .summary = "count and time system calls, and list their errors",
    .about = "Counts system calls and their errors, and times them from entry to exit, sleep included.",
    .examples = "kestrace syscalls trace.dat --comm 'postgres*'\n"
                "kestrace syscalls trace.dat --by-task --sort max --rows 10\n"
                "kestrace syscalls trace.txt --arch aarch64 --table errors --csv\n",
    .run = run_analysis,
    ANALYSIS_COMMAND(kt_syscalls_analysis),
};
