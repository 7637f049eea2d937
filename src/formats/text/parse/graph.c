#include "formats/text/parse/graph_call.h"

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

kt_error *kt_graph_find_kind(struct kt_walk *walk, bool is_exit)
{
    struct kt_naming naming = {.name = kt_span_of(is_exit ? "funcgraph_exit" : "funcgraph_entry")};
    return kt_walk_find_kind(walk, &naming, false, &walk->call_kinds[is_exit]);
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
        KT_TRY(kt_release_exit(walk, walk->notes, first));
    }
}

kt_error *kt_graph_reach(struct kt_walk *walk, uint16_t stream, int64_t time)
{
    kt_bound_exit(walk->graph, stream, time);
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

kt_error *kt_graph_add_event(struct kt_walk *walk, struct kt_event_columns *columns, bool is_comment)
{
    KT_TRY(is_comment ? kt_find_call_task(walk, walk->notes, columns) : NULL);
    KT_TRY(kt_begin_graph_event(walk, walk->notes, columns));
    return walk->notes && !columns->is_timed
               ? kt_graph_add_step(walk->graph,
                                   (struct kt_clock_step){KT_STEP_PASS, .stream = columns->stream})
               : NULL;
}

kt_error *kt_graph_add_call(struct kt_walk *walk, struct kt_event_columns *columns,
                            const struct kt_call_text *call, bool is_kernels)
{
    uint64_t function = kt_text_symbol_address(&walk->text->symbols, call->function);
    return kt_add_call(walk, walk->notes, columns, call, function, is_kernels);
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
    kt_bound_exit(walk->graph, stream, walk->graph->time);
    return release_exits(walk, stream, INT64_MIN);
}
