#include "formats/ftrace/program.h"

#include "base/digits.h"

void kt_program_put_step(const kt_event *event, const struct kt_step *step, struct kt_buffer *out)
{
    struct kt_operand locals[KT_LOCAL_LIMIT];
    /* A jump to a case may pass over a declaration. */
    for (size_t i = 0; i < step->local_count; i++)
        locals[i] = (struct kt_operand){.state = KT_OPERAND_UNKNOWN};
    struct kt_evaluation evaluation = {
        .ftrace = kt_ftrace_of(event->type->source), .event = event, .locals = locals};
    kt_step_put(&evaluation, step, out);
    event->scratch->piece.size = 0;
    if (evaluation.kept_pieces)
        kt_arena_reset(&event->scratch->pieces);
}

KT_HOT_INLINE void put_recalled(const kt_event *event, const struct kt_instruction *instruction,
                                struct kt_buffer *out)
{
    uint64_t value = kt_field_load(&instruction->field, event->payload.data);
    struct kt_memo *memo = kt_memo_for(event->scratch, instruction, value);
    if (kt_memo_recall(memo, instruction, value, out))
        return;
    size_t start = out->size;
    kt_program_put_step(event, instruction->step, out);
    kt_memo_keep(memo, instruction, value, kt_buffer_since(out, start));
}

static void put_string(const kt_event *event, const kt_field *field, struct kt_buffer *out)
{
    struct kt_span bytes = kt_field_bytes(field, event->payload);
    kt_put_span(out, bytes.data ? (struct kt_span){bytes.data, strnlen(bytes.data, bytes.size)}
                                : kt_span_of(KT_UNKNOWN_TEXT));
}

KT_HOT_INLINE void run(const struct kt_code *code, const kt_event *event, struct kt_buffer *out)
{
    const char *payload = event->payload.data;
    char *at = kt_buffer_reserve(out, code->room);
    if (KT_UNLIKELY(!at))
        return;
    for (const struct kt_instruction *instruction = code->instructions;; instruction++) {
        const char *field = payload + instruction->field.offset;
        at = kt_copy_padded(at, instruction->literal, instruction->literal_size);
        switch ((enum kt_opcode)instruction->opcode) {
        case KT_DO_END:
            kt_buffer_commit(out, at);
            return;
        case KT_DO_S32:
            at = kt_write_signed(at, (int32_t)kt_load32(field, KT_HOST_BIG_ENDIAN));
            continue;
        case KT_DO_U32:
            at = kt_write_unsigned(at, kt_load32(field, KT_HOST_BIG_ENDIAN));
            continue;
        case KT_DO_S64:
            at = kt_write_signed(at, (int64_t)kt_load64(field, KT_HOST_BIG_ENDIAN));
            continue;
        case KT_DO_U64:
            at = kt_write_unsigned(at, kt_load64(field, KT_HOST_BIG_ENDIAN));
            continue;
        case KT_DO_HEX64:
            at = kt_write_hex(at, kt_load64(field, KT_HOST_BIG_ENDIAN), instruction->digits);
            continue;
        case KT_DO_DECIMAL:
            at = kt_write_plain_decimal(&instruction->step->conversion, instruction->digits,
                                        kt_field_load(&instruction->field, payload), at);
            continue;
        case KT_DO_HEX:
            at = kt_write_hex(at,
                              kt_narrow(kt_field_load(&instruction->field, payload),
                                        instruction->step->conversion.size, false),
                              instruction->digits);
            continue;
        case KT_DO_NAME:
            at = kt_copy_name(at, field);
            continue;
        case KT_DO_STRING:
            kt_buffer_commit(out, at);
            put_string(event, &instruction->field, out);
            break;
        case KT_DO_RECALL:
            kt_buffer_commit(out, at);
            put_recalled(event, instruction, out);
            break;
        case KT_DO_EVALUATE:
            kt_buffer_commit(out, at);
            kt_program_put_step(event, instruction->step, out);
            break;
        default:
            __builtin_unreachable();
        }
        if (KT_UNLIKELY(!(at = kt_buffer_reserve(out, code->room))))
            return;
    }
}

/* For a record that lacks part of an array. */
static void put_checked(const struct kt_step *step, const kt_event *event, struct kt_buffer *out)
{
    for (; kt_put_span(out, step->literal), step->value; step++)
        kt_program_put_step(event, step, out);
}

static void put_fallback(const kt_event *event, struct kt_buffer *out)
{
    const kt_type *type = event->type;
    struct kt_ftrace_type *details = type->format_data;
    if (!atomic_exchange(&details->problem_reported, true))
        KT_SOURCE_NOTICE(type->source, KT_WARNING,
                         "cannot use the print format of %s:%s: %s; showing its fields instead", type->system,
                         type->name, details->problem);
    size_t start = out->size;
    kt_program_put_fields(event, out);
    if (out->size > start)
        memmove(out->data + start, out->data + start + 1, --out->size - start);
}

void kt_program_put_text(const kt_event *event, struct kt_buffer *out)
{
    const struct kt_program *program = kt_program_of(event->type);
    size_t start = out->size;
    if (KT_UNLIKELY(!program)) {
        out->failed = true;
        return;
    }
    if (KT_LIKELY(program->text.steps && event->payload.size >= program->text.least_size))
        run(&program->text, event, out);
    else if (program->text.steps)
        put_checked(program->text.steps, event, out);
    else
        put_fallback(event, out);
    if (program->drops_final_newline && out->size > start && out->data[out->size - 1] == '\n')
        out->size--;
}
