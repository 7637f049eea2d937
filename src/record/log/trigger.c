#include "record/log/trigger.h"

#include "model/clock.h"

#include <inttypes.h>

/* The selection judges events, so it is shown the switch as if it had happened in the task that waited. */
static bool is_selected(const struct kt_trigger *trigger, const struct kt_task *task)
{
    kt_event event = *trigger->event;
    uint8_t marks = 0;
    event.pid = task->is.pid;
    event.task = task->name;
    return !trigger->tasks || (kt_selection_test(trigger->tasks, &event, &marks) &&
                               kt_selection_test_names(trigger->tasks, &event, &marks));
}

static kt_error *judge_delay(const struct kt_delay *delay, void *data)
{
    struct kt_trigger *trigger = data;
    if (trigger->cause.size || delay->doubt != KT_SURE || kt_delay_length(delay) <= trigger->latency ||
        !is_selected(trigger, delay->task))
        return NULL;
    kt_put_format(&trigger->cause, "%s (pid %d) waited %" PRId64 " us for a CPU, from ",
                  delay->task->name ? delay->task->name : "a task", delay->task->is.pid,
                  kt_delay_length(delay) / 1000);
    kt_put_time(&trigger->cause, kt_wrapping_add(delay->start, trigger->time_offset), false);
    return NULL;
}

static kt_error *watch_latency(struct kt_trigger *trigger, const struct kt_trigger_setup *setup)
{
    kt_trace *trace = kt_live_trace(trigger->live);
    if (kt_source_counts_ticks(trace->sources))
        return kt_fail(KT_BAD_USAGE, "--trigger-latency needs a clock that counts nanoseconds");
    struct kt_filter *filters = calloc(setup->filter_count + 1, sizeof(*filters));
    size_t count = 0;
    KT_NEED(filters);
    for (size_t i = 0; i < setup->filter_count; i++)
        if (setup->filters[i].kind != KT_FILTER_EXPRESSION)
            filters[count++] = setup->filters[i];
    kt_error *error = kt_selection_compile(trace, filters, count, &trigger->tasks);
    free(filters);
    KT_TRY(error);
    trigger->latency = setup->latency;
    KT_TRY(kt_results_open(&trigger->events, trace,
                           &(struct kt_query){.limit = KT_NO_LIMIT, .tail = KT_NO_LIMIT}));
    return kt_sched_create(trace->sources, &(struct kt_sched_listener){.delay = judge_delay, .data = trigger},
                           &trigger->sched);
}

kt_error *kt_trigger_init(struct kt_trigger *trigger, const struct kt_trigger_setup *setup,
                          struct kt_capture *capture)
{
    bool has_expression = false;
    for (size_t i = 0; i < setup->filter_count; i++)
        has_expression |= setup->filters[i].kind == KT_FILTER_EXPRESSION;
    if (has_expression || setup->latency)
        KT_TRY(kt_live_create(capture, &trigger->live));
    if (has_expression)
        KT_TRY(kt_results_open(&trigger->matches, kt_live_trace(trigger->live),
                               &(struct kt_query){setup->filters, setup->filter_count, 1, KT_NO_LIMIT, 0}));
    return setup->latency ? watch_latency(trigger, setup) : NULL;
}

void kt_trigger_free(struct kt_trigger *trigger)
{
    kt_block_free(NULL, &trigger->block);
    kt_sched_free(trigger->sched);
    kt_selection_release(trigger->tasks);
    kt_results_close(&trigger->matches);
    kt_results_close(&trigger->events);
    kt_live_free(trigger->live);
    kt_buffer_free(&trigger->cause);
}

static kt_error *note_match(struct kt_trigger *trigger, const kt_event *event)
{
    if (event->type) {
        kt_put_format(&trigger->cause, "%s on CPU %d matched at ", event->type->name, event->stream->cpu);
        kt_put_time(&trigger->cause, kt_wrapping_add(event->time, trigger->time_offset),
                    event->stream->counts_ticks);
    }
    return NULL;
}

static kt_error *feed(struct kt_trigger *trigger, const kt_event *event)
{
    trigger->event = event;
    return kt_sched_feed(trigger->sched, event);
}

static kt_error *pass(struct kt_trigger *trigger, struct kt_results *results,
                      kt_error *(*take)(struct kt_trigger *trigger, const kt_event *event))
{
    struct kt_block *block = &trigger->block;
    results->matches = 0;
    kt_error *error = kt_results_start(results, true, false);
    while (!error && !(error = kt_results_next(results, block)) && block->rows.count) {
        for (size_t i = 0; !error && i < block->rows.count; i++) {
            kt_event event;
            kt_row_event(&block->rows.items[i], &kt_scan_worker(results->scan, 0)->scratch, &event);
            error = take(trigger, &event);
        }
    }
    kt_block_release(results->scan, block);
    return error;
}

kt_error *kt_trigger_check(struct kt_trigger *trigger)
{
    trigger->cause.size = 0;
    if (trigger->live)
        KT_TRY(kt_live_advance(trigger->live));
    if (trigger->matches.scan)
        KT_TRY(pass(trigger, &trigger->matches, note_match));
    return trigger->sched ? pass(trigger, &trigger->events, feed) : NULL;
}
