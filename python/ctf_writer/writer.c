#include "ctf_writer/module.h"

static PyObject *create(PyTypeObject *class, PyObject *arguments, PyObject *keywords)
{
    const char *path, *uuid;
    Py_ssize_t uuid_size;
    int version, order, replace, in_place;
    (void)keywords;
    if (!PyArg_ParseTuple(arguments, "yiiy#pp", &path, &version, &order, &uuid, &uuid_size, &replace,
                          &in_place))
        return NULL;
    struct writer_object *self = (struct writer_object *)PyType_GenericAlloc(class, 0);
    if (!self)
        return NULL;
    struct kt_ctf_options options = {sizeof(options),
                                     (unsigned)version,
                                     (kt_ctf_order)order,
                                     uuid_size == KT_OUT_UUID_SIZE ? (const uint8_t *)uuid : NULL,
                                     replace,
                                     in_place};
    kt_error *error = kt_ctf_writer_create(path, &options, &self->writer);
    if (!error)
        return &self->base;
    Py_DECREF(self);
    return raise_error(error);
}

static void free_writer(PyObject *self)
{
    kt_ctf_writer_close(((struct writer_object *)self)->writer);
    free_instance(self);
}

static PyObject *set_text(struct writer_object *self, PyObject *arguments)
{
    const char *name, *text;
    if (!PyArg_ParseTuple(arguments, "ss", &name, &text) || !check_open(self))
        return NULL;
    return none_or_raise(kt_ctf_writer_set_text(self->writer, name, text));
}

static PyObject *set_number(struct writer_object *self, PyObject *arguments)
{
    const char *name;
    long long number;
    if (!PyArg_ParseTuple(arguments, "sL", &name, &number) || !check_open(self))
        return NULL;
    return none_or_raise(kt_ctf_writer_set_number(self->writer, name, number));
}

/* Clocks and stream types go by their numbers. */
static PyObject *add_clock(struct writer_object *self, PyObject *arguments)
{
    const char *name, *description;
    unsigned long long frequency, precision, cycles;
    long long seconds;
    int is_unix_time;
    if (!PyArg_ParseTuple(arguments, "szKKLKp", &name, &description, &frequency, &precision, &seconds,
                          &cycles, &is_unix_time) ||
        !check_open(self))
        return NULL;
    struct kt_ctf_clock_options options = {sizeof(options), name,    description, frequency,
                                           precision,       seconds, cycles,      is_unix_time};
    const kt_ctf_clock *clock;
    kt_error *error = kt_ctf_writer_add_clock(self->writer, &options, &clock);
    return error ? raise_error(error) : PyLong_FromSize_t(self->writer->clocks.count - 1);
}

static bool check_number(Py_ssize_t number, size_t count)
{
    return (size_t)number < count || PyErr_Format(PyExc_IndexError, "nothing has the number %zd", number);
}

static PyObject *add_stream_type(struct writer_object *self, PyObject *arguments)
{
    Py_ssize_t clock;
    PyObject *packet_fields, *context, *result = NULL;
    struct kt_arena arena = {0};
    struct kt_ctf_stream_type_options options = {.size = sizeof(options)};
    if (PyArg_ParseTuple(arguments, "nO!O!", &clock, &PyTuple_Type, &packet_fields, &PyTuple_Type,
                         &context) &&
        parse_fields(packet_fields, &arena, &options.packet_fields, &options.packet_field_count) &&
        parse_fields(context, &arena, &options.context, &options.context_count) && check_open(self) &&
        check_number(clock, self->writer->clocks.count)) {
        options.clock = self->writer->clocks.items[clock];
        kt_ctf_stream_type *type;
        kt_error *error = kt_ctf_writer_add_stream_type(self->writer, &options, &type);
        result = error ? raise_error(error) : PyLong_FromUnsignedLong(type->id);
    }
    kt_arena_free(&arena);
    return result;
}

static PyObject *wrap_event_type(struct writer_object *self, const kt_ctf_event_type *type)
{
    struct event_type_object *object = (struct event_type_object *)PyType_GenericAlloc(event_type_class, 0);
    if (object) {
        object->owner = (struct writer_object *)Py_NewRef(&self->base);
        object->type = type;
    }
    return (PyObject *)object;
}

static PyObject *add_event_type(struct writer_object *self, PyObject *arguments)
{
    Py_ssize_t number;
    int log_level;
    PyObject *fields, *result = NULL;
    struct kt_arena arena = {0};
    struct kt_ctf_event_type_options options = {.size = sizeof(options)};
    if (PyArg_ParseTuple(arguments, "nsO!i", &number, &options.name, &PyTuple_Type, &fields, &log_level) &&
        parse_fields(fields, &arena, &options.fields, &options.field_count) && check_open(self) &&
        check_number(number, self->writer->stream_types.count)) {
        options.log_level = log_level < 0 ? NULL : &log_level;
        const kt_ctf_event_type *type;
        kt_error *error =
            kt_ctf_stream_type_add_event(self->writer->stream_types.items[number], &options, &type);
        result = error ? raise_error(error) : wrap_event_type(self, type);
    }
    kt_arena_free(&arena);
    return result;
}

/* A negative `instance` is the default, and a negative `cpu` is for a type with no packet fields. */
static PyObject *open_stream(struct writer_object *self, PyObject *arguments)
{
    Py_ssize_t number, limit;
    const char *name;
    long long instance, cpu, window;
    if (!PyArg_ParseTuple(arguments, "nzLLLn", &number, &name, &instance, &cpu, &window, &limit) ||
        !check_open(self) || !check_number(number, self->writer->stream_types.count))
        return NULL;
    struct kt_ctf_stream_options options = {.size = sizeof(options),
                                            .name = name,
                                            .instance_id =
                                                instance < 0 ? NULL : &(uint64_t){(uint64_t)instance},
                                            .packet_values = &(struct kt_ctf_value){.i = cpu},
                                            .packet_value_count = cpu >= 0,
                                            .reorder_window = window,
                                            .reorder_limit = (size_t)limit};
    kt_ctf_stream *stream;
    kt_error *error = kt_ctf_stream_open(self->writer->stream_types.items[number], &options, &stream);
    if (error)
        return raise_error(error);
    struct stream_object *object = (struct stream_object *)PyType_GenericAlloc(stream_class, 0);
    if (object) {
        object->owner = (struct writer_object *)Py_NewRef(&self->base);
        object->stream = stream;
    }
    return (PyObject *)object;
}

static PyObject *tsdl(struct writer_object *self, PyObject *nothing)
{
    (void)nothing;
    if (!check_open(self))
        return NULL;
    struct kt_buffer text = {0};
    kt_out_put_tsdl(self->writer, &text);
    PyObject *result =
        text.failed ? PyErr_NoMemory() : PyUnicode_FromStringAndSize(text.data, (Py_ssize_t)text.size);
    kt_buffer_free(&text);
    return result;
}

static PyObject *flush(struct writer_object *self, PyObject *nothing)
{
    (void)nothing;
    return check_open(self) ? none_or_raise(kt_ctf_writer_flush(self->writer)) : NULL;
}

static PyObject *close_writer(struct writer_object *self, PyObject *finishes)
{
    if (self->busy_streams)
        return raise_error(kt_fail(KT_BAD_USAGE, "one of the writer's streams is still in use"));
    kt_ctf_writer *writer = self->writer;
    self->writer = NULL;
    PyThreadState *saved = PyEval_SaveThread();
    kt_error *error = writer && finishes == Py_True ? kt_ctf_writer_finish(writer) : NULL;
    kt_ctf_writer_close(writer);
    PyEval_RestoreThread(saved);
    return none_or_raise(error);
}

static PyMethodDef methods[] = {
    {"set_text", (PyCFunction)set_text, METH_VARARGS, NULL},
    {"set_number", (PyCFunction)set_number, METH_VARARGS, NULL},
    {"add_clock", (PyCFunction)add_clock, METH_VARARGS, NULL},
    {"add_stream_type", (PyCFunction)add_stream_type, METH_VARARGS, NULL},
    {"add_event_type", (PyCFunction)add_event_type, METH_VARARGS, NULL},
    {"open_stream", (PyCFunction)open_stream, METH_VARARGS, NULL},
    {"tsdl", (PyCFunction)tsdl, METH_NOARGS, NULL},
    {"flush", (PyCFunction)flush, METH_NOARGS, NULL},
    {"close", (PyCFunction)close_writer, METH_O, NULL},
    {0},
};

PyType_Spec writer_spec = {
    "kestrace._native.Writer", sizeof(struct writer_object), 0, Py_TPFLAGS_DEFAULT,
    (PyType_Slot[]){{Py_tp_new, create}, {Py_tp_dealloc, free_writer}, {Py_tp_methods, methods}, {0}}};
