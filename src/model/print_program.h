/*
 * An event type's text as a flat list of strokes, each a literal and then one value. Plain numbers and
 * strings are drawn straight from the payload, with no call and no test for room. The rest are left to their
 * stroke's writer.
 */
#ifndef KT_MODEL_PRINT_PROGRAM_H
#define KT_MODEL_PRINT_PROGRAM_H

#include "base/marks.h"
#include "model/event.h"

enum kt_stroke_kind {
    KT_STROKE_CALL,    /* only its writer can */
    KT_STROKE_RECALL,  /* the same, but once for each value of its integer field */
    KT_STROKE_DECIMAL, /* its integer field */
    KT_STROKE_HEX,
    KT_STROKE_STRING, /* its field's text, up to `width` bytes */
    /* A draft picks these itself. The numbers are in this machine's byte order. */
    KT_STROKE_S32,
    KT_STROKE_U32,
    KT_STROKE_S64,
    KT_STROKE_U64,
    KT_STROKE_HEX32,
    KT_STROKE_HEX64,
    KT_STROKE_NAME, /* char[16] */
    KT_STROKE_NO_VALUE,
    KT_STROKE_END,
};

typedef void kt_stroke_writer(const kt_event *event, const void *detail, struct kt_buffer *out);

struct kt_stroke {
    char literal[16];
    uint8_t literal_size, kind;
    uint8_t size, width; /* a number is cast to `size` bytes, and padded with zeros to `width` digits */
    bool is_signed;
    uint32_t offset; /* the field's */
    const kt_field *field;
    /* Writes the same value, for any event. `detail` is this value's alone, and outlives the threads' memos.
     */
    kt_stroke_writer *put;
    const void *detail;
};

struct kt_stencil {
    const struct kt_stroke *strokes;
    size_t room;       /* for all that kt_draw() writes */
    size_t least_size; /* of a payload that it can read */
};

/* A zeroed struct is empty. */
struct kt_stencil_draft {
    KT_VECTOR(struct kt_stroke) strokes;
    struct kt_buffer literal; /* append to this what comes before the next value */
    size_t room, least_size;
    bool failed;
};

void kt_stencil_add(struct kt_stencil_draft *draft, struct kt_stroke stroke);
/* Frees the draft. False if memory ran out. */
bool kt_stencil_finish(struct kt_stencil_draft *draft, struct kt_arena *arena, struct kt_stencil *stencil);

void kt_stencil_put(const struct kt_stencil *stencil, const kt_event *event, struct kt_buffer *out);
/* Goes on from where kt_draw() stopped. */
void kt_stencil_resume(const struct kt_stencil *stencil, const struct kt_stroke *stroke,
                       const kt_event *event, struct kt_buffer *out);

/* NULL if that is left to the writer. */
KT_HOT_INLINE char *kt_draw_string(const struct kt_stroke *stroke, struct kt_span payload, char *at)
{
    struct kt_span bytes = kt_field_bytes(stroke->field, payload);
    size_t size = bytes.data ? strnlen(bytes.data, bytes.size) : SIZE_MAX;
    return size <= stroke->width ? mempcpy(at, bytes.data, size) : NULL;
}

/* Its field's bits, in no particular order. */
KT_HOT_INLINE uint64_t kt_stroke_key(const struct kt_stroke *stroke, const char *payload)
{
    return kt_load(payload + stroke->offset, stroke->field->size, KT_HOST_BIG_ENDIAN);
}

KT_HOT_INLINE char *kt_draw_recalled(const struct kt_stroke *stroke, const char *payload,
                                     struct kt_scratch *scratch, char *at)
{
    uint64_t value = kt_stroke_key(stroke, payload);
    const struct kt_memo *memo = kt_memo_for(scratch, stroke->detail, value);
    return kt_memo_holds(memo, stroke->detail, value) ? kt_copy_padded(at, memo->text, memo->size) : NULL;
}

KT_HOT_INLINE uint64_t kt_stroke_number(const struct kt_stroke *stroke, const char *payload)
{
    return kt_narrow(kt_field_load(stroke->field, payload), stroke->size, stroke->is_signed);
}

/* Draws from `stroke` on. Returns the one whose value it has to leave to the writer, or NULL at the end. */
KT_HOT_INLINE const struct kt_stroke *kt_draw(const struct kt_stroke *stroke, struct kt_span payload,
                                              struct kt_scratch *scratch, char **place)
{
    for (char *at = *place, *end;; stroke++) {
        const char *value = payload.data + stroke->offset;
        memcpy(at, stroke->literal, sizeof(stroke->literal));
        at += stroke->literal_size;
        switch ((enum kt_stroke_kind)stroke->kind) {
        case KT_STROKE_S32:
            at = kt_write_signed(at, (int32_t)kt_load32(value, KT_HOST_BIG_ENDIAN));
            continue;
        case KT_STROKE_U32:
            at = kt_write_unsigned(at, kt_load32(value, KT_HOST_BIG_ENDIAN));
            continue;
        case KT_STROKE_S64:
            at = kt_write_signed(at, (int64_t)kt_load64(value, KT_HOST_BIG_ENDIAN));
            continue;
        case KT_STROKE_U64:
            at = kt_write_unsigned(at, kt_load64(value, KT_HOST_BIG_ENDIAN));
            continue;
        case KT_STROKE_HEX32:
            at = kt_write_hex(at, kt_load32(value, KT_HOST_BIG_ENDIAN), stroke->width);
            continue;
        case KT_STROKE_HEX64:
            at = kt_write_hex(at, kt_load64(value, KT_HOST_BIG_ENDIAN), stroke->width);
            continue;
        case KT_STROKE_DECIMAL:
            at =
                kt_write_padded(at, kt_stroke_number(stroke, payload.data), stroke->is_signed, stroke->width);
            continue;
        case KT_STROKE_HEX:
            at = kt_write_hex(at, kt_stroke_number(stroke, payload.data), stroke->width);
            continue;
        case KT_STROKE_NAME:
            memcpy(at, value, sizeof(kt_bytes16));
            at += kt_first_mark(kt_load_bytes16(value) == 0);
            continue;
        case KT_STROKE_NO_VALUE:
            continue;
        case KT_STROKE_END:
            *place = at;
            return NULL;
        case KT_STROKE_STRING:
            end = kt_draw_string(stroke, payload, at);
            break;
        case KT_STROKE_RECALL:
            end = kt_draw_recalled(stroke, payload.data, scratch, at);
            break;
        case KT_STROKE_CALL:
            end = NULL;
            break;
        default:
            __builtin_unreachable();
        }
        if (KT_UNLIKELY(!end)) {
            *place = at;
            return stroke;
        }
        at = end;
    }
}

#endif
