/* What a switch does to the model. */
#include "timeline/sched/sched.h"
#include "timeline/spans/handlers.h"

/* A task that is exiting looks dead whenever it sleeps. It is woken again, and has the same name. */
kt_error *kt_task_identify_slowly(const struct kt_sched_place *at, struct kt_task *task, const char *name)
{
    enum kt_fact_kind kind = at->merged->event->kind;
    bool has_wakeups = at->model->machines[task->machine->index].first_wakeup != INT64_MAX;
    bool may_come_back =
        kind == KT_FACT_SWITCH ? !has_wakeups : kind == KT_FACT_WAKING || kind == KT_FACT_WAKEUP;
    if (task->is_known && may_come_back && !kt_task_is_gone(task, at->time) &&
        strcmp(name, task->ref.name) == 0)
        return NULL;
    return kt_task_begin(at->model, task, at->time);
}

KT_HOT_INLINE void set_current(const struct kt_sched_place *at, struct kt_task *task)
{
    at->cpu->occupant = task;
    at->cpu->came_from = task->last_cpu;
    task->cpu = at->owner->cpu;
    task->last_cpu = task->ref.pid ? at->owner->cpu : -1;
}

/* The task turns out to be on a CPU whose occupant was unknown, and so to have been there all along. */
static kt_error *discover(const struct kt_sched_place *at, struct kt_task *task)
{
    struct kt_cpu *cpu = at->cpu;
    if (task->ref.pid && task->state == KT_TASK_RUNNING)
        return NULL;
    if (task->ref.pid) {
        bool was_running = task->delay == KT_DELAY_WAKEUP && task->delay_start >= cpu->since;
        if (task->delay && !was_running)
            KT_TRY(kt_task_end_delay(at->model, task, at->time, KT_NO_END, false));
        task->flags = was_running && !(task->flags & KT_TASK_WOKEN)
                          ? KT_TASK_WOKEN_EARLY | (task->flags & KT_TASK_CHOSEN)
                          : 0;
        task->delay = KT_DELAY_NONE;
        if (!task->has_history)
            task->since = KT_MIN(task->since, cpu->since);
        KT_TRY(kt_task_enter(at->model, task, KT_TASK_RUNNING, KT_MAX(cpu->since, task->since), false));
        kt_forget_wait(task);
    }
    set_current(at, task);
    cpu->came_from = -1;
    return NULL;
}

kt_error *kt_sched_infer_occupant(const struct kt_sched_place *at)
{
    struct kt_task *task = at->model->slots[at->merged->task];
    if (at->merged->event->pid < 0 || at->model->skips)
        return NULL;
    if (!task->is_known || task->state == KT_TASK_DEAD)
        KT_TRY(kt_task_begin(at->model, task, at->time));
    return discover(at, task);
}

KT_HOT_INLINE kt_error *end_slice(const struct kt_sched_place *at, enum kt_task_state left_as)
{
    KT_TRY(at->model->listener->slice ? kt_cpu_tell_slice(at->model, at->owner->cpu_index, at->time, left_as)
                                      : NULL);
    at->cpu->occupant = NULL;
    at->cpu->since = at->time;
    at->cpu->priority = KT_NO_PRIORITY;
    at->cpu->came_from = -1;
    at->cpu->chosen = false;
    return NULL;
}

static void record_broken_switch(const struct kt_sched_place *at)
{
    struct kt_model *model = at->model;
    if (model->skips && !(at->merged->flags & KT_FOLLOWS_EXACTLY))
        return;
    model->machines[at->owner->machine->index].broken_at = at->time;
    /* trace-cmd leaves out the switches between its own processes, and no others. */
    if (strcmp(at->cpu->occupant->ref.name, "trace-cmd") == 0 &&
        strcmp(at->merged->event->name, "trace-cmd") == 0)
        return;
    at->cpu->broken_at = at->time;
    if (model->findings)
        model->findings->machines[at->owner->machine->index].broken_switches++;
}

/* The switch is from another task than the CPU was known to have. It may leave that unknown still. */
static kt_error *find_leaver(const struct kt_sched_place *at, struct kt_task *task)
{
    const struct kt_timeline_event *event = at->merged->event;
    if (at->cpu->occupant) {
        record_broken_switch(at);
        KT_TRY(kt_cpu_vacate(at->model, at->owner->cpu_index, at->time, false));
    }
    KT_TRY(event->pid > 0 ? kt_task_identify(at, task, event->name) : NULL);
    return event->pid >= 0 ? discover(at, task) : NULL;
}

/*
 * perf's events of chosen tasks happen inside them. So each task that is seen to leave a CPU is one of those,
 * as is each that arrives from nowhere, and all their switches are there.
 */
static bool is_inside_chosen_tasks(const struct kt_sched_place *at)
{
    const struct kt_scope *scope = &at->owner->stream->source->scopes.items[at->owner->stream->buffer];
    return scope->tasks == KT_INSIDE_CHOSEN_TASKS && !scope->filters_events;
}

/*
 * Whether a switch from the idle task was recorded for the other task's sake, which shows that it is a chosen
 * one. A filter on fields, or on the idle task, keeps such switches of tasks whose others it drops.
 */
static bool idle_is_not_chosen(const struct kt_sched_place *at)
{
    const struct kt_scope *scope = &at->owner->stream->source->scopes.items[at->owner->stream->buffer];
    if (scope->filters_events)
        return false;
    for (size_t i = 0; i < scope->pids.count; i++)
        if (!scope->pids.items[i])
            return false;
    return true;
}

KT_HOT_INLINE kt_error *leave(const struct kt_sched_place *at)
{
    const struct kt_timeline_event *event = at->merged->event;
    struct kt_model *model = at->model;
    struct kt_task *task = model->slots[at->merged->task];
    if (KT_UNLIKELY(at->cpu->occupant != task || event->pid < 0)) {
        KT_TRY(find_leaver(at, task));
        if (!at->cpu->occupant)
            return end_slice(at, KT_TASK_UNKNOWN);
    }
    task->priority = event->number;
    if (KT_UNLIKELY(at->cpu->priority == KT_NO_PRIORITY))
        at->cpu->priority = task->priority;
    if (!event->pid) {
        at->cpu->busy_since = at->time;
        return end_slice(at, KT_TASK_RUNNABLE);
    }
    enum kt_task_state state = event->detail;
    if (KT_UNLIKELY(kt_task_is_filtered(model, task)))
        task->is_traced = is_inside_chosen_tasks(at);
    KT_TRY(kt_task_learn_name(model, task, event->name, at->time));
    KT_TRY(end_slice(at, state));
    KT_TRY(kt_task_enter(model, task, state, at->time, true));
    if (state == KT_TASK_RUNNABLE)
        kt_task_open_delay(task, KT_DELAY_PREEMPTION, at->time, KT_TASK_PLACED | kt_chosen_flag(at->merged));
    return KT_UNLIKELY(model->setup->follows_context) ? kt_begin_wait(model, at->merged, task) : NULL;
}

/* Before the task's CPU becomes this one. */
KT_HOT_INLINE enum kt_invalid_reason check_delay(const struct kt_sched_place *at, const struct kt_task *task)
{
    const struct kt_model *model = at->model;
    const struct kt_machine_coverage *covered = kt_covered(model, task->machine);
    if (KT_UNLIKELY(!task->delay))
        return KT_NO_BEGINNING;
    if (KT_UNLIKELY(at->cpu->broken_at > task->delay_start) && !task->is_traced)
        return KT_NO_RECORD;
    if (KT_LIKELY(task->cpu == at->owner->cpu && !(task->flags & KT_TASK_STRAYED) &&
                  !(covered->has_gaps | covered->lacks_cpus | covered->filters_tasks) &&
                  atomic_load_explicit(&model->setup->coverage->cpus[at->owner->cpu_index].first,
                                       memory_order_relaxed) <= task->delay_start))
        return KT_EXACT;
    /* It was last heard of on a CPU with no events, and nothing says that it came straight here. */
    if (!kt_cpu_has_record(model, task->machine, at->owner->cpu, task->delay_start, at->time) ||
        (task->cpu >= 0 && kt_cpu_is_silent(model, task->machine, task->cpu)))
        return KT_NO_RECORD;
    return kt_delay_check_slowly(model, task, at->time);
}

KT_HOT_INLINE kt_error *arrive(const struct kt_sched_place *at, struct kt_task *task)
{
    struct kt_model *model = at->model;
    const struct kt_timeline_event *event = at->merged->event;
    KT_TRY(kt_task_learn_name(model, task, event->other_name, at->time));
    if (KT_UNLIKELY(task->state == KT_TASK_RUNNING))
        KT_TRY(kt_sched_close_task(model, task, at->time, false));
    if (KT_UNLIKELY(task->flags & KT_TASK_WOKEN_EARLY))
        kt_task_confirm_early_wakeup(task);
    if (kt_task_is_filtered(model, task))
        task->is_traced = event->pid ? event->pid < 0 && is_inside_chosen_tasks(at) : idle_is_not_chosen(at);
    enum kt_invalid_reason invalid = check_delay(at, task);
    task->cpu = at->owner->cpu;
    task->flags |= kt_chosen_flag(at->merged);
    KT_TRY(KT_UNLIKELY(task->context) ? kt_end_wait(model, task, at->time) : NULL);
    KT_TRY(kt_task_end_delay(model, task, at->time, invalid, false));
    return kt_task_enter(model, task, KT_TASK_RUNNING, at->time, invalid != KT_NO_RECORD);
}

kt_error *kt_sched_handle_switch(struct kt_model *model, const struct kt_merged_event *merged)
{
    const struct kt_timeline_event *event = merged->event;
    struct kt_task *task = model->slots[merged->other];
    struct kt_sched_place at;
    bool is_heard;
    KT_TRY(kt_sched_place(model, merged, &at, &is_heard));
    if (KT_UNLIKELY(!is_heard))
        return NULL;
    model->machines[at.owner->machine->index].has_switches = true;
    if (model->findings)
        model->findings->machines[at.owner->machine->index].switches++;
    KT_TRY(leave(&at));
    if (KT_UNLIKELY(event->other_pid < 0))
        return NULL;
    KT_TRY(event->other_pid ? kt_task_identify(&at, task, event->other_name) : NULL);
    task->priority = at.cpu->priority = event->other_priority;
    KT_TRY(event->other_pid ? arrive(&at, task) : NULL);
    set_current(&at, task);
    at.cpu->chosen = kt_chosen_flag(merged);
    return NULL;
}
