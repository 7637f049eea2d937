/*
 * What the commands that use the running kernel share: their options, and the signals that steer them. Such a
 * command's settings start with a struct kt_recording.
 */
#ifndef KT_CLI_RECORDING_H
#define KT_CLI_RECORDING_H

#include "api/record_options.h"
#include "cli/cli.h"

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

#endif
