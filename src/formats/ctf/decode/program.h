/*
 * The flat program that decodes scopes, and the machine that runs it. A run of fields whose bytes are already
 * as values.h wants them is one copy, so an event with a fixed layout is one instruction.
 */
#ifndef KT_CTF_DECODE_PROGRAM_H
#define KT_CTF_DECODE_PROGRAM_H

#include "formats/ctf/decode/values.h"

/* In one event, of array elements that take no room in the stream. */
#define KT_CTF_EMPTY_LIMIT 65536

enum kt_ctf_code {
    KT_CTF_DO_END,
    KT_CTF_DO_COPY, /* `size` bytes; at an odd bit it leaves the work to the `skip` instructions after it */
    KT_CTF_DO_WORD, /* an unsigned integer of `size` whole bytes that something depends on */
    KT_CTF_DO_BITS,
    KT_CTF_DO_LEB128,
    KT_CTF_DO_STRING, /* UTF-8 up to a NUL */
    KT_CTF_DO_BYTES,  /* any other string, or a BLOB */
    KT_CTF_DO_ARRAY,  /* its element's program follows */
    KT_CTF_DO_SELECT, /* `size` choices follow, then the options' programs */
    KT_CTF_DO_CHOICE,
};

struct kt_ctf_op {
    uint8_t code;
    bool may_spill; /* nothing after its place has been written yet */
    bool is_last;   /* only a plain end follows */
    uint32_t to;    /* in the record; for a choice, the number of the option */
    uint32_t size;
    uint32_t skip; /* instructions that belong to it; for a choice, the distance to its program */
    uint64_t mask; /* the alignment that comes first, less one */
    union {
        const struct kt_ctf_class *class;
        const struct kt_label *range; /* of a choice */
    };
};

enum kt_ctf_status {
    KT_CTF_OK,
    KT_CTF_SHORT,   /* it reached the limit */
    KT_CTF_OVERRUN, /* it would pass the end */
    KT_CTF_UNSELECTED,
    KT_CTF_MIXED_ORDER,
    KT_CTF_OVERSIZED,
    KT_CTF_TOO_LARGE,
    KT_CTF_UNDECLARED, /* these two are the caller's own */
    KT_CTF_STANDSTILL,
};

struct kt_ctf_machine {
    /* Positions are bits from the packet's start, which is `origin` bytes after `data`, or before it. */
    const char *data;
    int64_t origin;
    uint64_t position;
    uint64_t limit, end; /* of what has been read, and of the packet's content */
    bool was_big_endian;

    struct kt_buffer *out;
    size_t out_limit;
    uint32_t empty_elements;
    uint64_t *registers;
    uint64_t clock;
    unsigned roles_seen;
    uint64_t roles[KT_CTF_ROLE_COUNT];
    uint8_t role_bits[KT_CTF_ROLE_COUNT];
    const struct kt_ctf_class *culprit; /* after KT_CTF_UNSELECTED */
};

/* For the scopes from `first` to `last`, which share a record. NULL if memory ran out. */
const struct kt_ctf_op *kt_ctf_compile(struct kt_arena *arena, struct kt_ctf_class *const *scopes,
                                       enum kt_ctf_scope first, enum kt_ctf_scope last);
/* Fills the record at `base` in the output, and appends what that links to. */
enum kt_ctf_status kt_ctf_run(struct kt_ctf_machine *machine, const struct kt_ctf_op *op, size_t base);

KT_HOT_INLINE const char *kt_ctf_address_of(const struct kt_ctf_machine *machine, uint64_t position)
{
    return machine->data + (machine->origin + (int64_t)(position / 8));
}

/* Appends room for a record. Running out of memory shows in the output, as well. */
KT_HOT_INLINE bool kt_ctf_allocate(struct kt_ctf_machine *machine, uint64_t size, size_t *base)
{
    *base = machine->out->size;
    if (KT_UNLIKELY(*base + size > machine->out_limit || !kt_buffer_reserve(machine->out, (size_t)size)))
        return false;
    machine->out->size += (size_t)size;
    return true;
}

/* Whether its bytes in the stream, from a whole byte on, are its decoded form. */
static inline bool kt_ctf_is_plain_number(const struct kt_ctf_class *class)
{
    return kt_ctf_is_number(class) && class->length == (uint64_t)8 * class->size && !class->reversed_bits &&
           !class->roles && !class->saves_to;
}

/* Whether an array's elements are plain, with nothing between them. */
static inline bool kt_ctf_is_packed(const struct kt_ctf_class *array)
{
    return kt_ctf_is_plain_number(array->members) && array->members->alignment <= array->members->length;
}

/* The count that a timestamp of `bits` bits stands for. Its low bits wrap at most once. */
KT_HOT_INLINE uint64_t kt_ctf_extend(uint64_t clock, uint64_t value, unsigned bits)
{
    return bits == 64 ? value : clock + ((value - clock) & (((uint64_t)1 << bits) - 1));
}

#endif
