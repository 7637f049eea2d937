/* The Arrow stream interface over a maker of batches. Its consumer may call it on any thread. */
#ifndef KT_API_ARROW_STREAM_H
#define KT_API_ARROW_STREAM_H

#include "api/arrow/shape.h"

/* The first member of a struct from calloc(). */
struct kt_arrow_stream {
    /* Leaves the batch's `release` NULL at the end. It is not called again after that, or after an error. */
    kt_error *(*next)(struct kt_arrow_stream *stream, struct ArrowArray *batch);
    /* Frees what the rest of the struct owns. It is called once, and `error` tells whether the stream failed.
     */
    void (*stop)(struct kt_arrow_stream *stream);
    struct kt_arena arena;
    struct kt_arrow_shape shape;
    kt_error *error;
    bool has_ended;
};

/* Takes over the stream. If there is an `error` from making it, it frees the stream and returns that. */
kt_error *kt_arrow_stream_export(struct kt_arrow_stream *stream, kt_error *error,
                                 struct ArrowArrayStream *exported);
void kt_arrow_stream_free(struct kt_arrow_stream *stream);
/* For the consumer of one of these: its next batch, or the error itself in place of a status and a text. */
kt_error *kt_arrow_stream_pull(struct ArrowArrayStream *exported, struct ArrowArray *batch);

#endif
