/* What the commands that use the running kernel share: their options, and the signals that steer them. */
#ifndef KT_CLI_RECORDING_H
#define KT_CLI_RECORDING_H

#include "cli/cli.h"
#include "record/request.h"

enum { DURATION = FIRST_OWN_OPTION, PROBE, PRESET, SET, FORCE, FIRST_UNSHARED_OPTION };

#define RECORDING_LETTERS "e:f:vp:l:g:n:P:cb:B:C:M:T"
#define RECORDING_OPTIONS                                                                       \
    {"event", required_argument, NULL, 'e'}, {"duration", required_argument, NULL, DURATION},   \
        {"probe", required_argument, NULL, PROBE}, {"preset", required_argument, NULL, PRESET}, \
        {"set", required_argument, NULL, SET},                                                  \
    {                                                                                           \
        "force", no_argument, NULL, FORCE                                                       \
    }

#define RECORDING_HELP                                                                                  \
    "What to record:\n"                                                                                 \
    "  -e, --event EVENT    name, system:name, system, a glob or comma list of these, or all\n"         \
    "  -f FILTER            the kernel's filter for the -e or --probe before it: 'prev_pid == 1'\n"     \
    "  -v                   leave out the events of each -e after it\n"                                 \
    "      --preset NAME    sched, latency or io: what those analyses need\n"                           \
    "      --probe PROBE    a kprobe or uprobe: '[p:NAME|r:NAME] FUNCTION|FILE:FUNCTION [ARGUMENTS]'\n" \
    "  -p TRACER            such as function_graph, timerlat or wakeup_rt; see 'kestrace list'\n"       \
    "  -l FUNCTION          trace only these functions (a glob)\n"                                      \
    "  -n FUNCTION          leave these out\n"                                                          \
    "  -g FUNCTION          graph these functions and all that they call\n"                             \
    "  -P PID               only these tasks\n"                                                         \
    "  -c                   their new children too; without -P, only the command and its children\n"    \
    "  -T                   a kernel stack after each event\n"                                          \
    "  -M MASK              only these CPUs, in hex\n"                                                  \
    "  -C CLOCK             such as mono, boot or tai\n"                                                \
    "  -b KB                the size of each CPU's buffer\n"                                            \
    "  -B NAME              the options after it are for this instance; 'top' is the main buffer\n"     \
    "      --set FILE=VALUE set a file of tracefs meanwhile, such as tracing_thresh=1\n"                \
    "      --force          take over a buffer that somebody is using\n"                                \
    "      --duration T     end after this long: 10s, 5m, 250ms\n\n"

/* The first member of such a command's settings. */
struct recording {
    struct kt_request request;
    struct kt_program_run program;
    bool inverts;
    struct kt_arena texts;
};

/* Takes the shared options, and 'F' as trace-cmd has it. */
kt_error *handle_recording_option(struct invocation *invocation, int option, const char *argument);
/* The command's check(). */
kt_error *check_recording(struct invocation *invocation);
/* After that: also records the events that the filter expressions name. */
kt_error *record_events_of_filters(struct invocation *invocation);
/* Takes over the signals, and forks the command, if there is one. */
kt_error *begin_recording(struct invocation *invocation, bool hides_output, struct kt_control **control);
/* The command's clean_up(). */
void end_recording(struct invocation *invocation);

/* Seconds, or a number with a unit from ns to d. */
kt_error *parse_span_of_time(const char *option, const char *text, bool may_be_zero, int64_t *time);

/* recorded_program.c. With `hides_output`, its standard output goes to standard error. */
kt_error *fork_program(struct kt_program_run *run, char **argv, bool hides_output);

#endif
