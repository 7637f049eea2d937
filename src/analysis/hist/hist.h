/* Counts or distributions of a field, or of the time between two events, grouped by other fields. */
#ifndef KT_ANALYSIS_HIST_HIST_H
#define KT_ANALYSIS_HIST_HIST_H

#include "analysis/groups/groups.h"
#include "analysis/hist/operand.h"

#define KT_OPERAND_LIMIT 8

extern const struct kt_analysis kt_hist_analysis;

struct kt_operands {
    size_t count;
    struct kt_operand items[KT_OPERAND_LIMIT];
};

/* What the values are. The distribution of real numbers holds their millionths. */
enum kt_hist_unit { KT_HIST_COUNTS, KT_HIST_INTEGERS, KT_HIST_REALS, KT_HIST_DURATIONS };
#define KT_REAL_SCALE 1e6

struct kt_hist {
    const struct kt_analysis_request *request;
    struct kt_arena *names; /* the answer's */
    struct kt_operands by;
    struct kt_groups groups;
    enum kt_hist_unit unit;
};

/* hist.c */
kt_error *kt_operands_add(struct kt_operands *operands, struct kt_span text, struct kt_hist *hist);
void kt_operands_free(struct kt_operands *operands);
/* An error if none of the flagged types has the field. */
kt_error *kt_operand_require(struct kt_operand *operand, const kt_trace *trace, const bool *types);
/* Reads --by. Free it after an error too. */
kt_error *kt_hist_open(struct kt_hist *hist, const struct kt_analysis_request *request,
                       struct kt_answer *answer);
void kt_hist_free(struct kt_hist *hist);
/* Takes the next item of the comma lists that the setting was given. Start with a zeroed list. */
struct kt_setting_list {
    size_t next;
    struct kt_span rest;
};
bool kt_setting_next(const struct kt_analysis_request *request, const char *name,
                     struct kt_setting_list *list, struct kt_span *item);

/* pairs.c */
kt_error *kt_hist_pairs(const struct kt_analysis_request *request, struct kt_answer *answer);

/* tables.c */
kt_error *kt_hist_tabulate(struct kt_hist *hist, struct kt_answer *answer);

#endif
