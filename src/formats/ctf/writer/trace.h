/* What a CTF writer holds: all that its metadata will say, and its streams. */
#ifndef KT_FORMATS_CTF_WRITER_TRACE_H
#define KT_FORMATS_CTF_WRITER_TRACE_H

#include "base/map.h"
#include "formats/ctf/writer/folder.h"
#include "formats/ctf/writer/window.h"

#include <pthread.h>

struct kt_out_setting {
    const char *name;
    const char *text; /* NULL for a number */
    int64_t number;
};

struct kt_ctf_clock {
    const kt_ctf_writer *writer;
    struct kt_ctf_clock_options is; /* with no defaults left, and `offset_cycles` under a second */
};

struct kt_ctf_event_type {
    const kt_ctf_stream_type *stream_type;
    uint32_t id;
    const char *name, *uri;
    const int *log_level;
    struct kt_out_layout layout;
};

struct kt_ctf_stream_type {
    kt_ctf_writer *writer;
    uint32_t id;
    const kt_ctf_clock *clock;
    struct kt_out_layout layout;
    KT_VECTOR(const kt_ctf_event_type *) events;
    struct kt_map instances;
    uint64_t next_instance;
};

struct kt_ctf_stream {
    const kt_ctf_stream_type *type;
    struct kt_out_packets packets;
    struct kt_out_window window;
};

struct kt_ctf_writer {
    struct kt_out_folder folder;
    uint8_t uuid[KT_OUT_UUID_SIZE];
    bool has_uuid, is_tsdl, big_endian, is_finished;

    pthread_mutex_t lock; /* guards the rest, and the lists in stream types */
    struct kt_arena arena;
    KT_VECTOR(struct kt_out_setting) environment;
    KT_VECTOR(kt_ctf_clock *) clocks;
    KT_VECTOR(kt_ctf_stream_type *) stream_types;
    KT_VECTOR(kt_ctf_stream *) streams;
};

/* Fills a struct of options from a caller's, which may be NULL, or of another release's size. */
static inline void kt_out_parse_options(void *to, size_t size, const void *given)
{
    memset(to, 0, size);
    if (given)
        memcpy(to, given, KT_MIN(size, *(const size_t *)given));
}

/* An error once the writer is finished. */
kt_error *kt_out_check_open(const kt_ctf_writer *writer);

void kt_out_stream_free(kt_ctf_stream *stream);

/* Both need the writer's lock. */
void kt_out_put_tsdl(const kt_ctf_writer *writer, struct kt_buffer *out);
void kt_out_put_json(const kt_ctf_writer *writer, struct kt_buffer *out);

#endif
