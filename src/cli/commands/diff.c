#include "analysis/reports/reports.h"
#include "cli/answer.h"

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
        error = print_analysis(invocation, &request);
    close_trace(&second);
    invocation->damaged |= second.damaged;
    return error;
}

const struct command diff_command = {
    .name = "diff",
    .summary = "what changed between two runs: latency, CPU time and event rates",
    .about = "What changed from run A to run B in latency, CPU time and event rates, by task name, largest "
             "change first. The selection applies to both. With a limit, it exits with status 4 if a rise "
             "is over it.",
    .notes = "Tables: latency, preemptions, cpu_time, task_events, events; with --span, spans.",
    .examples = "kestrace diff before.dat after.dat --rows 5\n"
                "kestrace diff before.dat after.dat --comm cyclictest --max-latency 100us\n",
    .operands = "A B",
    .opening = OPENS_ITSELF,
    ANALYSIS_COMMAND(kt_diff_analysis),
    .check = check,
    .run = run,
};
