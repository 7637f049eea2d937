#include "base/cache/folder.h"
#include "base/checksum.h"
#include "base/io/file.h"
#include "base/reader.h"
#include "engine/index/index_file.h"

#include <fcntl.h>
#include <unistd.h>

#define CHECK_SIZE sizeof(uint32_t)

_Static_assert(sizeof(struct kt_chunk_record) == 288 && sizeof(struct kt_name_record) == 56,
               "no hidden padding");

struct kt_index_identity kt_index_identify(const struct kt_source *source)
{
    const struct stat *file = &source->input.identity;
    struct kt_index_identity identity = {.device = file->st_dev,
                                         .inode = file->st_ino,
                                         .size = source->input.size,
                                         .modified_s = (uint64_t)file->st_mtim.tv_sec,
                                         .modified_ns = (uint64_t)file->st_mtim.tv_nsec,
                                         .changed_s = (uint64_t)file->st_ctim.tv_sec,
                                         .changed_ns = (uint64_t)file->st_ctim.tv_nsec,
                                         .contents = source->input.contents,
                                         .lanes = source->lanes.count,
                                         .streams = source->streams.count,
                                         .types = source->type_count};
    memcpy(identity.magic, KT_INDEX_MAGIC, sizeof(identity.magic));
    return identity;
}

uint32_t kt_index_seed(const struct kt_index_identity *identity)
{
    return kt_checksum(0, identity, sizeof(*identity));
}

uint32_t kt_index_check(uint32_t seed, uint64_t offset, const void *piece, size_t size)
{
    return kt_checksum(seed ^ (uint32_t)(kt_hash64(offset) >> 32), piece, size - CHECK_SIZE);
}

/* Reads `count` pieces of one size, and says whether all are sound. */
static bool read_sound(const struct kt_index *index, uint64_t offset, void *pieces, size_t size, size_t count)
{
    if (size < CHECK_SIZE || !kt_read_exactly(index->fd, offset, pieces, size * count))
        return false;
    for (size_t at = 0; at < size * count; at += size) {
        const char *piece = (const char *)pieces + at;
        if (kt_load32(piece + size - CHECK_SIZE, KT_HOST_BIG_ENDIAN) !=
            kt_index_check(index->seed, offset + at, piece, size))
            return false;
    }
    return true;
}

/* A new build gives the same bytes in the same places, so readers go on as if nothing had happened. */
static kt_error *read_pieces(struct kt_index *index, uint64_t offset, void *pieces, size_t size, size_t count)
{
    if (read_sound(index, offset, pieces, size, count))
        return NULL;
    kt_error *error = NULL;
    pthread_mutex_lock(&index->trace->build_lock);
    if (!read_sound(index, offset, pieces, size, count))
        error = kt_index_build(index->trace, index->source, false);
    pthread_mutex_unlock(&index->trace->build_lock);
    if (!error && !read_sound(index, offset, pieces, size, count))
        error = kt_fail(KT_SYSTEM, "%s: its index cannot be read, even when built again",
                        index->source->input.name);
    return error;
}

static kt_error *unreadable(const struct kt_index *index)
{
    return kt_fail(KT_SYSTEM, "%s: its index cannot be read", index->source->input.name);
}

static kt_error *parse_head(struct kt_index *index, struct kt_span head, uint64_t chunk_count)
{
    struct kt_reader reader = {head, KT_HOST_BIG_ENDIAN, false};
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
    while (reader.rest.size > CHECK_SIZE && !reader.overrun) {
        uint64_t lane = kt_read_number(&reader, 2);
        if (lane >= source->lanes.count)
            return unreadable(index);
        KT_TRY(kt_findings_add_damage(&index->findings, (uint32_t)lane, kt_read_text(&reader)));
    }
    return !reader.overrun && chunks == chunk_count ? NULL : unreadable(index);
}

static kt_error *job(struct kt_index *index)
{
    struct kt_index_identity identity = kt_index_identify(index->source);
    struct kt_index_header header;
    struct stat file;
    index->seed = kt_index_seed(&identity);
    if (fstat(index->fd, &file) != 0 || !read_sound(index, 0, &header, sizeof(header), 1) ||
        memcmp(&header.identity, &identity, sizeof(identity)) != 0)
        return unreadable(index);
    index->size = (uint64_t)file.st_size;
    if ((header.head_size | header.chunk_count | header.name_count | header.totals_size) / 2 > index->size)
        return unreadable(index);
    index->chunks_at = sizeof(header) + header.head_size;
    index->names_at = index->chunks_at + header.chunk_count * sizeof(struct kt_chunk_record);
    index->name_count = header.name_count;
    index->totals_at = index->names_at + header.name_count * sizeof(struct kt_name_record);
    index->totals_size = header.totals_size;
    if (index->totals_at + index->totals_size != index->size)
        return unreadable(index);
    char *head = malloc((size_t)header.head_size + 1);
    KT_NEED(head);
    kt_error *error =
        read_sound(index, sizeof(header), head, (size_t)header.head_size, 1)
            ? parse_head(index, (struct kt_span){head, (size_t)header.head_size}, header.chunk_count)
            : unreadable(index);
    free(head);
    return error;
}

static kt_error *prepare(struct kt_index *index)
{
    const struct kt_source *source = index->source;
    KT_TRY(kt_findings_init(&index->findings, source));
    index->lanes = KT_NEW(&index->findings.arena, struct kt_lane_record, source->lanes.count);
    index->bit_of_type = KT_NEW(&index->findings.arena, uint16_t, source->type_count);
    KT_NEED(index->lanes && index->bit_of_type);
    return job(index);
}

kt_error *kt_index_adopt(kt_trace *trace, struct kt_source *source, int fd)
{
    struct kt_index *index = calloc(1, sizeof(*index)), *present = NULL;
    if (!index) {
        close(fd);
        return kt_no_memory();
    }
    *index = (struct kt_index){.trace = trace, .source = source, .fd = fd};
    kt_error *error = prepare(index);
    if (!error && atomic_compare_exchange_strong(&trace->indexes[source->index], &present, index))
        return NULL;
    if (!error && present->size != index->size)
        error = kt_fail(KT_SYSTEM, "%s: the file changed while it was being read", source->input.name);
    else if (!error && dup3(fd, present->fd, O_CLOEXEC) < 0)
        error = kt_fail_errno("%s: cannot replace its index", source->input.name);
    kt_index_free(index);
    return error;
}

void kt_index_find(kt_trace *trace, struct kt_source *source)
{
    char *path = kt_cache_path(trace->cache_folder, &source->input);
    int fd = path ? open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK) : -1;
    free(path);
    if (fd < 0)
        return;
    /* Its time of change tells the cache when it was last of use. */
    futimens(fd, NULL);
    kt_error_free(kt_index_adopt(trace, source, fd));
}

void kt_index_free(struct kt_index *index)
{
    if (!index)
        return;
    close(index->fd);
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
    uint64_t offset = index->chunks_at + (index->lanes[lane].first_chunk + first) * sizeof(*records);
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
    KT_TRY(read_pieces(index, index->names_at + number * sizeof(*record), record, sizeof(*record), 1));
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
    while (reader.rest.size > CHECK_SIZE && !reader.overrun) {
        struct kt_task_tally *task = kt_tally_task(tally, (int32_t)kt_read_number(&reader, 4));
        KT_NEED(task);
        task->events = kt_read_number(&reader, 8);
        struct kt_span name = kt_read_text(&reader);
        KT_NEED(!name.size || (task->name = kt_task_name_intern(&source->task_names, name)));
    }
    return NULL;
}

kt_error *kt_index_totals(struct kt_index *index, struct kt_tally *tally)
{
    size_t size = (size_t)index->totals_size;
    char *totals = malloc(size + 1);
    KT_NEED(totals);
    kt_error *error = read_pieces(index, index->totals_at, totals, size, 1);
    if (!error)
        error = parse_totals(index, (struct kt_span){totals, size}, tally);
    free(totals);
    return error;
}
