#include "analysis/reports/gate.h"

#include "output/tables/table_output.h"

#include <inttypes.h>

struct kt_gap_span kt_longest_gap(const struct kt_pass *pass, enum kt_event_class class,
                                  const struct kt_map *cpus)
{
    const struct kt_coverage *coverage = kt_timeline_coverage(pass->timeline);
    const struct kt_subject *subject = &pass->subject;
    struct kt_gap_span longest = {0};
    for (size_t i = 0; i < coverage->gaps.count; i++) {
        struct kt_gap_span gap = coverage->gaps.items[i];
        const struct kt_machine *machine = &subject->machines.items[gap.machine];
        bool is_chosen =
            gap.cpu < 0 ||
            (kt_subject_has_cpu(subject, machine, gap.cpu) &&
             (!pass->trusts_pinning || !cpus || kt_map_find(cpus, kt_cpu_key(machine, gap.cpu))));
        gap.after = KT_MAX(gap.after, KT_MAX(subject->from, coverage->machines[gap.machine].first));
        gap.before = KT_MIN(gap.before, coverage->machines[gap.machine].last);
        /* CPUs begin to record at slightly different times, and that is no loss. */
        if (is_chosen && gap.cause != KT_NOT_RECORDED && (gap.classes >> class & 1) &&
            gap.after < KT_MIN(gap.before, subject->to) &&
            kt_wrapping_sub(gap.before, gap.after) > kt_wrapping_sub(longest.before, longest.after))
            longest = gap;
    }
    return longest;
}

kt_error *kt_add_gate(const struct kt_gate *gate, struct kt_answer *answer)
{
    bool ticks = answer->counts_ticks;
    int64_t gap = kt_wrapping_sub(gate->gap.before, gate->gap.after);
    struct kt_number_text limit = kt_duration_text(gate->limit, ticks);
    uint64_t left_open = gate->left_open + gate->cut_short + (gap > gate->limit);
    answer->exceeds_threshold |= gate->over_limit || left_open;
    KT_TRY(kt_answer_add_scalar(answer, (struct kt_column){"over_limit", NULL, KT_COLUMN_INTEGER},
                                kt_count_cell(gate->over_limit)));
    KT_TRY(kt_answer_add_scalar(answer, (struct kt_column){"left_open", NULL, KT_COLUMN_INTEGER},
                                kt_count_cell(left_open)));
    if (gate->over_limit)
        return kt_answer_say(answer, "Over the limit of %s: %" PRIu64 ".", limit.text, gate->over_limit);
    if (!left_open)
        return kt_answer_say(answer, "None is over the limit of %s.", limit.text);
    KT_TRY(kt_answer_say(
        answer, "None is known to be over the limit of %s, but lost or unrecorded events leave that open.",
        limit.text));
    if (gate->cut_short)
        return kt_answer_say(answer, "Events were lost inside %" PRIu64 " %s%s.", gate->cut_short,
                             gate->thing, gate->cut_short > 1 ? "s" : "");
    if (gate->left_open)
        return kt_answer_say(answer, "A %s of %s (pid %d) from %s may have lasted up to %s.", gate->thing,
                             gate->longest.task.name, gate->longest.task.pid,
                             kt_time_text(gate->longest.start, ticks).text,
                             kt_duration_text(kt_length_of(&gate->longest), ticks).text);
    if (gate->gap.cpu < 0)
        return kt_answer_say(answer, "A whole %s may lie in the gap of %s from %s.", gate->thing,
                             kt_duration_text(gap, ticks).text, kt_time_text(gate->gap.after, ticks).text);
    return kt_answer_say(answer, "A whole %s may lie in the gap of %s on CPU %d from %s.", gate->thing,
                         kt_duration_text(gap, ticks).text, gate->gap.cpu,
                         kt_time_text(gate->gap.after, ticks).text);
}
