/* Strings with C's escapes, as Babeltrace prints them. An escape takes up to four bytes. */
#ifndef KT_BASE_QUOTE_H
#define KT_BASE_QUOTE_H

#include "base/buffer.h"
#include "base/digits.h"

char *kt_write_escape(char *at, char c);
/* With its quotes. The text needs slack after it, as that of an arena or a buffer has. */
void kt_put_quoted(struct kt_buffer *out, struct kt_span text);

/* Up to `size` bytes or a NUL, sixteen at a time. Both sides have slack. */
KT_HOT_INLINE char *kt_write_escaped(char *at, const char *text, size_t size)
{
    while (size) {
        kt_bytes16 bytes;
        memcpy(&bytes, text, sizeof(bytes));
        memcpy(at, &bytes, sizeof(bytes));
        kt_bytes16 special = ((bytes & ~31) == 0) | (bytes == 0x7f) | (bytes == '\\') | (bytes == '\'') |
                             (bytes == '"') | (bytes == '?');
        kt_words2 marks = (kt_words2)special;
        uint64_t low = kt_load64(&marks, false), high = kt_load64((const char *)&marks + 8, false);
        size_t plain = low    ? (size_t)__builtin_ctzll(low) / 8
                       : high ? 8 + (size_t)__builtin_ctzll(high) / 8
                              : 16;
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
