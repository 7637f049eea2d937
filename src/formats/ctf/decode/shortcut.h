/*
 * The quick way through an ordinary event: its header is two integers at known places, and the rest is whole
 * bytes, strings and sequences of plain numbers. A shortcut never reports anything. Whatever it cannot take,
 * damage included, it leaves as it is for the machine.
 */
#ifndef KT_CTF_DECODE_SHORTCUT_H
#define KT_CTF_DECODE_SHORTCUT_H

#include "base/marks.h"
#include "formats/ctf/decode/program.h"

/* LTTng's headers have two. */
#define KT_CTF_FORM_LIMIT 4

/* An unsigned integer within eight bytes. Zeroed, it reads as 0. */
struct kt_ctf_spot {
    uint64_t mask;
    uint32_t offset;
    uint8_t shift;
    bool big_endian;
};

/* A header's layout, for some values of its selector. */
struct kt_ctf_form {
    struct kt_label range;
    struct kt_ctf_spot id, time;
    uint64_t default_id; /* 0 if it has an id */
    size_t size;
};

/* Sizes and alignments are in bytes here. */
struct kt_ctf_forms {
    struct kt_ctf_spot selector;
    size_t mask;
    size_t count; /* 0 if the header has no shortcut */
    struct kt_ctf_form items[KT_CTF_FORM_LIMIT];
};

enum kt_ctf_sequel {
    KT_CTF_THEN_END,
    KT_CTF_THEN_STRING,
    KT_CTF_THEN_MORE,
    KT_CTF_THEN_TEXT,  /* of a counted length */
    KT_CTF_THEN_ITEMS, /* a BLOB, or a sequence of plain numbers */
};

/* Bytes to copy to the record, and what follows them. The link to that comes next in the record. */
struct kt_ctf_piece {
    uint32_t to, size;
    uint8_t mask, sequel, item_size;
    struct kt_ctf_spot count; /* in the record */
};

/* How far a shortcut has got in the machine's window. */
struct kt_ctf_cursor {
    const char *at, *limit;
    uintptr_t origin; /* where the packet would start, for alignment */
};

void kt_ctf_compile_forms(const struct kt_ctf_op *header, uint64_t default_id, struct kt_ctf_forms *forms);
/* False if memory ran out. `*pieces` is NULL for a program that has no shortcut. */
bool kt_ctf_compile_pieces(struct kt_arena *arena, const struct kt_ctf_op *program,
                           const struct kt_ctf_piece **pieces);

KT_HOT_INLINE uint64_t kt_ctf_read_spot(const struct kt_ctf_spot *spot, const char *base)
{
    return kt_load64(base + spot->offset, spot->big_endian) >> spot->shift & spot->mask;
}

/* Passes any padding. Returns whether `size` bytes follow it. */
KT_HOT_INLINE bool kt_ctf_align(struct kt_ctf_cursor *cursor, size_t mask, size_t size)
{
    size_t room = (size_t)(cursor->limit - cursor->at);
    if (KT_LIKELY(!mask))
        return size <= room;
    size_t padding = (cursor->origin - (uintptr_t)cursor->at) & mask;
    cursor->at += KT_MIN(padding, room);
    return padding + size <= room;
}

KT_HOT_INLINE bool kt_ctf_parse_header(const struct kt_ctf_forms *forms, struct kt_ctf_cursor *cursor,
                                       uint64_t *id, uint64_t *clock)
{
    const struct kt_ctf_form *form = forms->items;
    if (KT_UNLIKELY(!kt_ctf_align(cursor, forms->mask, form->size)))
        return false;
    if (forms->selector.mask) {
        uint64_t selector = kt_ctf_read_spot(&forms->selector, cursor->at);
        while (!kt_label_covers(&form->range, selector))
            if (++form == forms->items + forms->count || !kt_ctf_align(cursor, 0, form->size))
                return false;
    }
    *id = kt_ctf_read_spot(&form->id, cursor->at) | form->default_id;
    *clock += (kt_ctf_read_spot(&form->time, cursor->at) - *clock) & form->time.mask;
    cursor->at += form->size;
    return true;
}

/* Passes what follows a piece, and gives the count for its link. */
KT_HOT_INLINE bool kt_ctf_pass_sequel(const struct kt_ctf_piece *piece, struct kt_ctf_cursor *cursor,
                                      const char *record, size_t *count)
{
    size_t room = (size_t)(cursor->limit - cursor->at);
    uint64_t size;
    if (KT_LIKELY(piece->sequel == KT_CTF_THEN_STRING)) {
        *count = kt_first_mark(kt_load_bytes16(cursor->at) == 0);
        *count = KT_LIKELY(*count < 16) ? *count : strnlen(cursor->at, room);
        size = *count + 1;
    } else {
        uint64_t items = kt_ctf_read_spot(&piece->count, record);
        if (items > room)
            return false;
        *count = piece->sequel == KT_CTF_THEN_TEXT ? strnlen(cursor->at, (size_t)items) : (size_t)items;
        size = items * piece->item_size;
    }
    if (KT_UNLIKELY(size > room))
        return false;
    cursor->at += size;
    return true;
}

/*
 * Fills a record of `size` bytes, and for its links appends the stream's bytes up to the last that they need.
 * Returns the size of both, or 0 if the window ends first or they need more than `room`.
 */
KT_HOT_INLINE size_t kt_ctf_parse_pieces(const struct kt_ctf_piece *piece, struct kt_ctf_cursor *cursor,
                                         char *record, size_t size, size_t room)
{
    const char *start = cursor->at;
    size_t linked = 0;
    if (KT_UNLIKELY(size > room))
        return 0;
    for (;; piece++) {
        size_t to = piece->to, run = piece->size, count;
        if (KT_UNLIKELY(!kt_ctf_align(cursor, piece->mask, run)))
            return 0;
        /* One size for nearly all types leaves nothing to mispredict. */
        memcpy(record + to, cursor->at, KT_BUFFER_SLACK);
        if (KT_UNLIKELY(run > KT_BUFFER_SLACK))
            memcpy(record + to, cursor->at, run);
        cursor->at += run;
        if (piece->sequel == KT_CTF_THEN_END)
            break;
        if (KT_UNLIKELY(piece->sequel == KT_CTF_THEN_MORE))
            continue;
        size_t distance = size - (to + run) + (size_t)(cursor->at - start);
        if (KT_UNLIKELY(!kt_ctf_pass_sequel(piece, cursor, record, &count)))
            return 0;
        memcpy(record + to + run, &(struct kt_reach){(uint32_t)distance, (uint32_t)count},
               sizeof(struct kt_reach));
        linked = (size_t)(cursor->at - start);
    }
    if (KT_UNLIKELY(size + linked > room))
        return 0;
    kt_copy_padded(record + size, start, linked);
    return size + linked;
}

#endif
