/* What the module's files share: its classes, and the functions that it lists. */
#ifndef KT_PYTHON_MODULE_H
#define KT_PYTHON_MODULE_H

#include "common/classes.h"

extern PyTypeObject *trace_class, *event_class, *iterator_class;

/* The methods of Trace that other files define. The stub file describes them. */
PyObject *trace_types(PyObject *self, PyObject *unused);
PyObject *trace_fields(PyObject *self, PyObject *id);
PyObject *trace_buffers(PyObject *self, PyObject *unused);
PyObject *trace_select(PyObject *self, PyObject *query);
PyObject *trace_summarise(PyObject *self, PyObject *query);
PyObject *trace_chunks(PyObject *self, PyObject *arguments);
PyObject *trace_events(PyObject *self, PyObject *arguments);
PyObject *trace_event_stream(PyObject *self, PyObject *arguments);
PyObject *trace_table_stream(PyObject *self, PyObject *arguments);
PyObject *trace_analyse(PyObject *self, PyObject *arguments);
PyObject *trace_sql(PyObject *self, PyObject *arguments);
PyObject *trace_convert(PyObject *self, PyObject *arguments);
PyObject *trace_ctf_class(PyObject *self, PyObject *id);
PyObject *trace_packet_ranges(PyObject *self, PyObject *unused);

/* And the module's functions. */
PyObject *schema_capsule(PyObject *module, PyObject *shape);
PyObject *list_tables(PyObject *module, PyObject *unused);
PyObject *describe_result(PyObject *module, PyObject *capsule);
PyObject *result_stream(PyObject *module, PyObject *arguments);
PyObject *result_text(PyObject *module, PyObject *arguments);
PyObject *record_kernel(PyObject *module, PyObject *arguments);
PyObject *next_rows(PyObject *module, PyObject *capsule);
PyObject *rows_stream(PyObject *module, PyObject *arguments);

/* From a tuple of names and values, into which the list points. Free it. NULL with an exception. */
struct kt_setting *parse_settings(PyObject *given);

#endif
