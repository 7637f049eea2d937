#include "base/text/wide_text.h"

#define REPLACEMENT_CHARACTER 0xfffd

uint32_t kt_decode_wide(struct kt_span *text, size_t unit, bool big_endian)
{
    uint32_t code = (uint32_t)kt_load(text->data, unit, big_endian);
    *text = kt_span_from(*text, unit);
    uint32_t next = unit == 2 && text->size >= 2 ? kt_load16(text->data, big_endian) : 0;
    if (code >> 10 != 0xd800 >> 10 || next >> 10 != 0xdc00 >> 10)
        return code;
    *text = kt_span_from(*text, 2);
    return 0x10000 + ((code & 0x3ff) << 10 | (next & 0x3ff));
}

char *kt_write_utf8(char *at, uint32_t code)
{
    if (code > 0x10ffff || (code >= 0xd800 && code <= 0xdfff))
        code = REPLACEMENT_CHARACTER;
    unsigned more = (code >= 0x80) + (code >= 0x800) + (code >= 0x10000);
    *at++ = (char)(more ? (0xff80U >> more | code >> 6 * more) & 0xff : code);
    while (more--)
        *at++ = (char)(0x80 | (code >> 6 * more & 0x3f));
    return at;
}
