#include "formats/text/unwrap/unwrap.h"

#include "base/io/file.h"
#include "formats/text/unwrap/copy.h"

#include <unistd.h>

#define SAMPLED_LINES 200

/* From the outside in. */
static kt_undo *const steps[] = {
    kt_undo_wide_text,  kt_undo_atrace,           kt_undo_returns,         kt_undo_chrome,
    kt_undo_page,       kt_undo_quoted_printable, kt_undo_hard_spaces,     kt_undo_colours,
    kt_undo_file_names, kt_undo_line_numbers,     kt_undo_trailing_spaces, kt_undo_tabs,
    kt_undo_folding,    kt_undo_lost_indentation,
};

void kt_copy_fail(struct kt_copy *copy, kt_error *error)
{
    copy->error = kt_either_error(copy->error, error);
}

static kt_error *write_out(struct kt_copy *copy)
{
    KT_NEED(!copy->out.failed);
    if (copy->fd < 0)
        KT_TRY(kt_scratch_or_memory_file(&copy->fd));
    if (!kt_write_at(copy->fd, copy->size, copy->out.data, copy->out.size))
        return kt_fail_errno("%s: cannot copy it to a temporary file (TMPDIR chooses the folder)",
                             copy->source->input.name);
    copy->size += copy->out.size;
    return NULL;
}

void kt_copy_flush(struct kt_copy *copy)
{
    copy->error = copy->error ? copy->error : write_out(copy);
    copy->out.size = 0;
}

bool kt_copy_read(struct kt_copy *copy)
{
    const struct kt_input *input = &copy->source->input;
    copy->is_made = true;
    kt_copy_flush(copy);
    if (copy->error || copy->offset >= input->size)
        return false;
    if (copy->rest.size)
        memmove(copy->in.data, copy->rest.data, copy->rest.size);
    copy->in.size = copy->rest.size;
    copy->error = kt_input_read(input, copy->offset, KT_COPY_PIECE, &copy->in);
    copy->rest = kt_buffer_since(&copy->in, 0);
    if (!copy->offset)
        kt_consume(&copy->rest, KT_BYTE_ORDER_MARK);
    copy->offset += KT_COPY_PIECE;
    return !copy->error;
}

bool kt_copy_read_line(struct kt_copy *copy, struct kt_span *line)
{
    bool is_ended;
    while (!(is_ended = copy->rest.size && memchr(copy->rest.data, '\n', copy->rest.size)) &&
           copy->rest.size < KT_COPY_PIECE && kt_copy_read(copy))
        continue;
    if (copy->error || !copy->rest.size)
        return false;
    copy->lacks_newline = !is_ended;
    *line = kt_consume_line(&copy->rest);
    return true;
}

void kt_copy_put_line(struct kt_copy *copy, struct kt_span line)
{
    kt_put_span(&copy->out, line);
    /* That the last line has none tells that it may be cut short. */
    if (!copy->lacks_newline)
        kt_put_char(&copy->out, '\n');
}

void kt_copy_rewind(struct kt_copy *copy)
{
    copy->offset = copy->size = copy->rest.size = copy->out.size = 0;
}

bool kt_text_is_wrapped(struct kt_span start)
{
    return kt_is_encoded(start) || kt_is_atrace_or_page(start) || kt_is_chrome(start);
}

static struct kt_span sample_lines(struct kt_span text)
{
    kt_consume(&text, KT_BYTE_ORDER_MARK);
    struct kt_span rest = text, first = text;
    for (struct kt_span before = rest; rest.size; before = rest) {
        struct kt_span bytes = kt_consume_line(&rest);
        struct kt_text_line line;
        kt_text_line_parse(bytes, false, &line, &(struct kt_call_text){0});
        if (line.role >= KT_LINE_BROKEN) {
            first = before;
            break;
        }
    }
    rest = first;
    for (size_t i = 0; i < SAMPLED_LINES; i++)
        kt_consume_line(&rest);
    return kt_span_between(first.data, rest.data);
}

static kt_error *take_sample(struct kt_copy *copy, struct kt_buffer *sample)
{
    sample->size = 0;
    KT_TRY(kt_input_read(&copy->source->input, 0, KT_COPY_PIECE, sample));
    KT_NEED(kt_buffer_reserve(sample, 0));
    struct kt_span text = kt_buffer_since(sample, 0);
    copy->start = (struct kt_span){text.data, KT_MIN(text.size, KT_INPUT_START_SIZE)};
    while (sample->size == KT_COPY_PIECE && text.size && text.data[text.size - 1] != '\n')
        text.size--;
    copy->lines = sample_lines(text);
    return NULL;
}

static kt_error *replace_input(struct kt_copy *copy, struct kt_buffer *sample)
{
    kt_copy_flush(copy);
    if (copy->error)
        return NULL;
    kt_input_replace(&copy->source->input, copy->fd, copy->size);
    copy->fd = -1;
    copy->is_made = false;
    return take_sample(copy, sample);
}

kt_error *kt_text_unwrap(struct kt_source *source, bool *is_chrome)
{
    struct kt_copy copy = {.source = source, .fd = -1};
    struct kt_buffer sample = {0};
    copy.error = take_sample(&copy, &sample);
    for (size_t i = 0; i < KT_COUNT(steps) && !copy.error && !copy.is_chrome; i++) {
        kt_copy_rewind(&copy);
        copy.lacks_newline = false;
        steps[i](&copy);
        if (copy.is_made)
            kt_copy_fail(&copy, replace_input(&copy, &sample));
    }
    *is_chrome = copy.is_chrome;
    if (copy.fd >= 0)
        close(copy.fd);
    kt_buffer_free(&copy.in);
    kt_buffer_free(&copy.out);
    kt_buffer_free(&sample);
    return copy.error;
}
