/* The functions and enumerators that a print format may name. */
#ifndef KT_FTRACE_PRINTFMT_HELPERS_H
#define KT_FTRACE_PRINTFMT_HELPERS_H

#include "formats/ftrace/printfmt/expression.h"

struct kt_helper_call {
    struct kt_evaluation *evaluation;
    struct kt_ftrace *ftrace;
    struct kt_print_operand arguments[KT_HELPER_ARGUMENT_LIMIT];
    const struct kt_node *table; /* the first of its { value, "name" } pairs */
};

struct kt_helper {
    const char *name;
    /* A letter each: a number, memory, anything, or a table, which takes all the arguments that are left. */
    const char *parameters;
    /* One of these. The first writes text, and returns false if the trace cannot tell. */
    bool (*put)(const struct kt_helper_call *call, struct kt_buffer *out);
    struct kt_print_operand (*compute)(const struct kt_helper_call *call);
    const char *result_type; /* of `compute` */
};

const struct kt_helper *kt_helper_find(struct kt_span name);
/* The value of an enum name that kernels leave unresolved, if it is the same in all of them. */
bool kt_stable_enum_find(struct kt_span name, int64_t *value);

#endif
