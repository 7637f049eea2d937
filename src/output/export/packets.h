/* What both halves of the Perfetto export write. Each machine has its own sequences of packets. */
#ifndef KT_OUTPUT_EXPORT_PACKETS_H
#define KT_OUTPUT_EXPORT_PACKETS_H

#include "base/protobuf.h"
#include "model/perfetto_fields.h"
#include "output/export/export.h"

/* With one more, its importer refuses the file. */
#define KT_PERFETTO_CPU_LIMIT 1024

enum { TRACE_PACKET = 1 };
/* The second is from the range that Perfetto leaves unused. */
enum { CONFIG_SESSION_NAME = 22, CONFIG_OUR_TASKS = 900 };
enum { KERNEL_SYMBOLS = 26 };
enum { TRACK_UUID = 1, TRACK_NAME = 2, TRACK_THREAD = 4, TRACK_PARENT = 5 };
enum { EVENT_ANNOTATION = 4, EVENT_TYPE = 9, EVENT_TRACK = 11, EVENT_CATEGORY = 22, EVENT_NAME = 23 };
enum { SLICE_BEGIN = 1, SLICE_END = 2, INSTANT = 3 };
enum { NOTE_UNSIGNED = 3, NOTE_SIGNED = 4, NOTE_REAL = 5, NOTE_TEXT = 6, NOTE_NAME = 10 };

/* The first machine's. What is drawn is apart from what was recorded, so that a reader can pass over it. */
enum kt_sequence { KT_RECORDED = 1, KT_DRAWN = 0x6b740000 };

struct kt_perfetto_export {
    struct kt_export export;
    bool *is_kernel;   /* for each source */
    bool *has_wakings; /* the same */
    struct kt_perfetto_worker *workers;
    struct kt_map owners; /* by CPU and kind of fact: the buffer whose events are drawn, plus one */

    bool *is_unknown; /* for each CPU: the importer has the stand-in for an unknown task on it */
    uint64_t symbol_count;
};

/* Perfetto has no times below zero. */
static inline uint64_t kt_perfetto_time(int64_t time)
{
    return (uint64_t)KT_MAX(time, 0);
}

static inline bool kt_is_bundled(const struct kt_perfetto_export *sink, const struct kt_source *source,
                                 int32_t cpu)
{
    return sink->is_kernel[source->index] && cpu >= 0 && cpu < KT_PERFETTO_CPU_LIMIT;
}

/* A packet and the one message in it. */
struct kt_open_packet {
    size_t packet, message;
};

/* `time` is KT_NO_TIME for none. */
struct kt_open_packet kt_packet_begin(struct kt_buffer *out, enum kt_sequence sequence, uint32_t machine,
                                      int64_t time, unsigned message);
void kt_packet_end(struct kt_buffer *out, struct kt_open_packet open);
/* The message goes on for so many bytes, which are not in `out`. */
void kt_packet_end_before(struct kt_buffer *out, struct kt_open_packet open, size_t more);

void kt_put_kernel_symbol(struct kt_buffer *out, enum kt_sequence sequence, uint32_t machine, uint64_t key,
                          struct kt_span name);
/* With an `event`, it shows that one's fields. */
void kt_put_on_track(struct kt_buffer *out, struct kt_track_key track, int64_t time, unsigned type,
                     struct kt_span name, const kt_event *event);
/* Starts the drawing with those of its tracks that are to be described and have not been. */
kt_error *kt_describe_tracks(struct kt_export *export, struct kt_drawing *drawing);
/* Does that, and writes it. */
kt_error *kt_perfetto_add_drawing(struct kt_export *export, struct kt_drawing *drawing);

/* perfetto_spans.c: writes the start of the file, and the spans. */
kt_error *kt_perfetto_put_spans(struct kt_perfetto_export *sink);

#endif
