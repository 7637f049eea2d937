/* What the commands that use the running kernel share: their options, and the signals that steer them. */
#ifndef KT_CLI_RECORDING_H
#define KT_CLI_RECORDING_H

#include "cli/cli.h"
#include "record/request.h"

enum {
    DURATION = FIRST_OWN_OPTION,
    PROBE,
    PRESET,
    SET,
    FORCE,
    FUNC_STACK,
    GRAPH_DEPTH,
    PAGE_SIZE_OPTION,
    NO_FILTER,
    FIRST_UNSHARED_OPTION
};

extern const struct kt_option recording_options[];
/* For the commands whose -R is not report's. */
extern const struct kt_option trigger_options[];

/* The first member of such a command's settings. */
struct recording {
    struct kt_request request;
    struct kt_program_run program;
    bool inverts, asks_for_function_stacks;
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
