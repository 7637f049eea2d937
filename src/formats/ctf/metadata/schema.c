#include "formats/ctf/metadata/parsing.h"

#define STREAM_CLASS_LIMIT 65535
#define WARNING_LIMIT 20

void kt_ctf_schema_free(struct kt_ctf_schema *schema)
{
    for (size_t i = 0; i < schema->streams.count; i++)
        kt_map_free(&schema->streams.items[i]->events);
    free(schema->environment.items);
    free((void *)schema->clocks.items);
    free((void *)schema->streams.items);
    free((void *)schema->events.items);
    free((void *)schema->warnings.items);
    kt_map_free(&schema->streams_by_id);
    kt_text_map_free(&schema->paths);
    kt_arena_free(&schema->arena);
    *schema = (struct kt_ctf_schema){0};
}

const struct kt_ctf_setting *kt_ctf_setting(const struct kt_ctf_schema *schema, const char *name)
{
    for (size_t i = 0; i < schema->environment.count; i++)
        if (strcmp(schema->environment.items[i].name, name) == 0)
            return &schema->environment.items[i];
    return NULL;
}

const char *kt_ctf_setting_text(const struct kt_ctf_schema *schema, const char *name)
{
    const struct kt_ctf_setting *setting = kt_ctf_setting(schema, name);
    return setting ? setting->text : NULL;
}

int64_t kt_ctf_setting_number(const struct kt_ctf_schema *schema, const char *name, int64_t otherwise)
{
    const struct kt_ctf_setting *setting = kt_ctf_setting(schema, name);
    return setting && !setting->text ? setting->number : otherwise;
}

const struct kt_ctf_clock_class *kt_ctf_clock_named(const struct kt_ctf_schema *schema, const char *name)
{
    for (size_t i = 0; i < schema->clocks.count; i++)
        if (strcmp(schema->clocks.items[i]->name, name) == 0)
            return schema->clocks.items[i];
    return NULL;
}

const struct kt_ctf_class *kt_ctf_member(const struct kt_ctf_class *structure, const char *name)
{
    for (size_t i = 0; structure && i < structure->member_count; i++)
        if (strcmp(structure->members[i].name, name) == 0)
            return &structure->members[i];
    return NULL;
}

unsigned kt_ctf_roles_in(const struct kt_ctf_class *class)
{
    unsigned roles = class ? class->roles : 0;
    for (size_t i = 0; class && i < class->member_count; i++)
        roles |= kt_ctf_roles_in(&class->members[i]);
    return roles;
}

kt_error *kt_ctf_warn(struct kt_ctf_schema *schema, uint32_t line, const char *format, ...)
{
    if (schema->warnings.count >= WARNING_LIMIT)
        return NULL;
    struct kt_buffer text = {0};
    kt_put_format(&text, "line %" PRIu32 ": ", line);
    va_list arguments;
    va_start(arguments, format);
    kt_put_vformat(&text, format, arguments);
    va_end(arguments);
    const char *copy = text.failed ? NULL : kt_arena_copy(&schema->arena, text.data, text.size);
    kt_buffer_free(&text);
    KT_NEED(copy && KT_PUSH(&schema->warnings, copy));
    return NULL;
}

kt_error *kt_ctf_charge(struct kt_ctf_schema *schema, uint32_t line, size_t fields)
{
    if ((schema->class_count += fields) > KT_CTF_CLASS_LIMIT)
        return KT_CTF_FAIL(line, "the metadata declares more than %d fields", KT_CTF_CLASS_LIMIT);
    return NULL;
}

kt_error *kt_ctf_adopt(struct kt_ctf_schema *schema, struct kt_ctf_class *parent,
                       const struct kt_ctf_class *members, size_t count)
{
    if (count > KT_CTF_LIST_LIMIT)
        return KT_CTF_FAIL(parent->line, "more than %d members", KT_CTF_LIST_LIMIT);
    for (size_t i = 0; i < count; i++)
        KT_TRY(kt_ctf_charge(schema, parent->line,
                             1 + members[i].choice_count +
                                 (members[i].name ? strlen(members[i].name) / 64 : 0)));
    KT_NEED(parent->members = kt_arena_copy(&schema->arena, members, count * sizeof(*members)));
    parent->member_count = count;
    bool is_choice = parent->kind == KT_CLASS_VARIANT || parent->kind == KT_CLASS_OPTIONAL;
    for (size_t i = 0; i < count; i++) {
        parent->height = (uint8_t)KT_MAX(parent->height, members[i].height + 1);
        if (!is_choice)
            parent->alignment = KT_MAX(parent->alignment, members[i].alignment);
    }
    if (parent->height > KT_CTF_DEPTH_LIMIT)
        return KT_CTF_FAIL(parent->line, "fields are nested more than %d deep", KT_CTF_DEPTH_LIMIT);
    return NULL;
}

kt_error *kt_ctf_unshare(struct kt_ctf_schema *schema, struct kt_ctf_class *class)
{
    if (class->member_count)
        KT_TRY(kt_ctf_adopt(schema, class, class->members, class->member_count));
    for (size_t i = 0; i < class->member_count; i++)
        KT_TRY(kt_ctf_unshare(schema, &class->members[i]));
    return NULL;
}

kt_error *kt_ctf_keep_scope(struct kt_ctf_schema *schema, const struct kt_ctf_class *class,
                            struct kt_ctf_class **scope)
{
    if (class->kind != KT_CLASS_STRUCT)
        return KT_CTF_FAIL(class->line, "a header, context or payload must be a structure");
    KT_NEED(*scope = kt_arena_copy(&schema->arena, class, sizeof(*class)));
    return NULL;
}

kt_error *kt_ctf_add_setting(struct kt_ctf_schema *schema, uint32_t line, struct kt_ctf_setting setting)
{
    if (schema->environment.count >= KT_CTF_LIST_LIMIT)
        return KT_CTF_FAIL(line, "the environment has more than %d entries", KT_CTF_LIST_LIMIT);
    if (kt_ctf_setting(schema, setting.name))
        return KT_CTF_FAIL(line, "the environment has '%s' twice", setting.name);
    KT_NEED(KT_PUSH(&schema->environment, setting));
    return NULL;
}

kt_error *kt_ctf_add_clock(struct kt_ctf_schema *schema, uint32_t line, struct kt_ctf_clock_class clock)
{
    if (schema->clocks.count >= KT_CTF_LIST_LIMIT)
        return KT_CTF_FAIL(line, "more than %d clocks", KT_CTF_LIST_LIMIT);
    if (kt_ctf_clock_named(schema, clock.name))
        return KT_CTF_FAIL(line, "the clock '%s' is declared twice", clock.name);
    if (__builtin_mul_overflow(clock.offset_seconds, KT_NS_PER_SECOND, &clock.offset) ||
        __builtin_add_overflow(clock.offset, kt_ctf_nanoseconds(&clock, clock.offset_cycles),
                               &clock.offset)) {
        clock.offset = 0;
        KT_TRY(kt_ctf_warn(
            schema, line,
            "the offset of the clock '%s' is too large for 64-bit nanoseconds, so its times count from 0",
            clock.name));
    }
    struct kt_ctf_clock_class *copy = kt_arena_copy(&schema->arena, &clock, sizeof(clock));
    KT_NEED(copy && KT_PUSH(&schema->clocks, copy));
    return NULL;
}

kt_error *kt_ctf_add_stream(struct kt_ctf_schema *schema, struct kt_ctf_stream_class stream)
{
    struct kt_map_slot *slot = kt_map_insert(&schema->streams_by_id, stream.id);
    KT_NEED(slot);
    if (slot->pointer)
        return KT_CTF_FAIL(stream.line, "stream class %" PRIu64 " is declared twice", stream.id);
    if (schema->streams.count == STREAM_CLASS_LIMIT)
        return KT_CTF_FAIL(stream.line, "there are more than %d stream classes", STREAM_CLASS_LIMIT);
    stream.index = (uint32_t)schema->streams.count;
    KT_NEED(slot->pointer = kt_arena_copy(&schema->arena, &stream, sizeof(stream)));
    KT_NEED(KT_PUSH(&schema->streams, slot->pointer));
    return NULL;
}

kt_error *kt_ctf_add_event(struct kt_ctf_schema *schema, struct kt_ctf_event_class event)
{
    if (schema->events.count >= KT_CTF_EVENT_LIMIT)
        return KT_CTF_FAIL(event.line, "more than %d event classes", KT_CTF_EVENT_LIMIT);
    struct kt_ctf_event_class *copy = kt_arena_copy(&schema->arena, &event, sizeof(event));
    KT_NEED(copy && KT_PUSH(&schema->events, copy));
    return NULL;
}

bool kt_ctf_choices_overlap(const struct kt_ctf_class *a, const struct kt_ctf_class *b)
{
    for (const struct kt_label *one = a->choices; one < a->choices + a->choice_count; one++)
        for (const struct kt_label *other = b->choices; other < b->choices + b->choice_count; other++)
            if (kt_label_covers(one, other->low) || kt_label_covers(other, one->low))
                return true;
    return false;
}
