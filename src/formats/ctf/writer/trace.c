#include "formats/ctf/writer/trace.h"

#include <sys/random.h>

static kt_error *choose_uuid(kt_ctf_writer *writer, const uint8_t *given)
{
    uint8_t *uuid = writer->uuid;
    writer->has_uuid = !given || memcmp(given, uuid, KT_OUT_UUID_SIZE) != 0;
    if (given) {
        memcpy(uuid, given, KT_OUT_UUID_SIZE);
        return NULL;
    }
    if (getrandom(uuid, KT_OUT_UUID_SIZE, 0) != KT_OUT_UUID_SIZE)
        return kt_fail_errno("cannot make a UUID");
    uuid[6] = (uuid[6] & 0x0f) | 0x40;
    uuid[8] = (uuid[8] & 0x3f) | 0x80;
    return NULL;
}

kt_error *kt_ctf_writer_create(const char *folder, const struct kt_ctf_options *options,
                               kt_ctf_writer **writer)
{
    struct kt_ctf_options own;
    kt_out_parse_options(&own, sizeof(own), options);
    *writer = NULL;
    if (own.version > 2)
        return kt_fail(KT_BAD_USAGE, "there is no CTF %u: give 1 for CTF 1.8, or 2", own.version);
    kt_ctf_writer *made = calloc(1, sizeof(*made));
    KT_NEED(made);
    pthread_mutex_init(&made->lock, NULL);
    made->is_tsdl = own.version != 2;
    made->big_endian = own.byte_order ? own.byte_order == KT_CTF_BIG_ENDIAN : KT_HOST_BIG_ENDIAN;
    kt_error *error = kt_out_folder_begin(&made->folder, folder, own.in_place, own.replace);
    if (!error)
        error = choose_uuid(made, own.uuid);
    if (error)
        kt_ctf_writer_close(made);
    else
        *writer = made;
    return error;
}

kt_error *kt_out_check_open(const kt_ctf_writer *writer)
{
    return writer->is_finished ? kt_fail(KT_BAD_USAGE, "%s is finished", writer->folder.path) : NULL;
}

kt_error *kt_ctf_writer_flush(kt_ctf_writer *writer)
{
    KT_TRY(kt_out_check_open(writer));
    struct kt_buffer text = {0};
    pthread_mutex_lock(&writer->lock);
    (writer->is_tsdl ? kt_out_put_tsdl : kt_out_put_json)(writer, &text);
    kt_error *error =
        text.failed ? kt_no_memory() : kt_out_folder_set_metadata(&writer->folder, kt_buffer_since(&text, 0));
    pthread_mutex_unlock(&writer->lock);
    kt_buffer_free(&text);
    return error;
}

kt_error *kt_ctf_writer_finish(kt_ctf_writer *writer)
{
    /* Babeltrace refuses a trace with no stream type. */
    kt_ctf_stream_type *type;
    if (!writer->stream_types.count)
        KT_TRY(kt_ctf_writer_add_stream_type(writer, NULL, &type));
    KT_TRY(kt_ctf_writer_flush(writer));
    for (size_t i = 0; i < writer->streams.count; i++)
        KT_TRY(kt_ctf_stream_flush(writer->streams.items[i]));
    KT_TRY(kt_out_folder_publish(&writer->folder));
    writer->is_finished = true;
    return NULL;
}

void kt_ctf_writer_close(kt_ctf_writer *writer)
{
    if (!writer)
        return;
    kt_out_folder_close(&writer->folder);
    for (size_t i = 0; i < writer->streams.count; i++)
        kt_out_stream_free(writer->streams.items[i]);
    for (size_t i = 0; i < writer->stream_types.count; i++) {
        free(writer->stream_types.items[i]->events.items);
        kt_map_free(&writer->stream_types.items[i]->instances);
    }
    free(writer->streams.items);
    free(writer->stream_types.items);
    free(writer->clocks.items);
    free(writer->environment.items);
    kt_arena_free(&writer->arena);
    pthread_mutex_destroy(&writer->lock);
    free(writer);
}

/* Returns what the call returns, having made it under the writer's lock. */
#define RETURN_LOCKED(writer, call)            \
    do {                                       \
        KT_TRY(kt_out_check_open(writer));     \
        pthread_mutex_lock(&(writer)->lock);   \
        kt_error *error = (call);              \
        pthread_mutex_unlock(&(writer)->lock); \
        return error;                          \
    } while (0)

/* Points `*text` at a lasting copy, unless it is NULL. False if memory ran out. */
static bool keep(kt_ctf_writer *writer, const char **text)
{
    return !*text || (*text = kt_arena_text(&writer->arena, kt_span_of(*text)));
}

static kt_error *check_name(const kt_ctf_writer *writer, const char *what, const char *name)
{
    if (*name && (!writer->is_tsdl || kt_out_is_identifier(name)))
        return NULL;
    return kt_fail(KT_BAD_USAGE, "%s cannot be called '%s'%s", what, name,
                   *name ? ": CTF 1.8 needs a C identifier that is none of its keywords" : "");
}

static kt_error *set(kt_ctf_writer *writer, struct kt_out_setting setting)
{
    KT_TRY(check_name(writer, "an entry of the environment", setting.name));
    KT_NEED(keep(writer, &setting.name) && keep(writer, &setting.text));
    for (size_t i = 0; i < writer->environment.count; i++) {
        if (strcmp(writer->environment.items[i].name, setting.name) == 0) {
            writer->environment.items[i] = setting;
            return NULL;
        }
    }
    KT_NEED(KT_PUSH(&writer->environment, setting));
    return NULL;
}

kt_error *kt_ctf_writer_set_text(kt_ctf_writer *writer, const char *name, const char *text)
{
    RETURN_LOCKED(writer, set(writer, (struct kt_out_setting){name, text ? text : "", 0}));
}

kt_error *kt_ctf_writer_set_number(kt_ctf_writer *writer, const char *name, int64_t number)
{
    RETURN_LOCKED(writer, set(writer, (struct kt_out_setting){name, NULL, number}));
}

static kt_error *add_clock(kt_ctf_writer *writer, const struct kt_ctf_clock_options *options,
                           const kt_ctf_clock **clock)
{
    struct kt_ctf_clock_options own;
    kt_out_parse_options(&own, sizeof(own), options);
    own.name = own.name ? own.name : "default";
    own.frequency = own.frequency ? own.frequency : KT_NS_PER_SECOND;
    KT_TRY(check_name(writer, "a clock", own.name));
    for (size_t i = 0; i < writer->clocks.count; i++)
        if (strcmp(writer->clocks.items[i]->is.name, own.name) == 0)
            return kt_fail(KT_BAD_USAGE, "there is a clock '%s' already", own.name);
    if (__builtin_add_overflow(own.offset_seconds, own.offset_cycles / own.frequency, &own.offset_seconds))
        return kt_fail(KT_BAD_USAGE, "the offset of clock '%s' is too large", own.name);
    own.offset_cycles %= own.frequency;
    kt_ctf_clock *made = KT_NEW(&writer->arena, kt_ctf_clock, 1);
    KT_NEED(made && keep(writer, &own.name) && keep(writer, &own.description));
    *made = (kt_ctf_clock){writer, own};
    KT_NEED(KT_PUSH(&writer->clocks, made));
    *clock = made;
    return NULL;
}

kt_error *kt_ctf_writer_add_clock(kt_ctf_writer *writer, const struct kt_ctf_clock_options *options,
                                  const kt_ctf_clock **clock)
{
    RETURN_LOCKED(writer, add_clock(writer, options, clock));
}

static kt_error *check_packet_fields(const struct kt_out_field *root)
{
    if (root->alignment > KT_OUT_PACKET_ALIGNMENT)
        return kt_fail(KT_BAD_USAGE, "a packet field is aligned to more than %d bits",
                       KT_OUT_PACKET_ALIGNMENT);
    for (size_t i = 0; i < root->member_count; i++)
        for (size_t counter = 0; counter < KT_OUT_COUNTERS; counter++)
            if (strcmp(root->members[i].name, kt_out_counters[counter].name) == 0)
                return kt_fail(KT_BAD_USAGE, "field '%s': every packet has one already",
                               root->members[i].name);
    return NULL;
}

static kt_error *add_stream_type(kt_ctf_writer *writer, const struct kt_ctf_stream_type_options *options,
                                 kt_ctf_stream_type **type)
{
    struct kt_ctf_stream_type_options own;
    kt_out_parse_options(&own, sizeof(own), options);
    struct kt_arena *arena = &writer->arena;
    struct kt_out_layout layout = {.big_endian = writer->big_endian, .is_tsdl = writer->is_tsdl};
    KT_TRY(kt_out_declare_scope(&layout, KT_OUT_PACKET, own.packet_fields, own.packet_field_count, arena));
    KT_TRY(check_packet_fields(layout.scopes[KT_OUT_PACKET]));
    KT_TRY(kt_out_declare_scope(&layout, KT_OUT_SHARED_CONTEXT, own.context, own.context_count, arena));
    if (!own.clock && writer->clocks.count)
        own.clock = writer->clocks.items[0];
    if (!own.clock)
        KT_TRY(add_clock(writer, NULL, &own.clock));
    if (own.clock->writer != writer)
        return kt_fail(KT_BAD_USAGE, "clock '%s' belongs to another writer", own.clock->is.name);
    kt_ctf_stream_type *made = KT_NEW(arena, kt_ctf_stream_type, 1);
    KT_NEED(made);
    *made = (kt_ctf_stream_type){
        .writer = writer, .id = (uint32_t)writer->stream_types.count, .clock = own.clock, .layout = layout};
    KT_NEED(KT_PUSH(&writer->stream_types, made));
    *type = made;
    return NULL;
}

kt_error *kt_ctf_writer_add_stream_type(kt_ctf_writer *writer,
                                        const struct kt_ctf_stream_type_options *options,
                                        kt_ctf_stream_type **type)
{
    RETURN_LOCKED(writer, add_stream_type(writer, options, type));
}

static kt_error *add_event_type(kt_ctf_stream_type *stream_type,
                                const struct kt_ctf_event_type_options *options,
                                const kt_ctf_event_type **type)
{
    kt_ctf_writer *writer = stream_type->writer;
    struct kt_ctf_event_type_options own;
    kt_out_parse_options(&own, sizeof(own), options);
    if (!own.name || !*own.name)
        return kt_fail(KT_BAD_USAGE, "an event type has no name");
    struct kt_arena *arena = &writer->arena;
    struct kt_out_layout layout = stream_type->layout;
    kt_error *error =
        kt_out_declare_scope(&layout, KT_OUT_OWN_CONTEXT, own.context, own.context_count, arena);
    if (!error)
        error = kt_out_declare_scope(&layout, KT_OUT_PAYLOAD, own.fields, own.field_count, arena);
    if (error)
        return kt_error_at(error, "event '%s'", own.name);
    if (own.log_level)
        KT_NEED(own.log_level = kt_arena_copy(arena, own.log_level, sizeof(*own.log_level)));
    kt_ctf_event_type *made = KT_NEW(arena, kt_ctf_event_type, 1);
    KT_NEED(made && keep(writer, &own.name) && keep(writer, &own.uri));
    *made = (kt_ctf_event_type){
        stream_type, (uint32_t)stream_type->events.count, own.name, own.uri, own.log_level, layout};
    KT_NEED(KT_PUSH(&stream_type->events, made));
    *type = made;
    return NULL;
}

kt_error *kt_ctf_stream_type_add_event(kt_ctf_stream_type *stream_type,
                                       const struct kt_ctf_event_type_options *options,
                                       const kt_ctf_event_type **type)
{
    RETURN_LOCKED(stream_type->writer, add_event_type(stream_type, options, type));
}
