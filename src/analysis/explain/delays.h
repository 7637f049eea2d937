/* Which delays and samples count in an answer, and the tally of those that cannot. */
#ifndef KT_ANALYSIS_REPORTS_DELAYS_H
#define KT_ANALYSIS_REPORTS_DELAYS_H

#include "analysis/analysis.h"
#include "timeline/old/replay.h"

struct kt_delay_filter {
    struct kt_subject *subject;
    bool wants[KT_DELAY_PREEMPTION + 1], wants_samples;
    bool trusts_pinning; /* tasks are taken to stay away from the other CPUs that lost events */
    uint64_t left_out[KT_DOUBT_COUNT];
};

kt_error *kt_old_delay_filter_open(struct kt_delay_filter *filter, struct kt_subject *subject,
                                   const struct kt_analysis_request *request);

/* A delay belongs to the time at which it begins, to the CPU where it ends, and to its task's name then. */
KT_HOT_INLINE bool kt_delay_is_chosen(const struct kt_delay_filter *filter, const struct kt_delay *delay)
{
    struct kt_subject *subject = filter->subject;
    return filter->wants[delay->kind] && delay->chosen && kt_subject_has_time(subject, delay->start) &&
           kt_subject_has_cpu(subject, delay->task->source, delay->cpu) &&
           kt_subject_has_task(subject, delay->task->is.pid, delay->task->name);
}

KT_HOT_INLINE bool kt_delay_is_measured(const struct kt_delay_filter *filter, const struct kt_delay *delay)
{
    return delay->doubt == KT_SURE || (delay->doubt == KT_LOSS_ELSEWHERE && filter->trusts_pinning);
}

/* Whether it is both. One that is only chosen is tallied. */
KT_HOT_INLINE bool kt_delay_counts(struct kt_delay_filter *filter, const struct kt_delay *delay)
{
    if (!kt_delay_is_chosen(filter, delay))
        return false;
    if (KT_LIKELY(kt_delay_is_measured(filter, delay)))
        return true;
    filter->left_out[delay->doubt]++;
    return false;
}

/* For a sample of one of the kernel's latency tracers. */
bool kt_sample_is_chosen(const struct kt_delay_filter *filter, const kt_event *event);

void kt_old_warn_of_missing_wakeups(const struct kt_replay *replay);
/* Adds the tally as a record with this name, and as prose that starts with `heading`. */
kt_error *kt_old_report_left_out(const struct kt_delay_filter *filter, const struct kt_replay *replay,
                                 const char *name, const char *heading, struct kt_answer *answer);

/* Its last name in the chosen time. */
static inline const char *kt_task_title(const struct kt_task *task, const struct kt_subject *subject)
{
    return kt_task_name_before(task, subject->to);
}

/* Those up to the end of the chosen time, in order, if it has had several. `text` holds the cell's. */
struct kt_cell kt_task_names_cell(const struct kt_task *task, const struct kt_subject *subject,
                                  struct kt_buffer *text);

static inline struct kt_cell kt_priority_cell(int32_t priority)
{
    return kt_integer_cell_if(priority != KT_NO_PRIORITY, priority);
}

/* A setting that is a length of time, which must have a unit unless it is 0 or ticks. */
kt_error *kt_parse_duration_setting(const char *name, const char *text, bool ticks, int64_t *duration);

#endif
