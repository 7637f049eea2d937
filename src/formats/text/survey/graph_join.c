#include "formats/text/survey/graph_join.h"

#include "base/reader.h"
#include "base/writer.h"

static void widen(struct kt_stream_tally *tally, int64_t first, int64_t last)
{
    tally->first = KT_MIN(tally->first, first);
    tally->last = KT_MAX(tally->last, last);
}

/* The task that was on a CPU when the block began, or -1. */
static int32_t first_task(const struct kt_graph *graph, const struct kt_graph *effect, size_t stream)
{
    int32_t pid = stream < graph->cpus.count ? graph->cpus.items[stream].state.pid : -1;
    return pid >= 0 || stream >= effect->cpus.count ? pid : effect->cpus.items[stream].first_pid;
}

/* The time from which a step's call lasted. */
static int64_t entry_time(const struct kt_graph *graph, const struct kt_graph *effect,
                          const struct kt_clock_step *step)
{
    const struct kt_graph_cpu *cpu =
        &(step->kind == KT_STEP_CLOSE ? effect : graph)->cpus.items[step->stream];
    if (step->kind == KT_STEP_CLOSE_UNSEEN || step->depth >= cpu->calls.count)
        return 0;
    const struct kt_open_call *entry = &cpu->calls.items[step->depth];
    int32_t pid = step->pid >= 0 ? step->pid : first_task(graph, effect, step->stream);
    return step->kind == KT_STEP_CLOSE || kt_closes_call(entry, pid, step->function) ? entry->time : 0;
}

/* Gives the calls that the block opened their times. */
static kt_error *run_clock(struct kt_graph *graph, struct kt_graph *effect, struct kt_graph_stream *streams)
{
    int64_t time = graph->time;
    for (size_t i = 0; i < effect->steps.count; i++) {
        const struct kt_clock_step *step = &effect->steps.items[i];
        int64_t before = time;
        if (step->kind == KT_STEP_SET) {
            time = step->amount;
            continue;
        }
        if (step->kind == KT_STEP_PASS) {
            time = kt_wrapping_add(time, step->amount);
        } else if (step->kind == KT_STEP_OPEN) {
            struct kt_open_call *entry = kt_graph_call(&effect->cpus.items[step->stream], step->depth);
            KT_NEED(entry);
            entry->time = time;
        } else {
            int64_t end = kt_wrapping_add(entry_time(graph, effect, step), step->amount);
            before = time = KT_MAX(time, end);
        }
        widen(&streams[step->stream].tally, before, time);
    }
    graph->time = effect->is_time_given ? effect->time : time;
    return NULL;
}

/* As the walk does: an exit comes before its CPU's next event, and before any later one. */
static void release_exits(struct kt_graph *graph, const struct kt_graph *effect,
                          const struct kt_block_notes *notes, struct kt_graph_stream *streams)
{
    size_t kept = 0;
    for (size_t i = 0; i < graph->waiting.count; i++) {
        uint16_t stream = graph->waiting.items[i];
        struct kt_cpu_state *state = &graph->cpus.items[stream].state;
        bool has_next = streams[stream].last_block == notes->number;
        state->has_exit = !has_next && state->exit.time > notes->latest && !effect->steps.count;
        if (state->has_exit)
            graph->waiting.items[kept++] = stream;
        else if (!has_next)
            widen(&streams[stream].tally, INT64_MAX, state->exit.time);
    }
    graph->waiting.count = kept;
}

static kt_error *join_cpu(struct kt_graph_cpu *cpu, const struct kt_graph_cpu *effect, int32_t first_pid)
{
    cpu->calls.count = effect->was_forgotten ? 0 : cpu->calls.count;
    for (size_t depth = 0; depth < effect->calls.count; depth++) {
        struct kt_open_call *call = kt_graph_call(cpu, depth);
        KT_NEED(call);
        *call = effect->calls.items[depth].is_set ? effect->calls.items[depth] : *call;
    }
    for (size_t depth = 0; depth < cpu->calls.count; depth++)
        cpu->calls.items[depth].pid =
            cpu->calls.items[depth].pid < 0 ? first_pid : cpu->calls.items[depth].pid;
    cpu->state.pid = effect->state.pid >= 0 ? effect->state.pid : cpu->state.pid;
    if (effect->state.has_exit) {
        cpu->state.has_exit = true;
        cpu->state.exit = effect->state.exit;
        cpu->state.exit.head.pid = cpu->state.exit.head.pid < 0 ? first_pid : cpu->state.exit.head.pid;
    }
    return NULL;
}

kt_error *kt_graph_join(struct kt_graph *graph, struct kt_graph *effect, struct kt_block_notes *notes,
                        struct kt_graph_stream *streams)
{
    KT_NEED(!effect->cpus.count || kt_graph_cpu(graph, (uint16_t)(effect->cpus.count - 1)));
    for (size_t i = 0; notes->totals.has_graph && i < notes->runs.count; i++)
        if (notes->runs.items[i].pid < 0)
            notes->runs.items[i].pid = first_task(graph, effect, notes->runs.items[i].stream);
    KT_TRY(run_clock(graph, effect, streams));
    release_exits(graph, effect, notes, streams);
    for (size_t stream = 0; stream < effect->cpus.count; stream++) {
        int32_t first_pid = first_task(graph, effect, stream);
        if (graph->cpus.items[stream].state.pid < 0)
            streams[stream].first_pid = first_pid;
        widen(&streams[stream].tally, INT64_MAX, effect->cpus.items[stream].last_exit);
        KT_TRY(join_cpu(&graph->cpus.items[stream], &effect->cpus.items[stream], first_pid));
    }
    for (size_t i = 0; i < effect->waiting.count; i++)
        KT_NEED(KT_PUSH(&graph->waiting, effect->waiting.items[i]));
    return NULL;
}

void kt_graph_join_end(const struct kt_graph *graph, struct kt_graph_stream *streams)
{
    for (size_t i = 0; i < graph->waiting.count; i++)
        widen(&streams[graph->waiting.items[i]].tally, INT64_MAX,
              graph->cpus.items[graph->waiting.items[i]].state.exit.time);
}

/* By its buffer and number, since a stream's index changes when the survey ends. */
static void save_cpu(const struct kt_graph_cpu *cpu, const struct kt_text_stream *stream,
                     struct kt_buffer *out)
{
    kt_put_with_nul(out, stream->buffer);
    kt_put_binary(out, (uint32_t)stream->cpu, 4, KT_HOST_BIG_ENDIAN);
    kt_put_binary(out, cpu->calls.count, 2, KT_HOST_BIG_ENDIAN);
    kt_put(out, &cpu->state, sizeof(cpu->state));
    kt_put(out, cpu->calls.items, cpu->calls.count * sizeof(*cpu->calls.items));
}

void kt_graph_save(const struct kt_graph *graph, const struct kt_text_file *text, struct kt_buffer *out)
{
    kt_put(out, &graph->time, sizeof(graph->time));
    /* These first, as their order decides between exits at one time. */
    for (size_t i = 0; i < graph->waiting.count; i++)
        save_cpu(&graph->cpus.items[graph->waiting.items[i]], &text->streams.items[graph->waiting.items[i]],
                 out);
    for (size_t i = 0; i < graph->cpus.count; i++) {
        const struct kt_graph_cpu *cpu = &graph->cpus.items[i];
        if (!cpu->state.has_exit && (cpu->calls.count || cpu->state.pid >= 0))
            save_cpu(cpu, &text->streams.items[i], out);
    }
}

kt_error *kt_graph_restore(struct kt_graph *graph, struct kt_text_file *text, struct kt_span saved)
{
    struct kt_reader reader = {saved, KT_HOST_BIG_ENDIAN, false};
    graph->time = (int64_t)kt_read_number(&reader, 8);
    while (reader.rest.size) {
        uint16_t stream;
        struct kt_span buffer = kt_read_text(&reader);
        KT_TRY(
            kt_text_find_stream(text, buffer, (int32_t)kt_read_number(&reader, 4), KT_CLOCK_NONE, &stream));
        size_t depth = (size_t)kt_read_number(&reader, 2);
        struct kt_span state = kt_read_span(&reader, sizeof(struct kt_cpu_state));
        struct kt_span calls = kt_read_span(&reader, depth * sizeof(struct kt_open_call));
        if (stream == KT_NOT_LISTED || reader.overrun)
            return kt_fail(KT_SYSTEM, "%s: what the cache holds on it has changed", text->source->input.name);
        struct kt_graph_cpu *cpu = kt_graph_cpu(graph, stream);
        KT_NEED(cpu && KT_RESERVE(&cpu->calls, depth + 1));
        memcpy(&cpu->state, state.data, state.size);
        memcpy(cpu->calls.items, calls.data, calls.size);
        cpu->calls.count = depth;
        KT_NEED(!cpu->state.has_exit || KT_PUSH(&graph->waiting, stream));
    }
    return NULL;
}
