#include "analysis/reports/diff_run.h"

/* The key under which the name is, or would go. */
static uint64_t key_of(const struct kt_figures_by_name *figures, const char *name)
{
    uint64_t key = kt_hash_span(0, kt_span_of(name));
    for (const struct kt_figures *known;
         (known = kt_map_pointer(&figures->by_hash, key)) && strcmp(known->name, name) != 0;)
        key++;
    return key;
}

struct kt_figures *kt_figures_find(const struct kt_figures_by_name *figures, const char *name)
{
    return kt_map_pointer(&figures->by_hash, key_of(figures, name));
}

/* The name must last as long as the trace. NULL if memory ran out. */
static struct kt_figures *find_or_add(struct kt_run *run, struct kt_figures_by_name *figures,
                                      const char *name)
{
    struct kt_map_slot *slot = kt_map_insert(&figures->by_hash, key_of(figures, name));
    if (slot && !slot->pointer) {
        struct kt_figures *made = KT_NEW(&run->arena, struct kt_figures, 1);
        if (!made || !KT_PUSH(&figures->list, made))
            return NULL;
        made->name = name;
        slot->pointer = made;
    }
    return slot ? slot->pointer : NULL;
}

KT_HOT_INLINE struct kt_figures *figures_of_task(struct kt_run *run, const char *name)
{
    struct kt_map_slot *slot = kt_map_insert(&run->by_address, (uintptr_t)name);
    if (slot && !slot->pointer)
        slot->pointer = find_or_add(run, &run->tasks, name);
    return slot ? slot->pointer : NULL;
}

static kt_error *handle_slice(const struct kt_slice *slice, void *data)
{
    struct kt_run *run = data;
    struct kt_subject *subject = &run->subject;
    int64_t time = kt_subject_overlap(subject, slice->start, slice->end);
    if (!time || !slice->task || !slice->task->is.pid || (subject->events && !slice->chosen) ||
        !kt_subject_has_cpu(subject, slice->source, slice->cpu) ||
        !kt_subject_has_task(subject, slice->task->is.pid, slice->task->name))
        return NULL;
    struct kt_figures *figures = figures_of_task(run, slice->task->name);
    KT_NEED(figures);
    figures->runtime = kt_wrapping_add(figures->runtime, time);
    return NULL;
}

static kt_error *handle_delay(const struct kt_delay *delay, void *data)
{
    struct kt_run *run = data;
    if (!kt_delay_counts(&run->filter, delay))
        return NULL;
    struct kt_figures *figures = figures_of_task(run, delay->task->name);
    KT_NEED(figures &&
            kt_distribution_add(&figures->delays[delay->kind], kt_delay_length(delay), delay->start));
    return NULL;
}

static void forget(void *data)
{
    struct kt_run *run = data;
    for (size_t i = 0; i < run->tasks.list.count; i++)
        for (size_t kind = 0; kind <= KT_DELAY_PREEMPTION; kind++)
            kt_distribution_free(&run->tasks.list.items[i]->delays[kind]);
    run->tasks.list.count = 0;
    kt_map_clear(&run->tasks.by_hash);
    kt_map_clear(&run->by_address);
    memset(run->filter.left_out, 0, sizeof(run->filter.left_out));
}

static kt_error *add_events(struct kt_run *run, const struct kt_tally *tally)
{
    struct kt_stream_tally sum = {0};
    struct kt_figures *figures;
    kt_tally_sum(tally, &sum);
    run->gaps += sum.gaps;
    for (size_t i = 0; i < tally->source->type_count; i++) {
        if (!tally->by_type[i])
            continue;
        KT_NEED(figures = find_or_add(run, &run->types, tally->source->types[i].name));
        figures->events += tally->by_type[i];
    }
    for (size_t i = 0; i < tally->tasks.count; i++) {
        const struct kt_task_tally *task = &tally->tasks.items[i];
        if (task->pid < 0)
            continue;
        const char *name = !task->pid ? "<idle>" : task->name ?: "<...>";
        KT_NEED((name = kt_arena_text(&run->arena, kt_span_of(name))) &&
                (figures = find_or_add(run, &run->tasks, name)));
        figures->events += task->events;
    }
    return NULL;
}

static kt_error *count_events(struct kt_run *run, kt_trace *trace, const struct kt_query *query)
{
    struct kt_results results;
    struct kt_summary summary = {0};
    kt_error *error = kt_results_open(&results, trace, query);
    if (!error)
        error = kt_summarise(&results, &summary);
    for (size_t i = 0; !error && i < summary.count; i++)
        error = add_events(run, &summary.tallies[i]);
    kt_summary_free(&summary);
    kt_results_close(&results);
    return error;
}

kt_error *kt_run_measure(struct kt_run *run, kt_trace *trace, const struct kt_analysis_request *request)
{
    KT_TRY(kt_subject_open(&run->subject, trace, &request->query));
    KT_TRY(kt_delay_filter_open(&run->filter, &run->subject, request));
    struct kt_replay_options options = {
        .from = run->subject.from,
        .to = run->subject.to,
        .listener = {.slice = handle_slice, .delay = handle_delay, .data = run},
        .forget = forget};
    KT_TRY(kt_replay_run(&run->replay, &run->subject, &options));
    run->duration = kt_replay_duration(&run->replay, NULL);
    run->has_switches = kt_replay_has(&run->replay, KT_FACT_SWITCH);
    return count_events(run, trace, &request->query);
}

void kt_run_free(struct kt_run *run)
{
    forget(run);
    kt_replay_close(&run->replay);
    kt_subject_close(&run->subject);
    free((void *)run->tasks.list.items);
    free((void *)run->types.list.items);
    kt_map_free(&run->tasks.by_hash);
    kt_map_free(&run->types.by_hash);
    kt_map_free(&run->by_address);
    kt_arena_free(&run->arena);
}
