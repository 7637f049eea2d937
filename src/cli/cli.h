/* What the commands share: their options, the trace that they read, and the way they end. */
#ifndef KT_CLI_CLI_H
#define KT_CLI_CLI_H

#include "analysis/analysis.h"
#include "base/text/amounts.h"

enum { EXIT_USAGE = 2, EXIT_DAMAGED = 3, EXIT_EXCEEDED = 4 };

/* Long options with no short form take their values from here up. */
#define FIRST_OWN_OPTION 512
#define OWN_OPTION_TABLES 4
#define OWN_WORD (FIRST_OWN_OPTION - 1)

struct input {
    const char *path;
    const char *time_offset; /* or NULL */
};

struct invocation {
    const struct command *command;
    KT_VECTOR(struct input) inputs;
    KT_VECTOR(struct kt_filter) filters;
    KT_VECTOR(struct kt_setting) analysis_settings;
    struct kt_query query;
    struct kt_open_options open_options;
    bool no_pager;

    kt_trace *trace;
    struct kt_results results;
    struct output *output;
    void *settings; /* the command's own, zeroed at first */
    bool damaged;   /* some input was, in a trace that has been closed */
    bool exceeded;  /* a threshold that the user set */
};

enum opening {
    OPENS_MERGED, /* run() finds all the inputs open, as one trace */
    OPENS_ITSELF, /* run() calls open_trace() as it needs */
    OPENS_NOTHING /* it has no input options, and `inputs` are just its words */
};

struct command {
    const char *name, *summary;
    const char *about, *notes; /* paragraphs before and after its options, a line each; `notes` may be NULL */
    const char *examples;      /* a line each */
    const char *operands;      /* for the usage line, if they are not [TRACE...] */
    bool selects;
    bool prints_sentences; /* and not only rows, which a narrow terminal may cut off */
    enum opening opening;
    bool runs_program;                  /* its first word ends the options */
    bool first_word_is_own;             /* it goes to handle_option() as OWN_WORD, and is no input */
    const struct kt_analysis *analysis; /* or NULL; its options come first */
    const struct kt_option *options[OWN_OPTION_TABLES];
    size_t settings_size;
    kt_error *(*handle_option)(struct invocation *invocation, int option, const char *argument);
    /* Optional: judges the options as a whole, before anything is opened. */
    kt_error *(*check)(struct invocation *invocation);
    kt_error *(*run)(struct invocation *invocation);
    /* Optional: frees what the settings hold, however the command ended. */
    void (*clean_up)(struct invocation *invocation);
};

extern const struct command report_command, info_command, formats_command, index_command, view_command,
    convert_command, pages_command, triage_command, explain_command, spans_command, waits_command,
    locks_command, io_command, latency_command, top_command, irq_command, syscalls_command, funcs_command,
    hist_command, diff_command, sql_command, gen_parser_command, record_command, log_command, stream_command,
    extract_command, list_command;

/* opening.c */
/* Opens `count` of the inputs as the trace, with its results, in place of any that is open. */
kt_error *open_trace(struct invocation *invocation, size_t first, size_t count);
/* After a pass over the results: if they were empty, says where a mistaken time or name can be looked up. */
void warn_if_nothing_selected(struct invocation *invocation);
/* Prints its notices first. */
void close_trace(struct invocation *invocation);

/* help.c */
kt_error *print_help(const struct command *command);

/* arguments.c */
/* For a command that has no other selection. The parser handles them. */
extern const struct kt_option narrowing_options[];
/* The command's option after `option`, or with NULL its first; NULL after the last. Headings count. */
const struct kt_option *next_option(const struct command *command, const struct kt_option *option);
/* Sets `*wants_help` and stops early at --help. */
kt_error *parse_arguments(struct invocation *invocation, int argc, char **argv, bool *wants_help);
kt_error *add_filter(struct invocation *invocation, kt_filter_kind kind, const char *text);

#endif
