/* Other bytes for the same characters. */
#include "base/text/wide_text.h"
#include "formats/text/unwrap/copy.h"

#define HARD_SPACE "\xc2\xa0"
/* RFC 2045. */
#define QUOTED_LINE_LIMIT 76

/* By its mark, or by the zeros between the characters of ASCII. */
static bool is_wide(struct kt_span start, size_t unit, bool big_endian)
{
    size_t count = KT_MIN(start.size, 128) / unit, plain = 0;
    for (size_t i = 0; i < count; i++)
        plain += kt_load(start.data + i * unit, unit, big_endian) - 1 < 0xff;
    return plain && (kt_load(start.data, unit, big_endian) == 0xfeff || (count >= 8 && plain == count));
}

/* 0 if it is neither UTF-16 nor UTF-32. */
static size_t wide_unit_of(struct kt_span start, bool *big_endian)
{
    for (size_t unit = 4; unit >= 2; unit /= 2)
        if (is_wide(start, unit, *big_endian = false) || is_wide(start, unit, *big_endian = true))
            return unit;
    return 0;
}

void kt_undo_wide_text(struct kt_copy *copy)
{
    bool big_endian;
    size_t unit = wide_unit_of(copy->start, &big_endian);
    for (bool has_more = unit; has_more;) {
        has_more = kt_copy_read(copy);
        char *to = kt_buffer_reserve(&copy->out, 2 * copy->rest.size);
        if (!to)
            return;
        /* A piece can end within a surrogate pair. */
        while (copy->rest.size >= (has_more ? 4 : unit))
            to = kt_write_utf8(to, kt_decode_wide(&copy->rest, unit, big_endian));
        kt_buffer_commit(&copy->out, to);
    }
}

static bool has_only_returns(struct kt_span start)
{
    const char *first = memchr(start.data, '\r', start.size);
    return first && !memchr(start.data, '\n', start.size) && !memchr(start.data, '\0', start.size) &&
           memrchr(start.data, '\r', start.size) != first;
}

void kt_undo_returns(struct kt_copy *copy)
{
    for (bool is_needed = has_only_returns(copy->start); is_needed && kt_copy_read(copy);)
        for (; copy->rest.size; kt_advance(&copy->rest, 1))
            kt_put_char(&copy->out, (char)(copy->rest.data[0] == '\r' ? '\n' : copy->rest.data[0]));
}

/* The two hex digits after an equals sign. */
static bool parse_quoted(struct kt_span rest, uint64_t *byte)
{
    struct kt_span digits = {rest.data, 2};
    return rest.size >= 2 && kt_span_parse_digits(&digits, 16, byte) && !digits.size;
}

static bool is_quoted_printable(struct kt_span lines)
{
    bool shows = kt_span_after(lines, "=3D").data;
    while (lines.size) {
        struct kt_span line = kt_consume_line(&lines);
        uint64_t byte;
        if (line.size > QUOTED_LINE_LIMIT + 1)
            return false;
        shows |= line.size > QUOTED_LINE_LIMIT - 4 && kt_span_ends(line, "=");
        while (kt_span_cut(&line, '='), line.size)
            if (!parse_quoted(line, &byte))
                return false;
    }
    return shows;
}

/* The source of a mail. */
void kt_undo_quoted_printable(struct kt_copy *copy)
{
    struct kt_span line;
    for (bool is_needed = is_quoted_printable(copy->lines); is_needed && kt_copy_read_line(copy, &line);) {
        bool goes_on = kt_consume_suffix(&line, "=");
        while (line.size) {
            uint64_t byte;
            bool is_quoted = line.data[0] == '=' && parse_quoted(kt_span_from(line, 1), &byte);
            kt_put_char(&copy->out, (char)(is_quoted ? (char)byte : line.data[0]));
            kt_advance(&line, is_quoted ? 3 : 1);
        }
        if (!goes_on)
            kt_copy_put_line(copy, line);
    }
}

/* HTML mail keeps a run of spaces by making some of them no-break spaces. */
static bool has_hard_spaces(struct kt_span text)
{
    return !memchr(text.data, '\0', text.size) &&
           (kt_span_after(text, HARD_SPACE " ").data || kt_span_after(text, HARD_SPACE HARD_SPACE).data);
}

void kt_undo_hard_spaces(struct kt_copy *copy)
{
    struct kt_span line, after;
    for (bool is_needed = has_hard_spaces(copy->start) || has_hard_spaces(copy->lines);
         is_needed && kt_copy_read_line(copy, &line);) {
        for (; (after = kt_span_after(line, HARD_SPACE)).data; line = after) {
            kt_put_span(&copy->out, kt_span_between(line.data, after.data - strlen(HARD_SPACE)));
            kt_put_char(&copy->out, ' ');
        }
        kt_copy_put_line(copy, line);
    }
}

bool kt_is_encoded(struct kt_span start)
{
    return wide_unit_of(start, &(bool){0}) || has_only_returns(start) || has_hard_spaces(start);
}
