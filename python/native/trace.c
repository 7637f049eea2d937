#include "native/trace.h"

#include "native/module.h"
#include "native/signals.h"
#include "native/values.h"
#include "native/warnings.h"

struct trace_object {
    PyObject base;
    struct handle *handle; /* NULL once closed */
};

struct handle *handle_hold(struct handle *handle)
{
    handle->holders++;
    return handle;
}

struct handle *handle_of(PyObject *trace)
{
    struct handle *handle = ((struct trace_object *)trace)->handle;
    if (handle)
        return handle_hold(handle);
    raise_error(kt_fail(KT_BAD_USAGE, "the trace is closed"));
    return NULL;
}

void handle_release(struct handle *handle)
{
    if (!handle || --handle->holders)
        return;
    kt_trace_close(handle->trace);
    free(handle);
}

PyObject *describe_type(PyObject *trace, PyObject *id, PyObject *(*describe)(const kt_type *type))
{
    size_t number = PyLong_AsSize_t(id);
    struct handle *handle = PyErr_Occurred() ? NULL : handle_of(trace);
    if (!handle)
        return NULL;
    const kt_type *type = kt_trace_type(handle->trace, number);
    PyObject *description = !type ? PyErr_Format(PyExc_IndexError, "there is no type %zu", number)
                            : kt_type_load(type) ? describe(type)
                                                 : PyErr_NoMemory();
    handle_release(handle);
    return description;
}

static kt_error *open_handle(const char *const *paths, size_t count, const struct kt_open_options *options,
                             struct handle **handle)
{
    KT_NEED(*handle = calloc(1, sizeof(**handle)));
    (*handle)->holders = 1;
    KT_TRY(kt_trace_open(paths, count, options, &(*handle)->trace));
    kt_trace_watch((*handle)->trace, poll_python, NULL);
    return NULL;
}

/* `inputs` is a tuple of paths with their time offsets. */
static bool open_inputs(PyObject *inputs, struct kt_open_options options, struct handle **handle)
{
    size_t count = (size_t)PyTuple_Size(inputs);
    const char **paths = calloc(count + 1, sizeof(*paths));
    int64_t *offsets = calloc(count + 1, sizeof(*offsets));
    kt_error *error = paths && offsets ? NULL : kt_no_memory();
    bool parsed = true;
    for (size_t i = 0; !error && parsed && i < count; i++) {
        long long offset = 0;
        parsed = PyArg_ParseTuple(PyTuple_GetItem(inputs, (Py_ssize_t)i), "yL", &paths[i], &offset);
        offsets[i] = offset;
    }
    options.time_offsets = offsets;
    if (!error && parsed)
        error = WITHOUT_GIL(open_handle(paths, count, &options, handle));
    free((void *)paths);
    free(offsets);
    return error ? !!raise_error(error) : parsed;
}

static PyObject *create(PyTypeObject *class, PyObject *arguments, PyObject *keywords)
{
    struct kt_open_options options = {.size = sizeof(options)};
    PyObject *inputs;
    int no_cache, tells_only_damage;
    unsigned long long stm_hz;
    Py_ssize_t length;
    (void)keywords;
    if (!PyArg_ParseTuple(arguments, "O!Ipz#z#IKp|z#z#z#z#", &PyTuple_Type, &inputs, &options.threads,
                          &no_cache, &options.cache_folder, &length, &options.formats, &length,
                          &options.stm_id, &stm_hz, &tells_only_damage, &options.kallsyms, &length,
                          &options.vmlinux, &length, &options.sysroot, &length, &options.schema, &length))
        return NULL;
    options.no_cache = no_cache;
    options.stm_hz = stm_hz;
    struct trace_object *self = (struct trace_object *)PyType_GenericAlloc(class, 0);
    if (self && !open_inputs(inputs, options, &self->handle))
        Py_CLEAR(self);
    if (self)
        self->handle->tells_only_damage = tells_only_damage;
    return (PyObject *)self;
}

static PyObject *close_trace(PyObject *self, PyObject *unused)
{
    struct trace_object *trace = (struct trace_object *)self;
    (void)unused;
    handle_release(trace->handle);
    trace->handle = NULL;
    Py_RETURN_NONE;
}

static PyObject *warn(PyObject *self, PyObject *depth)
{
    long level = PyLong_AsLong(depth);
    struct handle *handle = PyErr_Occurred() ? NULL : handle_of(self);
    bool told = handle && tell_notices(handle, level);
    handle_release(handle);
    return told ? Py_NewRef(Py_None) : NULL;
}

static PyObject *list_notices(PyObject *self, PyObject *unused)
{
    struct handle *handle = handle_of(self);
    PyObject *list = handle ? PyList_New(0) : NULL;
    const char *text;
    bool damage;
    (void)unused;
    for (size_t i = 0; list && (text = kt_trace_notice(handle->trace, i, &damage)); i++)
        append_or_clear(&list, Py_BuildValue("NN", name_object(text), PyBool_FromLong(damage)));
    handle_release(handle);
    return list;
}

static void destroy(PyObject *self)
{
    handle_release(((struct trace_object *)self)->handle);
    free_instance(self);
}

static PyMethodDef methods[] = {
    {"close", close_trace, METH_NOARGS, NULL},
    {"warn", warn, METH_O, NULL},
    {"notices", list_notices, METH_NOARGS, NULL},
    {"types", trace_types, METH_NOARGS, NULL},
    {"fields", trace_fields, METH_O, NULL},
    {"buffers", trace_buffers, METH_NOARGS, NULL},
    {"select", trace_select, METH_O, NULL},
    {"summarise", trace_summarise, METH_O, NULL},
    {"chunks", trace_chunks, METH_VARARGS, NULL},
    {"events", trace_events, METH_VARARGS, NULL},
    {"event_stream", trace_event_stream, METH_VARARGS, NULL},
    {"table_stream", trace_table_stream, METH_VARARGS, NULL},
    {"analyse", trace_analyse, METH_VARARGS, NULL},
    {"sql", trace_sql, METH_VARARGS, NULL},
    {"convert", trace_convert, METH_VARARGS, NULL},
    {"ctf_class", trace_ctf_class, METH_O, NULL},
    {"packet_ranges", trace_packet_ranges, METH_NOARGS, NULL},
    {0},
};

PyType_Spec trace_spec = {
    .name = "kestrace._native.Trace",
    .basicsize = sizeof(struct trace_object),
    .flags = Py_TPFLAGS_DEFAULT | Py_TPFLAGS_IMMUTABLETYPE,
    .slots = (PyType_Slot[]){{Py_tp_new, create}, {Py_tp_dealloc, destroy}, {Py_tp_methods, methods}, {0}},
};
