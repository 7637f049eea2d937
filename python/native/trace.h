/* An open trace, shared by its Python object and the passes over it. Any thread may hold or release one. */
#ifndef KT_PYTHON_TRACE_H
#define KT_PYTHON_TRACE_H

#include "common/errors.h"

#include "engine/trace.h"

struct handle {
    kt_trace *trace;
    atomic_uint holders;
    atomic_size_t notices_told;
    bool tells_only_damage;
};

extern PyType_Spec trace_spec;

/* A new hold on the handle of a Trace object. NULL, with an exception, if that is closed. */
struct handle *handle_of(PyObject *trace);
struct handle *handle_hold(struct handle *handle);
void handle_release(struct handle *handle);

/* What `describe` makes of the type with this id, once it is loaded. */
PyObject *describe_type(PyObject *trace, PyObject *id, PyObject *(*describe)(const kt_type *type));

#endif
