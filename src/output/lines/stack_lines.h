/* The stacks that an event carries, as lines below its text in the form of the kernel's own stack traces. */
#ifndef KT_OUTPUT_LINES_STACK_LINES_H
#define KT_OUTPUT_LINES_STACK_LINES_H

#include "model/event.h"

static inline bool kt_type_has_stacks(const kt_type *type)
{
    return type->fact.kernel_stack || type->fact.user_stack;
}

/* Each line starts with its newline. */
void kt_put_stack_lines(const kt_event *event, struct kt_buffer *out);

#endif
