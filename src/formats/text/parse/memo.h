/*
 * What one thread remembers of the lines that it has parsed. Nearly every line has the columns of the one
 * before, the task and CPU (its *origin*) of a recent one, and the name of a recent one. Those are recognised
 * a vector at a time. A hash finds an entry, and the line's own bytes are then compared with it. Any other
 * line is parsed in full, and remembered. So a memo changes how fast a line is read, and never what it means.
 */
#ifndef KT_TEXT_PARSE_MEMO_H
#define KT_TEXT_PARSE_MEMO_H

#include "base/text/vector.h"
#include "formats/text/survey/catalogue.h"

#define KT_KEY_SIZE 64
#define KT_CALL_KEY_SIZE 55
#define KT_PAIR_BITS 14

/*
 * Finds entries by their hashes. They lie in the order in which they were made, so those in use share few
 * pages of memory. Entry 0 stays empty.
 */
struct kt_memo_index {
    struct kt_memo_slot {
        uint16_t tag, entry;
    } pairs[1 << KT_PAIR_BITS][2];
    size_t count;
};

struct kt_known_origin {
    _Alignas(128) char key[KT_KEY_SIZE];
    struct kt_text_head head;
    uint8_t size; /* of the key, plus one */
    uint8_t name_at, name_size;
    bool wants_name; /* its lines lack the task's name, or cut it short */
    uint16_t stream;
    uint32_t block, run; /* in a survey: its place among the runs, if it occurs in the block of this number */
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
    _Alignas(128) char key[KT_KEY_SIZE];
    uint64_t mask; /* of the bytes that count; 0 if the entry is empty */
    const struct kt_text_kind *kind;
    struct kt_kind_samples *samples; /* in a survey */
    uint16_t type;
    uint8_t size, skip;
    uint8_t action;
    char last; /* the line must end in this, unless it is 0 */
    bool keeps_lead;
    bool is_usual; /* its key is short, and it is no call */
};

/* What follows the indentation in a graph's line, if that is only a function's name and brackets. */
struct kt_known_call {
    char key[KT_CALL_KEY_SIZE];
    uint8_t size; /* 0 if the entry is empty */
    uint64_t address;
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
    struct kt_known_origin origins[2048];
    struct kt_known_word words[2048];
    struct kt_known_word function; /* for "function <-caller", of which there are too many to remember */
    struct kt_known_call calls[8192];
    struct kt_memo_index origin_index, word_index, call_index;
    struct kt_known_columns events, graph;
    uint16_t main_streams[256]; /* by CPU, plus one */
    struct kt_buffer payloads;  /* of the walk in hand: those that do not fit where their lines lie */
    struct kt_walk_memo *next;
    void *allocation;
};

/* Both are NULL if memory ran out. */
struct kt_walk_memo *kt_memo_create(void);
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

/* The entry that may be the key's. It has no branch, since which of a pair it is cannot be predicted. */
KT_HOT_INLINE size_t kt_memo_look_up(const struct kt_memo_index *index, uint64_t hash)
{
    const struct kt_memo_slot *pair = index->pairs[hash >> (64 - KT_PAIR_BITS)];
    return pair[pair[0].tag != (uint16_t)(hash >> 32)].entry;
}

/* An entry for a new key. When all of `capacity` are taken, the index starts again. */
size_t kt_memo_add(struct kt_memo_index *index, uint64_t hash, size_t capacity);

/* An origin of fewer than 8 bytes is a graph's. A column for the process may lie between the pid and the CPU.
 */
KT_HOT_INLINE uint64_t kt_origin_hash(const char *key, size_t size)
{
    if (KT_LIKELY(size >= 24))
        return kt_hash64(kt_load64(key + size - 8, false)) +
               kt_load64(key + size - 16, false) * 0xc2b2ae3d27d4eb4f +
               kt_load64(key + size - 24, false) * 0x165667b19e3779f9;
    uint64_t first = kt_load64(key, false) & kt_low_bits(8 * size);
    return size < 8
               ? kt_hash64(first)
               : kt_hash64(kt_load64(key + size - 8, false)) +
                     kt_load64(key + size / 2 - 4, false) * 0xc2b2ae3d27d4eb4f + first * 0x165667b19e3779f9;
}

/* By both ends and the middle of a name, with no branch on its size, which cannot be predicted. It is not
 * empty. */
KT_HOT_INLINE uint64_t kt_name_hash(const char *name, size_t size)
{
    size_t part = KT_MIN(size, 8);
    uint64_t mask = UINT64_MAX >> (64 - 8 * part),
             ends = kt_load64(name, false) + 3 * kt_load64(name + (size - part) / 2, false);
    uint64_t last = kt_load64(name + size - part, false) & mask;
    return kt_hash64(((ends & mask) + size) ^ __builtin_bswap64(last)) + last * 0xc2b2ae3d27d4eb4f;
}

KT_HOT_INLINE bool kt_key_matches(bool wide, const char *text, const char *key, uint64_t mask)
{
    if (KT_LIKELY(!(mask >> 32)))
        return !(~kt_same32(wide, text, key) & mask);
    return !(~(kt_same32(wide, text, key) | (uint64_t)kt_same32(wide, text + 32, key + 32) << 32) & mask);
}

KT_HOT_INLINE struct kt_known_origin *kt_recall_origin(bool wide, struct kt_walk_memo *memo, const char *text,
                                                       size_t size)
{
    struct kt_known_origin *origin =
        &memo->origins[kt_memo_look_up(&memo->origin_index, kt_origin_hash(text, size))];
    return KT_LIKELY(origin->size == size + 1 && kt_key_matches(wide, text, origin->key, kt_low_bits(size)))
               ? origin
               : NULL;
}

/* `size` is the word's, without the space or parenthesis after it. */
KT_HOT_INLINE struct kt_known_word *kt_look_up_word(struct kt_walk_memo *memo, const char *word, size_t size)
{
    return &memo->words[kt_memo_look_up(&memo->word_index, kt_name_hash(word, size + 1))];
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
    struct kt_known_word *word = kt_look_up_word(memo, text.data, size);
    if (KT_LIKELY(kt_word_matches(wide, word, text)))
        return word;
    return memo->function.kind && size < KT_KEY_SIZE && kt_is_function_call(text, size) ? &memo->function
                                                                                        : NULL;
}

#endif
