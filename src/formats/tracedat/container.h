/* What the parts of the trace.dat reader share. */
#ifndef KT_TRACEDAT_CONTAINER_H
#define KT_TRACEDAT_CONTAINER_H

#include "base/reader.h"
#include "formats/ftrace/ring/page.h"
#include "formats/tracedat/layout.h"
#include "formats/tracedat/notes.h"
#include "formats/tracedat/time_correction.h"

#include <inttypes.h>

#define KT_METADATA_LIMIT (256 * KT_MIB)

/* A range of the file. */
struct kt_extent {
    uint64_t offset, size;
    bool compressed;
};

struct kt_dat_section {
    unsigned id;
    struct kt_extent body;
};

struct kt_dat_cpu {
    uint32_t number;
    struct kt_extent data;
};

/* A buffer as the file describes it. They become the source's once all the options are known. */
struct kt_dat_buffer {
    const char *name, *clock;
    uint64_t offset; /* of its section, or in version 6 of its table of CPUs */
    uint32_t page_size;
    struct kt_dat_cpu *cpus;
    size_t cpu_count;
};

struct kt_dat_statistics {
    const char *buffer, *text;
    uint64_t cpu, dropped;
    bool has_events;
};

/* One that reading has no use for. Its data is NULL unless it would mean the same in another file. */
struct kt_dat_option {
    unsigned id;
    struct kt_span data;
};

struct kt_dat_lane {
    struct kt_extent data;
    uint32_t page_size;
    const char *name; /* for messages */
    const struct kt_cpu_shift *shift;
};

struct kt_tracedat {
    struct kt_source *source;
    unsigned version;
    bool big_endian;
    enum kt_packing packing;
    uint32_t page_size, cpu_count;
    const char *clock; /* of buffers that name none */
    bool has_clock_option;
    struct kt_time_correction correction;

    uint64_t section_offsets[KT_DAT_ID_COUNT];
    struct kt_extent metadata[KT_DAT_ID_COUNT];
    struct kt_buffer formats[2]; /* the types point into these */
    KT_VECTOR(struct kt_dat_buffer) buffers;
    KT_VECTOR(struct kt_dat_statistics) statistics;
    bool has_piece_note;
    const char *statistics_buffer; /* which one the next statistics are about */
    size_t statistics_explained;   /* in recovery: those before this have no events, or a buffer */
    KT_VECTOR(struct kt_extent) reports;
    KT_VECTOR(struct kt_dat_option) other_options;
    kt_dat_noted_scopes scopes;
    KT_VECTOR(const char *) last_boots; /* each is a buffer's name, a colon and its last_boot_info */
    struct kt_buffer noted_btf;

    KT_VECTOR(struct kt_dat_lane) lanes;
    size_t chunk_size;
    size_t lanes_in_all; /* which are more where this is one segment of a log */
};

#define KT_DAT_FAIL(offset, format, ...) \
    kt_fail(KT_BAD_INPUT, "at byte %" PRIu64 ": " format, (uint64_t)(offset), ##__VA_ARGS__)

static inline struct kt_reader kt_dat_reader(const struct kt_tracedat *dat, struct kt_span bytes)
{
    return (struct kt_reader){bytes, dat->big_endian, false};
}

/* extent.c */
/* Reads a small piece into `to`. The reader overruns if the file ends first. */
kt_error *kt_dat_peek(const struct kt_tracedat *dat, uint64_t offset, char *to, size_t size,
                      struct kt_reader *reader);
/* Replaces the contents of `to` with the extent's, unpacked. */
kt_error *kt_dat_read_extent(const struct kt_tracedat *dat, struct kt_extent extent, const char *what,
                             struct kt_buffer *to);
/* Turns an error about bad input into a notice of damage, for the parts that events can do without. */
kt_error *kt_dat_tolerate(const struct kt_tracedat *dat, kt_error *error);

/* metadata.c */
/* The size of the metadata block with this id at the start of `bytes`, or 0 if they hold only part of it. */
size_t kt_dat_measure_metadata(const struct kt_tracedat *dat, enum kt_dat_id id, struct kt_span bytes);
const char *kt_dat_metadata_name(enum kt_dat_id id);
/* Once the extents of the blocks are known. */
kt_error *kt_dat_load_metadata(struct kt_tracedat *dat);

/* options.c */
kt_error *kt_dat_parse_option(struct kt_tracedat *dat, unsigned id, struct kt_span data, uint64_t offset);
/* The name in brackets in the text of trace_clock, or NULL. */
const char *kt_dat_chosen_clock(struct kt_tracedat *dat, struct kt_span text);

/* version6.c and version7.c: from just after the common header */
kt_error *kt_dat_open_version6(struct kt_tracedat *dat, uint64_t offset);
kt_error *kt_dat_open_version7(struct kt_tracedat *dat, uint64_t offset);

/* recover.c: adds the buffer in a section whose description was lost with the end of the file */
kt_error *kt_dat_recover_buffer(struct kt_tracedat *dat, struct kt_extent section);

/* chunks.c */
struct kt_dat_block {
    uint32_t packed, unpacked;
    bool is_too_large;
    bool is_sound; /* its sizes are possible, its data starts as it should and lies within the extent */
};
kt_error *kt_dat_read_block_header(const struct kt_tracedat *dat, uint64_t offset, uint64_t end,
                                   uint32_t unit, struct kt_dat_block *block);
kt_error *kt_dat_next_chunk(const struct kt_source *source, uint32_t lane, struct kt_chunk *chunk,
                            bool *found);
kt_error *kt_dat_decode(struct kt_source *source, uint32_t lane, const struct kt_chunk *chunk,
                        struct kt_scratch *scratch, struct kt_batch *batch);

/* report_text.c */
kt_error *kt_dat_read_report(struct kt_source *source, kt_report_sink *take, void *data);

#endif
