#include "engine/report.h"
#include "base/digits.h"
#include "cli/cli.h"
#include "cli/output.h"
#include "engine/summary.h"

enum { STYLE = FIRST_OWN_OPTION, TS_DIFF, CONTEXT, COUNT };

struct settings {
    struct kt_line_options lines;
    bool counts;
};

static const char help[] = "Prints events in time order.\n\n"
                           "      --style STYLE    trace-cmd (the default), kernel, json or csv\n"
                           "  -t                   times to the nanosecond\n"
                           "  -l                   latency flags, in the trace-cmd style\n"
                           "  -R                   raw fields in place of the event's text\n"
                           "  -N                   no short forms for sched_switch, wake-ups and functions\n"
                           "      --ts-diff        the time since the line before\n"
                           "      --context N      also N events before and after each selected one\n"
                           "      --count          only the number of selected events\n\n"
                           "Examples:\n"
                           "  kestrace report trace.dat\n"
                           "  kestrace report trace.dat --cpu 1 --from 15.689 --to 15.805 -t\n"
                           "  kestrace report trace.dat -F 'sched_switch: prev_state == \"D\"' --context 3\n"
                           "  kestrace report trace.dat -e 'irq:*' --style json --tail 10\n"
                           "  kestrace report host.dat guest.dat\n";

static const struct option options[] = {
    {"style", required_argument, NULL, STYLE},
    {"ts-diff", no_argument, NULL, TS_DIFF},
    {"context", required_argument, NULL, CONTEXT},
    {"count", no_argument, NULL, COUNT},
    {0},
};

static kt_error *take_option(struct invocation *invocation, int option, const char *argument)
{
    struct settings *settings = invocation->settings;
    uint64_t context = invocation->query.context;
    settings->lines.nanoseconds |= option == 't';
    settings->lines.latency_flags |= option == 'l';
    settings->lines.raw_fields |= option == 'R';
    settings->lines.no_short_forms |= option == 'N';
    settings->lines.time_differences |= option == TS_DIFF;
    settings->counts |= option == COUNT;
    if (option == CONTEXT)
        KT_TRY(parse_count("--context", argument, 0, KT_CONTEXT_LIMIT, &context));
    invocation->query.context = (uint32_t)context;
    return option == STYLE ? kt_parse_style(argument, &settings->lines.style) : NULL;
}

static kt_error *run(struct invocation *invocation)
{
    const struct settings *settings = invocation->settings;
    if (!settings->counts)
        return kt_report(&invocation->results, settings->lines, output_write, invocation->output);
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
    .help = help,
    .selects = true,
    .short_options = "tlRN",
    .long_options = options,
    .settings_size = sizeof(struct settings),
    .take_option = take_option,
    .run = run,
};
