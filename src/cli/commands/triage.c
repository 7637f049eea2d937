#include "analysis/stalls/stalls.h"
#include "cli/answer.h"
#include "cli/commands/explain.h"

static kt_error *run(struct invocation *invocation)
{
    limit_text_rows(invocation, 10);
    return run_with_inputs(invocation);
}

const struct command triage_command = {
    .name = "triage",
    .summary = "find a trace's stalls, and name the cause of each",
    .about =
        "Finds the spans, waits and delays that are far outside their kind, explains each, groups them by cause and ranks the groups. "
        "It needs no options. Each finding comes with the command that shows more.",
    .notes = "Tables: findings.",
    .examples = "kestrace triage trace.dat\n"
                "kestrace triage trace.dat --html stall.html\n"
                "kestrace triage trace.dat --comm 'audio*' --json | jq '.findings[0].verdict'\n",
    STALL_COMMAND(kt_triage_analysis),
    .prints_sentences = true,
    .run = run,
};
