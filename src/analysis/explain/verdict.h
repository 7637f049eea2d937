/*
 * A *problem* is what a person would blame a charge on. It differs from the cause where the path gives that a
 * meaning: all that a lock's holder does is the lock's problem, and a task that keeps a waiter's waker off
 * its CPU is an inversion. The verdict is the problem with the most time beyond what it has in a typical
 * span.
 */
#ifndef KT_ANALYSIS_EXPLAIN_VERDICT_H
#define KT_ANALYSIS_EXPLAIN_VERDICT_H

#include "analysis/explain/words.h"

struct kt_problem {
    enum kt_cause_kind kind;
    struct kt_who task;
    const char *name;
    int64_t time;
    int64_t beside; /* that was spent running next to its waits */
    int64_t weight; /* the two together, less what a typical span has */
    uint64_t count;
    const struct kt_charge *largest;
    const struct kt_path_step *lock; /* the wait, if it is a lock's */
    int64_t spun;                    /* of its time */
    size_t others;                   /* problems of the same kind that have a fair part of its time */
    bool is_most;                    /* its kind has half of all the weight */
    int64_t kind_time;               /* theirs and its own */
};

/* verdict_text.c. `second` may be NULL. */
void kt_put_verdict(struct kt_buffer *out, const struct kt_explanation *explanation,
                    const struct kt_problem *problem, const struct kt_problem *second, bool ticks);
/* The usual cure, or what to record; or NULL. `problem` is NULL if none of the stall is known. */
const char *kt_cure_of(const struct kt_explanation *explanation, const struct kt_problem *problem);

#endif
