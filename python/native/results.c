/* Analyses, queries and conversions, and what they leave. Each is one call of the public API. */
#include "native/module.h"
#include "native/signals.h"
#include "native/stream.h"
#include "native/values.h"

#include <kestrace/convert.h>

static const char result_name[] = "kestrace.result";

enum job { ANALYSE, SQL, CONVERT };

/* Its texts belong to the arguments. */
struct call {
    enum job job;
    struct handle *handle, *other;
    kt_view *view;
    const char *text;
    struct kt_setting *settings;
    kt_result *result;
};

struct kt_setting *parse_settings(PyObject *given)
{
    size_t count = (size_t)PyTuple_Size(given);
    struct kt_setting *settings = calloc(count + 1, sizeof(*settings));
    for (size_t i = 0; settings && i < count; i++) {
        PyObject *value;
        char *text = NULL;
        if (!PyArg_ParseTuple(PyTuple_GetItem(given, (Py_ssize_t)i), "sO", &settings[i].name, &value) ||
            (value != Py_None && PyBytes_AsStringAndSize(value, &text, NULL) < 0)) {
            free(settings);
            return NULL;
        }
        settings[i].value = text;
    }
    return settings ?: (void *)PyErr_NoMemory();
}

static kt_error *perform(struct call *call)
{
    kt_trace *trace = call->handle->trace;
    if (call->job == SQL)
        return kt_trace_sql(trace, call->view, call->text, &call->result);
    if (call->job == CONVERT)
        return kt_trace_convert(trace, call->view, call->text, call->settings, &call->result);
    return call->other
               ? kt_trace_compare(trace, call->other->trace, call->view, call->settings, &call->result)
               : kt_trace_analyse(trace, call->view, call->text, call->settings, &call->result);
}

static void free_capsule(PyObject *capsule)
{
    kt_result_free(PyCapsule_GetPointer(capsule, result_name));
}

static PyObject *run(enum job job, PyObject *trace, PyObject *arguments)
{
    struct call call = {.job = job};
    PyObject *filters, *settings, *progress, *other = Py_None, *capsule = NULL;
    if (PyArg_ParseTuple(arguments, "O!yO!O|O", &PyTuple_Type, &filters, &call.text, &PyTuple_Type, &settings,
                         &progress, &other) &&
        (call.handle = handle_of(trace)) &&
        (!PyObject_TypeCheck(other, trace_class) || (call.other = handle_of(other))) &&
        make_view(call.handle->trace, filters, &call.view) && (call.settings = parse_settings(settings))) {
        PyObject *outer = swap_progress(progress == Py_None ? NULL : progress);
        kt_error *error = WITHOUT_GIL(perform(&call));
        swap_progress(outer);
        capsule = error              ? raise_error(error)
                  : PyErr_Occurred() ? NULL
                                     : PyCapsule_New(call.result, result_name, free_capsule);
    }
    kt_result_free(capsule ? NULL : call.result);
    free(call.settings);
    kt_view_free(call.view);
    handle_release(call.other);
    handle_release(call.handle);
    return capsule;
}

PyObject *trace_analyse(PyObject *trace, PyObject *arguments)
{
    return run(ANALYSE, trace, arguments);
}

PyObject *trace_sql(PyObject *trace, PyObject *arguments)
{
    return run(SQL, trace, arguments);
}

PyObject *trace_convert(PyObject *trace, PyObject *arguments)
{
    return run(CONVERT, trace, arguments);
}

PyObject *describe_result(PyObject *module, PyObject *capsule)
{
    const kt_result *result = PyCapsule_GetPointer(capsule, result_name);
    PyObject *names = result ? PyList_New(0) : NULL;
    (void)module;
    for (size_t i = 0; names && kt_result_table_name(result, i); i++)
        append_or_clear(&names, name_object(kt_result_table_name(result, i)));
    return names ? Py_BuildValue("NN", names, PyBool_FromLong(kt_result_exceeded(result))) : NULL;
}

PyObject *result_stream(PyObject *module, PyObject *arguments)
{
    struct ArrowArrayStream stream;
    PyObject *capsule;
    const char *name;
    (void)module;
    kt_result *result = PyArg_ParseTuple(arguments, "Os", &capsule, &name)
                            ? PyCapsule_GetPointer(capsule, result_name)
                            : NULL;
    return result ? exported_capsule(&stream, kt_result_table(result, name, &stream)) : NULL;
}

PyObject *result_text(PyObject *module, PyObject *arguments)
{
    PyObject *capsule;
    int as_json;
    char *text;
    (void)module;
    const kt_result *result = PyArg_ParseTuple(arguments, "Op", &capsule, &as_json)
                                  ? PyCapsule_GetPointer(capsule, result_name)
                                  : NULL;
    if (!result)
        return NULL;
    kt_error *error = kt_result_text(result, NULL, as_json ? KT_RESULT_JSON : KT_RESULT_TEXT, &text);
    PyObject *made = error ? raise_error(error) : name_object(text);
    free(text);
    return made;
}
