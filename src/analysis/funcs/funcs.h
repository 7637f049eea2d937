/* Where functions spent their time, from their entries and exits; or how often they were on recorded stacks.
 */
#ifndef KT_ANALYSIS_FUNCS_FUNCS_H
#define KT_ANALYSIS_FUNCS_FUNCS_H

#include "analysis/funcs/functions.h"
#include "timeline/pass.h"

/* With the setting "folded", the answer has the table "stacks". */
extern const struct kt_analysis kt_funcs_analysis;

/* calls.c. The sums of a function's group; the first two are also the weights of a stack. */
enum { KT_SELF_TIME, KT_TIME_ASLEEP, KT_TIME_INTERRUPTED };

/* What the events let it know. A program's own events are too far apart to show when it slept. */
enum kt_call_detail { KT_TOTALS_ONLY, KT_SELF_TIMES, KT_ALL_PARTS };

/* Reads the pass to its end. Only with `folds` does it build the tree of stacks. */
kt_error *kt_follow_calls(struct kt_pass *pass, struct kt_functions *functions, bool folds,
                          enum kt_call_detail *detail);

/* stack_events.c. A group counts the stacks that hold its function. This sum counts those that end in it. */
enum { KT_STACKS_ENDED };

kt_error *kt_count_stacks(struct kt_pass *pass, struct kt_functions *functions, uint64_t *chosen);

#endif
