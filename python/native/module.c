#include "native/module.h"

#include "native/event.h"

PyTypeObject *trace_class, *event_class, *iterator_class;

void free_instance(PyObject *self)
{
    PyTypeObject *class = Py_TYPE(self);
    ((freefunc)PyType_GetSlot(class, Py_tp_free))(self);
    Py_DECREF(class);
}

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
    {"providers", list_providers, METH_NOARGS, NULL},
    {"answer_stream", answer_stream, METH_VARARGS, NULL},
    {0},
};

static struct PyModuleDef definition = {PyModuleDef_HEAD_INIT, .m_name = "kestrace._native", .m_size = -1,
                                        .m_methods = functions};

static bool add_class(PyObject *module, PyType_Spec *spec, PyTypeObject **class)
{
    *class = (PyTypeObject *)PyType_FromSpec(spec);
    return *class && PyModule_AddType(module, *class) == 0;
}

PyMODINIT_FUNC PyInit__native(void);

PyMODINIT_FUNC PyInit__native(void)
{
    PyObject *module = PyModule_Create(&definition);
    if (module && add_class(module, &trace_spec, &trace_class) &&
        add_class(module, &event_spec, &event_class) && add_class(module, &iterator_spec, &iterator_class) &&
        PyModule_AddStringConstant(module, "version", KT_VERSION) == 0)
        return module;
    Py_XDECREF(module);
    return NULL;
}
