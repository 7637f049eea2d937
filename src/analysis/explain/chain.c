/* Follows who woke whom, which locks they waited for, and who lent a priority. */
#include "analysis/explain/walk.h"

static bool is_softirq_thread(const char *name)
{
    return kt_span_starts(kt_span_of(name), "ksoftirqd/") || kt_span_starts(kt_span_of(name), "ktimers/");
}

static bool is_thread_of(const char *name, const struct kt_irq_frame *irq)
{
    struct kt_span rest = kt_span_of(name);
    uint64_t number;
    return irq->name && irq->irq == KT_IRQ_HARD && kt_span_is(kt_span_cut(&rest, '/'), "irq") &&
           kt_span_parse_digits(&rest, 10, &number) && number == (uint64_t)irq->number;
}

static void find_context(struct kt_link *link, const struct kt_walk_cpu *cpu, const kt_event *event)
{
    const struct kt_irq_frame *irq = kt_walk_irq(cpu);
    char context = kt_fact_context(event);
    /* An interrupt that was not recorded has come on top of the softirq. */
    if (irq && irq->irq == KT_IRQ_SOFT && context == 'h' && !cpu->frames[cpu->depth - 1].is_timer)
        irq = NULL;
    /* The kernel wakes these on its way out of an interrupt, after the event that ends it. */
    if (!cpu->depth && !context && cpu->just_left.name &&
        (!link->waker.pid || is_softirq_thread(link->woken.name)))
        irq = &cpu->just_left;
    /* And it wakes a handler's thread once the handler has returned. */
    if (is_thread_of(link->woken.name, &cpu->just_left))
        irq = &cpu->just_left;
    if (irq)
        link->irq = *irq;
    if (irq != &cpu->just_left && cpu->depth && cpu->frames[cpu->depth - 1].is_timer)
        link->timer = cpu->frames[cpu->depth - 1];
    if (!link->irq.name && !link->timer.name)
        link->context = context ?: link->waker.pid ? 0 : 'h';
    if (irq || cpu->depth)
        link->evidence_from = KT_MIN(link->evidence_from, cpu->depth ? cpu->frames[0].time : irq->time);
}

static bool is_by_task(const struct kt_link *link)
{
    return !link->irq.name && !link->timer.name && !link->context && link->waker.pid > 0;
}

static kt_error *handle_wakeup(struct kt_stall_walk *walk, const kt_event *event, struct kt_walk_cpu *cpu)
{
    struct kt_link link = {.time = event->time, .evidence_from = event->time, .cpu = event->stream->cpu};
    link.woken = kt_who_named(event, KT_PID);
    link.waker = kt_walk_current(walk, event, &link.evidence_from);
    struct kt_walk_task *woken = kt_walk_task(walk, link.woken.pid);
    KT_NEED(woken && link.woken.name);
    bool completes = event->type->fact.kind == KT_FACT_WAKEUP, has_begun = completes && woken->is_being_woken;
    woken->is_being_woken = !completes;
    if (has_begun || (kt_event_has_role(event, KT_SUCCESS) && !kt_event_role(event, KT_SUCCESS)))
        return NULL;
    find_context(&link, cpu, event);
    const struct kt_walk_task *waker =
        is_by_task(&link) ? kt_map_pointer(&walk->tasks, (uint32_t)link.waker.pid) : NULL;
    KT_NEED(woken->next_chain || (woken->next_chain = KT_NEW(&walk->explanation->arena, struct kt_chain, 1)));
    struct kt_chain *chain = woken->next_chain;
    chain->links[0] = link;
    chain->count = 1;
    /* Tasks that wake each other in turn have no root, so the chain stops where it would come round. */
    for (size_t i = 0; waker && waker->chain && i < waker->chain->count && chain->count < KT_CHAIN_LIMIT;
         i++) {
        if (waker->chain->links[i].woken.pid == link.woken.pid)
            break;
        chain->links[chain->count++] = waker->chain->links[i];
    }
    cpu->stacks_to = &chain->links[0].waker_stacks;
    return NULL;
}

static kt_error *handle_switch(struct kt_stall_walk *walk, const kt_event *event, struct kt_walk_cpu *cpu)
{
    const struct kt_stall *stall = walk->stall;
    int32_t pid = (int32_t)kt_event_role(event, KT_PID);
    struct kt_walk_task *task = kt_walk_task(walk, pid);
    KT_NEED(task);
    task->left_with = (struct kt_stacks){0};
    cpu->stacks_to = pid > 0 ? &task->left_with : NULL;
    if (stall->kind == KT_DELAY_PREEMPTION && pid == stall->task.pid && event->time == stall->start) {
        walk->explanation->preemptor = kt_who_named(event, KT_OTHER_PID);
        KT_NEED(walk->explanation->preemptor.name);
    }
    return NULL;
}

static kt_error *add_contention(struct kt_stall_walk *walk, struct kt_who task,
                                const struct kt_lock_wait *lock, int64_t until)
{
    struct kt_explanation *explanation = walk->explanation;
    size_t at = 0;
    while (at < explanation->contentions.count &&
           (explanation->contentions.items[at].task.pid != task.pid ||
            explanation->contentions.items[at].lock.object != lock->object))
        at++;
    if (at == KT_NOTE_LIMIT)
        return NULL;
    if (at == explanation->contentions.count)
        KT_NEED(KT_PUSH(&explanation->contentions, (struct kt_contention){.task = task, .lock = *lock}));
    struct kt_contention *known = &explanation->contentions.items[at];
    known->count++;
    known->time = kt_wrapping_add(known->time, kt_wrapping_sub(until, lock->since));
    kt_walk_rests_on(walk, lock->since);
    return NULL;
}

static kt_error *handle_lock_event(struct kt_stall_walk *walk, const kt_event *event)
{
    int64_t known_since = event->time;
    struct kt_who who = kt_walk_current(walk, event, &known_since);
    struct kt_walk_task *task = kt_walk_task(walk, who.pid);
    KT_NEED(task);
    struct kt_lock_wait *lock = &task->lock;
    bool is_same = lock->name && lock->object == kt_fact_object(event);
    if (who.pid <= 0)
        return NULL;
    if (event->type->fact.kind == KT_FACT_LOCK_TAKEN) {
        /* A task that spins for a lock on this CPU is in the way meanwhile. */
        if (is_same && walk->has_begun && lock->since >= walk->stall->start &&
            event->stream->cpu == walk->queue_cpu)
            KT_TRY(add_contention(walk, who, lock, event->time));
        lock->name = is_same ? NULL : lock->name;
        return NULL;
    }
    /* A wait for the lock's own inner one, or a mutex that spins and then sleeps, goes on as the same wait.
     */
    uint64_t flags = kt_event_has_role(event, KT_VALUE) ? kt_event_role(event, KT_VALUE) : UINT64_MAX;
    if (lock->name && (is_same || flags == KT_LOCK_SPINS))
        return NULL;
    if (kt_event_has_role(event, KT_TEXT))
        kt_put_span(&walk->text, kt_event_string(event, event->type->fact.fields[KT_TEXT]));
    else
        kt_fact_put_function(event, KT_OBJECT, &walk->text);
    *lock = (struct kt_lock_wait){kt_walk_keep_text(walk), kt_fact_object(event), flags, event->time};
    KT_NEED(lock->name);
    return NULL;
}

static kt_error *handle_boost(struct kt_stall_walk *walk, const kt_event *event)
{
    struct kt_explanation *explanation = walk->explanation;
    int64_t known_since = event->time;
    struct kt_boost boost = {kt_who_named(event, KT_PID),
                             kt_walk_current(walk, event, &known_since),
                             kt_fact_priority(event, KT_OTHER_PRIORITY),
                             1,
                             event->time,
                             known_since};
    int32_t pid = walk->stall->task.pid;
    KT_NEED(boost.task.name);
    if (boost.priority >= boost.task.priority ||
        (boost.task.pid != pid && boost.lender.pid != pid &&
         (!walk->has_begun || event->stream->cpu != walk->queue_cpu)))
        return NULL;
    for (size_t i = 0; i < explanation->boosts.count; i++) {
        struct kt_boost *known = &explanation->boosts.items[i];
        if (known->task.pid == boost.task.pid && known->lender.pid == boost.lender.pid &&
            known->priority == boost.priority) {
            known->count++;
            return NULL;
        }
    }
    KT_NEED(explanation->boosts.count >= KT_NOTE_LIMIT || KT_PUSH(&explanation->boosts, boost));
    return NULL;
}

kt_error *kt_chain_handle(struct kt_stall_walk *walk, const kt_event *event, struct kt_walk_cpu *cpu)
{
    switch (event->type->fact.kind) {
    case KT_FACT_WAKING:
    case KT_FACT_WAKEUP:
        return handle_wakeup(walk, event, cpu);
    case KT_FACT_SWITCH:
        return handle_switch(walk, event, cpu);
    case KT_FACT_LOCK_WAIT:
    case KT_FACT_LOCK_TAKEN:
        return handle_lock_event(walk, event);
    case KT_FACT_INHERIT:
        return handle_boost(walk, event);
    default:
        return NULL;
    }
}

kt_error *kt_chain_handle_delay(struct kt_stall_walk *walk, const struct kt_delay *delay, bool is_the_stall)
{
    struct kt_explanation *explanation = walk->explanation;
    struct kt_walk_task *task = kt_walk_task(walk, delay->task->is.pid);
    KT_NEED(task);
    /* What it lent or was lent when it last ran is over. */
    if (delay->task->is.pid == walk->stall->task.pid && !is_the_stall && delay->end <= walk->stall->start)
        explanation->boosts.count = 0;
    if (delay->kind == KT_DELAY_PREEMPTION) {
        explanation->stacks = is_the_stall ? task->left_with : explanation->stacks;
        return NULL;
    }
    struct kt_chain *chain = task->next_chain;
    task->next_chain = task->chain;
    task->chain = chain;
    if (!chain || !chain->count || chain->links[0].time != delay->start) {
        if (chain)
            chain->count = 0;
        return NULL;
    }
    chain->links[0].lock = task->lock;
    chain->links[0].woken_stacks = task->left_with;
    if (is_the_stall)
        explanation->chain = *chain;
    return NULL;
}

struct timer_search {
    struct kt_selection *selection;
    struct kt_scan *scan;
    struct kt_block block;
};

static kt_error *find_due_time(struct kt_stall_walk *walk, const struct kt_link *link,
                               struct timer_search *search)
{
    kt_trace *trace = walk->replay.subject->trace;
    const struct kt_irq_frame *timer = &link->timer;
    KT_TRY(kt_select_facts(trace, KT_FACT_BIT(KT_FACT_TIMER_START), &search->selection));
    KT_TRY(kt_scan_create(trace, &search->scan));
    KT_TRY(kt_scan_start(search->scan,
                         &(struct kt_scan_options){.selection = search->selection,
                                                   .only_looks = true,
                                                   .start = &(struct kt_position){timer->time, timer->ref},
                                                   .backwards = true}));
    do {
        KT_TRY(kt_scan_next(search->scan, &search->block, KT_BLOCK_ROWS));
        for (size_t i = 0; i < search->block.rows.count; i++) {
            kt_event event;
            kt_row_event(&search->block.rows.items[i], &kt_scan_worker(search->scan, 0)->scratch, &event);
            if (event.stream->source != walk->stall->source)
                continue;
            if (!event.type)
                return NULL;
            if (event.type->fact.kind != KT_FACT_TIMER_START || kt_fact_object(&event) != timer->object)
                continue;
            walk->explanation->has_lateness = kt_coverage_is_unbroken(
                &walk->replay.coverage, walk->stall->source, -1, event.time, timer->time);
            walk->explanation->lateness =
                kt_wrapping_sub(timer->clock, (int64_t)kt_event_role(&event, KT_VALUE));
            walk->explanation->interrupted = link->waker;
            kt_walk_rests_on(walk, event.time);
            return NULL;
        }
    } while (search->block.rows.count);
    return NULL;
}

/* A wake-up from before the task went to sleep is not what it was waiting for. */
static void trim_chain(struct kt_stall_walk *walk)
{
    const struct kt_stall *stall = walk->stall;
    struct kt_chain *chain = &walk->explanation->chain;
    for (size_t i = 1; i < chain->count; i++)
        if ((stall->slept_as && chain->links[i].time < stall->slept_at) ||
            !kt_coverage_is_unbroken(&walk->replay.coverage, stall->source, -1, chain->links[i].time,
                                     stall->start))
            chain->count = i;
}

kt_error *kt_chain_finish(struct kt_stall_walk *walk)
{
    struct kt_explanation *explanation = walk->explanation;
    const struct kt_chain *chain = &explanation->chain;
    trim_chain(walk);
    for (size_t i = 0; i < explanation->boosts.count; i++)
        kt_walk_rests_on(walk, explanation->boosts.items[i].evidence_from);
    for (const struct kt_link *link = chain->links; link < chain->links + chain->count; link++) {
        kt_walk_rests_on(walk, link->evidence_from);
        if (link->woken_stacks.kernel || link->woken_stacks.user)
            kt_walk_rests_on(walk, link->woken_stacks.time);
        if (link->lock.name)
            KT_TRY(add_contention(walk, link->woken, &link->lock, link->time));
    }
    if (!chain->count || !chain->links[chain->count - 1].timer.has_clock)
        return NULL;
    struct timer_search search = {0};
    kt_error *error = find_due_time(walk, &chain->links[chain->count - 1], &search);
    kt_block_free(search.scan, &search.block);
    kt_scan_free(search.scan);
    kt_selection_release(search.selection);
    return error;
}
