/* What tracefs's small files say about a buffer: its clock, and what each CPU dropped. */
#include "formats/ftrace/ftrace.h"

#include <inttypes.h>

bool kt_ftrace_clock_counts_ticks(struct kt_span clock)
{
    static const char *const in_nanoseconds[] = {"local",    "global", "perf", "mono",
                                                 "mono_raw", "boot",   "tai",  "tsc2nsec"};
    for (size_t i = 0; i < KT_COUNT(in_nanoseconds); i++)
        if (kt_span_is(clock, in_nanoseconds[i]))
            return false;
    return true;
}

struct kt_span kt_ftrace_chosen_clock(struct kt_span text)
{
    struct kt_span rest = kt_span_after(text, "[");
    return kt_span_after(rest, "]").data ? kt_span_cut(&rest, ']') : (struct kt_span){0};
}

uint64_t kt_ftrace_statistic(struct kt_span text, const char *key, uint64_t otherwise)
{
    struct kt_span rest = kt_span_after(text, key);
    uint64_t value;
    return rest.data && kt_span_parse_digits(&rest, 10, &value) ? value : otherwise;
}

uint64_t kt_ftrace_dropped_in(struct kt_span text)
{
    return kt_ftrace_statistic(text, "dropped events: ", 0) +
           kt_ftrace_statistic(text, "commit overrun: ", 0);
}

void kt_ftrace_note_dropped(struct kt_source *source, const char *buffer, uint64_t cpu, uint64_t count)
{
    if (!count)
        return;
    /* With no memory for this, a conversion will not know the CPU, but the total stands. */
    struct kt_dropped dropped = {kt_arena_text(&source->arena, kt_span_of(buffer)), cpu, count};
    if (dropped.buffer && kt_ftrace_of(source))
        (void)KT_PUSH(&kt_ftrace_of(source)->dropped, dropped);
    source->dropped += count;
    KT_SOURCE_NOTICE(source, KT_WARNING,
                     "CPU %" PRIu64 "%s%s: the kernel dropped %" PRIu64 " events, and did not record when",
                     cpu, *buffer ? " of buffer " : "", buffer, count);
}
