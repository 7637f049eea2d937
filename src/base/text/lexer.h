/* Splits C-like text into tokens, and gives C's binary operators their order and meaning. */
#ifndef KT_BASE_TEXT_LEXER_H
#define KT_BASE_TEXT_LEXER_H

#include "base/buffer.h"

enum kt_token_kind {
    KT_TOKEN_END,
    KT_TOKEN_WORD,
    KT_TOKEN_NUMBER,
    KT_TOKEN_STRING,    /* with its double quotes */
    KT_TOKEN_CHARACTER, /* with its single quotes */
    KT_TOKEN_SYMBOL,
    KT_TOKEN_UNCLOSED, /* a quote that never ends */
};

struct kt_lexer {
    enum kt_token_kind kind;
    struct kt_span token;
    struct kt_span rest;
};

/* Stands on the first token. Copy a lexer to look ahead. */
struct kt_lexer kt_lexer_start(struct kt_span text);
void kt_lexer_advance(struct kt_lexer *lexer);
/* Whether it stands on this word or symbol. */
bool kt_lexer_at(const struct kt_lexer *lexer, const char *token);
/* The same, and steps past it. */
bool kt_lexer_accept(struct kt_lexer *lexer, const char *token);
/* Appends what a string or character token stands for in C. */
void kt_put_unquoted(struct kt_buffer *out, struct kt_span token);

enum kt_operator {
    KT_OP_MULTIPLY,
    KT_OP_DIVIDE,
    KT_OP_REMAINDER,
    KT_OP_ADD,
    KT_OP_SUBTRACT,
    KT_OP_SHIFT_LEFT,
    KT_OP_SHIFT_RIGHT,
    KT_OP_LESS,
    KT_OP_LESS_OR_EQUAL,
    KT_OP_GREATER,
    KT_OP_GREATER_OR_EQUAL,
    KT_OP_EQUAL,
    KT_OP_UNEQUAL,
    KT_OP_BIT_AND,
    KT_OP_BIT_XOR,
    KT_OP_BIT_OR,
    KT_OP_AND,
    KT_OP_OR,
};

static inline bool kt_is_comparison(enum kt_operator operation)
{
    return operation >= KT_OP_LESS && operation <= KT_OP_UNEQUAL;
}

/* How tightly the operator that `token` spells binds in C, from 1 for ||; 0 if it is none. */
int kt_operator_find(struct kt_span token, enum kt_operator *operation);
/* In 64 bits, wrapping. False where C has no answer: a division by zero, or a shift out of range. */
bool kt_operator_apply(enum kt_operator operation, uint64_t a, uint64_t b, bool is_signed, uint64_t *result);

#endif
