#include "api/arrow/stream.h"

#include <errno.h>

/* Threads, chunks and files go at the end, since a consumer may keep the stream for long after. */
static void end(struct kt_arrow_stream *stream)
{
    if (!stream->has_ended)
        stream->stop(stream);
    stream->has_ended = true;
}

void kt_arrow_stream_free(struct kt_arrow_stream *stream)
{
    if (!stream)
        return;
    end(stream);
    kt_arena_free(&stream->arena);
    kt_error_free(stream->error);
    free(stream);
}

static int status_of(const struct kt_arrow_stream *stream)
{
    if (!stream->error)
        return 0;
    if (kt_error_errno(stream->error) == ECANCELED)
        return ECANCELED;
    return kt_error_cause(stream->error) == KT_NO_MEMORY ? ENOMEM : EIO;
}

static int get_schema(struct ArrowArrayStream *exported, struct ArrowSchema *schema)
{
    struct kt_arrow_stream *stream = exported->private_data;
    if (!stream->error)
        stream->error = kt_arrow_export_schema(&stream->shape, schema);
    return status_of(stream);
}

static int get_next(struct ArrowArrayStream *exported, struct ArrowArray *batch)
{
    struct kt_arrow_stream *stream = exported->private_data;
    batch->release = NULL;
    if (!stream->has_ended && !stream->error)
        stream->error = stream->next(stream, batch);
    if (!batch->release)
        end(stream);
    return status_of(stream);
}

static const char *get_last_error(struct ArrowArrayStream *exported)
{
    const struct kt_arrow_stream *stream = exported->private_data;
    return stream->error ? kt_error_message(stream->error) : NULL;
}

static void release(struct ArrowArrayStream *exported)
{
    kt_arrow_stream_free(exported->private_data);
    exported->release = NULL;
}

kt_error *kt_arrow_stream_export(struct kt_arrow_stream *stream, kt_error *error,
                                 struct ArrowArrayStream *exported)
{
    exported->release = NULL;
    if (error)
        kt_arrow_stream_free(stream);
    else
        *exported = (struct ArrowArrayStream){get_schema, get_next, get_last_error, release, stream};
    return error;
}

kt_error *kt_arrow_stream_pull(struct ArrowArrayStream *exported, struct ArrowArray *batch)
{
    struct kt_arrow_stream *stream = exported->private_data;
    get_next(exported, batch);
    kt_error *error = stream->error;
    stream->error = NULL;
    return error;
}
