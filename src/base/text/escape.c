#include "base/text/escape.h"

#include "base/text/digits.h"
#include "base/text/specials.h"

#define LONG_STEP 1024
#define SHORT_STEP 128
#define RUN_STEP 32

/* The length of the printable character at the front, or 0 for a control character or broken UTF-8. */
static size_t printable_length(struct kt_span text)
{
    const uint8_t *bytes = (const uint8_t *)text.data;
    if (bytes[0] < 0x80)
        return bytes[0] >= ' ' && bytes[0] != 0x7f;
    size_t length = bytes[0] >= 0xf0 ? 4 : bytes[0] >= 0xe0 ? 3 : 2;
    if (bytes[0] < 0xc2 || bytes[0] > 0xf4 || length > text.size)
        return 0;
    uint32_t code = bytes[0] & (0x7fU >> length);
    for (size_t i = 1; i < length; i++) {
        if ((bytes[i] & 0xc0) != 0x80)
            return 0;
        code = code << 6 | (bytes[i] & 0x3f);
    }
    /* The lowest two-byte codes are control characters too. */
    static const uint32_t lowest[] = {[2] = 0xa0, [3] = 0x800, [4] = 0x10000};
    return code >= lowest[length] && code <= 0x10ffff && (code < 0xd800 || code > 0xdfff) ? length : 0;
}

static bool is_layout(char c)
{
    return c == '\n' || c == '\t';
}

/* Whether all of these bytes are printable ASCII or newlines. The compiler makes vector code of it. */
KT_HOT_INLINE bool is_plain(const char *text, size_t size)
{
    uint8_t highest = 0;
#pragma GCC unroll 8
    for (size_t i = 0; i < size; i++) {
        uint8_t rank = (uint8_t)(text[i] - ' ') & (uint8_t) - (text[i] != '\n');
        highest = KT_MAX(highest, rank);
    }
    return highest < 0x7f - ' ';
}

/* How many leading bytes are sure to be such. */
KT_HOT_INLINE size_t plain_run_inline(struct kt_span text)
{
    size_t at = 0;
    while (at + LONG_STEP <= text.size && is_plain(text.data + at, LONG_STEP))
        at += LONG_STEP;
    while (at + SHORT_STEP <= text.size && is_plain(text.data + at, SHORT_STEP))
        at += SHORT_STEP;
    while (at + RUN_STEP <= text.size && is_plain(text.data + at, RUN_STEP))
        at += RUN_STEP;
    bool is_at_tail = text.size >= RUN_STEP && at + RUN_STEP > text.size;
    return is_at_tail && is_plain(text.data + text.size - RUN_STEP, RUN_STEP) ? text.size : at;
}

KT_WIDE static size_t plain_run_wide(struct kt_span text)
{
    return plain_run_inline(text);
}

/* Every line of a report passes here. */
static size_t plain_run(struct kt_span text)
{
    return kt_runs_wide() ? plain_run_wide(text) : plain_run_inline(text);
}

static size_t safe_run(struct kt_span text, bool keep_layout)
{
    size_t at = 0;
    while (at < text.size) {
        if (keep_layout)
            at += plain_run(kt_span_from(text, at));
        for (size_t end = KT_MIN(at + RUN_STEP, text.size); at < end;) {
            if ((uint8_t)(text.data[at] - ' ') < 0x7f - ' ') {
                at++;
                continue;
            }
            size_t length =
                keep_layout && is_layout(text.data[at]) ? 1 : printable_length(kt_span_from(text, at));
            if (!length)
                return at;
            at += length;
        }
    }
    return at;
}

static void put_escaped(struct kt_buffer *out, struct kt_span text, bool keep_layout)
{
    for (;;) {
        size_t safe = safe_run(text, keep_layout);
        kt_put(out, text.data, safe);
        if (safe == text.size)
            return;
        kt_put_text(out, "\\x");
        kt_put_hex(out, (uint8_t)text.data[safe], 2);
        text = kt_span_from(text, safe + 1);
    }
}

void kt_escape_controls(struct kt_buffer *buffer, size_t start)
{
    start += safe_run(kt_buffer_since(buffer, start), true);
    if (start == buffer->size)
        return;
    struct kt_buffer rest = {0};
    kt_put_span(&rest, kt_buffer_since(buffer, start));
    buffer->size = start;
    put_escaped(buffer, kt_buffer_since(&rest, 0), true);
    buffer->failed |= rest.failed;
    kt_buffer_free(&rest);
}

void kt_put_one_line(struct kt_buffer *out, struct kt_span text)
{
    put_escaped(out, text, false);
}

/* Returns how many bytes it stood for. */
static size_t put_json_special(struct kt_buffer *out, struct kt_span text)
{
    uint8_t c = (uint8_t)text.data[0];
    size_t length = c < 0x80 ? 0 : printable_length(text);
    if (length) {
        kt_put(out, text.data, length);
        return length;
    }
    if (c == '"' || c == '\\' || is_layout((char)c)) {
        kt_put_char(out, '\\');
        kt_put_char(out, (char)(c == '\n' ? 'n' : c == '\t' ? 't' : c));
    } else {
        kt_put_text(out, c < 0x80 ? "\\u00" : "\\\\x");
        kt_put_hex(out, c, 2);
    }
    return 1;
}

/* How many leading bytes stand for themselves in JSON. The text has slack. */
KT_HOT_INLINE size_t plain_in_json(bool wide, struct kt_span text)
{
    for (size_t done = 0;; done += RUN_STEP) {
        const char *at = text.data + done;
        uint32_t found = kt_find_json_specials(wide, at);
        if (found || done + RUN_STEP >= text.size)
            return KT_MIN(done + kt_first_bit(found), text.size);
    }
}

KT_HOT_INLINE void put_json_string(bool wide, struct kt_buffer *out, struct kt_span text)
{
    kt_put_char(out, '"');
    /* A piece is looked at once it is copied, since only there it has slack. */
    for (size_t most = LONG_STEP; text.size;) {
        size_t size = KT_MIN(text.size, most);
        char *at = kt_buffer_reserve(out, size);
        if (KT_UNLIKELY(!at))
            return;
        memcpy(at, text.data, size);
        size_t plain = plain_in_json(wide, (struct kt_span){at, size});
        out->size += plain;
        text = kt_span_from(text, plain);
        if (KT_UNLIKELY(plain < size)) {
            text = kt_span_from(text, put_json_special(out, text));
            most = SHORT_STEP;
        }
    }
    kt_put_char(out, '"');
}

KT_WIDE static void put_json_string_wide(struct kt_buffer *out, struct kt_span text)
{
    put_json_string(true, out, text);
}

KT_HOT_INLINE void put_padded_json_string(bool wide, struct kt_buffer *out, struct kt_span text)
{
    char *at = text.size ? kt_buffer_reserve(out, text.size + 2) : NULL;
    if (KT_LIKELY(at && (at = kt_write_plain_json_string(wide, at, text))))
        kt_buffer_commit(out, at);
    else
        kt_put_json_string(out, text);
}

KT_WIDE static void put_padded_json_string_wide(struct kt_buffer *out, struct kt_span text)
{
    put_padded_json_string(true, out, text);
}

void kt_put_padded_json_string(struct kt_buffer *out, struct kt_span text)
{
    if (kt_runs_wide())
        put_padded_json_string_wide(out, text);
    else
        put_padded_json_string(false, out, text);
}

void kt_put_json_string(struct kt_buffer *out, struct kt_span text)
{
    if (kt_runs_wide())
        put_json_string_wide(out, text);
    else
        put_json_string(false, out, text);
}

KT_HOT_INLINE bool looks_like_formula(struct kt_span text)
{
    if (is_layout(text.data[0]))
        return true;
    while (text.size > 1 && kt_is_space(text.data[0]))
        text = kt_span_from(text, 1);
    return text.data[0] == '=' || text.data[0] == '+' || text.data[0] == '-' || text.data[0] == '@';
}

/* Some spreadsheets split at semicolons and tabs. The text has slack. */
KT_HOT_INLINE bool needs_quotes(bool wide, struct kt_span text)
{
    for (size_t done = 0; done < text.size; done += RUN_STEP) {
        const char *at = text.data + done;
        uint32_t found = kt_find32(wide, at, ',') | kt_find32(wide, at, '"') | kt_find32(wide, at, ';') |
                         kt_find32(wide, at, '\n') | kt_find32(wide, at, '\t');
        if (found)
            return done + kt_first_bit(found) < text.size;
    }
    return false;
}

/* All that can be written for so many bytes, with the last copy's excess. */
static size_t csv_room(size_t size)
{
    return 2 * (size + RUN_STEP);
}

KT_HOT_INLINE void put_csv_text(bool wide, struct kt_buffer *out, struct kt_span text)
{
    char *at = text.size ? kt_buffer_reserve(out, csv_room(text.size)) : NULL;
    if (!at)
        return;
    bool is_quoted = needs_quotes(wide, text);
    *at = '"';
    at += is_quoted;
    *at = '\'';
    at += looks_like_formula(text);
    size_t start = (size_t)(at - out->data);
    uint32_t unprintable = 0;
    const char *from = text.data, *end = from + text.size;
    for (; from < end; from += RUN_STEP, at += RUN_STEP) {
        uint32_t own = (uint32_t)kt_low_bits(KT_MIN((size_t)(end - from), RUN_STEP));
        unprintable |= kt_find_unprintable(wide, from) & own;
        memcpy(at, from, RUN_STEP);
        /* Each quote is written again, with all that follows it. */
        for (uint32_t quotes = kt_find32(wide, from, '"') & own; quotes; quotes &= quotes - 1)
            memcpy(++at + __builtin_ctz(quotes), from + __builtin_ctz(quotes), RUN_STEP);
    }
    kt_buffer_commit(out, at - (from - end));
    if (KT_UNLIKELY(unprintable))
        kt_escape_controls(out, start);
    if (is_quoted)
        kt_put_char(out, '"');
}

KT_WIDE static void put_csv_text_wide(struct kt_buffer *out, struct kt_span text)
{
    put_csv_text(true, out, text);
}

void kt_put_padded_csv_text(struct kt_buffer *out, struct kt_span text)
{
    if (kt_runs_wide())
        put_csv_text_wide(out, text);
    else
        put_csv_text(false, out, text);
}

void kt_put_csv_text(struct kt_buffer *out, struct kt_span text)
{
    /* A copy past all that can be written has the buffer's slack. */
    char *at = text.size ? kt_buffer_reserve(out, csv_room(text.size) + text.size) : NULL;
    if (at)
        kt_put_padded_csv_text(
            out, (struct kt_span){memcpy(at + csv_room(text.size), text.data, text.size), text.size});
}

void kt_double_quotes(struct kt_buffer *buffer, size_t start)
{
    size_t count = 0;
    for (size_t i = start; i < buffer->size; i++)
        count += buffer->data[i] == '"';
    char *from = count ? kt_buffer_reserve(buffer, count) : NULL;
    if (!from)
        return;
    buffer->size += count;
    for (char *to = from + count; to > from;)
        if ((*--to = *--from) == '"')
            *--to = '"';
}
