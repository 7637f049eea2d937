#ifndef KT_CLI_COMMANDS_EXPLAIN_H
#define KT_CLI_COMMANDS_EXPLAIN_H

#include "base/buffer.h"
#include "cli/answer.h"

struct stall_options {
    struct answer_options answer;
    const char *page; /* or NULL */
};

extern const struct kt_option page_options[];
kt_error *handle_stall_option(struct invocation *invocation, int option, const char *argument);

/* As ANALYSIS_COMMAND, for one that also takes --html. */
#define STALL_COMMAND(which)                                                                       \
    .analysis = &(which), .options = {form_options, table_options, page_options}, .selects = true, \
    .settings_size = sizeof(struct stall_options), .handle_option = handle_stall_option

/* The shell's words that open the same trace again, each after a space: the "inputs" of an explanation. */
void put_inputs(const struct invocation *invocation, struct kt_buffer *out);
/* As run_analysis(), with that setting, after writing any page. */
kt_error *run_with_inputs(struct invocation *invocation);

#endif
