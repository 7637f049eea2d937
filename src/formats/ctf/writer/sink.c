#include "formats/ctf/writer/sink.h"

#include "formats/ctf/ctf.h"
#include "formats/ctf/writer/export.h"

#include <inttypes.h>
#include <stdio.h>

/* Shared by the packets that are being filled. */
#define PACKET_BUDGET (8 * KT_MIB)
#define SMALLEST_PACKET (4 * KT_KIB)
#define SEEN_BITS 14
#define NO_ROW UINT32_MAX

/* One of the input's streams. */
struct outlet {
    struct kt_out_group *group;
    kt_ctf_stream *stream; /* once it has something to write */
    uint64_t instance;
    int32_t cpu;
    int64_t latest;
    uint64_t part;        /* the last that it occurred in */
    uint32_t last_row;    /* there */
    struct outlet *other; /* for a CTF stream's packets of another class */
};

struct sink {
    const struct kt_sink_setup *setup;
    KT_VECTOR(struct kt_out_export) exports;
    struct outlet *outlets;
    size_t packet_size;
    uint64_t parts, moved_events;
    int64_t last_time;
    const struct outlet *last_outlet;
    bool reorders_ties;
    int64_t origin; /* in seconds. CTF's times are not negative, but its clock may start before 0. */
};

/* What prepare() knows of an event. */
struct row {
    struct kt_out_plan *plan; /* NULL for a gap */
    int64_t time;
    uint32_t next; /* of the same stream */
};

struct chain {
    struct outlet *outlet;
    uint32_t first_row;
};

/* A gap, or events of one stream that follow each other. */
struct piece {
    struct outlet *outlet;
    size_t start, size;
    int64_t first_time, last_time, lost;
    unsigned spare_bits;
};

struct address {
    struct kt_out_export *export;
    uint64_t value;
};

/* An event whose type is declared only when it is written, so that ids do not depend on threads. */
struct misfit {
    struct kt_out_plan *plan;
    uint64_t shape;
    size_t start;
};

struct part {
    KT_VECTOR(struct row) rows;
    KT_VECTOR(struct chain) chains;
    KT_VECTOR(struct piece) pieces;
    KT_VECTOR(struct address) addresses; /* those not lately seen */
    KT_VECTOR(struct misfit) misfits;
    struct kt_out_encoder encoder;
    struct kt_arena values;
    struct address seen[1 << SEEN_BITS];
};

static bool is_selected(const struct kt_sink_setup *setup, const struct kt_source *source)
{
    for (size_t i = 0; setup->streams && i < source->streams.count; i++)
        if (setup->streams[source->first_stream + i])
            return true;
    return !setup->streams;
}

/* Several sources are several traces, as each has its own machine, pids and symbols. */
static void put_folder(const struct sink *sink, const struct kt_source *source, struct kt_buffer *out)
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

static kt_error *start_outlet(struct kt_out_export *export, const struct kt_stream *stream,
                              const struct kt_ctf_stream_class *class, struct outlet *outlet)
{
    KT_TRY(kt_out_export_group(export, stream, class, &outlet->group));
    outlet->instance = outlet->group->stream_count++;
    outlet->cpu = stream->cpu;
    return NULL;
}

static kt_error *open_export(struct sink *sink, struct kt_out_export *export, unsigned version)
{
    struct kt_buffer folder = {0};
    put_folder(sink, export->source, &folder);
    const char *path = kt_buffer_text(&folder);
    kt_error *error = folder.failed ? kt_no_memory() : kt_out_export_open(export, path, version);
    kt_buffer_free(&folder);
    KT_TRY(error);
    for (size_t i = 0; i < export->source->streams.count; i++) {
        const struct kt_stream *stream = &export->source->streams.items[i];
        KT_TRY(start_outlet(export, stream, export->schema ? kt_ctf_stream_class_of(stream) : NULL,
                            &sink->outlets[kt_stream_number(stream)]));
    }
    return NULL;
}

static kt_error *open_sink(const struct kt_sink_setup *setup, unsigned version, void **opened)
{
    struct sink *sink = *opened = calloc(1, sizeof(*sink));
    KT_NEED(sink && (sink->outlets = calloc(setup->stream_count + 1, sizeof(*sink->outlets))));
    sink->setup = setup;
    sink->last_outlet = sink->outlets;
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

static void choose_origin(struct sink *sink, const struct kt_sink_part *part)
{
    int64_t earliest = 0;
    for (size_t i = 0; i < part->count; i++) {
        kt_event event;
        part->get_event(part, i, &event);
        earliest = KT_MIN(earliest, event.time);
    }
    sink->origin = earliest / KT_NS_PER_SECOND - (earliest % KT_NS_PER_SECOND != 0);
}

static kt_error *outlet_of_class(const kt_event *event, struct outlet **outlet)
{
    const struct kt_ctf_stream_class *class = kt_ctf_class_of(event->type)->stream;
    struct kt_out_export *export = (*outlet)->group->export;
    for (; (*outlet)->group->class != class; *outlet = (*outlet)->other) {
        if ((*outlet)->other)
            continue;
        KT_NEED((*outlet)->other = KT_NEW(&export->arena, struct outlet, 1));
        KT_TRY(start_outlet(export, event->stream, class, (*outlet)->other));
    }
    return NULL;
}

static kt_error *prepare(void *opened, const struct kt_sink_part *part)
{
    struct sink *sink = opened;
    struct part *data = part->data;
    if (!sink->parts++)
        choose_origin(sink, part);
    int64_t origin = (int64_t)((uint64_t)sink->origin * KT_NS_PER_SECOND);
    KT_NEED(KT_RESERVE(&data->rows, part->count));
    struct row *rows = data->rows.items;
    data->chains.count = 0;
    for (uint32_t i = 0; i < part->count; i++) {
        kt_event made, *event = &made;
        part->get_event(part, i, event);
        struct outlet *outlet = &sink->outlets[kt_stream_number(event->stream)];
        sink->reorders_ties |= (event->time == sink->last_time) & (outlet < sink->last_outlet);
        sink->last_time = event->time;
        sink->last_outlet = outlet;
        if (outlet->group->class && event->type)
            KT_TRY(outlet_of_class(event, &outlet));
        if (KT_LIKELY(outlet->part == sink->parts))
            rows[outlet->last_row].next = i;
        else
            KT_NEED(KT_PUSH(&data->chains, (struct chain){outlet, i}));
        outlet->part = sink->parts;
        outlet->last_row = i;
        int64_t time = kt_wrapping_sub(event->time, origin);
        sink->moved_events += time < outlet->latest && event->type;
        outlet->latest = KT_MAX(outlet->latest, time);
        if (KT_UNLIKELY(event->type && !outlet->group->plans[event->type->index]))
            KT_TRY(kt_out_export_plan(outlet->group, event->type));
        rows[i] = (struct row){event->type ? outlet->group->plans[event->type->index] : NULL, outlet->latest,
                               NO_ROW};
    }
    return NULL;
}

/* False if memory ran out. */
KT_HOT_INLINE bool note_address(struct part *data, struct kt_out_export *export, uint64_t address)
{
    struct address *seen = &data->seen[kt_hash64(address) >> (64 - SEEN_BITS)];
    if (KT_LIKELY(seen->value == address && seen->export == export))
        return true;
    *seen = (struct address){export, address};
    return KT_PUSH(&data->addresses, (struct address){export, address});
}

static kt_error *note_addresses(struct part *data, const struct kt_out_plan *plan, const kt_event *event)
{
    for (size_t i = 0; i < KT_COUNT(plan->addresses) && plan->addresses[i]; i++) {
        if (kt_field_is_integer(plan->addresses[i])) {
            KT_NEED(note_address(data, plan->group->export, kt_event_integer(event, plan->addresses[i])));
            continue;
        }
        kt_value frames = kt_event_value(event, plan->addresses[i]);
        for (size_t frame = 0; frame < frames.count; frame++)
            KT_NEED(note_address(data, plan->group->export, kt_value_item(&frames, frame).as.u));
    }
    return NULL;
}

KT_HOT_INLINE kt_error *encode_event(struct part *data, const struct row *row, const kt_event *event)
{
    struct misfit misfit = {row->plan, 0, data->encoder.bytes.size};
    if (KT_LIKELY(row->plan->steps))
        misfit.shape = kt_out_flatten(row->plan, event, row->time, &data->encoder.bytes);
    else
        KT_TRY(kt_out_copy(row->plan, event, row->time, &data->values, &data->encoder));
    if (KT_UNLIKELY(misfit.shape))
        KT_NEED(KT_PUSH(&data->misfits, misfit));
    return row->plan->addresses[0] ? note_addresses(data, row->plan, event) : NULL;
}

static int64_t count_lost(const struct sink *sink, const struct kt_gap *gap)
{
    if (gap->damage)
        kt_notice(sink->setup->notices, KT_WARNING, "%s: damaged input is marked as a loss of unknown size",
                  sink->setup->name);
    return gap->lost;
}

/* Takes the gap at `*at`, or the events from there up to the next gap or a packet's worth. */
static kt_error *encode_piece(const struct sink *sink, const struct kt_sink_part *part, struct outlet *outlet,
                              uint32_t *at)
{
    struct part *data = part->data;
    const struct row *rows = data->rows.items;
    struct kt_buffer *bytes = &data->encoder.bytes;
    uint32_t i = *at;
    kt_event event;
    struct piece piece = {outlet, bytes->size, .first_time = rows[i].time};
    if (!rows[i].plan) {
        part->get_event(part, i, &event);
        piece.lost = count_lost(sink, event.gap);
        i = rows[i].next;
    } else {
        data->encoder.spare_bits = 0;
        for (; i != NO_ROW && rows[i].plan && bytes->size - piece.start < sink->packet_size;
             i = rows[i].next) {
            piece.last_time = rows[i].time;
            part->get_event(part, i, &event);
            KT_TRY(encode_event(data, &rows[i], &event));
        }
    }
    *at = i;
    piece.size = bytes->size - piece.start;
    piece.spare_bits = data->encoder.spare_bits;
    KT_NEED(!bytes->failed && KT_PUSH(&data->pieces, piece));
    return NULL;
}

static kt_error *encode(void *sink, const struct kt_sink_part *part)
{
    struct part *data = part->data;
    data->encoder.bytes.size = data->pieces.count = data->addresses.count = data->misfits.count = 0;
    for (size_t i = 0; i < data->chains.count; i++)
        for (uint32_t row = data->chains.items[i].first_row; row != NO_ROW;)
            KT_TRY(encode_piece(sink, part, data->chains.items[i].outlet, &row));
    return NULL;
}

static kt_error *open_stream(const struct sink *sink, struct outlet *outlet)
{
    struct kt_ctf_stream_options options = {.size = sizeof(options),
                                            .instance_id = &outlet->instance,
                                            .packet_values = &(struct kt_ctf_value){.i = outlet->cpu},
                                            .packet_value_count = outlet->group->has_cpu,
                                            .packet_size = sink->packet_size};
    return kt_ctf_stream_open(outlet->group->type, &options, &outlet->stream);
}

static kt_error *write_piece(const struct sink *sink, const struct piece *piece, const char *bytes)
{
    if (!piece->outlet->stream)
        KT_TRY(open_stream(sink, piece->outlet));
    if (!piece->size)
        return kt_ctf_stream_discard(piece->outlet->stream, piece->first_time, piece->lost);
    struct kt_out_packets *packets = &piece->outlet->stream->packets;
    KT_TRY(kt_out_before_events(packets, piece->first_time));
    kt_put(&packets->encoder.bytes, bytes + piece->start, piece->size);
    packets->encoder.spare_bits = piece->spare_bits;
    return kt_out_after_events(packets, piece->last_time);
}

static kt_error *settle_misfit(const struct misfit *misfit, char *bytes)
{
    const kt_ctf_event_type *type;
    KT_TRY(kt_out_type_of_shape(misfit->plan, misfit->shape, &type));
    kt_store(bytes + misfit->start, type->id, KT_OUT_TIME_AT, type->layout.big_endian);
    return NULL;
}

static kt_error *write_part(void *sink, const struct kt_sink_part *part)
{
    const struct part *data = part->data;
    for (size_t i = 0; i < data->misfits.count; i++)
        KT_TRY(settle_misfit(&data->misfits.items[i], data->encoder.bytes.data));
    for (size_t i = 0; i < data->pieces.count; i++)
        KT_TRY(write_piece(sink, &data->pieces.items[i], data->encoder.bytes.data));
    for (size_t i = 0; i < data->addresses.count; i++)
        KT_TRY(kt_out_export_add_symbol(data->addresses.items[i].export, data->addresses.items[i].value));
    return NULL;
}

/* Babeltrace merges traces only if they all agree on this. */
static bool counts_unix_time(const struct sink *sink)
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
    struct sink *sink = opened;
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
    struct part *data = opaque;
    free(data->rows.items);
    free(data->chains.items);
    free(data->pieces.items);
    free(data->addresses.items);
    free(data->misfits.items);
    kt_out_encoder_free(&data->encoder);
    kt_arena_free(&data->values);
}

static void close_sink(void *opened)
{
    struct sink *sink = opened;
    for (size_t i = 0; i < sink->exports.count; i++)
        kt_out_export_free(&sink->exports.items[i]);
    free(sink->exports.items);
    free(sink->outlets);
    free(sink);
}

#define SINK(format, opener)                                                                                 \
    {                                                                                                        \
        .name = (format), .writes_folder = true, .part_size = sizeof(struct part), .open = (opener),         \
        .prepare = prepare, .encode = encode, .write = write_part, .finish = finish, .free_part = free_part, \
        .close = close_sink                                                                                  \
    }

const struct kt_sink_format kt_ctf_sink = SINK("ctf", open_version_1),
                            kt_ctf2_sink = SINK("ctf2", open_version_2);
