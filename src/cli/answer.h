/*
 * What the commands that print tables share. Such a command's settings are, or start with, a struct
 * answer_options.
 */
#ifndef KT_CLI_ANSWER_H
#define KT_CLI_ANSWER_H

#include "analysis/analysis.h"
#include "cli/cli.h"
#include "output/tables/table_output.h"

enum { AS_JSON = FIRST_OWN_OPTION, AS_CSV, ONE_TABLE, SORT_BY, ROW_LIMIT, FIRST_OPTION_AFTER_ANSWER };

extern const struct kt_option form_options[], table_options[];

struct answer_options {
    enum kt_form form;
    const char *table, *sort;
    bool limits_rows;
    uint64_t rows;
};

kt_error *handle_answer_option(struct invocation *invocation, int option, const char *argument);
/* For the invocation's trace, selection and settings. */
struct kt_analysis_request request_of(const struct invocation *invocation);
/* For a person at a terminal, unless --rows has been given. */
void limit_text_rows(struct invocation *invocation, uint64_t rows);
/* Runs the analysis, prints what it found, and notes a threshold that was exceeded for the exit status. */
kt_error *print_analysis(struct invocation *invocation, const struct kt_analysis_request *request);
/* The same, for request_of(). */
kt_error *run_analysis(struct invocation *invocation);

/* The rest of a struct command, for one that has no other settings. */
#define ANALYSIS_COMMAND(which)                                                      \
    .analysis = &(which), .options = {form_options, table_options}, .selects = true, \
    .settings_size = sizeof(struct answer_options), .handle_option = handle_answer_option

#endif
