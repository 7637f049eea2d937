#include "cli/hints.h"

#include "record/kernel/tracefs.h"

#define RECORDERS "record log stream"
#define READERS "report convert"

/* Lists are of words with spaces between them. */
struct hint {
    const char *commands, *options, *advice;
};

static const struct hint hints[] = {
    {"start restart set", NULL,
     "'kestrace record' traces until Ctrl-C, and 'kestrace log --flight' keeps the recent past in memory"},
    {"stop reset clear", NULL,
     "Ctrl-C or SIGTERM ends a recording, which puts back every setting that it changed"},
    {"show", NULL, "'kestrace extract' saves the kernel's buffer, and 'kestrace report' prints that"},
    {"snapshot", NULL, "'kestrace extract -s' saves the snapshot buffer"},
    {"split", NULL, "'kestrace convert' cuts a trace with --from and --to, or into a series with --split"},
    {"stat", NULL, "'kestrace info' describes a trace, and 'kestrace list' the running kernel"},
    {"dump query check-events", NULL, "'kestrace info' describes a trace, and 'kestrace formats' its events"},
    {"profile", NULL, "'kestrace record --preset latency', then 'kestrace latency', 'top' or 'irq'"},
    {"listen agent setup-guest", NULL, "use ssh: 'ssh target kestrace record -o - ... > trace.journal'"},
    {"restore", NULL, "every command reads the .journal file that a killed recording leaves"},
    {"run list-plugins options", NULL, "there are no plugins or graphs: see 'kestrace report' and 'convert'"},
    {"version -V -v", NULL, "'kestrace --version' prints the version"},
#ifdef KT_RECORDER_ONLY
    {"view convert pages explain latency top irq syscalls funcs hist diff sql gen-parser", NULL,
     "this is the static recorder; copy the trace to a machine with the whole of Kestrace"},
#endif

    {"report stream", "--json", "use --style json"},
    {"report stream", "--csv", "use --style csv"},
    {"report", "-w", "'kestrace latency' measures wake-ups; to write to a file, use > or 'kestrace convert'"},
    {"report", "--profile --by-comm -G", "see 'kestrace latency', 'top', 'irq', 'syscalls' and 'funcs'"},
    {"report", "-H", "'kestrace hist --start EVENT --end EVENT' times one event to another"},
    {"report", "--stat --cpus --first-event --last-event --uname --version", "'kestrace info' shows that"},
    {"report", "-E --events --check-events", "'kestrace formats' lists the event types"},
    {"report", "-r", "-R prints raw fields, and -e chooses the events"},
    {"report", "-n --names -f --fields", "-N drops the short forms, and --style json names every field"},
    {"report", "-I", "use -F '*: !(common_flags & 8)'"},
    {"report", "-S", "use -F '*: !(common_flags & 16)'"},
    {"report", "-O -L -c --component", "there are no plugins: see --style, -N and -R"},
    {"report", "--align-ts", "--ts-offset takes minus the first time, which 'kestrace info' shows"},
    {"report", "--ts-check", "a clock that steps back always gives a warning"},
    {"report", "-o --output --output-format", "use > for text, or 'kestrace convert -o OUTPUT'"},
    {"convert", "-w --output-format", "-o names the output, and --format its format"},
    {READERS, "-b --begin --end --timerange",
     "use --from and --to, in seconds as 'report --clock-seconds' prints them"},
    {READERS, "--stream-intersection", "give --from and --to the window 'All CPUs' of 'kestrace info'"},
    {READERS, "--input-format", "the format is found from the content; lttng-live is not read"},

    {RECORDERS, "-O", "use --set options/NAME=1, or =0"},
    {RECORDERS, "-R", "use --set events/SYSTEM/EVENT/trigger=TRIGGER"},
    {RECORDERS, "--func-stack", "use --set options/func_stack_trace=1"},
    {RECORDERS, "-d -D", "use --set options/function-trace=0"},
    {RECORDERS, "--max-graph-depth", "use --set max_graph_depth=N"},
    {RECORDERS, "--cmdlines-size", "use --set saved_cmdlines_size=N"},
    {RECORDERS, "--module", "use -l '*:mod:NAME'"},
    {RECORDERS, "--date", "-C tai gives times since 1970"},
    {RECORDERS, "--profile", "use --preset latency"},
    {RECORDERS, "-r", "start it with chrt, as in 'chrt -f 50 kestrace ...'"},
    {RECORDERS, "-s --poll", "the readers wake when a buffer is a quarter full; -b sets its size"},
    {RECORDERS, "--user", "run the command through 'runuser -u USER --'"},
    {"record", "-m", "'kestrace log --budget SIZE' keeps only the newest events"},
    {"record", "-N -V -A", "use ssh: 'ssh target kestrace record -o - ... > trace.journal'"},
    {"record extract", "--file-version --compression", "'kestrace convert' takes that, afterwards"},
    {"extract", "-t", "use -B top"},
    {"list", "-F", "name the events, or use --fields"},
};

const char *advice_on_command(const char *name)
{
    for (const struct hint *hint = hints; hint < hints + KT_COUNT(hints); hint++)
        if (!hint->options && kt_has_word(hint->commands, name))
            return hint->advice;
    return NULL;
}

const char *advice_on_option(const char *command, const char *option)
{
    for (const struct hint *hint = hints; hint < hints + KT_COUNT(hints); hint++)
        if (hint->options && kt_has_word(hint->commands, command) && kt_has_word(hint->options, option))
            return hint->advice;
    return NULL;
}
