/*
 * The styles of trace-cmd and of the kernel. kt_put_text_line() writes any line, and remembers its task's and
 * its second's text. A line that finds those remembered can be put together from the inline parts instead.
 * All leave control characters in: the caller escapes them, many lines at a time.
 */
#ifndef KT_OUTPUT_LINES_TEXT_LINES_H
#define KT_OUTPUT_LINES_TEXT_LINES_H

#include "output/lines/line_forms.h"

/* For a remembered origin, the flags and the time. */
#define KT_LINE_START_ROOM (KT_MEMO_TEXT_SIZE + 64)

/* The last second printed. Each thread has its own, zeroed at first. */
struct kt_second {
    uint64_t start, length; /* the times that are printed within it, after rounding */
    size_t size;
    char text[16];
};

void kt_put_text_line(const struct kt_printer *printer, const struct kt_line *line, struct kt_second *second,
                      struct kt_buffer *out);
/* What follows the type's name, but for the newline. */
void kt_put_line_body(const struct kt_printer *printer, const struct kt_line_form *form,
                      const struct kt_line *line, struct kt_buffer *out);

/* The memo of the label, the task and the CPU. A name's copy belongs to one source, whose streams differ in
 * the low half of their addresses. */
struct kt_origin_key {
    const void *question;
    uint64_t value;
};

KT_HOT_INLINE struct kt_origin_key kt_origin_key(const struct kt_stream *stream, const char *task,
                                                 int32_t pid)
{
    return (struct kt_origin_key){task ? (const void *)task : stream,
                                  (uint64_t)(uintptr_t)stream << 32 | (uint32_t)pid};
}

KT_HOT_INLINE bool kt_is_in_second(const struct kt_second *second, int64_t time)
{
    return (uint64_t)time - second->start < second->length && time >= 0;
}

/* `fraction` is in nanoseconds. */
KT_HOT_INLINE char *kt_write_fraction(char *at, uint32_t fraction, bool nanoseconds)
{
    uint32_t microseconds = fraction / 1000;
    at = kt_write_fixed(kt_write_fixed(at, microseconds / 10000, 2), microseconds % 10000, 4);
    return KT_UNLIKELY(nanoseconds) ? kt_write_fixed(at, fraction % 1000, 3) : at;
}

/* Of a time that is in the second. */
KT_HOT_INLINE char *kt_write_time_in(const struct kt_second *second, int64_t time, bool nanoseconds, char *at)
{
    memcpy(at, second->text, sizeof(second->text));
    return kt_write_fraction(at + second->size, (uint32_t)((uint64_t)time - second->start), nanoseconds);
}

static inline bool kt_shows_flags(const struct kt_line_options *options)
{
    return options->style == KT_STYLE_KERNEL || options->latency_flags;
}

KT_HOT_INLINE char *kt_write_flags(const struct kt_line_options *options, const kt_event *event, char *at)
{
    const struct kt_dialect *dialect = event->type->source->dialect;
    return dialect->write_flags ? dialect->write_flags(event, options->style != KT_STYLE_KERNEL, at) : at;
}

#endif
