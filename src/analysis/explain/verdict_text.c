/* Puts a verdict into a sentence or two: the stall, the waits that lead to the problem, and the problem. */
#include "analysis/explain/verdict.h"
#include "analysis/stalls/names.h"

#include <inttypes.h>

/* Of a longer chain of waits, only the two ends are named. */
#define NAMED_WAITS 3
#define RECORD_ALL "Events are missing there. Record all CPUs and tasks, with a larger buffer (-b)."

struct wording {
    struct kt_buffer *out;
    const struct kt_explanation *explanation;
    bool ticks;
};

#define LENGTH(wording, length) kt_rough_text(length, (wording)->ticks).text

static bool has(const struct kt_explanation *explanation, enum kt_fact_kind kind)
{
    return explanation->facts & KT_FACT_BIT(kind);
}

static void put_stall(const struct wording *wording)
{
    const struct kt_stall *stall = &wording->explanation->stall;
    struct kt_phrase who = kt_rank_text(kt_stall_task(stall)),
                     length = kt_phrase("%s%s", stall->is_inexact ? "at least " : "",
                                        LENGTH(wording, kt_stall_length(stall)));
    if (stall->kind == KT_STALL_SPAN)
        kt_put_format(wording->out, "%s of %s took %s", stall->name, stall->comm, length.text);
    else if (stall->kind == KT_STALL_INTERVAL)
        kt_put_format(wording->out, "%s took %s from %s", who.text, length.text,
                      kt_time_text(stall->start, wording->ticks).text);
    else if (stall->kind == KT_STALL_WAIT)
        kt_put_format(wording->out, "%s was off its CPU for %s", who.text, length.text);
    else if (stall->kind == KT_STALL_TIMERLAT)
        kt_put_format(wording->out, "%s was %s late for sample %d on CPU %d", who.text, length.text,
                      stall->sample_number, stall->cpu);
    else
        kt_put_format(wording->out, "%s waited %s for CPU %d", who.text, length.text, stall->cpu);
    if (stall->usual)
        kt_put_format(wording->out, "; it usually %s %s", stall->kind == KT_STALL_SPAN ? "takes" : "waits",
                      LENGTH(wording, stall->usual));
    kt_put_text(wording->out, ".");
}

/* Leaves the sentence ready for a verb whose subject is the waker of `wait`. */
static void put_waits(const struct wording *wording, const struct kt_path_step *wait, unsigned last_depth,
                      struct kt_who next)
{
    if (wait->parent)
        put_waits(wording, wait->parent, last_depth, wait->task);
    if (last_depth >= NAMED_WAITS && wait->depth && wait->depth < last_depth) {
        if (wait->depth + 1 == last_depth)
            kt_put_format(wording->out, " waited, through %u more, for %s, which", last_depth - 2,
                          kt_rank_text(next).text);
        return;
    }
    if (wait->depth)
        kt_put_format(wording->out, " waited%s", kt_wait_text(wait).text);
    else
        kt_put_format(wording->out, " waited %s%s", LENGTH(wording, wait->time), kt_wait_text(wait).text);
    kt_put_format(wording->out, "%s %s, which", kt_is_lock_wait(wait->reason) ? " held by" : " for",
                  kt_rank_text(next).text);
}

static void put_requests(const struct wording *wording)
{
    const struct kt_explanation *explanation = wording->explanation;
    const struct kt_device_requests *busiest = explanation->requests.items;
    uint64_t count = 0;
    for (size_t i = 0; i < explanation->requests.count; i++)
        busiest = explanation->requests.items[i].served > busiest->served ? &explanation->requests.items[i]
                                                                          : busiest;
    for (size_t i = 0; i < explanation->requests.count; i++)
        count += explanation->requests.items[i].device == busiest->device
                     ? explanation->requests.items[i].count
                     : 0;
    if (count)
        kt_put_format(wording->out, ", with %" PRIu64 " request%s to device %s", count, count > 1 ? "s" : "",
                      kt_device_text(busiest->device).text);
}

/* Why the scheduler let that task keep the CPU. */
static const char *standing_of(const struct kt_charge *charge)
{
    int32_t own = charge->step->task.priority, other = charge->cause.task.priority;
    if (own == KT_NO_PRIORITY || other == KT_NO_PRIORITY || other != charge->cause.lowest_priority ||
        (own >= KT_FIRST_FAIR_PRIORITY && other >= KT_FIRST_FAIR_PRIORITY))
        return "";
    return other < own   ? ", at a higher priority"
           : other > own ? ", despite a lower priority"
                         : ", at the same priority";
}

static void put_rival(const struct wording *wording, const struct kt_problem *problem,
                      const struct kt_charge *charge, int64_t time)
{
    const struct kt_stall_cause *cause = &charge->cause;
    kt_put_format(wording->out, " was kept off CPU %d for %s by %s", charge->cpu, LENGTH(wording, time),
                  kt_rank_text(cause->task).text);
    if (cause->name)
        kt_put_format(wording->out,
                      cause->by.pid > 0 ? ", doing the work %s that %s queued" : ", doing the work %s",
                      cause->name, kt_rank_text(cause->by).text);
    else
        kt_put_text(wording->out, standing_of(charge));
    if (problem->others)
        kt_put_format(wording->out, ", and for %s by others", LENGTH(wording, problem->kind_time - time));
}

static void put_disk(const struct wording *wording, const struct kt_problem *problem,
                     const struct kt_charge *charge, int64_t time)
{
    const struct kt_stall_cause *cause = &charge->cause;
    uint64_t count = problem->kind == cause->kind ? problem->count : cause->count;
    if (cause->kind == KT_CAUSE_PAGE_FAULT)
        kt_put_format(wording->out, " spent %s in %" PRIu64 " major page fault%s", LENGTH(wording, time),
                      KT_MAX(count, 1), count > 1 ? "s" : "");
    else
        kt_put_format(wording->out, " waited %s for %s%s", LENGTH(wording, time),
                      cause->name ? "the file system's journal and block I/O" : "block I/O",
                      kt_place_text(charge->step).text);
    put_requests(wording);
}

/* What the task of the charge's step did, or what happened to it. */
static void put_verb(const struct wording *wording, const struct kt_problem *problem,
                     const struct kt_charge *charge, int64_t time)
{
    const struct kt_stall_cause *cause = &charge->cause;
    struct kt_buffer *out = wording->out;
    struct kt_phrase length = kt_rough_text(time, wording->ticks);
    switch (cause->kind) {
    case KT_CAUSE_TASK:
        if (cause->detail == KT_MAY_BE_ELSEWHERE)
            kt_put_format(out, " may have waited on another CPU, or behind %s, which had CPU %d for %s",
                          kt_rank_text(cause->task).text, charge->cpu, length.text);
        else
            put_rival(wording, problem, charge, time);
        break;
    case KT_CAUSE_IO:
    case KT_CAUSE_PAGE_FAULT:
        put_disk(wording, problem, charge, time);
        break;
    case KT_CAUSE_IRQ:
    case KT_CAUSE_SOFTIRQ:
    case KT_CAUSE_NMI:
        kt_put_format(out, " lost %s to %s", length.text,
                      kt_cause_text(cause, &wording->explanation->stall).text);
        break;
    case KT_CAUSE_RUNNING:
        kt_put_format(out,
                      !cause->name ? has(wording->explanation, KT_FACT_SYSCALL_ENTRY) ? " computed for %s"
                                                                                      : " ran for %s"
                      : cause->detail == KT_IN_WORK ? " spent %s on the work %s"
                                                    : " ran for %s in %s",
                      length.text, cause->name);
        kt_put_text(
            out,
            cause->detail == KT_MAY_HAVE_SPUN
                ? ". Another task's call ended just then, so it may have been spinning on a lock that this held"
                : "");
        break;
    case KT_CAUSE_SLEEP:
        kt_put_format(out, " slept %s until its own timer%s", length.text, kt_place_text(charge->step).text);
        break;
    case KT_CAUSE_THROTTLED:
        kt_put_format(out, " was held back for %s by %s", length.text, kt_limit_text(cause).text);
        break;
    case KT_CAUSE_LOCK:
        kt_put_format(out, " spent %s %s", length.text,
                      kt_cause_text(cause, &wording->explanation->stall).text);
        break;
    case KT_CAUSE_RECLAIM:
        kt_put_format(out, " spent %s in memory %s", length.text, cause->name);
        break;
    case KT_CAUSE_NETWORK:
        kt_put_format(out, " waited %s for a packet from the network%s", length.text,
                      kt_place_text(charge->step).text);
        break;
    default:
        if (cause->detail == KT_NO_STATE)
            kt_put_format(out, " is missing from the trace for %s", length.text);
        else if (cause->detail == KT_NO_WAKER || cause->detail == KT_FOR_INTERRUPT)
            kt_put_format(out, " waited %s%s for %s%s", length.text, kt_place_text(charge->step).text,
                          cause->detail == KT_NO_WAKER ? "something that the trace does not show"
                          : cause->name                ? "an interrupt, "
                                                       : "an interrupt that was not recorded",
                          cause->name ?: "");
        else
            kt_put_format(out, " lost %s while %s", length.text,
                          kt_cause_text(cause, &wording->explanation->stall).text);
    }
}

static const char *label_of(enum kt_cause_kind kind)
{
    static const char *const labels[KT_VERDICT_KIND_COUNT] = {[KT_VERDICT_INVERSION] = "Priority inversion",
                                                              [KT_CAUSE_THROTTLED] = "Throttling",
                                                              [KT_CAUSE_LOCK] = "Lock contention",
                                                              [KT_CAUSE_UNKNOWN] = "The cause is unknown"};
    return labels[kind];
}

static void put_problem(const struct wording *wording, const struct kt_problem *problem)
{
    const struct kt_charge *charge = problem->largest;
    const struct kt_path_step *step = charge->step, *root = step;
    const char *label =
        problem->is_most ? label_of(problem->kind) : "No one cause has most of that time. The largest";
    while (root->parent)
        root = root->parent;
    bool is_own = root->task.pid == wording->explanation->stall.pid;
    kt_put_format(wording->out, label ? " %s: %s" : " %s%s", label ?: "",
                  !is_own ? kt_rank_text(root->task).text
                  : label ? "it"
                          : "It");
    if (step->parent)
        put_waits(wording, step->parent, step->parent->depth, step->task);
    if (problem->kind == KT_VERDICT_INVERSION)
        kt_put_format(wording->out, " %s kept off CPU %d for %s", kt_rank_text(charge->cause.task).text,
                      charge->cpu, LENGTH(wording, problem->time));
    else
        put_verb(wording, problem, charge,
                 problem->lock || problem->kind == KT_CAUSE_UNKNOWN ? charge->cause.time : problem->time);
    if (problem->lock && problem->spun > problem->time / 10)
        kt_put_format(wording->out, "; before it blocked, it ran for %s, most likely spinning on the lock",
                      LENGTH(wording, problem->spun));
    if (problem->beside > problem->time / 4)
        kt_put_format(wording->out,
                      problem->kind == KT_CAUSE_LOCK || problem->kind == KT_CAUSE_RUNNING
                          ? "; before it blocked, it ran for %s, perhaps spinning on a lock"
                          : ", and ran for %s in between",
                      LENGTH(wording, problem->beside));
    kt_put_text(wording->out, ".");
}

void kt_put_verdict(struct kt_buffer *out, const struct kt_explanation *explanation,
                    const struct kt_problem *problem, const struct kt_problem *second, bool ticks)
{
    struct wording wording = {out, explanation, ticks};
    put_stall(&wording);
    if (problem)
        put_problem(&wording, problem);
    else if (explanation->stall.is_inexact)
        kt_put_format(out, " %s: the trace shows its start and nothing that follows for certain.",
                      label_of(KT_CAUSE_UNKNOWN));
    if (!second)
        return;
    out->size -= !out->failed;
    enum kt_cause_kind kind = second->largest->cause.kind;
    bool is_noun =
        kind == KT_CAUSE_IRQ || kind == KT_CAUSE_SOFTIRQ || kind == KT_CAUSE_NMI || kind == KT_CAUSE_LOCK;
    kt_put_format(out, is_noun ? "; another %s went to %s." : "; for another %s, %s.",
                  LENGTH(&wording, second->largest->cause.time),
                  kt_cause_text(&second->largest->cause, &explanation->stall).text);
}

static const char *what_to_record(const struct kt_explanation *explanation,
                                  const struct kt_stall_cause *cause)
{
    if (!has(explanation, KT_FACT_SWITCH) && explanation->stall.kind != KT_STALL_TIMERLAT)
        return "The trace has none of the scheduler's events. Record with --preset stall.";
    if (explanation->lacks_events && cause->detail != KT_FOR_INTERRUPT)
        return RECORD_ALL;
    if (cause->detail == KT_MAY_BE_ELSEWHERE)
        return "To see where it waited, record sched_wakeup and sched_migrate_task too.";
    if (cause->detail == KT_MAY_HAVE_SPUN)
        return "To see where it ran, record with --preset stall --user-stacks.";
    if (cause->detail == KT_CPU_STAYED_IDLE)
        return has(explanation, KT_FACT_TIMER_ENTRY)
                   ? "If this is a virtual machine, its host may not have run that CPU."
                   : "It may have been throttled. Record with --preset stall, which has the timers that would show it.";
    if (cause->detail == KT_NO_STATE || cause->detail == KT_NO_OCCUPANT)
        return "Record the scheduler's events for longer before and after, with --preset stall.";
    bool has_all = has(explanation, KT_FACT_WAKING) && has(explanation, KT_FACT_IRQ_ENTRY) &&
                   has(explanation, KT_FACT_STACK) && has(explanation, KT_FACT_TIMER_ENTRY);
    return has_all ? NULL : "Record with --preset stall, which has wake-ups, interrupts, timers and stacks.";
}

static const char *cure_of_throttling(enum kt_cause_detail by)
{
    return by == KT_BY_QUOTA || by == KT_BY_LIKELY_QUOTA
               ? "Raise the cgroup's cpu.max, or spread the work over more periods."
           : by == KT_BY_RUNTIME ? "Give it a larger runtime, or less work in a period."
           : by == KT_BY_SERVER
               ? "Move the ordinary tasks off that CPU, let the real-time ones sleep, or lower the fair_server's runtime in debugfs."
               : "Let the real-time tasks on that CPU sleep more, or raise kernel.sched_rt_runtime_us.";
}

static const char *cure_of_rival(const struct kt_explanation *explanation, const struct kt_charge *charge)
{
    int32_t own = charge->step->task.priority;
    if (own == KT_NO_PRIORITY || own >= KT_FIRST_FAIR_PRIORITY || charge->cause.task.priority <= own)
        return "Run the two tasks on different CPUs, or give the waiting one a higher priority.";
    if (!has(explanation, KT_FACT_IRQ_ENTRY) && !has(explanation, KT_FACT_IRQ_NOISE))
        return "Interrupts and softirqs were not recorded, and may have taken that time. To tell, record with --preset stall.";
    return "That task may have had preemption or interrupts off, which the preemptirqsoff tracer shows, or have run for another by proxy. "
           "If this is a virtual machine, its host may not have run that CPU.";
}

const char *kt_cure_of(const struct kt_explanation *explanation, const struct kt_problem *problem)
{
    if (!problem)
        return explanation->stall.is_inexact && explanation->lacks_events ? RECORD_ALL : NULL;
    const struct kt_charge *charge = problem->largest;
    const struct kt_path_step *wait = charge->step->parent;
    switch (problem->kind) {
    case KT_VERDICT_INVERSION:
        return wait->reason == KT_WAIT_FUTEX
                   ? "If the futex is a mutex, give it priority inheritance (PTHREAD_PRIO_INHERIT)."
               : wait->reason <= KT_WAIT_TASK
                   ? "If they share a mutex, give it priority inheritance (PTHREAD_PRIO_INHERIT); or raise the priority of the task waited for."
                   : "Raise the priority of the task waited for, or give it another CPU.";
    case KT_CAUSE_THROTTLED:
        return cure_of_throttling(charge->cause.detail);
    case KT_CAUSE_TASK:
        return cure_of_rival(explanation, charge);
    case KT_CAUSE_LOCK:
        if (problem->lock && problem->lock->reason == KT_WAIT_PI_FUTEX &&
            charge->step->task.priority <= problem->lock->task.priority)
            return "Priority inheritance worked. To gain more, have the holder do less inside the lock.";
        return problem->task.pid > 0
                   ? "Have the holder do that work outside the lock, or in smaller pieces."
                   : "To see the holder, record with --preset stall on a kernel that has contended_release.";
    case KT_CAUSE_IO:
        return "Move the I/O to another thread, or make fewer and larger requests.";
    case KT_CAUSE_PAGE_FAULT:
        return "Bring the pages in beforehand, with mlockall or MAP_POPULATE.";
    case KT_CAUSE_RECLAIM:
        return "Allocate beforehand, or leave more memory free in the cgroup or the machine.";
    case KT_CAUSE_SOFTIRQ:
    case KT_CAUSE_IRQ:
        return "Move that work to another CPU.";
    case KT_CAUSE_RUNNING:
        return has(explanation, KT_FACT_SYSCALL_ENTRY)
                   ? NULL
                   : "That may be time in the kernel, in reclaim or spinning on a lock. To tell, record with --preset stall.";
    case KT_CAUSE_UNKNOWN:
        return what_to_record(explanation, &charge->cause);
    default:
        return NULL;
    }
}
