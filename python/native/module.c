#include "native/module.h"

#include "native/event.h"

PyTypeObject *trace_class, *event_class, *iterator_class;

static PyObject *probe(PyObject *module, PyObject *arguments)
{
    const char *path;
    (void)module;
    if (!PyArg_ParseTuple(arguments, "y", &path))
        return NULL;
    PyThreadState *saved = PyEval_SaveThread();
    bool is_trace = kt_trace_probe(path);
    PyEval_RestoreThread(saved);
    return PyBool_FromLong(is_trace);
}

static PyMethodDef functions[] = {
    {"probe", probe, METH_VARARGS, NULL},
    {"schema", schema_capsule, METH_O, NULL},
    {"tables", list_tables, METH_NOARGS, NULL},
    {"describe_result", describe_result, METH_O, NULL},
    {"result_stream", result_stream, METH_VARARGS, NULL},
    {"result_text", result_text, METH_VARARGS, NULL},
    {"record", record_kernel, METH_VARARGS, NULL},
    {"next_rows", next_rows, METH_O, NULL},
    {"rows_stream", rows_stream, METH_VARARGS, NULL},
    {0},
};

static struct PyModuleDef definition = {PyModuleDef_HEAD_INIT, .m_name = "kestrace._native", .m_size = -1,
                                        .m_methods = functions};

PyMODINIT_FUNC PyInit__native(void);

PyMODINIT_FUNC PyInit__native(void)
{
    PyObject *module = PyModule_Create(&definition);
    if (module && (trace_class = add_class(module, &trace_spec)) &&
        (event_class = add_class(module, &event_spec)) &&
        (iterator_class = add_class(module, &iterator_spec)) && add_ctf_writer(module) &&
        PyModule_AddStringConstant(module, "version", KT_VERSION) == 0)
        return module;
    Py_XDECREF(module);
    return NULL;
}
