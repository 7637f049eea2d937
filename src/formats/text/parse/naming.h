/* Which event a line's body is. */
#ifndef KT_TEXT_PARSE_NAMING_H
#define KT_TEXT_PARSE_NAMING_H

#include "formats/text/parse/line.h"

#define KT_EVENT_NAME_LIMIT 127

struct kt_naming {
    struct kt_span name;   /* it may lie in `room` */
    struct kt_span system; /* perf tells it; else empty */
    size_t skip;           /* the body's bytes before the event's own text */
    bool is_self_named;    /* the name is not before that text */
    bool is_guess;         /* nothing in the body tells */
    bool is_sample;        /* a profiler's */
    /* Any body is named so that has the same bytes here. Empty if more of it counts. */
    struct kt_span word;
    char room[KT_EVENT_NAME_LIMIT + sizeof("sys_enter_")];
};

/* False if the line is perf's, and names no event. */
bool kt_name_event(const struct kt_text_line *line, struct kt_naming *naming);

/* Whether it is an event of a function graph, as trace-cmd names them. */
static inline bool kt_names_call(const struct kt_naming *naming)
{
    return kt_span_is(naming->name, "funcgraph_entry") || kt_span_is(naming->name, "funcgraph_exit") ||
           kt_span_is(naming->name, "fgraph_retaddr_entry");
}

/* "function <-caller" or "function(arguments) <-caller". */
KT_HOT_INLINE bool kt_is_function_call(struct kt_span body, size_t word_size)
{
    const char *space = body.size ? memrchr(body.data, ' ', body.size) : NULL;
    if (!space || !word_size || body.data + body.size - space < 4 || space[1] != '<' || space[2] != '-')
        return false;
    return body.data[word_size - 1] != ':' &&
           (space == body.data + word_size || (body.data[word_size] == '(' && space[-1] == ')'));
}

/* The event's own text. trace-cmd pads a name with spaces, up to a column. */
KT_HOT_INLINE struct kt_span kt_event_text_of(struct kt_span body, size_t skip)
{
    const size_t column = 22;
    struct kt_span text = kt_span_from(body, skip), unpadded = text;
    if (KT_UNLIKELY(kt_span_starts(text, " ") && skip && skip < column) &&
        skip + kt_consume_spaces(&unpadded) >= column)
        return kt_span_from(body, column);
    return text;
}

#endif
