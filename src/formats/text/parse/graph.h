/*
 * What a function graph's lines leave out, and the lines before them tell: the function that a `}` closes,
 * the task if it has no column, and the time if that has none. A leaf is two events, whose second waits here
 * until its time comes.
 */
#ifndef KT_TEXT_PARSE_GRAPH_H
#define KT_TEXT_PARSE_GRAPH_H

#include "formats/text/parse/walk.h"

/* A zeroed struct is the state before the first line. */
struct kt_graph {
    int64_t time;                        /* of the last event */
    KT_VECTOR(struct kt_graph_cpu) cpus; /* by stream */
    KT_VECTOR(uint16_t) waiting;         /* the streams that have an exit waiting */
};

void kt_graph_free(struct kt_graph *graph);
/* So that a chunk can be decoded alone. */
void kt_graph_save(const struct kt_graph *graph, const struct kt_text_file *text, struct kt_buffer *out);
kt_error *kt_graph_restore(struct kt_graph *graph, const struct kt_text_file *text, struct kt_span saved);

/* Gives the line the task and the time that it lacks. */
kt_error *kt_graph_complete(struct kt_walk *walk, struct kt_text_line *line, uint16_t stream);
/* Before each event: adds the exits that come before it. */
kt_error *kt_graph_reach(struct kt_walk *walk, uint16_t stream, int64_t time);
kt_error *kt_graph_add_call(struct kt_walk *walk, struct kt_text_line *line, uint16_t stream,
                            const struct kt_call_text *call);
kt_error *kt_graph_change_task(struct kt_walk *walk, const struct kt_text_line *line, uint16_t stream);
/* Events were lost. */
kt_error *kt_graph_forget(struct kt_walk *walk, uint16_t stream);
kt_error *kt_graph_finish(struct kt_walk *walk);

#endif
