/* The library's errors as Python's exceptions. Include this first, as Python.h asks. */
#ifndef KT_PYTHON_ERRORS_H
#define KT_PYTHON_ERRORS_H

#define PY_SSIZE_T_CLEAN
#include <Python.h>

#include "base/error.h"

/* Python 3.12's own takes no reference, even for the stable ABI, and older interpreters then free None. */
#undef Py_RETURN_NONE
#define Py_RETURN_NONE return Py_NewRef(Py_None)

/* Consumes the error, and returns NULL. An exception that is already set is its cause, and stands. */
PyObject *raise_error(kt_error *error);
/* An attribute of kestrace.errors. */
PyObject *errors_attribute(const char *name);

#endif
