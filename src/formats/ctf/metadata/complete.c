/* What is left to do once all of the metadata has been parsed. */
#include "formats/ctf/decode/values.h"
#include "formats/ctf/metadata/parsing.h"

static uint64_t size_of_number(const struct kt_ctf_class *class)
{
    uint64_t bits = class->extent == KT_CTF_FIXED ? class->length : 64;
    return bits > 32 ? 8 : bits > 16 ? 4 : bits > 8 ? 2 : 1;
}

static kt_error *lay_out(struct kt_ctf_class *class)
{
    uint64_t size = 0;
    for (size_t i = 0; i < class->member_count; i++) {
        KT_TRY(lay_out(&class->members[i]));
        class->members[i].offset = class->kind == KT_CLASS_STRUCT ? (uint32_t)size : 0;
        size += class->members[i].size;
    }
    if (!kt_ctf_is_inline(class))
        size = sizeof(struct kt_reach);
    else if (kt_ctf_is_number(class))
        size = size_of_number(class);
    else if (class->kind != KT_CLASS_STRUCT)
        size = KT_MIN(class->length, UINT32_MAX) * (class->kind == KT_CLASS_ARRAY ? size : 1);
    if (size > KT_CTF_RECORD_LIMIT || class->length > KT_CTF_RECORD_LIMIT)
        return KT_CTF_FAIL(class->line, "a field is larger than the limit of %zu MiB",
                           KT_CTF_RECORD_LIMIT / KT_MIB);
    class->size = (uint32_t)size;
    return NULL;
}

static kt_error *check_names(const struct kt_ctf_class *class, struct kt_text_map *seen)
{
    for (size_t i = 0; i < class->member_count; i++) {
        const struct kt_ctf_class *member = &class->members[i];
        KT_TRY(check_names(member, seen));
        if (!member->raw_name)
            continue;
        struct kt_text_entry *slot =
            kt_text_map_insert(seen, (uintptr_t) class, kt_span_of(member->raw_name));
        KT_NEED(slot);
        if (slot->number++)
            return KT_CTF_FAIL(member->line, "the name '%s' is used twice", member->raw_name);
    }
    /* An underscore stays where dropping it would make two names the same. */
    for (size_t i = 0; i < class->member_count; i++) {
        struct kt_ctf_class *member = &class->members[i];
        if (member->name != member->raw_name && member->name[0] != '_' &&
            kt_text_map_find(seen, (uintptr_t) class, kt_span_of(member->name)))
            member->name = member->raw_name;
    }
    return NULL;
}

kt_error *kt_ctf_check_names(const struct kt_ctf_class *class)
{
    struct kt_text_map seen = {0};
    kt_error *error = check_names(class, &seen);
    kt_text_map_free(&seen);
    return error;
}

/* Scopes that are decoded into one record follow each other in it. */
static kt_error *complete_scope(struct kt_ctf_schema *schema, struct kt_ctf_class *const *scopes,
                                enum kt_ctf_scope scope)
{
    struct kt_ctf_class *root = scopes[scope];
    if (!root)
        return NULL;
    KT_TRY(kt_ctf_check_names(root));
    KT_TRY(kt_ctf_resolve(schema, scopes, scope));
    root->offset = kt_ctf_scope_offset(scopes, scope);
    return lay_out(root);
}

static kt_error *complete_header(struct kt_ctf_schema *schema)
{
    struct kt_ctf_class *header = schema->packet_header;
    unsigned roles = kt_ctf_roles_in(header);
    if (schema->streams.count > 1 && !(roles & KT_CTF_ROLE(KT_CTF_STREAM_CLASS)))
        return KT_CTF_FAIL(schema->streams.items[1]->line,
                           "there are several stream classes, but the packet header has no id to choose one");
    if ((roles & KT_CTF_ROLE(KT_CTF_MAGIC)) &&
        (!(header->members->roles & KT_CTF_ROLE(KT_CTF_MAGIC)) || header->members->length != 32))
        return KT_CTF_FAIL(header->line, "the magic number must come first, and have 32 bits");
    return complete_scope(schema, &header, KT_CTF_PACKET_HEADER);
}

static kt_error *join_stream(struct kt_ctf_schema *schema, struct kt_ctf_event_class *event, size_t index)
{
    if (!(event->stream = kt_map_pointer(&schema->streams_by_id, event->stream_id)))
        return KT_CTF_FAIL(event->line,
                           "the event belongs to stream class %" PRIu64 ", which is not declared",
                           event->stream_id);
    if (kt_map_find(&event->stream->events, event->id))
        return KT_CTF_FAIL(event->line, "event id %" PRIu64 " is declared twice", event->id);
    KT_NEED(kt_map_add(&event->stream->events, event->id, index));
    memcpy((void *)event->scopes, (void *)event->stream->scopes, sizeof(event->stream->scopes));
    return NULL;
}

static size_t fields_in(const struct kt_ctf_class *class)
{
    size_t count = class ? 1 + (class->name ? strlen(class->name) / 64 : 0) : 0;
    for (size_t i = 0; class && i < class->member_count; i++)
        count += fields_in(&class->members[i]);
    return count;
}

static kt_error *complete_event(struct kt_ctf_schema *schema, size_t index)
{
    struct kt_ctf_event_class *event = schema->events.items[index];
    KT_TRY(join_stream(schema, event, index));
    /* Every type gets its own description of the contexts. */
    KT_TRY(kt_ctf_charge(
        schema, event->line,
        (fields_in(event->scopes[KT_CTF_PACKET_CONTEXT]) + fields_in(event->scopes[KT_CTF_COMMON_CONTEXT])) /
            4));
    KT_TRY(complete_scope(schema, event->scopes, KT_CTF_EVENT_CONTEXT));
    return complete_scope(schema, event->scopes, KT_CTF_PAYLOAD);
}

static bool hide(struct kt_ctf_class *class)
{
    if (!class)
        return true;
    class->is_hidden = class->member_count || ((class->roles || class->clock) && !class->saves_to);
    for (size_t i = 0; i < class->member_count; i++)
        class->is_hidden &= hide(&class->members[i]);
    return class->is_hidden;
}

kt_error *kt_ctf_complete(struct kt_ctf_schema *schema)
{
    KT_TRY(complete_header(schema));
    for (size_t i = 0; i < schema->streams.count; i++) {
        struct kt_ctf_stream_class *stream = schema->streams.items[i];
        stream->scopes[KT_CTF_PACKET_HEADER] = schema->packet_header;
        for (enum kt_ctf_scope scope = KT_CTF_PACKET_CONTEXT; scope <= KT_CTF_COMMON_CONTEXT; scope++)
            KT_TRY(complete_scope(schema, stream->scopes, scope));
    }
    for (size_t i = 0; i < schema->events.count; i++)
        KT_TRY(complete_event(schema, i));
    for (size_t i = 0; i < schema->streams.count; i++) {
        hide(schema->streams.items[i]->scopes[KT_CTF_PACKET_CONTEXT]);
        hide(schema->streams.items[i]->scopes[KT_CTF_COMMON_CONTEXT]);
    }
    for (size_t i = 0; i < schema->events.count; i++) {
        hide(schema->events.items[i]->scopes[KT_CTF_EVENT_CONTEXT]);
        hide(schema->events.items[i]->scopes[KT_CTF_PAYLOAD]);
    }
    return NULL;
}
