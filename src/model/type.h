/* Event types and their fields. A type has its name from the start, and the rest once it is loaded. */
#ifndef KT_MODEL_TYPE_H
#define KT_MODEL_TYPE_H

#include "base/buffer.h"
#include "model/facts/facts.h"

#include <kestrace/trace.h>
#include <stdatomic.h>

enum kt_placement {
    KT_AT_OFFSET,    /* `size` bytes at `offset` */
    KT_TO_END,       /* from `offset` to the end of the payload */
    KT_LOCATED,      /* a 32-bit word at `offset` gives the length (high half) and position (low half) */
    KT_LOCATED_NEAR, /* the same, with the position counted from the end of that word */
    KT_LINKED,       /* a struct kt_reach at `offset` leads to text with no NUL in it */
    KT_COMPUTED,     /* only the format knows: bit fields, nested or variable layouts, text */
};

/* In the host's byte order. */
struct kt_reach {
    uint32_t distance; /* on from the link itself */
    uint32_t count;
};

/* A name for the values from `low` to `high`, which are signed if their field is. */
struct kt_label {
    const char *name;
    uint64_t low, high;
};

struct kt_field {
    const char *name;
    const char *declaration; /* its type, in the tracer's words */
    const kt_type *type;
    kt_kind kind;
    enum kt_placement placement;
    uint32_t offset, size;
    uint32_t item_size; /* of an array's integers */
    bool is_signed, big_endian;
    bool is_context; /* a common field that JSON shows */

    /* A structure's members, or the one element of a KT_COMPUTED array, where the format declares them. A
     * variant is a structure whose value holds one of its members. Read them with kt_value_item(). */
    const kt_field *members;
    size_t member_count;
    const struct kt_label *labels; /* of an enumeration */
    size_t label_count;
    const void *format_data;
};

struct kt_type {
    const char *name, *system;
    struct kt_source *source;
    uint32_t index;      /* among its source's types */
    uint32_t native_id;  /* the tracer's number for it */
    bool is_stand_in;    /* ours, for records that have no declared type */
    bool names_own_task; /* its events hold their task's name, in `task_name` */
    void *format_data;

    atomic_bool loaded;
    kt_field *fields;
    size_t field_count;
    size_t common_count; /* the first fields, which are not its own: the kernel's common ones, or contexts */
    bool self_named;     /* the tracer prints its text with no event name first */
    bool refers_to_text; /* its fields hold addresses of text, so they do not tell the whole story */
    bool is_timeless;    /* its stream has no clock */
    const kt_field *task_name;
    /* If its events may hold a traced function's arguments: a KT_COMPUTED structure, outside `fields`. */
    const kt_field *arguments;
    struct kt_fact fact;

    kt_text_hook *text_hook;
    kt_pid_hook *pid_hook;
    void *text_hook_data, *pid_hook_data;
};

/* False if memory ran out. The types of decoded events are always loaded. */
bool kt_type_load(const kt_type *type);
/* The type must be loaded, or being loaded. */
const kt_field *kt_type_field_named(const kt_type *type, struct kt_span name);

static inline bool kt_label_covers(const struct kt_label *label, uint64_t value)
{
    return value - label->low <= label->high - label->low;
}

static inline bool kt_field_is_integer(const kt_field *field)
{
    return field->kind == KT_SIGNED || field->kind == KT_UNSIGNED;
}

/* An integer at a fixed place. Decoding has checked that the payload holds all of those. */
static inline bool kt_field_is_direct(const kt_field *field)
{
    return field->placement == KT_AT_OFFSET && kt_field_is_integer(field);
}

KT_HOT_INLINE uint64_t kt_field_load(const kt_field *field, const char *payload)
{
    return kt_narrow(kt_load(payload + field->offset, field->size, field->big_endian), field->size,
                     field->is_signed);
}

/* The bytes of a field that is not KT_COMPUTED. Their data is NULL if the payload does not hold them. */
KT_HOT_INLINE struct kt_span kt_field_bytes(const kt_field *field, struct kt_span payload)
{
    size_t start = field->offset, size = field->size;
    if (field->placement == KT_LINKED) {
        struct kt_reach link;
        memcpy(&link, payload.data + start, sizeof(link));
        return (struct kt_span){payload.data + start + link.distance, link.count};
    }
    if (field->placement == KT_TO_END) {
        size = payload.size - KT_MIN(start, payload.size);
    } else if (field->placement != KT_AT_OFFSET) {
        if (start + 4 > payload.size)
            return (struct kt_span){0};
        uint32_t word = kt_load32(payload.data + start, field->big_endian);
        start = (word & 0xffff) + (field->placement == KT_LOCATED_NEAR ? start + 4 : 0);
        size = word >> 16;
    }
    return start + size <= payload.size ? (struct kt_span){payload.data + start, size} : (struct kt_span){0};
}

#endif
