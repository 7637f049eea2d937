#include "cli/answer.h"

#include "cli/output.h"

const struct kt_option form_options[] = {
    {AS_JSON, "json", NULL, "one object that holds every table; times in nanoseconds"},
    {AS_CSV, "csv", NULL, "the first table, as CSV"},
    {0},
};

const struct kt_option table_options[] = {
    {ONE_TABLE, "table", "NAME", "only this table"},
    {SORT_BY, "sort", "COLUMN", "numbers largest first, text from A"},
    {ROW_LIMIT, "rows", "N", "only the first N rows of each table"},
    {0},
};

kt_error *handle_answer_option(struct invocation *invocation, int option, const char *argument)
{
    struct answer_options *options = invocation->settings;
    enum kt_form form = option == AS_JSON ? KT_FORM_JSON : KT_FORM_CSV;
    switch (option) {
    case AS_JSON:
    case AS_CSV:
        if (options->form != KT_FORM_TEXT && options->form != form)
            return kt_fail(KT_BAD_USAGE, "give --json or --csv, not both");
        options->form = form;
        return NULL;
    case ONE_TABLE:
        options->table = argument;
        return NULL;
    case SORT_BY:
        options->sort = argument;
        return NULL;
    default:
        options->limits_rows = true;
        return kt_parse_count("--rows", argument, 0, INT64_MAX, &options->rows);
    }
}

struct kt_analysis_request request_of(const struct invocation *invocation)
{
    return (struct kt_analysis_request){.trace = invocation->trace,
                                        .query = invocation->query,
                                        .settings = invocation->analysis_settings.items,
                                        .setting_count = invocation->analysis_settings.count};
}

static kt_error *print_answer(struct invocation *invocation, struct kt_answer *answer)
{
    const struct answer_options *options = invocation->settings;
    const struct kt_table *only = NULL;
    struct kt_buffer text = {0};
    if (options->table)
        KT_TRY(kt_answer_find_table(answer, options->table, &only));
    KT_TRY(kt_answer_arrange(answer, options->sort, options->limits_rows ? options->rows : KT_NO_LIMIT));
    kt_put_answer(&text, answer, only, options->form);
    return output_flush(invocation->output, &text);
}

kt_error *print_analysis(struct invocation *invocation, const struct kt_analysis_request *request)
{
    const struct answer_options *options = invocation->settings;
    struct kt_analysis_request narrowed = *request;
    struct kt_answer answer = {0};
    narrowed.rows = options->limits_rows ? KT_MAX(options->rows, 1) : 0;
    narrowed.sort = options->sort;
    narrowed.table = options->table;
    kt_error *error = kt_analyse(invocation->command->analysis, &narrowed, &answer);
    invocation->exceeded |= !error && answer.exceeds_threshold;
    if (!error)
        error = print_answer(invocation, &answer);
    kt_answer_free(&answer);
    return error;
}

void limit_text_rows(struct invocation *invocation, uint64_t rows)
{
    struct answer_options *options = invocation->settings;
    options->rows = options->limits_rows ? options->rows : rows;
    options->limits_rows |= options->form == KT_FORM_TEXT;
}

kt_error *run_analysis(struct invocation *invocation)
{
    struct kt_analysis_request request = request_of(invocation);
    return print_analysis(invocation, &request);
}
