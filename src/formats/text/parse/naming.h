/* Which event a line's body is. */
#ifndef KT_TEXT_PARSE_NAMING_H
#define KT_TEXT_PARSE_NAMING_H

#include "formats/text/parse/consume.h"

#define KT_EVENT_NAME_LIMIT 127

struct kt_naming {
    struct kt_span name; /* it may lie in `room` */
    size_t skip;         /* the body's bytes before the event's own text */
    bool is_self_named;  /* the name is not in the line */
    bool is_guess;       /* nothing in the body tells */
    bool by_start;       /* any body is named so that is the same up to the byte after its first word's end */
    char room[KT_EVENT_NAME_LIMIT + sizeof("sys_enter_")];
};

void kt_name_event(struct kt_span body, struct kt_naming *naming);

/* The event's own text. trace-cmd pads a name with spaces, up to a column. */
KT_HOT_INLINE struct kt_span kt_event_text_of(struct kt_span body, size_t skip)
{
    const size_t column = 22;
    struct kt_span text = kt_span_from(body, skip), unpadded = text;
    if (KT_UNLIKELY(skip && skip < column && kt_span_starts(text, " ")) &&
        skip + kt_consume_spaces(&unpadded) >= column)
        return kt_span_from(body, column);
    return text;
}

#endif
