/* The distribution of each task's delays, and of the samples of the kernel's latency tracers. */
#include "analysis/groups/tasks.h"
#include "analysis/reports/delays.h"
#include "analysis/reports/gate.h"
#include "analysis/reports/reports.h"

/* A task's groups: its exact delays of each kind; the least that the others lasted; the most, past the limit.
 */
enum { WAKEUPS, PREEMPTIONS, AT_LEAST, AT_MOST, FIRST_CPU };
/* The sums. Those of AT_LEAST go on by enum kt_invalid_reason. */
enum { OVER_LIMIT, NOISE, RUNTIME };

static const char *const sample_names[] = {"timerlat irq", "timerlat thread", "timerlat user", "osnoise",
                                           "hwlat"};

struct latency {
    struct kt_pass pass;
    struct kt_delay_filter filter;
    const struct kt_analysis_request *request;
    int64_t limit;
    struct kt_task_groups tasks;
    struct kt_shared_groups samples;
    struct kt_table *tables[AT_MOST], *histogram;

    struct totals {
        uint64_t rows[AT_MOST], over_limit, left_open, left_out[KT_INVALID_REASON_COUNT];
        struct kt_distribution all[AT_LEAST];
        struct kt_map cpus;          /* that the chosen tasks waited for, with --pinned */
        bool has_longer_bound;       /* than its task's exact delays */
        struct kt_time_span longest; /* of those that are left open */
    } totals;
};

static kt_error *handle_inexact_delay(struct latency *latency, const struct kt_delay *delay, unsigned worker)
{
    struct kt_group *group;
    KT_TRY(kt_task_group(&latency->tasks, &delay->span, AT_LEAST, worker, &group));
    group->sums[delay->invalid]++;
    group->sums[OVER_LIMIT] += delay->at_least > latency->limit;
    kt_group_name(group, delay->span.task.name, delay->span.end);
    if (delay->at_least && kt_is_new_max(&group->values, delay->at_least, delay->span.start)) {
        group->at_max[0] = delay->is_unbounded ? -1 : delay->at_most;
        group->at_max[1] = delay->span.cpu;
        group->at_max[2] = delay->invalid << 8 | delay->kind;
    }
    KT_NEED(!delay->at_least || kt_distribution_add(&group->values, delay->at_least, delay->span.start));
    if (!delay->is_cut_by_loss || delay->at_least > latency->limit || delay->at_most <= latency->limit)
        return NULL;
    KT_TRY(kt_task_group(&latency->tasks, &delay->span, AT_MOST, worker, &group));
    KT_NEED(kt_distribution_add(&group->values, delay->at_most,
                                kt_wrapping_sub(delay->span.end, delay->at_most)));
    return NULL;
}

static kt_error *handle_delay(const struct kt_delay *delay, const struct kt_receiver *to)
{
    struct latency *latency = to->data;
    struct kt_group *group;
    if (!kt_delay_is_chosen(&latency->filter, delay, to->worker))
        return NULL;
    if (KT_UNLIKELY(latency->pass.trusts_pinning))
        KT_TRY(kt_task_group(&latency->tasks, &delay->span, FIRST_CPU + (int64_t)(uint32_t)delay->span.cpu,
                             to->worker, &group));
    if (KT_UNLIKELY(delay->invalid))
        return handle_inexact_delay(latency, delay, to->worker);
    KT_TRY(kt_task_group(&latency->tasks, &delay->span, delay->kind - KT_DELAY_WAKEUP, to->worker, &group));
    if (KT_UNLIKELY(kt_is_new_max(&group->values, delay->at_least, delay->span.start))) {
        group->at_max[0] = delay->priority;
        group->at_max[1] = delay->span.cpu;
        group->at_max[2] = (int64_t)kt_word_of(delay->span.task.name);
    }
    kt_group_name(group, delay->span.task.name, delay->span.end);
    group->sums[OVER_LIMIT] += delay->at_least > latency->limit;
    KT_NEED(kt_distribution_add(&group->values, delay->at_least, delay->span.start));
    return NULL;
}

static kt_error *handle_sample(const struct kt_latency_sample *sample, const struct kt_receiver *to)
{
    struct latency *latency = to->data;
    struct kt_group *group;
    if (sample->kind > KT_HWLAT || !latency->filter.wants_samples ||
        !kt_subject_has(&latency->pass.subject, &sample->span, to->worker))
        return NULL;
    KT_TRY(kt_own_group(
        &latency->samples, to->worker,
        (struct kt_key){{sample->kind, sample->span.machine->index, (uint64_t)sample->span.cpu}}, &group));
    group->sums[OVER_LIMIT] += sample->length > latency->limit;
    kt_group_sum(group, NOISE, sample->noise);
    kt_group_sum(group, RUNTIME, sample->runtime);
    KT_NEED(kt_distribution_add(&group->values, sample->length, sample->span.start));
    return NULL;
}

static kt_error *name_samples(const struct kt_key *key, struct kt_cell *cells, struct kt_buffer *text,
                              void *data)
{
    (void)text, (void)data;
    for (size_t i = 0; i < 3; i++)
        cells[i] = kt_integer_cell((int64_t)key->words[i]);
    return NULL;
}

static kt_error *add_exact_row(struct latency *latency, const struct kt_ended_task *task, const char *name,
                               struct kt_group *group)
{
    const char *name_at_max = kt_pointer_in((uint64_t)group->at_max[2]);
    size_t kind = (size_t)group->key[1].i;
    KT_TRY(KT_ADD_ROW(latency->tables[kind], kt_integer_cell(task->task.pid), kt_text_cell(name),
                      kt_priority_cell(group->at_max[0]), KT_DISTRIBUTION_CELLS(&group->values),
                      kt_id_cell(group->at_max[1]),
                      kt_text_cell(strcmp(name_at_max, name) == 0 ? NULL : name_at_max),
                      kt_percentile_cell(&group->values, 999), kt_text_cell(task->names),
                      kt_machine_cell(&latency->pass.subject, task->machine)));
    if (!latency->histogram)
        return NULL;
    /* One for each task if the user has chosen some, and otherwise one for them all. */
    if (latency->pass.subject.chooses_tasks)
        return kt_histogram_add(latency->histogram,
                                (struct kt_cell[4]){kt_text_cell(kt_delay_kind_name(KT_DELAY_WAKEUP + kind)),
                                                    kt_integer_cell(task->task.pid), kt_text_cell(name)},
                                &group->values);
    KT_NEED(kt_distribution_merge(&latency->totals.all[kind], &group->values));
    return NULL;
}

static kt_error *add_inexact_row(struct latency *latency, const struct kt_ended_task *task, const char *name,
                                 const struct kt_group *group)
{
    enum kt_invalid_reason reason = (enum kt_invalid_reason)(group->at_max[2] >> 8);
    return KT_ADD_ROW(
        latency->tables[AT_LEAST], kt_integer_cell(task->task.pid), kt_text_cell(name),
        kt_count_cell(group->values.count), kt_max_cell(&group->values), kt_id_cell(group->at_max[0]),
        kt_max_at_cell(&group->values), kt_id_cell(group->at_max[1]),
        kt_text_cell(reason == KT_NO_BEGINNING ? NULL : kt_delay_kind_name(group->at_max[2] & 0xff)),
        kt_text_cell(kt_invalid_reason_name(reason)), kt_machine_cell(&latency->pass.subject, task->machine));
}

static kt_error *tabulate_task(const struct kt_ended_task *task, struct kt_group *const *groups, size_t count,
                               void *data)
{
    struct latency *latency = data;
    struct totals *totals = &latency->totals;
    int64_t longest = 0;
    for (size_t i = 0; i < count; i++) {
        struct kt_group *group = groups[i];
        const char *name =
            latency->pass.subject.chooses_names && !latency->tasks.by_process ? group->name : task->task.name;
        int64_t number = group->key[1].i;
        totals->over_limit += (uint64_t)group->sums[OVER_LIMIT];
        KT_NEED(number < FIRST_CPU ||
                kt_map_insert(&totals->cpus, kt_cpu_key(task->machine, (int32_t)(number - FIRST_CPU))));
        for (size_t reason = KT_LOSS_ELSEWHERE; number == AT_LEAST && reason < KT_INVALID_REASON_COUNT;
             reason++)
            totals->left_out[reason] += (uint64_t)group->sums[reason];
        if (number == AT_MOST && group->values.max > kt_length_of(&totals->longest))
            totals->longest = (struct kt_time_span){group->values.max_at,
                                                    kt_wrapping_add(group->values.max_at, group->values.max),
                                                    .task = task->task};
        totals->left_open += number == AT_MOST ? group->values.count : 0;
        if (number >= AT_MOST || !group->values.count)
            continue;
        totals->rows[number]++;
        totals->has_longer_bound |= number == AT_LEAST && group->values.max > KT_MIN(longest, latency->limit);
        longest = KT_MAX(longest, group->values.max);
        KT_TRY(number == AT_LEAST ? add_inexact_row(latency, task, name, group)
                                  : add_exact_row(latency, task, name, group));
    }
    return NULL;
}

static kt_error *rank(struct latency *latency, bool is_final)
{
    for (size_t i = 0; i < AT_MOST; i++)
        KT_TRY(kt_rank_rows(latency->request, latency->tables[i], i == AT_LEAST ? "at_least_ns" : "max_ns",
                            is_final));
    return NULL;
}

static kt_error *end_tasks(const struct kt_ended_task *tasks, size_t count, void *data)
{
    return kt_task_groups_end(&((struct latency *)data)->tasks, tasks, count) ?: rank(data, false);
}

static void free_totals(struct totals *totals)
{
    for (size_t i = 0; i < AT_LEAST; i++)
        kt_distribution_free(&totals->all[i]);
    kt_map_free(&totals->cpus);
    *totals = (struct totals){0};
}

static kt_error *reset(void *data)
{
    struct latency *latency = data;
    kt_task_groups_clear(&latency->tasks);
    kt_shared_groups_clear(&latency->samples);
    for (size_t i = 0; i < AT_MOST; i++)
        kt_table_clear(latency->tables[i]);
    if (latency->histogram)
        kt_table_clear(latency->histogram);
    free_totals(&latency->totals);
    return NULL;
}

static kt_error *add_tables(struct latency *latency, struct kt_table **samples, struct kt_answer *answer)
{
    static const struct kt_column columns[] = {{"pid", "pid", KT_COLUMN_INTEGER},
                                               {"comm", "task", KT_COLUMN_TEXT},
                                               {"prio", "prio", KT_COLUMN_INTEGER},
                                               KT_DURATION_COLUMNS,
                                               {"max_cpu", "on CPU", KT_COLUMN_INTEGER},
                                               {"max_comm", "then called", KT_COLUMN_TEXT},
                                               {"p999_ns", NULL, KT_COLUMN_DURATION},
                                               {"names", NULL, KT_COLUMN_TEXT},
                                               KT_SOURCE_COLUMN};
    static const struct kt_column inexact_columns[] = {{"pid", "pid", KT_COLUMN_INTEGER},
                                                       {"comm", "task", KT_COLUMN_TEXT},
                                                       {"count", "count", KT_COLUMN_INTEGER},
                                                       {"at_least_ns", "at least", KT_COLUMN_DURATION},
                                                       {"at_most_ns", "at most", KT_COLUMN_DURATION},
                                                       {"start_ns", "from", KT_COLUMN_TIME},
                                                       {"cpu", "on CPU", KT_COLUMN_INTEGER},
                                                       {"kind", "kind", KT_COLUMN_TEXT},
                                                       {"why", "why", KT_COLUMN_TEXT},
                                                       KT_SOURCE_COLUMN};
    static const struct kt_column sample_columns[] = {{"sample", "sample", KT_COLUMN_TEXT},
                                                      {"cpu", "cpu", KT_COLUMN_INTEGER},
                                                      KT_DURATION_COLUMNS,
                                                      {"noise_ns", "noise", KT_COLUMN_DURATION},
                                                      {"available_percent", "available", KT_COLUMN_PERCENT},
                                                      KT_SOURCE_COLUMN};
    static const struct kt_column histogram_columns[] = {{"kind", "kind", KT_COLUMN_TEXT},
                                                         {"pid", "pid", KT_COLUMN_INTEGER},
                                                         {"comm", "task", KT_COLUMN_TEXT},
                                                         {"cpu", "cpu", KT_COLUMN_INTEGER},
                                                         KT_HISTOGRAM_COLUMNS};
    /* The first table is the one that CSV gives. */
    for (size_t i = 0; i < AT_LEAST; i++) {
        size_t kind = i ^ !latency->filter.wants[KT_DELAY_WAKEUP];
        KT_NEED(latency->tables[kind] = KT_ADD_TABLE(
                    answer, .name = kind ? "preemptions" : "tasks", KT_COLUMNS(columns),
                    .title = kind ? "Preemption delay: from losing a CPU while runnable to having one again"
                                  : "Wake-up delay: from a task's waking to its switch-in"));
    }
    KT_NEED(latency->tables[AT_LEAST] =
                KT_ADD_TABLE(answer, .name = "inexact", KT_COLUMNS(inexact_columns),
                             .title = "Delays that the trace shows only in part: each task's longest"));
    KT_NEED(*samples =
                KT_ADD_TABLE(answer, .name = "samples", .title = "Samples of the kernel's latency tracers",
                             KT_COLUMNS(sample_columns)));
    (*samples)->counts_ticks = false;
    KT_NEED(!kt_setting(latency->request, "histogram") ||
            (latency->histogram = KT_ADD_TABLE(answer, .name = "histogram", KT_COLUMNS(histogram_columns),
                                               .group_columns = 4)));
    return NULL;
}

static kt_error *finish_tables(struct latency *latency, struct kt_table *samples)
{
    const struct kt_subject *subject = &latency->pass.subject;
    struct kt_groups *groups = &latency->samples.groups;
    KT_TRY(kt_task_groups_finish(&latency->tasks));
    KT_TRY(rank(latency, true));
    latency->tables[AT_LEAST]->is_hidden = !latency->totals.has_longer_bound;
    for (size_t kind = 0; latency->histogram && kind < AT_LEAST; kind++)
        KT_TRY(kt_histogram_add(latency->histogram,
                                (struct kt_cell[4]){kt_text_cell(kt_delay_kind_name(KT_DELAY_WAKEUP + kind))},
                                &latency->totals.all[kind]));
    KT_TRY(latency->histogram ? kt_table_sort(latency->histogram, 0, true) : NULL);
    KT_TRY(kt_shared_groups_flush(&latency->samples));
    kt_groups_sort(groups, KT_BY_KEY);
    for (size_t i = 0; i < groups->list.count; i++) {
        struct kt_group *one = groups->list.items[i];
        struct kt_cell name = kt_text_cell(sample_names[one->key[0].i]), cpu = kt_id_cell(one->key[2].i);
        latency->totals.over_limit += (uint64_t)one->sums[OVER_LIMIT];
        KT_TRY(KT_ADD_ROW(
            samples, name, cpu, KT_DISTRIBUTION_CELLS(&one->values),
            kt_integer_cell_if(one->key[0].i == KT_OSNOISE, one->sums[NOISE]),
            kt_percent_cell(kt_wrapping_sub(one->sums[RUNTIME], one->sums[NOISE]), one->sums[RUNTIME]),
            kt_machine_cell(subject, &subject->machines.items[one->key[1].i])));
        KT_TRY(latency->histogram
                   ? kt_histogram_add(latency->histogram, (struct kt_cell[4]){name, [3] = cpu}, &one->values)
                   : NULL);
    }
    return NULL;
}

static kt_error *add_verdict(const struct latency *latency, bool has_measured, struct kt_answer *answer)
{
    const struct totals *totals = &latency->totals;
    if (!has_measured && !totals->over_limit && !totals->left_open)
        return kt_fail(KT_BAD_INPUT,
                       "%s: no delay was measured for this selection, so --max cannot be checked",
                       latency->pass.subject.trace->sources[0].input.name);
    return kt_add_gate(
        &(struct kt_gate){latency->limit, totals->over_limit, totals->left_open, totals->longest,
                          kt_longest_gap(&latency->pass, KT_CLASS_SCHED, &totals->cpus), .thing = "delay"},
        answer);
}

static kt_error *measure(struct latency *latency, const struct kt_analysis_request *request,
                         struct kt_answer *answer)
{
    struct kt_pass *pass = &latency->pass;
    struct kt_table *samples;
    if (kt_setting(request, "max"))
        KT_TRY(kt_parse_duration_setting("max", kt_setting(request, "max"), answer->counts_ticks,
                                         &latency->limit));
    KT_TRY(kt_pass_open(pass, request->trace, request, NULL));
    KT_TRY(kt_delay_filter_open(&latency->filter, &pass->subject, request));
    KT_TRY(kt_task_groups_init(&latency->tasks, request, tabulate_task, latency));
    KT_TRY(kt_shared_groups_init(&latency->samples, request->trace, 3, name_samples, NULL));
    KT_TRY(add_tables(latency, &samples, answer));
    KT_TRY(kt_pass_run(
        pass, (struct kt_subscription){{.delay = handle_delay, .sample = handle_sample},
                                       latency,
                                       .reset = reset,
                                       .tasks_ended = end_tasks,
                                       .needs_names = pass->subject.chooses_names &&
                                                      kt_may_have_events(request->trace, KT_SAMPLE_FACTS)}));
    KT_TRY(kt_timeline_has(pass->timeline, KT_FACTS_FROM(KT_FACT_TIMERLAT, KT_FACT_HWLAT))
               ? NULL
               : kt_pass_require_switches(pass, "latency"));
    KT_TRY(finish_tables(latency, samples));
    bool has_delays = latency->totals.rows[WAKEUPS] || latency->totals.rows[PREEMPTIONS];
    for (size_t i = AT_MOST; !has_delays && samples->cells.count && i > 0; i--) {
        answer->tables.items[i] = answer->tables.items[i - 1];
        answer->tables.items[i - 1] = samples;
    }
    if (!has_delays && !samples->cells.count)
        KT_TRY(kt_answer_say(answer, "No delay was measured for this selection."));
    KT_TRY(kt_report_left_out(pass, latency->totals.left_out, "left_out", "Delays left out", answer));
    return kt_setting(request, "max") ? add_verdict(latency, has_delays || samples->cells.count, answer)
                                      : NULL;
}

static kt_error *run(const struct kt_analysis_request *request, struct kt_answer *answer)
{
    struct latency latency = {.request = request, .limit = INT64_MAX};
    kt_error *error = measure(&latency, request, answer);
    kt_pass_close(&latency.pass);
    kt_task_groups_free(&latency.tasks);
    kt_shared_groups_free(&latency.samples);
    free_totals(&latency.totals);
    return error;
}

static const struct kt_option options[] = {
    KT_KIND_OPTION,
    {KT_SETTING, "histogram", NULL, "of all tasks together, or with --pid or --comm, of each"},
    {KT_SETTING, "max", "TIME",
     "exit with status 4 if any is longer, as in 500us, or lost events leave that open"},
    KT_PINNED_OPTION,
    KT_BY_OPTION,
    {0},
};

const struct kt_analysis kt_latency_analysis = {"latency", options, run};
