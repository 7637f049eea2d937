#include "engine/query/summary.h"

void kt_summary_free(struct kt_summary *summary)
{
    for (size_t i = 0; i < summary->count; i++)
        kt_tally_free(&summary->tallies[i]);
    free(summary->tallies);
}

static kt_error *prepare(const kt_trace *trace, struct kt_summary *summary)
{
    *summary = (struct kt_summary){.tallies = calloc(trace->source_count, sizeof(*summary->tallies))};
    KT_NEED(summary->tallies);
    while (summary->count < trace->source_count) {
        size_t i = summary->count++;
        KT_TRY(kt_tally_init(&summary->tallies[i], &trace->sources[i]));
    }
    return NULL;
}

static bool knows_totals(const kt_trace *trace)
{
    for (size_t i = 0; i < trace->source_count; i++)
        if (!trace->sources[i].format->count_all)
            return false;
    return true;
}

static kt_error *read_totals(kt_trace *trace, struct kt_summary *summary)
{
    if (knows_totals(trace)) {
        for (struct kt_source *source = trace->sources; source < trace->sources + trace->source_count;
             source++)
            KT_TRY(source->format->count_all(source, &summary->tallies[source->index]));
        return NULL;
    }
    KT_TRY(kt_index_require(trace));
    for (size_t i = 0; i < trace->source_count; i++)
        KT_TRY(kt_index_totals(kt_index_of(trace, &trace->sources[i]), &summary->tallies[i]));
    return kt_report_findings(trace, NULL);
}

/* With no summary, the results only count their matches. */
static kt_error *run_pass(struct kt_results *results, struct kt_block *block, struct kt_summary *summary)
{
    KT_TRY(kt_results_start(results, summary, false));
    do {
        KT_TRY(kt_results_next(results, block));
        for (size_t i = 0; summary && i < block->rows.count; i++) {
            kt_event event;
            kt_row_event(&block->rows.items[i], NULL, &event);
            KT_TRY(kt_tally_add(&summary->tallies[event.stream->source->index], &event));
        }
    } while (block->rows.count);
    return NULL;
}

static kt_error *tally_by_pass(struct kt_results *results, struct kt_summary *summary)
{
    struct kt_block block = {0};
    kt_error *error = run_pass(results, &block, summary);
    kt_block_free(results->scan, &block);
    return error;
}

kt_error *kt_summarise(struct kt_results *results, struct kt_summary *summary)
{
    KT_TRY(prepare(results->trace, summary));
    return kt_results_are_everything(results) ? read_totals(results->trace, summary)
                                              : tally_by_pass(results, summary);
}

static kt_error *count_known_events(kt_trace *trace, uint64_t *count)
{
    struct kt_summary summary;
    struct kt_stream_tally sum = {0};
    kt_error *error = prepare(trace, &summary);
    if (!error)
        error = read_totals(trace, &summary);
    for (size_t i = 0; !error && i < summary.count; i++)
        kt_tally_sum(&summary.tallies[i], &sum);
    kt_summary_free(&summary);
    *count = sum.events;
    return error;
}

kt_error *kt_trace_event_count(kt_trace *trace, uint64_t *count)
{
    *count = 0;
    if (knows_totals(trace))
        return count_known_events(trace, count);
    KT_TRY(kt_index_require(trace));
    for (const struct kt_source *source = trace->sources; source < trace->sources + trace->source_count;
         source++)
        *count += kt_index_event_count(kt_index_of(trace, source));
    return kt_report_findings(trace, NULL);
}

kt_error *kt_count_results(struct kt_results *results, uint64_t *count)
{
    if (kt_results_are_everything(results))
        return kt_trace_event_count(results->trace, count);
    KT_TRY(tally_by_pass(results, NULL));
    *count = results->matches;
    return NULL;
}

static int compare_pids(const void *a, const void *b)
{
    return KT_COMPARE(((const struct kt_task_tally *)a)->pid, ((const struct kt_task_tally *)b)->pid);
}

kt_error *kt_trace_tasks(kt_trace *trace, void (*visit)(const struct kt_task_info *task, void *data),
                         void *data)
{
    struct kt_summary summary;
    kt_error *error = prepare(trace, &summary);
    if (!error)
        error = read_totals(trace, &summary);
    for (size_t source = 0; !error && source < summary.count; source++) {
        struct kt_tally *tally = &summary.tallies[source];
        KT_SORT(&tally->tasks, compare_pids);
        for (size_t i = 0; i < tally->tasks.count; i++) {
            const struct kt_task_tally *task = &tally->tasks.items[i];
            if (task->pid >= 0)
                visit(&(struct kt_task_info){task->pid, task->pid ? task->name : "<idle>",
                                             tally->source->input_number, task->events},
                      data);
        }
    }
    kt_summary_free(&summary);
    return error;
}
