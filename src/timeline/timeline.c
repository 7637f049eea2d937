/*
 * Drives the passes of a subscription. Spans are judged by the trace's coverage, which only a pass can find,
 * so a first pass assumes what it does not know, and is made again if it proves wrong. Most traces need one.
 */
#include "timeline/pass/checkpoints.h"
#include "timeline/pass/window.h"
#include "timeline/sched/sched.h"
#include "timeline/spans/handlers.h"

/* A test build has far smaller ones, so that small traces cross many edges. */
#ifndef KT_WINDOW_EVENTS
#define KT_WINDOW_EVENTS 8192
#endif
/* With fewer, one thread at a time can interpret all that the others decode, and a shortcut only costs. */
#define THREADS_FOR_SHORTCUTS 4
/* Handing them over makes all threads pause, but until then their sums crowd the caches. */
#define ENDED_TASKS_PER_THREAD ((size_t)256)

/* A subscriber that counts events draws them, and replays at each pan, so it gets so many times the
 * checkpoints. */
#define VIEWERS_CHECKPOINTS ((size_t)2)

/* How much of the coverage is certain. */
enum knowledge { KNOWS_NOTHING, KNOWS_CHUNKS, KNOWS_ALL };

struct kt_timeline {
    struct kt_chunk_hook hook;
    struct kt_subscription subscription;
    struct kt_timeline_setup setup;
    struct kt_parser parser;
    struct kt_scan *scan;
    struct kt_queue_steps steps;
    bool is_live;
    bool ignores_coverage; /* interrupts stay on their CPU, whose gaps show in time */
    bool ignores_past;     /* it starts at `from`, with nothing open */
    bool tries_shortcuts;

    struct kt_coverage coverage;
    struct kt_survey survey;
    enum knowledge knowledge;
    struct kt_checkpoints checkpoints;

    /* The present pass's. */
    struct kt_listener listener, ordered;
    bool is_muted, saves_checkpoints;
    atomic_bool only_surveys; /* its assumption has failed */
    atomic_bool may_stop;     /* once all that began in the window has ended */
    int64_t from, to;         /* of the events that it takes */
    struct kt_model model;
    struct kt_copies copies;
    bool is_over, has_ended;
    int64_t time, window_start;
    atomic_size_t events_read; /* since the last window, for a subscriber that counts them all */
    uint64_t gap_count;
    struct kt_ended_tasks ended;
    struct kt_timeline_window last; /* holds what ends with the trace */
};

static kt_error *parse_chunk(struct kt_chunk_hook *hook, struct kt_chunk_job *job, unsigned worker)
{
    struct kt_timeline *timeline = (struct kt_timeline *)hook;
    const struct kt_subscription *subscription = &timeline->subscription;
    if (subscription->chunk_decoded && !timeline->only_surveys && !timeline->is_muted)
        KT_TRY(subscription->chunk_decoded(job, kt_scan_worker(timeline->scan, worker), subscription->data));
    job->entries.count = timeline->only_surveys ? 0 : job->entries.count;
    return kt_parse_chunk(&timeline->parser, job, kt_scan_worker(timeline->scan, worker));
}

static kt_error *survey_chunk(struct kt_chunk_hook *hook, const struct kt_chunk_job *job)
{
    struct kt_timeline *timeline = (struct kt_timeline *)hook;
    const struct kt_parsed_chunk *parsed = (const struct kt_parsed_chunk *)job->hook_data.data;
    timeline->coverage.facts |= timeline->survey.facts |= parsed->facts;
    if (timeline->ignores_coverage && (parsed->facts & KT_INTERRUPT_FACTS))
        timeline->may_stop = !timeline->saves_checkpoints;
    if (timeline->subscription.chunk && !timeline->only_surveys && !timeline->is_muted) {
        timeline->events_read += VIEWERS_CHECKPOINTS * job->events;
        KT_TRY(timeline->subscription.chunk(job, timeline->subscription.data));
    }
    if (timeline->subscription.chunk_reached && !timeline->only_surveys && !timeline->is_muted)
        KT_TRY(timeline->subscription.chunk_reached(job, timeline->subscription.data));
    if (timeline->knowledge != KNOWS_NOTHING)
        return NULL;
    KT_TRY(kt_survey_add_chunk(&timeline->survey, job, parsed, &timeline->coverage));
    if (timeline->is_live && timeline->survey.gaps.count) {
        KT_TRY(kt_survey_hand_over_gaps(&timeline->survey, &timeline->coverage));
        kt_sched_aim_at_time(&timeline->model, timeline->time);
    }
    if (timeline->survey.gaps.count)
        timeline->only_surveys = true;
    return NULL;
}

static kt_error *merge_window(void *item, unsigned worker, void *data)
{
    struct kt_timeline *timeline = data;
    KT_TRY(kt_window_prepare(item, &timeline->setup, timeline->tries_shortcuts));
    if (timeline->only_surveys)
        return NULL;
    KT_TRY(kt_window_merge(item, &timeline->setup, kt_scan_worker(timeline->scan, worker), timeline->from,
                           timeline->to));
    return timeline->tries_shortcuts ? kt_shortcut_find(item, &timeline->setup) : NULL;
}

static kt_error *advance_model(void *item, unsigned worker, void *data)
{
    struct kt_timeline *timeline = data;
    struct kt_timeline_window *window = item;
    int64_t reached = window->window.in.last_key;
    if ((window->is_dropped = timeline->is_over || timeline->only_surveys))
        return NULL;
    if (timeline->subscription.window_begins && !timeline->is_muted)
        timeline->subscription.window_begins(window->part, timeline->window_start,
                                             timeline->subscription.data);
    timeline->window_start = reached;
    kt_drop_copies(&timeline->copies, &timeline->setup, window);
    KT_TRY(kt_window_advance(window, &timeline->model, &timeline->listener, &timeline->ordered, worker));
    if (timeline->saves_checkpoints)
        kt_checkpoints_offer(&timeline->checkpoints, &timeline->model, window->end,
                             timeline->subscription.chunk ? atomic_exchange(&timeline->events_read, 0)
                                                          : window->events.count);
    timeline->is_over = window->is_last =
        timeline->may_stop && reached >= timeline->subscription.to && reached < INT64_MAX &&
        (reached >= timeline->to || kt_model_has_settled(&timeline->model, timeline->subscription.to));
    return NULL;
}

static kt_error *interpret_window(void *item, unsigned worker, void *data)
{
    return kt_window_interpret(item, &((struct kt_timeline *)data)->listener, worker);
}

static void free_window(void *item, void *data)
{
    kt_timeline_window_free(item, &((struct kt_timeline *)data)->subscription);
}

static bool is_indexed(const kt_trace *trace)
{
    for (size_t i = 0; i < trace->source_count; i++)
        if (!kt_index_of(trace, &trace->sources[i]))
            return false;
    return true;
}

/* Marks depend on the selection, so a model that has seen any is of no use to another. */
static bool has_use_for_checkpoints(const struct kt_timeline *timeline)
{
    return !timeline->setup.subject->marks && !timeline->ignores_past &&
           !timeline->subscription.needs_paths && !timeline->is_live;
}

static kt_error *make_model(struct kt_timeline *timeline, struct kt_position *start)
{
    bool may_resume = !timeline->is_muted && is_indexed(timeline->setup.subject->trace);
    const struct kt_checkpoint *checkpoint =
        may_resume && has_use_for_checkpoints(timeline)
            ? kt_checkpoints_find(&timeline->checkpoints, timeline->subscription.from)
            : NULL;
    *start =
        checkpoint ? checkpoint->resume_at : (struct kt_position){may_resume ? timeline->from : INT64_MIN, 0};
    kt_model_free(&timeline->model);
    KT_TRY(kt_model_init(&timeline->model, &timeline->setup));
    timeline->model.listener = &timeline->listener;
    if (!checkpoint || kt_checkpoints_load(&timeline->checkpoints, checkpoint, &timeline->model))
        return NULL;
    kt_checkpoints_discard(&timeline->checkpoints);
    return make_model(timeline, start);
}

static kt_error *start_scan(struct kt_timeline *timeline, struct kt_position start)
{
    const struct kt_subject *subject = timeline->setup.subject;
    timeline->hook.needs_every_chunk = timeline->knowledge == KNOWS_NOTHING || timeline->subscription.chunk ||
                                       timeline->subscription.chunk_reached;
    kt_scan_watch(timeline->scan, timeline->subscription.watcher, timeline->subscription.data);
    return kt_scan_start(
        timeline->scan, &(struct kt_scan_options){
                            .selection = subject->marks,
                            .types = timeline->parser.types,
                            .streams = timeline->ignores_coverage && timeline->ignores_past && subject->places
                                           ? subject->places->layers[0].streams
                                           : NULL,
                            .hook = &timeline->hook,
                            .window_steps = &timeline->steps,
                            .needs_names = timeline->setup.needs_names && !timeline->only_surveys,
                            .start = kt_position_before(KT_START, start) ? &start : NULL});
}

static kt_error *start_pass(struct kt_timeline *timeline, bool only_surveys)
{
    const struct kt_subscription *subscription = &timeline->subscription;
    const struct kt_listener *heard = &timeline->listener;
    bool is_certain = timeline->knowledge == KNOWS_ALL;
    struct kt_position start;
    kt_scan_forget_selection(timeline->scan);
    timeline->only_surveys = only_surveys;
    timeline->is_muted = only_surveys || (!is_certain && !subscription->reset && !timeline->is_live);
    timeline->listener = timeline->is_muted ? (struct kt_listener){0} : subscription->listener;
    timeline->ordered = (struct kt_listener){.frequency = heard->frequency,
                                             .marker = heard->marker,
                                             .counter = heard->counter,
                                             .sample = heard->sample};
    timeline->from = timeline->ignores_past ? subscription->from : INT64_MIN;
    timeline->to = subscription->stops_at_to && is_certain ? subscription->to : INT64_MAX;
    timeline->is_over = false;
    timeline->time = timeline->window_start = INT64_MIN;
    timeline->gap_count = timeline->ended.count = 0;
    kt_copies_free(&timeline->copies);
    KT_TRY(kt_copies_init(&timeline->copies, &timeline->setup.subject->machines));
    KT_TRY(make_model(timeline, &start));
    /* The first question goes on to the end, so that later ones need not. */
    timeline->saves_checkpoints = has_use_for_checkpoints(timeline) && timeline->to == INT64_MAX &&
                                  kt_checkpoints_are_wanted(&timeline->checkpoints);
    timeline->may_stop = is_certain && !timeline->saves_checkpoints &&
                         (!timeline->ignores_coverage || (timeline->coverage.facts & KT_INTERRUPT_FACTS));
    return start_scan(timeline, timeline->knowledge == KNOWS_NOTHING ? KT_START : start);
}

/* Replaces the coverage with what the survey has found. */
static kt_error *conclude(struct kt_timeline *timeline, enum knowledge knowledge, bool *was_right)
{
    struct kt_coverage found;
    kt_error *error = kt_coverage_init(&found, timeline->setup.subject)
                          ?: kt_survey_conclude(&timeline->survey, knowledge == KNOWS_ALL, &found);
    struct kt_coverage assumed = timeline->coverage;
    *was_right = !error && kt_coverage_equal(&assumed, &found);
    timeline->coverage = found;
    timeline->knowledge = timeline->setup.follows_sched ? knowledge : KNOWS_ALL;
    kt_coverage_free(&assumed);
    return error;
}

static bool has_plain_lanes(const kt_trace *trace)
{
    for (size_t i = 0; i < trace->source_count; i++)
        if (trace->sources[i].buffers.count > 1 ||
            trace->sources[i].streams.count != trace->sources[i].lanes.count || trace->source_count > 1)
            return false;
    return true;
}

/* Learns what it can with no pass. `*has_gaps` is whether an index shows that there are some. */
static kt_error *look_up_coverage(struct kt_timeline *timeline, bool *has_gaps)
{
    const struct kt_subject *subject = timeline->setup.subject;
    bool is_complete = false, was_right;
    if (kt_checkpoints_open(&timeline->checkpoints, &timeline->setup, &timeline->coverage)) {
        timeline->knowledge = KNOWS_ALL;
        return NULL;
    }
    kt_coverage_free(&timeline->coverage);
    KT_TRY(kt_coverage_init(&timeline->coverage, subject));
    /* Checkpoints are of no use without an index, which a pass leaves only where there is a cache. */
    KT_TRY(subject->trace->kept_files && !timeline->subscription.chunk ? kt_index_require(subject->trace)
                                                                       : NULL);
    KT_TRY(is_indexed(subject->trace) ? kt_survey_from_totals(&timeline->survey, &is_complete) : NULL);
    timeline->coverage.facts = timeline->survey.facts;
    timeline->knowledge = timeline->ignores_coverage ? KNOWS_ALL : KNOWS_NOTHING;
    if (timeline->ignores_coverage || is_complete)
        return timeline->ignores_coverage ? NULL : conclude(timeline, KNOWS_CHUNKS, &was_right);
    *has_gaps = is_indexed(subject->trace);
    kt_survey_free(&timeline->survey);
    return kt_survey_init(&timeline->survey, &timeline->setup);
}

static kt_error *create(const struct kt_subject *subject, const struct kt_subscription *subscription,
                        struct kt_timeline **made)
{
    struct kt_timeline *timeline = *made = calloc(1, sizeof(*timeline));
    KT_NEED(timeline);
    struct kt_timeline_setup *setup = &timeline->setup;
    timeline->subscription = *subscription;
    kt_setup_init(setup, subject, &timeline->subscription);
    setup->coverage = &timeline->coverage;
    setup->parser = &timeline->parser;
    bool in_order = timeline->subscription.in_order |=
        setup->follows_context || subscription->needs_splits || subscription->listener.pair;
    timeline->tries_shortcuts =
        !in_order && !setup->follows_stacks && subject->trace->threads >= THREADS_FOR_SHORTCUTS;
    timeline->ignores_past =
        !subscription->needs_past && (!setup->follows_sched || setup->only_checks_straying);
    timeline->ignores_coverage = !setup->follows_tasks && has_plain_lanes(subject->trace);
    timeline->hook = (struct kt_chunk_hook){
        parse_chunk, survey_chunk, .counts_events = subscription->chunk,
        .reads_every_type =
            subscription->chunk_decoded || subject->trace->buffer_count > subject->trace->source_count,
        .needs_batch = subscription->listener.pair || (subject->marks && subject->marks->tests_names)};
    timeline->steps = (struct kt_queue_steps){sizeof(struct kt_timeline_window),
                                              merge_window,
                                              in_order ? NULL : advance_model,
                                              timeline->tries_shortcuts ? interpret_window : NULL,
                                              free_window,
                                              timeline};
    KT_TRY(kt_parser_init(&timeline->parser, subject, setup->kinds));
    timeline->parser.reads_contexts = setup->follows_context;
    KT_TRY(kt_coverage_init(&timeline->coverage, subject));
    KT_TRY(kt_survey_init(&timeline->survey, &timeline->setup));
    return kt_scan_create(subject->trace, &timeline->scan);
}

static kt_error *hand_over_tasks(struct kt_timeline *timeline)
{
    size_t count = timeline->ended.count;
    kt_scan_wait(timeline->scan);
    timeline->ended.count = 0;
    return count && timeline->subscription.tasks_ended
               ? timeline->subscription.tasks_ended(timeline->ended.items, count, timeline->subscription.data)
               : NULL;
}

static kt_error *deliver(struct kt_timeline *timeline, const struct kt_timeline_window *window, int64_t end)
{
    const struct kt_subscription *subscription = &timeline->subscription;
    const struct kt_subject *subject = timeline->setup.subject;
    KT_TRY(kt_survey_add_findings(&timeline->survey, &window->findings));
    if (timeline->is_muted)
        return NULL;
    for (const struct kt_row *gap = window->gaps.items; gap && gap < window->gaps.items + window->gaps.count;
         gap++) {
        const struct kt_stream_owner *owner =
            &timeline->setup.streams[kt_stream_number(kt_chunk_job_stream(gap->job, gap->ordinal))];
        timeline->gap_count += kt_subject_has_time(subject, gap->key) &&
                               (owner->cpu < 0 || kt_subject_has_cpu(subject, owner->machine, owner->cpu));
        kt_row_report_damage(gap);
    }
    for (size_t i = 0; subscription->tasks_ended && i < window->ended.count; i++)
        KT_NEED(KT_PUSH(&timeline->ended, window->ended.items[i]));
    KT_TRY(subscription->window_done ? subscription->window_done(window->part, end, subscription->data)
                                     : NULL);
    return timeline->ended.count >= ENDED_TASKS_PER_THREAD * subject->trace->threads ||
                   window == &timeline->last
               ? hand_over_tasks(timeline)
               : NULL;
}

static kt_error *finish(struct kt_timeline *timeline, int64_t time)
{
    struct kt_model *model = &timeline->model;
    timeline->has_ended = true;
    kt_scan_wait(timeline->scan);
    KT_TRY(kt_scan_pop_cancellation(timeline->scan));
    KT_TRY(kt_window_prepare(&timeline->last, &timeline->setup, false));
    model->to = (struct kt_receiver){timeline->subscription.data, 0, timeline->last.part};
    model->ended = &timeline->last.ended;
    model->findings = NULL;
    KT_TRY(kt_model_finish(model, KT_MIN(time, timeline->to)));
    return deliver(timeline, &timeline->last, INT64_MAX);
}

static kt_error *start_again(struct kt_timeline *timeline)
{
    KT_TRY(timeline->is_muted ? NULL : timeline->subscription.reset(timeline->subscription.data));
    kt_survey_forget_findings(&timeline->survey);
    return start_pass(timeline, false);
}

static kt_error *reach_end(struct kt_timeline *timeline)
{
    bool was_right = true;
    if (timeline->knowledge == KNOWS_NOTHING)
        KT_TRY(conclude(timeline, KNOWS_CHUNKS, &was_right));
    was_right &= !timeline->only_surveys;
    if (was_right && timeline->knowledge == KNOWS_CHUNKS)
        KT_TRY(conclude(timeline, KNOWS_ALL, &was_right));
    if (timeline->saves_checkpoints && was_right)
        kt_checkpoints_publish(&timeline->checkpoints);
    else if (timeline->saves_checkpoints)
        kt_checkpoints_discard(&timeline->checkpoints);
    return was_right && !timeline->is_muted ? finish(timeline, INT64_MAX) : start_again(timeline);
}

kt_error *kt_timeline_step(struct kt_timeline *timeline, bool *has_ended)
{
    struct kt_timeline_window *window = NULL;
    if (!timeline->has_ended)
        KT_TRY(kt_scan_next_window(timeline->scan, timeline->subscription.window_events ?: KT_WINDOW_EVENTS,
                                   (struct kt_window **)&window));
    if (window && timeline->subscription.in_order)
        KT_TRY(advance_model(window, 0, timeline));
    if (window && !window->is_dropped) {
        timeline->time = window->events.count ? window->events.items[window->events.count - 1].event->time
                                              : timeline->time;
        KT_TRY(deliver(timeline, window, window->window.in.last_key));
        KT_TRY(window->is_last ? finish(timeline, window->window.in.last_key) : NULL);
    } else if (!window && !timeline->has_ended && !timeline->is_live) {
        KT_TRY(reach_end(timeline));
    }
    *has_ended = timeline->is_live ? !window : timeline->has_ended;
    return NULL;
}

kt_error *kt_timeline_open(const struct kt_subject *subject, const struct kt_subscription *subscription,
                           struct kt_timeline **timeline)
{
    bool has_gaps = false, has_ended = false;
    KT_TRY(create(subject, subscription, timeline));
    KT_TRY(look_up_coverage(*timeline, &has_gaps));
    KT_TRY(start_pass(*timeline, has_gaps || ((*timeline)->knowledge == KNOWS_NOTHING &&
                                              !subscription->reset && !(*timeline)->setup.follows_sched)));
    while ((*timeline)->is_muted)
        KT_TRY(kt_timeline_step(*timeline, &has_ended));
    return NULL;
}

bool kt_timeline_has_checkpoints(const struct kt_timeline *timeline)
{
    return timeline->checkpoints.is_complete && timeline->checkpoints.list.count &&
           has_use_for_checkpoints(timeline) && is_indexed(timeline->setup.subject->trace);
}

kt_error *kt_timeline_finish(struct kt_timeline *timeline)
{
    for (bool has_ended = false; !has_ended;)
        KT_TRY(kt_timeline_step(timeline, &has_ended));
    return NULL;
}

kt_error *kt_timeline_open_parts(const struct kt_subject *subject, const struct kt_subscription *subscription,
                                 const struct kt_coverage *known, struct kt_timeline **timeline)
{
    bool is_complete;
    KT_TRY(create(subject, subscription, timeline));
    struct kt_coverage *coverage = &(*timeline)->coverage;
    (*timeline)->knowledge = KNOWS_ALL;
    (*timeline)->ignores_past = (*timeline)->subscription.stops_at_to = true;
    KT_TRY(kt_index_require(subject->trace));
    KT_TRY(kt_survey_from_totals(&(*timeline)->survey, &is_complete));
    coverage->facts = known->facts | (*timeline)->survey.facts;
    for (size_t i = 0; i < subject->machines.cpus.count; i++)
        coverage->cpus[i] = (struct kt_cpu_coverage){known->cpus[i].first, known->cpus[i].last};
    memcpy(coverage->machines, known->machines, subject->machines.count * sizeof(*known->machines));
    for (size_t i = 0; i < known->gaps.count; i++)
        KT_NEED(KT_PUSH(&coverage->gaps, known->gaps.items[i]));
    return kt_coverage_index(coverage);
}

kt_error *kt_timeline_read_part(struct kt_timeline *timeline, int64_t from, int64_t to)
{
    timeline->subscription.from = from;
    timeline->subscription.to = to;
    timeline->has_ended = false;
    KT_TRY(start_pass(timeline, false));
    return kt_timeline_finish(timeline);
}

kt_error *kt_timeline_open_live(const struct kt_subject *subject, const struct kt_subscription *subscription,
                                struct kt_timeline **timeline)
{
    KT_TRY(create(subject, subscription, timeline));
    (*timeline)->is_live = true;
    for (size_t i = 0; i < subject->machines.cpus.count; i++)
        subject->machines.cpus.items[i].has_data = true;
    (*timeline)->ignores_coverage = false;
    return start_pass(*timeline, false);
}

kt_error *kt_timeline_continue(struct kt_timeline *timeline)
{
    KT_TRY(start_scan(timeline, KT_START));
    return kt_timeline_finish(timeline);
}

void kt_timeline_close(struct kt_timeline *timeline)
{
    /* After a fork, its threads are gone, and may have left anything half done. */
    if (!timeline || (timeline->scan && kt_pool_is_inherited(kt_scan_pool(timeline->scan))))
        return;
    kt_scan_free(timeline->scan);
    kt_timeline_window_free(&timeline->last, &timeline->subscription);
    kt_model_free(&timeline->model);
    kt_copies_free(&timeline->copies);
    kt_checkpoints_close(&timeline->checkpoints);
    kt_survey_free(&timeline->survey);
    kt_coverage_free(&timeline->coverage);
    kt_parser_free(&timeline->parser);
    free(timeline->ended.items);
    free(timeline);
}

const struct kt_coverage *kt_timeline_coverage(const struct kt_timeline *timeline)
{
    return &timeline->coverage;
}

bool kt_timeline_has(const struct kt_timeline *timeline, uint64_t facts)
{
    return timeline->coverage.facts & facts;
}

int64_t kt_timeline_duration(const struct kt_timeline *timeline, const struct kt_machine *machine)
{
    int64_t first = INT64_MAX, last = INT64_MIN;
    for (size_t i = 0; i < timeline->setup.subject->machines.count; i++) {
        first = machine && machine->index != i ? first : KT_MIN(first, timeline->coverage.machines[i].first);
        last = machine && machine->index != i ? last : KT_MAX(last, timeline->coverage.machines[i].last);
    }
    return kt_subject_overlap(timeline->setup.subject, first, last);
}

uint64_t kt_timeline_gap_count(const struct kt_timeline *timeline)
{
    return timeline->gap_count;
}
