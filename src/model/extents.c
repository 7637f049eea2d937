/*
 * The store holds each chunk's copied bytes and then its places. Its end is still in memory, and for most
 * inputs that is all of it. In the cache, chunks that adjoin are one piece, and the root is:
 *
 *     the number of lanes | for each lane, a struct lane_head and its chunks | the summary
 */
#include "model/extents.h"

#include "base/io/file.h"
#include "base/reader.h"
#include "model/survey_cache.h"

#include <fcntl.h>
#include <unistd.h>

/* Reading a shorter piece from its place would cost more than copying it. */
#define LEAST_PLACED 1024
#define WRITE_SIZE (256 * KT_KIB)
#define LARGEST_CACHED_STORE (64 * KT_MIB)

struct place {
    uint64_t offset;
    uint32_t size, file;
    uint64_t copied_before; /* how many of the chunk's copied bytes come first */
};

struct stored_chunk {
    uint64_t at, copied, places, size;
};

struct lane_head {
    uint64_t key, size, chunks;
};

struct lane {
    uint64_t key, size;
    KT_VECTOR(struct stored_chunk) chunks;
    /* The open chunk. */
    struct kt_buffer copies;
    KT_VECTOR(struct place) places;
    uint64_t placed, weight;
};

struct kt_extents {
    struct kt_source *source;
    const struct kt_file *files;
    struct kt_file store;
    struct kt_buffer unwritten; /* what follows in it */
    size_t expected_lanes, chunk_size;
    KT_VECTOR(struct lane) lanes;
};

kt_error *kt_extents_create(struct kt_source *source, const struct kt_file *files, size_t expected_lanes,
                            struct kt_extents **extents)
{
    KT_NEED(*extents = malloc(sizeof(**extents)));
    **extents = (struct kt_extents){.source = source,
                                    .files = files,
                                    .store = {.path = "a temporary file", .fd = -1},
                                    .expected_lanes = expected_lanes};
    return NULL;
}

static void close_lane(struct lane *lane)
{
    kt_buffer_free(&lane->copies);
    free(lane->places.items);
    *lane = (struct lane){.key = lane->key, .size = lane->size, .chunks = lane->chunks};
}

void kt_extents_free(struct kt_extents *extents)
{
    if (!extents)
        return;
    for (size_t i = 0; i < extents->lanes.count; i++) {
        close_lane(&extents->lanes.items[i]);
        free(extents->lanes.items[i].chunks.items);
    }
    if (extents->store.fd >= 0)
        close(extents->store.fd);
    kt_buffer_free(&extents->unwritten);
    free(extents->lanes.items);
    free(extents);
}

kt_error *kt_extents_add_lane(struct kt_extents *extents, uint64_t key, uint32_t *lane)
{
    if (extents->lanes.count >= KT_LANE_LIMIT)
        return kt_fail(KT_BAD_INPUT, "it has more than %d streams", KT_LANE_LIMIT);
    *lane = (uint32_t)extents->lanes.count;
    KT_NEED(KT_PUSH(&extents->lanes, (struct lane){.key = key}));
    extents->chunk_size = kt_chunk_size_for(KT_MAX(extents->lanes.count, extents->expected_lanes));
    return NULL;
}

size_t kt_extents_lane_count(const struct kt_extents *extents)
{
    return extents->lanes.count;
}

uint64_t kt_extents_key(const struct kt_extents *extents, uint32_t lane)
{
    return extents->lanes.items[lane].key;
}

uint64_t kt_extents_lane_size(const struct kt_extents *extents, uint32_t lane)
{
    return extents->lanes.items[lane].size;
}

kt_error *kt_extents_add(struct kt_extents *extents, uint32_t number, const struct kt_file *file,
                         uint64_t offset, struct kt_span bytes)
{
    struct lane *lane = &extents->lanes.items[number];
    struct place *last = lane->places.count ? &lane->places.items[lane->places.count - 1] : NULL;
    uint32_t file_number = file ? (uint32_t)(file - extents->files) : 0;
    if (file && last && last->file == file_number && last->offset + last->size == offset &&
        last->copied_before == lane->copies.size) {
        last->size += (uint32_t)bytes.size;
    } else if (file && bytes.size >= LEAST_PLACED) {
        KT_NEED(KT_PUSH(&lane->places,
                        (struct place){offset, (uint32_t)bytes.size, file_number, lane->copies.size}));
    } else {
        kt_put_span(&lane->copies, bytes);
        KT_NEED(!lane->copies.failed);
        return NULL;
    }
    lane->placed += bytes.size;
    return NULL;
}

void kt_extents_add_weight(struct kt_extents *extents, uint32_t lane, uint64_t weight)
{
    extents->lanes.items[lane].weight += weight;
}

uint64_t kt_extents_fullness(const struct kt_extents *extents, uint32_t number)
{
    const struct lane *lane = &extents->lanes.items[number];
    uint64_t size = lane->copies.size + lane->placed + lane->weight;
    return size < extents->chunk_size ? 0 : size / extents->chunk_size;
}

static kt_error *write_store(struct kt_extents *extents, struct kt_buffer *bytes)
{
    struct kt_file *store = &extents->store;
    if (store->fd < 0)
        KT_TRY(kt_scratch_or_memory_file(&store->fd));
    if (!kt_write_at(store->fd, store->size, bytes->data, bytes->size))
        return kt_fail_errno("%s: cannot write to a temporary file (TMPDIR chooses the folder)",
                             extents->source->input.name);
    store->size += bytes->size;
    bytes->size = 0;
    return NULL;
}

kt_error *kt_extents_end_chunk(struct kt_extents *extents, uint32_t number)
{
    struct lane *lane = &extents->lanes.items[number];
    struct stored_chunk chunk = {extents->store.size + extents->unwritten.size, lane->copies.size,
                                 lane->places.count, lane->copies.size + lane->placed};
    if (!chunk.size)
        return NULL;
    kt_put(&lane->copies, lane->places.items, lane->places.count * sizeof(struct place));
    KT_NEED(!lane->copies.failed && KT_PUSH(&lane->chunks, chunk));
    if (extents->unwritten.size + lane->copies.size > WRITE_SIZE) {
        KT_TRY(write_store(extents, &extents->unwritten));
        KT_TRY(write_store(extents, &lane->copies));
    }
    kt_put_span(&extents->unwritten, kt_buffer_since(&lane->copies, 0));
    KT_NEED(!extents->unwritten.failed);
    lane->size += chunk.size;
    lane->copies.size = lane->places.count = lane->placed = lane->weight = 0;
    if (lane->copies.capacity > 4 * extents->chunk_size)
        close_lane(lane);
    return NULL;
}

kt_error *kt_extents_add_record(struct kt_extents *extents, uint32_t lane, struct kt_span bytes)
{
    if (kt_extents_fullness(extents, lane))
        KT_TRY(kt_extents_end_chunk(extents, lane));
    return kt_extents_add(extents, lane, NULL, 0, bytes);
}

kt_error *kt_extents_flush(struct kt_extents *extents)
{
    for (uint32_t lane = 0; lane < extents->lanes.count; lane++) {
        KT_TRY(kt_extents_end_chunk(extents, lane));
        close_lane(&extents->lanes.items[lane]);
    }
    return NULL;
}

void kt_extents_clear_lane(struct kt_extents *extents, uint32_t lane)
{
    close_lane(&extents->lanes.items[lane]);
    extents->lanes.items[lane].chunks.count = extents->lanes.items[lane].size = 0;
}

static uint64_t stored_size(const struct stored_chunk *chunk)
{
    return chunk->copied + chunk->places * sizeof(struct place);
}

static kt_error *read_stored(const struct kt_extents *extents, const struct stored_chunk *chunk,
                             struct kt_buffer *to)
{
    if (chunk->at < extents->store.size || !extents->unwritten.size)
        return kt_file_read(&extents->store, chunk->at, stored_size(chunk), to);
    size_t size = (size_t)stored_size(chunk);
    char *at = kt_buffer_reserve(to, size);
    KT_NEED(at);
    kt_buffer_commit(to, mempcpy(at, extents->unwritten.data + (chunk->at - extents->store.size), size));
    return NULL;
}

static kt_error *copy_lanes(const struct kt_extents *extents, struct kt_cache_file *file,
                            struct kt_buffer *bytes, struct kt_buffer *root)
{
    kt_put(root, &(uint64_t){extents->lanes.count}, sizeof(uint64_t));
    for (size_t number = 0; number < extents->lanes.count; number++) {
        const struct lane *lane = &extents->lanes.items[number];
        kt_put(root, &(struct lane_head){lane->key, lane->size, lane->chunks.count},
               sizeof(struct lane_head));
        for (size_t i = 0; i < lane->chunks.count; i++) {
            struct stored_chunk chunk = lane->chunks.items[i];
            chunk.at = file->size + bytes->size;
            kt_put(root, &chunk, sizeof(chunk));
            KT_TRY(read_stored(extents, &lane->chunks.items[i], bytes));
            if (bytes->size < WRITE_SIZE && i + 1 < lane->chunks.count)
                continue;
            KT_TRY(kt_cache_append(file, kt_buffer_since(bytes, 0), &(struct kt_cache_piece){0}));
            bytes->size = 0;
        }
    }
    return NULL;
}

kt_error *kt_extents_save(struct kt_extents *extents, const char *magic, struct kt_span summary)
{
    struct kt_cache_file file = {0};
    struct kt_buffer bytes = {0}, root = {0};
    KT_TRY(kt_extents_flush(extents));
    if (extents->store.size > LARGEST_CACHED_STORE || !kt_survey_is_worth_keeping(extents->source))
        return NULL;
    kt_error *error = kt_survey_cache_begin(extents->source, magic, true, &file);
    error = error ? error : copy_lanes(extents, &file, &bytes, &root);
    kt_put_span(&root, summary);
    if (!error && !root.failed)
        kt_survey_cache_publish(extents->source, &file, kt_buffer_since(&root, 0));
    kt_error_free(error);
    kt_cache_close(&file);
    kt_buffer_free(&bytes);
    kt_buffer_free(&root);
    return NULL;
}

static struct kt_span read_lane(struct kt_reader *reader, struct lane_head *head)
{
    head->key = kt_read_number(reader, 8);
    head->size = kt_read_number(reader, 8);
    head->chunks = kt_read_number(reader, 8);
    return kt_read_span(reader, head->chunks * sizeof(struct stored_chunk));
}

/* All are checked now, while the survey can still be made again. */
static bool has_sound_chunks(const struct kt_cache_file *file, struct kt_reader reader)
{
    struct kt_buffer bytes = {0};
    bool is_sound = true;
    for (uint64_t left = kt_read_number(&reader, 8); left && is_sound; left--) {
        struct stored_chunk chunk;
        struct kt_cache_piece piece = {0};
        struct kt_span chunks = read_lane(&reader, &(struct lane_head){0});
        for (is_sound = !reader.overrun; is_sound && chunks.size >= sizeof(chunk);
             chunks = kt_span_from(chunks, sizeof(chunk))) {
            memcpy(&chunk, chunks.data, sizeof(chunk));
            if (chunk.at != piece.offset + piece.size) {
                is_sound = !piece.size || kt_cache_read(file, piece, &bytes);
                piece = (struct kt_cache_piece){chunk.at, 0};
            }
            piece.size += stored_size(&chunk);
        }
        is_sound = is_sound && (!piece.size || kt_cache_read(file, piece, &bytes));
    }
    kt_buffer_free(&bytes);
    return is_sound;
}

static kt_error *parse_lanes(struct kt_extents *extents, struct kt_buffer *root)
{
    struct kt_reader reader = {kt_buffer_since(root, 0), KT_HOST_BIG_ENDIAN, false};
    for (uint64_t left = kt_read_number(&reader, 8); left; left--) {
        struct lane_head head;
        struct kt_span chunks = read_lane(&reader, &head);
        uint32_t number;
        KT_TRY(kt_extents_add_lane(extents, head.key, &number));
        struct lane *lane = &extents->lanes.items[number];
        lane->size = head.size;
        KT_NEED(KT_RESERVE(&lane->chunks, chunks.size / sizeof(struct stored_chunk) + 1));
        lane->chunks.count = chunks.size / sizeof(struct stored_chunk);
        memcpy(lane->chunks.items, chunks.data, chunks.size);
    }
    if ((root->size = reader.rest.size))
        memmove(root->data, reader.rest.data, root->size);
    return NULL;
}

kt_error *kt_extents_load(struct kt_extents *extents, const char *magic, struct kt_buffer *summary,
                          bool *found)
{
    struct kt_cache_file file = {0};
    *found =
        kt_survey_cache_open(extents->source, magic, &file, summary) &&
        has_sound_chunks(&file, (struct kt_reader){kt_buffer_since(summary, 0), KT_HOST_BIG_ENDIAN, false}) &&
        (extents->store.fd = fcntl(file.fd, F_DUPFD_CLOEXEC, 0)) >= 0;
    if (*found)
        extents->store =
            (struct kt_file){.path = "a file in the cache", .size = file.size, .fd = extents->store.fd};
    else
        summary->size = 0;
    kt_cache_close(&file);
    return *found ? parse_lanes(extents, summary) : NULL;
}

bool kt_extents_next_chunk(const struct kt_extents *extents, uint32_t number, struct kt_chunk *chunk)
{
    const struct lane *lane = &extents->lanes.items[number];
    uint64_t next = chunk->size ? chunk->state[0] + 1 : 0;
    if (next >= lane->chunks.count)
        return false;
    *chunk = (struct kt_chunk){chunk->offset + chunk->size, lane->chunks.items[next].size, {next}};
    return true;
}

kt_error *kt_extents_read(const struct kt_extents *extents, uint32_t number, const struct kt_chunk *chunk,
                          struct kt_buffer *spare, struct kt_buffer *to)
{
    const struct lane *lane = &extents->lanes.items[number];
    if (chunk->state[0] >= lane->chunks.count)
        return kt_fail(KT_SYSTEM, "%s: the file changed while it was being read",
                       extents->source->input.name);
    struct stored_chunk stored = lane->chunks.items[chunk->state[0]];
    if (!stored.places)
        return read_stored(extents, &stored, to);
    spare->size = 0;
    KT_TRY(read_stored(extents, &stored, spare));
    KT_NEED(kt_buffer_reserve(to, (size_t)stored.size));
    size_t copied = 0;
    for (size_t i = 0; i < stored.places; i++) {
        struct place place;
        memcpy(&place, spare->data + stored.copied + i * sizeof(place), sizeof(place));
        kt_put(to, spare->data + copied, (size_t)place.copied_before - copied);
        copied = (size_t)place.copied_before;
        KT_TRY(kt_file_read(&extents->files[place.file], place.offset, place.size, to));
    }
    kt_put(to, spare->data + copied, (size_t)stored.copied - copied);
    return NULL;
}

kt_error *kt_extents_visit(const struct kt_extents *extents, uint32_t lane, kt_extents_visitor *visit,
                           void *data)
{
    struct kt_buffer spare = {0}, bytes = {0};
    kt_error *error = NULL;
    for (struct kt_chunk chunk = {0}; !error && kt_extents_next_chunk(extents, lane, &chunk); bytes.size = 0)
        if (!(error = kt_extents_read(extents, lane, &chunk, &spare, &bytes)))
            error = visit(kt_buffer_since(&bytes, 0), data);
    kt_buffer_free(&spare);
    kt_buffer_free(&bytes);
    return error;
}
