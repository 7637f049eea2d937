/* Counts the stacks that were recorded with events. A function's group counts those that hold it. */
#include "analysis/funcs/funcs.h"

enum { INNERMOST };

/* Stacks come to one thread at a time, which may therefore use the shared groups. */
static kt_error *fold(struct kt_funcs *funcs, const struct kt_stack_sample *sample)
{
    struct kt_buffer *text = &funcs->stacks.text;
    struct kt_group *group;
    text->size = 0;
    kt_fold_stack(text, sample->span.task.pid == 0 ? "<idle>" : sample->span.task.name, &sample->stack);
    KT_NEED(!text->failed);
    KT_TRY(kt_group_of(&funcs->stacks.groups, (struct kt_cell[]){kt_span_cell(kt_buffer_since(text, 0))},
                       &group));
    group->sums[0]++;
    return NULL;
}

static kt_error *handle_stack(const struct kt_stack_sample *sample, const struct kt_receiver *to)
{
    struct kt_funcs *funcs = to->data;
    struct kt_group *group;
    if (!kt_subject_has(&funcs->pass.subject, &sample->span, to->worker))
        return NULL;
    kt_count_outcome(&funcs->functions, to->worker, &sample->span);
    for (uint32_t i = 0; i < sample->stack.count; i++) {
        KT_TRY(kt_own_group(
            &funcs->functions, to->worker,
            (struct kt_key){{kt_word_of(sample->span.machine), kt_word_of(sample->stack.frames[i])}},
            &group));
        group->count += !kt_frame_is_repeated(&sample->stack, 0, i);
        group->sums[INNERMOST] += !i;
    }
    return funcs->folds ? fold(funcs, sample) : NULL;
}

kt_error *kt_count_stacks(struct kt_funcs *funcs, const struct kt_analysis_request *request,
                          struct kt_answer *answer)
{
    static const struct kt_column columns[] = {{"count", "stacks", KT_COLUMN_INTEGER},
                                               {"percent", "share", KT_COLUMN_PERCENT},
                                               {"innermost", "innermost", KT_COLUMN_INTEGER},
                                               KT_FUNCTION_COLUMNS};
    static const struct kt_column stack_columns[] = {{"stack", "stack", KT_COLUMN_TEXT},
                                                     {"count", "count", KT_COLUMN_INTEGER}};
    struct kt_groups *groups = &funcs->functions.groups;
    uint64_t counts[KT_OUTCOME_COUNT];
    KT_TRY(kt_pass_run(&funcs->pass, (struct kt_subscription){{.stack = handle_stack},
                                                              funcs,
                                                              .needs_names = funcs->folds,
                                                              .reset = kt_funcs_reset}));
    KT_TRY(kt_pass_require(
        &funcs->pass, KT_STACK_FACTS,
        kt_setting(request, "stacks")
            ? "stack events; record events with the option stacktrace"
            : "function entries and exits, and no stacks; record with -p function_graph, or record events with the option stacktrace"));
    KT_TRY(kt_shared_groups_flush(&funcs->functions));
    kt_sum_outcomes(&funcs->functions, counts);
    struct kt_table *table = KT_ADD_TABLE(answer, .name = "functions", KT_COLUMNS(columns));
    KT_NEED(table);
    kt_groups_sort(groups, KT_BY_COUNT);
    for (size_t i = 0; i < groups->list.count; i++) {
        const struct kt_group *group = groups->list.items[i];
        KT_TRY(KT_ADD_ROW(table, kt_count_cell(group->count),
                          kt_percent_cell((int64_t)group->count, (int64_t)counts[KT_TIMED]),
                          kt_integer_cell(group->sums[INNERMOST]), group->key[0], group->key[1]));
    }
    KT_TRY(funcs->folds
               ? kt_tabulate_stacks(&funcs->stacks.groups, stack_columns, KT_COUNT(stack_columns), answer)
               : NULL);
    KT_TRY(kt_answer_add_scalar(answer, (struct kt_column){"stack_count", "Stacks", KT_COLUMN_INTEGER},
                                kt_count_cell(counts[KT_TIMED])));
    KT_TRY(kt_answer_add_scalar(answer, (struct kt_column){"gaps", NULL, KT_COLUMN_INTEGER},
                                kt_count_cell(kt_timeline_gap_count(funcs->pass.timeline))));
    return kt_report_gaps(kt_timeline_gap_count(funcs->pass.timeline), answer);
}
