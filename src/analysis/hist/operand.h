/* A value of an event, as a user names it: a field or a built-in, then steps such as `.x`, `[2]` and `.sym`.
 */
#ifndef KT_ANALYSIS_HIST_OPERAND_H
#define KT_ANALYSIS_HIST_OPERAND_H

#include "analysis/analysis.h"
#include "base/text/suggest.h"

enum kt_builtin {
    KT_BUILTIN_NONE,
    KT_BUILTIN_TIME,
    KT_BUILTIN_CPU,
    KT_BUILTIN_PID,
    KT_BUILTIN_COMM,
    KT_BUILTIN_BUFFER,
    KT_BUILTIN_SOURCE,
    KT_BUILTIN_EVENT
};

/* What every event has. KT_BUILTIN_COMM needs a scan with names. */
struct kt_cell kt_builtin_cell(enum kt_builtin builtin, const kt_event *event);
/* An array or a structure becomes JSON, which is kept in `text`. */
struct kt_cell kt_value_cell(const kt_value *value, struct kt_buffer *text);

struct kt_operand {
    const char *text;
    struct kt_span name;
    KT_VECTOR(struct kt_operand_step) steps;
    enum kt_builtin builtin; /* for the types that have no field of that name */
    const kt_field **fields; /* for each type */
    bool is_ordered;         /* it puts numbers in bins */
    struct kt_buffer result;
};

/* The text must outlive it. Free it after an error too. */
kt_error *kt_operand_parse(struct kt_operand *operand, const char *text, const kt_trace *trace);
/* Finds its field in each of the flagged types. `*any` is whether it has a meaning for one of them. */
kt_error *kt_operand_bind(struct kt_operand *operand, const kt_trace *trace, const bool *types,
                          struct kt_suggestion *suggestion, bool *any);
void kt_operand_free(struct kt_operand *operand);

static inline bool kt_operand_fits(const struct kt_operand *operand, size_t type_id)
{
    return operand->builtin || operand->fields[type_id];
}

/* What its steps lead to from this field, as far as the declarations tell. */
kt_kind kt_operand_kind(const struct kt_operand *operand, const kt_field *field);
/* An integer is KT_UNSIGNED only if it is too large for KT_SIGNED. Text lasts until the next call. */
struct kt_cell kt_operand_read(struct kt_operand *operand, const kt_event *event);

#endif
