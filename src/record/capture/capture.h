/*
 * What recording, logging, streaming and extracting share: the buffers, the threads that drain them, and a
 * flush at regular times, after which every CPU's events up to one moment have been delivered. Whatever costs
 * much CPU time is done before tracing is switched on or after it is off.
 */
#ifndef KT_RECORD_CAPTURE_CAPTURE_H
#define KT_RECORD_CAPTURE_CAPTURE_H

#include "formats/journal/log_folder.h"
#include "record/capture/drain.h"
#include "record/capture/intake.h"

#include <sys/utsname.h>

/* Called on the drain's threads, each with a packer of its own; for any one CPU, in order. */
typedef kt_error *kt_page_sink(size_t reader, struct kt_span pages, struct kt_packer *packer, void *data);

struct kt_capture_plan {
    int64_t interval; /* between flushes */
    uint64_t budget;  /* as in struct kt_drain_setup */
    kt_page_sink *sink;
    void *data;
    const struct kt_drain_gate *gate; /* or NULL */
    /* Its events are used as they come, so symbols cannot wait for the end. */
    bool is_live;
    int32_t helper_pid; /* one more thread of the recorder's; or 0 */
};

/* What became of one reader's events. */
struct kt_cpu_totals {
    struct kt_cpu_intake intake;
    uint64_t delivered;
    uint64_t refused; /* by the sink, after they had left the kernel */
};

struct kt_capture {
    struct kt_control *control;
    const struct kt_request *request; /* NULL if the buffers were only found */
    struct kt_capture_plan plan;
    struct utsname system;
    struct kt_session session;
    struct kt_metadata metadata;
    struct kt_markers markers;
    struct kt_user_stacks *user_stacks; /* or NULL */
    struct kt_intake intake;
    KT_VECTOR(struct kt_cpu_reader) readers;
    struct kt_cpu_totals *totals; /* for each reader */
    struct kt_drain *drain;

    int64_t next_flush, deadline, next_module_check;
    /* At the last flush, by the first buffer's clock. All earlier events have been delivered. */
    int64_t now;
    int64_t flushed_at; /* the same moment, by kt_steady_time() */
    bool counts_ticks;
    bool is_on, has_ended;
    bool has_failed; /* its owner sets this if the last flush did not empty the buffers */
    struct kt_buffer text;
};

/* capture.c */

/* Sets the kernel up, with tracing off. Close the capture after an error too. */
kt_error *kt_capture_set_up(struct kt_capture *capture, struct kt_control *control,
                            const struct kt_request *request, struct kt_keeper keeper);
/* Instead: open it, let its session find buffers, and attach to them. */
kt_error *kt_capture_open(struct kt_capture *capture, struct kt_control *control);
kt_error *kt_capture_attach(struct kt_capture *capture);
/* Puts tracefs back. */
void kt_capture_close(struct kt_capture *capture);

/* Refuses the tracers that keep a worst case, and buffers with different clocks. */
kt_error *kt_capture_require_flow(const struct kt_capture *capture, const char *command);
/* Switches tracing on and lets the program begin. */
kt_error *kt_capture_start(struct kt_capture *capture, struct kt_capture_plan plan);
/* Waits for the next flush or a wake-up, and flushes. At the end it switches tracing off first. */
kt_error *kt_capture_advance(struct kt_capture *capture);
/* Switches tracing off and stops the drain, if that has not been done. */
kt_error *kt_capture_stop(struct kt_capture *capture);

kt_error *kt_capture_statistics(struct kt_capture *capture, size_t reader,
                                struct kt_cpu_statistics *statistics);

/* frames.c: those that a journal begins with, and those it ends with. `place` is NULL but in a log. */

kt_error *kt_capture_write_start(struct kt_capture *capture, const struct kt_log_place *place,
                                 kt_frame_sink *sink, void *data);
kt_error *kt_capture_write_flush(struct kt_capture *capture, kt_frame_sink *sink, void *data);
kt_error *kt_capture_write_end(struct kt_capture *capture, kt_frame_sink *sink, void *data);
/* For a capture that was stopped early: a gap at the end of each CPU whose events did not all get delivered.
 */
kt_error *kt_capture_write_gaps(struct kt_capture *capture, kt_frame_sink *sink, void *data);

/* totals.c: the capture must have been stopped */

/* Tells of each CPU's events and losses, with advice. */
kt_error *kt_capture_tell_totals(struct kt_capture *capture, bool only_if_lost);
/* Those that were delivered. A latency tracer's report counts as one. */
uint64_t kt_capture_event_count(const struct kt_capture *capture);

static inline struct kt_frame_label kt_reader_label(const struct kt_cpu_reader *reader,
                                                    enum kt_frame_kind kind)
{
    return (struct kt_frame_label){kind, reader->buffer_number, reader->cpu};
}

#endif
