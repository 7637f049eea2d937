/* Parses a print format. The parts are the grammar of expressions, that of statements, and the making of
 * nodes. */
#ifndef KT_FTRACE_PRINTFMT_PARSER_H
#define KT_FTRACE_PRINTFMT_PARSER_H

#include "formats/ftrace/printfmt/expression.h"

/* Of nesting, and of a tree's height: both bound recursion. Real formats reach about 150. */
#define KT_DEPTH_LIMIT 400
/* Arrays that name each other would multiply the work for one event. */
#define KT_WEIGHT_LIMIT 20000

struct kt_local {
    struct kt_span name;
    struct kt_ctype type;
    struct kt_node *list; /* an array's initialiser */
};

struct kt_printfmt_parser {
    struct kt_ftrace *ftrace;
    const kt_type *type;
    struct kt_arena *arena;
    struct kt_span text;
    struct kt_lexer lexer;
    unsigned depth;
    char problem[128]; /* the first; after it, every call returns a dummy and consumes nothing */
    bool no_memory;
    struct kt_buffer *constants; /* gets those that it uses, as in constants.h */
    struct kt_node dummy;

    struct kt_local locals[KT_LOCAL_LIMIT];
    size_t local_count, most_locals;

    /* What the conversion being parsed has used so far. */
    const kt_field *sole_field;
    bool many_fields;
    KT_VECTOR(const char *) labels;
};

/* NULL if the format cannot be parsed, with the reason in `problem`, or with `no_memory` set. */
const struct kt_step *kt_parse_print_format(const kt_type *type, struct kt_span text,
                                            struct kt_buffer *constants, struct kt_printfmt_parser *parser);

/* parse_steps.c: a format string and its arguments */
const struct kt_step *kt_parse_steps(struct kt_printfmt_parser *parser);

/* parse_expression.c */
struct kt_node *kt_parse_expression(struct kt_printfmt_parser *parser);
struct kt_node *kt_parse_assignment(struct kt_printfmt_parser *parser);
struct kt_node *kt_parse_string(struct kt_printfmt_parser *parser);
/* An expression, or a braced list of these. */
struct kt_node *kt_parse_initialiser(struct kt_printfmt_parser *parser);
bool kt_parser_at_type(const struct kt_printfmt_parser *parser);
/* A type without its stars. */
struct kt_ctype kt_parse_base_type(struct kt_printfmt_parser *parser);
struct kt_ctype kt_parse_stars(struct kt_printfmt_parser *parser, struct kt_ctype type);

/* parse_statement.c: after the opening brace */
struct kt_node *kt_parse_block(struct kt_printfmt_parser *parser);

/* globals.c */
/* Its value, or an unknown one that keeps the name. */
struct kt_node *kt_node_global(struct kt_printfmt_parser *parser, struct kt_span name);
/* `units` make a second. */
struct kt_node *kt_node_from_jiffies(struct kt_printfmt_parser *parser, struct kt_node *jiffies,
                                     unsigned units);
/* Of the structure that the type is, or points to. 0 if it is none, or the trace cannot tell. */
uint32_t kt_parser_struct_size(struct kt_printfmt_parser *parser, struct kt_ctype type);

/* nodes.c */
struct kt_node *kt_parser_fail(struct kt_printfmt_parser *parser, const char *problem);
void *kt_parser_allocated(struct kt_printfmt_parser *parser, void *memory);
void kt_parser_expect(struct kt_printfmt_parser *parser, const char *token);
/* Steps past the bracket that closes one already taken. */
void kt_parser_skip_brackets(struct kt_printfmt_parser *parser);
/* Counts one level of nesting, to be given back by the caller. False past the limit, or after a failure. */
bool kt_parser_enter(struct kt_printfmt_parser *parser);
/* Counts a part of the node, which may be NULL, in its height and weight. */
void kt_node_measure(struct kt_node *node, const struct kt_node *part);
struct kt_node *kt_node_make(struct kt_printfmt_parser *parser, struct kt_node node);
struct kt_node *kt_node_unknown(struct kt_printfmt_parser *parser);
struct kt_node *kt_node_number(struct kt_printfmt_parser *parser, uint64_t number, struct kt_ctype type);
struct kt_node *kt_node_field(struct kt_printfmt_parser *parser, const kt_field *field);
struct kt_node *kt_node_cast(struct kt_printfmt_parser *parser, struct kt_node *value, struct kt_ctype type);
struct kt_node *kt_node_binary(struct kt_printfmt_parser *parser, enum kt_operator operation,
                               struct kt_node *a, struct kt_node *b);
struct kt_node *kt_node_choice(struct kt_printfmt_parser *parser, struct kt_node *condition,
                               struct kt_node *then, struct kt_node *otherwise);
struct kt_node *kt_node_load(struct kt_printfmt_parser *parser, struct kt_node *pointer);
struct kt_node *kt_node_address(struct kt_printfmt_parser *parser, struct kt_node *value);
/* `arguments` are chained by `next`. */
struct kt_node *kt_node_call(struct kt_printfmt_parser *parser, struct kt_span name,
                             struct kt_node *arguments);
/* Adds a node to a chain whose end is `*tail`, and returns the new end. */
struct kt_node **kt_node_chain(struct kt_printfmt_parser *parser, struct kt_node **tail,
                               const struct kt_node *node);

#endif
