/* The distribution of each task's delays, and of the samples of the kernel's latency tracers. */
#include "analysis/reports/delays.h"
#include "analysis/reports/scheduling.h"
#include "output/tables/histogram.h"
#include "output/tables/table_output.h"

#include <inttypes.h>

#define NS_PER_US 1000
#define DELAY_KINDS 2

struct task_delays {
    struct kt_task *task;
    struct delays {
        struct kt_distribution lengths;
        const char *name; /* at the last of them */
        const char *worst_name;
        int32_t priority, cpu; /* at the worst */
    } of[DELAY_KINDS];
};

enum { TIMERLAT_IRQ, TIMERLAT_THREAD, TIMERLAT_USER, OSNOISE, HWLAT };
static const char *const sample_names[] = {"timerlat irq", "timerlat thread", "timerlat user", "osnoise",
                                           "hwlat"};

struct samples {
    const struct kt_source *source;
    int32_t cpu;
    unsigned kind;
    struct kt_distribution lengths;
    int64_t noise, runtime; /* osnoise's */
};

struct latency {
    struct kt_subject subject;
    struct kt_delay_filter filter;
    struct kt_replay replay;
    int64_t limit;
    uint64_t over_limit;

    struct kt_arena arena;
    KT_VECTOR(struct task_delays *) tasks;
    KT_VECTOR(struct samples) samples;
    struct kt_map sample_numbers; /* plus one */
    struct kt_buffer text;
};

static kt_error *handle_delay(const struct kt_delay *delay, void *data)
{
    struct latency *latency = data;
    struct task_delays *task = delay->task->data;
    if (!kt_delay_counts(&latency->filter, delay))
        return NULL;
    if (KT_UNLIKELY(!task)) {
        KT_NEED((task = KT_NEW(&latency->arena, struct task_delays, 1)) && KT_PUSH(&latency->tasks, task));
        task->task = delay->task;
        delay->task->data = task;
    }
    struct delays *delays = &task->of[delay->kind - KT_DELAY_WAKEUP];
    int64_t length = kt_delay_length(delay);
    if (length > delays->lengths.max || !delays->lengths.count) {
        delays->priority = delay->priority;
        delays->cpu = delay->cpu;
        delays->worst_name = delay->task->name;
    }
    delays->name = delay->task->name;
    latency->over_limit += length > latency->limit;
    KT_NEED(kt_distribution_add(&delays->lengths, length, delay->start));
    return NULL;
}

static int64_t microseconds(const kt_event *event, enum kt_role role)
{
    return (int64_t)(kt_event_role(event, role) * NS_PER_US);
}

static kt_error *handle_sample(const kt_event *event, struct kt_sched *sched, void *data)
{
    struct latency *latency = data;
    enum kt_fact_kind fact = event->type->fact.kind;
    (void)sched;
    if (!kt_sample_is_chosen(&latency->filter, event))
        return NULL;
    unsigned kind = fact == KT_FACT_TIMERLAT ? kt_fact_timerlat_context(event)
                    : fact == KT_FACT_HWLAT  ? HWLAT
                                             : OSNOISE;
    const struct kt_source *source = event->stream->source;
    struct kt_map_slot *slot =
        kt_map_insert(&latency->sample_numbers, kt_cpu_key(source, event->stream->cpu) << 3 | kind);
    KT_NEED(slot && (slot->number ||
                     KT_PUSH(&latency->samples,
                             (struct samples){.source = source, .cpu = event->stream->cpu, .kind = kind})));
    slot->number = slot->number ?: latency->samples.count;
    struct samples *samples = &latency->samples.items[slot->number - 1];
    int64_t length = fact == KT_FACT_TIMERLAT ? (int64_t)kt_event_role(event, KT_DURATION)
                                              : microseconds(event, KT_DURATION);
    if (kind == HWLAT)
        length = KT_MAX(length, microseconds(event, KT_VALUE));
    if (kind == OSNOISE) {
        samples->noise = kt_wrapping_add(samples->noise, microseconds(event, KT_VALUE));
        samples->runtime = kt_wrapping_add(samples->runtime, microseconds(event, KT_RESULT));
    }
    latency->over_limit += length > latency->limit;
    KT_NEED(kt_distribution_add(&samples->lengths, length, event->time));
    return NULL;
}

static void forget(void *data)
{
    struct latency *latency = data;
    for (size_t i = 0; i < latency->tasks.count; i++)
        for (size_t kind = 0; kind < DELAY_KINDS; kind++)
            kt_distribution_free(&latency->tasks.items[i]->of[kind].lengths);
    for (size_t i = 0; i < latency->samples.count; i++)
        kt_distribution_free(&latency->samples.items[i].lengths);
    latency->tasks.count = latency->samples.count = latency->over_limit = 0;
    memset(latency->filter.left_out, 0, sizeof(latency->filter.left_out));
    kt_map_clear(&latency->sample_numbers);
    kt_arena_reset(&latency->arena);
}

static const char *name_of(const struct latency *latency, const struct task_delays *task, size_t kind)
{
    return latency->subject.chooses_names ? task->of[kind].name
                                          : kt_task_title(task->task, &latency->subject);
}

static int compare_tasks(const void *a, const void *b)
{
    const struct kt_task *x = (*(struct task_delays *const *)a)->task,
                         *y = (*(struct task_delays *const *)b)->task;
    return x->source != y->source ? KT_COMPARE(x->source, y->source) : KT_COMPARE(x->is.id, y->is.id);
}

static int compare_samples(const void *a, const void *b)
{
    const struct samples *x = a, *y = b;
    if (x->kind != y->kind)
        return KT_COMPARE(x->kind, y->kind);
    return KT_COMPARE(kt_cpu_key(x->source, x->cpu), kt_cpu_key(y->source, y->cpu));
}

static kt_error *add_tasks(struct latency *latency, size_t kind, struct kt_answer *answer)
{
    static const struct kt_column columns[] = {{"pid", "pid", KT_COLUMN_INTEGER},
                                               {"comm", "task", KT_COLUMN_TEXT},
                                               {"prio", "prio", KT_COLUMN_INTEGER},
                                               KT_DURATION_COLUMNS,
                                               {"max_cpu", "on CPU", KT_COLUMN_INTEGER},
                                               {"max_comm", "then called", KT_COLUMN_TEXT},
                                               {"p999_ns", NULL, KT_COLUMN_DURATION},
                                               {"names", NULL, KT_COLUMN_TEXT},
                                               KT_SOURCE_COLUMN};
    struct kt_table *table =
        KT_ADD_TABLE(answer, .name = kind ? "preemptions" : "tasks", KT_COLUMNS(columns),
                     .title = kind ? "Preemption delay: from losing a CPU while runnable to having one again"
                                   : "Wake-up delay: from a task's waking to its switch-in");
    KT_NEED(table);
    for (size_t i = 0; i < latency->tasks.count; i++) {
        struct task_delays *task = latency->tasks.items[i];
        struct delays *delays = &task->of[kind];
        const char *name = name_of(latency, task, kind);
        if (delays->lengths.count)
            KT_TRY(KT_ADD_ROW(table, kt_integer_cell(task->task->is.pid), kt_text_cell(name),
                              kt_priority_cell(delays->priority), KT_DISTRIBUTION_CELLS(&delays->lengths),
                              kt_id_cell(delays->cpu),
                              kt_text_cell(delays->worst_name == name ? NULL : delays->worst_name),
                              kt_percentile_cell(&delays->lengths, 999),
                              kt_task_names_cell(task->task, &latency->subject, &latency->text),
                              kt_source_cell(latency->subject.trace, task->task->source)));
    }
    table->is_hidden = !table->cells.count;
    return kt_table_sort(table, kt_table_find_column(table, "max_ns"), true);
}

static kt_error *add_samples(struct latency *latency, struct kt_answer *answer)
{
    static const struct kt_column columns[] = {{"sample", "sample", KT_COLUMN_TEXT},
                                               {"cpu", "cpu", KT_COLUMN_INTEGER},
                                               KT_DURATION_COLUMNS,
                                               {"noise_ns", "noise", KT_COLUMN_DURATION},
                                               {"available_percent", "available", KT_COLUMN_PERCENT},
                                               KT_SOURCE_COLUMN};
    struct kt_table *table =
        KT_ADD_TABLE(answer, .name = "samples", .title = "Samples of the kernel's latency tracers",
                     KT_COLUMNS(columns), .is_hidden = !latency->samples.count);
    KT_NEED(table);
    table->counts_ticks = false;
    for (struct samples *one = latency->samples.items;
         one && one < latency->samples.items + latency->samples.count; one++)
        KT_TRY(KT_ADD_ROW(table, kt_text_cell(sample_names[one->kind]), kt_id_cell(one->cpu),
                          KT_DISTRIBUTION_CELLS(&one->lengths),
                          kt_integer_cell_if(one->kind == OSNOISE, one->noise),
                          kt_percent_cell(kt_wrapping_sub(one->runtime, one->noise), one->runtime),
                          kt_source_cell(latency->subject.trace, one->source)));
    return NULL;
}

/* One for each task if the user has chosen some, and otherwise one for them all. */
static kt_error *add_task_histograms(struct latency *latency, size_t kind, struct kt_table *table)
{
    struct kt_distribution all = {0};
    struct kt_cell group[4] = {kt_text_cell(kt_delay_kind_name(KT_DELAY_WAKEUP + kind))};
    kt_error *error = NULL;
    for (size_t i = 0; !error && i < latency->tasks.count; i++) {
        const struct task_delays *task = latency->tasks.items[i];
        if (!task->of[kind].lengths.count)
            continue;
        if (latency->subject.chooses_tasks) {
            group[1] = kt_integer_cell(task->task->is.pid);
            group[2] = kt_text_cell(name_of(latency, task, kind));
            error = kt_histogram_add(table, group, &task->of[kind].lengths);
        } else if (!kt_distribution_merge(&all, &task->of[kind].lengths)) {
            error = kt_no_memory();
        }
    }
    if (!error && all.count)
        error = kt_histogram_add(table, group, &all);
    kt_distribution_free(&all);
    return error;
}

static kt_error *add_histograms(struct latency *latency, struct kt_answer *answer)
{
    static const struct kt_column columns[] = {{"kind", "kind", KT_COLUMN_TEXT},
                                               {"pid", "pid", KT_COLUMN_INTEGER},
                                               {"comm", "task", KT_COLUMN_TEXT},
                                               {"cpu", "cpu", KT_COLUMN_INTEGER},
                                               KT_HISTOGRAM_COLUMNS};
    struct kt_table *table =
        KT_ADD_TABLE(answer, .name = "histogram", KT_COLUMNS(columns), .group_columns = 4);
    KT_NEED(table);
    for (size_t kind = 0; kind < DELAY_KINDS; kind++)
        KT_TRY(add_task_histograms(latency, kind, table));
    for (size_t i = 0; i < latency->samples.count; i++) {
        const struct samples *samples = &latency->samples.items[i];
        struct kt_cell group[4] = {kt_text_cell(sample_names[samples->kind]), [3] = kt_id_cell(samples->cpu)};
        KT_TRY(kt_histogram_add(table, group, &samples->lengths));
    }
    return NULL;
}

static kt_error *add_verdict(const struct latency *latency, struct kt_answer *answer)
{
    struct kt_number_text limit = kt_duration_text(latency->limit, answer->counts_ticks);
    if (!latency->tasks.count && !latency->samples.count)
        return kt_fail(KT_BAD_INPUT,
                       "%s: no delay was measured for this selection, so --max cannot be checked",
                       latency->subject.trace->sources[0].input.name);
    answer->exceeds_threshold = latency->over_limit;
    KT_TRY(kt_answer_add_scalar(answer, (struct kt_column){"over_limit", NULL, KT_COLUMN_INTEGER},
                                kt_count_cell(latency->over_limit)));
    return latency->over_limit
               ? kt_answer_say(answer, "Over the limit of %s: %" PRIu64 ".", limit.text, latency->over_limit)
               : kt_answer_say(answer, "None is over the limit of %s.", limit.text);
}

static kt_error *add_tables(struct latency *latency, const struct kt_analysis_request *request,
                            struct kt_answer *answer)
{
    bool only_samples = latency->samples.count && !latency->tasks.count;
    KT_SORT(&latency->tasks, compare_tasks);
    KT_SORT(&latency->samples, compare_samples);
    /* The first table is the one that CSV gives. */
    if (only_samples)
        KT_TRY(add_samples(latency, answer));
    size_t first_kind = !latency->filter.wants[KT_DELAY_WAKEUP];
    KT_TRY(add_tasks(latency, first_kind, answer));
    KT_TRY(add_tasks(latency, !first_kind, answer));
    if (!only_samples)
        KT_TRY(add_samples(latency, answer));
    if (kt_setting(request, "histogram"))
        KT_TRY(add_histograms(latency, answer));
    if (!latency->tasks.count && !latency->samples.count)
        KT_TRY(kt_answer_say(answer, "No delay was measured for this selection."));
    KT_TRY(kt_report_left_out(&latency->filter, &latency->replay, "left_out", "Delays left out", answer));
    return kt_setting(request, "max") ? add_verdict(latency, answer) : NULL;
}

static kt_error *measure(struct latency *latency, const struct kt_analysis_request *request,
                         struct kt_answer *answer)
{
    struct kt_subject *subject = &latency->subject;
    struct kt_replay *replay = &latency->replay;
    if (kt_setting(request, "max"))
        KT_TRY(kt_parse_duration_setting("max", kt_setting(request, "max"), answer->counts_ticks,
                                         &latency->limit));
    KT_TRY(kt_subject_open(subject, request->trace, &request->query));
    KT_TRY(kt_delay_filter_open(&latency->filter, subject, request));
    struct kt_replay_options options = {.from = subject->from,
                                        .to = subject->to,
                                        .listener = {.delay = handle_delay, .data = latency},
                                        .facts = KT_FACT_BIT(KT_FACT_TIMERLAT) |
                                                 KT_FACT_BIT(KT_FACT_OSNOISE) | KT_FACT_BIT(KT_FACT_HWLAT),
                                        .event = handle_sample,
                                        .needs_names = subject->chooses_names,
                                        .forget = forget};
    KT_TRY(kt_replay_run(replay, subject, &options));
    if (!kt_replay_has(replay, KT_FACT_TIMERLAT) && !kt_replay_has(replay, KT_FACT_OSNOISE) &&
        !kt_replay_has(replay, KT_FACT_HWLAT))
        KT_TRY(kt_replay_require_switches(replay, "latency"));
    return add_tables(latency, request, answer);
}

static kt_error *run(const struct kt_analysis_request *request, struct kt_answer *answer)
{
    struct latency latency = {.limit = INT64_MAX};
    kt_error *error = measure(&latency, request, answer);
    forget(&latency);
    kt_replay_close(&latency.replay);
    kt_subject_close(&latency.subject);
    free((void *)latency.tasks.items);
    free(latency.samples.items);
    kt_map_free(&latency.sample_numbers);
    kt_arena_free(&latency.arena);
    kt_buffer_free(&latency.text);
    return error;
}

static const struct kt_option options[] = {
    {KT_SETTING, "kind", "KIND", "only wakeup, preemption or sample"},
    {KT_SETTING, "histogram", NULL, "of all tasks together, or with --pid or --comm, of each"},
    {KT_SETTING, "max", "TIME", "exit with status 4 if any is longer, as in 500us"},
    {KT_SETTING, "pinned", NULL, "tasks stay on their CPUs, so other CPUs' losses do not matter"},
    {0},
};

const struct kt_analysis kt_latency_analysis = {"latency", options, run};
