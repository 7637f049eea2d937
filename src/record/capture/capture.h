/* What recording, logging, streaming and extracting share: buffers, their drain, and the beat of flushes. */
#ifndef KT_RECORD_CAPTURE_CAPTURE_H
#define KT_RECORD_CAPTURE_CAPTURE_H

#include "formats/journal/log_folder.h"
#include "record/capture/drain.h"
#include "record/capture/metadata.h"

#include <sys/utsname.h>

struct kt_capture {
    struct kt_control *control;
    const struct kt_request *request; /* NULL if the buffers were only found */
    struct utsname system;
    struct kt_session session;
    struct kt_metadata metadata;
    KT_VECTOR(struct kt_cpu_reader) readers;
    uint64_t *events; /* that each reader has delivered */
    struct kt_drain *drain;
    kt_page_sink *sink;
    void *data;

    int64_t interval, next_flush, deadline, next_module_check;
    uint64_t strays_before; /* events in the main buffer, which we do not read */
    /* At the last flush, by the first buffer's clock. All earlier events have been delivered. */
    int64_t now;
    int64_t flushed_at; /* the same moment, by kt_steady_time() */
    bool counts_ticks;
    bool has_ended;
    struct kt_buffer text;
};

/* Sets the kernel up, with tracing off. Close the capture after an error too. */
kt_error *kt_capture_set_up(struct kt_capture *capture, struct kt_control *control,
                            const struct kt_request *request);
/* Instead: open it, let its session find buffers, and attach to them. */
kt_error *kt_capture_open(struct kt_capture *capture, struct kt_control *control);
kt_error *kt_capture_attach(struct kt_capture *capture);
/* Puts tracefs back. */
void kt_capture_close(struct kt_capture *capture);

/* Refuses the tracers that keep a worst case, and buffers with different clocks. */
kt_error *kt_capture_require_flow(const struct kt_capture *capture, const char *command);
/* Switches tracing on and lets the program begin. For `budget`, see struct kt_drain_setup. */
kt_error *kt_capture_start(struct kt_capture *capture, int64_t interval, uint64_t budget, kt_page_sink *sink,
                           void *data);
/* Waits for the next beat or a wake-up, and flushes. At the end it switches tracing off first. */
kt_error *kt_capture_advance(struct kt_capture *capture);
/* Switches tracing off and stops the drain, if that has not been done. */
kt_error *kt_capture_stop(struct kt_capture *capture);

/* The frames that a journal begins with, and those it ends with. `place` is NULL but in a log. */
kt_error *kt_capture_write_start(struct kt_capture *capture, const struct kt_log_place *place,
                                 kt_frame_sink *sink, void *data);
kt_error *kt_capture_write_flush(struct kt_capture *capture, kt_frame_sink *sink, void *data);
kt_error *kt_capture_write_end(struct kt_capture *capture, kt_frame_sink *sink, void *data);

/* Tells of each CPU's events and losses, with advice. The capture must have been stopped. */
kt_error *kt_capture_tell_totals(struct kt_capture *capture, bool only_if_lost);

static inline struct kt_frame_label kt_reader_label(const struct kt_cpu_reader *reader,
                                                    enum kt_frame_kind kind)
{
    return (struct kt_frame_label){kind, reader->buffer_number, reader->cpu};
}

#endif
