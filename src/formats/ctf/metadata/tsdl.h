/* What the parts of the TSDL parser share. */
#ifndef KT_CTF_METADATA_TSDL_H
#define KT_CTF_METADATA_TSDL_H

#include "base/text/lexer.h"
#include "formats/ctf/metadata/parsing.h"

struct kt_tsdl_alias {
    const char *name; /* with "struct ", "variant " or "enum " before a tag */
    struct kt_ctf_class class;
    size_t hidden; /* the alias of the same name in an outer scope, plus one */
    bool is_used;
};

struct kt_tsdl_parser {
    struct kt_ctf_schema *schema;
    struct kt_lexer lexer;
    uint32_t line;
    unsigned depth;
    struct kt_buffer text; /* where a name is put together */
    KT_VECTOR(struct kt_tsdl_alias) aliases;
    struct kt_text_map aliases_by_name;     /* the innermost, plus one */
    size_t first_alias;                     /* of the innermost scope */
    KT_VECTOR(struct kt_ctf_class) members; /* so far, of all the open structures and variants */
    KT_VECTOR(struct kt_label) labels;
};

enum kt_tsdl_form {
    KT_TSDL_NUMBER = 1,
    KT_TSDL_NEGATIVE = 2,
    KT_TSDL_STRING = 4,
    KT_TSDL_WORDS = 8,
    KT_TSDL_TYPE = 16
};

struct kt_tsdl_attribute {
    const char *name;
    enum kt_tsdl_form form;
    uint32_t line;
    uint64_t number;
    const char *text;
    struct kt_ctf_class *scope;
    bool is_known;
};

/* The attributes between two braces. Its getters keep the first error, and then give defaults. */
struct kt_tsdl_block {
    const char *what;
    uint32_t line;
    KT_VECTOR(struct kt_tsdl_attribute) attributes;
    kt_error *error;
};

/* A word, and what it stands for. A list of them ends with NULL. */
struct kt_tsdl_word {
    const char *word;
    int meaning;
};

enum { KT_TSDL_NATIVE, KT_TSDL_LITTLE, KT_TSDL_BIG };
extern const struct kt_tsdl_word kt_tsdl_byte_orders[], kt_tsdl_truths[];

/* tsdl_syntax.c */
void kt_tsdl_advance(struct kt_tsdl_parser *parser);
bool kt_tsdl_accept(struct kt_tsdl_parser *parser, const char *token);
KT_NEW_ERROR kt_error *kt_tsdl_expected(const struct kt_tsdl_parser *parser, const char *what);
kt_error *kt_tsdl_expect(struct kt_tsdl_parser *parser, const char *token);
/* A word, or if `may_be_quoted` a string. */
kt_error *kt_tsdl_name(struct kt_tsdl_parser *parser, bool may_be_quoted, const char **name);
/* Words with dots between. */
kt_error *kt_tsdl_path(struct kt_tsdl_parser *parser, const char **path);
kt_error *kt_tsdl_number(struct kt_tsdl_parser *parser, uint64_t *number, bool *is_negative);

typedef kt_error *kt_tsdl_block_reader(struct kt_tsdl_parser *parser, struct kt_tsdl_block *block,
                                       void *data);
/* Parses a block and hands it to `read`. Attributes that `read` does not ask for earn a warning. */
kt_error *kt_tsdl_parse_block(struct kt_tsdl_parser *parser, const char *what, kt_tsdl_block_reader *read,
                              void *data);
/* NULL if it is absent, or has none of `forms`. */
const struct kt_tsdl_attribute *kt_tsdl_get(struct kt_tsdl_block *block, const char *name, unsigned forms);
void kt_tsdl_require(struct kt_tsdl_block *block, const char *name);
/* Blames the attribute unless `is_valid`. */
void kt_tsdl_check(struct kt_tsdl_block *block, const char *name, bool is_valid, const char *wanted);
uint64_t kt_tsdl_get_unsigned(struct kt_tsdl_block *block, const char *name, uint64_t otherwise);
int64_t kt_tsdl_get_signed(struct kt_tsdl_block *block, const char *name);
const char *kt_tsdl_get_text(struct kt_tsdl_block *block, const char *name, unsigned forms);
int kt_tsdl_get_word(struct kt_tsdl_block *block, const char *name, const struct kt_tsdl_word *words,
                     int otherwise);

/* tsdl_aliases.c */
/* Returns what kt_tsdl_leave() needs. */
size_t kt_tsdl_enter(struct kt_tsdl_parser *parser);
/* Fails for a type that was never used and could not have been. */
kt_error *kt_tsdl_leave(struct kt_tsdl_parser *parser, size_t outer);
kt_error *kt_tsdl_define(struct kt_tsdl_parser *parser, struct kt_span name,
                         const struct kt_ctf_class *class);
kt_error *kt_tsdl_look_up(struct kt_tsdl_parser *parser, struct kt_span name, struct kt_ctf_class *class);

/* tsdl_scalars.c: each stands after its keyword. */
kt_error *kt_tsdl_parse_integer(struct kt_tsdl_parser *parser, struct kt_ctf_class *class);
kt_error *kt_tsdl_parse_real(struct kt_tsdl_parser *parser, struct kt_ctf_class *class);
kt_error *kt_tsdl_parse_string(struct kt_tsdl_parser *parser, struct kt_ctf_class *class);
/* The braces of an enumeration, for an integer. */
kt_error *kt_tsdl_parse_labels(struct kt_tsdl_parser *parser, struct kt_ctf_class *class);

/* tsdl_types.c */
/* If a declarator follows, the last word of an alias's name is left for it. */
kt_error *kt_tsdl_parse_type(struct kt_tsdl_parser *parser, bool has_declarator, struct kt_ctf_class *class);
/* A typealias, a typedef or a named type, with its semicolon, if one comes next. */
kt_error *kt_tsdl_parse_definition(struct kt_tsdl_parser *parser, bool *found);

/* tsdl_roles.c: settles byte orders and clocks, and gives special names their roles. */
kt_error *kt_tsdl_interpret(struct kt_ctf_schema *schema);

#endif
