#include "formats/ftrace/own_events.h"
#include "formats/ftrace/printfmt/parser.h"
#include "formats/ftrace/printfmt/program.h"

/* A longer one takes the slower way. */
#define USUAL_STRING_SIZE 128

static const struct kt_node *without_casts(const struct kt_node *node, unsigned size)
{
    while (node->kind == KT_NODE_CAST && node->type.kind != KT_CTYPE_BOOL && node->type.size >= size)
        node = node->a;
    return node;
}

const kt_field *kt_node_plain_field(const struct kt_node *node)
{
    node = without_casts(node, 1);
    return node->kind == KT_NODE_FIELD ? node->field : NULL;
}

/* Whether the node is REC->array[constant], but for casts that keep its low `size` bytes. */
static bool is_plain_item(const struct kt_node *node, unsigned size, kt_field *item)
{
    node = without_casts(node, size);
    if (node->kind != KT_NODE_LOAD)
        return false;
    const struct kt_node *array = node->a;
    uint64_t start = 0;
    if (array->kind == KT_NODE_OFFSET && array->b->kind == KT_NODE_NUMBER) {
        start = array->b->number * array->number;
        array = array->a;
    }
    if (array->kind != KT_NODE_BYTES || array->field->placement != KT_AT_OFFSET ||
        start >= array->field->size || start + node->type.size > array->field->size)
        return false;
    *item = *array->field;
    item->offset += (uint32_t)start;
    item->size = node->type.size;
    item->is_signed = node->type.is_signed;
    return true;
}

/* The field or array item that the node is, but for casts that keep its low `size` bytes; else NULL. */
static const kt_field *plain_integer(struct kt_printfmt_parser *parser, const struct kt_node *node,
                                     unsigned size)
{
    kt_field item;
    node = without_casts(node, size);
    if (node->kind == KT_NODE_FIELD)
        return node->field;
    kt_field *kept = is_plain_item(node, size, &item) ? KT_NEW(parser->arena, kt_field, 1) : NULL;
    return kept ? memcpy(kept, &item, sizeof(item)) : NULL;
}

static struct kt_print_op choose_print_op(struct kt_printfmt_parser *parser, const struct kt_step *step)
{
    const struct kt_print_conversion *conversion = &step->conversion;
    const struct kt_node *source = without_casts(step->value, conversion->size);
    bool is_fixed = !step->width && !step->precision;
    struct kt_print_op op = {.size = conversion->size,
                             .is_signed = kt_conversion_is_signed(conversion),
                             .width = (uint8_t)kt_conversion_plain_digits(conversion),
                             .put = kt_program_put_step,
                             .detail = step};
    if (is_fixed && op.width && (op.field = plain_integer(parser, source, conversion->size))) {
        op.kind = kt_conversion_is_hex(conversion) ? KT_PRINT_HEX : KT_PRINT_DECIMAL;
    } else if (is_fixed && source->kind == KT_NODE_BYTES && conversion->letter == 's' &&
               conversion->width < 0 && conversion->precision < 0) {
        op.kind = KT_PRINT_STRING;
        op.field = source->field;
        op.width = USUAL_STRING_SIZE;
    } else {
        op.field = step->sole_field;
        op.kind = op.field ? KT_PRINT_MEMOISED : KT_PRINT_CALL;
    }
    return op;
}

static bool is_same_for_all(const struct kt_step *step)
{
    return step->value->kind == KT_NODE_UNKNOWN && !step->width && !step->precision;
}

static bool assemble(struct kt_printfmt_parser *parser, const struct kt_step *step,
                     struct kt_print_program *print_program)
{
    struct kt_print_program_draft draft = {0};
    for (; kt_put_span(&draft.literal, step->literal), step->value; step++) {
        if (is_same_for_all(step))
            kt_conversion_put(parser->ftrace, &step->conversion, (struct kt_print_operand){0},
                              &draft.literal);
        else
            kt_print_program_add(&draft, choose_print_op(parser, step));
    }
    return kt_print_program_finish(&draft, parser->arena, print_program);
}

/* Ftrace's own events are printed by code, not by their print formats. Ours stand in for that code. */
static const struct kt_step *parse_replacement(const kt_type *type, struct kt_printfmt_parser *parser)
{
    const struct kt_step *steps = NULL;
    struct kt_buffer text = {0};
    for (unsigned attempt = 0;
         !steps && !parser->no_memory && kt_put_own_format(type, attempt, parser->constants, &text);
         attempt++) {
        /* Names and tokens point into the text only while it is parsed. */
        steps = kt_parse_print_format(type, kt_buffer_since(&text, 0), parser->constants, parser);
        parser->no_memory |= text.failed;
        text.size = 0;
    }
    kt_buffer_free(&text);
    return steps;
}

static const struct kt_program *compile(const kt_type *type, struct kt_buffer *constants,
                                        struct kt_printfmt_parser *parser)
{
    struct kt_ftrace_type *details = type->format_data;
    struct kt_arena *arena = &type->source->arena;
    struct kt_program *program = KT_NEW(arena, struct kt_program, 1);
    if (!program)
        return NULL;
    program->declared = kt_parse_print_format(type, details->print_format, constants, parser);
    const char *problem =
        kt_arena_text(arena, kt_span_of(details->print_format.size ? parser->problem : "there is none"));
    const struct kt_step *steps = parse_replacement(type, parser);
    program->drops_final_newline = type->self_named;
    steps = steps ? steps : program->declared;
    details->problem = steps ? NULL : problem;
    program->constants =
        (struct kt_span){kt_arena_text(arena, kt_buffer_since(constants, 0)), constants->size};
    parser->no_memory |= constants->failed || !program->constants.data;
    return problem && !parser->no_memory && (!steps || assemble(parser, steps, &program->text)) ? program
                                                                                                : NULL;
}

const struct kt_program *kt_program_compile(const kt_type *type)
{
    struct kt_ftrace_type *details = type->format_data;
    struct kt_printfmt_parser *parser = kt_type_load(type) ? malloc(sizeof(*parser)) : NULL;
    struct kt_buffer constants = {0};
    pthread_mutex_lock(&type->source->lock);
    if (parser && !atomic_load(&details->program))
        atomic_store(&details->program, compile(type, &constants, parser));
    pthread_mutex_unlock(&type->source->lock);
    kt_buffer_free(&constants);
    free(parser);
    const struct kt_program *program = atomic_load(&details->program);
    if (!program)
        type->source->notices->lacked_memory = true;
    return program;
}

struct kt_span kt_program_print_format(const kt_type *type, const char **problem)
{
    const struct kt_ftrace_type *details = type->format_data;
    *problem = kt_program_of(type) ? details->problem : "out of memory";
    return details->print_format;
}
