/* CTF 2's metadata: a sequence of JSON objects, each after a record separator. */
#include "formats/ctf/metadata/json.h"

#define SEPARATOR '\x1e'
/* In one fragment. json-c takes up to 800 bytes for each. */
#define VALUE_LIMIT 500000
/* A structure's member lies three levels of JSON below it. */
#define JSON_DEPTH_LIMIT (3 * KT_CTF_DEPTH_LIMIT + 16)

static void get_scope(struct kt_json_object *object, const char *key, unsigned allowed_roles,
                      struct kt_ctf_class **scope)
{
    struct kt_json_parser *parser = object->parser;
    json_object *json = kt_json_get(object, key, json_type_null, KT_JSON_OPTIONAL);
    struct kt_ctf_class class;
    if (!json)
        return;
    kt_json_parse_class(parser, json, &class);
    if (!parser->error && kt_json_try(parser, kt_ctf_keep_scope(parser->schema, &class, scope)) &&
        (kt_ctf_roles_in(*scope) & ~allowed_roles))
        kt_json_fail(parser, "a field of '%s' has a role that it cannot have there", key);
}

/* Returns the name. */
static const char *get_names(struct kt_json_object *object)
{
    kt_json_get(object, "namespace", json_type_string, KT_JSON_OPTIONAL);
    kt_json_get(object, "uid", json_type_string, KT_JSON_OPTIONAL);
    return kt_json_text(object, "name", KT_JSON_OPTIONAL);
}

static void read_preamble(struct kt_json_object *object)
{
    struct kt_json_parser *parser = object->parser;
    if (kt_json_unsigned(object, "version", KT_JSON_REQUIRED, 2) != 2)
        kt_json_fail(parser, "'version' must be 2");
    json_object *uuid = kt_json_get(object, "uuid", json_type_array, KT_JSON_OPTIONAL);
    parser->schema->has_uuid = uuid;
    for (size_t i = 0; uuid && i < KT_CTF_UUID_SIZE; i++) {
        json_object *byte = json_object_array_get_idx(uuid, i);
        if (json_object_array_length(uuid) != KT_CTF_UUID_SIZE || !json_object_is_type(byte, json_type_int) ||
            (uint64_t)json_object_get_int64(byte) > UINT8_MAX)
            kt_json_fail(parser, "'uuid' must be %d bytes", KT_CTF_UUID_SIZE);
        parser->schema->uuid[i] = (uint8_t)json_object_get_int64(byte);
    }
}

static void read_alias(struct kt_json_object *object)
{
    struct kt_json_parser *parser = object->parser;
    const char *name = kt_json_text(object, "name", KT_JSON_REQUIRED);
    struct kt_ctf_class class;
    kt_json_parse_class(parser, kt_json_get(object, "field-class", json_type_null, KT_JSON_REQUIRED), &class);
    if (!name || parser->error || !kt_json_try(parser, kt_ctf_check_names(&class)))
        return;
    struct kt_text_entry *slot = kt_text_map_insert(&parser->aliases, 0, kt_span_of(name));
    if (!slot)
        kt_json_try(parser, kt_no_memory());
    else if (slot->pointer)
        kt_json_fail(parser, "the alias '%s' is defined twice", name);
    else if (kt_json_try(parser, kt_ctf_charge(parser->schema, parser->line, 1)))
        slot->pointer = kt_json_keep(parser, &class, sizeof(class));
}

static void read_environment(struct kt_json_parser *parser, json_object *environment)
{
    for (struct lh_entry *entry = lh_table_head(json_object_get_object(environment)); entry && !parser->error;
         entry = lh_entry_next(entry)) {
        const char *name = lh_entry_k(entry);
        json_object *value = lh_entry_v(entry);
        struct kt_ctf_setting setting = {.name = kt_json_keep(parser, name, strlen(name))};
        if (json_object_is_type(value, json_type_int))
            setting.number = json_object_get_int64(value);
        else if (kt_json_is(parser, value, json_type_string, name))
            setting.text = kt_json_keep(parser, json_object_get_string(value),
                                        (size_t)json_object_get_string_len(value));
        if (!parser->error)
            kt_json_try(parser, kt_ctf_add_setting(parser->schema, parser->line, setting));
    }
}

static void read_trace(struct kt_json_object *object)
{
    struct kt_json_parser *parser = object->parser;
    struct kt_ctf_schema *schema = parser->schema;
    if (parser->has_trace_class)
        kt_json_fail(parser, "there is a second trace class");
    parser->has_trace_class = true;
    const char *name = get_names(object), *space = kt_json_text(object, "namespace", KT_JSON_OPTIONAL);
    const char *uid = kt_json_text(object, "uid", KT_JSON_OPTIONAL);
    if (uid) {
        struct kt_buffer text = {0};
        kt_put_format(&text, "%s\n%s\n%s", space ? space : "", name ? name : "", uid);
        schema->identity = kt_json_keep(parser, text.data, text.size);
        if (text.failed)
            kt_json_try(parser, kt_no_memory());
        kt_buffer_free(&text);
    }
    json_object *environment = kt_json_get(object, "environment", json_type_object, KT_JSON_OPTIONAL);
    if (environment)
        read_environment(parser, environment);
    get_scope(object, "packet-header-field-class",
              KT_CTF_ROLE(KT_CTF_MAGIC) | KT_CTF_ROLE(KT_CTF_STREAM_CLASS) |
                  KT_CTF_ROLE(KT_CTF_STREAM_INSTANCE) | (schema->has_uuid ? KT_CTF_ROLE(KT_CTF_UUID) : 0),
              &schema->packet_header);
}

static void get_offset(struct kt_json_object *owner, struct kt_ctf_clock_class *clock)
{
    json_object *json = kt_json_get(owner, "offset-from-origin", json_type_object, KT_JSON_OPTIONAL);
    if (!json)
        return;
    struct kt_json_object object = kt_json_open(owner->parser, json, "offset-from-origin");
    clock->offset_seconds =
        json_object_get_int64(kt_json_get(&object, "seconds", json_type_int, KT_JSON_OPTIONAL));
    clock->offset_cycles = kt_json_unsigned(&object, "cycles", KT_JSON_OPTIONAL, 0);
    if (clock->offset_cycles >= clock->frequency)
        kt_json_fail(owner->parser, "the offset's 'cycles' must be below the frequency");
    kt_json_close(&object);
}

static void read_clock(struct kt_json_object *object)
{
    static const char *const origins[] = {"unix-epoch"};
    struct kt_json_parser *parser = object->parser;
    struct kt_ctf_clock_class clock = {.name = kt_json_text(object, "id", KT_JSON_REQUIRED)};
    get_names(object);
    clock.description = kt_json_text(object, "description", KT_JSON_OPTIONAL);
    clock.precision = kt_json_unsigned(object, "precision", KT_JSON_OPTIONAL, 0);
    kt_json_unsigned(object, "accuracy", KT_JSON_OPTIONAL, 0);
    if (!(clock.frequency = kt_json_unsigned(object, "frequency", KT_JSON_REQUIRED, 1)))
        kt_json_fail(parser, "'frequency' must be above 0");
    json_object *origin = kt_json_get(object, "origin", json_type_null, KT_JSON_OPTIONAL);
    if (origin && !json_object_is_type(origin, json_type_object))
        clock.is_unix_time = kt_json_choose(parser, origin, "origin", origins, 1) == 0;
    get_offset(object, &clock);
    if (!parser->error)
        kt_json_try(parser, kt_ctf_add_clock(parser->schema, parser->line, clock));
}

static void read_stream(struct kt_json_object *object)
{
    struct kt_json_parser *parser = object->parser;
    struct kt_ctf_stream_class stream = {.id = kt_json_unsigned(object, "id", KT_JSON_OPTIONAL, 0),
                                         .line = parser->line};
    get_names(object);
    const char *clock = kt_json_text(object, "default-clock-class-id", KT_JSON_OPTIONAL);
    if (clock && !(stream.clock = kt_ctf_clock_named(parser->schema, clock)))
        kt_json_fail(parser, "the clock '%s' is not declared", clock);
    unsigned time = clock ? KT_CTF_ROLE(KT_CTF_TIME) : 0, end = clock ? KT_CTF_ROLE(KT_CTF_END_TIME) : 0;
    get_scope(object, "packet-context-field-class",
              KT_CTF_ROLE(KT_CTF_PACKET_SIZE) | KT_CTF_ROLE(KT_CTF_CONTENT_SIZE) |
                  KT_CTF_ROLE(KT_CTF_DISCARDED) | KT_CTF_ROLE(KT_CTF_PACKET_NUMBER) | time | end,
              &stream.scopes[KT_CTF_PACKET_CONTEXT]);
    get_scope(object, "event-record-header-field-class", KT_CTF_ROLE(KT_CTF_EVENT_CLASS) | time,
              &stream.scopes[KT_CTF_EVENT_HEADER]);
    get_scope(object, "event-record-common-context-field-class", 0, &stream.scopes[KT_CTF_COMMON_CONTEXT]);
    if (!parser->error)
        kt_json_try(parser, kt_ctf_add_stream(parser->schema, stream));
}

/* CTF 2 has no place for these, so Babeltrace and LTTng each keep them among their own attributes. */
static const char *tool_attribute(const struct kt_json_object *object, const char *key)
{
    static const char *const tools[] = {"babeltrace.org,2020", "lttng.org,2009"};
    json_object *attributes = json_object_object_get(object->json, "attributes");
    for (size_t i = 0; i < KT_COUNT(tools); i++) {
        json_object *value = json_object_object_get(json_object_object_get(attributes, tools[i]), key);
        if (json_object_is_type(value, json_type_string))
            return json_object_get_string(value);
    }
    return NULL;
}

static void read_event(struct kt_json_object *object)
{
    static const char *const levels[] = {"emergency",      "alert",         "critical",     "error",
                                         "warning",        "notice",        "info",         "debug:system",
                                         "debug:program",  "debug:process", "debug:module", "debug:unit",
                                         "debug:function", "debug:line",    "debug"};
    struct kt_json_parser *parser = object->parser;
    struct kt_ctf_event_class event = {
        .name = get_names(object), .line = parser->line, .has_stream_id = true};
    event.id = kt_json_unsigned(object, "id", KT_JSON_OPTIONAL, 0);
    event.stream_id = kt_json_unsigned(object, "data-stream-class-id", KT_JSON_OPTIONAL, 0);
    get_scope(object, "specific-context-field-class", 0, &event.scopes[KT_CTF_EVENT_CONTEXT]);
    get_scope(object, "payload-field-class", 0, &event.scopes[KT_CTF_PAYLOAD]);
    const char *uri = tool_attribute(object, "emf-uri"), *level = tool_attribute(object, "log-level");
    event.emf_uri = uri ? kt_json_keep(parser, uri, strlen(uri)) : NULL;
    for (size_t i = 0; level && i < KT_COUNT(levels) && !event.has_log_level; i++) {
        event.has_log_level = strcmp(level, levels[i]) == 0;
        event.log_level = (int64_t)i;
    }
    if (!parser->error)
        kt_json_try(parser, kt_ctf_add_event(parser->schema, event));
}

static void read_fragment(struct kt_json_parser *parser, json_object *json)
{
    static const char *const types[] = {"preamble",    "field-class-alias", "trace-class",
                                        "clock-class", "data-stream-class", "event-record-class"};
    static void (*const readers[])(struct kt_json_object *) = {read_preamble, read_alias,  read_trace,
                                                               read_clock,    read_stream, read_event};
    struct kt_json_object object = kt_json_open(parser, json, "a fragment");
    size_t type = kt_json_choose(parser, kt_json_get(&object, "type", json_type_string, KT_JSON_REQUIRED),
                                 "type", types, KT_COUNT(types));
    if ((type == 0) != (parser->fragments++ == 0))
        kt_json_fail(parser, "the preamble must be the first fragment, and only that");
    if (type == KT_COUNT(types) || parser->error)
        return;
    readers[type](&object);
    kt_json_close_class(&object);
}

static uint32_t lines_in(struct kt_span text, size_t size)
{
    uint32_t count = 0;
    for (size_t i = 0; i < KT_MIN(size, text.size); i++)
        count += text.data[i] == '\n';
    return count;
}

/* Commas and brackets within strings count too. */
static kt_error *check_size(const struct kt_json_parser *parser, struct kt_span text)
{
    size_t values = 1;
    for (size_t i = 0; i < text.size; i++)
        values += text.data[i] == ',' || text.data[i] == '[' || text.data[i] == '{';
    if (values > VALUE_LIMIT)
        return KT_CTF_FAIL(parser->line, "a fragment has more than the limit of %d values", VALUE_LIMIT);
    return NULL;
}

static void parse_fragment(struct kt_json_parser *parser, json_tokener *tokener, struct kt_span text)
{
    if ((parser->error = check_size(parser, text)))
        return;
    json_tokener_reset(tokener);
    json_object *json = json_tokener_parse_ex(tokener, text.data, (int)text.size);
    enum json_tokener_error problem = json_tokener_get_error(tokener);
    if (problem == json_tokener_success) {
        read_fragment(parser, json);
    } else {
        parser->line += lines_in(text, json_tokener_get_parse_end(tokener));
        kt_json_fail(parser, "bad JSON: %s",
                     problem == json_tokener_continue ? "a fragment is cut short"
                                                      : json_tokener_error_desc(problem));
    }
    json_object_put(json);
}

kt_error *kt_ctf_json_parse(struct kt_ctf_schema *schema, struct kt_span text)
{
    struct kt_json_parser parser = {.schema = schema, .line = 1};
    json_tokener *tokener = json_tokener_new_ex(JSON_DEPTH_LIMIT);
    KT_NEED(tokener);
    json_tokener_set_flags(tokener, JSON_TOKENER_STRICT);
    while (text.size && !parser.error) {
        struct kt_span fragment = kt_span_cut(&text, SEPARATOR);
        if (kt_span_trim(fragment).size)
            parse_fragment(&parser, tokener, fragment);
        parser.line += lines_in(fragment, fragment.size);
    }
    if (!parser.fragments)
        kt_json_fail(&parser, "the metadata has no preamble");
    if (!parser.error && !schema->streams.count && !schema->events.count)
        parser.error = kt_ctf_add_stream(schema, (struct kt_ctf_stream_class){.line = 1});
    json_tokener_free(tokener);
    kt_text_map_free(&parser.aliases);
    return parser.error;
}
