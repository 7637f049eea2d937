/* Follows a function graph from block to block, by each block's effect (see parse/graph.h). */
#ifndef KT_TEXT_SURVEY_GRAPH_JOIN_H
#define KT_TEXT_SURVEY_GRAPH_JOIN_H

#include "formats/text/parse/graph.h"

/* A survey's totals for a stream, apart from the catalogue's, which other threads are adding to. */
struct kt_graph_stream {
    struct kt_stream_tally tally;
    int32_t first_pid;
    uint64_t unowned;    /* events of that task, which a graph may name only later */
    uint32_t last_block; /* the number of the last in which it has an event or a gap */
};

/*
 * Applies `effect` to `graph`. `streams` has every stream of both, with `last_block` up to date. The runs
 * that lack a task get the one that is known by now.
 */
kt_error *kt_graph_join(struct kt_graph *graph, struct kt_graph *effect, struct kt_block_notes *notes,
                        struct kt_graph_stream *streams);
/* After the last block. */
void kt_graph_join_end(const struct kt_graph *graph, struct kt_graph_stream *streams);

/* So that a chunk can be decoded alone. In a survey, the caller holds the source's lock. */
void kt_graph_save(const struct kt_graph *graph, const struct kt_text_file *text, struct kt_buffer *out);
kt_error *kt_graph_restore(struct kt_graph *graph, struct kt_text_file *text, struct kt_span saved);

#endif
