/* What the JSON and CSV styles share, and their parts that are made once for a report. */
#ifndef KT_OUTPUT_LINES_DATA_LINES_H
#define KT_OUTPUT_LINES_DATA_LINES_H

#include "output/lines/text_lines.h"

/* json_lines.c. `source` is NULL if there is only one. */
void kt_put_json_stream(const char *source, const char *buffer, struct kt_buffer *out);
void kt_put_json_origin(const struct kt_printer *printer, const kt_event *event, struct kt_buffer *out);
/* A form's `keys`, and the sum of their sizes. NULL if memory ran out. */
const struct kt_span *kt_make_json_keys(const kt_type *type, struct kt_arena *arena, size_t *size);

/* csv_lines.c */
void kt_put_csv_stream(const char *source, const char *buffer, struct kt_buffer *out);
void kt_put_csv_origin(const struct kt_printer *printer, const kt_event *event, struct kt_buffer *out);
void kt_put_csv_type(const kt_type *type, struct kt_buffer *out);
void kt_put_csv_header(const struct kt_printer *printer, struct kt_buffer *out);

KT_HOT_INLINE struct kt_origin_key kt_data_origin_key(enum kt_style style, const kt_event *event)
{
    struct kt_origin_key key = kt_origin_key(event->stream, event->task, event->pid);
    /* In the bits that a stream's alignment leaves free. */
    key.value |= (uint64_t)style << 32;
    return key;
}

/* The time, the CPU, the task and the buffer. */
KT_HOT_INLINE void kt_put_data_start(const struct kt_printer *printer, enum kt_style style,
                                     const kt_event *event, struct kt_buffer *out)
{
    struct kt_origin_key key = kt_data_origin_key(style, event);
    struct kt_memo *memo = kt_memo_for(event->scratch, key.question, key.value);
    char *at = kt_buffer_reserve(out, 2 * KT_NUMBER_MAX + KT_MEMO_TEXT_SIZE);
    if (KT_UNLIKELY(!at))
        return;
    at = kt_write_signed(style == KT_STYLE_JSON ? mempcpy(at, "{\"ts\":", 6) : at, event->time);
    if (kt_memo_holds(memo, key.question, key.value) || kt_memo_restore(memo, key.question, key.value)) {
        kt_buffer_commit(out, kt_copy_padded(at, memo->text, memo->size));
        return;
    }
    kt_buffer_commit(out, at);
    size_t start = out->size;
    (style == KT_STYLE_JSON ? kt_put_json_origin : kt_put_csv_origin)(printer, event, out);
    kt_memo_keep(memo, key.question, key.value, kt_buffer_since(out, start));
}

/* It is added to the scratch's text. Returns where it starts there. */
KT_HOT_INLINE size_t kt_add_data_text(const struct kt_printer *printer, const kt_event *event)
{
    struct kt_buffer *text = &event->scratch->text;
    size_t start = text->size;
    if (!printer->options.raw_fields) {
        kt_event_put_text(event, text);
        return start;
    }
    event->type->source->dialect->put_fields(event, text);
    return KT_MIN(start + 1, text->size);
}

/* A count or an id, where a negative one means that it is not known. */
static inline void kt_put_if_known(struct kt_buffer *out, int64_t number, const char *otherwise)
{
    if (number >= 0)
        kt_put_signed(out, number);
    else
        kt_put_text(out, otherwise);
}

#endif
