/* Follows each task's stack of calls, and parts each call's time into its own, its callees', sleep and
 * interrupts. */
#include "timeline/spans/handlers.h"

#define FRAME_LIMIT 4096
#define FIRST_FRAMES 8
/* Text gives the times of events to the microsecond, and durations to the nanosecond. */
#define ROUNDING_NS 2000

KT_HOT_INLINE void add_time(int64_t *sum, int64_t time)
{
    *sum = kt_wrapping_add(*sum, time);
}

KT_HOT_INLINE int64_t within(int64_t time, int64_t most)
{
    return KT_MAX(0, KT_MIN(time, most));
}

KT_HOT_INLINE struct kt_call_frame *top_of(struct kt_call_stack *stack)
{
    return stack->count ? &stack->frames[stack->count - 1] : NULL;
}

KT_HOT_INLINE struct kt_call describe(const struct kt_model *model, const struct kt_task *task,
                                      const struct kt_call_frame *frame, int64_t end, enum kt_outcome outcome)
{
    return (struct kt_call){{frame->start, KT_MAX(frame->start, end), task->machine,
                             kt_ref_of(model, task, frame->comm), frame->cpu, outcome, true},
                            frame->function,
                            frame->path,
                            (uint32_t)KT_MAX(frame->depth, 0),
                            frame->is_of_kernel,
                            -1,
                            0,
                            0,
                            0,
                            frame->parts.asleep_in_self};
}

/* Gives up on all but the outermost `kept` calls. Those are known to have lasted until `end`. */
static kt_error *abandon(struct kt_model *model, struct kt_task *task, size_t kept, int64_t end,
                         enum kt_outcome outcome)
{
    struct kt_call_stack *stack = task->calls;
    for (; stack->count > kept; stack->count--) {
        const struct kt_call_frame *frame = top_of(stack);
        struct kt_call told = describe(model, task, frame, end, outcome);
        KT_TRY(model->listener->call && kt_marks_choose(frame->marks, frame->marks)
                   ? model->listener->call(&told, &model->to)
                   : NULL);
    }
    stack->irq_nesting = stack->count < stack->irq_frames ? 0 : stack->irq_nesting;
    return NULL;
}

/* Their exits were not recorded, and nothing shows them to have lasted. */
KT_HOT_INLINE kt_error *abandon_from_depth(struct kt_model *model, struct kt_task *task, int64_t depth)
{
    size_t kept = task->calls->count;
    while (kept && task->calls->frames[kept - 1].depth >= depth)
        kept--;
    return KT_UNLIKELY(kept < task->calls->count) ? abandon(model, task, kept, INT64_MIN, KT_WITHOUT_END)
                                                  : NULL;
}

/* While it was away, the task may have run on any CPU that lost events. */
static kt_error *check_for_gap(struct kt_model *model, struct kt_task *task, int64_t time, bool was_away)
{
    const struct kt_coverage *coverage = model->setup->coverage;
    const struct kt_gap_list *gaps = was_away && !model->setup->subscription->trusts_pinning
                                         ? kt_gaps_of_machine(coverage, KT_CLASS_CALL, task->machine)
                                         : kt_gaps_of_cpu(coverage, KT_CLASS_CALL, task->calls->cpu_index);
    return kt_has_gap(gaps, task->calls->seen_at, time)
               ? abandon(model, task, 0, task->calls->seen_at, KT_ACROSS_GAP)
               : NULL;
}

/* It has been away since it was last seen if it has changed CPU, or another task has had this one. */
KT_HOT_INLINE kt_error *see(struct kt_model *model, struct kt_task *task, uint32_t cpu_index, int64_t time,
                            bool was_away)
{
    struct kt_call_stack *stack = task->calls;
    was_away |= model->cpus[cpu_index].caller != task->key;
    model->cpus[cpu_index].caller = task->key;
    if (!stack)
        return NULL;
    was_away |= stack->cpu_index != cpu_index;
    KT_TRY(KT_UNLIKELY(model->setup->coverage->lists) && stack->count
               ? check_for_gap(model, task, time, was_away)
               : NULL);
    struct kt_call_frame *top = KT_UNLIKELY(was_away) ? top_of(stack) : NULL;
    /* A program's own events are too far apart to show when it slept. */
    if (top && top->is_of_kernel) {
        int64_t away = KT_MAX(0, kt_wrapping_sub(time, stack->seen_at));
        add_time(&top->parts.asleep, away);
        add_time(&top->parts.asleep_in_self, away);
        add_time(&top->parts.not_own, away);
    }
    stack->cpu_index = cpu_index;
    stack->seen_at = time;
    return NULL;
}

const struct kt_call_path *kt_call_path_of(struct kt_model *model, const struct kt_call_path *caller,
                                           const char *name)
{
    struct kt_call_path path = {caller, name};
    return kt_parser_intern(model->setup->parser, model->to.worker,
                            (struct kt_span){(const char *)&path, sizeof(path)});
}

static kt_error *find_path(struct kt_model *model, const struct kt_merged_event *merged,
                           const struct kt_call_frame *caller, struct kt_call_frame *frame)
{
    const char *root = merged->event->pid == 0 ? "<idle>" : merged->comm ?: "<...>";
    const struct kt_call_path *above = caller ? caller->path : NULL;
    KT_NEED(above || ((root = kt_parser_intern(model->setup->parser, model->to.worker, kt_span_of(root))) &&
                      (above = kt_call_path_of(model, NULL, root))));
    KT_NEED(frame->path = kt_call_path_of(model, above, frame->function->name));
    return NULL;
}

static kt_error *make_room(struct kt_task *task)
{
    size_t capacity = task->calls ? KT_MAX(2 * task->calls->capacity, FIRST_FRAMES) : FIRST_FRAMES;
    struct kt_call_stack *stack = realloc(task->calls, kt_call_stack_size(capacity));
    KT_NEED(stack);
    if (!task->calls)
        memset(stack, 0, sizeof(*stack));
    stack->capacity = capacity;
    task->calls = stack;
    return NULL;
}

KT_HOT_INLINE kt_error *enter(struct kt_model *model, struct kt_task *task,
                              const struct kt_merged_event *merged)
{
    const struct kt_timeline_event *event = merged->event;
    const struct kt_stream_owner *owner = kt_owner_of(model, merged);
    const struct kt_function *function = event->what;
    KT_TRY(KT_UNLIKELY(!task->calls || task->calls->count == task->calls->capacity) ? make_room(task) : NULL);
    KT_TRY(see(model, task, owner->cpu_index, event->time, function->resumes_task));
    struct kt_call_stack *stack = task->calls;
    int32_t depth = event->detail & KT_HAS_DEPTH ? event->number : (int32_t)stack->count;
    KT_TRY(abandon_from_depth(model, task, stack->count < FRAME_LIMIT ? depth : INT64_MIN));
    const struct kt_call_frame *caller = top_of(stack);
    struct kt_call_frame *frame = &stack->frames[stack->count++];
    *frame = (struct kt_call_frame){function,
                                    NULL,
                                    merged->comm,
                                    event->time,
                                    {0},
                                    depth,
                                    owner->cpu,
                                    merged->marks,
                                    function->is_interrupt || (caller && caller->in_interrupt),
                                    event->kind == KT_FACT_ENTRY};
    return model->setup->subscription->needs_paths ? find_path(model, merged, caller, frame) : NULL;
}

static kt_error *tell_lone_exit(struct kt_model *model, const struct kt_merged_event *merged)
{
    const struct kt_timeline_event *event = merged->event;
    struct kt_call told = {kt_span_at(model, merged),
                           event->what,
                           NULL,
                           (uint32_t)KT_MAX(event->number, 0),
                           event->kind == KT_FACT_EXIT,
                           (event->detail & KT_HAS_TOTAL) && event->result >= 0 ? event->result : -1,
                           0,
                           0,
                           0,
                           0};
    told.span.outcome = KT_WITHOUT_START;
    return model->listener->call && told.span.chosen ? model->listener->call(&told, &model->to) : NULL;
}

KT_HOT_INLINE kt_error *finish_call(struct kt_model *model, struct kt_task *task, int64_t total,
                                    const struct kt_merged_event *exit)
{
    const struct kt_call_frame *frame = &task->calls->frames[--task->calls->count];
    struct kt_call_parts parts = frame->parts;
    /* With its option sleep-time off, the kernel leaves sleep out of the total. */
    if (KT_UNLIKELY(parts.asleep > total && parts.asleep - total > ROUNDING_NS))
        parts = (struct kt_call_parts){kt_wrapping_sub(parts.not_own, parts.asleep), 0, parts.interrupted, 0};
    parts.asleep = within(parts.asleep, total);
    parts.interrupted = within(parts.interrupted, total - parts.asleep);
    struct kt_call_frame *caller = top_of(task->calls);
    if (caller) {
        add_time(&caller->parts.not_own, total);
        add_time(&caller->parts.asleep, parts.asleep);
        add_time(&caller->parts.interrupted,
                 frame->function->is_interrupt ? total - parts.asleep : parts.interrupted);
    }
    if (!model->listener->call || !kt_marks_choose(frame->marks, exit->marks))
        return NULL;
    struct kt_call told = describe(model, task, frame, exit->event->time, KT_TIMED);
    told.total = total;
    told.self = total - within(parts.not_own, total);
    told.asleep = parts.asleep;
    told.interrupted = parts.interrupted;
    return model->listener->call(&told, &model->to);
}

/* A program's exit has no depth, and belongs to the innermost call of its function. */
KT_HOT_INLINE int64_t depth_of_exit(const struct kt_call_stack *stack, const struct kt_timeline_event *event)
{
    if (KT_LIKELY(event->detail & KT_HAS_DEPTH))
        return event->number;
    for (size_t at = stack->count; at-- > 0;)
        if (!event->what || stack->frames[at].function == event->what)
            return stack->frames[at].depth;
    return INT32_MAX;
}

KT_HOT_INLINE kt_error *leave(struct kt_model *model, struct kt_task *task,
                              const struct kt_merged_event *merged)
{
    const struct kt_timeline_event *event = merged->event;
    KT_TRY(see(model, task, kt_owner_of(model, merged)->cpu_index, event->time, false));
    if (KT_UNLIKELY(!task->calls))
        return tell_lone_exit(model, merged);
    int64_t depth = depth_of_exit(task->calls, event);
    KT_TRY(abandon_from_depth(model, task, depth + 1));
    const struct kt_call_frame *top = top_of(task->calls);
    if (KT_UNLIKELY(!top || top->depth != depth || (event->what && top->function != event->what))) {
        KT_TRY(abandon_from_depth(model, task, depth));
        return tell_lone_exit(model, merged);
    }
    int64_t total = event->detail & KT_HAS_TOTAL ? event->result : kt_wrapping_sub(event->time, top->start);
    /* It may have returned on a CPU that was not recorded, and this be the end of a later call. */
    if (KT_UNLIKELY(top->parts.asleep) && kt_covered(model, task->machine)->lacks_cpus &&
        !model->setup->subscription->trusts_pinning &&
        kt_wrapping_sub(kt_wrapping_sub(event->time, top->start), total) > ROUNDING_NS) {
        KT_TRY(abandon_from_depth(model, task, depth));
        return tell_lone_exit(model, merged);
    }
    return KT_LIKELY(total >= 0) ? finish_call(model, task, total, merged)
                                 : abandon(model, task, task->calls->count - 1, INT64_MIN, KT_ACROSS_GAP);
}

static void handle_irq_event(struct kt_call_stack *stack, const struct kt_timeline_event *event)
{
    struct kt_call_frame *top = top_of(stack);
    if (!top || top->in_interrupt)
        return;
    if (event->kind == KT_FACT_IRQ_ENTRY) {
        /* If the call that was interrupted is over, the exit was not recorded. */
        if (stack->irq_nesting && stack->count >= stack->irq_frames &&
            stack->frames[stack->irq_frames - 1].start <= stack->irq_start) {
            stack->irq_nesting++;
            return;
        }
        stack->irq_nesting = 1;
        stack->irq_frames = stack->count;
        stack->irq_start = event->time;
        stack->before_irq = top->parts;
    } else if (stack->irq_nesting && !--stack->irq_nesting && stack->count == stack->irq_frames &&
               top->start <= stack->irq_start) {
        int64_t length = KT_MAX(0, kt_wrapping_sub(event->time, stack->irq_start));
        int64_t asleep = within(kt_wrapping_sub(top->parts.asleep, stack->before_irq.asleep), length);
        top->parts.not_own = kt_wrapping_add(stack->before_irq.not_own, length);
        top->parts.interrupted = kt_wrapping_add(stack->before_irq.interrupted, length - asleep);
    }
}

kt_error *kt_handle_call(struct kt_model *model, const struct kt_merged_event *merged)
{
    const struct kt_timeline_event *event = merged->event;
    struct kt_task *task = model->slots[merged->task];
    if (event->kind == KT_FACT_ENTRY || event->kind == KT_FACT_USER_ENTRY)
        return enter(model, task, merged);
    if (KT_LIKELY(event->kind == KT_FACT_EXIT || event->kind == KT_FACT_USER_EXIT))
        return leave(model, task, merged);
    uint32_t cpu_index = kt_owner_of(model, merged)->cpu_index;
    KT_TRY(see(model, task, cpu_index, event->time, false));
    if (event->kind == KT_FACT_SWITCH)
        return see(model, model->slots[merged->other], cpu_index, event->time, false);
    if (task->calls)
        handle_irq_event(task->calls, event);
    return NULL;
}

void kt_skip_calls(struct kt_model *model, const struct kt_merged_event *merged, int64_t total)
{
    struct kt_call_stack *stack = model->slots[merged->task]->calls;
    if (!stack)
        return;
    stack->seen_at = merged->event->time;
    if (stack->count)
        add_time(&top_of(stack)->parts.not_own, total);
}

kt_error *kt_end_calls(struct kt_model *model, struct kt_task *task, int64_t time, bool trace_ends)
{
    struct kt_call_stack *stack = task->calls;
    if (trace_ends && stack->count && model->cpus[stack->cpu_index].caller == task->key)
        KT_TRY(check_for_gap(model, task, time + (time < INT64_MAX), false));
    return abandon(model, task, 0, stack->seen_at, KT_WITHOUT_END);
}
