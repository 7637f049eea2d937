/* What the parts of the trace.dat writer share. */
#ifndef KT_TRACEDAT_WRITER_WRITER_STATE_H
#define KT_TRACEDAT_WRITER_WRITER_STATE_H

#include "base/arena.h"
#include "formats/tracedat/writer/packer.h"
#include "formats/tracedat/writer/writer.h"

/* In place of a CPU's number, for a lane that holds a buffer's latency report. */
#define KT_DAT_REPORT UINT32_MAX

struct kt_dat_out_buffer {
    const char *name, *clock;
    uint32_t page_size;          /* 0 for the setup's */
    struct kt_buffer statistics; /* as options */
};

struct kt_dat_out_lane {
    uint32_t buffer, cpu;
    struct kt_buffer pending; /* less than a block */
    uint64_t size, blocks;    /* in the spool */
    uint64_t place;           /* of its next block in the result */
};

/* Blocks of all the lanes, in the order they came. */
struct kt_dat_spool {
    int fd;
    uint64_t size;
};

struct kt_dat_writer {
    struct kt_dat_setup setup;
    struct kt_arena arena;
    KT_VECTOR(struct kt_dat_out_buffer) buffers; /* the main one is first */
    KT_VECTOR(struct kt_dat_out_lane) lanes;
    struct kt_buffer options;
    struct kt_dat_spool spool;
    bool has_narrow_pages;
    struct kt_dat_packer packer;
    struct kt_buffer packed, piece;
};

static inline uint32_t kt_dat_page_size(const struct kt_dat_writer *writer, uint32_t buffer)
{
    uint32_t own = writer->buffers.items[buffer].page_size;
    return own ? own : writer->setup.page_size;
}

/* writer.c */
void kt_dat_put_option(const struct kt_dat_writer *writer, struct kt_buffer *out, enum kt_dat_id id,
                       struct kt_span data);
kt_error *kt_dat_write_at(const struct kt_dat_writer *writer, int fd, uint64_t offset, struct kt_span bytes);
/* Puts all that the lanes have collected into the spool. */
kt_error *kt_dat_flush_lanes(struct kt_dat_writer *writer);

/* spool.c */
/* Pads the pages that were spooled before kt_dat_widen_pages(). */
kt_error *kt_dat_widen_spool(struct kt_dat_writer *writer);
/* Writes each block at its lane's `place`. */
kt_error *kt_dat_empty_spool(struct kt_dat_writer *writer);

/* write_metadata.c */
/* Appends the block with this id, for which kt_dat_is_metadata() holds, as both versions lay it out. */
void kt_dat_put_metadata(const struct kt_dat_setup *setup, const struct kt_dat_metadata *metadata,
                         enum kt_dat_id id, struct kt_buffer *out);

#endif
