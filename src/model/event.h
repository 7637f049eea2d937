/* One event, put together on the stack from a batch's columns. Its payload stays in the batch. */
#ifndef KT_MODEL_EVENT_H
#define KT_MODEL_EVENT_H

#include "model/source.h"

/* What a CTF stream tells of a loss. */
struct kt_loss_detail {
    uint64_t packets;    /* lost whole; 0 if it is events that were discarded */
    int64_t from, until; /* KT_NO_TIME if unknown; without the source's time offset */
    uint64_t from_cycles, until_cycles;
    const char *place;  /* the trace and the stream, in Babeltrace's words */
    const char *stream; /* the path of the stream's file */
};

struct kt_event {
    int64_t time;
    struct kt_span payload;
    const kt_type *type; /* NULL for a gap */
    const struct kt_stream *stream;
    const char *task;
    uint64_t ref;
    int32_t pid;
    unsigned marks;
    const struct kt_gap *gap;
    struct kt_scratch *scratch; /* of the thread that holds the event */
};

/* As kt_type_id() of its type. It must not be a gap. */
KT_HOT_INLINE uint32_t kt_event_type_id(const kt_event *event)
{
    return event->type->source->first_type + event->type->index;
}

/* The value of an integer field of the event's type, widened to 64 bits. */
KT_HOT_INLINE uint64_t kt_event_integer(const kt_event *event, const kt_field *field)
{
    if (KT_LIKELY(field->placement == KT_AT_OFFSET))
        return kt_field_load(field, event->payload.data);
    return kt_event_value(event, field).as.u;
}

/* The text of a string field of the event's type; empty if the event does not hold it. */
KT_HOT_INLINE struct kt_span kt_event_string(const kt_event *event, const kt_field *field)
{
    struct kt_span text;
    if (KT_LIKELY(field->placement != KT_COMPUTED)) {
        text = kt_field_bytes(field, event->payload);
        if (field->placement != KT_LINKED)
            text.size = text.data ? strnlen(text.data, text.size) : 0;
    } else {
        kt_value value = kt_event_value(event, field);
        text = (struct kt_span){value.data, value.size};
    }
    return text.data ? text : kt_span_of("");
}

/* The role must be one that the event's fact has. */
KT_HOT_INLINE uint64_t kt_event_role(const kt_event *event, enum kt_role role)
{
    return kt_event_integer(event, event->type->fact.fields[role]);
}

/* Whether a value lies in the event's payload, and so has slack after it. */
KT_HOT_INLINE bool kt_event_holds(const kt_event *event, const char *value)
{
    return (uintptr_t)value - (uintptr_t)event->payload.data < event->payload.size;
}

struct kt_event_values {
    kt_value own[24];    /* of the fields that follow the common ones */
    struct kt_span text; /* the tracer's, where it lies in the payload */
    uint64_t items[32];  /* arrays may point here */
};

/*
 * All of an event's own fields at once, if its format is quicker at that than at one after another. The
 * values are those of kt_event_value(), but only the members that their kinds use are set. False for a type
 * whose text a hook makes, so that `text` is always that of kt_event_put_text().
 */
KT_HOT_INLINE bool kt_event_read_values(const kt_event *event, struct kt_event_values *values)
{
    const struct kt_dialect *dialect = event->type->source->dialect;
    return dialect->read_values && !event->type->text_hook && dialect->read_values(event, values);
}

/* A field's value, from `values` if they were read and have it, or else made in `room`. */
KT_HOT_INLINE const kt_value *kt_event_value_among(const kt_event *event,
                                                   const struct kt_event_values *values,
                                                   const kt_field *field, kt_value *room)
{
    const kt_field *own = event->type->fields + event->type->common_count;
    if (values && field >= own)
        return &values->own[field - own];
    *room = kt_event_value(event, field);
    return room;
}

void kt_event_put_hooked_text(const kt_event *event, struct kt_buffer *out);

/* The event's text: the tracer's, or the hook's. */
KT_HOT_INLINE void kt_event_put_text(const kt_event *event, struct kt_buffer *out)
{
    if (KT_UNLIKELY(event->type->text_hook))
        kt_event_put_hooked_text(event, out);
    else
        event->type->source->dialect->put_text(event, out);
}

#endif
