#include "symbols/unwind.h"

#include "symbols/state.h"

#include <dwarf.h>

#define SAVED_LIMIT 20
#define EXPRESSION_DEPTH 16

/*
 * How to step out of the function at one address, for the usual case: the canonical frame address (CFA) is a
 * register plus a number, and registers are saved at offsets from it.
 */
struct rule {
    enum { NO_RULE, PLAIN_RULE, NEEDS_EXPRESSIONS } kind : 8;
    uint8_t cfa_register, return_register, saved_count;
    int32_t cfa_offset;
    bool is_outermost;
    struct {
        uint8_t number;
        int16_t offset;
    } saved[SAVED_LIMIT];
};
_Static_assert(sizeof(struct rule) <= KT_MEMO_TEXT_SIZE, "a rule is remembered as a memo's text");

/* The registers as they were in one function. */
struct frame {
    uint64_t registers[KT_UNWIND_REGISTERS];
    uint32_t known;
    uint64_t pc;
    bool is_exact; /* `pc` is not a return address */
};

static bool read_register(const struct frame *frame, uint64_t number, uint64_t *value)
{
    bool is_known = number < KT_UNWIND_REGISTERS && frame->known >> number & 1;
    *value = is_known ? frame->registers[number] : 0;
    return is_known;
}

static void set_register(struct frame *frame, unsigned number, uint64_t value, bool is_known)
{
    frame->registers[number] = value;
    frame->known = (frame->known & ~(1U << number)) | (uint32_t)is_known << number;
}

static bool read_word(const struct kt_thread_state *state, uint64_t address, uint64_t *value)
{
    uint64_t at = address - state->registers[state->stack_pointer];
    if (at > state->stack.size || state->stack.size - at < state->word_size)
        return false;
    *value = kt_load(state->stack.data + at, state->word_size, state->big_endian);
    return true;
}

static bool apply_operator(uint8_t atom, uint64_t *left, uint64_t right)
{
    switch (atom) {
    case DW_OP_plus:
        return *left += right, true;
    case DW_OP_minus:
        return *left -= right, true;
    case DW_OP_and:
        return *left &= right, true;
    case DW_OP_mul:
        return *left *= right, true;
    case DW_OP_shl:
        return *left <<= right & 63, true;
    case DW_OP_ge:
        return *left = (int64_t)*left >= (int64_t)right, true;
    default:
        return false;
    }
}

/* Knows what compilers write for PLTs, realigned stacks and signal frames. Gives the location's contents. */
static bool evaluate(const struct kt_thread_state *state, const struct frame *frame, const Dwarf_Op *ops,
                     size_t count, const uint64_t *cfa, uint64_t *result)
{
    uint64_t stack[EXPRESSION_DEPTH];
    size_t depth = 0;
    bool is_value = !cfa, is_sound = true;
    for (const Dwarf_Op *op = ops; is_sound && op < ops + count && depth < EXPRESSION_DEPTH; op++) {
        uint8_t atom = op->atom;
        if (atom >= DW_OP_lit0 && atom <= DW_OP_lit31) {
            stack[depth++] = atom - DW_OP_lit0;
        } else if (atom >= DW_OP_const1u && atom <= DW_OP_consts) {
            stack[depth++] = op->number;
        } else if (atom >= DW_OP_breg0 && atom <= DW_OP_breg31) {
            is_sound = read_register(frame, atom - DW_OP_breg0, &stack[depth]);
            stack[depth++] += op->number;
        } else if (atom == DW_OP_bregx || atom == DW_OP_regx) {
            is_sound = read_register(frame, op->number, &stack[depth]);
            stack[depth++] += atom == DW_OP_bregx ? op->number2 : 0;
            is_value |= atom == DW_OP_regx;
        } else if (atom == DW_OP_call_frame_cfa && cfa) {
            stack[depth++] = *cfa;
        } else if (atom == DW_OP_stack_value) {
            is_value = true;
        } else if (atom == DW_OP_plus_uconst && depth) {
            stack[depth - 1] += op->number;
        } else if (atom == DW_OP_deref && depth) {
            is_sound = read_word(state, stack[depth - 1], &stack[depth - 1]);
        } else if ((is_sound = depth >= 2)) {
            depth--;
            is_sound = apply_operator(atom, &stack[depth - 1], stack[depth]);
        }
    }
    if (!is_sound || !depth || depth == EXPRESSION_DEPTH)
        return false;
    *result = stack[depth - 1];
    return is_value || read_word(state, *result, result);
}

/* From .eh_frame, or either file's .debug_frame. Hold the lock. The caller frees it. */
static Dwarf_Frame *find_description(const struct kt_binary *binary, uint64_t address)
{
    const struct kt_libdw *dw = &binary->all->dw;
    Dwarf_Frame *description;
    Dwarf_Addr bias;
    for (int attempt = 0; attempt < 3; attempt++) {
        const struct kt_elf_module *file = attempt < 2 ? &binary->main : &binary->debug;
        if (attempt && !file->has_debug_frame)
            continue;
        Dwarf_CFI *table =
            (attempt ? dw->dwfl_module_dwarf_cfi : dw->dwfl_module_eh_cfi)(file->module, &bias);
        if (table && dw->dwarf_cfi_addrframe(table, address, &description) == 0)
            return description;
    }
    return NULL;
}

static struct rule make_rule(const struct kt_libdw *dw, Dwarf_Frame *description, unsigned stack_pointer)
{
    struct rule rule = {.kind = PLAIN_RULE};
    Dwarf_Op room[3], *ops;
    size_t count;
    bool is_signal = false;
    int column = dw->dwarf_frame_info(description, NULL, NULL, &is_signal);
    if (column < 0 || column >= KT_UNWIND_REGISTERS || dw->dwarf_frame_cfa(description, &ops, &count) != 0)
        return (struct rule){.kind = NO_RULE};
    if (is_signal || count != 1 || ops->atom != DW_OP_bregx || ops->number >= KT_UNWIND_REGISTERS ||
        (int64_t)ops->number2 != (int32_t)ops->number2)
        return (struct rule){.kind = NEEDS_EXPRESSIONS};
    rule.return_register = (uint8_t)column;
    rule.cfa_register = (uint8_t)ops->number;
    rule.cfa_offset = (int32_t)ops->number2;
    for (unsigned number = 0; number < KT_UNWIND_REGISTERS; number++) {
        if (number == stack_pointer ||
            dw->dwarf_frame_register(description, (int)number, room, &ops, &count) != 0)
            continue;
        /* No operations but a pointer to them is libdw's way to say "undefined". */
        rule.is_outermost |= number == rule.return_register && !count && ops;
        if (!count)
            continue;
        int64_t offset = count == 2 ? (int64_t)ops[1].number : 0;
        if (count > 2 || ops[0].atom != DW_OP_call_frame_cfa ||
            (count == 2 && ops[1].atom != DW_OP_plus_uconst) || offset != (int16_t)offset ||
            rule.saved_count == SAVED_LIMIT)
            return (struct rule){.kind = NEEDS_EXPRESSIONS};
        rule.saved[rule.saved_count].number = (uint8_t)number;
        rule.saved[rule.saved_count++].offset = (int16_t)offset;
    }
    return rule;
}

static struct rule find_rule(struct kt_binary *binary, uint64_t address, unsigned stack_pointer,
                             struct kt_scratch *scratch)
{
    struct rule rule = {.kind = NO_RULE};
    struct kt_memo *memo = kt_memo_for(scratch, binary, address);
    if (kt_memo_holds(memo, binary, address) || kt_memo_restore(memo, binary, address)) {
        memcpy(&rule, memo->text, sizeof(rule));
        return rule;
    }
    pthread_mutex_lock(&binary->all->lock);
    Dwarf_Frame *description = find_description(binary, address);
    if (description)
        rule = make_rule(&binary->all->dw, description, stack_pointer);
    free(description);
    pthread_mutex_unlock(&binary->all->lock);
    kt_memo_keep(memo, binary, address, (struct kt_span){(const char *)&rule, sizeof(rule)});
    return rule;
}

static bool step_by_rule(const struct kt_thread_state *state, const struct rule *rule, struct frame *frame)
{
    uint64_t cfa, value = 0;
    if (rule->is_outermost || !read_register(frame, rule->cfa_register, &cfa))
        return false;
    cfa += (uint64_t)(int64_t)rule->cfa_offset;
    for (size_t i = 0; i < rule->saved_count; i++) {
        uint64_t address = cfa + (uint64_t)(int64_t)rule->saved[i].offset;
        /* In an epilogue the rule may still name a slot that has been popped, so the register has its value.
         */
        if (address < state->registers[state->stack_pointer] && frame->is_exact)
            continue;
        bool is_known = read_word(state, address, &value);
        set_register(frame, rule->saved[i].number, value, is_known);
    }
    set_register(frame, state->stack_pointer, cfa, true);
    frame->is_exact = false;
    return read_register(frame, rule->return_register, &frame->pc);
}

static bool evaluate_all(const struct kt_libdw *dw, Dwarf_Frame *description,
                         const struct kt_thread_state *state, struct frame *frame)
{
    const struct frame callee = *frame;
    Dwarf_Op room[3], *ops;
    size_t count;
    uint64_t cfa, value = 0;
    int column = dw->dwarf_frame_info(description, NULL, NULL, &frame->is_exact);
    if (dw->dwarf_frame_cfa(description, &ops, &count) != 0 ||
        !evaluate(state, &callee, ops, count, NULL, &cfa))
        return false;
    set_register(frame, state->stack_pointer, cfa, true);
    for (unsigned number = 0; number < KT_UNWIND_REGISTERS; number++) {
        if (dw->dwarf_frame_register(description, (int)number, room, &ops, &count) != 0 ||
            (!count && (!ops || number != (unsigned)column)))
            continue;
        bool is_known = evaluate(state, &callee, ops, count, &cfa, &value);
        set_register(frame, number, value, is_known);
    }
    return read_register(frame, (uint64_t)column, &frame->pc);
}

static bool step_by_expressions(struct kt_binary *binary, uint64_t address,
                                const struct kt_thread_state *state, struct frame *frame)
{
    pthread_mutex_lock(&binary->all->lock);
    Dwarf_Frame *description = find_description(binary, address);
    bool has_caller = description && evaluate_all(&binary->all->dw, description, state, frame);
    free(description);
    pthread_mutex_unlock(&binary->all->lock);
    return has_caller;
}

static bool step_by_frame_pointer(const struct kt_thread_state *state, struct frame *frame)
{
    uint64_t base, callers_base;
    if (!state->frame_pointer || !read_register(frame, state->frame_pointer, &base) ||
        !read_word(state, base, &callers_base) || !read_word(state, base + state->word_size, &frame->pc))
        return false;
    frame->known = 0;
    frame->is_exact = false;
    set_register(frame, state->frame_pointer, callers_base, true);
    set_register(frame, state->stack_pointer, base + 2 * (uint64_t)state->word_size, true);
    return true;
}

static bool step(const struct kt_mapping *mapping, const struct kt_thread_state *state,
                 struct kt_scratch *scratch, struct frame *frame)
{
    struct kt_binary *binary = mapping->binary;
    uint64_t address;
    bool is_known =
        kt_mapping_translate(mapping, frame->pc - !frame->is_exact, &address) && binary->main.module;
    /* Code with no file keeps a frame pointer. In a missing library that would only be a guess. */
    if (!is_known)
        return (binary->jit_process || strcmp(binary->path, "[vdso]") == 0) &&
               step_by_frame_pointer(state, frame);
    struct rule rule = find_rule(binary, address, state->stack_pointer, scratch);
    return rule.kind == PLAIN_RULE
               ? step_by_rule(state, &rule, frame)
               : rule.kind == NEEDS_EXPRESSIONS && step_by_expressions(binary, address, state, frame);
}

size_t kt_unwind(const struct kt_mappings *mappings, int32_t process, int64_t time,
                 const struct kt_thread_state *state, struct kt_scratch *scratch, uint64_t *frames,
                 size_t limit)
{
    struct frame frame = {.known = state->known, .pc = state->pc, .is_exact = true};
    size_t count = 0;
    memcpy(frame.registers, state->registers, sizeof(frame.registers));
    while (count < limit) {
        const struct kt_mapping *mapping =
            kt_mappings_find(mappings, process, time, frame.pc - !frame.is_exact);
        uint64_t before = frame.registers[state->stack_pointer];
        bool was_exact = frame.is_exact;
        if (mapping || !count)
            frames[count++] = frame.pc;
        if (!mapping || !step(mapping, state, scratch, &frame))
            break;
        frame.pc &= state->address_mask;
        /* Only a function that has called nothing can have no frame. */
        if (frame.registers[state->stack_pointer] < before + !was_exact)
            break;
    }
    return count;
}
