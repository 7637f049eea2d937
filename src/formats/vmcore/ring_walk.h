/*
 * Lists one CPU's pages from the kernel's own structures. The reader's page comes first. The rest are a ring,
 * in which a flag in a link marks the oldest, and the commit page is the last that the kernel vouches for.
 */
#ifndef KT_VMCORE_RING_WALK_H
#define KT_VMCORE_RING_WALK_H

#include "formats/vmcore/kernel/kernel.h"
#include "formats/vmcore/ring_lanes.h"

struct kt_cpu_ring {
    struct kt_ring_lane committed;
    /* What the CPU was writing when it stopped: an event, and those of the interrupts that came meanwhile. */
    struct kt_ring_lane doubtful;
    uint64_t dropped;
};

/*
 * `address` is that of a struct ring_buffer_per_cpu. The lanes have their CPU and page size. `*pages_left`
 * bounds all the walks of a dump together.
 */
kt_error *kt_ring_walk(struct kt_crashed *kernel, uint64_t address, uint64_t *pages_left,
                       struct kt_cpu_ring *ring);

#endif
