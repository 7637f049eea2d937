/* The styles of trace-cmd and of the kernel. Every event of a report passes through here. */
#include "base/digits.h"
#include "base/escape.h"
#include "render/calls.h"

#include <inttypes.h>

/* The flags, the time and the time difference. */
#define FIXED_COLUMNS_ROOM 128

static void put_new_origin(const struct kt_printer *printer, const kt_event *event, struct kt_buffer *out)
{
    const struct kt_line_options *options = &printer->options;
    struct kt_span name = kt_span_of(kt_shown_task(event));
    bool narrow = options->style == KT_STYLE_TRACE_CMD && options->latency_flags;
    name.size = narrow ? KT_MIN(name.size, 8) : name.size;
    kt_put_span(out, printer->streams[kt_stream_number(event->stream)].label);
    kt_put_repeated(out, ' ', (narrow ? 8 : 16) - (ptrdiff_t)name.size);
    kt_put_one_line(out, name);
    kt_put_format(out,
                  options->style == KT_STYLE_KERNEL ? "-%-7d [%03d] "
                  : narrow                          ? "-%-5d %3d"
                                                    : "-%-5d [%03d]",
                  event->pid, event->stream->cpu);
}

/* The label, the task and the CPU. */
KT_HOT_INLINE void put_origin(const struct kt_printer *printer, const kt_event *event, struct kt_buffer *out)
{
    /* A name's copy belongs to one source, whose streams differ in the low half of their addresses. */
    const void *question = event->task ? (const void *)event->task : event->stream->source;
    uint64_t value = (uint64_t)(uintptr_t)event->stream << 32 | (uint32_t)event->pid;
    struct kt_memo *memo = kt_memo_for(event->scratch, question, value);
    if (kt_memo_recall(memo, question, value, out))
        return;
    size_t start = out->size;
    put_new_origin(printer, event, out);
    kt_memo_keep(memo, question, value, kt_buffer_since(out, start));
}

static char *write_right_aligned(char *at, bool negative, uint64_t size, size_t width)
{
    char digits[KT_NUMBER_MAX + 8] = "-";
    size_t count = (size_t)(kt_write_unsigned(digits + negative, size) - digits);
    memset(at, ' ', width);
    return mempcpy(at + (KT_MAX(width, count) - count), digits, count);
}

KT_HOT_INLINE char *write_time(const struct kt_line_options *options, const kt_event *event,
                               struct kt_second *second, char *at)
{
    bool negative = event->time < 0;
    uint64_t time = negative ? -(uint64_t)event->time : (uint64_t)event->time;
    if (KT_UNLIKELY(event->stream->counts_ticks)) {
        *at = ' ';
        return write_right_aligned(at + (options->style == KT_STYLE_KERNEL), negative, time, 12);
    }
    time += options->nanoseconds ? 0 : 500;
    uint64_t seconds = time / KT_NS_PER_SECOND, key = 2 * seconds + negative + 1;
    uint32_t fraction = (uint32_t)(time - seconds * KT_NS_PER_SECOND);
    if (KT_UNLIKELY(second->value != key)) {
        second->text[0] = ' ';
        char *end = write_right_aligned(second->text + 1, negative, seconds, 5);
        *end++ = '.';
        second->size = (size_t)(end - second->text);
        second->value = key;
    }
    at = kt_write_fixed(kt_copy_padded(at, second->text, second->size & 31), fraction / 1000, 6);
    return options->nanoseconds ? kt_write_fixed(at, fraction % 1000, 3) : at;
}

static int64_t microseconds(int64_t time)
{
    return time / 1000 + time % 1000 / 500;
}

/* Between the times as they are printed. */
static char *write_difference(const struct kt_line_options *options, const struct kt_line *line, char *at)
{
    char *end = at;
    memset(at, ' ', 9);
    if (!line->note->is_first) {
        bool exact = options->nanoseconds || line->event.stream->counts_ticks;
        int64_t difference = exact ? kt_wrapping_sub(line->event.time, line->note->previous_time)
                                   : microseconds(line->event.time) - microseconds(line->note->previous_time);
        end = kt_write_signed(mempcpy(at, "(+", 2) - (difference < 0), difference);
        *end++ = ')';
        memset(end, ' ', 8);
    }
    return KT_MAX(end, at + 8) + 1;
}

KT_HOT_INLINE char *write_task(const kt_event *event, enum kt_role pid, char *at)
{
    const kt_field *const *fields = &event->type->fact.fields[pid], *name = fields[KT_NAME - KT_PID];
    if (KT_LIKELY(name->placement == KT_AT_OFFSET && name->size == 16 &&
                  name->offset + 16 <= event->payload.size)) {
        at = kt_copy_name(at, event->payload.data + name->offset);
    } else {
        struct kt_span text = kt_event_string(event, name);
        at = mempcpy(at, text.data, KT_MIN(text.size, KT_TASK_NAME_SIZE));
    }
    *at++ = ':';
    at = kt_write_signed(at, (int64_t)kt_event_integer(event, fields[0]));
    at =
        kt_write_signed(mempcpy(at, " [", 2), (int64_t)kt_event_integer(event, fields[KT_PRIORITY - KT_PID]));
    *at++ = ']';
    return at;
}

#define TASK_ROOM (KT_TASK_NAME_SIZE + 4 * KT_NUMBER_MAX + 32)

/* The letters are this kernel's own, from its print format: trace-cmd's fixed table is wrong for most
 * kernels. */
static void put_new_state(const kt_event *event, uint64_t state, struct kt_buffer *out)
{
    const struct kt_dialect *dialect = event->type->source->dialect;
    kt_put_char(out, ' ');
    size_t start = out->size;
    if (dialect->put_label)
        dialect->put_label(event, event->type->fact.fields[KT_STATE], out);
    if (out->size > start && out->data[out->size - 1] == '+')
        out->size--;
    if (out->size == start)
        kt_put_signed(out, (int64_t)state);
    kt_put_text(out, " ==> ");
}

static void put_short_switch(const kt_event *event, struct kt_buffer *out)
{
    char *at = kt_buffer_reserve(out, TASK_ROOM);
    if (!at)
        return;
    kt_buffer_commit(out, write_task(event, KT_PID, at));
    const void *question = &event->type->fact.fields[KT_STATE];
    uint64_t state = kt_event_role(event, KT_STATE);
    struct kt_memo *memo = kt_memo_for(event->scratch, question, state);
    if (!kt_memo_recall(memo, question, state, out)) {
        size_t start = out->size;
        put_new_state(event, state, out);
        kt_memo_keep(memo, question, state, kt_buffer_since(out, start));
    }
    if ((at = kt_buffer_reserve(out, TASK_ROOM)))
        kt_buffer_commit(out, write_task(event, KT_OTHER_PID, at));
}

static void put_short_wakeup(const kt_event *event, struct kt_buffer *out)
{
    const kt_field *const *fields = event->type->fact.fields;
    char *at = kt_buffer_reserve(out, TASK_ROOM);
    if (!at)
        return;
    at = write_task(event, KT_PID, at);
    if (fields[KT_SUCCESS])
        at = kt_write_signed(mempcpy(at, " success=", 9), (int64_t)kt_event_role(event, KT_SUCCESS));
    if (fields[KT_TARGET_CPU]) {
        uint64_t cpu = kt_event_role(event, KT_TARGET_CPU);
        at = mempcpy(at, " CPU:", 5);
        at = cpu < 1000 ? kt_write_fixed(at, (uint32_t)cpu, 3) : kt_write_signed(at, (int64_t)cpu);
    }
    kt_buffer_commit(out, at);
}

/* For a type whose own text is Babeltrace's. */
static void put_plain_fields(const kt_event *event, struct kt_buffer *out)
{
    out->size -= event->type->field_count > event->type->common_count;
    event->type->source->dialect->put_fields(event, out);
}

KT_HOT_INLINE void put_body(const struct kt_line_options *options, const struct kt_line *line,
                            struct kt_buffer *out)
{
    const kt_event *event = &line->event;
    const kt_type *type = event->type;
    bool is_short = options->style == KT_STYLE_TRACE_CMD && !options->no_short_forms && !type->text_hook;
    enum kt_fact_kind kind = is_short ? type->fact.kind : KT_FACT_NONE;
    if (options->raw_fields)
        type->source->dialect->put_fields(event, out);
    else if (kind == KT_FACT_SWITCH)
        put_short_switch(event, out);
    else if (kind == KT_FACT_WAKEUP)
        put_short_wakeup(event, out);
    else if (kt_fact_is_call(kind))
        kt_put_short_call(line, out);
    else if (KT_UNLIKELY(type->put_scopes) && !type->refers_to_text && !type->text_hook)
        put_plain_fields(event, out);
    else
        kt_event_put_text(event, out);
}

/* Reading its `trace` file, the kernel shows what was overwritten before a CPU's first event only as a
 * comment. */
static void put_gap(const struct kt_printer *printer, const struct kt_line *line, struct kt_buffer *out)
{
    const kt_event *event = &line->event;
    bool as_kernel = printer->options.style == KT_STYLE_KERNEL;
    if (as_kernel && line->starts_stream && !event->gap->damage)
        kt_put_text(out, "# ");
    kt_put_span(out, printer->streams[kt_stream_number(event->stream)].label);
    kt_put_format(out, "CPU:%d [%s", event->stream->cpu, as_kernel ? "LOST " : "");
    if (event->gap->lost >= 0)
        kt_put_format(out, "%" PRId64 " ", event->gap->lost);
    kt_put_text(out, as_kernel ? "EVENTS]\n" : "EVENTS DROPPED]\n");
}

KT_HOT_INLINE void put_line(const struct kt_printer *printer, const struct kt_line_options *options,
                            const struct kt_line *line, struct kt_second *second, struct kt_buffer *out)
{
    const kt_event *event = &line->event;
    const kt_type *type = event->type;
    if (KT_UNLIKELY(!type)) {
        put_gap(printer, line, out);
        return;
    }
    if (KT_UNLIKELY(line->note)) {
        if (line->closes_leaf && kt_shows_calls(printer))
            return;
        if (line->note->in_graph) {
            kt_put_graph_lines(printer, line, out);
            return;
        }
    }
    bool as_kernel = options->style == KT_STYLE_KERNEL;
    struct kt_span name = printer->type_texts[type->source->first_type + type->index];
    put_origin(printer, event, out);
    char *at = kt_buffer_reserve(out, FIXED_COLUMNS_ROOM + name.size);
    if (KT_UNLIKELY(!at))
        return;
    if ((as_kernel || options->latency_flags) && type->source->dialect->write_flags)
        at = type->source->dialect->write_flags(event, !as_kernel, at);
    at = mempcpy(write_time(options, event, second, at), ": ", 2);
    if (KT_UNLIKELY(options->time_differences))
        at = write_difference(options, line, at);
    if (!as_kernel || !type->self_named || options->raw_fields)
        at = kt_copy_padded(at, name.data, name.size);
    kt_buffer_commit(out, at - (as_kernel && options->raw_fields));
    put_body(options, line, out);
    kt_put_char(out, '\n');
}

void kt_put_text_line(const struct kt_printer *printer, const struct kt_line *line, struct kt_second *second,
                      struct kt_buffer *out)
{
    /* With no flags, the options are constants and their tests fall away. */
    static const struct kt_line_options no_flags = {.style = KT_STYLE_TRACE_CMD};
    if (printer->has_no_flags)
        put_line(printer, &no_flags, line, second, out);
    else
        put_line(printer, &printer->options, line, second, out);
}
