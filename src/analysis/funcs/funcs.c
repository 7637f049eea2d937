#include "analysis/funcs/funcs.h"

kt_error *kt_funcs_reset(void *data)
{
    struct kt_funcs *funcs = data;
    kt_shared_groups_clear(&funcs->functions);
    kt_shared_groups_clear(&funcs->stacks);
    return NULL;
}

void kt_put_frame(struct kt_buffer *text, const char *name)
{
    kt_put_text(text, text->size ? ";" : "");
    size_t at = text->size;
    for (kt_put_text(text, name); at < text->size; at++)
        text->data[at] = text->data[at] == ';' ? ':' : text->data[at];
}

void kt_fold_stack(struct kt_buffer *text, const char *comm, const struct kt_stack *stack)
{
    kt_put_frame(text, comm ?: "<...>");
    for (uint32_t i = stack->count; i-- > 0;)
        kt_put_frame(text, stack->frames[i]->name);
}

bool kt_frame_is_repeated(const struct kt_stack *stack, uint32_t first, uint32_t frame)
{
    for (uint32_t i = first; i < frame; i++)
        if (stack->frames[i] == stack->frames[frame])
            return true;
    return false;
}

kt_error *kt_tabulate_stacks(struct kt_groups *stacks, const struct kt_column *columns, size_t count,
                             struct kt_answer *answer)
{
    struct kt_table *table =
        KT_ADD_TABLE(answer, .name = "stacks", .columns = columns, .column_count = count);
    KT_NEED(table);
    for (; stacks->list.count; kt_groups_truncate(stacks, stacks->list.count - 1)) {
        const struct kt_group *stack = stacks->list.items[stacks->list.count - 1];
        KT_TRY(stack->sums[0] || stack->sums[1]
                   ? KT_ADD_ROW(table, stack->key[0], kt_integer_cell(stack->sums[0]),
                                kt_integer_cell(stack->sums[1]))
                   : NULL);
    }
    return kt_table_sort(table, 0, false);
}

static kt_error *name_function(const struct kt_key *key, struct kt_cell *cells, struct kt_buffer *text,
                               void *data)
{
    (void)text;
    cells[0] = kt_machine_cell(&((struct kt_funcs *)data)->pass.subject, kt_pointer_in(key->words[0]));
    cells[1] = kt_text_cell(((const struct kt_function *)kt_pointer_in(key->words[1]))->name);
    return NULL;
}

static void put_path(struct kt_buffer *text, const struct kt_call_path *path)
{
    if (path->caller)
        put_path(text, path->caller);
    kt_put_frame(text, path->name);
}

static kt_error *name_path(const struct kt_key *key, struct kt_cell *cells, struct kt_buffer *text,
                           void *data)
{
    (void)data;
    put_path(text, kt_pointer_in(key->words[0]));
    cells[0] = kt_span_cell(kt_buffer_since(text, 0));
    return NULL;
}

static kt_error *analyse(struct kt_funcs *funcs, const struct kt_analysis_request *request,
                         struct kt_answer *answer)
{
    bool has_calls = false;
    KT_TRY(kt_pass_open(&funcs->pass, request->trace, request, NULL));
    KT_TRY(kt_shared_groups_init(&funcs->functions, request->trace, 2, name_function, funcs));
    KT_TRY(kt_shared_groups_init(&funcs->stacks, request->trace, 1, name_path, funcs));
    funcs->stacks.groups.limit = KT_STACK_LIMIT;
    if (kt_setting(request, "wall"))
        return kt_time_wall(funcs, answer);
    KT_TRY(kt_setting(request, "stacks") ? NULL : kt_find_events(request->trace, KT_CALL_FACTS, &has_calls));
    return has_calls ? kt_time_calls(funcs, request, answer) : kt_count_stacks(funcs, request, answer);
}

static kt_error *run(const struct kt_analysis_request *request, struct kt_answer *answer)
{
    struct kt_funcs funcs = {.folds = kt_setting(request, "folded")};
    kt_error *error = analyse(&funcs, request, answer);
    kt_pass_close(&funcs.pass);
    kt_shared_groups_free(&funcs.functions);
    kt_shared_groups_free(&funcs.stacks);
    return error;
}

static const struct kt_option options[] = {
    {KT_SETTING, "stacks", NULL, "use the stack events, though there are entries and exits too"},
    {KT_SETTING, "wall", NULL, "the time on and off a CPU together, from samples and the stacks of switches"},
    {KT_SETTING, "folded", NULL, "print a line for each stack, as flamegraph.pl reads them"},
    {KT_SETTING, "histogram", NULL, "also the distribution of each function's totals"},
    KT_PINNED_OPTION,
    {0},
};

const struct kt_analysis kt_funcs_analysis = {"funcs", options, run};
