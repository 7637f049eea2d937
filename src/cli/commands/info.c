#include "cli/cli.h"
#include "cli/output.h"
#include "cli/overview.h"

#include "base/text/escape.h"

enum { JSON = FIRST_OWN_OPTION, ALL, SKIPPED };

struct settings {
    bool as_json, all_rows, lists_skipped;
};

static const struct kt_option options[] = {
    {ALL, "all", NULL, "every task, not only the busiest"},
    {JSON, "json", NULL, "one object, with every task"},
    {SKIPPED, "skipped", NULL, "instead, what is no event: a text's other lines, an STM's other messages"},
    {0},
};

static kt_error *handle_option(struct invocation *invocation, int option, const char *argument)
{
    struct settings *settings = invocation->settings;
    (void)argument;
    settings->as_json |= option == JSON;
    settings->all_rows |= option == ALL;
    settings->lists_skipped |= option == SKIPPED;
    return NULL;
}

static int compare_names(const void *a, const void *b)
{
    return strcmp(((const struct named_count *)a)->name, ((const struct named_count *)b)->name);
}

static int compare_counts(const void *a, const void *b)
{
    const struct named_count *x = a, *y = b;
    if (x->events != y->events)
        return KT_COMPARE(y->events, x->events);
    if (!x->source)
        return compare_names(a, b);
    return x->pid != y->pid ? KT_COMPARE(x->pid, y->pid) : KT_COMPARE(x->source, y->source);
}

static void narrow_window(struct overview *overview, const struct kt_stream_tally *stream)
{
    if (!stream->events)
        return;
    overview->window_first = KT_MAX(overview->window_first, stream->first);
    overview->window_last = KT_MIN(overview->window_last, stream->last);
}

static kt_error *add_tally(struct overview *overview, const struct kt_tally *tally)
{
    const struct kt_source *source = tally->source;
    kt_tally_sum(tally, &overview->total);
    overview->dropped += source->dropped;
    overview->skipped += source->skipped;
    overview->counts_ticks &= kt_source_counts_ticks(source);
    /* Beside CPUs, a stream with none holds programs' own events, which may be few. */
    bool has_cpus = false;
    for (size_t i = 0; i < source->streams.count; i++)
        has_cpus |= source->streams.items[i].cpu >= 0;
    for (size_t i = 0; i < source->streams.count; i++)
        if (!has_cpus || source->streams.items[i].cpu >= 0)
            narrow_window(overview, &tally->by_stream[i]);
    for (size_t i = 0; i < source->type_count; i++)
        if (tally->by_type[i])
            KT_NEED(KT_PUSH(&overview->events, (struct named_count){.name = source->types[i].name,
                                                                    .events = tally->by_type[i]}));
    for (size_t i = 0; i < tally->tasks.count; i++) {
        const struct kt_task_tally *task = &tally->tasks.items[i];
        if (task->pid >= 0)
            KT_NEED(KT_PUSH(&overview->tasks, (struct named_count){task->pid ? task->name : "<idle>",
                                                                   task->pid, source, task->events}));
    }
    return NULL;
}

/* Inputs, and systems, may share a name. */
static void merge_events(struct overview *overview)
{
    struct named_count *events = overview->events.items;
    size_t kept = 0;
    KT_SORT(&overview->events, compare_names);
    for (size_t i = 0; i < overview->events.count; i++) {
        if (kept && compare_names(&events[kept - 1], &events[i]) == 0)
            events[kept - 1].events += events[i].events;
        else
            events[kept++] = events[i];
    }
    overview->events.count = kept;
}

static kt_error *describe(struct invocation *invocation, struct overview *overview)
{
    const struct settings *settings = invocation->settings;
    KT_TRY(kt_summarise(&invocation->results, &overview->summary));
    for (size_t i = 0; i < overview->summary.count; i++)
        KT_TRY(add_tally(overview, &overview->summary.tallies[i]));
    overview->has_window = overview->total.events && overview->window_first <= overview->window_last;
    merge_events(overview);
    KT_SORT(&overview->events, compare_counts);
    KT_SORT(&overview->tasks, compare_counts);
    struct kt_buffer text = {0};
    if (settings->as_json)
        put_overview_json(overview, &text);
    else
        put_overview_text(overview, settings->all_rows, &text);
    return output_flush(invocation->output, &text);
}

static kt_error *put_skipped(struct kt_span lines, void *output)
{
    struct kt_buffer text = {0};
    kt_put_span(&text, lines);
    kt_escape_controls(&text, 0);
    return output_flush(output, &text);
}

static kt_error *list_skipped(struct invocation *invocation)
{
    const kt_trace *trace = invocation->trace;
    if (((const struct settings *)invocation->settings)->as_json)
        return kt_fail(KT_BAD_USAGE, "--skipped prints lines of text, so it does not go with --json");
    for (struct kt_source *source = trace->sources; source < trace->sources + trace->source_count; source++)
        if (source->skipped)
            KT_TRY(source->format->read_skipped(source, put_skipped, invocation->output));
    return NULL;
}

static kt_error *run(struct invocation *invocation)
{
    if (((const struct settings *)invocation->settings)->lists_skipped)
        return list_skipped(invocation);
    struct overview overview = {.trace = invocation->trace,
                                .counts_ticks = true,
                                .window_first = INT64_MIN,
                                .window_last = INT64_MAX};
    kt_error *error = describe(invocation, &overview);
    kt_summary_free(&overview.summary);
    free(overview.events.items);
    free(overview.tasks.items);
    return error;
}

const struct command info_command = {
    .name = "info",
    .summary = "describe a trace: kernel, clock, span, losses, and events by type, CPU and task",
    .about = "Describes a trace: its kernel, clock and span, its losses, the window that all CPUs cover, "
             "and its events by CPU, type and task. With a selection, the figures are those of the "
             "selected events.",
    .options = {options},
    .examples = "kestrace info trace.dat\n"
                "kestrace info trace.dat --from 15.689 --to 15.805 --cpu 1\n"
                "kestrace info trace.dat --json | jq .by_event\n",
    .selects = true,
    .settings_size = sizeof(struct settings),
    .handle_option = handle_option,
    .run = run,
};
