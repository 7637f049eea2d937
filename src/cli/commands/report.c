#include "output/report.h"
#include "base/text/digits.h"
#include "cli/cli.h"
#include "cli/output.h"
#include "engine/query/summary.h"
#include "model/clock.h"

#include <kestrace/cursor.h>
#include <unistd.h>

enum {
    STYLE = FIRST_OWN_OPTION,
    TS_DIFF,
    RAW_TS,
    ALIGN_TS,
    CONTEXT,
    COUNT,
    CLOCK_CYCLES,
    CLOCK_SECONDS,
    CLOCK_DATE,
    CLOCK_GMT,
    CLOCK_OFFSET,
    CLOCK_OFFSET_NS,
    CLOCK_FORCE_CORRELATE,
    NO_DELTA
};

struct settings {
    struct kt_line_options lines;
    bool counts, has_style, aligns_times;
    int64_t clock_offset, clock_offset_ns;
};

static const struct kt_option options[] = {
    {STYLE, "style", "STYLE", "trace-cmd (the default), babeltrace (for CTF), kernel, json or csv"},
    {'t', NULL, NULL, "times to the nanosecond"},
    {'l', NULL, NULL, "latency flags, in the trace-cmd style"},
    {'R', NULL, NULL, "raw fields in place of the event's text"},
    {'N', NULL, NULL, "no short forms for sched_switch, wake-ups and functions"},
    {TS_DIFF, "ts-diff", NULL, "the time since the line before"},
    {RAW_TS, "raw-ts", NULL, "times as the clock's own count, with no correction"},
    {ALIGN_TS, "align-ts", NULL, "times from the trace's first event"},
    {'I', NULL, NULL, "leave out the events of hard interrupts"},
    {'S', NULL, NULL, "leave out the events of soft interrupts"},
    {CONTEXT, "context", "N", "also N events before and after each selected one"},
    {COUNT, "count", NULL, "only the number of selected events"},
    KT_OPTION_HEADING("In the babeltrace style:"),
    {CLOCK_SECONDS, "clock-seconds", NULL, "times as seconds"},
    {CLOCK_CYCLES, "clock-cycles", NULL, "times as the clock's own count"},
    {CLOCK_DATE, "clock-date", NULL, "the date before the time of day"},
    {CLOCK_GMT, "clock-gmt", NULL, "UTC instead of local time"},
    {CLOCK_OFFSET, "clock-offset", "SECONDS", "added to all times, in any style"},
    {CLOCK_OFFSET_NS, "clock-offset-ns", "NS", "the same, in nanoseconds"},
    {NO_DELTA, "no-delta", NULL, "no time since the line before"},
    {CLOCK_FORCE_CORRELATE, "clock-force-correlate", NULL, NULL},
    {0},
};

static kt_error *handle_clock_option(struct settings *settings, int option, const char *argument)
{
    settings->lines.clock_cycles |= option == CLOCK_CYCLES;
    settings->lines.clock_seconds |= option == CLOCK_SECONDS;
    settings->lines.clock_date |= option == CLOCK_DATE;
    settings->lines.clock_gmt |= option == CLOCK_GMT;
    settings->lines.no_delta |= option == NO_DELTA;
    if (option != CLOCK_OFFSET && option != CLOCK_OFFSET_NS)
        return NULL;
    bool in_ns = option == CLOCK_OFFSET_NS;
    kt_error *error =
        kt_parse_time(argument, in_ns, in_ns ? &settings->clock_offset_ns : &settings->clock_offset);
    return error ? kt_error_at(error, "--clock-offset%s", in_ns ? "-ns" : "") : NULL;
}

static kt_error *handle_option(struct invocation *invocation, int option, const char *argument)
{
    struct settings *settings = invocation->settings;
    uint64_t context = invocation->query.context;
    settings->lines.nanoseconds |= option == 't';
    settings->lines.latency_flags |= option == 'l';
    settings->lines.raw_fields |= option == 'R';
    settings->lines.no_short_forms |= option == 'N';
    settings->lines.time_differences |= option == TS_DIFF;
    settings->counts |= option == COUNT;
    settings->aligns_times |= option == ALIGN_TS;
    invocation->open_options.raw_times |= option == RAW_TS;
    if (option == 'I' || option == 'S')
        return add_filter(invocation, KT_FILTER_NOT_EXPRESSION,
                          option == 'I' ? "*: common_flags & 0x08" : "*: common_flags & 0x10");
    if (option == CONTEXT)
        KT_TRY(kt_parse_count("--context", argument, 0, KT_CONTEXT_LIMIT, &context));
    invocation->query.context = (uint32_t)context;
    settings->has_style |= option == STYLE;
    return option == STYLE ? kt_parse_style(argument, &settings->lines.style)
                           : handle_clock_option(settings, option, argument);
}

static kt_error *warn(struct kt_span text, void *output)
{
    (void)output;
    fwrite(text.data, 1, text.size, stderr);
    return NULL;
}

/* Of the whole trace, whatever is selected. 0 if it is empty. */
static kt_error *find_first_time(kt_trace *trace, int64_t *time)
{
    kt_cursor *cursor;
    const kt_event *event;
    kt_error *error;
    KT_TRY(kt_cursor_open(trace, NULL, &cursor));
    while (!(error = kt_cursor_next(cursor, &event)) && event && !event->type)
        continue;
    *time = !error && event ? event->time : 0;
    kt_cursor_close(cursor);
    return error;
}

static kt_error *set_times(const struct invocation *invocation)
{
    const struct settings *settings = invocation->settings;
    kt_trace *trace = invocation->trace;
    bool is_raw = invocation->open_options.raw_times;
    int64_t first = 0;
    if (settings->aligns_times && !is_raw)
        KT_TRY(find_first_time(trace, &first));
    int64_t shift =
        kt_wrapping_sub(kt_wrapping_add(settings->clock_offset, settings->clock_offset_ns), first);
    for (struct kt_source *source = trace->sources; source < trace->sources + trace->source_count; source++) {
        source->time_offset = kt_wrapping_add(is_raw ? 0 : source->time_offset, shift);
        for (size_t i = 0; is_raw && i < source->streams.count; i++)
            source->streams.items[i].counts_ticks = true;
    }
    return NULL;
}

static kt_error *run(struct invocation *invocation)
{
    const struct settings *settings = invocation->settings;
    kt_trace *trace = invocation->trace;
    struct kt_line_options lines = settings->lines;
    if (!settings->has_style)
        lines.style = kt_default_style(trace->sources, trace->source_count);
    /* A pager would hide standard error. */
    lines.warn = isatty(STDOUT_FILENO) ? NULL : warn;
    KT_TRY(set_times(invocation));
    if (!settings->counts) {
        KT_TRY(kt_report(&invocation->results, lines, output_write, invocation->output));
        warn_if_nothing_selected(invocation);
        return NULL;
    }
    uint64_t count;
    struct kt_buffer text = {0};
    KT_TRY(kt_count_results(&invocation->results, &count));
    kt_put_unsigned(&text, count);
    kt_put_char(&text, '\n');
    invocation->output->may_page = false;
    return output_flush(invocation->output, &text);
}

const struct command report_command = {
    .name = "report",
    .summary = "print events, as text, JSON or CSV",
    .about = "Prints events in time order.",
    .options = {options},
    .examples = "kestrace report trace.dat\n"
                "kestrace report trace.dat --cpu 1 --from 15.689 --to 15.805 -t\n"
                "kestrace report trace.dat -F 'sched_switch: prev_state == \"D\"' --context 3\n"
                "kestrace report trace.dat -e 'irq:*' --style json --tail 10\n"
                "kestrace report lttng-session --clock-gmt -F '*: $ctx.vtid == 589'\n"
                "kestrace report host.dat guest.dat\n",
    .selects = true,
    .settings_size = sizeof(struct settings),
    .handle_option = handle_option,
    .run = run,
};
