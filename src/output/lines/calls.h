/* The nested forms of the function and function_graph tracers, in the kernel's style and in trace-cmd's. */
#ifndef KT_OUTPUT_LINES_CALLS_H
#define KT_OUTPUT_LINES_CALLS_H

#include "output/lines/line_forms.h"

/* The kernel follows calls 50 deep. A depth comes from a record, so it has a bound. */
#define KT_CALL_DEPTH_LIMIT 256
#define KT_CALL_START_ROOM (64 + 2 * KT_CALL_DEPTH_LIMIT)

/* What one stream's earlier lines have shown. */
struct kt_call_state {
    uint64_t *functions; /* by depth; allocated on first use */
    size_t function_count;
    int16_t depth;
    bool has_task;
    int32_t pid;
    const char *task;
};

static inline bool kt_shows_calls(const struct kt_printer *printer)
{
    return !printer->options.raw_fields && !printer->options.no_short_forms;
}

/* Both styles prefer the name that the tracer saved, as their originals do. */
static inline const char *kt_shown_task(const kt_event *event)
{
    const char *name =
        event->pid ? kt_task_saved_name(&event->stream->source->task_names, event->pid) : "<idle>";
    return name ? name : event->task ? event->task : "<...>";
}

KT_HOT_INLINE int16_t kt_bounded_depth(int32_t depth)
{
    return (int16_t)KT_MAX(0, KT_MIN(depth, KT_CALL_DEPTH_LIMIT - 1));
}

/*
 * The column of durations and the indentation. Which lines have a duration cannot be predicted, so for the
 * rest one of 0 is written, and wiped out. The kernel grades more finely than trace-cmd, and keeps to seven
 * digits.
 */
KT_HOT_INLINE char *kt_write_call_start(char *at, bool has_duration, uint64_t duration, int16_t depth,
                                        bool as_kernel)
{
    static const char unit[16] = " us             ";
    size_t grade = (size_t)(duration > 10000) + (duration > 100000), indent = 2 * (size_t)depth + 2;
    for (uint64_t bound = 1000000; KT_UNLIKELY(duration > bound) && bound <= KT_NS_PER_SECOND; bound *= 10)
        grade++;
    at[0] = (as_kernel ? " +!#*@$" : " +!###$")[grade];
    at[1] = ' ';
    char *digits = at + 2, *end = kt_write_unsigned(digits, duration / 1000);
    if (!as_kernel || end - digits < 7) {
        *end = '.';
        end = kt_write_fixed(end + 1, (uint32_t)(duration % 1000), 3);
        end = as_kernel ? KT_MIN(end, digits + 8) : end;
    }
    memcpy(end, unit, sizeof(unit));
    memset(at + 32 * (size_t)has_duration, ' ', 16);
    at = KT_MAX(end, digits + (as_kernel ? 8 : 7)) + 4;
    *at++ = '|';
    memset(at, ' ', KT_BUFFER_SLACK);
    if (KT_UNLIKELY(indent > KT_BUFFER_SLACK))
        memset(at, ' ', indent);
    return at + indent;
}

/* The form starts zeroed. */
void kt_find_call_form(const kt_type *type, struct kt_call_form *form);
kt_error *kt_call_line_state(struct kt_printer *printer, const struct kt_line *line,
                             struct kt_line_state *line_state);
/* What follows the event's name. */
void kt_put_short_call(const struct kt_line *line, struct kt_buffer *out);
/* Whole lines. */
void kt_put_graph_lines(const struct kt_printer *printer, const struct kt_line *line, struct kt_buffer *out);

#endif
