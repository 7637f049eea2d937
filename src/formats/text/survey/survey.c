#include "formats/text/survey/survey.h"

#include "base/pool.h"
#include "formats/text/infer/samples.h"
#include "formats/text/parse/blocks.h"
#include "formats/text/parse/graph.h"
#include "formats/text/survey/cache.h"
#include "formats/text/survey/counts.h"

#define JOB_LIMIT 64
/* More threads could not keep ahead of the one that walks a graph. */
#define GRAPH_THREAD_LIMIT 3
/* Blocks whose times overlap become one chunk, which is sorted in memory. Past this size, all is spooled. */
#define CHUNK_LIMIT (2 * KT_MIB)

struct surveyor {
    struct kt_buffer bytes;
    struct kt_batch batch;
    struct kt_samples samples;
    struct kt_text_counts counts;
};

struct block_job {
    struct kt_job job;
    struct survey *survey;
    uint64_t number;

    kt_error *error;
    struct kt_text_chunk chunk;
    struct kt_block_notes notes;
    struct kt_block_times times;

    /* A graph's job only gets its block ready. */
    struct kt_buffer bytes;
    struct kt_span block;
    struct kt_parsed_lines ahead;
};

struct survey {
    struct kt_text_file *text;
    struct kt_graph *graph; /* set once the file has proved to hold one */
    struct kt_survey_cache_writer *writer;
    struct kt_pool *pool;
    unsigned threads;
    struct surveyor *surveyors;
    struct block_job jobs[JOB_LIMIT];

    KT_VECTOR(int64_t) ceilings; /* for each chunk: the latest time up to its end */
};

static kt_error *save_graph(struct survey *survey, struct kt_text_chunk *chunk)
{
    struct kt_buffer state = {0};
    kt_graph_save(survey->graph, survey->text, &state);
    chunk->state_at = survey->writer->size;
    chunk->state_size = state.size;
    kt_error *error =
        state.failed ? kt_no_memory() : kt_survey_cache_add(survey->writer, kt_buffer_since(&state, 0));
    kt_buffer_free(&state);
    return error;
}

static kt_error *walk_block(struct block_job *job, struct surveyor *surveyor)
{
    struct survey *survey = job->survey;
    if (survey->graph)
        KT_TRY(save_graph(survey, &job->chunk));
    struct kt_walk walk = {.text = survey->text,
                           .batch = &surveyor->batch,
                           .graph = survey->graph,
                           .notes = &job->notes,
                           .ahead = survey->graph ? &job->ahead : NULL,
                           .ends_input =
                               job->chunk.offset + job->block.size == survey->text->source->input.size};
    kt_batch_clear(walk.batch);
    KT_TRY(kt_walk_block(&walk, job->block));
    KT_NEED(!job->notes.header.failed);
    KT_TRY(kt_text_counts_add(&surveyor->counts, walk.batch, &job->times));
    return kt_samples_add(&surveyor->samples, walk.batch, job->chunk.offset);
}

static kt_error *survey_block(struct block_job *job, struct surveyor *surveyor)
{
    struct survey *survey = job->survey;
    KT_TRY(kt_text_read_block(survey->text, job->number, survey->graph ? &job->bytes : &surveyor->bytes,
                              &job->block, &job->chunk.offset));
    job->chunk.size = job->block.size;
    if (survey->graph)
        return survey->threads > 1 ? kt_parse_ahead(survey->text, job->block, &job->ahead) : NULL;
    return job->block.size ? walk_block(job, surveyor) : NULL;
}

static void run_job(struct kt_job *job, unsigned worker)
{
    struct block_job *block = (struct block_job *)job;
    block->chunk = (struct kt_text_chunk){0};
    block->notes.totals = (struct kt_text_totals){0};
    block->notes.header.size = block->notes.tasks.count = 0;
    block->error = survey_block(block, &block->survey->surveyors[worker]);
}

static kt_error *learn_name(struct kt_text_file *text, const struct kt_block_task *noted)
{
    struct kt_task_notes *task = kt_text_task_notes(text, noted->pid);
    KT_NEED(task);
    bool is_new = !noted->is_from_switch && task->name[0] && !kt_is_same_name(noted->name, task->name);
    task->varies |= is_new;
    text->totals.names_vary |= is_new;
    if (noted->is_from_switch || is_new || strlen(noted->name) > strlen(task->name))
        memcpy(noted->is_from_switch ? task->switch_name : task->name, noted->name, sizeof(noted->name));
    return NULL;
}

static kt_error *add_chunk(struct survey *survey, const struct block_job *job)
{
    struct kt_text_file *text = survey->text;
    size_t count = text->chunks.count;
    struct kt_text_chunk chunk = job->chunk;
    int64_t ceiling =
        count ? KT_MAX(survey->ceilings.items[count - 1], job->times.latest) : job->times.latest;
    while (count && survey->ceilings.items[count - 1] > job->times.earliest && !text->totals.needs_spool) {
        text->totals.is_unsorted = true;
        text->totals.needs_spool = chunk.size + text->chunks.items[count - 1].size > CHUNK_LIMIT;
        if (!text->totals.needs_spool) {
            text->chunks.items[--count].size += chunk.size;
            chunk = text->chunks.items[count];
        }
    }
    text->chunks.count = survey->ceilings.count = count;
    KT_NEED(KT_PUSH(&text->chunks, chunk) && KT_PUSH(&survey->ceilings, ceiling));
    return NULL;
}

static kt_error *parse_results(struct survey *survey, struct block_job *job)
{
    struct kt_text_file *text = survey->text;
    const struct kt_text_totals *found = &job->notes.totals;
    kt_error *error = job->error;
    job->error = NULL;
    if (error || !job->chunk.size)
        return error;
    if (survey->graph)
        KT_TRY(walk_block(job, &survey->surveyors[0]));
    text->totals.skipped += found->skipped;
    text->totals.has_graph |= found->has_graph;
    text->totals.has_tgids |= found->has_tgids;
    text->totals.is_unsorted |= job->times.steps_back;
    text->totals.ends_unended |= found->ends_unended;
    text->totals.is_cut |= found->is_cut;
    if (text->header.size < KT_TEXT_HEADER_LIMIT)
        kt_put(&text->header, job->notes.header.data, job->notes.header.size);
    for (size_t i = 0; i < job->notes.tasks.count; i++)
        KT_TRY(learn_name(text, &job->notes.tasks.items[i]));
    return add_chunk(survey, job);
}

static bool must_start_again(const struct survey *survey)
{
    return survey->text->totals.has_graph && !survey->graph;
}

static kt_error *run_jobs(struct survey *survey)
{
    uint64_t count = kt_text_block_count(survey->text), submitted = 0;
    size_t width =
        survey->threads == 1 ? 1 : KT_MIN((survey->graph ? 2 : 4) * (size_t)survey->threads, JOB_LIMIT);
    for (uint64_t number = 0; number < count && !must_start_again(survey); number++) {
        for (; submitted < KT_MIN(count, number + width); submitted++) {
            struct block_job *job = &survey->jobs[submitted % width];
            job->job.run = run_job;
            job->survey = survey;
            job->number = submitted;
            kt_pool_submit(survey->pool, &job->job);
        }
        kt_pool_wait(survey->pool, &survey->jobs[number % width].job);
        KT_TRY(parse_results(survey, &survey->jobs[number % width]));
    }
    return NULL;
}

static kt_error *run(struct survey *survey, struct kt_buffer *catalogue)
{
    survey->threads = kt_text_block_count(survey->text) < 3 ? 1 : survey->text->source->threads;
    if (survey->graph)
        survey->threads = KT_MIN(survey->threads, GRAPH_THREAD_LIMIT);
    KT_NEED(survey->surveyors = calloc(survey->threads, sizeof(*survey->surveyors)));
    KT_TRY(kt_pool_create(survey->threads, &survey->pool));
    KT_TRY(run_jobs(survey));
    if (must_start_again(survey))
        return NULL;
    for (size_t i = 1; i < survey->threads; i++)
        KT_TRY(kt_samples_merge(&survey->surveyors[0].samples, &survey->surveyors[i].samples));
    for (size_t i = 0; i < survey->threads; i++)
        KT_TRY(kt_text_counts_hand_in(&survey->surveyors[i].counts, survey->text));
    KT_TRY(kt_samples_choose(&survey->surveyors[0].samples, survey->text));
    kt_catalogue_write(survey->text, catalogue);
    KT_NEED(!catalogue->failed);
    return NULL;
}

/* Leaves `catalogue` empty if the file holds a graph, and `graph` is NULL. */
static kt_error *survey_with(struct kt_survey_cache_writer *writer, struct kt_graph *graph,
                             struct kt_buffer *catalogue)
{
    struct survey survey = {.text = writer->text, .graph = graph, .writer = writer};
    kt_error *error = run(&survey, catalogue);
    for (struct block_job *job = survey.jobs; survey.pool && job < survey.jobs + JOB_LIMIT; job++) {
        kt_pool_cancel(survey.pool, &job->job);
        kt_error_free(job->error);
        kt_buffer_free(&job->notes.header);
        free(job->notes.tasks.items);
        kt_buffer_free(&job->bytes);
        free(job->ahead.lines.items);
    }
    kt_pool_free(survey.pool);
    for (size_t i = 0; survey.surveyors && i < survey.threads; i++) {
        kt_buffer_free(&survey.surveyors[i].bytes);
        kt_batch_free(&survey.surveyors[i].batch);
        kt_samples_free(&survey.surveyors[i].samples);
        kt_text_counts_free(&survey.surveyors[i].counts);
    }
    free(survey.surveyors);
    free(survey.ceilings.items);
    kt_catalogue_clear(survey.text);
    return error;
}

kt_error *kt_text_survey(struct kt_text_file *text, struct kt_buffer *catalogue)
{
    struct kt_survey_cache_writer writer;
    struct kt_graph graph = {0};
    kt_survey_cache_begin(text, &writer);
    text->is_learning = true;
    kt_error *error = text->bare_calls ? NULL : survey_with(&writer, NULL, catalogue);
    if (!error && !catalogue->size)
        error = survey_with(&writer, &graph, catalogue);
    text->is_learning = false;
    kt_graph_free(&graph);
    kt_survey_cache_end(&writer, error ? NULL : catalogue);
    return error;
}
