/*
 * One line, taken apart into its columns by a table of layouts. It needs nothing from the lines around it,
 * and is the only judge of what a line is: the walk's memo (memo.h) merely recognises lines like those it has
 * seen.
 */
#ifndef KT_TEXT_PARSE_LINE_H
#define KT_TEXT_PARSE_LINE_H

#include "formats/text/parse/consume.h"

#define KT_TEXT_CPU_LIMIT 16384
#define KT_NO_DURATION (-1)
#define KT_BYTE_ORDER_MARK "\xef\xbb\xbf"

enum kt_text_role {
    KT_LINE_OTHER,
    KT_LINE_LAYOUT, /* blank, or a rule or mark that the tracer drew */
    KT_LINE_HEADER,
    KT_LINE_FRAME,  /* of the stack in the event before */
    KT_LINE_BROKEN, /* it was an event, but is cut short or garbled; `cpu` may still be known */
    KT_LINE_TASK_CHANGE,
    KT_LINE_LOSS,
    KT_LINE_EVENT,
    KT_LINE_COMMENT, /* an event inside a function graph */
    KT_LINE_CALL,    /* a line of the graph itself */
};

enum kt_text_clock { KT_CLOCK_NONE, KT_CLOCK_SECONDS, KT_CLOCK_TICKS, KT_CLOCK_RELATIVE };

struct kt_text_task {
    struct kt_span name; /* empty if it is not known */
    int32_t pid;         /* -1 if it is not known */
};

enum kt_call_shape { KT_CALL_OPENS, KT_CALL_LEAF, KT_CALL_CLOSES };

/* What a function graph's line says of a call. The texts are empty where it does not tell. */
struct kt_call_text {
    enum kt_call_shape shape;
    int32_t depth;
    int64_t duration;
    struct kt_span text; /* without the duration and the indentation */
    struct kt_span function, arguments, caller;
    bool has_result;
    uint64_t result;
};

struct kt_text_line {
    enum kt_text_role role;
    enum kt_text_clock clock;
    bool is_logged;  /* it began with a kernel log's prefix, or a mail's */
    bool is_perf;    /* `perf script` printed it, which names events in its own way */
    bool is_unended; /* a comment that goes on in the next line */
    struct kt_text_task task, previous_task;
    int32_t tgid, cpu; /* -1 if not known */
    int64_t time;
    int64_t lost; /* -1 if not known */
    struct kt_span buffer, flags;
    struct kt_span body; /* what follows the columns */

    /* For the memo. */
    const char *origin_start, *origin_end; /* around the columns that tell the task and the CPU */
    struct kt_span time_digits;            /* the last run of them */
    int64_t time_unit;                     /* of the last one */
};

/* With `bare_calls`, a call needs no columns before it. `call` is filled for KT_LINE_CALL. The text needs
 * slack. */
void kt_text_line_parse(struct kt_span text, bool bare_calls, struct kt_text_line *line,
                        struct kt_call_text *call);
/* Whether it has the marks of an event's line, wherever in it they are. */
bool kt_looks_like_event(struct kt_span text);

/* In the stack that `perf script` prints below an event: an address, a function and a binary. */
static inline bool kt_is_perf_frame(struct kt_span text)
{
    uint64_t address;
    if (KT_LIKELY(kt_span_starts(text, "\t")))
        return true;
    return kt_consume_spaces(&text) && kt_span_parse_digits(&text, 16, &address) && kt_consume(&text, " ") &&
           kt_span_ends(text, ")") && !kt_looks_like_event(text);
}

#endif
