#include "analysis/analysis.h"

#include "base/text/suggest.h"
#include "model/clock.h"

/* Beyond twice those that are wanted, so that sorting is rare. */
#define SPARE_ROWS 1024

static kt_error *check_setting(const char *command, const struct kt_option *options,
                               struct kt_setting setting)
{
    for (const struct kt_option *known = options; known && known->id; known++) {
        bool needs_value = known->value;
        if (known->id != KT_SETTING || strcmp(known->name, setting.name) != 0)
            continue;
        if (needs_value == !!setting.value)
            return NULL;
        return kt_fail(KT_BAD_USAGE, "%s: '%s' %s", command, setting.name,
                       needs_value ? "needs a value" : "takes no value");
    }
    return kt_fail(KT_BAD_USAGE, "%s has no option '%s'", command, setting.name);
}

kt_error *kt_check_settings(const char *command, const struct kt_option *options,
                            const struct kt_setting *settings, size_t count)
{
    for (size_t i = 0; i < count; i++)
        KT_TRY(check_setting(command, options, settings[i]));
    return NULL;
}

kt_error *kt_analyse(const struct kt_analysis *analysis, const struct kt_analysis_request *request,
                     struct kt_answer *answer)
{
    KT_TRY(kt_check_settings(analysis->name, analysis->options, request->settings, request->setting_count));
    answer->counts_ticks = kt_trace_counts_ticks(request->trace);
    KT_TRY(analysis->run(request, answer));
    return kt_notices_check(&request->trace->notices);
}

const char *kt_setting(const struct kt_analysis_request *request, const char *name)
{
    for (size_t i = request->setting_count; i-- > 0;)
        if (strcmp(request->settings[i].name, name) == 0)
            return request->settings[i].value ? request->settings[i].value : "";
    return NULL;
}

bool kt_trace_counts_ticks(const kt_trace *trace)
{
    for (size_t i = 0; i < trace->source_count; i++)
        if (!kt_source_counts_ticks(&trace->sources[i]))
            return false;
    return trace->source_count;
}

struct kt_cell kt_source_cell(const kt_trace *trace, const struct kt_source *source)
{
    return trace->source_count > 1 ? kt_text_cell(source->input.name) : KT_NO_CELL;
}

kt_error *kt_parse_duration_setting(const char *name, const char *text, bool ticks, int64_t *duration)
{
    kt_error *error = kt_parse_time(text, ticks, duration);
    if (error)
        return kt_error_at(error, "--%s", name);
    if (*duration < 0 || (*duration && !ticks && text[strlen(text) - 1] != 's'))
        return kt_fail(KT_BAD_USAGE, "--%s takes a length of time with its unit, such as 500us, not '%s'",
                       name, text);
    return NULL;
}

bool kt_may_have_events(const kt_trace *trace, uint64_t facts)
{
    for (size_t id = 0; id < trace->type_count; id++)
        if (facts >> kt_fact_expected(kt_trace_type(trace, id)) & 1)
            return true;
    return false;
}

/* Numbers go from the largest down, and texts by the alphabet. False if it has no such column. */
static bool find_sort_column(const struct kt_table *table, const char *name, struct kt_sort_column *by)
{
    if ((by->column = kt_table_find_column(table, name)) == table->column_count)
        return false;
    by->largest_first = table->columns[by->column].type != KT_COLUMN_TEXT &&
                        !(table->cells.count && kt_cell_has_text(kt_table_row(table, 0) + by->column));
    return true;
}

kt_error *kt_sort_by_name(struct kt_table *table, const char *name)
{
    struct kt_sort_column by;
    return find_sort_column(table, name, &by) ? kt_table_sort_by(table, &by, 1) : NULL;
}

kt_error *kt_answer_find_table(const struct kt_answer *answer, const char *name,
                               const struct kt_table **found)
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

kt_error *kt_answer_arrange(struct kt_answer *answer, const char *sort, uint64_t rows)
{
    KT_TRY(sort ? sort_tables(answer, sort) : NULL);
    for (size_t i = 0; i < answer->tables.count; i++)
        if (is_ranking(answer->tables.items[i]))
            kt_table_keep_rows(answer->tables.items[i], rows);
    return NULL;
}

kt_error *kt_rank_rows(const struct kt_analysis_request *request, struct kt_table *table, const char *column,
                       bool is_final)
{
    static const char *const ties[] = {"source", "pid", "cpu"};
    struct kt_sort_column by[KT_COUNT(ties) + 1];
    if (!is_final && request->table && strcmp(request->table, table->name) != 0)
        kt_table_clear(table);
    if (!is_final && (!request->rows || kt_table_row_count(table) / 2 < request->rows + SPARE_ROWS))
        return NULL;
    size_t count = find_sort_column(table, column, by);
    for (size_t i = 0; i < KT_COUNT(ties); i++) {
        by[count] = (struct kt_sort_column){kt_table_find_column(table, ties[i]), false};
        count += by[count].column < table->column_count;
    }
    KT_TRY(kt_table_sort_by(table, by, count));
    if (is_final)
        return NULL;
    KT_TRY(request->sort ? kt_sort_by_name(table, request->sort) : NULL);
    /* A copy leaves the texts of the other rows behind. */
    struct kt_table all = *table;
    memset(&table->cells, 0, sizeof(table->cells));
    table->texts = (struct kt_arena){0};
    kt_error *error = NULL;
    for (size_t row = 0; !error && row < request->rows; row++)
        error = kt_table_add(table, kt_table_row(&all, row), all.column_count);
    kt_table_free(&all);
    return error;
}
