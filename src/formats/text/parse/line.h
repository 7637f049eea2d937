/* One line, taken apart into its columns. It needs nothing from the lines around it. */
#ifndef KT_TEXT_PARSE_LINE_H
#define KT_TEXT_PARSE_LINE_H

#include "formats/text/parse/consume.h"

#define KT_TEXT_CPU_LIMIT 16384
#define KT_NO_DURATION (-1)

enum kt_text_role {
    KT_LINE_OTHER,
    KT_LINE_LAYOUT, /* blank, or a rule or mark that the tracer drew */
    KT_LINE_HEADER,
    KT_LINE_FRAME, /* of the stack in the event before */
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

struct kt_text_line {
    enum kt_text_role role;
    enum kt_text_clock clock;
    bool is_logged;  /* it began with a kernel log's prefix, or a mail's */
    bool is_unended; /* a comment that goes on in the next line */
    struct kt_text_task task;
    int32_t tgid, cpu; /* -1 if not known */
    int64_t time;
    struct kt_span buffer, flags;
    struct kt_span body; /* what follows the columns */

    struct kt_span time_digits; /* the last run of them, in a line with the CPU in brackets */
    const char *origin_end;     /* and what follows those brackets */
    int64_t duration;
    int32_t depth;
    int64_t lost; /* -1 if not known */
    struct kt_text_task previous_task;
};

enum kt_call_shape { KT_CALL_OPENS, KT_CALL_LEAF, KT_CALL_CLOSES };

struct kt_call_text {
    enum kt_call_shape shape;
    struct kt_span function; /* may be empty where a call closes */
    uint64_t address;        /* the walk's stand-in for it */
    bool has_result;
    uint64_t result;
};

/* With `bare_calls`, a call needs no columns before it. */
void kt_text_line_parse(struct kt_span text, bool bare_calls, struct kt_text_line *line);
/* `name-pid`, and nothing else but spaces. */
bool kt_text_task_parse(struct kt_span text, struct kt_text_task *task);

/* graph_line.c */
bool kt_graph_line_parse(struct kt_span text, bool bare_calls, struct kt_text_line *line);
/* What trace-cmd prints after "funcgraph_entry:" or "funcgraph_exit:", which is the line's body. */
bool kt_graph_body_parse(bool is_exit, struct kt_text_line *line, struct kt_call_text *call);
bool kt_call_text_parse(struct kt_span body, struct kt_call_text *call);

#endif
