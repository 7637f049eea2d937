#include "viewer/chart/lists.h"

#define SAMPLE_LIMIT ((size_t)1000)

static uint64_t key_of(const struct kt_worst_delay *delay)
{
    return kt_track_key(KT_CHART_STATE, delay->source, delay->pid) + (uint64_t)2 * delay->kind +
           delay->is_exact;
}

static int compare_delays(const void *a, const void *b)
{
    const struct kt_worst_delay *x = a, *y = b;
    return KT_COMPARE(y->length, x->length) ?: KT_COMPARE(x->start, y->start) ?: KT_COMPARE(key_of(x), key_of(y));
}

kt_error *kt_delay_list_offer(struct kt_delay_list *list, const struct kt_delay *delay,
                              struct kt_worst_delay **worst)
{
    const struct kt_time_span *span = &delay->span;
    struct kt_worst_delay offered = {
        span->start, span->end,   delay->at_least, span->task.pid, span->cpu, span->machine->source->index,
        0,           delay->kind, !delay->invalid};
    *worst = NULL;
    list->inexact += !offered.is_exact;
    if (!offered.is_exact && !offered.length)
        return NULL;
    struct kt_map_slot *slot = kt_map_insert(&list->of_task, key_of(&offered));
    KT_NEED(slot);
    if (KT_LIKELY(slot->number && compare_delays(&offered, &list->worst.items[slot->number - 1]) >= 0))
        return NULL;
    KT_NEED(slot->number || (KT_PUSH(&list->worst, offered) && (slot->number = list->worst.count)));
    *(*worst = &list->worst.items[slot->number - 1]) = offered;
    return NULL;
}

void kt_delay_list_free(struct kt_delay_list *list)
{
    kt_map_free(&list->of_task);
    free(list->worst.items);
    *list = (struct kt_delay_list){0};
}

kt_error *kt_chart_add_delays(struct kt_chart *chart, const struct kt_delay_list *list)
{
    chart->totals.inexact_delays += list->inexact;
    for (size_t i = 0; i < list->worst.count; i++)
        KT_NEED(KT_PUSH(&chart->delays, list->worst.items[i]));
    return NULL;
}

/* Each thread had a worst of its own for a task. */
static kt_error *rank_delays(struct kt_chart *chart)
{
    struct kt_map seen = {0};
    size_t kept = 0;
    bool has_memory = true;
    KT_SORT(&chart->delays, compare_delays);
    for (size_t i = 0; has_memory && i < chart->delays.count; i++) {
        struct kt_map_slot *slot = kt_map_insert(&seen, key_of(&chart->delays.items[i]));
        if ((has_memory = slot) && !slot->number++)
            chart->delays.items[kept++] = chart->delays.items[i];
    }
    chart->delays.count = kept;
    kt_map_free(&seen);
    KT_NEED(has_memory);
    return NULL;
}

static int compare_samples(const void *a, const void *b)
{
    const struct kt_chart_sample *x = a, *y = b;
    return KT_COMPARE(y->length, x->length) ?: KT_COMPARE(x->time, y->time) ?: KT_COMPARE(x->cpu, y->cpu);
}

static void rank_samples(struct kt_chart *chart)
{
    KT_SORT(&chart->samples, compare_samples);
    chart->samples.count = KT_MIN(chart->samples.count, SAMPLE_LIMIT);
}

kt_error *kt_chart_add_sample(struct kt_chart *chart, const struct kt_latency_sample *sample)
{
    const struct kt_time_span *span = &sample->span;
    if (sample->kind > KT_HWLAT)
        return NULL;
    if (chart->totals.samples++ >= 2 * SAMPLE_LIMIT &&
        sample->length <= chart->samples.items[SAMPLE_LIMIT - 1].length)
        return NULL;
    KT_NEED(KT_PUSH(&chart->samples,
                    (struct kt_chart_sample){span->start, sample->length, span->task.pid, span->cpu,
                                             span->machine->source->index, sample->kind}));
    if (chart->samples.count == 2 * SAMPLE_LIMIT)
        rank_samples(chart);
    return NULL;
}

kt_error *kt_chart_finish_lists(struct kt_chart *chart, const struct kt_coverage *coverage)
{
    rank_samples(chart);
    for (size_t i = 0; i < coverage->gaps.count; i++)
        KT_NEED(KT_PUSH(&chart->gaps, coverage->gaps.items[i]));
    for (size_t i = 0; i < chart->subject->machines.count; i++)
        KT_NEED(KT_PUSH(&chart->scopes, (struct kt_chart_scope){coverage->machines[i].lacks_cpus,
                                                                coverage->machines[i].filters_tasks}));
    return rank_delays(chart);
}
