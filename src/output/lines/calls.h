/* The nested forms of the function and function_graph tracers, in the kernel's style and in trace-cmd's. */
#ifndef KT_OUTPUT_LINES_CALLS_H
#define KT_OUTPUT_LINES_CALLS_H

#include "output/lines/lines.h"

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

kt_error *kt_call_line_state(struct kt_printer *printer, const struct kt_line *line,
                             struct kt_line_state *line_state);
/* What follows the event's name. */
void kt_put_short_call(const struct kt_line *line, struct kt_buffer *out);
/* Whole lines. */
void kt_put_graph_lines(const struct kt_printer *printer, const struct kt_line *line, struct kt_buffer *out);

#endif
