/*
 * What a task on the path did with its CPU. The time is divided by one list after another, from the most
 * telling to the least: interrupts, waits for locks, reclaim, work items and system calls.
 */
#include "analysis/explain/walk.h"
#include "analysis/stalls/names.h"

/* A run is put down to spinning only if the task then blocked on the lock for at least this part of it. */
#define LONGEST_SPIN 100
/* Of preemptions between a run and the wait that it leads to. */
#define LOOK_AROUND 64
#define LONG_SYSCALL KT_NS_PER_MS

static bool is_wait(const struct kt_kept_span *state)
{
    return state->kind == KT_TASK_SLEEPING || state->kind == KT_TASK_BLOCKED;
}

/* The task's next wait, or with -1 its last, if it has only run and been runnable in between. */
static const struct kt_kept_span *nearest_wait(const struct kt_path_walk *walk, ptrdiff_t direction)
{
    struct kt_kept_list all = kt_walk_list(walk, KT_STATES, walk->step->task.pid, INT64_MIN);
    const struct kt_kept_span *state = walk->state;
    for (int i = 0; i < LOOK_AROUND && (direction > 0 ? state + 1 < all.end && state[1].start == state->end
                                                      : state > all.at && state[-1].end == state->start);
         i++)
        if (is_wait(state += direction))
            return state->start < walk->explanation->stall.end && state->end > walk->explanation->stall.start
                       ? state
                       : NULL;
    return NULL;
}

/* But for the short preemptions that any task has. */
static bool is_running_throughout(const struct kt_path_walk *walk, int32_t pid, int64_t from, int64_t to)
{
    int64_t time = 0;
    for (struct kt_kept_list list = kt_walk_list(walk, KT_STATES, pid, from);
         list.at < list.end && list.at->start < to; list.at++)
        time +=
            list.at->kind == KT_TASK_RUNNING ? KT_MIN(to, list.at->end) - KT_MAX(from, list.at->start) : 0;
    return pid > 0 && time >= (to - from) / 10 * 9;
}

/* A writer spins on an rw_semaphore while its owner runs, and contention_begin comes only after that. */
static bool may_spin_before(const struct kt_wait *wait)
{
    return wait->reason >= KT_WAIT_LOCK && wait->has_waker && !wait->waker.context &&
           (wait->lock
                ? (wait->lock_flags & (KT_LOCK_WRITES | KT_LOCK_SPINS | KT_LOCK_REAL_TIME)) == KT_LOCK_WRITES
                : wait->reason > KT_WAIT_LOCK);
}

/* A writer that gets the lock while it spins leaves no event at all. All that shows is two calls that end
 * together. */
static bool ends_after_a_twin(const struct kt_path_walk *walk, const struct kt_kept_span *call)
{
    const struct kt_machine *machine = &walk->evidence->subject.machines.items[walk->machine];
    int64_t length = call->end - call->start, soon = call->end - length / 50;
    for (size_t cpu = 0; length >= LONG_SYSCALL && cpu < machine->cpus.count; cpu++) {
        struct kt_kept_list slices = kt_walk_list(walk, KT_SLICES, (int32_t)cpu, soon);
        int32_t pid =
            slices.at < slices.end && slices.at->start <= call->start + length / 2 ? slices.at->who.pid : 0;
        struct kt_kept_list calls = kt_walk_list(walk, KT_SYSCALLS, pid, soon);
        if (pid != call->who.pid && calls.at < calls.end && calls.at->start < call->start &&
            calls.at->end <= call->end + length / 50 && calls.at->number == call->number &&
            calls.at->name == call->name)
            return true;
    }
    return false;
}

/* For the disk, or blocked until an interrupt for a reason that the trace does not show. */
static bool is_disk_wait(const struct kt_kept_span *state)
{
    enum kt_wait_reason reason = state ? state->wait->reason : KT_WAIT_UNKNOWN;
    return reason == KT_WAIT_IO || reason == KT_WAIT_JOURNAL || reason == KT_WAIT_PAGE_FAULT ||
           (reason == KT_WAIT_INTERRUPT && state->kind == KT_TASK_BLOCKED);
}

/* The wait that this run may well belong to, though no event says so. */
static const struct kt_kept_span *wait_beside(const struct kt_path_walk *walk,
                                              const struct kt_kept_span *call, int64_t from)
{
    const struct kt_kept_span *next = nearest_wait(walk, 1), *last = nearest_wait(walk, -1);
    bool has_syscalls = kt_evidence_has(walk->evidence, KT_FACT_SYSCALL_ENTRY);
    if (call)
        return is_disk_wait(next) && next->start <= call->end     ? next
               : is_disk_wait(last) && last->start >= call->start ? last
                                                                  : NULL;
    if (next && !has_syscalls &&
        (may_spin_before(next->wait) ||
         (next->wait->reason == KT_WAIT_TASK && next->kind == KT_TASK_BLOCKED)) &&
        is_running_throughout(walk, next->wait->waker.task.pid, from, next->start))
        return next;
    return is_disk_wait(next) && is_disk_wait(last) &&
                   (next->wait->reason == KT_WAIT_PAGE_FAULT || !has_syscalls)
               ? next
               : NULL;
}

static kt_error *charge_run(struct kt_path_walk *walk, struct kt_stall_cause cause,
                            const struct kt_path_step *beside, int64_t from, int64_t to)
{
    cause.count = !walk->is_counted;
    walk->is_counted = true;
    return kt_charge(walk, cause, beside, from, to);
}

static kt_error *by_syscall(struct kt_path_walk *walk, const struct kt_kept_span *call, int64_t from,
                            int64_t to)
{
    const struct kt_kept_span *wait = wait_beside(walk, call, from);
    const struct kt_path_step *beside = wait ? kt_step_of_wait(walk, walk->step->parent, wait) : NULL;
    struct kt_stall_cause cause = kt_cause_of(KT_CAUSE_RUNNING, KT_NO_DETAIL, walk->state->who, NULL);
    struct kt_buffer name = {0};
    KT_NEED(beside || !wait);
    /* Naming the short ones would only scatter the time over many rows. */
    if (call && (wait || call->end - call->start >= LONG_SYSCALL)) {
        kt_put_syscall(&name, &walk->evidence->subject.machines.items[walk->machine], call->name,
                       call->number);
        cause.name = kt_buffer_text(&name);
        cause.detail = !wait && call->start >= walk->state->start && call->end <= walk->state->end &&
                               ends_after_a_twin(walk, call)
                           ? KT_MAY_HAVE_SPUN
                           : KT_IN_SYSCALL;
        kt_rests_on(walk->explanation, call->start);
    }
    kt_error *error = name.failed ? kt_no_memory() : charge_run(walk, cause, beside, from, to);
    kt_buffer_free(&name);
    return error;
}

static kt_error *by_work(struct kt_path_walk *walk, const struct kt_kept_span *work, int64_t from, int64_t to)
{
    if (!work)
        return kt_divide(walk, KT_SYSCALLS, walk->step->task.pid, from, to, by_syscall);
    struct kt_stall_cause cause = kt_cause_of(KT_CAUSE_RUNNING, KT_IN_WORK, walk->state->who, work->name);
    cause.by = work->who.pid > 0 ? work->who : KT_NOBODY;
    kt_rests_on(walk->explanation, work->caused_at);
    kt_rests_on(walk->explanation, work->start);
    return charge_run(walk, cause, NULL, from, to);
}

/* The run that leads to a wait is part of it, from the page fault or the system call on. */
static kt_error *by_next_wait(struct kt_path_walk *walk, int64_t from, int64_t to)
{
    const struct kt_kept_span *next = nearest_wait(walk, 1);
    const struct kt_wait *wait = next ? next->wait : NULL;
    int64_t began_at = wait ? KT_MAX(wait->began_at, walk->state->start) : to;
    bool spun = wait && may_spin_before(wait) &&
                (wait->span.start - began_at) / LONGEST_SPIN <= kt_length_of(&wait->span) &&
                is_running_throughout(walk, wait->waker.task.pid, began_at, wait->span.start);
    int64_t split = spun || (wait && wait->reason == KT_WAIT_PAGE_FAULT && !wait->syscall)
                        ? KT_MAX(from, KT_MIN(to, began_at))
                        : to;
    KT_TRY(kt_divide(walk, KT_WORK_ITEMS, walk->step->task.pid, from, split, by_work));
    if (split == to)
        return NULL;
    return kt_charge(walk,
                     spun
                         ? kt_cause_of(KT_CAUSE_LOCK, KT_SPUN_UNTRACED,
                                       kt_who_of(wait->waker.task, KT_NO_PRIORITY), kt_waited_lock(wait).text)
                         : kt_cause_of(KT_CAUSE_PAGE_FAULT, KT_NO_DETAIL, walk->state->who, NULL),
                     NULL, split, to);
}

static kt_error *by_reclaim(struct kt_path_walk *walk, const struct kt_kept_span *reclaim, int64_t from,
                            int64_t to)
{
    if (!reclaim)
        return by_next_wait(walk, from, to);
    struct kt_stall_cause cause =
        kt_cause_of(KT_CAUSE_RECLAIM, KT_NO_DETAIL, walk->state->who, reclaim->name);
    cause.count = from == reclaim->start;
    kt_rests_on(walk->explanation, reclaim->start);
    return kt_charge(walk, cause, NULL, from, to);
}

static kt_error *by_mmap_lock(struct kt_path_walk *walk, const struct kt_kept_span *attempt, int64_t from,
                              int64_t to)
{
    if (!attempt)
        return kt_divide(walk, KT_RECLAIMS, walk->step->task.pid, from, to, by_reclaim);
    struct kt_kept_list locks = kt_walk_list(walk, KT_LOCK_WAITS, walk->step->task.pid, attempt->start);
    const struct kt_kept_span *next = nearest_wait(walk, 1);
    struct kt_who holder = locks.at < locks.end && locks.at->end <= attempt->end ? locks.at->who
                           : next && next->end <= attempt->end
                               ? kt_who_of(next->wait->waker.task, KT_NO_PRIORITY)
                               : KT_NOBODY;
    kt_rests_on(walk->explanation, attempt->start);
    return kt_charge(walk,
                     kt_cause_of(KT_CAUSE_LOCK, KT_SPUN, holder.pid > 0 ? holder : KT_NOBODY, "mmap_lock"),
                     NULL, from, to);
}

/*
 * A task spins only while the holder runs. So if no event names the holder, it is the one task that had
 * another CPU all that time and was not waiting for a lock itself; or of several, the one whose system call
 * ended with the wait.
 */
static struct kt_who infer_holder(const struct kt_path_walk *walk, const struct kt_kept_span *lock)
{
    const struct kt_machine *machine = &walk->evidence->subject.machines.items[walk->machine];
    int64_t length = lock->end - lock->start, soon = lock->end - length / 50;
    struct kt_who found[2] = {KT_NOBODY, KT_NOBODY};
    size_t counts[2] = {0};
    if (length < LONG_SYSCALL || !is_running_throughout(walk, walk->step->task.pid, lock->start, lock->end) ||
        kt_evidence_lacks_events(walk->evidence, walk->machine, lock->start, lock->end))
        return KT_NOBODY;
    for (size_t cpu = 0; cpu < machine->cpus.count; cpu++) {
        struct kt_kept_list slices = kt_walk_list(walk, KT_SLICES, (int32_t)cpu, soon);
        if ((int32_t)cpu == walk->cpu || slices.at == slices.end ||
            !is_running_throughout(walk, slices.at->who.pid, lock->start, lock->end))
            continue;
        struct kt_kept_list waits = kt_walk_list(walk, KT_LOCK_WAITS, slices.at->who.pid, soon),
                            calls = kt_walk_list(walk, KT_SYSCALLS, slices.at->who.pid, soon);
        if (waits.at < waits.end && waits.at->start < soon)
            continue;
        found[0] = slices.at->who;
        counts[0]++;
        if (calls.at < calls.end && calls.at->start <= lock->start &&
            calls.at->end <= lock->end + length / 50) {
            found[1] = slices.at->who;
            counts[1]++;
        }
    }
    /* An interrupt may hold a spinlock, on a CPU that looks idle. */
    return counts[1] == 1                                                                ? found[1]
           : counts[0] == 1 && (lock->lock->flags & (KT_LOCK_MUTEX | KT_LOCK_REAL_TIME)) ? found[0]
                                                                                         : KT_NOBODY;
}

static kt_error *by_lock(struct kt_path_walk *walk, const struct kt_kept_span *lock, int64_t from, int64_t to)
{
    if (!lock)
        return kt_divide(walk, KT_MMAP_LOCK_WAITS, walk->step->task.pid, from, to, by_mmap_lock);
    if (walk->lock != lock)
        walk->holder = lock->who.pid > 0 ? lock->who : infer_holder(walk, lock);
    walk->lock = lock;
    struct kt_who holder = walk->holder;
    kt_rests_on(walk->explanation, lock->start);
    if (lock->who.pid <= 0 && holder.pid > 0) {
        struct kt_kept_list states = kt_walk_list(walk, KT_STATES, holder.pid, lock->start),
                            calls = kt_walk_list(walk, KT_SYSCALLS, holder.pid, lock->start);
        kt_rests_on(walk->explanation, states.at < states.end ? states.at->start : KT_NEVER);
        kt_rests_on(walk->explanation, calls.at < calls.end ? calls.at->start : KT_NEVER);
    }
    return kt_charge(walk,
                     kt_cause_of(KT_CAUSE_LOCK,
                                 lock->who.pid > 0 || holder.pid < 0 ? KT_SPUN : KT_SPUN_ON_INFERRED, holder,
                                 kt_contended_lock(lock->lock).text),
                     NULL, from, to);
}

static kt_error *by_interrupt(struct kt_path_walk *walk, const struct kt_kept_span *piece, int64_t from,
                              int64_t to)
{
    return piece ? kt_charge_interrupt(walk, piece, from, to)
                 : kt_divide(walk, KT_LOCK_WAITS, walk->step->task.pid, from, to, by_lock);
}

kt_error *kt_walk_running(struct kt_path_walk *walk, int64_t from, int64_t to)
{
    return kt_divide(walk, KT_INTERRUPTS, walk->cpu, from, to, by_interrupt);
}
