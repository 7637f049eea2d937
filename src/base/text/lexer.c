#include "base/text/lexer.h"

static const struct {
    const char *spelling;
    int precedence;
} operators[] = {
    [KT_OP_MULTIPLY] = {"*", 10},
    [KT_OP_DIVIDE] = {"/", 10},
    [KT_OP_REMAINDER] = {"%", 10},
    [KT_OP_ADD] = {"+", 9},
    [KT_OP_SUBTRACT] = {"-", 9},
    [KT_OP_SHIFT_LEFT] = {"<<", 8},
    [KT_OP_SHIFT_RIGHT] = {">>", 8},
    [KT_OP_LESS] = {"<", 7},
    [KT_OP_LESS_OR_EQUAL] = {"<=", 7},
    [KT_OP_GREATER] = {">", 7},
    [KT_OP_GREATER_OR_EQUAL] = {">=", 7},
    [KT_OP_EQUAL] = {"==", 6},
    [KT_OP_UNEQUAL] = {"!=", 6},
    [KT_OP_BIT_AND] = {"&", 5},
    [KT_OP_BIT_XOR] = {"^", 4},
    [KT_OP_BIT_OR] = {"|", 3},
    [KT_OP_AND] = {"&&", 2},
    [KT_OP_OR] = {"||", 1},
};

static size_t symbol_size(struct kt_span text)
{
    static const char pairs[] = "-><<>><=>===!=&&||+=-=*=/=%=&=|=^=";
    if (kt_span_starts(text, "<<=") || kt_span_starts(text, ">>="))
        return 3;
    for (size_t at = 0; text.size >= 2 && pairs[at]; at += 2)
        if (text.data[0] == pairs[at] && text.data[1] == pairs[at + 1])
            return 2;
    return 1;
}

void kt_lexer_advance(struct kt_lexer *lexer)
{
    struct kt_span text = kt_span_trim(lexer->rest);
    size_t size = 0;
    if (!text.size) {
        lexer->kind = KT_TOKEN_END;
    } else if (kt_is_word(text.data[0])) {
        lexer->kind = kt_is_digit(text.data[0]) ? KT_TOKEN_NUMBER : KT_TOKEN_WORD;
        while (size < text.size && kt_is_word(text.data[size]))
            size++;
    } else if (text.data[0] == '"' || text.data[0] == '\'') {
        for (size = 1; size < text.size && text.data[size] != text.data[0];)
            size += text.data[size] == '\\' ? 2 : 1;
        lexer->kind = size >= text.size     ? KT_TOKEN_UNCLOSED
                      : text.data[0] == '"' ? KT_TOKEN_STRING
                                            : KT_TOKEN_CHARACTER;
        size = KT_MIN(size + 1, text.size);
    } else {
        lexer->kind = KT_TOKEN_SYMBOL;
        size = symbol_size(text);
    }
    lexer->token = (struct kt_span){text.data, size};
    lexer->rest = kt_span_from(text, size);
}

struct kt_lexer kt_lexer_start(struct kt_span text)
{
    struct kt_lexer lexer = {.rest = text};
    kt_lexer_advance(&lexer);
    return lexer;
}

bool kt_lexer_at(const struct kt_lexer *lexer, const char *token)
{
    return lexer->token.size && lexer->token.data[0] == token[0] && kt_span_is(lexer->token, token);
}

bool kt_lexer_accept(struct kt_lexer *lexer, const char *token)
{
    bool found = kt_lexer_at(lexer, token);
    if (found)
        kt_lexer_advance(lexer);
    return found;
}

/* Takes what follows a backslash. */
static char parse_escape(struct kt_span *rest)
{
    static const char names[] = "abefnrtv", meanings[] = "\a\b\033\f\n\r\t\v";
    char first = rest->data[0];
    bool hex = first == 'x';
    struct kt_span digits = {rest->data + hex, KT_MIN(rest->size - hex, hex ? 2U : 3U)};
    uint64_t code;
    if (kt_span_parse_digits(&digits, hex ? 16 : 8, &code)) {
        *rest = kt_span_from(*rest, (size_t)(digits.data - rest->data));
        return (char)code;
    }
    *rest = kt_span_from(*rest, 1);
    const char *name = memchr(names, first, sizeof(names) - 1);
    return (char)(name ? meanings[name - names] : first);
}

void kt_put_unquoted(struct kt_buffer *out, struct kt_span token)
{
    for (struct kt_span rest = {token.data + 1, token.size - 2}; rest.size;) {
        kt_put_span(out, kt_span_cut(&rest, '\\'));
        if (rest.size)
            kt_put_char(out, parse_escape(&rest));
    }
}

int kt_operator_find(struct kt_span token, enum kt_operator *operation)
{
    for (*operation = 0; token.size && *operation < KT_COUNT(operators); ++*operation)
        if (token.data[0] == operators[*operation].spelling[0] &&
            kt_span_is(token, operators[*operation].spelling))
            return operators[*operation].precedence;
    return 0;
}

static uint64_t divide(uint64_t a, uint64_t b, bool is_signed)
{
    /* The one signed quotient that overflows. */
    if (is_signed && (int64_t)b == -1)
        return -a;
    return is_signed ? (uint64_t)((int64_t)a / (int64_t)b) : a / b;
}

bool kt_operator_apply(enum kt_operator operation, uint64_t a, uint64_t b, bool is_signed, uint64_t *result)
{
    bool less = is_signed ? (int64_t)a < (int64_t)b : a < b;
    switch (operation) {
    case KT_OP_DIVIDE:
    case KT_OP_REMAINDER:
        if (!b)
            return false;
        *result = operation == KT_OP_DIVIDE ? divide(a, b, is_signed) : a - divide(a, b, is_signed) * b;
        return true;
    case KT_OP_SHIFT_LEFT:
    case KT_OP_SHIFT_RIGHT:
        if (b >= 64)
            return false;
        *result = operation == KT_OP_SHIFT_LEFT ? a << b : is_signed ? (uint64_t)((int64_t)a >> b) : a >> b;
        return true;
    case KT_OP_MULTIPLY:
        *result = a * b;
        return true;
    case KT_OP_ADD:
        *result = a + b;
        return true;
    case KT_OP_SUBTRACT:
        *result = a - b;
        return true;
    case KT_OP_LESS:
        *result = less;
        return true;
    case KT_OP_LESS_OR_EQUAL:
        *result = less || a == b;
        return true;
    case KT_OP_GREATER:
        *result = !less && a != b;
        return true;
    case KT_OP_GREATER_OR_EQUAL:
        *result = !less;
        return true;
    case KT_OP_EQUAL:
        *result = a == b;
        return true;
    case KT_OP_UNEQUAL:
        *result = a != b;
        return true;
    case KT_OP_BIT_AND:
        *result = a & b;
        return true;
    case KT_OP_BIT_XOR:
        *result = a ^ b;
        return true;
    case KT_OP_BIT_OR:
        *result = a | b;
        return true;
    case KT_OP_AND:
        *result = a && b;
        return true;
    case KT_OP_OR:
        *result = a || b;
        return true;
    }
    return false;
}
