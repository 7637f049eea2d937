/* The style of babeltrace2. */
#ifndef KT_OUTPUT_LINES_BABELTRACE_LINES_H
#define KT_OUTPUT_LINES_BABELTRACE_LINES_H

#include "base/text/digits.h"
#include "model/scoped_line.h"
#include "output/lines/lines.h"

#define KT_TENTH_NS 100000000

struct kt_instant {
    int64_t time;
    uint64_t cycles;
    bool is_known;
};

/* What a run of lines carries from one to the next. All but `last` is zero at first. */
struct kt_babeltrace_state {
    struct kt_instant last;
    uint64_t second; /* whose text it holds, plus one */
    size_t size;
    char text[32];

    /* Most lines lie in the same tenth of a second as the last, and so differ from it by eight digits. */
    uint64_t tenth, tenth_length; /* the length is 0 if the last line cannot serve */
    size_t tenth_size;
    char tenth_text[32];
};

KT_HOT_INLINE struct kt_instant kt_instant_of(const kt_event *event)
{
    const struct kt_scope_printer *scopes = kt_scope_printer_of(event->type->source);
    return (struct kt_instant){event->time, scopes ? scopes->read_cycles(event) : (uint64_t)event->time,
                               true};
}

/* What stands between the times and the fields. */
void kt_put_babeltrace_name(const kt_type *type, struct kt_buffer *out);
/* Both leave control characters in, as kt_put_text_line() does. */
void kt_put_babeltrace_line(const struct kt_printer *printer, const kt_event *event,
                            struct kt_babeltrace_state *state, struct kt_buffer *out);
void kt_put_babeltrace_loss(const struct kt_printer *printer, const kt_event *gap, struct kt_buffer *out);

/* A line's time and difference, if it has them. They need KT_TIMES_ROOM. */
char *kt_write_times(const struct kt_line_options *options, const kt_event *event,
                     struct kt_babeltrace_state *state, char *at);

KT_HOT_INLINE bool kt_is_near(const struct kt_babeltrace_state *state, int64_t time)
{
    return (uint64_t)time - state->tenth < state->tenth_length && time >= state->last.time;
}

/* The same for a time in nanoseconds that is near. It leaves the last cycles as they were. */
KT_HOT_INLINE char *kt_write_near_times(const struct kt_line_options *options, int64_t time,
                                        struct kt_babeltrace_state *state, char *restrict at)
{
    uint32_t in_tenth = (uint32_t)((uint64_t)time - state->tenth),
             delta = (uint32_t)(time - state->last.time);
    state->last.time = time;
    memcpy(at, state->tenth_text, sizeof(state->tenth_text));
    at = kt_write_fixed(at + state->tenth_size, in_tenth, 8);
    memcpy(at, "] (+0.0", 8);
    return options->no_delta ? at + 2 : mempcpy(kt_write_fixed(at + 7, delta, 8), ") ", 2);
}

#endif
