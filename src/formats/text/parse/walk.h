/*
 * A walk over a block of lines. With a batch, it makes their rows. With notes, it is part of the survey, and
 * only counts. Both are one walk, so that they cannot disagree on what a line is. walk.c parses each line in
 * full; known_lines.c takes the runs of lines that the memo recognises, which are nearly all.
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
    struct kt_batch *batch;       /* whose bytes are the block; or NULL */
    struct kt_buffer *skipped;    /* if set, it gets the lines that are no events */
    struct kt_block_notes *notes; /* if there is no batch */
    struct kt_samples *samples;   /* the same */

    struct kt_span block, line;
    struct kt_last_event last;
    struct kt_text_kind *call_kinds[2];
};

/* The block needs a buffer's slack after it. With a batch, it is changed. */
kt_error *kt_walk_block(struct kt_walk *walk, struct kt_span block);

/* What follows is for the walk's own parts. */

/* What the columns of an event's line tell. */
struct kt_event_columns {
    struct kt_text_head head;
    int64_t time;
    uint16_t stream;
    bool is_timed, wants_name;
    struct kt_task_run *run; /* in a survey */
};

/*
 * Takes lines while the memo knows them, and says how many. Each line ends where the next starts. The batch
 * has room for a row for each.
 */
kt_error *kt_walk_known_lines(struct kt_walk *walk, const uint32_t *starts, size_t count, size_t *taken);
/* From `*at` on, finds about KT_LINE_STEP newlines, or the last ones, and gives the place after each. */
size_t kt_find_line_ends(struct kt_span block, size_t *at, uint32_t *ends);

#define KT_LINE_STEP 256
#define KT_LINE_SLACK 66

KT_HOT_INLINE struct kt_span kt_line_between(const char *block, const uint32_t *starts)
{
    return kt_without_returns((struct kt_span){block + starts[0], starts[1] - starts[0] - 1});
}

/* With its type loaded, if the walk needs that. NULL for one that the survey did not see. */
kt_error *kt_walk_find_kind(struct kt_walk *walk, const struct kt_naming *naming, bool is_perf,
                            struct kt_text_kind **kind);
/* A new run for the origin's lines in this block. */
kt_error *kt_walk_begin_run(struct kt_walk *walk, struct kt_known_origin *origin);
/* Notes the name that a switch gives the task that it switches out. */
kt_error *kt_walk_note_switch(struct kt_walk *walk, const struct kt_text_kind *kind, struct kt_span text);

KT_HOT_INLINE bool kt_walk_needs_payload(const struct kt_walk *walk, const struct kt_text_kind *kind)
{
    return walk->batch && !(kind->is_counted_only && walk->batch->only_counted);
}

/* The batch must have room. Its payload is empty. */
KT_HOT_INLINE size_t kt_add_row(struct kt_batch *batch, uint16_t type, uint16_t stream, int32_t pid,
                                int64_t time)
{
    size_t row = batch->count++;
    batch->time[row] = time;
    batch->offset[row] = batch->size[row] = 0;
    batch->pid[row] = pid;
    batch->type[row] = type;
    batch->stream[row] = stream;
    return row;
}

/*
 * Makes the last row's payload apart from its line; it joins the batch's bytes when the walk ends. The caller
 * fills in what is stored after the head. NULL if memory ran out.
 */
KT_HOT_INLINE char *kt_walk_add_payload(struct kt_walk *walk, const struct kt_text_head *head,
                                        enum kt_stored stored, struct kt_span text)
{
    struct kt_batch *batch = walk->batch;
    struct kt_buffer *payloads = &walk->memo->payloads;
    size_t text_at = kt_text_offset(stored);
    char *payload = kt_buffer_reserve(payloads, text_at + text.size);
    if (KT_UNLIKELY(!payload))
        return NULL;
    kt_store_head(payload, head);
    kt_copy_padded(payload + text_at, text.data, text.size);
    batch->offset[batch->count - 1] = (uint32_t)(walk->block.size + payloads->size);
    batch->size[batch->count - 1] = (uint32_t)(text_at + text.size);
    payloads->size += text_at + text.size;
    return payload;
}

#endif
