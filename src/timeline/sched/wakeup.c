/* What wake-ups, migrations, births and the like do to the model. */
#include "timeline/sched/sched.h"
#include "timeline/spans/handlers.h"

/* From sched_waking to sched_wakeup takes microseconds, unless a hypervisor holds a CPU up. */
#define LONGEST_WAKEUP (10 * KT_NS_PER_MS)

/* A CPU's first event is later than this, yet a task has run there: its record starts late, or it has none.
 */
static kt_error *report_unseen_run(const struct kt_sched_place *at, int32_t cpu)
{
    struct kt_window_findings *findings = at->model->findings;
    uint32_t index = kt_cpu_index(at->owner->machine, cpu);
    uint64_t key = kt_cpu_key(at->owner->machine, cpu);
    if (!findings || cpu < 0 ||
        (index != KT_NO_CPU_INDEX && at->model->setup->coverage->cpus[index].first <= at->time))
        return NULL;
    bool is_listed =
        findings->unseen_runs.count && findings->unseen_runs.items[findings->unseen_runs.count - 1] == key;
    KT_NEED(is_listed || KT_PUSH(&findings->unseen_runs, key));
    return NULL;
}

/* An event says that the task was last on this CPU. It was last seen on another, so it has been there unseen.
 */
static kt_error *check_last_cpu(const struct kt_sched_place *at, const struct kt_task *task, int32_t cpu)
{
    bool has_strayed = task->last_cpu >= 0 && task->state != KT_TASK_RUNNING &&
                       kt_cpu_is_silent(at->model, task->machine, cpu);
    return has_strayed ? report_unseen_run(at, cpu) : NULL;
}

/* Returns with the task runnable. A wake-up's two events both come here. */
KT_HOT_INLINE kt_error *wake_up(const struct kt_sched_place *at, struct kt_task *task, bool completes)
{
    struct kt_model *model = at->model;
    if (completes && (task->flags & KT_TASK_WOKEN_EARLY))
        kt_task_confirm_early_wakeup(task);
    if (completes && task->delay == KT_DELAY_WAKEUP && !(task->flags & KT_TASK_WOKEN))
        return NULL;
    /* Only a sleeping task is woken, so this one has run unseen. */
    bool has_run = task->delay;
    if (KT_UNLIKELY(has_run)) {
        KT_TRY(report_unseen_run(at, task->cpu));
        KT_TRY(kt_task_end_delay(model, task, at->time, KT_NO_END, false));
    }
    bool is_unsure = kt_may_have_run(model, task, task->has_history ? task->since : INT64_MIN, at->time);
    /* The waking may have come before the trace, or while the task still ran: any earlier loss may hide it.
     */
    bool lost_waking =
        completes && model->machines[task->machine->index].has_wakings &&
        !(at->merged->event->detail & KT_IS_FIRST_WAKEUP) &&
        (kt_wrapping_sub(at->time, model->machines[task->machine->index].first_wakeup) < LONGEST_WAKEUP ||
         kt_may_have_run(model, task, INT64_MIN, at->time));
    is_unsure |= lost_waking;
    task->slept_as = has_run || is_unsure          ? KT_TASK_UNKNOWN
                     : task->state == KT_TASK_DEAD ? KT_TASK_BLOCKED
                                                   : task->state;
    task->slept_at = task->since;
    task->waker_cpu = at->owner->cpu;
    KT_TRY(kt_task_enter(model, task, KT_TASK_RUNNABLE, at->time, !has_run && !lost_waking));
    kt_task_open_delay(task, KT_DELAY_WAKEUP, at->time,
                       lost_waking ? KT_TASK_STRAYED | KT_TASK_WAKING_LOST : 0);
    return KT_UNLIKELY(model->setup->follows_context) ? kt_find_waker(model, at->merged, task, has_run)
                                                      : NULL;
}

/* It was preempted on its way to sleep, and is still queued. From now on it has two delays. */
static void rewake(const struct kt_sched_place *at, struct kt_task *task)
{
    if (!(task->flags & KT_TASK_REWOKEN)) {
        task->rewoken_at = at->time;
        task->rewoken_cpu = task->cpu;
    }
    task->flags |= KT_TASK_REWOKEN | kt_chosen_flag(at->merged);
}

static void wake_running_task(const struct kt_sched_place *at, struct kt_task *task, bool completes)
{
    /* On its own CPU, nothing can come between a wake-up's beginning and its end. */
    bool is_over = completes || task->cpu == at->owner->cpu;
    kt_task_open_delay(task, KT_DELAY_NONE, at->time,
                       is_over ? 0 : KT_TASK_WOKEN_EARLY | kt_chosen_flag(at->merged));
}

static void follow_birth(const struct kt_sched_place *at, struct kt_task *child)
{
    const struct kt_task *parent = at->model->slots[at->merged->task];
    const struct kt_source *source = at->owner->stream->source;
    at->model->machines[child->machine->index].has_births = true;
    child->is_traced |= parent->is_traced && source->scopes.items[at->owner->stream->buffer].follows_children;
}

kt_error *kt_sched_handle_wakeup(struct kt_model *model, const struct kt_merged_event *merged)
{
    const struct kt_timeline_event *event = merged->event;
    struct kt_task *task = model->slots[merged->other];
    bool completes = event->kind == KT_FACT_WAKEUP, is_heard;
    struct kt_sched_place at;
    KT_TRY(kt_sched_place(model, merged, &at, &is_heard));
    KT_TRY(KT_UNLIKELY(is_heard && !at.cpu->occupant) ? kt_sched_infer_occupant(&at) : NULL);
    if (KT_UNLIKELY(!is_heard || event->other_pid <= 0))
        return NULL;
    struct kt_machine_state *machine = &model->machines[at.owner->machine->index];
    machine->first_wakeup = KT_MIN(machine->first_wakeup, at.time);
    machine->has_wakings |= !completes;
    KT_TRY(kt_task_identify(&at, task, event->other_name));
    if (KT_UNLIKELY(event->detail & KT_IS_FIRST_WAKEUP)) {
        KT_TRY(task->flags & KT_TASK_NEWBORN ? NULL : kt_task_begin(model, task, at.time));
        follow_birth(&at, task);
    }
    KT_TRY(KT_UNLIKELY(!task->name_count) ? kt_task_rename(model, task, event->other_name, at.time) : NULL);
    if (KT_UNLIKELY(task->state == KT_TASK_RUNNING)) {
        wake_running_task(&at, task, completes);
        return NULL;
    }
    KT_TRY(KT_UNLIKELY(!completes && event->target_cpu != task->cpu)
               ? check_last_cpu(&at, task, event->target_cpu)
               : NULL);
    if (KT_UNLIKELY(task->delay == KT_DELAY_PREEMPTION) &&
        kt_delay_check_slowly(model, task, at.time) == KT_EXACT) {
        rewake(&at, task);
        return NULL;
    }
    /* A wake-up that began on its way to a CPU with no events may have ended there, and this be another. */
    bool may_have_strayed = completes && task->delay && event->target_cpu != task->cpu && task->cpu >= 0 &&
                            kt_cpu_is_silent(model, task->machine, task->cpu);
    KT_TRY(wake_up(&at, task, completes));
    task->priority = event->number;
    task->flags |=
        kt_chosen_flag(merged) | (completes ? KT_TASK_WOKEN : 0) | (may_have_strayed ? KT_TASK_STRAYED : 0);
    if (event->detail & KT_HAS_TARGET_CPU) {
        task->first_cpu = task->cpu = event->target_cpu;
        task->flags |= completes ? KT_TASK_PLACED : 0;
    }
    return NULL;
}

static void requeue(const struct kt_sched_place *at, struct kt_task *task, int32_t cpu)
{
    /* The waker chooses a task's CPU. Any other move from a CPU with no events comes after a stay there. */
    bool has_strayed =
        task->flags & KT_TASK_PLACED
            ? !kt_cpu_has_record(at->model, task->machine, task->cpu, task->delay_start, at->time)
            : task->waker_cpu != at->owner->cpu && task->cpu >= 0 &&
                  kt_cpu_is_silent(at->model, task->machine, task->cpu);
    if (task->delay && has_strayed)
        task->flags |= KT_TASK_STRAYED;
    task->cpu = cpu;
    if (!(task->flags & KT_TASK_PLACED))
        task->first_cpu = cpu;
    task->flags |= KT_TASK_PLACED;
}

static kt_error *handle_migration(const struct kt_sched_place *at, struct kt_task *task)
{
    const struct kt_timeline_event *event = at->merged->event;
    struct kt_model *model = at->model;
    if (!task->is_known || kt_task_is_gone(task, at->time))
        KT_TRY(kt_task_begin(model, task, at->time));
    KT_TRY(task->name_count ? NULL : kt_task_rename(model, task, event->other_name, at->time));
    KT_TRY(event->source_cpu != task->cpu ? check_last_cpu(at, task, event->source_cpu) : NULL);
    struct kt_migration migration = {{at->time, at->time, task->machine, task->ref, event->target_cpu,
                                      KT_TIMED, kt_chosen_flag(at->merged)},
                                     event->source_cpu};
    if (task->state != KT_TASK_RUNNING)
        requeue(at, task, event->target_cpu);
    return model->listener->migration ? model->listener->migration(&migration, &model->to) : NULL;
}

/* Two events may announce one birth. */
static kt_error *handle_fork(const struct kt_sched_place *at, struct kt_task *task)
{
    const struct kt_timeline_event *event = at->merged->event;
    struct kt_task *parent = at->model->slots[at->merged->task];
    if (!task->is_known || !(task->flags & KT_TASK_NEWBORN))
        KT_TRY(kt_task_begin(at->model, task, at->time));
    task->flags = KT_TASK_NEWBORN;
    follow_birth(at, task);
    if (event->detail & KT_IS_PROCESS)
        task->ref.process = task->ref.pid;
    else if ((event->detail & KT_IS_THREAD) && parent->ref.process)
        task->ref.process = parent->ref.process;
    return kt_task_learn_name(at->model, task, event->other_name, at->time);
}

/* A thread that runs a new program takes its leader's pid. The event's own task is the one with the old pid.
 */
static kt_error *handle_exec(const struct kt_sched_place *at, struct kt_task *leader)
{
    struct kt_model *model = at->model;
    struct kt_task *thread = model->slots[at->merged->task];
    if (thread == leader || !thread->is_known || thread->state != KT_TASK_RUNNING)
        return NULL;
    KT_TRY(kt_task_end(model, leader, at->time, false));
    struct kt_task old = *leader;
    *leader = *thread;
    *thread = old;
    thread->key = leader->key;
    thread->slot = leader->slot;
    thread->ref.pid = leader->ref.pid;
    thread->is_known = false;
    thread->state = KT_TASK_UNKNOWN;
    leader->key = old.key;
    leader->slot = old.slot;
    leader->ref.process = leader->ref.pid = old.ref.pid;
    model->cpus[kt_cpu_index(leader->machine, leader->cpu)].occupant = leader;
    return NULL;
}

kt_error *kt_sched_handle_other(struct kt_model *model, const struct kt_merged_event *merged)
{
    const struct kt_timeline_event *event = merged->event;
    struct kt_task *task = model->slots[merged->other];
    struct kt_sched_place at;
    bool is_heard;
    KT_TRY(kt_sched_place(model, merged, &at, &is_heard));
    if (!is_heard)
        return NULL;
    KT_TRY(at.cpu->occupant || event->kind == KT_FACT_EXEC ? NULL : kt_sched_infer_occupant(&at));
    if (event->kind == KT_FACT_IDLE) {
        uint32_t index = kt_cpu_index(at.owner->machine, event->target_cpu);
        return index == KT_NO_CPU_INDEX
                   ? NULL
                   : kt_cpu_set_idle_state(
                         model, index, event->value == KT_IDLE_EXIT ? -1 : (int64_t)event->value, at.time);
    }
    if (event->kind == KT_FACT_FREQUENCY || event->other_pid <= 0)
        return NULL;
    if (event->kind == KT_FACT_MIGRATE)
        return handle_migration(&at, task);
    if (event->kind == KT_FACT_FORK)
        return handle_fork(&at, task);
    if (event->kind == KT_FACT_EXEC)
        return event->pid > 0 ? handle_exec(&at, task) : NULL;
    KT_TRY(kt_task_identify(&at, task, event->other_name));
    return kt_task_learn_name(model, task, event->other_name, at.time);
}
