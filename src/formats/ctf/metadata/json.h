/* What the two halves of the CTF 2 parser share. */
#ifndef KT_CTF_METADATA_JSON_H
#define KT_CTF_METADATA_JSON_H

#include "formats/ctf/metadata/parsing.h"

#include <json-c/json.h>

#define KT_JSON_KEY_LIMIT 16

/* It keeps its first error. After that its calls do no harm, and give defaults. */
struct kt_json_parser {
    struct kt_ctf_schema *schema;
    uint32_t line; /* where the fragment begins */
    size_t fragments;
    bool has_trace_class;
    struct kt_text_map aliases;
    const char *member; /* the innermost that is being parsed, or NULL */
    kt_error *error;
};

/* An object, and the keys that were asked of it. */
struct kt_json_object {
    struct kt_json_parser *parser;
    json_object *json;
    const char *keys[KT_JSON_KEY_LIMIT];
    size_t key_count;
};

enum kt_json_need { KT_JSON_OPTIONAL, KT_JSON_REQUIRED };

void kt_json_fail(struct kt_json_parser *parser, const char *format, ...) KT_PRINTF(2, 3);
/* Takes the error, if any. Returns whether all is still well. */
bool kt_json_try(struct kt_json_parser *parser, kt_error *error);
/* A copy in the schema's arena. */
void *kt_json_keep(struct kt_json_parser *parser, const void *data, size_t size);
/* `what` names the value in a message. */
bool kt_json_is(struct kt_json_parser *parser, json_object *json, json_type type, const char *what);

struct kt_json_object kt_json_open(struct kt_json_parser *parser, json_object *json, const char *what);
/* Refuses the keys that nobody asked for. */
void kt_json_close(struct kt_json_object *object);
/* Also takes the attributes and extensions that any class may have. */
void kt_json_close_class(struct kt_json_object *object);

/* json_type_null allows any type. */
json_object *kt_json_get(struct kt_json_object *object, const char *key, json_type type,
                         enum kt_json_need need);
const char *kt_json_text(struct kt_json_object *object, const char *key, enum kt_json_need need);
uint64_t kt_json_unsigned(struct kt_json_object *object, const char *key, enum kt_json_need need,
                          uint64_t otherwise);
/* The position of a string among `count` words; `count` if it is none of them. */
size_t kt_json_choose(struct kt_json_parser *parser, json_object *json, const char *what,
                      const char *const *words, size_t count);

/* json_classes.c: an object, or the name of an alias. */
void kt_json_parse_class(struct kt_json_parser *parser, json_object *json, struct kt_ctf_class *class);

#endif
