#include "analysis/stalls/stalls.h"
#include "cli/answer.h"

const struct command io_command = {
    .name = "io",
    .summary = "time block requests, by device and by task",
    .about =
        "Times block requests: how long each was queued, and how long its device took to serve it. The selection chooses the tasks that queued them.",
    .notes = "Tables: devices, tasks, left_out.",
    .examples = "kestrace io trace.dat\n"
                "kestrace io trace.dat --by process --table tasks\n",
    ANALYSIS_COMMAND(kt_io_analysis),
    .run = run_analysis,
};
