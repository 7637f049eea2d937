/* The times of functions' calls. */
#include "analysis/funcs/funcs.h"

enum { SELF, ASLEEP, INTERRUPTED, OF_KERNEL };

/* Under tracing_thresh there are only exits. Those are kept apart until it is known that there are no
 * entries. */
struct calls {
    struct kt_funcs *funcs;
    struct kt_shared_groups exits;
};

static kt_error *handle_lone_exit(struct calls *calls, const struct kt_call *call, unsigned worker)
{
    struct kt_group *group;
    if (call->total < 0 || !call->function)
        return NULL;
    KT_TRY(kt_own_group(&calls->exits, worker,
                        (struct kt_key){{kt_word_of(call->span.machine), kt_word_of(call->function)}},
                        &group));
    group->count++;
    KT_NEED(kt_distribution_add(&group->values, call->total, kt_wrapping_sub(call->span.end, call->total)));
    return NULL;
}

static kt_error *handle_call(const struct kt_call *call, const struct kt_receiver *to)
{
    struct calls *calls = to->data;
    struct kt_funcs *funcs = calls->funcs;
    struct kt_group *group;
    if (!kt_subject_has(&funcs->pass.subject, &call->span, to->worker))
        return NULL;
    kt_count_outcome(&funcs->functions, to->worker, &call->span);
    if (KT_UNLIKELY(call->span.outcome == KT_WITHOUT_START))
        return handle_lone_exit(calls, call, to->worker);
    if (funcs->folds) {
        KT_TRY(kt_own_group(&funcs->stacks, to->worker, (struct kt_key){{kt_word_of(call->path)}}, &group));
        kt_group_sum(group, SELF, call->self);
        kt_group_sum(group, ASLEEP, call->asleep_in_self);
    }
    KT_TRY(kt_own_group(&funcs->functions, to->worker,
                        (struct kt_key){{kt_word_of(call->span.machine), kt_word_of(call->function)}},
                        &group));
    group->count++;
    kt_group_sum(group, SELF, call->self);
    kt_group_sum(group, ASLEEP, call->asleep);
    kt_group_sum(group, INTERRUPTED, call->interrupted);
    kt_group_sum(group, OF_KERNEL, call->is_of_kernel);
    KT_NEED(KT_UNLIKELY(call->span.outcome) ||
            kt_distribution_add(&group->values, call->total, call->span.start));
    return NULL;
}

static kt_error *reset(void *data)
{
    kt_shared_groups_clear(&((struct calls *)data)->exits);
    return kt_funcs_reset(((struct calls *)data)->funcs);
}

static kt_error *tabulate(struct kt_groups *groups, bool has_entries, struct kt_answer *answer)
{
    /* The name comes last, as it is the widest. */
    static const struct kt_column columns[] = {{"count", "calls", KT_COLUMN_INTEGER},
                                               {"untimed", NULL, KT_COLUMN_INTEGER},
                                               {"self_ns", "self", KT_COLUMN_DURATION},
                                               {"asleep_ns", "asleep", KT_COLUMN_DURATION},
                                               {"irq_ns", "interrupts", KT_COLUMN_DURATION},
                                               KT_FIGURE_COLUMNS,
                                               KT_FUNCTION_COLUMNS};
    struct kt_table *table = KT_ADD_TABLE(answer, .name = "functions", KT_COLUMNS(columns));
    KT_NEED(table);
    kt_groups_sort(groups, KT_BY_TOTAL);
    for (size_t i = 0; i < groups->list.count; i++) {
        struct kt_group *group = groups->list.items[i];
        /* A program's own events are too far apart to show when it slept. */
        bool has_self = has_entries && group->values.count, has_parts = has_self && group->sums[OF_KERNEL];
        KT_TRY(KT_ADD_ROW(table, kt_count_cell(group->count),
                          kt_count_cell(group->count - group->values.count),
                          kt_integer_cell_if(has_self, group->sums[SELF]),
                          kt_integer_cell_if(has_parts, group->sums[ASLEEP]),
                          kt_integer_cell_if(has_parts, group->sums[INTERRUPTED]),
                          KT_FIGURE_CELLS(&group->values), group->key[0], group->key[1]));
    }
    return kt_table_sort(table, kt_table_find_column(table, "self_ns"), true);
}

static kt_error *analyse(struct calls *calls, const struct kt_analysis_request *request,
                         struct kt_answer *answer)
{
    static const struct kt_column stack_columns[] = {{"stack", "stack", KT_COLUMN_TEXT},
                                                     {"self_ns", "self", KT_COLUMN_DURATION},
                                                     {"asleep_ns", "asleep", KT_COLUMN_DURATION}};
    static const struct kt_column histogram_columns[] = {KT_FUNCTION_COLUMNS, KT_HISTOGRAM_COLUMNS};
    struct kt_funcs *funcs = calls->funcs;
    uint64_t outcomes[KT_OUTCOME_COUNT];
    KT_TRY(kt_shared_groups_init(&calls->exits, request->trace, 2, funcs->functions.namer, funcs));
    KT_TRY(kt_pass_run(&funcs->pass, (struct kt_subscription){{.call = handle_call},
                                                              calls,
                                                              .needs_names = funcs->folds,
                                                              .needs_paths = funcs->folds,
                                                              .reset = reset}));
    bool has_entries =
        kt_timeline_has(funcs->pass.timeline, KT_FACT_BIT(KT_FACT_ENTRY) | KT_FACT_BIT(KT_FACT_USER_ENTRY));
    struct kt_shared_groups *timed = has_entries ? &funcs->functions : &calls->exits;
    KT_TRY(kt_shared_groups_flush(timed));
    KT_TRY(kt_shared_groups_flush(&funcs->stacks));
    KT_TRY(tabulate(&timed->groups, has_entries, answer));
    KT_TRY(funcs->folds
               ? kt_tabulate_stacks(&funcs->stacks.groups, stack_columns, KT_COUNT(stack_columns), answer)
               : NULL);
    KT_TRY(kt_setting(request, "histogram")
               ? kt_groups_add_histograms(&timed->groups, histogram_columns, answer)
               : NULL);
    kt_sum_outcomes(&funcs->functions, outcomes);
    if (has_entries || !timed->groups.list.count)
        return kt_report_outcomes(&funcs->pass, outcomes, "calls", answer);
    KT_TRY(kt_report_outcomes(&funcs->pass, (uint64_t[KT_OUTCOME_COUNT]){outcomes[KT_WITHOUT_START]}, "calls",
                              answer));
    return kt_answer_say(
        answer,
        "Only exits were recorded, as under tracing_thresh, so there are no self times and no stacks.");
}

kt_error *kt_time_calls(struct kt_funcs *funcs, const struct kt_analysis_request *request,
                        struct kt_answer *answer)
{
    struct calls calls = {.funcs = funcs};
    kt_error *error = analyse(&calls, request, answer);
    kt_pass_close(&funcs->pass);
    kt_shared_groups_free(&calls.exits);
    return error;
}
