#include "output/lines/babeltrace_lines.h"

#include "base/text/escape.h"
#include "base/text/quote.h"

#include <inttypes.h>
#include <time.h>

static void put_plain_name(const kt_type *type, struct kt_buffer *out)
{
    const char *host = type->source->host;
    if (host && *host) {
        kt_put_one_line(out, kt_span_of(host));
        kt_put_char(out, ' ');
    }
    if (type->system) {
        kt_put_one_line(out, kt_span_of(type->system));
        kt_put_char(out, ':');
    }
    kt_put_one_line(out, kt_span_of(type->name));
}

void kt_put_babeltrace_name(const kt_type *type, struct kt_buffer *out)
{
    const struct kt_scope_printer *scopes = kt_scope_printer_of(type->source);
    (scopes ? scopes->put_name : put_plain_name)(type, out);
    kt_put_text(out, ": ");
}

static char *write_padded(char *at, uint64_t value, size_t width)
{
    char digits[KT_NUMBER_MAX + 8];
    size_t count = (size_t)(kt_write_unsigned(digits, value) - digits);
    memset(at, '0', width);
    return mempcpy(at + (KT_MAX(width, count) - count), digits, count);
}

static char *write_fraction(char *at, uint32_t nanoseconds)
{
    at[0] = '.';
    at[1] = (char)('0' + nanoseconds / 100000000);
    return kt_write_fixed(at + 2, nanoseconds % 100000000, 8);
}

static char *write_seconds(char *at, uint64_t nanoseconds)
{
    return write_fraction(kt_write_unsigned(at, nanoseconds / KT_NS_PER_SECOND),
                          (uint32_t)(nanoseconds % KT_NS_PER_SECOND));
}

static void keep_second(const struct kt_line_options *options, uint64_t second,
                        struct kt_babeltrace_state *state)
{
    time_t time = (time_t)second;
    struct tm parts;
    state->second = second + 1;
    if (options->clock_seconds || !(options->clock_gmt ? gmtime_r : localtime_r)(&time, &parts))
        state->size = (size_t)(kt_write_unsigned(state->text, second) - state->text);
    else
        state->size = strftime(state->text, sizeof(state->text),
                               options->clock_date ? "%Y-%m-%d %H:%M:%S" : "%H:%M:%S", &parts);
}

static char *write_instant(const struct kt_line_options *options, bool as_cycles, struct kt_instant now,
                           struct kt_babeltrace_state *state, char *at)
{
    *at++ = '[';
    if (KT_UNLIKELY(as_cycles)) {
        at = write_padded(at, now.cycles, 20);
    } else if (KT_UNLIKELY(now.time < 0)) {
        *at = '-';
        at = write_seconds(at + 1, -(uint64_t)now.time);
    } else {
        uint64_t second = (uint64_t)now.time / KT_NS_PER_SECOND;
        if (KT_UNLIKELY(state->second != second + 1))
            keep_second(options, second, state);
        at = write_fraction(kt_copy_padded(at, state->text, state->size & 31),
                            (uint32_t)((uint64_t)now.time % KT_NS_PER_SECOND));
    }
    *at = ']';
    return at + 1;
}

static char *write_delta(bool as_cycles, struct kt_instant last, struct kt_instant now, char *at)
{
    if (KT_UNLIKELY(!last.is_known))
        return stpcpy(at, as_cycles ? "(+\?\?\?\?\?\?\?\?\?\?\?\?) " : "(+\?.\?\?\?\?\?\?\?\?\?) ");
    uint64_t delta = as_cycles ? now.cycles - last.cycles : (uint64_t)now.time - (uint64_t)last.time;
    bool is_back = as_cycles ? now.cycles < last.cycles : now.time < last.time;
    at = mempcpy(at, is_back ? "(-" : "(+", 2);
    delta = is_back ? -delta : delta;
    return mempcpy(as_cycles ? write_padded(at, delta, 12) : write_seconds(at, delta), ") ", 2);
}

char *kt_write_times(const struct kt_line_options *options, const kt_event *event,
                     struct kt_babeltrace_state *state, char *at)
{
    if (event->type->is_timeless)
        return at;
    struct kt_instant now = kt_instant_of(event);
    bool as_cycles = options->clock_cycles || event->stream->counts_ticks;
    char *end = write_instant(options, as_cycles, now, state, at);
    state->tenth_length = 0;
    if (!as_cycles && now.time >= 0) {
        state->tenth = (uint64_t)(now.time - now.time % KT_TENTH_NS);
        state->tenth_length = KT_MIN(KT_TENTH_NS, INT64_MAX - state->tenth);
        state->tenth_size = (size_t)(end - at) - strlen("12345678]");
        memcpy(state->tenth_text, at, sizeof(state->tenth_text));
    }
    *end++ = ' ';
    if (!options->no_delta)
        end = write_delta(as_cycles, state->last, now, end);
    state->last = now;
    return end;
}

/* A field's text may lie anywhere, so it is copied to where it has slack. */
static void put_string(const kt_event *event, struct kt_span text, struct kt_buffer *out)
{
    struct kt_buffer *copy = &event->scratch->piece;
    copy->size = 0;
    kt_put_span(copy, text);
    kt_put_quoted(out, kt_buffer_since(copy, 0));
}

static void put_value(const kt_event *event, const kt_value *value, struct kt_buffer *out)
{
    bool is_array = value->kind == KT_ARRAY;
    if (value->kind == KT_SIGNED) {
        kt_put_signed(out, value->as.i);
    } else if (value->kind == KT_UNSIGNED) {
        kt_put_unsigned(out, value->as.u);
    } else if (value->kind == KT_REAL) {
        kt_put_format(out, "%g", value->as.real);
    } else if (value->kind == KT_STRING) {
        put_string(event, (struct kt_span){value->data, value->size}, out);
    } else if (value->kind == KT_BYTES) {
        kt_put_text(out, value->size ? "{ " : "{");
        kt_put_hex_bytes(out, value->data, value->size, ' ');
        kt_put_text(out, " }");
    } else if (value->kind == KT_ABSENT) {
        kt_put_text(out, "<none>");
    } else {
        kt_put_char(out, is_array ? '[' : '{');
        for (size_t i = 0; i < value->count; i++) {
            kt_value item = kt_value_item(value, i);
            if (is_array)
                kt_put_format(out, "%s [%zu] = ", i ? "," : "", i);
            else
                kt_put_format(out, "%s %s = ", i ? "," : "", item.field->name);
            put_value(event, &item, out);
        }
        kt_put_text(out, is_array ? " ]" : " }");
    }
}

/* An event of another format, in the scopes that LTTng would give it. */
static void put_as_scopes(const kt_event *event, struct kt_buffer *out)
{
    const kt_type *type = event->type;
    if (event->stream->cpu >= 0) {
        kt_put_text(out, "{ cpu_id = ");
        kt_put_signed(out, event->stream->cpu);
        kt_put_text(out, " }, ");
    }
    if (event->pid >= 0) {
        kt_put_text(out, "{ tid = ");
        kt_put_signed(out, event->pid);
        kt_put_text(out, ", procname = ");
        put_string(event, kt_span_of(event->task ? event->task : ""), out);
        kt_put_text(out, " }, ");
    }
    if (type->refers_to_text) {
        event->scratch->text.size = 0;
        kt_event_put_text(event, &event->scratch->text);
        kt_put_text(out, "{ text = ");
        kt_put_quoted(out, kt_buffer_since(&event->scratch->text, 0));
        kt_put_text(out, " }, ");
    }
    kt_put_char(out, '{');
    for (size_t i = type->common_count; i < type->field_count; i++) {
        kt_value value = kt_event_value(event, &type->fields[i]);
        kt_put_text(out, i > type->common_count ? ", " : " ");
        kt_put_text(out, type->fields[i].name);
        kt_put_text(out, " = ");
        put_value(event, &value, out);
    }
    kt_put_text(out, " }");
}

void kt_put_babeltrace_line(const struct kt_printer *printer, const kt_event *event,
                            struct kt_babeltrace_state *state, struct kt_buffer *out)
{
    const kt_type *type = event->type;
    struct kt_scoped_line line = {
        .name = printer->type_texts[kt_event_type_id(event)], .type = type, .payload = event->payload.data};
    line.times_size = (size_t)(kt_write_times(&printer->options, event, state, line.times) - line.times);
    const struct kt_scope_printer *scopes = kt_scope_printer_of(type->source);
    if (scopes && !type->text_hook) {
        scopes->put_lines(&line, 1, false, out);
        return;
    }
    kt_put(out, line.times, line.times_size);
    kt_put_span(out, line.name);
    (type->text_hook ? kt_event_put_hooked_text : put_as_scopes)(event, out);
    kt_put_char(out, '\n');
}

static void put_instant(const struct kt_printer *printer, const kt_event *gap, const char *before,
                        int64_t time, uint64_t cycles, struct kt_buffer *out)
{
    struct kt_babeltrace_state state = {0};
    char *at = kt_buffer_reserve(out, strlen(before) + KT_TIMES_ROOM);
    bool as_cycles = printer->options.clock_cycles || gap->stream->counts_ticks;
    if (at)
        kt_buffer_commit(out,
                         write_instant(&printer->options, as_cycles, (struct kt_instant){time, cycles, true},
                                       &state, stpcpy(at, before)));
}

/* Damage has a notice instead. */
void kt_put_babeltrace_loss(const struct kt_printer *printer, const kt_event *gap, struct kt_buffer *out)
{
    const struct kt_loss_detail *detail = gap->gap->detail;
    const struct kt_source *source = gap->stream->source;
    if (gap->gap->damage)
        return;
    bool in_packets = detail && detail->packets;
    uint64_t count = in_packets ? detail->packets : (uint64_t)gap->gap->lost;
    if (in_packets || gap->gap->lost >= 0)
        kt_put_format(out, "WARNING: Tracer discarded %" PRIu64 " %s%s", count,
                      in_packets ? "packet" : "event", count == 1 ? "" : "s");
    else
        kt_put_format(out, "WARNING: Tracer %s events", detail ? "may have discarded" : "discarded");
    if (!detail) {
        const char *buffer = source->buffers.items[gap->stream->buffer].name;
        put_instant(printer, gap, " before ", gap->time, (uint64_t)gap->time, out);
        kt_put_format(out, " in trace \"%s\" on CPU %d%s%s.\n", source->input.name, gap->stream->cpu,
                      *buffer ? " of buffer " : "", buffer);
        return;
    }
    if (detail->from == KT_NO_TIME) {
        kt_put_text(out, " (unknown time range)");
    } else {
        put_instant(printer, gap, " between ", kt_wrapping_add(detail->from, source->time_offset),
                    detail->from_cycles, out);
        put_instant(printer, gap, " and ", kt_wrapping_add(detail->until, source->time_offset),
                    detail->until_cycles, out);
    }
    kt_put_format(out, " %s.\n", detail->place);
}
