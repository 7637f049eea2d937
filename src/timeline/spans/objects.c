/* The spans whose two ends find each other by a key: asynchronous markers, counters, block requests and
 * pairs. */
#include "model/facts/marker.h"
#include "timeline/spans/handlers.h"

static struct kt_time_split split_of(const struct kt_model *model, const struct kt_pending *pending,
                                     const struct kt_time_span *span, const struct kt_merged_event *end)
{
    const struct kt_task *task = end ? model->slots[end->task] : NULL;
    bool is_on_one_task = task && task->context && task->machine == span->machine &&
                          task->ref.pid == span->task.pid && task->ref.pid > 0;
    return is_on_one_task ? kt_split_since(model, task, &pending->totals, span) : (struct kt_time_split){0};
}

/* A value is known to hold only until events are lost: any CPU may record the next. */
static kt_error *tell_value(struct kt_model *model, const struct kt_pending *pending,
                            struct kt_time_span span)
{
    const struct kt_coverage *coverage = model->setup->coverage;
    const struct kt_listener *listener = model->listener;
    bool is_counter = pending->key.kind == KT_PENDING_COUNTER;
    const struct kt_gap_list *gaps =
        kt_gaps_of_machine(coverage, is_counter ? KT_CLASS_MARKER : KT_CLASS_SCHED, span.machine);
    uint32_t index = is_counter ? KT_NO_CPU_INDEX : kt_cpu_index(span.machine, span.cpu);
    if (span.outcome && index != KT_NO_CPU_INDEX && coverage->cpus[index].last != INT64_MIN)
        span.end = KT_MAX(span.start, KT_MIN(span.end, coverage->cpus[index].last));
    span.outcome = kt_has_gap(gaps, span.start, span.end) ? KT_ACROSS_GAP : span.outcome;
    span.end = kt_gap_list_unbroken_until(gaps, span.start, span.end);
    if (is_counter)
        return listener->counter
                   ? listener->counter(&(struct kt_counter){span, pending->key.text, pending->real},
                                       &model->to)
                   : NULL;
    return listener->frequency
               ? listener->frequency(&(struct kt_power_span){span, pending->value}, &model->to)
               : NULL;
}

kt_error *kt_pending_tell(struct kt_model *model, const struct kt_pending *pending, int64_t time,
                          const struct kt_merged_event *end)
{
    const struct kt_listener *listener = model->listener;
    enum kt_pending_kind kind = pending->key.kind;
    struct kt_time_span span = pending->span;
    span.end = time;
    span.outcome = end ? KT_TIMED : KT_WITHOUT_END;
    if (kind == KT_PENDING_COUNTER || kind == KT_PENDING_FREQUENCY)
        return tell_value(model, pending, span);
    if (!(span.chosen = kt_marks_choose(pending->marks, end ? end->marks : pending->marks)))
        return NULL;
    kt_judge(model, kind == KT_PENDING_MARKER ? KT_CLASS_MARKER : KT_CLASS_ANY, NULL, &span);
    span.outcome = !end && kind == KT_PENDING_PAIR ? KT_WITHOUT_END : span.outcome;
    if (kind == KT_PENDING_MARKER && listener->marker)
        return listener->marker(
            &(struct kt_marker_span){
                span, pending->kept, pending->is_on_track ? pending->key.text : kt_span_of(""), true, false,
                (int64_t)pending->key.numbers[1], 0, split_of(model, pending, &span, end),
                end ? end->event->pid : 0, (int32_t)(pending->key.numbers[0] / 2)},
            &model->to);
    if (kind == KT_PENDING_PAIR && listener->pair) {
        const struct kt_machine *other = end ? kt_owner_of(model, end)->machine : span.machine;
        if (kt_has_gap(kt_gaps_of_machine(model->setup->coverage, KT_CLASS_ANY, other), span.start, span.end))
            span.outcome = span.outcome ?: KT_ACROSS_GAP;
        return listener->pair(&(struct kt_pair){span, pending->kept, end ? &model->whole[end->other] : NULL,
                                                split_of(model, pending, &span, end)},
                              &model->to);
    }
    if (kind == KT_PENDING_IO && listener->io)
        return listener->io(&(struct kt_io_request){span, pending->value, pending->key.numbers[0],
                                                    pending->key.numbers[1], pending->sectors,
                                                    pending->kept.data,
                                                    end ? -(int32_t)end->event->detail : 0},
                            &model->to);
    return NULL;
}

static kt_error *begin(struct kt_model *model, const struct kt_merged_event *merged,
                       const struct kt_pending_key *key, struct kt_span kept, struct kt_pending **pending)
{
    struct kt_task *task = model->slots[merged->task];
    KT_TRY(kt_pending_add(model, key, kept, kt_span_at(model, merged), pending));
    (*pending)->marks = merged->marks;
    if (model->setup->subscription->needs_splits) {
        KT_NEED(kt_context_of(task));
        (*pending)->totals = kt_state_totals_at(task, merged->event->time);
    }
    return NULL;
}

static kt_error *end(struct kt_model *model, struct kt_pending *pending, const struct kt_merged_event *merged)
{
    kt_error *error = kt_pending_tell(model, pending, merged->event->time, merged);
    kt_pending_remove(model, pending);
    return error;
}

kt_error *kt_handle_frequency(struct kt_model *model, const struct kt_merged_event *merged)
{
    const struct kt_timeline_event *event = merged->event;
    const struct kt_machine *machine = kt_owner_of(model, merged)->machine;
    const struct kt_gap_list *gaps = kt_gaps_of_machine(model->setup->coverage, KT_CLASS_SCHED, machine);
    struct kt_pending_key key = {KT_PENDING_FREQUENCY, machine, {(uint32_t)event->target_cpu}, {0}};
    struct kt_pending *pending = kt_pending_find(model, &key);
    if (event->target_cpu < 0 || (merged->flags & KT_FROM_THE_PAST) ||
        kt_has_gap(gaps, event->time, event->time) ||
        (pending && pending->value == event->value && !kt_has_gap(gaps, pending->span.start, event->time)))
        return NULL;
    KT_TRY(pending ? end(model, pending, merged) : NULL);
    KT_TRY(
        kt_pending_add(model, &key, key.text,
                       (struct kt_time_span){
                           event->time, event->time, machine, {.pid = -1}, event->target_cpu, KT_TIMED, true},
                       &pending));
    pending->value = event->value;
    return NULL;
}

kt_error *kt_handle_async_marker(struct kt_model *model, const struct kt_merged_event *merged)
{
    const struct kt_timeline_event *event = merged->event;
    const struct kt_marker_text *text = event->what;
    bool is_counter = event->detail == KT_MARKER_COUNTER;
    struct kt_pending_key key = {
        is_counter ? KT_PENDING_COUNTER : KT_PENDING_MARKER,
        kt_owner_of(model, merged)->machine,
        {(uint64_t)event->number * 2 + !!text->track.size, is_counter ? 0 : (uint64_t)event->result},
        text->track.size ? text->track : text->name};
    if (is_counter ? !model->listener->counter : !model->listener->marker)
        return NULL;
    struct kt_pending *pending = event->detail == KT_MARKER_ASYNC_BEGIN ? NULL : kt_pending_find(model, &key);
    if (event->detail == KT_MARKER_ASYNC_END && !pending) {
        struct kt_marker_span lone = {
            kt_span_at(model, merged), text->name, text->track, true, .cookie = event->result,
            .process = event->number};
        lone.span.outcome = KT_WITHOUT_START;
        return lone.span.chosen ? model->listener->marker(&lone, &model->to) : NULL;
    }
    KT_TRY(pending ? end(model, pending, merged) : NULL);
    if (event->detail == KT_MARKER_ASYNC_END)
        return NULL;
    KT_TRY(begin(model, merged, &key, text->name, &pending));
    pending->span.task.process = event->number;
    pending->is_on_track = text->track.size;
    pending->real = event->real;
    return NULL;
}

/* An event that is both ends one period and starts the next. A second start takes the place of the first. */
kt_error *kt_handle_pair(struct kt_model *model, const struct kt_merged_event *merged)
{
    const struct kt_subscription *subscription = model->setup->subscription;
    const kt_event *event = &model->whole[merged->other];
    struct kt_buffer *text = &model->text;
    struct kt_pending *pending;
    for (int is_end = 1; is_end >= 0 && model->listener->pair; is_end--) {
        if (merged->marks & (is_end ? KT_MISSES_END : KT_MISSES_START))
            continue;
        text->size = 0;
        KT_TRY(subscription->pair_key(event, is_end, text, subscription->data));
        size_t size = text->size;
        KT_TRY(is_end || !subscription->pair_keep ? NULL
                                                  : subscription->pair_keep(event, text, subscription->data));
        KT_NEED(!text->failed);
        struct kt_pending_key key = {KT_PENDING_PAIR, NULL, {0}, {text->data, size}};
        struct kt_pair lone = {.span = kt_span_at(model, merged), .end_event = event};
        lone.span.outcome = KT_WITHOUT_START;
        if (!is_end)
            KT_TRY(begin(model, merged, &key, kt_buffer_since(text, size), &pending));
        else if ((pending = kt_pending_find(model, &key)))
            KT_TRY(end(model, pending, merged));
        else if (lone.span.chosen)
            KT_TRY(model->listener->pair(&lone, &model->to));
    }
    return NULL;
}

/* A request is known by its device and sector. A flush has none, which the kernel gives as 0 and as -1. */
kt_error *kt_handle_io(struct kt_model *model, const struct kt_merged_event *merged)
{
    const struct kt_timeline_event *event = merged->event;
    const struct kt_stream_owner *owner = kt_owner_of(model, merged);
    const char *operation = event->what ?: "";
    bool is_flush = operation[0] == 'F' && event->result <= 0;
    struct kt_pending_key key = {KT_PENDING_IO,
                                 owner->machine,
                                 {(uint32_t)event->number, is_flush ? 0 : event->object},
                                 kt_span_of(is_flush ? "F" : "")};
    struct kt_pending *pending = kt_pending_find(model, &key);
    struct kt_task *task = model->slots[merged->task];
    if (event->kind == KT_FACT_IO_COMPLETE) {
        struct kt_cpu_context *cpu = &model->contexts[owner->cpu_index];
        cpu->io_at = event->time;
        cpu->io_device = key.numbers[0];
        cpu->io_pid = event->pid;
        return pending ? end(model, pending, merged) : NULL;
    }
    if (event->kind == KT_FACT_IO_INSERT || !pending || pending->value != KT_NEVER) {
        KT_TRY(begin(model, merged, &key, (struct kt_span){operation, strlen(operation) + 1}, &pending));
        KT_NEED(kt_context_of(task));
        task->context->has_io |= !event->context || event->context == '?';
    }
    pending->sectors = (uint64_t)KT_MAX(event->result, 0);
    pending->value = event->kind == KT_FACT_IO_ISSUE ? event->time : KT_NEVER;
    return NULL;
}
