#include "analysis/hist/hist.h"
#include "cli/answer.h"

const struct command hist_command = {
    .name = "hist",
    .summary = "count or distribute any field, or the time between two events",
    .about = "Counts events by their fields, or gives the distribution of a field, or of the time between "
             "two events.",
    .notes = "A field is the event's own (size, args[2], point.x), or ts, cpu, pid, comm, event, buffer or "
             "source; in capitals, those are never the event's own. After an integer may come .sym, .hex, "
             ".label, .log2 or .buckets=N. With --start, end.FIELD is the second event's.",
    .examples =
        "kestrace hist trace.dat -e kmalloc --by call_site.sym --value bytes_req\n"
        "kestrace hist trace.dat -e sched_switch --by prev_comm,prev_state.label\n"
        "kestrace hist trace.dat --by ts.buckets=100ms\n"
        "kestrace hist trace.dat --start block_rq_issue --end block_rq_complete --key dev,sector\n"
        "kestrace hist trace.dat --start sched_waking --end sched_switch --key pid=next_pid --by comm\n",
    .run = run_analysis,
    ANALYSIS_COMMAND(kt_hist_analysis),
};
