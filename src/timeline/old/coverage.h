/* When each CPU's record begins, breaks off, resumes and ends: what a replay tells the model in advance. */
#ifndef KT_OLD_TIMELINE_COVERAGE_H
#define KT_OLD_TIMELINE_COVERAGE_H

#include "engine/query/summary.h"
#include "timeline/old/sched/sched.h"

/* It takes effect before the event at this position. Checkpoint files hold these as they are. */
struct kt_record_step {
    struct kt_position at;
    int64_t time;
    uint32_t source, buffer;
    int32_t cpu;
    uint32_t change; /* an enum kt_record_change */
};

/* In order of position; those that end a record stand at KT_END. A zeroed struct is empty. */
struct kt_coverage {
    KT_VECTOR(struct kt_record_step) steps;
    bool took_a_pass;
};

/* From the totals, unless they show gaps, which take a pass to place. `buffers` says which are evidence. */
kt_error *kt_coverage_find(struct kt_coverage *coverage, kt_trace *trace, const struct kt_summary *totals,
                           const bool *buffers);
/* The beginnings that a trace has if it has no gaps, from each lane's first chunk, if that tells. */
kt_error *kt_coverage_guess(struct kt_coverage *coverage, kt_trace *trace, bool *guessed);
/* Whether `coverage` is the guess, and then only ends. */
bool kt_coverage_bears_out(const struct kt_coverage *coverage, const struct kt_coverage *guess);

/* Whether nothing was lost between these times on this CPU, or with -1, on any of the source's. */
bool kt_coverage_is_unbroken(const struct kt_coverage *coverage, const struct kt_source *source, int32_t cpu,
                             int64_t start, int64_t end);

/* How many of the source's events have this fact. */
uint64_t kt_tally_count_facts(const struct kt_tally *tally, enum kt_fact_kind kind);

#endif
