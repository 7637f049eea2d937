#include "engine/trace.h"

#include "engine/index/index.h"

#include <errno.h>

void kt_trace_close(kt_trace *trace)
{
    if (!trace)
        return;
    for (size_t i = 0; i < trace->source_count; i++) {
        kt_index_free(trace->indexes[i]);
        kt_source_free(&trace->sources[i]);
    }
    if (trace->formats)
        kt_source_free(trace->formats);
    free(trace->formats);
    free(trace->sources);
    free((void *)trace->indexes);
    free(trace->cache_folder);
    pthread_mutex_destroy(&trace->build_lock);
    kt_notices_free(&trace->notices);
    free(trace);
}

struct kt_source *kt_source_of_lane(const kt_trace *trace, uint32_t lane)
{
    struct kt_source *source = &trace->sources[trace->source_count - 1];
    while (source->first_lane > lane)
        source--;
    return source;
}

size_t kt_trace_type_count(const kt_trace *trace)
{
    return trace->type_count;
}

const kt_type *kt_trace_type(const kt_trace *trace, size_t id)
{
    for (const struct kt_source *source = trace->sources; source < trace->sources + trace->source_count;
         source++)
        if (id - source->first_type < source->type_count)
            return &source->types[id - source->first_type];
    return NULL;
}

static bool is_called(const kt_type *type, struct kt_span name)
{
    if (kt_span_is(name, type->name))
        return true;
    struct kt_span system = kt_span_cut(&name, ':');
    return type->system && kt_span_is(system, type->system) && kt_span_is(name, type->name);
}

const kt_type *kt_trace_find_type(const kt_trace *trace, const char *name, const kt_type *after)
{
    for (size_t id = after ? kt_type_id(after) + (size_t)1 : 0; id < trace->type_count; id++)
        if (is_called(kt_trace_type(trace, id), kt_span_of(name)))
            return kt_trace_type(trace, id);
    return NULL;
}

size_t kt_trace_buffer_count(const kt_trace *trace)
{
    return trace->buffer_count;
}

const struct kt_buffer_info *kt_trace_buffer(const kt_trace *trace, size_t index)
{
    for (const struct kt_source *source = trace->sources; source < trace->sources + trace->source_count;
         source++)
        if (index - source->first_buffer < source->buffers.count)
            return &source->buffers.items[index - source->first_buffer];
    return NULL;
}

const char *kt_trace_notice(kt_trace *trace, size_t index, bool *damage)
{
    enum kt_severity severity = KT_WARNING;
    const char *text = kt_notices_get(&trace->notices, index, &severity);
    if (damage)
        *damage = severity == KT_DAMAGE;
    return text;
}

void kt_trace_hook_text(kt_trace *trace, const kt_type *type, kt_text_hook *hook, void *data)
{
    kt_type *hooked = &trace->sources[type->source->index].types[type->index];
    hooked->text_hook = hook;
    hooked->text_hook_data = data;
}

void kt_trace_hook_pid(kt_trace *trace, const kt_type *type, kt_pid_hook *hook, void *data)
{
    struct kt_source *source = &trace->sources[type->source->index];
    kt_type *hooked = &source->types[type->index];
    source->pid_hooks += !!hook - !!hooked->pid_hook;
    hooked->pid_hook = hook;
    hooked->pid_hook_data = data;
}

kt_error *kt_trace_publish(const kt_trace *trace, struct kt_cache_file *file)
{
    for (size_t i = 0; i < trace->source_count; i++)
        KT_TRY(kt_cache_check_input(file, &trace->sources[i].input));
    return kt_cache_publish(file, trace->cache_folder);
}

void kt_trace_watch(kt_trace *trace, kt_watcher *watcher, void *data)
{
    trace->watcher = watcher;
    trace->watcher_data = data;
}

kt_error *kt_trace_poll(const kt_trace *trace, uint64_t done, uint64_t total)
{
    KT_TRY(trace->poll ? trace->poll() : NULL);
    if (!trace->watcher || trace->watcher(KT_MIN(done, total), total, trace->watcher_data))
        return NULL;
    errno = ECANCELED;
    return kt_fail_errno("reading was stopped");
}
