#include "formats/ftrace/printfmt/helpers.h"
#include "formats/ftrace/printfmt/parser.h"

#include <stdio.h>

static struct kt_node *parse_unary(struct kt_printfmt_parser *parser);

static bool take(struct kt_printfmt_parser *parser, const char *token)
{
    return kt_lexer_accept(&parser->lexer, token);
}

static struct kt_span parse_word(struct kt_printfmt_parser *parser)
{
    struct kt_span word = parser->lexer.token;
    if (parser->lexer.kind != KT_TOKEN_WORD)
        kt_parser_fail(parser, "expected a name");
    kt_lexer_advance(&parser->lexer);
    return word;
}

static struct kt_node *int_node(struct kt_printfmt_parser *parser, int64_t value)
{
    return kt_node_number(parser, (uint64_t)value, kt_integer_ctype(4, true));
}

static const struct kt_local *find_local(const struct kt_printfmt_parser *parser, struct kt_span name)
{
    for (size_t i = parser->local_count; i-- > 0;)
        if (kt_span_equal(parser->locals[i].name, name))
            return &parser->locals[i];
    return NULL;
}

static bool is_typeof(const struct kt_lexer *lexer)
{
    return kt_lexer_at(lexer, "typeof") || kt_lexer_at(lexer, "__typeof__") || kt_lexer_at(lexer, "__typeof");
}

bool kt_parser_at_type(const struct kt_printfmt_parser *parser)
{
    struct kt_lexer next = parser->lexer;
    struct kt_span word = next.token;
    int64_t unused;
    if (next.kind != KT_TOKEN_WORD || kt_lexer_at(&next, "REC") || kt_lexer_at(&next, "sizeof") ||
        find_local(parser, word))
        return false;
    if (is_typeof(&next) || kt_ctype_is_word(word) ||
        (word.size > 2 && kt_span_is(kt_span_from(word, word.size - 2), "_t")))
        return true;
    /* Any other name is a type if what follows could not follow a value. */
    kt_lexer_advance(&next);
    bool starred = kt_lexer_accept(&next, "*");
    if (kt_stable_enum_find(word, &unused) || !kt_lexer_accept(&next, ")"))
        return !starred && next.kind == KT_TOKEN_WORD;
    return starred || (next.kind != KT_TOKEN_SYMBOL && next.kind != KT_TOKEN_END) ||
           kt_lexer_at(&next, "(") || kt_lexer_at(&next, "~") || kt_lexer_at(&next, "{");
}

struct kt_ctype kt_parse_stars(struct kt_printfmt_parser *parser, struct kt_ctype type)
{
    for (;;) {
        if (take(parser, "*"))
            type = kt_pointer_ctype(type, parser->ftrace->long_size);
        else if (!take(parser, "const") && !take(parser, "volatile"))
            return type;
    }
}

static struct kt_ctype parse_type(struct kt_printfmt_parser *parser)
{
    return kt_parse_stars(parser, kt_parse_base_type(parser));
}

struct kt_ctype kt_parse_base_type(struct kt_printfmt_parser *parser)
{
    struct kt_lexer *lexer = &parser->lexer;
    while (take(parser, "const") || take(parser, "static") || take(parser, "volatile"))
        continue;
    if (is_typeof(lexer)) {
        struct kt_ctype type = {.kind = KT_CTYPE_OPAQUE};
        kt_lexer_advance(lexer);
        kt_parser_expect(parser, "(");
        if (kt_parser_enter(parser))
            type = kt_parser_at_type(parser) ? parse_type(parser) : kt_parse_expression(parser)->type;
        parser->depth--;
        kt_parser_expect(parser, ")");
        return type;
    }
    const char *start = lexer->token.data;
    do {
        bool tagged =
            kt_lexer_at(lexer, "struct") || kt_lexer_at(lexer, "union") || kt_lexer_at(lexer, "enum");
        parse_word(parser);
        if (tagged && take(parser, "{")) {
            kt_parser_skip_brackets(parser);
            return (struct kt_ctype){.kind = KT_CTYPE_OPAQUE};
        }
        if (tagged)
            parse_word(parser);
    } while (lexer->kind == KT_TOKEN_WORD && kt_ctype_is_word(lexer->token));
    return kt_ctype_parse((struct kt_span){start, (size_t)(lexer->token.data - start)},
                          parser->ftrace->long_size);
}

/* It has the first type that can hold it, of those that its suffix and base allow. */
static struct kt_node *parse_number(struct kt_printfmt_parser *parser)
{
    struct kt_span rest = parser->lexer.token;
    bool decimal = rest.data[0] != '0', is_unsigned = false, binary = kt_span_starts(rest, "0b");
    uint64_t value;
    rest = kt_span_from(rest, binary ? 2 : 0);
    if (!(binary ? kt_span_parse_digits(&rest, 2, &value) : kt_span_parse_c_number(&rest, &value)))
        return kt_parser_fail(parser, "a bad number");
    unsigned size = 4;
    for (unsigned longs = 0; rest.size; rest = kt_span_from(rest, 1)) {
        if ((rest.data[0] | 0x20) == 'l')
            size = longs++ ? 8 : parser->ftrace->long_size;
        else if ((rest.data[0] | 0x20) == 'u')
            is_unsigned = true;
        else
            return kt_parser_fail(parser, "a bad number");
    }
    if (value > (decimal && !is_unsigned ? INT32_MAX : UINT32_MAX))
        size = 8;
    is_unsigned |= value > (size == 4 ? INT32_MAX : INT64_MAX);
    kt_lexer_advance(&parser->lexer);
    return kt_node_number(parser, value, kt_integer_ctype(size, !is_unsigned));
}

struct kt_node *kt_parse_string(struct kt_printfmt_parser *parser)
{
    if (parser->lexer.kind != KT_TOKEN_STRING && parser->lexer.kind != KT_TOKEN_CHARACTER)
        return kt_parser_fail(parser, "expected a string");
    struct kt_buffer text = {0};
    do {
        kt_put_unquoted(&text, parser->lexer.token);
        kt_lexer_advance(&parser->lexer);
    } while (parser->lexer.kind == KT_TOKEN_STRING);
    struct kt_span string = {text.failed ? NULL : kt_arena_copy(parser->arena, text.data, text.size),
                             text.size};
    kt_buffer_free(&text);
    kt_parser_allocated(parser, (void *)string.data);
    struct kt_ctype type = kt_pointer_ctype(kt_integer_ctype(1, false), parser->ftrace->long_size);
    type.array_size = (uint32_t)string.size + 1;
    return kt_node_make(parser, (struct kt_node){.kind = KT_NODE_STRING, .type = type, .string = string});
}

static struct kt_node *parse_quoted(struct kt_printfmt_parser *parser)
{
    bool is_character = parser->lexer.kind == KT_TOKEN_CHARACTER;
    struct kt_node *string = kt_parse_string(parser);
    if (string->kind != KT_NODE_STRING)
        return string;
    if (!KT_PUSH(&parser->labels, string->string.data))
        kt_parser_allocated(parser, NULL);
    return is_character ? int_node(parser, (uint8_t)string->string.data[0]) : string;
}

/* Items up to the closing bracket, chained. */
static struct kt_node *parse_items(struct kt_printfmt_parser *parser, const char *closing)
{
    struct kt_node *first = NULL, **tail = &first;
    while (!parser->problem[0] && !take(parser, closing)) {
        tail = kt_node_chain(parser, tail, kt_parse_initialiser(parser));
        if (!kt_lexer_at(&parser->lexer, closing))
            kt_parser_expect(parser, ",");
    }
    return first;
}

struct kt_node *kt_parse_initialiser(struct kt_printfmt_parser *parser)
{
    if (take(parser, ".")) {
        parse_word(parser);
        kt_parser_expect(parser, "=");
    }
    if (!take(parser, "{"))
        return kt_parse_assignment(parser);
    struct kt_node *items = kt_parser_enter(parser) ? parse_items(parser, "}") : NULL;
    parser->depth--;
    return kt_node_make(parser,
                        (struct kt_node){.kind = KT_NODE_LIST, .type.kind = KT_CTYPE_OPAQUE, .a = items});
}

static struct kt_node *parse_field(struct kt_printfmt_parser *parser)
{
    struct kt_span name = parser->lexer.token;
    const kt_field *field = kt_type_field_named(parser->type, name);
    struct kt_lexer after = parser->lexer;
    kt_lexer_advance(&after);
    /* The kernel's own name for the common header. */
    if (!field && kt_span_is(name, "ent") && kt_lexer_accept(&after, ".")) {
        char common[32];
        snprintf(common, sizeof(common), "common_%.*s", (int)KT_MIN(after.token.size, 20), after.token.data);
        field = kt_type_field_named(parser->type, kt_span_of(common));
        kt_lexer_advance(&after);
    }
    /* A structure's member may be declared as a field of its own, dot and all. */
    while (!field && kt_lexer_accept(&after, ".")) {
        name.size = (size_t)(after.rest.data - name.data);
        field = kt_type_field_named(parser->type, name);
        kt_lexer_advance(&after);
    }
    if (!field || field->placement == KT_COMPUTED)
        return kt_parser_fail(parser, "no such field");
    parser->lexer = after;
    return kt_node_field(parser, field);
}

static struct kt_node *parse_index(struct kt_printfmt_parser *parser, struct kt_node *array)
{
    struct kt_node *index = kt_parse_expression(parser);
    kt_parser_expect(parser, "]");
    if (array->kind != KT_NODE_LIST)
        return kt_node_load(parser, kt_node_binary(parser, KT_OP_ADD, array, index));
    return kt_node_make(
        parser, (struct kt_node){.kind = KT_NODE_PICK, .type = array->operand_type, .a = array, .b = index});
}

/* __get_str(field) and its kin. Where the field lies is in its declaration, so the _rel_ twins are the same.
 */
static struct kt_node *parse_getter(struct kt_printfmt_parser *parser, struct kt_span what)
{
    if (kt_span_starts(what, "rel_"))
        what = kt_span_from(what, 4);
    struct kt_node *bytes = parse_field(parser);
    if (take(parser, "["))
        bytes = kt_node_call(parser, kt_span_of("__located"), parse_index(parser, bytes));
    kt_parser_expect(parser, ")");
    if (kt_span_is(what, "dynamic_array_len"))
        return kt_node_call(parser, kt_span_of("__size"), bytes);
    if (kt_span_is(what, "probed_str"))
        return kt_node_call(parser, kt_span_of("__probed_string"), bytes);
    if (kt_span_is(what, "bitmask") || kt_span_is(what, "cpumask"))
        return kt_node_call(parser, kt_span_of("__bitmask"), bytes);
    bytes->type = kt_pointer_ctype(kt_integer_ctype(1, false), parser->ftrace->long_size);
    return bytes;
}

static struct kt_node *parse_print(struct kt_printfmt_parser *parser)
{
    parse_word(parser);
    kt_parser_expect(parser, ",");
    struct kt_node node = {
        .kind = KT_NODE_PRINT, .type.kind = KT_CTYPE_OPAQUE, .steps = kt_parse_steps(parser)};
    for (const struct kt_step *step = node.steps; step && step->value; step++) {
        kt_node_measure(&node, step->value);
        kt_node_measure(&node, step->width);
        kt_node_measure(&node, step->precision);
    }
    kt_parser_expect(parser, ")");
    return kt_node_make(parser, node);
}

static struct kt_node *parse_call(struct kt_printfmt_parser *parser, struct kt_span name)
{
    if (kt_span_starts(name, "__get_"))
        return parse_getter(parser, kt_span_from(name, strlen("__get_")));
    if (kt_span_is(name, "trace_seq_printf"))
        return parse_print(parser);
    if (kt_span_is(name, "__print_dynamic_array")) {
        struct kt_node *array = parse_field(parser);
        kt_parser_expect(parser, ",");
        array->next = parse_items(parser, ")");
        return kt_node_call(parser, name, array);
    }
    if (kt_helper_find(name))
        return kt_node_call(parser, name, parse_items(parser, ")"));
    if (kt_span_is_among(name, "jiffies_to_msecs jiffies_to_usecs"))
        return kt_node_from_jiffies(parser, parse_items(parser, ")"),
                                    kt_span_is(name, "jiffies_to_msecs") ? 1000 : 1000000);
    if (kt_span_is(name, "__builtin_constant_p")) {
        const struct kt_node *argument = parse_items(parser, ")");
        return int_node(parser, argument && argument->kind == KT_NODE_NUMBER);
    }
    kt_parser_skip_brackets(parser);
    if (!kt_span_is(name, "trace_seq_buffer_ptr"))
        return kt_node_unknown(parser);
    return kt_node_make(parser, (struct kt_node){.kind = KT_NODE_SEQUENCE, .type.kind = KT_CTYPE_OPAQUE});
}

static struct kt_node *parse_name(struct kt_printfmt_parser *parser)
{
    struct kt_span name = parse_word(parser);
    if (take(parser, "("))
        return parse_call(parser, name);
    const struct kt_local *local = find_local(parser, name);
    if (local && local->list)
        return local->list;
    if (local)
        return kt_node_make(parser, (struct kt_node){.kind = KT_NODE_LOCAL,
                                                     .type = local->type,
                                                     .number = (uint64_t)(local - parser->locals)});
    return kt_node_global(parser, name);
}

static struct kt_node *parse_primary(struct kt_printfmt_parser *parser)
{
    if (parser->lexer.kind == KT_TOKEN_NUMBER)
        return parse_number(parser);
    if (parser->lexer.kind == KT_TOKEN_STRING || parser->lexer.kind == KT_TOKEN_CHARACTER)
        return parse_quoted(parser);
    if (parser->lexer.kind == KT_TOKEN_WORD)
        return parse_name(parser);
    if (!take(parser, "("))
        return kt_parser_fail(parser, "expected a value");
    struct kt_node *inner;
    if (take(parser, "{")) {
        inner = kt_parse_block(parser);
        inner->number = 1; /* it has a value */
    } else {
        inner = kt_parse_expression(parser);
    }
    kt_parser_expect(parser, ")");
    return inner;
}

static struct kt_node *parse_postfix(struct kt_printfmt_parser *parser, struct kt_node *value)
{
    for (;;) {
        bool is_record = value->kind == KT_NODE_UNKNOWN && kt_span_is(value->string, "REC");
        if (take(parser, "[")) {
            value = parse_index(parser, value);
        } else if (is_record && take(parser, "->")) {
            value = parse_field(parser);
        } else if (take(parser, ".") || take(parser, "->")) {
            /* An old ktime_t is a union of one member. No other structure's layout is in the trace. */
            if (!kt_span_is(parse_word(parser), "tv64"))
                value = kt_node_unknown(parser);
            else if (value->kind == KT_NODE_LIST && value->a)
                value = value->a;
        } else {
            return value;
        }
    }
}

static bool parse_opening_of_type(struct kt_printfmt_parser *parser)
{
    struct kt_lexer before = parser->lexer;
    if (take(parser, "(") && kt_parser_at_type(parser))
        return true;
    parser->lexer = before;
    return false;
}

static struct kt_node *parse_sizeof(struct kt_printfmt_parser *parser)
{
    struct kt_ctype type;
    if (parse_opening_of_type(parser)) {
        type = parse_type(parser);
        kt_parser_expect(parser, ")");
    } else {
        type = parse_unary(parser)->type;
    }
    uint64_t size = type.array_size ? type.array_size
                    : type.size     ? type.size
                                    : kt_parser_struct_size(parser, type);
    return size ? kt_node_number(parser, size, kt_integer_ctype(parser->ftrace->long_size, false))
                : kt_node_unknown(parser);
}

static struct kt_node *parse_cast(struct kt_printfmt_parser *parser)
{
    struct kt_ctype type = parse_type(parser);
    kt_parser_expect(parser, ")");
    if (kt_lexer_at(&parser->lexer, "{"))
        return parse_postfix(parser, kt_parse_initialiser(parser));
    return kt_node_cast(parser, parse_unary(parser), type);
}

static struct kt_node *parse_prefixed(struct kt_printfmt_parser *parser)
{
    static const struct {
        const char *spelling;
        enum kt_operator operation;
        int left;
    } as_binary[] = {
        {"-", KT_OP_SUBTRACT, 0}, {"+", KT_OP_ADD, 0}, {"~", KT_OP_BIT_XOR, -1}, {"!", KT_OP_EQUAL, 0}};
    for (size_t i = 0; i < KT_COUNT(as_binary); i++) {
        if (take(parser, as_binary[i].spelling)) {
            struct kt_node *operand = parse_unary(parser);
            return kt_node_binary(parser, as_binary[i].operation, int_node(parser, as_binary[i].left),
                                  operand);
        }
    }
    if (take(parser, "*"))
        return kt_node_load(parser, parse_unary(parser));
    if (take(parser, "&"))
        return kt_node_address(parser, parse_unary(parser));
    if (take(parser, "sizeof"))
        return parse_sizeof(parser);
    if (parse_opening_of_type(parser))
        return parse_cast(parser);
    return parse_postfix(parser, parse_primary(parser));
}

static struct kt_node *parse_unary(struct kt_printfmt_parser *parser)
{
    struct kt_node *value = kt_parser_enter(parser) ? parse_prefixed(parser) : &parser->dummy;
    parser->depth--;
    return value;
}

static struct kt_node *parse_binary(struct kt_printfmt_parser *parser, int weakest)
{
    struct kt_node *left = parse_unary(parser);
    enum kt_operator operation;
    for (int precedence; (precedence = kt_operator_find(parser->lexer.token, &operation)) >= weakest;) {
        kt_lexer_advance(&parser->lexer);
        left = kt_node_binary(parser, operation, left, parse_binary(parser, precedence + 1));
    }
    return left;
}

/* After the value on the left: `? a : b`, `= a`, `+= a` and the like, or nothing. */
static struct kt_node *parse_right_side(struct kt_printfmt_parser *parser, struct kt_node *left)
{
    if (take(parser, "?")) {
        struct kt_node *then = kt_lexer_at(&parser->lexer, ":") ? NULL : kt_parse_expression(parser);
        kt_parser_expect(parser, ":");
        return kt_node_choice(parser, left, then, kt_parse_assignment(parser));
    }
    struct kt_span token = parser->lexer.token;
    if (parser->lexer.kind != KT_TOKEN_SYMBOL || token.data[token.size - 1] != '=')
        return left;
    kt_lexer_advance(&parser->lexer);
    struct kt_node *value = kt_parse_assignment(parser);
    enum kt_operator operation;
    if (kt_operator_find((struct kt_span){token.data, token.size - 1}, &operation))
        value = kt_node_binary(parser, operation, left, value);
    if (left->kind != KT_NODE_LOCAL)
        return value;
    return kt_node_make(
        parser,
        (struct kt_node){.kind = KT_NODE_ASSIGN, .type = left->type, .number = left->number, .a = value});
}

struct kt_node *kt_parse_assignment(struct kt_printfmt_parser *parser)
{
    struct kt_node *left = parse_binary(parser, 1);
    struct kt_node *value = kt_parser_enter(parser) ? parse_right_side(parser, left) : &parser->dummy;
    parser->depth--;
    return value;
}

struct kt_node *kt_parse_expression(struct kt_printfmt_parser *parser)
{
    struct kt_node *value = kt_parse_assignment(parser), *first = NULL, **tail = &first;
    if (!kt_lexer_at(&parser->lexer, ","))
        return value;
    while (tail = kt_node_chain(parser, tail, value), take(parser, ","))
        value = kt_parse_assignment(parser);
    return kt_node_make(parser, (struct kt_node){.kind = KT_NODE_BLOCK, .type = value->type, .a = first});
}
