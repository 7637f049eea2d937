#include "formats/text/parse/graph.h"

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

kt_error *kt_graph_find_types(struct kt_walk *walk)
{
    for (size_t i = 0; !walk->knows_call_types && i < KT_COUNT(walk->call_types); i++) {
        struct kt_naming naming = {.name = kt_span_of(i ? "funcgraph_exit" : "funcgraph_entry")};
        struct kt_text_kind *kind;
        KT_TRY(kt_walk_find_kind(walk, &naming, false, &kind));
        walk->call_types[i] = kind ? kind->index : KT_NOT_LISTED;
    }
    walk->knows_call_types = true;
    return NULL;
}

/* `place` is among those that wait. */
static kt_error *release_exit(struct kt_walk *walk, size_t place)
{
    struct kt_graph *graph = walk->graph;
    uint16_t stream = graph->waiting.items[place];
    struct kt_graph_cpu *cpu = &graph->cpus.items[stream];
    struct kt_call_event *exit = &cpu->state.exit;
    char *payload;
    for (graph->waiting.count--; place < graph->waiting.count; place++)
        graph->waiting.items[place] = graph->waiting.items[place + 1];
    cpu->state.has_exit = false;
    if (walk->notes) {
        cpu->last_exit = KT_MAX(cpu->last_exit, exit->time);
        return NULL;
    }
    KT_TRY(kt_graph_find_types(walk));
    if (walk->call_types[1] == KT_NOT_LISTED)
        return NULL;
    if (exit->head.pid < 0)
        exit->head.pid = walk->text->streams.items[stream].first_pid;
    KT_TRY(kt_walk_add_row(walk, walk->call_types[1], stream, exit->head.pid, exit->time,
                           kt_text_offset(KT_STORES_EXIT), &payload));
    memcpy(mempcpy(payload, &exit->head, sizeof(exit->head)), &exit->call, sizeof(exit->call));
    return NULL;
}

static void bound_exit(struct kt_graph *graph, uint16_t stream, int64_t time)
{
    struct kt_cpu_state *state = stream < graph->cpus.count ? &graph->cpus.items[stream].state : NULL;
    if (state && state->has_exit)
        state->exit.time = kt_bound_exit_time((int64_t)state->exit.call.entry_time, state->exit.time, time);
}

/* In order of time: those up to `until`, and that of `stream`, whose next event has come. */
static kt_error *release_exits(struct kt_walk *walk, size_t stream, int64_t until)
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
kt_error *kt_graph_add_step(struct kt_graph *graph, struct kt_clock_step step)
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

void kt_graph_find_task(const struct kt_walk *walk, uint16_t stream, int32_t *pid, uint32_t *run)
{
    if (*pid >= 0)
        return;
    const struct kt_graph_cpu *cpu = &walk->graph->cpus.items[stream];
    *pid = cpu->state.pid >= 0 || walk->notes ? cpu->state.pid : walk->text->streams.items[stream].first_pid;
    *run = *pid >= 0 ? cpu->run : *run;
}

kt_error *kt_graph_add_event(struct kt_walk *walk, struct kt_event_columns *columns, bool is_comment)
{
    struct kt_graph *graph = walk->graph;
    if (is_comment) {
        KT_NEED(kt_graph_cpu(graph, columns->stream));
        kt_graph_find_task(walk, columns->stream, &columns->head.pid, &columns->run);
        if (walk->notes)
            walk->notes->totals.has_graph = true;
    }
    if (columns->is_timed) {
        kt_graph_set_time(graph, columns->time);
        return kt_graph_reach(walk, columns->stream, columns->time);
    }
    columns->time = graph->time;
    KT_TRY(kt_graph_finish(walk));
    return walk->notes
               ? kt_graph_add_step(graph, (struct kt_clock_step){KT_STEP_PASS, .stream = columns->stream})
               : NULL;
}

void kt_graph_set_call(struct kt_walk *walk, const struct kt_call_text *call, struct kt_call_line *line)
{
    line->function = kt_text_symbol_address(&walk->text->symbols, call->function);
    line->result = call->result;
    line->text = call->text;
    line->depth = (uint16_t)call->depth;
    line->shape = (uint8_t)call->shape;
    line->details = (call->has_result ? KT_HAS_RESULT : 0) | (call->arguments.size ? KT_HAS_ARGUMENTS : 0) |
                    (call->caller.size ? KT_HAS_CALLER : 0);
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
