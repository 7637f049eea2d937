/* The phrases that an explanation is written in. */
#ifndef KT_ANALYSIS_EXPLAIN_WORDS_H
#define KT_ANALYSIS_EXPLAIN_WORDS_H

#include "analysis/explain/explain.h"
#include "output/tables/table_output.h"

/* These are returned by value, so that `kt_who_text(...).text` can be an argument. */
struct kt_phrase {
    char text[240];
};
struct kt_phrase kt_phrase(const char *format, ...) KT_PRINTF(1, 2);

/* As in "hog (pid 248)". */
struct kt_phrase kt_who_text(struct kt_who who);
/* As in "hog (real-time 70)", or "hog" at the usual priority. */
struct kt_phrase kt_rank_text(struct kt_who who);
/* The kernel's number, and the one that chrt or nice takes. */
struct kt_phrase kt_priority_text(int32_t priority);
/* As in "225.2 ms". */
struct kt_phrase kt_rough_text(int64_t length, bool ticks);
/* As in "page_fault". */
const char *kt_cause_name(enum kt_cause_kind kind);
/* As in "softirq NET_RX, which announcer (pid 313) raised". */
struct kt_phrase kt_cause_text(const struct kt_stall_cause *cause, const struct kt_stall *stall);
/* As in "its cgroup's CPU quota". */
struct kt_phrase kt_limit_text(const struct kt_stall_cause *cause);
/* What the task waited on, as in " on a pipe"; or nothing. */
struct kt_phrase kt_wait_text(const struct kt_path_step *step);
/* Where it did, as in " in fsync, called by save"; or nothing. */
struct kt_phrase kt_place_text(const struct kt_path_step *step);

#endif
