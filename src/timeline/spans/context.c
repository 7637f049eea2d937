/* What else a task or a CPU is in the middle of: work items, timers, reclaim and page faults. */
#include "timeline/sched/sched.h"
#include "timeline/spans/handlers.h"

struct kt_task_context *kt_context_of(struct kt_task *task)
{
    if (task->context || !(task->context = calloc(1, sizeof(*task->context))))
        return task->context;
    for (size_t i = 0; i < KT_COUNT(task->context->activities); i++)
        task->context->activities[i].start = KT_NEVER;
    task->context->activated_at = KT_NEVER;
    return task->context;
}

void kt_free_context(struct kt_task_context *context)
{
    if (!context)
        return;
    free(context->markers.items);
    kt_buffer_free(&context->marker_names);
    free(context);
}

struct kt_state_totals kt_state_totals_at(const struct kt_task *task, int64_t time)
{
    struct kt_state_totals totals = task->context->totals;
    int64_t *open = &totals.in[task->state < KT_TASK_DEAD ? task->state : KT_TASK_BLOCKED];
    *open =
        kt_wrapping_add(*open, task->is_known && time > task->since ? kt_wrapping_sub(time, task->since) : 0);
    return totals;
}

/*
 * A task whose state is unknown may turn out to have been running, so running is what the other states leave.
 * One that writes the end of a span with no switch since it began has not left its CPU.
 */
struct kt_time_split kt_split_since(const struct kt_model *model, const struct kt_task *task,
                                    const struct kt_state_totals *before, const struct kt_time_span *span)
{
    struct kt_time_split split = {model->setup->subscription->needs_splits &&
                                      span->outcome != KT_ACROSS_GAP &&
                                      model->machines[task->machine->index].has_switches,
                                  {0}};
    bool is_on_cpu =
        task->state == KT_TASK_UNKNOWN && span->outcome == KT_TIMED && !kt_task_is_filtered(model, task);
    struct kt_state_totals now = is_on_cpu ? task->context->totals : kt_state_totals_at(task, span->end);
    int64_t left = kt_length_of(span);
    for (int state = KT_TASK_DEAD; split.is_known && state-- > 0;) {
        split.in_state[state] =
            state == KT_TASK_RUNNING
                ? 0
                : KT_MAX(0, KT_MIN(left, kt_wrapping_sub(now.in[state], before->in[state])));
        left -= split.in_state[state];
    }
    split.in_state[KT_TASK_RUNNING] = split.is_known ? left : 0;
    return split;
}

static kt_error *tell(struct kt_model *model, struct kt_open_activity *open, enum kt_activity_kind kind,
                      struct kt_time_span span)
{
    struct kt_activity told = {span, kind, open->function, open->by, 0, 0, open->caused_at};
    told.span.start = open->start;
    open->start = KT_NEVER;
    if (told.span.start == KT_NEVER || !model->listener->activity)
        return NULL;
    kt_judge(model, KT_CLASS_ANY, NULL, &told.span);
    return model->listener->activity(&told, &model->to);
}

kt_error *kt_end_context(struct kt_model *model, struct kt_task *task, int64_t time, bool trace_ends)
{
    struct kt_task_context *context = task->context;
    KT_TRY(kt_end_markers(model, task, time, trace_ends));
    for (enum kt_activity_kind kind = 0; trace_ends && kind < KT_ACTIVITY_PAGE_FAULT; kind++)
        KT_TRY(tell(model, &context->activities[kind], kind,
                    (struct kt_time_span){0, time, task->machine, task->ref, -1, KT_WITHOUT_END, true}));
    if (trace_ends && context->lock.lock && model->listener->lock_wait) {
        context->lock.span.end = time;
        context->lock.span.outcome = KT_WITHOUT_END;
        kt_judge(model, KT_CLASS_ANY, NULL, &context->lock.span);
        KT_TRY(model->listener->lock_wait(&context->lock, &model->to));
    }
    kt_free_context(context);
    task->context = NULL;
    return NULL;
}

static struct kt_pending_key key_of(const struct kt_model *model, const struct kt_merged_event *merged,
                                    enum kt_pending_kind kind)
{
    return (struct kt_pending_key){kind, kt_owner_of(model, merged)->machine, {merged->event->object}, {0}};
}

/* An interrupt has no task of its own, whichever it came upon. */
static struct kt_time_span origin_of(const struct kt_model *model, const struct kt_merged_event *merged)
{
    const struct kt_interrupt_stack *stack = &model->interrupts[kt_owner_of(model, merged)->cpu_index];
    struct kt_time_span span = kt_span_at(model, merged);
    if (merged->event->context == 'h' || merged->event->context == 's' ||
        (stack->depth && !stack->open[stack->depth - 1].is_preempted))
        span.task = (struct kt_task_ref){0};
    return span;
}

static kt_error *remember(struct kt_model *model, const struct kt_merged_event *merged,
                          enum kt_pending_kind kind)
{
    struct kt_pending_key key = key_of(model, merged, kind);
    struct kt_pending *pending = kt_pending_find(model, &key);
    KT_TRY(pending ? NULL : kt_pending_add(model, &key, key.text, kt_span_at(model, merged), &pending));
    pending->span = origin_of(model, merged);
    pending->value = merged->event->result;
    return NULL;
}

static void begin_remembered(struct kt_model *model, const struct kt_merged_event *merged,
                             enum kt_pending_kind kind, struct kt_open_activity *open, int64_t *value)
{
    struct kt_pending_key key = key_of(model, merged, kind);
    struct kt_pending *pending = kt_pending_find(model, &key);
    *open = (struct kt_open_activity){merged->event->time, merged->event->what,
                                      pending ? pending->span.task : (struct kt_task_ref){.pid = -1},
                                      pending ? pending->span.start : KT_NEVER};
    *value = pending ? pending->value : -1;
    if (pending)
        kt_pending_remove(model, pending);
}

static kt_error *handle_boost(struct kt_model *model, const struct kt_merged_event *merged)
{
    const struct kt_timeline_event *event = merged->event;
    struct kt_activity boost = {
        kt_span_at(model, merged), KT_ACTIVITY_BOOST, NULL, model->slots[merged->task]->ref, event->number,
        event->other_priority,     event->time};
    struct kt_task_context *lender = kt_context_of(model->slots[merged->task]);
    KT_NEED(lender);
    lender->has_lent |= boost.new_priority < boost.old_priority && merged->other != merged->task;
    boost.span.task = model->slots[merged->other]->ref;
    boost.span.task.name = *event->other_name ? event->other_name : boost.span.task.name;
    return model->listener->activity ? model->listener->activity(&boost, &model->to) : NULL;
}

/* A softirq with work left raises itself, and a handler's thread stands for its interrupt. */
static int32_t raiser_of(const struct kt_model *model, const struct kt_merged_event *merged)
{
    const struct kt_interrupt_stack *stack = &model->interrupts[kt_owner_of(model, merged)->cpu_index];
    const struct kt_open_interrupt *open = stack->depth ? &stack->open[stack->depth - 1] : NULL;
    struct kt_span name = kt_span_of(model->slots[merged->task]->ref.name);
    if (open && !open->is_preempted && open->kind == KT_IRQ_SOFT && open->number == merged->event->number &&
        merged->event->context != 'h')
        return open->raised_by;
    return kt_span_starts(name, "irq/") || kt_span_starts(name, "napi/") ? 0
                                                                         : origin_of(model, merged).task.pid;
}

static kt_error *handle_on_cpu(struct kt_model *model, const struct kt_merged_event *merged)
{
    const struct kt_timeline_event *event = merged->event;
    struct kt_cpu_context *cpu = &model->contexts[kt_owner_of(model, merged)->cpu_index];
    int64_t due;
    if (event->kind == KT_FACT_TIMER_EXIT)
        return tell(model, &cpu->timer, KT_ACTIVITY_TIMER, kt_span_at(model, merged));
    if (event->kind == KT_FACT_SOFTIRQ_RAISE) {
        int32_t *raised_by = &cpu->raised_by[(uint32_t)event->number % KT_SOFTIRQ_COUNT];
        *raised_by = *raised_by ?: (int32_t)((uint32_t)raiser_of(model, merged) + 1);
        return NULL;
    }
    begin_remembered(model, merged, KT_PENDING_TIMER, &cpu->timer, &due);
    cpu->timer_late = due >= 0 && event->result >= 0 ? event->result - due : KT_NEVER;
    return NULL;
}

kt_error *kt_handle_activity(struct kt_model *model, const struct kt_merged_event *merged)
{
    const struct kt_timeline_event *event = merged->event;
    enum kt_activity_kind kind =
        event->what && event->kind != KT_FACT_WORK_END ? KT_ACTIVITY_COMPACTION : KT_ACTIVITY_RECLAIM;
    int64_t unused;
    if (event->kind == KT_FACT_INHERIT)
        return handle_boost(model, merged);
    if (event->kind == KT_FACT_TIMER_START || event->kind == KT_FACT_WORK_QUEUE)
        return remember(model, merged,
                        event->kind == KT_FACT_WORK_QUEUE ? KT_PENDING_WORK : KT_PENDING_TIMER);
    if (event->kind == KT_FACT_TIMER_ENTRY || event->kind == KT_FACT_TIMER_EXIT ||
        event->kind == KT_FACT_SOFTIRQ_RAISE)
        return handle_on_cpu(model, merged);
    struct kt_task_context *context = kt_context_of(model->slots[merged->task]);
    KT_NEED(context);
    struct kt_open_activity *open = context->activities, begun = {event->time, NULL, {.pid = -1}, KT_NEVER};
    switch (event->kind) {
    case KT_FACT_WORK_START:
        begin_remembered(model, merged, KT_PENDING_WORK, &open[KT_ACTIVITY_WORK], &unused);
        return NULL;
    case KT_FACT_WORK_END:
        return tell(model, &open[KT_ACTIVITY_WORK], KT_ACTIVITY_WORK, kt_span_at(model, merged));
    case KT_FACT_RECLAIM_START:
        open[kind] = begun;
        return NULL;
    case KT_FACT_RECLAIM_END:
        return tell(model, &open[kind], kind, kt_span_at(model, merged));
    case KT_FACT_MMAP_LOCK_WAIT:
        open[KT_ACTIVITY_MMAP_LOCK] = begun;
        return NULL;
    case KT_FACT_MMAP_LOCK_TAKEN:
        return tell(model, &open[KT_ACTIVITY_MMAP_LOCK], KT_ACTIVITY_MMAP_LOCK, kt_span_at(model, merged));
    default:
        /* A fault lasts until the task is next seen outside it: in a system call, a marker or another fault.
         */
        open[KT_ACTIVITY_PAGE_FAULT] = begun;
        return tell(model, &begun, KT_ACTIVITY_PAGE_FAULT, kt_span_at(model, merged));
    }
}
