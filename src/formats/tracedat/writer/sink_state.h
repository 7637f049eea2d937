/* What the parts of the trace.dat sink share. sink.c and sink_chunks.c make pages, and the others describe
 * them. */
#ifndef KT_TRACEDAT_WRITER_SINK_STATE_H
#define KT_TRACEDAT_WRITER_SINK_STATE_H

#include "formats/tracedat/writer/format_set.h"
#include "formats/tracedat/writer/needs.h"
#include "formats/tracedat/writer/packer.h"
#include "formats/tracedat/writer/page_encoder.h"
#include "formats/tracedat/writer/user_symbols.h"
#include "model/sink.h"

/* Whatever the traced machine had. Each CPU starts on a page, so larger ones would only make a cut larger. */
#define KT_DAT_FIRST_PAGE_SIZE 4096

struct kt_dat_sink_block {
    uint32_t lane, page_size;
    size_t size;
};

/* The blocks that a part's events filled, one after another: first as pages, then packed. */
struct kt_dat_sink_part {
    KT_VECTOR(struct kt_dat_sink_block) list;
    struct kt_buffer pages, packed;
    struct kt_dat_packer packer;
};

struct kt_dat_sink_stream {
    struct kt_page_encoder encoder;
    bool has_lane;
    uint32_t lane;
    int64_t first, latest;
    /* Of its last event. */
    int32_t pid;
    const char *task;
};

struct kt_dat_sink_source {
    struct kt_dat_needs *needs; /* NULL until it has a row in the result */
};

struct kt_dat_sink_stacks {
    uint32_t ids[2]; /* of kernel_stack and user_stack, plus one */
    struct kt_buffer record;
    struct kt_user_symbols names;
};

struct kt_dat_sink {
    const struct kt_sink_setup *setup;
    struct kt_dat_setup file;
    struct kt_dat_writer *writer;
    bool keeps_all, records_names;
    size_t block_size;

    struct kt_dat_sink_source *sources;
    struct kt_dat_sink_stream *streams;
    uint32_t *ids; /* for each type that has come: its id in the result, plus one */
    struct kt_dat_format_set formats;
    struct kt_task_names names; /* as the result will have them */
    struct kt_map last_names;   /* by pid: the name that its last event had */
    struct kt_dat_sink_stacks stacks;
    uint64_t damaged_places;
    uint64_t tables_size; /* with `keeps_all`, once it has been measured */
};

/* Its sources are one, or the boots of one file. */
static inline bool kt_dat_sink_has_one_input(const struct kt_dat_sink *sink)
{
    return sink->setup->sources[sink->setup->source_count - 1].boot == sink->setup->source_count - 1;
}

/* Otherwise the result gets only the prototypes and the constants that its events need. */
static inline bool kt_dat_sink_copies_btf(const struct kt_dat_sink *sink)
{
    return sink->keeps_all && kt_dat_sink_has_one_input(sink);
}

/* sink.c */
kt_error *kt_dat_sink_use_source(struct kt_dat_sink *sink, struct kt_source *source);
kt_error *kt_dat_sink_add_lane(struct kt_dat_sink *sink, const struct kt_stream *from, int64_t time);
/* Gives the stream a lane, with one page that is empty. */
kt_error *kt_dat_sink_add_empty_page(struct kt_dat_sink *sink, const struct kt_stream *stream);

/* sink_chunks.c */
kt_error *kt_dat_sink_takes_chunks(void *data, bool *takes);
kt_error *kt_dat_sink_encode_chunk(void *data, const struct kt_batch *batch, void *own,
                                   struct kt_buffer *out);
kt_error *kt_dat_sink_write_chunk(void *data, const struct kt_stream *from, struct kt_span encoded);

/* sink_metadata.c */
/* The version text of the result: that of the first input in use. */
const char *kt_dat_sink_recorder(const struct kt_dat_sink *sink);
/*
 * Whether the result has the tables as they were saved, and each earlier boot's last_boot_info. Otherwise it
 * has them with the events' own addresses, which suits every reader, but only one boot.
 */
bool kt_dat_sink_keeps_boots(const struct kt_dat_sink *sink);
/* Once all the pages are with the writer. */
kt_error *kt_dat_sink_describe_and_finish(struct kt_dat_sink *sink);
/* At most how large the file would be with only the pages that are with the writer. */
kt_error *kt_dat_sink_measure_written(struct kt_dat_sink *sink, uint64_t *size);

/* sink_stacks.c */
/* The record for one of the stacks that the event carries, which lasts until the next call. Empty if it has
 * none. */
kt_error *kt_dat_sink_make_stack(struct kt_dat_sink *sink, const kt_event *event, bool is_user,
                                 struct kt_span *record);

/* sink_types.c */
/* Each appends what the sources in use need for their events' arguments, or their print formats. */
kt_error *kt_dat_sink_put_btf(const struct kt_dat_sink *sink, struct kt_buffer *out);
kt_error *kt_dat_sink_put_constants(const struct kt_dat_sink *sink, struct kt_buffer *out);

/* sink_buffers.c */
/* Adds the buffers of the sources in use, with their statistics and reports, and gives them their lanes. */
kt_error *kt_dat_sink_add_buffers(struct kt_dat_sink *sink);

#endif
