/* Follows the critical path: through each task's states, and from a wait to the task that ended it. */
#include "analysis/explain/walk.h"
#include "analysis/stalls/names.h"

/* Each level takes some of the thread's stack. */
#define DEPTH_LIMIT 256

static kt_error *walk_task(const struct kt_path_walk *outer, struct kt_who task, int64_t from, int64_t to);

static bool is_softirq_thread(const char *name)
{
    return name &&
           (kt_span_starts(kt_span_of(name), "ksoftirqd/") || kt_span_starts(kt_span_of(name), "ktimers/"));
}

/* The task that the wait was for, if it was for one. */
static struct kt_who awaited(const struct kt_path_walk *walk, const struct kt_wait *wait)
{
    const struct kt_waker *waker = &wait->waker;
    enum kt_wait_reason reason = wait->reason;
    /* Where the trace does not say whether an interrupt was the waker, these waits show that it was not. */
    bool is_by_task =
        !waker->context || (waker->context == '?' && (kt_is_lock_wait(reason) || reason == KT_WAIT_PIPE ||
                                                      reason == KT_WAIT_CHILD || reason == KT_WAIT_BINDER));
    if (!wait->has_waker || reason == KT_WAIT_SLEEP || (reason >= KT_WAIT_NETWORK && reason < KT_WAIT_LOCK) ||
        waker->is_timer)
        return KT_NOBODY;
    int32_t pid = is_by_task                                          ? waker->task.pid
                  : waker->context == 's' && reason <= KT_WAIT_SOCKET ? waker->raised_by
                                                                      : -1;
    struct kt_who who = kt_who_is(walk, pid == wait->span.task.pid ? -1 : pid, wait->span.start);
    who.name = who.pid > 0 && pid == waker->task.pid ? waker->task.name : who.name;
    return who;
}

struct kt_path_step *kt_step_of_wait(const struct kt_path_walk *walk, struct kt_path_step *parent,
                                     const struct kt_kept_span *state)
{
    const struct kt_wait *wait = state->wait;
    struct kt_lock_text lock = kt_waited_lock(wait);
    return kt_step_like(walk->explanation,
                        (struct kt_path_step){parent, .task = state->who, .state = state->kind, .cpu = -1,
                                              .reason = wait->reason, .waker = awaited(walk, wait),
                                              .lock = *lock.text ? lock.text : NULL});
}

static struct kt_device_requests *requests_of(struct kt_explanation *explanation, uint64_t device,
                                              const char *operation)
{
    for (size_t i = 0; i < explanation->requests.count; i++)
        if (explanation->requests.items[i].device == device &&
            (!operation || explanation->requests.items[i].operation == operation))
            return &explanation->requests.items[i];
    if (!operation || !KT_RESERVE(&explanation->requests, explanation->requests.count + 1))
        return NULL;
    struct kt_device_requests *added = explanation->requests.items + explanation->requests.count++;
    *added = (struct kt_device_requests){device, .operation = operation};
    return added;
}

/* Those that were completed during the wait, on a device that the task or its waker is known to have used. */
static kt_error *add_requests(struct kt_path_walk *walk, const struct kt_wait *wait, int64_t from, int64_t to)
{
    struct kt_explanation *explanation = walk->explanation;
    for (struct kt_kept_list list = kt_walk_list(walk, KT_REQUESTS, 0, kt_clamped_add(from, 1));
         list.at < list.end && list.at->end <= to; list.at++) {
        const struct kt_io_request *request = list.at->request;
        int32_t pid = request->span.task.pid;
        if (pid != wait->span.task.pid && (wait->reason != KT_WAIT_JOURNAL || pid != wait->waker.task.pid) &&
            (!wait->waker.completed_io || request->device != wait->waker.device) &&
            !requests_of(explanation, request->device, NULL))
            continue;
        struct kt_device_requests *sum =
            requests_of(explanation, request->device, kt_keep_name(explanation, list.at->name));
        KT_NEED(sum);
        int64_t issued_at = KT_MAX(request->span.start, KT_MIN(request->issued_at, request->span.end));
        sum->count++;
        sum->sectors += request->sectors;
        sum->queued = kt_wrapping_add(sum->queued, issued_at - request->span.start);
        sum->served = kt_wrapping_add(sum->served, request->span.end - issued_at);
        kt_rests_on(explanation, request->span.start);
    }
    return NULL;
}

static struct kt_stall_cause cause_of_wait(const struct kt_path_step *step, const struct kt_wait *wait,
                                           bool has_wakings)
{
    switch (wait->reason) {
    case KT_WAIT_SLEEP:
        return kt_cause_of(KT_CAUSE_SLEEP, KT_NO_DETAIL, step->task, NULL);
    case KT_WAIT_NETWORK:
        return kt_cause_of(KT_CAUSE_NETWORK, KT_NO_DETAIL, step->task, NULL);
    case KT_WAIT_IO:
    case KT_WAIT_JOURNAL:
        return kt_cause_of(KT_CAUSE_IO, KT_NO_DETAIL, step->task,
                           wait->reason == KT_WAIT_JOURNAL ? "journal" : NULL);
    case KT_WAIT_PAGE_FAULT:
        return kt_cause_of(KT_CAUSE_PAGE_FAULT, KT_NO_DETAIL, step->task, NULL);
    case KT_WAIT_RECLAIM:
    case KT_WAIT_COMPACTION:
        return kt_cause_of(KT_CAUSE_RECLAIM, KT_NO_DETAIL, step->task, kt_wait_reason_name(wait->reason));
    default:
        break;
    }
    if (kt_is_lock_wait(wait->reason))
        return kt_cause_of(KT_CAUSE_LOCK, KT_NO_DETAIL, KT_NOBODY, step->lock);
    /* sched_wakeup may be in the interrupt that completes a wake-up which a task began on another CPU. */
    if (!wait->has_waker || (wait->waker.context != 'h' && wait->waker.context != 's') ||
        (!has_wakings && !wait->waker.timer && !wait->waker.interrupt))
        return kt_cause_of(KT_CAUSE_UNKNOWN, KT_NO_WAKER, step->task, NULL);
    return kt_cause_of(KT_CAUSE_UNKNOWN, KT_FOR_INTERRUPT, step->task,
                       wait->waker.timer ? wait->waker.timer->name : wait->waker.interrupt);
}

static kt_error *charge_late_timer(struct kt_path_walk *walk, const struct kt_kept_span *interrupt,
                                   int64_t from, int64_t to)
{
    bool is_in_the_way = interrupt && interrupt->end < walk->state->wait->waker.since;
    return is_in_the_way
               ? kt_charge_interrupt(walk, interrupt, from, to)
               : kt_charge(walk, kt_cause_of(KT_CAUSE_TIMER, KT_NO_DETAIL, KT_NOBODY, NULL), NULL, from, to);
}

/* A sleep lasts by the task's own choice only until its timer is due. A thread may have to run the timer. */
static kt_error *walk_lateness(struct kt_path_walk *walk, const struct kt_wait *wait, int64_t from,
                               int64_t to)
{
    if (from >= to)
        return NULL;
    if (wait->waker.context == 's' && is_softirq_thread(wait->waker.task.name) &&
        walk->step->depth < DEPTH_LIMIT) {
        struct kt_path_walk inner = *walk;
        struct kt_who thread = kt_who_of(wait->waker.task, KT_NO_PRIORITY);
        KT_NEED(inner.step = kt_step_like(walk->explanation,
                                          (struct kt_path_step){walk->step->parent, .task = walk->step->task,
                                                                .state = walk->step->state, .cpu = -1,
                                                                .reason = KT_WAIT_SLEEP, .waker = thread}));
        walk->step->time -= to - from;
        inner.step->time += to - from;
        inner.step->count++;
        return walk_task(&inner, thread, from, to);
    }
    KT_TRY(kt_divide(walk, KT_INTERRUPTS, wait->waker.cpu, from, to, charge_late_timer));
    return kt_add_path_row(walk, from, to);
}

static kt_error *walk_wait(struct kt_path_walk *walk, int64_t from, int64_t to, bool is_new)
{
    struct kt_path_step *step = walk->step;
    const struct kt_wait *wait = walk->state->wait;
    const struct kt_waker *waker = &wait->waker;
    kt_rests_on(walk->explanation, wait->began_at);
    kt_rests_on(walk->explanation, wait->has_waker ? waker->timer_set_at : KT_NEVER);
    if (to - from >= step->longest) {
        const struct kt_function *user = kt_user_function(&wait->stack);
        step->syscall = kt_keep_name(walk->explanation, wait->syscall);
        step->function = kt_keep_name(walk->explanation, wait->function ? wait->function->name : NULL);
        step->user_function = kt_keep_name(walk->explanation, user ? user->name : NULL);
    }
    if (step->waker.pid > 0 && step->depth < DEPTH_LIMIT)
        return walk_task(walk, step->waker, from, to);
    struct kt_stall_cause cause = cause_of_wait(step, wait, kt_evidence_has(walk->evidence, KT_FACT_WAKING));
    bool is_late = wait->reason == KT_WAIT_SLEEP && wait->has_waker && waker->timer_set_at != KT_NEVER &&
                   waker->timer_late > 0;
    int64_t due = is_late ? KT_MAX(from, KT_MIN(to, kt_clamped_add(wait->span.end, -waker->timer_late))) : to;
    cause.count = is_new;
    KT_TRY(kt_charge(walk, cause, NULL, from, due));
    KT_TRY(kt_add_path_row(walk, from, due));
    KT_TRY(cause.kind == KT_CAUSE_IO || cause.kind == KT_CAUSE_PAGE_FAULT ? add_requests(walk, wait, from, to)
                                                                          : NULL);
    return walk_lateness(walk, wait, due, to);
}

static kt_error *walk_state(struct kt_path_walk *walk, const struct kt_kept_span *state, int64_t from,
                            int64_t to)
{
    struct kt_path_step *parent = walk->step && walk->step->waker.pid > 0 ? walk->step : NULL;
    struct kt_who task = state    ? state->who
                         : parent ? parent->waker
                                  : kt_who_is(walk, walk->explanation->stall.follows, from);
    struct kt_path_walk inner = {walk->explanation, walk->evidence, walk->machine, .state = state,
                                 .cpu = state ? state->cpu : -1};
    bool is_wait = state && state->kind != KT_TASK_RUNNING && state->kind != KT_TASK_RUNNABLE;
    /* A waker that still sleeps when it wakes another shows that the clocks of two CPUs disagree. */
    if (is_wait && parent && state->end > walk->state->end) {
        state = inner.state = NULL;
        is_wait = false;
    }
    inner.cpu = is_wait ? -1 : inner.cpu;
    struct kt_path_step *step = inner.step =
        is_wait ? kt_step_of_wait(walk, parent, state)
                : kt_step_like(walk->explanation,
                               (struct kt_path_step){parent, .task = task,
                                                     .state = state ? state->kind : KT_TASK_UNKNOWN,
                                                     .waker = KT_NOBODY});
    KT_NEED(step);
    bool is_new = !state || step->counted_end != state->end;
    step->counted_end = state ? state->end : KT_NEVER;
    step->count += is_new;
    if (parent && is_wait && is_new)
        parent->waker_sleeps += state->kind == KT_TASK_SLEEPING;
    step->time += to - from;
    if (to - from > step->longest) {
        step->longest = to - from;
        step->cpu = inner.cpu;
        step->task.priority = task.priority;
    }
    kt_rests_on(walk->explanation, state ? state->start : KT_NEVER);
    if (is_wait)
        return walk_wait(&inner, from, to, is_new);
    if (state && state->kind == KT_TASK_RUNNABLE) {
        struct kt_stall delay = kt_stall_of_delay(state->delay);
        kt_rests_on(walk->explanation, state->delay->span.start);
        return kt_walk_runnable(&inner, &delay, from, to);
    }
    KT_TRY(state ? kt_walk_running(&inner, from, to)
                 : kt_charge(&inner, kt_cause_of(KT_CAUSE_UNKNOWN, KT_NO_STATE, task, NULL), NULL, from, to));
    return kt_add_path_row(&inner, from, to);
}

static kt_error *walk_task(const struct kt_path_walk *outer, struct kt_who task, int64_t from, int64_t to)
{
    struct kt_path_walk walk = *outer;
    return kt_divide(&walk, KT_STATES, task.pid, from, to, walk_state);
}

static kt_error *walk_piece(struct kt_evidence *evidence, struct kt_explanation *explanation, int64_t from,
                            int64_t to)
{
    struct kt_stall *stall = &explanation->stall;
    struct kt_path_walk walk = {explanation, evidence, stall->machine, .cpu = stall->cpu};
    if (stall->priority == KT_NO_PRIORITY)
        stall->priority = kt_who_is(&walk, stall->pid, kt_stall_is_delay(stall) ? to : from).priority;
    if (!kt_stall_is_delay(stall))
        return walk_task(&walk, (struct kt_who){.pid = stall->follows}, from, to);
    KT_NEED(walk.step = kt_step_like(explanation, (struct kt_path_step){.task = kt_stall_task(stall),
                                                                        .state = KT_TASK_RUNNABLE,
                                                                        .cpu = stall->cpu,
                                                                        .count = 1,
                                                                        .waker = KT_NOBODY}));
    walk.step->time += to - from;
    return kt_walk_runnable(&walk, stall, from, to);
}

kt_error *kt_explain(struct kt_evidence *evidence, const struct kt_stall *stall,
                     struct kt_explanation *explanation)
{
    struct kt_evidence_window window = kt_stall_window(stall);
    *explanation = (struct kt_explanation){
        *stall, .shown_from = stall->start,
        .evidence_from = stall->slept_as ? KT_MIN(stall->slept_at, stall->start) : stall->start};
    kt_interner_init(&explanation->names);
    for (int64_t to; true; window.look_back = window.from = to) {
        KT_TRY(kt_evidence_load(evidence, window, &to));
        KT_TRY(walk_piece(evidence, explanation, window.from, KT_MIN(to, stall->end)));
        if (to >= stall->end)
            break;
    }
    explanation->facts = kt_timeline_coverage(evidence->timeline)->facts;
    explanation->lacks_events =
        kt_evidence_lacks_events(evidence, stall->machine, explanation->evidence_from, stall->end);
    return kt_sum_causes(explanation);
}
