/*
 * What one thread remembers of the lines that it has parsed. Nearly every line has the columns of the one
 * before, the task and CPU (its *origin*) of a recent one, and the name of a recent one. Those are recognised
 * a vector at a time. A hash finds an entry, and the line's own bytes are then compared with it. Any other
 * line is parsed in full, and remembered. So a memo changes how fast a line is read, and never what it means.
 */
#ifndef KT_TEXT_PARSE_MEMO_H
#define KT_TEXT_PARSE_MEMO_H

#include "formats/text/parse/vector.h"
#include "formats/text/survey/catalogue.h"

#define KT_KEY_SIZE 64
#define KT_ORIGIN_BITS 11
#define KT_WORD_BITS 10

struct kt_known_origin {
    char key[KT_KEY_SIZE];
    struct kt_text_head head;
    uint8_t size; /* of the key, plus one */
    uint8_t name_at, name_size;
    bool wants_name; /* its lines lack the task's name, or cut it short */
    uint16_t stream;
    uint32_t block, run; /* in a survey: its place among the runs, if it occurs in the block of this number */
    uint32_t unused[2];
};

enum kt_word_action {
    KT_WORD_PLAIN,
    KT_WORD_UNLOADED, /* the same, but its type may not be loaded: the walk that met it only counted */
    KT_WORD_STORED,
    KT_WORD_ENTRY,
    KT_WORD_EXIT,
};

/* The start of a body, which names its event. */
struct kt_known_word {
    char key[KT_KEY_SIZE];
    uint64_t mask; /* of the bytes that count; 0 if the entry is empty */
    const struct kt_text_kind *kind;
    struct kt_kind_samples *samples; /* in a survey */
    uint16_t type;
    uint8_t size, skip;
    uint8_t action;
    char last; /* the line must end in this, unless it is 0 */
    bool keeps_lead;
};

/* 32 bytes that hold a line's flags and time: what each may be, and where the two lie. */
struct kt_known_time {
    uint8_t low[32], range[32];
    uint64_t flags_mask, digits_mask;
    uint32_t flags_at, digits_at, size;
    int64_t base, unit;
};

/* An event's line is its origin and then its time; a graph's has them the other way round. */
struct kt_known_columns {
    struct kt_known_time time;
    uint32_t origin_size;
    bool is_set;
    bool ends_in_bracket; /* its origin does, so its size can be found in each line */
    bool has_lead;        /* spaces and numbers may come before the event's name */
    bool is_perf, is_timed;
};

struct kt_walk_memo {
    struct kt_known_origin origins[1 << KT_ORIGIN_BITS];
    struct kt_known_word words[1 << KT_WORD_BITS];
    struct kt_known_word function; /* for "function <-caller", of which there are too many to remember */
    struct kt_known_columns events, graph;
    uint16_t main_streams[256]; /* by CPU, plus one */
    struct kt_buffer payloads;  /* of the walk in hand: those that do not fit where their lines lie */
    struct kt_walk_memo *next;
};

/* NULL if memory ran out. */
struct kt_walk_memo *kt_memo_borrow(struct kt_text_file *text);
void kt_memo_return(struct kt_text_file *text, struct kt_walk_memo *memo);
/* With all that follow it in its list. */
void kt_memo_free(struct kt_walk_memo *memo);

/* Returns the line's entry, or NULL if it cannot have one. `text` is the whole line. */
struct kt_known_origin *kt_remember_columns(struct kt_walk_memo *memo, struct kt_span text,
                                            const struct kt_text_line *line, const struct kt_naming *naming);
/* NULL if the name cannot be remembered. The caller fills in what it means. */
struct kt_known_word *kt_remember_word(struct kt_walk_memo *memo, const struct kt_text_line *line,
                                       const struct kt_naming *naming);

/* By the key's last bytes, where pids, CPUs and the names within a system differ. */
KT_HOT_INLINE size_t kt_key_hash(const char *key, size_t size, unsigned bits)
{
    uint64_t last = kt_load64(key + KT_MAX(size, 8) - 8, false) & kt_low_bits(8 * size);
    uint64_t before = kt_load64(key + KT_MAX(size, 16) - 16, false) & kt_low_bits(8 * size);
    return (size_t)((last * 0x9e3779b97f4a7c15 + before * 0xc2b2ae3d27d4eb4f) >> (64 - bits));
}

/* A column for the process may lie between the pid and the CPU. */
KT_HOT_INLINE size_t kt_origin_hash(const char *key, size_t size)
{
    uint64_t further = size >= 24 ? kt_load64(key + size - 24, false) : 0;
    return kt_key_hash(key, size, KT_ORIGIN_BITS) ^
           (size_t)(further * 0x165667b19e3779f9 >> (64 - KT_ORIGIN_BITS));
}

KT_HOT_INLINE bool kt_key_matches(bool wide, const char *text, const char *key, uint64_t mask)
{
    if (KT_LIKELY(!(mask >> 32)))
        return !(~kt_same32(wide, text, key) & mask);
    return !(~(kt_same32(wide, text, key) | (uint64_t)kt_same32(wide, text + 32, key + 32) << 32) & mask);
}

/* An entry that is pushed out moves next door, so that two which share a place can both stay. */
KT_HOT_INLINE struct kt_known_origin *kt_recall_origin(bool wide, struct kt_walk_memo *memo, const char *text,
                                                       size_t size)
{
    size_t slot = kt_origin_hash(text, size);
    struct kt_known_origin *origin = &memo->origins[slot];
    if (KT_LIKELY(origin->size == size + 1 && kt_key_matches(wide, text, origin->key, kt_low_bits(size))))
        return origin;
    origin = &memo->origins[slot ^ 1];
    return origin->size == size + 1 && kt_key_matches(wide, text, origin->key, kt_low_bits(size)) ? origin
                                                                                                  : NULL;
}

KT_HOT_INLINE bool kt_recall_time(bool wide, const struct kt_known_time *known, const char *at, int64_t *time)
{
    uint64_t digits = (kt_load64(at + known->digits_at - 8, false) ^ KT_ASCII_ZEROS) & known->digits_mask;
    *time = kt_wrapping_add(known->base, kt_eight_digits_value(digits) * known->unit);
    return kt_all_within(wide, at, known->low, known->range);
}

/* How many bytes come before the first that could start a name. */
KT_HOT_INLINE size_t kt_lead_size(bool wide, struct kt_span body)
{
    size_t at = 0;
    uint32_t letters;
    while (!(letters = kt_above32(wide, body.data + at, '9')) && at + 32 < body.size)
        at += 32;
    return KT_MIN(at + kt_first_bit(letters), body.size);
}

/* Up to the space or parenthesis that ends it; KT_KEY_SIZE or more if there is none. */
KT_HOT_INLINE size_t kt_word_size(bool wide, const char *word)
{
    uint32_t ends = kt_find32(wide, word, ' ') | kt_find32(wide, word, '(');
    if (KT_LIKELY(ends))
        return (size_t)__builtin_ctz(ends);
    return 32 + kt_first_bit(kt_find32(wide, word + 32, ' ') | kt_find32(wide, word + 32, '('));
}

KT_HOT_INLINE bool kt_word_matches(bool wide, const struct kt_known_word *word, struct kt_span text)
{
    return word->mask && kt_key_matches(wide, text.data, word->key, word->mask) && word->size <= text.size &&
           (!word->last | (word->last == text.data[text.size - 1]));
}

KT_HOT_INLINE struct kt_known_word *kt_recall_word(bool wide, struct kt_walk_memo *memo, struct kt_span text)
{
    size_t size = kt_word_size(wide, text.data);
    if (KT_UNLIKELY(size >= text.size))
        return NULL;
    size_t slot = kt_key_hash(text.data, size, KT_WORD_BITS);
    if (KT_LIKELY(kt_word_matches(wide, &memo->words[slot], text)))
        return &memo->words[slot];
    if (kt_word_matches(wide, &memo->words[slot ^ 1], text))
        return &memo->words[slot ^ 1];
    return memo->function.kind && size < KT_KEY_SIZE && kt_is_function_call(text, size) ? &memo->function
                                                                                        : NULL;
}

#endif
