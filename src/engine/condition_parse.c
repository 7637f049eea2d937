#include "engine/condition.h"

#define DEPTH_LIMIT 1000

/* C's order, but for comparisons, which bind less tightly than & so that `flags & 4 == 4` means what it seems
 * to. */
enum { OR_LEVEL = 1, AND_LEVEL, NOT_LEVEL, COMPARISON_LEVEL, ARITHMETIC_LEVEL };

struct parser {
    struct kt_conditions *store;
    struct kt_span filter;
    struct kt_lexer lexer;
    unsigned depth;
    bool mixes_and_or;
};

void kt_conditions_free(struct kt_conditions *store)
{
    for (size_t i = 0; i < store->patterns.count; i++)
        kt_pattern_free(store->patterns.items[i]);
    free(store->patterns.items);
    kt_arena_free(&store->arena);
}

kt_error *kt_conditions_pattern(struct kt_conditions *store, struct kt_span text, enum kt_syntax syntax,
                                const struct kt_pattern **pattern)
{
    KT_NEED(KT_RESERVE(&store->patterns, store->patterns.count + 1));
    KT_TRY(kt_pattern_compile(text, syntax, &store->patterns.items[store->patterns.count]));
    *pattern = store->patterns.items[store->patterns.count++];
    return NULL;
}

static kt_error *fail(const struct parser *parser, const char *problem)
{
    struct kt_span token = parser->lexer.token;
    size_t column = (size_t)(token.data - parser->filter.data) + 1;
    if (parser->lexer.kind == KT_TOKEN_END)
        return kt_fail(KT_BAD_USAGE, "at the end: %s", problem);
    if (parser->lexer.kind == KT_TOKEN_UNCLOSED)
        return kt_fail(KT_BAD_USAGE, "at column %zu: a quote is not closed", column);
    return kt_fail(KT_BAD_USAGE, "at column %zu ('%.*s'): %s", column, (int)KT_MIN(token.size, 40),
                   token.data, problem);
}

static kt_error *make(struct parser *parser, struct kt_term term, struct kt_term **made)
{
    term.height = 1 + KT_MAX(term.a ? term.a->height : 0, term.b ? term.b->height : 0);
    if (term.height > DEPTH_LIMIT)
        return fail(parser, "the expression is too long");
    KT_NEED(*made = kt_arena_copy(&parser->store->arena, &term, sizeof(term)));
    return NULL;
}

static bool is_condition(const struct kt_term *term)
{
    KT_ASSUME(term);
    if (term->kind == KT_TERM_BINARY)
        return kt_is_comparison(term->operation) || term->operation >= KT_OP_AND;
    return term->kind == KT_TERM_NOT || term->kind == KT_TERM_MATCH;
}

static kt_error *require_condition(const struct parser *parser, const struct kt_term *term)
{
    KT_ASSUME(term);
    if (is_condition(term) || (term->kind == KT_TERM_BINARY && term->operation == KT_OP_BIT_AND))
        return NULL;
    return fail(parser, kt_lexer_at(&parser->lexer, "=") ? "write == to compare"
                                                         : "expected a comparison, such as == or <");
}

/* Only a quote or a backslash loses the backslash before it, and not even that in a pattern. */
static kt_error *take_string(struct parser *parser, bool is_pattern, struct kt_span *text)
{
    struct kt_span token = parser->lexer.token;
    if (parser->lexer.kind != KT_TOKEN_STRING && parser->lexer.kind != KT_TOKEN_CHARACTER)
        return fail(parser, "expected a string in quotes");
    char *copy = kt_arena_alloc(&parser->store->arena, token.size, 1);
    KT_NEED(copy);
    *text = (struct kt_span){copy, 0};
    for (size_t at = 1; at + 1 < token.size; at++) {
        at += !is_pattern && token.data[at] == '\\' && strchr("\\\"'", token.data[at + 1]);
        copy[text->size++] = token.data[at];
    }
    kt_lexer_advance(&parser->lexer);
    return NULL;
}

static kt_error *parse_operators(struct parser *parser, int weakest, struct kt_term **term);

/* Parses operators that bind at least as tightly as `weakest`. */
static kt_error *parse_level(struct parser *parser, int weakest, struct kt_term **term)
{
    KT_TRY(++parser->depth > DEPTH_LIMIT ? fail(parser, "the expression is nested too deeply")
                                         : parse_operators(parser, weakest, term));
    parser->depth--;
    KT_ASSUME(*term);
    return NULL;
}

static kt_error *parse_enclosed(struct parser *parser, const char *closing, struct kt_term **term)
{
    KT_TRY(parse_level(parser, OR_LEVEL, term));
    (*term)->is_bracketed = true;
    return kt_lexer_take(&parser->lexer, closing)
               ? NULL
               : fail(parser, *closing == ')' ? "expected ')'" : "expected ']'");
}

static kt_error *take_name(struct parser *parser, struct kt_span *name)
{
    struct kt_span token = parser->lexer.token;
    /* An option with no name has its number. */
    if (parser->lexer.kind != KT_TOKEN_WORD && parser->lexer.kind != KT_TOKEN_NUMBER)
        return fail(parser, "expected a field's name");
    *name = (struct kt_span){kt_arena_text(&parser->store->arena, token), token.size};
    KT_NEED(name->data);
    kt_lexer_advance(&parser->lexer);
    return NULL;
}

static kt_error *parse_path(struct parser *parser, struct kt_term **term)
{
    struct kt_lexer *lexer = &parser->lexer;
    struct kt_term step = {.kind = KT_TERM_NAME};
    if (kt_lexer_take(lexer, "$")) {
        step.kind = KT_TERM_CONTEXT;
        if (!kt_lexer_take(lexer, "ctx") || !kt_lexer_take(lexer, "."))
            return fail(parser, "expected $ctx. and a context's name");
    }
    KT_TRY(take_name(parser, &step.text));
    for (;;) {
        KT_TRY(make(parser, step, term));
        step = (struct kt_term){.kind = kt_lexer_at(lexer, ".") ? KT_TERM_MEMBER : KT_TERM_ITEM, .a = *term};
        if (kt_lexer_take(lexer, "."))
            KT_TRY(take_name(parser, &step.text));
        else if (kt_lexer_take(lexer, "["))
            KT_TRY(parse_enclosed(parser, "]", &step.b));
        else
            return NULL;
    }
}

/* Digits over a power of ten: the nearest double for up to 15 of them, and in any locale. */
static kt_error *take_real(struct parser *parser, double *real)
{
    struct kt_lexer *lexer = &parser->lexer;
    double scale = 1;
    for (int part = 0; part < 2; part++, kt_lexer_take(lexer, ".")) {
        for (size_t i = 0; i < KT_MAX(lexer->token.size, 1); i++) {
            if (!lexer->token.size || !kt_is_digit(lexer->token.data[i]))
                return fail(parser, "expected a decimal number, such as 0.25");
            *real = 10 * *real + (lexer->token.data[i] - '0');
            scale *= part ? 10 : 1;
        }
        kt_lexer_advance(lexer);
    }
    *real /= scale;
    return NULL;
}

static kt_error *parse_value(struct parser *parser, struct kt_term **term)
{
    struct kt_lexer *lexer = &parser->lexer;
    struct kt_span token = lexer->token;
    struct kt_term value = {.kind = KT_TERM_STRING};
    if (kt_lexer_take(lexer, "("))
        return parse_enclosed(parser, ")", term);
    if (lexer->kind == KT_TOKEN_WORD || kt_lexer_at(lexer, "$"))
        return parse_path(parser, term);
    if (lexer->kind == KT_TOKEN_NUMBER && kt_span_starts(lexer->rest, ".")) {
        value.kind = KT_TERM_REAL;
        KT_TRY(take_real(parser, &value.real));
    } else if (lexer->kind == KT_TOKEN_NUMBER) {
        value.kind = KT_TERM_NUMBER;
        if (!kt_span_take_c_number(&token, &value.number) || token.size)
            return fail(parser, "not a whole number of up to 64 bits");
        kt_lexer_advance(lexer);
    } else if (lexer->kind == KT_TOKEN_STRING || lexer->kind == KT_TOKEN_CHARACTER) {
        KT_TRY(take_string(parser, false, &value.text));
    } else {
        return fail(parser, "expected a field, a number or a string");
    }
    return make(parser, value, term);
}

static kt_error *parse_prefixed(struct parser *parser, struct kt_term **term)
{
    struct kt_term *operand = NULL, *left = NULL;
    if (kt_lexer_take(&parser->lexer, "!")) {
        KT_TRY(parse_level(parser, NOT_LEVEL, &operand));
        KT_TRY(require_condition(parser, operand));
        return make(parser, (struct kt_term){.kind = KT_TERM_NOT, .a = operand}, term);
    }
    bool negates = kt_lexer_take(&parser->lexer, "-");
    if (!negates && !kt_lexer_take(&parser->lexer, "~"))
        return parse_value(parser, term);
    KT_TRY(parse_level(parser, INT32_MAX, &operand));
    if (operand->kind == KT_TERM_NUMBER || (operand->kind == KT_TERM_REAL && negates)) {
        operand->real = -operand->real;
        operand->number = negates ? -operand->number : ~operand->number;
        operand->is_negative = (int64_t)operand->number < 0;
        *term = operand;
        return NULL;
    }
    KT_TRY(make(
        parser,
        (struct kt_term){.kind = KT_TERM_NUMBER, .number = negates ? 0 : UINT64_MAX, .is_negative = !negates},
        &left));
    return make(parser,
                (struct kt_term){.kind = KT_TERM_BINARY,
                                 .operation = negates ? KT_OP_SUBTRACT : KT_OP_BIT_XOR,
                                 .a = left,
                                 .b = operand},
                term);
}

/* `~ glob`, `=~ regex` or `!~ regex`. Leaves `*term` as it is if none of them follows. */
static kt_error *parse_match(struct parser *parser, struct kt_term **term, bool *found)
{
    struct kt_lexer ahead = parser->lexer;
    bool negated = kt_lexer_take(&ahead, "!"), is_regex = negated || kt_lexer_take(&ahead, "=");
    *found = kt_lexer_take(&ahead, "~");
    if (!*found)
        return NULL;
    parser->lexer = ahead;
    struct kt_term match = {
        .kind = KT_TERM_MATCH, .operation = negated ? KT_OP_UNEQUAL : KT_OP_EQUAL, .a = *term};
    KT_TRY(take_string(parser, true, &match.text));
    KT_TRY(kt_conditions_pattern(parser->store, match.text, is_regex ? KT_SYNTAX_BASIC : KT_SYNTAX_GLOB,
                                 &match.pattern));
    return make(parser, match, term);
}

static kt_error *parse_right_operand(struct parser *parser, enum kt_operator operation, int level,
                                     struct kt_term **term)
{
    struct kt_term *left = *term, *right = NULL;
    if (level <= AND_LEVEL)
        KT_TRY(require_condition(parser, left));
    else if (is_condition(left))
        return fail(parser, "expected && or ||");
    kt_lexer_advance(&parser->lexer);
    KT_TRY(parse_level(parser, level + 1, &right));
    if (level <= AND_LEVEL)
        KT_TRY(require_condition(parser, right));
    parser->mixes_and_or |= operation == KT_OP_OR && right->kind == KT_TERM_BINARY &&
                            right->operation == KT_OP_AND && !right->is_bracketed;
    return make(parser,
                (struct kt_term){.kind = KT_TERM_BINARY, .operation = operation, .a = left, .b = right},
                term);
}

static kt_error *parse_operators(struct parser *parser, int weakest, struct kt_term **term)
{
    KT_TRY(parse_prefixed(parser, term));
    for (;;) {
        enum kt_operator operation;
        int level = kt_operator_find(parser->lexer.token, &operation);
        bool matched = false;
        if (level > AND_LEVEL)
            level = kt_is_comparison(operation) ? COMPARISON_LEVEL : ARITHMETIC_LEVEL + level;
        if (level >= weakest)
            KT_TRY(parse_right_operand(parser, operation, level, term));
        else if (!level && weakest <= COMPARISON_LEVEL)
            KT_TRY(parse_match(parser, term, &matched));
        if (level < weakest && !matched)
            return NULL;
    }
}

kt_error *kt_term_parse(struct kt_conditions *store, struct kt_span filter, struct kt_span expression,
                        struct kt_notices *notices, struct kt_term **term)
{
    struct parser parser = {.store = store, .filter = filter, .lexer = kt_lexer_start(expression)};
    KT_TRY(parse_level(&parser, OR_LEVEL, term));
    KT_TRY(require_condition(&parser, *term));
    if (parser.lexer.kind != KT_TOKEN_END)
        return fail(&parser, "expected && or ||");
    if (parser.mixes_and_or)
        kt_notice(
            notices, KT_WARNING,
            "filter '%.*s': 'a || b && c' means 'a || (b && c)' here, as in C and the kernel, but '(a || b) && c' to trace-cmd; brackets make it plain",
            (int)KT_MIN(filter.size, 200), filter.data);
    return NULL;
}
