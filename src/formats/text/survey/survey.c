#include "formats/text/survey/survey.h"

#include "base/queue.h"
#include "formats/text/parse/blocks.h"
#include "formats/text/parse/whole.h"
#include "formats/text/survey/graph_join.h"
#include "formats/text/survey/tasks.h"

/* Raise this when the catalogue's layout changes, or anything that a survey finds. */
#define MAGIC "kestrace text 6"
/* Blocks whose times overlap become one chunk, which is sorted in memory. Past this size, all is spooled. */
#define CHUNK_LIMIT (2 * KT_MIB)

/* One thread's. */
struct surveyor {
    struct kt_buffer bytes;
    struct kt_walk_memo *memo;
    struct kt_samples samples;
};

struct block {
    struct kt_queue_item item;
    uint64_t number;
    struct kt_text_chunk chunk;
    struct kt_block_notes notes;
    struct kt_graph effect;
};

struct survey {
    struct kt_text_file *text;
    bool is_kept; /* in the cache */
    unsigned threads;
    struct surveyor *surveyors;
    struct kt_pool *pool;
    struct kt_queue queue;

    /* The sums so far. */
    struct kt_text_totals totals;
    uint64_t lines, calls[2];
    struct kt_kind_traits traits[2];
    KT_VECTOR(struct kt_graph_stream) streams;
    struct kt_surveyed_tasks tasks;
    struct kt_graph graph;
    struct kt_buffer state;
    KT_VECTOR(int64_t) ceilings; /* for each chunk: the latest time up to its end */
};

static void clear_notes(struct kt_block_notes *notes, uint64_t number)
{
    *notes = (struct kt_block_notes){.number = (uint32_t)number + 1,
                                     .latest = INT64_MIN,
                                     .header = notes->header,
                                     .runs = notes->runs,
                                     .gaps = notes->gaps};
    notes->header.size = notes->runs.count = notes->gaps.count = 0;
}

static kt_error *walk_block(void *item, unsigned worker, void *data)
{
    struct block *block = item;
    struct survey *survey = data;
    struct surveyor *surveyor = &survey->surveyors[worker];
    struct kt_span lines;
    clear_notes(&block->notes, block->number);
    kt_graph_clear(&block->effect);
    block->chunk = (struct kt_text_chunk){0};
    KT_NEED(surveyor->memo || (surveyor->memo = kt_memo_create()));
    KT_TRY(kt_text_read_block(survey->text, block->number, &surveyor->bytes, &lines, &block->chunk.offset));
    block->chunk.size = lines.size;
    struct kt_walk walk = {.text = survey->text,
                           .memo = surveyor->memo,
                           .graph = &block->effect,
                           .offset = block->chunk.offset,
                           .ends_input = block->chunk.offset + lines.size == survey->text->source->input.size,
                           .notes = &block->notes,
                           .samples = &surveyor->samples};
    KT_TRY(kt_walk_block(&walk, lines));
    KT_NEED(!block->notes.header.failed);
    return NULL;
}

static kt_error *save_graph(struct survey *survey, struct kt_text_chunk *chunk)
{
    survey->state.size = 0;
    pthread_mutex_lock(&survey->text->source->lock);
    kt_graph_save(&survey->graph, survey->text, &survey->state);
    pthread_mutex_unlock(&survey->text->source->lock);
    KT_NEED(!survey->state.failed);
    if (!survey->text->cache.is_open)
        KT_TRY(kt_survey_cache_begin(survey->text->source, MAGIC, survey->is_kept, &survey->text->cache));
    return kt_cache_append(&survey->text->cache, kt_buffer_since(&survey->state, 0), &chunk->state);
}

/* NULL if memory ran out. */
static struct kt_graph_stream *find_stream(struct survey *survey, size_t index)
{
    while (survey->streams.count <= index)
        if (!KT_PUSH(
                &survey->streams,
                (struct kt_graph_stream){.tally = {.first = INT64_MAX, .last = INT64_MIN}, .first_pid = -1}))
            return NULL;
    return &survey->streams.items[index];
}

/* `*earliest` is the block's first time. */
static kt_error *count_streams(struct survey *survey, const struct kt_block_notes *notes, int64_t *earliest)
{
    *earliest = INT64_MAX;
    for (const struct kt_task_run *run = notes->runs.items;
         run && run < notes->runs.items + notes->runs.count; run++) {
        struct kt_graph_stream *stream = find_stream(survey, run->stream);
        KT_NEED(stream);
        stream->tally.events += run->events;
        stream->tally.first = KT_MIN(stream->tally.first, run->first);
        stream->tally.last = KT_MAX(stream->tally.last, run->last);
        stream->last_block = run->events ? notes->number : stream->last_block;
        survey->totals.has_tgids |= run->tgid >= 0;
        *earliest = KT_MIN(*earliest, run->first);
    }
    for (size_t i = 0; i < notes->gaps.count; i++) {
        struct kt_graph_stream *stream = find_stream(survey, notes->gaps.items[i].stream);
        KT_NEED(stream);
        kt_stream_tally_add_gap(&stream->tally, &notes->gaps.items[i].gap);
        stream->last_block = notes->number;
    }
    return NULL;
}

static kt_error *add_chunk(struct survey *survey, struct kt_text_chunk chunk, int64_t earliest,
                           int64_t latest)
{
    struct kt_text_file *text = survey->text;
    size_t count = text->chunks.count;
    int64_t ceiling = count ? KT_MAX(survey->ceilings.items[count - 1], latest) : latest;
    while (count && survey->ceilings.items[count - 1] > earliest && !survey->totals.needs_spool) {
        survey->totals.is_unsorted = true;
        survey->totals.needs_spool = chunk.size + text->chunks.items[count - 1].size > CHUNK_LIMIT;
        if (!survey->totals.needs_spool) {
            text->chunks.items[--count].size += chunk.size;
            chunk = text->chunks.items[count];
        }
    }
    text->chunks.count = survey->ceilings.count = count;
    KT_NEED(KT_PUSH(&text->chunks, chunk) && KT_PUSH(&survey->ceilings, ceiling));
    return NULL;
}

static void add_totals(struct survey *survey, const struct kt_block_notes *notes)
{
    struct kt_text_totals *totals = &survey->totals;
    if (!totals->broken)
        totals->first_broken = survey->lines + notes->totals.first_broken;
    survey->lines += notes->lines;
    totals->skipped += notes->totals.skipped;
    totals->broken += notes->totals.broken;
    totals->has_graph |= notes->totals.has_graph;
    totals->has_stacks |= notes->totals.has_stacks;
    totals->is_unsorted |= notes->steps_back;
    totals->ends_unended |= notes->totals.ends_unended;
    totals->is_cut |= notes->totals.is_cut;
    for (size_t i = 0; i < KT_COUNT(survey->calls); i++) {
        survey->calls[i] += notes->calls[i];
        survey->traits[i].has_arguments |= notes->traits[i].has_arguments;
        survey->traits[i].has_callers |= notes->traits[i].has_callers;
        survey->traits[i].has_results |= notes->traits[i].has_results;
    }
}

static kt_error *add_block(void *item, unsigned worker, void *data)
{
    struct block *block = item;
    struct survey *survey = data;
    struct kt_block_notes *notes = &block->notes;
    int64_t earliest;
    (void)worker;
    if (!block->chunk.size)
        return NULL;
    add_totals(survey, notes);
    if (survey->totals.has_graph)
        KT_TRY(save_graph(survey, &block->chunk));
    if (survey->text->header.size < KT_TEXT_HEADER_LIMIT)
        kt_put(&survey->text->header, notes->header.data, notes->header.size);
    KT_TRY(count_streams(survey, notes, &earliest));
    KT_NEED(!block->effect.cpus.count || find_stream(survey, block->effect.cpus.count - 1));
    KT_TRY(kt_graph_join(&survey->graph, &block->effect, notes, survey->streams.items));
    for (size_t i = 0; i < notes->runs.count; i++)
        if (notes->runs.items[i].pid < 0)
            survey->streams.items[notes->runs.items[i].stream].unowned += notes->runs.items[i].events;
    KT_TRY(kt_tasks_add_runs(&survey->tasks, notes));
    return add_chunk(survey, block->chunk, earliest, notes->latest);
}

static void free_block(void *item, void *data)
{
    struct block *block = item;
    (void)data;
    kt_buffer_free(&block->notes.header);
    free(block->notes.runs.items);
    free(block->notes.gaps.items);
    kt_graph_free(&block->effect);
}

static kt_error *walk_blocks(struct survey *survey)
{
    struct kt_queue_steps steps = {sizeof(struct block), walk_block, add_block, NULL, free_block, survey};
    uint64_t count = kt_text_block_count(survey->text);
    survey->threads = (unsigned)KT_MAX(KT_MIN(count / 2, survey->text->source->threads), 1);
    KT_NEED(survey->surveyors = calloc(survey->threads, sizeof(*survey->surveyors)));
    KT_TRY(kt_pool_create(survey->threads, &survey->pool));
    KT_TRY(kt_queue_init(&survey->queue, survey->pool, 2 * kt_queue_capacity_for(survey->threads), &steps));
    for (uint64_t number = 0; number < count || survey->queue.count;) {
        void *item;
        if (number == count || kt_queue_should_pop(&survey->queue)) {
            KT_TRY(kt_queue_pop(&survey->queue, &item));
            continue;
        }
        ((struct block *)kt_queue_item(&survey->queue, survey->queue.count))->number = number++;
        kt_queue_submit(&survey->queue);
    }
    return NULL;
}

static kt_error *hand_in(struct survey *survey)
{
    struct kt_text_file *text = survey->text;
    kt_graph_join_end(&survey->graph, survey->streams.items);
    for (size_t i = 0; i < text->streams.count; i++) {
        const struct kt_graph_stream *stream = find_stream(survey, i);
        KT_NEED(stream);
        text->streams.items[i].tally = stream->tally;
        text->streams.items[i].first_pid = stream->first_pid;
        KT_TRY(stream->unowned ? kt_tasks_add_events(&survey->tasks, stream->first_pid, stream->unowned)
                               : NULL);
    }
    for (size_t i = 0; i < KT_COUNT(survey->calls); i++) {
        struct kt_naming naming = {.name = kt_span_of(i ? "funcgraph_exit" : "funcgraph_entry")};
        struct kt_text_kind *kind;
        if (!survey->calls[i])
            continue;
        KT_TRY(kt_text_find_kind(text, &naming, false, &kind));
        kind->events = survey->calls[i];
        kind->traits = survey->traits[i];
    }
    survey->totals.names_vary = survey->tasks.names_vary || survey->tasks.count > KT_LISTED_TASK_LIMIT;
    survey->totals.cut_width = text->totals.cut_width;
    text->totals = survey->totals;
    kt_catalogue_write(text, &text->written);
    kt_tasks_write(&survey->tasks, &text->written);
    KT_NEED(!text->written.failed);
    return NULL;
}

/* It writes nothing if `may_repeat` and lines have to be skipped that it counted. */
static kt_error *run(struct survey *survey, bool may_repeat)
{
    struct kt_text_file *text = survey->text;
    bool must_repeat = false;
    text->chunks.count = text->header.size = 0;
    for (size_t i = 0; i < text->kinds.count; i++)
        text->kinds.items[i]->events = text->kinds.items[i]->samples.count = 0;
    KT_TRY(walk_blocks(survey));
    struct kt_samples *samples = &survey->surveyors[0].samples;
    for (size_t i = 1; i < survey->threads; i++)
        KT_TRY(kt_samples_merge(samples, &survey->surveyors[i].samples));
    KT_TRY(kt_samples_choose(samples, text));
    if (may_repeat)
        KT_TRY(kt_check_samples(text, samples, &must_repeat));
    return must_repeat ? NULL : hand_in(survey);
}

static kt_error *survey_once(struct kt_text_file *text, bool is_kept, bool may_repeat)
{
    struct survey survey = {.text = text, .is_kept = is_kept};
    kt_error *error = run(&survey, may_repeat);
    kt_queue_free(&survey.queue);
    kt_pool_free(survey.pool);
    for (size_t i = 0; survey.surveyors && i < survey.threads; i++) {
        kt_buffer_free(&survey.surveyors[i].bytes);
        kt_memo_free(survey.surveyors[i].memo);
        kt_samples_free(&survey.surveyors[i].samples);
    }
    free(survey.surveyors);
    free(survey.streams.items);
    kt_tasks_free(&survey.tasks);
    kt_graph_free(&survey.graph);
    kt_buffer_free(&survey.state);
    free(survey.ceilings.items);
    return error;
}

kt_error *kt_text_survey(struct kt_text_file *text)
{
    const struct kt_source *source = text->source;
    if (kt_survey_cache_open(source, MAGIC, &text->cache, &text->written) &&
        kt_catalogue_has_sound_states(text))
        return NULL;
    kt_cache_close(&text->cache);
    text->written.size = 0;
    bool is_kept = kt_survey_is_worth_keeping(source);
    text->is_learning = true;
    kt_error *error = survey_once(text, is_kept, true);
    if (!error && !text->written.size)
        error = survey_once(text, is_kept, false);
    text->is_learning = false;
    kt_catalogue_clear(text);
    KT_TRY(error);
    if (is_kept && !text->cache.is_open) {
        error = kt_survey_cache_begin(source, MAGIC, true, &text->cache);
        is_kept = !error;
        kt_error_free(error);
    }
    if (is_kept)
        kt_survey_cache_publish(source, &text->cache, kt_buffer_since(&text->written, 0));
    return NULL;
}
