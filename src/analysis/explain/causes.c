/*
 * Charges every nanosecond of a stall to one cause: to the interrupt that the task's CPU is in, or else to
 * that CPU's occupant. The occupant is charged when it leaves, since only then is it certain who that was.
 */
#include "analysis/explain/walk.h"

static const struct kt_who nobody = {-1, KT_NO_PRIORITY, NULL};

static struct kt_stall_cause plain_cause(enum kt_cause_kind kind)
{
    return (struct kt_stall_cause){
        .kind = kind, .task = nobody, .lowest_priority = KT_NO_PRIORITY, .number = -1};
}

static struct kt_stall_cause irq_cause(enum kt_irq_kind irq, const char *name, int64_t number)
{
    struct kt_stall_cause cause = plain_cause(irq == KT_IRQ_SOFT  ? KT_CAUSE_SOFTIRQ
                                              : irq == KT_IRQ_NMI ? KT_CAUSE_NMI
                                                                  : KT_CAUSE_IRQ);
    cause.name = name;
    cause.number = irq == KT_IRQ_HARD ? number : -1;
    return cause;
}

static bool is_same_cause(const struct kt_stall_cause *a, const struct kt_stall_cause *b)
{
    return a->kind == b->kind && a->task.pid == b->task.pid && a->name == b->name && a->number == b->number;
}

static kt_error *charge(struct kt_stall_walk *walk, struct kt_stall_cause cause, int64_t time, bool is_new)
{
    struct kt_explanation *explanation = walk->explanation;
    struct kt_map_slot *slot;
    if (time <= 0)
        return NULL;
    uint64_t key = kt_hash64((uintptr_t)cause.name ^ (uint64_t)cause.number) +
                   ((uint64_t)cause.task.pid << 8 | cause.kind);
    while ((slot = kt_map_insert(&walk->cause_numbers, key)) && slot->number &&
           !is_same_cause(&explanation->causes.items[slot->number - 1], &cause))
        key++;
    KT_NEED(slot && (slot->number || KT_PUSH(&explanation->causes, cause)));
    slot->number = slot->number ?: explanation->causes.count;
    struct kt_stall_cause *known = &explanation->causes.items[slot->number - 1];
    known->time += time;
    known->count += is_new;
    known->task.name = cause.task.name;
    if (known->task.priority == KT_NO_PRIORITY ||
        (cause.task.priority != KT_NO_PRIORITY && cause.task.priority < known->task.priority))
        known->task.priority = cause.task.priority;
    known->lowest_priority = KT_MAX(known->lowest_priority, cause.lowest_priority);
    return NULL;
}

/* Takes the time from the last charge up to `time`. */
static int64_t handle_time(struct kt_stall_walk *walk, int64_t time)
{
    time = KT_MIN(time, walk->stall->end);
    if (time <= walk->charged_until)
        return 0;
    int64_t length = kt_wrapping_sub(time, walk->charged_until);
    walk->charged_until = time;
    return length;
}

static kt_error *advance(struct kt_stall_walk *walk, int64_t time)
{
    const struct kt_walk_cpu *cpu = kt_walk_cpu(walk, walk->queue_cpu);
    KT_NEED(cpu);
    int64_t length = handle_time(walk, time);
    /* A timer's function stands for its interrupt where that was not recorded. */
    const struct kt_irq_frame *frame = kt_walk_irq(cpu) ?: cpu->depth ? &cpu->frames[cpu->depth - 1] : NULL;
    if (!frame || !length) {
        walk->unclaimed.time += length;
        walk->unclaimed.during_wakeup += walk->is_being_woken ? length : 0;
        return NULL;
    }
    uint64_t *counted = &walk->counted_frames[frame - cpu->frames];
    bool is_new = *counted != frame->ref + 1;
    *counted = frame->ref + 1;
    kt_walk_rests_on(walk, frame->time);
    struct kt_stall_cause cause = irq_cause(frame->irq, frame->name, frame->number);
    cause.is_timer = frame->is_timer;
    return charge(walk, cause, length, is_new);
}

static kt_error *charge_idle(struct kt_stall_walk *walk, struct kt_unclaimed unclaimed)
{
    struct kt_stall_cause cause = plain_cause(KT_CAUSE_IDLE_EXIT);
    /* It did not run here, and nothing says when it left. */
    if (!walk->has_migrations && walk->queue_cpu != walk->stall->cpu)
        cause.kind = KT_CAUSE_MIGRATION;
    else
        cause.number = walk->idle_state;
    KT_TRY(charge(walk, plain_cause(KT_CAUSE_WAKEUP), unclaimed.during_wakeup, false));
    return charge(walk, cause, unclaimed.time - unclaimed.during_wakeup, false);
}

/* `other_priority` is another that the task had meanwhile. */
static kt_error *claim(struct kt_stall_walk *walk, struct kt_who task, int32_t other_priority)
{
    struct kt_unclaimed unclaimed = walk->unclaimed;
    struct kt_stall_cause cause = plain_cause(KT_CAUSE_UNKNOWN);
    walk->unclaimed = (struct kt_unclaimed){0};
    if (!task.pid)
        return charge_idle(walk, unclaimed);
    if (task.pid > 0) {
        cause.kind = task.pid == walk->stall->task.pid ? KT_CAUSE_SELF : KT_CAUSE_TASK;
        cause.task = task;
        cause.lowest_priority = KT_MAX(task.priority, other_priority);
        if (other_priority != KT_NO_PRIORITY)
            cause.task.priority =
                task.priority == KT_NO_PRIORITY ? other_priority : KT_MIN(task.priority, other_priority);
    }
    return charge(walk, cause, unclaimed.time, cause.kind == KT_CAUSE_TASK);
}

static kt_error *claim_for_occupant(struct kt_stall_walk *walk)
{
    return claim(walk, kt_who_is(kt_sched_occupant(walk->sched, walk->queue_cpu, NULL)), KT_NO_PRIORITY);
}

static kt_error *handle_switch(struct kt_stall_walk *walk, const kt_event *event)
{
    struct kt_who occupant = kt_who_is(kt_sched_occupant(walk->sched, walk->queue_cpu, NULL));
    struct kt_who leaver = kt_who_named(event, KT_PID);
    KT_NEED(leaver.name);
    /* If they differ, a switch is missing. */
    KT_TRY(claim(walk, occupant.pid < 0 || occupant.pid == leaver.pid ? leaver : nobody, occupant.priority));
    walk->idle_state = -1;
    return NULL;
}

static kt_error *queue_on(struct kt_stall_walk *walk, int32_t number)
{
    const struct kt_walk_cpu *cpu = kt_walk_cpu(walk, number);
    KT_NEED(cpu);
    walk->queue_cpu = number;
    walk->idle_state = kt_sched_idle_state(walk->sched, number);
    if (walk->has_switches && kt_sched_has_record(walk->sched, number, walk->stall->start))
        kt_walk_rests_on(walk, cpu->slice_at_start);
    return NULL;
}

/* From the start of the stall. A task that is woken early has first to get off its CPU. */
static kt_error *start_afresh(struct kt_stall_walk *walk)
{
    const struct kt_stall *stall = walk->stall;
    struct kt_stall_cause self = plain_cause(KT_CAUSE_SELF);
    self.task = stall->task;
    self.lowest_priority = stall->task.priority;
    walk->explanation->causes.count = 0;
    kt_map_clear(&walk->cause_numbers);
    memset(walk->counted_frames, 0, sizeof(walk->counted_frames));
    walk->unclaimed = (struct kt_unclaimed){0};
    walk->charged_until = stall->start;
    return stall->slept_as ? charge(walk, self, handle_time(walk, stall->slept_at), false) : NULL;
}

kt_error *kt_causes_begin(struct kt_stall_walk *walk)
{
    const struct kt_stall *stall = walk->stall;
    KT_TRY(queue_on(walk, stall->cpu));
    KT_TRY(queue_on(walk, stall->first_cpu >= 0 ? stall->first_cpu : stall->cpu));
    return start_afresh(walk);
}

static kt_error *handle_migration(struct kt_stall_walk *walk, const kt_event *event)
{
    struct kt_move move = {event->time, (int32_t)kt_event_role(event, KT_SOURCE_CPU),
                           (int32_t)kt_event_role(event, KT_TARGET_CPU)};
    bool is_first = !walk->explanation->moves.count;
    KT_NEED(KT_PUSH(&walk->explanation->moves, move));
    if (move.to != walk->queue_cpu) {
        KT_TRY(advance(walk, event->time));
        KT_TRY(claim_for_occupant(walk));
        return queue_on(walk, move.to);
    }
    if (!is_first || walk->stall->kind != KT_DELAY_WAKEUP)
        return NULL;
    /* The wake-up has only now chosen this CPU, so what ran here before was not in the way. */
    KT_TRY(start_afresh(walk));
    return charge(walk, plain_cause(KT_CAUSE_MIGRATION), handle_time(walk, event->time), true);
}

/* The first part of a timerlat sample passed before its interrupt came. */
static kt_error *handle_timer_sample(struct kt_stall_walk *walk, const kt_event *event)
{
    const struct kt_stall *stall = walk->stall;
    if (stall->kind || kt_fact_timerlat_context(event) ||
        kt_event_role(event, KT_NUMBER) != stall->sample_number)
        return NULL;
    walk->explanation->interrupted = kt_walk_current(walk, event, &walk->explanation->evidence_from);
    walk->explanation->has_lateness = true;
    walk->explanation->lateness = (int64_t)kt_event_role(event, KT_DURATION);
    KT_TRY(start_afresh(walk));
    return charge(walk, plain_cause(KT_CAUSE_TIMER),
                  handle_time(walk, kt_clamped_add(stall->start, walk->explanation->lateness)), false);
}

/* For an interrupt that is recorded only once it is over, with its length. */
static kt_error *handle_past_irq(struct kt_stall_walk *walk, const kt_event *event)
{
    int64_t length = KT_MIN(KT_MAX((int64_t)kt_event_role(event, KT_DURATION), 0), walk->unclaimed.time);
    enum kt_irq_kind irq = event->type->fact.irq;
    kt_fact_put_irq_name(event, &walk->text);
    const char *name = kt_walk_keep_text(walk);
    KT_NEED(name);
    walk->unclaimed.time -= length;
    walk->unclaimed.during_wakeup = KT_MIN(walk->unclaimed.during_wakeup, walk->unclaimed.time);
    return charge(walk, irq_cause(irq, name, -1), length, true);
}

static kt_error *handle_nmi(struct kt_stall_walk *walk, const kt_event *event)
{
    int64_t length = KT_MAX((int64_t)kt_event_role(event, KT_DURATION), 0);
    KT_TRY(advance(walk, kt_clamped_add(event->time, -length)));
    kt_fact_put_irq_name(event, &walk->text);
    const char *name = kt_walk_keep_text(walk);
    KT_NEED(name);
    return charge(walk, irq_cause(KT_IRQ_NMI, name, -1), handle_time(walk, event->time), true);
}

static kt_error *handle_on_queue_cpu(struct kt_stall_walk *walk, const kt_event *event)
{
    enum kt_fact_kind kind = event->type->fact.kind;
    if (kind == KT_FACT_NMI)
        return handle_nmi(walk, event);
    KT_TRY(advance(walk, event->time));
    if (kind == KT_FACT_SWITCH)
        return handle_switch(walk, event);
    if (kind == KT_FACT_TIMERLAT)
        return handle_timer_sample(walk, event);
    if (kind == KT_FACT_IRQ_NOISE && !walk->has_irq_entries)
        return handle_past_irq(walk, event);
    if (kind != KT_FACT_TASK_NOISE || walk->has_switches)
        return NULL;
    struct kt_who task = kt_who_named(event, KT_PID);
    KT_NEED(task.name);
    walk->has_task_noise = true;
    return claim(walk, task, KT_NO_PRIORITY);
}

kt_error *kt_causes_handle(struct kt_stall_walk *walk, const kt_event *event)
{
    enum kt_fact_kind kind = event->type->fact.kind;
    bool is_on_task = (kind == KT_FACT_WAKEUP || kind == KT_FACT_MIGRATE) &&
                      (int32_t)kt_event_role(event, KT_PID) == walk->stall->task.pid;
    if (is_on_task && kind == KT_FACT_MIGRATE)
        return handle_migration(walk, event);
    if (is_on_task) {
        KT_TRY(advance(walk, event->time));
        walk->is_being_woken = false;
        return NULL;
    }
    return event->stream->cpu == walk->queue_cpu ? handle_on_queue_cpu(walk, event) : NULL;
}

kt_error *kt_causes_end(struct kt_stall_walk *walk)
{
    const struct kt_stall *stall = walk->stall;
    KT_TRY(advance(walk, stall->end));
    if (walk->queue_cpu != stall->cpu)
        KT_NEED(
            KT_PUSH(&walk->explanation->moves, (struct kt_move){KT_NO_TIME, walk->queue_cpu, stall->cpu}));
    /* The last task that made noise gave way to the one that took the sample. */
    if (!walk->has_switches)
        return claim(walk, walk->has_task_noise ? stall->task : nobody, KT_NO_PRIORITY);
    return claim_for_occupant(walk);
}
