/* Strings with C's escapes, as Babeltrace prints them. An escape takes up to four bytes. */
#ifndef KT_BASE_TEXT_QUOTE_H
#define KT_BASE_TEXT_QUOTE_H

#include "base/marks.h"

char *kt_write_escape(char *at, char c);
/* With its quotes. The text needs slack after it, as that of an arena or a buffer has. */
void kt_put_quoted(struct kt_buffer *out, struct kt_span text);

KT_HOT_INLINE kt_bytes16 kt_mark_escapes(kt_bytes16 bytes)
{
    return ((bytes & ~31) == 0) | (bytes == 0x7f) | (bytes == '\\') | (bytes == '\'') | (bytes == '"') |
           (bytes == '?');
}

/* Up to `size` bytes or a NUL, sixteen at a time. Both sides have slack. */
KT_HOT_INLINE char *kt_write_escaped(char *at, const char *text, size_t size)
{
    while (size) {
        kt_bytes16 bytes = kt_load_bytes16(text);
        memcpy(at, &bytes, sizeof(bytes));
        size_t plain = kt_first_mark(kt_mark_escapes(bytes));
        if (plain >= size || (plain < 16 && !text[plain]))
            return at + KT_MIN(plain, size);
        at = plain < 16 ? kt_write_escape(at + plain, text[plain]) : at + plain;
        plain += plain < 16;
        text += plain;
        size -= plain;
    }
    return at;
}

#endif
