#include "analysis/funcs/funcs.h"

#define KEY_COLUMNS                        \
    KT_SOURCE_COLUMN,                      \
    {                                      \
        "name", "function", KT_COLUMN_TEXT \
    }

static const enum kt_fact_kind call_kinds[] = {KT_FACT_ENTRY, KT_FACT_EXIT, KT_FACT_USER_ENTRY,
                                               KT_FACT_USER_EXIT, KT_FACT_NONE};

static kt_error *add_stacks(struct kt_functions *functions, const struct kt_column *columns, size_t count,
                            struct kt_answer *answer)
{
    struct kt_table *table =
        KT_ADD_TABLE(answer, .name = "stacks", .columns = columns, .column_count = count);
    KT_NEED(table);
    return kt_stacks_tabulate(functions, table);
}

static kt_error *tabulate_calls(struct kt_functions *functions, enum kt_call_detail detail,
                                struct kt_answer *answer)
{
    /* The name comes last, as it is the widest. */
    static const struct kt_column columns[] = {{"count", "calls", KT_COLUMN_INTEGER},
                                               {"untimed", NULL, KT_COLUMN_INTEGER},
                                               {"self_ns", "self", KT_COLUMN_DURATION},
                                               {"asleep_ns", "asleep", KT_COLUMN_DURATION},
                                               {"irq_ns", "interrupts", KT_COLUMN_DURATION},
                                               KT_FIGURE_COLUMNS,
                                               KEY_COLUMNS};
    struct kt_table *table = KT_ADD_TABLE(answer, .name = "functions", KT_COLUMNS(columns));
    KT_NEED(table);
    kt_groups_sort(&functions->groups, KT_BY_TOTAL);
    for (size_t i = 0; i < functions->groups.list.count; i++) {
        struct kt_group *group = functions->groups.list.items[i];
        bool has_self = detail >= KT_SELF_TIMES && group->values.count,
             has_parts = has_self && detail == KT_ALL_PARTS;
        if (!group->count)
            continue;
        KT_TRY(KT_ADD_ROW(table, kt_count_cell(group->count),
                          kt_count_cell(group->count - group->values.count),
                          kt_integer_cell_if(has_self, group->sums[KT_SELF_TIME]),
                          kt_integer_cell_if(has_parts, group->sums[KT_TIME_ASLEEP]),
                          kt_integer_cell_if(has_parts, group->sums[KT_TIME_INTERRUPTED]),
                          KT_FIGURE_CELLS(&group->values), group->key[0], group->key[1]));
    }
    return kt_table_sort(table, kt_table_find_column(table, "self_ns"), true);
}

static kt_error *analyse_calls(struct kt_pass *pass, struct kt_functions *functions,
                               const struct kt_analysis_request *request, struct kt_answer *answer)
{
    static const struct kt_column stack_columns[] = {{"stack", "stack", KT_COLUMN_TEXT},
                                                     {"self_ns", "self", KT_COLUMN_DURATION},
                                                     {"asleep_ns", "asleep", KT_COLUMN_DURATION}};
    static const struct kt_column histogram_columns[] = {KEY_COLUMNS, KT_HISTOGRAM_COLUMNS};
    enum kt_call_detail detail;
    bool folds = kt_setting(request, "folded");
    KT_TRY(kt_follow_calls(pass, functions, folds, &detail));
    if (pass->met_gap)
        return NULL;
    KT_TRY(tabulate_calls(functions, detail, answer));
    if (folds)
        KT_TRY(add_stacks(functions, stack_columns, KT_COUNT(stack_columns), answer));
    if (kt_setting(request, "histogram"))
        KT_TRY(kt_groups_add_histograms(&functions->groups, histogram_columns, answer));
    if (detail != KT_TOTALS_ONLY || !kt_table_row_count(answer->tables.items[0]))
        return kt_pass_report(pass, "calls", answer);
    pass->outcomes[KT_TIMED] = pass->outcomes[KT_WITHOUT_START];
    pass->outcomes[KT_WITHOUT_START] = 0;
    KT_TRY(kt_pass_report(pass, "calls", answer));
    return kt_answer_say(
        answer,
        "Only exits were recorded, as under tracing_thresh, so there are no self times and no stacks.");
}

static kt_error *attempt(struct kt_pass *pass, const struct kt_analysis_request *request,
                         struct kt_answer *answer)
{
    struct kt_functions functions;
    kt_error *error = kt_functions_init(&functions, request->trace);
    if (!error)
        error = analyse_calls(pass, &functions, request, answer);
    kt_functions_free(&functions);
    return error;
}

static kt_error *analyse_stacks(struct kt_pass *pass, struct kt_functions *functions,
                                const struct kt_analysis_request *request, struct kt_answer *answer)
{
    static const struct kt_column columns[] = {{"count", "stacks", KT_COLUMN_INTEGER},
                                               {"percent", "share", KT_COLUMN_PERCENT},
                                               {"innermost", "innermost", KT_COLUMN_INTEGER},
                                               KEY_COLUMNS};
    static const struct kt_column stack_columns[] = {{"stack", "stack", KT_COLUMN_TEXT},
                                                     {"count", "count", KT_COLUMN_INTEGER}};
    uint64_t count = 0;
    KT_TRY(kt_functions_init(functions, request->trace));
    KT_TRY(kt_count_stacks(pass, functions, &count));
    struct kt_table *table = KT_ADD_TABLE(answer, .name = "functions", KT_COLUMNS(columns));
    KT_NEED(table);
    kt_groups_sort(&functions->groups, KT_BY_COUNT);
    for (size_t i = 0; i < functions->groups.list.count; i++) {
        const struct kt_group *group = functions->groups.list.items[i];
        KT_TRY(KT_ADD_ROW(table, kt_count_cell(group->count),
                          kt_percent_cell((int64_t)group->count, (int64_t)count),
                          kt_integer_cell(group->sums[KT_STACKS_ENDED]), group->key[0], group->key[1]));
    }
    if (kt_setting(request, "folded"))
        KT_TRY(add_stacks(functions, stack_columns, KT_COUNT(stack_columns), answer));
    KT_TRY(kt_answer_add_scalar(answer, (struct kt_column){"stack_count", "Stacks", KT_COLUMN_INTEGER},
                                kt_count_cell(count)));
    KT_TRY(kt_answer_add_scalar(answer, (struct kt_column){"gaps", NULL, KT_COLUMN_INTEGER},
                                kt_count_cell(pass->gaps)));
    return kt_report_gaps(pass->gaps, answer);
}

static kt_error *run(const struct kt_analysis_request *request, struct kt_answer *answer)
{
    bool wants_stacks = kt_setting(request, "stacks"), has_calls = false;
    KT_TRY(wants_stacks ? NULL : kt_find_events(request->trace, call_kinds, &has_calls));
    if (has_calls)
        return kt_pass_run(request, NULL, 0, attempt, answer);
    KT_TRY(kt_require_events(
        request->trace, (enum kt_fact_kind[]){KT_FACT_STACK, KT_FACT_USER_STACK, KT_FACT_NONE},
        wants_stacks ? "stack events; record events with the option stacktrace"
                     : "function entries and exits, and no stacks; record with -p function_graph, "
                       "or record events with the option stacktrace"));
    struct kt_pass pass;
    struct kt_functions functions = {0};
    kt_error *error = kt_pass_open(&pass, request->trace, &request->query, NULL, 0);
    if (!error)
        error = analyse_stacks(&pass, &functions, request, answer);
    kt_functions_free(&functions);
    kt_pass_close(&pass);
    return error;
}

static const struct kt_option options[] = {
    {KT_SETTING, "stacks", NULL, "use the stack events, though there are entries and exits too"},
    {KT_SETTING, "folded", NULL, "print a line for each stack, as flamegraph.pl reads them"},
    {KT_SETTING, "histogram", NULL, "also the distribution of each function's totals"},
    {0},
};

const struct kt_analysis kt_funcs_analysis = {"funcs", options, run};
