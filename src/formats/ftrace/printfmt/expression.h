/* The C expressions of a print format, typed, with their constants folded. */
#ifndef KT_FTRACE_PRINTFMT_EXPRESSION_H
#define KT_FTRACE_PRINTFMT_EXPRESSION_H

#include "base/text/lexer.h"
#include "formats/ftrace/printfmt/conversion.h"
#include "formats/ftrace/printfmt/ctype.h"

#define KT_LOCAL_LIMIT 64
#define KT_HELPER_ARGUMENT_LIMIT 7

enum kt_node_kind {
    KT_NODE_UNKNOWN, /* something that only the running kernel had */
    KT_NODE_NUMBER,
    KT_NODE_STRING,
    KT_NODE_FIELD,  /* an integer field's value */
    KT_NODE_BYTES,  /* a pointer to any field's bytes */
    KT_NODE_LOAD,   /* *a */
    KT_NODE_CAST,   /* (type)a */
    KT_NODE_BINARY, /* a OP b, computed in `operand_type` */
    KT_NODE_OFFSET, /* a + b * number, for a pointer a */
    KT_NODE_CHOICE, /* a ? b : c; with no b, a ?: c */
    KT_NODE_LIST,   /* { a, a->next, ... } */
    KT_NODE_PICK,   /* a[b], for a list a */
    KT_NODE_CALL,   /* helper(a, a->next, ...) */
    KT_NODE_LOCAL,  /* the variable numbered `number` */
    KT_NODE_ASSIGN, /* that variable = a */
    KT_NODE_BLOCK,  /* a; a->next; ... with the value of the last */
    KT_NODE_SWITCH, /* switch (a) b, for a block b */
    KT_NODE_CASE,   /* case a:, or with no a, default: */
    KT_NODE_BREAK,
    KT_NODE_SEQUENCE, /* trace_seq_buffer_ptr() */
    KT_NODE_PRINT,    /* trace_seq_printf(), as `steps` */
};

struct kt_node {
    enum kt_node_kind kind;
    enum kt_operator operation;
    struct kt_ctype type, operand_type;
    unsigned height;
    uint64_t weight; /* the nodes below it, as often as they are named */
    uint64_t number;
    struct kt_span string;
    const kt_field *field;
    const struct kt_helper *helper;
    const struct kt_step *steps;
    struct kt_node *a, *b, *c, *next;
};

/* A piece of a format string: literal text, then one conversion. The last step has no conversion. */
struct kt_step {
    struct kt_span literal;
    struct kt_print_conversion conversion;
    const struct kt_node *value, *width, *precision;
    const kt_field *sole_field; /* if what it prints depends on one integer field and nothing else */
    const char **labels;        /* the strings in its arguments */
    size_t label_count, local_count;
};

struct kt_evaluation {
    struct kt_ftrace *ftrace;
    const kt_event *event;
    struct kt_print_operand *locals;
    size_t kept_size; /* of the pieces of text that it has made */
    bool breaking, kept_pieces;
};

struct kt_print_operand kt_evaluate(struct kt_evaluation *evaluation, const struct kt_node *node);
/* Prints the step's conversion, without its literal. */
void kt_step_put(struct kt_evaluation *evaluation, const struct kt_step *step, struct kt_buffer *out);

#endif
