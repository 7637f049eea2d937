/* A type's print format, compiled on first use into a print program. These are the dialect's calls. */
#ifndef KT_FTRACE_PRINTFMT_PROGRAM_H
#define KT_FTRACE_PRINTFMT_PROGRAM_H

#include "formats/ftrace/printfmt/expression.h"
#include "model/print_program.h"

struct kt_program {
    struct kt_print_program text;   /* it has no operations if the print format cannot be used */
    const struct kt_step *declared; /* the print format as the kernel gave it, or NULL */
    struct kt_span constants;       /* those that went into it, as in constants.h */
    bool drops_final_newline;
};

/* NULL if memory ran out. */
const struct kt_program *kt_program_compile(const kt_type *type);

KT_HOT_INLINE const struct kt_program *kt_program_of(const kt_type *type)
{
    struct kt_ftrace_type *details = type->format_data;
    const struct kt_program *program = atomic_load_explicit(&details->program, memory_order_acquire);
    return KT_LIKELY(program) ? program : kt_program_compile(type);
}

/* The field whose value the node is, if nothing is done to that but casts. */
const kt_field *kt_node_plain_field(const struct kt_node *node);
void kt_program_put_step(const kt_event *event, const void *step, struct kt_buffer *out);

const struct kt_print_program *kt_program_for_text(const kt_type *type);
void kt_program_put_text(const kt_event *event, struct kt_buffer *out);
void kt_program_put_fields(const kt_event *event, struct kt_buffer *out);
bool kt_program_list_labels(const kt_field *field, void (*visit)(const char *label, void *data), void *data);
void kt_program_put_label(const kt_event *event, const kt_field *field, struct kt_buffer *out);
struct kt_span kt_program_print_format(const kt_type *type, const char **problem);

#endif
