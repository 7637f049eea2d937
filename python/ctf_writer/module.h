/* The C writer for kestrace.ctf and kestrace.babeltrace, which check what users give.
 */
#ifndef KT_PYTHON_CTF_WRITER_MODULE_H
#define KT_PYTHON_CTF_WRITER_MODULE_H

#include "common/classes.h"

#include "formats/ctf/writer/trace.h"

struct writer_object {
    PyObject base;
    kt_ctf_writer *writer; /* NULL once closed */
    size_t busy_streams;
};

struct event_type_object {
    PyObject base;
    struct writer_object *owner;
    const kt_ctf_event_type *type;
};

struct stream_object {
    PyObject base;
    struct writer_object *owner;
    kt_ctf_stream *stream;
    struct kt_arena values;
    bool is_busy;
};

extern PyType_Spec writer_spec, stream_spec;
extern PyTypeObject *event_type_class, *stream_class;

/* All that return false or NULL have set an exception. */

/* module.c */

/* Consumes the error. With none, returns None. */
PyObject *none_or_raise(kt_error *error);
bool check_open(const struct writer_object *writer);
/* The C type behind an EventType, if it is this writer's. */
const kt_ctf_event_type *event_type_of(PyObject *object, const struct writer_object *writer);

/* fields.c: from a tuple of tuples. The fields point into those. */
bool parse_fields(PyObject *given, struct kt_arena *arena, const struct kt_ctf_field **fields, size_t *count);

/* values.c: an event's, from a dict or a sequence. They last until the stream's next. */
const struct kt_ctf_value *convert_values(struct stream_object *stream, const kt_ctf_event_type *type,
                                          PyObject *given);

/* stream.c. Python code and other threads may run while a stream is in use, and must keep off it. */
bool handle_stream(struct stream_object *stream);
void release_stream(struct stream_object *stream);

/* table.c */
PyObject *describe_table(PyObject *module, PyObject *capsule);
PyObject *append_table(PyObject *module, PyObject *arguments);

#endif
