/*
 * What one line of a function graph does to the state in graph.h. It is here so that known_lines.c can
 * compile it into its loops, where `counts`, which tells a survey from decoding, is a constant.
 */
#ifndef KT_TEXT_PARSE_GRAPH_CALL_H
#define KT_TEXT_PARSE_GRAPH_CALL_H

#include "formats/text/parse/graph.h"

#define KT_GRAPH_DEPTH_LIMIT 256

kt_error *kt_graph_find_kind(struct kt_walk *walk, bool is_exit);
kt_error *kt_graph_add_step(struct kt_graph *graph, struct kt_clock_step step);

KT_HOT_INLINE kt_error *kt_add_call_row(struct kt_walk *walk, bool is_exit, uint16_t stream, int64_t time,
                                        const struct kt_text_head *head, struct kt_stored_call call,
                                        struct kt_span text)
{
    if (KT_UNLIKELY(!walk->call_kinds[is_exit]))
        KT_TRY(kt_graph_find_kind(walk, is_exit));
    const struct kt_text_kind *kind = walk->call_kinds[is_exit];
    if (KT_UNLIKELY(!kind))
        return NULL;
    if (KT_UNLIKELY(walk->batch->count == walk->batch->capacity))
        KT_TRY(kt_batch_reserve(walk->batch, 1));
    kt_add_row(walk->batch, kind->index, stream, head->pid, time);
    if (!kt_walk_needs_payload(walk, kind))
        return NULL;
    char *payload = kt_walk_add_payload(walk, head, KT_STORES_ENTRY, text);
    KT_NEED(payload);
    KT_STORE_MEMBER(payload + sizeof(*head), call, function);
    KT_STORE_MEMBER(payload + sizeof(*head), call, entry_time);
    KT_STORE_MEMBER(payload + sizeof(*head), call, exit_time);
    KT_STORE_MEMBER(payload + sizeof(*head), call, result);
    KT_STORE_MEMBER(payload + sizeof(*head), call, depth);
    KT_STORE_MEMBER(payload + sizeof(*head), call, has_result);
    return NULL;
}

KT_HOT_INLINE kt_error *kt_add_leaf_exit(struct kt_walk *walk, uint16_t stream, int64_t time,
                                         const struct kt_text_head *head, struct kt_stored_call call)
{
    static const char brace[KT_BUFFER_SLACK] = "}";
    return kt_add_call_row(walk, true, stream, time, head, call, (struct kt_span){brace, 1});
}

/* `place` is among those that wait. */
KT_HOT_INLINE kt_error *kt_release_exit(struct kt_walk *walk, bool counts, size_t place)
{
    struct kt_graph *graph = walk->graph;
    uint16_t stream = graph->waiting.items[place];
    struct kt_graph_cpu *cpu = &graph->cpus.items[stream];
    struct kt_call_event *exit = &cpu->state.exit;
    for (graph->waiting.count--; place < graph->waiting.count; place++)
        graph->waiting.items[place] = graph->waiting.items[place + 1];
    cpu->state.has_exit = false;
    if (counts) {
        cpu->last_exit = KT_MAX(cpu->last_exit, exit->time);
        return NULL;
    }
    if (KT_UNLIKELY(exit->head.pid < 0))
        exit->head.pid = walk->text->streams.items[stream].first_pid;
    return kt_add_leaf_exit(walk, stream, exit->time, &exit->head, exit->call);
}

/* Times are cut to microseconds and durations are not, so an exit can seem to follow its CPU's next event. */
KT_HOT_INLINE void kt_bound_exit(struct kt_graph *graph, uint16_t stream, int64_t time)
{
    struct kt_cpu_state *state = stream < graph->cpus.count ? &graph->cpus.items[stream].state : NULL;
    if (state && state->has_exit) {
        int64_t latest = KT_MAX(time, (int64_t)state->exit.call.entry_time);
        state->exit.time = KT_MIN(state->exit.time, latest);
    }
}

KT_HOT_INLINE kt_error *kt_begin_graph_event(struct kt_walk *walk, bool counts,
                                             struct kt_event_columns *columns)
{
    struct kt_graph *graph = walk->graph;
    if (!columns->is_timed) {
        columns->time = graph->time;
        return KT_UNLIKELY(graph->waiting.count) ? kt_graph_finish(walk) : NULL;
    }
    kt_graph_set_time(graph, columns->time);
    if (!graph->waiting.count)
        return NULL;
    if (graph->waiting.count > 1 || graph->waiting.items[0] != columns->stream)
        return kt_graph_reach(walk, columns->stream, columns->time);
    kt_bound_exit(graph, columns->stream, columns->time);
    return kt_release_exit(walk, counts, 0);
}

/*
 * A line with no task gets the one that the last change named. The first task of a CPU is known only once it
 * is switched out, so a survey leaves that open.
 */
KT_HOT_INLINE kt_error *kt_find_call_task(struct kt_walk *walk, bool counts, struct kt_event_columns *columns)
{
    KT_NEED(KT_LIKELY(columns->stream < walk->graph->cpus.count) ||
            kt_graph_cpu(walk->graph, columns->stream));
    const struct kt_graph_cpu *cpu = &walk->graph->cpus.items[columns->stream];
    if (counts)
        walk->notes->totals.has_graph = true;
    if (columns->head.pid >= 0)
        return NULL;
    columns->head.pid =
        cpu->state.pid >= 0 || counts ? cpu->state.pid : walk->text->streams.items[columns->stream].first_pid;
    if (counts && columns->head.pid >= 0)
        columns->run = &walk->notes->runs.items[cpu->run];
    return NULL;
}

/*
 * The kernel names the function unless it is the last that this CPU entered at this depth, for any task.
 * trace-cmd names it only if it is told to. Returns the exit's time.
 */
KT_HOT_INLINE int64_t kt_close_call(struct kt_open_call entry, const struct kt_event_columns *columns,
                                    int64_t duration, bool is_kernels, struct kt_stored_call *exit)
{
    int64_t time = columns->time;
    bool is_seen = kt_closes_call(&entry, columns->head.pid, exit->function);
    if (!exit->function && (is_seen || is_kernels))
        exit->function = entry.function;
    if (duration == KT_NO_DURATION)
        duration = is_seen ? kt_wrapping_sub(time, entry.time) : 0;
    if (!columns->is_timed)
        time = KT_MAX(time, kt_wrapping_add(is_seen ? entry.time : 0, duration));
    exit->entry_time = (uint64_t)kt_wrapping_sub(time, duration);
    exit->exit_time = (uint64_t)time;
    return time;
}

KT_HOT_INLINE kt_error *kt_count_call(struct kt_walk *walk, const struct kt_event_columns *columns,
                                      const struct kt_call_text *call, const struct kt_open_call *entry,
                                      uint64_t function)
{
    struct kt_block_notes *notes = walk->notes;
    notes->calls[0] += call->shape != KT_CALL_CLOSES;
    notes->calls[1] += call->shape != KT_CALL_OPENS;
    if (call->arguments.size | call->caller.size | call->has_result) {
        notes->traits[0].has_arguments |= call->arguments.size > 0;
        notes->traits[0].has_callers |= call->caller.size > 0;
        notes->traits[1].has_results |= call->has_result;
    }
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
    return kt_graph_add_step(walk->graph, (struct kt_clock_step){kind, columns->stream, (uint16_t)call->depth,
                                                                 columns->head.pid, amount, function});
}

KT_HOT_INLINE kt_error *kt_end_leaf(struct kt_walk *walk, bool counts, const struct kt_event_columns *columns,
                                    int64_t duration, struct kt_stored_call call)
{
    struct kt_graph *graph = walk->graph;
    int64_t time = kt_wrapping_add(columns->time, KT_MAX(duration, 0));
    call.entry_time = (uint64_t)columns->time;
    call.exit_time = (uint64_t)time;
    if (!columns->is_timed) {
        graph->time = time;
        return counts ? NULL : kt_add_leaf_exit(walk, columns->stream, time, &columns->head, call);
    }
    struct kt_cpu_state *state = &graph->cpus.items[columns->stream].state;
    state->exit.time = time;
    kt_store_head((char *)&state->exit.head, &columns->head);
    state->exit.call = call;
    state->has_exit = true;
    KT_NEED(KT_PUSH(&graph->waiting, columns->stream));
    return NULL;
}

KT_HOT_INLINE kt_error *kt_add_call(struct kt_walk *walk, bool counts, struct kt_event_columns *columns,
                                    const struct kt_call_text *call, uint64_t function, bool is_kernels)
{
    walk->last.state = KT_ENDED;
    KT_TRY(kt_find_call_task(walk, counts, columns));
    KT_TRY(kt_begin_graph_event(walk, counts, columns));
    struct kt_graph_cpu *cpu = &walk->graph->cpus.items[columns->stream];
    struct kt_stored_call stored = {
        .function = function, .result = call->result, .depth = call->depth, .has_result = call->has_result};
    struct kt_open_call *entry = NULL;
    int64_t time = columns->time;
    if (call->shape != KT_CALL_LEAF && call->depth < KT_GRAPH_DEPTH_LIMIT)
        KT_NEED(entry = KT_LIKELY((size_t)call->depth < cpu->calls.count)
                            ? &cpu->calls.items[call->depth]
                            : kt_graph_call(cpu, (size_t)call->depth));
    if (counts)
        KT_TRY(kt_count_call(walk, columns, call, entry, function));
    if (call->shape == KT_CALL_CLOSES)
        time = kt_close_call(entry ? *entry : (struct kt_open_call){0}, columns, call->duration, is_kernels,
                             &stored);
    if (entry)
        *entry = call->shape == KT_CALL_OPENS
                     ? (struct kt_open_call){function, time, columns->head.pid, true, true}
                     : (struct kt_open_call){.is_set = true};
    if (!columns->is_timed)
        walk->graph->time = time;
    if (!counts)
        KT_TRY(kt_add_call_row(walk, call->shape == KT_CALL_CLOSES, columns->stream, time, &columns->head,
                               stored, call->text));
    return call->shape == KT_CALL_LEAF ? kt_end_leaf(walk, counts, columns, call->duration, stored) : NULL;
}

#endif
