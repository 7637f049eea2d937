#include "analysis/funcs/funcs.h"
#include "cli/flame.h"

static const struct kt_option options[] = {
    {ASLEEP, "asleep", NULL, "weigh --folded and --svg by the time asleep, not by the self time"},
    {0},
};

const struct command funcs_command = {
    .name = "funcs",
    .summary = "time functions, and draw flame graphs",
    .about = "Times functions, from function_graph. The total is the self time, that of the callees, the "
             "time asleep and that in interrupts. A trace with only stack events gives how often each was "
             "on a stack; or with --wall, its time on and off a CPU.",
    .options = {svg_options, options, form_options, table_options},
    .examples = "kestrace funcs trace.dat --rows 20\n"
                "kestrace funcs trace.dat --comm cyclictest --sort max\n"
                "kestrace funcs perf.data --wall --comm myprog\n"
                "kestrace funcs trace.dat --svg flame.svg\n"
                "kestrace funcs trace.dat --stacks -F 'sched_switch: prev_state == \"D\"' --folded\n",
    FLAME_COMMAND(kt_funcs_analysis),
};
