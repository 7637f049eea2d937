#include "base/text/escape.h"
#include "cli/overview.h"
#include "model/clock.h"

#include <inttypes.h>

#define BUSIEST_TASKS 20

static void put_key(struct kt_buffer *out, const char *key)
{
    kt_put_format(out, "%-13s ", key);
}

static void put_name(struct kt_buffer *out, const char *name)
{
    kt_put_one_line(out, kt_span_of(name));
}

static void put_fact(struct kt_buffer *out, const char *key, const char *value)
{
    put_key(out, key);
    put_name(out, value ? value : "not recorded");
    kt_put_char(out, '\n');
}

static void put_source(const struct kt_source *source, struct kt_buffer *out)
{
    put_fact(out, "File", source->input.name);
    put_key(out, "Format");
    kt_put_text(out, source->format->name);
    kt_put_text(out, source->version ? ", version " : "");
    put_name(out, source->version ? source->version : "");
    kt_put_text(out, source->compression ? ", compression " : "");
    put_name(out, source->compression ? source->compression : "");
    kt_put_char(out, '\n');
    put_fact(out, "Kernel", source->kernel);
    put_key(out, "Architecture");
    put_name(out, source->architecture ? source->architecture : "not recorded");
    kt_put_text(out, " (");
    if (source->word_size)
        kt_put_format(out, "%u-bit, %s-endian, ", 8 * source->word_size,
                      source->big_endian ? "big" : "little");
    kt_put_format(out, "%u CPU%s)\n", source->buffers.items[0].cpus,
                  source->buffers.items[0].cpus == 1 ? "" : "s");
    /* Logs and traces in Unix time have a shared clock too, but it is no other recording's. */
    bool is_guest = source->trace_id && source->clock_peer && source->clock_peer != source->trace_id;
    for (size_t i = 0; i < source->buffers.count; i++) {
        const struct kt_buffer_info *buffer = &source->buffers.items[i];
        put_key(out, i ? "" : "Clock");
        put_name(out, buffer->clock);
        kt_put_text(out, buffer->counts_ticks ? ", in ticks" : "");
        kt_put_text(out, !i && is_guest ? ", shifted to its host's" : "");
        kt_put_text(out, *buffer->name ? ", for buffer " : "");
        put_name(out, buffer->name);
        kt_put_char(out, '\n');
    }
    for (size_t i = 0; i < source->details.count; i++)
        put_fact(out, source->details.items[i].key, source->details.items[i].text);
    if (source->skipped) {
        put_key(out, "Skipped");
        kt_put_format(out, "%s: %" PRIu64 "; --skipped shows them\n", source->skipped_name, source->skipped);
    }
    if (source->has_report)
        put_fact(out, "Latency", "a tracer's report as text, which 'kestrace report' prints");
}

static void put_span(struct kt_buffer *out, const char *key, int64_t first, int64_t last, bool ticks)
{
    put_key(out, key);
    kt_put_time(out, first, ticks);
    kt_put_text(out, " to ");
    kt_put_time(out, last, ticks);
    kt_put_text(out, " (");
    kt_put_time(out, kt_wrapping_sub(last, first), ticks);
    kt_put_text(out, ticks ? " ticks)\n" : " s)\n");
}

static const char *plural(uint64_t count)
{
    return count == 1 ? "" : "s";
}

static void put_losses(struct kt_buffer *out, const struct kt_stream_tally *tally)
{
    uint64_t counted = tally->gaps - tally->uncounted - tally->damaged;
    const char *separator = counted ? ", " : "";
    if (counted)
        kt_put_format(out, "%" PRIu64 " in %" PRIu64 " gap%s", tally->lost, counted, plural(counted));
    if (tally->uncounted) {
        kt_put_format(out, "%san unknown number in %" PRIu64 " gap%s", separator, tally->uncounted,
                      plural(tally->uncounted));
        separator = ", ";
    }
    if (tally->damaged)
        kt_put_format(out, "%sdamage in %" PRIu64 " place%s", separator, tally->damaged,
                      plural(tally->damaged));
}

static void put_time_cell(struct kt_buffer *out, int64_t time, bool ticks, bool known)
{
    struct kt_buffer cell = {0};
    if (known)
        kt_put_time(&cell, time, ticks);
    kt_put_format(out, "  %20s", known ? kt_buffer_text(&cell) : "-");
    out->failed |= cell.failed;
    kt_buffer_free(&cell);
}

static void put_origin(const struct overview *overview, const struct kt_source *source, const char *buffer,
                       struct kt_buffer *out)
{
    if (overview->trace->source_count > 1) {
        kt_put_text(out, "  ");
        put_name(out, source->input.name);
    }
    kt_put_text(out, *buffer ? "  buffer " : "");
    put_name(out, buffer);
}

static void put_streams(const struct overview *overview, const struct kt_tally *tally, struct kt_buffer *out)
{
    const struct kt_source *source = tally->source;
    for (size_t i = 0; i < source->streams.count; i++) {
        const struct kt_stream *stream = &source->streams.items[i];
        const struct kt_stream_tally *counts = &tally->by_stream[i];
        if (!counts->events && !counts->gaps)
            continue;
        kt_put_format(out, "%12" PRIu64 "  %4d", counts->events, stream->cpu);
        put_time_cell(out, counts->first, stream->counts_ticks, counts->events);
        put_time_cell(out, counts->last, stream->counts_ticks, counts->events);
        put_origin(overview, source, source->buffers.items[stream->buffer].name, out);
        kt_put_text(out, counts->gaps ? "  lost: " : "");
        put_losses(out, counts);
        kt_put_char(out, '\n');
    }
}

static void put_tables(const struct overview *overview, bool all_rows, struct kt_buffer *out)
{
    kt_put_format(out, "\n%12s  %4s  %20s  %20s\n", "Events", "CPU", "First", "Last");
    for (size_t i = 0; i < overview->summary.count; i++)
        put_streams(overview, &overview->summary.tallies[i], out);
    kt_put_format(out, "\n%12s  Type\n", "Events");
    for (size_t i = 0; i < overview->events.count; i++) {
        kt_put_format(out, "%12" PRIu64 "  ", overview->events.items[i].events);
        put_name(out, overview->events.items[i].name);
        kt_put_char(out, '\n');
    }
    size_t shown = all_rows ? overview->tasks.count : KT_MIN(overview->tasks.count, BUSIEST_TASKS);
    kt_put_format(out, "\n%12s  %7s  Task\n", "Events", "PID");
    for (size_t i = 0; i < shown; i++) {
        const struct named_count *task = &overview->tasks.items[i];
        kt_put_format(out, "%12" PRIu64 "  %7d  ", task->events, task->pid);
        put_name(out, task->name ? task->name : "<...>");
        put_origin(overview, task->source, "", out);
        kt_put_char(out, '\n');
    }
    if (shown < overview->tasks.count)
        kt_put_format(out, "%21s  and %zu more; --all lists them\n", "", overview->tasks.count - shown);
}

void put_overview_text(const struct overview *overview, bool all_rows, struct kt_buffer *out)
{
    const struct kt_stream_tally *total = &overview->total;
    for (size_t i = 0; i < overview->trace->source_count; i++) {
        put_source(&overview->trace->sources[i], out);
        kt_put_text(out, overview->trace->source_count > 1 ? "\n" : "");
    }
    put_key(out, "Events");
    kt_put_format(out, "%" PRIu64 "\n", total->events);
    put_key(out, "Lost");
    put_losses(out, total);
    if (overview->dropped)
        kt_put_format(out, "%s%" PRIu64 " dropped at unknown times", total->gaps ? ", " : "",
                      overview->dropped);
    kt_put_text(out, total->gaps || overview->dropped ? "\n" : "none\n");
    if (!total->events)
        return;
    put_span(out, "Span", total->first, total->last, overview->counts_ticks);
    if (overview->has_window)
        put_span(out, "All CPUs", overview->window_first, overview->window_last, overview->counts_ticks);
    else
        put_fact(out, "All CPUs", "no window: one CPU's events end before another's begin");
    put_tables(overview, all_rows, out);
}
