/*
 * The fast path. Nearly every line has the task and CPU of a recent one, the seconds of the one before, and
 * the name of a recent one. Those are recognised a vector at a time; any other line is parsed in full, and
 * remembered.
 */
#ifndef KT_TEXT_PARSE_WALK_MEMORY_H
#define KT_TEXT_PARSE_WALK_MEMORY_H

#include "base/marks.h"
#include "formats/text/survey/catalogue.h"

#ifdef __SSE2__
#include <emmintrin.h>
#endif

#define KT_ORIGIN_VECTORS 3
#define KT_ORIGIN_BITS 8
#define KT_WORD_VECTORS 2
#define KT_WORD_BITS 9

/* A line up to the bracket after its CPU. */
struct kt_known_origin {
    kt_bytes16 key[KT_ORIGIN_VECTORS];
    struct kt_text_head head;
    uint16_t stream;
    enum kt_stored
        first_special; /* a survey does more than count the events of this kind, and of later ones */
};

/* A body up to the byte after its first word's end. */
struct kt_known_word {
    kt_bytes16 key[KT_WORD_VECTORS];
    const struct kt_text_kind *kind;
    uint32_t skip;
};

/* What lies between the CPU and the body: the flags, the part of the time that seldom changes, and the rest.
 */
struct kt_known_time {
    kt_bytes16 lead, lead_mask;
    uint64_t flags_mask, digits_mask;
    uint32_t flags_at, lead_at, digits_end; /* from the bracket on; the last is 0 if nothing is known */
    int64_t base, unit;
};

struct kt_walk_memory {
    struct kt_known_origin origins[1 << KT_ORIGIN_BITS];
    struct kt_known_word words[1 << KT_WORD_BITS];
    struct kt_known_time time;
    const struct kt_text_kind *function; /* once a line has been one */
    /* For lines of other layouts. */
    struct kt_text_task tasks[256];
    uint16_t main_streams[256]; /* by CPU, plus one */
};

/* A bit for each byte of a comparison's result. */
KT_HOT_INLINE uint64_t kt_bits_of(kt_bytes16 marks)
{
#ifdef __SSE2__
    return (uint16_t)_mm_movemask_epi8((__m128i)marks);
#else
    const uint64_t tops = 0x8080808080808080, gather = 0x0002040810204081;
    return (kt_load64(&marks, false) & tops) * gather >> 56 |
           (kt_load64((const char *)&marks + 8, false) & tops) * gather >> 56 << 8;
#endif
}

/* 64 bytes of ones, then 64 of zeros. */
extern const char kt_byte_masks[128];

/* Of the bytes from `first` on, those that lie before `size`, which is at most 64. */
KT_HOT_INLINE kt_bytes16 kt_bytes_before(size_t size, int first)
{
    return kt_load_bytes16(kt_byte_masks + 64 - size + first);
}

/* Copies the first `size` bytes, with zeros after them. Returns a hash of `bits` bits. */
KT_HOT_INLINE size_t kt_make_key(const char *text, size_t size, kt_bytes16 *key, int vectors, unsigned bits)
{
    kt_words2 sum = {0};
    for (int i = 0; i < vectors; i++) {
        key[i] = kt_load_bytes16(text + (ptrdiff_t)16 * i) & kt_bytes_before(size, 16 * i);
        sum += sum + sum + (kt_words2)key[i];
    }
    return kt_hash64(kt_hash64(sum[0]) + sum[1] + (sum[1] >> 29)) >> (64 - bits);
}

KT_HOT_INLINE bool kt_keys_equal(const kt_bytes16 *a, const kt_bytes16 *b, int vectors)
{
    kt_bytes16 same = a[0] == b[0];
    for (int i = 1; i < vectors; i++)
        same &= a[i] == b[i];
    return kt_bits_of(same) == 0xffff;
}

/* With its bracket. More than a key holds if there is none. */
KT_HOT_INLINE size_t kt_origin_size(const char *line)
{
    uint64_t brackets = (uint64_t)1 << 16 * KT_ORIGIN_VECTORS;
    for (int i = 0; i < KT_ORIGIN_VECTORS; i++)
        brackets |= kt_bits_of(kt_load_bytes16(line + (ptrdiff_t)16 * i) == ']') << 16 * i;
    return (size_t)__builtin_ctzll(brackets) + 1;
}

/* With the two bytes after it. More than a key holds if it is too long. */
KT_HOT_INLINE size_t kt_word_size(const char *body)
{
    uint64_t ends = (uint64_t)1 << 16 * KT_WORD_VECTORS;
    for (int i = 0; i < KT_WORD_VECTORS; i++) {
        kt_bytes16 bytes = kt_load_bytes16(body + (ptrdiff_t)16 * i);
        ends |= kt_bits_of((bytes == ' ') | (bytes == ':') | (bytes == '(')) << 16 * i;
    }
    return (size_t)__builtin_ctzll(ends) + 2;
}

/* Of a digit in each byte, the first lowest. */
KT_HOT_INLINE uint32_t kt_eight_digits_value(uint64_t digits)
{
    digits = (digits * 10 + (digits >> 8)) & 0x00ff00ff00ff00ff;
    digits = (digits * 100 + (digits >> 16)) & 0x0000ffff0000ffff;
    return (uint32_t)(digits * 10000 + (digits >> 32));
}

/* `at` is just past the bracket, and the line goes on past the time. */
KT_HOT_INLINE bool kt_recall_time(const struct kt_known_time *known, const char *at, uint64_t *flags,
                                  int64_t *time)
{
    const uint64_t ones = 0x0101010101010101;
    uint64_t digits = (kt_load64(at + known->digits_end - 8, false) ^ KT_ASCII_ZEROS) & known->digits_mask;
    *flags = kt_load64(at + known->flags_at, false) & known->flags_mask;
    uint64_t wrong = ((digits + 0x76 * ones) | digits) & 0x80 * ones;
    wrong |= kt_zero_bytes((*flags ^ ' ' * ones) | ~known->flags_mask);
    wrong |= kt_bits_of((kt_load_bytes16(at + known->lead_at) & known->lead_mask) == known->lead) ^ 0xffff;
    wrong |= kt_load16(at + known->digits_end, false) ^ (':' | ' ' << 8);
    *time = kt_wrapping_add(known->base, kt_eight_digits_value(digits) * known->unit);
    return !wrong;
}

struct kt_known_line {
    const struct kt_known_origin *origin;
    const struct kt_text_kind *kind;
    uint64_t flags;
    int64_t time;
    struct kt_span body;
    size_t skip;
};

/* All but its kind. */
KT_HOT_INLINE bool kt_recall_columns(const struct kt_walk_memory *memory, struct kt_span line,
                                     struct kt_known_line *known)
{
    kt_bytes16 key[KT_ORIGIN_VECTORS];
    size_t origin_size = kt_origin_size(line.data), body_at = origin_size + memory->time.digits_end + 2;
    known->origin =
        &memory->origins[kt_make_key(line.data, origin_size, key, KT_ORIGIN_VECTORS, KT_ORIGIN_BITS)];
    if (KT_UNLIKELY(body_at > line.size || origin_size > sizeof(key) ||
                    !kt_keys_equal(key, known->origin->key, KT_ORIGIN_VECTORS)))
        return false;
    known->body = (struct kt_span){line.data + body_at, line.size - body_at};
    return kt_recall_time(&memory->time, line.data + origin_size, &known->flags, &known->time);
}

KT_HOT_INLINE const struct kt_text_kind *kt_recall_kind(const struct kt_walk_memory *memory,
                                                        struct kt_span body, size_t *skip)
{
    kt_bytes16 key[KT_WORD_VECTORS];
    size_t size = kt_word_size(body.data);
    const struct kt_known_word *word =
        &memory->words[kt_make_key(body.data, size, key, KT_WORD_VECTORS, KT_WORD_BITS)];
    *skip = word->skip;
    if (KT_LIKELY(size <= KT_MIN(body.size, sizeof(key)) && kt_keys_equal(key, word->key, KT_WORD_VECTORS)))
        return word->kind;
    /* "function <-caller". There are too many to remember. */
    *skip = 0;
    struct kt_span caller = kt_span_from(body, size - 2);
    return size > 2 && kt_consume(&caller, " <-") && caller.size && !memchr(caller.data, ' ', caller.size)
               ? memory->function
               : NULL;
}

#define KT_LINE_STEP 128
#define KT_LINE_SLACK 66

/*
 * From `*at` on, finds about KT_LINE_STEP newlines, or the last ones, and gives the place after each. It
 * needs room for KT_LINE_SLACK more. Found apart from the parsing, a line's length costs that no mispredicted
 * branch.
 */
size_t kt_find_line_ends(struct kt_span block, size_t *at, uint32_t *ends);

KT_HOT_INLINE struct kt_span kt_line_between(const char *block, const uint32_t *starts)
{
    return kt_without_returns((struct kt_span){block + starts[0], starts[1] - starts[0] - 1});
}

void kt_remember_time(struct kt_known_time *known, const struct kt_text_line *line);

#endif
