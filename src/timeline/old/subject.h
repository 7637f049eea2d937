/*
 * What a selection means to the scheduler's analyses: it chooses the tasks, CPUs and times that are reported,
 * and hides no evidence. Only --buffer does that.
 */
#ifndef KT_OLD_TIMELINE_SUBJECT_H
#define KT_OLD_TIMELINE_SUBJECT_H

#include "analysis/analysis.h"

struct kt_subject {
    kt_trace *trace;
    int64_t from, to;            /* `to` is excluded */
    struct kt_selection *places; /* of the options on tasks, CPUs, buffers and times; or NULL */
    struct kt_selection *events; /* of the rest, which mark the events that they would drop; or NULL */
    bool *buffers;               /* for each of the trace's: whether it is evidence */
    struct kt_map cpus;          /* by source and number, if only some are chosen */
    bool chooses_cpus, chooses_tasks, chooses_names;
    struct kt_scratch scratch;
};

/* Close it after an error too. A limit or a tail narrows the time to that of the events which it leaves. */
kt_error *kt_old_subject_open(struct kt_subject *subject, kt_trace *trace, const struct kt_query *query);
void kt_old_subject_close(struct kt_subject *subject);

/* `name` must be one of the trace's lasting copies. */
bool kt_old_subject_test_task(struct kt_subject *subject, int32_t pid, const char *name);
/* Whether the event passes -e, -F and --grep. */
bool kt_subject_test_event(const struct kt_subject *subject, const kt_event *event);

KT_HOT_INLINE bool kt_subject_has_task(struct kt_subject *subject, int32_t pid, const char *name)
{
    return !subject->chooses_tasks || kt_old_subject_test_task(subject, pid, name);
}

static inline uint64_t kt_old_cpu_key(const struct kt_source *source, int32_t cpu)
{
    return (uint64_t)source->index << 32 | (uint32_t)cpu;
}

KT_HOT_INLINE bool kt_subject_has_cpu(const struct kt_subject *subject, const struct kt_source *source,
                                      int32_t cpu)
{
    return !subject->chooses_cpus || kt_map_find(&subject->cpus, kt_old_cpu_key(source, cpu));
}

KT_HOT_INLINE bool kt_subject_has_time(const struct kt_subject *subject, int64_t time)
{
    return time >= subject->from && time < subject->to;
}

/* How much of this span is in the chosen time. */
KT_HOT_INLINE int64_t kt_subject_overlap(const struct kt_subject *subject, int64_t start, int64_t end)
{
    start = KT_MAX(start, subject->from);
    end = KT_MIN(end, subject->to);
    return end > start ? kt_wrapping_sub(end, start) : 0;
}

#endif
