/*
 * Decoded events. The decoder turns every scope into a form in which each field has a fixed place: whole
 * bytes for a number, and a link for what varies in size. A value is then a class and an address, and reading
 * one takes constant time. Values point into the event's batch.
 */
#ifndef KT_CTF_DECODE_VALUES_H
#define KT_CTF_DECODE_VALUES_H

#include "formats/ctf/metadata/schema.h"
#include "model/event.h"

#define KT_CTF_NO_OPTION UINT32_MAX

/* An event's payload starts with this. Its last three scopes follow, each at its class's offset. */
struct kt_ctf_prefix {
    uint64_t cycles;
    uint32_t packet_distance, header_distance; /* back to the first two scopes, and to the third */
};

struct kt_ctf_datum {
    const struct kt_ctf_class *class; /* NULL for a value that is absent */
    const char *at;
};

static inline const struct kt_ctf_event_class *kt_ctf_class_of(const kt_type *type)
{
    return *(const struct kt_ctf_event_class *const *)type->format_data;
}

KT_HOT_INLINE struct kt_ctf_prefix kt_ctf_prefix_of(const kt_event *event)
{
    struct kt_ctf_prefix prefix;
    memcpy(&prefix, event->payload.data, sizeof(prefix));
    return prefix;
}

/* Where a scope starts in its record, after those before it. KT_CTF_SCOPE_COUNT gives the payload's end. */
static inline uint32_t kt_ctf_scope_offset(struct kt_ctf_class *const *scopes, enum kt_ctf_scope scope)
{
    if (scope == KT_CTF_PACKET_HEADER || scope == KT_CTF_EVENT_HEADER)
        return 0;
    if (scope == KT_CTF_COMMON_CONTEXT)
        return sizeof(struct kt_ctf_prefix);
    return kt_ctf_scope_offset(scopes, scope - 1) + (scopes[scope - 1] ? scopes[scope - 1]->size : 0);
}

/* What the offsets of a scope's root count from. */
KT_HOT_INLINE const char *kt_ctf_scope_base(const char *payload, enum kt_ctf_scope scope)
{
    struct kt_ctf_prefix prefix;
    memcpy(&prefix, payload, sizeof(prefix));
    return payload - (scope < KT_CTF_EVENT_HEADER    ? prefix.packet_distance
                      : scope == KT_CTF_EVENT_HEADER ? prefix.header_distance
                                                     : 0);
}

/* A structure, or absent. The event header needs kt_ctf_keep_headers(). */
static inline struct kt_ctf_datum kt_ctf_scope_of(const kt_event *event, enum kt_ctf_scope scope)
{
    const struct kt_ctf_class *class = kt_ctf_class_of(event->type)->scopes[scope];
    return (struct kt_ctf_datum){class, class ? kt_ctf_scope_base(event->payload.data, scope) + class->offset
                                              : NULL};
}

/* Of an integer, a boolean (0 or not) or a bit array, widened to 64 bits. */
KT_HOT_INLINE uint64_t kt_ctf_bits(struct kt_ctf_datum value)
{
    const struct kt_ctf_class *class = value.class;
    return kt_narrow(kt_load(value.at, class->size, class->big_endian), class->size, class->is_signed);
}

static inline double kt_ctf_real(struct kt_ctf_datum value)
{
    uint64_t bits = kt_ctf_bits(value);
    union {
        uint32_t bits;
        float real;
    } narrow = {(uint32_t)bits};
    union {
        uint64_t bits;
        double real;
    } wide = {bits};
    return value.class->size == sizeof(float) ? narrow.real : wide.real;
}

/* Its count is of bytes or elements, or is the number of the option. */
KT_HOT_INLINE struct kt_reach kt_ctf_link_of(struct kt_ctf_datum value)
{
    struct kt_reach link = {0, (uint32_t)value.class->length};
    if (!kt_ctf_is_inline(value.class))
        memcpy(&link, value.at, sizeof(link));
    return link;
}

/* Of a BLOB, or of a string: in UTF-8, and up to its NUL. */
KT_HOT_INLINE struct kt_span kt_ctf_bytes(struct kt_ctf_datum value)
{
    struct kt_reach link = kt_ctf_link_of(value);
    bool is_padded = value.class->kind == KT_CLASS_STRING && !link.distance;
    return (struct kt_span){value.at + link.distance, is_padded ? strnlen(value.at, link.count) : link.count};
}

/* Members, elements, 1 for a variant, and 0 or 1 for an optional. */
static inline size_t kt_ctf_count(struct kt_ctf_datum value)
{
    if (value.class->kind == KT_CLASS_STRUCT)
        return value.class->member_count;
    uint32_t count = kt_ctf_link_of(value).count;
    return value.class->kind == KT_CLASS_ARRAY ? count : count != KT_CTF_NO_OPTION;
}

/* `index` must be below the count. A variant's one item is the chosen option, whose class has its name. */
static inline struct kt_ctf_datum kt_ctf_item(struct kt_ctf_datum value, size_t index)
{
    const struct kt_ctf_class *members = value.class->members;
    if (value.class->kind == KT_CLASS_STRUCT)
        return (struct kt_ctf_datum){&members[index], value.at + members[index].offset};
    struct kt_reach link = kt_ctf_link_of(value);
    const struct kt_ctf_class *class = value.class->kind == KT_CLASS_ARRAY ? members : &members[link.count];
    return (struct kt_ctf_datum){class, value.at + link.distance + index * class->size};
}

#endif
