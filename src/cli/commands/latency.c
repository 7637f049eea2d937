#include "analysis/reports/scheduling.h"
#include "cli/answer.h"

static const char help[] =
    "How long each task waited for a CPU, after a wake-up and after a preemption, worst first; and the\n"
    "samples of the timerlat, osnoise and hwlat tracers. The selection chooses the tasks, the CPUs and the\n"
    "time to report on, and hides no evidence. Nothing is measured across lost events.\n\n"
    "      --kind KIND      only wakeup, preemption or sample\n"
    "      --histogram      of all tasks together, or with --pid or --comm, of each\n"
    "      --max TIME       exit with status 4 if any is longer, as in 500us\n"
    "      --pinned         tasks stay on their CPUs, so other CPUs' losses do not matter\n" ANSWER_HELP
    "\nTables: tasks (wake-ups), preemptions, samples, histogram, left_out.\n\n"
    "Examples:\n"
    "  kestrace latency trace.dat --rows 10\n"
    "  kestrace latency trace.dat --comm cyclictest --histogram\n"
    "  kestrace latency trace.dat -F 'sched_switch: next_prio < 100' --kind wakeup --max 200us\n";

static const struct option options[] = {{"kind", required_argument, NULL, FIRST_SETTING},
                                        {"histogram", no_argument, NULL, FIRST_SETTING + 1},
                                        {"max", required_argument, NULL, FIRST_SETTING + 2},
                                        {"pinned", no_argument, NULL, FIRST_SETTING + 3},
                                        ANSWER_OPTIONS,
                                        {0}};

static kt_error *run(struct invocation *invocation)
{
    return run_analysis(invocation, &kt_latency_analysis);
}

const struct command latency_command = {
    .name = "latency",
    .summary = "how long each task waited for a CPU; timerlat, osnoise and hwlat samples",
    .help = help,
    ANALYSIS_COMMAND(options),
    .run = run,
};
