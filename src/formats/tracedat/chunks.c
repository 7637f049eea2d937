/* A CPU's data as chunks: runs of pages, or of compressed blocks of pages. */
#include "formats/tracedat/container.h"

#include <stdio.h>

#define BLOCK_LIMIT (128 * KT_MIB)
/* A scan holds a block of each CPU. */
#define ALL_BLOCKS_LIMIT (256 * KT_MIB)
#define USUAL_PAGES_IN_BLOCK 10
#define MAGIC_SIZE 4
#define READ_STEP (64 * KT_KIB)
#define SEARCH_STEP (16 * KT_KIB)

/* In a chunk's first word of state. */
enum chunk_kind {
    BEFORE_FIRST,
    PAGES,
    BLOCKS,
    SUSPECT, /* from a block that does not lead to the next, up to where the next was found */
    MISSING, /* what lay past the end of the file */
};

static size_t block_limit(const struct kt_tracedat *dat, uint32_t page_size)
{
    size_t share = ALL_BLOCKS_LIMIT / KT_MAX(dat->lanes_in_all, 1);
    size_t usual = KT_MAX(KT_MIB, USUAL_PAGES_IN_BLOCK * (size_t)page_size);
    return KT_MIN(BLOCK_LIMIT, KT_MAX(share, usual));
}

static struct kt_dat_block parse_block_header(const struct kt_tracedat *dat, struct kt_span bytes,
                                              uint64_t room, uint32_t unit)
{
    struct kt_reader reader = kt_dat_reader(dat, bytes);
    struct kt_dat_block block = {.packed = (uint32_t)kt_read_number(&reader, 4)};
    block.unpacked = (uint32_t)kt_read_number(&reader, 4);
    block.is_too_large = block.unpacked % unit == 0 && block.unpacked > block_limit(dat, unit);
    if (block.is_too_large || block.unpacked % unit)
        block.unpacked = 0;
    /* zlib has too many ways to start for one to be required. */
    bool starts_well = reader.rest.size >= 2 &&
                       (dat->packing == KT_PACKING_ZLIB
                            ? (reader.rest.data[0] & 15) == 8 && kt_load16(reader.rest.data, true) % 31 == 0
                            : kt_packing_of(reader.rest) == dat->packing);
    block.is_sound = starts_well && block.unpacked && block.packed &&
                     block.packed <= 2 * block.unpacked + KT_KIB &&
                     KT_BLOCK_HEADER_SIZE + (uint64_t)block.packed <= room;
    return block;
}

/* If the file has shrunk, the blocks seem to end there, and decoding them tells why. */
static kt_error *peek_at_blocks(const struct kt_tracedat *dat, uint64_t offset, char *to, size_t size,
                                struct kt_reader *reader)
{
    kt_error *error = kt_dat_peek(dat, offset, to, size, reader);
    if (!kt_is_shrinkage(error))
        return error;
    kt_error_free(error);
    return NULL;
}

kt_error *kt_dat_read_block_header(const struct kt_tracedat *dat, uint64_t offset, uint64_t end,
                                   uint32_t unit, struct kt_dat_block *block)
{
    char bytes[KT_BLOCK_HEADER_SIZE + MAGIC_SIZE];
    struct kt_reader reader;
    KT_TRY(peek_at_blocks(dat, offset, bytes, sizeof(bytes), &reader));
    *block = parse_block_header(dat, reader.rest, end - KT_MIN(offset, end), unit);
    return NULL;
}

/* Where a lane's data ends by its description, as far as the file goes. */
static uint64_t lane_end(const struct kt_tracedat *dat, const struct kt_dat_lane *lane)
{
    uint64_t file_size = dat->source->input.size;
    return lane->data.offset > file_size
               ? lane->data.offset
               : lane->data.offset + KT_MIN(lane->data.size, file_size - lane->data.offset);
}

/* Before version 3.2, trace-cmd left the count of blocks out of the size. */
static uint64_t blocks_end(const struct kt_tracedat *dat, const struct kt_dat_lane *lane)
{
    return KT_MIN(lane_end(dat, lane) + KT_BLOCK_COUNT_SIZE, dat->source->input.size);
}

static kt_error *search_block(const struct kt_tracedat *dat, const struct kt_dat_lane *lane, uint64_t *offset)
{
    char bytes[SEARCH_STEP + KT_BLOCK_HEADER_SIZE + MAGIC_SIZE];
    for (uint64_t end = blocks_end(dat, lane); *offset < end;) {
        struct kt_reader reader;
        KT_TRY(peek_at_blocks(dat, *offset, bytes, sizeof(bytes), &reader));
        *offset = reader.rest.size ? *offset : end;
        for (size_t at = 0; at < SEARCH_STEP && *offset < end; at++, ++*offset)
            if (parse_block_header(dat, kt_span_from(reader.rest, at), end - *offset, lane->page_size)
                    .is_sound)
                return NULL;
    }
    return NULL;
}

static kt_error *next_blocks(const struct kt_tracedat *dat, const struct kt_dat_lane *lane,
                             struct kt_chunk *chunk)
{
    uint64_t at = chunk->offset, end = blocks_end(dat, lane);
    struct kt_dat_block block;
    KT_TRY(kt_dat_read_block_header(dat, at, end, lane->page_size, &block));
    /* A block is trusted once it is seen to lead to another, or to the end. */
    for (size_t unpacked = 0;
         block.is_sound && (!unpacked || unpacked + block.unpacked <= dat->chunk_size);) {
        uint64_t next = at + KT_BLOCK_HEADER_SIZE + block.packed;
        unpacked += block.unpacked;
        KT_TRY(kt_dat_read_block_header(dat, next, end, lane->page_size, &block));
        bool is_last = next >= lane_end(dat, lane);
        if (block.is_sound || is_last)
            at = next;
        block.is_sound &= !is_last;
    }
    chunk->state[0] = at > chunk->offset ? BLOCKS : SUSPECT;
    if (at == chunk->offset) {
        at++;
        KT_TRY(search_block(dat, lane, &at));
    }
    chunk->size = at - chunk->offset;
    return NULL;
}

kt_error *kt_dat_next_chunk(const struct kt_source *source, uint32_t lane_index, struct kt_chunk *chunk,
                            bool *found)
{
    const struct kt_tracedat *dat = source->format_data;
    const struct kt_dat_lane *lane = &dat->lanes.items[lane_index];
    uint64_t end = lane_end(dat, lane);
    *found = chunk->state[0] != MISSING;
    if (chunk->state[0] == BEFORE_FIRST)
        chunk->offset = lane->data.offset +
                        KT_MIN(lane->data.compressed ? KT_BLOCK_COUNT_SIZE : 0U, end - lane->data.offset);
    else
        chunk->offset += chunk->size;
    if (chunk->offset >= end) {
        *found &= end - lane->data.offset < lane->data.size;
        *chunk = (struct kt_chunk){.offset = end, .state = {MISSING}};
    } else if (lane->data.compressed) {
        return next_blocks(dat, lane, chunk);
    } else {
        chunk->size = KT_MIN(end - chunk->offset, KT_MAX(dat->chunk_size, lane->page_size));
        chunk->state[0] = PAGES;
    }
    return NULL;
}

struct decoding {
    const struct kt_tracedat *dat;
    const struct kt_dat_lane *lane;
    struct kt_scratch *scratch;
    struct kt_batch *batch;
};

/* The last `size` bytes of the batch are pages that came from `offset`. */
static kt_error *decode_pages(const struct decoding *job, size_t size, uint64_t offset)
{
    struct kt_pages pages = {.start = job->batch->bytes.size - size,
                             .size = size,
                             .page_size = job->lane->page_size,
                             .offset = offset,
                             .place = job->lane->data.compressed ? KT_PAGES_IN_BLOCK : KT_PAGES_IN_FILE,
                             .stream_name = job->lane->name};
    return kt_pages_decode(kt_ftrace_of(job->dat->source), &pages, job->batch);
}

static kt_error *skip_bytes(const struct decoding *job, uint64_t offset, uint64_t size, const char *cause)
{
    return kt_batch_add_damage(job->batch, job->dat->source->input.name,
                               "%s, at byte %" PRIu64 ": %s; skipped %" PRIu64 " bytes", job->lane->name,
                               offset, cause, size);
}

static kt_error *skip_block(const struct decoding *job, uint64_t offset, uint64_t size, kt_error *cause)
{
    if (kt_error_cause(cause) != KT_BAD_INPUT)
        return cause;
    cause = kt_error_at(cause, "a compressed block is damaged");
    kt_error *error = skip_bytes(job, offset, size, kt_error_message(cause));
    kt_error_free(cause);
    return error;
}

/* Unpacks as much of a block as was read, whatever its stated packed size. Moves `*at` past it if it is
 * whole. */
static kt_error *salvage_block(const struct decoding *job, struct kt_dat_block block, struct kt_span packed,
                               uint64_t *at)
{
    struct kt_buffer *bytes = &job->batch->bytes;
    struct kt_span rest = kt_span_from(packed, KT_BLOCK_HEADER_SIZE);
    char *to = kt_buffer_reserve(bytes, block.unpacked);
    KT_NEED(to);
    size_t size = 0;
    kt_unpacker_reset(&job->scratch->unpacker);
    kt_error *error =
        kt_unpack_piece(&job->scratch->unpacker, job->dat->packing, &rest, to, block.unpacked, &size);
    if (error && kt_error_cause(error) != KT_BAD_INPUT)
        return error;
    size = error ? 0 : size;
    kt_error_free(error);
    bytes->size += size;
    KT_TRY(decode_pages(job, size, *at));
    *at += size && size == block.unpacked ? packed.size - rest.size : 0;
    return NULL;
}

static kt_error *unpack_blocks(const struct decoding *job, const struct kt_chunk *chunk)
{
    struct kt_buffer *packed = &job->scratch->packed, *bytes = &job->batch->bytes;
    for (struct kt_span rest = kt_buffer_since(packed, 0); rest.size;) {
        uint64_t offset = chunk->offset + (packed->size - rest.size);
        struct kt_dat_block block = parse_block_header(job->dat, rest, rest.size, job->lane->page_size);
        if (!block.is_sound && packed->size < chunk->size)
            return salvage_block(job, block, rest, &offset);
        if (!block.is_sound || bytes->size > BLOCK_LIMIT)
            return skip_bytes(job, offset, rest.size, "the file changed while it was being read");
        char *to = kt_buffer_reserve(bytes, block.unpacked);
        KT_NEED(to);
        kt_error *error =
            kt_unpack(&job->scratch->unpacker, job->dat->packing,
                      (struct kt_span){rest.data + KT_BLOCK_HEADER_SIZE, block.packed}, to, block.unpacked);
        bytes->size += error ? 0 : block.unpacked;
        KT_TRY(error ? skip_block(job, offset, KT_BLOCK_HEADER_SIZE + block.packed, error)
                     : decode_pages(job, block.unpacked, offset));
        rest = kt_span_from(rest, KT_BLOCK_HEADER_SIZE + block.packed);
    }
    return NULL;
}

static kt_error *decode_blocks(const struct decoding *job, const struct kt_chunk *chunk)
{
    kt_error *shortfall =
        kt_input_read(&job->dat->source->input, chunk->offset, chunk->size, &job->scratch->packed);
    return kt_either_error(unpack_blocks(job, chunk), shortfall);
}

static kt_error *decode_suspect(const struct decoding *job, const struct kt_chunk *chunk)
{
    uint64_t at = chunk->offset, end = at + chunk->size;
    size_t limit = block_limit(job->dat, job->lane->page_size);
    struct kt_dat_block block = {0};
    for (uint64_t before = end; at != before && at < end && job->batch->bytes.size < limit;) {
        before = at;
        KT_TRY(kt_dat_read_block_header(job->dat, at, end, job->lane->page_size, &block));
        job->scratch->packed.size = 0;
        kt_error *shortfall =
            kt_input_read(&job->dat->source->input, at, KT_MIN(end - at, 2 * block.unpacked + KT_KIB),
                          &job->scratch->packed);
        struct kt_span packed = kt_buffer_since(&job->scratch->packed, 0);
        KT_TRY(kt_either_error(salvage_block(job, block, packed, &at), shortfall));
    }
    if (block.is_too_large) {
        char cause[96];
        snprintf(cause, sizeof(cause), "a compressed block is damaged, or past the limit of %zu KiB",
                 limit / KT_KIB);
        return skip_bytes(job, at, end - at, cause);
    }
    if (at == end)
        return skip_bytes(job, chunk->offset, 0, "the size of a compressed block is wrong");
    return skip_bytes(job, at, end - at,
                      end >= job->dat->source->input.size ? "a compressed block is cut short"
                                                          : "a compressed block is damaged");
}

static kt_error *decode_plain(const struct decoding *job, const struct kt_chunk *chunk)
{
    const struct kt_extent *data = &job->lane->data;
    struct kt_buffer *bytes = &job->batch->bytes;
    KT_NEED(kt_buffer_reserve(bytes, (size_t)chunk->size));
    /* A piece at a time, so that pages are walked while they are still in the nearest cache. */
    for (uint64_t done = 0, size; done < chunk->size; done += size) {
        size = KT_MIN(chunk->size - done, KT_MAX(READ_STEP, job->lane->page_size));
        kt_error *shortfall = kt_input_read(&job->dat->source->input, chunk->offset + done, size, bytes);
        KT_TRY(
            kt_either_error(decode_pages(job, bytes->size - (size_t)done, chunk->offset + done), shortfall));
    }
    if (chunk->size % job->lane->page_size == 0 || chunk->offset + chunk->size - data->offset < data->size)
        return NULL;
    return kt_batch_add_damage(job->batch, job->dat->source->input.name,
                               "%s, at byte %" PRIu64 ": the data ends in the middle of a page",
                               job->lane->name, chunk->offset + chunk->size);
}

kt_error *kt_dat_decode(struct kt_source *source, uint32_t lane, const struct kt_chunk *chunk,
                        struct kt_scratch *scratch, struct kt_batch *batch)
{
    const struct kt_tracedat *dat = source->format_data;
    struct decoding job = {dat, &dat->lanes.items[lane], scratch, batch};
    if (chunk->state[0] == MISSING)
        return kt_batch_add_damage(
            batch, source->input.name,
            "%s, at byte %" PRIu64 ": the file is cut short; %s of this CPU's data is missing",
            job.lane->name, source->input.size, chunk->offset > job.lane->data.offset ? "the rest" : "all");
    if (chunk->offset > source->input.size || chunk->size > source->input.size - chunk->offset)
        return kt_fail(KT_SYSTEM, "%s: it does not match its index", source->input.name);
    scratch->packed.size = 0;
    kt_error *error = (chunk->state[0] == PAGES    ? decode_plain
                       : chunk->state[0] == BLOCKS ? decode_blocks
                                                   : decode_suspect)(&job, chunk);
    KT_TRY(kt_batch_add_shrinkage(batch, source->input.name, error));
    kt_correct_times(&dat->correction, job.lane->shift, batch->time, batch->count);
    return NULL;
}
