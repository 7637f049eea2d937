#include "base/digits.h"
#include "formats/ftrace/own_events.h"
#include "formats/ftrace/parser.h"
#include "formats/ftrace/program.h"

const kt_field *kt_node_plain_field(const struct kt_node *node, unsigned size)
{
    while (node->kind == KT_NODE_CAST && node->type.kind != KT_CTYPE_BOOL && node->type.size >= size)
        node = node->a;
    return node->kind == KT_NODE_FIELD || node->kind == KT_NODE_BYTES ? node->field : NULL;
}

/* How many digits a number is padded to with zeros, or 0 if the conversion asks for more than that. */
static unsigned padded_digits(const struct kt_conversion *conversion)
{
    if (conversion->plus || conversion->space || conversion->alternate || conversion->precision >= 0)
        return 0;
    if (conversion->width < 0)
        return conversion->letter == 'p' ? 2U * conversion->size : 1;
    bool fits = conversion->width <= (conversion->letter == 'x' ? 16 : 8);
    return conversion->zero && !conversion->left && fits ? (unsigned)KT_MAX(conversion->width, 1) : 0;
}

static enum kt_opcode integer_opcode(const struct kt_conversion *conversion, const kt_field *field,
                                     unsigned digits)
{
    bool native = field->big_endian == KT_HOST_BIG_ENDIAN && field->size == conversion->size;
    if (conversion->letter == 'x' || conversion->letter == 'p')
        return native && field->size == 8 ? KT_DO_HEX64 : KT_DO_HEX;
    if (!native || field->size < 4 || digits > 1)
        return KT_DO_DECIMAL;
    if (kt_conversion_is_signed(conversion))
        return field->size == 4 ? KT_DO_S32 : KT_DO_S64;
    return field->size == 4 ? KT_DO_U32 : KT_DO_U64;
}

static void choose_opcode(struct kt_instruction *instruction, const struct kt_step *step)
{
    const struct kt_conversion *conversion = &step->conversion;
    const kt_field *field =
        step->width || step->precision ? NULL : kt_node_plain_field(step->value, conversion->size);
    const struct kt_node *source = step->value;
    while (source->kind == KT_NODE_CAST)
        source = source->a;
    unsigned digits = padded_digits(conversion);
    bool is_number = strchr("diux", conversion->letter) || kt_conversion_is_address(conversion);
    if (field && source->kind == KT_NODE_FIELD && is_number && digits) {
        instruction->opcode = integer_opcode(conversion, field, digits);
        instruction->digits = (uint8_t)digits;
    } else if (field && source->kind == KT_NODE_BYTES && conversion->letter == 's' && conversion->width < 0 &&
               conversion->precision < 0) {
        instruction->opcode =
            field->placement == KT_AT_OFFSET && field->size == 16 ? KT_DO_NAME : KT_DO_STRING;
    } else {
        field = step->sole_field;
        instruction->opcode = field ? KT_DO_RECALL : KT_DO_EVALUATE;
    }
    instruction->field = field;
    instruction->offset = field ? (uint16_t)field->offset : 0;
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
            choose_opcode(instruction, step);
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
