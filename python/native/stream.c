#include "native/stream.h"

#include "native/module.h"
#include "native/signals.h"
#include "native/warnings.h"

static const char stream_name[] = "arrow_array_stream", schema_name[] = "arrow_schema";

bool parse_shape(PyObject *given, struct kt_arena *arena, struct kt_arrow_shape *shape)
{
    const char *name, *format;
    PyObject *children;
    if (!PyArg_ParseTuple(given, "ssO!", &name, &format, &PyTuple_Type, &children))
        return false;
    kt_error *error = kt_arrow_shape_make(shape, arena, name, format, (size_t)PyTuple_Size(children));
    if (error)
        return raise_error(error);
    for (size_t i = 0; i < shape->child_count; i++)
        if (!parse_shape(PyTuple_GetItem(children, (Py_ssize_t)i), arena, &shape->children[i]))
            return false;
    return true;
}

static void end_pass(struct kt_arrow_stream *arrow)
{
    struct stream *stream = (struct stream *)arrow;
    if (arrow->error)
        defer_interruption(arrow->error);
    stream->stop(stream);
    if (stream->pass.handle)
        tell_later(stream->pass.handle, NULL);
    pass_close(&stream->pass);
}

bool stream_open(struct stream *stream, PyObject *trace, PyObject *query, PyObject *shape)
{
    stream->arrow.stop = end_pass;
    return pass_open(&stream->pass, trace, query) &&
           parse_shape(shape, &stream->arrow.arena, &stream->arrow.shape);
}

struct ArrowArrayStream *stream_in(PyObject *capsule)
{
    return PyCapsule_GetPointer(capsule, stream_name);
}

static void free_stream_capsule(PyObject *capsule)
{
    struct ArrowArrayStream *exported = stream_in(capsule);
    if (exported->release)
        exported->release(exported);
    free(exported);
}

PyObject *exported_capsule(struct ArrowArrayStream *stream, kt_error *error)
{
    struct ArrowArrayStream *moved = !error && !PyErr_Occurred() ? malloc(sizeof(*moved)) : NULL;
    PyObject *capsule = moved ? PyCapsule_New(moved, stream_name, free_stream_capsule) : NULL;
    if (capsule) {
        *moved = *stream;
        return capsule;
    }
    free(moved);
    if (!error)
        stream->release(stream);
    return raise_error(error ?: kt_no_memory());
}

PyObject *stream_capsule(struct kt_arrow_stream *stream)
{
    struct ArrowArrayStream exported;
    return exported_capsule(&exported, kt_arrow_stream_export(stream, NULL, &exported));
}

static void free_schema(struct ArrowSchema *schema)
{
    if (schema && schema->release)
        schema->release(schema);
    free(schema);
}

static void free_schema_capsule(PyObject *capsule)
{
    free_schema(PyCapsule_GetPointer(capsule, schema_name));
}

PyObject *schema_capsule(PyObject *module, PyObject *given)
{
    struct kt_arena arena = {0};
    struct kt_arrow_shape shape;
    PyObject *capsule = NULL;
    (void)module;
    if (parse_shape(given, &arena, &shape)) {
        struct ArrowSchema *schema = calloc(1, sizeof(*schema));
        kt_error *error = schema ? kt_arrow_export_schema(&shape, schema) : kt_no_memory();
        capsule = error ? raise_error(error) : PyCapsule_New(schema, schema_name, free_schema_capsule);
        if (!capsule)
            free_schema(schema);
    }
    kt_arena_free(&arena);
    return capsule;
}
