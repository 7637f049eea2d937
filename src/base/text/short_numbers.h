/* Numbers below 1000 as text, in one load and one store. Most fields of most events are that small. */
#ifndef KT_BASE_TEXT_SHORT_NUMBERS_H
#define KT_BASE_TEXT_SHORT_NUMBERS_H

#include "base/text/digits.h"

#define KT_SHORT_NUMBERS 1000

/* Each has its characters, the first lowest, and in the highest byte their count. */
extern const uint32_t kt_short_numbers[KT_SHORT_NUMBERS];

/* May scribble on 8 bytes. */
KT_HOT_INLINE char *kt_write_short_number(char *at, size_t value)
{
    uint32_t entry = kt_short_numbers[value];
    kt_store_characters(at, entry);
    return at + (entry >> 24);
}

#endif
