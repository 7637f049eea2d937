/*
 * What the commands that print tables share. Such a command's settings are, or start with, a struct
 * answer_options. Its own long options are numbered from FIRST_SETTING, and reach the analysis by name.
 */
#ifndef KT_CLI_ANSWER_H
#define KT_CLI_ANSWER_H

#include "analysis/analysis.h"
#include "cli/cli.h"
#include "output/tables/table_output.h"

#define SETTING_LIMIT 64

enum { AS_JSON = FIRST_OWN_OPTION, AS_CSV, ONE_TABLE, SORT_BY, ROW_LIMIT, FIRST_SETTING };

#define FORM_OPTIONS                      \
    {"json", no_argument, NULL, AS_JSON}, \
    {                                     \
        "csv", no_argument, NULL, AS_CSV  \
    }
#define ANSWER_OPTIONS                                                                                       \
    FORM_OPTIONS, {"table", required_argument, NULL, ONE_TABLE}, {"sort", required_argument, NULL, SORT_BY}, \
    {                                                                                                        \
        "rows", required_argument, NULL, ROW_LIMIT                                                           \
    }

#define ANSWER_HELP                                                                    \
    "      --json           one object that holds every table; times in nanoseconds\n" \
    "      --csv            the first table, or the one that --table names\n"          \
    "      --table NAME     only this table\n"                                         \
    "      --sort COLUMN    numbers largest first, text from A\n"                      \
    "      --rows N         only the first N rows of each table\n"

struct answer_options {
    enum kt_form form;
    const char *table, *sort;
    bool limits_rows;
    uint64_t rows;
    struct kt_setting settings[SETTING_LIMIT];
    size_t setting_count;
};

kt_error *handle_answer_option(struct invocation *invocation, int option, const char *argument);
/* For the invocation's trace, selection and settings. */
struct kt_analysis_request request_of(const struct invocation *invocation);
/* Runs the analysis, prints what it found, and notes a threshold that was exceeded for the exit status. */
kt_error *print_analysis(struct invocation *invocation, const struct kt_analysis *analysis,
                         const struct kt_analysis_request *request);
/* The same, for request_of(). */
kt_error *run_analysis(struct invocation *invocation, const struct kt_analysis *analysis);

/* The rest of a struct command, for one that has no other settings. */
#define ANALYSIS_COMMAND(options)                                    \
    .selects = true, .short_options = "", .long_options = (options), \
    .settings_size = sizeof(struct answer_options), .handle_option = handle_answer_option

#endif
