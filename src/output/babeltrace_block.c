/* As in text_block.c, a few dozen lines are first gathered from the chunks, and then finished together. */
#include "output/babeltrace_block.h"

#include "base/text/escape.h"

#define GROUP_SIZE 64

struct writing {
    const struct kt_printer *printer;
    struct kt_scratch *scratch;
    struct kt_buffer *out, *losses;
    struct kt_babeltrace_state state;
    const struct kt_row *last_near; /* if the last time was a near one, whose cycles the state lacks */
};

/* Before a line whose time is written in full. */
static void make_event(struct writing *writing, const struct kt_row *row, kt_event *event)
{
    if (writing->last_near) {
        kt_row_event(writing->last_near, writing->scratch, event);
        KT_ASSUME(event->type);
        writing->state.last = kt_instant_of(event);
        writing->last_near = NULL;
    }
    kt_row_event(row, writing->scratch, event);
}

__attribute__((noinline)) static char *write_far_times(struct writing *writing, const struct kt_row *row,
                                                       char *at)
{
    kt_event event;
    make_event(writing, row, &event);
    return kt_write_times(&writing->printer->options, &event, &writing->state, at);
}

/* False unless the row is a line whose format prints the rest of it. */
KT_HOT_INLINE bool begin_line(struct writing *writing, const struct kt_row *row,
                              struct kt_scoped_line *restrict line)
{
    const struct kt_batch *batch = &row->job->batch;
    const struct kt_stream *stream = kt_chunk_job_stream(row->job, row->ordinal);
    size_t ordinal = row->ordinal, index = batch->type[ordinal];
    if (KT_UNLIKELY(index == KT_GAP || (row->flags & KT_ROW_BREAK)))
        return false;
    const kt_type *type = line->type = &stream->source->types[index];
    if (KT_UNLIKELY(!kt_scope_printer_of(stream->source) || type->text_hook))
        return false;
    line->name = writing->printer->type_texts[stream->source->first_type + index];
    line->payload = batch->bytes.data + batch->offset[ordinal];
    kt_prefetch(line->payload, 0);
    kt_prefetch(line->payload, 63);
    char *end;
    if (KT_LIKELY(!stream->counts_ticks && !type->is_timeless &&
                  kt_is_near(&writing->state, batch->time[ordinal]))) {
        end = kt_write_near_times(&writing->printer->options, batch->time[ordinal], &writing->state,
                                  line->times);
        writing->last_near = row;
    } else {
        end = write_far_times(writing, row, line->times);
    }
    line->times_size = (size_t)(end - line->times);
    return true;
}

static void put_other_line(struct writing *writing, const struct kt_row *row)
{
    kt_event event;
    make_event(writing, row, &event);
    if (row->flags & KT_ROW_BREAK)
        kt_put_text(writing->out, "--\n");
    if (event.type)
        kt_put_babeltrace_line(writing->printer, &event, &writing->state, writing->out);
    else
        kt_put_babeltrace_loss(writing->printer, &event, writing->losses);
}

/* Returns whether the lines are sure to have no control characters. */
static bool put_group(struct writing *writing, const struct kt_row *row, const struct kt_row *end)
{
    struct kt_scoped_line lines[GROUP_SIZE];
    bool is_plain = true;
    while (row < end) {
        struct kt_scoped_line *line = lines;
        for (; row < end && begin_line(writing, row, line); row++, line++)
            kt_row_prefetch(row);
        if (line > lines)
            is_plain &= kt_scope_printer_of(lines->type->source)
                            ->put_lines(lines, (size_t)(line - lines), false, writing->out);
        if (row < end) {
            put_other_line(writing, row++);
            is_plain = false;
        }
    }
    return is_plain;
}

void kt_put_babeltrace_block(const struct kt_printer *printer, const struct kt_block *block,
                             struct kt_instant before, struct kt_scratch *scratch, struct kt_buffer *out,
                             struct kt_buffer *losses)
{
    struct writing writing = {
        .printer = printer, .scratch = scratch, .out = out, .losses = losses, .state.last = before};
    const struct kt_row *rows = block->rows.items;
    for (size_t i = 0; i < block->rows.count; i += GROUP_SIZE) {
        size_t start = out->size;
        if (!put_group(&writing, rows + i, rows + KT_MIN(i + GROUP_SIZE, block->rows.count)))
            kt_escape_controls(out, start);
    }
    if (losses != out)
        kt_escape_controls(losses, 0);
}
