/* Recording. kestrace/_record.py has what users call. */
#include "native/module.h"

#include "native/values.h"

#include <kestrace/record.h>

struct callbacks {
    PyObject *goes_on, *lines;
};

static bool watch(uint64_t done, uint64_t total, void *data)
{
    PyGILState_STATE state = PyGILState_Ensure();
    PyObject *answer = PyErr_Occurred()
                           ? NULL
                           : PyObject_CallFunction(((struct callbacks *)data)->goes_on, "KK",
                                                   (unsigned long long)done, (unsigned long long)total);
    bool goes_on = answer == Py_True;
    Py_XDECREF(answer);
    PyGILState_Release(state);
    return goes_on;
}

static void tell(const char *line, void *data)
{
    PyGILState_STATE state = PyGILState_Ensure();
    PyObject *text = PyErr_Occurred() ? NULL : name_object(line);
    if (text)
        PyList_Append(((struct callbacks *)data)->lines, text);
    Py_XDECREF(text);
    PyGILState_Release(state);
}

PyObject *record_kernel(PyObject *module, PyObject *arguments)
{
    struct callbacks callbacks;
    PyObject *given, *words;
    const char *path;
    (void)module;
    if (!PyArg_ParseTuple(arguments, "yO!O!OO!", &path, &PyTuple_Type, &given, &PyTuple_Type, &words,
                          &callbacks.goes_on, &PyList_Type, &callbacks.lines))
        return NULL;
    struct kt_setting *settings = parse_settings(given);
    char **command = settings ? (char **)calloc((size_t)PyTuple_Size(words) + 1, sizeof(*command)) : NULL;
    for (Py_ssize_t i = 0; command && !PyErr_Occurred() && i < PyTuple_Size(words); i++)
        PyBytes_AsStringAndSize(PyTuple_GetItem(words, i), &command[i], NULL);
    struct kt_record_options options = {sizeof(options), settings, (const char *const *)command,
                                        watch,           tell,     &callbacks};
    kt_error *error =
        command && !PyErr_Occurred() ? WITHOUT_GIL(kt_kernel_record(path, &options)) : kt_no_memory();
    free(settings);
    free((void *)command);
    return error ? raise_error(error) : PyErr_Occurred() ? NULL : Py_NewRef(Py_None);
}
