/* The part of a walk that needs no other line. */
#ifndef KT_TEXT_PARSE_PARSED_H
#define KT_TEXT_PARSE_PARSED_H

#include "formats/text/survey/catalogue.h"

/* All that a line tells by itself. */
struct kt_parsed_line {
    struct kt_text_line line;
    struct kt_call_text call; /* of KT_LINE_CALL */
    bool is_broken_call;
};

struct kt_parsed_lines {
    KT_VECTOR(struct kt_parsed_line) lines;
    size_t taken;
};

void kt_parse_line(struct kt_text_file *text, struct kt_span line, struct kt_parsed_line *parsed);
/* A graph's blocks have to be walked in order, but any thread can parse their lines beforehand. */
kt_error *kt_parse_ahead(struct kt_text_file *text, struct kt_span block, struct kt_parsed_lines *ahead);

KT_HOT_INLINE struct kt_parsed_line *kt_pop_parsed(struct kt_parsed_lines *ahead)
{
    struct kt_parsed_line *parsed = &ahead->lines.items[ahead->taken++];
    for (size_t at = 0; at < sizeof(*parsed); at += 64)
        kt_prefetch(parsed, 8 * sizeof(*parsed) + at);
    return parsed;
}

#endif
