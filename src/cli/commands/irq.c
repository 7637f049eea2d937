#include "analysis/reports/reports.h"
#include "cli/answer.h"

const struct command irq_command = {
    .name = "irq",
    .summary = "count and time interrupts",
    .about = "Counts and times interrupts and softirqs, by handler and by CPU. The self time leaves out "
             "the interrupts that came inside, and the time that a softirq was preempted.",
    .examples = "kestrace irq trace.dat\n"
                "kestrace irq trace.dat --cpu 1 --sort max\n"
                "kestrace irq trace.dat -F 'irq_handler_entry: name ~ \"eth*\"' --histogram\n",
    .run = run_analysis,
    ANALYSIS_COMMAND(kt_irq_analysis),
};
