#include "engine/index/indexer.h"

#include "base/cache/folder.h"
#include "base/io/file.h"
#include "base/io/spill.h"
#include "base/now.h"
#include "base/writer.h"
#include "engine/index/index_file.h"

#include <time.h>
#include <unistd.h>

struct kt_indexer {
    kt_trace *trace;
    struct kt_source *source;
    struct kt_spill chunks, names;
    struct kt_lane_record *lanes;
    uint16_t *bit_of_type;
    KT_VECTOR(uint16_t) types; /* by bit: in order of appearance, so that few share one */
    struct kt_tally tally;
};

struct writing {
    int fd;
    uint32_t seed;
    uint64_t offset;
    size_t record_size;
};

kt_error *kt_indexer_create(kt_trace *trace, struct kt_source *source, struct kt_indexer **indexer)
{
    struct kt_indexer *made = *indexer = calloc(1, sizeof(*made));
    KT_NEED(made);
    made->trace = trace;
    made->source = source;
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

static void put_head(const struct kt_indexer *indexer, const struct kt_findings *findings,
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
    PUT_AS(out, uint32_t, 0);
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
    for (const struct kt_task_tally *task = tally->tasks.items;
         task && task < tally->tasks.items + tally->tasks.count; task++) {
        const char *name = task->name ? task->name : kt_task_saved_name(&source->task_names, task->pid);
        if (!task->events)
            continue;
        PUT_AS(out, int32_t, task->pid);
        PUT_AS(out, uint64_t, task->events);
        kt_put_with_nul(out, name ? name : "");
    }
    PUT_AS(out, uint32_t, 0);
}

static kt_error *write_records(void *records, size_t count, void *data)
{
    struct writing *writing = data;
    size_t size = writing->record_size;
    for (size_t at = 0; at < count * size; at += size) {
        char *record = (char *)records + at;
        uint32_t check = kt_index_check(writing->seed, writing->offset + at, record, size);
        memcpy(record + size - sizeof(check), &check, sizeof(check));
    }
    if (!kt_write_at(writing->fd, writing->offset, records, count * size))
        return kt_fail_errno("cannot write the index");
    writing->offset += count * size;
    return NULL;
}

static kt_error *write_piece(struct writing *writing, void *piece, size_t size)
{
    writing->record_size = size;
    return write_records(piece, 1, writing);
}

static kt_error *write_spill(struct writing *writing, struct kt_spill *spill)
{
    writing->record_size = spill->record_size;
    return kt_spill_replay(spill, write_records, writing);
}

static kt_error *write_index(struct kt_indexer *indexer, struct kt_buffer *head, struct kt_buffer *totals,
                             int fd)
{
    struct kt_index_header header = {.identity = kt_index_identify(indexer->source),
                                     .head_size = head->size,
                                     .chunk_count = indexer->chunks.count,
                                     .name_count = indexer->names.count,
                                     .totals_size = totals->size};
    struct writing writing = {.fd = fd, .seed = kt_index_seed(&header.identity)};
    KT_NEED(!head->failed && !totals->failed);
    KT_TRY(write_piece(&writing, &header, sizeof(header)));
    KT_TRY(write_piece(&writing, head->data, head->size));
    KT_TRY(write_spill(&writing, &indexer->chunks));
    KT_TRY(write_spill(&writing, &indexer->names));
    return write_piece(&writing, totals->data, totals->size);
}

/* A second change within the same tick would not show in the file's times, so let that tick pass first. */
static void outwait_file_clock(const struct kt_input *input)
{
    long wait = (long)kt_time_to_settle(&input->identity);
    if (wait)
        nanosleep(&(struct timespec){.tv_nsec = wait}, NULL);
}

/* There is no fsync: what a crash leaves half written fails its checks. */
static kt_error *write_to_cache(struct kt_indexer *indexer, struct kt_buffer *head, struct kt_buffer *totals,
                                const char *path, int *fd)
{
    const struct kt_input *input = &indexer->source->input;
    if (!input->has_identity || !indexer->trace->cache_folder)
        return kt_fail(KT_BAD_USAGE, "its index cannot be kept, as %s",
                       input->has_identity ? "there is no cache folder" : "it is not a file");
    KT_NEED(path);
    outwait_file_clock(input);
    if (!kt_input_unchanged(input))
        return kt_fail(KT_SYSTEM, "the file changed while it was being read");
    struct kt_atomic_file file;
    KT_TRY(kt_atomic_file_begin(path, &file));
    *fd = file.fd;
    kt_error *error = write_index(indexer, head, totals, file.fd);
    kt_error *publishing = kt_atomic_file_end(&file, error ? NULL : path);
    kt_cache_trim(indexer->trace->cache_folder);
    return error ? error : publishing;
}

static void close_if_open(int *fd)
{
    if (*fd >= 0)
        close(*fd);
    *fd = -1;
}

kt_error *kt_indexer_finish(struct kt_indexer *indexer, const struct kt_findings *findings,
                            enum kt_index_need need)
{
    struct kt_buffer head = {0}, totals = {0};
    put_head(indexer, findings, &head);
    put_totals(indexer, &totals);
    int fd = -1;
    char *path = kt_cache_path(indexer->trace->cache_folder, &indexer->source->input);
    kt_error *error = write_to_cache(indexer, &head, &totals, path, &fd);
    if (error && need == KT_INDEX_ANYWHERE) {
        kt_error_free(error);
        close_if_open(&fd);
        if (!(error = kt_scratch_or_memory_file(&fd)))
            error = write_index(indexer, &head, &totals, fd);
    }
    free(path);
    kt_buffer_free(&head);
    kt_buffer_free(&totals);
    if (!error)
        return kt_index_adopt(indexer->trace, indexer->source, fd);
    close_if_open(&fd);
    return kt_error_at(error, "%s", indexer->source->input.name);
}
