/*
 * How a format writes each type of event. That is worked out when the type first comes, so that all which is
 * the same for its events is copied from ready bytes.
 */
#ifndef KT_OUTPUT_EXPORT_PLANS_H
#define KT_OUTPUT_EXPORT_PLANS_H

#include "model/event.h"

struct kt_planned_field {
    const kt_field *field;
    struct kt_span head; /* what comes before its value, with slack after it */
    /* For a little-endian integer at a fixed place: its bits, and its sign's if it has one. Else 0. */
    uint64_t mask, sign;
};

struct kt_event_plan {
    struct kt_span head; /* what comes before the fields, with slack after it */
    size_t heads_size;   /* of that and the fields' together */
    bool needs_text;
    const void *more; /* the format's own */
    size_t field_count;
    struct kt_planned_field fields[]; /* those that are shown */
};

/* One thread's. A zeroed struct is empty. */
struct kt_event_plans {
    struct kt_event_plan **by_type;
    struct kt_arena arena;
};

/* Appends the head of a field of the type, or for NULL, the type's own. */
typedef void kt_head_writer(const kt_type *type, const kt_field *field, struct kt_buffer *out);

/* NULL if it has none yet. */
KT_HOT_INLINE struct kt_event_plan *kt_find_event_plan(const struct kt_event_plans *plans,
                                                       const kt_event *event)
{
    return KT_LIKELY(plans->by_type) ? plans->by_type[kt_event_type_id(event)] : NULL;
}

/* Of a field that has a mask. It has no branch, as the next field's size is hard to predict. */
KT_HOT_INLINE uint64_t kt_planned_value(const struct kt_planned_field *planned, const char *payload)
{
    return ((kt_load64(payload + planned->field->offset, false) & planned->mask) ^ planned->sign) -
           planned->sign;
}

/* `type_count` is the trace's. */
kt_error *kt_add_event_plan(struct kt_event_plans *plans, const kt_event *event, size_t type_count,
                            kt_head_writer *put_head, struct kt_event_plan **plan);
/* Leaves them empty. */
void kt_event_plans_free(struct kt_event_plans *plans);

#endif
