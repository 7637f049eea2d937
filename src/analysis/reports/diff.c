/* What changed between two runs. They may differ in length, so events and CPU time are compared as rates. */
#include "analysis/reports/diff_run.h"
#include "analysis/reports/gate.h"
#include "analysis/reports/reports.h"
#include "output/tables/table_output.h"

#include <math.h>

enum { LATENCY, CPU, RATE, MEASURES };
static const char *const limit_names[] = {"max-latency", "max-cpu", "max-rate"};

struct limit {
    bool is_set, is_percent;
    double percent;
    int64_t duration;
};

/* The figures of one name in both runs. A run that lacks it has zeroes. */
struct pair {
    const char *name;
    struct kt_group *a, *b;
    double change; /* by which the rows of the table being made are ordered */
};

struct diff {
    struct kt_run a, b;
    struct limit limits[MEASURES];
    KT_VECTOR(struct pair) pairs;
    uint64_t over_limit, left_open, compared[MEASURES];
    struct kt_answer *answer;
};

static kt_error *parse_limit(const struct kt_analysis_request *request, size_t measure, bool ticks,
                             struct limit *limit)
{
    const char *name = limit_names[measure], *text = kt_setting(request, name);
    if (!text)
        return NULL;
    limit->is_set = true;
    limit->is_percent = measure != LATENCY || strchr(text, '%');
    if (!limit->is_percent)
        return kt_parse_duration_setting(name, text, ticks, &limit->duration);
    struct kt_span rest = kt_span_of(text);
    uint64_t whole = 0;
    bool is_number = kt_span_parse_digits(&rest, 10, &whole);
    limit->percent = (double)whole;
    double place = 1;
    if (kt_span_starts(rest, "."))
        while ((rest = kt_span_from(rest, 1)).size && kt_is_digit(rest.data[0]))
            limit->percent += (place /= 10) * (rest.data[0] - '0');
    if (!is_number || !kt_span_is(rest, "%"))
        return kt_fail(KT_BAD_USAGE, "--%s takes a percentage, such as 10%%, not '%s'", name, text);
    return NULL;
}

static kt_error *pair_up(struct diff *diff, enum kt_figure figure)
{
    struct kt_run *runs[] = {&diff->a, &diff->b};
    struct kt_group *group;
    diff->pairs.count = 0;
    /* A run with no switches would seem to have had no delays and no CPU time at all. */
    if (figure <= KT_CPU_TIME && !(diff->a.has_switches && diff->b.has_switches))
        return NULL;
    for (size_t run = 0; run < KT_COUNT(runs); run++) {
        const struct kt_groups *groups = &runs[run]->figures.groups;
        for (size_t i = 0; i < groups->list.count; i++)
            if ((groups->list.items[i]->key[0].i & ~KT_LOWER_BOUNDS) == figure)
                KT_TRY(kt_run_group(&diff->b, figure, groups->list.items[i]->key[1], &group));
    }
    for (size_t i = 0; i < diff->b.figures.groups.list.count; i++) {
        struct kt_group *b = diff->b.figures.groups.list.items[i];
        if (b->key[0].i != figure)
            continue;
        KT_TRY(kt_run_group(&diff->a, figure, b->key[1], &group));
        KT_NEED(KT_PUSH(&diff->pairs, (struct pair){b->key[1].text.data, group, b, 0}));
    }
    return NULL;
}

static int compare_changes(const void *a, const void *b)
{
    const struct pair *x = a, *y = b;
    return KT_COMPARE(fabs(y->change), fabs(x->change)) ?: strcmp(x->name, y->name);
}

static struct kt_cell growth_cell(double before, double after)
{
    return before > 0 ? kt_real_cell(100 * (after - before) / before) : KT_NO_CELL;
}

/* Absent if there is no such limit. */
static struct kt_cell judge(struct diff *diff, size_t measure, bool is_over)
{
    diff->over_limit += diff->limits[measure].is_set && is_over;
    return kt_integer_cell_if(diff->limits[measure].is_set, is_over);
}

#define OVER_COLUMN                          \
    {                                        \
        "over_limit", "over", KT_COLUMN_FLAG \
    }

static bool exceeds(const struct limit *limit, int64_t before, int64_t after)
{
    int64_t change = kt_wrapping_sub(after, before);
    return limit->is_percent ? 100 * (double)change > limit->percent * (double)before
                             : change > limit->duration;
}

/* The limit also holds for the lengths that are not exact, as far as they are known. */
static kt_error *add_length_row(struct diff *diff, const struct pair *pair, enum kt_figure figure,
                                int64_t gap, struct kt_table *table)
{
    struct kt_distribution *a = &pair->a->values, *b = &pair->b->values;
    const struct limit *limit = &diff->limits[LATENCY];
    struct kt_group *a_least, *b_least, *b_most;
    KT_TRY(kt_run_group(&diff->a, figure | KT_LOWER_BOUNDS, pair->a->key[1], &a_least));
    KT_TRY(kt_run_group(&diff->b, figure | KT_LOWER_BOUNDS, pair->a->key[1], &b_least));
    KT_TRY(kt_run_group(&diff->b, figure | KT_UPPER_BOUNDS, pair->a->key[1], &b_most));
    int64_t before = KT_MAX(a->max, a_least->values.max), after = KT_MAX(b->max, b_least->values.max);
    bool in_both = a->count && b->count, compares = a->count && (b->count || b_least->values.count);
    bool is_over = compares && exceeds(limit, before, after);
    diff->compared[LATENCY] += compares;
    diff->left_open +=
        limit->is_set && a->count && !is_over && exceeds(limit, before, KT_MAX(gap, b_most->values.max));
    if (!a->count && !b->count)
        return NULL;
    return KT_ADD_ROW(table, kt_text_cell(pair->name), kt_count_cell(a->count), kt_count_cell(b->count),
                      kt_mean_cell(a), kt_mean_cell(b), kt_percentile_cell(a, 990),
                      kt_percentile_cell(b, 990), kt_max_cell(a), kt_max_cell(b),
                      kt_integer_cell_if(in_both, kt_wrapping_sub(b->max, a->max)),
                      in_both ? growth_cell((double)a->max, (double)b->max) : KT_NO_CELL, kt_max_at_cell(b),
                      judge(diff, LATENCY, is_over), kt_integer_cell_if(after > b->max, after));
}

#define LENGTH_COLUMNS(name, title)                                                                          \
    {                                                                                                        \
        {name, title, KT_COLUMN_TEXT}, {"a_count", "count A", KT_COLUMN_INTEGER},                            \
            {"b_count", "count B", KT_COLUMN_INTEGER}, {"a_mean_ns", "mean A", KT_COLUMN_DURATION},          \
            {"b_mean_ns", "mean B", KT_COLUMN_DURATION}, {"a_p99_ns", NULL, KT_COLUMN_DURATION},             \
            {"b_p99_ns", NULL, KT_COLUMN_DURATION}, {"a_max_ns", "max A", KT_COLUMN_DURATION},               \
            {"b_max_ns", "max B", KT_COLUMN_DURATION}, {"change_ns", "change", KT_COLUMN_DURATION},          \
            {"change_percent", "by", KT_COLUMN_PERCENT}, {"b_max_at_ns", NULL, KT_COLUMN_TIME}, OVER_COLUMN, \
        {                                                                                                    \
            "b_at_least_ns", "B in part", KT_COLUMN_DURATION                                                 \
        }                                                                                                    \
    }

static kt_error *add_lengths(struct diff *diff, enum kt_figure figure, const char *name, const char *title)
{
    static const struct kt_column columns[][14] = {LENGTH_COLUMNS("comm", "task"),
                                                   LENGTH_COLUMNS("name", "span")};
    bool is_span = figure == KT_SPAN_LENGTHS;
    struct kt_gap_span gap =
        kt_longest_gap(&diff->b.survey.source.pass, is_span ? KT_CLASS_ANY : KT_CLASS_SCHED, NULL);
    KT_TRY(pair_up(diff, figure));
    struct kt_table *table =
        KT_ADD_TABLE(diff->answer, .name = name, .title = title, KT_COLUMNS(columns[is_span]));
    KT_NEED(table);
    for (struct pair *pair = diff->pairs.items;
         diff->pairs.count && pair < diff->pairs.items + diff->pairs.count; pair++)
        pair->change = pair->a->values.count && pair->b->values.count
                           ? (double)pair->b->values.max - (double)pair->a->values.max
                           : 0;
    KT_SORT(&diff->pairs, compare_changes);
    for (size_t i = 0; i < diff->pairs.count; i++)
        KT_TRY(add_length_row(diff, &diff->pairs.items[i], figure, kt_wrapping_sub(gap.before, gap.after),
                              table));
    return NULL;
}

static double share_of(const struct kt_run *run, const struct kt_group *figures)
{
    return run->duration ? 100 * (double)figures->sums[0] / (double)run->duration : 0;
}

static kt_error *add_cpu_time(struct diff *diff)
{
    static const struct kt_column columns[] = {{"comm", "task", KT_COLUMN_TEXT},
                                               {"a_runtime_ns", "time A", KT_COLUMN_DURATION},
                                               {"b_runtime_ns", "time B", KT_COLUMN_DURATION},
                                               {"a_percent", "share A", KT_COLUMN_PERCENT},
                                               {"b_percent", "share B", KT_COLUMN_PERCENT},
                                               {"change_percent", "change", KT_COLUMN_PERCENT},
                                               OVER_COLUMN};
    struct kt_table *table = KT_ADD_TABLE(diff->answer, .name = "cpu_time",
                                          .title = "CPU time; a share is of one CPU", KT_COLUMNS(columns));
    KT_NEED(table);
    for (struct pair *pair = diff->pairs.items;
         diff->pairs.count && pair < diff->pairs.items + diff->pairs.count; pair++)
        pair->change = share_of(&diff->b, pair->b) - share_of(&diff->a, pair->a);
    KT_SORT(&diff->pairs, compare_changes);
    for (const struct pair *pair = diff->pairs.items; pair && pair < diff->pairs.items + diff->pairs.count;
         pair++)
        if (pair->a->sums[0] || pair->b->sums[0])
            KT_TRY(KT_ADD_ROW(table, kt_text_cell(pair->name), kt_integer_cell(pair->a->sums[0]),
                              kt_integer_cell(pair->b->sums[0]), kt_real_cell(share_of(&diff->a, pair->a)),
                              kt_real_cell(share_of(&diff->b, pair->b)), kt_real_cell(pair->change),
                              judge(diff, CPU, pair->change > diff->limits[CPU].percent)));
    return NULL;
}

static double rate_of(const struct kt_run *run, const struct kt_group *figures)
{
    return run->duration ? (double)figures->count * KT_NS_PER_SECOND / (double)run->duration : 0;
}

#define RATE_COLUMNS(name, title)                                                            \
    {                                                                                        \
        {name, title, KT_COLUMN_TEXT}, {"a_count", "count A", KT_COLUMN_INTEGER},            \
            {"b_count", "count B", KT_COLUMN_INTEGER}, {"a_rate", "rate A", KT_COLUMN_REAL}, \
            {"b_rate", "rate B", KT_COLUMN_REAL}, {"change", "change", KT_COLUMN_REAL},      \
            {"change_percent", "by", KT_COLUMN_PERCENT}, OVER_COLUMN                         \
    }

static kt_error *add_rates(struct diff *diff, bool by_task)
{
    static const struct kt_column columns[][8] = {RATE_COLUMNS("event", "event"),
                                                  RATE_COLUMNS("comm", "task")};
    static const char *const titles[][2] = {
        {"Events a second, by type", "Events a second, by task"},
        {"Events in 10^9 ticks, by type", "Events in 10^9 ticks, by task"}};
    struct kt_table *table =
        KT_ADD_TABLE(diff->answer, .name = by_task ? "task_events" : "events",
                     .title = titles[diff->answer->counts_ticks][by_task], KT_COLUMNS(columns[by_task]));
    KT_NEED(table);
    for (struct pair *pair = diff->pairs.items;
         diff->pairs.count && pair < diff->pairs.items + diff->pairs.count; pair++)
        pair->change = rate_of(&diff->b, pair->b) - rate_of(&diff->a, pair->a);
    KT_SORT(&diff->pairs, compare_changes);
    for (const struct pair *pair = diff->pairs.items; pair && pair < diff->pairs.items + diff->pairs.count;
         pair++) {
        double a = rate_of(&diff->a, pair->a), b = rate_of(&diff->b, pair->b);
        if (pair->a->count || pair->b->count)
            KT_TRY(KT_ADD_ROW(
                table, kt_text_cell(pair->name), kt_count_cell(pair->a->count), kt_count_cell(pair->b->count),
                kt_real_cell(a), kt_real_cell(b), kt_real_cell(pair->change), growth_cell(a, b),
                by_task ? KT_NO_CELL
                        : judge(diff, RATE, 100 * pair->change > diff->limits[RATE].percent * a)));
    }
    return NULL;
}

static kt_error *add_run(const struct kt_run *run, const char *letter, struct kt_answer *answer)
{
    static const struct kt_column columns[] = {{"trace", "trace", KT_COLUMN_TEXT},
                                               {"duration_ns", "duration", KT_COLUMN_DURATION},
                                               {"gaps", "gaps", KT_COLUMN_INTEGER}};
    const char *name = run->survey.source.pass.subject.trace->sources[0].input.name;
    bool is_first = letter[0] == 'a';
    struct kt_table *table = KT_ADD_TABLE(answer, .name = letter, KT_COLUMNS(columns),
                                          .shape = KT_SHAPE_RECORD, .is_hidden = true);
    KT_NEED(table);
    KT_TRY(KT_ADD_ROW(table, kt_text_cell(name), kt_integer_cell(run->duration), kt_count_cell(run->gaps)));
    KT_TRY(kt_answer_say(answer, "%s is %s, of %s.%s", is_first ? "A" : "B", name,
                         kt_duration_text(run->duration, answer->counts_ticks).text,
                         run->gaps ? " It lost events, so its rates and CPU times are too low." : ""));
    return kt_report_left_out(&run->survey.source.pass, run->left_out, is_first ? "a_left_out" : "b_left_out",
                              "Its delays left out", answer);
}

static kt_error *add_tables(struct diff *diff)
{
    KT_TRY(add_lengths(diff, KT_WAKEUP_DELAYS, "latency", "Wake-up delay"));
    KT_TRY(add_lengths(diff, KT_PREEMPTION_DELAYS, "preemptions", "Preemption delay"));
    KT_TRY(pair_up(diff, KT_CPU_TIME));
    KT_TRY(add_cpu_time(diff));
    KT_TRY(pair_up(diff, KT_TASK_EVENTS));
    KT_TRY(add_rates(diff, true));
    KT_TRY(pair_up(diff, KT_TYPE_EVENTS));
    KT_TRY(add_rates(diff, false));
    KT_TRY(add_run(&diff->a, "a", diff->answer));
    return add_run(&diff->b, "b", diff->answer);
}

static kt_error *add_verdict(const struct diff *diff)
{
    if (!diff->limits[LATENCY].is_set && !diff->limits[CPU].is_set && !diff->limits[RATE].is_set)
        return NULL;
    if (diff->limits[LATENCY].is_set && !diff->compared[LATENCY])
        return kt_fail(
            KT_BAD_INPUT,
            "no task of this selection has delays in both runs, so --max-latency cannot be checked");
    diff->answer->exceeds_threshold = diff->over_limit || diff->left_open;
    KT_TRY(kt_answer_add_scalar(diff->answer, (struct kt_column){"over_limit", NULL, KT_COLUMN_INTEGER},
                                kt_count_cell(diff->over_limit)));
    KT_TRY(kt_answer_add_scalar(diff->answer, (struct kt_column){"left_open", NULL, KT_COLUMN_INTEGER},
                                kt_count_cell(diff->left_open)));
    if (diff->left_open && !diff->over_limit)
        return kt_answer_say(
            diff->answer,
            "No change is known to be over its limit, but B's lost or unrecorded events leave that open.");
    return diff->over_limit ? kt_answer_say(diff->answer, "Changes over their limit: %llu.",
                                            (unsigned long long)diff->over_limit)
                            : kt_answer_say(diff->answer, "No change is over its limit.");
}

/* A fix for one span often makes other tasks wait longer, so with these, nothing else is compared. */
static kt_error *compare_spans(struct diff *diff, const struct kt_analysis_request *request)
{
    if (diff->limits[CPU].is_set || diff->limits[RATE].is_set || kt_setting(request, "kind"))
        return kt_fail(KT_BAD_USAGE, "spans are compared alone; their limit is --max-latency");
    KT_TRY(kt_run_measure_spans(&diff->a, request->trace, request, diff->answer));
    KT_TRY(kt_run_measure_spans(&diff->b, request->other, request, diff->answer));
    KT_TRY(add_lengths(diff, KT_SPAN_LENGTHS, "spans", "Spans by name, numbers aside"));
    if (diff->limits[LATENCY].is_set && !diff->compared[LATENCY])
        return kt_fail(KT_BAD_INPUT,
                       "no span of this selection is in both runs, so --max-latency cannot be checked");
    diff->left_open += diff->limits[LATENCY].is_set ? diff->b.survey.outcomes[KT_ACROSS_GAP] : 0;
    KT_TRY(add_run(&diff->a, "a", diff->answer));
    KT_TRY(add_run(&diff->b, "b", diff->answer));
    return add_verdict(diff);
}

static kt_error *compare(struct diff *diff, const struct kt_analysis_request *request)
{
    if (!request->other)
        return kt_fail(KT_BAD_USAGE, "diff compares two traces");
    if (kt_trace_counts_ticks(request->other) != diff->answer->counts_ticks)
        return kt_fail(
            KT_BAD_INPUT,
            "%s and %s cannot be compared: the clock of one counts ticks, and that of the other nanoseconds",
            request->trace->sources[0].input.name, request->other->sources[0].input.name);
    for (size_t measure = 0; measure < MEASURES; measure++)
        KT_TRY(parse_limit(request, measure, diff->answer->counts_ticks, &diff->limits[measure]));
    if (kt_setting(request, "span") || kt_asks_for_span_kind(request))
        return compare_spans(diff, request);
    KT_TRY(kt_run_measure(&diff->a, request->trace, request));
    KT_TRY(kt_run_measure(&diff->b, request->other, request));
    kt_error *lack = kt_pass_require_switches(diff->a.has_switches ? &diff->b.survey.source.pass
                                                                   : &diff->a.survey.source.pass,
                                              "a comparison of latency and CPU time");
    /* A limit that cannot be checked must not pass. */
    if (lack && (diff->limits[LATENCY].is_set || diff->limits[CPU].is_set))
        return lack;
    if (lack)
        kt_notice(&request->trace->notices, KT_WARNING, "%s", kt_error_message(lack));
    kt_error_free(lack);
    KT_TRY(add_tables(diff));
    return add_verdict(diff);
}

static kt_error *run(const struct kt_analysis_request *request, struct kt_answer *answer)
{
    struct diff *diff = calloc(1, sizeof(*diff));
    KT_NEED(diff);
    diff->answer = answer;
    kt_error *error = compare(diff, request);
    kt_run_free(&diff->a);
    kt_run_free(&diff->b);
    free(diff->pairs.items);
    free(diff);
    return error;
}

static const struct kt_option options[] = {
    {KT_SETTING, "span", "GLOB", "compare the spans with such a name, and nothing else"},
    {KT_SETTING, "max-latency", "N",
     "for a task's worst delay, or the longest span: a time such as 200us, or a percentage"},
    {KT_SETTING, "max-cpu", "N%", "for a task's share of one CPU, in points"},
    {KT_SETTING, "max-rate", "N%", "for the rate of an event type"},
    {KT_SETTING, "kind", "KIND", "only wakeup or preemption delays"},
    KT_SPAN_KIND_OPTIONS,
    KT_PINNED_OPTION,
    {0},
};

const struct kt_analysis kt_diff_analysis = {"diff", options, run};
