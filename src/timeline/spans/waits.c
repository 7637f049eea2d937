/*
 * Why a task slept, and what woke it. The evidence is weighed from the most direct to the least: the events
 * that the task was in the middle of, its stack, its system call, and last what its waker was doing.
 */
#include "timeline/sched/sched.h"
#include "timeline/spans/handlers.h"

/* A wake-up this soon after a block request's completion, in the same context, is that request's. */
#define IO_WAKES_WITHIN (20 * KT_NS_PER_MS)
/* The frames between a lock's slow path and the function that takes it. */
#define LOCK_FRAMES 5

static const char timer_interrupts[] = "local_timer arch_timer timer TIMER HRTIMER twd riscv-timer";
/* The functions of the timers that programs ask for. */
static const char sleep_timers[] =
    "hrtimer_wakeup timerfd_tmrproc posix_timer_fn it_real_fn process_timeout timerlat_irq";

const char *kt_wait_reason_name(enum kt_wait_reason reason)
{
    static const char *const names[KT_WAIT_REASON_COUNT] = {
        "unknown", "task",       "sleep",   "poll",       "pipe",    "socket",    "binder",
        "child",   "no_work",    "futex",   "pi_futex",   "network", "interrupt", "io",
        "journal", "page_fault", "reclaim", "compaction", "lock",    "mmap_lock", "inode_lock"};
    return names[reason];
}

/*
 * The innermost frame that tells anything says how the task sleeps. Frames further out may say what for:
 * block I/O under a page fault is the fault's, and a lock is named by the function that takes it.
 */
static enum kt_wait_reason reason_of_frames(const struct kt_function *const *frames, uint32_t count,
                                            const struct kt_function **function)
{
    enum kt_wait_reason reason = KT_WAIT_UNKNOWN;
    for (uint32_t i = 0, inner = 0; i < count; i++) {
        enum kt_wait_reason outer = frames[i]->wait_reason;
        bool names_lock = outer == KT_WAIT_MMAP_LOCK || outer == KT_WAIT_INODE_LOCK;
        bool decides =
            !reason ? outer && !names_lock && (outer != KT_WAIT_IDLE || frames[i] == *function)
            : reason == KT_WAIT_LOCK
                ? (names_lock && i - inner <= LOCK_FRAMES) || outer == KT_WAIT_PI_FUTEX
                : (outer == KT_WAIT_RECLAIM || outer == KT_WAIT_COMPACTION) ||
                      (reason == KT_WAIT_IO && (outer == KT_WAIT_PAGE_FAULT || outer == KT_WAIT_JOURNAL));
        inner = outer == KT_WAIT_LOCK && reason <= KT_WAIT_LOCK ? i : inner;
        reason = decides && reason != KT_WAIT_MMAP_LOCK && reason != KT_WAIT_INODE_LOCK ? outer : reason;
    }
    return reason;
}

/* The first frame that is not the scheduler's or the tracer's own. */
static const struct kt_function *sleeping_function(const struct kt_stack *stack)
{
    uint32_t first = 0;
    for (uint32_t i = 0; i < stack->kernel_count && i < first + LOCK_FRAMES; i++) {
        struct kt_span name = kt_span_of(stack->frames[i]->name);
        if (kt_span_starts(name, "__schedule") || kt_span_starts(name, "schedule") ||
            kt_span_starts(name, "rt_mutex_schedule") || kt_span_starts(name, "io_schedule"))
            first = i + 1;
    }
    return first < stack->kernel_count ? stack->frames[first] : NULL;
}

static enum kt_wait_reason reason_of_syscall(const char *name, bool is_blocked)
{
    static const char *const calls[KT_WAIT_REASON_COUNT] = {
        [KT_WAIT_SLEEP] = "nanosleep clock_nanosleep clock_nanosleep_time64",
        [KT_WAIT_POLL] = "poll ppoll select pselect6 _newselect epoll_wait epoll_pwait epoll_pwait2",
        [KT_WAIT_SOCKET] =
            "recv recvfrom recvmsg recvmmsg send sendto sendmsg sendmmsg accept accept4 connect",
        [KT_WAIT_CHILD] = "wait4 waitid waitpid vfork",
        [KT_WAIT_FUTEX] = "futex futex_time64 futex_wait futex_waitv",
        [KT_WAIT_IO] = "fsync fdatasync sync syncfs msync sync_file_range",
    };
    for (enum kt_wait_reason reason = 0; name && reason < KT_WAIT_REASON_COUNT; reason++)
        if (calls[reason] && kt_span_is_among(kt_span_of(name), calls[reason]) &&
            is_blocked == (reason == KT_WAIT_IO))
            return reason;
    return KT_WAIT_UNKNOWN;
}

static bool is_softirq(const struct kt_waker *waker, const char *name)
{
    return waker->context == 's' && waker->interrupt && strcmp(waker->interrupt, name) == 0;
}

static enum kt_wait_reason reason_of_waker(const struct kt_wait *wait, bool has_io)
{
    const struct kt_waker *waker = &wait->waker;
    bool is_blocked = wait->state == KT_TASK_BLOCKED;
    if (!wait->has_waker)
        return KT_WAIT_UNKNOWN;
    if (waker->completed_io)
        return KT_WAIT_IO;
    /* The kernel also blocks a task on a timer to hold it back, so only the stack can call that a sleep. */
    if (waker->is_timer)
        return !is_blocked && (waker->is_own_timer || !waker->timer ||
                               kt_span_is_among(kt_span_of(waker->timer->name), sleep_timers))
                   ? KT_WAIT_SLEEP
                   : KT_WAIT_INTERRUPT;
    if ((is_blocked && is_softirq(waker, "BLOCK")) || (is_blocked && has_io && waker->context == 'h'))
        return KT_WAIT_IO;
    if (is_blocked && !waker->context && waker->task.name &&
        kt_span_starts(kt_span_of(waker->task.name), "jbd2/"))
        return KT_WAIT_JOURNAL;
    /* A packet over the loopback is received in its sender's own softirq, and that is a wait for the sender.
     */
    if (is_softirq(waker, "NET_RX"))
        return waker->raised_by > 0                        ? KT_WAIT_SOCKET
               : waker->raised_by == 0 || !waker->task.pid ? KT_WAIT_NETWORK
                                                           : KT_WAIT_INTERRUPT;
    if (waker->context == 'h' || waker->context == 's')
        return KT_WAIT_INTERRUPT;
    return waker->task.pid > 0 && !waker->context ? KT_WAIT_TASK
           : waker->task.pid                      ? KT_WAIT_UNKNOWN
                                                  : KT_WAIT_INTERRUPT;
}

/* `wait->reason` is what the events around the switch told. */
static enum kt_wait_reason weigh(struct kt_wait *wait, bool has_io)
{
    enum kt_wait_reason by_events = wait->reason, by_waker = reason_of_waker(wait, has_io);
    wait->function = sleeping_function(&wait->stack) ?: wait->function;
    enum kt_wait_reason by_stack =
        wait->stack.kernel_count
            ? reason_of_frames(wait->stack.frames, wait->stack.kernel_count, &wait->function)
            : reason_of_frames(&wait->function, !!wait->function, &wait->function);
    enum kt_wait_reason reason = by_stack ?: reason_of_syscall(wait->syscall, wait->state == KT_TASK_BLOCKED);
    if (by_events == KT_WAIT_LOCK && (reason == KT_WAIT_FUTEX || reason == KT_WAIT_PI_FUTEX) &&
        (wait->lock_flags & KT_LOCK_REAL_TIME))
        return KT_WAIT_PI_FUTEX;
    if (by_events == KT_WAIT_PAGE_FAULT)
        return reason >= KT_WAIT_RECLAIM ? reason : by_events;
    if (by_events)
        return by_events == KT_WAIT_LOCK && by_stack > KT_WAIT_LOCK ? by_stack : by_events;
    /* A wait with a time limit that ran out waited for nobody. One on a socket may be for the network. */
    if ((by_waker == KT_WAIT_SLEEP && reason <= KT_WAIT_PI_FUTEX && reason != KT_WAIT_IDLE) ||
        (by_waker == KT_WAIT_NETWORK && reason <= KT_WAIT_SOCKET) ||
        (by_waker == KT_WAIT_JOURNAL && reason == KT_WAIT_IO && !by_stack))
        return by_waker;
    return reason ?: by_waker;
}

static enum kt_wait_reason reason_of_events(const struct kt_task *task, struct kt_wait *wait)
{
    const struct kt_task_context *context = task->context;
    static const struct {
        enum kt_activity_kind kind;
        enum kt_wait_reason reason;
    } told[] = {{KT_ACTIVITY_MMAP_LOCK, KT_WAIT_MMAP_LOCK},
                {KT_ACTIVITY_COMPACTION, KT_WAIT_COMPACTION},
                {KT_ACTIVITY_RECLAIM, KT_WAIT_RECLAIM}};
    wait->lock = context->lock.lock;
    wait->lock_flags = context->lock.flags;
    for (size_t i = 0; i < KT_COUNT(told); i++) {
        if (context->activities[told[i].kind].start != KT_NEVER) {
            wait->began_at = context->activities[told[i].kind].start;
            return told[i].reason;
        }
    }
    if (context->lock.lock)
        return KT_WAIT_LOCK;
    return KT_WAIT_UNKNOWN;
}

kt_error *kt_begin_wait(struct kt_model *model, const struct kt_merged_event *merged, struct kt_task *task)
{
    struct kt_task_context *context = kt_context_of(task);
    const struct kt_open_syscall *call = &task->syscall;
    bool is_in_call = call->entries && !call->exits;
    KT_NEED(context);
    if (!(context->is_waiting = task->state == KT_TASK_SLEEPING || task->state == KT_TASK_BLOCKED))
        return NULL;
    struct kt_wait *wait = &context->wait;
    context->at_wait = context->totals;
    *wait = (struct kt_wait){.span = {task->since, task->since, task->machine, task->ref, task->cpu, KT_TIMED,
                                      kt_chosen_flag(merged)},
                             .state = task->state,
                             .priority = task->priority,
                             .began_at = is_in_call ? call->start : task->since};
    wait->syscall = !is_in_call ? NULL : call->label ?: kt_model_syscall_name(model, task->machine, call->number);
    wait->reason = reason_of_events(task, wait);
    /* No event ends a fault, so only a record of system calls shows that the task is not in one of those
     * instead. */
    int64_t fault = context->activities[KT_ACTIVITY_PAGE_FAULT].start;
    if (fault != KT_NEVER && !is_in_call && model->machines[task->machine->index].has_syscalls &&
        task->state == KT_TASK_BLOCKED) {
        wait->began_at = wait->reason ? wait->began_at : fault;
        wait->reason = wait->reason ?: KT_WAIT_PAGE_FAULT;
    }
    return NULL;
}

/*
 * The kernel wakes a handler's thread once the handler has returned, and a softirq's thread on its way out of
 * an interrupt, after the event that ends it. The idle task wakes nothing by itself.
 */
static bool is_woken_on_exit(const struct kt_open_interrupt *left, const struct kt_timeline_event *event)
{
    struct kt_span rest = kt_span_of(event->other_name), kind = kt_span_cut(&rest, '/');
    uint64_t number;
    if (left->name && kt_span_is(kind, "irq"))
        return left->kind == KT_IRQ_HARD && kt_span_parse_digits(&rest, 10, &number) &&
               number == (uint64_t)left->number;
    return left->name && event->context != 's' &&
           (!event->pid || kt_span_is_among(kind, "ksoftirqd ktimers"));
}

kt_error *kt_find_waker(struct kt_model *model, const struct kt_merged_event *merged, struct kt_task *task,
                        bool has_run)
{
    const struct kt_timeline_event *event = merged->event;
    const struct kt_stream_owner *owner = kt_owner_of(model, merged);
    const struct kt_cpu_context *cpu = &model->contexts[owner->cpu_index];
    const struct kt_interrupt_stack *stack = &model->interrupts[owner->cpu_index];
    const struct kt_open_interrupt *irq =
        stack->depth && !stack->open[stack->depth - 1].is_preempted ? &stack->open[stack->depth - 1] : NULL;
    const struct kt_task *own = model->slots[merged->task];
    struct kt_task_context *context = kt_context_of(task);
    KT_NEED(context);
    if ((!irq || irq->kind == KT_IRQ_SOFT) && (!irq || event->context == 'h') &&
        is_woken_on_exit(&cpu->just_left, event))
        irq = &cpu->just_left;
    /* With no switch before it, all that is known of the wait is its end. */
    if (!context->is_waiting || has_run)
        context->wait = (struct kt_wait){.span = {event->time, event->time, task->machine, task->ref, -1,
                                                  KT_WITHOUT_START, kt_chosen_flag(merged)},
                                         .priority = event->number,
                                         .began_at = event->time};
    struct kt_wait *wait = &context->wait;
    struct kt_waker *waker = &wait->waker;
    context->is_waiting = true;
    wait->span.end = event->time;
    /* sched_wakeup may come from the woken task's CPU, in an interrupt that only passes the wake-up on. */
    wait->has_waker = event->pid >= 0 && !(task->flags & KT_TASK_WAKING_LOST) &&
                      (event->kind == KT_FACT_WAKING || !irq || irq->kind != KT_IRQ_IPI);
    *waker = (struct kt_waker){.task = own->ref,
                               .cpu = owner->cpu,
                               .context = event->context,
                               .number = -1,
                               .raised_by = -1,
                               .since = event->time,
                               .timer_set_at = KT_NEVER};
    if (irq && (waker->context != 'h' || irq->kind != KT_IRQ_SOFT)) {
        waker->context = irq->kind == KT_IRQ_SOFT ? 's' : 'h';
        waker->interrupt = irq->name;
        waker->number = irq->kind == KT_IRQ_HARD ? irq->number : -1;
        waker->raised_by = irq->raised_by;
        waker->since = KT_MIN(irq->start, stack->depth ? stack->open[0].start : irq->start);
    } else if (waker->context == '?' && stack->seen_at != KT_NEVER) {
        waker->context = 0;
    }
    /* An interrupt may come upon a timer's function, and is then the waker itself. */
    if ((waker->is_timer = cpu->timer.start != KT_NEVER && (!irq || irq->start <= cpu->timer.start))) {
        waker->timer = cpu->timer.function;
        waker->since = KT_MIN(waker->since, cpu->timer.start);
        if (cpu->timer_late != KT_NEVER &&
            !kt_has_gap(kt_gaps_of_machine(model->setup->coverage, KT_CLASS_ANY, task->machine),
                        cpu->timer.caused_at, event->time)) {
            waker->timer_set_at = cpu->timer.caused_at;
            waker->timer_late = cpu->timer_late;
        }
        waker->is_own_timer = cpu->timer.by.pid == task->ref.pid;
    }
    waker->is_timer |= waker->interrupt && kt_span_is_among(kt_span_of(waker->interrupt), timer_interrupts);
    if (!irq && own->context && own->context->activities[KT_ACTIVITY_WORK].start != KT_NEVER)
        waker->work = own->context->activities[KT_ACTIVITY_WORK].function;
    waker->completed_io = wait->state == KT_TASK_BLOCKED && cpu->io_at != KT_NEVER &&
                          cpu->io_pid == event->pid &&
                          (irq ? cpu->io_at >= irq->start
                               : cpu->io_at >= own->since && event->time - cpu->io_at < IO_WAKES_WITHIN);
    waker->device = cpu->io_device;
    if (context->lock.lock && context->lock.holder.pid < 0 && !waker->context)
        context->lock.holder = own->ref;
    return NULL;
}

/* The sleep ends one activation, and begins the next. */
static kt_error *activate(struct kt_model *model, struct kt_task *task)
{
    struct kt_task_context *context = task->context;
    const struct kt_wait *wait = &context->wait;
    struct kt_activation told = {wait->span, {true, {0}}};
    told.span.start = context->activated_at;
    told.span.end = wait->span.start;
    told.span.outcome = KT_TIMED;
    for (size_t state = 0; state < KT_TASK_DEAD; state++)
        told.split.in_state[state] =
            kt_wrapping_sub(context->at_wait.in[state], context->at_activation.in[state]);
    context->activated_at = task->state == KT_TASK_RUNNABLE ? wait->span.end : KT_NEVER;
    context->at_activation = context->totals;
    if (told.span.start == KT_NEVER || wait->span.outcome == KT_WITHOUT_START || !model->listener->activation)
        return NULL;
    kt_judge(model, KT_CLASS_SCHED, task, &told.span);
    told.split.is_known = told.span.outcome == KT_TIMED;
    return model->listener->activation(&told, &model->to);
}

kt_error *kt_handle_wakeup_context(struct kt_model *model, const struct kt_merged_event *merged)
{
    struct kt_task_context *context = model->slots[merged->other]->context;
    /* The holder of a sleeping lock wakes the next in line, also if that is still spinning. */
    if (merged->event->kind == KT_FACT_WAKING && context && context->lock.lock &&
        context->lock.holder.pid < 0 && !merged->event->context && merged->event->pid > 0 &&
        merged->task != merged->other)
        context->lock.holder = model->slots[merged->task]->ref;
    if (merged->event->kind == KT_FACT_WAKING)
        return NULL;
    struct kt_activity told = {kt_span_at(model, merged), KT_ACTIVITY_WAKEUP, .caused_at = KT_NEVER};
    told.by = told.span.task;
    told.span.task = model->slots[merged->other]->ref;
    return model->listener->activity ? model->listener->activity(&told, &model->to) : NULL;
}

kt_error *kt_end_wait(struct kt_model *model, struct kt_task *task, int64_t time)
{
    struct kt_task_context *context = task->context;
    struct kt_wait *wait = &context->wait;
    if (!context->is_waiting)
        return NULL;
    for (size_t i = 0; i < 2; i++) {
        uint32_t index = kt_cpu_index(task->machine, i ? wait->waker.cpu : wait->span.cpu);
        KT_TRY(index != KT_NO_CPU_INDEX && model->contexts[index].sample.span.start < time
                   ? kt_flush_stack(model, &model->contexts[index])
                   : NULL);
    }
    context->is_waiting = false;
    /* It was woken while it still ran, and so never slept. */
    if (task->state == KT_TASK_RUNNABLE && task->delay_start < wait->span.start)
        return NULL;
    if (task->state != KT_TASK_RUNNABLE) {
        wait->span.end = KT_MAX(time, wait->span.start);
        wait->span.outcome = model->machines[task->machine->index].first_wakeup == INT64_MAX && model->slots
                                 ? KT_TIMED
                                 : KT_WITHOUT_END;
    }
    if (wait->span.outcome != KT_WITHOUT_START &&
        kt_may_have_run(model, task, wait->span.start, wait->span.end) &&
        !model->setup->subscription->trusts_pinning)
        wait->span.outcome = KT_ACROSS_GAP;
    wait->reason = weigh(wait, context->has_io);
    /* A task lends its priority only to the holder of a lock that it is about to wait for. */
    if (context->has_lent && (wait->reason == KT_WAIT_TASK || wait->reason == KT_WAIT_FUTEX ||
                              (wait->reason == KT_WAIT_LOCK && wait->state == KT_TASK_SLEEPING)))
        wait->reason = wait->state == KT_TASK_BLOCKED ? KT_WAIT_LOCK : KT_WAIT_PI_FUTEX;
    context->has_lent = false;
    context->has_io &= wait->reason == KT_WAIT_IO;
    if (wait->reason == KT_WAIT_FUTEX || wait->reason == KT_WAIT_PI_FUTEX)
        wait->lock = context->futex;
    else if (context->lock.lock && wait->reason > KT_WAIT_LOCK)
        context->lock.name = wait->reason == KT_WAIT_MMAP_LOCK ? "mmap_lock" : "i_rwsem";
    KT_TRY(wait->reason == KT_WAIT_SLEEP ? activate(model, task) : NULL);
    return model->listener->wait ? model->listener->wait(wait, &model->to) : NULL;
}

static kt_error *begin_lock_wait(struct kt_model *model, const struct kt_merged_event *merged,
                                 struct kt_task_context *context)
{
    const struct kt_timeline_event *event = merged->event;
    /* A wait for the lock's own inner one, or a mutex that spins and then sleeps, goes on as the same wait.
     */
    if (context->lock.lock &&
        (context->lock.lock == event->object || !(context->lock.flags & KT_LOCK_SPINS) ||
         (context->lock.flags & KT_LOCK_MUTEX)) &&
        (context->lock.lock == event->object || (event->result & KT_LOCK_SPINS)))
        return NULL;
    context->lock = (struct kt_lock_wait){kt_span_at(model, merged),
                                          event->object,
                                          (uint32_t)KT_MAX(event->result, 0),
                                          event->what,
                                          {.pid = -1}};
    if (context->activities[KT_ACTIVITY_MMAP_LOCK].start != KT_NEVER &&
        !(context->lock.flags & KT_LOCK_SPINS))
        context->lock.name = "mmap_lock";
    return NULL;
}

/* The kernel says who releases a lock that others wait for. */
static void handle_release(struct kt_model *model, const struct kt_merged_event *merged)
{
    for (const struct kt_map_slot *slot = NULL; (slot = kt_map_next(&model->tasks, slot));) {
        const struct kt_task *waiter = slot->pointer;
        if (waiter->context && waiter->context->lock.lock == merged->event->object &&
            waiter->machine == kt_owner_of(model, merged)->machine)
            waiter->context->lock.holder = model->slots[merged->task]->ref;
    }
}

kt_error *kt_handle_lock(struct kt_model *model, const struct kt_merged_event *merged)
{
    const struct kt_timeline_event *event = merged->event;
    if (event->kind == KT_FACT_BLOCKED_REASON) {
        struct kt_task *task = kt_model_find_task(model, kt_owner_of(model, merged)->machine, event->number);
        if (task && task->context && task->context->is_waiting) {
            task->context->wait.function = event->what;
            task->context->wait.reason = task->context->wait.reason
                                             ?: event->result > 0 ? KT_WAIT_IO
                                                                  : KT_WAIT_UNKNOWN;
        }
        return NULL;
    }
    if (event->kind == KT_FACT_LOCK_RELEASE) {
        handle_release(model, merged);
        return NULL;
    }
    struct kt_task_context *context = kt_context_of(model->slots[merged->task]);
    KT_NEED(context);
    if (event->kind == KT_FACT_LOCK_WAIT)
        return begin_lock_wait(model, merged, context);
    struct kt_lock_wait told = context->lock;
    if (!told.lock || told.lock != event->object)
        return NULL;
    context->lock.lock = 0;
    told.span.end = event->time;
    kt_judge(model, KT_CLASS_ANY, model->slots[merged->task], &told.span);
    return model->listener->lock_wait ? model->listener->lock_wait(&told, &model->to) : NULL;
}
