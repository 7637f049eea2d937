#include "analysis/explain/words.h"

#include <stdio.h>

#define NICE_ZERO 120

struct kt_phrase kt_phrase(const char *format, ...)
{
    struct kt_phrase phrase;
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(phrase.text, sizeof(phrase.text), format, arguments);
    va_end(arguments);
    return phrase;
}

struct kt_phrase kt_who_text(struct kt_who who)
{
    if (who.pid <= 0)
        return kt_phrase("%s", who.pid ? "an unknown task" : "the idle task");
    return kt_phrase("%s (pid %d)", who.name ?: "<...>", who.pid);
}

static struct kt_phrase class_text(int32_t priority)
{
    return priority < 0 ? kt_phrase("deadline")
           : priority < KT_FIRST_FAIR_PRIORITY
               ? kt_phrase("real-time %d", KT_FIRST_FAIR_PRIORITY - 1 - priority)
               : kt_phrase("nice %d", priority - NICE_ZERO);
}

struct kt_phrase kt_rank_text(struct kt_who who)
{
    if (who.pid <= 0 || !who.name || strcmp(who.name, "<...>") == 0)
        return kt_who_text(who);
    return who.priority == KT_NO_PRIORITY || who.priority == NICE_ZERO
               ? kt_phrase("%s", who.name)
               : kt_phrase("%s (%s)", who.name, class_text(who.priority).text);
}

struct kt_phrase kt_priority_text(int32_t priority)
{
    return kt_phrase("priority %d (%s)", priority, class_text(priority).text);
}

struct kt_phrase kt_rough_text(int64_t length, bool ticks)
{
    if (ticks || length < 1000)
        return kt_phrase("%s", kt_duration_text(length, ticks).text);
    if (length < KT_NS_PER_MS / 5)
        return kt_phrase("%.0f us", (double)length / 1e3);
    return length < KT_NS_PER_SECOND ? kt_phrase("%.1f ms", (double)length / 1e6)
                                     : kt_phrase("%.2f s", (double)length / 1e9);
}

const char *kt_cause_name(enum kt_cause_kind kind)
{
    static const char *const names[KT_VERDICT_KIND_COUNT] = {
        "task", "irq",        "softirq", "nmi",     "idle_exit", "wakeup",    "migration",
        "self", "timer",      "unknown", "running", "sleep",     "throttled", "lock",
        "io",   "page_fault", "reclaim", "network", "inversion"};
    return names[kind];
}

struct kt_phrase kt_limit_text(const struct kt_stall_cause *cause)
{
    if (cause->detail == KT_BY_LIKELY_QUOTA)
        return kt_phrase("the scheduler, most likely for its cgroup's CPU quota");
    if (cause->detail == KT_BY_QUOTA)
        return cause->name && strcmp(cause->name, "/") != 0
                   ? kt_phrase("the CPU quota of its cgroup, %s", cause->name)
                   : kt_phrase("its cgroup's CPU quota");
    return kt_phrase("%s",
                     cause->detail == KT_BY_RT_LIMIT  ? "the limit on real-time tasks"
                     : cause->detail == KT_BY_RUNTIME ? "its deadline runtime, which it had used up"
                     : cause->detail == KT_BY_SERVER
                         ? "the server that runs starved ordinary tasks"
                         : "the limit on real-time tasks, or the server that runs starved ordinary tasks");
}

static struct kt_phrase work_text(const struct kt_stall_cause *cause)
{
    if (cause->detail != KT_IN_WORK || !cause->name)
        return kt_phrase("%s%s", cause->name ? " in " : "", cause->name ?: "");
    return kt_phrase(cause->by.pid > 0 ? ", doing the work %s that %s queued" : ", doing the work %s",
                     cause->name, kt_who_text(cause->by).text);
}

static struct kt_phrase task_text(const struct kt_stall_cause *cause)
{
    struct kt_phrase who = kt_who_text(cause->task), work = work_text(cause);
    if (cause->task.priority == KT_NO_PRIORITY)
        return kt_phrase("%s ran%s", who.text, work.text);
    if (cause->task.priority == cause->lowest_priority)
        return kt_phrase("%s ran at %s%s", who.text, kt_priority_text(cause->task.priority).text, work.text);
    return kt_phrase("%s ran at priorities %d to %d%s", who.text, cause->task.priority,
                     cause->lowest_priority, work.text);
}

static struct kt_phrase unknown_text(const struct kt_stall_cause *cause)
{
    struct kt_phrase who = kt_who_text(cause->task);
    switch (cause->detail) {
    case KT_CPU_STAYED_IDLE:
        return kt_phrase("the CPU stayed idle, and the trace does not say why");
    case KT_MAY_BE_ELSEWHERE:
        return kt_phrase("its last CPU was idle, and the trace does not say where it waited");
    case KT_NO_STATE:
        return kt_phrase("the trace does not say what %s did", who.text);
    case KT_NO_WAKER:
        return kt_phrase("%s waited, and the trace does not say for what", who.text);
    case KT_FOR_INTERRUPT:
        return kt_phrase(cause->name ? "%s waited for an interrupt, %s"
                                     : "%s waited for an interrupt that was not recorded",
                         who.text, cause->name);
    default:
        return kt_phrase("the trace does not say what ran");
    }
}

static struct kt_phrase lock_text(const struct kt_stall_cause *cause)
{
    if (cause->detail == KT_SPUN_ON_INFERRED)
        return kt_phrase("spinning on %s, most likely held by %s, which ran all that time", cause->name,
                         kt_who_text(cause->task).text);
    return kt_phrase(cause->task.pid > 0 ? "%s %s, which %s held" : "%s %s, whose holder is not known",
                     cause->detail == KT_SPUN            ? "spinning on"
                     : cause->detail == KT_SPUN_UNTRACED ? "most likely spinning on"
                                                         : "waiting for",
                     cause->name ?: "a lock", kt_who_text(cause->task).text);
}

struct kt_phrase kt_cause_text(const struct kt_stall_cause *cause, const struct kt_stall *stall)
{
    struct kt_phrase who = kt_who_text(cause->task);
    switch (cause->kind) {
    case KT_CAUSE_TASK:
        return task_text(cause);
    case KT_CAUSE_IRQ:
        return cause->number < 0
                   ? kt_phrase("%s %s", cause->detail == KT_IN_TIMER ? "timer" : "interrupt", cause->name)
                   : kt_phrase("interrupt %d (%s)", cause->number, cause->name);
    case KT_CAUSE_SOFTIRQ:
        return kt_phrase(cause->task.pid > 0 ? "softirq %s, which %s raised" : "softirq %s", cause->name,
                         who.text);
    case KT_CAUSE_NMI:
        return kt_phrase("non-maskable interrupt (%s)", cause->name);
    case KT_CAUSE_IDLE_EXIT:
        return kt_phrase(cause->number < 0 ? "the CPU was leaving idle" : "the CPU was leaving idle state %d",
                         cause->number);
    case KT_CAUSE_WAKEUP:
        return kt_phrase("the wake-up was on its way to an idle CPU");
    case KT_CAUSE_MIGRATION:
        return kt_phrase("it was being moved to another CPU");
    case KT_CAUSE_SELF:
        return kt_phrase("%s", stall->kind == KT_STALL_TIMERLAT ? "it was running, on its way to the sample"
                                                                : "it had yet to get off its CPU");
    case KT_CAUSE_TIMER:
        return kt_phrase("the timer's interrupt came late");
    case KT_CAUSE_RUNNING:
        return kt_phrase("%s %s%s", who.text, cause->name ? "ran" : "computed", work_text(cause).text);
    case KT_CAUSE_SLEEP:
        return kt_phrase("%s slept until its timer", who.text);
    case KT_CAUSE_THROTTLED:
        return kt_phrase("%s was throttled by %s", who.text, kt_limit_text(cause).text);
    case KT_CAUSE_LOCK:
        return lock_text(cause);
    case KT_CAUSE_IO:
        return kt_phrase("%s waited for %s", who.text,
                         cause->name ? "the file system's journal" : "block I/O");
    case KT_CAUSE_PAGE_FAULT:
        return kt_phrase("%s was in major page faults", who.text);
    case KT_CAUSE_RECLAIM:
        return kt_phrase("%s was in memory %s", who.text, cause->name);
    case KT_CAUSE_NETWORK:
        return kt_phrase("%s waited for the network", who.text);
    default:
        return unknown_text(cause);
    }
}

struct kt_phrase kt_wait_text(const struct kt_path_step *step)
{
    static const char *const texts[KT_WAIT_REASON_COUNT] = {[KT_WAIT_SLEEP] = " on a timer",
                                                            [KT_WAIT_POLL] = " in a poll",
                                                            [KT_WAIT_PIPE] = " on a pipe",
                                                            [KT_WAIT_SOCKET] = " on a socket",
                                                            [KT_WAIT_BINDER] = " in binder",
                                                            [KT_WAIT_CHILD] = " on a child",
                                                            [KT_WAIT_IDLE] = " with no work",
                                                            [KT_WAIT_FUTEX] = " on a futex",
                                                            [KT_WAIT_PI_FUTEX] = " on a PI futex",
                                                            [KT_WAIT_NETWORK] = " on the network",
                                                            [KT_WAIT_INTERRUPT] = " on an interrupt",
                                                            [KT_WAIT_IO] = " on block I/O",
                                                            [KT_WAIT_JOURNAL] = " on the journal",
                                                            [KT_WAIT_PAGE_FAULT] = " in page faults",
                                                            [KT_WAIT_RECLAIM] = " in reclaim",
                                                            [KT_WAIT_COMPACTION] = " in compaction"};
    if (step->reason == KT_WAIT_INODE_LOCK)
        return kt_phrase(" on an inode's lock (%s)", step->lock);
    return step->reason >= KT_WAIT_LOCK ? kt_phrase(" on %s", step->lock)
                                        : kt_phrase("%s", texts[step->reason] ?: "");
}

struct kt_phrase kt_place_text(const struct kt_path_step *step)
{
    const char *place = step->reason == KT_WAIT_FUTEX || step->reason == KT_WAIT_PI_FUTEX ? NULL : step->syscall ?: step->function;
    if (place && step->user_function)
        return kt_phrase(" in %s, called by %s", place, step->user_function);
    return kt_phrase("%s%s", place || step->user_function ? " in " : "", place ?: step->user_function ?: "");
}
