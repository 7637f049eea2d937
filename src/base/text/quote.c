#include "base/text/quote.h"

char *kt_write_escape(char *at, char c)
{
    static const char plain[] = "\\'\"?\a\b\033\f\n\r\t\v", escaped[] = "\\'\"?abefnrtv";
    const char *found = strchr(plain, c);
    *at++ = '\\';
    *at++ = (char)(found ? escaped[found - plain] : 'x');
    return found ? at : kt_write_hex(at, (uint8_t)c, 2);
}

void kt_put_quoted(struct kt_buffer *out, struct kt_span text)
{
    char *at = kt_buffer_reserve(out, 4 * text.size + 2);
    if (!at)
        return;
    *at = '"';
    at = kt_write_escaped(at + 1, text.data, text.size);
    *at = '"';
    kt_buffer_commit(out, at + 1);
}
