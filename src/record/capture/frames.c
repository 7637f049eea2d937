/* The frames of a journal that describe the capture itself. */
#include "base/io/file.h"
#include "formats/tracedat/writer/page_encoder.h"
#include "record/capture/capture.h"

#include <inttypes.h>

static kt_error *write_text(struct kt_capture *capture, struct kt_frame_label label, kt_frame_sink *sink,
                            void *data)
{
    struct kt_span text = kt_buffer_since(&capture->text, 0);
    KT_NEED(!capture->text.failed);
    return kt_metadata_write_frame(&capture->metadata, label, text, sink, data);
}

/* The list of modules tells where each begins now, as last_boot_info does for then. */
static kt_error *write_last_boot(struct kt_capture *capture, size_t number, kt_frame_sink *sink, void *data)
{
    capture->text.size = 0;
    kt_put_text(&capture->text, capture->session.buffers.items[number].last_boot);
    KT_TRY(write_text(capture, (struct kt_frame_label){KT_FRAME_LAST_BOOT, (uint8_t)number, 0}, sink, data));
    capture->text.size = 0;
    if (capture->session.tracefs.is_real)
        kt_error_free(kt_read_whole("/proc/modules", SIZE_MAX, &capture->text));
    return write_text(capture, (struct kt_frame_label){.kind = KT_FRAME_MODULES}, sink, data);
}

kt_error *kt_capture_write_start(struct kt_capture *capture, const struct kt_log_place *place,
                                 kt_frame_sink *sink, void *data)
{
    struct kt_buffer *text = &capture->text;
    const struct utsname *system = &capture->system;
    text->size = 0;
    kt_put_format(text,
                  "recorder=kestrace " KT_VERSION
                  "\nhost=%s\nkernel=%s\nmachine=%s\nbig_endian=%d\nlong_size=%u\ncpus=%u\n",
                  system->nodename, system->release, system->machine, KT_HOST_BIG_ENDIAN,
                  capture->metadata.long_size, capture->session.cpu_count);
    if (place) {
        kt_put_text(text, "log=");
        kt_put_log_place(text, place);
        kt_put_char(text, '\n');
    }
    KT_TRY(write_text(capture, (struct kt_frame_label){.kind = KT_FRAME_SYSTEM}, sink, data));
    for (size_t i = 0; i < capture->session.buffers.count; i++) {
        const struct kt_live_buffer *buffer = &capture->session.buffers.items[i];
        text->size = 0;
        kt_put_format(text, "name=%s\nclock=%s\npage_size=%u\n", buffer->name, buffer->clock,
                      buffer->page_size);
        if (!kt_scope_is_whole(&buffer->scope)) {
            kt_put_text(text, "scope=");
            kt_put_scope(text, &buffer->scope);
            kt_put_char(text, '\n');
        }
        KT_TRY(write_text(capture, (struct kt_frame_label){KT_FRAME_BUFFER, (uint8_t)i, 0}, sink, data));
        if (buffer->last_boot)
            KT_TRY(write_last_boot(capture, i, sink, data));
    }
    return kt_metadata_write(&capture->metadata, sink, data);
}

kt_error *kt_capture_write_flush(struct kt_capture *capture, kt_frame_sink *sink, void *data)
{
    capture->text.size = 0;
    kt_put_format(&capture->text, "now=%" PRId64 "\n", capture->now);
    return write_text(capture, (struct kt_frame_label){.kind = KT_FRAME_FLUSH}, sink, data);
}

/* A tracer that has found nothing gives only comments. */
static bool has_events(struct kt_span report)
{
    while (report.size) {
        struct kt_span line = kt_span_trim(kt_span_cut(&report, '\n'));
        if (line.size && !kt_span_starts(line, "#"))
            return true;
    }
    return false;
}

static kt_error *write_report(struct kt_capture *capture, size_t number, kt_frame_sink *sink, void *data)
{
    struct kt_live_buffer *buffer = &capture->session.buffers.items[number];
    KT_TRY(kt_tracefs_read(&capture->session.tracefs, buffer->folder, "trace", &capture->text));
    KT_TRY(write_text(capture, (struct kt_frame_label){KT_FRAME_REPORT, (uint8_t)number, 0}, sink, data));
    buffer->has_saved_report = true;
    buffer->found_worst_case = has_events(kt_buffer_since(&capture->text, 0));
    return NULL;
}

kt_error *kt_capture_write_end(struct kt_capture *capture, kt_frame_sink *sink, void *data)
{
    for (size_t i = 0; i < capture->session.buffers.count; i++)
        if (capture->session.buffers.items[i].has_report)
            KT_TRY(write_report(capture, i, sink, data));
    for (size_t i = 0; i < capture->readers.count; i++) {
        const struct kt_cpu_reader *reader = &capture->readers.items[i];
        if (reader->buffer->is_snapshot)
            continue;
        KT_TRY(kt_cpu_reader_statistics(reader, &capture->text));
        KT_TRY(write_text(capture, kt_reader_label(reader, KT_FRAME_STATISTICS), sink, data));
    }
    KT_TRY(kt_capture_write_flush(capture, sink, data));
    capture->text.size = 0;
    return write_text(capture, (struct kt_frame_label){.kind = KT_FRAME_END}, sink, data);
}

/* What is left in a recording's buffer goes with it. What an extraction leaves is missing here, but not lost.
 */
static kt_error *write_gap(struct kt_capture *capture, size_t number, kt_frame_sink *sink, void *data)
{
    const struct kt_cpu_reader *reader = &capture->readers.items[number];
    struct kt_cpu_statistics statistics;
    uint64_t refused = capture->totals[number].refused;
    KT_TRY(kt_capture_statistics(capture, number, &statistics));
    if (!refused && !statistics.unread && !reader->buffer->is_snapshot)
        return NULL;
    uint64_t lost = refused + (capture->request ? statistics.unread : 0);
    bool is_counted = lost && !(capture->request && statistics.overwritten);
    struct kt_page_encoder encoder = {
        reader->buffer->page_size, {KT_HOST_BIG_ENDIAN, capture->metadata.long_size}, .pages = {0}};
    kt_error *error = kt_page_begin_after_loss(&encoder, statistics.now, is_counted ? (int64_t)lost : -1);
    kt_page_end(&encoder);
    if (!error)
        error = kt_metadata_write_frame(&capture->metadata, kt_reader_label(reader, KT_FRAME_PAGES),
                                        kt_buffer_since(&encoder.pages, 0), sink, data);
    kt_buffer_free(&encoder.pages);
    return error;
}

kt_error *kt_capture_write_gaps(struct kt_capture *capture, kt_frame_sink *sink, void *data)
{
    for (size_t i = 0; i < capture->readers.count; i++)
        KT_TRY(write_gap(capture, i, sink, data));
    return NULL;
}
