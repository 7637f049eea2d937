#include "formats/text/infer/pairs.h"

#include "formats/text/parse/line.h"

#define KEY_LIMIT 48
#define MINOR_BITS 20
#define PREEMPTED 0x100
#define LAST_ERROR_32 0xfffff001

static bool separates(char c)
{
    return c == ' ' || c == '\t' || c == ',' || c == '[' || c == '(' || c == '{' || c == ';';
}

static bool is_lower(char c)
{
    return c >= 'a' && c <= 'z';
}

/* The length of the name at the start of the text. kprobes have names like $retval, and hwlat nmi-count. */
static size_t name_size(struct kt_span text)
{
    size_t size = 0;
    if (!text.size || kt_is_digit(text.data[0]) || text.data[0] == '-')
        return 0;
    while (size < KT_MIN(text.size, KEY_LIMIT) &&
           (kt_is_word(text.data[size]) || text.data[size] == '-' || (!size && text.data[0] == '$')))
        size++;
    return size;
}

/* The length of the `key=` at the start of the text, or 0. */
static size_t key_size(struct kt_span text)
{
    size_t size = name_size(text);
    struct kt_span after = kt_span_from(text, size);
    return size && kt_span_starts(after, "=") && !kt_span_starts(after, "==") ? size + 1 : 0;
}

/* Where the next `key=` starts, from `at` on; or the end. */
static size_t find_key(struct kt_span text, size_t at)
{
    for (const char *sign; at < text.size && (sign = memchr(text.data + at, '=', text.size - at));) {
        size_t end = (size_t)(sign - text.data), start = end;
        while (start > at && !separates(text.data[start - 1]))
            start--;
        if ((!start || separates(text.data[start - 1])) &&
            key_size(kt_span_from(text, start)) == end + 1 - start)
            return start;
        at = end + 1;
    }
    return text.size;
}

struct kt_span kt_tidy_value(struct kt_span value)
{
    while (value.size && separates(value.data[value.size - 1]))
        value.size--;
    kt_consume_suffix(&value, " ==>");
    if (kt_span_ends(value, "]") && !memchr(value.data, '[', value.size))
        value.size--;
    if (kt_span_ends(value, ")") && !memchr(value.data, '(', value.size))
        value.size--;
    return value;
}

/* It runs up to the next key, so it may hold spaces. `*end` is where that key can start. */
static struct kt_span assigned_value(struct kt_span line, size_t start, size_t *end)
{
    for (size_t at = start + 1; kt_span_starts(kt_span_from(line, start), "\"") && at < line.size; at++) {
        if (line.data[at] == '"' && (at + 1 == line.size || separates(line.data[at + 1]))) {
            *end = at + 1;
            return (struct kt_span){line.data + start + 1, at - start - 1};
        }
    }
    *end = find_key(line, start);
    return kt_tidy_value((struct kt_span){line.data + start, *end - start});
}

/* After `key:`, `key ` or `key = `, the value is one token. */
static struct kt_span parse_loose_value(struct kt_span *rest, char separator)
{
    if (separator == ':')
        kt_consume_spaces(rest);
    struct kt_span value = kt_consume_token(rest);
    kt_consume_suffix(&value, ":");
    return kt_tidy_value(value);
}

static bool is_plain_word(struct kt_span text)
{
    for (size_t i = 0; i < text.size; i++)
        if (!is_lower(text.data[i]) && text.data[i] != '_')
            return false;
    return text.size;
}

/* In `key value`, a plain word after a word is more prose, unless the key says that a name comes. */
static bool is_loose_pair(const struct kt_text_pair *pair)
{
    return kt_span_ends(pair->key, ":") || kt_span_ends(pair->key, "= ") || !is_plain_word(pair->value) ||
           kt_span_is(pair->key, "name ") || kt_span_is(pair->key, "comm ") ||
           kt_span_is(pair->key, "function ");
}

static void visit_loose(struct kt_span rest, kt_pair_visit *visit, void *data)
{
    while (rest.size) {
        size_t size = is_lower(rest.data[0]) ? name_size(rest) : 0;
        if (size && size < rest.size && (rest.data[size] == ':' || rest.data[size] == ' ')) {
            size += kt_span_starts(kt_span_from(rest, size), " = ") ? 3 : 1;
            struct kt_span after = kt_span_from(rest, size);
            struct kt_text_pair pair = {
                {rest.data, size}, {0}, parse_loose_value(&after, rest.data[size - 1])};
            if (is_loose_pair(&pair)) {
                visit(&pair, data);
                rest = after;
                continue;
            }
        }
        while (rest.size && !separates(rest.data[0]))
            kt_advance(&rest, 1);
        rest = kt_span_from(rest, 1);
    }
}

/* `before` is the text since the last key's `=`: a word there is no part of that value if it is a number. */
static struct kt_span word_before(struct kt_span before, bool is_first)
{
    uint64_t value;
    bool is_negative;
    if (!is_first && (!kt_read_integer(kt_consume_token(&before), KT_READ_NUMBER, &value, &is_negative) ||
                      !kt_consume(&before, " ")))
        return (struct kt_span){0};
    struct kt_span word = before;
    return kt_consume_suffix(&word, " ") && is_plain_word(word) && !memchr(word.data, '_', word.size)
               ? before
               : (struct kt_span){0};
}

void kt_pairs_visit(struct kt_span line, kt_pair_visit *visit, void *data)
{
    size_t at = find_key(line, 0), last_value = 0;
    visit_loose(at < line.size ? kt_tidy_value((struct kt_span){line.data, at}) : line, visit, data);
    while (at < line.size) {
        struct kt_text_pair pair = {
            .key = {line.data + at, key_size(kt_span_from(line, at))},
            .word = word_before((struct kt_span){line.data + last_value, at - last_value}, !last_value)};
        last_value = at + pair.key.size;
        pair.value = assigned_value(line, last_value, &at);
        visit(&pair, data);
        at = find_key(line, at);
    }
}

struct kt_span kt_pairs_find(struct kt_span line, struct kt_span key)
{
    char separator = key.data[key.size - 1];
    for (size_t at = 0; at + key.size <= line.size; at++) {
        const char *found = memchr(line.data + at, key.data[0], line.size - key.size + 1 - at);
        if (!found)
            break;
        at = (size_t)(found - line.data);
        if ((at && !separates(found[-1])) || found[key.size - 1] != separator ||
            memcmp(found, key.data, key.size) != 0)
            continue;
        struct kt_span rest = kt_span_from(line, at + key.size);
        return separator == '=' ? assigned_value(line, at + key.size, &at)
                                : parse_loose_value(&rest, separator);
    }
    return (struct kt_span){0};
}

/* Task states have the bits of 4.14 and later; the older ones that went have bits that are free. */
static const struct {
    const char *word;
    uint32_t value;
} words[] = {
    {"S", 1},
    {"R", 0},
    {"D", 2},
    {"I", 0x80},
    {"T", 4},
    {"t", 8},
    {"X", 0x10},
    {"Z", 0x20},
    {"P", 0x40},
    {"x", 0x40},
    {"W", 0x80},
    {"K", 0x200},
    {"N", 0x400},
    {"n", 0x800},
    {"handled", 1},
    {"unhandled", 0},
    {"irq", 0},
    {"thread", 1},
    {"user-ret", 2},
    {"begin", 1},
    {"end", 0},
    {"SPIN", 1},
    {"READ", 2},
    {"WRITE", 4},
    {"RT", 8},
    {"PERCPU", 0x10},
    {"MUTEX", 0x20},
    /* The text does not tell the architecture. These are the bits of x86, s390 and RISC-V. */
    {"O_RDONLY", 0},
    {"O_WRONLY", 1},
    {"O_RDWR", 2},
    {"O_ACCMODE", 3},
    {"O_CREAT", 0100},
    {"O_EXCL", 0200},
    {"O_NOCTTY", 0400},
    {"O_TRUNC", 01000},
    {"O_APPEND", 02000},
    {"O_NONBLOCK", 04000},
    {"O_DSYNC", 010000},
    {"O_ASYNC", 020000},
    {"O_DIRECT", 040000},
    {"O_LARGEFILE", 0100000},
    {"O_DIRECTORY", 0200000},
    {"O_NOFOLLOW", 0400000},
    {"O_NOATIME", 01000000},
    {"O_CLOEXEC", 02000000},
    {"O_SYNC", 04010000},
    {"O_PATH", 010000000},
    {"O_TMPFILE", 020200000},
};

static bool read_words(struct kt_span text, uint64_t *value)
{
    *value = kt_consume_suffix(&text, "+") ? PREEMPTED : 0;
    while (text.size) {
        struct kt_span word = kt_span_cut(&text, '|');
        size_t i = 0;
        while (i < KT_COUNT(words) && !kt_span_is(word, words[i].word))
            i++;
        uint64_t bits = i < KT_COUNT(words) ? words[i].value : 0;
        if (i == KT_COUNT(words) &&
            !(kt_consume(&word, "0x") && kt_span_parse_digits(&word, 16, &bits) && !word.size))
            return false;
        *value |= bits;
    }
    return true;
}

static bool parse_device(struct kt_span *rest, uint64_t *value)
{
    uint64_t major, minor;
    if (!kt_consume_number(rest, &major) || !kt_consume(rest, ",") || !kt_consume_number(rest, &minor))
        return false;
    *value = major << MINOR_BITS | minor;
    return true;
}

static bool parse_integer(struct kt_span *rest, enum kt_reading reading, uint64_t *value)
{
    int64_t time = 0;
    if (kt_consume(rest, "0x") || reading == KT_READ_HEX || reading == KT_READ_RESULT)
        return kt_span_parse_digits(rest, 16, value);
    if (reading == KT_READ_DEVICE && parse_device(&(struct kt_span){rest->data, rest->size}, value))
        return parse_device(rest, value);
    if (reading == KT_READ_SECONDS && kt_consume_seconds(rest, &time).size) {
        *value = (uint64_t)time;
        return true;
    }
    return kt_span_parse_digits(rest, reading == KT_READ_OCTAL ? 8 : 10, value);
}

bool kt_is_no_value(struct kt_span text)
{
    return !text.size || kt_span_is(text, "(null)") || kt_span_is(text, "(nil)") ||
           kt_span_is(text, "(fault)") || kt_span_is(text, "(____ptrval____)") ||
           kt_span_is(text, "(ptrval)");
}

bool kt_read_integer(struct kt_span text, enum kt_reading reading, uint64_t *value, bool *is_negative)
{
    *is_negative = kt_consume(&text, "-");
    if (reading == KT_READ_WORDS && !*is_negative && (!text.size || !kt_is_digit(text.data[0])))
        return read_words(text, value);
    if (!parse_integer(&text, reading, value) || (text.size && text.data[0] != ' '))
        return false;
    if (*is_negative && *value > (uint64_t)INT64_MAX + 1)
        return false;
    *value = *is_negative ? -*value : *value;
    if (reading == KT_READ_RESULT) {
        /* The text does not say how wide a long is, but no call returns these on a 64-bit kernel. */
        *value = *value >= LAST_ERROR_32 && *value <= UINT32_MAX ? kt_narrow(*value, 4, true) : *value;
        *is_negative = (int64_t)*value < 0;
    }
    return true;
}
