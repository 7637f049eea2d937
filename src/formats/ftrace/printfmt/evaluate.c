#include "formats/ftrace/printfmt/expression.h"
#include "formats/ftrace/printfmt/helpers.h"

/* Text can be printed into text, and so double at each statement. The kernel has a few KiB for an event. */
#define PIECES_LIMIT KT_MIB

static const struct kt_print_operand unknown = {.state = KT_OPERAND_UNKNOWN};

static struct kt_print_operand convert(struct kt_print_operand value, struct kt_ctype type)
{
    if (type.kind == KT_CTYPE_OPAQUE || value.state == KT_OPERAND_UNKNOWN)
        return value;
    if (type.kind == KT_CTYPE_BOOL)
        return kt_number(value.bits != 0);
    if (value.state != KT_OPERAND_NUMBER)
        return type.kind == KT_CTYPE_POINTER ? value : unknown;
    return kt_number(kt_narrow(value.bits, type.size, type.is_signed));
}

static struct kt_print_operand evaluate_binary(struct kt_evaluation *evaluation, const struct kt_node *node)
{
    struct kt_print_operand a = kt_evaluate(evaluation, node->a);
    bool logical = node->operation >= KT_OP_AND;
    if (logical && a.state != KT_OPERAND_UNKNOWN && !!a.bits == (node->operation == KT_OP_OR))
        return kt_number(!!a.bits);
    struct kt_print_operand b = kt_evaluate(evaluation, node->b);
    if (a.state == KT_OPERAND_UNKNOWN || b.state == KT_OPERAND_UNKNOWN)
        return unknown;
    /* We do not know where in the kernel a record lay, only that its address was not null. */
    bool against_null =
        (node->operation == KT_OP_EQUAL || node->operation == KT_OP_UNEQUAL) && !(a.bits && b.bits);
    if ((a.state != KT_OPERAND_NUMBER || b.state != KT_OPERAND_NUMBER) && !logical && !against_null)
        return unknown;
    struct kt_ctype type = node->operand_type;
    bool shifts = node->operation == KT_OP_SHIFT_LEFT || node->operation == KT_OP_SHIFT_RIGHT;
    uint64_t result;
    if (!kt_operator_apply(node->operation, kt_narrow(a.bits, type.size, type.is_signed),
                           shifts ? b.bits : kt_narrow(b.bits, type.size, type.is_signed), type.is_signed,
                           &result))
        return unknown;
    return convert(kt_number(result), node->type);
}

static struct kt_print_operand evaluate_offset(struct kt_evaluation *evaluation, const struct kt_node *node)
{
    struct kt_print_operand pointer = kt_evaluate(evaluation, node->a),
                            count = kt_evaluate(evaluation, node->b);
    uint64_t distance = count.bits * node->number;
    if (count.state != KT_OPERAND_NUMBER)
        return unknown;
    if (pointer.state == KT_OPERAND_NUMBER)
        return convert(kt_number(pointer.bits + distance), node->type);
    if (pointer.state != KT_OPERAND_MEMORY || distance > pointer.memory.size)
        return unknown;
    return kt_memory(kt_span_from(pointer.memory, (size_t)distance));
}

static struct kt_print_operand evaluate_load(struct kt_evaluation *evaluation, const struct kt_node *node)
{
    struct kt_print_operand pointer = kt_evaluate(evaluation, node->a);
    if (pointer.state != KT_OPERAND_MEMORY || !node->type.size || pointer.memory.size < node->type.size)
        return unknown;
    return convert(kt_number(kt_load(pointer.memory.data, node->type.size, evaluation->ftrace->big_endian)),
                   node->type);
}

static struct kt_print_operand evaluate_choice(struct kt_evaluation *evaluation, const struct kt_node *node)
{
    struct kt_print_operand condition = kt_evaluate(evaluation, node->a);
    if (condition.state == KT_OPERAND_UNKNOWN) {
        /* Either branch may have assigned to any variable. */
        for (size_t i = 0; i < node->number; i++)
            evaluation->locals[i] = unknown;
        return unknown;
    }
    const struct kt_node *chosen = condition.bits ? node->b : node->c;
    return convert(chosen ? kt_evaluate(evaluation, chosen) : condition, node->type);
}

static struct kt_print_operand evaluate_pick(struct kt_evaluation *evaluation, const struct kt_node *node)
{
    struct kt_print_operand index = kt_evaluate(evaluation, node->b);
    const struct kt_node *item = node->a->a;
    for (uint64_t left = index.bits; item && left; left--)
        item = item->next;
    return item && index.state == KT_OPERAND_NUMBER ? convert(kt_evaluate(evaluation, item), node->type)
                                                    : unknown;
}

static bool has_room(const struct kt_evaluation *evaluation)
{
    return evaluation->kept_size + evaluation->event->scratch->piece.size <= PIECES_LIMIT;
}

/* Moves what was written since `start` to where it will stay put until the event's text is done. */
static struct kt_print_operand keep_piece(struct kt_evaluation *evaluation, size_t start, bool wanted)
{
    struct kt_scratch *scratch = evaluation->event->scratch;
    evaluation->kept_pieces = true;
    struct kt_span text = kt_buffer_since(&scratch->piece, start);
    wanted &= has_room(evaluation);
    evaluation->kept_size += text.size;
    text.data = wanted ? kt_arena_text(&scratch->pieces, text) : NULL;
    scratch->piece.failed |= wanted && !text.data;
    scratch->piece.size = start;
    return kt_memory(text);
}

static struct kt_print_operand evaluate_call(struct kt_evaluation *evaluation, const struct kt_node *node)
{
    /* Clearing the arguments that a helper does not have would cost more than most helpers. */
    struct kt_helper_call call;
    call.evaluation = evaluation;
    call.ftrace = evaluation->ftrace;
    const struct kt_node *argument = node->a;
    for (size_t i = 0; node->helper->parameters[i]; i++, argument = argument->next) {
        char parameter = node->helper->parameters[i];
        if (parameter == 't')
            break;
        call.arguments[i] = kt_evaluate(evaluation, argument);
        enum kt_operand_state state = call.arguments[i].state;
        if (parameter != 'a' && state != (parameter == 'n' ? KT_OPERAND_NUMBER : KT_OPERAND_MEMORY))
            return unknown;
    }
    call.table = argument;
    if (node->helper->compute)
        return convert(node->helper->compute(&call), node->type);
    struct kt_scratch *scratch = evaluation->event->scratch;
    size_t start = scratch->piece.size;
    return keep_piece(evaluation, start, has_room(evaluation) && node->helper->put(&call, &scratch->piece));
}

static struct kt_print_operand run_statements(struct kt_evaluation *evaluation,
                                              const struct kt_node *statement)
{
    struct kt_print_operand value = unknown;
    for (; statement && !evaluation->breaking; statement = statement->next)
        value = kt_evaluate(evaluation, statement);
    return value;
}

static struct kt_print_operand evaluate_block(struct kt_evaluation *evaluation, const struct kt_node *node)
{
    struct kt_scratch *scratch = evaluation->event->scratch;
    size_t start = scratch->piece.size;
    struct kt_print_operand value = run_statements(evaluation, node->a);
    /* Only the block that took the position turns it into text. */
    if (value.state != KT_OPERAND_SEQUENCE || value.bits <= start || value.bits > scratch->piece.size + 1 ||
        !node->number)
        return value;
    return keep_piece(evaluation, (size_t)value.bits - 1, true);
}

static void run_switch(struct kt_evaluation *evaluation, const struct kt_node *node)
{
    struct kt_print_operand value = kt_evaluate(evaluation, node->a);
    const struct kt_node *entry = NULL;
    if (value.state != KT_OPERAND_NUMBER)
        return;
    for (const struct kt_node *label = node->b->a; label; label = label->next) {
        if (label->kind != KT_NODE_CASE)
            continue;
        struct kt_print_operand wanted =
            label->a ? convert(kt_evaluate(evaluation, label->a), node->operand_type) : value;
        /* A case that we cannot tell might be the one, so the default is not sure either. */
        if (wanted.state != KT_OPERAND_NUMBER)
            return;
        if (wanted.bits == value.bits)
            entry = label;
        if (entry == label && label->a)
            break;
    }
    run_statements(evaluation, entry);
    evaluation->breaking = false;
}

static void run_print(struct kt_evaluation *evaluation, const struct kt_step *step)
{
    struct kt_buffer *out = &evaluation->event->scratch->piece;
    for (; has_room(evaluation); step++) {
        kt_put_span(out, step->literal);
        if (!step->value)
            break;
        kt_step_put(evaluation, step, out);
    }
}

struct kt_print_operand kt_evaluate(struct kt_evaluation *evaluation, const struct kt_node *node)
{
    switch (node->kind) {
    case KT_NODE_NUMBER:
        return kt_number(node->number);
    case KT_NODE_STRING:
        return kt_memory((struct kt_span){node->string.data, node->string.size + 1});
    case KT_NODE_FIELD:
        return kt_number(kt_field_load(node->field, evaluation->event->payload.data));
    case KT_NODE_BYTES:
        return kt_memory(kt_field_bytes(node->field, evaluation->event->payload));
    case KT_NODE_LOAD:
        return evaluate_load(evaluation, node);
    case KT_NODE_CAST:
        return convert(kt_evaluate(evaluation, node->a), node->type);
    case KT_NODE_BINARY:
        return evaluate_binary(evaluation, node);
    case KT_NODE_OFFSET:
        return evaluate_offset(evaluation, node);
    case KT_NODE_CHOICE:
        return evaluate_choice(evaluation, node);
    case KT_NODE_PICK:
        return evaluate_pick(evaluation, node);
    case KT_NODE_CALL:
        return evaluate_call(evaluation, node);
    case KT_NODE_LOCAL:
        return evaluation->locals[node->number];
    case KT_NODE_ASSIGN:
        return evaluation->locals[node->number] = convert(kt_evaluate(evaluation, node->a), node->type);
    case KT_NODE_BLOCK:
        return evaluate_block(evaluation, node);
    case KT_NODE_SEQUENCE:
        /* One more than the position, so that it is never null. */
        return (struct kt_print_operand){.state = KT_OPERAND_SEQUENCE,
                                         .bits = evaluation->event->scratch->piece.size + 1};
    case KT_NODE_SWITCH:
        run_switch(evaluation, node);
        break;
    case KT_NODE_BREAK:
        evaluation->breaking = true;
        break;
    case KT_NODE_PRINT:
        run_print(evaluation, node->steps);
        break;
    case KT_NODE_UNKNOWN:
    case KT_NODE_LIST:
    case KT_NODE_CASE:
        break;
    }
    return unknown;
}

void kt_step_put(struct kt_evaluation *evaluation, const struct kt_step *step, struct kt_buffer *out)
{
    struct kt_print_conversion conversion = step->conversion;
    struct kt_print_operand width = step->width ? kt_evaluate(evaluation, step->width) : kt_number(0);
    struct kt_print_operand precision =
        step->precision ? kt_evaluate(evaluation, step->precision) : kt_number(0);
    struct kt_print_operand value = kt_evaluate(evaluation, step->value);
    if (width.state != KT_OPERAND_NUMBER || precision.state != KT_OPERAND_NUMBER) {
        kt_put_text(out, KT_UNKNOWN_TEXT);
        return;
    }
    if (step->width)
        kt_conversion_set_width(&conversion, (int32_t)width.bits);
    if (step->precision)
        conversion.precision = KT_MAX((int32_t)precision.bits, 0);
    kt_conversion_put(evaluation->ftrace, &conversion, value, out);
}
