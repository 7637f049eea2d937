/*
 * No event says that a task is throttled. But the scheduler never prefers a lower class to a task that may
 * run, so it shows: the task is runnable, and its CPU *picks* the idle task, or an ordinary task over a
 * real-time one. And where timers are recorded, the one that refills the budget fires just before the task
 * runs again.
 */
#include "analysis/explain/walk.h"
#include "analysis/stalls/names.h"

/* A CPU may take this long to notice a task that has just come. */
#define LEAST_THROTTLING KT_NS_PER_MS
/* From the timer to the task's running, or from the server's timer to its first task. */
#define TIMER_TO_RUN (5 * KT_NS_PER_MS)
/* The fair scheduler lets no task of the same weight keep a CPU for this long while another waits. */
#define LONGEST_FAIR_TURN (25 * KT_NS_PER_MS)
/* Commit 5f6bd380c7bd, "sched/rt: Remove default bandwidth control". */
#define FIRST_WITH_SERVER KT_VERSION_NUMBER(6, 12, 0)

enum sched_class { DEADLINE, REAL_TIME, FAIR, IDLE };

/* What had the CPU meanwhile that ranks below the task. */
struct lower {
    int64_t first, last,
        last_pick; /* its first start, its last end, and the start of the last that was picked */
    int64_t time, fair_turn;
    unsigned picks;
    bool picked_idle, followed_it;
};

static enum sched_class class_of(struct kt_who task)
{
    return !task.pid                                ? IDLE
           : task.priority < 0                      ? DEADLINE
           : task.priority < KT_FIRST_FAIR_PRIORITY ? REAL_TIME
                                                    : FAIR;
}

static struct lower find_lower(const struct kt_path_walk *walk, const struct kt_stall *delay, int64_t from,
                               int64_t to, int64_t queued_at)
{
    struct lower lower = {.first = INT64_MAX, .last = KT_NEVER, .last_pick = from};
    enum sched_class own = class_of(kt_stall_task(delay));
    for (struct kt_kept_list list = kt_walk_list(walk, KT_SLICES, walk->cpu, from);
         list.at < list.end && list.at->start < to; list.at++) {
        const struct kt_kept_span *slice = list.at;
        int64_t start = KT_MAX(from, slice->start), end = KT_MIN(to, slice->end);
        bool is_known = !slice->who.pid || (slice->who.pid > 0 && slice->who.priority != KT_NO_PRIORITY);
        /* The stop class, which outranks all, has the priority of real-time 99. */
        if (!is_known || end <= start || slice->who.pid == delay->pid ||
            (slice->who.pid && !slice->who.priority))
            continue;
        if (own == FAIR && class_of(slice->who) == FAIR && slice->who.priority >= delay->priority)
            lower.fair_turn = KT_MAX(lower.fair_turn, end - start);
        if (class_of(slice->who) <= own ||
            (slice->who.pid && class_of((struct kt_who){1, slice->number, NULL}) <= own))
            continue;
        lower.first = KT_MIN(lower.first, start);
        lower.last = end;
        lower.time += end - start;
        if (slice->start >= KT_MAX(from, queued_at)) {
            lower.picks++;
            lower.picked_idle |= !slice->who.pid;
            lower.followed_it |=
                slice->start == delay->start && delay->kind == KT_STALL_PREEMPTION && delay->cpu == walk->cpu;
            lower.last_pick = start;
        }
    }
    return lower;
}

/* The start of the last in this time, or KT_NEVER. `cpu` is -1 for any. */
static int64_t last_timer(const struct kt_path_walk *walk, const char *prefix, int32_t cpu, int64_t from,
                          int64_t to)
{
    int64_t last = KT_NEVER;
    for (struct kt_kept_list list = kt_walk_list(walk, KT_SCHED_TIMERS, 0, from);
         list.at < list.end && list.at->start <= to; list.at++)
        last = kt_span_starts(kt_span_of(list.at->name), prefix) && (cpu < 0 || list.at->cpu == cpu)
                   ? list.at->start
                   : last;
    return last;
}

static enum kt_cause_detail limit_of_real_time(const struct kt_path_walk *walk, const struct lower *lower,
                                               bool has_timer)
{
    const char *kernel = walk->evidence->subject.machines.items[walk->machine].source->kernel;
    uint32_t version = kernel ? kt_version_number(kt_span_of(kernel)) : 0;
    if (has_timer || lower->picked_idle || (version && version < FIRST_WITH_SERVER))
        return KT_BY_RT_LIMIT;
    return version || last_timer(walk, "dl_", walk->cpu, kt_clamped_add(lower->first, -TIMER_TO_RUN),
                                 lower->last) != KT_NEVER
               ? KT_BY_SERVER
               : KT_BY_LIMIT_OR_SERVER;
}

struct kt_throttling kt_find_throttling(const struct kt_path_walk *walk, const struct kt_stall *delay,
                                        int64_t from, int64_t to, int64_t queued_at)
{
    static const char *const timers[] = {"dl_", "sched_rt_", "sched_cfs_"};
    if (delay->priority == KT_NO_PRIORITY || delay->pid <= 0 ||
        (delay->cpu != walk->cpu && !kt_evidence_has(walk->evidence, KT_FACT_MIGRATE)))
        return (struct kt_throttling){0};
    enum sched_class own = class_of(kt_stall_task(delay));
    struct lower lower = find_lower(walk, delay, from, to, queued_at);
    int64_t ends_at = lower.time ? lower.last : to;
    int64_t timer = last_timer(walk, timers[own], -1,
                               KT_MAX(lower.last_pick, kt_clamped_add(ends_at, -TIMER_TO_RUN)), ends_at);
    bool has_timer = timer != KT_NEVER && timer - from >= LEAST_THROTTLING;
    /* Events come before a migration or a wake-up has put the task on the queue, so one pick may cross with
     * that. */
    bool is_queued = delay->kind == KT_STALL_PREEMPTION ? from == delay->start
                                                        : queued_at > delay->start && from <= queued_at;
    bool was_picked = lower.followed_it || (lower.picks > !is_queued && lower.time >= LEAST_THROTTLING);
    if (!was_picked &&
        !(has_timer && (lower.time >= LEAST_THROTTLING || lower.fair_turn > LONGEST_FAIR_TURN)))
        return (struct kt_throttling){0};
    /* Core scheduling and sched_ext leave a CPU idle too, but only a quota has a timer. */
    bool shows_quota = own != FAIR || has_timer || last_timer(walk, timers[own], -1, from, to) != KT_NEVER;
    if (!shows_quota && !delay->is_inexact && kt_evidence_has(walk->evidence, KT_FACT_TIMER_ENTRY))
        return (struct kt_throttling){0};
    /* The kernel's threads are in the root cgroup, which has no quota. */
    if (!shows_quota && kt_is_background_task(delay->comm))
        return (struct kt_throttling){0};
    /* Real-time tasks share their limit, so those that ran first were in its way by right. */
    if (own == REAL_TIME)
        return (struct kt_throttling){limit_of_real_time(walk, &lower, has_timer), lower.first,
                                      has_timer ? timer : ends_at};
    return (struct kt_throttling){own != FAIR   ? KT_BY_RUNTIME
                                  : shows_quota ? KT_BY_QUOTA
                                                : KT_BY_LIKELY_QUOTA,
                                  from, has_timer ? timer : ends_at};
}
