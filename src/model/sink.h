/*
 * The sink interface: a writer that events are pushed into. They come in the trace's order, gaps included and
 * with their tasks' names, a *part* of a few thousand at a time. Each part passes these stages, all optional:
 *
 *     prepare   on the calling thread, in order: what depends on earlier events
 *     encode    on any thread, beside other parts and the other stages: the bulk of the work
 *     place     on any thread, one part at a time and in order: decides where in the result it goes
 *     store     on any thread, like encode: writes it there
 *     write     on the calling thread, in order: for a sink that does not do it in those two
 *
 * A sink writes into a draft, which its driver publishes after finish() or removes after any error.
 */
#ifndef KT_MODEL_SINK_H
#define KT_MODEL_SINK_H

#include "model/event.h"

/* What the user may choose. Zero is the default, and each sink reads only its own. */
struct kt_sink_options {
    bool lttng_names;       /* CTF */
    unsigned dat_version;   /* 6 or 7 */
    bool uncompressed;      /* trace.dat */
    bool keep_all_metadata; /* trace.dat */
};

struct kt_query;

/* It outlives the sink. */
struct kt_sink_setup {
    struct kt_trace *trace; /* these two are for a sink that makes a pass of its own */
    const struct kt_query *query;
    struct kt_source *sources;
    size_t source_count;
    size_t type_count, stream_count; /* across the sources: see kt_type_id() and kt_stream_number() */
    const bool *streams;             /* those that are selected; NULL for all */
    const char *name;                /* of the result, for messages */
    const char *draft;               /* an empty file, or an empty folder */
    int fd;                          /* open on the draft */
    struct kt_notices *notices;      /* for whatever the target cannot hold, as KT_WARNING */
    const atomic_bool *stop;         /* if not NULL: once it is set, long work may fail with EINTR */
    bool is_whole;                   /* the sink gets every event of the trace */
    struct kt_sink_options options;
    /* For a sink that reads the events by itself: tells of its progress, and may end it with an error. */
    kt_error *(*watch)(uint64_t done, uint64_t total, void *data);
    void *watch_data;

    const struct kt_scope *scopes; /* for each of the trace's buffers: what the result lacks of it */
    /* Outside a series, it covers all time. Where pieces go by size, `end` is not known until finish(). */
    struct kt_piece_place piece;
};

struct kt_sink_part {
    size_t count;
    /* For prepare(), encode() and place(). Events are made one by one, as all of them would crowd a core's
     * cache. */
    void (*get_event)(const struct kt_sink_part *part, size_t index, kt_event *event);
    unsigned worker;            /* the running thread, below the trace's count of threads */
    struct kt_scratch *scratch; /* that thread's */
    /* The sink's own `part_size` bytes: zeroed at first, then as the last part to use them left them. */
    void *data;
};

typedef kt_error *kt_sink_stage(void *sink, const struct kt_sink_part *part);

struct kt_sink_format {
    const char *name;
    bool writes_folder;
    bool holds_reports; /* it copies the sources' latency reports, if it gets the whole trace */
    size_t part_size;

    kt_error *(*open)(const struct kt_sink_setup *setup, void **sink);
    /* Optional: true if open() has itself written all the events, and then how many. It gets no parts. */
    bool (*has_events)(const void *sink, uint64_t *count);
    /* Optional: false if this sink can do without prepare(), which is what keeps threads waiting. */
    bool (*needs_prepare)(const void *sink);
    kt_sink_stage *prepare, *encode, *place, *write;
    kt_sink_stage *store; /* it needs place() */

    /*
     * Optional. A sink that keeps the streams apart may take a whole trace unmerged, in place of parts. Each
     * chunk is then of one stream, and is encoded on any thread, with that thread's `part_size` bytes in
     * `own`. What that appended is written on the calling thread, in its stream's order.
     */
    kt_error *(*takes_chunks)(void *sink, bool *takes);
    kt_error *(*encode_chunk)(void *sink, const struct kt_batch *batch, void *own, struct kt_buffer *out);
    kt_error *(*write_chunk)(void *sink, const struct kt_stream *stream, struct kt_span encoded);

    /* After the last part, of which there may have been none. */
    kt_error *(*finish)(void *sink);
    /* Frees what a part's `data` owns, used or not. Optional. */
    void (*free_part)(void *data);
    /* Called last, whatever failed, if open() set `*sink`. */
    void (*close)(void *sink);

    /* Optional, and between parts: at most how large the result would be if it were finished now. */
    kt_error *(*measure)(void *sink, uint64_t *size);
};

#endif
