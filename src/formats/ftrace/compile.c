#include "base/digits.h"
#include "formats/ftrace/own_events.h"
#include "formats/ftrace/parser.h"
#include "formats/ftrace/program.h"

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

static enum kt_opcode integer_opcode(const struct kt_conversion *conversion, const kt_field *field)
{
    bool native = field->big_endian == KT_HOST_BIG_ENDIAN && field->size == conversion->size;
    if (conversion->letter == 'x' || conversion->letter == 'p')
        return native && field->size == 8 ? KT_DO_HEX64 : KT_DO_HEX;
    if (!native || field->size < 4 || kt_conversion_plain_digits(conversion) > 1)
        return KT_DO_DECIMAL;
    if (kt_conversion_is_signed(conversion))
        return field->size == 4 ? KT_DO_S32 : KT_DO_S64;
    return field->size == 4 ? KT_DO_U32 : KT_DO_U64;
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

static enum kt_opcode choose_opcode(const struct kt_step *step, kt_field *field)
{
    const struct kt_conversion *conversion = &step->conversion;
    const struct kt_node *source = without_casts(step->value, conversion->size);
    bool is_fixed = !step->width && !step->precision;
    if (is_fixed && kt_conversion_plain_digits(conversion)) {
        if (source->kind == KT_NODE_FIELD)
            *field = *source->field;
        if (source->kind == KT_NODE_FIELD || is_plain_item(source, conversion->size, field))
            return integer_opcode(conversion, field);
    }
    if (is_fixed && source->kind == KT_NODE_BYTES && conversion->letter == 's' && conversion->width < 0 &&
        conversion->precision < 0) {
        *field = *source->field;
        return field->placement == KT_AT_OFFSET && field->size == 16 ? KT_DO_NAME : KT_DO_STRING;
    }
    if (!step->sole_field)
        return KT_DO_EVALUATE;
    *field = *step->sole_field;
    return KT_DO_RECALL;
}

static bool is_same_for_all(const struct kt_step *step)
{
    return step->value->kind == KT_NODE_UNKNOWN && !step->width && !step->precision;
}

static bool assemble(struct kt_parser *parser, const struct kt_step *steps, struct kt_code *code)
{
    size_t count = 1;
    while (steps[count - 1].value)
        count++;
    struct kt_instruction *instruction = KT_NEW(parser->arena, struct kt_instruction, count);
    struct kt_buffer literal = {0};
    bool ok = instruction;
    code->steps = steps;
    code->instructions = instruction;
    for (const struct kt_step *step = steps; ok && step < steps + count; step++) {
        kt_put_span(&literal, step->literal);
        if (step->value && is_same_for_all(step)) {
            kt_conversion_put(parser->ftrace, &step->conversion, (struct kt_operand){0}, &literal);
            continue;
        }
        instruction->literal = kt_arena_copy(parser->arena, literal.data, literal.size);
        instruction->literal_size = (uint32_t)literal.size;
        instruction->step = step;
        if (step->value)
            instruction->opcode = choose_opcode(step, &instruction->field);
        instruction->digits = (uint8_t)kt_conversion_plain_digits(&step->conversion);
        if (instruction->opcode < KT_DO_STRING)
            code->least_size = KT_MAX(code->least_size, instruction->field.offset + instruction->field.size);
        ok = instruction++->literal && !literal.failed;
        code->room += literal.size + KT_NUMBER_MAX;
        literal.size = 0;
    }
    kt_buffer_free(&literal);
    return ok;
}

/* Ftrace's own events are printed by code, not by their print formats. Ours stand in for that code. */
static const struct kt_step *parse_replacement(const kt_type *type, struct kt_parser *parser)
{
    const struct kt_step *steps = NULL;
    struct kt_buffer text = {0};
    for (unsigned attempt = 0; !steps && !parser->no_memory && kt_put_own_format(type, attempt, &text);
         attempt++) {
        /* Names and tokens point into the text only while it is parsed. */
        steps = kt_parse_print_format(type, kt_buffer_since(&text, 0), parser);
        parser->no_memory |= text.failed;
        text.size = 0;
    }
    kt_buffer_free(&text);
    return steps;
}

static const struct kt_program *compile(const kt_type *type, struct kt_parser *parser)
{
    struct kt_ftrace_type *details = type->format_data;
    struct kt_arena *arena = &type->source->arena;
    struct kt_program *program = KT_NEW(arena, struct kt_program, 1);
    if (!program)
        return NULL;
    program->declared = kt_parse_print_format(type, details->print_format, parser);
    const char *problem =
        kt_arena_text(arena, kt_span_of(details->print_format.size ? parser->problem : "there is none"));
    const struct kt_step *steps = parse_replacement(type, parser);
    program->drops_final_newline = type->self_named;
    steps = steps ? steps : program->declared;
    details->problem = steps ? NULL : problem;
    return problem && !parser->no_memory && (!steps || assemble(parser, steps, &program->text)) ? program
                                                                                                : NULL;
}

const struct kt_program *kt_program_compile(const kt_type *type)
{
    struct kt_ftrace_type *details = type->format_data;
    struct kt_parser *parser = kt_type_load(type) ? malloc(sizeof(*parser)) : NULL;
    if (!parser)
        return NULL;
    pthread_mutex_lock(&type->source->lock);
    if (!atomic_load(&details->program))
        atomic_store(&details->program, compile(type, parser));
    pthread_mutex_unlock(&type->source->lock);
    free(parser);
    return atomic_load(&details->program);
}

struct kt_span kt_program_print_format(const kt_type *type, const char **problem)
{
    const struct kt_ftrace_type *details = type->format_data;
    *problem = kt_program_of(type) ? details->problem : "out of memory";
    return details->print_format;
}
