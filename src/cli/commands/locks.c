#include "analysis/stalls/stalls.h"
#include "cli/answer.h"

const struct command locks_command = {
    .name = "locks",
    .summary = "time the waits for locks, by lock and holder",
    .about =
        "Times the waits for the kernel's locks and on futexes. The holder is the task whose release ended a wait. The selection chooses the tasks that wait.",
    .notes = "Tables: locks, futexes, left_out.",
    .examples = "kestrace locks trace.dat --rows 10\n"
                "kestrace locks trace.dat --comm server --sort max\n",
    ANALYSIS_COMMAND(kt_locks_analysis),
    .run = run_analysis,
};
