/* CTF 1.8 gives fields their meaning by name. This turns that into the roles that CTF 2 spells out. */
#include "formats/ctf/metadata/tsdl.h"

static const struct {
    const char *name;
    enum kt_ctf_scope scope;
    enum kt_ctf_role role;
} special_names[] = {
    {"magic", KT_CTF_PACKET_HEADER, KT_CTF_MAGIC},
    {"stream_id", KT_CTF_PACKET_HEADER, KT_CTF_STREAM_CLASS},
    {"stream_instance_id", KT_CTF_PACKET_HEADER, KT_CTF_STREAM_INSTANCE},
    {"packet_size", KT_CTF_PACKET_CONTEXT, KT_CTF_PACKET_SIZE},
    {"content_size", KT_CTF_PACKET_CONTEXT, KT_CTF_CONTENT_SIZE},
    {"timestamp_begin", KT_CTF_PACKET_CONTEXT, KT_CTF_TIME},
    {"timestamp_end", KT_CTF_PACKET_CONTEXT, KT_CTF_END_TIME},
    {"events_discarded", KT_CTF_PACKET_CONTEXT, KT_CTF_DISCARDED},
    {"packet_seq_num", KT_CTF_PACKET_CONTEXT, KT_CTF_PACKET_NUMBER},
    {"id", KT_CTF_EVENT_HEADER, KT_CTF_EVENT_CLASS},
    {"timestamp", KT_CTF_EVENT_HEADER, KT_CTF_TIME},
};

struct reading {
    struct kt_ctf_schema *schema;
    struct kt_ctf_stream_class *stream;
    enum kt_ctf_scope scope;
    uint32_t unmapped_line; /* of a time that names no clock */
};

static unsigned roles_of(const struct kt_ctf_class *class, enum kt_ctf_scope scope)
{
    bool is_named = class->name && class->kind == KT_CLASS_INTEGER;
    if (scope == KT_CTF_PACKET_HEADER && class->name && strcmp(class->name, "uuid") == 0 &&
        class->kind == KT_CLASS_ARRAY && class->length == KT_CTF_UUID_SIZE &&
        class->members->kind == KT_CLASS_INTEGER && class->members->length == 8)
        return KT_CTF_ROLE(KT_CTF_UUID);
    for (size_t i = 0; is_named && i < KT_COUNT(special_names); i++)
        if (special_names[i].scope == scope && strcmp(special_names[i].name, class->name) == 0 &&
            (!class->is_signed || special_names[i].role != KT_CTF_MAGIC))
            return KT_CTF_ROLE(special_names[i].role);
    bool sets_clock = class->clock && (scope == KT_CTF_PACKET_CONTEXT || scope == KT_CTF_EVENT_HEADER);
    return sets_clock ? KT_CTF_ROLE(KT_CTF_TIME) : 0;
}

static kt_error *follow_clock(struct reading *reading, const struct kt_ctf_class *class)
{
    const struct kt_ctf_clock_class *clock =
        class->clock ? kt_ctf_clock_named(reading->schema, class->clock) : NULL;
    KT_TRY(kt_ctf_charge_search(reading->schema, class->line, clock ? reading->schema->clocks.count : 0));
    if (class->clock && !clock)
        return KT_CTF_FAIL(class->line, "the clock '%s' is not declared", class->clock);
    if (!(class->roles & (KT_CTF_ROLE(KT_CTF_TIME) | KT_CTF_ROLE(KT_CTF_END_TIME))))
        return NULL;
    if (!clock)
        reading->unmapped_line = class->line;
    else if (reading->stream->clock && reading->stream->clock != clock)
        return KT_CTF_FAIL(class->line, "one stream class uses two clocks");
    else
        reading->stream->clock = clock;
    return NULL;
}

static kt_error *visit(struct reading *reading, struct kt_ctf_class *class)
{
    if (!class)
        return NULL;
    if (class->native_order)
        class->big_endian = reading->schema->big_endian;
    class->roles = roles_of(class, reading->scope);
    KT_TRY(follow_clock(reading, class));
    for (size_t i = 0; i < class->member_count; i++)
        KT_TRY(visit(reading, &class->members[i]));
    return NULL;
}

static kt_error *interpret_stream(struct kt_ctf_schema *schema, struct kt_ctf_stream_class *stream)
{
    struct reading reading = {.schema = schema, .stream = stream};
    for (reading.scope = KT_CTF_PACKET_CONTEXT; reading.scope <= KT_CTF_COMMON_CONTEXT; reading.scope++)
        KT_TRY(visit(&reading, stream->scopes[reading.scope]));
    if (!reading.unmapped_line || stream->clock)
        return NULL;
    if (schema->clocks.count > 1)
        return KT_CTF_FAIL(reading.unmapped_line, "a timestamp does not say which of the clocks it uses");
    if (!schema->clocks.count)
        KT_TRY(
            kt_ctf_add_clock(schema, reading.unmapped_line,
                             (struct kt_ctf_clock_class){.name = "default", .frequency = KT_NS_PER_SECOND}));
    stream->clock = schema->clocks.items[0];
    return NULL;
}

kt_error *kt_tsdl_interpret(struct kt_ctf_schema *schema)
{
    KT_TRY(visit(&(struct reading){.schema = schema, .scope = KT_CTF_PACKET_HEADER}, schema->packet_header));
    for (size_t i = 0; i < schema->streams.count; i++)
        KT_TRY(interpret_stream(schema, schema->streams.items[i]));
    for (size_t i = 0; i < schema->events.count; i++)
        for (enum kt_ctf_scope scope = KT_CTF_EVENT_CONTEXT; scope <= KT_CTF_PAYLOAD; scope++)
            KT_TRY(visit(&(struct reading){.schema = schema, .scope = scope},
                         schema->events.items[i]->scopes[scope]));
    const char *tracer = kt_ctf_setting_text(schema, "tracer_name");
    for (size_t i = 0; tracer && kt_span_starts(kt_span_of(tracer), "lttng") && i < schema->clocks.count; i++)
        schema->clocks.items[i]->is_unix_time |= strcmp(schema->clocks.items[i]->name, "monotonic") == 0;
    return NULL;
}
