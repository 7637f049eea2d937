/* The metadata of CTF 2. */
#include "formats/ctf/writer/trace.h"

#include "base/text/digits.h"
#include "base/text/json.h"

#include <inttypes.h>

#define FRAGMENT "\x1e{\"type\":"
#define STRUCTURE "{\"type\":\"structure\",\"member-classes\":["

static void put_class(struct kt_buffer *out, const struct kt_out_field *field);

static void put_key(struct kt_buffer *out, const char *key)
{
    kt_put_json_comma(out);
    kt_put_json_string(out, kt_span_of(key));
    kt_put_char(out, ':');
}

static void put_text_member(struct kt_buffer *out, const char *key, const char *text)
{
    if (!text)
        return;
    put_key(out, key);
    kt_put_json_string(out, kt_span_of(text));
}

static void put_location(struct kt_buffer *out, const char *key, const struct kt_out_reference *reference)
{
    static const char *const scopes[KT_OUT_SCOPES] = {[KT_OUT_PACKET] = "packet-context",
                                                      [KT_OUT_SHARED_CONTEXT] = "event-record-common-context",
                                                      [KT_OUT_OWN_CONTEXT] = "event-record-specific-context",
                                                      [KT_OUT_PAYLOAD] = "event-record-payload"};
    put_key(out, key);
    kt_put_char(out, '{');
    put_text_member(out, "origin", reference->is_absolute ? scopes[reference->scope] : NULL);
    put_key(out, "path");
    kt_put_char(out, '[');
    for (unsigned i = 0; !reference->is_absolute && i < reference->levels_up; i++)
        kt_put_text(out, i ? ",null" : "null");
    for (unsigned i = 0; i < reference->path_length; i++) {
        kt_put_json_comma(out);
        kt_put_json_string(out, kt_span_of(reference->path[i]->name));
    }
    kt_put_text(out, "]}");
}

static void put_range(struct kt_buffer *out, const struct kt_out_field *field, uint64_t low, uint64_t high)
{
    kt_put_json_comma(out);
    kt_put_char(out, '[');
    kt_out_put_integer(out, field, low);
    kt_put_char(out, ',');
    kt_out_put_integer(out, field, high);
    kt_put_char(out, ']');
}

/* A label may be given several times, and a key only once. */
static void put_mappings(struct kt_buffer *out, const struct kt_out_field *field)
{
    const struct kt_ctf_label *end = field->labels + field->label_count;
    kt_put_text(out, ",\"mappings\":{");
    for (const struct kt_ctf_label *label = field->labels; label < end; label++) {
        const struct kt_ctf_label *same = field->labels;
        while (strcmp(same->name, label->name) != 0)
            same++;
        if (same < label)
            continue;
        put_key(out, label->name);
        kt_put_char(out, '[');
        for (; same < end; same++)
            if (strcmp(same->name, label->name) == 0)
                put_range(out, field, same->low, same->high);
        kt_put_char(out, ']');
    }
    kt_put_char(out, '}');
}

/* The keys for one member of a structure, a variant or an optional. */
static void put_content(struct kt_buffer *out, const struct kt_out_field *parent,
                        const struct kt_out_field *member)
{
    if (parent->choices && parent->reference->target->kind != KT_CTF_BOOLEAN) {
        put_key(out, "selector-field-ranges");
        kt_put_char(out, '[');
        for (const struct kt_out_choice *at = parent->choices; at < parent->choices + parent->choice_count;
             at++)
            if (at->option == member)
                put_range(out, parent->reference->target, at->low, at->high);
        kt_put_char(out, ']');
    }
    put_key(out, "field-class");
    put_class(out, member);
}

static void put_number(struct kt_buffer *out, const struct kt_out_field *field)
{
    const char *kind = field->kind == KT_CTF_REAL      ? "floating-point-number"
                       : field->kind == KT_CTF_BOOLEAN ? "boolean"
                       : field->kind == KT_CTF_SIGNED  ? "signed-integer"
                                                       : "unsigned-integer";
    kt_put_format(out, "\"fixed-length-%s\",\"length\":%u,\"alignment\":%u,\"byte-order\":\"%s-endian\"",
                  kind, field->bits, field->alignment, field->big_endian ? "big" : "little");
    if (field->base && field->base != 10)
        kt_put_format(out, ",\"preferred-display-base\":%u", field->base);
    if (field->label_count)
        put_mappings(out, field);
}

static void put_members(struct kt_buffer *out, const struct kt_out_field *parent)
{
    for (const struct kt_out_field *member = parent->members; member < parent->members + parent->member_count;
         member++) {
        kt_put_json_comma(out);
        kt_put_char(out, '{');
        put_text_member(out, "name", member->name);
        put_content(out, parent, member);
        kt_put_char(out, '}');
    }
    kt_put_char(out, ']');
}

static void put_repetition(struct kt_buffer *out, const struct kt_out_field *field)
{
    const struct kt_out_field *element = field->members;
    bool is_text = element && element->is_character && element->bits == 8 && element->alignment == 8;
    kt_put_format(out, "\"%s-length-%s\"", field->reference ? "dynamic" : "static",
                  !element  ? "blob"
                  : is_text ? "string"
                            : "array");
    if (field->reference)
        put_location(out, "length-field-location", field->reference);
    else
        kt_put_format(out, ",\"length\":%zu", field->length);
    if (element && !is_text) {
        put_key(out, "element-field-class");
        put_class(out, element);
    }
}

static void put_class(struct kt_buffer *out, const struct kt_out_field *field)
{
    kt_put_text(out, "{\"type\":");
    if (kt_out_is_integer(field) || field->kind == KT_CTF_REAL) {
        put_number(out, field);
    } else if (field->kind == KT_CTF_STRING) {
        kt_put_text(out, "\"null-terminated-string\"");
    } else if (field->kind == KT_CTF_STRUCT) {
        kt_put_format(out, "\"structure\",\"minimum-alignment\":%u,\"member-classes\":[", field->alignment);
        put_members(out, field);
    } else if (field->kind == KT_CTF_VARIANT) {
        kt_put_text(out, "\"variant\"");
        put_location(out, "selector-field-location", field->reference);
        kt_put_text(out, ",\"options\":[");
        put_members(out, field);
    } else if (field->kind == KT_CTF_OPTIONAL) {
        kt_put_text(out, "\"optional\"");
        put_location(out, "selector-field-location", field->reference);
        put_content(out, field, field->members);
    } else {
        put_repetition(out, field);
    }
    kt_put_char(out, '}');
}

static void put_scope(struct kt_buffer *out, const char *key, const struct kt_out_field *root)
{
    put_key(out, key);
    put_class(out, root);
}

static void put_own_integer(struct kt_buffer *out, const kt_ctf_writer *writer, unsigned bits,
                            const char *name, const char *role)
{
    kt_put_json_comma(out);
    kt_put_format(out, "{\"name\":\"%s\",\"field-class\":{\"type\":", name);
    put_number(out, &(struct kt_out_field){.bits = bits, .alignment = 8, .big_endian = writer->big_endian});
    kt_put_format(out, ",\"roles\":[\"%s\"]}}", role);
}

static void put_trace(struct kt_buffer *out, const kt_ctf_writer *writer)
{
    kt_put_text(out, FRAGMENT "\"preamble\",\"version\":2");
    for (size_t i = 0; writer->has_uuid && i < sizeof(writer->uuid); i++)
        kt_put_format(out, "%s%u", i ? "," : ",\"uuid\":[", writer->uuid[i]);
    kt_put_text(out, writer->has_uuid ? "]" : "");
    kt_put_text(out, "}\n" FRAGMENT "\"trace-class\",\"environment\":{");
    for (size_t i = 0; i < writer->environment.count; i++) {
        const struct kt_out_setting *setting = &writer->environment.items[i];
        put_key(out, setting->name);
        if (setting->text)
            kt_put_json_string(out, kt_span_of(setting->text));
        else
            kt_put_signed(out, setting->number);
    }
    kt_put_text(out, "},\"packet-header-field-class\":" STRUCTURE);
    put_own_integer(out, writer, 32, "magic", "packet-magic-number");
    if (writer->has_uuid)
        kt_put_text(out,
                    ",{\"name\":\"uuid\",\"field-class\":"
                    "{\"type\":\"static-length-blob\",\"length\":16,\"roles\":[\"metadata-stream-uuid\"]}}");
    put_own_integer(out, writer, 32, "stream_id", "data-stream-class-id");
    put_own_integer(out, writer, 64, "stream_instance_id", "data-stream-id");
    kt_put_text(out, "]}}\n");
}

static void put_clock(struct kt_buffer *out, const struct kt_ctf_clock_options *clock)
{
    kt_put_text(out, FRAGMENT "\"clock-class\"");
    put_text_member(out, "id", clock->name);
    put_text_member(out, "name", clock->name);
    put_text_member(out, "description", clock->description);
    put_text_member(out, "origin", clock->is_unix_time ? "unix-epoch" : NULL);
    kt_put_format(out,
                  ",\"frequency\":%" PRIu64 ",\"precision\":%" PRIu64
                  ",\"offset-from-origin\":{\"seconds\":%" PRId64 ",\"cycles\":%" PRIu64 "}}\n",
                  clock->frequency, clock->precision, clock->offset_seconds, clock->offset_cycles);
}

static void put_stream_type(struct kt_buffer *out, const kt_ctf_stream_type *type)
{
    kt_put_format(out, FRAGMENT "\"data-stream-class\",\"id\":%" PRIu32, type->id);
    put_text_member(out, "default-clock-class-id", type->clock->is.name);
    kt_put_text(out, ",\"packet-context-field-class\":" STRUCTURE);
    for (size_t i = 0; i < KT_OUT_COUNTERS; i++)
        put_own_integer(out, type->writer, 64, kt_out_counters[i].name, kt_out_counters[i].role);
    put_members(out, type->layout.scopes[KT_OUT_PACKET]);
    kt_put_text(out, "},\"event-record-header-field-class\":" STRUCTURE);
    put_own_integer(out, type->writer, 32, "id", "event-record-class-id");
    put_own_integer(out, type->writer, 64, "timestamp", "default-clock-timestamp");
    kt_put_text(out, "]}");
    if (type->layout.scopes[KT_OUT_SHARED_CONTEXT]->member_count)
        put_scope(out, "event-record-common-context-field-class", type->layout.scopes[KT_OUT_SHARED_CONTEXT]);
    kt_put_text(out, "}\n");
}

static const char *log_level_name(const int *level)
{
    static const char *const names[] = {"emergency",      "alert",         "critical",     "error",
                                        "warning",        "notice",        "info",         "debug:system",
                                        "debug:program",  "debug:process", "debug:module", "debug:unit",
                                        "debug:function", "debug:line",    "debug"};
    return level && *level >= 0 && *level < (int)KT_COUNT(names) ? names[*level] : NULL;
}

static void put_event_type(struct kt_buffer *out, const kt_ctf_event_type *type)
{
    kt_put_format(out, FRAGMENT "\"event-record-class\",\"id\":%" PRIu32 ",\"data-stream-class-id\":%" PRIu32,
                  type->id, type->stream_type->id);
    put_text_member(out, "name", type->name);
    if (type->uri || type->log_level) {
        kt_put_text(out, ",\"attributes\":{\"babeltrace.org,2020\":{");
        put_text_member(out, "log-level", log_level_name(type->log_level));
        put_text_member(out, "emf-uri", type->uri);
        kt_put_text(out, "}}");
    }
    if (type->layout.scopes[KT_OUT_OWN_CONTEXT]->member_count)
        put_scope(out, "specific-context-field-class", type->layout.scopes[KT_OUT_OWN_CONTEXT]);
    put_scope(out, "payload-field-class", type->layout.scopes[KT_OUT_PAYLOAD]);
    kt_put_text(out, "}\n");
}

void kt_out_put_json(const kt_ctf_writer *writer, struct kt_buffer *out)
{
    put_trace(out, writer);
    for (size_t i = 0; i < writer->clocks.count; i++)
        put_clock(out, &writer->clocks.items[i]->is);
    for (size_t i = 0; i < writer->stream_types.count; i++) {
        const kt_ctf_stream_type *type = writer->stream_types.items[i];
        put_stream_type(out, type);
        for (size_t event = 0; event < type->events.count; event++)
            put_event_type(out, type->events.items[event]);
    }
}
