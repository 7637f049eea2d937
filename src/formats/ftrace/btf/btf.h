/*
 * The traced kernel's types, from its BTF: the parameters of functions, the values of enumerators and the
 * layout of structures. libbpf parses it, and is loaded only then. BTF comes from the input, so no type
 * number or name in it is trusted, and every chain of types has a bound. Any thread may ask.
 */
#ifndef KT_FTRACE_BTF_BTF_H
#define KT_FTRACE_BTF_BTF_H

#include "model/type.h"

/* The kernel saves this many words of a call's arguments, on every architecture. */
#define KT_ARGUMENT_WORDS 6

struct kt_btf;

/* How the kernel prints it. */
enum kt_parameter_form {
    KT_PARAMETER_HEX,
    KT_PARAMETER_DECIMAL,
    KT_PARAMETER_ENUM,
    KT_PARAMETER_UNTYPED,
    KT_PARAMETER_WORDS, /* a structure or the like, passed by value */
};

struct kt_btf_parameter {
    kt_field field; /* its name, size and sign, and an enumeration's labels */
    enum kt_parameter_form form;
    const char *kind_name; /* of KT_PARAMETER_WORDS */
    unsigned word;         /* the first of the saved words that it takes */
    uint32_t type_id;
};

struct kt_prototype {
    const char *name;
    const struct btf *owner;
    size_t count;
    size_t known_count; /* of the first parameters, whose values are sure to be in the saved words */
    struct kt_btf_parameter parameters[];
};

/* Where a member lies in its structure. */
struct kt_member_place {
    uint32_t offset, size;    /* in bytes; those of the whole integer, for a bit-field */
    uint8_t bit_offset, bits; /* 0 bits unless it is a bit-field. Big-endian machines count from the top. */
    bool is_array;
};

/* `bytes` is the kernel's BTF, and then any modules', end to end as in /sys/kernel/btf. It is copied. */
kt_error *kt_btf_parse(struct kt_span bytes, unsigned long_size, struct kt_btf **btf);
void kt_btf_free(struct kt_btf *btf);
/* Whether an answer below was missing for lack of memory. */
bool kt_btf_lacked_memory(const struct kt_btf *btf);

/* False if there is none, or if enumerations disagree on it. */
bool kt_btf_enumerator(struct kt_btf *btf, struct kt_span name, uint64_t *value);
/* 0 if there is none. */
uint32_t kt_btf_struct_size(struct kt_btf *btf, struct kt_span structure);
/* It also looks inside unnamed members. */
bool kt_btf_member(struct kt_btf *btf, const char *structure, const char *member,
                   struct kt_member_place *place);

/* Of the first function with this name, as the kernel chooses; or NULL. It lives as long as `btf`. */
const struct kt_prototype *kt_btf_prototype(struct kt_btf *btf, struct kt_span function);
/* The kind that most parameters of this name have, or KT_ABSENT if there is none. */
kt_kind kt_btf_parameter_kind(struct kt_btf *btf, struct kt_span name);
/* Appends a BTF that has only these functions. */
kt_error *kt_btf_put_subset(const struct kt_prototype *const *prototypes, size_t count, bool big_endian,
                            struct kt_buffer *out);

#endif
