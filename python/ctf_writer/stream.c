#include "ctf_writer/module.h"

bool handle_stream(struct stream_object *stream)
{
    if (!check_open(stream->owner))
        return false;
    if (stream->is_busy)
        return raise_error(kt_fail(KT_BAD_USAGE, "stream '%s' is in use; give each thread its own",
                                   stream->stream->packets.name));
    stream->is_busy = true;
    stream->owner->busy_streams++;
    return true;
}

void release_stream(struct stream_object *stream)
{
    stream->is_busy = false;
    stream->owner->busy_streams--;
}

static PyObject *append(struct stream_object *self, PyObject *const *arguments, Py_ssize_t count)
{
    if (count != 3)
        return PyErr_Format(PyExc_TypeError, "append() takes a type, a time and values");
    const kt_ctf_event_type *type = event_type_of(arguments[0], self->owner);
    long long time = type ? PyLong_AsLongLong(arguments[1]) : -1;
    if ((time == -1 && PyErr_Occurred()) || !type || !handle_stream(self))
        return NULL;
    const struct kt_ctf_value *values = convert_values(self, type, arguments[2]);
    kt_error *error =
        values ? kt_ctf_stream_append(self->stream, type, time, values, kt_out_value_count(&type->layout))
               : NULL;
    release_stream(self);
    return values ? none_or_raise(error) : NULL;
}

static PyObject *discard(struct stream_object *self, PyObject *arguments)
{
    long long time, count;
    if (!PyArg_ParseTuple(arguments, "LL", &time, &count) || !handle_stream(self))
        return NULL;
    kt_error *error = kt_ctf_stream_discard(self->stream, time, count);
    release_stream(self);
    return none_or_raise(error);
}

static PyObject *flush(struct stream_object *self, PyObject *nothing)
{
    (void)nothing;
    if (!handle_stream(self))
        return NULL;
    kt_error *error = WITHOUT_GIL(kt_ctf_stream_flush(self->stream));
    release_stream(self);
    return none_or_raise(error);
}

static void free_stream(PyObject *object)
{
    struct stream_object *self = (struct stream_object *)object;
    kt_arena_free(&self->values);
    Py_DECREF(self->owner);
    free_instance(object);
}

static PyMethodDef methods[] = {
    {"append", (PyCFunction)(void (*)(void))append, METH_FASTCALL, NULL},
    {"discard", (PyCFunction)discard, METH_VARARGS, NULL},
    {"flush", (PyCFunction)flush, METH_NOARGS, NULL},
    {0},
};

PyType_Spec stream_spec = {"kestrace._native.Stream", sizeof(struct stream_object), 0,
                           Py_TPFLAGS_DEFAULT | Py_TPFLAGS_DISALLOW_INSTANTIATION,
                           (PyType_Slot[]){{Py_tp_dealloc, free_stream}, {Py_tp_methods, methods}, {0}}};
