/* A type's print format, compiled on first use into a flat list of instructions. These are the dialect's
 * calls. */
#ifndef KT_FTRACE_PROGRAM_H
#define KT_FTRACE_PROGRAM_H

#include "formats/ftrace/expression.h"

enum kt_opcode {
    KT_DO_END,
    /* The commonest cases, for fields in this machine's byte order. */
    KT_DO_S32,
    KT_DO_U32,
    KT_DO_S64,
    KT_DO_U64,
    KT_DO_HEX64,
    KT_DO_NAME, /* char[16] */
    /* Any integer field, with zeros up to `digits`. */
    KT_DO_DECIMAL,
    KT_DO_HEX,
    KT_DO_STRING,
    KT_DO_RECALL, /* evaluated once for each value of its one field */
    KT_DO_EVALUATE,
};

/* Copies a literal, then prints one value. */
struct kt_instruction {
    const char *literal;
    uint32_t literal_size;
    uint8_t opcode, digits;
    kt_field field; /* a copy, or one made up for an array's item */
    const struct kt_step *step;
};

struct kt_code {
    const struct kt_step *steps; /* NULL if the print format cannot be used */
    const struct kt_instruction *instructions;
    size_t room;       /* for all the literals and numbers */
    size_t least_size; /* of a payload that the instructions can read unchecked */
};

struct kt_program {
    struct kt_code text;
    const struct kt_step *declared; /* the print format as the kernel gave it, or NULL */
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
void kt_program_put_step(const kt_event *event, const struct kt_step *step, struct kt_buffer *out);

void kt_program_put_text(const kt_event *event, struct kt_buffer *out);
void kt_program_put_fields(const kt_event *event, struct kt_buffer *out);
bool kt_program_list_labels(const kt_field *field, void (*visit)(const char *label, void *data), void *data);
void kt_program_put_label(const kt_event *event, const kt_field *field, struct kt_buffer *out);
struct kt_span kt_program_print_format(const kt_type *type, const char **problem);

#endif
