/* The chart's subscription to the timeline: which track and row each kind of span goes on. */
#include "timeline/timeline.h"
#include "viewer/chart/collect.h"
#include "viewer/chart/lists.h"

#define NAMED_TRACK_LIMIT 20000
#define NAMES_CACHED 1024

struct worker_state {
    /* By address, which spares a name's lookup the lock. */
    struct cached_name {
        const char *text;
        uint32_t number;
    } names[NAMES_CACHED];
    struct kt_delay_list delays;
};

/* Asynchronous markers may overlap, so each takes the first row that is free. */
struct named_state {
    uint32_t number;
    KT_VECTOR(int64_t) row_ends;
};

struct subscriber {
    struct kt_collector *collector;
    struct kt_chart *chart;
    struct worker_state *workers;
    struct kt_map requested;

    /* A build's, used by one thread at a time. */
    struct kt_map named;            /* by source, kind and caption, to struct named_state */
    struct kt_map task_of_pid;      /* to a place among the chart's, plus one */
    struct kt_map marker_processes; /* by the same key */
    struct kt_captions track_names; /* with their processes */
    struct kt_buffer text;
    struct kt_arena arena;
};

static kt_error *find_caption(const struct subscriber *subscriber, struct kt_span text, bool may_drop,
                              uint32_t *number)
{
    pthread_mutex_lock(subscriber->collector->captions_lock);
    kt_error *error = kt_caption_find(subscriber->collector->captions, text, may_drop, number);
    pthread_mutex_unlock(subscriber->collector->captions_lock);
    return error;
}

/* Of a name that lasts as long as the timeline. */
KT_HOT_INLINE kt_error *find_name(const struct kt_receiver *to, const char *text, uint32_t *number)
{
    const struct subscriber *subscriber = to->data;
    text = text ?: "<...>";
    struct cached_name *cached =
        &subscriber->workers[to->worker].names[(kt_hash64((uintptr_t)text) >> 32) % NAMES_CACHED];
    if (KT_UNLIKELY(cached->text != text)) {
        KT_TRY(find_caption(subscriber, kt_span_of(text), false, &cached->number));
        cached->text = text;
    }
    *number = cached->number;
    return NULL;
}

KT_HOT_INLINE uint64_t key_of(enum kt_chart_kind kind, const struct kt_time_span *span, int32_t number)
{
    return kt_track_key(kind, span->machine->source->index, number);
}

/* The idle task, and one that is not known, are one for each CPU. */
KT_HOT_INLINE uint64_t task_key_of(enum kt_chart_kind kind, const struct kt_time_span *span)
{
    return key_of(kind, span, span->task.pid > 0 ? span->task.pid : -2 - span->cpu);
}

KT_HOT_INLINE kt_error *find_row(const struct kt_receiver *to, uint64_t key, const struct kt_time_span *span,
                                 struct kt_sheet_row **row)
{
    return kt_part_find_row(((const struct subscriber *)to->data)->collector, to->window, key, span->start,
                            span->end, row);
}

KT_HOT_INLINE kt_error *add_item(const struct kt_receiver *to, struct kt_sheet_row *row, struct kt_item item,
                                 uint32_t name, enum kt_outcome outcome)
{
    item.name = name;
    item.outcome = outcome;
    return kt_part_add(((const struct subscriber *)to->data)->collector, to->window, row, &item);
}

/* `length` is -1 if it is that of the span. */
KT_HOT_INLINE kt_error *add_span(const struct kt_receiver *to, uint64_t key, const struct kt_time_span *span,
                                 int32_t pid, const char *text, int64_t length)
{
    struct kt_sheet_row *row;
    uint32_t name;
    KT_TRY(find_row(to, key, span, &row));
    if (!row)
        return NULL;
    KT_TRY(find_name(to, text, &name));
    struct kt_item item = kt_one_span(span->start, span->end, pid);
    if (length >= 0)
        item.busy = item.longest = (uint64_t)length;
    return add_item(to, row, item, name, span->outcome);
}

static kt_error *handle_slice(const struct kt_slice *slice, const struct kt_receiver *to)
{
    const struct kt_time_span *span = &slice->span;
    if (KT_UNLIKELY(span->task.pid < 0))
        return add_span(to, key_of(KT_CHART_GAPS, span, span->cpu), span, -1, "unknown", -1);
    return span->task.pid ? add_span(to, key_of(KT_CHART_CPU, span, span->cpu), span, span->task.pid,
                                     span->task.name, -1)
                          : NULL;
}

static kt_error *handle_state(const struct kt_state *state, const struct kt_receiver *to)
{
    uint64_t key = key_of(KT_CHART_STATE, &state->span, state->span.task.pid);
    if (state->state == KT_TASK_DEAD || !kt_map_find(&((const struct subscriber *)to->data)->requested, key))
        return NULL;
    return add_span(to, key, &state->span, state->span.cpu, kt_task_state_name(state->state), -1);
}

static kt_error *handle_interrupt(const struct kt_interrupt *interrupt, const struct kt_receiver *to)
{
    const struct kt_time_span *span = &interrupt->span;
    return add_span(to, key_of(KT_CHART_IRQ, span, span->cpu) + interrupt->kind, span, -1, interrupt->name,
                    -1);
}

static kt_error *handle_call(const struct kt_call *call, const struct kt_receiver *to)
{
    if (call->depth >= KT_ROW_LIMIT)
        return NULL;
    return add_span(to, task_key_of(KT_CHART_CALLS, &call->span) + call->depth, &call->span, -1,
                    call->function ? call->function->name : NULL, call->total);
}

/* NULL past the limit. */
static kt_error *find_named(struct subscriber *subscriber, enum kt_chart_kind kind,
                            const struct kt_time_span *span, struct kt_span text, struct named_state **state)
{
    struct kt_chart *chart = subscriber->chart;
    struct kt_named_track track = {span->task.process, 0};
    struct kt_buffer *own = &subscriber->text;
    size_t start = own->size;
    uint32_t number;
    *state = NULL;
    kt_put_format(own, "%d|", track.process);
    kt_put_span(own, text);
    KT_NEED(!own->failed);
    KT_TRY(kt_caption_find(&subscriber->track_names, kt_buffer_since(own, start), true, &number));
    uint64_t key = key_of(kind, span, (int32_t)number);
    if ((*state = kt_map_pointer(&subscriber->named, key)) || chart->named.count == NAMED_TRACK_LIMIT)
        return NULL;
    struct kt_map_slot *slot = (*state = KT_NEW(&subscriber->arena, struct named_state, 1))
                                   ? kt_map_insert(&subscriber->named, key)
                                   : NULL;
    KT_NEED(slot);
    slot->pointer = *state;
    (*state)->number = (uint32_t)chart->named.count;
    KT_TRY(find_caption(subscriber, text, false, &track.name));
    pthread_mutex_lock(&chart->lock);
    bool has_memory = KT_PUSH(&chart->named, track);
    pthread_mutex_unlock(&chart->lock);
    KT_NEED(has_memory);
    return NULL;
}

static kt_error *add_whole(const struct kt_receiver *to, uint64_t key, struct kt_item item)
{
    struct kt_sheet_row *row = kt_sheet_row(&((struct kt_sheet_part *)to->window)->sheet, key);
    KT_NEED(row && KT_PUSH(&row->crossing, item));
    return NULL;
}

static kt_error *handle_frequency(const struct kt_power_span *power, const struct kt_receiver *to)
{
    const struct kt_time_span *span = &power->span;
    struct kt_item item = kt_one_value(span->start, span->end, (double)power->value);
    item.outcome = span->outcome;
    return ((const struct subscriber *)to->data)->collector->tracks
               ? NULL
               : add_whole(to, key_of(KT_CHART_FREQUENCY, span, span->cpu), item);
}

static kt_error *handle_counter(const struct kt_counter *counter, const struct kt_receiver *to)
{
    struct subscriber *subscriber = to->data;
    const struct kt_time_span *span = &counter->span;
    struct named_state *state;
    if (subscriber->collector->tracks)
        return NULL;
    subscriber->text.size = 0;
    KT_TRY(find_named(subscriber, KT_CHART_COUNTER, span, counter->name, &state));
    subscriber->chart->totals.unnamed_values += !state;
    struct kt_item item = kt_one_value(span->start, span->end, counter->value);
    item.outcome = span->outcome;
    return state ? add_whole(to, key_of(KT_CHART_COUNTER, span, (int32_t)state->number), item) : NULL;
}

/* Markers whose names differ only in their numbers share a track. */
static kt_error *handle_async_marker(const struct kt_marker_span *marker, const struct kt_receiver *to)
{
    struct subscriber *subscriber = to->data;
    const struct kt_time_span *span = &marker->span;
    char track[KT_CAPTION_SIZE];
    struct named_state *state;
    size_t size = 0, row = 0;
    uint32_t name;
    for (size_t i = 0; i < marker->name.size && size < sizeof(track); i++) {
        bool is_digit = marker->name.data[i] >= '0' && marker->name.data[i] <= '9';
        if (!is_digit || !size || track[size - 1] != '#')
            track[size++] = (char)(is_digit ? '#' : marker->name.data[i]);
    }
    subscriber->text.size = 0;
    KT_TRY(find_named(subscriber, KT_CHART_ASYNC, span,
                      marker->track.size ? marker->track : (struct kt_span){track, size}, &state));
    while (state && row < state->row_ends.count && state->row_ends.items[row] > span->start)
        row++;
    if (!state || row == KT_ROW_LIMIT) {
        subscriber->chart->totals.unnamed_values++;
        return NULL;
    }
    KT_NEED(row < state->row_ends.count || KT_PUSH(&state->row_ends, 0));
    state->row_ends.items[row] = span->end;
    KT_TRY(find_caption(subscriber, marker->name, true, &name));
    struct kt_item item = kt_one_span(span->start, span->end, span->task.pid);
    item.name = name;
    item.outcome = span->outcome;
    return add_whole(to, key_of(KT_CHART_ASYNC, span, (int32_t)state->number) + row, item);
}

static kt_error *handle_marker(const struct kt_marker_span *marker, const struct kt_receiver *to)
{
    struct subscriber *subscriber = to->data;
    const struct kt_time_span *span = &marker->span;
    bool is_build = !subscriber->collector->tracks;
    struct kt_sheet_row *row = NULL;
    uint32_t name;
    if (marker->is_async)
        return is_build ? handle_async_marker(marker, to) : NULL;
    if (is_build && span->task.pid > 0 && span->task.process > 0) {
        struct kt_map_slot *slot =
            kt_map_insert(&subscriber->marker_processes, task_key_of(KT_CHART_STATE, span));
        KT_NEED(slot);
        slot->number = (uint64_t)span->task.process;
    }
    KT_TRY(marker->depth < KT_ROW_LIMIT
               ? find_row(to, task_key_of(KT_CHART_MARKERS, span) + marker->depth, span, &row)
               : NULL);
    if (!row)
        return NULL;
    KT_TRY(find_caption(subscriber, marker->name, true, &name));
    return add_item(to, row, kt_one_span(span->start, span->end, -1), name, span->outcome);
}

static kt_error *handle_delay(const struct kt_delay *delay, const struct kt_receiver *to)
{
    struct kt_worst_delay *worst;
    KT_TRY(kt_delay_list_offer(&((struct subscriber *)to->data)->workers[to->worker].delays, delay, &worst));
    return worst ? find_name(to, delay->span.task.name, &worst->name) : NULL;
}

static kt_error *handle_sample(const struct kt_latency_sample *sample, const struct kt_receiver *to)
{
    return kt_chart_add_sample(((struct subscriber *)to->data)->chart, sample);
}

/* `name` is NULL if it is not known. */
static kt_error *list_task(struct subscriber *subscriber, uint64_t key, int32_t process, const char *name)
{
    struct kt_chart *chart = subscriber->chart;
    struct kt_map_slot *slot = kt_map_insert(&subscriber->task_of_pid, key);
    KT_NEED(slot);
    bool is_new = !slot->number;
    KT_NEED(!is_new ||
            (KT_PUSH(&chart->tasks, (struct kt_chart_task){kt_key_number(key), 0, kt_key_source(key), 0}) &&
             (slot->number = chart->tasks.count)));
    struct kt_chart_task *task = &chart->tasks.items[slot->number - 1];
    task->process = name || !task->process ? process : task->process;
    return name || is_new ? find_caption(subscriber, kt_span_of(name ?: ""), true, &task->name) : NULL;
}

static kt_error *handle_ended_tasks(const struct kt_ended_task *tasks, size_t count, void *data)
{
    for (const struct kt_ended_task *ended = tasks; ended < tasks + count; ended++)
        if (ended->task.pid > 0)
            KT_TRY(list_task(data,
                             kt_track_key(KT_CHART_STATE, ended->machine->source->index, ended->task.pid),
                             ended->task.process, ended->task.name));
    return NULL;
}

static kt_error *finish_lists(struct subscriber *subscriber, const struct kt_coverage *coverage)
{
    for (const struct kt_map_slot *slot = NULL; (slot = kt_map_next(&subscriber->marker_processes, slot));)
        KT_TRY(list_task(subscriber, slot->key, (int32_t)slot->number, NULL));
    for (unsigned i = 0; i < subscriber->chart->subject->trace->threads; i++)
        KT_TRY(kt_chart_add_delays(subscriber->chart, &subscriber->workers[i].delays));
    return kt_chart_finish_lists(subscriber->chart, coverage);
}

static void forget(struct subscriber *subscriber)
{
    for (unsigned i = 0; subscriber->workers && i < subscriber->chart->subject->trace->threads; i++)
        kt_delay_list_free(&subscriber->workers[i].delays);
    for (const struct kt_map_slot *slot = NULL; (slot = kt_map_next(&subscriber->named, slot));)
        free(((struct named_state *)slot->pointer)->row_ends.items);
    kt_map_free(&subscriber->named);
    kt_map_free(&subscriber->task_of_pid);
    kt_map_free(&subscriber->marker_processes);
    kt_captions_free(&subscriber->track_names);
    kt_buffer_free(&subscriber->text);
    kt_arena_free(&subscriber->arena);
}

static kt_error *restart(void *data)
{
    struct subscriber *subscriber = data;
    forget(subscriber);
    return subscriber->collector->restart(subscriber->collector);
}

/* A window of a pass that was given up may have left its items. */
static void begin_window(void *window, int64_t start, void *data)
{
    struct kt_sheet_part *part = window;
    if (part->has_start)
        kt_sheet_clear(&part->sheet);
    kt_part_begin(((struct subscriber *)data)->collector, part, start);
}

static kt_error *end_window(void *window, int64_t end, void *data)
{
    return kt_part_end(((struct subscriber *)data)->collector, window, end);
}

static void free_window(void *window)
{
    kt_sheet_free(&((struct kt_sheet_part *)window)->sheet);
}

static kt_error *handle_chunk(const struct kt_chunk_job *job, void *data)
{
    return kt_density_add_chunk(((struct subscriber *)data)->collector->density, job);
}

static kt_error *watch(uint64_t done, uint64_t total, void *data)
{
    ((struct subscriber *)data)->chart->permille = (unsigned)(1000 * (double)done / (double)total);
    return NULL;
}

/* A replay follows the same kinds of event as the build, so that it can use that one's checkpoints. */
static struct kt_subscription subscription_of(struct subscriber *subscriber, int64_t from)
{
    const struct kt_collector *collector = subscriber->collector;
    bool is_build = !collector->tracks, is_main = !subscriber->chart->request_count;
    struct kt_listener tracks = {.slice = handle_slice,
                                 .interrupt_run = handle_interrupt,
                                 .call = handle_call,
                                 .frequency = handle_frequency,
                                 .marker = handle_marker,
                                 .counter = handle_counter,
                                 .delay = is_build ? handle_delay : NULL,
                                 .sample = is_build ? handle_sample : NULL};
    return (struct kt_subscription){.listener =
                                        is_main ? tracks : (struct kt_listener){.state = handle_state},
                                    .data = subscriber,
                                    .from = from,
                                    .to = is_build ? INT64_MAX : collector->to,
                                    .needs_past = true,
                                    .reset = is_build ? restart : NULL,
                                    .tasks_ended = is_build && is_main ? handle_ended_tasks : NULL,
                                    .window_size = sizeof(struct kt_sheet_part),
                                    .window_done = end_window,
                                    .free_window = free_window,
                                    .window_begins = begin_window,
                                    .window_events = collector->window_events,
                                    .chunk = is_build ? handle_chunk : NULL,
                                    .watcher = is_build ? watch : NULL};
}

static kt_error *subscribe(struct subscriber *subscriber, int64_t from, struct kt_timeline **timeline)
{
    const struct kt_chart *chart = subscriber->chart;
    struct kt_subscription subscription = subscription_of(subscriber, from);
    KT_NEED(subscriber->workers = calloc(chart->subject->trace->threads, sizeof(*subscriber->workers)));
    for (size_t i = 0; i < chart->request_count; i++)
        KT_NEED(kt_map_insert(&subscriber->requested, chart->requests[i].track));
    KT_TRY(kt_timeline_open(chart->subject, &subscription, timeline));
    for (bool has_ended = false; !has_ended && !subscriber->collector->is_over;)
        KT_TRY(kt_timeline_step(*timeline, &has_ended));
    return subscription.tasks_ended ? finish_lists(subscriber, kt_timeline_coverage(*timeline)) : NULL;
}

kt_error *kt_collect_spans(struct kt_collector *collector, int64_t from)
{
    struct subscriber subscriber = {.collector = collector, .chart = collector->chart};
    struct kt_timeline *timeline = NULL;
    kt_error *error = subscribe(&subscriber, from, &timeline);
    kt_timeline_close(timeline);
    forget(&subscriber);
    kt_map_free(&subscriber.requested);
    free(subscriber.workers);
    return error;
}

static kt_error *ignore_part(struct kt_collector *collector, struct kt_sheet_part *part, int64_t end)
{
    (void)collector, (void)part, (void)end;
    return NULL;
}

/* A question about the trace's end finds the checkpoints, or else makes them on its way. */
kt_error *kt_prepare_replays(struct kt_chart *chart)
{
    struct kt_collector collector = {
        .chart = chart, .merge = ignore_part, .to = INT64_MAX, .tracks = &(struct kt_map){0}};
    return kt_collect_spans(&collector, chart->totals.last);
}
