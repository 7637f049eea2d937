/*
 * Events as lines of output. What a line needs from the lines before it is worked out in order, as a note;
 * the lines themselves can then be written on any thread.
 */
#ifndef KT_OUTPUT_LINES_LINES_H
#define KT_OUTPUT_LINES_LINES_H

#include "model/event.h"

enum kt_style { KT_STYLE_TRACE_CMD, KT_STYLE_KERNEL, KT_STYLE_JSON, KT_STYLE_CSV, KT_STYLE_BABELTRACE };

struct kt_line_options {
    enum kt_style style;
    bool nanoseconds, latency_flags, raw_fields, no_short_forms, time_differences;
    bool clock_cycles, clock_seconds, clock_date, clock_gmt, no_delta; /* Babeltrace's flags */
    /* Takes that style's warnings of losses, and the report's data. If it is NULL they are lines too. */
    kt_report_sink *warn;
    const bool *selected_streams; /* across all the sources; NULL for all */
    const kt_type *csv_type;      /* if not NULL, its fields get columns */
};

struct kt_line_state {
    int64_t previous_time; /* of the line before */
    const char *previous_task;
    int32_t previous_pid;
    int16_t indent;
    bool is_first : 1, changes_task : 1, entry_unseen : 1, in_graph : 1;
};

struct kt_line {
    kt_event event;
    const kt_event *exit; /* for a function's entry, its exit if nothing came between */
    bool closes_leaf;     /* it is such an exit */
    bool starts_stream;
    const struct kt_line_state *line_state; /* may be NULL where kt_printer_needs_line_states() says so */
};

/* Text with slack after it, for kt_copy_padded(). */
struct kt_stream_texts {
    struct kt_span label;
    unsigned cpu_digits;
};

struct kt_printer {
    struct kt_line_options options;
    struct kt_source *sources;
    size_t source_count;
    struct kt_arena arena;
    struct kt_stream_texts *streams;
    struct kt_line_forms *forms; /* in the text styles and JSON */
    struct kt_span *type_texts;  /* in CSV and Babeltrace's style */
    const char **source_names;
    size_t widest_label;

    /* What notes are made from. Other threads read the above meanwhile, so it starts a cache line later. */
    char apart[64];
    struct kt_call_state *calls; /* for each stream */
    bool *graph_buffers, any_graph;
    struct kt_map function_starts;
    bool has_previous;
    int64_t previous_time;
};

kt_error *kt_parse_style(const char *name, enum kt_style *style);
/* Babeltrace's if that is every source's own, else trace-cmd's. */
enum kt_style kt_default_style(const struct kt_source *sources, size_t count);
kt_error *kt_printer_init(struct kt_printer *printer, struct kt_source *sources, size_t count,
                          const struct kt_line_options *options);
void kt_printer_free(struct kt_printer *printer);
/* In the kernel's style, a buffer that holds function_graph events shows all the others as comments. */
void kt_printer_expect_graph(struct kt_printer *printer, const kt_event *event);

/* Whether a run of lines needs notes, given whether they have events of the function and function_graph
 * tracers. */
bool kt_printer_needs_line_states(const struct kt_printer *printer, bool has_calls, bool has_graph);
kt_error *kt_printer_line_state(struct kt_printer *printer, const struct kt_line *line,
                                struct kt_line_state *line_state);

void kt_put_header(const struct kt_printer *printer, struct kt_buffer *out);
/* Of up to KT_DATA_LINE_GROUP events. */
#define KT_DATA_LINE_GROUP 32
void kt_put_json_lines(const struct kt_printer *printer, const kt_event *events, size_t count,
                       struct kt_buffer *out);
void kt_put_csv_lines(const struct kt_printer *printer, const kt_event *events, size_t count,
                      struct kt_buffer *out);

/* The two styles of kernel traces. */
static inline bool kt_style_is_text(enum kt_style style)
{
    return style == KT_STYLE_TRACE_CMD || style == KT_STYLE_KERNEL;
}

#endif
