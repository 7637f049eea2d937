/* CTF 2's field classes. */
#include "formats/ctf/metadata/json.h"

#include <stdio.h>

typedef KT_VECTOR(struct kt_label) label_list;

static const struct {
    const char *name;
    enum kt_class_kind kind;
    enum kt_ctf_extent extent;
} types[] = {
    {"fixed-length-unsigned-integer", KT_CLASS_INTEGER, KT_CTF_FIXED},
    {"fixed-length-signed-integer", KT_CLASS_INTEGER, KT_CTF_FIXED},
    {"variable-length-unsigned-integer", KT_CLASS_INTEGER, KT_CTF_TERMINATED},
    {"variable-length-signed-integer", KT_CLASS_INTEGER, KT_CTF_TERMINATED},
    {"fixed-length-boolean", KT_CLASS_BOOLEAN, KT_CTF_FIXED},
    {"fixed-length-bit-array", KT_CLASS_BIT_ARRAY, KT_CTF_FIXED},
    {"fixed-length-bit-map", KT_CLASS_BIT_ARRAY, KT_CTF_FIXED},
    {"fixed-length-floating-point-number", KT_CLASS_REAL, KT_CTF_FIXED},
    {"null-terminated-string", KT_CLASS_STRING, KT_CTF_TERMINATED},
    {"static-length-string", KT_CLASS_STRING, KT_CTF_FIXED},
    {"dynamic-length-string", KT_CLASS_STRING, KT_CTF_LOCATED},
    {"static-length-blob", KT_CLASS_BLOB, KT_CTF_FIXED},
    {"dynamic-length-blob", KT_CLASS_BLOB, KT_CTF_LOCATED},
    {"structure", KT_CLASS_STRUCT, KT_CTF_FIXED},
    {"static-length-array", KT_CLASS_ARRAY, KT_CTF_FIXED},
    {"dynamic-length-array", KT_CLASS_ARRAY, KT_CTF_LOCATED},
    {"variant", KT_CLASS_VARIANT, KT_CTF_LOCATED},
    {"optional", KT_CLASS_OPTIONAL, KT_CTF_LOCATED},
};

static const char *const role_names[] = {
    [KT_CTF_MAGIC] = "packet-magic-number",
    [KT_CTF_STREAM_CLASS] = "data-stream-class-id",
    [KT_CTF_STREAM_INSTANCE] = "data-stream-id",
    [KT_CTF_PACKET_SIZE] = "packet-total-length",
    [KT_CTF_CONTENT_SIZE] = "packet-content-length",
    [KT_CTF_END_TIME] = "packet-end-default-clock-timestamp",
    [KT_CTF_DISCARDED] = "discarded-event-record-counter-snapshot",
    [KT_CTF_PACKET_NUMBER] = "packet-sequence-number",
    [KT_CTF_EVENT_CLASS] = "event-record-class-id",
    [KT_CTF_TIME] = "default-clock-timestamp",
    [KT_CTF_UUID] = "metadata-stream-uuid",
};

static const char *const origins[] = {"packet-header",
                                      "packet-context",
                                      "event-record-header",
                                      "event-record-common-context",
                                      "event-record-specific-context",
                                      "event-record-payload"};

static size_t length_of(json_object *array)
{
    return array ? json_object_array_length(array) : 0;
}

static size_t get_word(struct kt_json_object *object, const char *key, enum kt_json_need need,
                       const char *const *words, size_t count, size_t otherwise)
{
    json_object *value = kt_json_get(object, key, json_type_string, need);
    size_t chosen = value ? kt_json_choose(object->parser, value, key, words, count) : count;
    return chosen < count ? chosen : otherwise;
}

static uint64_t get_alignment(struct kt_json_object *object, const char *key)
{
    uint64_t alignment = kt_json_unsigned(object, key, KT_JSON_OPTIONAL, 1);
    if (!kt_is_power_of_two(alignment))
        kt_json_fail(object->parser, "'%s' must be a power of two", key);
    return alignment;
}

static void parse_range(struct kt_json_parser *parser, json_object *range, bool may_be_negative,
                        struct kt_label *label)
{
    bool is_negative[2];
    uint64_t ends[2];
    if (kt_json_is(parser, range, json_type_array, "a range") && length_of(range) != 2)
        kt_json_fail(parser, "a range must have two ends");
    for (size_t i = 0; i < 2; i++) {
        json_object *end = parser->error ? NULL : json_object_array_get_idx(range, i);
        if (!kt_json_is(parser, end, json_type_int, "the end of a range"))
            return;
        is_negative[i] = json_object_get_int64(end) < 0;
        ends[i] = is_negative[i] ? (uint64_t)json_object_get_int64(end) : json_object_get_uint64(end);
    }
    if (is_negative[0] == is_negative[1] ? ends[0] > ends[1] : is_negative[1])
        kt_json_fail(parser, "a range ends before it begins");
    if (is_negative[0] && !may_be_negative)
        kt_json_fail(parser, "a range of an unsigned field is negative");
    label->low = ends[0];
    label->high = ends[1];
}

static void parse_ranges(struct kt_json_parser *parser, json_object *ranges, const char *name,
                         bool may_be_negative, label_list *labels)
{
    if (kt_json_is(parser, ranges, json_type_array, "a set of ranges") && !length_of(ranges))
        kt_json_fail(parser, "a set of ranges is empty");
    for (size_t i = 0; !parser->error && i < length_of(ranges); i++) {
        struct kt_label label = {.name = name};
        parse_range(parser, json_object_array_get_idx(ranges, i), may_be_negative, &label);
        if (!KT_PUSH(labels, label))
            kt_json_try(parser, kt_no_memory());
    }
}

static const struct kt_label *keep_labels(struct kt_json_parser *parser, label_list *labels, size_t *count)
{
    const struct kt_label *kept = kt_json_keep(parser, labels->items, labels->count * sizeof(*kept));
    *count = kept ? labels->count : 0;
    free(labels->items);
    return kept;
}

static int compare_labels(const void *a, const void *b)
{
    return strcmp(((const struct kt_label *)a)->name, ((const struct kt_label *)b)->name);
}

static void get_labels(struct kt_json_object *object, const char *key, enum kt_json_need need,
                       struct kt_ctf_class *class)
{
    json_object *map = kt_json_get(object, key, json_type_object, need);
    if (!map)
        return;
    label_list labels = {0};
    for (struct lh_entry *entry = lh_table_head(json_object_get_object(map)); entry;
         entry = lh_entry_next(entry)) {
        const char *name = lh_entry_k(entry);
        parse_ranges(object->parser, lh_entry_v(entry), kt_json_keep(object->parser, name, strlen(name)),
                     class->is_signed, &labels);
    }
    if (need == KT_JSON_REQUIRED && !labels.count)
        kt_json_fail(object->parser, "'%s' is empty", key);
    /* An object's keys have no order, and Babeltrace shows them sorted. */
    if (!object->parser->error)
        KT_SORT(&labels, compare_labels);
    class->labels = keep_labels(object->parser, &labels, &class->label_count);
}

static void get_choices(struct kt_json_object *object, enum kt_json_need need, struct kt_ctf_class *option)
{
    json_object *ranges = kt_json_get(object, "selector-field-ranges", json_type_array, need);
    label_list choices = {0};
    if (ranges)
        parse_ranges(object->parser, ranges, NULL, true, &choices);
    option->choices = keep_labels(object->parser, &choices, &option->choice_count);
}

static void get_roles(struct kt_json_object *object, struct kt_ctf_class *class)
{
    json_object *roles = kt_json_get(object, "roles", json_type_array, KT_JSON_OPTIONAL);
    for (size_t i = 0; i < length_of(roles); i++) {
        size_t role = kt_json_choose(object->parser, json_object_array_get_idx(roles, i), "a role",
                                     role_names, KT_CTF_ROLE_COUNT);
        bool fits = class->kind == KT_CLASS_BLOB ? role == KT_CTF_UUID && class->length == KT_CTF_UUID_SIZE
                                                 : role != KT_CTF_UUID;
        if (role < KT_CTF_ROLE_COUNT && !fits)
            kt_json_fail(object->parser, "this field cannot have the role '%s'", role_names[role]);
        class->roles |= KT_CTF_ROLE(role);
    }
}

static void get_location(struct kt_json_object *owner, const char *key, struct kt_ctf_class *class)
{
    struct kt_json_parser *parser = owner->parser;
    struct kt_json_object object =
        kt_json_open(parser, kt_json_get(owner, key, json_type_object, KT_JSON_REQUIRED), key);
    struct kt_ctf_location location = {
        .origin = (enum kt_ctf_scope)get_word(&object, "origin", KT_JSON_OPTIONAL, origins, KT_COUNT(origins),
                                              KT_CTF_SCOPE_COUNT)};
    json_object *path = kt_json_get(&object, "path", json_type_array, KT_JSON_REQUIRED), *step = NULL;
    kt_json_close(&object);
    if (!(location.names = KT_NEW(&parser->schema->arena, const char *, length_of(path))))
        kt_json_try(parser, kt_no_memory());
    for (size_t i = 0; location.names && i < length_of(path); i++) {
        step = json_object_array_get_idx(path, i);
        if (!step && location.count)
            location.count--;
        else if (!step)
            location.ups++;
        else if (kt_json_is(parser, step, json_type_string, "a step of a path"))
            location.names[location.count++] =
                kt_json_keep(parser, json_object_get_string(step), (size_t)json_object_get_string_len(step));
    }
    if (!step)
        kt_json_fail(parser, "a path must end with a name");
    if (location.ups && location.origin != KT_CTF_SCOPE_COUNT)
        kt_json_fail(parser, "a path leaves its scope");
    class->location = kt_json_keep(parser, &location, sizeof(location));
}

static void get_bits(struct kt_json_object *object, struct kt_ctf_class *class)
{
    static const char *const byte_orders[] = {"little-endian", "big-endian"};
    static const char *const bit_orders[] = {"first-to-last", "last-to-first"};
    class->length = kt_json_unsigned(object, "length", KT_JSON_REQUIRED, 64);
    if (class->kind == KT_CLASS_REAL && class->length != 32 && class->length != 64)
        kt_json_fail(object->parser, "only reals of 32 and 64 bits are supported");
    if (!class->length || class->length > 64)
        kt_json_fail(object->parser, "'length' must be from 1 to 64");
    class->big_endian = get_word(object, "byte-order", KT_JSON_REQUIRED, byte_orders, 2, 0);
    class->reversed_bits = get_word(object, "bit-order", KT_JSON_OPTIONAL, bit_orders, 2,
                                    class->big_endian) != class->big_endian;
    class->alignment = get_alignment(object, "alignment");
}

static void get_number(struct kt_json_object *object, const char *type, struct kt_ctf_class *class)
{
    if (class->extent == KT_CTF_FIXED)
        get_bits(object, class);
    if (strstr(type, "bit-map"))
        get_labels(object, "flags", KT_JSON_REQUIRED, class);
    if (class->kind != KT_CLASS_INTEGER)
        return;
    class->is_signed = strstr(type, "-signed");
    uint64_t base = kt_json_unsigned(object, "preferred-display-base", KT_JSON_OPTIONAL, 10);
    if (base != 2 && base != 8 && base != 10 && base != 16)
        kt_json_fail(object->parser, "'preferred-display-base' must be 2, 8, 10 or 16");
    class->base = (uint8_t)base;
    get_labels(object, "mappings", KT_JSON_OPTIONAL, class);
    if (!class->is_signed)
        get_roles(object, class);
}

static void get_extent(struct kt_json_object *object, struct kt_ctf_class *class)
{
    if (class->extent == KT_CTF_FIXED)
        class->length = kt_json_unsigned(object, "length", KT_JSON_REQUIRED, 0);
    else if (class->extent == KT_CTF_LOCATED)
        get_location(object, "length-field-location", class);
}

static void get_bytes(struct kt_json_object *object, struct kt_ctf_class *class)
{
    static const char *const encodings[] = {"utf-8", "utf-16be", "utf-16le", "utf-32be", "utf-32le"};
    get_extent(object, class);
    if (class->kind == KT_CLASS_BLOB) {
        kt_json_get(object, "media-type", json_type_string, KT_JSON_OPTIONAL);
        if (class->extent == KT_CTF_FIXED)
            get_roles(object, class);
        return;
    }
    size_t encoding = get_word(object, "encoding", KT_JSON_OPTIONAL, encodings, KT_COUNT(encodings), 0);
    class->encoding = encoding > 2 ? KT_CTF_UTF32 : encoding ? KT_CTF_UTF16 : KT_CTF_UTF8;
    class->big_endian = encoding % 2;
}

static void get_content(struct kt_json_object *object, const char *key, struct kt_ctf_class *class)
{
    struct kt_ctf_class content;
    kt_json_parse_class(object->parser, kt_json_get(object, key, json_type_null, KT_JSON_REQUIRED), &content);
    if (class->kind == KT_CLASS_OPTIONAL)
        get_choices(object, KT_JSON_OPTIONAL, &content);
    if (!object->parser->error)
        kt_json_try(object->parser, kt_ctf_adopt(object->parser->schema, class, &content, 1));
}

static void parse_member(struct kt_json_parser *parser, json_object *json, bool is_option, size_t index,
                         struct kt_ctf_class *member)
{
    struct kt_json_object object = kt_json_open(parser, json, is_option ? "an option" : "a member");
    const char *name = kt_json_text(&object, "name", is_option ? KT_JSON_OPTIONAL : KT_JSON_REQUIRED);
    const char *outer = parser->member;
    parser->member = name ? name : outer;
    kt_json_parse_class(parser, kt_json_get(&object, "field-class", json_type_null, KT_JSON_REQUIRED),
                        member);
    if (is_option)
        get_choices(&object, KT_JSON_REQUIRED, member);
    kt_json_close_class(&object);
    parser->member = outer;
    if (!name) {
        char number[24];
        name = kt_json_keep(parser, number, (size_t)snprintf(number, sizeof(number), "%zu", index));
    }
    member->name = member->raw_name = name;
}

static void get_members(struct kt_json_object *object, struct kt_ctf_class *class)
{
    struct kt_json_parser *parser = object->parser;
    bool is_variant = class->kind == KT_CLASS_VARIANT;
    json_object *list = kt_json_get(object, is_variant ? "options" : "member-classes", json_type_array,
                                    is_variant ? KT_JSON_REQUIRED : KT_JSON_OPTIONAL);
    size_t count = length_of(list), choices = 0;
    struct kt_ctf_class *members = calloc(KT_MIN(count, KT_CTF_LIST_LIMIT) + 1, sizeof(*members));
    if (!members)
        kt_json_try(parser, kt_no_memory());
    if (is_variant && !count)
        kt_json_fail(parser, "a variant needs an option");
    for (size_t i = 0; members && !parser->error && i < KT_MIN(count, KT_CTF_LIST_LIMIT); i++) {
        parse_member(parser, json_object_array_get_idx(list, i), is_variant, i, &members[i]);
        if ((choices += members[i].choice_count) > KT_CTF_LIST_LIMIT)
            kt_json_fail(parser, "a variant has more than %d ranges", KT_CTF_LIST_LIMIT);
        for (size_t j = 0; is_variant && !parser->error && j < i; j++)
            if (kt_ctf_choices_overlap(&members[i], &members[j]))
                kt_json_fail(parser, "the ranges of the options '%s' and '%s' overlap", members[j].name,
                             members[i].name);
    }
    if (!parser->error && count)
        kt_json_try(parser, kt_ctf_adopt(parser->schema, class, members, count));
    free(members);
}

static void get_compound(struct kt_json_object *object, struct kt_ctf_class *class)
{
    if (class->kind == KT_CLASS_STRUCT || class->kind == KT_CLASS_ARRAY) {
        class->alignment = get_alignment(object, "minimum-alignment");
    } else {
        class->alignment = 1;
        get_location(object, "selector-field-location", class);
    }
    if (class->kind == KT_CLASS_ARRAY)
        get_extent(object, class);
    if (class->kind == KT_CLASS_STRUCT || class->kind == KT_CLASS_VARIANT)
        get_members(object, class);
    else
        get_content(object, class->kind == KT_CLASS_ARRAY ? "element-field-class" : "field-class", class);
}

static void use_alias(struct kt_json_parser *parser, const char *name, struct kt_ctf_class *class)
{
    const struct kt_text_entry *entry = kt_text_map_find(&parser->aliases, 0, kt_span_of(name));
    const struct kt_ctf_class *alias = entry ? entry->pointer : NULL;
    if (!alias) {
        kt_json_fail(parser, "the alias '%s' is not defined", name);
        return;
    }
    *class = *alias;
    class->line = parser->line;
    kt_json_try(parser, kt_ctf_unshare(parser->schema, class));
}

void kt_json_parse_class(struct kt_json_parser *parser, json_object *json, struct kt_ctf_class *class)
{
    *class = (struct kt_ctf_class){.alignment = 8, .line = parser->line};
    if (json_object_is_type(json, json_type_string)) {
        use_alias(parser, json_object_get_string(json), class);
        return;
    }
    struct kt_json_object object = kt_json_open(parser, json, "a field class");
    const char *type =
        json_object_get_string(kt_json_get(&object, "type", json_type_string, KT_JSON_REQUIRED));
    size_t at = 0;
    while (type && at < KT_COUNT(types) && strcmp(types[at].name, type) != 0)
        at++;
    if (at == KT_COUNT(types))
        kt_json_fail(parser, "unknown type of field '%s'", type);
    if (!type || at == KT_COUNT(types))
        return;
    class->kind = types[at].kind;
    class->extent = types[at].extent;
    if (kt_ctf_is_number(class))
        get_number(&object, type, class);
    else if (class->kind < KT_CLASS_STRUCT)
        get_bytes(&object, class);
    else
        get_compound(&object, class);
    kt_json_close_class(&object);
}
