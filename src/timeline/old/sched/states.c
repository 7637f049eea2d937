/* How states and delays end, and what can be said of them where events are missing. */
#include "timeline/old/sched/state.h"

const char *kt_old_delay_kind_name(enum kt_delay_kind kind)
{
    return kind == KT_DELAY_PREEMPTION ? "preemption" : "wakeup";
}

kt_error *kt_task_report_state(struct kt_sched *sched, struct kt_task *task, int64_t time, bool is_sure)
{
    struct kt_state_span span = {task, task->is.since, time, task->is.state, -1};
    /* A task that is not running might have, on any CPU that lost events. */
    if (!is_sure || (span.state != KT_TASK_RUNNING && task->is.state_epoch != sched->is.epoch))
        span.state = KT_TASK_UNKNOWN;
    if (span.state == KT_TASK_DEAD)
        span.state = KT_TASK_BLOCKED; /* since it has come back */
    if (span.state == KT_TASK_RUNNING || span.state == KT_TASK_RUNNABLE)
        span.cpu = task->is.cpu;
    if (span.state == KT_TASK_UNKNOWN && span.start == span.end)
        return NULL;
    return sched->listener.state(&span, sched->listener.data);
}

enum kt_doubt kt_task_doubt(const struct kt_sched *sched, const struct kt_task *task)
{
    const struct kt_task_facts *is = &task->is;
    if ((is->flags & KT_TASK_STRAYED) ||
        ((is->flags & KT_TASK_PLACED) && !kt_sched_has_record(sched, is->cpu, is->delay_start)))
        return KT_LOSS_HERE;
    return is->delay_epoch == sched->is.epoch ? KT_SURE : KT_LOSS_ELSEWHERE;
}

kt_error *kt_task_end_delay(struct kt_sched *sched, struct kt_task *task, int64_t time, enum kt_doubt doubt)
{
    struct kt_task_facts *is = &task->is;
    struct kt_delay delay = {.task = task,
                             .start = is->delay ? is->delay_start : time,
                             .end = time,
                             .kind = is->delay ?: KT_DELAY_WAKEUP,
                             .doubt = doubt,
                             .cpu = is->cpu,
                             .first_cpu = is->delay && (is->flags & KT_TASK_PLACED) ? is->first_cpu : -1,
                             .priority = is->priority,
                             .slept_as = is->delay == KT_DELAY_WAKEUP ? is->slept_as : KT_TASK_UNKNOWN,
                             .slept_at = is->slept_at,
                             .chosen = is->flags & KT_TASK_CHOSEN};
    bool is_rewoken = is->flags & KT_TASK_REWOKEN;
    is->delay = KT_DELAY_NONE;
    is->flags = 0;
    if (!sched->listener.delay)
        return NULL;
    if (KT_UNLIKELY(is_rewoken)) {
        KT_TRY(sched->listener.delay(&delay, sched->listener.data));
        delay.kind = KT_DELAY_WAKEUP;
        delay.start = is->rewoken_at;
        delay.first_cpu = is->rewoken_cpu;
    }
    return sched->listener.delay(&delay, sched->listener.data);
}

kt_error *kt_task_close(struct kt_sched *sched, struct kt_task *task, int64_t time)
{
    if (task->is.state == KT_TASK_DEAD)
        return NULL;
    if (task->is.state == KT_TASK_RUNNING)
        return kt_old_cpu_vacate(sched, kt_sched_find_cpu(sched, task->is.cpu), time, false);
    bool is_sure = !task->is.delay || kt_task_doubt(sched, task) == KT_SURE;
    KT_TRY(kt_task_enter(sched, task, KT_TASK_UNKNOWN, KT_MAX(time, task->is.since), is_sure));
    return task->is.delay ? kt_task_end_delay(sched, task, time, KT_NO_END) : NULL;
}

static bool has_task_settled(const struct kt_sched *sched, const struct kt_task *task, int64_t time)
{
    const struct kt_task_facts *is = &task->is;
    if (sched->listener.state && is->state != KT_TASK_DEAD && is->since < time)
        return false;
    return !sched->listener.delay || !(is->delay || (is->flags & KT_TASK_WOKEN_EARLY)) ||
           is->delay_start >= time;
}

bool kt_sched_has_settled(const struct kt_sched *sched, int64_t time)
{
    /* A CPU's next switch may also show that a task has been running there unseen. */
    for (size_t i = 0; i < sched->cpus.count; i++) {
        const struct kt_cpu *cpu = sched->cpus.items[i];
        if (cpu && cpu->is.has_begun && cpu->is.since < time &&
            (sched->listener.slice || sched->listener.state))
            return false;
    }
    for (struct kt_map_slot *slot = NULL; (slot = kt_map_next(&sched->tasks, slot));)
        if (slot->pointer && !has_task_settled(sched, slot->pointer, time))
            return false;
    return true;
}
