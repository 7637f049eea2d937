#include "ctf_writer/module.h"

PyTypeObject *event_type_class, *stream_class;

PyObject *none_or_raise(kt_error *error)
{
    return error ? raise_error(error) : Py_NewRef(Py_None);
}

bool check_open(const struct writer_object *writer)
{
    return writer->writer || raise_error(kt_fail(KT_BAD_USAGE, "the writer is closed"));
}

const kt_ctf_event_type *event_type_of(PyObject *object, const struct writer_object *writer)
{
    const struct event_type_object *type = (struct event_type_object *)object;
    if (Py_IS_TYPE(object, event_type_class) && type->owner == writer)
        return type->type;
    raise_error(kt_fail(KT_BAD_USAGE, "that is not one of this writer's event types"));
    return NULL;
}

static void free_event_type(PyObject *self)
{
    Py_DECREF(((struct event_type_object *)self)->owner);
    free_instance(self);
}

static PyType_Spec event_type_spec = {"kestrace._native.EventType", sizeof(struct event_type_object), 0,
                                      Py_TPFLAGS_DEFAULT | Py_TPFLAGS_DISALLOW_INSTANTIATION,
                                      (PyType_Slot[]){{Py_tp_dealloc, free_event_type}, {0}}};

static PyMethodDef functions[] = {
    {"describe_table", describe_table, METH_O, NULL},
    {"append_table", append_table, METH_VARARGS, NULL},
    {0},
};

bool add_ctf_writer(PyObject *module)
{
    return PyModule_AddFunctions(module, functions) == 0 && add_class(module, &writer_spec) &&
           (event_type_class = add_class(module, &event_type_spec)) &&
           (stream_class = add_class(module, &stream_spec));
}
