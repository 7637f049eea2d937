/* What the commands share: their options, the trace that they read, and the way they end. */
#ifndef KT_CLI_CLI_H
#define KT_CLI_CLI_H

#include "engine/query.h"

#include <getopt.h>

enum { EXIT_USAGE = 2, EXIT_DAMAGED = 3 };

/* Long options with no short form take their values from here up. */
#define FIRST_OWN_OPTION 512

struct input {
    const char *path;
    const char *time_offset; /* or NULL */
};

struct invocation {
    const struct command *command;
    KT_VECTOR(struct input) inputs;
    KT_VECTOR(struct kt_filter) filters;
    struct kt_query query;
    struct kt_open_options open_options;
    bool no_pager;

    kt_trace *trace;
    struct kt_results results;
    struct output *output;
    void *settings; /* the command's own, zeroed at first */
};

struct command {
    const char *name, *summary;
    const char *help; /* its options and examples; the shared options follow */
    bool selects;
    const char *short_options;
    const struct option *long_options;
    size_t settings_size;
    kt_error *(*take_option)(struct invocation *invocation, int option, const char *argument);
    /* The trace and the results are open. */
    kt_error *(*run)(struct invocation *invocation);
};

extern const struct command report_command, info_command, formats_command, index_command;

/* arguments.c */
extern const char selection_help[], common_help[];
/* Sets `*wants_help` and stops early at --help. */
kt_error *parse_arguments(struct invocation *invocation, int argc, char **argv, bool *wants_help);
kt_error *parse_count(const char *option, const char *text, uint64_t lowest, uint64_t highest,
                      uint64_t *count);

#endif
