#include "output/lines/text_lines.h"

#include "base/text/escape.h"
#include "model/scoped_line.h"
#include "output/lines/calls.h"
#include "output/lines/stack_lines.h"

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
static void put_origin(const struct kt_printer *printer, const kt_event *event, struct kt_buffer *out)
{
    struct kt_origin_key key = kt_origin_key(event->stream, event->task, event->pid);
    struct kt_memo *memo = kt_memo_for(event->scratch, key.question, key.value);
    if (kt_memo_recall(memo, key.question, key.value, out))
        return;
    size_t start = out->size;
    put_new_origin(printer, event, out);
    kt_memo_keep(memo, key.question, key.value, kt_buffer_since(out, start));
}

static char *write_right_aligned(char *at, bool negative, uint64_t size, size_t width)
{
    char digits[KT_NUMBER_MAX + 8] = "-";
    size_t count = (size_t)(kt_write_unsigned(digits + negative, size) - digits);
    memset(at, ' ', width);
    return mempcpy(at + (KT_MAX(width, count) - count), digits, count);
}

static char *write_time(const struct kt_line_options *options, const kt_event *event,
                        struct kt_second *second, char *at)
{
    bool negative = event->time < 0;
    uint64_t time = kt_magnitude(event->time);
    *at = ' ';
    if (event->stream->counts_ticks)
        return write_right_aligned(at + (options->style == KT_STYLE_KERNEL), negative, time, 12);
    if (kt_is_in_second(second, event->time))
        return kt_write_time_in(second, event->time, options->nanoseconds, at);
    uint64_t rounding = options->nanoseconds ? 0 : 500, seconds = (time + rounding) / KT_NS_PER_SECOND;
    char *end = mempcpy(write_right_aligned(at + 1, negative, seconds, 5), ".", 1);
    if (!negative) {
        *second = (struct kt_second){seconds * KT_NS_PER_SECOND - rounding, KT_NS_PER_SECOND,
                                     (size_t)(end - at), ""};
        memcpy(second->text, at, second->size);
    }
    return kt_write_fraction(end, (uint32_t)((time + rounding) % KT_NS_PER_SECOND), options->nanoseconds);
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
    KT_ASSUME(line->line_state);
    if (!line->line_state->is_first) {
        bool exact = options->nanoseconds || line->event.stream->counts_ticks;
        int64_t difference =
            exact ? kt_wrapping_sub(line->event.time, line->line_state->previous_time)
                  : microseconds(line->event.time) - microseconds(line->line_state->previous_time);
        end = kt_write_signed(mempcpy(at, "(+", 2) - (difference < 0), difference);
        *end++ = ')';
        memset(end, ' ', 8);
    }
    return KT_MAX(end, at + 8) + 1;
}

/* For a type whose own text is Babeltrace's. */
static void put_plain_fields(const kt_event *event, struct kt_buffer *out)
{
    out->size -= event->type->field_count > event->type->common_count;
    event->type->source->dialect->put_fields(event, out);
}

void kt_put_line_body(const struct kt_printer *printer, const struct kt_line_form *form,
                      const struct kt_line *line, struct kt_buffer *out)
{
    const kt_event *event = &line->event;
    const kt_type *type = event->type;
    const struct kt_print_program *program = form->has_stacks ? &form->before_stacks : &form->print_program;
    if (program->ops)
        kt_print_program_put(program, event, out);
    else if (printer->options.raw_fields)
        type->source->dialect->put_fields(event, out);
    else if (kt_fact_is_call(type->fact.kind) && kt_prefers_short_form(&printer->options, type))
        kt_put_short_call(line, out);
    else if (kt_scope_printer_of(type->source) && !type->refers_to_text && !type->text_hook)
        put_plain_fields(event, out);
    else
        kt_event_put_text(event, out);
    if (form->has_stacks)
        kt_put_stack_lines(event, out);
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

static void put_event(const struct kt_printer *printer, const struct kt_line *line, struct kt_second *second,
                      struct kt_buffer *out)
{
    const struct kt_line_options *options = &printer->options;
    const kt_event *event = &line->event;
    const struct kt_line_form *form = kt_line_form_of(printer, event->type);
    put_origin(printer, event, out);
    char *at = form ? kt_buffer_reserve(out, FIXED_COLUMNS_ROOM + form->name.size) : NULL;
    out->failed |= !at;
    if (!at)
        return;
    at =
        write_time(options, event, second, kt_shows_flags(options) ? kt_write_flags(options, event, at) : at);
    struct kt_span name = form->name;
    if (options->time_differences) {
        /* It goes after the colon that the name starts with. */
        at = write_difference(options, line, mempcpy(at, name.data, 2));
        name = kt_span_from(name, 2);
    }
    kt_buffer_commit(out, mempcpy(at, name.data, name.size));
    kt_put_line_body(printer, form, line, out);
    kt_put_char(out, '\n');
}

void kt_put_text_line(const struct kt_printer *printer, const struct kt_line *line, struct kt_second *second,
                      struct kt_buffer *out)
{
    if (!line->event.type)
        put_gap(printer, line, out);
    else if (line->closes_leaf && kt_shows_calls(printer))
        return;
    else if (line->line_state && line->line_state->in_graph)
        kt_put_graph_lines(printer, line, out);
    else
        put_event(printer, line, second, out);
}
