#ifndef KT_CLI_COMMANDS_EXPLAIN_H
#define KT_CLI_COMMANDS_EXPLAIN_H

#include "base/buffer.h"
#include "cli/cli.h"

/* The shell's words that open the same trace again, each after a space: the "inputs" of an explanation. */
void put_inputs(const struct invocation *invocation, struct kt_buffer *out);
/* As run_analysis(), with that setting. */
kt_error *run_with_inputs(struct invocation *invocation);

#endif
