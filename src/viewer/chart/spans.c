#include "viewer/chart/spans.h"

#include <math.h>

struct counter {
    int64_t since; /* or KT_NOT_OPEN */
    double value;
};

KT_HOT_INLINE kt_error *see_time(struct kt_spans *spans, int64_t time)
{
    if (time <= spans->now)
        return NULL;
    if (KT_UNLIKELY(time >= spans->wake_at || spans->events >= spans->wake_after)) {
        KT_TRY(kt_spans_count(spans, (struct kt_position){time, 0}));
        KT_TRY(spans->wake(spans, time));
    }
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

kt_error *kt_spans_add_cpu(struct kt_spans *spans, const struct kt_stream *stream, struct kt_chart_cpu **cpu)
{
    KT_TRY(find_cpu(spans, stream->source->index, stream->cpu, cpu));
    spans->cpu_of_stream[kt_stream_number(stream)] = *cpu;
    return NULL;
}

static kt_error *handle_slice(const struct kt_slice *slice, void *data)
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

static kt_error *handle_power(const struct kt_power_span *span, void *data)
{
    struct kt_spans *spans = data;
    KT_TRY(see_time(spans, span->end));
    if (spans->is_idle || !span->is_frequency)
        return NULL;
    return kt_spans_add_to(spans, kt_track_key(KT_CHART_FREQUENCY, span->source->index, span->cpu),
                           one_value(span->start, span->end, (double)span->value));
}

static kt_error *handle_delay(const struct kt_delay *delay, void *data)
{
    struct kt_spans *spans = data;
    return delay->doubt == KT_SURE ? spans->delay(spans, delay) : NULL;
}

static bool is_ordered(const struct kt_spans *spans, uint64_t track)
{
    for (size_t i = 0; i < spans->chart->request_count; i++)
        if (spans->chart->requests[i].track == track)
            return true;
    return false;
}

static kt_error *handle_state(const struct kt_state_span *span, void *data)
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

static kt_error *handle_value(struct kt_spans *spans, uint64_t track, kt_value value)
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

static kt_error *find_ordered_fields(struct kt_spans *spans, const kt_type *type, const kt_field ***fields)
{
    const struct kt_chart *chart = spans->chart;
    struct kt_map_slot *slot = kt_map_insert(&spans->ordered_fields, (uintptr_t)type);
    KT_NEED(slot);
    if ((*fields = (const kt_field **)slot->pointer))
        return NULL;
    KT_NEED(slot->pointer =
                (void *)(*fields = KT_NEW(&spans->arena, const kt_field *, chart->request_count)));
    for (size_t i = 0; i < chart->request_count; i++) {
        const struct kt_track_request *request = &chart->requests[i];
        if (request->event && kt_key_source(request->track) == type->source->index &&
            strcmp(request->event, type->name) == 0)
            (*fields)[i] = kt_type_find_field(type, request->field);
    }
    return NULL;
}

static kt_error *fill_requests(struct kt_spans *spans, const kt_event *event)
{
    const struct kt_chart *chart = spans->chart;
    uint64_t activity = kt_track_key(KT_CHART_ACTIVITY, event->stream->source->index, event->pid);
    const kt_field **fields;
    KT_TRY(find_ordered_fields(spans, event->type, &fields));
    for (size_t i = 0; i < chart->request_count; i++) {
        if (chart->requests[i].track == activity)
            KT_TRY(kt_spans_add_to(spans, activity, kt_one_span(spans->now, spans->now, 0, 0)));
        else if (fields[i])
            KT_TRY(handle_value(spans, chart->requests[i].track, kt_event_value(event, fields[i])));
    }
    return NULL;
}

/* Nothing is drawn across missing events. A gap stands just before the first event after it. */
static kt_error *handle_gap(struct kt_spans *spans, const kt_event *gap, struct kt_chart_cpu *cpu)
{
    uint32_t name;
    KT_TRY(kt_spans_count(spans, (struct kt_position){spans->now, gap->ref}));
    int64_t start = cpu->number < 0 ? spans->now : cpu->last;
    if (spans->chart->request_count)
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

static kt_error *handle_event(const kt_event *event, struct kt_sched *sched, void *data)
{
    (void)sched;
    struct kt_spans *spans = data;
    struct kt_chart_cpu *cpu;
    spans->events -= !event->type;
    if (KT_UNLIKELY(spans->is_idle))
        return NULL;
    KT_TRY(kt_spans_find_cpu(spans, event->stream, &cpu));
    if (KT_UNLIKELY(!event->type))
        return handle_gap(spans, event, cpu);
    return spans->chart->request_count ? fill_requests(spans, event)
                                       : kt_spans_handle_nested(spans, event, cpu);
}

/* The events since the lane's last row have passed too. */
KT_HOT_INLINE kt_error *pass_row(struct kt_spans *spans, const struct kt_row *row)
{
    struct kt_lane_count *lane = &spans->lanes[kt_ref_lane(row->job->first_ref)];
    if (KT_UNLIKELY(!lane->job))
        *lane = (struct kt_lane_count){row->job, row->ordinal, row->ordinal, row->key};
    spans->events += row->ordinal + 1 - lane->passed;
    lane->passed = row->ordinal + 1;
    if (KT_UNLIKELY(lane->passed == row->job->batch.count)) {
        KT_TRY(kt_spans_count_lane(spans, lane, KT_END));
        lane->job = NULL;
    }
    return NULL;
}

static kt_error *handle_row(const struct kt_row *row, const struct kt_sched_event *note, void *data)
{
    struct kt_spans *spans = data;
    struct kt_chart_cpu *cpu;
    KT_TRY(see_time(spans, row->key));
    KT_TRY(pass_row(spans, row));
    if (!note || note->kind != KT_FACT_SWITCH || spans->is_idle)
        return NULL;
    KT_TRY(kt_spans_find_cpu(spans, kt_chunk_job_stream(row->job, row->ordinal), &cpu));
    return kt_spans_handle_switch(spans, cpu);
}

static void forget_state(struct kt_spans *spans)
{
    kt_spans_free_stacks(spans);
    kt_map_free(&spans->cpus);
    kt_map_free(&spans->counters);
    kt_map_free(&spans->known_names);
    kt_map_free(&spans->ordered_fields);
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
    memset(spans->lanes, 0, spans->chart->trace->lane_count * sizeof(*spans->lanes));
    spans->forget(spans);
}

/* A task's states come from the model alone. */
static uint64_t facts_needed(const struct kt_chart *chart)
{
    for (size_t i = 0; i < chart->request_count; i++)
        if (kt_key_kind(chart->requests[i].track) != KT_CHART_STATE)
            return KT_EVERY_EVENT;
    return chart->request_count ? 0 : KT_NESTING_FACTS;
}

kt_error *kt_spans_open(struct kt_spans *spans, int64_t from)
{
    kt_trace *trace = spans->chart->trace;
    struct kt_replay_options options = {.from = from,
                                        .to = INT64_MAX,
                                        .facts = facts_needed(spans->chart),
                                        .event = handle_event,
                                        .hears_gaps = true,
                                        .row = handle_row,
                                        .forget = spans->forget ? start_again : NULL};
    options.listener = spans->chart->request_count
                           ? (struct kt_sched_listener){.state = handle_state, .data = spans}
                           : (struct kt_sched_listener){.slice = handle_slice,
                                                        .power = handle_power,
                                                        .delay = spans->delay ? handle_delay : NULL,
                                                        .data = spans};
    spans->now = INT64_MIN;
    KT_NEED(spans->cpu_of_stream =
                (struct kt_chart_cpu **)calloc(trace->stream_count + 1, sizeof(struct kt_chart_cpu *)));
    KT_NEED(spans->lanes = calloc(trace->lane_count + 1, sizeof(*spans->lanes)));
    KT_TRY(kt_old_subject_open(&spans->subject, trace,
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
    kt_old_subject_close(&spans->subject);
    forget_state(spans);
    free((void *)spans->cpu_of_stream);
    free(spans->lanes);
    kt_buffer_free(&spans->text);
}
