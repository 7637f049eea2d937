/* What users of trace-cmd and Babeltrace type out of habit, and what does that job here. */
#ifndef KT_CLI_HINTS_H
#define KT_CLI_HINTS_H

/* Each gives the advice, or NULL. An option comes with its dashes and without its value. */
const char *advice_on_command(const char *name);
const char *advice_on_option(const char *command, const char *option);

#endif
