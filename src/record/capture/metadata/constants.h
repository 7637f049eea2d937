/*
 * What the running kernel knows and its print formats only name; formats/ftrace/constants.h describes it.
 * Each format is compiled as a reader would, and the values that went into it are kept. A zeroed struct has
 * none.
 */
#ifndef KT_RECORD_CAPTURE_METADATA_CONSTANTS_H
#define KT_RECORD_CAPTURE_METADATA_CONSTANTS_H

#include "formats/tracedat/writer/writer.h"
#include "record/kernel/tracefs.h"

struct kt_kernel_constants {
    struct kt_buffer lines;
    bool need_btf; /* a format has names that only a reader can look up, since libbpf is not at hand here */
};

/* Appends those of these formats. What the kernel does not tell is left out. */
kt_error *kt_kernel_constants_learn(struct kt_kernel_constants *constants, struct kt_tracefs *tracefs,
                                    unsigned long_size, const struct kt_dat_format_file *formats,
                                    size_t count);

/* Appends the kernel's BTF and its modules', if it has any. */
kt_error *kt_kernel_btf_read(struct kt_tracefs *tracefs, struct kt_buffer *bytes);

#endif
