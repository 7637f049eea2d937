/* Checked access to the JSON of CTF 2. */
#include "formats/ctf/metadata/json.h"

void kt_json_fail(struct kt_json_parser *parser, const char *format, ...)
{
    if (parser->error)
        return;
    struct kt_buffer text = {0};
    if (parser->member)
        kt_put_format(&text, "in '%s': ", parser->member);
    va_list arguments;
    va_start(arguments, format);
    kt_put_vformat(&text, format, arguments);
    va_end(arguments);
    parser->error = KT_CTF_FAIL(parser->line, "%s", kt_buffer_text(&text));
    kt_buffer_free(&text);
}

bool kt_json_try(struct kt_json_parser *parser, kt_error *error)
{
    if (parser->error)
        kt_error_free(error);
    else
        parser->error = error;
    return !parser->error;
}

void *kt_json_keep(struct kt_json_parser *parser, const void *data, size_t size)
{
    void *copy = kt_arena_copy(&parser->schema->arena, data, size);
    if (!copy)
        kt_json_try(parser, kt_no_memory());
    return copy;
}

bool kt_json_is(struct kt_json_parser *parser, json_object *json, json_type type, const char *what)
{
    if (!json_object_is_type(json, type))
        kt_json_fail(parser, "'%s' must be %s", what,
                     type == json_type_int      ? "an integer"
                     : type == json_type_string ? "a string"
                     : type == json_type_array  ? "an array"
                                                : "an object");
    return !parser->error;
}

struct kt_json_object kt_json_open(struct kt_json_parser *parser, json_object *json, const char *what)
{
    return (struct kt_json_object){.parser = parser,
                                   .json = kt_json_is(parser, json, json_type_object, what) ? json : NULL};
}

void kt_json_close(struct kt_json_object *object)
{
    if (object->parser->error)
        return;
    for (struct lh_entry *entry = lh_table_head(json_object_get_object(object->json)); entry;
         entry = lh_entry_next(entry)) {
        const char *key = lh_entry_k(entry);
        size_t at = 0;
        while (at < object->key_count && strcmp(object->keys[at], key) != 0)
            at++;
        if (at == object->key_count)
            kt_json_fail(object->parser, "unknown property '%s'", key);
    }
}

void kt_json_close_class(struct kt_json_object *object)
{
    kt_json_get(object, "attributes", json_type_object, KT_JSON_OPTIONAL);
    json_object *extensions = kt_json_get(object, "extensions", json_type_object, KT_JSON_OPTIONAL);
    if (extensions && json_object_object_length(extensions))
        kt_json_fail(object->parser, "the extension '%s' is not supported",
                     (const char *)lh_entry_k(lh_table_head(json_object_get_object(extensions))));
    kt_json_close(object);
}

json_object *kt_json_get(struct kt_json_object *object, const char *key, json_type type,
                         enum kt_json_need need)
{
    json_object *value;
    if (object->parser->error)
        return NULL;
    if (!json_object_object_get_ex(object->json, key, &value)) {
        if (need == KT_JSON_REQUIRED)
            kt_json_fail(object->parser, "the property '%s' is missing", key);
        return NULL;
    }
    if (object->key_count < KT_JSON_KEY_LIMIT)
        object->keys[object->key_count++] = key;
    if (!value)
        kt_json_fail(object->parser, "'%s' must not be null", key);
    return type == json_type_null || kt_json_is(object->parser, value, type, key) ? value : NULL;
}

const char *kt_json_text(struct kt_json_object *object, const char *key, enum kt_json_need need)
{
    const char *text = json_object_get_string(kt_json_get(object, key, json_type_string, need));
    return text ? kt_json_keep(object->parser, text, strlen(text)) : NULL;
}

uint64_t kt_json_unsigned(struct kt_json_object *object, const char *key, enum kt_json_need need,
                          uint64_t otherwise)
{
    json_object *value = kt_json_get(object, key, json_type_int, need);
    if (value && json_object_get_int64(value) < 0)
        kt_json_fail(object->parser, "'%s' must not be negative", key);
    return value ? json_object_get_uint64(value) : otherwise;
}

size_t kt_json_choose(struct kt_json_parser *parser, json_object *json, const char *what,
                      const char *const *words, size_t count)
{
    if (!kt_json_is(parser, json, json_type_string, what))
        return count;
    for (size_t i = 0; i < count; i++)
        if (strcmp(json_object_get_string(json), words[i]) == 0)
            return i;
    kt_json_fail(parser, "'%s' cannot be '%s'", what, json_object_get_string(json));
    return count;
}
