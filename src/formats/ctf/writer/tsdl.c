/* The metadata of CTF 1.8. */
#include "formats/ctf/writer/trace.h"

#include "base/text/digits.h"

#include <inttypes.h>

#define PLAIN_INTEGER "integer { size = %u; align = 8; signed = false;"

static void put_members(struct kt_buffer *out, const struct kt_out_field *parent, int depth);

static void put_quoted(struct kt_buffer *out, const char *text)
{
    kt_put_char(out, '"');
    for (; *text; text++) {
        if (*text == '"' || *text == '\\')
            kt_put_format(out, "\\%c", *text);
        else if (*text == '\n')
            kt_put_text(out, "\\n");
        else if ((uint8_t)*text < ' ')
            kt_put_format(out, "\\%03o", (unsigned)*text);
        else
            kt_put_char(out, *text);
    }
    kt_put_char(out, '"');
}

static void put_text_attribute(struct kt_buffer *out, const char *name, const char *text)
{
    if (!text)
        return;
    kt_put_format(out, "\t%s = ", name);
    put_quoted(out, text);
    kt_put_text(out, ";\n");
}

/* Readers drop one leading underscore. */
static void put_name(struct kt_buffer *out, const char *name)
{
    kt_put_format(out, "%s%s", name[0] == '_' || !kt_out_is_identifier(name) ? "_" : "", name);
}

static void put_reference(struct kt_buffer *out, const struct kt_out_reference *reference)
{
    static const char *const scopes[KT_OUT_SCOPES] = {[KT_OUT_PACKET] = "stream.packet.context.",
                                                      [KT_OUT_SHARED_CONTEXT] = "stream.event.context.",
                                                      [KT_OUT_OWN_CONTEXT] = "event.context.",
                                                      [KT_OUT_PAYLOAD] = "event.fields."};
    kt_put_text(out, reference->is_absolute ? scopes[reference->scope] : "");
    for (unsigned i = 0; i < reference->path_length; i++) {
        kt_put_text(out, i ? "." : "");
        put_name(out, reference->path[i]->name);
    }
}

static const char *order_name(bool big_endian)
{
    return big_endian ? "be" : "le";
}

static void put_integer(struct kt_buffer *out, const struct kt_out_field *field)
{
    kt_put_format(out, "integer { size = %u; align = %u; signed = %s; byte_order = %s; base = %u;%s }",
                  field->bits, field->alignment, field->kind == KT_CTF_SIGNED ? "true" : "false",
                  order_name(field->big_endian), field->base, field->is_character ? " encoding = UTF8;" : "");
}

static void put_enumeration(struct kt_buffer *out, const struct kt_out_field *field, int depth)
{
    kt_put_text(out, "enum : ");
    put_integer(out, field);
    kt_put_text(out, " {\n");
    for (const struct kt_ctf_label *label = field->labels; label < field->labels + field->label_count;
         label++) {
        kt_put_repeated(out, '\t', depth + 1);
        put_quoted(out, label->name);
        kt_put_text(out, " = ");
        kt_out_put_integer(out, field, label->low);
        if (label->high != label->low) {
            kt_put_text(out, " ... ");
            kt_out_put_integer(out, field, label->high);
        }
        kt_put_text(out, ",\n");
    }
    kt_put_repeated(out, '\t', depth);
    kt_put_char(out, '}');
}

static void put_type(struct kt_buffer *out, const struct kt_out_field *field, int depth)
{
    if (field->label_count) {
        put_enumeration(out, field, depth);
    } else if (kt_out_is_integer(field)) {
        put_integer(out, field);
    } else if (field->kind == KT_CTF_REAL) {
        kt_put_format(out, "floating_point { exp_dig = %d; mant_dig = %d; align = %u; byte_order = %s; }",
                      field->bits == 32 ? 8 : 11, field->bits == 32 ? 24 : 53, field->alignment,
                      order_name(field->big_endian));
    } else if (field->kind == KT_CTF_STRING) {
        kt_put_text(out, "string { encoding = UTF8; }");
    } else if (field->kind == KT_CTF_BYTES) {
        kt_put_format(out, PLAIN_INTEGER " base = 16; }", 8);
    } else if (field->kind == KT_CTF_STRUCT) {
        kt_put_text(out, "struct {\n");
        put_members(out, field, depth);
        kt_put_format(out, " align(%u)", field->alignment);
    } else if (field->kind == KT_CTF_VARIANT) {
        kt_put_text(out, "variant <");
        put_reference(out, field->reference);
        kt_put_text(out, "> {\n");
        put_members(out, field, depth);
    } else {
        put_type(out, field->members, depth);
    }
}

static void put_dimensions(struct kt_buffer *out, const struct kt_out_field *field)
{
    for (; field &&
           (field->kind == KT_CTF_ARRAY || field->kind == KT_CTF_SEQUENCE || field->kind == KT_CTF_BYTES);
         field = field->members) {
        kt_put_char(out, '[');
        if (field->reference)
            put_reference(out, field->reference);
        else
            kt_put_unsigned(out, field->length);
        kt_put_char(out, ']');
    }
}

/* With the closing brace. */
static void put_members(struct kt_buffer *out, const struct kt_out_field *parent, int depth)
{
    for (size_t i = 0; i < parent->member_count; i++) {
        const struct kt_out_field *member = &parent->members[i];
        kt_put_repeated(out, '\t', depth + 1);
        put_type(out, member, depth + 1);
        kt_put_char(out, ' ');
        (parent->kind == KT_CTF_VARIANT ? kt_put_text : put_name)(out, member->name);
        put_dimensions(out, member);
        kt_put_text(out, ";\n");
    }
    kt_put_repeated(out, '\t', depth);
    kt_put_char(out, '}');
}

static void put_scope(struct kt_buffer *out, const char *name, const struct kt_out_field *root)
{
    kt_put_format(out, "\t%s := ", name);
    put_type(out, root, 1);
    kt_put_text(out, ";\n");
}

static void put_own_integer(struct kt_buffer *out, unsigned bits, const kt_ctf_clock *clock, const char *name)
{
    kt_put_format(out, "\t\t" PLAIN_INTEGER, bits);
    if (clock)
        kt_put_format(out, " map = clock.%s.value;", clock->is.name);
    kt_put_format(out, " } %s;\n", name);
}

static void put_uuid(struct kt_buffer *out, const uint8_t *uuid)
{
    kt_put_text(out, "\tuuid = \"");
    for (size_t i = 0; i < KT_OUT_UUID_SIZE; i++)
        kt_put_format(out, "%s%02x", i == 4 || i == 6 || i == 8 || i == 10 ? "-" : "", uuid[i]);
    kt_put_text(out, "\";\n");
}

static void put_trace(struct kt_buffer *out, const kt_ctf_writer *writer)
{
    kt_put_text(out, "/* CTF 1.8 */\n\ntrace {\n\tmajor = 1;\n\tminor = 8;\n");
    if (writer->has_uuid)
        put_uuid(out, writer->uuid);
    kt_put_format(out, "\tbyte_order = %s;\n\tpacket.header := struct {\n", order_name(writer->big_endian));
    put_own_integer(out, 32, NULL, "magic");
    if (writer->has_uuid)
        put_own_integer(out, 8, NULL, "uuid[16]");
    put_own_integer(out, 32, NULL, "stream_id");
    put_own_integer(out, 64, NULL, "stream_instance_id");
    kt_put_text(out, "\t};\n};\n");
}

static void put_environment(struct kt_buffer *out, const kt_ctf_writer *writer)
{
    kt_put_text(out, "\nenv {\n");
    for (size_t i = 0; i < writer->environment.count; i++) {
        const struct kt_out_setting *setting = &writer->environment.items[i];
        put_text_attribute(out, setting->name, setting->text);
        if (!setting->text)
            kt_put_format(out, "\t%s = %" PRId64 ";\n", setting->name, setting->number);
    }
    kt_put_text(out, "};\n");
}

static void put_clock(struct kt_buffer *out, const struct kt_ctf_clock_options *clock)
{
    kt_put_format(out, "\nclock {\n\tname = %s;\n", clock->name);
    put_text_attribute(out, "description", clock->description);
    kt_put_format(out,
                  "\tfreq = %" PRIu64 ";\n\tprecision = %" PRIu64 ";\n\toffset_s = %" PRId64
                  ";\n\toffset = %" PRIu64 ";\n\tabsolute = %s;\n};\n",
                  clock->frequency, clock->precision, clock->offset_seconds, clock->offset_cycles,
                  clock->is_unix_time ? "true" : "false");
}

static void put_stream_type(struct kt_buffer *out, const kt_ctf_stream_type *type)
{
    kt_put_format(out, "\nstream {\n\tid = %" PRIu32 ";\n\tpacket.context := struct {\n", type->id);
    for (size_t i = 0; i < KT_OUT_COUNTERS; i++)
        put_own_integer(out, 64, i <= KT_OUT_END ? type->clock : NULL, kt_out_counters[i].name);
    put_members(out, type->layout.scopes[KT_OUT_PACKET], 1);
    kt_put_text(out, ";\n\tevent.header := struct {\n");
    put_own_integer(out, 32, NULL, "id");
    put_own_integer(out, 64, type->clock, "timestamp");
    kt_put_text(out, "\t};\n");
    if (type->layout.scopes[KT_OUT_SHARED_CONTEXT]->member_count)
        put_scope(out, "event.context", type->layout.scopes[KT_OUT_SHARED_CONTEXT]);
    kt_put_text(out, "};\n");
}

static void put_event_type(struct kt_buffer *out, const kt_ctf_event_type *type)
{
    kt_put_text(out, "\nevent {\n");
    put_text_attribute(out, "name", type->name);
    kt_put_format(out, "\tid = %" PRIu32 ";\n\tstream_id = %" PRIu32 ";\n", type->id, type->stream_type->id);
    if (type->log_level)
        kt_put_format(out, "\tloglevel = %d;\n", *type->log_level);
    put_text_attribute(out, "model.emf.uri", type->uri);
    if (type->layout.scopes[KT_OUT_OWN_CONTEXT]->member_count)
        put_scope(out, "context", type->layout.scopes[KT_OUT_OWN_CONTEXT]);
    put_scope(out, "fields", type->layout.scopes[KT_OUT_PAYLOAD]);
    kt_put_text(out, "};\n");
}

void kt_out_put_tsdl(const kt_ctf_writer *writer, struct kt_buffer *out)
{
    put_trace(out, writer);
    if (writer->environment.count)
        put_environment(out, writer);
    for (size_t i = 0; i < writer->clocks.count; i++)
        put_clock(out, &writer->clocks.items[i]->is);
    for (size_t i = 0; i < writer->stream_types.count; i++) {
        const kt_ctf_stream_type *type = writer->stream_types.items[i];
        put_stream_type(out, type);
        for (size_t event = 0; event < type->events.count; event++)
            put_event_type(out, type->events.items[event]);
    }
}
