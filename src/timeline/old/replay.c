#include "timeline/old/replay.h"

#include "timeline/old/rows_ahead.h"
#include "timeline/old/sched/state.h"

/* A block is a few thousand events or a few chunks, so a window's replay starts some milliseconds away. */
#define LEAST_BLOCKS_APART 8
/* Which keeps the checkpoints to a small fraction of a byte for each event. */
#define TASKS_PER_BLOCK 8

_Static_assert(KT_FACT_KIND_COUNT <= 64, "a set of facts fits a word");

kt_error *kt_select_facts(kt_trace *trace, uint64_t facts, struct kt_selection **selection)
{
    *selection = NULL;
    if (facts == KT_EVERY_EVENT || !trace->type_count)
        return NULL;
    KT_TRY(kt_selection_compile(trace, &(struct kt_filter){KT_FILTER_EVENT, "*", 0}, 1, selection));
    for (size_t id = 0; id < trace->type_count; id++)
        (*selection)->layers[0].types[id] = facts & KT_FACT_BIT(kt_fact_expected(kt_trace_type(trace, id)));
    return NULL;
}

static kt_error *read_totals(struct kt_replay *replay)
{
    struct kt_results everything = {.trace = replay->subject->trace,
                                    .query = {.limit = KT_NO_LIMIT, .tail = KT_NO_LIMIT}};
    return replay->totals.tallies ? NULL : kt_summarise(&everything, &replay->totals);
}

static kt_error *find_coverage(struct kt_replay *replay)
{
    KT_TRY(read_totals(replay));
    return kt_coverage_find(&replay->coverage, replay->subject->trace, &replay->totals,
                            replay->subject->buffers);
}

/* Marks depend on the selection, so a model that has seen any is of no use to another. */
static bool saves_checkpoints(const struct kt_replay *replay)
{
    return !replay->subject->events && kt_old_checkpoints_are_wanted(&replay->checkpoints);
}

static void free_models(struct kt_replay *replay)
{
    for (size_t i = 0; replay->models && i < replay->subject->trace->source_count; i++) {
        kt_sched_free(replay->models[i]);
        replay->models[i] = NULL;
    }
}

static kt_error *make_models(struct kt_replay *replay, struct kt_span image)
{
    kt_trace *trace = replay->subject->trace;
    free_models(replay);
    for (size_t i = 0; i < trace->source_count; i++) {
        KT_TRY(kt_sched_create(&trace->sources[i], &replay->options.listener, &replay->models[i]));
        if (image.size)
            KT_TRY(kt_sched_restore(replay->models[i], &image));
    }
    return NULL;
}

static kt_error *start(struct kt_replay *replay)
{
    const struct kt_selection *marking = replay->subject->events;
    struct kt_buffer image = {0};
    const struct kt_checkpoint *checkpoint =
        marking ? NULL : kt_old_checkpoints_find(&replay->checkpoints, replay->options.from, &image);
    kt_error *error = make_models(replay, kt_buffer_since(&image, 0));
    kt_buffer_free(&image);
    KT_TRY(error);
    replay->steps_taken = checkpoint ? checkpoint->steps_taken : 0;
    replay->blocks_unsaved = 0;
    kt_block_release(replay->scan, &replay->block);
    return kt_scan_start(replay->scan,
                         &(struct kt_scan_options){.selection = replay->evidence,
                                                   .hook = &replay->note_taker.hook,
                                                   .needs_names = replay->options.needs_names ||
                                                                  (marking && marking->tests_names),
                                                   .start = checkpoint ? &checkpoint->resume_at : NULL});
}

/* Whether a pass from the start would leave the index that the trace lacks. */
static bool will_index(const kt_trace *trace)
{
    bool lacks = false, can = trace->cache_folder;
    for (size_t i = 0; i < trace->source_count; i++) {
        lacks |= !kt_index_of(trace, &trace->sources[i]);
        can &= trace->sources[i].input.has_identity;
    }
    return lacks && can;
}

kt_error *kt_replay_open(struct kt_replay *replay, struct kt_subject *subject,
                         const struct kt_replay_options *options)
{
    kt_trace *trace = subject->trace;
    *replay = (struct kt_replay){.subject = subject, .options = *options};
    replay->note_taker = kt_note_taker(subject->buffers, options->row, options->from);
    uint64_t facts = options->facts;
    for (enum kt_fact_kind kind = 0; kind < KT_FACT_KIND_COUNT; kind++)
        facts |= kt_sched_needs(kind) ? KT_FACT_BIT(kind) : 0;
    KT_TRY(kt_select_facts(trace, facts, &replay->evidence));
    KT_TRY(kt_scan_create(trace, &replay->scan));
    KT_NEED(replay->models = (struct kt_sched **)calloc(trace->source_count + 1, sizeof(struct kt_sched *)));
    if (kt_old_checkpoints_open(&replay->checkpoints, trace, subject->buffers, &replay->coverage)) {
        KT_TRY(read_totals(replay));
        return start(replay);
    }
    if (options->forget && will_index(trace))
        KT_TRY(kt_coverage_guess(&replay->coverage, trace, &replay->is_hoping));
    /* Checkpoints are of no use without an index, which also has the totals. */
    if (!replay->is_hoping && trace->kept_files)
        KT_TRY(kt_index_require(trace));
    if (!replay->is_hoping)
        KT_TRY(find_coverage(replay));
    return start(replay);
}

void kt_replay_close(struct kt_replay *replay)
{
    kt_block_free(replay->scan, &replay->block);
    kt_scan_free(replay->scan);
    kt_selection_release(replay->evidence);
    kt_old_checkpoints_close(&replay->checkpoints);
    free_models(replay);
    free((void *)replay->models);
    free(replay->coverage.steps.items);
    kt_summary_free(&replay->totals);
    *replay = (struct kt_replay){0};
}

/* Takes the steps that are due before the event at this position, and gives the key of the next. */
static kt_error *handle_steps(struct kt_replay *replay, struct kt_position position, int64_t *next_key)
{
    for (*next_key = INT64_MAX; replay->steps_taken < replay->coverage.steps.count; replay->steps_taken++) {
        const struct kt_record_step *step = &replay->coverage.steps.items[replay->steps_taken];
        if (kt_position_before(position, step->at)) {
            *next_key = step->at.key;
            break;
        }
        KT_TRY(kt_sched_foresee(replay->models[step->source], step->cpu, step->change, step->time));
    }
    return NULL;
}

/* For a row that needs more than its note. */
static kt_error *handle_event(struct kt_replay *replay, const struct kt_row *row, struct kt_sched_event *note)
{
    const struct kt_subject *subject = replay->subject;
    const struct kt_replay_options *options = &replay->options;
    kt_event event;
    kt_row_event(row, &kt_scan_worker(replay->scan, 0)->scratch, &event);
    const struct kt_source *source = event.stream->source;
    if (!subject->buffers[source->first_buffer + event.stream->buffer])
        return NULL;
    event.marks = event.type && subject->events && !kt_subject_test_event(subject, &event);
    if (note && event.marks)
        note->chosen = false;
    bool is_heard = event.type ? options->facts & KT_FACT_BIT(event.type->fact.kind) : options->hears_gaps;
    return is_heard ? options->event(&event, replay->models[source->index], options->listener.data) : NULL;
}

/* Stops at a gap that was hoped against. */
static kt_error *handle_rows(struct kt_replay *replay, bool *met_gap)
{
    const struct kt_replay_options *options = &replay->options;
    uint64_t needs_event = replay->subject->events ? KT_EVERY_EVENT : options->facts;
    /* The events of rows with these marks are unlikely to be read. */
    unsigned spared = needs_event == KT_EVERY_EVENT ? 0 : KT_HAS_NOTE;
    int64_t next_key = INT64_MIN;
    for (const struct kt_row *row = replay->block.rows.items, *end = row + replay->block.rows.count;
         row < end; row++) {
        kt_fetch_rows_ahead(row, end, spared);
        if (KT_UNLIKELY(row->key >= next_key))
            KT_TRY(handle_steps(replay, kt_row_position(row), &next_key));
        struct kt_sched_event *note = kt_row_note(row);
        if (!note && (*met_gap = replay->is_hoping && kt_row_is_gap(row)))
            return NULL;
        if (options->row)
            KT_TRY(options->row(row, note, options->listener.data));
        if (!note || (needs_event & KT_FACT_BIT(note->kind)))
            KT_TRY(handle_event(replay, row, note));
        const struct kt_stream *stream = kt_chunk_job_stream(row->job, row->ordinal);
        if (note)
            KT_TRY(kt_old_sched_handle(replay->models[stream->source->index], stream, note));
    }
    return kt_worker_check(kt_scan_worker(replay->scan, 0), &replay->subject->trace->notices);
}

static void save_if_due(struct kt_replay *replay, struct kt_position last)
{
    size_t count = replay->subject->trace->source_count, tasks = 0;
    for (size_t i = 0; i < count; i++)
        tasks += replay->models[i]->tasks.count + replay->models[i]->cpus.count;
    replay->blocks_unsaved += 1 + replay->block.pins.count / 3;
    if (replay->blocks_unsaved < KT_MAX(LEAST_BLOCKS_APART, tasks / TASKS_PER_BLOCK))
        return;
    struct kt_buffer image = {0};
    for (size_t i = 0; i < count; i++)
        kt_sched_save(replay->models[i], &image);
    kt_old_checkpoints_add(&replay->checkpoints, (struct kt_position){last.key, last.ref + 1},
                           replay->steps_taken, &image);
    kt_buffer_free(&image);
    replay->blocks_unsaved = 0;
}

static kt_error *start_again(struct kt_replay *replay)
{
    replay->is_hoping = false;
    replay->options.forget(replay->options.listener.data);
    kt_old_checkpoints_discard(&replay->checkpoints);
    return start(replay);
}

static struct kt_stream_tally sum_of(const struct kt_replay *replay, const struct kt_source *source)
{
    struct kt_stream_tally sum = {0};
    for (size_t i = 0; i < replay->totals.count; i++)
        if (!source || replay->totals.tallies[i].source == source)
            kt_tally_sum(&replay->totals.tallies[i], &sum);
    return sum;
}

/* At `time`, or where a source's events end, if that is sooner. */
static kt_error *finish(struct kt_replay *replay, int64_t time)
{
    const kt_trace *trace = replay->subject->trace;
    replay->has_ended = true;
    for (size_t i = 0; i < trace->source_count; i++) {
        int64_t last = sum_of(replay, &trace->sources[i]).last;
        KT_TRY(kt_sched_finish(replay->models[i], KT_MIN(time, last)));
    }
    return NULL;
}

static kt_error *reach_end(struct kt_replay *replay)
{
    if (replay->is_hoping) {
        struct kt_coverage guess = replay->coverage;
        replay->coverage = (struct kt_coverage){0};
        kt_error *error = find_coverage(replay);
        bool was_right = !error && kt_coverage_bears_out(&replay->coverage, &guess);
        free(guess.steps.items);
        KT_TRY(error);
        if (!was_right)
            return start_again(replay);
    }
    int64_t next_key;
    KT_TRY(handle_steps(replay, KT_END, &next_key));
    kt_old_checkpoints_publish(&replay->checkpoints, &replay->coverage);
    return finish(replay, INT64_MAX);
}

static bool has_settled(const struct kt_replay *replay)
{
    for (size_t i = 0; i < replay->subject->trace->source_count; i++)
        if (!kt_sched_has_settled(replay->models[i], replay->options.to))
            return false;
    return true;
}

kt_error *kt_replay_step(struct kt_replay *replay)
{
    bool met_gap = false;
    KT_TRY(kt_scan_next(replay->scan, &replay->block, KT_BLOCK_ROWS));
    if (!replay->block.rows.count)
        return reach_end(replay);
    KT_TRY(handle_rows(replay, &met_gap));
    if (met_gap) {
        KT_TRY(find_coverage(replay));
        return start_again(replay);
    }
    struct kt_position last = kt_row_position(&replay->block.rows.items[replay->block.rows.count - 1]);
    replay->time = last.key;
    /* The first question goes on to the end, so that later ones need not. */
    if (saves_checkpoints(replay))
        save_if_due(replay, last);
    else if (!replay->is_hoping && last.key >= replay->options.to && has_settled(replay))
        return finish(replay, last.key);
    return NULL;
}

kt_error *kt_replay_run(struct kt_replay *replay, struct kt_subject *subject,
                        const struct kt_replay_options *options)
{
    KT_TRY(kt_replay_open(replay, subject, options));
    while (!replay->has_ended)
        KT_TRY(kt_replay_step(replay));
    return NULL;
}

bool kt_replay_has(const struct kt_replay *replay, enum kt_fact_kind kind)
{
    for (size_t i = 0; i < replay->totals.count; i++)
        if (kt_tally_count_facts(&replay->totals.tallies[i], kind))
            return true;
    return false;
}

kt_error *kt_replay_require_switches(const struct kt_replay *replay, const char *command)
{
    if (kt_replay_has(replay, KT_FACT_SWITCH))
        return NULL;
    return kt_fail(KT_BAD_INPUT,
                   "%s: the trace has no sched_switch events, which %s needs; record them with "
                   "-e sched_switch -e sched_waking -e sched_wakeup -e sched_wakeup_new, or --preset latency",
                   replay->subject->trace->sources[0].input.name, command);
}

int64_t kt_replay_duration(const struct kt_replay *replay, const struct kt_source *source)
{
    struct kt_stream_tally sum = sum_of(replay, source);
    return sum.events ? kt_subject_overlap(replay->subject, sum.first, sum.last) : 0;
}
