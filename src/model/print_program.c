#include "model/print_program.h"

static enum kt_print_op_kind number_kind(const struct kt_print_op *op)
{
    const kt_field *field = op->field;
    bool is_wide = field->size == 8;
    /* Widening changes nothing if the sign stays. */
    bool keeps_value =
        field->size == op->size || (field->size < op->size && field->is_signed == op->is_signed);
    if (field->big_endian != KT_HOST_BIG_ENDIAN || field->size < 4 || !keeps_value)
        return op->kind;
    if (op->kind == KT_PRINT_HEX)
        return is_wide ? KT_PRINT_HEX64 : KT_PRINT_HEX32;
    if (op->width > 1)
        return KT_PRINT_DECIMAL;
    if (op->is_signed)
        return is_wide ? KT_PRINT_S64 : KT_PRINT_S32;
    return is_wide ? KT_PRINT_U64 : KT_PRINT_U32;
}

static enum kt_print_op_kind best_kind(const struct kt_print_op *op)
{
    const kt_field *field = op->field;
    if (op->kind == KT_PRINT_CALL || field->placement == KT_COMPUTED)
        return KT_PRINT_CALL;
    if (op->kind == KT_PRINT_STRING)
        return field->placement == KT_AT_OFFSET && field->size == sizeof(kt_bytes16) ? KT_PRINT_NAME
                                                                                     : KT_PRINT_STRING;
    if (field->placement != KT_AT_OFFSET || !kt_is_integer_size(field->size))
        return KT_PRINT_CALL;
    return op->kind == KT_PRINT_MEMOISED ? KT_PRINT_MEMOISED : number_kind(op);
}

/* A long literal takes operations of its own. */
static void push(struct kt_print_program_draft *draft, struct kt_print_op op, size_t room)
{
    struct kt_span rest = kt_buffer_since(&draft->literal, 0);
    draft->room += rest.size + room;
    do {
        struct kt_print_op piece =
            rest.size > sizeof(op.literal) ? (struct kt_print_op){.kind = KT_PRINT_NO_VALUE} : op;
        piece.literal_size = (uint8_t)KT_MIN(rest.size, sizeof(piece.literal));
        memcpy(piece.literal, rest.data, piece.literal_size);
        draft->failed |= !KT_PUSH(&draft->ops, piece);
        rest = kt_span_from(rest, piece.literal_size);
    } while (rest.size);
    draft->literal.size = 0;
}

void kt_print_program_add(struct kt_print_program_draft *draft, struct kt_print_op op)
{
    op.kind = best_kind(&op);
    if (op.kind != KT_PRINT_CALL && op.kind != KT_PRINT_STRING) {
        op.offset = op.field->offset;
        draft->least_size = KT_MAX(draft->least_size, (size_t)op.offset + op.field->size);
    }
    push(draft, op,
         op.kind == KT_PRINT_MEMOISED ? KT_MEMO_TEXT_SIZE : KT_MAX(KT_NUMBER_MAX, (size_t)op.width));
}

bool kt_print_program_finish(struct kt_print_program_draft *draft, struct kt_arena *arena,
                             struct kt_print_program *print_program)
{
    push(draft, (struct kt_print_op){.kind = KT_PRINT_END}, 0);
    size_t size = draft->ops.count * sizeof(*draft->ops.items);
    const struct kt_print_op *ops =
        draft->failed || draft->literal.failed ? NULL : kt_arena_copy(arena, draft->ops.items, size);
    *print_program = (struct kt_print_program){ops, draft->room, draft->least_size};
    free(draft->ops.items);
    kt_buffer_free(&draft->literal);
    return ops;
}

static void put_value(const struct kt_print_op *op, const kt_event *event, struct kt_buffer *out)
{
    if (op->kind != KT_PRINT_MEMOISED) {
        op->put(event, op->detail, out);
        return;
    }
    uint64_t key = kt_print_op_key(op, event->payload.data);
    struct kt_memo *memo = kt_memo_for(event->scratch, op->detail, key);
    size_t start = out->size;
    if (kt_memo_recall(memo, op->detail, key, out))
        return;
    op->put(event, op->detail, out);
    kt_memo_keep(memo, op->detail, key, kt_buffer_since(out, start));
}

static void put_from(const struct kt_print_program *print_program, const struct kt_print_op *op,
                     const kt_event *event, struct kt_buffer *out)
{
    for (char *at; (at = kt_buffer_reserve(out, print_program->room)); op++) {
        op = kt_run_print_ops(op, event->payload, event->scratch, &at);
        kt_buffer_commit(out, at);
        if (!op)
            return;
        put_value(op, event, out);
    }
}

void kt_print_program_resume(const struct kt_print_program *print_program, const struct kt_print_op *op,
                             const kt_event *event, struct kt_buffer *out)
{
    put_value(op, event, out);
    put_from(print_program, op + 1, event, out);
}

void kt_print_program_put(const struct kt_print_program *print_program, const kt_event *event,
                          struct kt_buffer *out)
{
    if (KT_LIKELY(event->payload.size >= print_program->least_size)) {
        put_from(print_program, print_program->ops, event, out);
        return;
    }
    /* The record lacks part of an array. */
    for (const struct kt_print_op *op = print_program->ops;; op++) {
        kt_put(out, op->literal, op->literal_size);
        if (op->kind == KT_PRINT_END)
            return;
        if (op->put)
            op->put(event, op->detail, out);
    }
}
