#include "cli/hints.h"

#include "record/kernel/tracefs.h"

#define RECORDERS "record log stream"
#define CAPTURES RECORDERS " extract"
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
    {"attach", NULL, "name the host's file and the guests' to any command; --ts-offset lines them up"},
    {"sqlhist", NULL, "'kestrace sql' and 'kestrace hist' answer such questions from a recording"},
    {"mem", NULL, "'kestrace hist -e kmalloc --by call_site --value bytes_alloc' sums allocations"},
    {"stack", NULL, "there is none for stack_max_size; 'kestrace record -T' records each event's stack"},
    {"restore", NULL, "every command reads the .journal file that a killed recording leaves"},
    {"run list-plugins options", NULL, "there are no plugins or graphs: see 'kestrace report' and 'convert'"},
    {"version -V -v", NULL, "'kestrace --version' prints the version"},
#ifdef KT_RECORDER_ONLY
    {"view convert pages triage explain spans waits locks io latency top irq syscalls funcs hist diff sql gen-parser",
     NULL, "this is the static recorder; copy the trace to a machine with the whole of Kestrace"},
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
    {"report", "-P", "printk formats are not listed; -e bprint,bputs shows the lines that use them"},
    {"report", "-T --filter-test",
     "a filter that cannot be used is refused, with the reason; --count tries one"},
    {"report", "--nodate", "--raw-ts gives the times with no offset"},
    {"report", "--ts2secs", "ticks are printed as they are; 'kestrace sql' can divide them"},
    {"report", "--boundary", "'kestrace pages' shows each page and its records"},
    {"report convert", "-q", "only warnings go to standard error; 2>/dev/null drops them"},
    {"report", "-V", "every warning is printed, and there is no more to tell"},
    {"report convert list " CAPTURES, "--verbose --debug",
     "every warning is printed, and there is no more to tell"},
    {"hist", "-P", "'kestrace funcs' sums up functions over all tasks; this command is for fields"},
    {"report", "-O -L -c --component", "there are no plugins: see --style, -N and -R"},
    {"report", "--ts-check", "a clock that steps back always gives a warning"},
    {"report", "-o --output --output-format", "use > for text, or 'kestrace convert -o OUTPUT'"},
    {"convert", "-w --output-format", "-o names the output, and --format its format"},
    {READERS, "-b --begin --end --timerange",
     "use --from and --to, in seconds as 'report --clock-seconds' prints them"},
    {READERS, "--stream-intersection", "give --from and --to the window 'All CPUs' of 'kestrace info'"},
    {READERS, "--input-format", "the format is found from the content; lttng-live is not read"},

    {RECORDERS, "-d -D", "use -O nofunction-trace"},
    {RECORDERS, "-a", "use -e all"},
    {RECORDERS, "--cmdlines-size",
     "names are collected twice a second; --set saved_cmdlines_size=N sets the list's size"},
    {RECORDERS, "--module", "use -l '*:mod:NAME'"},
    {RECORDERS, "--date", "-C tai gives times since 1970"},
    {RECORDERS, "--tsc2nsec", "-C x86-tsc records cycles, and every other clock nanoseconds"},
    {RECORDERS, "--profile -S -G -H --by-comm",
     "use --preset stall, and then 'kestrace explain' or 'kestrace top'"},
    {RECORDERS, "-r", "start it with chrt, as in 'chrt -f 50 kestrace ...'"},
    {RECORDERS, "-s --poll", "the readers wake when a buffer is a quarter full; -b sets its size"},
    {RECORDERS, "-k -K",
     "every setting is put back at the end, and a buffer's unread events are saved first"},
    {RECORDERS, "-m", "'kestrace log --budget SIZE' keeps only the newest events"},
    {RECORDERS, "--user", "run the command through 'runuser -u USER --'"},
    {RECORDERS, "--stderr", "redirect the command's output in a shell: -- sh -c 'COMMAND >&2'"},
    {RECORDERS, "--proc-map", "no maps are saved; copy /proc/PID/maps while the program runs"},
    {RECORDERS, "--daemonize --fork", "end the line with &, or use 'kestrace log' and its systemd service"},
    {CAPTURES, "-N -V -A --name --proxy --no-fifos --tsync-interval --notimeout",
     "use ssh: 'ssh target kestrace record -o - ... > trace.journal'"},
    {"record log", "-t", "use ssh: 'ssh target kestrace record -o - ... > trace.journal'"},
    {CAPTURES, "--ts-offset", "every command that reads the trace takes that"},
    {CAPTURES, "--temp", "the only temporary files lie beside the result"},
    {CAPTURES, "--file-version --compression", "'kestrace convert' takes that, afterwards"},
    {"stream", "-o", "use > for the text, or 'kestrace record' for a trace"},
    {"extract", "-t", "use -B top"},
    {"extract", "-k -K", "no setting is changed"},
    {"extract",
     "-e -f -F -p -c -C -d -D -G -O -r -v -g -l -n -P -b -R -S -i -T -m -M -H --date --func-stack --profile --stderr --by-comm "
     "--max-graph-depth --cmdlines-size --no-filter --proc-map --user --module --fork --tsc2nsec --poll --subbuf-size --daemonize",
     "it saves the buffers as they were set up; 'kestrace record' chooses what is traced"},

    {"list", "-F --full", "name the events, or use --fields"},
    {"list", "-R -l", "an event's triggers and filter are files in its folder in tracefs"},
    {"list", "-f --proto", "tracefs's available_filter_functions names the functions"},
    {"list", "-o -C -B", "see tracefs's trace_options, trace_clock and instances"},
    {"list", "-s", "--events gives each event with its system"},
    {"list", "-p", "-t lists the tracers"},
    {"list", "-P -O", "there are no plugins"},
    {"list", "-c", "zstd is written, and zlib is read too"},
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
