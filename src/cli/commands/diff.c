#include "analysis/reports/scheduling.h"
#include "cli/answer.h"

static const char help[] =
    "What changed from run A to run B in latency, CPU time and event rates, by task name, largest change\n"
    "first. The selection applies to both. With a limit, it exits with status 4 if a rise is over it.\n\n"
    "      --max-latency N  for a task's worst delay: a time such as 200us, or a percentage\n"
    "      --max-cpu N%     for a task's share of one CPU, in points\n"
    "      --max-rate N%    for the rate of an event type\n"
    "      --kind KIND      only wakeup or preemption delays\n"
    "      --pinned         tasks stay on their CPUs, so other CPUs' losses do not matter\n" ANSWER_HELP
    "\nTables: latency, preemptions, cpu_time, task_events, events.\n\n"
    "Examples:\n"
    "  kestrace diff before.dat after.dat --rows 5\n"
    "  kestrace diff before.dat after.dat --comm cyclictest --max-latency 100us\n";

static const struct option options[] = {{"max-latency", required_argument, NULL, FIRST_SETTING},
                                        {"max-cpu", required_argument, NULL, FIRST_SETTING + 1},
                                        {"max-rate", required_argument, NULL, FIRST_SETTING + 2},
                                        {"kind", required_argument, NULL, FIRST_SETTING + 3},
                                        {"pinned", no_argument, NULL, FIRST_SETTING + 4},
                                        ANSWER_OPTIONS,
                                        {0}};

static kt_error *check(struct invocation *invocation)
{
    return invocation->inputs.count == 2 ? NULL
                                         : kt_fail(KT_BAD_USAGE, "diff compares two traces: A, then B");
}

static kt_error *run(struct invocation *invocation)
{
    struct invocation second = *invocation;
    kt_error *error = open_trace(invocation, 0, 1);
    if (!error)
        error = open_trace(&second, 1, 1);
    struct kt_analysis_request request = request_of(invocation);
    request.other = second.trace;
    if (!error)
        error = print_analysis(invocation, &kt_diff_analysis, &request);
    close_trace(&second);
    invocation->damaged |= second.damaged;
    return error;
}

const struct command diff_command = {
    .name = "diff",
    .summary = "what changed between two runs: latency, CPU time and event rates",
    .help = help,
    .operands = "A B",
    .opening = OPENS_ITSELF,
    ANALYSIS_COMMAND(options),
    .check = check,
    .run = run,
};
