#include "base/text/json.h"
#include "cli/overview.h"

#include <inttypes.h>

static void put_count(struct kt_buffer *out, const char *key, uint64_t count)
{
    kt_put_format(out, ",\"%s\":%" PRIu64, key, count);
}

static void put_time(struct kt_buffer *out, const char *key, int64_t time, bool known)
{
    if (known)
        kt_put_format(out, ",\"%s\":%" PRId64, key, time);
    else
        kt_put_json_member(out, key, NULL);
}

static void put_tally(struct kt_buffer *out, const struct kt_stream_tally *tally)
{
    put_count(out, "events", tally->events);
    put_count(out, "lost", tally->lost);
    put_count(out, "gaps", tally->gaps);
    put_count(out, "uncounted_gaps", tally->uncounted);
    put_count(out, "damaged_gaps", tally->damaged);
    put_time(out, "first_ns", tally->first, tally->events);
    put_time(out, "last_ns", tally->last, tally->events);
}

/* The members that describe a recording, the first with no comma before it. */
static void put_recording(struct kt_buffer *out, const struct kt_source *source)
{
    kt_put_text(out, "\"format\":");
    kt_put_json_text(out, source->format->name);
    kt_put_json_member(out, "kernel", source->kernel);
    kt_put_json_member(out, "architecture", source->architecture);
    kt_put_json_member(out, "clock", source->buffers.items[0].clock);
    put_count(out, "cpus", source->buffers.items[0].cpus);
}

static void put_source(struct kt_buffer *out, const struct kt_source *source)
{
    kt_put_char(out, '{');
    put_recording(out, source);
    kt_put_json_member(out, "path", source->input.name);
    kt_put_json_member(out, "version", source->version);
    kt_put_json_member(out, "compression", source->compression);
    kt_put_json_member(out, "host", source->host);
    kt_put_json_member(out, "recorder", source->recorder);
    kt_put_json_member(out, "byte_order", !source->word_size ? NULL : source->big_endian ? "big" : "little");
    put_count(out, "word_size", source->word_size);
    put_count(out, "skipped", source->skipped);
    kt_put_text(out, ",\"details\":{");
    for (size_t i = 0; i < source->details.count; i++) {
        kt_put_text(out, i ? "," : "");
        kt_put_json_text(out, source->details.items[i].key);
        kt_put_char(out, ':');
        kt_put_json_text(out, source->details.items[i].text);
    }
    kt_put_text(out, "},\"buffers\":[");
    for (size_t i = 0; i < source->buffers.count; i++) {
        kt_put_text(out, i ? ",{\"name\":" : "{\"name\":");
        kt_put_json_text(out, source->buffers.items[i].name);
        kt_put_json_member(out, "clock", source->buffers.items[i].clock);
        kt_put_char(out, '}');
    }
    kt_put_text(out, "]}");
}

static void put_streams(const struct overview *overview, struct kt_buffer *out)
{
    const char *separator = "";
    kt_put_text(out, ",\n\"by_cpu\":[");
    for (const struct kt_tally *tally = overview->summary.tallies;
         tally < overview->summary.tallies + overview->summary.count; tally++) {
        const struct kt_source *source = tally->source;
        for (size_t i = 0; i < source->streams.count; i++) {
            if (!tally->by_stream[i].events && !tally->by_stream[i].gaps)
                continue;
            kt_put_format(out, "%s{\"cpu\":%d,\"source\":%u", separator, source->streams.items[i].cpu,
                          source->index);
            kt_put_json_member(out, "buffer", source->buffers.items[source->streams.items[i].buffer].name);
            put_tally(out, &tally->by_stream[i]);
            kt_put_char(out, '}');
            separator = ",";
        }
    }
    kt_put_char(out, ']');
}

void put_overview_json(const struct overview *overview, struct kt_buffer *out)
{
    kt_put_char(out, '{');
    put_recording(out, &overview->trace->sources[0]);
    kt_put_json_member(out, "time_unit", overview->counts_ticks ? "ticks" : "ns");
    put_tally(out, &overview->total);
    put_count(out, "dropped", overview->dropped);
    put_count(out, "skipped", overview->skipped);
    put_time(out, "all_cpus_first_ns", overview->window_first, overview->has_window);
    put_time(out, "all_cpus_last_ns", overview->window_last, overview->has_window);
    kt_put_text(out, ",\n\"by_event\":{");
    for (size_t i = 0; i < overview->events.count; i++) {
        kt_put_text(out, i ? "," : "");
        kt_put_json_text(out, overview->events.items[i].name);
        kt_put_format(out, ":%" PRIu64, overview->events.items[i].events);
    }
    kt_put_char(out, '}');
    put_streams(overview, out);
    kt_put_text(out, ",\n\"by_task\":[");
    for (size_t i = 0; i < overview->tasks.count; i++) {
        const struct named_count *task = &overview->tasks.items[i];
        kt_put_format(out, "%s{\"pid\":%d,\"source\":%u", i ? "," : "", task->pid, task->source->index);
        kt_put_json_member(out, "comm", task->name);
        put_count(out, "events", task->events);
        kt_put_char(out, '}');
    }
    kt_put_text(out, "],\n\"sources\":[");
    for (size_t i = 0; i < overview->trace->source_count; i++) {
        kt_put_text(out, i ? "," : "");
        put_source(out, &overview->trace->sources[i]);
    }
    kt_put_text(out, "]}\n");
}
