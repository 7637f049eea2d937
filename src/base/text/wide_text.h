/* UTF-16 and UTF-32. iconv needs modules for these, which small systems and static programs lack. */
#ifndef KT_BASE_TEXT_WIDE_TEXT_H
#define KT_BASE_TEXT_WIDE_TEXT_H

#include "base/buffer.h"

/* Takes one character off a text that holds at least one unit, of 2 or 4 bytes. */
uint32_t kt_decode_wide(struct kt_span *text, size_t unit, bool big_endian);
/* Writes up to 4 bytes. What is no character, such as half a surrogate pair, becomes U+FFFD. */
char *kt_write_utf8(char *at, uint32_t code);

#endif
