#include "common/errors.h"

PyObject *errors_attribute(const char *name)
{
    PyObject *module = PyImport_ImportModule("kestrace.errors");
    PyObject *key = module ? PyUnicode_InternFromString(name) : NULL;
    PyObject *attribute = key ? PyObject_GetAttr(module, key) : NULL;
    Py_XDECREF(key);
    Py_XDECREF(module);
    return attribute;
}

static PyObject *make_exception(const kt_error *error, PyObject *message)
{
    /* OSError chooses its own subclass, such as FileNotFoundError. */
    if (kt_error_cause(error) == KT_SYSTEM)
        return kt_error_errno(error)
                   ? PyObject_CallFunction(PyExc_OSError, "iO", kt_error_errno(error), message)
                   : PyObject_CallFunctionObjArgs(PyExc_OSError, message, NULL);
    PyObject *class = errors_attribute(kt_error_cause(error) == KT_BAD_USAGE ? "UsageError" : "InputError");
    PyObject *exception = class ? PyObject_CallFunctionObjArgs(class, message, NULL) : NULL;
    Py_XDECREF(class);
    return exception;
}

static void set_exception(const kt_error *error)
{
    const char *text = kt_error_message(error);
    PyObject *message = PyUnicode_DecodeUTF8(text, (Py_ssize_t)strlen(text), "backslashreplace");
    PyObject *exception = message ? make_exception(error, message) : NULL;
    if (exception)
        PyErr_SetObject((PyObject *)Py_TYPE(exception), exception);
    Py_XDECREF(exception);
    Py_XDECREF(message);
}

PyObject *raise_error(kt_error *error)
{
    if (!PyErr_Occurred() && kt_error_cause(error) == KT_NO_MEMORY)
        PyErr_NoMemory();
    else if (!PyErr_Occurred())
        set_exception(error);
    kt_error_free(error);
    return NULL;
}
