#include "formats/ftrace/printfmt/program.h"

void kt_program_put_step(const kt_event *event, const void *step, struct kt_buffer *out)
{
    struct kt_print_operand locals[KT_LOCAL_LIMIT];
    /* A jump to a case may pass over a declaration. */
    for (size_t i = 0; i < ((const struct kt_step *)step)->local_count; i++)
        locals[i] = (struct kt_print_operand){.state = KT_OPERAND_UNKNOWN};
    struct kt_evaluation evaluation = {
        .ftrace = kt_ftrace_of(event->type->source), .event = event, .locals = locals};
    kt_step_put(&evaluation, step, out);
    event->scratch->piece.size = 0;
    if (evaluation.kept_pieces)
        kt_arena_reset(&event->scratch->pieces);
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

const struct kt_print_program *kt_program_for_text(const kt_type *type)
{
    const struct kt_program *program = kt_program_of(type);
    return program && program->text.ops && !program->drops_final_newline ? &program->text : NULL;
}

void kt_program_put_text(const kt_event *event, struct kt_buffer *out)
{
    const struct kt_program *program = kt_program_of(event->type);
    size_t start = out->size;
    if (KT_UNLIKELY(!program)) {
        out->failed = true;
        return;
    }
    if (KT_LIKELY(program->text.ops))
        kt_print_program_put(&program->text, event, out);
    else
        put_fallback(event, out);
    if (program->drops_final_newline && out->size > start && out->data[out->size - 1] == '\n')
        out->size--;
}
