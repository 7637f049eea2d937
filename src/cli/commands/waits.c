#include "analysis/stalls/stalls.h"
#include "cli/flame.h"

const struct command waits_command = {
    .name = "waits",
    .summary = "where tasks spent their time off the CPU: by reason, waker and stack",
    .about =
        "Sums up the time that tasks were asleep, blocked or waiting for a CPU, by task, reason, waker and the place where they waited. "
        "Kernel threads that had no work are left out, unless tasks or reasons are chosen.",
    .notes = "Tables: waits, reasons, stacks, left_out.",
    .options = {svg_options, form_options, table_options},
    .examples = "kestrace waits trace.dat --comm audio\n"
                "kestrace waits trace.dat --reason io,journal,lock --by process\n"
                "kestrace waits trace.dat --comm server --svg off-cpu.svg\n",
    FLAME_COMMAND(kt_waits_analysis),
};
