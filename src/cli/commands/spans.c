#include "analysis/stalls/stalls.h"
#include "cli/answer.h"

static kt_error *run(struct invocation *invocation)
{
    limit_text_rows(invocation, 20);
    return run_analysis(invocation);
}

const struct command spans_command = {
    .name = "spans",
    .summary = "list frames, requests and other spans, longest first",
    .about =
        "Lists the spans between a program's markers, longest first, with the time that its thread was running, runnable, blocked and asleep; "
        "and gives the figures of each name, numbers in it aside. Text lists 20 and JSON 10,000, unless --rows says otherwise.",
    .notes = "Tables: spans, names, left_out.",
    .examples = "kestrace spans trace.dat\n"
                "kestrace spans trace.dat --span 'frame*' --max 20ms\n"
                "kestrace spans trace.dat --activations --comm cyclictest\n"
                "kestrace spans trace.dat --start block_rq_issue --end block_rq_complete --key dev,sector\n",
    ANALYSIS_COMMAND(kt_spans_analysis),
    .run = run,
};
