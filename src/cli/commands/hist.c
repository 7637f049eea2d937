#include "analysis/hist/hist.h"
#include "cli/answer.h"

static const char help[] =
    "Counts events by their fields, or gives the distribution of a field, or of the time between two events.\n\n"
    "      --by FIELDS      group by these; the default is the event's name\n"
    "      --value FIELD    give this field's distribution\n"
    "      --start FILTER   or that of the time from an event, named as for -F,\n"
    "      --end FILTER     to the next of these\n"
    "      --key FIELDS     that has the same values; START=END where the names differ\n"
    "      --histogram      draw each group's distribution too\n" ANSWER_HELP "\n"
    "A field is the event's own (size, args[2], point.x), or ts, cpu, pid, comm, event, buffer or source;\n"
    "in capitals, those are never the event's own. After an integer may come .sym, .hex, .label, .log2\n"
    "or .buckets=N. With --start, end.FIELD is the second event's.\n\n"
    "Examples:\n"
    "  kestrace hist trace.dat -e kmalloc --by call_site.sym --value bytes_req\n"
    "  kestrace hist trace.dat -e sched_switch --by prev_comm,prev_state.label\n"
    "  kestrace hist trace.dat --by ts.buckets=100ms\n"
    "  kestrace hist trace.dat --start block_rq_issue --end block_rq_complete --key dev,sector\n"
    "  kestrace hist trace.dat --start sched_waking --end sched_switch --key pid=next_pid --by comm\n";

static const struct option options[] = {
    {"by", required_argument, NULL, FIRST_SETTING},
    {"value", required_argument, NULL, FIRST_SETTING + 1},
    {"start", required_argument, NULL, FIRST_SETTING + 2},
    {"end", required_argument, NULL, FIRST_SETTING + 3},
    {"key", required_argument, NULL, FIRST_SETTING + 4},
    {"histogram", no_argument, NULL, FIRST_SETTING + 5},
    ANSWER_OPTIONS,
    {0},
};

static kt_error *run(struct invocation *invocation)
{
    return run_analysis(invocation, &kt_hist_analysis);
}

const struct command hist_command = {
    .name = "hist",
    .summary = "count or distribute any field, or the time between two events",
    .help = help,
    .run = run,
    ANALYSIS_COMMAND(options),
};
