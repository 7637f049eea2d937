#include "analysis/reports/reports.h"
#include "cli/answer.h"

const struct command top_command = {
    .name = "top",
    .summary = "CPU time, switches and migrations by task and CPU; idle states and frequencies",
    .about = "CPU time, switches and migrations by task and by CPU, and the time in each idle state and at "
             "each frequency. The selection chooses the tasks, the CPUs and the time to report on.",
    .notes = "Tables: tasks, task_cpus, cpus, idle_states, frequencies.",
    .examples = "kestrace top trace.dat --rows 10\n"
                "kestrace top trace.dat --cpu 1 --from 15.689 --to 15.805\n"
                "kestrace top trace.dat --table task_cpus --sort migrations --csv\n",
    ANALYSIS_COMMAND(kt_top_analysis),
    .run = run_analysis,
};
