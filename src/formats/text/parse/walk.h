/*
 * A walk over a block of lines. With a batch, it makes their rows. With notes, it is part of the survey, and
 * only counts. Both are one walk, so that they cannot disagree on what a line is. walk.c parses each line in
 * full; known_lines.h takes the runs of lines that the memo recognises, which are nearly all.
 */
#ifndef KT_TEXT_PARSE_WALK_H
#define KT_TEXT_PARSE_WALK_H

#include "formats/text/fields.h"
#include "formats/text/infer/samples.h"
#include "formats/text/parse/memo.h"
#include "formats/text/parse/notes.h"

/* The last event, to which the lines below it may belong. */
struct kt_last_event {
    enum { KT_ENDED, KT_TAKES_FRAMES, KT_TAKES_LINES, KT_TAKES_COMMENT } state;
    const struct kt_text_kind *kind;
    struct kt_span text;
    unsigned added_lines;
    bool is_perf;
};

/* The caller sets the first part, and zeroes the rest. */
struct kt_walk {
    struct kt_text_file *text;
    struct kt_walk_memo *memo;
    struct kt_graph *graph;
    uint64_t offset; /* of the block in the input */
    bool ends_input;
    struct kt_batch *batch;       /* or NULL */
    struct kt_buffer *skipped;    /* if set, it gets the lines that are no events */
    struct kt_block_notes *notes; /* if there is no batch */
    struct kt_samples *samples;   /* the same */

    struct kt_span block, line;
    struct kt_last_event last;
    bool knows_call_types;
    uint16_t call_types[2]; /* of entries and exits; KT_NOT_LISTED if the survey saw none */
};

/* For a batch, a block needs so many bytes after it. For a survey, a buffer's slack will do. */
#define KT_TEXT_SLACK 128

kt_error *kt_walk_block(struct kt_walk *walk, struct kt_span block);

/* What follows is for the walk's own parts. */

/* What the columns of an event's line tell. */
struct kt_event_columns {
    struct kt_text_head head;
    int64_t time;
    uint16_t stream;
    bool is_timed, wants_name;
    uint32_t run; /* in a survey: its place among the block's */
};

/* With its type loaded, if the walk needs that. NULL for one that the survey did not see. */
kt_error *kt_walk_find_kind(struct kt_walk *walk, const struct kt_naming *naming, bool is_perf,
                            struct kt_text_kind **kind);
/* Notes a line of the origin's at `place` in the block, and leaves the origin with its run. */
kt_error *kt_walk_note_origin(struct kt_walk *walk, struct kt_known_origin *origin, uint32_t place);
/* Notes the name that a switch gives the task that it switches out. */
kt_error *kt_walk_note_switch(struct kt_walk *walk, const struct kt_text_kind *kind, struct kt_span text);

/* What is stored is always made: only then is it known that a switch is whole, and the engine pairs calls
 * that it does not show. */
KT_HOT_INLINE bool kt_needs_payload(const struct kt_batch *batch, uint16_t type, bool is_stored)
{
    return !batch->read_types || (batch->read_types[type] | is_stored);
}

/* All but its payload's place. */
KT_HOT_INLINE void kt_set_row(const struct kt_batch *batch, size_t row, uint16_t type, uint16_t stream,
                              int32_t pid, int64_t time)
{
    batch->time[row] = time;
    batch->pid[row] = pid;
    batch->type[row] = type;
    batch->stream[row] = stream;
}

/* Adds a row whose payload has `size` bytes, and returns where the caller is to write those. */
kt_error *kt_walk_add_row(struct kt_walk *walk, uint16_t type, uint16_t stream, int32_t pid, int64_t time,
                          size_t size, char **payload);

#endif
