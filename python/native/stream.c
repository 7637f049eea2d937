#include "native/stream.h"

#include "native/module.h"
#include "native/signals.h"
#include "native/warnings.h"

#include <errno.h>

static const char stream_name[] = "arrow_array_stream", schema_name[] = "arrow_schema";

bool stream_open(struct stream *stream, PyObject *trace, PyObject *query, PyObject *shape)
{
    return pass_open(&stream->pass, trace, query) && parse_shape(shape, &stream->arena, &stream->shape);
}

/* Threads, chunks and files go at the end, since a consumer may keep the stream for long after. */
static void end_pass(struct stream *stream)
{
    if (stream->has_ended)
        return;
    stream->has_ended = true;
    stream->stop(stream);
    if (stream->pass.handle)
        tell_later(stream->pass.handle, NULL);
    pass_close(&stream->pass);
}

static void free_stream(struct stream *stream)
{
    if (!stream)
        return;
    end_pass(stream);
    kt_arena_free(&stream->arena);
    kt_error_free(stream->error);
    free(stream);
}

static int status_of(const struct stream *stream)
{
    if (!stream->error)
        return 0;
    return kt_error_cause(stream->error) == KT_NO_MEMORY ? ENOMEM : EIO;
}

static int get_schema(struct ArrowArrayStream *exported, struct ArrowSchema *schema)
{
    struct stream *stream = exported->private_data;
    if (!stream->error)
        stream->error = export_schema(&stream->shape, schema);
    return status_of(stream);
}

static int get_next(struct ArrowArrayStream *exported, struct ArrowArray *batch)
{
    struct stream *stream = exported->private_data;
    batch->release = NULL;
    if (!stream->has_ended && !stream->error && (stream->error = stream->next(stream, batch)))
        defer_interruption(stream->error);
    if (!batch->release)
        end_pass(stream);
    return status_of(stream);
}

static const char *get_last_error(struct ArrowArrayStream *exported)
{
    const struct stream *stream = exported->private_data;
    return stream->error ? kt_error_message(stream->error) : NULL;
}

static void release_stream(struct ArrowArrayStream *exported)
{
    free_stream(exported->private_data);
    exported->release = NULL;
}

static void free_stream_capsule(PyObject *capsule)
{
    struct ArrowArrayStream *exported = PyCapsule_GetPointer(capsule, stream_name);
    if (exported->release)
        exported->release(exported);
    free(exported);
}

PyObject *stream_capsule(struct stream *stream)
{
    struct ArrowArrayStream *exported = stream && !PyErr_Occurred() ? malloc(sizeof(*exported)) : NULL;
    PyObject *capsule = exported ? PyCapsule_New(exported, stream_name, free_stream_capsule) : NULL;
    if (capsule) {
        *exported = (struct ArrowArrayStream){get_schema, get_next, get_last_error, release_stream, stream};
        return capsule;
    }
    free(exported);
    free_stream(stream);
    return raise_error(kt_no_memory());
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
    struct shape shape;
    PyObject *capsule = NULL;
    (void)module;
    if (parse_shape(given, &arena, &shape)) {
        struct ArrowSchema *schema = calloc(1, sizeof(*schema));
        kt_error *error = schema ? export_schema(&shape, schema) : kt_no_memory();
        capsule = error ? raise_error(error) : PyCapsule_New(schema, schema_name, free_schema_capsule);
        if (!capsule)
            free_schema(schema);
    }
    kt_arena_free(&arena);
    return capsule;
}
