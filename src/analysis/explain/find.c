/* Chooses the delay to explain. */
#include "analysis/explain/explain.h"
#include "model/clock.h"

#include <inttypes.h>

/* A time that was rounded to a microsecond may lie this far before the delay that it stands for. */
#define ROUNDING 1000

/* How well a delay answers to a time. Of those that fit equally, the longest is taken. */
enum fit { MISSES, SLEEPS_THROUGH, NEARLY_SPANS, SPANS, STARTS_AT };

struct search {
    struct kt_delay_filter *filter;
    struct kt_replay *replay;
    const int64_t *at;
    struct kt_stall *best;
    enum fit best_fit;
    bool spans_a_gap; /* a delay at that time could not be measured */
};

static enum fit fit_of(const struct search *search, const struct kt_stall *stall)
{
    if (!search->at)
        return SPANS;
    int64_t at = *search->at;
    if (at >= stall->start)
        return at == stall->start ? STARTS_AT : at <= stall->end ? SPANS : MISSES;
    if (stall->start < kt_clamped_add(at, ROUNDING))
        return NEARLY_SPANS;
    return search->filter->subject->chooses_tasks && stall->slept_as && stall->slept_at <= at ? SLEEPS_THROUGH
                                                                                              : MISSES;
}

static bool is_better(const struct search *search, const struct kt_stall *stall, enum fit fit)
{
    if (fit != search->best_fit || fit == MISSES)
        return fit > search->best_fit;
    return fit != SLEEPS_THROUGH && kt_stall_length(stall) > kt_stall_length(search->best);
}

static kt_error *handle_delay(const struct kt_delay *delay, void *data)
{
    struct search *search = data;
    const struct kt_task *task = delay->task;
    bool counts = kt_delay_counts(search->filter, delay);
    if (KT_LIKELY(!search->at &&
                  (!counts || (search->best_fit && kt_delay_length(delay) <= kt_stall_length(search->best)))))
        return NULL;
    struct kt_stall stall = {.source = task->source,
                             .task = {task->is.pid, delay->priority, task->name},
                             .kind = delay->kind,
                             .start = delay->start,
                             .end = delay->end,
                             .cpu = delay->cpu,
                             .first_cpu = delay->first_cpu,
                             .slept_as = delay->slept_as,
                             .slept_at = delay->slept_at};
    enum fit fit = fit_of(search, &stall);
    search->spans_a_gap |= !counts && fit >= NEARLY_SPANS && kt_delay_is_chosen(search->filter, delay);
    if (counts && is_better(search, &stall, fit)) {
        *search->best = stall;
        search->best_fit = fit;
    }
    return NULL;
}

static kt_error *handle_sample(const kt_event *event, struct kt_sched *sched, void *data)
{
    struct search *search = data;
    int64_t length = (int64_t)kt_event_role(event, KT_DURATION);
    const struct kt_task *task = event->pid > 0 ? kt_sched_task(sched, event->pid) : NULL;
    if (kt_fact_timerlat_context(event) != 1 || length < 0 || !kt_sample_is_chosen(search->filter, event))
        return NULL;
    struct kt_stall stall = {.source = event->stream->source,
                             .task = {event->pid, task ? task->is.priority : KT_NO_PRIORITY, event->task},
                             .start = kt_clamped_add(event->time, -length),
                             .end = event->time,
                             .cpu = event->stream->cpu,
                             .first_cpu = event->stream->cpu,
                             .sample_number = kt_event_role(event, KT_NUMBER)};
    enum fit fit = fit_of(search, &stall);
    if (!is_better(search, &stall, fit))
        return NULL;
    if (!kt_coverage_is_unbroken(&search->replay->coverage, stall.source, stall.cpu, stall.start,
                                 stall.end)) {
        search->spans_a_gap = true;
        return NULL;
    }
    *search->best = stall;
    search->best_fit = fit;
    return NULL;
}

static void forget(void *data)
{
    struct search *search = data;
    search->best_fit = MISSES;
    search->spans_a_gap = false;
    memset(search->filter->left_out, 0, sizeof(search->filter->left_out));
}

static struct kt_replay_options options_for(struct search *search, int64_t from, int64_t to)
{
    return (struct kt_replay_options){.from = from,
                                      .to = to,
                                      .listener = {.delay = handle_delay, .data = search},
                                      .facts = KT_FACT_BIT(KT_FACT_TIMERLAT),
                                      .event = handle_sample,
                                      .needs_names = search->filter->subject->chooses_names,
                                      .forget = search->at ? NULL : forget};
}

static kt_error *search_at(struct search *search)
{
    struct kt_replay *replay = search->replay;
    struct kt_subject *subject = search->filter->subject;
    struct kt_replay_options options =
        options_for(search, *search->at, kt_clamped_add(*search->at, ROUNDING));
    KT_TRY(kt_replay_open(replay, subject, &options));
    /* A sample does not show until it is over. */
    if (kt_replay_has(replay, KT_FACT_TIMERLAT))
        replay->options.to = subject->to;
    while (!replay->has_ended)
        KT_TRY(kt_replay_step(replay));
    if (search->best_fit || search->spans_a_gap || !subject->chooses_tasks)
        return NULL;
    /* The task may be asleep then, for any length of time. */
    kt_replay_close(replay);
    options.to = subject->to;
    KT_TRY(kt_replay_open(replay, subject, &options));
    while (!replay->has_ended && !search->best_fit)
        KT_TRY(kt_replay_step(replay));
    return NULL;
}

static kt_error *fail_to_find(const struct search *search)
{
    const kt_trace *trace = search->filter->subject->trace;
    const char *input = trace->sources[0].input.name;
    uint64_t left_out = 0;
    for (size_t i = 0; i < KT_DOUBT_COUNT; i++)
        left_out += search->filter->left_out[i];
    if (!search->at && left_out)
        return kt_fail(KT_BAD_INPUT,
                       "%s: none of the %" PRIu64
                       " delays of this selection was recorded whole; 'latency' says why",
                       input, left_out);
    if (!search->at)
        return kt_fail(KT_BAD_INPUT,
                       "%s: no task of this selection waited for a CPU; 'latency' lists those that did",
                       input);
    struct kt_buffer time = {0};
    kt_put_time(&time, *search->at, kt_trace_counts_ticks(trace));
    kt_error *error =
        kt_fail(KT_BAD_INPUT,
                search->spans_a_gap ? "%s: the delay at %s was not recorded whole, so it cannot be measured"
                                    : "%s: no task of this selection was waiting at %s",
                input, kt_buffer_text(&time));
    kt_buffer_free(&time);
    return error;
}

kt_error *kt_find_stall(struct kt_delay_filter *filter, const int64_t *at, struct kt_replay *replay,
                        struct kt_stall *stall)
{
    struct search search = {.filter = filter, .replay = replay, .at = at, .best = stall};
    struct kt_replay_options options = options_for(&search, filter->subject->from, filter->subject->to);
    KT_TRY(at ? search_at(&search) : kt_replay_run(replay, filter->subject, &options));
    if (!kt_replay_has(replay, KT_FACT_TIMERLAT))
        KT_TRY(kt_replay_require_switches(replay, "explain"));
    return search.best_fit ? NULL : fail_to_find(&search);
}
