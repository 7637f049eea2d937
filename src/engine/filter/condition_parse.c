#include "engine/filter/condition.h"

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
    kt_error *error; /* why a function returned NULL or false */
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

static struct kt_term *fail(struct parser *parser, const char *problem)
{
    struct kt_span token = parser->lexer.token;
    size_t column = (size_t)(token.data - parser->filter.data) + 1;
    if (parser->lexer.kind == KT_TOKEN_END)
        parser->error = kt_fail(KT_BAD_USAGE, "at the end: %s", problem);
    else if (parser->lexer.kind == KT_TOKEN_UNCLOSED)
        parser->error = kt_fail(KT_BAD_USAGE, "at column %zu: a quote is not closed", column);
    else
        parser->error = kt_fail(KT_BAD_USAGE, "at column %zu ('%.*s'): %s", column,
                                (int)KT_MIN(token.size, 40), token.data, problem);
    return NULL;
}

static void *keep(struct parser *parser, const void *data, size_t size)
{
    void *copy = kt_arena_copy(&parser->store->arena, data, size);
    if (!copy)
        parser->error = kt_no_memory();
    return copy;
}

static struct kt_term *make(struct parser *parser, struct kt_term term)
{
    term.height = 1 + KT_MAX(term.a ? term.a->height : 0, term.b ? term.b->height : 0);
    return term.height > DEPTH_LIMIT ? fail(parser, "the expression is too long")
                                     : keep(parser, &term, sizeof(term));
}

static bool is_condition(const struct kt_term *term)
{
    if (term->kind == KT_TERM_BINARY)
        return kt_is_comparison(term->operation) || term->operation >= KT_OP_AND;
    return term->kind == KT_TERM_NOT || term->kind == KT_TERM_MATCH;
}

/* Passes on NULL. */
static struct kt_term *as_condition(struct parser *parser, struct kt_term *term)
{
    if (!term || is_condition(term) || (term->kind == KT_TERM_BINARY && term->operation == KT_OP_BIT_AND))
        return term;
    return fail(parser, kt_lexer_at(&parser->lexer, "=") ? "write == to compare"
                                                         : "expected a comparison, such as == or <");
}

/* Only a quote or a backslash loses the backslash before it, and not even that in a pattern. */
static bool parse_string(struct parser *parser, bool is_pattern, struct kt_span *text)
{
    struct kt_span token = parser->lexer.token;
    if (parser->lexer.kind != KT_TOKEN_STRING && parser->lexer.kind != KT_TOKEN_CHARACTER)
        return fail(parser, "expected a string in quotes");
    char *copy = keep(parser, token.data, token.size);
    if (!copy)
        return false;
    *text = (struct kt_span){copy, 0};
    for (size_t at = 1; at + 1 < token.size; at++) {
        at += !is_pattern && token.data[at] == '\\' && strchr("\\\"'", token.data[at + 1]);
        copy[text->size++] = token.data[at];
    }
    copy[text->size] = '\0';
    kt_lexer_advance(&parser->lexer);
    return true;
}

static struct kt_term *parse_operators(struct parser *parser, int weakest);

/* Parses operators that bind at least as tightly as `weakest`. */
static struct kt_term *parse_level(struct parser *parser, int weakest)
{
    struct kt_term *term = ++parser->depth > DEPTH_LIMIT ? fail(parser, "the expression is nested too deeply")
                                                         : parse_operators(parser, weakest);
    parser->depth--;
    return term;
}

static struct kt_term *parse_enclosed(struct parser *parser, const char *closing)
{
    struct kt_term *term = parse_level(parser, OR_LEVEL);
    if (!term)
        return NULL;
    term->is_bracketed = true;
    return kt_lexer_accept(&parser->lexer, closing)
               ? term
               : fail(parser, *closing == ')' ? "expected ')'" : "expected ']'");
}

static bool parse_name(struct parser *parser, struct kt_span *name)
{
    struct kt_span token = parser->lexer.token;
    /* An option with no name has its number. */
    if (parser->lexer.kind != KT_TOKEN_WORD && parser->lexer.kind != KT_TOKEN_NUMBER)
        return fail(parser, "expected a field's name");
    *name = (struct kt_span){keep(parser, token.data, token.size), token.size};
    kt_lexer_advance(&parser->lexer);
    return name->data;
}

static struct kt_term *parse_path(struct parser *parser)
{
    struct kt_lexer *lexer = &parser->lexer;
    struct kt_term step = {.kind = KT_TERM_NAME};
    if (kt_lexer_accept(lexer, "$")) {
        step.kind = KT_TERM_CONTEXT;
        if (!kt_lexer_accept(lexer, "ctx") || !kt_lexer_accept(lexer, "."))
            return fail(parser, "expected $ctx. and a context's name");
    }
    bool has_step = parse_name(parser, &step.text);
    for (struct kt_term *path; has_step && (path = make(parser, step));) {
        step = (struct kt_term){.kind = kt_lexer_at(lexer, ".") ? KT_TERM_MEMBER : KT_TERM_ITEM, .a = path};
        if (kt_lexer_accept(lexer, "."))
            has_step = parse_name(parser, &step.text);
        else if (kt_lexer_accept(lexer, "["))
            has_step = (step.b = parse_enclosed(parser, "]"));
        else
            return path;
    }
    return NULL;
}

/* Digits over a power of ten: the nearest double for up to 15 of them, and in any locale. */
static struct kt_term *parse_real(struct parser *parser)
{
    struct kt_lexer *lexer = &parser->lexer;
    double digits = 0, scale = 1;
    for (int part = 0; part < 2; part++, kt_lexer_accept(lexer, ".")) {
        for (size_t i = 0; i < KT_MAX(lexer->token.size, 1); i++) {
            if (!lexer->token.size || !kt_is_digit(lexer->token.data[i]))
                return fail(parser, "expected a decimal number, such as 0.25");
            digits = 10 * digits + (lexer->token.data[i] - '0');
            scale *= part ? 10 : 1;
        }
        kt_lexer_advance(lexer);
    }
    return make(parser, (struct kt_term){.kind = KT_TERM_REAL, .real = digits / scale});
}

static struct kt_term *parse_integer(struct parser *parser)
{
    struct kt_span token = parser->lexer.token;
    struct kt_term value = {.kind = KT_TERM_NUMBER};
    if (!kt_span_parse_c_number(&token, &value.number) || token.size)
        return fail(parser, "not a whole number of up to 64 bits");
    kt_lexer_advance(&parser->lexer);
    return make(parser, value);
}

static struct kt_term *parse_value(struct parser *parser)
{
    struct kt_lexer *lexer = &parser->lexer;
    if (kt_lexer_accept(lexer, "("))
        return parse_enclosed(parser, ")");
    if (lexer->kind == KT_TOKEN_WORD || kt_lexer_at(lexer, "$"))
        return parse_path(parser);
    if (lexer->kind == KT_TOKEN_NUMBER)
        return kt_span_starts(lexer->rest, ".") ? parse_real(parser) : parse_integer(parser);
    if (lexer->kind != KT_TOKEN_STRING && lexer->kind != KT_TOKEN_CHARACTER)
        return fail(parser, "expected a field, a number or a string");
    struct kt_term value = {.kind = KT_TERM_STRING};
    return parse_string(parser, false, &value.text) ? make(parser, value) : NULL;
}

/* After `-` if it `negates`, else after `~`. */
static struct kt_term *parse_inverted(struct parser *parser, bool negates)
{
    struct kt_term *operand = parse_level(parser, INT32_MAX);
    if (!operand)
        return NULL;
    if (operand->kind == KT_TERM_NUMBER || (operand->kind == KT_TERM_REAL && negates)) {
        operand->real = -operand->real;
        operand->number = negates ? -operand->number : ~operand->number;
        operand->is_negative = (int64_t)operand->number < 0;
        return operand;
    }
    struct kt_term constant = {
        .kind = KT_TERM_NUMBER, .number = negates ? 0 : UINT64_MAX, .is_negative = !negates};
    struct kt_term inverse = {.kind = KT_TERM_BINARY,
                              .operation = negates ? KT_OP_SUBTRACT : KT_OP_BIT_XOR,
                              .a = make(parser, constant),
                              .b = operand};
    return inverse.a ? make(parser, inverse) : NULL;
}

static struct kt_term *parse_prefixed(struct parser *parser)
{
    if (kt_lexer_accept(&parser->lexer, "!")) {
        struct kt_term *operand = as_condition(parser, parse_level(parser, NOT_LEVEL));
        return operand ? make(parser, (struct kt_term){.kind = KT_TERM_NOT, .a = operand}) : NULL;
    }
    bool negates = kt_lexer_accept(&parser->lexer, "-");
    return negates || kt_lexer_accept(&parser->lexer, "~") ? parse_inverted(parser, negates)
                                                           : parse_value(parser);
}

/* `~ glob`, `=~ regex` or `!~ regex`. Returns `subject` itself if none of them follows. */
static struct kt_term *parse_match(struct parser *parser, struct kt_term *subject)
{
    struct kt_lexer ahead = parser->lexer;
    bool negated = kt_lexer_accept(&ahead, "!"), is_regex = negated || kt_lexer_accept(&ahead, "=");
    if (!kt_lexer_accept(&ahead, "~"))
        return subject;
    parser->lexer = ahead;
    struct kt_term match = {
        .kind = KT_TERM_MATCH, .operation = negated ? KT_OP_UNEQUAL : KT_OP_EQUAL, .a = subject};
    if (!parse_string(parser, true, &match.text))
        return NULL;
    parser->error = kt_conditions_pattern(parser->store, match.text,
                                          is_regex ? KT_SYNTAX_BASIC : KT_SYNTAX_GLOB, &match.pattern);
    return parser->error ? NULL : make(parser, match);
}

static struct kt_term *parse_binary(struct parser *parser, struct kt_term *left, enum kt_operator operation,
                                    int level)
{
    bool joins_conditions = level <= AND_LEVEL;
    if (joins_conditions && !as_condition(parser, left))
        return NULL;
    if (!joins_conditions && is_condition(left))
        return fail(parser, "expected && or ||");
    kt_lexer_advance(&parser->lexer);
    struct kt_term *right = parse_level(parser, level + 1);
    if (!right || (joins_conditions && !as_condition(parser, right)))
        return NULL;
    parser->mixes_and_or |= operation == KT_OP_OR && right->kind == KT_TERM_BINARY &&
                            right->operation == KT_OP_AND && !right->is_bracketed;
    return make(parser,
                (struct kt_term){.kind = KT_TERM_BINARY, .operation = operation, .a = left, .b = right});
}

static struct kt_term *parse_operators(struct parser *parser, int weakest)
{
    struct kt_term *term = parse_prefixed(parser);
    for (struct kt_term *left = NULL; term && term != left;) {
        enum kt_operator operation;
        int level = kt_operator_find(parser->lexer.token, &operation);
        if (level > AND_LEVEL)
            level = kt_is_comparison(operation) ? COMPARISON_LEVEL : ARITHMETIC_LEVEL + level;
        left = term;
        if (level >= weakest)
            term = parse_binary(parser, left, operation, level);
        else if (!level && weakest <= COMPARISON_LEVEL)
            term = parse_match(parser, left);
    }
    return term;
}

kt_error *kt_term_parse(struct kt_conditions *store, struct kt_span filter, struct kt_span expression,
                        struct kt_notices *notices, struct kt_term **term)
{
    struct parser parser = {.store = store, .filter = filter, .lexer = kt_lexer_start(expression)};
    *term = as_condition(&parser, parse_level(&parser, OR_LEVEL));
    if (*term && parser.lexer.kind != KT_TOKEN_END)
        *term = fail(&parser, "expected && or ||");
    KT_TRY(parser.error);
    if (parser.mixes_and_or)
        kt_notice(
            notices, KT_WARNING,
            "filter '%.*s': 'a || b && c' means 'a || (b && c)' here, as in C and the kernel, but '(a || b) && c' to trace-cmd; brackets make it plain",
            (int)KT_MIN(filter.size, 200), filter.data);
    return NULL;
}
