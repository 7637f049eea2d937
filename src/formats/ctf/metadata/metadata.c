/* A metadata file: text, or packets that hold text, in either language. */
#include "base/reader.h"
#include "formats/ctf/metadata/parsing.h"

#define HEADER_SIZE 37
/* A draft of CTF 2 added three reserved bytes and the header's size in bits. */
#define LONG_HEADER_SIZE 44
#define RECORD_SEPARATOR "\x1e"

static kt_error *parse_packet(struct kt_reader *reader, struct kt_span first_uuid, struct kt_buffer *text)
{
    struct kt_span packet = reader->rest;
    uint64_t magic = kt_read_number(reader, 4);
    struct kt_span uuid = kt_read_span(reader, KT_CTF_UUID_SIZE);
    kt_read_number(reader, 4);
    uint64_t content = kt_read_number(reader, 4), total = kt_read_number(reader, 4);
    const uint8_t *rest = (const uint8_t *)kt_read_span(reader, 5).data;
    if (reader->overrun)
        return kt_fail(KT_BAD_INPUT, "the file ends inside a packet's header");
    if (magic != KT_CTF_METADATA_MAGIC)
        return kt_fail(KT_BAD_INPUT, "a packet has the wrong magic number");
    if (!kt_span_equal(uuid, first_uuid))
        return kt_fail(KT_BAD_INPUT, "a packet's UUID differs from the first one's");
    if (rest[0] || rest[1] || rest[2])
        return kt_fail(KT_BAD_INPUT, "compressed, encrypted or checksummed packets are not supported");
    if ((rest[3] != 1 || rest[4] != 8) && (rest[3] != 2 || rest[4] != 0))
        return kt_fail(KT_BAD_INPUT, "a packet has version %u.%u, not 1.8 or 2.0", rest[3], rest[4]);
    bool is_long = rest[3] == 2 && packet.size >= LONG_HEADER_SIZE &&
                   kt_load32(packet.data + LONG_HEADER_SIZE - 4, reader->big_endian) == 8 * LONG_HEADER_SIZE;
    size_t header = is_long ? LONG_HEADER_SIZE : HEADER_SIZE;
    if (content % 8 || total % 8 || content > total || content / 8 < header)
        return kt_fail(KT_BAD_INPUT, "a packet of %" PRIu64 " bits cannot have %" PRIu64 " bits of content",
                       total, content);
    if (total / 8 > packet.size)
        return kt_fail(KT_BAD_INPUT, "the file ends inside a packet");
    kt_put(text, packet.data + header, content / 8 - header);
    reader->rest = kt_span_from(packet, total / 8);
    return NULL;
}

static kt_error *join_packets(struct kt_ctf_schema *schema, struct kt_span file, struct kt_buffer *text)
{
    struct kt_reader reader = {.rest = file,
                               .big_endian = kt_load32(file.data, true) == KT_CTF_METADATA_MAGIC};
    struct kt_span uuid = {file.data + 4, KT_CTF_UUID_SIZE};
    while (reader.rest.size) {
        size_t at = file.size - reader.rest.size;
        bool is_stray = reader.rest.size < 4 ||
                        (reader.rest.size < HEADER_SIZE && memcmp(reader.rest.data, file.data, 4) != 0);
        if (is_stray) {
            KT_NEED(KT_PUSH(&schema->warnings, "stray bytes after the last packet are ignored"));
            break;
        }
        kt_error *error = parse_packet(&reader, uuid, text);
        if (error)
            return kt_error_at(error, "at byte %zu", at);
    }
    KT_NEED(!text->failed);
    return NULL;
}

static kt_error *parse_text(struct kt_ctf_schema *schema, struct kt_span text)
{
    if (kt_span_starts(text, "\xef\xbb\xbf"))
        text = kt_span_from(text, 3);
    while (text.size && !text.data[text.size - 1])
        text.size--;
    const char *nul = text.size ? memchr(text.data, '\0', text.size) : NULL;
    if (nul)
        return kt_fail(KT_BAD_INPUT, "at byte %zu: its text has a NUL", (size_t)(nul - text.data));
    schema->major = kt_span_starts(kt_span_trim(text), RECORD_SEPARATOR) ? 2 : 1;
    KT_TRY(schema->major == 2 ? kt_ctf_json_parse(schema, text) : kt_tsdl_parse(schema, text));
    return kt_ctf_complete(schema);
}

kt_error *kt_ctf_schema_parse(struct kt_ctf_schema *schema, struct kt_span file)
{
    if (file.size < 4 || (kt_load32(file.data, false) != KT_CTF_METADATA_MAGIC &&
                          kt_load32(file.data, true) != KT_CTF_METADATA_MAGIC))
        return parse_text(schema, file);
    struct kt_buffer text = {0};
    kt_error *error = join_packets(schema, file, &text);
    if (!error)
        error = parse_text(schema, kt_buffer_since(&text, 0));
    kt_buffer_free(&text);
    return error;
}
