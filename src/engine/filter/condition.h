/* A filter's expression: parsed once into terms, then bound to each event type as a condition on raw
 * payloads. */
#ifndef KT_ENGINE_FILTER_CONDITION_H
#define KT_ENGINE_FILTER_CONDITION_H

#include "base/text/lexer.h"
#include "base/text/suggest.h"
#include "model/event.h"

/* Owns terms, conditions and patterns. A zeroed struct is empty. */
struct kt_conditions {
    struct kt_arena arena;
    KT_VECTOR(struct kt_pattern *) patterns;
};

enum kt_term_kind {
    KT_TERM_NUMBER,
    KT_TERM_STRING,
    KT_TERM_REAL,
    KT_TERM_NAME,
    KT_TERM_CONTEXT, /* a name after $ctx */
    KT_TERM_MEMBER,  /* a.text */
    KT_TERM_ITEM,    /* a[b] */
    KT_TERM_BINARY,
    KT_TERM_NOT,
    KT_TERM_MATCH, /* a against `pattern` */
};

struct kt_term {
    enum kt_term_kind kind;
    enum kt_operator operation;
    uint64_t number;
    double real;
    bool is_negative, is_bracketed;
    struct kt_span text;
    const struct kt_pattern *pattern;
    struct kt_term *a, *b;
    unsigned height;

    /* What binding has found, so that a term which fits no type at all is an error. */
    bool was_bound;
    const char *misfit;
    struct kt_suggestion suggestion;
    const char *suggestion_kind;
};

enum kt_condition_kind {
    KT_IF_NEVER,
    KT_IF_FIELD_IN_RANGE, /* the commonest: low <= field <= low + span, in wrapping arithmetic */
    KT_IF_AND,
    KT_IF_OR,
    KT_IF_NOT,
    KT_IF_NONZERO,
    KT_IF_NUMBERS,
    KT_IF_REALS,
    KT_IF_LABELLED, /* the number a has a label that equals `text`, or matches `pattern` */
    KT_IF_SAME_TEXT,
    KT_IF_MATCH,
    /* Operands. */
    KT_OF_NUMBER,
    KT_OF_FIELD,
    KT_OF_MEMBER, /* `field`, of the structure a */
    KT_OF_ITEM,   /* number b of the array a; `field` declares it, if the format does */
    KT_OF_REAL,
    KT_OF_CPU,
    KT_OF_PID,
    KT_OF_ARITHMETIC,
    KT_OF_TEXT,
    KT_OF_STRING_FIELD,
    KT_OF_INNER_STRING, /* the member or item a */
    KT_OF_LABEL,
    KT_OF_TASK,
};

struct kt_condition {
    enum kt_condition_kind kind;
    enum kt_operator operation;
    bool needs_name; /* of the event's task */
    bool is_signed;
    uint64_t low, span;
    double real;
    const kt_field *field;
    struct kt_span text;
    const struct kt_pattern *pattern;
    const struct kt_condition *a, *b;
};

static inline bool kt_is_real_field(const struct kt_condition *operand)
{
    return operand->field && operand->field->kind == KT_REAL;
}

void kt_conditions_free(struct kt_conditions *store);
kt_error *kt_conditions_pattern(struct kt_conditions *store, struct kt_span text, enum kt_syntax syntax,
                                const struct kt_pattern **pattern);

/* `expression` is the end of `filter`; messages count columns in that. */
kt_error *kt_term_parse(struct kt_conditions *store, struct kt_span filter, struct kt_span expression,
                        struct kt_notices *notices, struct kt_term **term);

/* A comparison that does not fit the type is false for it. */
kt_error *kt_condition_bind(struct kt_conditions *store, struct kt_term *term, const kt_type *type,
                            const struct kt_condition **condition);
/* After binding it to all its types. */
kt_error *kt_term_check_use(const struct kt_term *term);
/* NULL if memory ran out. */
const struct kt_condition *kt_condition_join(struct kt_conditions *store, enum kt_operator operation,
                                             const struct kt_condition *a, const struct kt_condition *b);
const struct kt_condition *kt_condition_negate(struct kt_conditions *store,
                                               const struct kt_condition *condition);

bool kt_condition_holds(const struct kt_condition *condition, const kt_event *event);
/* The idle task answers to "<idle>" as well as to its own name. */
bool kt_task_matches(const struct kt_pattern *pattern, const kt_event *event);

#endif
