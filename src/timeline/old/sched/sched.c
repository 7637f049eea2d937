/* What each event does to the model. */
#include "timeline/old/sched/state.h"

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

KT_HOT_INLINE uint8_t chosen_flag(const struct kt_sched_event *note)
{
    return note->chosen ? KT_TASK_CHOSEN : 0;
}

/* False if memory ran out. */
KT_HOT_INLINE bool learn_name(struct kt_task *task, const char *name, int64_t time)
{
    return KT_LIKELY(name == task->name && task->names) || kt_old_task_rename(task, name, time);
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
static bool has_come_back(const struct kt_sched *sched, const struct kt_task *task, enum kt_fact_kind kind,
                          const char *name)
{
    bool may =
        kind == KT_FACT_SWITCH ? !sched->is.has_wakeups : kind == KT_FACT_WAKING || kind == KT_FACT_WAKEUP;
    return may && !kt_old_task_is_gone(sched, task) && strcmp(name, task->name) == 0;
}

/* The task that an event of this kind names. Its pid is above 0. */
KT_HOT_INLINE kt_error *find_task(struct kt_sched *sched, enum kt_fact_kind kind,
                                  const struct kt_sched_event_task *noted, struct kt_task **task)
{
    *task = kt_map_pointer(&sched->tasks, (uint32_t)noted->pid);
    if (KT_UNLIKELY(!*task ||
                    ((*task)->is.state == KT_TASK_DEAD && !has_come_back(sched, *task, kind, noted->name))))
        return begin_task(sched, noted->pid, task);
    return NULL;
}

KT_HOT_INLINE void set_current(struct kt_cpu *cpu, struct kt_task *task)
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
    set_current(cpu, task);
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

KT_HOT_INLINE kt_error *leave(struct kt_sched *sched, struct kt_cpu *cpu, const struct kt_sched_event *note)
{
    int32_t pid = note->task.pid;
    if (KT_UNLIKELY(!cpu->occupant || cpu->occupant->is.pid != pid)) {
        struct kt_task *found = &cpu->idle;
        if (cpu->occupant)
            KT_TRY(kt_old_cpu_vacate(sched, cpu, note->time, false));
        if (pid > 0)
            KT_TRY(find_task(sched, note->kind, &note->task, &found));
        if (pid >= 0)
            KT_TRY(discover(sched, cpu, found));
        if (!cpu->occupant)
            return kt_old_cpu_end_slice(sched, cpu, note->time, KT_TASK_UNKNOWN);
    }
    struct kt_task *task = cpu->occupant;
    task->is.priority = note->task.priority;
    if (KT_UNLIKELY(cpu->is.priority == KT_NO_PRIORITY))
        cpu->is.priority = task->is.priority;
    if (!pid)
        return kt_old_cpu_end_slice(sched, cpu, note->time, KT_TASK_RUNNABLE);
    enum kt_task_state state = note->state;
    KT_NEED(learn_name(task, note->task.name, note->time));
    KT_TRY(kt_old_cpu_end_slice(sched, cpu, note->time, state));
    KT_TRY(kt_task_enter(sched, task, state, note->time, true));
    if (state == KT_TASK_RUNNABLE)
        open_delay(sched, task, KT_DELAY_PREEMPTION, note->time, KT_TASK_PLACED | chosen_flag(note));
    return NULL;
}

KT_HOT_INLINE kt_error *arrive(struct kt_sched *sched, struct kt_cpu *cpu, struct kt_task *task,
                               const struct kt_sched_event *note)
{
    struct kt_task_facts *is = &task->is;
    KT_NEED(learn_name(task, note->next.name, note->time));
    if (KT_UNLIKELY(is->state == KT_TASK_RUNNING))
        KT_TRY(kt_task_close(sched, task, note->time));
    if (KT_UNLIKELY(is->flags & KT_TASK_WOKEN_EARLY))
        confirm_early_wakeup(task);
    enum kt_doubt doubt = !is->delay                               ? KT_NO_BEGINNING
                          : cpu->is.record_since > is->delay_start ? KT_LOSS_HERE
                                                                   : kt_task_doubt(sched, task);
    is->cpu = cpu->is.number;
    is->flags |= chosen_flag(note);
    KT_TRY(kt_task_enter(sched, task, KT_TASK_RUNNING, note->time, doubt != KT_LOSS_HERE));
    return kt_task_end_delay(sched, task, note->time, doubt);
}

KT_HOT_INLINE kt_error *handle_switch(struct kt_sched *sched, struct kt_cpu *cpu,
                                      const struct kt_sched_event *note)
{
    KT_TRY(leave(sched, cpu, note));
    int32_t pid = note->next.pid;
    struct kt_task *task = &cpu->idle;
    if (KT_UNLIKELY(pid < 0))
        return NULL;
    if (pid)
        KT_TRY(find_task(sched, note->kind, &note->next, &task));
    task->is.priority = cpu->is.priority = note->next.priority;
    if (pid)
        KT_TRY(arrive(sched, cpu, task, note));
    set_current(cpu, task);
    cpu->is.chosen = note->chosen;
    return NULL;
}

/* Returns with the task runnable. A wake-up's two events both come here. */
KT_HOT_INLINE kt_error *wake_up(struct kt_sched *sched, struct kt_task *task,
                                const struct kt_sched_event *note, bool completes)
{
    struct kt_task_facts *is = &task->is;
    if (completes && (is->flags & KT_TASK_WOKEN_EARLY))
        confirm_early_wakeup(task);
    if (completes && is->delay == KT_DELAY_WAKEUP && !(is->flags & KT_TASK_WOKEN))
        return NULL;
    /* Only a sleeping task is woken, so this one has run unseen. */
    bool has_run = is->delay;
    if (KT_UNLIKELY(has_run))
        KT_TRY(kt_task_end_delay(sched, task, note->time, KT_NO_END));
    bool was_watched = !has_run && is->state_epoch == sched->is.epoch;
    is->slept_as = !was_watched ? KT_TASK_UNKNOWN : is->state == KT_TASK_DEAD ? KT_TASK_BLOCKED : is->state;
    is->slept_at = is->since;
    bool began_in_gap = completes && sched->is.has_wakings && sched->is.epoch > 1 && !note->is_first_wakeup;
    KT_TRY(kt_task_enter(sched, task, KT_TASK_RUNNABLE, note->time, !has_run));
    open_delay(sched, task, KT_DELAY_WAKEUP, note->time, began_in_gap ? KT_TASK_STRAYED : 0);
    return NULL;
}

/* It was preempted on its way to sleep, and is still queued. From now on it has two delays. */
static void rewake(struct kt_task *task, const struct kt_sched_event *note)
{
    if (!(task->is.flags & KT_TASK_REWOKEN)) {
        task->is.rewoken_at = note->time;
        task->is.rewoken_cpu = task->is.cpu;
    }
    task->is.flags |= KT_TASK_REWOKEN | chosen_flag(note);
}

KT_HOT_INLINE kt_error *handle_wakeup(struct kt_sched *sched, const struct kt_cpu *cpu,
                                      const struct kt_sched_event *note)
{
    int32_t pid = note->task.pid;
    bool completes = note->kind == KT_FACT_WAKEUP;
    struct kt_task *task;
    if (KT_UNLIKELY(pid <= 0))
        return NULL;
    sched->is.has_wakeups = true;
    sched->is.has_wakings |= !completes;
    KT_TRY(find_task(sched, note->kind, &note->task, &task));
    if (KT_UNLIKELY(note->is_first_wakeup && !(task->is.flags & KT_TASK_NEWBORN)))
        KT_TRY(begin_task(sched, pid, &task));
    if (KT_UNLIKELY(!task->names))
        KT_NEED(learn_name(task, note->task.name, note->time));
    struct kt_task_facts *is = &task->is;
    if (KT_UNLIKELY(is->state == KT_TASK_RUNNING)) {
        /* On its own CPU, nothing can come between a wake-up's beginning and its end. */
        bool is_over = completes || is->cpu == cpu->is.number;
        open_delay(sched, task, KT_DELAY_NONE, note->time,
                   is_over ? 0 : KT_TASK_WOKEN_EARLY | chosen_flag(note));
        return NULL;
    }
    if (KT_UNLIKELY(is->delay == KT_DELAY_PREEMPTION) && kt_task_doubt(sched, task) == KT_SURE) {
        rewake(task, note);
        return NULL;
    }
    KT_TRY(wake_up(sched, task, note, completes));
    is->priority = note->task.priority;
    is->flags |= chosen_flag(note) | (completes ? KT_TASK_WOKEN : 0);
    if (note->has_target_cpu) {
        is->first_cpu = is->cpu = note->target_cpu;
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

static kt_error *handle_migration(struct kt_sched *sched, const struct kt_sched_event *note)
{
    int32_t pid = note->task.pid;
    struct kt_task *task = kt_sched_task(sched, pid);
    if (pid <= 0)
        return NULL;
    if (!task)
        KT_TRY(begin_task(sched, pid, &task));
    if (!task->names)
        KT_NEED(learn_name(task, note->task.name, note->time));
    struct kt_migration migration = {task, note->time, note->source_cpu, note->target_cpu, note->chosen};
    if (task->is.state != KT_TASK_RUNNING)
        requeue(sched, task, migration.to);
    return sched->listener.migration ? sched->listener.migration(&migration, sched->listener.data) : NULL;
}

/* Two events may announce one birth. */
static kt_error *handle_fork(struct kt_sched *sched, const struct kt_sched_event *note)
{
    int32_t pid = note->task.pid;
    struct kt_task *task = kt_sched_task(sched, pid);
    if (pid <= 0)
        return NULL;
    if (!task || !(task->is.flags & KT_TASK_NEWBORN))
        KT_TRY(begin_task(sched, pid, &task));
    task->is.flags = KT_TASK_NEWBORN;
    KT_NEED(learn_name(task, note->task.name, note->time));
    return NULL;
}

/* A thread that runs a new program takes its leader's pid. */
static kt_error *handle_exec(struct kt_sched *sched, const struct kt_sched_event *note)
{
    int32_t pid = note->task.pid;
    struct kt_task *task = kt_sched_task(sched, note->old_pid);
    if (!task || pid <= 0 || task->is.pid == pid || task->is.state != KT_TASK_RUNNING)
        return NULL;
    struct kt_task *leader = kt_sched_task(sched, pid);
    if (leader)
        KT_TRY(kt_task_close(sched, leader, note->time));
    KT_NEED(kt_sched_move_task(sched, task, pid));
    return NULL;
}

static kt_error *handle_rename(struct kt_sched *sched, const struct kt_sched_event *note)
{
    struct kt_task *task;
    if (note->task.pid <= 0)
        return NULL;
    KT_TRY(find_task(sched, note->kind, &note->task, &task));
    KT_NEED(learn_name(task, note->task.name, note->time));
    return NULL;
}

static kt_error *handle_power(struct kt_sched *sched, const struct kt_sched_event *note, int kind)
{
    int32_t number = note->target_cpu;
    if (number < 0 || number >= KT_SCHED_CPU_LIMIT || (kind == KT_POWER_FREQUENCY && sched->is.dark_cpus))
        return NULL;
    struct kt_cpu *cpu = kt_sched_add_cpu(sched, number);
    KT_NEED(cpu);
    return kt_old_cpu_set_power(sched, cpu, kind, note->value == KT_IDLE_EXIT ? -1 : (int64_t)note->value,
                                note->time);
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
static bool is_copy(struct kt_cpu *cpu, const struct kt_stream *stream, enum kt_fact_kind kind)
{
    uint16_t *owner = &cpu->is.buffer_of[kind], buffer = (uint16_t)(stream->buffer + 1);
    *owner = *owner ?: buffer;
    return *owner != buffer;
}

static kt_error *handle_other(struct kt_sched *sched, const struct kt_sched_event *note)
{
    switch (note->kind) {
    case KT_FACT_MIGRATE:
        return handle_migration(sched, note);
    case KT_FACT_FORK:
        return handle_fork(sched, note);
    case KT_FACT_EXEC:
        return handle_exec(sched, note);
    case KT_FACT_RENAME:
        return handle_rename(sched, note);
    default:
        return handle_power(sched, note, note->kind == KT_FACT_IDLE ? KT_POWER_IDLE : KT_POWER_FREQUENCY);
    }
}

kt_error *kt_old_sched_handle(struct kt_sched *sched, const struct kt_stream *stream,
                              const struct kt_sched_event *note)
{
    int32_t number = stream->cpu;
    enum kt_fact_kind kind = note->kind;
    if (KT_UNLIKELY(number < 0 || number >= KT_SCHED_CPU_LIMIT))
        return NULL;
    struct kt_cpu *cpu = kt_sched_find_cpu(sched, number);
    KT_NEED(KT_LIKELY(cpu) || (cpu = kt_sched_add_cpu(sched, number)));
    if (KT_UNLIKELY(kind == KT_FACT_NONE || note->time < sched->is.now))
        return kt_old_cpu_surprise(sched, cpu);
    if (KT_UNLIKELY(cpu->is.breaks || (sched->source->buffers.count > 1 && is_copy(cpu, stream, kind))))
        return NULL;
    if (KT_UNLIKELY(cpu->is.record_since == INT64_MAX))
        KT_TRY(kt_old_cpu_hear(sched, cpu, note->time));
    sched->is.now = cpu->is.last = note->time;
    if (kind == KT_FACT_SWITCH)
        return handle_switch(sched, cpu, note);
    if (KT_UNLIKELY(!cpu->occupant) && note->own_pid >= 0 && kind != KT_FACT_EXEC)
        KT_TRY(infer_occupant(sched, cpu, note->own_pid));
    return kind == KT_FACT_WAKING || kind == KT_FACT_WAKEUP ? handle_wakeup(sched, cpu, note)
                                                            : handle_other(sched, note);
}

kt_error *kt_sched_feed(struct kt_sched *sched, const kt_event *event)
{
    struct kt_sched_event note = {.kind = KT_FACT_NONE}; /* stands for a gap */
    if (event->type && !kt_sched_needs(event->type->fact.kind))
        return NULL;
    KT_NEED(!event->type || kt_sched_event(event, &sched->names, &note));
    return kt_old_sched_handle(sched, event->stream, &note);
}
