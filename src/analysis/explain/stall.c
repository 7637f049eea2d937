/* Makes a stall of each kind of span that can be one. */
#include "analysis/explain/explain.h"

#include <stdio.h>

/* Before the task went to sleep: for the lock that it asked for, and the priority that it lent. */
#define LOOK_BACK (10 * KT_NS_PER_MS)
/* Where it is not known when that was. */
#define LONG_LOOK_BACK KT_NS_PER_SECOND
#define LEAST_MARGIN 100000
#define GREATEST_MARGIN (10 * KT_NS_PER_MS)

struct kt_stall kt_stall_of(enum kt_stall_kind kind, const struct kt_time_span *span, int32_t priority)
{
    struct kt_stall stall = {kind,
                             span->machine->index,
                             span->task.pid,
                             priority,
                             .follows = span->task.pid,
                             .start = span->start,
                             .end = span->end,
                             .settles_at = span->end,
                             .is_inexact = span->outcome != KT_TIMED,
                             .cpu = span->cpu,
                             .first_cpu = span->cpu};
    snprintf(stall.comm, sizeof(stall.comm), "%s", span->task.name ?: "<...>");
    return stall;
}

struct kt_stall kt_stall_of_delay(const struct kt_delay *delay)
{
    struct kt_stall stall = kt_stall_of((enum kt_stall_kind)delay->kind, &delay->span, delay->priority);
    stall.start = delay->certain_from;
    stall.end = kt_clamped_add(stall.start, delay->at_least);
    stall.first_cpu = delay->first_cpu;
    stall.slept_as = stall.start == delay->span.start ? delay->slept_as : KT_TASK_UNKNOWN;
    stall.slept_at = delay->slept_at;
    return stall;
}

struct kt_stall kt_stall_of_wait(const struct kt_delay *delay)
{
    struct kt_stall stall = kt_stall_of_delay(delay);
    stall.kind = KT_STALL_WAIT;
    stall.asleep = kt_wrapping_sub(stall.start, delay->slept_at);
    stall.start = delay->slept_at;
    return stall;
}

struct kt_stall kt_stall_of_sample(const struct kt_latency_sample *sample)
{
    struct kt_stall stall = kt_stall_of(KT_STALL_TIMERLAT, &sample->span, KT_NO_PRIORITY);
    stall.start = kt_clamped_add(stall.end, -sample->length);
    stall.sample_number = sample->number;
    return stall;
}

static struct kt_stall stall_of_listed(const struct kt_listed_span *listed)
{
    struct kt_time_span span = listed->span;
    span.task.name = listed->comm;
    struct kt_stall stall = kt_stall_of(KT_STALL_SPAN, &span, KT_NO_PRIORITY);
    stall.follows = listed->ended_by > 0 ? listed->ended_by : stall.pid;
    stall.name = listed->name;
    return stall;
}

struct kt_found_stall kt_stall_of_span(const struct kt_listed_span *span)
{
    struct kt_found_stall found = {.stall = stall_of_listed(span)};
    const struct kt_span_group *group = span->group;
    const struct kt_listed_span *typical = kt_typical_span(group);
    if (typical) {
        found.typical = stall_of_listed(typical);
        found.stall.usual = group->median;
        found.spacing =
            (int64_t)((uint64_t)kt_wrapping_sub(group->last, group->first) / (group->lengths.count - 1));
    }
    return found;
}

const char *kt_stall_kind_name(enum kt_stall_kind kind)
{
    static const char *const names[] = {NULL, "wakeup", "preemption", "timerlat", "wait", "span", "interval"};
    return names[kind];
}

int64_t kt_stall_margin(const struct kt_stall *stall)
{
    return KT_MIN(KT_MAX(kt_stall_length(stall) / 20, LEAST_MARGIN), GREATEST_MARGIN);
}

struct kt_evidence_window kt_stall_window(const struct kt_stall *stall)
{
    int64_t margin = kt_stall_margin(stall);
    int64_t look_back =
        stall->slept_as
            ? kt_clamped_add(KT_MIN(stall->slept_at, stall->start), -LOOK_BACK)
            : kt_clamped_add(stall->start, stall->kind == KT_STALL_WAKEUP ? -LONG_LOOK_BACK : -LOOK_BACK);
    return (struct kt_evidence_window){look_back, stall->start, kt_clamped_add(stall->end, margin),
                                       kt_clamped_add(KT_MAX(stall->end, stall->settles_at), margin)};
}
