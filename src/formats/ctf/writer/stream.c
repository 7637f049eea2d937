#include "formats/ctf/writer/trace.h"

#include <inttypes.h>
#include <stdio.h>

void kt_out_stream_free(kt_ctf_stream *stream)
{
    kt_out_packets_free(&stream->packets);
    kt_out_window_free(&stream->window);
    free(stream);
}

static kt_error *check_name(const kt_ctf_writer *writer, const char *name)
{
    /* Readers pass over dot files. */
    if (!*name || *name == '.' || strchr(name, '/') || strcmp(name, "metadata") == 0)
        return kt_fail(KT_BAD_USAGE, "that cannot be the name of a stream's file");
    for (size_t i = 0; writer->folder.overwrites && i < writer->streams.count; i++)
        if (strcmp(writer->streams.items[i]->packets.name, name) == 0)
            return kt_fail(KT_BAD_USAGE, "another stream has that name");
    return NULL;
}

static kt_error *start_window(kt_ctf_stream *stream, const struct kt_ctf_stream_options *options)
{
    struct kt_out_window *window = &stream->window;
    if (options->reorder_window < 0)
        return kt_fail(KT_BAD_USAGE, "its reordering window is negative");
    window->span = options->reorder_window;
    window->limit = options->reorder_limit ? options->reorder_limit : KT_OUT_WINDOW_LIMIT;
    window->encoder.defers_padding = true;
    /* Only so that this encoder too knows the packet fields' values. */
    return kt_out_encode_scope(&window->encoder, &stream->type->layout, KT_OUT_PACKET,
                               options->packet_values);
}

static kt_error *start(kt_ctf_stream *stream, kt_ctf_stream_type *type,
                       const struct kt_ctf_stream_options *options)
{
    kt_ctf_writer *writer = type->writer;
    uint64_t instance = *options->instance_id;
    size_t wanted = type->layout.scopes[KT_OUT_PACKET]->value_count;
    KT_TRY(kt_out_check_open(writer));
    KT_TRY(check_name(writer, options->name));
    if (kt_map_find(&type->instances, instance))
        return kt_fail(KT_BAD_USAGE, "another stream of its type has the instance id %" PRIu64, instance);
    if (options->packet_value_count != wanted)
        return kt_fail(KT_BAD_USAGE, "it takes %zu packet values, not %zu", wanted,
                       options->packet_value_count);
    stream->type = type;
    stream->packets = (struct kt_out_packets){
        .packet_size = options->packet_size ? options->packet_size : KT_OUT_PACKET_SIZE,
        .folder = writer->folder.fd,
        .folder_name = writer->folder.path,
        .name = kt_arena_text(&writer->arena, kt_span_of(options->name))};
    KT_NEED(stream->packets.name && KT_RESERVE(&writer->streams, writer->streams.count + 1));
    KT_TRY(kt_out_packets_start(&stream->packets, &type->layout, writer->has_uuid ? writer->uuid : NULL,
                                type->id, instance, options->packet_values));
    if (options->reorder_window)
        KT_TRY(start_window(stream, options));
    KT_TRY(kt_out_folder_add_file(&writer->folder, options->name));
    KT_NEED(kt_map_insert(&type->instances, instance));
    type->next_instance = KT_MAX(type->next_instance, instance + 1);
    writer->streams.items[writer->streams.count++] = stream;
    return NULL;
}

kt_error *kt_ctf_stream_open(kt_ctf_stream_type *type, const struct kt_ctf_stream_options *options,
                             kt_ctf_stream **stream)
{
    struct kt_ctf_stream_options own;
    kt_out_parse_options(&own, sizeof(own), options);
    KT_NEED(*stream = calloc(1, sizeof(**stream)));
    pthread_mutex_lock(&type->writer->lock);
    uint64_t instance = own.instance_id ? *own.instance_id : type->next_instance;
    char name[48];
    snprintf(name, sizeof(name), "stream_%" PRIu32 "_%" PRIu64, type->id, instance);
    own.instance_id = &instance;
    own.name = own.name ? own.name : name;
    kt_error *error = start(*stream, type, &own);
    pthread_mutex_unlock(&type->writer->lock);
    if (!error)
        return NULL;
    kt_out_stream_free(*stream);
    *stream = NULL;
    return kt_error_at(error, "stream '%s'", own.name);
}

static kt_error *refuse_time(const kt_ctf_stream *stream, int64_t time)
{
    const struct kt_out_window *window = &stream->window;
    if (time < 0)
        return kt_fail(KT_BAD_USAGE, "the time %" PRId64 " is negative; give the clock an offset instead",
                       time);
    if (!window->span)
        return kt_fail(KT_BAD_USAGE, "time goes back from %" PRId64 " to %" PRId64, stream->packets.end,
                       time);
    if (time < window->latest - window->span)
        return kt_fail(KT_BAD_USAGE,
                       "time goes back from %" PRId64 " to %" PRId64 ", further than its window of %" PRId64,
                       window->latest, time, window->span);
    return kt_fail(KT_BAD_USAGE,
                   "time goes back from %" PRId64 " to %" PRId64
                   ", and the former is written already: it was flushed, or %zu later events were held",
                   stream->packets.end, time, window->limit);
}

KT_HOT_INLINE kt_error *admit(const kt_ctf_stream *stream, int64_t time)
{
    if (KT_UNLIKELY(stream->type->writer->is_finished))
        return kt_out_check_open(stream->type->writer);
    if (KT_UNLIKELY(time < stream->packets.end || time < stream->window.latest - stream->window.span))
        return refuse_time(stream, time);
    return NULL;
}

static kt_error *hold(kt_ctf_stream *stream, const kt_ctf_event_type *type, int64_t time,
                      const struct kt_ctf_value *values, size_t count)
{
    struct kt_out_encoder *encoder = &stream->window.encoder;
    encoder->bytes.size = encoder->paddings.count = 0;
    KT_TRY(kt_out_encode_event(encoder, &type->layout, type->id, time, values, count));
    return kt_out_window_add(&stream->window, time, 0, &stream->packets);
}

KT_HOT_INLINE kt_error *append(kt_ctf_stream *stream, const kt_ctf_event_type *type, int64_t time,
                               const struct kt_ctf_value *values, size_t count)
{
    struct kt_out_packets *packets = &stream->packets;
    if (KT_UNLIKELY(type->stream_type != stream->type))
        return kt_fail(KT_BAD_USAGE, "it was declared for another type of stream");
    KT_TRY(admit(stream, time));
    if (stream->window.span && !packets->failure)
        return hold(stream, type, time, values, count);
    KT_TRY(kt_out_before_events(packets, time));
    kt_error *error = kt_out_encode_event(&packets->encoder, &type->layout, type->id, time, values, count);
    if (KT_LIKELY(!error))
        return kt_out_after_events(packets, time);
    kt_out_packets_abandon(packets);
    return error;
}

kt_error *kt_ctf_stream_append(kt_ctf_stream *stream, const kt_ctf_event_type *type, int64_t time,
                               const struct kt_ctf_value *values, size_t count)
{
    kt_error *error = append(stream, type, time, values, count);
    return KT_UNLIKELY(error)
               ? kt_error_at(error, "stream '%s', event '%s'", stream->packets.name, type->name)
               : NULL;
}

static kt_error *discard(kt_ctf_stream *stream, int64_t time, int64_t count)
{
    KT_TRY(admit(stream, time));
    if (!count)
        return NULL;
    if (stream->window.span && !stream->packets.failure)
        return kt_out_window_add(&stream->window, time, count, &stream->packets);
    return kt_out_packets_add_loss(&stream->packets, time, count);
}

kt_error *kt_ctf_stream_discard(kt_ctf_stream *stream, int64_t time, int64_t count)
{
    kt_error *error = discard(stream, time, count);
    return error ? kt_error_at(error, "stream '%s'", stream->packets.name) : NULL;
}

kt_error *kt_ctf_stream_flush(kt_ctf_stream *stream)
{
    KT_TRY(kt_out_window_drain(&stream->window, &stream->packets));
    KT_TRY(kt_out_packets_flush(&stream->packets));
    /* It may well be done with, and a writer can have many. */
    kt_buffer_free(&stream->packets.encoder.bytes);
    return NULL;
}
