#include "formats/ftrace/printfmt/helpers.h"
#include "formats/ftrace/printfmt/parser.h"

#include <stdio.h>

static const struct kt_ctype opaque = {.kind = KT_CTYPE_OPAQUE};

struct kt_node *kt_parser_fail(struct kt_printfmt_parser *parser, const char *problem)
{
    struct kt_span token = parser->lexer.token;
    if (!parser->problem[0])
        snprintf(parser->problem, sizeof(parser->problem), "%s at column %zu ('%.*s')", problem,
                 (size_t)(token.data - parser->text.data) + 1, (int)KT_MIN(token.size, 30), token.data);
    parser->lexer = kt_lexer_start(kt_span_from(parser->text, parser->text.size));
    parser->dummy = (struct kt_node){.kind = KT_NODE_UNKNOWN, .type = opaque};
    return &parser->dummy;
}

void *kt_parser_allocated(struct kt_printfmt_parser *parser, void *memory)
{
    if (!memory) {
        parser->no_memory = true;
        kt_parser_fail(parser, "out of memory");
    }
    return memory;
}

void kt_parser_expect(struct kt_printfmt_parser *parser, const char *token)
{
    char problem[32];
    if (kt_lexer_accept(&parser->lexer, token))
        return;
    snprintf(problem, sizeof(problem), "expected '%s'", token);
    kt_parser_fail(parser, problem);
}

void kt_parser_skip_brackets(struct kt_printfmt_parser *parser)
{
    struct kt_lexer *lexer = &parser->lexer;
    for (int depth = 1; depth; kt_lexer_advance(lexer)) {
        if (lexer->kind == KT_TOKEN_END) {
            kt_parser_fail(parser, "a bracket is not closed");
            return;
        }
        depth += kt_lexer_at(lexer, "(") || kt_lexer_at(lexer, "[") || kt_lexer_at(lexer, "{");
        depth -= kt_lexer_at(lexer, ")") || kt_lexer_at(lexer, "]") || kt_lexer_at(lexer, "}");
    }
}

bool kt_parser_enter(struct kt_printfmt_parser *parser)
{
    if (++parser->depth > KT_DEPTH_LIMIT)
        kt_parser_fail(parser, "nested too deeply");
    return !parser->problem[0];
}

void kt_node_measure(struct kt_node *node, const struct kt_node *part)
{
    if (!part)
        return;
    node->height = KT_MAX(node->height, part->height + 1);
    node->weight += part->weight + 1;
}

struct kt_node *kt_node_make(struct kt_printfmt_parser *parser, struct kt_node node)
{
    if (parser->problem[0])
        return kt_parser_fail(parser, "");
    const struct kt_node *children[] = {node.a, node.b, node.c};
    for (size_t i = 0; i < KT_COUNT(children); i++)
        for (const struct kt_node *child = children[i]; child; child = child->next)
            kt_node_measure(&node, child);
    if (node.height > KT_DEPTH_LIMIT || node.weight > KT_WEIGHT_LIMIT)
        return kt_parser_fail(parser, "an expression is too long");
    struct kt_node *made = kt_parser_allocated(parser, KT_NEW(parser->arena, struct kt_node, 1));
    return made ? memcpy(made, &node, sizeof(node)) : &parser->dummy;
}

struct kt_node **kt_node_chain(struct kt_printfmt_parser *parser, struct kt_node **tail,
                               const struct kt_node *node)
{
    if (parser->problem[0])
        return tail;
    /* A copy, since an array's initialiser may be named more than once. */
    *tail = kt_parser_allocated(parser, kt_arena_copy(parser->arena, node, sizeof(*node)));
    return *tail ? &(*tail)->next : tail;
}

struct kt_node *kt_node_unknown(struct kt_printfmt_parser *parser)
{
    return kt_node_make(parser, (struct kt_node){.kind = KT_NODE_UNKNOWN, .type = opaque});
}

struct kt_node *kt_node_number(struct kt_printfmt_parser *parser, uint64_t number, struct kt_ctype type)
{
    return kt_node_make(parser, (struct kt_node){.kind = KT_NODE_NUMBER, .type = type, .number = number});
}

static bool is_settled(const struct kt_node *node)
{
    return !node || node->kind == KT_NODE_NUMBER || node->kind == KT_NODE_UNKNOWN;
}

/* Makes the node, or its value if that does not depend on the event. */
static struct kt_node *fold(struct kt_printfmt_parser *parser, struct kt_node node)
{
    if (!is_settled(node.a) || !is_settled(node.b))
        return kt_node_make(parser, node);
    struct kt_print_operand value = kt_evaluate(&(struct kt_evaluation){.ftrace = parser->ftrace}, &node);
    enum kt_node_kind kind = value.state == KT_OPERAND_NUMBER ? KT_NODE_NUMBER : KT_NODE_UNKNOWN;
    return kt_node_make(parser, (struct kt_node){.kind = kind, .type = node.type, .number = value.bits});
}

struct kt_node *kt_node_field(struct kt_printfmt_parser *parser, const kt_field *field)
{
    unsigned long_size = parser->ftrace->long_size;
    struct kt_node node = {.kind = KT_NODE_FIELD, .field = field};
    parser->many_fields |= !kt_field_is_direct(field) || (parser->sole_field && parser->sole_field != field);
    parser->sole_field = field;
    if (kt_field_is_direct(field)) {
        node.type = kt_ctype_parse(kt_span_of(field->declaration), long_size);
        if (node.type.kind != KT_CTYPE_POINTER || field->size != long_size)
            node.type = kt_integer_ctype(field->size, field->is_signed);
    } else {
        node.kind = KT_NODE_BYTES;
        node.type = kt_pointer_ctype(kt_integer_ctype(field->item_size, field->is_signed), long_size);
        node.type.array_size = field->placement == KT_AT_OFFSET ? field->size : 0;
    }
    return kt_node_make(parser, node);
}

struct kt_node *kt_node_cast(struct kt_printfmt_parser *parser, struct kt_node *value, struct kt_ctype type)
{
    /* A typedef that we do not know is taken to hold the value as it is. */
    if (type.kind == KT_CTYPE_OPAQUE)
        return value;
    return fold(parser, (struct kt_node){.kind = KT_NODE_CAST, .type = type, .a = value});
}

static struct kt_node *offset(struct kt_printfmt_parser *parser, struct kt_node *pointer,
                              struct kt_node *count, bool back)
{
    struct kt_ctype type = pointer->type;
    type.array_size = 0;
    uint64_t size = type.target_size || pointer->kind == KT_NODE_UNKNOWN
                        ? type.target_size
                        : kt_parser_struct_size(parser, type);
    if (!size)
        return kt_node_make(parser, (struct kt_node){.kind = KT_NODE_UNKNOWN, .type = type});
    uint64_t stride = back ? -size : size;
    return fold(
        parser,
        (struct kt_node){.kind = KT_NODE_OFFSET, .type = type, .a = pointer, .b = count, .number = stride});
}

struct kt_node *kt_node_binary(struct kt_printfmt_parser *parser, enum kt_operator operation,
                               struct kt_node *a, struct kt_node *b)
{
    bool a_points = a->type.kind == KT_CTYPE_POINTER, b_points = b->type.kind == KT_CTYPE_POINTER;
    if (a_points != b_points && (operation == KT_OP_ADD || (operation == KT_OP_SUBTRACT && a_points)))
        return offset(parser, a_points ? a : b, a_points ? b : a, operation == KT_OP_SUBTRACT);
    if (a_points && operation == KT_OP_SUBTRACT && a->type.target_size != 1)
        return kt_node_unknown(parser);
    bool shifts = operation == KT_OP_SHIFT_LEFT || operation == KT_OP_SHIFT_RIGHT;
    struct kt_node node = {.kind = KT_NODE_BINARY, .operation = operation, .a = a, .b = b};
    node.operand_type = shifts ? kt_ctype_promote(a->type) : kt_ctype_common(a->type, b->type);
    node.type =
        kt_is_comparison(operation) || operation >= KT_OP_AND ? kt_integer_ctype(4, true) : node.operand_type;
    return fold(parser, node);
}

struct kt_node *kt_node_choice(struct kt_printfmt_parser *parser, struct kt_node *condition,
                               struct kt_node *then, struct kt_node *otherwise)
{
    struct kt_ctype a = (then ? then : condition)->type, b = otherwise->type;
    /* A branch that we cannot tell says nothing about the type of the other. */
    struct kt_ctype type = a.kind == KT_CTYPE_POINTER || b.kind == KT_CTYPE_OPAQUE   ? a
                           : b.kind == KT_CTYPE_POINTER || a.kind == KT_CTYPE_OPAQUE ? b
                                                                                     : kt_ctype_common(a, b);
    type.array_size = 0;
    if (type.kind != KT_CTYPE_POINTER && type.kind != KT_CTYPE_OPAQUE)
        type = kt_ctype_promote(type);
    if (condition->kind == KT_NODE_NUMBER)
        return kt_node_cast(parser, !condition->number ? otherwise : then ? then : condition, type);
    return kt_node_make(
        parser,
        (struct kt_node){.kind = KT_NODE_CHOICE, .type = type, .a = condition, .b = then, .c = otherwise});
}

struct kt_node *kt_node_load(struct kt_printfmt_parser *parser, struct kt_node *pointer)
{
    if (pointer->type.kind != KT_CTYPE_POINTER || !pointer->type.target_size)
        return kt_node_unknown(parser);
    struct kt_ctype type = pointer->type.target_is_pointer
                               ? kt_pointer_ctype(opaque, parser->ftrace->long_size)
                               : kt_integer_ctype(pointer->type.target_size, pointer->type.target_signed);
    return kt_node_make(parser, (struct kt_node){.kind = KT_NODE_LOAD, .type = type, .a = pointer});
}

struct kt_node *kt_node_address(struct kt_printfmt_parser *parser, struct kt_node *value)
{
    if (value->kind == KT_NODE_LOAD)
        return value->a;
    if (value->kind == KT_NODE_BYTES)
        return value;
    if (value->kind != KT_NODE_FIELD)
        return kt_node_unknown(parser);
    struct kt_ctype type = kt_pointer_ctype(value->type, parser->ftrace->long_size);
    return kt_node_make(parser, (struct kt_node){.kind = KT_NODE_BYTES, .type = type, .field = value->field});
}

struct kt_node *kt_node_call(struct kt_printfmt_parser *parser, struct kt_span name,
                             struct kt_node *arguments)
{
    const struct kt_helper *helper = kt_helper_find(name);
    const char *parameter = helper->parameters;
    const struct kt_node *argument = arguments;
    for (; argument && *parameter && *parameter != 't'; parameter++)
        argument = argument->next;
    if (*parameter != 't' && (*parameter || argument))
        return kt_parser_fail(parser, "the wrong number of arguments");
    struct kt_ctype type =
        kt_ctype_parse(kt_span_of(helper->put ? "char *" : helper->result_type), parser->ftrace->long_size);
    return kt_node_make(
        parser, (struct kt_node){.kind = KT_NODE_CALL, .type = type, .helper = helper, .a = arguments});
}
