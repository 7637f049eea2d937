/* The Arrow stream interface over a maker of batches. Its consumer calls it on any thread, with or without
 * the GIL. */
#ifndef KT_PYTHON_STREAM_H
#define KT_PYTHON_STREAM_H

#include "native/pass.h"
#include "native/shape.h"

/* The first member of an allocated struct. */
struct stream {
    /* Leaves the batch's `release` NULL at the end. It is not called again after that, or after an error. */
    kt_error *(*next)(struct stream *stream, struct ArrowArray *batch);
    /* Frees what the rest of the struct owns, while the pass is still open. */
    void (*stop)(struct stream *stream);
    struct pass pass; /* need not be opened */
    struct kt_arena arena;
    struct shape shape;
    kt_error *error;
    bool has_ended;
};

/* Opens the pass and parses the shape. False with an exception. */
bool stream_open(struct stream *stream, PyObject *trace, PyObject *query, PyObject *shape);
/* Takes over the stream, which may be NULL, and frees it if an exception is set. */
PyObject *stream_capsule(struct stream *stream);

#endif
