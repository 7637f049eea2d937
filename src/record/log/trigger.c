#include "record/log/trigger.h"

#include "model/clock.h"

#include <inttypes.h>

static kt_error *judge_delay(const struct kt_delay *delay, const struct kt_receiver *to)
{
    struct kt_trigger *trigger = to->data;
    if (trigger->cause.size || delay->at_least <= trigger->setup->latency ||
        !kt_subject_has(&trigger->subject, &delay->span, to->worker))
        return NULL;
    kt_put_format(&trigger->cause, "%s (pid %d) waited %s%" PRId64 " us for a CPU, from ",
                  delay->span.task.name, delay->span.task.pid, delay->invalid ? "at least " : "",
                  delay->at_least / 1000);
    kt_put_time(&trigger->cause, kt_wrapping_add(delay->span.start, trigger->time_offset), false);
    return NULL;
}

static bool is_too_long(struct kt_trigger *trigger, const struct kt_marker_span *marker)
{
    for (size_t i = 0; i < trigger->span_patterns.count; i++)
        if (kt_length_of(&marker->span) > trigger->setup->spans.items[i].longest &&
            kt_pattern_matches(trigger->span_patterns.items[i], marker->name, &trigger->matcher))
            return true;
    return false;
}

static kt_error *judge_span(const struct kt_marker_span *marker, const struct kt_receiver *to)
{
    struct kt_trigger *trigger = to->data;
    const struct kt_time_span *span = &marker->span;
    if (trigger->cause.size || span->outcome == KT_WITHOUT_START ||
        !kt_subject_has(&trigger->subject, span, to->worker) || !is_too_long(trigger, marker))
        return NULL;
    kt_put_format(&trigger->cause, "'%.*s' of %s (pid %d) took %s%" PRId64 " us, from ",
                  (int)marker->name.size, marker->name.data, span->task.name ? span->task.name : "<...>",
                  span->task.pid, span->outcome == KT_TIMED ? "" : "at least ", kt_length_of(span) / 1000);
    kt_put_time(&trigger->cause, kt_wrapping_add(span->start, trigger->time_offset), false);
    return NULL;
}

static kt_error *watch_timeline(struct kt_trigger *trigger, const struct kt_trigger_setup *setup)
{
    kt_trace *trace = kt_live_trace(trigger->live);
    if (kt_source_counts_ticks(trace->sources))
        return kt_fail(KT_BAD_USAGE, "%s needs a clock that counts nanoseconds",
                       setup->latency ? "--trigger-latency" : "--trigger-span");
    struct kt_filter *filters = calloc(setup->filter_count + 1, sizeof(*filters));
    size_t count = 0;
    KT_NEED(filters);
    for (size_t i = 0; i < setup->filter_count; i++)
        if (setup->filters[i].kind != KT_FILTER_EXPRESSION)
            filters[count++] = setup->filters[i];
    kt_error *error = kt_subject_open(&trigger->subject, trace,
                                      &(struct kt_query){filters, count, KT_NO_LIMIT, KT_NO_LIMIT, 0}, NULL);
    free(filters);
    KT_TRY(error);
    for (size_t i = 0; i < setup->spans.count; i++) {
        KT_NEED(KT_PUSH(&trigger->span_patterns, NULL));
        KT_TRY(
            kt_pattern_compile(setup->spans.items[i].glob, KT_SYNTAX_GLOB, &trigger->span_patterns.items[i]));
    }
    return kt_timeline_open_live(&trigger->subject,
                                 &(struct kt_subscription){{.delay = setup->latency ? judge_delay : NULL,
                                                            .marker = setup->spans.count ? judge_span : NULL},
                                                           trigger,
                                                           INT64_MIN,
                                                           INT64_MAX,
                                                           .in_order = true,
                                                           .needs_names = setup->spans.count},
                                 &trigger->timeline);
}

kt_error *kt_trigger_init(struct kt_trigger *trigger, const struct kt_trigger_setup *setup,
                          struct kt_capture *capture)
{
    bool has_expression = false, needs_timeline = setup->latency || setup->spans.count;
    trigger->setup = setup;
    for (size_t i = 0; i < setup->filter_count; i++)
        has_expression |= setup->filters[i].kind == KT_FILTER_EXPRESSION;
    if (has_expression || needs_timeline)
        KT_TRY(kt_live_create(capture, &trigger->live));
    if (has_expression)
        KT_TRY(kt_results_open(&trigger->matches, kt_live_trace(trigger->live),
                               &(struct kt_query){setup->filters, setup->filter_count, 1, KT_NO_LIMIT, 0}));
    return needs_timeline ? watch_timeline(trigger, setup) : NULL;
}

void kt_trigger_free(struct kt_trigger *trigger)
{
    kt_block_free(NULL, &trigger->block);
    kt_timeline_close(trigger->timeline);
    kt_subject_close(&trigger->subject);
    kt_results_close(&trigger->matches);
    kt_live_free(trigger->live);
    for (size_t i = 0; i < trigger->span_patterns.count; i++)
        kt_pattern_free(trigger->span_patterns.items[i]);
    free((void *)trigger->span_patterns.items);
    kt_matcher_free(&trigger->matcher);
    kt_buffer_free(&trigger->cause);
}

static kt_error *find_match(struct kt_trigger *trigger)
{
    struct kt_results *results = &trigger->matches;
    results->matches = 0;
    KT_TRY(kt_results_start(results, true, false));
    do {
        KT_TRY(kt_results_next(results, &trigger->block));
        for (size_t i = 0; i < trigger->block.rows.count; i++) {
            kt_event event;
            kt_row_event(&trigger->block.rows.items[i], NULL, &event);
            if (!event.type)
                continue;
            kt_put_format(&trigger->cause, "%s on CPU %d matched at ", event.type->name, event.stream->cpu);
            kt_put_time(&trigger->cause, kt_wrapping_add(event.time, trigger->time_offset),
                        event.stream->counts_ticks);
        }
    } while (trigger->block.rows.count);
    return NULL;
}

kt_error *kt_trigger_check(struct kt_trigger *trigger)
{
    trigger->cause.size = 0;
    KT_TRY(trigger->live ? kt_live_advance(trigger->live) : NULL);
    kt_error *error = trigger->matches.scan ? find_match(trigger) : NULL;
    if (trigger->matches.scan)
        kt_block_release(trigger->matches.scan, &trigger->block);
    KT_TRY(error);
    KT_TRY(trigger->timeline ? kt_timeline_continue(trigger->timeline) : NULL);
    KT_NEED(!trigger->cause.failed && !trigger->matcher.lacked_memory);
    return NULL;
}
