#include "analysis/reports/reports.h"
#include "cli/answer.h"

const struct command latency_command = {
    .name = "latency",
    .summary = "how long each task waited for a CPU; timerlat, osnoise and hwlat samples",
    .about = "How long each task waited for a CPU, after a wake-up and after a preemption, worst first; "
             "and the samples of the timerlat, osnoise and hwlat tracers. The selection chooses the tasks, "
             "the CPUs and the time to report on, and hides no evidence. Nothing is measured across lost "
             "events.",
    .notes = "Tables: tasks (wake-ups), preemptions, samples, histogram, inexact, left_out.",
    .examples = "kestrace latency trace.dat --rows 10\n"
                "kestrace latency trace.dat --comm cyclictest --histogram\n"
                "kestrace latency trace.dat -F 'sched_switch: next_prio < 100' --kind wakeup --max 200us\n",
    ANALYSIS_COMMAND(kt_latency_analysis),
    .run = run_analysis,
};
