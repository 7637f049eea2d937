/* A last line with no newline may be whole, or cut short. */
#ifndef KT_TEXT_PARSE_CUT_LINE_H
#define KT_TEXT_PARSE_CUT_LINE_H

#include "formats/text/parse/line.h"

/* Judged by the lines `before` it, and by the name of the last event. A cut within its last value does not
 * show. */
bool kt_text_line_is_cut(const struct kt_text_line *line, struct kt_span before, const char *last_event);

#endif
