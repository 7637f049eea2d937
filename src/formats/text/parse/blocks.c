#include "formats/text/parse/blocks.h"

#define FIRST_LOOK (2 * KT_KIB)

/* The start of the first event or loss that follows an event. The first line, which may be a part, is not
 * judged. */
static const char *find_cut(const struct kt_text_file *text, struct kt_span window)
{
    bool follows_event = false;
    kt_consume_line(&window);
    while (window.size && memchr(window.data, '\n', window.size)) {
        const char *start = window.data;
        struct kt_text_line line;
        struct kt_call_text call;
        kt_text_line_parse(kt_consume_line(&window), text->bare_calls, &line, &call);
        if (follows_event && line.role >= KT_LINE_LOSS)
            return start;
        follows_event |= line.role >= KT_LINE_EVENT;
    }
    return NULL;
}

/* `bytes` starts at `offset` in the input, and grows as needed. `*at` is a place in it, which is moved on to
 * the cut. */
static kt_error *move_to_cut(const struct kt_text_file *text, uint64_t offset, struct kt_buffer *bytes,
                             size_t *at)
{
    const struct kt_input *input = &text->source->input;
    for (size_t look = FIRST_LOOK;; look *= 8) {
        if (bytes->size < *at + look)
            KT_TRY(kt_input_read(input, offset + bytes->size, *at + look - bytes->size, bytes));
        struct kt_span window = kt_span_from(kt_buffer_since(bytes, 0), *at);
        window.size = KT_MIN(window.size, look);
        const char *cut = find_cut(text, window);
        if (!cut && window.size < look) {
            cut = window.data + window.size;
        } else if (!cut && look >= KT_TEXT_CUT_REACH) {
            cut = memchr(window.data, '\n', window.size);
            cut = cut ? cut + 1 : window.data;
        }
        if (cut) {
            *at = (size_t)(cut - bytes->data);
            return NULL;
        }
    }
}

kt_error *kt_text_read_block(const struct kt_text_file *text, uint64_t number, struct kt_buffer *bytes,
                             struct kt_span *block, uint64_t *offset)
{
    size_t start = 0, end = KT_TEXT_BLOCK_SIZE;
    *offset = text->start + number * KT_TEXT_BLOCK_SIZE;
    bytes->size = 0;
    KT_TRY(kt_input_read(&text->source->input, *offset, KT_TEXT_BLOCK_SIZE + FIRST_LOOK, bytes));
    if (number)
        KT_TRY(move_to_cut(text, *offset, bytes, &start));
    KT_TRY(move_to_cut(text, *offset, bytes, &end));
    *block = (struct kt_span){bytes->data + start, end - start};
    *offset += start;
    return NULL;
}
