#include "record/stream.h"
#include "cli/output.h"
#include "cli/recording.h"

enum { STYLE = KT_RECORD_OPTIONS_END, TS_DIFF };

struct settings {
    struct kt_recording recording;
    struct kt_line_options lines;
};

static const struct kt_option options[] = {
    KT_OPTION_HEADING("What to print, as for report:"),
    {'F', "filter", "FILTER",
     "'events: expression'; those events are recorded too. After -v it leaves them out"},
    {STYLE, "style", "STYLE", "trace-cmd (the default), kernel, babeltrace, json or csv"},
    {'t', NULL, NULL, "times to the nanosecond"},
    {'R', NULL, NULL, "raw fields in place of the event's text"},
    {'N', NULL, NULL, "no short forms for sched_switch, wake-ups and functions"},
    {TS_DIFF, "ts-diff", NULL, "the time since the line before"},
    {0},
};

static kt_error *handle_option(struct invocation *invocation, int option, const char *argument)
{
    struct settings *settings = invocation->settings;
    settings->lines.nanoseconds |= option == 't';
    settings->lines.raw_fields |= option == 'R';
    settings->lines.no_short_forms |= option == 'N';
    settings->lines.time_differences |= option == TS_DIFF;
    if (option == 'F')
        return add_filter(invocation,
                          settings->recording.inverts ? KT_FILTER_NOT_EXPRESSION : KT_FILTER_EXPRESSION,
                          argument);
    if (option == 'R')
        return NULL;
    return option == STYLE ? kt_parse_style(argument, &settings->lines.style)
                           : handle_recording_option(invocation, option, argument);
}

static kt_error *run(struct invocation *invocation)
{
    struct settings *settings = invocation->settings;
    struct kt_control *control;
    KT_TRY(record_events_of_filters(invocation));
    /* The command's own output would break lines that a program is to read. */
    KT_TRY(begin_recording(invocation, !kt_style_is_text(settings->lines.style), &control));
    invocation->output->may_page = false;
    return kt_stream_live(
        &settings->recording.request,
        &(struct kt_streaming){&invocation->query, settings->lines, output_write, invocation->output},
        control);
}

const struct command stream_command = {
    .name = "stream",
    .summary = "print the running kernel's events as they happen",
    .about = "Prints the running kernel's events as they happen, in time order across CPUs, until the "
             "command ends, the time is up, or Ctrl-C.",
    .options = {kt_recording_options, options, narrowing_options},
    .examples = "kestrace stream -e sched_process_exec\n"
                "kestrace stream -F 'sched_switch: prev_state == \"D\"' --style json\n"
                "kestrace stream -e syscalls -c -- ls\n",
    .operands = "[-- COMMAND]",
    .opening = OPENS_NOTHING,
    .runs_program = true,
    .settings_size = sizeof(struct settings),
    .handle_option = handle_option,
    .check = check_recording,
    .run = run,
    .clean_up = end_recording,
};
