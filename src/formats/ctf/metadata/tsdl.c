/* TSDL's top level: the trace, its environment, clocks, streams and events. */
#include "formats/ctf/metadata/tsdl.h"

struct seen {
    bool trace, environment;
};

static bool parse_uuid(const char *text, uint8_t *uuid)
{
    if (strlen(text) != 2 * KT_CTF_UUID_SIZE + 4)
        return false;
    for (size_t i = 0; i < KT_CTF_UUID_SIZE; i++, text += 2) {
        if (i >= 4 && i <= 10 && i % 2 == 0 && *text++ != '-')
            return false;
        struct kt_span digits = {text, 2};
        uint64_t byte;
        if (!kt_span_parse_digits(&digits, 16, &byte) || digits.size)
            return false;
        uuid[i] = (uint8_t)byte;
    }
    return true;
}

static bool get_uuid(struct kt_tsdl_block *block, uint8_t *uuid)
{
    const char *text = kt_tsdl_get_text(block, "uuid", KT_TSDL_STRING);
    kt_tsdl_check(block, "uuid", !text || parse_uuid(text, uuid), "a UUID");
    return text;
}

static struct kt_ctf_class *get_scope(struct kt_tsdl_block *block, const char *name)
{
    const struct kt_tsdl_attribute *attribute = kt_tsdl_get(block, name, KT_TSDL_TYPE);
    return attribute ? attribute->scope : NULL;
}

static kt_error *see(bool *seen, const struct kt_tsdl_block *block)
{
    if (*seen)
        return KT_CTF_FAIL(block->line, "there is a second '%s' block", block->what);
    *seen = true;
    return NULL;
}

static kt_error *read_trace(struct kt_tsdl_parser *parser, struct kt_tsdl_block *block, void *seen)
{
    struct kt_ctf_schema *schema = parser->schema;
    kt_tsdl_require(block, "major");
    kt_tsdl_require(block, "minor");
    kt_tsdl_require(block, "byte_order");
    kt_tsdl_check(block, "major", kt_tsdl_get_unsigned(block, "major", 1) == 1, "1");
    kt_tsdl_check(block, "minor", kt_tsdl_get_unsigned(block, "minor", 8) == 8, "8");
    int order = kt_tsdl_get_word(block, "byte_order", kt_tsdl_byte_orders, KT_TSDL_LITTLE);
    kt_tsdl_check(block, "byte_order", order != KT_TSDL_NATIVE, "le or be");
    schema->big_endian = order == KT_TSDL_BIG;
    schema->has_uuid = get_uuid(block, schema->uuid);
    schema->packet_header = get_scope(block, "packet.header");
    return see(&((struct seen *)seen)->trace, block);
}

static kt_error *read_environment(struct kt_tsdl_parser *parser, struct kt_tsdl_block *block, void *seen)
{
    for (size_t i = 0; i < block->attributes.count; i++) {
        struct kt_tsdl_attribute *entry = &block->attributes.items[i];
        if (entry->form == KT_TSDL_TYPE)
            continue;
        entry->is_known = true;
        struct kt_ctf_setting setting = {entry->name, entry->text, (int64_t)entry->number};
        KT_TRY(kt_ctf_add_setting(parser->schema, entry->line, setting));
    }
    return see(&((struct seen *)seen)->environment, block);
}

/* Whole seconds move out of the offset in cycles. */
static void get_offset(struct kt_tsdl_block *block, struct kt_ctf_clock_class *clock)
{
    const struct kt_tsdl_attribute *offset = kt_tsdl_get(block, "offset", KT_TSDL_NUMBER | KT_TSDL_NEGATIVE);
    clock->offset_seconds = kt_tsdl_get_signed(block, "offset_s");
    if (!offset || !clock->frequency)
        return;
    bool is_negative = offset->form == KT_TSDL_NEGATIVE, overflows;
    uint64_t size = is_negative ? -offset->number : offset->number, seconds = size / clock->frequency;
    clock->offset_cycles = size % clock->frequency;
    if (is_negative) {
        overflows = __builtin_sub_overflow(clock->offset_seconds, seconds + !!clock->offset_cycles,
                                           &clock->offset_seconds);
        clock->offset_cycles = (clock->frequency - clock->offset_cycles) % clock->frequency;
    } else {
        overflows = __builtin_add_overflow(clock->offset_seconds, seconds, &clock->offset_seconds);
    }
    clock->offset_seconds = overflows ? INT64_MAX : clock->offset_seconds;
}

static kt_error *read_clock(struct kt_tsdl_parser *parser, struct kt_tsdl_block *block, void *seen)
{
    (void)seen;
    kt_tsdl_require(block, "name");
    struct kt_ctf_clock_class clock = {.name =
                                           kt_tsdl_get_text(block, "name", KT_TSDL_WORDS | KT_TSDL_STRING)};
    uint8_t uuid[KT_CTF_UUID_SIZE];
    get_uuid(block, uuid);
    clock.description = kt_tsdl_get_text(block, "description", KT_TSDL_STRING);
    clock.frequency = kt_tsdl_get_unsigned(block, "freq", KT_NS_PER_SECOND);
    kt_tsdl_check(block, "freq", clock.frequency, "above 0");
    clock.precision = kt_tsdl_get_unsigned(block, "precision", 0);
    clock.is_unix_time = kt_tsdl_get_word(block, "absolute", kt_tsdl_truths, false);
    get_offset(block, &clock);
    return block->error ? NULL : kt_ctf_add_clock(parser->schema, block->line, clock);
}

static kt_error *read_stream(struct kt_tsdl_parser *parser, struct kt_tsdl_block *block, void *seen)
{
    (void)seen;
    struct kt_ctf_stream_class stream = {.id = kt_tsdl_get_unsigned(block, "id", 0), .line = block->line};
    stream.scopes[KT_CTF_PACKET_CONTEXT] = get_scope(block, "packet.context");
    stream.scopes[KT_CTF_EVENT_HEADER] = get_scope(block, "event.header");
    stream.scopes[KT_CTF_COMMON_CONTEXT] = get_scope(block, "event.context");
    return kt_ctf_add_stream(parser->schema, stream);
}

static kt_error *read_event(struct kt_tsdl_parser *parser, struct kt_tsdl_block *block, void *seen)
{
    (void)seen;
    struct kt_ctf_event_class event = {.id = kt_tsdl_get_unsigned(block, "id", 0), .line = block->line};
    event.name = kt_tsdl_get_text(block, "name", KT_TSDL_WORDS | KT_TSDL_STRING);
    event.emf_uri = kt_tsdl_get_text(block, "model.emf.uri", KT_TSDL_STRING);
    event.has_stream_id = kt_tsdl_get(block, "stream_id", KT_TSDL_NUMBER);
    event.stream_id = kt_tsdl_get_unsigned(block, "stream_id", 0);
    event.log_level = kt_tsdl_get_signed(block, "loglevel");
    event.has_log_level = kt_tsdl_get(block, "loglevel", KT_TSDL_NUMBER | KT_TSDL_NEGATIVE);
    event.scopes[KT_CTF_EVENT_CONTEXT] = get_scope(block, "context");
    event.scopes[KT_CTF_PAYLOAD] = get_scope(block, "fields");
    return kt_ctf_add_event(parser->schema, event);
}

static kt_error *read_callsite(struct kt_tsdl_parser *parser, struct kt_tsdl_block *block, void *seen)
{
    (void)parser;
    (void)seen;
    for (size_t i = 0; i < block->attributes.count; i++)
        block->attributes.items[i].is_known = true;
    return NULL;
}

static kt_error *parse_item(struct kt_tsdl_parser *parser, struct seen *seen)
{
    static const struct {
        const char *keyword;
        kt_tsdl_block_reader *read;
    } blocks[] = {{"event", read_event},     {"stream", read_stream}, {"trace", read_trace},
                  {"env", read_environment}, {"clock", read_clock},   {"callsite", read_callsite}};
    for (size_t i = 0; i < KT_COUNT(blocks); i++) {
        if (!kt_tsdl_accept(parser, blocks[i].keyword))
            continue;
        KT_TRY(kt_tsdl_parse_block(parser, blocks[i].keyword, blocks[i].read, seen));
        return kt_tsdl_expect(parser, ";");
    }
    bool found;
    KT_TRY(kt_tsdl_parse_definition(parser, &found));
    return found ? NULL : kt_tsdl_expected(parser, "a block such as 'trace' or 'event', or a type");
}

static kt_error *parse_items(struct kt_tsdl_parser *parser)
{
    struct kt_ctf_schema *schema = parser->schema;
    struct seen seen = {0};
    kt_tsdl_advance(parser);
    while (parser->lexer.kind != KT_TOKEN_END)
        KT_TRY(parse_item(parser, &seen));
    KT_TRY(kt_tsdl_leave(parser, 0));
    if (!seen.trace)
        return KT_CTF_FAIL(parser->line, "the metadata has no 'trace' block");
    if (!schema->streams.count)
        KT_TRY(kt_ctf_add_stream(schema, (struct kt_ctf_stream_class){.line = 1}));
    for (size_t i = 0; i < schema->events.count; i++) {
        struct kt_ctf_event_class *event = schema->events.items[i];
        if (!event->has_stream_id && schema->streams.count > 1)
            return KT_CTF_FAIL(event->line, "there are several streams, so the event needs 'stream_id'");
        event->stream_id = event->has_stream_id ? event->stream_id : schema->streams.items[0]->id;
    }
    return kt_tsdl_interpret(schema);
}

kt_error *kt_tsdl_parse(struct kt_ctf_schema *schema, struct kt_span text)
{
    struct kt_tsdl_parser parser = {
        .schema = schema, .lexer = {.token = {text.data, 0}, .rest = text}, .line = 1};
    kt_error *error = parse_items(&parser);
    kt_buffer_free(&parser.text);
    free(parser.aliases.items);
    kt_text_map_free(&parser.aliases_by_name);
    free(parser.members.items);
    free(parser.labels.items);
    return error;
}
