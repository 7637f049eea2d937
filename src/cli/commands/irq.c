#include "analysis/reports/interrupts.h"
#include "cli/answer.h"

static const char help[] =
    "Counts and times interrupts and softirqs, by handler and by CPU. The self time leaves out\n"
    "the interrupts that came inside, and the time that a softirq was preempted.\n\n"
    "      --by-cpu         a row for each handler on each CPU\n"
    "      --histogram      also the distribution of each row's durations\n" ANSWER_HELP "\n"
    "Examples:\n"
    "  kestrace irq trace.dat\n"
    "  kestrace irq trace.dat --cpu 1 --sort max\n"
    "  kestrace irq trace.dat -F 'irq_handler_entry: name ~ \"eth*\"' --histogram\n";

static const struct option options[] = {
    {"by-cpu", no_argument, NULL, FIRST_SETTING},
    {"histogram", no_argument, NULL, FIRST_SETTING + 1},
    ANSWER_OPTIONS,
    {0},
};

static kt_error *run(struct invocation *invocation)
{
    return run_analysis(invocation, &kt_irq_analysis);
}

const struct command irq_command = {
    .name = "irq",
    .summary = "count and time interrupts",
    .help = help,
    .run = run,
    ANALYSIS_COMMAND(options),
};
