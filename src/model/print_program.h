/*
 * An event type's text as a flat list of operations, each a literal and then one value. Plain numbers and
 * strings are drawn straight from the payload, with no call and no test for room. The rest are left to their
 * operation's writer.
 */
#ifndef KT_MODEL_PRINT_PROGRAM_H
#define KT_MODEL_PRINT_PROGRAM_H

#include "base/marks.h"
#include "model/event.h"

enum kt_print_op_kind {
    KT_PRINT_CALL,     /* only its writer can */
    KT_PRINT_MEMOISED, /* the same, but once for each value of its integer field */
    KT_PRINT_DECIMAL,  /* its integer field */
    KT_PRINT_HEX,
    KT_PRINT_STRING, /* its field's text, up to `width` bytes */
    /* A draft picks these itself. The numbers are in this machine's byte order. */
    KT_PRINT_S32,
    KT_PRINT_U32,
    KT_PRINT_S64,
    KT_PRINT_U64,
    KT_PRINT_HEX32,
    KT_PRINT_HEX64,
    KT_PRINT_NAME, /* char[16] */
    KT_PRINT_NO_VALUE,
    KT_PRINT_END,
};

typedef void kt_print_op_writer(const kt_event *event, const void *detail, struct kt_buffer *out);

struct kt_print_op {
    char literal[16];
    uint8_t literal_size, kind;
    uint8_t size, width; /* a number is cast to `size` bytes, and padded with zeros to `width` digits */
    bool is_signed;
    uint32_t offset; /* the field's */
    const kt_field *field;
    /* Writes the same value, for any event. `detail` is this value's alone, and outlives the threads' memos.
     */
    kt_print_op_writer *put;
    const void *detail;
};

struct kt_print_program {
    const struct kt_print_op *ops;
    size_t room;       /* for all that kt_run_print_ops() writes */
    size_t least_size; /* of a payload that it can read */
};

/* A zeroed struct is empty. */
struct kt_print_program_draft {
    KT_VECTOR(struct kt_print_op) ops;
    struct kt_buffer literal; /* append to this what comes before the next value */
    size_t room, least_size;
    bool failed;
};

void kt_print_program_add(struct kt_print_program_draft *draft, struct kt_print_op op);
/* Frees the draft. False if memory ran out. */
bool kt_print_program_finish(struct kt_print_program_draft *draft, struct kt_arena *arena,
                             struct kt_print_program *print_program);

void kt_print_program_put(const struct kt_print_program *print_program, const kt_event *event,
                          struct kt_buffer *out);
/* Goes on from where kt_run_print_ops() stopped. */
void kt_print_program_resume(const struct kt_print_program *print_program, const struct kt_print_op *op,
                             const kt_event *event, struct kt_buffer *out);

/* NULL if that is left to the writer. */
KT_HOT_INLINE char *kt_print_op_string(const struct kt_print_op *op, struct kt_span payload, char *at)
{
    struct kt_span bytes = kt_field_bytes(op->field, payload);
    size_t size = bytes.data ? strnlen(bytes.data, bytes.size) : SIZE_MAX;
    return size <= op->width ? mempcpy(at, bytes.data, size) : NULL;
}

/* Its field's bits, in no particular order. */
KT_HOT_INLINE uint64_t kt_print_op_key(const struct kt_print_op *op, const char *payload)
{
    return kt_load(payload + op->offset, op->field->size, KT_HOST_BIG_ENDIAN);
}

KT_HOT_INLINE char *kt_print_op_memoised(const struct kt_print_op *op, const char *payload,
                                         struct kt_scratch *scratch, char *at)
{
    uint64_t value = kt_print_op_key(op, payload);
    const struct kt_memo *memo = kt_memo_for(scratch, op->detail, value);
    return kt_memo_holds(memo, op->detail, value) ? kt_copy_padded(at, memo->text, memo->size) : NULL;
}

KT_HOT_INLINE uint64_t kt_print_op_number(const struct kt_print_op *op, const char *payload)
{
    return kt_narrow(kt_field_load(op->field, payload), op->size, op->is_signed);
}

/* Draws from `operation` on. Returns the one whose value it has to leave to the writer, or NULL at the end.
 */
KT_HOT_INLINE const struct kt_print_op *kt_run_print_ops(const struct kt_print_op *op, struct kt_span payload,
                                                         struct kt_scratch *scratch, char **place)
{
    for (char *at = *place, *end;; op++) {
        const char *value = payload.data + op->offset;
        memcpy(at, op->literal, sizeof(op->literal));
        at += op->literal_size;
        switch ((enum kt_print_op_kind)op->kind) {
        case KT_PRINT_S32:
            at = kt_write_signed(at, (int32_t)kt_load32(value, KT_HOST_BIG_ENDIAN));
            continue;
        case KT_PRINT_U32:
            at = kt_write_unsigned(at, kt_load32(value, KT_HOST_BIG_ENDIAN));
            continue;
        case KT_PRINT_S64:
            at = kt_write_signed(at, (int64_t)kt_load64(value, KT_HOST_BIG_ENDIAN));
            continue;
        case KT_PRINT_U64:
            at = kt_write_unsigned(at, kt_load64(value, KT_HOST_BIG_ENDIAN));
            continue;
        case KT_PRINT_HEX32:
            at = kt_write_hex(at, kt_load32(value, KT_HOST_BIG_ENDIAN), op->width);
            continue;
        case KT_PRINT_HEX64:
            at = kt_write_hex(at, kt_load64(value, KT_HOST_BIG_ENDIAN), op->width);
            continue;
        case KT_PRINT_DECIMAL:
            at = kt_write_padded(at, kt_print_op_number(op, payload.data), op->is_signed, op->width);
            continue;
        case KT_PRINT_HEX:
            at = kt_write_hex(at, kt_print_op_number(op, payload.data), op->width);
            continue;
        case KT_PRINT_NAME:
            memcpy(at, value, sizeof(kt_bytes16));
            at += kt_first_mark(kt_load_bytes16(value) == 0);
            continue;
        case KT_PRINT_NO_VALUE:
            continue;
        case KT_PRINT_END:
            *place = at;
            return NULL;
        case KT_PRINT_STRING:
            end = kt_print_op_string(op, payload, at);
            break;
        case KT_PRINT_MEMOISED:
            end = kt_print_op_memoised(op, payload.data, scratch, at);
            break;
        case KT_PRINT_CALL:
            end = NULL;
            break;
        default:
            __builtin_unreachable();
        }
        if (KT_UNLIKELY(!end)) {
            *place = at;
            return op;
        }
        at = end;
    }
}

#endif
