/* Fields' values as Python's. Text is UTF-8 in which, as in the command's JSON, other bytes are spelt \xNN.
 */
#ifndef KT_PYTHON_VALUES_H
#define KT_PYTHON_VALUES_H

#include "common/errors.h"

#include "model/event.h"

PyObject *text_object(struct kt_span text);
/* None for NULL. */
PyObject *name_object(const char *name);
/* None for a negative number, which stands for one that is not known. */
PyObject *known_object(int64_t number);
PyObject *value_object(const kt_value *value);

/* Both consume the item, which may be NULL, and clear the container if anything has failed. */
void append_or_clear(PyObject **list, PyObject *item);
void store_or_clear(PyObject **dict, const char *name, PyObject *item);

#endif
