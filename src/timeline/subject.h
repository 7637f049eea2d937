/*
 * What a selection means to the timeline and all that stands on it: it chooses the tasks, CPUs and times that
 * are reported, and hides no evidence. Only --buffer does that. The options on events (-e, -F, -v, --grep)
 * mark the events that they would drop, and a span is chosen by the marks of its two ends.
 */
#ifndef KT_TIMELINE_SUBJECT_H
#define KT_TIMELINE_SUBJECT_H

#include "engine/query/query.h"
#include "timeline/spans.h"

/* An event's marks. */
enum {
    KT_MISSES_GREP = 1,   /* which the start must pass */
    KT_MISSES_EITHER = 2, /* -e or -F, which one of the two must pass */
    KT_MISSES_BOTH = 4,   /* -v, which both must pass */
    KT_MISSES_START = 8,  /* of the user's own pair of events */
    KT_MISSES_END = 16,
};
#define KT_MISSES_SELECTION (KT_MISSES_GREP | KT_MISSES_EITHER | KT_MISSES_BOTH)

struct kt_subject {
    kt_trace *trace;
    struct kt_machines machines;
    int64_t from, to;            /* `to` is excluded */
    struct kt_selection *places; /* of the options on tasks, CPUs, buffers and times; or NULL */
    struct kt_selection *marks;  /* of the rest; or NULL */
    bool *buffers;               /* for each of the trace's: whether it is evidence */
    struct kt_map cpus;          /* by machine and number, if only some are chosen */
    bool chooses_cpus, chooses_tasks, chooses_names, chooses_events;
    struct kt_name_verdicts *verdicts; /* for each thread, if it chooses names */
};

/*
 * Close it after an error too. A limit or a tail narrows the time to that of the events which it leaves.
 * `pair` is NULL, or the expressions of the two events that the user wants paired.
 */
kt_error *kt_subject_open(struct kt_subject *subject, kt_trace *trace, const struct kt_query *query,
                          const char *const *pair);
void kt_subject_close(struct kt_subject *subject);

/* Flags the trace's types that have no mark of this kind by their name alone. */
const bool *kt_subject_types(const struct kt_subject *subject, unsigned mark);

/* A task passes --comm by its own name or its process's. `worker` is that of the calling thread. */
bool kt_subject_test_task(const struct kt_subject *subject, const struct kt_time_span *span, unsigned worker);

KT_HOT_INLINE bool kt_subject_has_task(const struct kt_subject *subject, const struct kt_time_span *span,
                                       unsigned worker)
{
    return KT_LIKELY(!subject->chooses_tasks) || kt_subject_test_task(subject, span, worker);
}

static inline uint64_t kt_cpu_key(const struct kt_machine *machine, int32_t cpu)
{
    return (uint64_t)machine->index << 32 | (uint32_t)cpu;
}

KT_HOT_INLINE bool kt_subject_has_cpu(const struct kt_subject *subject, const struct kt_machine *machine,
                                      int32_t cpu)
{
    return KT_LIKELY(!subject->chooses_cpus) || kt_map_find(&subject->cpus, kt_cpu_key(machine, cpu));
}

KT_HOT_INLINE bool kt_subject_has_time(const struct kt_subject *subject, int64_t time)
{
    return time >= subject->from && time < subject->to;
}

/* A span belongs to the time at which it starts. */
KT_HOT_INLINE bool kt_subject_has(const struct kt_subject *subject, const struct kt_time_span *span,
                                  unsigned worker)
{
    return span->chosen && kt_subject_has_time(subject, span->start) &&
           kt_subject_has_cpu(subject, span->machine, span->cpu) &&
           kt_subject_has_task(subject, span, worker);
}

/* The same, but it need only reach into the chosen time. */
KT_HOT_INLINE bool kt_subject_touches(const struct kt_subject *subject, const struct kt_time_span *span,
                                      unsigned worker)
{
    return span->chosen && span->end >= subject->from && span->start < subject->to &&
           kt_subject_has_cpu(subject, span->machine, span->cpu) &&
           kt_subject_has_task(subject, span, worker);
}

/* How much of this time is chosen. */
KT_HOT_INLINE int64_t kt_subject_overlap(const struct kt_subject *subject, int64_t start, int64_t end)
{
    start = KT_MAX(start, subject->from);
    end = KT_MIN(end, subject->to);
    return end > start ? kt_wrapping_sub(end, start) : 0;
}

/* With no end, give the start's marks twice. */
KT_HOT_INLINE bool kt_marks_choose(unsigned start, unsigned end)
{
    return !((start & (KT_MISSES_GREP | KT_MISSES_BOTH)) | (end & KT_MISSES_BOTH) |
             (start & end & KT_MISSES_EITHER));
}

#endif
