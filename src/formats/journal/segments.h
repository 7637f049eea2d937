/*
 * What the parts of the reader share. A source is a row of segments: one journal, or those files of a folder
 * that have one layout. Opening them lists each CPU's pieces in a catalogue, which goes to disk if it is
 * long.
 */
#ifndef KT_JOURNAL_SEGMENTS_H
#define KT_JOURNAL_SEGMENTS_H

#include "base/io/spill.h"
#include "formats/ftrace/ring/page.h"
#include "formats/journal/contents.h"

enum kt_piece_kind {
    KT_PIECE_FRAME,  /* of a journal; `size` is its packed size */
    KT_PIECE_BLOCKS, /* all of a CPU's data in a sealed segment, compressed */
    KT_PIECE_PAGES,  /* the same, plain */
    KT_PIECE_PAUSE,  /* nothing was logged for a while */
    KT_PIECE_HOLE,   /* frames of a journal are missing */
};

struct kt_piece {
    uint64_t offset, size;
    uint32_t segment, unpacked, kind, page_size;
};

struct kt_segment {
    const struct kt_file *file; /* NULL for the source's own input */
    bool is_sealed;
    enum kt_packing packing;
    int64_t time_offset;
    uint64_t torn_from; /* a fault from here on is an unfinished write, and no damage */
};

struct kt_segment_lane {
    uint32_t stream; /* as kt_frame_stream(), with the source's number for the buffer */
    uint64_t first, count, size, breaks;
};

/* Where one of the texts that are fetched on demand is best taken from. */
struct kt_text_place {
    uint32_t segment;
    uint64_t size;
    struct kt_frame frame;
};

struct kt_segments {
    struct kt_source *source;
    KT_VECTOR(struct kt_segment) segments;
    KT_VECTOR(struct kt_journal_buffer) buffers;
    KT_VECTOR(struct kt_segment_lane) lanes;
    struct kt_text_place texts[KT_FTRACE_TEXT_COUNT];
    struct kt_buffer user_symbols; /* those of journals; a trace.dat has them among the kernel's */
    KT_VECTOR(struct kt_frame) reports;
    uint32_t cpu_count;
    size_t chunk_size;

    /* The catalogue, lane after lane: in `held`, or else in the file. */
    struct kt_buffer held;
    int catalogue_fd;
    uint64_t catalogue_size;

    /* Only while it opens. */
    struct kt_spill spill;
    struct kt_map lane_of_stream;
    uint64_t breaks, run_dropped;
    struct kt_piece last_break;
};

/* catalogue.c */
/* Segments with one layout agree on their buffers, so the first to describe one has the say. */
kt_error *kt_segments_buffer(struct kt_segments *all, const struct kt_journal_buffer *info, uint32_t *number);
kt_error *kt_segments_add_piece(struct kt_segments *all, uint32_t buffer, uint32_t cpu,
                                struct kt_piece piece);
/* A piece that every CPU gets. */
void kt_segments_break(struct kt_segments *all, struct kt_piece piece);
/* Orders the catalogue, and gives the source its buffers and lanes. */
kt_error *kt_segments_settle(struct kt_segments *all);
kt_error *kt_segments_read_pieces(const struct kt_segments *all, uint64_t first, size_t count,
                                  struct kt_piece *pieces);

/* segments.c: the segment that was pushed last is the one being added */
kt_error *kt_segments_add_journal(struct kt_segments *all, bool is_next);
kt_error *kt_segments_add_sealed(struct kt_segments *all, bool is_next);
kt_error *kt_segments_fetch_text(struct kt_source *source, enum kt_ftrace_text which, struct kt_buffer *text);
/* A segment's file as an input, to be given back. It fails with ENOENT once the logger has removed it. */
kt_error *kt_segment_borrow(const struct kt_segments *all, uint32_t segment, struct kt_input *input);
void kt_segment_return(const struct kt_segments *all, uint32_t segment, const struct kt_input *input);

/* chunks.c */
kt_error *kt_segments_next_chunk(const struct kt_source *source, uint32_t lane, struct kt_chunk *chunk,
                                 bool *found);
kt_error *kt_segments_decode(struct kt_source *source, uint32_t lane, const struct kt_chunk *chunk,
                             struct kt_scratch *scratch, struct kt_batch *batch);
/* The words for a KT_PIECE_HOLE. */
void kt_put_hole(const struct kt_piece *hole, struct kt_buffer *out);

#endif
