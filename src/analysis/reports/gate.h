/* A limit on lengths of time, which fails if one is longer, or if lost events leave that open. */
#ifndef KT_ANALYSIS_REPORTS_GATE_H
#define KT_ANALYSIS_REPORTS_GATE_H

#include "analysis/pass.h"

struct kt_gate {
    int64_t limit;
    uint64_t over_limit, left_open;
    struct kt_time_span longest; /* the most that one of those left open may have lasted */
    struct kt_gap_span gap;      /* the longest in which a whole one may lie */
    uint64_t cut_short;          /* by a loss, after which nothing bounds them */
    const char *thing;           /* as in "delay" */
};

/* Adds `over_limit` and `left_open`, and says which it is. */
kt_error *kt_add_gate(const struct kt_gate *gate, struct kt_answer *answer);

/*
 * The longest gap in which a whole span may lie unseen, cut to the chosen time inside the trace. It has no
 * length if there is none. With --pinned, only the CPUs whose kt_cpu_key() is in `cpus` count, unless that is
 * NULL.
 */
struct kt_gap_span kt_longest_gap(const struct kt_pass *pass, enum kt_event_class class,
                                  const struct kt_map *cpus);

#endif
