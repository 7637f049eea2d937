/*
 * One pass finds the spans, waits and delays that are far outside their kind. Some are stalls whatever their
 * cause. Others are only *suspects*: a long sleep is mostly just a task with no work, and is a stall only if
 * it turns out to be an inversion.
 */
#ifndef KT_ANALYSIS_STALLS_SUSPECTS_H
#define KT_ANALYSIS_STALLS_SUSPECTS_H

#include "analysis/explain/explain.h"

/* In the order of their importance. A program's own spans say best what its users feel. */
enum kt_suspect_class {
    KT_SLOW_SPAN,
    KT_LONG_WAIT,
    KT_REAL_TIME_DELAY,
    KT_OTHER_DELAY,
    KT_SUSPECT_CLASS_COUNT
};

#define KT_ANY_VERDICT UINT32_MAX

struct kt_suspect {
    struct kt_found_stall found;
    enum kt_suspect_class class;
    uint32_t verdicts; /* a bit for each kind that makes it a stall */
};

struct kt_suspect_list {
    KT_VECTOR(struct kt_suspect) list;
    size_t limit;
    uint64_t dropped;
};

/* A zeroed struct is ready, and may be freed. */
struct kt_suspects {
    struct kt_span_survey survey;
    struct kt_map tasks;
    /* The last two only help to choose among the long sleeps. */
    struct kt_suspect_list spans, waits, delays, steady_delays, sleeps, long_delays;
    uint64_t delay_count;
    KT_VECTOR(struct kt_suspect) chosen; /* after the pass */
    uint64_t unexamined;
};

kt_error *kt_find_suspects(struct kt_suspects *suspects, const struct kt_analysis_request *request,
                           struct kt_answer *answer);
void kt_suspects_free(struct kt_suspects *suspects);

static inline int64_t kt_excess_of(const struct kt_stall *stall)
{
    return kt_stall_length(stall) - stall->usual;
}

#endif
