/*
 * The store holds each chunk's copied bytes and then its places. In the cache it is followed by:
 *
 *     for each lane, a struct lane_head and its chunks | the summary | trailer
 */
#include "model/extents.h"

#include "base/checksum.h"
#include "base/io/file.h"
#include "base/now.h"
#include "base/reader.h"

#include <stdio.h>
#include <unistd.h>

/* Reading a shorter piece from its place would cost more than copying it. */
#define LEAST_PLACED 1024
/* A smaller input is surveyed as quickly as its cache is checked. */
#define LEAST_CACHED_INPUT KT_MIB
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
    size_t expected_lanes, chunk_size;
    KT_VECTOR(struct lane) lanes;
};

struct trailer {
    char magic[24];
    uint64_t identity, store_size, lanes;
    uint32_t unused, check; /* of all that is before the trailer */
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

kt_error *kt_extents_end_chunk(struct kt_extents *extents, uint32_t number)
{
    struct lane *lane = &extents->lanes.items[number];
    struct kt_file *store = &extents->store;
    struct stored_chunk chunk = {store->size, lane->copies.size, lane->places.count,
                                 lane->copies.size + lane->placed};
    if (!chunk.size)
        return NULL;
    kt_put(&lane->copies, lane->places.items, lane->places.count * sizeof(struct place));
    KT_NEED(!lane->copies.failed && KT_PUSH(&lane->chunks, chunk));
    if (store->fd < 0)
        KT_TRY(kt_scratch_or_memory_file(&store->fd));
    if (!kt_write_at(store->fd, store->size, lane->copies.data, lane->copies.size))
        return kt_fail_errno("%s: cannot write to a temporary file (TMPDIR chooses the folder)",
                             extents->source->input.name);
    store->size += lane->copies.size;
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

static struct trailer trailer_for(const struct kt_extents *extents, const char *magic)
{
    const struct kt_input *input = &extents->source->input;
    struct trailer trailer = {
        .identity = kt_identity_hash(input->size + kt_file_set_fingerprint(&input->files), &input->identity)};
    snprintf(trailer.magic, sizeof(trailer.magic), "%s", magic);
    return trailer;
}

static bool is_worth_caching(const struct kt_extents *extents)
{
    const struct kt_input *input = &extents->source->input;
    uint64_t size = input->size;
    bool has_settled = !kt_time_to_settle(&input->identity);
    for (size_t i = 0; i < input->files.files.count; i++) {
        size += input->files.files.items[i]->size;
        has_settled &= !kt_time_to_settle(&input->files.files.items[i]->identity);
    }
    return extents->source->survey_cache_path && size >= LEAST_CACHED_INPUT && has_settled &&
           extents->store.size <= LARGEST_CACHED_STORE && kt_input_unchanged(input);
}

/* Adds the file's first `size` bytes to `*check`, and copies them to `fd` unless that is -1. */
static bool check_and_copy(const struct kt_file *file, uint64_t size, int fd, uint32_t *check)
{
    struct kt_buffer piece = {0};
    bool is_sound = true;
    for (uint64_t at = 0; is_sound && at < size; at += piece.size) {
        piece.size = 0;
        kt_error *error = kt_file_read(file, at, KT_MIN(size - at, KT_MIB / 4), &piece);
        kt_error_free(error);
        is_sound = !error && (fd < 0 || kt_write_at(fd, at, piece.data, piece.size));
        *check = kt_checksum(*check, piece.data, piece.size);
    }
    kt_buffer_free(&piece);
    return is_sound;
}

kt_error *kt_extents_save(struct kt_extents *extents, const char *magic, struct kt_span summary)
{
    const char *path = extents->source->survey_cache_path;
    struct kt_atomic_file file = {0};
    KT_TRY(kt_extents_flush(extents));
    if (is_worth_caching(extents))
        kt_error_free(kt_atomic_file_begin(path, &file));
    if (!file.draft)
        return NULL;
    struct kt_buffer tail = {0};
    for (const struct lane *lane = extents->lanes.items; lane < extents->lanes.items + extents->lanes.count;
         lane++) {
        kt_put(&tail, &(struct lane_head){lane->key, lane->size, lane->chunks.count},
               sizeof(struct lane_head));
        kt_put(&tail, lane->chunks.items, lane->chunks.count * sizeof(struct stored_chunk));
    }
    kt_put_span(&tail, summary);
    struct trailer trailer = trailer_for(extents, magic);
    trailer.store_size = extents->store.size;
    trailer.lanes = extents->lanes.count;
    trailer.check = (uint32_t)kt_hash_more(trailer.store_size, trailer.lanes);
    bool is_whole = check_and_copy(&extents->store, extents->store.size, file.fd, &trailer.check);
    trailer.check = kt_checksum(trailer.check, tail.data, tail.size);
    kt_put(&tail, &trailer, sizeof(trailer));
    is_whole = is_whole && !tail.failed && kt_write_at(file.fd, extents->store.size, tail.data, tail.size);
    kt_buffer_free(&tail);
    kt_error_free(kt_atomic_file_end(&file, is_whole ? path : NULL));
    close(file.fd);
    return NULL;
}

static bool is_sound(const struct kt_extents *extents, const char *magic, const struct kt_file *file,
                     struct trailer *trailer)
{
    struct trailer wanted = trailer_for(extents, magic);
    uint64_t end = file->size - sizeof(*trailer);
    if (file->size < sizeof(*trailer) || !kt_read_exactly(file->fd, end, trailer, sizeof(*trailer)))
        return false;
    uint32_t check = (uint32_t)kt_hash_more(trailer->store_size, trailer->lanes);
    return memcmp(trailer->magic, wanted.magic, sizeof(wanted.magic)) == 0 &&
           trailer->identity == wanted.identity && trailer->store_size <= end &&
           check_and_copy(file, end, -1, &check) && check == trailer->check;
}

static kt_error *parse_lanes(struct kt_extents *extents, uint64_t count, struct kt_buffer *tail)
{
    struct kt_reader reader = {kt_buffer_since(tail, 0), KT_HOST_BIG_ENDIAN, false};
    for (uint32_t number; count; count--) {
        KT_TRY(kt_extents_add_lane(extents, kt_read_number(&reader, 8), &number));
        struct lane *lane = &extents->lanes.items[number];
        lane->size = kt_read_number(&reader, 8);
        struct kt_span chunks =
            kt_read_span(&reader, kt_read_number(&reader, 8) * sizeof(struct stored_chunk));
        KT_NEED(KT_RESERVE(&lane->chunks, chunks.size / sizeof(struct stored_chunk) + 1));
        lane->chunks.count = chunks.size / sizeof(struct stored_chunk);
        memcpy(lane->chunks.items, chunks.data, chunks.size);
    }
    if ((tail->size = reader.rest.size))
        memmove(tail->data, reader.rest.data, tail->size);
    return NULL;
}

kt_error *kt_extents_load(struct kt_extents *extents, const char *magic, struct kt_buffer *summary,
                          bool *found)
{
    const char *path = extents->source->survey_cache_path;
    struct kt_file file = {.path = "a file in the cache", .fd = path ? kt_open_own(path) : -1};
    struct trailer trailer;
    *found = false;
    if (file.fd < 0)
        return NULL;
    file.size = fstat(file.fd, &file.identity) == 0 ? (uint64_t)file.identity.st_size : 0;
    if (!(*found = is_sound(extents, magic, &file, &trailer))) {
        close(file.fd);
        return NULL;
    }
    /* Its time of change tells the cache when it was last of use. */
    futimens(file.fd, NULL);
    extents->store = file;
    KT_TRY(
        kt_file_read(&file, trailer.store_size, file.size - sizeof(trailer) - trailer.store_size, summary));
    return parse_lanes(extents, trailer.lanes, summary);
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
        return kt_file_read(&extents->store, stored.at, stored.copied, to);
    spare->size = 0;
    KT_TRY(kt_file_read(&extents->store, stored.at, stored.copied + stored.places * sizeof(struct place),
                        spare));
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
