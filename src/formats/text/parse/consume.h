/* Taking small things off the front of a line. Each leaves the line alone if it returns false. */
#ifndef KT_TEXT_PARSE_CONSUME_H
#define KT_TEXT_PARSE_CONSUME_H

#include "base/util.h"

KT_HOT_INLINE void kt_advance(struct kt_span *rest, size_t count)
{
    rest->data += count;
    rest->size -= count;
}

KT_HOT_INLINE bool kt_consume(struct kt_span *rest, const char *literal)
{
    if (!kt_span_starts(*rest, literal))
        return false;
    kt_advance(rest, strlen(literal));
    return true;
}

/* Returns how many there were. */
KT_HOT_INLINE size_t kt_consume_spaces(struct kt_span *rest)
{
    size_t count = 0;
    for (; count + 8 <= rest->size; count += 8) {
        uint64_t others = kt_load64(rest->data + count, false) ^ 0x2020202020202020;
        if (others) {
            count += (size_t)__builtin_ctzll(others) / 8;
            break;
        }
    }
    while (count < rest->size && (rest->data[count] == ' ' || rest->data[count] == '\t'))
        count++;
    kt_advance(rest, count);
    return count;
}

/* A decimal number of up to 19 digits. Returns how many it has. */
KT_HOT_INLINE size_t kt_consume_number(struct kt_span *rest, uint64_t *value)
{
    size_t count = 0;
    uint64_t sum = 0;
    for (; count < rest->size && kt_is_digit(rest->data[count]); count++)
        sum = sum * 10 + (uint64_t)(rest->data[count] - '0');
    count = count > 19 ? 0 : count;
    kt_advance(rest, count);
    *value = sum;
    return count;
}

/* Seconds with a fraction, as nanoseconds. Returns the fraction's digits, or none if there is no such time.
 */
KT_HOT_INLINE struct kt_span kt_consume_seconds(struct kt_span *rest, int64_t *time)
{
    static const uint32_t units[] = {0, 100000000, 10000000, 1000000, 100000, 10000, 1000, 100, 10, 1};
    struct kt_span after = *rest, digits = {0};
    uint64_t seconds, fraction;
    if (!kt_consume_number(&after, &seconds) || !kt_consume(&after, ".") ||
        seconds >= INT64_MAX / KT_NS_PER_SECOND)
        return digits;
    size_t count = kt_consume_number(&after, &fraction);
    if (!count || count > 9)
        return digits;
    *time = (int64_t)(seconds * KT_NS_PER_SECOND + fraction * units[count]);
    *rest = after;
    return (struct kt_span){after.data - count, count};
}

/* Up to the next space, which stays. */
static inline struct kt_span kt_consume_token(struct kt_span *rest)
{
    struct kt_span token = {rest->data, 0};
    while (token.size < rest->size && !kt_is_space(rest->data[token.size]))
        token.size++;
    kt_advance(rest, token.size);
    return token;
}

KT_HOT_INLINE bool kt_span_ends(struct kt_span span, const char *suffix)
{
    size_t size = strlen(suffix);
    return span.size >= size && memcmp(span.data + span.size - size, suffix, size) == 0;
}

/* The same from the back. */
KT_HOT_INLINE bool kt_consume_suffix(struct kt_span *rest, const char *suffix)
{
    if (!kt_span_ends(*rest, suffix))
        return false;
    rest->size -= strlen(suffix);
    return true;
}

static inline struct kt_span kt_span_between(const char *start, const char *end)
{
    return (struct kt_span){start, (size_t)(end - start)};
}

/* Terminals add carriage returns, and adb adds two. */
KT_HOT_INLINE struct kt_span kt_without_returns(struct kt_span line)
{
    while (KT_UNLIKELY(line.size && line.data[line.size - 1] == '\r'))
        line.size--;
    return line;
}

/* The next line, without its end. */
KT_HOT_INLINE struct kt_span kt_consume_line(struct kt_span *rest)
{
    return kt_without_returns(kt_span_cut(rest, '\n'));
}

#endif
