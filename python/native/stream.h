/* Arrow streams for Python. Their consumer calls them on any thread, with or without the GIL. */
#ifndef KT_PYTHON_STREAM_H
#define KT_PYTHON_STREAM_H

#include "native/pass.h"

#include "api/arrow/stream.h"

/* One that reads a trace. It is the first member of a struct from calloc(). */
struct stream {
    struct kt_arrow_stream arrow;
    /* Frees what the rest of the struct owns, while the pass is still open. */
    void (*stop)(struct stream *stream);
    struct pass pass;
};

/* All that return false or NULL have set an exception. */

bool parse_shape(PyObject *given, struct kt_arena *arena, struct kt_arrow_shape *shape);
/* Opens the pass and parses the shape. Set `arrow.next` and `stop` first. */
bool stream_open(struct stream *stream, PyObject *trace, PyObject *query, PyObject *shape);
/* Takes over the stream, and frees it if an exception is set. */
PyObject *stream_capsule(struct kt_arrow_stream *stream);
/* The same for one that is exported. `error` is from making it, and is consumed. */
PyObject *exported_capsule(struct ArrowArrayStream *stream, kt_error *error);
struct ArrowArrayStream *stream_in(PyObject *capsule);

#endif
