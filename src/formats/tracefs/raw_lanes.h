/* Lanes that are plain runs of pages, as trace_pipe_raw gives them. */
#ifndef KT_TRACEFS_RAW_LANES_H
#define KT_TRACEFS_RAW_LANES_H

#include "formats/ftrace/ring/page.h"

/* Some bytes of a file. */
struct kt_file_range {
    const struct kt_file *file;
    uint64_t offset, size;
};

struct kt_raw_lane {
    struct kt_file_range data;
    uint32_t page_size;
    const char *name; /* for messages */
};

/* These formats' data starts with this. */
struct kt_raw_lanes {
    KT_VECTOR(struct kt_raw_lane) list;
    struct kt_file input; /* the source's own, if that is a file */
};

/* Sets `source->format_data` to a zeroed struct of `size` bytes. */
kt_error *kt_raw_lanes_create(struct kt_source *source, size_t size);
/* Improves on `*layout` by the first page of `data`. `*sense` is as kt_guess_page_layout() gives it. */
kt_error *kt_raw_guess_layout(struct kt_file_range data, struct kt_page_layout *layout, unsigned *sense);
/* To the buffer added last. `page_size` is 0 if nothing declares it; then the pages have to show it. */
kt_error *kt_raw_lanes_add(struct kt_source *source, int32_t cpu, struct kt_file_range data,
                           uint32_t page_size);
/* The number after the last "cpu" in `path` that has one, or -1. */
int32_t kt_cpu_in_path(struct kt_span path);

kt_error *kt_raw_next_chunk(const struct kt_source *source, uint32_t lane, struct kt_chunk *chunk,
                            bool *found);
kt_error *kt_raw_decode(struct kt_source *source, uint32_t lane, const struct kt_chunk *chunk,
                        struct kt_scratch *scratch, struct kt_batch *batch);
void kt_raw_close(struct kt_source *source);

#endif
