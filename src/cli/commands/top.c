#include "analysis/reports/scheduling.h"
#include "cli/answer.h"

static const char help[] =
    "CPU time, switches and migrations by task and by CPU, and the time in each idle state and at each\n"
    "frequency. The selection chooses the tasks, the CPUs and the time to report on.\n\n" ANSWER_HELP
    "\nTables: tasks, task_cpus, cpus, idle_states, frequencies.\n\n"
    "Examples:\n"
    "  kestrace top trace.dat --rows 10\n"
    "  kestrace top trace.dat --cpu 1 --from 15.689 --to 15.805\n"
    "  kestrace top trace.dat --table task_cpus --sort migrations --csv\n";

static const struct option options[] = {ANSWER_OPTIONS, {0}};

static kt_error *run(struct invocation *invocation)
{
    return run_analysis(invocation, &kt_top_analysis);
}

const struct command top_command = {
    .name = "top",
    .summary = "CPU time, switches and migrations by task and CPU; idle states and frequencies",
    .help = help,
    ANALYSIS_COMMAND(options),
    .run = run,
};
