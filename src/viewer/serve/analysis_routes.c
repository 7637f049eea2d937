/* The routes that run analyses, and give their tables. */
#include "analysis/reports/reports.h"
#include "base/text/escape.h"
#include "base/text/json.h"
#include "output/tables/table_output.h"
#include "timeline/old/coverage.h"
#include "viewer/serve/request.h"

#define ROW_LIMIT 100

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

static void put_table(struct kt_buffer *out, const struct kt_table *table)
{
    kt_put_json_comma(out);
    kt_put_text(out, "{\"columns\":[");
    for (const struct kt_column *column = table->columns; column < table->columns + table->column_count;
         column++) {
        kt_put_json_comma(out);
        kt_put_format(out, "{\"type\":\"%s\"", type_name(column->type));
        kt_put_json_member(out, "name", column->name);
        kt_put_json_member(out, "title", column->title);
        kt_put_char(out, '}');
    }
    kt_put_text(out, "],\"rows\":[");
    for (size_t row = 0; row < KT_MIN(kt_table_row_count(table), ROW_LIMIT); row++) {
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

/* Frees the answer. */
static kt_error *give(struct kt_call *call, struct kt_answer *answer, kt_error *error)
{
    struct kt_buffer text = {0};
    kt_put_text(&call->out, "{\"tables\":[");
    for (size_t i = 0; !error && i < answer->tables.count; i++) {
        struct kt_table *table = answer->tables.items[i];
        if (table->shape != KT_SHAPE_PROSE)
            kt_table_keep_rows(table, ROW_LIMIT);
        if (table->shape == KT_SHAPE_ROWS && !table->is_hidden)
            put_table(&call->out, table);
    }
    if (!error)
        kt_put_answer(&text, answer, NULL, KT_FORM_TEXT);
    kt_put_char(&call->out, ']');
    kt_put_json_member(&call->out, "text", kt_buffer_text(&text));
    kt_put_char(&call->out, '}');
    call->out.failed |= text.failed;
    kt_buffer_free(&text);
    kt_answer_free(answer);
    return error;
}

kt_error *kt_route_explain(struct kt_call *call)
{
    struct kt_answer answer = {0};
    int64_t time;
    KT_TRY(kt_call_time(call, "at", &time));
    KT_TRY(kt_call_select(call, true));
    struct kt_setting settings[] = {{"at", kt_call_time_text(call, time)}, {"inputs", call->viewer->inputs}};
    KT_NEED(settings[0].value);
    struct kt_analysis_request request = {.trace = call->viewer->trace,
                                          .query = kt_call_query(call),
                                          .settings = settings,
                                          .setting_count = KT_COUNT(settings)};
    return give(call, &answer, kt_analyse(&kt_explain_analysis, &request, &answer));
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

static kt_error *count_events(struct kt_call *call, struct kt_answer *answer)
{
    struct kt_results results = {0};
    struct kt_summary summary = {0};
    KT_TRY(kt_call_select(call, false));
    struct kt_query query = kt_call_query(call);
    kt_error *error = kt_results_open(&results, call->viewer->trace, &query);
    if (!error && !(error = kt_summarise(&results, &summary)))
        error = add_counts(&summary, answer);
    kt_summary_free(&summary);
    kt_results_close(&results);
    return error;
}

static kt_error *describe_range(struct kt_call *call, struct kt_answer *answer)
{
    const struct kt_summary *totals = &call->viewer->totals;
    uint64_t switches = 0;
    for (size_t i = 0; i < totals->count; i++)
        switches += kt_tally_count_facts(&totals->tallies[i], KT_FACT_SWITCH);
    KT_TRY(kt_call_select(call, true));
    if (switches)
        KT_TRY(kt_analyse(
            &kt_top_analysis,
            &(struct kt_analysis_request){.trace = call->viewer->trace, .query = kt_call_query(call)},
            answer));
    return count_events(call, answer);
}

kt_error *kt_route_range(struct kt_call *call)
{
    struct kt_answer answer = {0};
    return give(call, &answer, describe_range(call, &answer));
}
