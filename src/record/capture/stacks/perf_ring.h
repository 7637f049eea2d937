/* The buffer that a perf event shares with the kernel. One thread at a time may read it. */
#ifndef KT_RECORD_CAPTURE_STACKS_PERF_RING_H
#define KT_RECORD_CAPTURE_STACKS_PERF_RING_H

#include "base/buffer.h"
#include "base/error.h"

#include <linux/perf_event.h>

/* A zeroed struct is unmapped, and has no records. */
struct kt_perf_ring {
    struct perf_event_mmap_page *control;
    size_t size;           /* of the data */
    struct kt_buffer copy; /* of a record that wraps round */
};

/* For all tasks on the CPU, switched off, with times by `clock`. `*fd` is -1 if that CPU is offline. */
kt_error *kt_perf_event_open(struct perf_event_attr attr, unsigned cpu, int clock, int *fd);
/* `size` is a power of two. */
kt_error *kt_perf_ring_map(struct kt_perf_ring *ring, int fd, size_t size);
void kt_perf_ring_free(struct kt_perf_ring *ring);

/* Where the kernel has got to. */
uint64_t kt_perf_ring_end(const struct kt_perf_ring *ring);
/* The oldest record, if it lies before `end`. The body lasts until it is popped. */
bool kt_perf_ring_peek(struct kt_perf_ring *ring, uint64_t end, struct perf_event_header *header,
                       struct kt_span *body);
void kt_perf_ring_pop(struct kt_perf_ring *ring, const struct perf_event_header *header);

#endif
