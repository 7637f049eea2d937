#include "model/print_program.h"

static enum kt_stroke_kind number_kind(const struct kt_stroke *stroke)
{
    const kt_field *field = stroke->field;
    bool is_wide = field->size == 8;
    /* Widening changes nothing if the sign stays. */
    bool keeps_value =
        field->size == stroke->size || (field->size < stroke->size && field->is_signed == stroke->is_signed);
    if (field->big_endian != KT_HOST_BIG_ENDIAN || field->size < 4 || !keeps_value)
        return stroke->kind;
    if (stroke->kind == KT_STROKE_HEX)
        return is_wide ? KT_STROKE_HEX64 : KT_STROKE_HEX32;
    if (stroke->width > 1)
        return KT_STROKE_DECIMAL;
    if (stroke->is_signed)
        return is_wide ? KT_STROKE_S64 : KT_STROKE_S32;
    return is_wide ? KT_STROKE_U64 : KT_STROKE_U32;
}

static enum kt_stroke_kind best_kind(const struct kt_stroke *stroke)
{
    const kt_field *field = stroke->field;
    if (stroke->kind == KT_STROKE_CALL || field->placement == KT_COMPUTED)
        return KT_STROKE_CALL;
    if (stroke->kind == KT_STROKE_STRING)
        return field->placement == KT_AT_OFFSET && field->size == sizeof(kt_bytes16) ? KT_STROKE_NAME
                                                                                     : KT_STROKE_STRING;
    if (field->placement != KT_AT_OFFSET || !kt_is_integer_size(field->size))
        return KT_STROKE_CALL;
    return stroke->kind == KT_STROKE_RECALL ? KT_STROKE_RECALL : number_kind(stroke);
}

/* A long literal takes strokes of its own. */
static void push(struct kt_stencil_draft *draft, struct kt_stroke stroke, size_t room)
{
    struct kt_span rest = kt_buffer_since(&draft->literal, 0);
    draft->room += rest.size + room;
    do {
        struct kt_stroke piece =
            rest.size > sizeof(stroke.literal) ? (struct kt_stroke){.kind = KT_STROKE_NO_VALUE} : stroke;
        piece.literal_size = (uint8_t)KT_MIN(rest.size, sizeof(piece.literal));
        memcpy(piece.literal, rest.data, piece.literal_size);
        draft->failed |= !KT_PUSH(&draft->strokes, piece);
        rest = kt_span_from(rest, piece.literal_size);
    } while (rest.size);
    draft->literal.size = 0;
}

void kt_stencil_add(struct kt_stencil_draft *draft, struct kt_stroke stroke)
{
    stroke.kind = best_kind(&stroke);
    if (stroke.kind != KT_STROKE_CALL && stroke.kind != KT_STROKE_STRING) {
        stroke.offset = stroke.field->offset;
        draft->least_size = KT_MAX(draft->least_size, (size_t)stroke.offset + stroke.field->size);
    }
    push(draft, stroke,
         stroke.kind == KT_STROKE_RECALL ? KT_MEMO_TEXT_SIZE : KT_MAX(KT_NUMBER_MAX, (size_t)stroke.width));
}

bool kt_stencil_finish(struct kt_stencil_draft *draft, struct kt_arena *arena, struct kt_stencil *stencil)
{
    push(draft, (struct kt_stroke){.kind = KT_STROKE_END}, 0);
    size_t size = draft->strokes.count * sizeof(*draft->strokes.items);
    const struct kt_stroke *strokes =
        draft->failed || draft->literal.failed ? NULL : kt_arena_copy(arena, draft->strokes.items, size);
    *stencil = (struct kt_stencil){strokes, draft->room, draft->least_size};
    free(draft->strokes.items);
    kt_buffer_free(&draft->literal);
    return strokes;
}

static void put_value(const struct kt_stroke *stroke, const kt_event *event, struct kt_buffer *out)
{
    if (stroke->kind != KT_STROKE_RECALL) {
        stroke->put(event, stroke->detail, out);
        return;
    }
    uint64_t key = kt_stroke_key(stroke, event->payload.data);
    struct kt_memo *memo = kt_memo_for(event->scratch, stroke->detail, key);
    size_t start = out->size;
    if (kt_memo_recall(memo, stroke->detail, key, out))
        return;
    stroke->put(event, stroke->detail, out);
    kt_memo_keep(memo, stroke->detail, key, kt_buffer_since(out, start));
}

static void put_from(const struct kt_stencil *stencil, const struct kt_stroke *stroke, const kt_event *event,
                     struct kt_buffer *out)
{
    for (char *at; (at = kt_buffer_reserve(out, stencil->room)); stroke++) {
        stroke = kt_draw(stroke, event->payload, event->scratch, &at);
        kt_buffer_commit(out, at);
        if (!stroke)
            return;
        put_value(stroke, event, out);
    }
}

void kt_stencil_resume(const struct kt_stencil *stencil, const struct kt_stroke *stroke,
                       const kt_event *event, struct kt_buffer *out)
{
    put_value(stroke, event, out);
    put_from(stencil, stroke + 1, event, out);
}

void kt_stencil_put(const struct kt_stencil *stencil, const kt_event *event, struct kt_buffer *out)
{
    if (KT_LIKELY(event->payload.size >= stencil->least_size)) {
        put_from(stencil, stencil->strokes, event, out);
        return;
    }
    /* The record lacks part of an array. */
    for (const struct kt_stroke *stroke = stencil->strokes;; stroke++) {
        kt_put(out, stroke->literal, stroke->literal_size);
        if (stroke->kind == KT_STROKE_END)
            return;
        if (stroke->put)
            stroke->put(event, stroke->detail, out);
    }
}
