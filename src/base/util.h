/* Small helpers that every layer uses. */
#ifndef KT_BASE_UTIL_H
#define KT_BASE_UTIL_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

#define KT_COUNT(array) (sizeof(array) / sizeof((array)[0]))
#define KT_MIN(a, b) ((a) < (b) ? (a) : (b))
#define KT_MAX(a, b) ((a) > (b) ? (a) : (b))
#define KT_LIKELY(condition) __builtin_expect(!!(condition), 1)
#define KT_UNLIKELY(condition) __builtin_expect(!!(condition), 0)
#define KT_ASSUME(condition) ((condition) ? (void)0 : __builtin_unreachable())
#define KT_PRINTF(format_at, first_at) __attribute__((format(printf, format_at, first_at)))
#define KT_HOT_INLINE static inline __attribute__((always_inline))

#define KT_KIB ((size_t)1 << 10)
#define KT_MIB ((size_t)1 << 20)
#define KT_NS_PER_SECOND 1000000000
#define KT_NS_PER_MS ((int64_t)1000000)

#define KT_HOST_BIG_ENDIAN (__BYTE_ORDER__ == __ORDER_BIG_ENDIAN__)

/* Text that need not end in NUL. */
struct kt_span {
    const char *data;
    size_t size;
};

static inline struct kt_span kt_span_of(const char *text)
{
    return (struct kt_span){text, strlen(text)};
}

static inline bool kt_span_equal(struct kt_span a, struct kt_span b)
{
    return a.size == b.size && (a.size == 0 || memcmp(a.data, b.data, a.size) == 0);
}

static inline bool kt_span_is(struct kt_span span, const char *text)
{
    return kt_span_equal(span, kt_span_of(text));
}

static inline bool kt_span_starts(struct kt_span span, const char *prefix)
{
    size_t size = strlen(prefix);
    return span.size >= size && memcmp(span.data, prefix, size) == 0;
}

static inline struct kt_span kt_span_from(struct kt_span span, size_t start)
{
    start = KT_MIN(start, span.size);
    return (struct kt_span){span.data + start, span.size - start};
}

/* Takes the text up to the next `separator`, and that too, off the front of `rest`. */
static inline struct kt_span kt_span_cut(struct kt_span *rest, char separator)
{
    const char *end = rest->size ? memchr(rest->data, separator, rest->size) : NULL;
    struct kt_span head = {rest->data, end ? (size_t)(end - rest->data) : rest->size};
    *rest = kt_span_from(*rest, head.size + 1);
    return head;
}

/* Whether it is one of the words in `list`, which spaces separate. */
static inline bool kt_span_is_among(struct kt_span word, const char *list)
{
    for (struct kt_span rest = kt_span_of(list); rest.size;)
        if (kt_span_equal(kt_span_cut(&rest, ' '), word))
            return true;
    return false;
}

/* NULL is a text that is not known, and so differs from none. */
static inline bool kt_known_to_differ(const char *a, const char *b)
{
    return a && b && strcmp(a, b) != 0;
}

static inline bool kt_is_space(char c)
{
    return c == ' ' || (c >= '\t' && c <= '\r');
}

static inline bool kt_is_digit(char c)
{
    return c >= '0' && c <= '9';
}

static inline bool kt_is_alnum(char c)
{
    return kt_is_digit(c) || ((c | 0x20) >= 'a' && (c | 0x20) <= 'z');
}

static inline bool kt_is_word(char c)
{
    return kt_is_alnum(c) || c == '_';
}

static inline struct kt_span kt_span_trim(struct kt_span span)
{
    while (span.size && kt_is_space(span.data[0]))
        span = kt_span_from(span, 1);
    while (span.size && kt_is_space(span.data[span.size - 1]))
        span.size--;
    return span;
}

/* The text after the first `needle`; its data is NULL if there is none. */
static inline struct kt_span kt_span_after(struct kt_span span, const char *needle)
{
    const char *found = span.size ? memmem(span.data, span.size, needle, strlen(needle)) : NULL;
    return found ? kt_span_from(span, (size_t)(found - span.data) + strlen(needle)) : (struct kt_span){0};
}

/* Takes digits of this base off the front. False if there are none, or they exceed 64 bits. */
static inline bool kt_span_parse_digits(struct kt_span *rest, unsigned base, uint64_t *value)
{
    size_t at = 0;
    for (*value = 0; at < rest->size && kt_is_alnum(rest->data[at]); at++) {
        char c = rest->data[at];
        unsigned digit = kt_is_digit(c) ? (unsigned)(c - '0') : (unsigned)((c | 0x20) - 'a' + 10);
        if (digit >= base)
            break;
        if (__builtin_mul_overflow(*value, base, value) || __builtin_add_overflow(*value, digit, value))
            return false;
    }
    *rest = kt_span_from(*rest, at);
    return at > 0;
}

/* As above, with the base taken from C's prefixes. */
static inline bool kt_span_parse_c_number(struct kt_span *rest, uint64_t *value)
{
    if (kt_span_starts(*rest, "0x") || kt_span_starts(*rest, "0X")) {
        *rest = kt_span_from(*rest, 2);
        return kt_span_parse_digits(rest, 16, value);
    }
    return kt_span_parse_digits(rest, kt_span_starts(*rest, "0") ? 8 : 10, value);
}

/* The same, after a sign if there is one. A negative number is given as its 64 bits. */
static inline bool kt_span_parse_signed(struct kt_span *rest, uint64_t *value)
{
    bool negative = kt_span_starts(*rest, "-");
    *rest = kt_span_from(*rest, negative || kt_span_starts(*rest, "+"));
    if (!kt_span_parse_c_number(rest, value))
        return false;
    *value = negative ? -*value : *value;
    return true;
}

KT_HOT_INLINE uint16_t kt_load16(const void *at, bool big_endian)
{
    uint16_t value;
    memcpy(&value, at, sizeof(value));
    return big_endian != KT_HOST_BIG_ENDIAN ? __builtin_bswap16(value) : value;
}

KT_HOT_INLINE uint32_t kt_load32(const void *at, bool big_endian)
{
    uint32_t value;
    memcpy(&value, at, sizeof(value));
    return big_endian != KT_HOST_BIG_ENDIAN ? __builtin_bswap32(value) : value;
}

KT_HOT_INLINE uint64_t kt_load64(const void *at, bool big_endian)
{
    uint64_t value;
    memcpy(&value, at, sizeof(value));
    return big_endian != KT_HOST_BIG_ENDIAN ? __builtin_bswap64(value) : value;
}

/* `size` is 1, 2, 4 or 8. */
KT_HOT_INLINE uint64_t kt_load(const void *at, size_t size, bool big_endian)
{
    if (size == 4)
        return kt_load32(at, big_endian);
    if (size == 8)
        return kt_load64(at, big_endian);
    return size == 2 ? kt_load16(at, big_endian) : *(const uint8_t *)at;
}

static inline bool kt_is_integer_size(uint64_t size)
{
    return size == 1 || size == 2 || size == 4 || size == 8;
}

/* What a C cast to an integer of `size` bytes leaves of `value`, widened again to 64 bits. */
KT_HOT_INLINE uint64_t kt_narrow(uint64_t value, size_t size, bool is_signed)
{
    unsigned spare = (64 - 8 * (unsigned)size) & 63;
    return is_signed ? (uint64_t)((int64_t)(value << spare) >> spare) : value << spare >> spare;
}

KT_HOT_INLINE uint64_t kt_magnitude(int64_t value)
{
    return value < 0 ? -(uint64_t)value : (uint64_t)value;
}

/* Times come from input, so their sums wrap instead of overflowing. */
static inline int64_t kt_wrapping_add(int64_t a, int64_t b)
{
    return (int64_t)((uint64_t)a + (uint64_t)b);
}

static inline int64_t kt_wrapping_sub(int64_t a, int64_t b)
{
    return (int64_t)((uint64_t)a - (uint64_t)b);
}

/* What one thread wrote, the next finds in another core's cache. Asking early hides that; any address will
 * do. */
KT_HOT_INLINE void kt_prefetch(const void *at, size_t ahead)
{
    __builtin_prefetch((const void *)((uintptr_t)at + ahead)); /* NOLINT(performance-no-int-to-ptr) */
}

static inline uint64_t kt_hash64(uint64_t key)
{
    return key * 0x9e3779b97f4a7c15;
}

static inline uint64_t kt_hash_more(uint64_t hash, uint64_t word)
{
    return kt_hash64(hash ^ hash >> 29 ^ word) + 1;
}

static inline uint64_t kt_hash_span(uint64_t hash, struct kt_span text)
{
    for (size_t at = 0; at < text.size; at++)
        hash = kt_hash_more(hash, (uint8_t)text.data[at]);
    return hash;
}

/* Makes room for `needed` items in a growing array; `items` is the address of its pointer. */
static inline bool kt_grow(void *items, size_t *capacity, size_t needed, size_t item_size)
{
    if (KT_LIKELY(needed <= *capacity))
        return true;
    size_t grown = KT_MAX(needed, *capacity + *capacity / 2 + 8);
    void *old;
    memcpy(&old, items, sizeof(old));
    void *moved = reallocarray(old, grown, item_size);
    if (!moved)
        return false;
    memcpy(items, &moved, sizeof(moved));
    *capacity = grown;
    return true;
}

#define KT_VECTOR(type)          \
    struct {                     \
        __typeof__(type) *items; \
        size_t count, capacity;  \
    }
/* NOLINTNEXTLINE(bugprone-sizeof-expression): the items may well be pointers */
#define KT_ITEM_SIZE(vector) sizeof(*(vector)->items)
#define KT_RESERVE(vector, needed) \
    kt_grow(&(vector)->items, &(vector)->capacity, (needed), KT_ITEM_SIZE(vector))
/* False if memory ran out. */
#define KT_PUSH(vector, ...)                    \
    (KT_RESERVE(vector, (vector)->count + 1) && \
     ((vector)->items[(vector)->count] = (__VA_ARGS__), ++(vector)->count))
#define KT_SORT(vector, compare) \
    ((vector)->count ? qsort((vector)->items, (vector)->count, KT_ITEM_SIZE(vector), compare) : (void)0)
#define KT_COMPARE(a, b) (((a) > (b)) - ((a) < (b)))

#endif
