/*
 * What follows the time, for each type. In the text styles it is its name, then a print program where one
 * will do.
 */
#ifndef KT_OUTPUT_LINES_LINE_FORMS_H
#define KT_OUTPUT_LINES_LINE_FORMS_H

#include "model/print_program.h"
#include "output/lines/lines.h"

/* What the name and the print program of a small form need together, at most. */
#define KT_SMALL_FORM_ROOM (2 * KT_KIB)

struct kt_line_form {
    struct kt_span name; /* with slack after it, for kt_copy_padded() */
    /* Where none will do, it has no operations, and no payload is large enough for it. */
    struct kt_print_program print_program;
    /* Stacks follow the text, so `print_program` is empty and that of the text is here. */
    bool has_stacks;
    struct kt_print_program before_stacks;
    /* Where a function graph's entry or exit holds all that trace-cmd's short form shows, if it has no more
     * and those are in this machine's byte order. The depth has 32 bits, and the rest 64. */
    struct kt_call_form {
        bool is_plain, is_exit;
        const void *question; /* of the memo of its function's name */
        uint32_t function_at, depth_at, entry_time_at, exit_time_at;
    } call;
    /* In JSON: what comes before each of its own fields, and after the last. */
    const struct kt_span *keys;
    size_t keys_size;
};

/* Any thread may make one, when it first needs it. */
struct kt_line_forms {
    pthread_mutex_t lock;
    struct kt_arena arena;
    struct {
        _Atomic(const struct kt_line_form *) any, small;
    } of_type[];
};

/* NULL if memory ran out. */
struct kt_line_forms *kt_line_forms_create(size_t type_count);
void kt_line_forms_free(struct kt_line_forms *forms);
/* NULL if memory ran out. */
const struct kt_line_form *kt_line_form_of(const struct kt_printer *printer, const kt_type *type);

/* NULL if it is not small, or has not been made yet. */
KT_HOT_INLINE const struct kt_line_form *kt_small_line_form(const struct kt_line_forms *forms, size_t type_id)
{
    return atomic_load_explicit(&forms->of_type[type_id].small, memory_order_acquire);
}

/* Whether trace-cmd's short form is used, if the type has one. */
static inline bool kt_prefers_short_form(const struct kt_line_options *options, const kt_type *type)
{
    return options->style == KT_STYLE_TRACE_CMD && !options->no_short_forms && !type->text_hook;
}

#endif
