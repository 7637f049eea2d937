/* Opens and closes the trace that a command reads. */
#include "cli/cli.h"
#include "cli/heap.h"
#include "model/clock.h"

#include <stdio.h>

/* A bare whole number is nanoseconds, or ticks, as it is to trace-cmd. */
static kt_error *apply_time_offset(struct kt_source *source, const char *text)
{
    bool is_whole = text[strspn(text, "+-0123456789")] == '\0';
    kt_error *error = kt_parse_time(text, is_whole || kt_source_counts_ticks(source), &source->time_offset);
    return error ? kt_error_at(error, "--ts-offset") : NULL;
}

kt_error *open_trace(struct invocation *invocation, size_t first, size_t count)
{
    close_trace(invocation);
    prepare_heap_for_scans(invocation->open_options.threads);
    const struct input *inputs = invocation->inputs.items + first;
    const char **paths = calloc(count, sizeof(*paths));
    KT_NEED(paths);
    for (size_t i = 0; i < count; i++)
        paths[i] = inputs[i].path;
    kt_error *error = kt_trace_open_as(NULL, paths, count, &invocation->open_options, &invocation->trace);
    free((void *)paths);
    KT_TRY(error);
    kt_trace *trace = invocation->trace;
    for (struct kt_source *source = trace->sources; source < trace->sources + trace->source_count; source++)
        if (inputs[source->input_number].time_offset)
            KT_TRY(apply_time_offset(source, inputs[source->input_number].time_offset));
    kt_trace_check_clocks(trace);
    return kt_results_open(&invocation->results, trace, &invocation->query);
}

void warn_if_nothing_selected(struct invocation *invocation)
{
    const struct kt_query *query = &invocation->query;
    if (invocation->results.matches || !query->limit || !query->tail)
        return;
    bool by_time = false, by_name = false;
    for (size_t i = 0; i < query->filter_count; i++) {
        by_time |= query->filters[i].kind == KT_FILTER_FROM || query->filters[i].kind == KT_FILTER_TO;
        by_name |= query->filters[i].kind == KT_FILTER_COMM;
    }
    if (by_time || by_name)
        kt_notice(&invocation->trace->notices, KT_WARNING,
                  "no event is selected; 'kestrace info' gives %s%s%s",
                  by_time ? "the trace's first and last times" : "", by_time && by_name ? ", and " : "",
                  by_name ? "the tasks' names, which --comm matches whole unless it has a *" : "");
}

void close_trace(struct invocation *invocation)
{
    bool damage;
    const char *text;
    for (size_t i = 0; invocation->trace && (text = kt_trace_notice(invocation->trace, i, &damage)); i++) {
        fprintf(stderr, "kestrace: %s%s\n", damage ? "" : "warning: ", text);
        invocation->damaged |= damage;
    }
    kt_results_close(&invocation->results);
    kt_trace_close(invocation->trace);
    invocation->results = (struct kt_results){0};
    invocation->trace = NULL;
}
