/* Opens a CTF trace as a source: its types, and its stream files as lanes. */
#include "formats/ctf/reader.h"

#define CHUNK_SIZE (256 * KT_KIB)
/* Splitting a packet takes a pass of its own, so LTTng's usual ones are decoded whole where memory allows. */
#define WHOLE_PACKET_SIZE KT_MIB
#define ALL_LANES_SIZE (8 * KT_MIB)
#define SMALLEST_CHUNK (8 * KT_KIB)
#define SMALL_ID_LIMIT 2048
#define OUR_URI "kestrace:"

static kt_error *name_type(struct kt_source *source, const struct kt_ctf_event_class *class, kt_type *type)
{
    const struct kt_ctf_reader *reader = source->format_data;
    struct kt_ctf_type *own = type->format_data;
    type->name = class->name ? class->name : "<unknown>";
    own->is_converted =
        reader->is_ours && class->emf_uri && kt_span_starts(kt_span_of(class->emf_uri), OUR_URI);
    const char *colon = strchr(type->name, ':');
    if (own->is_converted) {
        type->system = class->emf_uri[strlen(OUR_URI)] ? class->emf_uri + strlen(OUR_URI) : NULL;
    } else if (colon && colon > type->name && colon[1]) {
        KT_NEED(type->system = kt_arena_copy(&source->arena, type->name, (size_t)(colon - type->name)));
        type->name = colon + 1;
    }
    return NULL;
}

static kt_error *add_types(struct kt_source *source, const struct kt_ctf_reader *reader)
{
    size_t count = reader->schema.events.count;
    struct kt_ctf_type *own = KT_NEW(&source->arena, struct kt_ctf_type, count);
    KT_NEED(own && (source->types = KT_NEW(&source->arena, kt_type, count)));
    for (; source->type_count < count; source->type_count++, own++) {
        const struct kt_ctf_event_class *class = own->class = reader->schema.events.items[source->type_count];
        kt_type *type = &source->types[source->type_count];
        type->source = source;
        type->index = (uint32_t)source->type_count;
        type->native_id = (uint32_t) class->id;
        type->format_data = own;
        type->is_timeless = !class->stream->clock;
        type->names_own_task = kt_ctf_context_member(class->scopes, "procname", KT_CLASS_STRING);
        KT_TRY(name_type(source, class, type));
    }
    return NULL;
}

static bool sets_whole_clock(const struct kt_ctf_class *context)
{
    for (size_t i = 0; context && i < context->member_count; i++)
        if ((context->members[i].roles & KT_CTF_ROLE(KT_CTF_TIME)) && context->members[i].length == 64)
            return true;
    return false;
}

/* A table for the ids that are small enough. The class's map has the rest. */
static kt_error *list_types(struct kt_source *source, struct kt_ctf_channel *channel)
{
    const struct kt_map *events = &channel->class->events;
    for (const struct kt_map_slot *slot = NULL; (slot = kt_map_next(events, slot));)
        if (slot->key < SMALL_ID_LIMIT + 2 * events->count)
            channel->type_count = KT_MAX(channel->type_count, (size_t)slot->key + 1);
    channel->types = KT_NEW(&source->arena, uint16_t, channel->type_count);
    channel->shortcuts = KT_NEW(&source->arena, _Atomic(const struct kt_ctf_type *), channel->type_count);
    KT_NEED(channel->types && channel->shortcuts);
    memset(channel->types, 0xff, channel->type_count * sizeof(*channel->types));
    for (const struct kt_map_slot *slot = NULL; (slot = kt_map_next(events, slot));) {
        const kt_type *type = &source->types[slot->number];
        if (slot->key < channel->type_count)
            channel->types[slot->key] = (uint16_t)slot->number;
        if (events->count == 1)
            channel->default_id = slot->key;
        channel->has_event_cpus |= !!kt_ctf_cpu_member(kt_ctf_class_of(type)->scopes);
        if (kt_fact_expected(type) != KT_FACT_SWITCH)
            continue;
        KT_NEED(kt_type_load(type));
        channel->infers_pids |= type->fact.kind == KT_FACT_SWITCH && !kt_ctf_type_of(type)->tells_thread;
    }
    channel->infers_pids &= !channel->has_event_cpus;
    return NULL;
}

static kt_error *add_channel(struct kt_source *source, struct kt_ctf_reader *reader,
                             const struct kt_ctf_stream_class *class)
{
    struct kt_ctf_channel *channel = &reader->channels[class->index];
    const struct kt_ctf_class *header = class->scopes[KT_CTF_EVENT_HEADER],
                              *context = class->scopes[KT_CTF_PACKET_CONTEXT];
    channel->class = class;
    channel->context =
        kt_ctf_compile(&source->arena, class->scopes, KT_CTF_PACKET_CONTEXT, KT_CTF_PACKET_CONTEXT);
    channel->header = kt_ctf_compile(&source->arena, class->scopes, KT_CTF_EVENT_HEADER, KT_CTF_EVENT_HEADER);
    KT_NEED(channel->context && channel->header);
    channel->header_size = header ? header->size : 0;
    channel->carries_clock = class->clock && !sets_whole_clock(context);
    uint32_t size = kt_ctf_scope_offset(class->scopes, KT_CTF_PACKET_CONTEXT) + (context ? context->size : 0);
    reader->packet_size = KT_MAX(reader->packet_size, size);
    kt_ctf_choose_buffer(reader, channel);
    KT_TRY(list_types(source, channel));
    if (!reader->has_early_events)
        kt_ctf_compile_forms(channel->header, channel->default_id, &channel->forms);
    return NULL;
}

static kt_error *add_channels(struct kt_source *source, struct kt_ctf_reader *reader)
{
    const struct kt_ctf_schema *schema = &reader->schema;
    reader->packet_header =
        kt_ctf_compile(&source->arena, &schema->packet_header, KT_CTF_PACKET_HEADER, KT_CTF_PACKET_HEADER);
    reader->channels = KT_NEW(&source->arena, struct kt_ctf_channel, schema->streams.count);
    KT_NEED(reader->packet_header && reader->channels);
    for (size_t i = 0; i < schema->streams.count; i++)
        KT_TRY(add_channel(source, reader, schema->streams.items[i]));
    return NULL;
}

/* Babeltrace's order for events with the same time, and then the order of a stream's own files. */
static int compare_files(const void *first, const void *second)
{
    const struct kt_ctf_file *a = first, *b = second;
    const uint64_t keys[][2] = {
        {a->channel->first_of_buffer, b->channel->first_of_buffer},
        {a->channel->class->id, b->channel->class->id},
        {!a->has_instance, !b->has_instance},
        {a->instance, b->instance},
        {a->has_instance ? (uint64_t)a->cpu : 0, b->has_instance ? (uint64_t)b->cpu : 0},
        {a->has_instance ? a->begin : 0, b->has_instance ? b->begin : 0}};
    for (size_t i = 0; i < KT_COUNT(keys); i++)
        if (keys[i][0] != keys[i][1])
            return KT_COMPARE(keys[i][0], keys[i][1]);
    return KT_COMPARE(a->number, b->number);
}

static bool is_one_stream(const struct kt_ctf_file *a, const struct kt_ctf_file *b)
{
    return a->has_instance && b->has_instance && a->channel == b->channel && a->instance == b->instance &&
           a->cpu == b->cpu && a->channel->class->clock;
}

static void choose_chunk_sizes(struct kt_ctf_reader *reader)
{
    size_t lanes = 1;
    for (size_t i = 1; i < reader->files.count; i++)
        lanes += !is_one_stream(&reader->files.items[i - 1], &reader->files.items[i]);
    uint64_t share = KT_MAX(ALL_LANES_SIZE / lanes, SMALLEST_CHUNK);
    reader->chunk_size = KT_MIN(share, CHUNK_SIZE);
    reader->whole_packet_size = KT_MIN(share, WHOLE_PACKET_SIZE);
}

/* Takes the files of one stream, from `*next` on. */
static kt_error *add_lane(struct kt_source *source, struct kt_ctf_reader *reader, size_t *next)
{
    struct kt_ctf_file *files = reader->files.items;
    struct kt_ctf_lane lane = {.files = &files[*next]};
    do {
        files[*next].start = lane.size;
        lane.size += files[*next].file->size;
        lane.file_count++;
    } while (++*next < reader->files.count && is_one_stream(lane.files, &files[*next]));
    KT_NEED(KT_PUSH(&reader->lanes, lane));
    KT_TRY(lane.files->channel->has_event_cpus
               ? kt_ctf_add_event_cpus(source, &reader->lanes.items[reader->lanes.count - 1])
               : kt_source_add_stream(source, lane.files->cpu));
    return kt_source_add_lane(source, lane.size);
}

static kt_error *add_lanes(struct kt_source *source, struct kt_ctf_reader *reader)
{
    struct kt_ctf_file *files = reader->files.items;
    for (size_t i = 0; i < reader->files.count; i++) {
        files[i].channel = reader->channels;
        KT_TRY(kt_ctf_identify(source, &files[i]));
    }
    KT_SORT(&reader->files, compare_files);
    choose_chunk_sizes(reader);
    for (size_t i = 0, next = 0; i < reader->schema.streams.count; i++) {
        if (reader->channels[i].first_of_buffer == i)
            KT_TRY(kt_ctf_add_buffer(source, reader->channels[i].class));
        while (next < reader->files.count && files[next].channel->first_of_buffer == i)
            KT_TRY(add_lane(source, reader, &next));
    }
    for (uint32_t i = 0; i < reader->lanes.count; i++)
        if (reader->lanes.items[i].files->channel->infers_pids)
            KT_TRY(kt_ctf_name_first_task(source, i));
    return NULL;
}

/* Knows a trace's files, only to say that they cannot be read alone. */
static bool probe(struct kt_span start)
{
    uint32_t little = start.size >= 4 ? kt_load32(start.data, false) : 0, big = __builtin_bswap32(little);
    return little == KT_CTF_PACKET_MAGIC || big == KT_CTF_PACKET_MAGIC || little == KT_CTF_METADATA_MAGIC ||
           big == KT_CTF_METADATA_MAGIC || kt_span_starts(start, "/* CTF 1.8") ||
           kt_span_starts(start, "\x1e{");
}

static kt_error *open_ctf(struct kt_source *source)
{
    if (!source->part)
        return kt_fail(KT_BAD_INPUT, "this is one file of a CTF trace; name the trace's folder instead");
    struct kt_ctf_reader *reader = source->format_data = calloc(1, sizeof(*reader));
    KT_NEED(reader);
    source->dialect = &kt_ctf_dialect;
    KT_TRY(kt_ctf_open_folders(source, reader));
    KT_TRY(kt_ctf_describe(source, reader));
    KT_TRY(add_types(source, reader));
    KT_TRY(add_channels(source, reader));
    return add_lanes(source, reader);
}

static void close_ctf(struct kt_source *source)
{
    struct kt_ctf_reader *reader = source->format_data;
    if (!reader)
        return;
    kt_ctf_schema_free(&reader->schema);
    free(reader->files.items);
    free(reader->lanes.items);
    free(reader->symbols.items);
    kt_symbols_free(&reader->given_symbols);
    kt_buffer_free(&reader->kallsyms);
    free(reader);
}

const struct kt_format kt_ctf_format = {
    .name = "ctf",
    .probe = probe,
    .find_parts = kt_ctf_find_parts,
    .reads_archives = true,
    .open = open_ctf,
    .close = close_ctf,
    .next_chunk = kt_ctf_next_chunk,
    .decode = kt_ctf_decode,
};

const struct kt_ctf_schema *kt_ctf_schema_of(const struct kt_source *source)
{
    return source->format == &kt_ctf_format ? &((const struct kt_ctf_reader *)source->format_data)->schema
                                            : NULL;
}

void kt_ctf_keep_headers(struct kt_source *source)
{
    if (source->format == &kt_ctf_format)
        ((struct kt_ctf_reader *)source->format_data)->keeps_headers = true;
}

const struct kt_ctf_stream_class *kt_ctf_stream_class_of(const struct kt_stream *stream)
{
    return ((const struct kt_ctf_reader *)stream->source->format_data)
        ->lanes.items[stream->lane]
        .files->channel->class;
}
