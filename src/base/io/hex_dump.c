#include "base/io/hex_dump.h"

#define SIZE_LIMIT (64 * KT_MIB)
#define SHORTEST_BARE_OFFSET 6
#define OCTAL_WORD_DIGITS 6
#define OCTAL_BYTE_DIGITS 3

/* Offsets are in one of these bases. Which, shows from how they grow. */
static const unsigned bases[] = {16, 8, 10};

struct parsing {
    struct kt_buffer *bytes;
    bool swapped;
    size_t line_number;

    /* Settled by the first line of data. */
    bool started, has_offsets, has_colons, is_octal, has_words;
    struct kt_span first_offset;
    size_t group_digits;

    bool base_is_out[KT_COUNT(bases)];
    size_t line_start; /* of the last line's bytes */
    bool repeats;      /* a star stood for more lines like it */
    size_t stray_line; /* the first since the data began that is none */
};

static bool is_separator(char c)
{
    return kt_is_space(c) || c == ',' || c == '"' || c == '\\' || c == '{' || c == '}' || c == ';';
}

static struct kt_span parse_word(struct kt_span *line)
{
    while (line->size && is_separator(line->data[0]))
        *line = kt_span_from(*line, 1);
    struct kt_span word = {line->data, 0};
    while (word.size < line->size && !is_separator(line->data[word.size]))
        word.size++;
    *line = kt_span_from(*line, word.size);
    return word;
}

/* Without 0x, or the x that is left of \x. Empty unless all the rest are hex digits. */
static struct kt_span digits_of(struct kt_span word)
{
    word = kt_span_from(
        word, kt_span_starts(word, "0x") || kt_span_starts(word, "0X") ? 2 : kt_span_starts(word, "x"));
    for (size_t at = 0; at < word.size; at++)
        if (!kt_is_digit(word.data[at]) && ((word.data[at] | 0x20) < 'a' || (word.data[at] | 0x20) > 'f'))
            word.size = 0;
    return word;
}

static bool value_of(struct kt_span digits, unsigned base, uint64_t *value)
{
    return kt_span_parse_digits(&digits, base, value) && !digits.size;
}

/* Splits off an address that ends in a colon, and the column of characters at the other end. */
static struct kt_span cut_margins(struct kt_span line, struct kt_span *address)
{
    const char *bar = memchr(line.data, '|', line.size), *angle = memchr(line.data, '>', line.size);
    const char *colon = memchr(line.data, ':', line.size);
    *address = (struct kt_span){0};
    if (!colon || (bar && bar < colon) ||
        (angle && angle < colon && !memchr(line.data, '<', (size_t)(angle - line.data)))) {
        line = kt_span_cut(&line, '|');
        return kt_span_cut(&line, '>');
    }
    struct kt_span head = kt_span_cut(&line, ':');
    *address = digits_of(parse_word(&head));
    line = kt_span_trim(line);
    struct kt_span characters = kt_span_after(line, "  ");
    line.size -= characters.data ? characters.size : 0;
    return address->size ? line : kt_span_of(":");
}

static bool is_data(struct kt_span line)
{
    struct kt_span word = parse_word(&line);
    bool has_words = word.size;
    while (word.size && digits_of(word).size)
        word = parse_word(&line);
    return has_words && !word.size;
}

static void settle_layout(struct parsing *parsing, struct kt_span address, struct kt_span line)
{
    struct kt_span first = parse_word(&line), second = parse_word(&line);
    parsing->started = true;
    parsing->has_colons = address.size;
    bool has_bare_offset =
        !address.size && second.size && first.size >= SHORTEST_BARE_OFFSET && first.size != second.size;
    parsing->has_offsets = address.size || has_bare_offset;
    parsing->first_offset = address.size ? address : digits_of(first);
    struct kt_span group = has_bare_offset ? second : first;
    parsing->group_digits = digits_of(group).size;
    parsing->is_octal =
        has_bare_offset && (group.size == OCTAL_WORD_DIGITS || group.size == OCTAL_BYTE_DIGITS);
    /* od, hexdump and debuggers print numbers, while xxd groups bytes. */
    parsing->has_words = (has_bare_offset || kt_span_starts(group, "0x")) != parsing->swapped;
}

static kt_error *parse_group(struct parsing *parsing, struct kt_span digits)
{
    size_t size = parsing->is_octal ? digits.size / OCTAL_BYTE_DIGITS : (digits.size + 1) / 2;
    uint64_t value;
    if (parsing->is_octal ? digits.size % OCTAL_BYTE_DIGITS || size > sizeof(value)
                          : digits.size > 1 && digits.size % 2)
        return kt_fail(KT_BAD_INPUT, "'%.*s' is not a whole number of bytes", (int)KT_MIN(digits.size, 80),
                       digits.data);
    if (size > sizeof(value)) {
        for (size_t at = 0; at < digits.size && value_of((struct kt_span){digits.data + at, 2}, 16, &value);
             at += 2)
            kt_put_char(parsing->bytes, (char)value);
        return NULL;
    }
    if (!value_of(digits, parsing->is_octal ? 8 : 16, &value))
        return kt_fail(KT_BAD_INPUT, "'%.*s' is not octal, as its width suggests", (int)digits.size,
                       digits.data);
    for (size_t i = 0; i < size; i++)
        kt_put_char(parsing->bytes, (char)(value >> 8 * (parsing->has_words ? i : size - 1 - i)));
    return NULL;
}

static void repeat_last_line(struct parsing *parsing, size_t size)
{
    struct kt_buffer *bytes = parsing->bytes;
    size_t period = bytes->size - parsing->line_start;
    while (period && bytes->size < size && !bytes->failed)
        kt_put_char(bytes, bytes->data[bytes->size - period]);
}

/* The last offset stands alone, and cuts off what only filled the last group. */
static kt_error *parse_offset(struct parsing *parsing, struct kt_span digits, bool is_last)
{
    struct kt_buffer *bytes = parsing->bytes;
    size_t spare = is_last ? parsing->group_digits / 2 : 1;
    bool fits = false;
    for (size_t i = 0; i < KT_COUNT(bases); i++) {
        uint64_t first, offset;
        if (parsing->base_is_out[i] || !value_of(parsing->first_offset, bases[i], &first) ||
            !value_of(digits, bases[i], &offset) || offset - first > SIZE_LIMIT) {
            parsing->base_is_out[i] = true;
            continue;
        }
        if (parsing->repeats && !fits)
            repeat_last_line(parsing, (size_t)(offset - first));
        parsing->base_is_out[i] = bytes->size - (offset - first) >= spare;
        if (!parsing->base_is_out[i] && !fits)
            bytes->size = (size_t)(offset - first);
        fits |= !parsing->base_is_out[i];
    }
    parsing->repeats = false;
    return fits ? NULL
                : kt_fail(KT_BAD_INPUT, "the offset %.*s does not follow from the %zu bytes before it",
                          (int)KT_MIN(digits.size, 80), digits.data, bytes->size);
}

static kt_error *parse_line(struct parsing *parsing, struct kt_span line)
{
    /* Mail quotes it like this. */
    while (kt_span_starts(line = kt_span_trim(line), ">"))
        line = kt_span_from(line, 1);
    if (!line.size || kt_span_is(line, "*")) {
        parsing->repeats |= line.size && parsing->has_offsets;
        return NULL;
    }
    struct kt_span address;
    line = cut_margins(line, &address);
    if (!is_data(line)) {
        if (parsing->started && !parsing->stray_line)
            parsing->stray_line = parsing->line_number;
        return NULL;
    }
    if (parsing->stray_line) {
        parsing->line_number = parsing->stray_line;
        return kt_fail(KT_BAD_INPUT, "it lies within the dump, but is not bytes in hex");
    }
    if (!parsing->started)
        settle_layout(parsing, address, line);
    if (parsing->has_offsets && !parsing->has_colons)
        address = digits_of(parse_word(&line));
    if (parsing->has_offsets)
        KT_TRY(parse_offset(parsing, address, !kt_span_trim(line).size));
    parsing->line_start = parsing->bytes->size;
    for (struct kt_span word; (word = parse_word(&line)).size;)
        KT_TRY(parse_group(parsing, digits_of(word)));
    return NULL;
}

kt_error *kt_parse_hex_dump(struct kt_span text, bool swapped, struct kt_buffer *bytes)
{
    struct parsing parsing = {.bytes = bytes, .swapped = swapped};
    while (text.size) {
        parsing.line_number++;
        kt_error *error = parse_line(&parsing, kt_span_cut(&text, '\n'));
        if (error)
            return kt_error_at(error, "line %zu", parsing.line_number);
    }
    KT_NEED(!bytes->failed);
    return parsing.started ? NULL : kt_fail(KT_BAD_INPUT, "it is text, but no line of it is bytes in hex");
}
