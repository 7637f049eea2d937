/*
 * Writes a trace.dat from ring-buffer pages and the texts of tracefs. Give it buffers, CPUs, pages, options
 * and statistics in any order, and the metadata last. One thread at a time may use a writer.
 *
 * A CPU's data is contiguous in the file, so pages wait in a nameless file beside it until the end.
 */
#ifndef KT_TRACEDAT_WRITER_WRITER_H
#define KT_TRACEDAT_WRITER_WRITER_H

#include "formats/tracedat/layout.h"

#include <stdatomic.h>

struct kt_dat_writer;

struct kt_dat_setup {
    int fd;           /* an empty regular file, which stays the caller's */
    const char *path; /* that it has or will have: for messages, and for its folder */
    unsigned version; /* 6 or 7 */
    bool compressed;  /* with zstd; version 7 only */
    bool big_endian;
    unsigned long_size;
    uint32_t page_size;      /* of the buffers that give none, and as header_page says */
    const atomic_bool *stop; /* optional: once it is set, finishing fails with EINTR */
};

struct kt_dat_format_file {
    const char *system;
    struct kt_span text;
};

/* Any text may be empty. If the two headers are, they are made up from the setup. */
struct kt_dat_metadata {
    struct kt_span header_page, header_event;
    struct kt_span kallsyms, printk_formats, saved_cmdlines;
    struct kt_span btf, modules;              /* only version 7 has a place for these */
    const struct kt_dat_format_file *formats; /* those of one system should be together */
    size_t format_count;
    uint32_t cpu_count; /* of the machine; it is raised to cover the CPUs that were added */
};

/* `setup->path` must outlive the writer. */
kt_error *kt_dat_writer_create(const struct kt_dat_setup *setup, struct kt_dat_writer **writer);
void kt_dat_writer_free(struct kt_dat_writer *writer);

/*
 * The main buffer's name is "". It is written even if it was not added. `clock` is a bare name, such as
 * "local". `page_size` may be 0; version 6 allows no other than the setup's.
 */
kt_error *kt_dat_add_buffer(struct kt_dat_writer *writer, const char *name, const char *clock,
                            uint32_t page_size, uint32_t *buffer);
/* `lane` names that CPU of that buffer in the calls below. Lanes are numbered from 0 as they are added. */
kt_error *kt_dat_add_cpu(struct kt_dat_writer *writer, uint32_t buffer, uint32_t cpu, uint32_t *lane);

/* Appends whole pages to a lane. */
kt_error *kt_dat_add_pages(struct kt_dat_writer *writer, uint32_t lane, struct kt_span pages);
/* Appends to a latency tracer's report. In version 6 a file has one report, and then no pages. */
kt_error *kt_dat_add_report(struct kt_dat_writer *writer, uint32_t buffer, struct kt_span text);

/* The text of a CPU's `stats` file. */
kt_error *kt_dat_add_statistics(struct kt_dat_writer *writer, uint32_t buffer, uint32_t cpu,
                                struct kt_span text);
/* The text of a persistent buffer's last_boot_info. */
kt_error *kt_dat_add_last_boot(struct kt_dat_writer *writer, const char *buffer, struct kt_span info);
/* An option that is text, such as KT_DAT_UNAME ("Linux HOST RELEASE MACHINE"), _RECORDER or _DATE. */
kt_error *kt_dat_add_text_option(struct kt_dat_writer *writer, enum kt_dat_id id, const char *text);
/* Any option but those for buffers, clocks, the CPU count and sections. `data` is in the file's byte order.
 */
kt_error *kt_dat_add_option(struct kt_dat_writer *writer, enum kt_dat_id id, struct kt_span data);

/* Writes the file. After it, whether it failed or not, the writer can only be freed. */
kt_error *kt_dat_writer_finish(struct kt_dat_writer *writer, const struct kt_dat_metadata *metadata);

/* The rest is for callers that make pages and compress them on threads of their own. */

/*
 * Appends a block as kt_dat_pack() makes them, of pages of this size, or the bare pages if nothing is packed.
 * A lane gets either blocks or pages.
 */
kt_error *kt_dat_add_block(struct kt_dat_writer *writer, uint32_t lane, struct kt_span block,
                           uint32_t page_size);
/* Gives a lane to another buffer. Lanes of one CPU of one buffer are joined, in the order they were added. */
void kt_dat_move_lane(struct kt_dat_writer *writer, uint32_t lane, uint32_t buffer);
/* Raises the setup's page size. Blocks of smaller pages are padded to it in the end. */
void kt_dat_widen_pages(struct kt_dat_writer *writer, uint32_t page_size);
/* At most how large the file would be, with the blocks so far and this metadata. */
kt_error *kt_dat_writer_size(struct kt_dat_writer *writer, const struct kt_dat_metadata *metadata,
                             uint64_t *size);

#endif
