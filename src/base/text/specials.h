/* Finding what has to be escaped, for loops that compile it in. Texts need slack. */
#ifndef KT_BASE_TEXT_SPECIALS_H
#define KT_BASE_TEXT_SPECIALS_H

#include "base/text/vector.h"

/* A bit for each of 32 bytes that is not printable ASCII. */
KT_HOT_INLINE uint32_t kt_find_unprintable(bool wide, const char *at)
{
    return ~kt_above32(wide, at, ' ' - 1) | kt_find32(wide, at, 0x7f);
}

/* The same for those that may not stand for themselves in JSON. */
KT_HOT_INLINE uint32_t kt_find_json_specials(bool wide, const char *at)
{
    return kt_find_unprintable(wide, at) | kt_find_either32(wide, at, '"', '\\');
}

/* With its quotes, and it may scribble on 32 bytes after them. NULL if it has any of those. */
KT_HOT_INLINE char *kt_write_plain_json_string(bool wide, char *at, struct kt_span text)
{
    *at++ = '"';
    for (; text.size >= 32; text.data += 32, text.size -= 32, at += 32) {
        if (KT_UNLIKELY(kt_find_json_specials(wide, text.data)))
            return NULL;
        memcpy(at, text.data, 32);
    }
    if (KT_UNLIKELY(kt_find_json_specials(wide, text.data) & ((1U << text.size) - 1)))
        return NULL;
    kt_copy_padded(at, text.data, text.size);
    at[text.size] = '"';
    return at + text.size + 1;
}

#endif
