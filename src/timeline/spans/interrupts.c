/* Pairs each interrupt's entry with its exit. It stays on its CPU, so only that CPU's events and gaps matter.
 */
#include "timeline/spans/handlers.h"

static struct kt_interrupt describe(const struct kt_model *model, const struct kt_interrupt_stack *stack,
                                    size_t at, int64_t end, enum kt_outcome outcome)
{
    const struct kt_open_interrupt *open = &stack->open[at];
    const struct kt_stream_owner *owner = &model->setup->streams[open->stream];
    return (struct kt_interrupt){
        {open->start, end, owner->machine, {.pid = open->pid, .name = open->comm}, owner->cpu, outcome, true},
        owner->stream,
        open->kind,
        open->number,
        open->name,
        open->elsewhere,
        -1,
        open->raised_by,
        (unsigned)at,
        false,
        false};
}

static kt_error *tell_run(struct kt_model *model, const struct kt_interrupt_stack *stack, size_t at,
                          int64_t end, enum kt_outcome outcome, bool pauses)
{
    if (KT_LIKELY(!model->listener->interrupt_run) || stack->open[at].is_preempted)
        return NULL;
    struct kt_interrupt run = describe(model, stack, at, end, outcome);
    run.span.start = stack->open[at].run_start;
    run.resumes = run.span.start != stack->open[at].start;
    run.pauses = pauses;
    run.span.chosen = kt_marks_choose(stack->open[at].marks, stack->open[at].marks);
    return model->listener->interrupt_run(&run, &model->to);
}

/* Tells of it, and takes it off the stack. With no exit, it is known to have lasted until `end`. */
KT_HOT_INLINE kt_error *settle(struct kt_model *model, struct kt_interrupt_stack *stack, size_t at,
                               int64_t end, enum kt_outcome outcome, const struct kt_merged_event *exit)
{
    struct kt_open_interrupt *open = &stack->open[at];
    if (KT_UNLIKELY(end < open->start || kt_wrapping_sub(end, open->start) < 0)) {
        outcome = KT_ACROSS_GAP;
        end = open->start;
    }
    KT_TRY(tell_run(model, stack, at, KT_MAX(end, open->run_start), outcome, false));
    if (model->listener->interrupt && kt_marks_choose(open->marks, exit ? exit->marks : open->marks)) {
        struct kt_interrupt told = describe(model, stack, at, end, outcome);
        told.result = exit && exit->event->kind == KT_FACT_IRQ_EXIT ? (int32_t)exit->event->result : -1;
        KT_TRY(model->listener->interrupt(&told, &model->to));
    }
    if (outcome == KT_TIMED && at && !open[-1].is_preempted)
        open[-1].elsewhere = kt_wrapping_add(open[-1].elsewhere, end - open->start);
    if (at < --stack->depth)
        memmove(open, open + 1, (stack->depth - at) * sizeof(*open));
    return NULL;
}

/* Gives up on those from `first` on, whose exits were not recorded. One that is preempted may yet end. */
static kt_error *abandon(struct kt_model *model, struct kt_interrupt_stack *stack, size_t first)
{
    for (size_t at = stack->depth; at-- > first;)
        KT_TRY(stack->open[at].is_preempted
                   ? NULL
                   : settle(model, stack, at, stack->open[at].run_start, KT_WITHOUT_END, NULL));
    return NULL;
}

static kt_error *cut_all(struct kt_model *model, struct kt_interrupt_stack *stack, int64_t time,
                         enum kt_outcome outcome)
{
    while (stack->depth)
        KT_TRY(settle(model, stack, stack->depth - 1, KT_MAX(time, stack->open[stack->depth - 1].start),
                      outcome, NULL));
    return NULL;
}

/* The innermost running one that the event can belong to, or `depth`. */
KT_HOT_INLINE size_t find_open(const struct kt_interrupt_stack *stack, const struct kt_timeline_event *event)
{
    for (size_t at = stack->depth; at-- > 0;)
        if (stack->open[at].kind == event->detail && stack->open[at].number == event->number &&
            !stack->open[at].is_preempted)
            return at;
    return stack->depth;
}

static int32_t find_raiser(struct kt_model *model, const struct kt_merged_event *merged)
{
    int32_t *raised_by = &model->contexts[kt_owner_of(model, merged)->cpu_index]
                              .raised_by[(uint32_t)merged->event->number % KT_SOFTIRQ_COUNT];
    int32_t pid = *raised_by - 1;
    *raised_by = 0;
    return pid;
}

KT_HOT_INLINE kt_error *enter(struct kt_model *model, struct kt_interrupt_stack *stack,
                              const struct kt_merged_event *merged, int64_t start)
{
    const struct kt_timeline_event *event = merged->event;
    bool is_soft = event->detail == KT_IRQ_SOFT;
    /* A softirq starts only outside all others, and none starts inside itself. */
    KT_TRY(stack->depth ? abandon(model, stack, is_soft ? 0 : find_open(stack, event)) : NULL);
    if (KT_UNLIKELY(stack->depth == KT_INTERRUPT_DEPTH))
        KT_TRY(settle(model, stack, 0, stack->open[0].run_start, KT_WITHOUT_END, NULL));
    stack->open[stack->depth++] =
        (struct kt_open_interrupt){start,
                                   start,
                                   0,
                                   event->what,
                                   merged->comm,
                                   event->stream,
                                   event->number,
                                   event->pid,
                                   is_soft && model->setup->follows_context ? find_raiser(model, merged) : -1,
                                   0,
                                   event->detail,
                                   merged->marks,
                                   false};
    return NULL;
}

KT_HOT_INLINE kt_error *leave(struct kt_model *model, struct kt_interrupt_stack *stack,
                              const struct kt_merged_event *merged)
{
    const struct kt_timeline_event *event = merged->event;
    size_t at = find_open(stack, event);
    if (KT_LIKELY(at < stack->depth)) {
        KT_TRY(KT_UNLIKELY(at + 1 < stack->depth) ? abandon(model, stack, at + 1) : NULL);
        if (KT_UNLIKELY(model->setup->follows_context) && event->detail != KT_IRQ_SOFT)
            model->contexts[kt_owner_of(model, merged)->cpu_index].just_left = stack->open[at];
        return settle(model, stack, at, event->time, KT_TIMED, merged);
    }
    const struct kt_stream_owner *owner = kt_owner_of(model, merged);
    struct kt_interrupt told = {{event->time,
                                 event->time,
                                 owner->machine,
                                 {.pid = event->pid, .name = merged->comm},
                                 owner->cpu,
                                 KT_WITHOUT_START,
                                 true},
                                owner->stream,
                                event->detail,
                                event->number,
                                "",
                                0,
                                -1,
                                -1,
                                0,
                                false,
                                false};
    return model->listener->interrupt && kt_marks_choose(merged->marks, merged->marks)
               ? model->listener->interrupt(&told, &model->to)
               : NULL;
}

/* It is recorded once it is over, with its length in nanoseconds. */
static kt_error *handle_nmi(struct kt_model *model, struct kt_interrupt_stack *stack,
                            const struct kt_merged_event *merged)
{
    const struct kt_timeline_event *event = merged->event;
    bool has_length = !kt_owner_of(model, merged)->stream->counts_ticks;
    KT_TRY(
        enter(model, stack, merged, has_length ? kt_wrapping_sub(event->time, event->result) : event->time));
    return settle(model, stack, stack->depth - 1, event->time, has_length ? KT_TIMED : KT_WITHOUT_END,
                  merged);
}

static kt_error *switch_tasks(struct kt_model *model, struct kt_interrupt_stack *stack,
                              const struct kt_timeline_event *event)
{
    for (size_t at = stack->depth; at-- > 0;) {
        struct kt_open_interrupt *open = &stack->open[at];
        if (open->kind != KT_IRQ_SOFT) {
            KT_TRY(settle(model, stack, at, open->start, KT_WITHOUT_END, NULL));
        } else if (!open->is_preempted) {
            KT_TRY(tell_run(model, stack, at, KT_MAX(event->time, open->run_start), KT_TIMED, true));
            open->is_preempted = true;
            open->run_start = event->time;
            open->owner = event->pid;
        } else if (open->owner == event->other_pid) {
            open->is_preempted = false;
            open->elsewhere = kt_wrapping_add(open->elsewhere, kt_wrapping_sub(event->time, open->run_start));
            open->run_start = event->time;
        }
    }
    return NULL;
}

kt_error *kt_handle_interrupt(struct kt_model *model, const struct kt_merged_event *merged)
{
    const struct kt_timeline_event *event = merged->event;
    uint32_t index = kt_owner_of(model, merged)->cpu_index;
    struct kt_interrupt_stack *stack = &model->interrupts[index];
    const struct kt_gap_list *gaps = kt_gaps_of_cpu(model->setup->coverage, KT_CLASS_IRQ, index);
    if (KT_UNLIKELY(stack->depth && kt_has_gap(gaps, stack->seen_at, event->time)))
        KT_TRY(cut_all(model, stack, kt_gap_list_unbroken_until(gaps, stack->seen_at, event->time),
                       KT_ACROSS_GAP));
    int64_t seen_at = stack->seen_at;
    stack->seen_at = event->time;
    if (event->kind == KT_FACT_IRQ_ENTRY)
        return enter(model, stack, merged, event->time);
    if (event->kind == KT_FACT_IRQ_EXIT)
        return leave(model, stack, merged);
    if (event->kind == KT_FACT_SWITCH)
        return KT_UNLIKELY(stack->depth) ? switch_tasks(model, stack, event) : NULL;
    return event->kind == KT_FACT_NMI ? handle_nmi(model, stack, merged)
           : gaps                     ? NULL
                                      : cut_all(model, stack, seen_at, KT_ACROSS_GAP);
}

kt_error *kt_end_interrupts(struct kt_model *model, uint32_t cpu_index, int64_t time)
{
    struct kt_interrupt_stack *stack = &model->interrupts[cpu_index];
    const struct kt_gap_list *gaps = kt_gaps_of_cpu(model->setup->coverage, KT_CLASS_IRQ, cpu_index);
    bool is_lost = kt_has_gap(gaps, stack->seen_at, INT64_MAX) &&
                   kt_gap_list_unbroken_until(gaps, stack->seen_at, INT64_MAX) <= time;
    /* Its exit may just not have been recorded, so only its CPU's last interrupt shows it to have lasted. */
    return cut_all(model, stack, stack->seen_at, is_lost ? KT_ACROSS_GAP : KT_WITHOUT_END);
}
