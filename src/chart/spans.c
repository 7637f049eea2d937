#include "chart/spans.h"

#include <math.h>

struct counter {
    int64_t since; /* or KT_NOT_OPEN */
    double value;
};

KT_HOT_INLINE kt_error *see_time(struct kt_spans *spans, int64_t time)
{
    if (time <= spans->now)
        return NULL;
    if (KT_UNLIKELY(time >= spans->wake_at || spans->events >= spans->wake_after))
        KT_TRY(spans->wake(spans, time));
    spans->now = time;
    return NULL;
}

kt_error *kt_spans_find_row(struct kt_spans *spans, uint64_t key, struct kt_sheet_row **row)
{
    if ((*row = kt_map_pointer(&spans->sheet->row_of_key, key)))
        return NULL;
    KT_NEED(*row = kt_sheet_row(spans->sheet, key));
    (*row)->is_unwanted = spans->wants && !spans->wants(spans, kt_key_track(key));
    return NULL;
}

kt_error *kt_spans_add_to(struct kt_spans *spans, uint64_t key, struct kt_item item)
{
    struct kt_sheet_row *row;
    KT_TRY(kt_spans_find_row(spans, key, &row));
    return kt_spans_add(spans, row, &item);
}

static kt_error *find_caption(struct kt_spans *spans, uint64_t question, struct kt_span text,
                              uint32_t *number)
{
    if (spans->captions_lock)
        pthread_mutex_lock(spans->captions_lock);
    kt_error *error = kt_caption_find(spans->captions, text, !question, number);
    if (spans->captions_lock)
        pthread_mutex_unlock(spans->captions_lock);
    KT_TRY(error);
    KT_NEED(!question || spans->known_names.count > KT_CAPTION_LIMIT ||
            kt_map_add(&spans->known_names, question, *number));
    return NULL;
}

KT_HOT_INLINE bool recall(const struct kt_spans *spans, uint64_t question, uint32_t *number)
{
    const struct kt_map_slot *slot = kt_map_find(&spans->known_names, question);
    *number = slot ? (uint32_t)slot->number : 0;
    return slot;
}

kt_error *kt_spans_caption(struct kt_spans *spans, const char *name, uint32_t *number)
{
    name = name ? name : "<...>";
    return recall(spans, (uintptr_t)name, number)
               ? NULL
               : find_caption(spans, (uintptr_t)name, kt_span_of(name), number);
}

kt_error *kt_spans_name(struct kt_spans *spans, uint64_t question, const kt_event *event,
                        void (*put)(const kt_event *event, struct kt_buffer *out), uint32_t *number)
{
    if (question && recall(spans, question, number))
        return NULL;
    spans->text.size = 0;
    put(event, &spans->text);
    KT_NEED(!spans->text.failed);
    return find_caption(spans, question, kt_buffer_since(&spans->text, 0), number);
}

static kt_error *add_cpu(struct kt_spans *spans, uint32_t source, int32_t number, struct kt_chart_cpu **cpu)
{
    struct kt_map_slot *slot = kt_map_insert(&spans->cpus, kt_track_key(KT_CHART_CPU, source, number));
    KT_NEED(slot && (slot->pointer = *cpu = KT_NEW(&spans->arena, struct kt_chart_cpu, 1)));
    **cpu = (struct kt_chart_cpu){
        .source = source, .number = number, .switched_at = KT_NOT_OPEN, .last = KT_NOT_OPEN};
    for (size_t kind = 0; kind < KT_COUNT((*cpu)->irqs); kind++)
        (*cpu)->irqs[kind].start = KT_NOT_OPEN;
    KT_TRY(kt_spans_find_row(spans, kt_track_key(KT_CHART_EVENTS, source, number), &(*cpu)->events));
    return kt_spans_find_row(spans, kt_track_key(KT_CHART_CPU, source, number), &(*cpu)->slices);
}

KT_HOT_INLINE kt_error *find_cpu(struct kt_spans *spans, uint32_t source, int32_t number,
                                 struct kt_chart_cpu **cpu)
{
    *cpu = kt_map_pointer(&spans->cpus, kt_track_key(KT_CHART_CPU, source, number));
    return KT_LIKELY(*cpu) ? NULL : add_cpu(spans, source, number, cpu);
}

static kt_error *take_slice(const struct kt_slice *slice, void *data)
{
    struct kt_spans *spans = data;
    struct kt_chart_cpu *cpu;
    uint32_t name;
    KT_TRY(see_time(spans, slice->end));
    if (spans->is_idle || (slice->task ? !slice->task->is.pid : slice->end == slice->start))
        return NULL;
    KT_TRY(kt_spans_caption(spans, slice->task ? slice->task->name : "unknown", &name));
    if (!slice->task)
        return kt_spans_add_to(spans, kt_track_key(KT_CHART_GAPS, slice->source->index, slice->cpu),
                               kt_one_span(slice->start, slice->end, -1, name));
    KT_TRY(find_cpu(spans, slice->source->index, slice->cpu, &cpu));
    struct kt_item item = kt_one_span(slice->start, slice->end, slice->task->is.pid, name);
    return kt_spans_add(spans, cpu->slices, &item);
}

static struct kt_item one_value(int64_t start, int64_t end, double value)
{
    return (struct kt_item){
        .start = start, .end = KT_MAX(start, end), .count = 1, .least = value, .most = value};
}

static kt_error *take_power(const struct kt_power_span *span, void *data)
{
    struct kt_spans *spans = data;
    KT_TRY(see_time(spans, span->end));
    if (spans->is_idle || !span->is_frequency)
        return NULL;
    return kt_spans_add_to(spans, kt_track_key(KT_CHART_FREQUENCY, span->source->index, span->cpu),
                           one_value(span->start, span->end, (double)span->value));
}

static kt_error *take_delay(const struct kt_delay *delay, void *data)
{
    struct kt_spans *spans = data;
    return spans->delay && delay->doubt == KT_SURE ? spans->delay(spans, delay) : NULL;
}

static bool is_ordered(const struct kt_spans *spans, uint64_t track)
{
    for (size_t i = 0; i < spans->chart->order_count; i++)
        if (spans->chart->orders[i].track == track)
            return true;
    return false;
}

static kt_error *take_state(const struct kt_state_span *span, void *data)
{
    struct kt_spans *spans = data;
    uint64_t track = kt_track_key(KT_CHART_STATE, span->task->source->index, span->task->is.pid);
    uint32_t name;
    KT_TRY(see_time(spans, span->end));
    if (spans->is_idle || span->state == KT_TASK_DEAD || !is_ordered(spans, track))
        return NULL;
    KT_TRY(kt_spans_caption(spans, kt_task_state_name(span->state), &name));
    return kt_spans_add_to(spans, track, kt_one_span(span->start, span->end, span->cpu, name));
}

static kt_error *end_counters(struct kt_spans *spans, uint32_t source, int64_t time)
{
    for (struct kt_map_slot *slot = NULL; (slot = kt_map_next(&spans->counters, slot));) {
        struct counter *counter = slot->pointer;
        if (kt_key_source(slot->key) != source)
            continue;
        KT_TRY(kt_spans_add_to(spans, slot->key, one_value(counter->since, time, counter->value)));
        counter->since = KT_NOT_OPEN;
    }
    return NULL;
}

static kt_error *take_value(struct kt_spans *spans, uint64_t track, kt_value value)
{
    double number = value.kind == KT_REAL     ? value.as.real
                    : value.kind == KT_SIGNED ? (double)value.as.i
                                              : (double)value.as.u;
    if (value.kind < KT_SIGNED || value.kind > KT_REAL || !isfinite(number))
        return NULL;
    struct kt_map_slot *slot = kt_map_insert(&spans->counters, track);
    KT_NEED(slot);
    struct counter *counter = slot->pointer;
    if (counter)
        KT_TRY(kt_spans_add_to(spans, track, one_value(counter->since, spans->now, counter->value)));
    else
        KT_NEED(counter = slot->pointer = KT_NEW(&spans->arena, struct counter, 1));
    *counter = (struct counter){spans->now, number};
    return NULL;
}

static kt_error *fill_orders(struct kt_spans *spans, const kt_event *event)
{
    const struct kt_chart *chart = spans->chart;
    for (const struct kt_order *order = chart->orders; order < chart->orders + chart->order_count; order++) {
        if (order->track == kt_track_key(KT_CHART_ACTIVITY, event->stream->source->index, event->pid))
            KT_TRY(kt_spans_add_to(spans, order->track, kt_one_span(spans->now, spans->now, 0, 0)));
        else if (order->event && kt_key_source(order->track) == event->stream->source->index &&
                 strcmp(order->event, event->type->name) == 0)
            KT_TRY(take_value(spans, order->track,
                              kt_event_value(event, kt_type_find_field(event->type, order->field))));
    }
    return NULL;
}

/* Nothing is drawn across missing events. A gap stands just before the first event after it. */
static kt_error *take_gap(struct kt_spans *spans, const kt_event *gap, struct kt_chart_cpu *cpu)
{
    uint32_t name;
    int64_t start = cpu->number < 0 ? spans->now : cpu->last;
    if (spans->chart->order_count)
        return end_counters(spans, cpu->source, start);
    cpu->switched_at = KT_NOT_OPEN;
    for (size_t kind = 0; kind < KT_COUNT(cpu->irqs); kind++)
        cpu->irqs[kind].start = KT_NOT_OPEN;
    cpu->last = spans->now;
    KT_TRY(kt_spans_unwind(spans, cpu->source, false));
    KT_TRY(kt_spans_caption(spans, gap->gap->damage ? "The input is damaged" : "Events were lost", &name));
    return kt_spans_add_to(spans, kt_track_key(KT_CHART_GAPS, cpu->source, cpu->number) + 1,
                           kt_one_span(start, spans->now, -1, name));
}

static kt_error *take_event(const kt_event *event, struct kt_sched *sched, void *data)
{
    (void)sched;
    struct kt_spans *spans = data;
    const struct kt_stream *stream = event->stream;
    KT_TRY(see_time(spans, event->time));
    spans->events += event->type != NULL;
    if (KT_UNLIKELY(spans->is_idle))
        return NULL;
    struct kt_chart_cpu **cpu = &spans->cpu_of_stream[kt_stream_number(stream)];
    if (KT_UNLIKELY(!*cpu))
        KT_TRY(find_cpu(spans, stream->source->index, stream->cpu, cpu));
    if (KT_UNLIKELY(!event->type))
        return take_gap(spans, event, *cpu);
    (*cpu)->last = spans->now;
    if (KT_UNLIKELY(spans->chart->order_count))
        return fill_orders(spans, event);

    struct kt_sheet_row *row = (*cpu)->events;
    struct kt_item *last = row->items.count ? &row->items.items[row->items.count - 1] : NULL;
    if (KT_LIKELY(last && last->start >> spans->sheet->level == spans->now >> spans->sheet->level)) {
        last->end = spans->now;
        last->count++;
    } else if (!row->is_unwanted) {
        KT_NEED(KT_PUSH(&row->items, kt_one_span(spans->now, spans->now, 0, 0)));
    }
    return KT_NESTING_FACTS & KT_FACT_BIT(event->type->fact.kind) ? kt_spans_take_nested(spans, event, *cpu)
                                                                  : NULL;
}

static void forget_state(struct kt_spans *spans)
{
    kt_spans_free_stacks(spans);
    kt_map_free(&spans->cpus);
    kt_map_free(&spans->counters);
    kt_map_free(&spans->known_names);
    kt_arena_free(&spans->arena);
    spans->now = INT64_MIN;
    spans->events = 0;
}

static void start_again(void *data)
{
    struct kt_spans *spans = data;
    forget_state(spans);
    memset((void *)spans->cpu_of_stream, 0,
           spans->chart->trace->stream_count * sizeof(struct kt_chart_cpu *));
    spans->forget(spans);
}

kt_error *kt_spans_open(struct kt_spans *spans, int64_t from)
{
    kt_trace *trace = spans->chart->trace;
    struct kt_replay_options options = {.from = from,
                                        .to = INT64_MAX,
                                        .facts = KT_EVERY_EVENT,
                                        .event = take_event,
                                        .hears_gaps = true,
                                        .forget = spans->forget ? start_again : NULL};
    options.listener =
        spans->chart->order_count
            ? (struct kt_sched_listener){.state = take_state, .data = spans}
            : (struct kt_sched_listener){
                  .slice = take_slice, .power = take_power, .delay = take_delay, .data = spans};
    spans->now = INT64_MIN;
    KT_NEED(spans->cpu_of_stream =
                (struct kt_chart_cpu **)calloc(trace->stream_count + 1, sizeof(struct kt_chart_cpu *)));
    KT_TRY(kt_subject_open(&spans->subject, trace,
                           &(struct kt_query){.limit = KT_NO_LIMIT, .tail = KT_NO_LIMIT}));
    return kt_replay_open(&spans->replay, &spans->subject, &options);
}

kt_error *kt_spans_step(struct kt_spans *spans)
{
    KT_TRY(kt_replay_step(&spans->replay));
    if (!spans->replay.has_ended || spans->is_idle)
        return NULL;
    for (uint32_t source = 0; source < spans->chart->trace->source_count; source++) {
        KT_TRY(kt_spans_unwind(spans, source, true));
        KT_TRY(end_counters(spans, source, spans->now));
    }
    return NULL;
}

void kt_spans_close(struct kt_spans *spans)
{
    if (spans->replay.subject)
        kt_replay_close(&spans->replay);
    kt_subject_close(&spans->subject);
    forget_state(spans);
    free((void *)spans->cpu_of_stream);
    kt_buffer_free(&spans->text);
}
