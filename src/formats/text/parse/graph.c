#include "formats/text/parse/graph.h"

#include "base/reader.h"

#define DEPTH_LIMIT 256

struct open_call {
    uint64_t function;
    int64_t time; /* KT_NO_TIME if its entry was not seen */
    int64_t pid;
};

struct call_event {
    int64_t time;
    struct kt_text_head head;
    struct kt_stored_call call;
};

struct kt_graph_cpu {
    struct cpu_state {
        int32_t pid;
        uint16_t is_used, has_exit;
        struct call_event exit;
    } state;
    KT_VECTOR(struct open_call) calls; /* by depth */
};

void kt_graph_free(struct kt_graph *graph)
{
    for (size_t i = 0; i < graph->cpus.count; i++)
        free(graph->cpus.items[i].calls.items);
    free(graph->cpus.items);
    free(graph->waiting.items);
}

/* NULL if memory ran out. */
static struct kt_graph_cpu *find_cpu(struct kt_graph *graph, const struct kt_text_file *text, uint16_t stream)
{
    while (graph->cpus.count <= stream)
        if (!KT_PUSH(&graph->cpus, (struct kt_graph_cpu){0}))
            return NULL;
    struct kt_graph_cpu *cpu = &graph->cpus.items[stream];
    if (!cpu->state.is_used)
        cpu->state = (struct cpu_state){.pid = -1, .is_used = true};
    if (cpu->state.pid < 0)
        cpu->state.pid = text->streams.items[stream].first_pid;
    return cpu;
}

static void save_cpu(const struct kt_graph *graph, const struct kt_text_file *text, size_t index,
                     struct kt_buffer *out)
{
    const struct kt_graph_cpu *cpu = &graph->cpus.items[index];
    const struct kt_text_stream *stream = &text->streams.items[index];
    uint64_t numbers[] = {kt_text_stream_key(kt_span_of(stream->buffer), stream->cpu), cpu->calls.count};
    kt_put(out, numbers, sizeof(numbers));
    kt_put(out, &cpu->state, sizeof(cpu->state));
    kt_put(out, cpu->calls.items, cpu->calls.count * sizeof(*cpu->calls.items));
}

void kt_graph_save(const struct kt_graph *graph, const struct kt_text_file *text, struct kt_buffer *out)
{
    kt_put(out, &graph->time, sizeof(graph->time));
    /* These first, as their order decides between exits at one time. */
    for (size_t i = 0; i < graph->waiting.count; i++)
        save_cpu(graph, text, graph->waiting.items[i], out);
    for (size_t i = 0; i < graph->cpus.count; i++)
        if (graph->cpus.items[i].state.is_used && !graph->cpus.items[i].state.has_exit)
            save_cpu(graph, text, i, out);
}

kt_error *kt_graph_restore(struct kt_graph *graph, const struct kt_text_file *text, struct kt_span saved)
{
    struct kt_reader reader = {saved, KT_HOST_BIG_ENDIAN, false};
    graph->time = (int64_t)kt_read_number(&reader, 8);
    while (reader.rest.size) {
        const struct kt_map_slot *slot = kt_map_find(&text->stream_of_key, kt_read_number(&reader, 8));
        size_t depth = (uint16_t)kt_read_number(&reader, 8);
        struct kt_span state = kt_read_span(&reader, sizeof(struct cpu_state));
        struct kt_span calls = kt_read_span(&reader, depth * sizeof(struct open_call));
        if (!slot || reader.overrun)
            return kt_fail(KT_SYSTEM, "%s: what the cache holds on it has changed", text->source->input.name);
        struct kt_graph_cpu *cpu = find_cpu(graph, text, (uint16_t)slot->number);
        KT_NEED(cpu && KT_RESERVE(&cpu->calls, depth + 1));
        memcpy(&cpu->state, state.data, state.size);
        memcpy(cpu->calls.items, calls.data, calls.size);
        cpu->calls.count = depth;
        KT_NEED(!cpu->state.has_exit || KT_PUSH(&graph->waiting, (uint16_t)slot->number));
    }
    return NULL;
}

static kt_error *add_event(struct kt_walk *walk, bool is_exit, uint16_t stream,
                           const struct call_event *event, struct kt_span text)
{
    struct kt_text_kind **kind = &walk->call_kinds[is_exit];
    if (!*kind)
        KT_TRY(kt_walk_find_kind(
            walk, &(struct kt_naming){.name = kt_span_of(is_exit ? "funcgraph_exit" : "funcgraph_entry")},
            kind));
    if (!*kind)
        return NULL;
    if (walk->text->is_learning)
        (*kind)->has_results |= is_exit && event->call.has_result;
    walk->graph->time = event->time;
    KT_TRY(kt_walk_add_row(walk, (*kind)->index, stream, event->head.pid, event->time));
    if (!kt_walk_needs_payload(walk, *kind))
        return NULL;
    char *payload = kt_walk_add_payload(walk, &event->head, (*kind)->stored, text);
    KT_NEED(payload);
    memcpy(payload + sizeof(event->head), &event->call, sizeof(event->call));
    return NULL;
}

static kt_error *add_leaf_exit(struct kt_walk *walk, uint16_t stream, const struct call_event *exit)
{
    static const char brace[KT_BUFFER_SLACK] = "}";
    return add_event(walk, true, stream, exit, (struct kt_span){brace, 1});
}

static kt_error *release_exits(struct kt_walk *walk, int64_t until)
{
    struct kt_graph *graph = walk->graph;
    uint16_t *waiting = graph->waiting.items;
    while (graph->waiting.count) {
        size_t first = 0;
        for (size_t i = 1; i < graph->waiting.count; i++)
            if (graph->cpus.items[waiting[i]].state.exit.time <
                graph->cpus.items[waiting[first]].state.exit.time)
                first = i;
        struct cpu_state *state = &graph->cpus.items[waiting[first]].state;
        if (state->exit.time > until)
            break;
        state->has_exit = false;
        /* In a survey, the first task of a CPU is known only once it is switched out. */
        if (state->exit.head.pid < 0)
            state->exit.head.pid = walk->text->streams.items[waiting[first]].first_pid;
        KT_TRY(add_leaf_exit(walk, waiting[first], &state->exit));
        for (graph->waiting.count--; first < graph->waiting.count; first++)
            waiting[first] = waiting[first + 1];
    }
    return NULL;
}

kt_error *kt_graph_reach(struct kt_walk *walk, uint16_t stream, int64_t time)
{
    struct cpu_state *state =
        stream < walk->graph->cpus.count ? &walk->graph->cpus.items[stream].state : NULL;
    int64_t until = time;
    /* Times are cut to microseconds and durations are not, so an exit can seem to follow its CPU's next
     * event. */
    if (state && state->has_exit) {
        int64_t latest = KT_MAX(time, (int64_t)state->exit.call.entry_time);
        state->exit.time = KT_MIN(state->exit.time, latest);
        until = KT_MAX(until, state->exit.time);
    }
    KT_TRY(release_exits(walk, until));
    walk->graph->time = time;
    return NULL;
}

kt_error *kt_graph_finish(struct kt_walk *walk)
{
    return release_exits(walk, INT64_MAX);
}

kt_error *kt_graph_complete(struct kt_walk *walk, struct kt_text_line *line, uint16_t stream)
{
    const struct kt_graph_cpu *cpu = find_cpu(walk->graph, walk->text, stream);
    KT_NEED(cpu);
    line->task.pid = line->task.pid < 0 ? cpu->state.pid : line->task.pid;
    line->time = line->clock ? line->time : walk->graph->time;
    return NULL;
}

static kt_error *open_call(struct kt_graph_cpu *cpu, const struct call_event *entry, bool is_leaf)
{
    size_t depth = (size_t)entry->call.depth;
    if (depth >= DEPTH_LIMIT)
        return NULL;
    /* Deeper calls stay: they are those of a task that was switched out, and may be switched in again. */
    while (cpu->calls.count <= depth)
        KT_NEED(KT_PUSH(&cpu->calls, (struct open_call){.time = KT_NO_TIME}));
    if (!is_leaf)
        cpu->calls.items[depth] = (struct open_call){entry->call.function, entry->time, entry->head.pid};
    return NULL;
}

/*
 * The kernel names the function unless it is the last that this CPU entered at this depth, for any task.
 * trace-cmd never names it.
 */
static void close_call(struct kt_graph_cpu *cpu, const struct kt_text_line *line, struct call_event *exit)
{
    size_t depth = (size_t)exit->call.depth;
    struct open_call entry = {.time = KT_NO_TIME};
    if (depth < cpu->calls.count) {
        entry = cpu->calls.items[depth];
        cpu->calls.items[depth] = (struct open_call){.time = KT_NO_TIME};
    }
    bool is_own = entry.pid == exit->head.pid || entry.pid < 0;
    if (!exit->call.function && (is_own || line->role == KT_LINE_CALL))
        exit->call.function = entry.function;
    bool is_timed = entry.time != KT_NO_TIME && is_own && entry.function == exit->call.function;
    int64_t duration = line->duration != KT_NO_DURATION ? line->duration
                       : is_timed                       ? kt_wrapping_sub(exit->time, entry.time)
                                                        : 0;
    if (!line->clock)
        exit->time = KT_MAX(exit->time, kt_wrapping_add(is_timed ? entry.time : 0, duration));
    exit->call.entry_time = (uint64_t)kt_wrapping_sub(exit->time, duration);
    exit->call.exit_time = (uint64_t)exit->time;
}

static kt_error *end_leaf(struct kt_walk *walk, const struct kt_text_line *line, uint16_t stream,
                          struct call_event *event)
{
    event->call.entry_time = (uint64_t)event->time;
    event->time = kt_wrapping_add(event->time, KT_MAX(line->duration, 0));
    event->call.exit_time = (uint64_t)event->time;
    if (!line->clock)
        return add_leaf_exit(walk, stream, event);
    struct cpu_state *state = &walk->graph->cpus.items[stream].state;
    state->exit = *event;
    state->has_exit = true;
    KT_NEED(KT_PUSH(&walk->graph->waiting, stream));
    return NULL;
}

kt_error *kt_graph_add_call(struct kt_walk *walk, struct kt_text_line *line, uint16_t stream,
                            const struct kt_call_text *call)
{
    KT_TRY(kt_graph_complete(walk, line, stream));
    KT_TRY(kt_graph_reach(walk, stream, line->time));
    struct kt_graph_cpu *cpu = &walk->graph->cpus.items[stream];
    struct call_event event = {.time = line->time,
                               .call = {.function = call->address,
                                        .result = call->result,
                                        .depth = line->depth,
                                        .has_result = call->has_result}};
    kt_text_head_fill(line, &event.head);
    if (call->shape == KT_CALL_CLOSES)
        close_call(cpu, line, &event);
    else
        KT_TRY(open_call(cpu, &event, call->shape == KT_CALL_LEAF));
    KT_TRY(add_event(walk, call->shape == KT_CALL_CLOSES, stream, &event, line->body));
    return call->shape == KT_CALL_LEAF ? end_leaf(walk, line, stream, &event) : NULL;
}

kt_error *kt_graph_change_task(struct kt_walk *walk, const struct kt_text_line *line, uint16_t stream)
{
    struct kt_graph_cpu *cpu = find_cpu(walk->graph, walk->text, stream);
    KT_NEED(cpu);
    if (walk->text->is_learning && cpu->state.pid < 0)
        walk->text->streams.items[stream].first_pid = line->previous_task.pid;
    for (size_t i = 0; i < cpu->calls.count; i++)
        cpu->calls.items[i].pid =
            cpu->calls.items[i].pid < 0 ? line->previous_task.pid : cpu->calls.items[i].pid;
    cpu->state.pid = line->task.pid;
    return NULL;
}

kt_error *kt_graph_forget(struct kt_walk *walk, uint16_t stream)
{
    if (stream < walk->graph->cpus.count)
        walk->graph->cpus.items[stream].calls.count = 0;
    return kt_graph_reach(walk, stream, walk->graph->time);
}
