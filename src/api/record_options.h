/* The options of a recording, as text. The commands, the C API and Python share them. */
#ifndef KT_API_RECORD_OPTIONS_H
#define KT_API_RECORD_OPTIONS_H

#include "base/arena.h"
#include "base/option.h"
#include "record/request.h"

/* For those that have no letter. */
enum {
    KT_RECORD_DURATION = 2 * KT_FIRST_OPTION_NUMBER,
    KT_RECORD_PROBE,
    KT_RECORD_PRESET,
    KT_RECORD_SET,
    KT_RECORD_FORCE,
    KT_RECORD_FUNC_STACK,
    KT_RECORD_GRAPH_DEPTH,
    KT_RECORD_PAGE_SIZE,
    KT_RECORD_NO_FILTER,
    KT_RECORD_USER_STACKS,
    KT_RECORD_SAMPLE_EVERY,
    KT_RECORD_OPTIONS_END
};

/* What every recorder takes; what `log` adds; and what `record` adds. */
extern const struct kt_option kt_recording_options[], kt_trigger_options[], kt_record_command_options[];

/* A zeroed struct has no options yet. Their texts stay the caller's. */
struct kt_recording {
    struct kt_request request;
    struct kt_program_run program;
    bool inverts, asks_for_function_stacks, takes_user_stacks, is_quiet;
    const char *sample_period;
    struct kt_arena texts;
};

/* `option` is an id from those tables. */
kt_error *kt_recording_add_option(struct kt_recording *recording, int option, const char *argument);
/* After the last option. */
kt_error *kt_recording_check(struct kt_recording *recording, bool has_command);
/* Forks the command, and holds it. With `hides_output`, its standard output goes to standard error. */
kt_error *kt_recording_fork(struct kt_recording *recording, char **argv, bool hides_output);
void kt_recording_free(struct kt_recording *recording);

/* Seconds, or a number with a unit from ns to d. */
kt_error *kt_parse_span_of_time(const char *option, const char *text, bool may_be_zero, int64_t *time);

#endif
