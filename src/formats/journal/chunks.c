/*
 * A CPU's pieces as chunks. A chunk's first word of state is the number of its first piece, plus one. The
 * second is how many frames it has, or in a sealed segment, the state of the trace.dat's own chunk.
 */
#include "formats/journal/segments.h"
#include "formats/tracedat/container.h"

#include <errno.h>
#include <stdio.h>

#define FRAME_RUN_LIMIT 64
#define SEGMENT_GONE UINT64_MAX

struct reading {
    const struct kt_segments *all;
    struct kt_piece pieces[FRAME_RUN_LIMIT];
    const struct kt_segment *segment;
    struct kt_input input;
    char stream_name[192];
};

/* Lets the trace.dat reader work on one CPU of a sealed segment, with the whole source's event types. */
struct stand_in {
    struct kt_source source;
    struct kt_tracedat dat;
    struct kt_dat_lane lane;
};

static bool is_sealed(const struct kt_piece *piece)
{
    return piece->kind == KT_PIECE_BLOCKS || piece->kind == KT_PIECE_PAGES;
}

static kt_error *read_pieces(struct reading *reading, uint64_t first, size_t count)
{
    KT_TRY(kt_segments_read_pieces(reading->all, first, count, reading->pieces));
    reading->segment = &reading->all->segments.items[reading->pieces->segment];
    return NULL;
}

static void stand_in_for(const struct reading *reading, struct stand_in *stand_in)
{
    const struct kt_source *source = reading->all->source;
    const struct kt_piece *piece = reading->pieces;
    stand_in->source = (struct kt_source){.input = reading->input,
                                          .notices = source->notices,
                                          .format_data = &stand_in->dat,
                                          .dialect_data = source->dialect_data};
    stand_in->source.input.name = source->input.name;
    stand_in->lane =
        (struct kt_dat_lane){.data = {piece->offset, piece->size, piece->kind == KT_PIECE_BLOCKS},
                             .page_size = piece->page_size,
                             .name = reading->stream_name};
    stand_in->dat = (struct kt_tracedat){.source = &stand_in->source,
                                         .big_endian = source->big_endian,
                                         .packing = reading->segment->packing,
                                         .correction.offset = reading->segment->time_offset,
                                         .lanes = {&stand_in->lane, 1, 1},
                                         .chunk_size = reading->all->chunk_size,
                                         .lanes_in_all = reading->all->lanes.count};
}

/* Clears the error if it only says that the logger has removed the segment since. */
static bool is_gone(kt_error **error)
{
    if (!*error || kt_error_errno(*error) != ENOENT)
        return false;
    kt_error_free(*error);
    *error = NULL;
    return true;
}

static kt_error *next_sealed_chunk(struct reading *reading, struct kt_chunk *chunk, bool *found)
{
    kt_error *error = kt_segment_borrow(reading->all, reading->pieces->segment, &reading->input);
    if ((*found = is_gone(&error)) || error) {
        *chunk = (struct kt_chunk){.state = {chunk->state[0], SEGMENT_GONE}};
        return error;
    }
    struct stand_in stand_in;
    struct kt_chunk inner = {chunk->offset, chunk->size, {chunk->state[1]}};
    stand_in_for(reading, &stand_in);
    error = kt_dat_next_chunk(&stand_in.source, 0, &inner, found);
    *chunk = (struct kt_chunk){inner.offset, inner.size, {chunk->state[0], inner.state[0]}};
    kt_segment_return(reading->all, reading->pieces->segment, &reading->input);
    return error;
}

static void join_frames(const struct reading *reading, size_t count, struct kt_chunk *chunk)
{
    const struct kt_piece *first = reading->pieces, *next = first + 1;
    chunk->offset = first->offset;
    chunk->size = first->kind == KT_PIECE_FRAME ? first->size : 0;
    for (uint64_t unpacked = first->unpacked; first->kind == KT_PIECE_FRAME && next < first + count; next++) {
        unpacked += next->unpacked;
        if (next->kind != KT_PIECE_FRAME || next->segment != first->segment ||
            unpacked > reading->all->chunk_size)
            break;
        chunk->size += next->size;
    }
    chunk->state[1] = (uint64_t)(next - first);
}

kt_error *kt_segments_next_chunk(const struct kt_source *source, uint32_t lane_index, struct kt_chunk *chunk,
                                 bool *found)
{
    struct reading reading = {.all = source->format_data};
    const struct kt_segment_lane *lane = &reading.all->lanes.items[lane_index];
    uint64_t next = lane->first, end = lane->first + lane->count;
    *found = false;
    if (chunk->state[0]) {
        next = chunk->state[0] - 1;
        KT_TRY(read_pieces(&reading, next, 1));
        next += is_sealed(reading.pieces) ? 1 : chunk->state[1];
        if (is_sealed(reading.pieces) && chunk->state[1] != SEGMENT_GONE)
            KT_TRY(next_sealed_chunk(&reading, chunk, found));
    }
    for (; !*found && next < end; next++) {
        size_t count = (size_t)KT_MIN(end - next, FRAME_RUN_LIMIT);
        KT_TRY(read_pieces(&reading, next, count));
        *chunk = (struct kt_chunk){.state = {next + 1}};
        if ((*found = !is_sealed(reading.pieces)))
            join_frames(&reading, count, chunk);
        else
            KT_TRY(next_sealed_chunk(&reading, chunk, found));
    }
    return NULL;
}

void kt_put_hole(const struct kt_piece *hole, struct kt_buffer *out)
{
    kt_put_format(out, "at byte %" PRIu64 ": frames are damaged or missing; skipped %" PRIu64 " bytes",
                  hole->offset, hole->size);
}

static const char *file_name(const struct reading *reading)
{
    return reading->segment->file ? strrchr(reading->segment->file->path, '/') + 1 : NULL;
}

static kt_error *add_fault(const struct reading *reading, const struct kt_piece *piece, const char *place,
                           const char *cause, struct kt_batch *batch)
{
    if (piece->offset >= reading->segment->torn_from)
        return kt_batch_add_loss(batch, KT_NO_TIME, -1);
    return kt_batch_add_damage(batch, reading->all->source->input.name, "%s%s%s", place ? place : "",
                               place ? ", " : "", cause);
}

static kt_error *decode_hole(const struct reading *reading, struct kt_batch *batch)
{
    struct kt_buffer text = {0};
    kt_put_hole(reading->pieces, &text);
    const char *cause = kt_buffer_text(&text);
    kt_error *error =
        text.failed ? kt_no_memory() : add_fault(reading, reading->pieces, file_name(reading), cause, batch);
    kt_buffer_free(&text);
    return error;
}

static kt_error *decode_frame(const struct reading *reading, const struct kt_piece *piece,
                              struct kt_scratch *scratch, struct kt_batch *batch)
{
    struct kt_frame frame = {0};
    size_t start = batch->bytes.size;
    kt_error *error =
        kt_frame_fetch(&reading->input, piece->offset, (uint32_t)piece->size, &scratch->packed, &frame);
    if (!error)
        error = kt_frame_unpack(&frame, &scratch->packed, &scratch->unpacker, &batch->bytes);
    if (error && kt_error_cause(error) == KT_BAD_INPUT) {
        kt_error *failure = add_fault(reading, piece, reading->stream_name, kt_error_message(error), batch);
        kt_error_free(error);
        return failure;
    }
    KT_TRY(error);
    struct kt_pages pages = {start,         frame.unpacked, piece->page_size,
                             piece->offset, true,           reading->stream_name};
    return kt_pages_decode(kt_ftrace_of(reading->all->source), &pages, batch);
}

static kt_error *decode_data(struct reading *reading, const struct kt_chunk *chunk,
                             struct kt_scratch *scratch, struct kt_batch *batch)
{
    if (is_sealed(reading->pieces)) {
        struct stand_in stand_in;
        stand_in_for(reading, &stand_in);
        return kt_dat_decode(&stand_in.source, 0,
                             &(struct kt_chunk){chunk->offset, chunk->size, {chunk->state[1]}}, scratch,
                             batch);
    }
    size_t count = (size_t)KT_MIN(chunk->state[1], FRAME_RUN_LIMIT);
    KT_TRY(read_pieces(reading, chunk->state[0] - 1, count));
    kt_error *error = NULL;
    for (size_t i = 0; !error && i < count; i++)
        error = decode_frame(reading, &reading->pieces[i], scratch, batch);
    kt_correct_times(&(struct kt_time_correction){.offset = reading->segment->time_offset}, NULL, batch->time,
                     batch->count);
    return error;
}

static void name_stream(struct reading *reading, uint32_t stream)
{
    const char *file = file_name(reading), *buffer = reading->all->buffers.items[stream >> 16].name;
    snprintf(reading->stream_name, sizeof(reading->stream_name), "%.60s%sCPU %u%s%.80s", file ? file : "",
             file ? ", " : "", stream & UINT16_MAX, *buffer ? " of buffer " : "", buffer);
}

kt_error *kt_segments_decode(struct kt_source *source, uint32_t lane, const struct kt_chunk *chunk,
                             struct kt_scratch *scratch, struct kt_batch *batch)
{
    struct reading reading = {.all = source->format_data};
    KT_TRY(read_pieces(&reading, chunk->state[0] - 1, 1));
    if (reading.pieces->kind == KT_PIECE_PAUSE)
        return kt_batch_add_loss(batch, KT_NO_TIME, -1);
    if (reading.pieces->kind == KT_PIECE_HOLE)
        return decode_hole(&reading, batch);
    bool was_gone = chunk->state[1] == SEGMENT_GONE;
    kt_error *error =
        was_gone ? NULL : kt_segment_borrow(reading.all, reading.pieces->segment, &reading.input);
    if (was_gone || is_gone(&error)) {
        KT_SOURCE_NOTICE(source, KT_WARNING, "the logger removed old segments before they could be read");
        return kt_batch_add_loss(batch, KT_NO_TIME, -1);
    }
    KT_TRY(error);
    name_stream(&reading, reading.all->lanes.items[lane].stream);
    error = kt_batch_add_shrinkage(batch, source->input.name, decode_data(&reading, chunk, scratch, batch));
    kt_segment_return(reading.all, reading.pieces->segment, &reading.input);
    return error;
}
