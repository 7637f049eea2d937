/* Threads that empty the kernel's buffers as they fill, and completely when asked. */
#ifndef KT_RECORD_CAPTURE_DRAIN_H
#define KT_RECORD_CAPTURE_DRAIN_H

#include "formats/journal/frame.h"
#include "record/capture/cpu_reader.h"

/* Each thread has its own, for the sink to use. */
struct kt_drain_tools {
    struct kt_packer packer;
    struct kt_buffer scratch;
};

/* Called on the drain's threads after each turn of a reader, even if it got no pages; for any one CPU, in
 * order. */
typedef kt_error *kt_drain_sink(size_t reader, struct kt_span pages, struct kt_drain_tools *tools,
                                void *data);

/* Pages cannot be put back in the kernel, so this lets a sink make sure of room for them first. */
struct kt_drain_gate {
    kt_error *(*reserve)(size_t size, void *data);
    void (*release)(size_t size, void *data);
    void *data;
};

struct kt_drain_setup {
    struct kt_cpu_reader *readers;
    size_t reader_count;
    const struct kt_control *control; /* it is woken by an error, or once the budget is spent */
    bool only_flushes;
    uint64_t budget; /* of bytes between flushes, after which the rest is left to the kernel; 0 for none */
    kt_drain_sink *sink;
    void *data;
    const struct kt_drain_gate *gate; /* or NULL */
};

struct kt_drain;

#define KT_DRAIN_THREAD_LIMIT 32

/* The threads touch no reader until kt_drain_begin(). Free it after an error too. */
kt_error *kt_drain_start(const struct kt_drain_setup *setup, struct kt_drain **drain);
/* Fills `pids`, and returns how many threads there are. */
size_t kt_drain_pids(const struct kt_drain *drain, int32_t pids[KT_DRAIN_THREAD_LIMIT]);
void kt_drain_begin(struct kt_drain *drain);
/* Returns once all that was in the buffers at the call has gone to the sink. A thread's error shows here. */
kt_error *kt_drain_flush(struct kt_drain *drain);
void kt_drain_free(struct kt_drain *drain);

#endif
