/* Finds many lines at once. Apart from their parsing, that costs no mispredicted branch. */
#ifndef KT_BASE_TEXT_LINE_ENDS_H
#define KT_BASE_TEXT_LINE_ENDS_H

#include "base/util.h"

/*
 * From `*at` on, which starts at 0, finds up to `limit` newlines and gives the place after each. The limit is
 * above 64, `ends` has room for one more, and the text has a buffer's slack.
 */
size_t kt_find_line_ends(struct kt_span text, size_t *at, uint32_t *ends, size_t limit);

#endif
