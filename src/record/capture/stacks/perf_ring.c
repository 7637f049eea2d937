#include "record/capture/stacks/perf_ring.h"

#include <errno.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

kt_error *kt_perf_event_open(struct perf_event_attr attr, unsigned cpu, int clock, int *fd)
{
    attr.size = sizeof(attr);
    attr.disabled = attr.use_clockid = true;
    attr.clockid = clock;
    *fd = (int)syscall(SYS_perf_event_open, &attr, -1, (int)cpu, -1, PERF_FLAG_FD_CLOEXEC);
    if (*fd >= 0 || errno == ENODEV)
        return NULL;
    return kt_fail_errno(
        "--user-stacks needs the kernel's perf events, and root or CAP_PERFMON: cannot open one on CPU %u",
        cpu);
}

kt_error *kt_perf_ring_map(struct kt_perf_ring *ring, int fd, size_t size)
{
    void *mapped = mmap(NULL, (size_t)getpagesize() + size, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    if (mapped == MAP_FAILED)
        return kt_fail_errno("--user-stacks cannot lock %zu KiB for each CPU; lower -b, or raise 'ulimit -l'",
                             size / KT_KIB);
    ring->control = mapped;
    ring->size = size;
    /* So that a record can always be copied. */
    KT_NEED(kt_buffer_reserve(&ring->copy, UINT16_MAX));
    return NULL;
}

void kt_perf_ring_free(struct kt_perf_ring *ring)
{
    if (ring->control)
        munmap(ring->control, (size_t)getpagesize() + ring->size);
    kt_buffer_free(&ring->copy);
}

uint64_t kt_perf_ring_end(const struct kt_perf_ring *ring)
{
    return ring->control ? __atomic_load_n(&ring->control->data_head, __ATOMIC_ACQUIRE) : 0;
}

bool kt_perf_ring_peek(struct kt_perf_ring *ring, uint64_t end, struct perf_event_header *header,
                       struct kt_span *body)
{
    if (!ring->control || ring->control->data_tail >= end)
        return false;
    const char *data = (const char *)ring->control + getpagesize();
    /* Records are whole words, so a header never wraps. */
    size_t at = (size_t)ring->control->data_tail & (ring->size - 1);
    memcpy(header, data + at, sizeof(*header));
    if (header->size < sizeof(*header))
        return false;
    at += sizeof(*header);
    *body = (struct kt_span){data + at, header->size - sizeof(*header)};
    if (at + body->size > ring->size) {
        memcpy(ring->copy.data, data + at, ring->size - at);
        memcpy(ring->copy.data + (ring->size - at), data, body->size - (ring->size - at));
        body->data = ring->copy.data;
    }
    return true;
}

void kt_perf_ring_pop(struct kt_perf_ring *ring, const struct perf_event_header *header)
{
    __atomic_store_n(&ring->control->data_tail, ring->control->data_tail + header->size, __ATOMIC_RELEASE);
}
