#include "formats/ctf/writer/sink.h"

#include "formats/ctf/ctf.h"
#include "formats/ctf/writer/sink_state.h"

#include <inttypes.h>
#include <stdio.h>

/* Shared by the packets that are being filled. */
#define PACKET_BUDGET (8 * KT_MIB)
#define SMALLEST_PACKET (4 * KT_KIB)
/* Each part keeps so much of its shares' memory for the next, and as much again of its packets'. */
#define KEPT_BYTES KT_MIB

static bool is_selected(const struct kt_sink_setup *setup, const struct kt_source *source)
{
    for (size_t i = 0; setup->streams && i < source->streams.count; i++)
        if (setup->streams[source->first_stream + i])
            return true;
    return !setup->streams;
}

/* Several sources are several traces, as each has its own machine, pids and symbols. */
static void put_folder(const struct kt_out_sink *sink, const struct kt_source *source, struct kt_buffer *out)
{
    kt_put_text(out, sink->setup->draft);
    if (sink->exports.count == 1)
        return;
    struct kt_span name = {0};
    for (struct kt_span rest = kt_span_of(source->input.name); rest.size;)
        name = kt_span_cut(&rest, '/');
    int width = snprintf(NULL, 0, "%zu", sink->setup->source_count - 1);
    kt_put_format(out, "/%0*" PRIu32 "-%.*s", width, source->index, (int)KT_MIN(name.size, 100),
                  name.size ? name.data : "");
}

static kt_error *open_export(struct kt_out_sink *sink, struct kt_out_export *export, unsigned version)
{
    struct kt_buffer folder = {0};
    put_folder(sink, export->source, &folder);
    const char *path = kt_buffer_text(&folder);
    kt_error *error = folder.failed ? kt_no_memory() : kt_out_export_open(export, path, version);
    kt_buffer_free(&folder);
    KT_TRY(error);
    for (size_t i = 0; i < export->source->streams.count; i++) {
        const struct kt_stream *stream = &export->source->streams.items[i];
        KT_TRY(kt_out_start_target(sink, export, stream,
                                   export->schema ? kt_ctf_stream_class_of(stream) : NULL,
                                   &sink->targets[kt_stream_number(stream)]));
    }
    return NULL;
}

static kt_error *open_sink(const struct kt_sink_setup *setup, unsigned version, void **opened)
{
    struct kt_out_sink *sink = *opened = calloc(1, sizeof(*sink));
    KT_NEED(sink && (sink->targets = calloc(setup->stream_count + 1, sizeof(*sink->targets))));
    sink->setup = setup;
    sink->packet_size =
        KT_MIN(KT_MAX(PACKET_BUDGET / (setup->stream_count + 1), SMALLEST_PACKET), KT_OUT_PACKET_SIZE);
    for (size_t i = 0; i < setup->source_count; i++)
        if (is_selected(setup, &setup->sources[i]) || (i + 1 == setup->source_count && !sink->exports.count))
            KT_NEED(KT_PUSH(&sink->exports,
                            (struct kt_out_export){.setup = setup, .source = &setup->sources[i]}));
    for (size_t i = 0; i < sink->exports.count; i++)
        KT_TRY(open_export(sink, &sink->exports.items[i], version));
    return NULL;
}

static kt_error *open_version_1(const struct kt_sink_setup *setup, void **sink)
{
    return open_sink(setup, 1, sink);
}

static kt_error *open_version_2(const struct kt_sink_setup *setup, void **sink)
{
    return open_sink(setup, 2, sink);
}

static kt_error *open_stream(const struct kt_out_sink *sink, struct kt_out_target *target)
{
    struct kt_ctf_stream_options options = {.size = sizeof(options),
                                            .instance_id = &target->instance,
                                            .packet_values = &(struct kt_ctf_value){.i = target->cpu},
                                            .packet_value_count = target->group->has_cpu,
                                            .packet_size = sink->packet_size};
    return kt_ctf_stream_open(target->group->type, &options, &target->stream);
}

static kt_error *place_run(const struct kt_out_sink *sink, struct kt_out_part *data,
                           const struct kt_out_run *run)
{
    const struct kt_out_share *share = &data->shares.items[run->share];
    struct kt_out_target *target = share->target;
    KT_TRY(target->stream ? NULL : open_stream(sink, target));
    target->latest = share->latest;
    if (run->gap && run->gap->damage)
        kt_notice(sink->setup->notices, KT_WARNING, "%s: damaged input is marked as a loss of unknown size",
                  sink->setup->name);
    if (run->gap)
        return kt_ctf_stream_discard(target->stream, run->first_time, run->gap->lost);
    struct kt_out_packets *packets = &target->stream->packets;
    KT_TRY(kt_out_before_events(packets, run->first_time));
    kt_put(&packets->encoder.bytes, share->encoder.bytes.data + run->start, run->size);
    packets->encoder.spare_bits = run->spare_bits;
    packets->end = run->last_time;
    if (!kt_out_packets_are_full(packets))
        return NULL;
    KT_NEED(data->full_count < data->full.count || KT_PUSH(&data->full, (struct kt_out_full_packets){0}));
    return kt_out_packets_take(packets, &data->full.items[data->full_count++]);
}

static kt_error *set_late_id(const struct kt_out_part *data, const struct kt_out_late_id *late)
{
    const kt_ctf_event_type *type;
    KT_TRY(kt_out_type_of_shape(late->plan, late->shape, &type));
    kt_store(data->shares.items[late->share].encoder.bytes.data + late->start, type->id, KT_OUT_TIME_AT,
             type->layout.big_endian);
    return NULL;
}

static kt_error *place(void *opened, const struct kt_sink_part *part)
{
    struct kt_out_sink *sink = opened;
    struct kt_out_part *data = part->data;
    KT_TRY(kt_out_encode_in_turn(sink, part));
    sink->moved_events += data->moved_events;
    sink->reorders_ties |= data->reorders_ties || kt_out_is_tie_reordered(sink->last, data->first);
    sink->last = data->last;
    for (size_t i = 0; i < data->late_ids.count; i++)
        KT_TRY(set_late_id(data, &data->late_ids.items[i]));
    data->full_count = 0;
    for (size_t i = 0; i < data->runs.count; i++)
        KT_TRY(place_run(sink, data, &data->runs.items[i]));
    for (size_t i = 0; i < data->addresses.count; i++)
        KT_TRY(kt_out_export_add_symbol(data->addresses.items[i].export, data->addresses.items[i].value));
    data->addresses.count = 0;
    return NULL;
}

static kt_error *store(void *sink, const struct kt_sink_part *part)
{
    struct kt_out_part *data = part->data;
    (void)sink;
    for (size_t i = 0; i < data->full_count; i++)
        KT_TRY(kt_out_packets_store(&data->full.items[i]));
    for (size_t i = 0, kept = 0; i < data->shares.count; i++)
        if ((kept += data->shares.items[i].encoder.bytes.capacity) > KEPT_BYTES)
            kt_buffer_free(&data->shares.items[i].encoder.bytes);
    for (size_t i = 0, kept = 0; i < data->full.count; i++)
        if ((kept += data->full.items[i].bytes.capacity) > KEPT_BYTES)
            kt_buffer_free(&data->full.items[i].bytes);
    return NULL;
}

/* Babeltrace merges traces only if they all agree on this. */
static bool counts_unix_time(const struct kt_out_sink *sink)
{
    for (size_t i = 0; i < sink->exports.count; i++) {
        const struct kt_ctf_schema *schema = kt_ctf_schema_of(sink->exports.items[i].source);
        if (sink->exports.items[i].lttng_names)
            return true;
        for (size_t clock = 0; schema && clock < schema->clocks.count; clock++)
            if (schema->clocks.items[clock]->is_unix_time)
                return true;
    }
    return false;
}

static kt_error *finish(void *opened)
{
    struct kt_out_sink *sink = opened;
    if (sink->moved_events)
        kt_notice(sink->setup->notices, KT_WARNING,
                  "%s: time cannot go back in a CTF stream, so %" PRIu64
                  " events take the latest time before them",
                  sink->setup->name, sink->moved_events);
    if (sink->reorders_ties)
        kt_notice(sink->setup->notices, KT_WARNING,
                  "%s: events with the same time will be read in order of CPU", sink->setup->name);
    if (sink->origin)
        kt_notice(sink->setup->notices, KT_WARNING,
                  "%s: it has times before 0, which Babeltrace 1 cannot read", sink->setup->name);
    bool is_unix_time = counts_unix_time(sink);
    for (size_t i = 0; i < sink->exports.count; i++)
        KT_TRY(kt_out_export_finish(&sink->exports.items[i], sink->origin, is_unix_time));
    return NULL;
}

static void free_part(void *opaque)
{
    struct kt_out_part *data = opaque;
    for (size_t i = 0; i < data->shares.count; i++)
        kt_out_encoder_free(&data->shares.items[i].encoder);
    for (size_t i = 0; i < data->full.count; i++)
        kt_buffer_free(&data->full.items[i].bytes);
    free(data->shares.items);
    free(data->share_of.items);
    free(data->runs.items);
    free(data->late_ids.items);
    free(data->addresses.items);
    free(data->full.items);
    kt_arena_free(&data->values);
}

static void close_sink(void *opened)
{
    struct kt_out_sink *sink = opened;
    for (size_t i = 0; i < sink->exports.count; i++)
        kt_out_export_free(&sink->exports.items[i]);
    free(sink->exports.items);
    free(sink->targets);
    free(sink);
}

#define SINK(format, opener)                                                                                \
    {                                                                                                       \
        .name = (format), .writes_folder = true, .part_size = sizeof(struct kt_out_part), .open = (opener), \
        .encode = kt_out_encode_early, .place = place, .store = store, .finish = finish,                    \
        .free_part = free_part, .close = close_sink                                                         \
    }

const struct kt_sink_format kt_ctf_sink = SINK("ctf", open_version_1),
                            kt_ctf2_sink = SINK("ctf2", open_version_2);
