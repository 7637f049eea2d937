#include "model/source.h"

#include <stdio.h>

/* They are looked up by name. */
#define BUFFER_LIMIT 4096

kt_error *kt_parts_add(struct kt_parts *parts, struct kt_span key, const char *path)
{
    size_t at = parts->list.count;
    while (at && !kt_span_is(key, parts->list.items[at - 1].key))
        at--;
    if (!at) {
        if (parts->list.count >= KT_INPUT_LIMIT)
            return kt_fail(KT_BAD_INPUT, "%s: the folder holds more than %d traces", path, KT_INPUT_LIMIT);
        struct kt_part part = {.key = kt_arena_text(&parts->arena, key)};
        KT_NEED(part.key && KT_PUSH(&parts->list, part));
        at = parts->list.count;
    }
    const char *copy = kt_arena_text(&parts->arena, kt_span_of(path));
    KT_NEED(copy && KT_PUSH(&parts->list.items[at - 1].paths, copy));
    return NULL;
}

void kt_parts_free(struct kt_parts *parts)
{
    for (size_t i = 0; i < parts->list.count; i++)
        free((void *)parts->list.items[i].paths.items);
    free(parts->list.items);
    kt_arena_free(&parts->arena);
}

void kt_source_init(struct kt_source *source, struct kt_notices *notices)
{
    *source = (struct kt_source){.notices = notices};
    pthread_mutex_init(&source->lock, NULL);
    kt_task_names_init(&source->task_names);
}

void kt_source_free(struct kt_source *source)
{
    if (source->format)
        source->format->close(source);
    kt_input_close(&source->input);
    for (size_t i = 0; i < source->scopes.count; i++) {
        free(source->scopes.items[i].cpus.items);
        free(source->scopes.items[i].pids.items);
    }
    free(source->scopes.items);
    free(source->buffers.items);
    free(source->streams.items);
    free(source->lanes.items);
    free(source->details.items);
    kt_task_names_free(&source->task_names);
    kt_arena_free(&source->arena);
    pthread_mutex_destroy(&source->lock);
}

kt_error *kt_source_add_buffer(struct kt_source *source, struct kt_span name, struct kt_span clock,
                               bool ticks)
{
    if (source->buffers.count >= BUFFER_LIMIT)
        return kt_fail(KT_BAD_INPUT, "it has more than %d buffers", BUFFER_LIMIT);
    struct kt_buffer_info buffer = {.name = kt_arena_text(&source->arena, name),
                                    .clock = kt_arena_text(&source->arena, clock),
                                    .counts_ticks = ticks,
                                    .input = source->input_number};
    KT_NEED(buffer.name && buffer.clock && KT_PUSH(&source->scopes, (struct kt_scope){0}) &&
            KT_PUSH(&source->buffers, buffer));
    return NULL;
}

kt_error *kt_source_add_stream(struct kt_source *source, int32_t cpu)
{
    if (source->streams.count >= KT_LANE_LIMIT)
        return kt_fail(KT_BAD_INPUT, "it has more than %d streams", KT_LANE_LIMIT);
    struct kt_buffer_info *buffer = &source->buffers.items[source->buffers.count - 1];
    struct kt_stream stream = {.source = source,
                               .buffer = (uint32_t)source->buffers.count - 1,
                               .lane = (uint32_t)source->lanes.count,
                               .cpu = cpu,
                               .counts_ticks = buffer->counts_ticks};
    snprintf(stream.idle_name, sizeof(stream.idle_name), "swapper/%d", cpu);
    buffer->cpus = KT_MAX(buffer->cpus, (uint32_t)cpu + 1);
    KT_NEED(KT_PUSH(&source->streams, stream));
    return NULL;
}

kt_error *kt_source_add_lane(struct kt_source *source, uint64_t size)
{
    KT_NEED(KT_PUSH(&source->lanes, (struct kt_lane){(uint32_t)source->streams.count - 1, size}));
    return NULL;
}
