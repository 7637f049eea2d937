#include "output/left_out.h"

#include "base/io/file.h"

/* A longer list of pids is not noted. */
#define PID_LIMIT 1024

static bool is_listed(const kt_scope_list *list, int32_t number)
{
    for (size_t i = 0; i < list->count; i++)
        if (list->items[i] == number)
            return true;
    return false;
}

/* A CPU with no data lacks nothing, whether it is selected or not. */
static kt_error *narrow_cpus(const struct kt_layer *layer, const struct kt_source *source, uint32_t buffer,
                             struct kt_scope *scope)
{
    const struct kt_scope *own = &source->scopes.items[buffer];
    bool keeps = false, drops = false;
    for (const struct kt_stream *stream = source->streams.items;
         stream < source->streams.items + source->streams.count; stream++) {
        keeps |= stream->buffer == buffer && layer->streams[kt_stream_number(stream)];
        drops |= stream->buffer == buffer && !layer->streams[kt_stream_number(stream)] &&
                 source->lanes.items[stream->lane].size;
    }
    if (!keeps || !drops)
        return NULL;
    scope->lacks_cpus = true;
    scope->cpus.count = 0;
    for (const struct kt_stream *stream = source->streams.items;
         stream < source->streams.items + source->streams.count; stream++)
        if (stream->buffer == buffer && layer->streams[kt_stream_number(stream)] && stream->cpu >= 0 &&
            (!own->lacks_cpus || is_listed(&own->cpus, stream->cpu)) && !is_listed(&scope->cpus, stream->cpu))
            KT_NEED(KT_PUSH(&scope->cpus, stream->cpu));
    return NULL;
}

/* An event belongs to the task that it happens in, so even the switches to the chosen tasks are left out. */
static kt_error *narrow_tasks(const struct kt_layer *layer, struct kt_scope *scope)
{
    scope->tasks = KT_INSIDE_CHOSEN_TASKS;
    scope->filters_events = true;
    scope->follows_children = false;
    scope->pids.count = 0;
    for (size_t i = 0; i < layer->pids.count; i++)
        for (int64_t pid = layer->pids.items[i].first;
             pid <= layer->pids.items[i].last && scope->pids.count <= PID_LIMIT; pid++)
            KT_NEED(KT_PUSH(&scope->pids, (int32_t)pid));
    scope->pids.count = scope->pids.count > PID_LIMIT ? 0 : scope->pids.count;
    return NULL;
}

/* Whether it keeps some events of one of the scheduler's types, and not all. Context brings in any type. */
static bool filters_scheduler(const struct kt_results *results, const struct kt_source *source)
{
    const struct kt_layer *layer = &results->selection->layers[0];
    for (size_t i = 0; i < source->type_count; i++) {
        enum kt_fact_kind kind = kt_fact_expected(&source->types[i]);
        size_t id = source->first_type + i;
        if ((kind == KT_FACT_SWITCH || kind == KT_FACT_WAKING || kind == KT_FACT_WAKEUP) &&
            (layer->types[id] ? layer->conditions[id] || layer->searches.count : results->query.context))
            return true;
    }
    return false;
}

kt_error *kt_scopes_of_results(const struct kt_results *results, struct kt_scope **scopes)
{
    const kt_trace *trace = results->trace;
    const struct kt_layer *layer = results->selection ? &results->selection->layers[0] : NULL;
    KT_NEED(*scopes = calloc(trace->buffer_count + 1, sizeof(**scopes)));
    for (const struct kt_source *source = trace->sources; source < trace->sources + trace->source_count;
         source++) {
        for (uint32_t i = 0; i < source->buffers.count; i++) {
            struct kt_scope *scope = &(*scopes)[source->first_buffer + i];
            KT_TRY(kt_scope_copy(scope, &source->scopes.items[i]));
            if (!layer)
                continue;
            KT_TRY(narrow_cpus(layer, source, i, scope));
            KT_TRY(layer->pids.count || layer->task_globs.count ? narrow_tasks(layer, scope) : NULL);
            scope->filters_events |= filters_scheduler(results, source);
        }
    }
    return NULL;
}

void kt_scopes_free(const kt_trace *trace, struct kt_scope *scopes)
{
    for (size_t i = 0; scopes && i < trace->buffer_count; i++)
        kt_scope_free(&scopes[i]);
    free(scopes);
}

uint64_t kt_series_id(const struct kt_results *results, int64_t first_time)
{
    const kt_trace *trace = results->trace;
    uint64_t id = kt_hash64((uint64_t)first_time);
    for (const struct kt_source *source = trace->sources; source < trace->sources + trace->source_count;
         source++)
        id = kt_hash_span(kt_hash_more(kt_hash_more(id, source->input.size), source->trace_id),
                          kt_span_of(kt_base_name(source->input.name)));
    for (size_t i = 0; i < results->query.filter_count; i++)
        id = kt_hash_span(kt_hash_more(id, results->query.filters[i].kind),
                          kt_span_of(results->query.filters[i].text));
    return id | 1;
}
