#include "formats/text/parse/graph.h"

#define DEPTH_LIMIT 256

void kt_graph_clear(struct kt_graph *graph)
{
    for (struct kt_graph_cpu *cpu = graph->cpus.items; cpu && cpu < graph->cpus.items + graph->cpus.count;
         cpu++) {
        *cpu = (struct kt_graph_cpu){
            .state.pid = -1, .calls = cpu->calls, .first_pid = -1, .last_exit = INT64_MIN};
        cpu->calls.count = 0;
    }
    graph->waiting.count = graph->steps.count = 0;
    graph->time = 0;
    graph->is_time_given = false;
}

void kt_graph_free(struct kt_graph *graph)
{
    for (size_t i = 0; i < graph->cpus.count; i++)
        free(graph->cpus.items[i].calls.items);
    free(graph->cpus.items);
    free(graph->waiting.items);
    free(graph->steps.items);
}

struct kt_graph_cpu *kt_graph_cpu(struct kt_graph *graph, uint16_t stream)
{
    while (KT_UNLIKELY(graph->cpus.count <= stream))
        if (!KT_PUSH(&graph->cpus,
                     (struct kt_graph_cpu){.state.pid = -1, .first_pid = -1, .last_exit = INT64_MIN}))
            return NULL;
    return &graph->cpus.items[stream];
}

struct kt_open_call *kt_graph_call(struct kt_graph_cpu *cpu, size_t depth)
{
    /* Deeper calls stay: they are those of a task that was switched out, and may be switched in again. */
    while (KT_UNLIKELY(cpu->calls.count <= depth))
        if (!KT_PUSH(&cpu->calls, (struct kt_open_call){.is_set = cpu->was_forgotten}))
            return NULL;
    return &cpu->calls.items[depth];
}

/* In a survey, the first task of a CPU is known only once it is switched out. */
KT_HOT_INLINE int32_t pid_on(const struct kt_walk *walk, uint16_t stream, int32_t pid)
{
    pid = pid >= 0 ? pid : walk->graph->cpus.items[stream].state.pid;
    return pid >= 0 || !walk->batch ? pid : walk->text->streams.items[stream].first_pid;
}

static kt_error *find_call_kind(struct kt_walk *walk, bool is_exit)
{
    struct kt_naming naming = {.name = kt_span_of(is_exit ? "funcgraph_exit" : "funcgraph_entry")};
    return kt_walk_find_kind(walk, &naming, false, &walk->call_kinds[is_exit]);
}

KT_HOT_INLINE kt_error *add_row(struct kt_walk *walk, bool is_exit, uint16_t stream,
                                const struct kt_call_event *event, struct kt_span text)
{
    if (KT_UNLIKELY(!walk->call_kinds[is_exit]))
        KT_TRY(find_call_kind(walk, is_exit));
    const struct kt_text_kind *kind = walk->call_kinds[is_exit];
    if (KT_UNLIKELY(!kind))
        return NULL;
    if (KT_UNLIKELY(walk->batch->count == walk->batch->capacity))
        KT_TRY(kt_batch_reserve(walk->batch, 1));
    kt_add_row(walk->batch, kind->index, stream, event->head.pid, event->time);
    if (!kt_walk_needs_payload(walk, kind))
        return NULL;
    char *payload = kt_walk_add_payload(walk, &event->head, KT_STORES_ENTRY, text);
    KT_NEED(payload);
    memcpy(payload + sizeof(event->head), &event->call, sizeof(event->call));
    return NULL;
}

KT_HOT_INLINE kt_error *add_leaf_exit(struct kt_walk *walk, uint16_t stream, const struct kt_call_event *exit)
{
    static const char brace[KT_BUFFER_SLACK] = "}";
    return add_row(walk, true, stream, exit, (struct kt_span){brace, 1});
}

KT_HOT_INLINE kt_error *release_exit(struct kt_walk *walk, size_t place)
{
    struct kt_graph *graph = walk->graph;
    uint16_t stream = graph->waiting.items[place];
    struct kt_graph_cpu *cpu = &graph->cpus.items[stream];
    for (graph->waiting.count--; place < graph->waiting.count; place++)
        graph->waiting.items[place] = graph->waiting.items[place + 1];
    cpu->state.has_exit = false;
    cpu->last_exit = KT_MAX(cpu->last_exit, cpu->state.exit.time);
    if (!walk->batch)
        return NULL;
    if (KT_UNLIKELY(cpu->state.exit.head.pid < 0))
        cpu->state.exit.head.pid = walk->text->streams.items[stream].first_pid;
    return add_leaf_exit(walk, stream, &cpu->state.exit);
}

/* In order of time: those up to `until`, and that of `stream`, whose next event has come. */
KT_HOT_INLINE kt_error *release_exits(struct kt_walk *walk, size_t stream, int64_t until)
{
    struct kt_graph *graph = walk->graph;
    for (;;) {
        size_t first = SIZE_MAX;
        int64_t earliest = 0;
        for (size_t i = 0; i < graph->waiting.count; i++) {
            int64_t time = graph->cpus.items[graph->waiting.items[i]].state.exit.time;
            if ((time <= until || graph->waiting.items[i] == stream) &&
                (first == SIZE_MAX || time < earliest)) {
                first = i;
                earliest = time;
            }
        }
        if (first == SIZE_MAX)
            return NULL;
        KT_TRY(release_exit(walk, first));
    }
}

/* Times are cut to microseconds and durations are not, so an exit can seem to follow its CPU's next event. */
KT_HOT_INLINE void bound_exit(struct kt_graph *graph, uint16_t stream, int64_t time)
{
    struct kt_cpu_state *state = stream < graph->cpus.count ? &graph->cpus.items[stream].state : NULL;
    if (state && state->has_exit) {
        int64_t latest = KT_MAX(time, (int64_t)state->exit.call.entry_time);
        state->exit.time = KT_MIN(state->exit.time, latest);
    }
}

kt_error *kt_graph_reach(struct kt_walk *walk, uint16_t stream, int64_t time)
{
    bound_exit(walk->graph, stream, time);
    return release_exits(walk, stream, time);
}

kt_error *kt_graph_finish(struct kt_walk *walk)
{
    return release_exits(walk, SIZE_MAX, INT64_MAX);
}

static bool is_step(const struct kt_clock_step *step, enum kt_step_kind kind, uint16_t stream)
{
    return step->kind == kind && step->stream == stream;
}

/* A call with nothing but the passing of time in it is the passing of time, so most steps fold into one. */
static kt_error *add_step(struct kt_graph *graph, struct kt_clock_step step)
{
    if (graph->is_time_given)
        KT_NEED(KT_PUSH(&graph->steps, (struct kt_clock_step){KT_STEP_SET, .amount = graph->time}));
    graph->is_time_given = false;
    struct kt_clock_step *steps = graph->steps.items;
    size_t count = graph->steps.count;
    if (step.kind == KT_STEP_CLOSE && count) {
        size_t inside = is_step(&steps[count - 1], KT_STEP_PASS, step.stream);
        if (count > inside && is_step(&steps[count - 1 - inside], KT_STEP_OPEN, step.stream) &&
            steps[count - 1 - inside].depth == step.depth) {
            step.kind = KT_STEP_PASS;
            step.amount = KT_MAX(step.amount, inside ? steps[count - 1].amount : 0);
            count = graph->steps.count -= 1 + inside;
        }
    }
    if (step.kind == KT_STEP_PASS && count && is_step(&steps[count - 1], KT_STEP_PASS, step.stream))
        steps[count - 1].amount = kt_wrapping_add(steps[count - 1].amount, step.amount);
    else
        KT_NEED(KT_PUSH(&graph->steps, step));
    return NULL;
}

KT_HOT_INLINE kt_error *begin_event(struct kt_walk *walk, struct kt_event_columns *columns)
{
    struct kt_graph *graph = walk->graph;
    if (!columns->is_timed) {
        columns->time = graph->time;
        return KT_UNLIKELY(graph->waiting.count) ? kt_graph_finish(walk) : NULL;
    }
    kt_graph_set_time(graph, columns->time);
    bound_exit(graph, columns->stream, columns->time);
    return release_exits(walk, columns->stream, columns->time);
}

/* A survey's run of lines with no task becomes that of the task that the last change named, if there was one.
 */
KT_HOT_INLINE kt_error *find_task(struct kt_walk *walk, struct kt_event_columns *columns)
{
    KT_NEED(kt_graph_cpu(walk->graph, columns->stream));
    if (walk->notes)
        walk->notes->totals.has_graph = true;
    if (columns->head.pid >= 0)
        return NULL;
    columns->head.pid = pid_on(walk, columns->stream, -1);
    if (walk->notes && columns->head.pid >= 0)
        columns->run = &walk->notes->runs.items[walk->graph->cpus.items[columns->stream].run];
    return NULL;
}

kt_error *kt_graph_add_event(struct kt_walk *walk, struct kt_event_columns *columns, bool is_comment)
{
    KT_TRY(is_comment ? find_task(walk, columns) : NULL);
    KT_TRY(begin_event(walk, columns));
    return walk->notes && !columns->is_timed
               ? add_step(walk->graph, (struct kt_clock_step){KT_STEP_PASS, .stream = columns->stream})
               : NULL;
}

/*
 * The kernel names the function unless it is the last that this CPU entered at this depth, for any task.
 * trace-cmd names it only if it is told to.
 */
KT_HOT_INLINE void close_call(const struct kt_open_call *entry, int64_t duration, bool is_timed,
                              bool is_kernels, struct kt_call_event *exit)
{
    bool is_seen = kt_closes_call(entry, exit->head.pid, exit->call.function);
    if (!exit->call.function && (is_seen || is_kernels))
        exit->call.function = entry->function;
    if (duration == KT_NO_DURATION)
        duration = is_seen ? kt_wrapping_sub(exit->time, entry->time) : 0;
    if (!is_timed)
        exit->time = KT_MAX(exit->time, kt_wrapping_add(is_seen ? entry->time : 0, duration));
    exit->call.entry_time = (uint64_t)kt_wrapping_sub(exit->time, duration);
    exit->call.exit_time = (uint64_t)exit->time;
}

KT_HOT_INLINE kt_error *count_call(struct kt_walk *walk, const struct kt_event_columns *columns,
                                   const struct kt_call_text *call, const struct kt_open_call *entry,
                                   uint64_t function)
{
    struct kt_block_notes *notes = walk->notes;
    notes->calls[0] += call->shape != KT_CALL_CLOSES;
    notes->calls[1] += call->shape != KT_CALL_OPENS;
    notes->traits[0].has_arguments |= call->arguments.size > 0;
    notes->traits[0].has_callers |= call->caller.size > 0;
    notes->traits[1].has_results |= call->has_result;
    columns->run->events += 1 + (call->shape == KT_CALL_LEAF);
    if (KT_LIKELY(columns->is_timed)) {
        kt_note_time(notes, columns->run, columns->time);
        return NULL;
    }
    enum kt_step_kind kind =
        call->shape == KT_CALL_LEAF || (call->shape == KT_CALL_OPENS && !entry) ? KT_STEP_PASS
        : call->shape == KT_CALL_OPENS                                          ? KT_STEP_OPEN
        : entry && !entry->is_set                                               ? KT_STEP_CLOSE_OLDER
        : entry && kt_closes_call(entry, columns->head.pid, function)           ? KT_STEP_CLOSE
                                                                                : KT_STEP_CLOSE_UNSEEN;
    int64_t amount = call->shape == KT_CALL_OPENS ? 0 : KT_MAX(call->duration, 0);
    return add_step(walk->graph, (struct kt_clock_step){kind, columns->stream, (uint16_t)call->depth,
                                                        columns->head.pid, amount, function});
}

KT_HOT_INLINE kt_error *end_leaf(struct kt_walk *walk, const struct kt_event_columns *columns,
                                 int64_t duration, struct kt_call_event *event)
{
    event->call.entry_time = (uint64_t)event->time;
    event->time = kt_wrapping_add(event->time, KT_MAX(duration, 0));
    event->call.exit_time = (uint64_t)event->time;
    if (!columns->is_timed)
        return walk->batch ? add_leaf_exit(walk, columns->stream, event) : NULL;
    struct kt_cpu_state *state = &walk->graph->cpus.items[columns->stream].state;
    state->exit = *event;
    state->has_exit = true;
    KT_NEED(KT_PUSH(&walk->graph->waiting, columns->stream));
    return NULL;
}

kt_error *kt_graph_add_call(struct kt_walk *walk, struct kt_event_columns *columns,
                            const struct kt_call_text *call, bool is_kernels)
{
    walk->last.state = KT_ENDED;
    KT_TRY(find_task(walk, columns));
    KT_TRY(begin_event(walk, columns));
    struct kt_call_event event = {
        .time = columns->time,
        .head = columns->head,
        .call = {.function = kt_text_symbol_address(&walk->text->symbols, call->function),
                 .result = call->result,
                 .depth = call->depth,
                 .has_result = call->has_result}};
    struct kt_open_call *entry = NULL;
    if (call->shape != KT_CALL_LEAF && call->depth < DEPTH_LIMIT)
        KT_NEED(entry = kt_graph_call(&walk->graph->cpus.items[columns->stream], (size_t)call->depth));
    if (walk->notes)
        KT_TRY(count_call(walk, columns, call, entry, event.call.function));
    if (call->shape == KT_CALL_CLOSES)
        close_call(entry ? entry : &(struct kt_open_call){0}, call->duration, columns->is_timed, is_kernels,
                   &event);
    if (entry)
        *entry = call->shape == KT_CALL_OPENS
                     ? (struct kt_open_call){event.call.function, event.time, event.head.pid, true, true}
                     : (struct kt_open_call){.is_set = true};
    if (walk->batch)
        KT_TRY(add_row(walk, call->shape == KT_CALL_CLOSES, columns->stream, &event, call->text));
    if (call->shape == KT_CALL_LEAF)
        KT_TRY(end_leaf(walk, columns, call->duration, &event));
    if (!columns->is_timed)
        walk->graph->time = event.time;
    return NULL;
}

kt_error *kt_graph_change_task(struct kt_walk *walk, uint16_t stream, int32_t previous_pid, int32_t pid,
                               uint32_t run)
{
    struct kt_graph_cpu *cpu = kt_graph_cpu(walk->graph, stream);
    KT_NEED(cpu);
    if (cpu->state.pid < 0)
        cpu->first_pid = previous_pid;
    for (size_t i = 0; i < cpu->calls.count; i++)
        cpu->calls.items[i].pid = cpu->calls.items[i].pid < 0 ? previous_pid : cpu->calls.items[i].pid;
    cpu->state.pid = pid;
    cpu->run = run;
    return NULL;
}

kt_error *kt_graph_forget(struct kt_walk *walk, uint16_t stream)
{
    struct kt_graph_cpu *cpu = kt_graph_cpu(walk->graph, stream);
    KT_NEED(cpu);
    cpu->calls.count = 0;
    cpu->was_forgotten = true;
    bound_exit(walk->graph, stream, walk->graph->time);
    return release_exits(walk, stream, INT64_MIN);
}
