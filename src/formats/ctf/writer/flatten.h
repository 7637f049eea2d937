/* What the two halves of flattening share: one makes a list of steps for a type, the other takes them. */
#ifndef KT_FORMATS_CTF_WRITER_FLATTEN_H
#define KT_FORMATS_CTF_WRITER_FLATTEN_H

#include "formats/ctf/writer/export.h"

#define KT_OUT_NAME_SIZE 16

enum kt_out_action {
    KT_OUT_COPY, /* a run of integers, which decoding has checked that the payload holds */
    /* These three can misfit, and the first two are then taken as the third. */
    KT_OUT_ARRAY, /* of a fixed length, in the right byte order */
    KT_OUT_NAME,  /* a string in an array of KT_OUT_NAME_SIZE */
    KT_OUT_VALUE, /* any field, by way of kt_event_value() */
    KT_OUT_LTTNG,
    KT_OUT_HEX,  /* an integer as a string */
    KT_OUT_TEXT, /* the tracer's, for the whole event */
};

/*
 * A value may not be what its field declares, above all in text traces. An event's *shape* has two bits for
 * each field that says so, and each shape is written as an event type of its own, with the same name.
 */
enum kt_out_misfit { KT_OUT_FITS, KT_OUT_ABSENT, KT_OUT_IS_TEXT, KT_OUT_OTHER_SIGN };
#define KT_OUT_SHAPE_BITS 64

struct kt_out_step {
    enum kt_out_action action;
    uint32_t offset, size; /* the size is that of one number, if it is not a KT_OUT_COPY */
    uint32_t shape_bit;    /* KT_OUT_SHAPE_BITS if it has none */
    const kt_field *field;
    size_t place;  /* among the declared fields, the context's first */
    size_t length; /* of an array that has a fixed one */
    int64_t (*lttng_value)(const kt_event *event, const kt_field *field);
    atomic_bool has_warned;
};

static inline bool kt_out_holds_strings(const kt_field *array)
{
    return array->members && array->members->kind == KT_STRING;
}

#endif
