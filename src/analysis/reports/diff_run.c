#include "analysis/reports/diff_run.h"

#include "engine/query/summary.h"

KT_HOT_INLINE kt_error *add_length(struct kt_run *run, unsigned figure, const struct kt_time_span *span,
                                   int64_t length, unsigned worker, struct kt_group **group)
{
    KT_TRY(
        kt_own_group(&run->figures, worker, (struct kt_key){{figure, kt_word_of(span->task.name)}}, group));
    KT_NEED(length < 0 || kt_distribution_add(&(*group)->values, length, span->start));
    return NULL;
}

static kt_error *name_figure(const struct kt_key *key, struct kt_cell *cells, struct kt_buffer *text,
                             void *data)
{
    (void)text, (void)data;
    cells[0] = kt_integer_cell((int64_t)key->words[0]);
    cells[1] = kt_text_cell(kt_pointer_in(key->words[1]));
    return NULL;
}

kt_error *kt_run_group(struct kt_run *run, unsigned figure, struct kt_cell name, struct kt_group **group)
{
    return kt_group_of(&run->figures.groups, (struct kt_cell[]){kt_integer_cell(figure), name}, group);
}

static kt_error *handle_slice(const struct kt_slice *slice, const struct kt_receiver *to)
{
    struct kt_run *run = to->data;
    int64_t time = kt_subject_overlap(&run->survey.source.pass.subject, slice->span.start, slice->span.end);
    struct kt_group *group;
    if (!time || slice->span.task.pid <= 0 ||
        !kt_subject_touches(&run->survey.source.pass.subject, &slice->span, to->worker))
        return NULL;
    KT_TRY(add_length(run, KT_CPU_TIME, &slice->span, -1, to->worker, &group));
    kt_group_sum(group, 0, time);
    return NULL;
}

static kt_error *handle_delay(const struct kt_delay *delay, const struct kt_receiver *to)
{
    struct kt_run *run = to->data;
    unsigned figure = KT_WAKEUP_DELAYS + delay->kind - KT_DELAY_WAKEUP;
    struct kt_group *group;
    if (!kt_delay_is_chosen(&run->filter, delay, to->worker))
        return NULL;
    if (KT_LIKELY(!delay->invalid))
        return add_length(run, figure, &delay->span, delay->at_least, to->worker, &group);
    KT_TRY(
        add_length(run, figure | KT_LOWER_BOUNDS, &delay->span, delay->at_least ?: -1, to->worker, &group));
    group->sums[delay->invalid]++;
    return delay->is_cut_by_loss
               ? add_length(run, figure | KT_UPPER_BOUNDS, &delay->span, delay->at_most, to->worker, &group)
               : NULL;
}

static kt_error *reset(void *data)
{
    kt_shared_groups_clear(&((struct kt_run *)data)->figures);
    return NULL;
}

static kt_error *add_events(struct kt_run *run, const struct kt_tally *tally)
{
    struct kt_stream_tally sum = {0};
    struct kt_group *group;
    kt_tally_sum(tally, &sum);
    run->gaps += sum.gaps;
    for (size_t i = 0; i < tally->source->type_count; i++) {
        if (!tally->by_type[i])
            continue;
        KT_TRY(kt_run_group(run, KT_TYPE_EVENTS, kt_text_cell(tally->source->types[i].name), &group));
        group->count += tally->by_type[i];
    }
    for (size_t i = 0; i < tally->tasks.count; i++) {
        const struct kt_task_tally *task = &tally->tasks.items[i];
        if (task->pid < 0)
            continue;
        KT_TRY(kt_run_group(run, KT_TASK_EVENTS, kt_text_cell(!task->pid ? "<idle>" : task->name ?: "<...>"), &group));
        group->count += task->events;
    }
    return NULL;
}

static kt_error *count_events(struct kt_run *run, kt_trace *trace, const struct kt_query *query)
{
    struct kt_results results;
    struct kt_summary summary = {0};
    kt_error *error = kt_results_open(&results, trace, query);
    if (!error)
        error = kt_summarise(&results, &summary);
    for (size_t i = 0; !error && i < summary.count; i++)
        error = add_events(run, &summary.tallies[i]);
    kt_summary_free(&summary);
    kt_results_close(&results);
    return error;
}

kt_error *kt_run_measure(struct kt_run *run, kt_trace *trace, const struct kt_analysis_request *request)
{
    KT_TRY(kt_pass_open(&run->survey.source.pass, trace, request, NULL));
    KT_TRY(kt_delay_filter_open(&run->filter, &run->survey.source.pass.subject, request));
    KT_TRY(kt_shared_groups_init(&run->figures, trace, 2, name_figure, NULL));
    KT_TRY(kt_pass_run(
        &run->survey.source.pass,
        (struct kt_subscription){
            {.slice = handle_slice, .delay = handle_delay}, run, .needs_past = true, .reset = reset}));
    KT_TRY(kt_shared_groups_flush(&run->figures));
    for (size_t i = 0; i < run->figures.groups.list.count; i++)
        for (size_t reason = KT_LOSS_ELSEWHERE; reason < KT_INVALID_REASON_COUNT; reason++)
            run->left_out[reason] += (uint64_t)run->figures.groups.list.items[i]->sums[reason];
    run->duration = kt_timeline_duration(run->survey.source.pass.timeline, NULL);
    run->has_switches = kt_timeline_has(run->survey.source.pass.timeline, KT_FACT_BIT(KT_FACT_SWITCH));
    return count_events(run, trace, &request->query);
}

kt_error *kt_run_measure_spans(struct kt_run *run, kt_trace *trace, const struct kt_analysis_request *request,
                               struct kt_answer *answer)
{
    struct kt_span_survey *survey = &run->survey;
    struct kt_group *group;
    KT_TRY(kt_span_survey_open(survey, trace, request, answer));
    KT_TRY(kt_shared_groups_init(&run->figures, trace, 2, name_figure, NULL));
    KT_TRY(kt_span_survey_run(survey, kt_span_subscription(&survey->source)));
    KT_TRY(kt_span_source_check(&survey->source));
    for (size_t i = 0; i < survey->groups.count; i++) {
        const struct kt_span_group *spans = survey->groups.items[i];
        KT_TRY(kt_run_group(run, KT_SPAN_LENGTHS, kt_text_cell(spans->pattern), &group));
        KT_NEED(kt_distribution_merge(&group->values, &spans->lengths));
        KT_TRY(kt_run_group(run, KT_SPAN_LENGTHS | KT_LOWER_BOUNDS, kt_text_cell(spans->pattern), &group));
        KT_NEED(!spans->longest_inexact || kt_distribution_add(&group->values, spans->longest_inexact, 0));
    }
    run->duration = kt_timeline_duration(survey->source.pass.timeline, NULL);
    run->gaps = kt_timeline_gap_count(survey->source.pass.timeline);
    return NULL;
}

void kt_run_free(struct kt_run *run)
{
    kt_span_survey_free(&run->survey);
    kt_shared_groups_free(&run->figures);
}
