#include "engine/index/indexer.h"

#include "base/io/spill.h"
#include "base/writer.h"
#include "engine/index/index_file.h"

#define TASKS_IN_PASSING 250000

struct kt_indexer {
    kt_trace *trace;
    struct kt_source *source;
    bool is_needed;
    struct kt_spill chunks, names;
    struct kt_lane_record *lanes;
    uint16_t *bit_of_type;
    KT_VECTOR(uint16_t) types; /* by bit: in order of appearance, so that few share one */
    struct kt_tally tally;
};

struct writing {
    struct kt_cache_key key;
    struct kt_cache_file file;
    struct kt_buffer bytes;
    size_t record_size;
};

kt_error *kt_indexer_create(kt_trace *trace, struct kt_source *source, bool is_needed,
                            struct kt_indexer **indexer)
{
    struct kt_indexer *made = *indexer = calloc(1, sizeof(*made));
    KT_NEED(made);
    made->trace = trace;
    made->source = source;
    made->is_needed = is_needed;
    kt_spill_init(&made->chunks, sizeof(struct kt_chunk_record));
    kt_spill_init(&made->names, sizeof(struct kt_name_record));
    made->lanes = calloc(source->lanes.count + 1, sizeof(*made->lanes));
    made->bit_of_type = calloc(source->type_count + 1, sizeof(*made->bit_of_type));
    KT_NEED(made->lanes && made->bit_of_type);
    return kt_tally_init(&made->tally, source);
}

void kt_indexer_free(struct kt_indexer *indexer)
{
    if (!indexer)
        return;
    kt_spill_free(&indexer->chunks);
    kt_spill_free(&indexer->names);
    kt_tally_free(&indexer->tally);
    free(indexer->lanes);
    free(indexer->bit_of_type);
    free(indexer->types.items);
    free(indexer);
}

static kt_error *add_members(struct kt_indexer *indexer, const struct kt_chunk_job *job,
                             struct kt_members *members)
{
    for (size_t i = 0; i < job->type_counts.count; i++) {
        struct kt_count counted = job->type_counts.items[i];
        uint16_t *bit = &indexer->bit_of_type[counted.of];
        if (!*bit) {
            KT_NEED(KT_PUSH(&indexer->types, (uint16_t)counted.of));
            *bit = (uint16_t)indexer->types.count;
        }
        kt_members_add_type(members, *bit - 1U);
        indexer->tally.by_type[counted.of] += (uint64_t)counted.events;
    }
    for (size_t i = 0; i < job->pid_counts.count; i++) {
        struct kt_count counted = job->pid_counts.items[i];
        struct kt_task_tally *task = kt_tally_task(&indexer->tally, counted.of);
        KT_NEED(task);
        task->events += (uint64_t)counted.events;
        kt_members_add_pid(members, counted.of);
    }
    return NULL;
}

static void add_to_streams(struct kt_indexer *indexer, const struct kt_chunk_job *job)
{
    for (size_t i = 0; i < job->runs.count; i++) {
        const struct kt_stream_run *run = &job->runs.items[i];
        if (run->gap)
            kt_stream_tally_add_gap(&indexer->tally.by_stream[run->stream], run->gap);
        kt_stream_tally_add(&indexer->tally.by_stream[run->stream], run->events, run->earliest, run->latest);
    }
}

kt_error *kt_indexer_add_chunk(struct kt_indexer *indexer, const struct kt_chunk_job *job, int64_t floor)
{
    const struct kt_batch *batch = &job->batch;
    uint32_t lane = kt_ref_lane(job->first_ref) - indexer->source->first_lane;
    struct kt_chunk_record record = {.chunk = job->chunk,
                                     .earliest = job->earliest,
                                     .latest = job->latest,
                                     .floor = floor,
                                     .events_before = indexer->lanes[lane].events,
                                     .events = job->events,
                                     .flags = batch->gaps.count ? KT_CHUNK_HAS_GAPS : 0};
    record.flags |= job->may_end_in_entry ? KT_CHUNK_ENDS_IN_ENTRY : 0;
    KT_TRY(add_members(indexer, job, &record.members));
    if (!indexer->is_needed && indexer->tally.tasks.count > TASKS_IN_PASSING)
        return kt_fail(KT_BAD_INPUT, "it has too many tasks to be indexed in passing");
    add_to_streams(indexer, job);
    indexer->lanes[lane].chunks++;
    indexer->lanes[lane].events += record.events;
    kt_shift_chunk_record(&record, kt_wrapping_sub(0, indexer->source->time_offset));
    return kt_spill_add(&indexer->chunks, (int32_t)lane, &record);
}

kt_error *kt_indexer_add_name(struct kt_indexer *indexer, int32_t pid, struct kt_position from,
                              const char *name)
{
    struct kt_name_record record = {
        .from = {kt_shift_time(from.key, kt_wrapping_sub(0, indexer->source->time_offset)),
                 from.ref - kt_ref(indexer->source->first_lane, 0, 0)},
        .pid = pid};
    memcpy(record.name, name, sizeof(record.name));
    struct kt_task_tally *task = kt_tally_task(&indexer->tally, pid);
    KT_NEED(task);
    task->name = name;
    return kt_spill_add(&indexer->names, pid, &record);
}

#define PUT_AS(out, type, value) kt_put(out, &(type){(type)(value)}, sizeof(type))

static void put_root(const struct kt_indexer *indexer, const struct kt_findings *findings,
                     struct kt_buffer *out)
{
    for (size_t i = 0; i < indexer->source->lanes.count; i++) {
        PUT_AS(out, uint32_t, indexer->lanes[i].chunks);
        PUT_AS(out, uint64_t, indexer->lanes[i].events);
        PUT_AS(out, uint64_t, findings->lags[i]);
    }
    PUT_AS(out, uint16_t, indexer->types.count);
    kt_put(out, indexer->types.items, indexer->types.count * sizeof(uint16_t));
    for (size_t i = 0; i < findings->damage.count; i++) {
        PUT_AS(out, uint16_t, findings->damage.items[i].lane);
        kt_put_with_nul(out, findings->damage.items[i].message);
    }
}

static void put_totals(const struct kt_indexer *indexer, struct kt_buffer *out)
{
    const struct kt_source *source = indexer->source;
    const struct kt_tally *tally = &indexer->tally;
    for (size_t i = 0; i < source->type_count; i++)
        if (indexer->bit_of_type[i])
            PUT_AS(out, uint64_t, tally->by_type[i]);
    for (size_t i = 0; i < source->streams.count; i++) {
        struct kt_stream_tally stream = tally->by_stream[i];
        stream.first = stream.events ? kt_wrapping_sub(stream.first, source->time_offset) : 0;
        stream.last = stream.events ? kt_wrapping_sub(stream.last, source->time_offset) : 0;
        kt_put(out, &stream, sizeof(stream));
    }
}

static void put_tasks(const struct kt_indexer *indexer, struct kt_buffer *out)
{
    const struct kt_source *source = indexer->source;
    const struct kt_tally *tally = &indexer->tally;
    for (const struct kt_task_tally *task = tally->tasks.items;
         task && task < tally->tasks.items + tally->tasks.count; task++) {
        const char *name = task->name ? task->name : kt_task_saved_name(&source->task_names, task->pid);
        if (!task->events)
            continue;
        PUT_AS(out, int32_t, task->pid);
        PUT_AS(out, uint64_t, task->events);
        kt_put_with_nul(out, name ? name : "");
    }
}

static kt_error *write_records(void *records, size_t count, void *data)
{
    struct writing *writing = data;
    return kt_cache_append_records(&writing->file, records, writing->record_size, count);
}

static kt_error *write_spill(struct writing *writing, struct kt_spill *spill, uint64_t *offset)
{
    *offset = writing->file.size;
    writing->record_size = spill->record_size;
    return kt_spill_replay(spill, write_records, writing);
}

/* Empties `bytes`. */
static kt_error *write_piece(struct writing *writing, struct kt_cache_piece *piece)
{
    struct kt_span bytes = kt_buffer_since(&writing->bytes, 0);
    KT_NEED(!writing->bytes.failed);
    writing->bytes.size = 0;
    return kt_cache_append(&writing->file, bytes, piece);
}

static kt_error *write_index(struct kt_indexer *indexer, const struct kt_findings *findings,
                             enum kt_index_need need, struct writing *writing)
{
    kt_trace *trace = indexer->trace;
    struct kt_index_places at = {.chunk_count = indexer->chunks.count, .name_count = indexer->names.count};
    KT_TRY(kt_cache_begin(&writing->file, trace->cache_folder, &writing->key, need == KT_INDEX_ANYWHERE));
    KT_TRY(write_spill(writing, &indexer->chunks, &at.chunks));
    KT_TRY(write_spill(writing, &indexer->names, &at.names));
    put_totals(indexer, &writing->bytes);
    KT_TRY(write_piece(writing, &at.totals));
    put_tasks(indexer, &writing->bytes);
    KT_TRY(write_piece(writing, &at.tasks));
    kt_put(&writing->bytes, &at, sizeof(at));
    put_root(indexer, findings, &writing->bytes);
    KT_NEED(!writing->bytes.failed);
    KT_TRY(kt_cache_finish(&writing->file, kt_buffer_since(&writing->bytes, 0)));
    kt_error *error = kt_cache_check_input(&writing->file, &indexer->source->input)
                          ?: kt_cache_publish(&writing->file, trace->cache_folder);
    if (need != KT_INDEX_ANYWHERE)
        return error;
    kt_error_free(error);
    kt_cache_drop_draft(&writing->file);
    return NULL;
}

kt_error *kt_indexer_finish(struct kt_indexer *indexer, const struct kt_findings *findings,
                            enum kt_index_need need)
{
    struct writing writing = {.key = kt_index_key(indexer->source)};
    kt_error *error = write_index(indexer, findings, need, &writing);
    error = error ? kt_error_at(error, "%s", indexer->source->input.name)
                  : kt_index_adopt(indexer->trace, indexer->source, &writing.file,
                                   kt_buffer_since(&writing.bytes, 0));
    kt_cache_close(&writing.file);
    kt_buffer_free(&writing.bytes);
    kt_buffer_free(&writing.key.bytes);
    return error;
}
