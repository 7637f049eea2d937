/* Chooses the stall to explain: a span, an interval, or a delay, a timerlat sample or a wait. */
#include "analysis/explain/explain.h"
#include "analysis/reports/delays.h"
#include "model/clock.h"
#include "output/tables/table_output.h"

#include <inttypes.h>

/* Of the spans that hold one time, which are those nested in each other on each thread. */
#define SPANS_AT_ONCE 256

/* How well a stall answers to a time. Of those that fit equally, the longest is taken. */
enum fit { MISSES, NEVER_WOKEN, SLEEPS_THROUGH, NEARLY_SPANS, SPANS, STARTS_AT };

struct search {
    struct kt_pass pass;
    struct kt_delay_filter filter;
    const int64_t *at;
    struct kt_stall *best;
    enum fit best_fit;
    uint64_t unmeasured; /* delays that the trace does not show to have lasted at all */
    bool has_several;    /* tasks, for an interval */
};

static enum fit fit_of(const struct search *search, const struct kt_stall *stall)
{
    if (!search->at)
        return SPANS;
    int64_t at = *search->at;
    if (at >= stall->start)
        return at == stall->start ? STARTS_AT : at <= stall->end ? SPANS : MISSES;
    return stall->start < kt_clamped_add(at, KT_ROUNDING) ? NEARLY_SPANS : MISSES;
}

static void offer(struct search *search, const struct kt_stall *stall, enum fit fit)
{
    if (fit > search->best_fit ||
        (fit && fit == search->best_fit && kt_stall_length(stall) > kt_stall_length(search->best))) {
        *search->best = *stall;
        search->best_fit = fit;
    }
}

static kt_error *handle_delay(const struct kt_delay *delay, const struct kt_receiver *to)
{
    struct search *search = to->data;
    if (KT_LIKELY(!search->at && search->best_fit && delay->at_least <= kt_stall_length(search->best)) ||
        !kt_delay_is_chosen(&search->filter, delay, 0))
        return NULL;
    struct kt_stall stall = kt_stall_of_delay(delay);
    enum fit fit = delay->invalid && !delay->at_least ? MISSES : fit_of(search, &stall);
    search->unmeasured += delay->invalid && !fit &&
                          (!search->at || (delay->span.start < kt_clamped_add(*search->at, KT_ROUNDING) &&
                                           delay->span.end >= *search->at));
    if (!fit && search->at && search->pass.subject.chooses_tasks && stall.slept_as &&
        stall.slept_at < kt_clamped_add(*search->at, KT_ROUNDING) && *search->at < stall.start) {
        stall = kt_stall_of_wait(delay);
        fit = SLEEPS_THROUGH;
    }
    offer(search, &stall, fit);
    return NULL;
}

static kt_error *handle_sample(const struct kt_latency_sample *sample, const struct kt_receiver *to)
{
    struct search *search = to->data;
    const struct kt_time_span *span = &sample->span;
    if (sample->kind != KT_TIMERLAT_THREAD || sample->length < 0 || !search->filter.wants_samples ||
        !kt_subject_has(&search->pass.subject, span, 0))
        return NULL;
    struct kt_stall stall = kt_stall_of_sample(sample);
    uint32_t index = kt_cpu_index(span->machine, span->cpu);
    enum fit fit = fit_of(search, &stall);
    bool has_gap =
        index != KT_NO_CPU_INDEX &&
        kt_has_gap(kt_gaps_of_cpu(kt_timeline_coverage(search->pass.timeline), KT_CLASS_ANY, index),
                   stall.start, stall.end);
    search->unmeasured += fit && has_gap;
    offer(search, &stall, has_gap ? MISSES : fit);
    return NULL;
}

/* For a wait that no wake-up ends. */
static kt_error *handle_sleep(const struct kt_state *state, const struct kt_receiver *to)
{
    struct search *search = to->data;
    const struct kt_time_span *span = &state->span;
    if ((state->state != KT_TASK_SLEEPING && state->state != KT_TASK_BLOCKED) || span->start > *search->at ||
        span->end <= *search->at || !kt_subject_has_task(&search->pass.subject, span, 0))
        return NULL;
    struct kt_stall stall = kt_stall_of(KT_STALL_WAIT, span, state->priority);
    stall.is_inexact =
        span->end >= kt_timeline_coverage(search->pass.timeline)->machines[span->machine->index].last;
    stall.slept_as = state->state;
    stall.slept_at = span->start;
    stall.asleep = kt_length_of(span);
    offer(search, &stall, NEVER_WOKEN);
    return NULL;
}

static kt_error *reset(void *data)
{
    struct search *search = data;
    search->best_fit = MISSES;
    search->unmeasured = 0;
    return NULL;
}

static kt_error *start(struct search *search, struct kt_subscription subscription)
{
    subscription.data = search;
    subscription.in_order = subscription.needs_past = true;
    subscription.trusts_pinning = search->pass.trusts_pinning;
    kt_timeline_close(search->pass.timeline);
    return kt_timeline_open(&search->pass.subject, &subscription, &search->pass.timeline);
}

static kt_error *search_at(struct search *search, struct kt_subscription subscription)
{
    const struct kt_subject *subject = &search->pass.subject;
    subscription.from = *search->at;
    /* A sample does not show until it is over. */
    subscription.to = subscription.listener.sample ? subject->to : kt_clamped_add(*search->at, KT_ROUNDING);
    KT_TRY(start(search, subscription));
    KT_TRY(kt_timeline_finish(search->pass.timeline));
    if (search->best_fit || search->unmeasured || !subject->chooses_tasks)
        return NULL;
    /* The task may be asleep then, for any length of time. */
    subscription.to = subject->to;
    subscription.listener.state = handle_sleep;
    KT_TRY(start(search, subscription));
    for (bool has_ended = false; !has_ended && search->best_fit <= NEVER_WOKEN;)
        KT_TRY(kt_timeline_step(search->pass.timeline, &has_ended));
    return NULL;
}

static const char *input_of(const struct kt_pass *pass)
{
    return pass->subject.trace->sources[0].input.name;
}

static kt_error *fail_to_find(const struct search *search, bool ticks)
{
    const char *input = input_of(&search->pass);
    if (!search->at && search->unmeasured)
        return kt_fail(KT_BAD_INPUT,
                       "%s: none of the %" PRIu64
                       " delays of this selection was recorded whole; 'latency' says why",
                       input, search->unmeasured);
    if (!search->at)
        return kt_fail(KT_BAD_INPUT,
                       "%s: no task of this selection waited for a CPU; 'latency' lists those that did",
                       input);
    return kt_fail(KT_BAD_INPUT,
                   search->unmeasured ? "%s: the delay at %s was not recorded whole, so it cannot be measured"
                                      : "%s: no task of this selection was waiting at %s",
                   input, kt_time_text(*search->at, ticks).text);
}

static kt_error *find_delay(struct search *search, const struct kt_analysis_request *request, bool ticks)
{
    bool has_samples = false;
    KT_TRY(kt_delay_filter_open(&search->filter, &search->pass.subject, request));
    KT_TRY(search->filter.wants_samples
               ? kt_find_events(request->trace, KT_FACT_BIT(KT_FACT_TIMERLAT), &has_samples)
               : NULL);
    struct kt_subscription subscription = {
        {.delay = handle_delay, .sample = has_samples ? handle_sample : NULL},
        .from = search->pass.subject.from,
        .to = search->pass.subject.to,
        .needs_names = has_samples,
        .reset = search->at ? NULL : reset};
    KT_TRY(search->at ? search_at(search, subscription) : start(search, subscription) ?: kt_timeline_finish(search->pass.timeline));
    KT_TRY(has_samples ? NULL : kt_pass_require_switches(&search->pass, "explain"));
    kt_warn_of_missing_wakeups(&search->pass);
    return search->best_fit ? NULL : fail_to_find(search, ticks);
}

static kt_error *handle_state(const struct kt_state *state, const struct kt_receiver *to)
{
    struct search *search = to->data;
    struct kt_stall *best = search->best;
    const struct kt_time_span *span = &state->span;
    if (span->end < best->start || span->start >= best->end ||
        !kt_subject_has_task(&search->pass.subject, span, 0))
        return NULL;
    search->has_several |=
        search->best_fit && (best->pid != span->task.pid || best->machine != span->machine->index);
    struct kt_time_span interval = {best->start, best->end, span->machine, span->task, -1, KT_TIMED, true};
    *best = kt_stall_of(KT_STALL_INTERVAL, &interval, KT_NO_PRIORITY);
    best->settles_at = span->end;
    search->best_fit = SPANS;
    return NULL;
}

static bool names_one_pid(const struct kt_subject *subject)
{
    const struct kt_layer *layer = subject->places->layers;
    return subject->machines.count == 1 && layer->pids.count == 1 &&
           layer->pids.items[0].first == layer->pids.items[0].last;
}

static kt_error *parse_time(const char *option, struct kt_span text, bool ticks, int64_t *time)
{
    char *copy = strndup(text.data, text.size);
    kt_error *error = copy ? kt_parse_time(copy, ticks, time) : kt_no_memory();
    free(copy);
    return error ? kt_error_at(error, "--%s", option) : NULL;
}

static kt_error *find_interval(struct search *search, const char *between, bool ticks)
{
    struct kt_stall *best = search->best;
    const char *dots = strstr(between, "..");
    if (!dots || !search->pass.subject.chooses_tasks)
        return kt_fail(KT_BAD_USAGE, "--between takes FROM..TO, and needs the task: give --pid or --comm");
    KT_TRY(parse_time("between", (struct kt_span){between, (size_t)(dots - between)}, ticks, &best->start));
    KT_TRY(parse_time("between", kt_span_of(dots + 2), ticks, &best->end));
    if (best->end <= best->start || kt_stall_length(best) < 0)
        return kt_fail(KT_BAD_USAGE, "--between: %s does not end after it starts", between);
    KT_TRY(start(search,
                 (struct kt_subscription){{.state = handle_state}, .from = best->start, .to = best->end}));
    for (bool has_ended = false; !has_ended && !(search->best_fit && best->settles_at >= best->end &&
                                                 names_one_pid(&search->pass.subject));)
        KT_TRY(kt_timeline_step(search->pass.timeline, &has_ended));
    KT_TRY(kt_pass_require_switches(&search->pass, "explain"));
    if (search->has_several)
        return kt_fail(KT_BAD_USAGE,
                       "%s: several tasks of this selection were there in %s; choose one with --pid",
                       input_of(&search->pass), between);
    return search->best_fit ? NULL
                            : kt_fail(KT_BAD_INPUT, "%s: the trace shows no task of this selection in %s",
                                      input_of(&search->pass), between);
}

static kt_error *find_span(struct kt_span_survey *survey, const int64_t *at, struct kt_answer *answer,
                           const struct kt_listed_span **found)
{
    survey->at = at;
    survey->keeps = at ? SPANS_AT_ONCE : 1;
    KT_TRY(kt_span_survey_recall(survey));
    survey->at = NULL;
    const struct kt_listed_span *spans = *found =
        survey->longest.spans.count ? survey->longest.spans.items : NULL;
    for (size_t i = survey->longest.spans.count; at && i-- > 0;)
        *found = spans[i].span.start == *at ? &spans[i] : *found;
    if (*found)
        return NULL;
    KT_TRY(kt_span_source_check(&survey->source));
    return kt_fail(KT_BAD_INPUT, "%s: no span of this selection is called '%s'%s%s; 'spans' lists them",
                   input_of(&survey->source.pass), survey->source.glob ?: "*", at ? " at " : "",
                   at ? kt_time_text(*at, answer->counts_ticks).text : "");
}

kt_error *kt_find_stall(const struct kt_analysis_request *request, struct kt_answer *answer,
                        struct kt_span_survey *survey, struct kt_found_stall *found)
{
    const char *at_text = kt_setting(request, "at"), *between = kt_setting(request, "between");
    bool is_span = kt_setting(request, "span") || kt_asks_for_span_kind(request);
    int64_t at = 0;
    struct search search = {.at = at_text ? &at : NULL, .best = &found->stall};
    KT_TRY(at_text ? parse_time("at", kt_span_of(at_text), answer->counts_ticks, &at) : NULL);
    if (between ? is_span || at_text || kt_setting(request, "kind") : is_span && kt_setting(request, "kind"))
        return kt_fail(KT_BAD_USAGE,
                       "--between does not go with --span or --at, and --kind goes only with delays");
    if (is_span) {
        const struct kt_listed_span *span = NULL;
        KT_TRY(kt_span_survey_open(survey, request->trace, request, answer));
        KT_TRY(find_span(survey, search.at, answer, &span));
        *found = kt_stall_of_span(span);
        return NULL;
    }
    kt_error *error = kt_pass_open(&search.pass, request->trace, request, NULL)
                          ?: between ? find_interval(&search, between, answer->counts_ticks)
                                     : find_delay(&search, request, answer->counts_ticks);
    found->may_not_be_worst = !error && !between && !at_text && kt_timeline_gap_count(search.pass.timeline);
    kt_pass_close(&search.pass);
    return error;
}
