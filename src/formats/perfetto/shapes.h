/*
 * A trace does not list its types of event, so the survey collects them. A shape is one type's fields as they
 * lie in protobuf, and later also where each goes in the ftrace record that we make of the event. Its names
 * come from our table (built_in.c), from the trace, or from the user's schema; failing those, from its
 * numbers.
 *
 * Shapes are numbered in the order in which they were first seen, and each becomes the type of that index.
 */
#ifndef KT_PERFETTO_SHAPES_H
#define KT_PERFETTO_SHAPES_H

#include "formats/perfetto/strings.h"
#include "formats/perfetto/wire/bundle.h"
#include "model/source.h"

#define KT_SHAPE_LIMIT 8192
#define KT_SHAPE_FIELD_LIMIT 255
/* There are slots for all the fields whose keys take one byte. */
#define KT_LEAST_SLOTS 16

enum { KT_GENERIC_NAME = 1, KT_GENERIC_FIELD, KT_GENERIC_FIELD_KEY = KT_GENERIC_FIELD << 3 | KT_WIRE_SIZED };
enum { KT_GENERIC_FIELD_NAME = 1, KT_GENERIC_TEXT = 3, KT_GENERIC_SIGNED, KT_GENERIC_UNSIGNED };

/* The letters are those of built_in.c. */
enum kt_value_kind {
    KT_AS_INT = 'i',
    KT_AS_UNSIGNED = 'u',
    KT_AS_LONG = 'l',
    KT_AS_UNSIGNED_LONG = 'U',
    KT_AS_POINTER = 'p',
    KT_AS_DEVICE = 'd',
    KT_AS_COMM = 'c',
    KT_AS_STRING = 's',
    KT_AS_BYTES = 'b',
    KT_AS_LAST_TEXT = 't', /* of any length, to the end of the record */
    KT_AS_FUNCTION = 'f',  /* an index among the kernel's symbols, which becomes the name */
    KT_AS_CODE = 'F',      /* the same, but it becomes an address of our own that has the name */
    KT_AS_ARGUMENTS = 'a', /* a system call's six */
};

struct kt_shape_field {
    uint32_t number; /* in a generic event, its place from 1 */
    uint8_t kind;
    uint16_t offset;
    struct kt_span name;
    struct kt_span print; /* as in built_in.c; may be empty */
};

struct kt_shape_slot {
    uint8_t kind;
    uint16_t offset;
    /* For a plain number, where its two halves go; else 0. The low half of a 32-bit one overwrites the high.
     */
    uint16_t high, low;
};

enum kt_shape_origin { KT_BY_NUMBER, KT_BY_GENERIC_NAME, KT_BY_DESCRIPTOR, KT_TRACK_EVENTS, KT_SAMPLES };

struct kt_perfetto_shape {
    enum kt_shape_origin origin;
    uint32_t number; /* KT_BY_NUMBER's; for samples, whether their period is a time */
    struct kt_span system, name;
    KT_VECTOR(struct kt_shape_field) fields;

    /* Once it is laid out. */
    struct kt_shape_slot *slots; /* by field number */
    uint32_t slot_count;
    uint16_t size; /* of the record's fixed part */
    uint16_t object,
        its_copy; /* offsets: a timer's or a lock's index, and the form of that for pairing; or 0 */
    bool has_stacks, has_last_text, names_tasks;
    atomic_bool has_warned;
};

/* A zeroed struct is empty. */
struct kt_shapes {
    KT_VECTOR(struct kt_perfetto_shape *) list;
    uint16_t by_built_in[KT_EVENT_BUILT_IN_LIMIT]; /* the index plus one */
    struct kt_strings generic_names, keys;         /* the second is for all the others */
    KT_VECTOR(uint16_t) by_generic_name, by_key;
    struct kt_arena arena;
};

struct kt_built_in {
    uint32_t number;
    const char *system, *name, *fields, *print_format;
};

/* built_in.c. NULL if our table lacks it. */
const struct kt_built_in *kt_find_built_in(uint32_t number);

/* shapes.c. Each gives the shape's index, and says whether it taught something new. */
kt_error *kt_shapes_note_event(struct kt_shapes *shapes, uint32_t number, struct kt_span payload,
                               uint32_t *index, bool *is_new);
/* `descriptor` is a DescriptorProto. */
kt_error *kt_shapes_note_descriptor(struct kt_shapes *shapes, struct kt_span system,
                                    struct kt_span descriptor, uint32_t *index, bool *is_new);
kt_error *kt_shapes_note_own(struct kt_shapes *shapes, enum kt_shape_origin origin, struct kt_span name,
                             bool is_time, uint32_t *index, bool *is_new);
/* Names the shapes that have only numbers, by a FileDescriptorSet. */
kt_error *kt_shapes_apply_schema(struct kt_shapes *shapes, struct kt_span schema);
void kt_shapes_free(struct kt_shapes *shapes);

#endif
