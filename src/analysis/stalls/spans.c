/* The longest spans, with where their tasks' time went, and the figures of each name. */
#include "analysis/reports/gate.h"
#include "analysis/reports/span_reader.h"
#include "analysis/stalls/stalls.h"
#include "analysis/stalls/survey.h"

#include <inttypes.h>

/* Unless the caller asks for another number. The table of the same name has them all. */
#define USUAL_ROWS 10000

/* clang-format off */
#define SPLIT_COLUMNS {"running_ns", "running", KT_COLUMN_DURATION}, {"runnable_ns", "runnable", KT_COLUMN_DURATION}, \
    {"blocked_ns", "blocked", KT_COLUMN_DURATION}, {"asleep_ns", "asleep", KT_COLUMN_DURATION}
#define DETAIL_COLUMNS {"unknown_ns", "unknown", KT_COLUMN_DURATION}, {"tgid", NULL, KT_COLUMN_INTEGER}, {"kind", NULL, KT_COLUMN_TEXT}, \
    {"depth", NULL, KT_COLUMN_INTEGER}, {"inexact", "at least, for", KT_COLUMN_TEXT}, KT_SOURCE_COLUMN
/* clang-format on */
#define STATE_CELL(split, state) kt_integer_cell_if((split)->is_known, (split)->in_state[state])
#define SPLIT_CELLS(split)                                                   \
    STATE_CELL(split, KT_TASK_RUNNING), STATE_CELL(split, KT_TASK_RUNNABLE), \
        STATE_CELL(split, KT_TASK_BLOCKED), STATE_CELL(split, KT_TASK_SLEEPING)
#define DETAIL_CELLS(subject, one)                                                      \
    kt_integer_cell_if((one)->split.is_known && (one)->split.in_state[KT_TASK_UNKNOWN], \
                       (one)->split.in_state[KT_TASK_UNKNOWN]),                         \
        kt_integer_cell_if((one)->span.task.process > 0, (one)->span.task.process),     \
        kt_text_cell((one)->kind), kt_count_cell((one)->depth),                         \
        kt_text_cell(outcome_names[(one)->span.outcome]), kt_machine_cell(subject, (one)->span.machine)

static const char *const outcome_names[KT_OUTCOME_COUNT] = {
    [KT_ACROSS_GAP] = "gap", [KT_WITHOUT_END] = "no_end"};

static kt_error *add_spans(const struct kt_span_survey *survey, struct kt_answer *answer)
{
    static const struct kt_column columns[] = {{"name", "span", KT_COLUMN_TEXT},
                                               {"pid", "pid", KT_COLUMN_INTEGER},
                                               {"comm", "task", KT_COLUMN_TEXT},
                                               {"start_ns", "start", KT_COLUMN_TIME},
                                               {"duration_ns", "duration", KT_COLUMN_DURATION},
                                               SPLIT_COLUMNS,
                                               DETAIL_COLUMNS};
    struct kt_table *table =
        KT_ADD_TABLE(answer, .name = "spans", .title = "The longest", KT_COLUMNS(columns));
    KT_NEED(table);
    for (size_t i = 0; i < survey->longest.spans.count; i++) {
        const struct kt_listed_span *one = &survey->longest.spans.items[i];
        KT_TRY(KT_ADD_ROW(table, kt_text_cell(one->name), kt_id_cell(one->span.task.pid),
                          kt_text_cell(one->comm), kt_integer_cell(one->span.start),
                          kt_integer_cell(kt_length_of(&one->span)), SPLIT_CELLS(&one->split),
                          DETAIL_CELLS(&survey->source.pass.subject, one)));
    }
    return NULL;
}

static kt_error *add_names(const struct kt_span_survey *survey, struct kt_answer *answer)
{
    static const struct kt_column columns[] = {
        {"name", "name", KT_COLUMN_TEXT},          KT_DURATION_COLUMNS,
        {"inexact", NULL, KT_COLUMN_INTEGER},      {"running_ns", NULL, KT_COLUMN_DURATION},
        {"runnable_ns", NULL, KT_COLUMN_DURATION}, {"blocked_ns", NULL, KT_COLUMN_DURATION},
        {"asleep_ns", NULL, KT_COLUMN_DURATION},   KT_SOURCE_COLUMN};
    struct kt_table *table =
        KT_ADD_TABLE(answer, .name = "names", .title = "By name, numbers aside", KT_COLUMNS(columns));
    KT_NEED(table);
    for (size_t i = 0; i < survey->groups.count; i++) {
        struct kt_span_group *group = survey->groups.items[i];
        KT_TRY(KT_ADD_ROW(
            table,
            kt_text_cell(*group->pattern || survey->groups.count < KT_SPAN_NAME_LIMIT ? group->pattern
                                                                                      : "(other names)"),
            KT_DISTRIBUTION_CELLS(&group->lengths), kt_count_cell(group->inexact), SPLIT_CELLS(&group->split),
            kt_machine_cell(&survey->source.pass.subject, group->machine)));
    }
    return kt_sort_by_name(table, "name") ?: kt_sort_by_name(table, "max_ns");
}

/* Nothing says how long a span went on after events were lost inside it. */
static kt_error *add_gate(const struct kt_span_survey *survey, struct kt_answer *answer)
{
    struct kt_gate gate = {survey->limit, survey->over_limit,
                           .gap = kt_longest_gap(&survey->source.pass, KT_CLASS_ANY, NULL), .thing = "span"};
    gate.cut_short = survey->outcomes[KT_ACROSS_GAP];
    if (!survey->outcomes[KT_TIMED] && !gate.over_limit && !gate.cut_short)
        return kt_fail(KT_BAD_INPUT, "no span of this selection was measured, so --max cannot be checked");
    return kt_add_gate(&gate, answer);
}

static kt_error *analyse(struct kt_span_survey *survey, const struct kt_analysis_request *request,
                         struct kt_answer *answer)
{
    const char *limit = kt_setting(request, "max");
    KT_TRY(kt_span_survey_open(survey, request->trace, request, answer));
    KT_TRY(limit ? kt_parse_duration_setting("max", limit, answer->counts_ticks, &survey->limit) : NULL);
    survey->keeps = (size_t)KT_MIN(SIZE_MAX / 4, request->sort ? KT_MAX(request->rows, USUAL_ROWS) : request->rows ?: USUAL_ROWS);
    struct kt_subscription subscription = kt_span_subscription(&survey->source);
    subscription.needs_splits = true;
    KT_TRY(kt_span_survey_run(survey, subscription));
    KT_TRY(kt_span_source_check(&survey->source));
    KT_TRY(add_spans(survey, answer));
    KT_TRY(add_names(survey, answer));
    uint64_t count =
        survey->outcomes[KT_TIMED] + survey->outcomes[KT_ACROSS_GAP] + survey->outcomes[KT_WITHOUT_END];
    KT_TRY(kt_answer_add_scalar(answer, (struct kt_column){"count", NULL, KT_COLUMN_INTEGER},
                                kt_count_cell(count)));
    if (count > survey->longest.spans.count)
        KT_TRY(kt_answer_say(answer, "Listed: the longest %zu of %" PRIu64 "; --rows changes that.",
                             survey->longest.spans.count, count));
    KT_TRY(kt_report_outcomes(&survey->source.pass, survey->outcomes, "spans", answer));
    return limit ? add_gate(survey, answer) : NULL;
}

static kt_error *run(const struct kt_analysis_request *request, struct kt_answer *answer)
{
    struct kt_span_survey survey = {0};
    kt_error *error = analyse(&survey, request, answer);
    kt_span_survey_free(&survey);
    return error;
}

static const struct kt_option options[] = {
    {KT_SETTING, "span", "GLOB", "only those with such a name"},
    {KT_SETTING, "max", "TIME", "exit with status 4 if one is longer, or lost events leave that open"},
    KT_SPAN_KIND_OPTIONS,
    KT_PINNED_OPTION,
    {0},
};

const struct kt_analysis kt_spans_analysis = {"spans", options, run};

static const struct kt_column marker_columns[] = {KT_SPAN_COLUMNS,
                                                  KT_PLACE_COLUMNS,
                                                  {"name", "span", KT_COLUMN_TEXT},
                                                  {"pattern", "kind of name", KT_COLUMN_TEXT},
                                                  SPLIT_COLUMNS,
                                                  DETAIL_COLUMNS};

static kt_error *add_marker(const struct kt_marker_span *marker, const struct kt_receiver *to)
{
    struct kt_span_reader *reader = to->data;
    const struct kt_named_span one = {marker->span,  marker->name,  marker->is_async ? "async" : "marker",
                                      marker->split, marker->depth, 0};
    struct kt_buffer pattern = {0};
    if (marker->is_instant || one.span.outcome == KT_WITHOUT_START ||
        !kt_subject_touches(&reader->pass.subject, &one.span, 0))
        return NULL;
    kt_put_name_pattern(&pattern, one.name);
    kt_error *error = pattern.failed
                          ? kt_no_memory()
                          : KT_ADD_ROW(reader->page, KT_SPAN_CELLS(&one.span), KT_PLACE_CELLS(&one.span),
                                       kt_span_cell(one.name), kt_text_cell(kt_buffer_text(&pattern)),
                                       SPLIT_CELLS(&one.split), DETAIL_CELLS(&reader->pass.subject, &one));
    kt_buffer_free(&pattern);
    return error;
}

static kt_error *open_markers(kt_trace *trace, const struct kt_filter *filters, size_t count, void **reader)
{
    return kt_span_reader_open(
        trace, filters, count,
        (struct kt_subscription){{.marker = add_marker}, .needs_names = true, .needs_splits = true}, reader);
}

const struct kt_provider kt_spans_provider = {
    "spans",
    "each span between a program's markers, and where its thread's time went",
    KT_COLUMNS(marker_columns),
    open_markers,
    kt_span_reader_next,
    kt_span_reader_close};
