/* C's types, as the traced kernel's compiler saw them. */
#ifndef KT_FTRACE_PRINTFMT_CTYPE_H
#define KT_FTRACE_PRINTFMT_CTYPE_H

#include "base/util.h"

enum kt_ctype_kind { KT_CTYPE_INTEGER, KT_CTYPE_BOOL, KT_CTYPE_POINTER, KT_CTYPE_OPAQUE };

struct kt_ctype {
    enum kt_ctype_kind kind;
    uint8_t size; /* 0 for an opaque type */
    bool is_signed;
    /* What a pointer points to; the size is 0 if that is not known. */
    uint8_t target_size;
    bool target_signed, target_is_pointer;
    uint32_t array_size; /* in bytes, if the pointer is an array of known size */
    struct kt_span tag;  /* of the structure that it is or points to; valid only while its format is parsed */
};

static inline struct kt_ctype kt_integer_ctype(unsigned size, bool is_signed)
{
    return (struct kt_ctype){.kind = KT_CTYPE_INTEGER, .size = (uint8_t)size, .is_signed = is_signed};
}

static inline struct kt_ctype kt_pointer_ctype(struct kt_ctype target, unsigned long_size)
{
    return (struct kt_ctype){.kind = KT_CTYPE_POINTER,
                             .size = (uint8_t)long_size,
                             .target_size = target.size,
                             .target_signed = target.is_signed,
                             .target_is_pointer = target.kind == KT_CTYPE_POINTER,
                             .tag = target.kind == KT_CTYPE_OPAQUE ? target.tag : (struct kt_span){0}};
}

/* Whether a declaration can start with this word: a keyword, or a typedef that we know. */
bool kt_ctype_is_word(struct kt_span word);
/* The type that words and stars spell, such as "const unsigned long *". Unknown names give an opaque type. */
struct kt_ctype kt_ctype_parse(struct kt_span spelling, unsigned long_size);

/* C's integer promotion, and its usual arithmetic conversions. */
struct kt_ctype kt_ctype_promote(struct kt_ctype type);
struct kt_ctype kt_ctype_common(struct kt_ctype a, struct kt_ctype b);

#endif
