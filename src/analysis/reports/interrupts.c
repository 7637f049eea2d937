#include "analysis/reports/interrupts.h"

#include "model/facts/values.h"

/* What is open on a CPU, outermost first. A real-time kernel may preempt a softirq. */
struct kt_interrupt_stack {
    size_t depth;
    struct kt_interrupt open[KT_INTERRUPT_DEPTH];
};

kt_error *kt_interrupts_open(struct kt_interrupts *interrupts, kt_trace *trace, const struct kt_query *query)
{
    KT_TRY(kt_pass_open(&interrupts->pass, trace, query, NULL, 0));
    kt_pass_want(&interrupts->pass, (enum kt_fact_kind[]){KT_FACT_IRQ_ENTRY, KT_FACT_IRQ_EXIT, KT_FACT_NMI,
                                                          KT_FACT_SWITCH, KT_FACT_NONE});
    kt_pass_keep_to_streams(&interrupts->pass);
    KT_NEED(interrupts->stacks =
                (struct kt_interrupt_stack **)calloc(trace->stream_count + 1, sizeof(void *)));
    return NULL;
}

void kt_interrupts_close(struct kt_interrupts *interrupts)
{
    for (size_t i = 0; interrupts->stacks && i < interrupts->pass.trace->stream_count; i++)
        free(interrupts->stacks[i]);
    free((void *)interrupts->stacks);
    kt_buffer_free(&interrupts->name);
    kt_pass_close(&interrupts->pass);
}

/* Hands it over, and takes it off the stack. */
static kt_error *settle(struct kt_interrupts *interrupts, struct kt_interrupt_stack *stack, size_t at,
                        enum kt_outcome outcome, unsigned end_marks)
{
    struct kt_interrupt *interrupt = &stack->open[at];
    interrupt->outcome = outcome;
    interrupt->name.data = interrupt->label ? interrupt->label : interrupt->name_bytes;
    if (kt_pass_settle(&interrupts->pass, interrupt->marks, end_marks, outcome))
        KT_TRY(interrupts->take(interrupt, interrupts->data));
    if (outcome == KT_TIMED && at && !stack->open[at - 1].is_preempted)
        interrupt[-1].elsewhere = kt_wrapping_add(interrupt[-1].elsewhere, interrupt->end - interrupt->start);
    if (at < --stack->depth)
        memmove(interrupt, interrupt + 1, (stack->depth - at) * sizeof(*interrupt));
    return NULL;
}

/* Gives up on those from `first` on. One that is preempted may yet end, unless there was a gap. */
static kt_error *abandon(struct kt_interrupts *interrupts, struct kt_interrupt_stack *stack, size_t first,
                         enum kt_outcome outcome, bool even_preempted)
{
    for (size_t at = stack->depth; at-- > first;)
        if (even_preempted || !stack->open[at].is_preempted)
            KT_TRY(settle(interrupts, stack, at, outcome, stack->open[at].marks));
    return NULL;
}

static int64_t number_of(const kt_event *event)
{
    return kt_event_has_role(event, KT_NUMBER) ? (int64_t)kt_event_role(event, KT_NUMBER) : -1;
}

/* The innermost running one that the event can belong to, or `depth`. */
static size_t find_open(const struct kt_interrupt_stack *stack, enum kt_irq_kind kind, int64_t number)
{
    for (size_t at = stack->depth; at-- > 0;)
        if (stack->open[at].kind == kind && stack->open[at].number == number && !stack->open[at].is_preempted)
            return at;
    return stack->depth;
}

static kt_error *name_interrupt(struct kt_interrupts *interrupts, const kt_event *event,
                                struct kt_interrupt *interrupt)
{
    interrupts->name.size = 0;
    if ((interrupt->label = event->type->fact.label)) {
        interrupt->name.size = strlen(interrupt->label);
        return NULL;
    }
    kt_fact_put_irq_name(event, &interrupts->name);
    KT_NEED(!interrupts->name.failed);
    interrupt->name.size = KT_MIN(interrupts->name.size, KT_INTERRUPT_NAME_SIZE);
    memcpy(interrupt->name_bytes, kt_buffer_since(&interrupts->name, 0).data, interrupt->name.size);
    return NULL;
}

static kt_error *enter(struct kt_interrupts *interrupts, struct kt_interrupt_stack *stack,
                       const kt_event *event)
{
    enum kt_irq_kind kind = event->type->fact.irq;
    int64_t number = number_of(event);
    /* A softirq starts only outside all others, and none starts inside itself. */
    if (stack->depth)
        KT_TRY(abandon(interrupts, stack, kind == KT_IRQ_SOFT ? 0 : find_open(stack, kind, number),
                       KT_WITHOUT_END, false));
    if (stack->depth == KT_INTERRUPT_DEPTH)
        KT_TRY(settle(interrupts, stack, 0, KT_WITHOUT_END, stack->open[0].marks));
    struct kt_interrupt *interrupt = &stack->open[stack->depth++];
    interrupt->stream = event->stream;
    interrupt->start = interrupt->end = event->time;
    interrupt->elsewhere = 0;
    interrupt->number = number;
    interrupt->result = -1;
    interrupt->kind = kind;
    interrupt->pid = event->pid;
    interrupt->task = event->task;
    interrupt->is_preempted = false;
    interrupt->marks = kt_pass_begin(&interrupts->pass, event);
    return name_interrupt(interrupts, event, interrupt);
}

static kt_error *leave(struct kt_interrupts *interrupts, struct kt_interrupt_stack *stack,
                       const kt_event *event)
{
    size_t at = find_open(stack, event->type->fact.irq, number_of(event));
    if (at == stack->depth) {
        kt_pass_settle(&interrupts->pass, event->marks, event->marks, KT_WITHOUT_START);
        return NULL;
    }
    KT_TRY(abandon(interrupts, stack, at + 1, KT_WITHOUT_END, false));
    struct kt_interrupt *interrupt = &stack->open[at];
    interrupt->end = event->time;
    if (kt_event_has_role(event, KT_RESULT))
        interrupt->result = (int64_t)kt_event_role(event, KT_RESULT);
    return settle(interrupts, stack, at, kt_pass_judge(&interrupts->pass, 0, interrupt->start, event->time),
                  event->marks);
}

/* It is recorded once it is over, with its length. */
static kt_error *handle_nmi(struct kt_interrupts *interrupts, struct kt_interrupt_stack *stack,
                            const kt_event *event)
{
    KT_TRY(enter(interrupts, stack, event));
    struct kt_interrupt *nmi = &stack->open[stack->depth - 1];
    if (event->stream->counts_ticks)
        return settle(interrupts, stack, stack->depth - 1, KT_WITHOUT_END, event->marks);
    nmi->start = kt_wrapping_sub(event->time, (int64_t)kt_event_role(event, KT_DURATION));
    return settle(interrupts, stack, stack->depth - 1,
                  kt_pass_judge(&interrupts->pass, 0, nmi->start, nmi->end), event->marks);
}

static kt_error *switch_tasks(struct kt_interrupts *interrupts, struct kt_interrupt_stack *stack,
                              const kt_event *event)
{
    for (size_t at = stack->depth; at-- > 0;) {
        struct kt_interrupt *interrupt = &stack->open[at];
        if (interrupt->kind != KT_IRQ_SOFT) {
            KT_TRY(settle(interrupts, stack, at, KT_WITHOUT_END, interrupt->marks));
        } else if (!interrupt->is_preempted) {
            interrupt->is_preempted = true;
            interrupt->preempted_at = event->time;
            interrupt->owner = (int32_t)kt_event_role(event, KT_PID);
        } else if (interrupt->owner == (int32_t)kt_event_role(event, KT_OTHER_PID)) {
            interrupt->is_preempted = false;
            interrupt->elsewhere =
                kt_wrapping_add(interrupt->elsewhere, kt_wrapping_sub(event->time, interrupt->preempted_at));
        }
    }
    return NULL;
}

/* With no gap, the trace has ended. */
static kt_error *abandon_all(struct kt_interrupts *interrupts, const kt_event *gap)
{
    for (size_t i = 0; i < interrupts->pass.trace->stream_count; i++) {
        struct kt_interrupt_stack *stack = interrupts->stacks[i];
        if (stack && stack->depth && (!gap || kt_gap_hits(gap, stack->open[0].stream)))
            KT_TRY(abandon(interrupts, stack, 0, gap ? KT_ACROSS_GAP : KT_WITHOUT_END, true));
    }
    return NULL;
}

static kt_error *handle_event(struct kt_interrupts *interrupts, const kt_event *event)
{
    if (KT_UNLIKELY(!event->type))
        return abandon_all(interrupts, event);
    struct kt_interrupt_stack **stack = &interrupts->stacks[kt_stream_number(event->stream)];
    enum kt_fact_kind kind = event->type->fact.kind;
    if (kind == KT_FACT_SWITCH || kind == KT_FACT_NONE)
        return kind && *stack ? switch_tasks(interrupts, *stack, event) : NULL;
    interrupts->saw_any = true;
    if (!*stack)
        KT_NEED(*stack = calloc(1, sizeof(**stack)));
    if (kind == KT_FACT_NMI)
        return handle_nmi(interrupts, *stack, event);
    return kind == KT_FACT_IRQ_ENTRY ? enter(interrupts, *stack, event) : leave(interrupts, *stack, event);
}

kt_error *kt_interrupts_step(struct kt_interrupts *interrupts)
{
    for (size_t i = 0; i < KT_BLOCK_ROWS && !interrupts->has_ended; i++) {
        kt_event event;
        bool found;
        KT_TRY(kt_pass_next(&interrupts->pass, &event, &found));
        interrupts->has_ended = !found;
        KT_TRY(found ? handle_event(interrupts, &event) : abandon_all(interrupts, NULL));
    }
    return NULL;
}
