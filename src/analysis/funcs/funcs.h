/* Where functions spent their time, from their entries and exits, or from the stacks that they were on. */
#ifndef KT_ANALYSIS_FUNCS_FUNCS_H
#define KT_ANALYSIS_FUNCS_FUNCS_H

#include "analysis/groups/shared.h"
#include "analysis/pass.h"

#define KT_STACK_LIMIT 4000000
/* clang-format off */
#define KT_FUNCTION_COLUMNS KT_SOURCE_COLUMN, {"name", "function", KT_COLUMN_TEXT}
/* clang-format on */

/* With the setting "folded", the answer's second table is "stacks". */
extern const struct kt_analysis kt_funcs_analysis;

struct kt_funcs {
    struct kt_pass pass;
    bool folds;
    struct kt_shared_groups functions; /* by the addresses of a machine and of a function */
    struct kt_shared_groups stacks;    /* by their text. The first two sums are their weights */
};

/* calls.c and stacks.c. Each runs the pass, and adds the tables. */
kt_error *kt_time_calls(struct kt_funcs *funcs, const struct kt_analysis_request *request,
                        struct kt_answer *answer);
kt_error *kt_count_stacks(struct kt_funcs *funcs, const struct kt_analysis_request *request,
                          struct kt_answer *answer);
/* wall.c */
kt_error *kt_time_wall(struct kt_funcs *funcs, struct kt_answer *answer);

/* funcs.c */
kt_error *kt_funcs_reset(void *funcs);
/* Appends a frame to a stack's text, in which ';' parts them. */
void kt_put_frame(struct kt_buffer *text, const char *name);
/* The task's name, and then the frames from the outermost. */
void kt_fold_stack(struct kt_buffer *text, const char *comm, const struct kt_stack *stack);
/* Whether the function is also on the stack further in, from the frame `first` on. */
bool kt_frame_is_repeated(const struct kt_stack *stack, uint32_t first, uint32_t frame);
/* Adds the table "stacks", with a row for each that has weight, and frees the groups as it goes. */
kt_error *kt_tabulate_stacks(struct kt_groups *stacks, const struct kt_column *columns, size_t count,
                             struct kt_answer *answer);

#endif
