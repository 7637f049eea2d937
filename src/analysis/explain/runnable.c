/* Charges a wait for a CPU to whatever had the CPU on which the task was queued at each moment. */
#include "analysis/explain/walk.h"

/* No CPU takes this long to leave idle, so something that the trace does not show held the task back. */
#define LONGEST_IDLE_EXIT (10 * KT_NS_PER_MS)
/* Nor does a move to another CPU take this long. */
#define LONGEST_MIGRATION KT_NS_PER_MS

/* The handlers of kt_divide() get the first member. */
struct queue {
    struct kt_path_walk walk;
    const struct kt_stall *delay;
    int64_t queued_at;    /* when its wake-up was complete */
    int64_t since, until; /* on this CPU */
};

static kt_error *charge_plain(struct kt_path_walk *walk, enum kt_cause_kind kind, int64_t from, int64_t to)
{
    return kt_charge(walk, kt_cause_of(kind, KT_NO_DETAIL, KT_NOBODY, NULL), NULL, from, to);
}

/* Such a CPU chose to be idle, so it is not on its way out of that. */
static bool went_idle_in_its_place(const struct queue *queue)
{
    return queue->delay->kind == KT_STALL_PREEMPTION && queue->walk.slice->start >= queue->delay->start &&
           queue->since == queue->delay->start;
}

static kt_error *charge_idle(struct queue *queue, int64_t from, int64_t to)
{
    struct kt_path_walk *walk = &queue->walk;
    int64_t since = KT_MAX(walk->slice->start, queue->since),
            queued_at = KT_MAX(from, KT_MIN(to, queue->queued_at));
    struct kt_kept_list states = kt_walk_list(walk, KT_IDLE_STATES, walk->cpu, since);
    struct kt_stall_cause cause = kt_cause_of(KT_CAUSE_IDLE_EXIT, KT_NO_DETAIL, KT_NOBODY, NULL);
    int64_t idle = KT_MIN(walk->slice->end, queue->until) - KT_MAX(since, queue->queued_at);
    KT_TRY(charge_plain(walk, KT_CAUSE_WAKEUP, from, queued_at));
    /* It did not run here, and nothing says when it left. */
    if (!kt_evidence_has(walk->evidence, KT_FACT_MIGRATE) && walk->cpu != queue->delay->cpu) {
        cause = idle > LONGEST_MIGRATION ? kt_cause_of(KT_CAUSE_UNKNOWN, KT_MAY_BE_ELSEWHERE, KT_NOBODY, NULL)
                                         : kt_cause_of(KT_CAUSE_MIGRATION, KT_NO_DETAIL, KT_NOBODY, NULL);
    } else if (went_idle_in_its_place(queue) || idle > LONGEST_IDLE_EXIT) {
        cause = kt_cause_of(KT_CAUSE_UNKNOWN, KT_CPU_STAYED_IDLE, KT_NOBODY, NULL);
    } else if (states.at < states.end && states.at->start <= since) {
        cause.number = states.at->number;
        kt_rests_on(walk->explanation, states.at->start);
    }
    return kt_charge(walk, cause, NULL, queued_at, to);
}

static kt_error *by_work(struct kt_path_walk *walk, const struct kt_kept_span *work, int64_t from, int64_t to)
{
    const struct kt_kept_span *slice = walk->slice;
    struct kt_stall_cause cause =
        kt_cause_of(slice->who.pid == walk->step->task.pid ? KT_CAUSE_SELF : KT_CAUSE_TASK,
                    work ? KT_IN_WORK : KT_NO_DETAIL, slice->who, work ? work->name : NULL);
    const struct kt_stall *delay = ((struct queue *)walk)->delay;
    if (delay->first_cpu < 0 && !kt_evidence_has(walk->evidence, KT_FACT_MIGRATE) &&
        walk->evidence->subject.machines.items[walk->machine].cpus.count > 1 &&
        delay->priority != KT_NO_PRIORITY && delay->priority < KT_FIRST_FAIR_PRIORITY &&
        slice->who.priority >= KT_FIRST_FAIR_PRIORITY)
        cause.detail = KT_MAY_BE_ELSEWHERE;
    cause.lowest_priority = KT_MAX(slice->who.priority, slice->number);
    if (slice->number != KT_NO_PRIORITY &&
        (cause.task.priority == KT_NO_PRIORITY || slice->number < cause.task.priority))
        cause.task.priority = slice->number;
    cause.count = cause.kind == KT_CAUSE_TASK && !walk->is_counted;
    walk->is_counted = true;
    cause.by = work && work->who.pid > 0 ? work->who : KT_NOBODY;
    kt_rests_on(walk->explanation, work ? work->caused_at : KT_NEVER);
    kt_rests_on(walk->explanation, work ? work->start : KT_NEVER);
    return kt_charge(walk, cause, NULL, from, to);
}

static kt_error *by_interrupt(struct kt_path_walk *walk, const struct kt_kept_span *piece, int64_t from,
                              int64_t to)
{
    if (piece)
        return kt_charge_interrupt(walk, piece, from, to);
    if (!walk->slice || walk->slice->who.pid < 0)
        return kt_charge(walk, kt_cause_of(KT_CAUSE_UNKNOWN, KT_NO_OCCUPANT, KT_NOBODY, NULL), NULL, from,
                         to);
    return walk->slice->who.pid ? kt_divide(walk, KT_WORK_ITEMS, walk->slice->who.pid, from, to, by_work)
                                : charge_idle((struct queue *)walk, from, to);
}

static kt_error *by_slice(struct kt_path_walk *walk, const struct kt_kept_span *slice, int64_t from,
                          int64_t to)
{
    walk->slice = slice;
    walk->is_counted = false;
    KT_TRY(kt_divide(walk, KT_INTERRUPTS, walk->cpu, from, to, by_interrupt));
    return kt_add_path_row(walk, from, to);
}

/* The task was queued on `cpu` from `since` until `until`. The path has the times from `from` to `to`. */
static kt_error *walk_on_cpu(struct queue *queue, int32_t cpu, int64_t since, int64_t until, int64_t from,
                             int64_t to)
{
    struct kt_path_walk *walk = &queue->walk;
    const struct kt_source *source = walk->evidence->subject.machines.items[walk->machine].source;
    struct kt_kept_list first = kt_walk_list(walk, KT_SLICES, cpu, queue->delay->start);
    kt_rests_on(walk->explanation, first.at < first.end ? first.at->start : KT_NEVER);
    walk->cpu = cpu;
    queue->since = since;
    queue->until = until;
    if ((from = KT_MAX(from, since)) >= (to = KT_MIN(to, until)))
        return NULL;
    struct kt_throttling throttling = kt_find_throttling(walk, queue->delay, since, until, queue->queued_at);
    int64_t start = throttling.by ? KT_MAX(from, KT_MIN(to, throttling.from)) : to,
            end = KT_MAX(start, KT_MIN(to, throttling.to));
    struct kt_stall_cause cause =
        kt_cause_of(KT_CAUSE_THROTTLED, throttling.by, walk->step->task,
                    throttling.by == KT_BY_QUOTA ? kt_task_cgroup(&source->task_names, queue->delay->pid,
                                                                  kt_wrapping_sub(start, source->time_offset))
                                                 : NULL);
    cause.count = 1;
    KT_TRY(kt_divide(walk, KT_SLICES, cpu, from, start, by_slice));
    KT_TRY(kt_charge(walk, cause, NULL, start, end));
    KT_TRY(kt_add_path_row(walk, start, end));
    queue->since = start < end ? end : since;
    return kt_divide(walk, KT_SLICES, cpu, end, to, by_slice);
}

/* Charges the first part of the delay, up to `*since`, in which it was not yet on any CPU's queue. */
static kt_error *charge_start(struct kt_path_walk *walk, struct kt_stall_cause cause, int64_t *since,
                              int64_t until, int64_t from, int64_t to)
{
    int64_t start = KT_MAX(*since, from), end = KT_MIN(until, to);
    *since = KT_MAX(*since, until);
    KT_TRY(kt_charge(walk, cause, NULL, start, end));
    return kt_add_path_row(walk, start, end);
}

/* How long after its time the interrupt of a timerlat sample came; or 0. */
static int64_t lateness_of_sample(const struct kt_path_walk *walk, const struct kt_stall *delay)
{
    for (struct kt_kept_list list = kt_walk_list(walk, KT_SAMPLES, delay->cpu, delay->start);
         list.at < list.end && list.at->end <= delay->end; list.at++)
        if (list.at->sample->kind == KT_TIMERLAT_IRQ && list.at->sample->number == delay->sample_number)
            return KT_MIN(KT_MAX(list.at->sample->length, 0), kt_stall_length(delay));
    return 0;
}

static kt_error *add_move(struct queue *queue, struct kt_move move, int64_t from, int64_t to)
{
    struct kt_explanation *explanation = queue->walk.explanation;
    bool is_in_piece = move.time == KT_NEVER
                           ? to == queue->delay->end
                           : move.time >= from && (move.time < to || to == queue->delay->end);
    KT_NEED(queue->delay != &explanation->stall || !is_in_piece || KT_PUSH(&explanation->moves, move));
    return NULL;
}

kt_error *kt_walk_runnable(struct kt_path_walk *outer, const struct kt_stall *delay, int64_t from, int64_t to)
{
    struct queue queue = {*outer, delay, delay->start, 0, 0};
    struct kt_path_walk *walk = &queue.walk;
    struct kt_kept_list wakeups = kt_walk_list(walk, KT_WAKEUPS, delay->pid, delay->start),
                        moves = kt_walk_list(walk, KT_MIGRATIONS, delay->pid, delay->start);
    int32_t cpu = delay->first_cpu >= 0 ? delay->first_cpu : delay->cpu;
    int64_t since = delay->start;
    if (delay->kind == KT_STALL_WAKEUP && wakeups.at < wakeups.end && wakeups.at->end <= delay->end)
        queue.queued_at = wakeups.at->end;
    if (delay->kind == KT_STALL_TIMERLAT)
        KT_TRY(charge_start(walk, kt_cause_of(KT_CAUSE_TIMER, KT_NO_DETAIL, KT_NOBODY, NULL), &since,
                            since + lateness_of_sample(walk, delay), from, to));
    /* A task that is woken early has first to get off its CPU. */
    if (delay->slept_as)
        KT_TRY(charge_start(walk, kt_cause_of(KT_CAUSE_SELF, KT_NO_DETAIL, walk->step->task, NULL), &since,
                            KT_MIN(delay->slept_at, delay->end), from, to));
    for (bool is_first = true; moves.at < moves.end && moves.at->end <= delay->end;
         moves.at++, is_first = false) {
        struct kt_stall_cause moving = kt_cause_of(KT_CAUSE_MIGRATION, KT_NO_DETAIL, KT_NOBODY, NULL);
        moving.count = 1;
        KT_TRY(add_move(&queue, (struct kt_move){moves.at->end, moves.at->number, moves.at->cpu}, from, to));
        /* The wake-up has only now chosen this CPU, so what ran here before was not in the way. */
        if (moves.at->cpu == cpu && is_first && delay->kind == KT_STALL_WAKEUP)
            KT_TRY(charge_start(walk, moving, &since, moves.at->end, from, to));
        KT_TRY(walk_on_cpu(&queue, cpu, since, moves.at->end, from, to));
        since = KT_MAX(since, moves.at->end);
        cpu = moves.at->cpu;
    }
    KT_TRY(cpu != delay->cpu ? add_move(&queue, (struct kt_move){KT_NEVER, cpu, delay->cpu}, from, to)
                             : NULL);
    KT_TRY(walk_on_cpu(&queue, cpu, since, delay->end, from, to));
    return walk_on_cpu(&queue, delay->cpu, delay->end, delay->end, from, to);
}
