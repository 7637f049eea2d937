/* What the classes of the reader and of the CTF writer share. */
#ifndef KT_PYTHON_CLASSES_H
#define KT_PYTHON_CLASSES_H

#include "common/errors.h"

/* Lets other threads run during a call that returns a kt_error. */
#define WITHOUT_GIL(call)                           \
    ({                                              \
        PyThreadState *saved = PyEval_SaveThread(); \
        kt_error *outcome = (call);                 \
        PyEval_RestoreThread(saved);                \
        outcome;                                    \
    })

/* NULL with an exception. */
static inline PyTypeObject *add_class(PyObject *module, PyType_Spec *spec)
{
    PyTypeObject *class = (PyTypeObject *)PyType_FromSpec(spec);
    return class && PyModule_AddType(module, class) == 0 ? class : NULL;
}

/* The last step of an instance's deallocator. */
static inline void free_instance(PyObject *self)
{
    PyTypeObject *class = Py_TYPE(self);
    ((freefunc)PyType_GetSlot(class, Py_tp_free))(self);
    Py_DECREF(class);
}

/* ctf_writer/module.c. False with an exception. */
bool add_ctf_writer(PyObject *module);

#endif
