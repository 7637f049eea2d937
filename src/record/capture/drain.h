/* Threads that empty the kernel's buffers as they fill, and completely when asked. */
#ifndef KT_RECORD_CAPTURE_DRAIN_H
#define KT_RECORD_CAPTURE_DRAIN_H

#include "formats/journal/frame.h"
#include "record/capture/cpu_reader.h"

/* Called on the drain's threads, each with a packer of its own; for any one CPU, in order. */
typedef kt_error *kt_page_sink(size_t reader, struct kt_span pages, struct kt_packer *packer, void *data);

struct kt_drain_setup {
    struct kt_cpu_reader *readers;
    size_t reader_count;
    const struct kt_control *control; /* it is woken by an error, or once the budget is spent */
    bool only_flushes;
    uint64_t budget; /* of bytes between flushes, after which the rest is left to the kernel; 0 for none */
    kt_page_sink *sink;
    void *data;
};

struct kt_drain;

kt_error *kt_drain_start(const struct kt_drain_setup *setup, struct kt_drain **drain);
/* Returns once all that was in the buffers at the call has gone to the sink. A thread's error shows here. */
kt_error *kt_drain_flush(struct kt_drain *drain);
void kt_drain_free(struct kt_drain *drain);

#endif
