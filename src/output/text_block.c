/*
 * Lines are made a few dozen at a time, in two steps. The first gathers what they need from the chunks, which
 * often lie in another core's cache; it has no branch that is hard to predict, so those loads overlap. The
 * second does have such branches, on each type's operations, but finds all that decides them close at hand.
 */
#include "output/text_block.h"

#include "base/text/escape.h"
#include "base/wide.h"
#include "output/lines/calls.h"
#include "output/lines/text_lines.h"

#define GROUP_SIZE 64
#define USUAL_START_SIZE 48
#define GROUP_ROOM (GROUP_SIZE * (KT_LINE_START_ROOM + KT_SMALL_FORM_ROOM))

struct page {
    const struct kt_printer *printer;
    const struct kt_row *rows;
    const struct kt_line_state *line_states;
    struct kt_scratch *scratch;
    struct kt_buffer *out;
    struct kt_second second;
    unsigned hidden_flags; /* of a row that has no line of its own */
    bool has_calls;        /* it may have the short forms of a function graph */
};

struct begun_line {
    char start[KT_LINE_START_ROOM]; /* up to the end of the time */
    uint32_t start_size, payload_size;
    const char *payload;
    const struct kt_line_form *form;
    const struct kt_row *row;
    /* If it is a plain call whose function's name is remembered. */
    const struct kt_memo *function;
    uint64_t duration;
};

static void make_line(const struct page *page, const struct kt_row *row, struct kt_line *line, kt_event *exit)
{
    kt_row_line(row, page->scratch, line, exit);
    line->line_state = page->line_states ? &page->line_states[row - page->rows] : NULL;
}

__attribute__((noinline)) static void put_any_line(struct page *page, const struct kt_row *row)
{
    struct kt_line line;
    kt_event exit;
    make_line(page, row, &line, &exit);
    if (row->flags & KT_ROW_BREAK)
        kt_put_text(page->out, "--\n");
    kt_put_text_line(page->printer, &line, &page->second, page->out);
}

/* False if there is more to it than what is remembered. */
KT_HOT_INLINE bool begin_line(const struct page *page, const struct kt_row *row, bool has_options,
                              struct begun_line *line)
{
    const struct kt_line_options *options = &page->printer->options;
    const struct kt_batch *batch = &row->job->batch;
    size_t ordinal = row->ordinal;
    const struct kt_stream *stream = kt_chunk_job_stream(row->job, row->ordinal);
    uint16_t type = batch->type[ordinal];
    int64_t time = batch->time[ordinal];
    struct kt_origin_key key = kt_origin_key(stream, row->task, batch->pid[ordinal]);
    const struct kt_memo *origin = kt_memo_for(page->scratch, key.question, key.value);
    if (KT_UNLIKELY(type == KT_GAP || stream->counts_ticks || !kt_is_in_second(&page->second, time) ||
                    !kt_memo_holds(origin, key.question, key.value)))
        return false;
    line->row = row;
    line->payload = batch->bytes.data + batch->offset[ordinal];
    line->payload_size = batch->size[ordinal];
    line->form = kt_small_line_form(page->printer->forms, stream->source->first_type + type);
    kt_prefetch(line->payload, 0);
    kt_prefetch(line->payload, 63);
    char *at = kt_copy_padded(line->start, origin->text, origin->size);
    if (has_options && kt_shows_flags(options)) {
        kt_event event;
        kt_row_event(row, page->scratch, &event);
        at = kt_write_flags(options, &event, at);
    }
    at = kt_write_time_in(&page->second, time, has_options && options->nanoseconds, at);
    line->start_size = (uint32_t)(at - line->start);
    return line->form;
}

/* Moves `*rows` on, and stops early at one that needs put_any_line(). Returns the end of the lines. */
KT_HOT_INLINE struct begun_line *begin_lines(const struct page *shared, const struct kt_row **rows,
                                             const struct kt_row *end, bool has_options, bool has_calls,
                                             struct begun_line *line)
{
    /* A copy stays in registers, since no text can be written over it. */
    const struct page page = *shared;
    const struct kt_row *row = *rows;
    for (; row < end; row++) {
        if (KT_UNLIKELY(row->flags & KT_ROW_BREAK) || !begin_line(&page, row, has_options, line))
            break;
        line += !(row->flags & page.hidden_flags);
        if (has_calls)
            row += (row + 1 < end) & (row[row + 1 < end].flags == KT_ROW_LEAF_END);
    }
    *rows = row;
    return line;
}

/* The exit of a leaf is most often the next in its chunk. Any other line stands for its own. */
KT_HOT_INLINE void begin_call(const struct page *page, struct begun_line *line)
{
    const struct kt_call_form *call = &line->form->call;
    const struct kt_chunk_job *job = line->row->job;
    const struct kt_batch *batch = &job->batch;
    const struct kt_source *source = job->plan->source;
    size_t own = line->row->ordinal, exit = own + (line->row->flags & KT_ROW_LEAF);
    _Static_assert(KT_ROW_LEAF == 1, "it is added");
    line->function = NULL;
    if (!call->is_plain || exit == batch->count ||
        (batch->mixes_streams && batch->stream[exit] != batch->stream[own]))
        return;
    const struct kt_line_form *form =
        kt_small_line_form(page->printer->forms, source->first_type + batch->type[exit]);
    if (KT_UNLIKELY(!form || !form->call.is_plain))
        return;
    const char *times = batch->bytes.data + batch->offset[exit];
    line->duration = kt_load64(times + form->call.exit_time_at, KT_HOST_BIG_ENDIAN) -
                     kt_load64(times + form->call.entry_time_at, KT_HOST_BIG_ENDIAN);
    line->function = kt_memo_for(page->scratch, call->question,
                                 kt_load64(line->payload + call->function_at, KT_HOST_BIG_ENDIAN));
    kt_prefetch(line->function, 0);
}

/* NULL if it needs a name that is not remembered. An exit needs none, but takes the same steps. */
KT_HOT_INLINE char *write_call(const struct begun_line *line, char *at)
{
    static const char endings[][8] = {"() {", "();", "}"};
    static const uint8_t ending_sizes[] = {4, 3, 1};
    const struct kt_call_form *call = &line->form->call;
    const struct kt_memo *memo = line->function;
    size_t shape = (line->row->flags & KT_ROW_LEAF) + 2 * (size_t)call->is_exit,
           named = (size_t)call->is_exit - 1;
    uint64_t function = kt_load64(line->payload + call->function_at, KT_HOST_BIG_ENDIAN);
    if (KT_UNLIKELY((((uintptr_t)memo->question ^ (uintptr_t)call->question) | (memo->value ^ function)) &
                    (uint64_t)(ptrdiff_t)named))
        return NULL;
    int16_t depth = kt_bounded_depth((int32_t)kt_load32(line->payload + call->depth_at, KT_HOST_BIG_ENDIAN));
    at = kt_copy_padded(kt_write_call_start(at, shape, line->duration, depth, false), memo->text,
                        memo->size & named);
    memcpy(at, endings[shape], sizeof(*endings));
    return at + ending_sizes[shape];
}

/* From the operation at which drawing stopped, or else after the type's name. */
__attribute__((noinline)) static char *finish_line(const struct page *page, const struct begun_line *begun,
                                                   const struct kt_print_op *op, const char *at)
{
    struct kt_line line;
    kt_event exit;
    make_line(page, begun->row, &line, &exit);
    kt_buffer_commit(page->out, at);
    if (op)
        kt_print_program_resume(&begun->form->print_program, op, &line.event, page->out);
    else
        kt_put_line_body(page->printer, begun->form, &line, page->out);
    return kt_buffer_reserve(page->out, GROUP_ROOM);
}

KT_HOT_INLINE void finish_lines(const struct page *page, const struct begun_line *line,
                                const struct begun_line *end, bool has_calls)
{
    char *at = kt_buffer_reserve(page->out, GROUP_ROOM);
    if (!at)
        return;
    for (; line < end; line++) {
        const struct kt_line_form *form = line->form;
        const struct kt_print_op *op = NULL;
        /* Here, where there is work to do meanwhile. */
        kt_row_prefetch(line->row);
        memcpy(at, line->start, USUAL_START_SIZE);
        if (KT_UNLIKELY(line->start_size > USUAL_START_SIZE))
            memcpy(at, line->start, sizeof(line->start));
        at = kt_copy_padded(at + line->start_size, form->name.data, form->name.size);
        char *after = has_calls && line->function ? write_call(line, at) : NULL;
        if (after)
            at = after;
        else if (KT_UNLIKELY(line->payload_size < form->print_program.least_size ||
                             (op = kt_run_print_ops(form->print_program.ops,
                                                    (struct kt_span){line->payload, line->payload_size},
                                                    page->scratch, &at))) &&
                 !(at = finish_line(page, line, op, at)))
            return;
        *at++ = '\n';
    }
    kt_buffer_commit(page->out, at);
}

KT_HOT_INLINE void put_page(struct page *page, const struct kt_row *end)
{
    const struct kt_line_options *options = &page->printer->options;
    bool starts_need_notes =
        page->line_states && (options->style == KT_STYLE_KERNEL || options->time_differences);
    bool has_options = kt_shows_flags(options) || options->nanoseconds;
    struct begun_line lines[GROUP_SIZE];
    for (const struct kt_row *row = page->rows; row < end;) {
        const struct kt_row *group_end = row + KT_MIN(GROUP_SIZE, end - row);
        size_t start = page->out->size;
        while (row < group_end) {
            if (!starts_need_notes && page->has_calls) {
                struct begun_line *begun = begin_lines(page, &row, group_end, has_options, true, lines);
                for (struct begun_line *line = lines; line < begun; line++)
                    begin_call(page, line);
                finish_lines(page, lines, begun, true);
            } else if (!starts_need_notes) {
                finish_lines(page, lines,
                             has_options ? begin_lines(page, &row, group_end, true, false, lines)
                                         : begin_lines(page, &row, group_end, false, false, lines),
                             false);
            }
            if (row < group_end)
                put_any_line(page, row++);
        }
        /* While the text is still in the first-level cache. */
        kt_escape_controls(page->out, start);
    }
}

KT_WIDE static void put_page_wide(struct page *page, const struct kt_row *end)
{
    put_page(page, end);
}

void kt_put_text_block(const struct kt_printer *printer, const struct kt_block *block,
                       const struct kt_line_state *line_states, struct kt_scratch *scratch,
                       struct kt_buffer *out)
{
    struct page page = {.printer = printer,
                        .rows = block->rows.items,
                        .line_states = line_states,
                        .scratch = scratch,
                        .out = out,
                        .hidden_flags = kt_shows_calls(printer) ? KT_ROW_LEAF_END : 0,
                        .has_calls = kt_shows_calls(printer) && (block->actions & (KT_ENTERS | KT_LEAVES))};
    if (kt_runs_wide())
        put_page_wide(&page, page.rows + block->rows.count);
    else
        put_page(&page, page.rows + block->rows.count);
}
