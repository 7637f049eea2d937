/* The spans that one event opens and another closes: interrupts, function calls and markers. */
#include "model/facts/marker.h"
#include "viewer/chart/spans.h"

/* What a task has open on one track. A kernel function's depth comes with its events; the others count. */
struct stack {
    uint32_t depth;
    bool counts_depth;
    KT_VECTOR(struct kt_open_span) frames;
};

static kt_error *close_irq(struct kt_spans *spans, struct kt_chart_cpu *cpu, enum kt_irq_kind kind)
{
    struct kt_item item = kt_one_span(cpu->irqs[kind].start, spans->now, -1, cpu->irqs[kind].name);
    cpu->irqs[kind].start = KT_NOT_OPEN;
    if (KT_UNLIKELY(!cpu->irq_rows[kind]))
        KT_TRY(kt_spans_find_row(spans, kt_track_key(KT_CHART_IRQ, cpu->source, cpu->number) + kind,
                                 &cpu->irq_rows[kind]));
    return kt_spans_add(spans, cpu->irq_rows[kind], &item);
}

static kt_error *open_irq(struct kt_spans *spans, const kt_event *event, struct kt_chart_cpu *cpu,
                          int64_t start)
{
    struct kt_open_span *irq = &cpu->irqs[event->type->fact.irq];
    irq->start = start;
    if (event->type->fact.label)
        return kt_spans_caption(spans, event->type->fact.label, &irq->name);
    /* Several handlers may share a device's number. */
    bool goes_by_number = kt_event_has_role(event, KT_NUMBER) && !kt_event_has_role(event, KT_TEXT);
    uint64_t question =
        goes_by_number ? kt_hash_more((uintptr_t)event->type, kt_event_role(event, KT_NUMBER)) : 0;
    return kt_spans_name(spans, question, event, kt_fact_put_irq_name, &irq->name);
}

/* A real-time kernel may preempt a softirq. Its first piece ends at the switch, and its last begins at one.
 */
static kt_error *handle_irq(struct kt_spans *spans, const kt_event *event, struct kt_chart_cpu *cpu)
{
    enum kt_irq_kind kind = event->type->fact.irq;
    int64_t switched_at = cpu->switched_at;
    if (kind == KT_IRQ_SOFT)
        cpu->switched_at = KT_NOT_OPEN;
    if (event->type->fact.kind == KT_FACT_IRQ_ENTRY)
        return open_irq(spans, event, cpu, spans->now);
    if (event->type->fact.kind == KT_FACT_NMI)
        KT_TRY(open_irq(spans, event, cpu,
                        kt_wrapping_sub(spans->now, event->stream->counts_ticks
                                                        ? 0
                                                        : (uint32_t)kt_event_role(event, KT_DURATION))));
    else if (kind == KT_IRQ_SOFT && cpu->irqs[kind].start == KT_NOT_OPEN)
        KT_TRY(open_irq(spans, event, cpu, switched_at));
    return close_irq(spans, cpu, kind);
}

kt_error *kt_spans_handle_switch(struct kt_spans *spans, struct kt_chart_cpu *cpu)
{
    cpu->switched_at = spans->now;
    cpu->irqs[KT_IRQ_HARD].start = cpu->irqs[KT_IRQ_VECTOR].start = cpu->irqs[KT_IRQ_IPI].start = KT_NOT_OPEN;
    return KT_UNLIKELY(cpu->irqs[KT_IRQ_SOFT].start != KT_NOT_OPEN) ? close_irq(spans, cpu, KT_IRQ_SOFT)
                                                                    : NULL;
}

/* The idle task, and one that is not known, are one for each CPU. */
static uint64_t track_of(const kt_event *event, enum kt_chart_kind kind)
{
    return kt_track_key(kind, event->stream->source->index,
                        event->pid > 0 ? event->pid : -2 - event->stream->cpu);
}

static kt_error *find_stack(struct kt_spans *spans, uint64_t track, struct stack **stack)
{
    struct kt_map_slot *slot = kt_map_insert(&spans->stacks, track);
    KT_NEED(slot && (slot->pointer || (slot->pointer = KT_NEW(&spans->arena, struct stack, 1))));
    *stack = slot->pointer;
    return NULL;
}

/* Frames that were above it have lost their ends. What is too deep to draw is only counted. */
static kt_error *push(struct stack *stack, uint64_t depth, struct kt_open_span frame)
{
    stack->depth = (uint32_t)KT_MIN(depth + 1, UINT32_MAX);
    if (depth >= KT_ROW_LIMIT)
        return NULL;
    stack->frames.count = KT_MIN(stack->frames.count, (size_t)depth);
    while (stack->frames.count < depth)
        KT_NEED(KT_PUSH(&stack->frames, (struct kt_open_span){KT_NOT_OPEN, 0}));
    KT_NEED(KT_PUSH(&stack->frames, frame));
    return NULL;
}

static kt_error *pop(struct kt_spans *spans, uint64_t track, struct stack *stack, uint64_t depth)
{
    stack->depth = (uint32_t)KT_MIN(depth, UINT32_MAX);
    if (depth >= stack->frames.count)
        return NULL;
    struct kt_open_span frame = stack->frames.items[depth];
    stack->frames.count = (size_t)depth;
    return kt_spans_add_to(spans, track + depth, kt_one_span(frame.start, spans->now, -1, frame.name));
}

static void put_function(const kt_event *event, struct kt_buffer *out)
{
    kt_fact_put_function(event, KT_FUNCTION, out);
}

static void put_marker_name(const kt_event *event, struct kt_buffer *out)
{
    kt_put_span(out, kt_marker_of(event).name);
}

static kt_error *name_function(struct kt_spans *spans, const kt_event *event, uint32_t *name)
{
    bool is_address = kt_field_is_integer(event->type->fact.fields[KT_FUNCTION]);
    uint64_t question =
        is_address ? kt_hash_more((uintptr_t)event->type->source, kt_event_role(event, KT_FUNCTION)) : 0;
    return kt_spans_name(spans, question, event, put_function, name);
}

static kt_error *handle_call(struct kt_spans *spans, const kt_event *event)
{
    uint64_t track = track_of(event, KT_CHART_CALLS), depth = kt_event_role(event, KT_DEPTH);
    struct kt_open_span frame = {spans->now, 0};
    struct stack *stack;
    if (depth > INT32_MAX)
        return NULL;
    KT_TRY(find_stack(spans, track, &stack));
    if (event->type->fact.kind == KT_FACT_EXIT)
        return pop(spans, track, stack, depth);
    KT_TRY(name_function(spans, event, &frame.name));
    return push(stack, depth, frame);
}

/* A program's own functions nest with its markers. */
static kt_error *handle_marker(struct kt_spans *spans, const kt_event *event)
{
    enum kt_fact_kind fact = event->type->fact.kind;
    enum kt_marker_kind kind = fact == KT_FACT_USER_ENTRY  ? KT_MARKER_BEGIN
                               : fact == KT_FACT_USER_EXIT ? KT_MARKER_END
                                                           : kt_marker_of(event).kind;
    uint64_t track = track_of(event, KT_CHART_MARKERS);
    struct kt_open_span frame = {spans->now, 0};
    struct stack *stack;
    if (kind != KT_MARKER_BEGIN && kind != KT_MARKER_END && kind != KT_MARKER_INSTANT)
        return NULL;
    KT_TRY(find_stack(spans, track, &stack));
    stack->counts_depth = true;
    if (kind != KT_MARKER_END) {
        KT_TRY(fact == KT_FACT_USER_ENTRY ? name_function(spans, event, &frame.name)
                                          : kt_spans_name(spans, 0, event, put_marker_name, &frame.name));
        KT_TRY(push(stack, stack->depth, frame));
    }
    return kind != KT_MARKER_BEGIN && stack->depth ? pop(spans, track, stack, stack->depth - 1) : NULL;
}

kt_error *kt_spans_handle_nested(struct kt_spans *spans, const kt_event *event, struct kt_chart_cpu *cpu)
{
    switch (event->type->fact.kind) {
    case KT_FACT_IRQ_ENTRY:
    case KT_FACT_IRQ_EXIT:
    case KT_FACT_NMI:
        return handle_irq(spans, event, cpu);
    case KT_FACT_ENTRY:
    case KT_FACT_EXIT:
        return handle_call(spans, event);
    default:
        return handle_marker(spans, event);
    }
}

kt_error *kt_spans_unwind(struct kt_spans *spans, uint32_t source, bool ends)
{
    for (const struct kt_map_slot *slot = NULL; (slot = kt_map_next(&spans->stacks, slot));) {
        struct stack *stack = slot->pointer;
        if (!stack || kt_key_source(slot->key) != source)
            continue;
        while (ends && stack->frames.count)
            KT_TRY(pop(spans, slot->key, stack, stack->frames.count - 1));
        stack->frames.count = stack->depth = 0;
    }
    return NULL;
}

kt_error *kt_spans_save_depths(const struct kt_spans *spans, struct kt_tile_table *table)
{
    for (const struct kt_map_slot *slot = NULL; (slot = kt_map_next(&spans->stacks, slot));) {
        const struct stack *stack = slot->pointer;
        if (stack->counts_depth && stack->depth)
            KT_NEED(
                KT_PUSH(&table->entries, (struct kt_tile_entry){.key = slot->key, .check = stack->depth}));
    }
    return NULL;
}

kt_error *kt_spans_restore_depths(struct kt_spans *spans, const struct kt_tile_table *table)
{
    for (size_t i = 0; i < table->entries.count && kt_entry_is_depth(&table->entries.items[i]); i++) {
        struct stack *stack;
        KT_TRY(find_stack(spans, table->entries.items[i].key, &stack));
        stack->depth = table->entries.items[i].check;
    }
    return NULL;
}

void kt_spans_free_stacks(struct kt_spans *spans)
{
    for (const struct kt_map_slot *slot = NULL; (slot = kt_map_next(&spans->stacks, slot));)
        if (slot->pointer)
            free(((struct stack *)slot->pointer)->frames.items);
    kt_map_free(&spans->stacks);
}
