#include "cli/answer.h"

#include "base/text/suggest.h"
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
        return parse_count("--rows", argument, 0, INT64_MAX, &options->rows);
    }
}

struct kt_analysis_request request_of(const struct invocation *invocation)
{
    return (struct kt_analysis_request){.trace = invocation->trace,
                                        .query = invocation->query,
                                        .settings = invocation->analysis_settings.items,
                                        .setting_count = invocation->analysis_settings.count};
}

static kt_error *find_table(const struct kt_answer *answer, const char *name, const struct kt_table **found)
{
    struct kt_buffer names = {0};
    for (size_t i = 0; i < answer->tables.count && !*found; i++) {
        const struct kt_table *table = answer->tables.items[i];
        if (!kt_table_is_named(table))
            continue;
        kt_put_format(&names, "%s%s", names.size ? ", " : "", table->name);
        *found = strcmp(table->name, name) == 0 ? table : NULL;
    }
    kt_error *error =
        *found ? NULL
               : kt_fail(KT_BAD_USAGE, "no table '%s'; the tables are %s", name, kt_buffer_text(&names));
    kt_buffer_free(&names);
    return error;
}

/* The rows of a histogram have an order and a number of their own. */
static bool is_ranking(const struct kt_table *table)
{
    return table->shape == KT_SHAPE_ROWS && !table->group_columns;
}

static kt_error *sort_tables(struct kt_answer *answer, const char *name)
{
    struct kt_suggestion suggestion = {kt_span_of(name), NULL, 0};
    bool found = false;
    for (size_t i = 0; i < answer->tables.count; i++) {
        struct kt_table *table = answer->tables.items[i];
        size_t column = kt_table_find_column(table, name);
        for (size_t known = 0; is_ranking(table) && known < table->column_count; known++)
            kt_suggest(&suggestion, table->columns[known].name);
        if (!is_ranking(table) || column == table->column_count)
            continue;
        found = true;
        KT_TRY(kt_sort_by_name(table, name));
    }
    return found ? NULL : kt_fail_unknown(&suggestion, "column");
}

static kt_error *print_answer(struct invocation *invocation, struct kt_answer *answer)
{
    const struct answer_options *options = invocation->settings;
    const struct kt_table *only = NULL;
    struct kt_buffer text = {0};
    if (options->table)
        KT_TRY(find_table(answer, options->table, &only));
    if (options->sort)
        KT_TRY(sort_tables(answer, options->sort));
    for (size_t i = 0; options->limits_rows && i < answer->tables.count; i++)
        if (is_ranking(answer->tables.items[i]))
            kt_table_keep_rows(answer->tables.items[i], options->rows);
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
