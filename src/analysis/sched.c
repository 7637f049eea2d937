/* What each event does to the model. */
#include "analysis/sched_state.h"

#define KERNEL_NAME_SIZE 16

kt_error *kt_sched_create(struct kt_source *source, const struct kt_sched_listener *listener,
                          struct kt_sched **sched)
{
    KT_NEED(*sched = malloc(sizeof(**sched)));
    **sched =
        (struct kt_sched){.is = {.now = INT64_MIN, .epoch = 1}, .source = source, .listener = *listener};
    return NULL;
}

void kt_sched_free(struct kt_sched *sched)
{
    if (!sched)
        return;
    kt_sched_free_tasks(sched);
    for (size_t i = 0; i < sched->cpus.count; i++)
        free(sched->cpus.items[i]);
    free((void *)sched->cpus.items);
    free(sched);
}

bool kt_sched_needs(enum kt_fact_kind kind)
{
    return kt_fact_names_tasks(kind) || kind == KT_FACT_MIGRATE || kind == KT_FACT_IDLE ||
           kind == KT_FACT_FREQUENCY;
}

KT_HOT_INLINE int32_t role_id(const kt_event *event, enum kt_role role)
{
    return (int32_t)kt_event_role(event, role);
}

KT_HOT_INLINE uint8_t chosen_flag(const kt_event *event)
{
    return event->marks ? 0 : KT_TASK_CHOSEN;
}

/* Nearly always it is the name that the task had, byte for byte. False if memory ran out. */
KT_HOT_INLINE bool learn_name(struct kt_task *task, const kt_event *event, enum kt_role role)
{
    const kt_field *field = event->type->fact.fields[role];
    bool is_stored = field->placement == KT_AT_OFFSET && field->size == KERNEL_NAME_SIZE &&
                     field->offset + KERNEL_NAME_SIZE <= event->payload.size;
    if (KT_LIKELY(is_stored &&
                  memcmp(task->stored_name, event->payload.data + field->offset, KERNEL_NAME_SIZE) == 0))
        return true;
    if (!kt_task_rename(task, kt_event_string(event, field), event->time))
        return false;
    if (is_stored)
        memcpy(task->stored_name, event->payload.data + field->offset, KERNEL_NAME_SIZE);
    return true;
}

static kt_error *begin_task(struct kt_sched *sched, int32_t pid, struct kt_task **task)
{
    struct kt_task *before = kt_map_pointer(&sched->tasks, (uint32_t)pid);
    if (before)
        KT_TRY(kt_task_close(sched, before, sched->is.now));
    KT_NEED(*task = kt_sched_add_task(sched, pid));
    return NULL;
}

/* A task that is exiting looks dead whenever it sleeps. It is woken again, and has the same name. */
static bool has_come_back(const struct kt_sched *sched, const struct kt_task *task, const kt_event *event,
                          enum kt_role name)
{
    enum kt_fact_kind kind = event->type->fact.kind;
    bool may =
        kind == KT_FACT_SWITCH ? !sched->is.has_wakeups : kind == KT_FACT_WAKING || kind == KT_FACT_WAKEUP;
    return may && !kt_task_is_gone(sched, task) &&
           kt_span_is(kt_event_string(event, event->type->fact.fields[name]), task->name);
}

/* The task with this pid, which is above 0, and with the name in this role. */
KT_HOT_INLINE kt_error *find_task(struct kt_sched *sched, int32_t pid, const kt_event *event,
                                  enum kt_role name, struct kt_task **task)
{
    *task = kt_map_pointer(&sched->tasks, (uint32_t)pid);
    if (KT_UNLIKELY(!*task ||
                    ((*task)->is.state == KT_TASK_DEAD && !has_come_back(sched, *task, event, name))))
        return begin_task(sched, pid, task);
    return NULL;
}

KT_HOT_INLINE void seat(struct kt_cpu *cpu, struct kt_task *task)
{
    cpu->occupant = task;
    cpu->is.came_from = task->is.last_cpu;
    task->is.cpu = cpu->is.number;
    task->is.last_cpu = task->is.pid ? cpu->is.number : -1;
}

/* The task turns out to be on a CPU whose occupant was unknown, and so to have been there all along. */
static kt_error *discover(struct kt_sched *sched, struct kt_cpu *cpu, struct kt_task *task)
{
    struct kt_task_facts *is = &task->is;
    if (is->pid && is->state == KT_TASK_RUNNING)
        return NULL;
    if (is->pid) {
        bool was_running = is->delay == KT_DELAY_WAKEUP && is->delay_start >= cpu->is.since;
        if (is->delay && !was_running)
            KT_TRY(kt_task_end_delay(sched, task, sched->is.now, KT_NO_END));
        is->flags = was_running && !(is->flags & KT_TASK_WOKEN)
                        ? KT_TASK_WOKEN_EARLY | (is->flags & KT_TASK_CHOSEN)
                        : 0;
        is->delay = KT_DELAY_NONE;
        if (!is->has_history)
            is->since = KT_MIN(is->since, cpu->is.since);
        KT_TRY(kt_task_enter(sched, task, KT_TASK_RUNNING, KT_MAX(cpu->is.since, is->since), false));
    }
    seat(cpu, task);
    cpu->is.came_from = -1;
    return NULL;
}

KT_HOT_INLINE void open_delay(struct kt_sched *sched, struct kt_task *task, enum kt_delay_kind kind,
                              int64_t time, uint8_t flags)
{
    task->is.delay = (uint8_t)kind;
    task->is.delay_start = time;
    task->is.delay_epoch = kt_sched_epoch(sched);
    task->is.first_cpu = task->is.cpu;
    task->is.flags = flags;
}

/* The wake-up that began while the task ran did find it asleep, so it has been runnable since it left. */
static void confirm_early_wakeup(struct kt_task *task)
{
    struct kt_task_facts *is = &task->is;
    is->slept_as = is->state == KT_TASK_DEAD ? KT_TASK_BLOCKED : is->state;
    is->slept_at = is->since;
    is->state = KT_TASK_RUNNABLE;
    is->delay = KT_DELAY_WAKEUP;
    is->first_cpu = is->cpu;
    is->flags &= (uint8_t)~KT_TASK_WOKEN_EARLY;
}

KT_HOT_INLINE kt_error *leave(struct kt_sched *sched, struct kt_cpu *cpu, const kt_event *event)
{
    int32_t pid = role_id(event, KT_PID);
    if (KT_UNLIKELY(!cpu->occupant || cpu->occupant->is.pid != pid)) {
        struct kt_task *found = &cpu->idle;
        if (cpu->occupant)
            KT_TRY(kt_cpu_vacate(sched, cpu, event->time, false));
        if (pid > 0)
            KT_TRY(find_task(sched, pid, event, KT_NAME, &found));
        if (pid >= 0)
            KT_TRY(discover(sched, cpu, found));
        if (!cpu->occupant)
            return kt_cpu_end_slice(sched, cpu, event->time, KT_TASK_UNKNOWN);
    }
    struct kt_task *task = cpu->occupant;
    task->is.priority = kt_fact_priority(event, KT_PRIORITY);
    if (KT_UNLIKELY(cpu->is.priority == KT_NO_PRIORITY))
        cpu->is.priority = task->is.priority;
    if (!pid)
        return kt_cpu_end_slice(sched, cpu, event->time, KT_TASK_RUNNABLE);
    enum kt_task_state state = kt_fact_state(event);
    KT_NEED(learn_name(task, event, KT_NAME));
    KT_TRY(kt_cpu_end_slice(sched, cpu, event->time, state));
    KT_TRY(kt_task_enter(sched, task, state, event->time, true));
    if (state == KT_TASK_RUNNABLE)
        open_delay(sched, task, KT_DELAY_PREEMPTION, event->time, KT_TASK_PLACED | chosen_flag(event));
    return NULL;
}

KT_HOT_INLINE kt_error *arrive(struct kt_sched *sched, struct kt_cpu *cpu, struct kt_task *task,
                               const kt_event *event)
{
    struct kt_task_facts *is = &task->is;
    KT_NEED(learn_name(task, event, KT_OTHER_NAME));
    if (KT_UNLIKELY(is->state == KT_TASK_RUNNING))
        KT_TRY(kt_task_close(sched, task, event->time));
    if (KT_UNLIKELY(is->flags & KT_TASK_WOKEN_EARLY))
        confirm_early_wakeup(task);
    enum kt_doubt doubt = !is->delay                               ? KT_NO_BEGINNING
                          : cpu->is.record_since > is->delay_start ? KT_LOSS_HERE
                                                                   : kt_task_doubt(sched, task);
    is->cpu = cpu->is.number;
    is->flags |= chosen_flag(event);
    KT_TRY(kt_task_enter(sched, task, KT_TASK_RUNNING, event->time, doubt != KT_LOSS_HERE));
    return kt_task_end_delay(sched, task, event->time, doubt);
}

KT_HOT_INLINE kt_error *take_switch(struct kt_sched *sched, struct kt_cpu *cpu, const kt_event *event)
{
    KT_TRY(leave(sched, cpu, event));
    int32_t pid = role_id(event, KT_OTHER_PID);
    struct kt_task *task = &cpu->idle;
    if (KT_UNLIKELY(pid < 0))
        return NULL;
    if (pid)
        KT_TRY(find_task(sched, pid, event, KT_OTHER_NAME, &task));
    task->is.priority = cpu->is.priority = kt_fact_priority(event, KT_OTHER_PRIORITY);
    if (pid)
        KT_TRY(arrive(sched, cpu, task, event));
    seat(cpu, task);
    cpu->is.chosen = !event->marks;
    return NULL;
}

/* Returns with the task runnable. A wake-up's two events both come here. */
KT_HOT_INLINE kt_error *rouse(struct kt_sched *sched, struct kt_task *task, const kt_event *event,
                              bool completes)
{
    struct kt_task_facts *is = &task->is;
    if (completes && (is->flags & KT_TASK_WOKEN_EARLY))
        confirm_early_wakeup(task);
    if (completes && is->delay == KT_DELAY_WAKEUP && !(is->flags & KT_TASK_WOKEN))
        return NULL;
    /* Only a sleeping task is woken, so this one has run unseen. */
    bool has_run = is->delay;
    if (KT_UNLIKELY(has_run))
        KT_TRY(kt_task_end_delay(sched, task, event->time, KT_NO_END));
    bool was_watched = !has_run && is->state_epoch == sched->is.epoch;
    is->slept_as = !was_watched ? KT_TASK_UNKNOWN : is->state == KT_TASK_DEAD ? KT_TASK_BLOCKED : is->state;
    is->slept_at = is->since;
    bool began_in_gap = completes && sched->is.has_wakings && sched->is.epoch > 1 && !event->type->fact.label;
    KT_TRY(kt_task_enter(sched, task, KT_TASK_RUNNABLE, event->time, !has_run));
    open_delay(sched, task, KT_DELAY_WAKEUP, event->time, began_in_gap ? KT_TASK_STRAYED : 0);
    return NULL;
}

/* It was preempted on its way to sleep, and is still queued. From now on it has two delays. */
static void rewake(struct kt_task *task, const kt_event *event)
{
    if (!(task->is.flags & KT_TASK_REWOKEN)) {
        task->is.rewoken_at = event->time;
        task->is.rewoken_cpu = task->is.cpu;
    }
    task->is.flags |= KT_TASK_REWOKEN | chosen_flag(event);
}

KT_HOT_INLINE kt_error *take_wakeup(struct kt_sched *sched, const struct kt_cpu *cpu, const kt_event *event)
{
    const struct kt_fact *fact = &event->type->fact;
    int32_t pid = role_id(event, KT_PID);
    bool completes = fact->kind == KT_FACT_WAKEUP;
    struct kt_task *task;
    if (KT_UNLIKELY(pid <= 0 || (fact->fields[KT_SUCCESS] && !kt_event_role(event, KT_SUCCESS))))
        return NULL;
    sched->is.has_wakeups = true;
    sched->is.has_wakings |= !completes;
    KT_TRY(find_task(sched, pid, event, KT_NAME, &task));
    if (KT_UNLIKELY(fact->label && !(task->is.flags & KT_TASK_NEWBORN)))
        KT_TRY(begin_task(sched, pid, &task));
    if (KT_UNLIKELY(!task->names))
        KT_NEED(learn_name(task, event, KT_NAME));
    struct kt_task_facts *is = &task->is;
    if (KT_UNLIKELY(is->state == KT_TASK_RUNNING)) {
        /* On its own CPU, nothing can come between a wake-up's beginning and its end. */
        bool is_over = completes || is->cpu == cpu->is.number;
        open_delay(sched, task, KT_DELAY_NONE, event->time,
                   is_over ? 0 : KT_TASK_WOKEN_EARLY | chosen_flag(event));
        return NULL;
    }
    if (KT_UNLIKELY(is->delay == KT_DELAY_PREEMPTION) && kt_task_doubt(sched, task) == KT_SURE) {
        rewake(task, event);
        return NULL;
    }
    KT_TRY(rouse(sched, task, event, completes));
    is->priority = kt_fact_priority(event, KT_PRIORITY);
    is->flags |= chosen_flag(event) | (completes ? KT_TASK_WOKEN : 0);
    if (fact->fields[KT_TARGET_CPU]) {
        is->first_cpu = is->cpu = role_id(event, KT_TARGET_CPU);
        is->flags |= completes ? KT_TASK_PLACED : 0;
    }
    return NULL;
}

static void requeue(const struct kt_sched *sched, struct kt_task *task, int32_t cpu)
{
    struct kt_task_facts *is = &task->is;
    if (is->delay && kt_task_doubt(sched, task) == KT_LOSS_HERE)
        is->flags |= KT_TASK_STRAYED;
    is->cpu = cpu;
    if (!(is->flags & KT_TASK_PLACED))
        is->first_cpu = cpu;
    is->flags |= KT_TASK_PLACED;
}

static kt_error *take_migration(struct kt_sched *sched, const kt_event *event)
{
    int32_t pid = role_id(event, KT_PID);
    struct kt_task *task = kt_sched_task(sched, pid);
    if (pid <= 0)
        return NULL;
    if (!task)
        KT_TRY(begin_task(sched, pid, &task));
    if (!task->names && kt_event_has_role(event, KT_NAME))
        KT_NEED(learn_name(task, event, KT_NAME));
    struct kt_migration migration = {task, event->time, role_id(event, KT_SOURCE_CPU),
                                     role_id(event, KT_TARGET_CPU), !event->marks};
    if (task->is.state != KT_TASK_RUNNING)
        requeue(sched, task, migration.to);
    return sched->listener.migration ? sched->listener.migration(&migration, sched->listener.data) : NULL;
}

/* Two events may announce one birth. */
static kt_error *take_fork(struct kt_sched *sched, const kt_event *event)
{
    int32_t pid = role_id(event, KT_OTHER_PID);
    struct kt_task *task = kt_sched_task(sched, pid);
    if (pid <= 0)
        return NULL;
    if (!task || !(task->is.flags & KT_TASK_NEWBORN))
        KT_TRY(begin_task(sched, pid, &task));
    task->is.flags = KT_TASK_NEWBORN;
    KT_NEED(learn_name(task, event, KT_OTHER_NAME));
    return NULL;
}

/* A thread that runs a new program takes its leader's pid. */
static kt_error *take_exec(struct kt_sched *sched, const kt_event *event)
{
    int32_t pid = role_id(event, KT_PID);
    struct kt_task *task =
        kt_event_has_role(event, KT_OTHER_PID) ? kt_sched_task(sched, role_id(event, KT_OTHER_PID)) : NULL;
    if (!task || pid <= 0 || task->is.pid == pid || task->is.state != KT_TASK_RUNNING)
        return NULL;
    struct kt_task *leader = kt_sched_task(sched, pid);
    if (leader)
        KT_TRY(kt_task_close(sched, leader, event->time));
    KT_NEED(kt_sched_move_task(sched, task, pid));
    return NULL;
}

static kt_error *take_rename(struct kt_sched *sched, const kt_event *event)
{
    int32_t pid = kt_event_has_role(event, KT_PID) ? role_id(event, KT_PID) : event->pid;
    struct kt_task *task;
    if (pid <= 0)
        return NULL;
    KT_TRY(find_task(sched, pid, event, KT_NAME, &task));
    KT_NEED(learn_name(task, event, KT_NAME));
    return NULL;
}

static kt_error *take_power(struct kt_sched *sched, const kt_event *event, int kind)
{
    int32_t number = role_id(event, KT_TARGET_CPU);
    uint32_t value = (uint32_t)kt_event_role(event, KT_VALUE);
    if (number < 0 || number >= KT_SCHED_CPU_LIMIT || (kind == KT_POWER_FREQUENCY && sched->is.dark_cpus))
        return NULL;
    struct kt_cpu *cpu = kt_sched_add_cpu(sched, number);
    KT_NEED(cpu);
    return kt_cpu_set_power(sched, cpu, kind, value == KT_IDLE_EXIT ? -1 : (int64_t)value, event->time);
}

/* Until a CPU's first switch, the task that an event happens in tells who has it. */
static kt_error *infer_occupant(struct kt_sched *sched, struct kt_cpu *cpu, int32_t pid)
{
    struct kt_task *task = pid ? kt_sched_task(sched, pid) : &cpu->idle;
    if (!task || task->is.state == KT_TASK_DEAD)
        KT_TRY(begin_task(sched, pid, &task));
    return discover(sched, cpu, task);
}

/* Several buffers may each hold a copy of one event. */
static bool is_copy(struct kt_cpu *cpu, const kt_event *event)
{
    uint16_t *owner = &cpu->is.buffer_of[event->type->fact.kind],
             buffer = (uint16_t)(event->stream->buffer + 1);
    *owner = *owner ?: buffer;
    return *owner != buffer;
}

static kt_error *take_other(struct kt_sched *sched, const kt_event *event)
{
    switch (event->type->fact.kind) {
    case KT_FACT_MIGRATE:
        return take_migration(sched, event);
    case KT_FACT_FORK:
        return take_fork(sched, event);
    case KT_FACT_EXEC:
        return take_exec(sched, event);
    case KT_FACT_RENAME:
        return take_rename(sched, event);
    default:
        return take_power(sched, event,
                          event->type->fact.kind == KT_FACT_IDLE ? KT_POWER_IDLE : KT_POWER_FREQUENCY);
    }
}

kt_error *kt_sched_feed(struct kt_sched *sched, const kt_event *event)
{
    int32_t number = event->stream->cpu;
    enum kt_fact_kind kind = event->type ? event->type->fact.kind : KT_FACT_NONE;
    if (KT_UNLIKELY((event->type && !kt_sched_needs(kind)) || number < 0 || number >= KT_SCHED_CPU_LIMIT))
        return NULL;
    struct kt_cpu *cpu = kt_sched_find_cpu(sched, number);
    KT_NEED(KT_LIKELY(cpu) || (cpu = kt_sched_add_cpu(sched, number)));
    if (KT_UNLIKELY(!event->type || event->time < sched->is.now))
        return kt_cpu_surprise(sched, cpu);
    if (KT_UNLIKELY(cpu->is.breaks || (sched->source->buffers.count > 1 && is_copy(cpu, event))))
        return NULL;
    if (KT_UNLIKELY(cpu->is.record_since == INT64_MAX))
        KT_TRY(kt_cpu_hear(sched, cpu, event->time));
    sched->is.now = cpu->is.last = event->time;
    if (kind == KT_FACT_SWITCH)
        return take_switch(sched, cpu, event);
    if (KT_UNLIKELY(!cpu->occupant) && event->pid >= 0 && kind != KT_FACT_EXEC)
        KT_TRY(infer_occupant(sched, cpu, event->pid));
    return kind == KT_FACT_WAKING || kind == KT_FACT_WAKEUP ? take_wakeup(sched, cpu, event)
                                                            : take_other(sched, event);
}
