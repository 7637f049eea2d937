/* Field declarations for writing: checked, with their defaults filled in and their references resolved. */
#ifndef KT_FORMATS_CTF_WRITER_FIELDS_H
#define KT_FORMATS_CTF_WRITER_FIELDS_H

#include "base/arena.h"
#include "base/error.h"
#include "base/text/digits.h"

#include <kestrace/ctf_writer.h>

#define KT_OUT_DEPTH_LIMIT 256
#define KT_OUT_PATH_LIMIT 16
#define KT_OUT_ALIGNMENT_LIMIT 32768

#define KT_OUT_REFUSE(field, format, ...) \
    kt_fail(KT_BAD_USAGE, "field '%s': " format, (field)->name, ##__VA_ARGS__)

/* In the order in which they are written. */
enum kt_out_scope { KT_OUT_PACKET, KT_OUT_SHARED_CONTEXT, KT_OUT_OWN_CONTEXT, KT_OUT_PAYLOAD, KT_OUT_SCOPES };

/* Where a length or a tag is: `path` starts `levels_up` structures out, or at the root of a scope.
 */
struct kt_out_reference {
    const struct kt_out_field *target;
    const struct kt_out_field *path[KT_OUT_PATH_LIMIT];
    unsigned path_length, levels_up;
    bool is_absolute;
    enum kt_out_scope scope;
};

/* A range of a variant's or an optional's tag, and the member that it selects. */
struct kt_out_choice {
    uint64_t low, high;
    const struct kt_out_field *option;
};

struct kt_out_field {
    const char *name; /* an element has its array's */
    kt_ctf_kind kind;
    unsigned bits, alignment, base;
    bool big_endian, is_character;
    bool is_implied; /* it is the length of the next member, and takes no value */
    uint32_t slot;   /* where an encoder keeps an integer's latest value */
    size_t length;
    const struct kt_out_reference *reference;
    struct kt_out_field *members;
    size_t member_count, value_count;
    struct kt_ctf_label *labels;
    size_t label_count;
    struct kt_out_choice *choices;
    size_t choice_count;
};

/* The scopes declared so far, each a structure. An event type starts from a copy of its stream type's. */
struct kt_out_layout {
    const struct kt_out_field *scopes[KT_OUT_SCOPES];
    uint32_t slot_count;
    bool big_endian, is_tsdl;
};

kt_error *kt_out_declare_scope(struct kt_out_layout *layout, enum kt_out_scope scope,
                               const struct kt_ctf_field *fields, size_t count, struct kt_arena *arena);

/* Whether TSDL can spell it, with an underscore before it if need be. */
bool kt_out_is_word(const char *name);
/* Whether TSDL can spell it as it is. */
bool kt_out_is_identifier(const char *name);

/* How many values an event takes. */
static inline size_t kt_out_value_count(const struct kt_out_layout *layout)
{
    return layout->scopes[KT_OUT_SHARED_CONTEXT]->value_count +
           layout->scopes[KT_OUT_OWN_CONTEXT]->value_count + layout->scopes[KT_OUT_PAYLOAD]->value_count;
}

static inline bool kt_out_is_integer(const struct kt_out_field *field)
{
    return field->kind <= KT_CTF_BOOLEAN;
}

/* Compares two values of an integer field. */
static inline bool kt_out_at_most(const struct kt_out_field *field, uint64_t a, uint64_t b)
{
    return field->kind == KT_CTF_SIGNED ? (int64_t)a <= (int64_t)b : a <= b;
}

static inline bool kt_out_fits(const struct kt_out_field *field, uint64_t value)
{
    unsigned spare = field->kind == KT_CTF_BOOLEAN ? 63 : 64 - field->bits;
    return value == (field->kind == KT_CTF_SIGNED ? (uint64_t)((int64_t)(value << spare) >> spare)
                                                  : value << spare >> spare);
}

static inline void kt_out_put_integer(struct kt_buffer *out, const struct kt_out_field *field, uint64_t value)
{
    if (field->kind == KT_CTF_SIGNED)
        kt_put_signed(out, (int64_t)value);
    else
        kt_put_unsigned(out, value);
}

#endif
