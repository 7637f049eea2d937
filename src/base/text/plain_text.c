#include "base/text/plain_text.h"

static bool is_utf16(struct kt_span text)
{
    return kt_span_starts(text, "\xff\xfe") || kt_span_starts(text, "\xfe\xff");
}

bool kt_looks_like_text(struct kt_span start)
{
    bool wide = is_utf16(start);
    for (size_t at = 0; at + wide < start.size; at += 1 + wide)
        if (!start.data[at] && !start.data[at + wide])
            return false;
    return true;
}

void kt_make_text_plain(struct kt_buffer *text)
{
    struct kt_span whole = kt_buffer_since(text, 0);
    bool wide = is_utf16(whole), big_endian = kt_span_starts(whole, "\xfe");
    size_t kept = 0;
    for (size_t at = wide                                    ? 2
                     : kt_span_starts(whole, "\xef\xbb\xbf") ? 3
                                                             : 0;
         at + wide < whole.size; at += 1 + wide) {
        unsigned unit = wide ? kt_load16(whole.data + at, big_endian) : (uint8_t)whole.data[at];
        kept -= unit == '\n' && kept && text->data[kept - 1] == '\r';
        text->data[kept++] = (char)(wide && unit > 127 ? '?' : unit);
    }
    text->size = kept;
}

void kt_undo_pasting(struct kt_buffer *text)
{
    size_t kept = 0;
    for (struct kt_span rest = kt_buffer_since(text, 0); rest.size;) {
        bool is_space = kt_span_starts(rest, "\xc2\xa0");
        if (kt_span_starts(rest, "\033[")) {
            size_t end = 2;
            while (end < rest.size && (kt_is_digit(rest.data[end]) || rest.data[end] == ';'))
                end++;
            rest = kt_span_from(rest, end + 1);
            continue;
        }
        text->data[kept++] = (char)(is_space ? ' ' : rest.data[0]);
        rest = kt_span_from(rest, 1 + is_space);
    }
    text->size = kept;
}
