/* Finds the shortcuts that programs allow. */
#include "formats/ctf/decode/shortcut.h"

/* In bits, and far above any real header or alignment. */
#define HEADER_LIMIT 2048
#define ALIGNMENT_LIMIT 2048

static bool is_fixed_number(const struct kt_ctf_op *op)
{
    return (op->code == KT_CTF_DO_WORD || op->code == KT_CTF_DO_BITS) && !op->class->reversed_bits;
}

/* Its mask is 0 if it cannot be one. */
static struct kt_ctf_spot spot_of(const struct kt_ctf_class *class, uint64_t bit)
{
    unsigned skipped = bit % 8, bits = (unsigned)class->length;
    if (class->is_signed || skipped + bits > 64)
        return (struct kt_ctf_spot){0};
    return (struct kt_ctf_spot){.mask = UINT64_MAX >> (64 - bits),
                                .offset = (uint32_t)(bit / 8),
                                .shift = (uint8_t)(class->big_endian ? 64 - skipped - bits : skipped),
                                .big_endian = class->big_endian};
}

/* A run through a header's program that has no data. */
struct rehearsal {
    const struct kt_ctf_op *op;
    uint64_t bit, start_mask;
    bool was_big_endian;
    struct kt_ctf_form form;
    uint32_t saved_to;
    struct kt_ctf_spot saved;
};

static bool rehearse_number(struct rehearsal *run, const struct kt_ctf_class *class)
{
    struct kt_ctf_spot spot = spot_of(class, run->bit);
    bool is_time = class->roles & KT_CTF_ROLE(KT_CTF_TIME);
    if (((class->roles || class->saves_to) && !spot.mask) || (is_time && run->form.time.mask) ||
        (run->bit % 8 && class->big_endian != run->was_big_endian))
        return false;
    if (is_time)
        run->form.time = spot;
    if (class->roles & KT_CTF_ROLE(KT_CTF_EVENT_CLASS)) {
        run->form.id = spot;
        run->form.default_id = 0;
    }
    if (class->saves_to) {
        run->saved_to = class->saves_to;
        run->saved = spot;
    }
    run->was_big_endian = class->big_endian;
    run->bit += class->length;
    return true;
}

/* Goes on to the end or to a choice, as long as every place is known. */
static bool rehearse(struct rehearsal *run)
{
    for (;; run->op += 1 + run->op->skip) {
        const struct kt_ctf_op *op = run->op;
        run->bit = (run->bit + op->mask) & ~op->mask;
        if (op->mask > run->start_mask || run->bit > HEADER_LIMIT)
            return false;
        if (op->code == KT_CTF_DO_END || op->code == KT_CTF_DO_SELECT)
            return true;
        if (op->code == KT_CTF_DO_COPY && run->bit % 8 == 0)
            run->bit += (uint64_t)8 * op->size;
        else if (!is_fixed_number(op) || !rehearse_number(run, op->class))
            return false;
    }
}

static bool add_form(struct kt_ctf_forms *forms, struct rehearsal run)
{
    if (forms->count == KT_CTF_FORM_LIMIT || !rehearse(&run) || run.op->code != KT_CTF_DO_END || !run.bit ||
        run.bit % 8)
        return false;
    run.form.size = (size_t)(run.bit / 8);
    forms->items[forms->count++] = run.form;
    return true;
}

void kt_ctf_compile_forms(const struct kt_ctf_op *header, uint64_t default_id, struct kt_ctf_forms *forms)
{
    struct rehearsal run = {.op = header, .start_mask = header->mask | 7, .form.default_id = default_id};
    *forms = (struct kt_ctf_forms){.mask = (size_t)(header->mask / 8)};
    if (header->mask >= ALIGNMENT_LIMIT || !rehearse(&run) || add_form(forms, run))
        return;
    const struct kt_ctf_op *select = run.op;
    if (!select->is_last || select->class->reads_from != run.saved_to)
        return;
    forms->selector = run.saved;
    /* The first choice that covers a value wins, so none may be left out before another. */
    for (const struct kt_ctf_op *choice = select + 1; choice <= select + select->size; choice++) {
        run.op = choice + choice->skip;
        run.form.range = *choice->range;
        if (!add_form(forms, run))
            return;
    }
}

struct cutter {
    KT_VECTOR(struct kt_ctf_piece) pieces;
    struct kt_map lengths; /* by register: the instruction that last saved to it */
    bool no_memory;
};

/* The last piece, if the instruction can join it. Else a new one. */
static struct kt_ctf_piece *piece_for(struct cutter *cutter, const struct kt_ctf_op *op)
{
    struct kt_ctf_piece *last = &cutter->pieces.items[cutter->pieces.count - 1];
    if (last->sequel == KT_CTF_THEN_MORE && (op->mask < 8 || (!last->size && !last->mask))) {
        last->mask |= (uint8_t)(op->mask / 8);
        return last;
    }
    uint32_t to = last->to + last->size + (last->sequel == KT_CTF_THEN_MORE ? 0 : sizeof(struct kt_reach));
    struct kt_ctf_piece next = {.to = to, .mask = (uint8_t)(op->mask / 8), .sequel = KT_CTF_THEN_MORE};
    cutter->no_memory |= !KT_PUSH(&cutter->pieces, next);
    return cutter->no_memory ? NULL : &cutter->pieces.items[cutter->pieces.count - 1];
}

static bool add_number(struct cutter *cutter, const struct kt_ctf_op *op, struct kt_ctf_piece *piece)
{
    struct kt_map_slot *slot = kt_map_insert(&cutter->lengths, op->class->saves_to);
    cutter->no_memory |= !slot;
    if (slot)
        slot->pointer = (void *)op;
    piece->size += op->class->size;
    return slot && op->class->length == (uint64_t)8 * op->class->size;
}

static bool add_sequence(const struct cutter *cutter, const struct kt_ctf_class *class,
                         struct kt_ctf_piece *piece)
{
    const struct kt_ctf_op *length = kt_map_pointer(&cutter->lengths, class->reads_from);
    bool is_array = class->kind == KT_CLASS_ARRAY;
    if (class->extent != KT_CTF_LOCATED || !length || class->encoding >= KT_CTF_UTF16 ||
        (is_array && !kt_ctf_is_packed(class)))
        return false;
    piece->sequel = !is_array && class->encoding ? KT_CTF_THEN_TEXT : KT_CTF_THEN_ITEMS;
    piece->item_size = (uint8_t)(is_array ? class->members->size : 1);
    piece->count = spot_of(length->class, (uint64_t)8 * length->to);
    return piece->count.mask;
}

static bool add_instruction(struct cutter *cutter, const struct kt_ctf_op *op)
{
    struct kt_ctf_piece *piece = op->mask < ALIGNMENT_LIMIT ? piece_for(cutter, op) : NULL;
    if (!piece)
        return false;
    switch (op->code) {
    case KT_CTF_DO_COPY:
        piece->size += op->size;
        return true;
    case KT_CTF_DO_END:
    case KT_CTF_DO_STRING:
        piece->sequel = op->code == KT_CTF_DO_END ? KT_CTF_THEN_END : KT_CTF_THEN_STRING;
        return true;
    case KT_CTF_DO_BYTES:
    case KT_CTF_DO_ARRAY:
        return add_sequence(cutter, op->class, piece);
    default:
        return is_fixed_number(op) && add_number(cutter, op, piece);
    }
}

bool kt_ctf_compile_pieces(struct kt_arena *arena, const struct kt_ctf_op *program,
                           const struct kt_ctf_piece **pieces)
{
    struct cutter cutter = {0};
    struct kt_ctf_piece first = {.to = sizeof(struct kt_ctf_prefix), .sequel = KT_CTF_THEN_MORE};
    cutter.no_memory = !KT_PUSH(&cutter.pieces, first);
    *pieces = NULL;
    for (const struct kt_ctf_op *op = program; !cutter.no_memory && add_instruction(&cutter, op);
         op += 1 + op->skip) {
        if (op->code != KT_CTF_DO_END)
            continue;
        *pieces = kt_arena_copy(arena, cutter.pieces.items, cutter.pieces.count * sizeof(**pieces));
        cutter.no_memory = !*pieces;
        break;
    }
    free(cutter.pieces.items);
    kt_map_free(&cutter.lengths);
    return !cutter.no_memory;
}
