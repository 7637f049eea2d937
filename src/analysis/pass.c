#include "analysis/pass.h"

#include <ctype.h>
#include <inttypes.h>

kt_error *kt_pass_open(struct kt_pass *pass, kt_trace *trace, const struct kt_analysis_request *request,
                       const char *const *pair)
{
    *pass = (struct kt_pass){.trusts_pinning = kt_setting(request, "pinned")};
    return kt_subject_open(&pass->subject, trace, &request->query, pair);
}

kt_error *kt_pass_start(struct kt_pass *pass, struct kt_subscription subscription)
{
    const struct kt_listener *listener = &subscription.listener;
    subscription.from = pass->subject.from;
    subscription.to = pass->subject.to;
    subscription.trusts_pinning = pass->trusts_pinning;
    /* The scheduler's events name their tasks themselves. */
    subscription.needs_names |= pass->subject.chooses_names && !listener->delay && !listener->slice &&
                                !listener->state && !listener->wait;
    kt_timeline_close(pass->timeline);
    return kt_timeline_open(&pass->subject, &subscription, &pass->timeline);
}

kt_error *kt_pass_run(struct kt_pass *pass, struct kt_subscription subscription)
{
    KT_TRY(kt_pass_start(pass, subscription));
    return kt_timeline_finish(pass->timeline);
}

void kt_pass_close(struct kt_pass *pass)
{
    kt_timeline_close(pass->timeline);
    kt_subject_close(&pass->subject);
    pass->timeline = NULL;
}

kt_error *kt_pass_require(const struct kt_pass *pass, uint64_t facts, const char *lacking)
{
    const kt_trace *trace = pass->subject.trace;
    const char *name = trace->source_count == 1 ? trace->sources[0].input.name : "the trace";
    return kt_timeline_has(pass->timeline, facts) ? NULL
                                                  : kt_fail(KT_BAD_INPUT, "%s has no %s", name, lacking);
}

kt_error *kt_pass_require_switches(const struct kt_pass *pass, const char *command)
{
    if (kt_timeline_has(pass->timeline, KT_FACT_BIT(KT_FACT_SWITCH)))
        return NULL;
    return kt_fail(KT_BAD_INPUT,
                   "%s: the trace has no sched_switch events, which %s needs; record them with "
                   "-e sched_switch -e sched_waking -e sched_wakeup -e sched_wakeup_new, or --preset latency",
                   pass->subject.trace->sources[0].input.name, command);
}

static kt_error *find_any(struct kt_scan *scan, const bool *types, struct kt_block *block, bool *found)
{
    KT_TRY(kt_scan_start(scan, &(struct kt_scan_options){.types = types}));
    do {
        KT_TRY(kt_scan_next(scan, block, 1));
        kt_event event = {0};
        if (block->rows.count)
            kt_row_event(block->rows.items, NULL, &event);
        *found = event.type && event.type->fact.kind;
    } while (block->rows.count && !*found);
    return NULL;
}

kt_error *kt_find_events(kt_trace *trace, uint64_t facts, bool *found)
{
    bool *types = calloc(trace->type_count + 1, sizeof(*types)), any = false;
    struct kt_scan *scan = NULL;
    struct kt_block block = {0};
    KT_NEED(types);
    for (size_t id = 0; id < trace->type_count; id++)
        any |= types[id] = facts >> kt_fact_expected(kt_trace_type(trace, id)) & 1;
    *found = false;
    kt_error *error = any ? kt_scan_create(trace, &scan) ?: find_any(scan, types, &block, found) : NULL;
    kt_block_free(scan, &block);
    kt_scan_free(scan);
    free(types);
    return error;
}

kt_error *kt_report_gaps(uint64_t gaps, struct kt_answer *answer)
{
    return gaps ? kt_answer_say(answer, "The counts lack the events of %" PRIu64 " gap%s.", gaps,
                                gaps > 1 ? "s" : "")
                : NULL;
}

kt_error *kt_report_scope(const struct kt_pass *pass, struct kt_answer *answer)
{
    const struct kt_coverage *coverage = kt_timeline_coverage(pass->timeline);
    bool lacks_cpus = false, filters_tasks = false, lacks_pieces = false;
    for (size_t i = 0; i < pass->subject.machines.count; i++) {
        lacks_cpus |= coverage->machines[i].lacks_cpus;
        filters_tasks |= coverage->machines[i].filters_tasks;
    }
    for (size_t i = 0; i < coverage->gaps.count; i++)
        lacks_pieces |= coverage->gaps.items[i].cause == KT_PIECE_MISSING;
    if (lacks_cpus && !pass->trusts_pinning)
        KT_TRY(kt_answer_say(
            answer,
            "Only some CPUs were recorded, and a task may have run on the others unseen. If yours cannot, give --pinned."));
    if (filters_tasks)
        KT_TRY(kt_answer_say(answer,
                             "Only some tasks' switches were recorded, so the others may have run unseen."));
    return lacks_pieces
               ? kt_answer_say(answer, "Some pieces of the recording are missing between those given.")
               : NULL;
}

kt_error *kt_report_outcomes(const struct kt_pass *pass, const uint64_t counts[KT_OUTCOME_COUNT],
                             const char *things, struct kt_answer *answer)
{
    static const struct kt_column columns[] = {{"across_gaps", NULL, KT_COLUMN_INTEGER},
                                               {"without_end", NULL, KT_COLUMN_INTEGER},
                                               {"without_start", NULL, KT_COLUMN_INTEGER},
                                               {"gaps", NULL, KT_COLUMN_INTEGER}};
    uint64_t gaps = kt_timeline_gap_count(pass->timeline);
    struct kt_table *table =
        KT_ADD_TABLE(answer, .name = "left_out", KT_COLUMNS(columns), .shape = KT_SHAPE_RECORD);
    KT_NEED(table);
    KT_TRY(KT_ADD_ROW(table, kt_count_cell(counts[KT_ACROSS_GAP]), kt_count_cell(counts[KT_WITHOUT_END]),
                      kt_count_cell(counts[KT_WITHOUT_START]), kt_count_cell(gaps)));
    KT_TRY(kt_report_gaps(gaps, answer));
    KT_TRY(counts[KT_ACROSS_GAP] ? kt_report_scope(pass, answer) : NULL);
    if (!counts[KT_ACROSS_GAP] && !counts[KT_WITHOUT_END] && !counts[KT_WITHOUT_START])
        return counts[KT_TIMED] ? NULL : kt_answer_say(answer, "No %s are selected.", things);
    return kt_answer_say(answer,
                         "%c%s not timed: %" PRIu64 " across a gap, %" PRIu64 " with no end, %" PRIu64
                         " with no start.",
                         toupper((unsigned char)*things), things + 1, counts[KT_ACROSS_GAP],
                         counts[KT_WITHOUT_END], counts[KT_WITHOUT_START]);
}
