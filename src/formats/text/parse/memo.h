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
#define KT_CALL_KEY_SIZE 54
#define KT_HASHED_SIZE 32
#define KT_SLOT_BITS 16
#define KT_PROBE_LIMIT 4

/*
 * Finds entries by their hashes. They lie in the order in which they were made, so those in use share few
 * pages of memory. Entry 0 stays empty.
 */
struct kt_memo_index {
    uint16_t slots[(1 << KT_SLOT_BITS) + KT_PROBE_LIMIT];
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
    uint8_t closing; /* all ones if the line must end in a parenthesis, else 0 */
    bool keeps_lead, is_switch;
    bool is_usual; /* its key is short, and it is no call */
};

/* What follows the indentation in a graph's line, if that tells only a shape and a function. */
struct kt_known_call {
    char key[KT_CALL_KEY_SIZE];
    uint8_t size; /* of the key, plus one */
    uint8_t shape;
    uint64_t address;
};

/* What each of 32 bytes may be. */
struct kt_known_bytes {
    uint8_t low[32], range[32];
};

/* Those that hold a line's flags and time, and where the two lie. */
struct kt_known_time {
    struct kt_known_bytes bytes;
    uint64_t flags_mask, digits_mask;
    uint32_t flags_at, digits_at, size, unit;
    int64_t base;
};

/* The same for a graph's column of durations, with its bar and the margin after that. */
struct kt_known_duration {
    _Alignas(128) struct kt_known_bytes bytes;
    uint32_t size; /* 0 if the entry is empty */
    /* These make "1234.567" of its digits' values; or nothing, and then the base is KT_NO_DURATION. */
    uint32_t digits_at, shift;
    uint64_t mask;
    int64_t base;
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
    struct kt_known_duration durations[32]; /* by the place of the point, or else of the bar */
    struct kt_memo_index origin_index, word_index, call_index;
    struct kt_known_columns events, graph;
    uint16_t main_streams[256]; /* by CPU, plus one */
    bool has_call_words;
    size_t usual_size;              /* enough for the payloads of a chunk like the last */
    size_t event_reach, call_reach; /* see kt_lines_to_try() */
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

/* `column` has been parsed. One that is not of the usual forms is not remembered. */
void kt_remember_duration(struct kt_known_duration *known, struct kt_span column, size_t point);

/* The first of those that may lead to a key's entry. */
KT_HOT_INLINE const uint16_t *kt_memo_slots(const struct kt_memo_index *index, uint64_t hash)
{
    return &index->slots[hash >> (64 - KT_SLOT_BITS)];
}

/* The first `entry` for the hash of which `matches` is true; or NULL. Nearly always it is in the first slot.
 */
#define KT_MEMO_FIND(entries, index, hash, entry, matches)                                            \
    ({                                                                                                \
        const uint16_t *slots = kt_memo_slots(index, hash);                                           \
        __auto_type(entry) = &(entries)[slots[0]];                                                    \
        if (KT_UNLIKELY(!(matches))) {                                                                \
            size_t probe = 1;                                                                         \
            do                                                                                        \
                (entry) = probe < KT_PROBE_LIMIT && slots[probe] ? &(entries)[slots[probe++]] : NULL; \
            while ((entry) && !(matches));                                                            \
        }                                                                                             \
        (entry);                                                                                      \
    })

/* An entry for a new key. When all of `capacity` are taken, the index starts again. */
size_t kt_memo_add(struct kt_memo_index *index, uint64_t hash, size_t capacity);

/* Of up to KT_HASHED_SIZE bytes, with no branch on their size, which cannot be predicted. */
KT_HOT_INLINE uint64_t kt_key_hash(const char *key, size_t size)
{
    static const uint64_t masks[8] = {UINT64_MAX, UINT64_MAX, UINT64_MAX, UINT64_MAX};
    const char *mask = (const char *)masks + KT_HASHED_SIZE - size;
    kt_words2 low = (kt_words2)(kt_load_bytes16(key) & kt_load_bytes16(mask));
    kt_words2 sum = low + (kt_words2)(kt_load_bytes16(key + 16) & kt_load_bytes16(mask + 16)) * 2;
    return kt_hash64(kt_hash64(sum[0]) + (sum[1] >> 23 | sum[1] << 41));
}

/* By its end, where the pid and the CPU are. */
KT_HOT_INLINE uint64_t kt_origin_hash(const char *key, size_t size)
{
    if (KT_UNLIKELY(size < 24))
        return kt_key_hash(key, size);
    uint64_t hash = kt_hash64(kt_load64(key + size - 24, false)) + kt_load64(key + size - 16, false);
    return kt_hash64(kt_hash64(hash) + kt_load64(key + size - 8, false));
}

/* `size` is the word's, without the space or parenthesis after it. */
KT_HOT_INLINE uint64_t kt_word_hash(const char *word, size_t size)
{
    return kt_key_hash(word, KT_MIN(size + 1, KT_HASHED_SIZE));
}

KT_HOT_INLINE bool kt_key_matches(bool wide, const char *text, const char *key, uint64_t mask)
{
    uint64_t same = kt_same32(wide, text, key);
    if (KT_UNLIKELY(mask >> 32))
        same |= (uint64_t)kt_same32(wide, text + 32, key + 32) << 32;
    return !(~same & mask);
}

KT_HOT_INLINE struct kt_known_origin *kt_recall_origin(bool wide, struct kt_walk_memo *memo, const char *text,
                                                       size_t size)
{
    return KT_MEMO_FIND(memo->origins, &memo->origin_index, kt_origin_hash(text, size), origin,
                        origin->size == size + 1 &&
                            kt_key_matches(wide, text, origin->key, kt_low_bits(size)));
}

/* The digits are for kt_convert_digits(), with the time's unit and base. */
KT_HOT_INLINE bool kt_recall_digits(bool wide, const struct kt_known_time *known, const char *at,
                                    int64_t *digits)
{
    *digits = (int64_t)(kt_load64(at + known->digits_at - 8, false) & known->digits_mask);
    return kt_all_within(wide, at, known->bytes.low, known->bytes.range);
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
    uint32_t ends = kt_find_either32(wide, word, ' ', '(');
    if (KT_LIKELY(ends))
        return (size_t)__builtin_ctz(ends);
    return 32 + kt_first_bit(kt_find_either32(wide, word + 32, ' ', '('));
}

KT_HOT_INLINE bool kt_word_allows_end(const struct kt_known_word *word, char last)
{
    return !((last ^ ')') & word->closing);
}

KT_HOT_INLINE bool kt_word_matches(bool wide, const struct kt_known_word *word, struct kt_span text)
{
    return word->mask && kt_key_matches(wide, text.data, word->key, word->mask) && word->size <= text.size &&
           kt_word_allows_end(word, text.data[text.size - 1]);
}

KT_HOT_INLINE struct kt_known_word *kt_recall_word(bool wide, struct kt_walk_memo *memo, struct kt_span text)
{
    size_t size = kt_word_size(wide, text.data);
    if (KT_UNLIKELY(size >= text.size))
        return NULL;
    struct kt_known_word *found = KT_MEMO_FIND(memo->words, &memo->word_index, kt_word_hash(text.data, size),
                                               word, kt_word_matches(wide, word, text));
    if (KT_LIKELY(found))
        return found;
    return memo->function.kind && size < KT_KEY_SIZE && kt_is_function_call(text, size) ? &memo->function
                                                                                        : NULL;
}

#endif
