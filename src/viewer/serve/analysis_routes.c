/* The routes that run analyses, and give their tables. */
#include "analysis/provider.h"
#include "analysis/reports/reports.h"
#include "base/text/escape.h"
#include "base/text/json.h"
#include "output/tables/table_output.h"
#include "viewer/serve/request.h"

#define USUAL_ROWS 100
#define SETTING_LIMIT 16

static const char *type_name(enum kt_column_type type)
{
    return type == KT_COLUMN_TIME       ? "time"
           : type == KT_COLUMN_DURATION ? "duration"
           : type == KT_COLUMN_PERCENT  ? "percent"
           : type == KT_COLUMN_TEXT     ? "text"
                                        : "number";
}

static void put_cell(struct kt_buffer *out, const struct kt_cell *cell)
{
    kt_put_json_comma(out);
    if (kt_cell_has_text(cell))
        kt_put_json_string(out, cell->text);
    else if (cell->kind == KT_ABSENT || (cell->kind == KT_REAL && !__builtin_isfinite(cell->real)))
        kt_put_text(out, "null");
    else
        kt_put_plain_cell(out, cell);
}

static void put_table(struct kt_buffer *out, const struct kt_table *table, bool has_more)
{
    kt_put_json_comma(out);
    kt_put_format(out, "{\"more\":%s,\"columns\":[", has_more ? "true" : "false");
    for (const struct kt_column *column = table->columns; column < table->columns + table->column_count;
         column++) {
        kt_put_json_comma(out);
        kt_put_format(out, "{\"type\":\"%s\"", type_name(column->type));
        kt_put_json_member(out, "name", column->name);
        kt_put_json_member(out, "title", column->title);
        kt_put_char(out, '}');
    }
    kt_put_text(out, "],\"rows\":[");
    for (size_t row = 0; row < kt_table_row_count(table); row++) {
        kt_put_json_comma(out);
        kt_put_char(out, '[');
        for (size_t i = 0; i < table->column_count; i++)
            put_cell(out, &kt_table_row(table, row)[i]);
        kt_put_char(out, ']');
    }
    kt_put_char(out, ']');
    kt_put_json_member(out, "name", table->name);
    kt_put_json_member(out, "title", table->title);
    kt_put_char(out, '}');
}

void kt_put_api_answer(struct kt_buffer *out, struct kt_answer *answer, size_t rows)
{
    struct kt_buffer text = {0};
    kt_put_text(out, "\"tables\":[");
    for (size_t i = 0; i < answer->tables.count; i++) {
        struct kt_table *table = answer->tables.items[i];
        bool has_more = kt_table_row_count(table) > rows;
        if (table->shape != KT_SHAPE_PROSE)
            kt_table_keep_rows(table, rows);
        if (table->shape == KT_SHAPE_ROWS && !table->is_hidden)
            put_table(out, table, has_more);
    }
    kt_put_text(out, "],\"notes\":[");
    for (size_t i = 0; i < answer->tables.count; i++)
        for (size_t at = 0;
             answer->tables.items[i]->shape == KT_SHAPE_PROSE && at < answer->tables.items[i]->cells.count;
             at++)
            put_cell(out, &answer->tables.items[i]->cells.items[at]);
    kt_put_text(out, "],\"json\":");
    kt_put_answer(out, answer, NULL, KT_FORM_JSON);
    kt_put_answer(&text, answer, NULL, KT_FORM_TEXT);
    kt_put_json_member(out, "text", kt_buffer_text(&text));
    out->failed |= text.failed;
    kt_buffer_free(&text);
}

/* Frees the answer. */
static kt_error *give(struct kt_api_call *call, struct kt_answer *answer, kt_error *error)
{
    size_t rows = 0;
    error = error ?: kt_api_rows(call, USUAL_ROWS, &rows);
    kt_put_char(&call->out, '{');
    if (!error)
        kt_put_api_answer(&call->out, answer, rows);
    kt_put_char(&call->out, '}');
    kt_answer_free(answer);
    return error;
}

/* Parameters give times as integers, and `between` as `start` and `end`. The value is NULL if it is not
 * given. */
static kt_error *find_setting(struct kt_api_call *call, struct kt_setting *setting)
{
    int64_t start, end;
    if (strcmp(setting->name, "inputs") == 0) {
        setting->value = call->viewer->inputs;
    } else if (strcmp(setting->name, "at") == 0 && kt_api_text(call, "at")) {
        KT_TRY(kt_api_time(call, "at", &start));
        KT_NEED(setting->value = kt_api_time_text(call, start));
    } else if (strcmp(setting->name, "between") == 0 && kt_api_text(call, "start")) {
        KT_TRY(kt_api_time(call, "start", &start) ?: kt_api_time(call, "end", &end));
        const char *first = kt_api_time_text(call, start), *second = kt_api_time_text(call, end);
        KT_NEED(first && second && (setting->value = kt_arena_format(&call->arena, "%s..%s", first, second)));
    } else if (kt_span_is_among(kt_span_of(setting->name), "span kind by folded wall")) {
        setting->value = kt_api_text(call, setting->name);
    }
    return NULL;
}

static kt_error *analyse(struct kt_api_call *call, const char *name, struct kt_answer *answer)
{
    struct kt_setting settings[SETTING_LIMIT];
    struct kt_analysis_request request = {.trace = call->viewer->trace, .settings = settings};
    const struct kt_analysis *analysis;
    size_t rows;
    KT_TRY(kt_find_analysis(name, &analysis));
    KT_TRY(kt_api_select(call, true));
    KT_TRY(kt_api_rows(call, USUAL_ROWS, &rows));
    for (const struct kt_option *option = analysis->options;
         option && option->name && request.setting_count < SETTING_LIMIT; option++) {
        struct kt_setting *setting = &settings[request.setting_count];
        *setting = (struct kt_setting){option->name, NULL};
        KT_TRY(find_setting(call, setting));
        request.setting_count += !!setting->value;
        setting->value = option->value ? setting->value : NULL;
    }
    request.query = kt_api_query(call);
    request.rows = rows + 1;
    kt_viewer_allow_long_job();
    return kt_analyse(analysis, &request, answer);
}

kt_error *kt_route_explain(struct kt_api_call *call)
{
    struct kt_answer answer = {0};
    return give(call, &answer, analyse(call, "explain", &answer));
}

kt_error *kt_route_analysis(struct kt_api_call *call)
{
    struct kt_answer answer = {0};
    const char *name = kt_api_text(call, "name");
    if (!name || !*name || !kt_span_is_among(kt_span_of(name), "triage spans waits funcs"))
        return kt_fail(KT_BAD_USAGE, "'name' must be triage, spans, waits or funcs");
    return give(call, &answer, analyse(call, name, &answer));
}

static kt_error *add_counts(const struct kt_summary *summary, struct kt_answer *answer)
{
    static const struct kt_column columns[] = {{"event", "event", KT_COLUMN_TEXT},
                                               {"count", "count", KT_COLUMN_INTEGER}};
    struct kt_table *table = KT_ADD_TABLE(answer, .name = "events", KT_COLUMNS(columns));
    struct kt_stream_tally sum = {0};
    KT_NEED(table);
    for (const struct kt_tally *tally = summary->tallies; tally < summary->tallies + summary->count;
         tally++) {
        kt_tally_sum(tally, &sum);
        for (size_t i = 0; i < tally->source->type_count; i++)
            if (tally->by_type[i])
                KT_TRY(KT_ADD_ROW(table, kt_text_cell(tally->source->types[i].name),
                                  kt_count_cell(tally->by_type[i])));
    }
    KT_TRY(KT_ADD_ROW(table, kt_text_cell("(all)"), kt_count_cell(sum.events)));
    if (sum.gaps)
        KT_TRY(KT_ADD_ROW(table, kt_text_cell("(gaps)"), kt_count_cell(sum.gaps)));
    return kt_table_sort(table, 1, true);
}

static kt_error *count_events(struct kt_api_call *call, struct kt_answer *answer)
{
    struct kt_results results = {0};
    struct kt_summary summary = {0};
    KT_TRY(kt_api_select(call, false));
    struct kt_query query = kt_api_query(call);
    kt_error *error = kt_results_open(&results, call->viewer->trace, &query);
    if (!error && !(error = kt_summarise(&results, &summary)))
        error = add_counts(&summary, answer);
    kt_summary_free(&summary);
    kt_results_close(&results);
    return error;
}

static kt_error *describe_range(struct kt_api_call *call, struct kt_answer *answer)
{
    const struct kt_summary *totals = &call->viewer->totals;
    uint64_t switches = 0;
    for (size_t i = 0; i < totals->count; i++)
        for (size_t type = 0; type < totals->tallies[i].source->type_count; type++)
            if (kt_fact_expected(&totals->tallies[i].source->types[type]) == KT_FACT_SWITCH)
                switches += totals->tallies[i].by_type[type];
    KT_TRY(kt_api_select(call, true));
    if (switches)
        KT_TRY(kt_analyse(
            &kt_top_analysis,
            &(struct kt_analysis_request){.trace = call->viewer->trace, .query = kt_api_query(call)},
            answer));
    return count_events(call, answer);
}

kt_error *kt_route_range(struct kt_api_call *call)
{
    struct kt_answer answer = {0};
    return give(call, &answer, describe_range(call, &answer));
}
