/*
 * Picks out the events of a window that decide the model's state at its end. They are:
 *
 *  - for a task, its first, which may make it known, and all from its last switch-in on;
 *  - all of a task that is born, renamed or dies, since its identity depends on their order;
 *  - for a CPU, its last switch, its last from idle, and any that does not follow from the one before;
 *  - a task's system calls from the last exit that another entry follows;
 *  - all function calls but those that return with nothing else in between, which are only summed.
 *
 * Showing the model more than that does no harm. Between the events that it is shown, it holds a wrong state
 * for some tasks, but each of those has a switch-in to come.
 */
#include "timeline/pass/window.h"
#include "timeline/spans/handlers.h"

/* Events are counted from 1 here, so that a zeroed struct has none. */
struct kt_tracked_task {
    uint32_t last_in, previous_in; /* its last two switch-ins */
    uint32_t cpu, first_cpu;       /* where it runs, and ran at the window's start: an index plus one, or 0 */
    const char *name;
    bool is_named, is_placed, is_irregular; /* placed: those two CPUs are known */

    uint32_t syscalls_from, last_exit;
    uint32_t last_call; /* heads the list of its events of calls that must be shown */
    int64_t next_depth; /* that an entry would have */
    uint32_t call_cpu;
};

struct kt_tracked_cpu {
    uint64_t kinds;
    uint32_t occupant; /* a slot plus one, as is the next */
    uint32_t first_occupant, caller;
    uint32_t last_switch, last_from_idle;
    uint32_t last_idle, idle_changes[2];
    uint32_t first_irq, last_irq, last_outside_irq;
};

struct kt_tracked_event {
    uint32_t link; /* of a call, the one before in its task's list; of an interrupt, its CPU's next */
    bool is_shown, is_plain_entry, is_sum, leaves_no_irq;
    int64_t sum;
};

#define DEPTH_LIMIT 1024
#define NO_DEPTH (-1)
#define SCHED_KINDS (KT_SCHED_FACTS & ~KT_FACT_BIT(KT_FACT_FREQUENCY))

static void show(struct kt_shortcut *shortcut, uint32_t number)
{
    shortcut->events.items[number].is_shown = true;
}

KT_HOT_INLINE void track_name(struct kt_shortcut *shortcut, struct kt_tracked_task *task, const char *name,
                              uint32_t number)
{
    if (KT_LIKELY(task->name == name))
        return;
    task->is_irregular |= !!task->name;
    task->is_named = true;
    task->name = name;
    show(shortcut, number);
}

/* These return false for what rules the shortcut out. */
KT_HOT_INLINE bool track_switch(struct kt_shortcut *shortcut, struct kt_merged_event *merged,
                                uint32_t cpu_number, uint32_t number)
{
    const struct kt_timeline_event *event = merged->event;
    struct kt_tracked_cpu *cpu = &shortcut->cpus.items[cpu_number - 1];
    struct kt_tracked_task *tasks = shortcut->tasks.items, *leaver = &tasks[merged->task],
                           *arriver = &tasks[merged->other];
    if (KT_UNLIKELY(!cpu->occupant)) {
        if (leaver->is_placed)
            return false;
        cpu->first_occupant = merged->task + 1;
        leaver->first_cpu = cpu_number;
    } else if (KT_UNLIKELY(cpu->occupant != merged->task + 1)) {
        if (leaver->cpu)
            return false;
        tasks[cpu->occupant - 1].cpu = 0;
        merged->flags |= KT_FOLLOWS_EXACTLY;
        show(shortcut, cpu->last_switch);
        show(shortcut, number);
    }
    leaver->cpu = 0;
    if (KT_UNLIKELY(arriver->cpu || (event->pid | event->other_pid) < 0))
        return false;
    leaver->is_placed = arriver->is_placed = true;
    leaver->is_irregular |= event->detail == KT_TASK_DEAD;
    track_name(shortcut, leaver, event->name, number);
    track_name(shortcut, arriver, event->other_name, number);
    arriver->cpu = cpu_number;
    arriver->previous_in = arriver->last_in;
    arriver->last_in = cpu->last_switch = number;
    cpu->last_from_idle = event->pid ? cpu->last_from_idle : number;
    cpu->occupant = merged->other + 1;
    return true;
}

static void track_idle(struct kt_shortcut *shortcut, const struct kt_timeline_window *window,
                       const struct kt_stream_owner *owner, uint32_t number)
{
    const struct kt_timeline_event *event = window->events.items[number - 1].event;
    uint32_t index = kt_cpu_index(owner->machine, event->target_cpu);
    struct kt_tracked_cpu *cpu = index == KT_NO_CPU_INDEX ? NULL : &shortcut->cpus.items[index];
    if (!cpu)
        return;
    if (!cpu->last_idle || window->events.items[cpu->last_idle - 1].event->value != event->value) {
        cpu->idle_changes[0] = cpu->last_idle;
        cpu->idle_changes[1] = number;
    }
    cpu->last_idle = number;
}

KT_HOT_INLINE bool track_sched(struct kt_shortcut *shortcut, struct kt_timeline_window *window,
                               const struct kt_stream_owner *owner, uint32_t number)
{
    struct kt_merged_event *merged = &window->events.items[number - 1];
    const struct kt_timeline_event *event = merged->event;
    struct kt_tracked_task *task = &shortcut->tasks.items[merged->other];
    struct kt_tracked_cpu *cpu = &shortcut->cpus.items[owner->cpu_index];
    bool is_wakeup = KT_WAKEUP_FACTS >> event->kind & 1;
    if (KT_UNLIKELY(merged->flags || owner->cpu < 0))
        return false;
    /* A machine remembers that it has had each kind. */
    if (KT_UNLIKELY(!(cpu->kinds >> event->kind & 1))) {
        cpu->kinds |= is_wakeup && event->other_pid <= 0 ? 1 : KT_FACT_BIT(event->kind);
        show(shortcut, number);
    }
    if (event->kind == KT_FACT_SWITCH)
        return track_switch(shortcut, merged, owner->cpu_index + 1, number);
    if (event->kind == KT_FACT_IDLE) {
        track_idle(shortcut, window, owner, number);
        return true;
    }
    if (KT_UNLIKELY(!task->is_named)) {
        task->is_named = event->kind != KT_FACT_MIGRATE;
        show(shortcut, number);
    }
    if (KT_LIKELY(is_wakeup ? !(event->detail & KT_IS_FIRST_WAKEUP) : event->kind == KT_FACT_MIGRATE))
        return true;
    task->is_irregular = true;
    show(shortcut, number);
    if (event->kind == KT_FACT_EXEC || event->kind == KT_FACT_RENAME)
        return event->kind == KT_FACT_RENAME || merged->task == merged->other;
    task->is_placed = true;
    return !task->cpu;
}

KT_HOT_INLINE void track_syscall(struct kt_tracked_task *task, bool is_exit, uint32_t number)
{
    task->syscalls_from = is_exit ? task->syscalls_from : task->last_exit;
    task->last_exit = is_exit ? number : task->last_exit;
}

KT_HOT_INLINE void push_call(struct kt_shortcut *shortcut, struct kt_tracked_task *task, uint32_t number)
{
    shortcut->events.items[number].link = task->last_call;
    task->last_call = number;
}

/* If the exit ends a call that holds nothing but other such calls, a sum takes the place of them all. */
KT_HOT_INLINE bool sum_call(struct kt_shortcut *shortcut, const struct kt_timeline_window *window,
                            struct kt_tracked_task *task, uint32_t number)
{
    struct kt_tracked_event *events = shortcut->events.items;
    uint32_t opener = events[task->last_call].is_sum ? events[task->last_call].link : task->last_call;
    if (!events[opener].is_plain_entry)
        return false;
    const struct kt_timeline_event *entry = window->events.items[opener - 1].event,
                                   *exit = window->events.items[number - 1].event;
    int64_t total = exit->detail & KT_HAS_TOTAL ? exit->result : kt_wrapping_sub(exit->time, entry->time);
    if (total < 0 || entry->number != exit->number || ((entry->detail ^ exit->detail) & KT_HAS_DEPTH) ||
        (exit->what && exit->what != entry->what))
        return false;
    const struct kt_tracked_event *before = &events[events[opener].link];
    events[number] = (struct kt_tracked_event){before->is_sum ? before->link : events[opener].link,
                                               .is_sum = true, .sum = kt_wrapping_add(before->sum, total)};
    task->last_call = number;
    return true;
}

KT_HOT_INLINE void track_call(struct kt_shortcut *shortcut, const struct kt_timeline_window *window,
                              uint32_t cpu_index, uint32_t number)
{
    const struct kt_merged_event *merged = &window->events.items[number - 1];
    const struct kt_timeline_event *event = merged->event;
    const struct kt_function *function = event->what;
    struct kt_tracked_task *task = &shortcut->tasks.items[merged->task];
    struct kt_tracked_cpu *cpu = &shortcut->cpus.items[cpu_index];
    bool has_stayed = cpu->caller == merged->task + 1 && task->call_cpu == cpu_index + 1;
    bool is_entry = event->kind == KT_FACT_ENTRY || event->kind == KT_FACT_USER_ENTRY;
    int64_t depth = event->detail & KT_HAS_DEPTH ? event->number : NO_DEPTH;
    cpu->caller = merged->task + 1;
    task->call_cpu = cpu_index + 1;
    if (is_entry)
        shortcut->events.items[number].is_plain_entry = has_stayed && depth == task->next_depth &&
                                                        depth < DEPTH_LIMIT && !function->is_interrupt &&
                                                        !function->resumes_task;
    task->next_depth = depth == NO_DEPTH ? NO_DEPTH : depth + is_entry;
    if (is_entry || !has_stayed || !sum_call(shortcut, window, task, number))
        push_call(shortcut, task, number);
}

/* A switch or an interrupt is part of the calls that it comes inside, so those cannot be summed. */
static void break_calls(struct kt_shortcut *shortcut, struct kt_tracked_task *task)
{
    for (; task->last_call; task->last_call = shortcut->events.items[task->last_call].link)
        show(shortcut, task->last_call);
    task->call_cpu = 0;
}

/*
 * Interrupts nest, so only following them shows where none is open. That is done here as if none was at the
 * window's start. Once the true state agrees with that at one event, it does from then on.
 */
KT_HOT_INLINE kt_error *track_interrupt(struct kt_timeline_window *window, uint32_t cpu_index,
                                        uint32_t number)
{
    struct kt_shortcut *shortcut = &window->shortcut;
    struct kt_tracked_cpu *cpu = &shortcut->cpus.items[cpu_index];
    KT_TRY(kt_handle_interrupt(&window->model, &window->events.items[number - 1]));
    *(cpu->last_irq ? &shortcut->events.items[cpu->last_irq].link : &cpu->first_irq) = number;
    cpu->last_irq = number;
    shortcut->events.items[number].leaves_no_irq = !window->model.interrupts[cpu_index].depth;
    cpu->last_outside_irq = window->model.interrupts[cpu_index].depth ? cpu->last_outside_irq : number;
    return NULL;
}

static kt_error *track_events(struct kt_timeline_window *window, const struct kt_timeline_setup *setup)
{
    struct kt_shortcut *shortcut = &window->shortcut;
    const uint64_t sched = setup->follows_sched ? SCHED_KINDS : 0,
                   cuts_calls = setup->follows_calls ? KT_FACT_BIT(KT_FACT_SWITCH) |
                                                           KT_FACTS_FROM(KT_FACT_IRQ_ENTRY, KT_FACT_IRQ_EXIT)
                                                     : 0,
                   interrupts = setup->follows_interrupts ? KT_INTERRUPT_FACTS | KT_FACT_BIT(KT_FACT_SWITCH) |
                                                                KT_FACT_BIT(KT_FACT_NONE)
                                                          : 0;
    for (uint32_t number = 1; number <= window->events.count; number++) {
        const struct kt_merged_event *merged = &window->events.items[number - 1];
        const struct kt_stream_owner *owner = &setup->streams[merged->event->stream];
        uint64_t kind = KT_FACT_BIT(merged->event->kind);
        if ((kind & sched) && KT_UNLIKELY(!track_sched(shortcut, window, owner, number)))
            return NULL;
        KT_TRY(kind & interrupts ? track_interrupt(window, owner->cpu_index, number) : NULL);
        if (kind & KT_SYSCALL_FACTS) {
            track_syscall(&shortcut->tasks.items[merged->task], kind == KT_FACT_BIT(KT_FACT_SYSCALL_EXIT),
                          number);
        } else if (kind & KT_CALL_FACTS) {
            track_call(shortcut, window, owner->cpu_index, number);
        } else if (KT_UNLIKELY(kind & cuts_calls)) {
            break_calls(shortcut, &shortcut->tasks.items[merged->task]);
            break_calls(shortcut, &shortcut->tasks.items[merged->other]);
            shortcut->cpus.items[owner->cpu_index].caller = 0;
            show(shortcut, number);
        } else if (KT_UNLIKELY(kind & (KT_ORDERED_KINDS | KT_FACT_BIT(KT_EVENT_PROCESS)))) {
            show(shortcut, number);
        }
    }
    shortcut->is_possible = true;
    return NULL;
}

static void list_shown(struct kt_timeline_window *window, const struct kt_timeline_setup *setup)
{
    struct kt_shortcut *shortcut = &window->shortcut;
    struct kt_tracked_task *tasks = shortcut->tasks.items;
    const uint64_t naming = setup->follows_sched ? KT_NAMING_FACTS : 0,
                   leaving = naming & KT_FACT_BIT(KT_FACT_SWITCH);
    for (const struct kt_tracked_cpu *cpu = shortcut->cpus.items;
         cpu < shortcut->cpus.items + shortcut->cpus.count; cpu++) {
        const uint32_t last[] = {cpu->last_switch, cpu->last_from_idle, cpu->idle_changes[0],
                                 cpu->idle_changes[1],
                                 cpu->occupant ? tasks[cpu->occupant - 1].previous_in : 0};
        for (size_t i = 0; i < KT_COUNT(last); i++)
            show(shortcut, last[i]);
    }
    for (size_t i = 0; i < window->keys.count; i++) {
        break_calls(shortcut, &tasks[i]);
        tasks[i].last_in = kt_key_is_idle(window->keys.items[i]) ? UINT32_MAX
                           : tasks[i].is_irregular               ? 0
                                                                 : tasks[i].last_in;
    }
    uint32_t *shown = shortcut->shown.items;
    for (uint32_t number = 1; number <= window->events.count; number++) {
        const struct kt_merged_event *merged = &window->events.items[number - 1];
        unsigned kind = merged->event->kind;
        *shown = number;
        shown += shortcut->events.items[number].is_shown |
                 (naming >> kind & (number >= tasks[merged->other].last_in)) |
                 (leaving >> kind & (number >= tasks[merged->task].last_in)) |
                 (KT_SYSCALL_FACTS >> kind & (number >= tasks[merged->task].syscalls_from));
    }
    shortcut->shown.count = (size_t)(shown - shortcut->shown.items);
}

#define CLEAR(vector, wanted)            \
    (KT_RESERVE(vector, (wanted) + 1) && \
     memset((vector)->items, 0, (((vector)->count = (wanted)) + 1) * KT_ITEM_SIZE(vector)))

kt_error *kt_shortcut_find(struct kt_timeline_window *window, const struct kt_timeline_setup *setup)
{
    static const struct kt_listener nobody;
    struct kt_shortcut *shortcut = &window->shortcut;
    size_t cpus = setup->subject->machines.cpus.count;
    KT_NEED(CLEAR(&shortcut->tasks, window->keys.count) && CLEAR(&shortcut->cpus, cpus) &&
            CLEAR(&shortcut->events, window->events.count) &&
            KT_RESERVE(&shortcut->shown, window->events.count + 1));
    window->model.listener = &nobody;
    for (size_t i = 0; setup->follows_interrupts && i < cpus; i++)
        window->model.interrupts[i].depth = 0;
    KT_TRY(track_events(window, setup));
    if (shortcut->is_possible)
        list_shown(window, setup);
    return NULL;
}

static bool fits_coverage(const struct kt_timeline_window *window, const struct kt_model *model)
{
    const struct kt_timeline_setup *setup = model->setup;
    int64_t first = window->events.items[0].event->time, last = window->window.in.last_key;
    last = last == INT64_MAX ? window->events.items[window->events.count - 1].event->time : last;
    for (const struct kt_machine *machine = setup->subject->machines.items;
         machine < setup->subject->machines.items + setup->subject->machines.count; machine++) {
        const struct kt_machine_coverage *covered = kt_covered(model, machine);
        if ((setup->follows_sched && covered->filters_tasks) ||
            (setup->follows_syscalls && covered->lacks_cpus) ||
            (setup->follows_calls &&
             kt_has_gap(kt_gaps_of_machine(setup->coverage, KT_CLASS_CALL, machine), first, last)))
            return false;
    }
    /* A task is listed under the name that it has at the end of the chosen time. */
    return !setup->follows_sched ||
           (last < model->next_gap_at && (last < setup->subject->to || first >= setup->subject->to));
}

bool kt_shortcut_fits(const struct kt_timeline_window *window, const struct kt_model *model)
{
    const struct kt_shortcut *shortcut = &window->shortcut;
    for (size_t i = 0; i < shortcut->cpus.count; i++) {
        const struct kt_tracked_cpu *tracked = &shortcut->cpus.items[i];
        const struct kt_cpu *cpu = &model->cpus[i];
        if (tracked->kinds &&
            (!cpu->occupant || !cpu->has_begun || cpu->resumes_at != KT_NEVER ||
             (tracked->first_occupant && cpu->occupant != model->slots[tracked->first_occupant - 1])))
            return false;
    }
    for (size_t i = 0; i < shortcut->tasks.count; i++)
        if (shortcut->tasks.items[i].is_placed && !shortcut->tasks.items[i].first_cpu &&
            model->slots[i]->state == KT_TASK_RUNNING)
            return false;
    for (size_t i = 0; i < model->setup->subject->machines.count; i++)
        if (model->setup->coverage->machines[i].heard_until < window->window.in.last_key)
            return false;
    return fits_coverage(window, model);
}

static kt_error *take_interrupts(const struct kt_timeline_window *window, struct kt_model *model,
                                 size_t cpu_index)
{
    const struct kt_tracked_cpu *cpu = &window->shortcut.cpus.items[cpu_index];
    struct kt_interrupt_stack *stack = &model->interrupts[cpu_index];
    for (uint32_t number = cpu->first_irq; number; number = window->shortcut.events.items[number].link) {
        KT_TRY(kt_handle_interrupt(model, &window->events.items[number - 1]));
        if (!stack->depth && window->shortcut.events.items[number].leaves_no_irq) {
            number = cpu->last_outside_irq;
            stack->seen_at = window->events.items[number - 1].event->time;
        }
    }
    return NULL;
}

kt_error *kt_shortcut_take(const struct kt_timeline_window *window, struct kt_model *model)
{
    const struct kt_shortcut *shortcut = &window->shortcut;
    kt_error *error = NULL;
    model->skips = true;
    for (size_t i = 0; !error && i < shortcut->shown.count; i++) {
        uint32_t number = shortcut->shown.items[i];
        if (shortcut->events.items[number].is_sum)
            kt_skip_calls(model, &window->events.items[number - 1], shortcut->events.items[number].sum);
        else
            error = kt_model_handle_globally(model, &window->events.items[number - 1], 1);
    }
    model->skips = false;
    for (size_t i = 0; !error && i < shortcut->cpus.count; i++)
        error = take_interrupts(window, model, i);
    return error;
}

void kt_shortcut_free(struct kt_shortcut *shortcut)
{
    free(shortcut->shown.items);
    free(shortcut->tasks.items);
    free(shortcut->cpus.items);
    free(shortcut->events.items);
}
