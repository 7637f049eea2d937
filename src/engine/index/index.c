#include "base/reader.h"
#include "engine/index/index_file.h"

#include <fcntl.h>
#include <unistd.h>

_Static_assert(sizeof(struct kt_chunk_record) == 288 && sizeof(struct kt_name_record) == 56,
               "no hidden padding");

struct kt_cache_key kt_index_key(const struct kt_source *source)
{
    const uint64_t shape[] = {source->lanes.count, source->streams.count, source->type_count};
    /* All that is read from an index is checked, so one that was made under sudo serves too. */
    struct kt_cache_key key = {.takes_any_owner = true};
    kt_cache_key_add(&key, KT_INDEX_MAGIC, sizeof(KT_INDEX_MAGIC));
    kt_cache_key_add_input(&key, &source->input);
    kt_put(&key.bytes, shape, sizeof(shape));
    return key;
}

/* A new build gives the same bytes in the same places, so readers go on as if nothing had happened. */
static kt_error *read_pieces(struct kt_index *index, uint64_t offset, void *pieces, size_t size, size_t count)
{
    if (kt_cache_read_records(&index->file, offset, pieces, size, count))
        return NULL;
    kt_error *error = NULL;
    pthread_mutex_lock(&index->trace->build_lock);
    if (!kt_cache_read_records(&index->file, offset, pieces, size, count))
        error = kt_index_build(index->trace, index->source, false);
    pthread_mutex_unlock(&index->trace->build_lock);
    if (!error && !kt_cache_read_records(&index->file, offset, pieces, size, count))
        error = kt_fail(KT_SYSTEM, "%s: its index cannot be read, even when built again",
                        index->source->input.name);
    return error;
}

static kt_error *unreadable(const struct kt_index *index)
{
    return kt_fail(KT_SYSTEM, "%s: its index cannot be read", index->source->input.name);
}

static kt_error *parse_root(struct kt_index *index, struct kt_span root)
{
    struct kt_reader reader = {root, KT_HOST_BIG_ENDIAN, false};
    struct kt_index_places *at = &index->at;
    struct kt_span places = kt_read_span(&reader, sizeof(*at));
    memcpy(at, places.data, places.size);
    if ((at->chunk_count | at->name_count | at->totals.size | at->tasks.size) / 2 > index->file.size)
        return unreadable(index);
    const struct kt_source *source = index->source;
    uint64_t chunks = 0;
    for (size_t i = 0; i < source->lanes.count; i++) {
        index->lanes[i].first_chunk = chunks;
        index->lanes[i].chunks = kt_read_number(&reader, 4);
        index->lanes[i].events = kt_read_number(&reader, 8);
        index->findings.lags[i] = kt_read_number(&reader, 8);
        chunks += index->lanes[i].chunks;
    }
    for (uint64_t bit = 0, count = kt_read_number(&reader, 2); bit < count; bit++) {
        uint64_t type = kt_read_number(&reader, 2);
        if (type >= source->type_count)
            return unreadable(index);
        index->bit_of_type[type] = (uint16_t)(bit + 1);
    }
    while (reader.rest.size && !reader.overrun) {
        uint64_t lane = kt_read_number(&reader, 2);
        if (lane >= source->lanes.count)
            return unreadable(index);
        KT_TRY(kt_findings_add_damage(&index->findings, (uint32_t)lane, kt_read_text(&reader)));
    }
    return !reader.overrun && chunks == at->chunk_count ? NULL : unreadable(index);
}

static kt_error *prepare(struct kt_index *index, struct kt_span root)
{
    const struct kt_source *source = index->source;
    KT_TRY(kt_findings_init(&index->findings, source));
    index->lanes = KT_NEW(&index->findings.arena, struct kt_lane_record, source->lanes.count);
    index->bit_of_type = KT_NEW(&index->findings.arena, uint16_t, source->type_count);
    KT_NEED(index->lanes && index->bit_of_type);
    return parse_root(index, root);
}

kt_error *kt_index_adopt(kt_trace *trace, struct kt_source *source, struct kt_cache_file *file,
                         struct kt_span root)
{
    struct kt_index *index = calloc(1, sizeof(*index)), *present = NULL;
    KT_NEED(index);
    *index = (struct kt_index){.trace = trace, .source = source, .file = *file};
    *file = (struct kt_cache_file){0};
    kt_error *error = prepare(index, root);
    if (!error && atomic_compare_exchange_strong(&trace->indexes[source->index], &present, index))
        return NULL;
    if (!error && present->file.size != index->file.size)
        error = kt_fail(KT_SYSTEM, "%s: the file changed while it was being read", source->input.name);
    else if (!error && dup3(index->file.fd, present->file.fd, O_CLOEXEC) < 0)
        error = kt_fail_errno("%s: cannot replace its index", source->input.name);
    kt_index_free(index);
    return error;
}

void kt_index_find(kt_trace *trace, struct kt_source *source)
{
    struct kt_cache_key key = kt_index_key(source);
    struct kt_cache_file file = {0};
    struct kt_buffer root = {0};
    if (kt_cache_open(&file, trace->cache_folder, &key, &root))
        kt_error_free(kt_index_adopt(trace, source, &file, kt_buffer_since(&root, 0)));
    kt_cache_close(&file);
    kt_buffer_free(&root);
    kt_buffer_free(&key.bytes);
}

void kt_index_free(struct kt_index *index)
{
    if (!index)
        return;
    kt_cache_close(&index->file);
    kt_findings_free(&index->findings);
    free(index);
}

kt_error *kt_index_require(kt_trace *trace)
{
    kt_error *error = NULL;
    for (size_t i = 0; !error && i < trace->source_count; i++) {
        if (kt_index_of(trace, &trace->sources[i]))
            continue;
        pthread_mutex_lock(&trace->build_lock);
        if (!kt_index_of(trace, &trace->sources[i]))
            error = kt_index_build(trace, &trace->sources[i], false);
        pthread_mutex_unlock(&trace->build_lock);
    }
    return error;
}

uint64_t kt_index_event_count(const struct kt_index *index)
{
    uint64_t count = 0;
    for (size_t lane = 0; lane < index->source->lanes.count; lane++)
        count += index->lanes[lane].events;
    return count;
}

kt_error *kt_index_chunks(struct kt_index *index, uint32_t lane, uint64_t first, size_t count,
                          struct kt_chunk_record *records)
{
    uint64_t offset = index->at.chunks + (index->lanes[lane].first_chunk + first) * sizeof(*records);
    KT_TRY(read_pieces(index, offset, records, sizeof(*records), count));
    for (size_t i = 0; i < count; i++)
        kt_shift_chunk_record(&records[i], index->source->time_offset);
    return NULL;
}

kt_error *kt_index_search(struct kt_index *index, uint32_t lane, struct kt_position position, uint64_t *chunk)
{
    *chunk = 0;
    for (uint64_t end = index->lanes[lane].chunks; *chunk < end;) {
        uint64_t middle = *chunk + (end - *chunk) / 2;
        struct kt_chunk_record record;
        KT_TRY(kt_index_chunks(index, lane, middle, 1, &record));
        uint64_t last = kt_ref(index->source->first_lane + lane, (uint32_t)middle, KT_LAST_ORDINAL);
        if (kt_position_before((struct kt_position){kt_chunk_ceiling(&record), last}, position))
            *chunk = middle + 1;
        else
            end = middle;
    }
    return NULL;
}

kt_error *kt_index_name(struct kt_index *index, uint64_t number, struct kt_name_record *record)
{
    KT_TRY(read_pieces(index, index->at.names + number * sizeof(*record), record, sizeof(*record), 1));
    record->from.key = kt_shift_time(record->from.key, index->source->time_offset);
    record->from.ref += kt_ref(index->source->first_lane, 0, 0);
    return NULL;
}

static kt_error *parse_totals(struct kt_index *index, struct kt_span totals, struct kt_tally *tally)
{
    struct kt_source *source = index->source;
    struct kt_reader reader = {totals, KT_HOST_BIG_ENDIAN, false};
    for (size_t i = 0; i < source->type_count; i++)
        tally->by_type[i] = index->bit_of_type[i] ? kt_read_number(&reader, 8) : 0;
    for (size_t i = 0; i < source->streams.count; i++) {
        struct kt_stream_tally *stream = &tally->by_stream[i];
        struct kt_span bytes = kt_read_span(&reader, sizeof(*stream));
        memcpy(stream, bytes.data, bytes.size);
        stream->first = kt_shift_time(stream->first, source->time_offset);
        stream->last = kt_shift_time(stream->last, source->time_offset);
    }
    return NULL;
}

static kt_error *parse_tasks(struct kt_index *index, struct kt_span tasks, struct kt_tally *tally)
{
    struct kt_source *source = index->source;
    struct kt_reader reader = {tasks, KT_HOST_BIG_ENDIAN, false};
    while (reader.rest.size && !reader.overrun) {
        struct kt_task_tally *task = kt_tally_task(tally, (int32_t)kt_read_number(&reader, 4));
        KT_NEED(task);
        task->events = kt_read_number(&reader, 8);
        struct kt_span name = kt_read_text(&reader);
        KT_NEED(!name.size || (task->name = kt_task_name_intern(&source->task_names, name)));
    }
    return NULL;
}

static kt_error *read_totals(struct kt_index *index, struct kt_cache_piece piece, struct kt_tally *tally,
                             kt_error *(*parse)(struct kt_index *, struct kt_span, struct kt_tally *))
{
    size_t size = (size_t)piece.size;
    char *bytes = malloc(size + KT_CACHE_CHECK_SIZE);
    KT_NEED(bytes);
    kt_error *error = read_pieces(index, piece.offset, bytes, size + KT_CACHE_CHECK_SIZE, 1)
                          ?: parse(index, (struct kt_span){bytes, size}, tally);
    free(bytes);
    return error;
}

kt_error *kt_index_totals(struct kt_index *index, struct kt_tally *tally)
{
    KT_TRY(read_totals(index, index->at.totals, tally, parse_totals));
    return tally->skips_tasks ? NULL : read_totals(index, index->at.tasks, tally, parse_tasks);
}
