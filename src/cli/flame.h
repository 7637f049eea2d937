/* What the commands share whose answers have stacks: they can print those folded, or draw a flame graph. */
#ifndef KT_CLI_FLAME_H
#define KT_CLI_FLAME_H

#include "cli/answer.h"

enum { SVG = FIRST_OPTION_AFTER_ANSWER, ASLEEP };

struct flame_settings {
    struct answer_options answer;
    const char *svg;
    bool folded, asleep;
};

extern const struct kt_option svg_options[];

kt_error *handle_flame_option(struct invocation *invocation, int option, const char *argument);
kt_error *check_flame_options(struct invocation *invocation);
kt_error *run_with_flame(struct invocation *invocation);

/* The rest of a struct command. The analysis has the setting "folded". */
#define FLAME_COMMAND(which)                                                               \
    .analysis = &(which), .selects = true, .settings_size = sizeof(struct flame_settings), \
    .handle_option = handle_flame_option, .check = check_flame_options, .run = run_with_flame

#endif
