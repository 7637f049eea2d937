/*
 * Brings the markers of programs that are already running into a recording. They write to the main buffer,
 * while a recording has an instance. A kernel with the option copy_trace_marker copies them for us. On an
 * older one we take them out of the main buffer, but only while nobody uses that for anything else, and we
 * never keep its pipes open, which would stop others from choosing a tracer. A zeroed struct brings none.
 */
#ifndef KT_RECORD_CAPTURE_MARKERS_H
#define KT_RECORD_CAPTURE_MARKERS_H

#include "record/capture/event_queue.h"
#include "record/capture/metadata/metadata.h"

enum kt_marker_route { KT_NO_ROUTE, KT_MARKERS_COPIED, KT_MARKERS_TAKEN };

struct kt_markers {
    enum kt_marker_route route;
    struct kt_session *session;
    unsigned long_size;
    uint32_t page_size;
    uint16_t ids[8]; /* of markers, trace_printk() and their stacks */
    size_t id_count;
    int lock_fd;         /* two recorders would each get half of the markers */
    int *statistics_fds; /* by CPU */
    int64_t since;
    size_t first_step, end_step; /* of the undo steps that are ours */
    bool was_off, is_taking, skips_main;

    atomic_bool is_ours; /* the drain's threads clear it when they find another user */
    atomic_bool has_switched_off;
    _Atomic uint64_t foreign_events;
};

/* While tracing is off. If markers cannot be had, it warns. Free it after an error too. */
kt_error *kt_markers_prepare(struct kt_markers *markers, struct kt_metadata *metadata);
void kt_markers_free(struct kt_markers *markers);
/* Whether a program must be given the instance's own file, for its markers to be sure to arrive. */
bool kt_markers_need_redirection(const struct kt_markers *markers);

/* Before the buffers are switched on: `now` is by their clock. The second, just after. */
void kt_markers_begin_at(struct kt_markers *markers, int64_t now);
kt_error *kt_markers_switch_on(struct kt_markers *markers);
/* Just before they are switched off. */
kt_error *kt_markers_switch_off(struct kt_markers *markers);
/* At each flush: tells if another user has come, and resumes once that one has gone. */
void kt_markers_tend(struct kt_markers *markers);

/* Moves the CPU's markers from the main buffer to the queue. One thread at a time may call for each CPU. */
kt_error *kt_markers_take(struct kt_markers *markers, uint16_t cpu, struct kt_event_queue *queue,
                          struct kt_buffer *scratch);

#endif
