/* Turns a block of lines into the rows of a batch. The survey and decoding are the same walk. */
#ifndef KT_TEXT_PARSE_WALK_H
#define KT_TEXT_PARSE_WALK_H

#include "formats/text/parse/parsed.h"

#define KT_TEXT_HEADER_LIMIT (8 * KT_KIB)

struct kt_block_task {
    int32_t pid;
    bool is_from_switch;
    char name[KT_TASK_NAME_SIZE];
};

/* What a survey notes about a block, besides its rows. */
struct kt_block_notes {
    struct kt_text_totals totals;
    struct kt_buffer header;
    KT_VECTOR(struct kt_block_task) tasks;
};

/* The caller sets the first part, and zeroes the rest. */
struct kt_walk {
    struct kt_text_file *text;
    struct kt_batch *batch;
    struct kt_graph *graph; /* if NULL, the walk ends at a graph's first line, and notes that */
    /* If set, rows get no payloads: their offsets and sizes are those of their lines. */
    struct kt_block_notes *notes;
    struct kt_buffer *skipped;     /* if set, it gets the lines that are no events */
    struct kt_parsed_lines *ahead; /* if set, the block's first lines, which the walk uses up */
    bool ends_input;

    struct kt_span block, line;
    enum { KT_ENDED, KT_TAKES_FRAMES, KT_TAKES_LINES, KT_TAKES_COMMENT } last_event;
    const struct kt_text_kind *last_kind;
    struct kt_span last_line;
    size_t last_row, added_to;
    unsigned added_lines;
    bool has_narrow_names, has_stopped;
    struct kt_text_kind *call_kinds[2];
    struct kt_walk_memory *memory;
};

/* The block needs a buffer's slack after it. */
kt_error *kt_walk_block(struct kt_walk *walk, struct kt_span block);

/* What follows is for the walk's own parts. */

KT_HOT_INLINE bool kt_walk_needs_payload(const struct kt_walk *walk, const struct kt_text_kind *kind)
{
    return !walk->notes && !(kind->is_counted_only && walk->batch->only_counted);
}

KT_HOT_INLINE kt_error *kt_walk_add_row(struct kt_walk *walk, uint16_t type, uint16_t stream, int32_t pid,
                                        int64_t time)
{
    struct kt_batch *batch = walk->batch;
    if (KT_UNLIKELY(batch->count == batch->capacity))
        KT_TRY(kt_batch_reserve(batch, 1024));
    size_t row = batch->count++;
    batch->time[row] = time;
    batch->offset[row] = (uint32_t)(walk->line.data - walk->block.data);
    batch->size[row] = (uint32_t)walk->line.size;
    batch->pid[row] = pid;
    batch->type[row] = type;
    batch->stream[row] = stream;
    return NULL;
}

/* For the last row. The caller fills in what is stored after the head. NULL if memory ran out. */
KT_HOT_INLINE char *kt_walk_add_payload(struct kt_walk *walk, const struct kt_text_head *head,
                                        enum kt_stored stored, struct kt_span text)
{
    struct kt_batch *batch = walk->batch;
    size_t text_at = kt_text_offset(stored);
    char *payload = kt_buffer_reserve(&batch->bytes, text_at + text.size);
    if (KT_UNLIKELY(!payload))
        return NULL;
    memcpy(payload, head, sizeof(*head));
    kt_copy_padded(payload + text_at, text.data, text.size);
    batch->offset[batch->count - 1] = (uint32_t)batch->bytes.size;
    batch->size[batch->count - 1] = (uint32_t)(text_at + text.size);
    batch->bytes.size += text_at + text.size;
    return payload;
}

/* With its type loaded, if the walk needs that. NULL for one that the survey did not see. */
kt_error *kt_walk_find_kind(struct kt_walk *walk, const struct kt_naming *naming, struct kt_text_kind **kind);
void kt_text_head_fill(const struct kt_text_line *line, struct kt_text_head *head);

#endif
