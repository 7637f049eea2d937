/* Which delays and samples count in an answer, and what is said of those that are not exact. */
#ifndef KT_ANALYSIS_REPORTS_DELAYS_H
#define KT_ANALYSIS_REPORTS_DELAYS_H

#include "analysis/pass.h"

#define KT_KIND_OPTION                                                  \
    {                                                                   \
        KT_SETTING, "kind", "KIND", "only wakeup, preemption or sample" \
    }

struct kt_delay_filter {
    const struct kt_subject *subject;
    bool wants[KT_DELAY_PREEMPTION + 1], wants_samples;
};

kt_error *kt_delay_filter_open(struct kt_delay_filter *filter, const struct kt_subject *subject,
                               const struct kt_analysis_request *request);

/* A delay belongs to the time at which it begins, to the CPU where it ends, and to its task's name then. */
KT_HOT_INLINE bool kt_delay_is_chosen(const struct kt_delay_filter *filter, const struct kt_delay *delay,
                                      unsigned worker)
{
    return filter->wants[delay->kind] && kt_subject_has(filter->subject, &delay->span, worker);
}

/*
 * A task that is woken while it is preempted has two delays, which end together and come one after the other.
 * For a subscription that is `in_order`, this tells the second, given a zeroed `last` at first.
 */
static inline bool kt_delay_overlaps_last(struct kt_time_span *last, const struct kt_delay *delay)
{
    bool overlaps = last->machine == delay->span.machine && last->task.pid == delay->span.task.pid &&
                    last->end == delay->span.end;
    *last = delay->span;
    return overlaps;
}

/* As in "no_end". */
const char *kt_invalid_reason_name(enum kt_invalid_reason reason);

void kt_warn_of_missing_wakeups(const struct kt_pass *pass);
/* Adds the counts, by enum kt_invalid_reason, as a record with this name and as prose that starts with
 * `heading`. */
kt_error *kt_report_left_out(const struct kt_pass *pass, const uint64_t left_out[KT_INVALID_REASON_COUNT],
                             const char *name, const char *heading, struct kt_answer *answer);

#endif
