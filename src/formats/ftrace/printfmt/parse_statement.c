/* The statements inside ({ ... }). There are no loops, so every print format ends. */
#include "formats/ftrace/printfmt/parser.h"

static struct kt_node *parse_statement(struct kt_printfmt_parser *parser);

static struct kt_node *make(struct kt_printfmt_parser *parser, enum kt_node_kind kind, struct kt_node *a)
{
    return kt_node_make(parser, (struct kt_node){.kind = kind, .type.kind = KT_CTYPE_OPAQUE, .a = a});
}

static struct kt_node *parse_declarator(struct kt_printfmt_parser *parser, struct kt_ctype base,
                                        bool takes_value_type)
{
    struct kt_lexer *lexer = &parser->lexer;
    struct kt_local local = {.type = kt_parse_stars(parser, base)};
    local.name = lexer->token;
    if (lexer->kind != KT_TOKEN_WORD)
        return kt_parser_fail(parser, "expected a name");
    kt_lexer_advance(lexer);
    bool is_array = kt_lexer_accept(lexer, "[");
    if (is_array)
        kt_parser_skip_brackets(parser);
    struct kt_node *value =
        kt_lexer_accept(lexer, "=") ? kt_parse_initialiser(parser) : kt_node_unknown(parser);
    if (is_array && value->kind == KT_NODE_LIST) {
        local.list = value;
        value->operand_type = local.type;
        value->type = kt_pointer_ctype(local.type, parser->ftrace->long_size);
        for (const struct kt_node *item = value->a; item; item = item->next)
            value->type.array_size += local.type.size;
    } else if (is_array || takes_value_type) {
        local.type = value->type;
    }
    if (parser->local_count == KT_LOCAL_LIMIT)
        return kt_parser_fail(parser, "too many variables");
    parser->locals[parser->local_count] = local;
    parser->most_locals = KT_MAX(parser->most_locals, parser->local_count + 1);
    return kt_node_make(
        parser, (struct kt_node){
                    .kind = KT_NODE_ASSIGN, .type = local.type, .number = parser->local_count++, .a = value});
}

static struct kt_node *parse_declaration(struct kt_printfmt_parser *parser)
{
    struct kt_lexer next = parser->lexer;
    kt_lexer_accept(&next, "const");
    bool takes_value_type = kt_lexer_at(&next, "__auto_type") || kt_lexer_at(&next, "auto");
    struct kt_ctype base = kt_parse_base_type(parser);
    struct kt_node *first = NULL, **tail = &first;
    do
        tail = kt_node_chain(parser, tail, parse_declarator(parser, base, takes_value_type));
    while (kt_lexer_accept(&parser->lexer, ","));
    return make(parser, KT_NODE_BLOCK, first);
}

static struct kt_node *parse_condition(struct kt_printfmt_parser *parser)
{
    kt_parser_expect(parser, "(");
    struct kt_node *condition = kt_parse_expression(parser);
    kt_parser_expect(parser, ")");
    return condition;
}

static struct kt_node *parse_if(struct kt_printfmt_parser *parser)
{
    struct kt_node node = {
        .kind = KT_NODE_CHOICE, .type.kind = KT_CTYPE_OPAQUE, .a = parse_condition(parser)};
    node.b = parse_statement(parser);
    node.c = kt_lexer_accept(&parser->lexer, "else") ? parse_statement(parser) : NULL;
    node.number = parser->local_count;
    return kt_node_make(parser, node);
}

static struct kt_node *parse_switch(struct kt_printfmt_parser *parser)
{
    struct kt_node node = {
        .kind = KT_NODE_SWITCH, .type.kind = KT_CTYPE_OPAQUE, .a = parse_condition(parser)};
    node.operand_type = kt_ctype_promote(node.a->type);
    kt_parser_expect(parser, "{");
    node.b = kt_parse_block(parser);
    return kt_node_make(parser, node);
}

/* Macros wrap statements in `do { ... } while (0)`. */
static struct kt_node *parse_once(struct kt_printfmt_parser *parser)
{
    struct kt_node *body = parse_statement(parser);
    kt_parser_expect(parser, "while");
    const struct kt_node *again = parse_condition(parser);
    return again->kind == KT_NODE_NUMBER && !again->number ? body : kt_parser_fail(parser, "a loop");
}

static struct kt_node *parse_any_statement(struct kt_printfmt_parser *parser)
{
    struct kt_lexer *lexer = &parser->lexer;
    struct kt_node *statement;
    if (kt_lexer_accept(lexer, "{"))
        return kt_parse_block(parser);
    if (kt_lexer_accept(lexer, "if"))
        return parse_if(parser);
    if (kt_lexer_accept(lexer, "switch"))
        return parse_switch(parser);
    if (kt_lexer_at(lexer, "for") || kt_lexer_at(lexer, "while"))
        return kt_parser_fail(parser, "a loop");
    bool is_case = kt_lexer_accept(lexer, "case");
    if (is_case || kt_lexer_accept(lexer, "default")) {
        statement = make(parser, KT_NODE_CASE, is_case ? kt_parse_assignment(parser) : NULL);
        kt_parser_expect(parser, ":");
        return statement;
    }
    if (kt_lexer_accept(lexer, "do"))
        statement = parse_once(parser);
    else if (kt_lexer_accept(lexer, "break"))
        statement = make(parser, KT_NODE_BREAK, NULL);
    else if (kt_lexer_at(lexer, ";"))
        statement = kt_node_unknown(parser);
    else
        statement = kt_parser_at_type(parser) ? parse_declaration(parser) : kt_parse_expression(parser);
    kt_parser_expect(parser, ";");
    return statement;
}

static struct kt_node *parse_statement(struct kt_printfmt_parser *parser)
{
    struct kt_node *statement = kt_parser_enter(parser) ? parse_any_statement(parser) : &parser->dummy;
    parser->depth--;
    return statement;
}

struct kt_node *kt_parse_block(struct kt_printfmt_parser *parser)
{
    size_t outer_locals = parser->local_count;
    struct kt_node block = {.kind = KT_NODE_BLOCK, .type.kind = KT_CTYPE_OPAQUE}, **tail = &block.a;
    while (!parser->problem[0] && !kt_lexer_accept(&parser->lexer, "}")) {
        const struct kt_node *statement = parse_statement(parser);
        block.type = statement->type;
        tail = kt_node_chain(parser, tail, statement);
    }
    parser->local_count = outer_locals;
    return kt_node_make(parser, block);
}
