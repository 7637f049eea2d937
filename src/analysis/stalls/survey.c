#include "analysis/stalls/survey.h"

#include <stdio.h>

#define SAMPLE_LIMIT 32
/* With fewer, nothing is usual. */
#define LEAST_FOR_TYPICAL 3

kt_error *kt_span_list_add(struct kt_span_list *list, const struct kt_named_span *span,
                           struct kt_span_group *group)
{
    KT_NEED(KT_RESERVE(&list->spans, list->spans.count + 1));
    struct kt_listed_span *listed = &list->spans.items[list->spans.count];
    *listed =
        (struct kt_listed_span){span->span,     "",          strndup(span->name.data ?: "", span->name.size),
                                span->kind,     span->split, span->depth,
                                span->ended_by, group};
    KT_NEED(listed->name);
    snprintf(listed->comm, sizeof(listed->comm), "%s", span->span.task.name ?: "<...>");
    listed->span.task.name = NULL;
    list->spans.count++;
    return NULL;
}

int kt_compare_listed_spans(const void *a, const void *b)
{
    const struct kt_listed_span *x = a, *y = b;
    return KT_COMPARE(kt_length_of(&y->span), kt_length_of(&x->span)) ?: KT_COMPARE(x->span.start, y->span.start) ?: KT_COMPARE(x->span.task.pid, y->span.task.pid) ?:
           KT_COMPARE(x->depth, y->depth) ?: strcmp(x->name, y->name);
}

static void keep_longest(struct kt_span_list *list, size_t count)
{
    KT_SORT(&list->spans, kt_compare_listed_spans);
    while (list->spans.count > count)
        free(list->spans.items[--list->spans.count].name);
    list->floor = count && list->spans.count == count ? kt_length_of(&list->spans.items[count - 1].span) : 0;
}

static kt_error *offer(struct kt_span_list *list, size_t keeps, const struct kt_named_span *span,
                       struct kt_span_group *group)
{
    /* Of those that tie, the first are kept. */
    if (!keeps || (list->floor && kt_length_of(&span->span) <= list->floor))
        return NULL;
    KT_TRY(kt_span_list_add(list, span, group));
    if (list->spans.count / 2 >= keeps)
        keep_longest(list, keeps);
    return NULL;
}

static void free_list(struct kt_span_list *list)
{
    keep_longest(list, 0);
    free(list->spans.items);
    *list = (struct kt_span_list){0};
}

/* Every so many, twice as far apart each time that the sample is full, so that it is spread over the whole
 * trace. */
static kt_error *sample(struct kt_span_group *group, const struct kt_named_span *span)
{
    struct kt_span_list *list = &group->sample;
    if ((group->lengths.count - 1) & (group->stride - 1))
        return NULL;
    KT_TRY(kt_span_list_add(list, span, group));
    if (list->spans.count < SAMPLE_LIMIT)
        return NULL;
    for (size_t i = 0; i < SAMPLE_LIMIT / 2; i++) {
        free(list->spans.items[2 * i + 1].name);
        list->spans.items[i] = list->spans.items[2 * i];
    }
    list->spans.count /= 2;
    group->stride *= 2;
    return NULL;
}

static bool is_group_of(const struct kt_span_group *group, const struct kt_machine *machine,
                        struct kt_span pattern)
{
    return group->machine == machine && kt_span_is(pattern, group->pattern);
}

static kt_error *find_group(struct kt_span_survey *survey, const struct kt_machine *machine,
                            struct kt_span pattern, struct kt_span_group **group)
{
    uint64_t hash = kt_hash_span(machine->index, pattern);
    for (*group = kt_map_pointer(&survey->by_hash, hash); *group; *group = (*group)->same_hash)
        if (is_group_of(*group, machine, pattern))
            return NULL;
    if (pattern.size && survey->groups.count >= KT_SPAN_NAME_LIMIT)
        return find_group(survey, machine, kt_span_of(""), group);
    struct kt_map_slot *slot = kt_map_insert(&survey->by_hash, hash);
    KT_NEED(slot && KT_RESERVE(&survey->groups, survey->groups.count + 1) &&
            (*group = calloc(1, sizeof(**group) + pattern.size + 1)));
    **group = (struct kt_span_group){
        slot->pointer, machine, .first = INT64_MAX, .last = INT64_MIN, .split.is_known = true, .stride = 1};
    memcpy((*group)->pattern, pattern.data, pattern.size);
    slot->pointer = survey->groups.items[survey->groups.count++] = *group;
    return NULL;
}

kt_error *kt_span_group_of(struct kt_span_survey *survey, const struct kt_machine *machine,
                           struct kt_span name, struct kt_span_group **group)
{
    survey->pattern.size = 0;
    kt_put_name_pattern(&survey->pattern,
                        (struct kt_span){name.data, name.size ? strnlen(name.data, name.size) : 0});
    struct kt_span pattern = kt_span_of(kt_buffer_text(&survey->pattern));
    KT_NEED(!survey->pattern.failed);
    if (!survey->last_group || !is_group_of(survey->last_group, machine, pattern))
        KT_TRY(find_group(survey, machine, pattern, &survey->last_group));
    *group = survey->last_group;
    return NULL;
}

static kt_error *add_exact(struct kt_span_group *group, const struct kt_named_span *span)
{
    KT_NEED(kt_distribution_add(&group->lengths, kt_length_of(&span->span), span->span.start));
    group->first = KT_MIN(group->first, span->span.start);
    group->last = KT_MAX(group->last, span->span.start);
    group->split.is_known &= span->split.is_known;
    for (size_t state = 0; span->split.is_known && state < KT_TASK_DEAD; state++)
        group->split.in_state[state] =
            kt_wrapping_add(group->split.in_state[state], span->split.in_state[state]);
    return sample(group, span);
}

static kt_error *handle_span(struct kt_span_source *source, const struct kt_named_span *named)
{
    struct kt_span_survey *survey = (struct kt_span_survey *)source;
    const struct kt_time_span *span = &named->span;
    struct kt_span_group *group;
    if (!kt_subject_has(&source->pass.subject, span, 0))
        return NULL;
    if (span->outcome == KT_WITHOUT_START) {
        survey->outcomes[span->outcome] += !named->name.size || kt_span_matches(source, named->name);
        return NULL;
    }
    bool matches = kt_span_matches(source, named->name);
    /* With nothing to compare them with, those that do not match are of no interest. */
    if (!matches && !survey->keeps_of_each)
        return NULL;
    KT_TRY(kt_span_group_of(survey, span->machine, named->name, &group));
    group->inexact += span->outcome != KT_TIMED;
    group->longest_inexact =
        span->outcome ? KT_MAX(group->longest_inexact, kt_length_of(span)) : group->longest_inexact;
    KT_TRY(span->outcome ? NULL : add_exact(group, named));
    KT_TRY(offer(&group->longest, survey->keeps_of_each, named, group));
    if (!matches)
        return NULL;
    survey->outcomes[span->outcome]++;
    survey->over_limit += survey->limit >= 0 && kt_length_of(span) > survey->limit;
    return !survey->at || kt_span_holds(span, *survey->at)
               ? offer(&survey->longest, survey->keeps, named, group)
               : NULL;
}

kt_error *kt_span_survey_reset(void *data)
{
    struct kt_span_survey *survey = data;
    for (; survey->groups.count; survey->groups.count--) {
        struct kt_span_group *group = survey->groups.items[survey->groups.count - 1];
        kt_distribution_free(&group->lengths);
        free_list(&group->sample);
        free_list(&group->longest);
        free(group);
    }
    kt_map_clear(&survey->by_hash);
    free_list(&survey->longest);
    memset(survey->outcomes, 0, sizeof(survey->outcomes));
    survey->over_limit = 0;
    survey->last_group = NULL;
    return NULL;
}

kt_error *kt_span_survey_open(struct kt_span_survey *survey, kt_trace *trace,
                              const struct kt_analysis_request *request, struct kt_answer *answer)
{
    *survey = (struct kt_span_survey){.limit = -1};
    return kt_span_source_open(&survey->source, trace, request, answer, handle_span);
}

kt_error *kt_span_survey_run(struct kt_span_survey *survey, struct kt_subscription subscription)
{
    subscription.reset = subscription.reset ?: kt_span_survey_reset;
    KT_TRY(kt_pass_run(&survey->source.pass, subscription));
    keep_longest(&survey->longest, survey->keeps);
    for (size_t i = 0; i < survey->groups.count; i++) {
        struct kt_span_group *group = survey->groups.items[i];
        group->median = kt_percentile_cell(&group->lengths, 500).i;
        keep_longest(&group->longest, survey->keeps_of_each);
    }
    return NULL;
}

void kt_span_survey_free(struct kt_span_survey *survey)
{
    kt_span_source_close(&survey->source);
    kt_span_survey_reset(survey);
    free((void *)survey->groups.items);
    kt_map_free(&survey->by_hash);
    kt_buffer_free(&survey->pattern);
}

const struct kt_listed_span *kt_typical_span(const struct kt_span_group *group)
{
    const struct kt_listed_span *best = NULL, *spans = group->sample.spans.items;
    for (size_t i = 0;
         group->lengths.count >= LEAST_FOR_TYPICAL && *group->pattern && i < group->sample.spans.count; i++)
        if (!best || llabs(kt_length_of(&spans[i].span) - group->median) <
                         llabs(kt_length_of(&best->span) - group->median))
            best = &spans[i];
    return best;
}
