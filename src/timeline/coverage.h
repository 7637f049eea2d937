/*
 * What a trace has a record of, and what not. A gap shows only once it is over, but a task can move to its
 * CPU, run there and come back meanwhile, so whoever follows a task has to know the gaps in advance. Coverage
 * is therefore found by one pass and used by the next. It does not change during a pass, and whether a span
 * is exact is a question about its two times alone, which any thread can answer.
 */
#ifndef KT_TIMELINE_COVERAGE_H
#define KT_TIMELINE_COVERAGE_H

#include "timeline/subject.h"

/* A loss matters only to the kinds of event that its buffer holds. */
enum kt_event_class {
    KT_CLASS_SCHED,
    KT_CLASS_IRQ,
    KT_CLASS_SYSCALL,
    KT_CLASS_CALL,
    KT_CLASS_MARKER,
    KT_CLASS_ANY,
    KT_CLASS_COUNT
};

enum kt_gap_cause {
    KT_LOST_EVENTS,
    KT_INPUT_DAMAGED,
    KT_CLOCK_STEPPED_BACK,
    KT_EVENTS_REFUSED, /* its buffer was full */
    KT_PIECE_MISSING,  /* between two pieces of a recording */
    KT_NOT_RECORDED,   /* tasks ran on a CPU that has no events then */
};

/*
 * From a CPU's last event before a loss to its first after it; neither is included. With no such event, the
 * time is INT64_MIN or INT64_MAX. Checkpoint files hold these as they are.
 */
struct kt_gap_span {
    int64_t after, before;
    int64_t lost; /* how many events, or -1 */
    uint32_t machine;
    int32_t cpu;      /* -1 for all of them */
    uint32_t cause;   /* an enum kt_gap_cause */
    uint32_t classes; /* a bit for each that it concerns */
};

/* Times in which events may be missing: in order, and apart from each other. */
struct kt_gap_list {
    KT_VECTOR(struct kt_range) ranges; /* as in a gap, the ends are not included unless they are equal */
};

struct kt_cpu_coverage {
    /* Its first and last events. INT64_MAX and INT64_MIN with none. A first pass sets them as it goes. */
    _Atomic int64_t first;
    int64_t last;
};

struct kt_machine_coverage {
    int64_t first,
        last; /* in the buffers that hold what the subscriber follows, and above all the switches */
    int64_t last_of[KT_CLASS_COUNT]; /* in those that hold each class */
    int64_t heard_until; /* `last` if other buffers go on after it, whose events then tell nothing; or
                            INT64_MAX */
    bool lacks_cpus;     /* some were left out of the recording */
    bool filters_tasks;  /* the scheduler's events were recorded only for some tasks */
    bool has_gaps;
};

struct kt_coverage {
    const struct kt_subject *subject;
    KT_VECTOR(struct kt_gap_span) gaps; /* in order of their starts */
    struct kt_cpu_coverage *cpus;       /* by index */
    struct kt_machine_coverage *machines;
    uint64_t facts; /* a bit for each kind that occurs, of those that were looked for */

    /* For each class: a list for each CPU, then one for each machine. NULL while there are no gaps. */
    struct kt_gap_list *lists;
};

/* Of a trace that lacks only what its buffers' scopes say. Free it after an error too. */
kt_error *kt_coverage_init(struct kt_coverage *coverage, const struct kt_subject *subject);
void kt_coverage_free(struct kt_coverage *coverage);
/* Call it after any change to the gaps. */
kt_error *kt_coverage_index(struct kt_coverage *coverage);
/* Whether a pass that relied on one would have had the same results with the other. */
bool kt_coverage_equal(const struct kt_coverage *a, const struct kt_coverage *b);

enum kt_event_class kt_class_of(enum kt_fact_kind kind);

/* The first range that ends after `from`, or one past the last. */
const struct kt_range *kt_gap_list_search(const struct kt_gap_list *list, int64_t from);
bool kt_gap_list_touches(const struct kt_gap_list *list, int64_t from, int64_t to);
/* Where the record that is unbroken at `from` ends, but no later than `to`. */
int64_t kt_gap_list_unbroken_until(const struct kt_gap_list *list, int64_t from, int64_t to);
/* Where the record that is unbroken at `to` begins, but no earlier than `from`. */
int64_t kt_gap_list_unbroken_since(const struct kt_gap_list *list, int64_t from, int64_t to);

/* These two give NULL for a trace with no gaps, which all the calls above accept but the first. */
KT_HOT_INLINE const struct kt_gap_list *kt_gaps_of_cpu(const struct kt_coverage *coverage,
                                                       enum kt_event_class class, uint32_t cpu_index)
{
    return KT_LIKELY(!coverage->lists) ? NULL : &coverage->lists[(size_t)cpu_index * KT_CLASS_COUNT + class];
}

KT_HOT_INLINE const struct kt_gap_list *kt_gaps_of_machine(const struct kt_coverage *coverage,
                                                           enum kt_event_class class,
                                                           const struct kt_machine *machine)
{
    return KT_LIKELY(!coverage->lists)
               ? NULL
               : kt_gaps_of_cpu(coverage, class,
                                (uint32_t)coverage->subject->machines.cpus.count + machine->index);
}

/* Where a span of this class that is open when a pass ends at `time` is last known to go on. */
static inline int64_t kt_end_of_record(const struct kt_coverage *coverage, enum kt_event_class class,
                                       const struct kt_machine *machine, int64_t time)
{
    const struct kt_machine_coverage *covered = &coverage->machines[machine->index];
    return time >= covered->last ? covered->last_of[class] : KT_MIN(time, covered->last_of[class]);
}

KT_HOT_INLINE bool kt_has_gap(const struct kt_gap_list *list, int64_t from, int64_t to)
{
    return KT_UNLIKELY(list) && kt_gap_list_touches(list, from, to);
}

#endif
