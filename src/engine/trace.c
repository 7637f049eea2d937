#include "engine/trace.h"

#include "base/pool.h"
#include "engine/cache.h"
#include "engine/index.h"
#include "formats/tracedat/tracedat.h"

/* Past this, more threads add memory and no speed: the merge is the limit. */
#define DEFAULT_THREAD_LIMIT 24

static const struct kt_format *const known_formats[] = {&kt_tracedat_format, NULL};

static const struct kt_format *find_format(const struct kt_format *const *formats, struct kt_span start)
{
    while (*formats && !(*formats)->probe(start))
        formats++;
    return *formats;
}

static bool is_trace(struct kt_span start, const void *formats)
{
    return find_format(formats, start);
}

bool kt_trace_probe(const char *path)
{
    return kt_input_passes(path, is_trace, known_formats);
}

static kt_error *open_format(struct kt_source *source, const struct kt_format *const *formats)
{
    struct kt_buffer start = {0};
    kt_error *error = kt_input_read(&source->input, 0, KT_INPUT_START_SIZE, &start);
    source->format = find_format(formats, kt_buffer_since(&start, 0));
    kt_buffer_free(&start);
    KT_TRY(error);
    error = source->format ? source->format->open(source)
                           : kt_fail(KT_BAD_INPUT, "it changed while it was being opened");
    return error && kt_error_cause(error) != KT_SYSTEM ? kt_error_at(error, "%s", source->input.name) : error;
}

static kt_error *add_source(kt_trace *trace, const struct kt_format *const *formats, const char *path)
{
    struct kt_source *source = &trace->sources[trace->source_count];
    kt_source_init(source, &trace->notices);
    source->index = (uint32_t)trace->source_count++;
    KT_TRY(kt_input_open(&source->input, path, is_trace, formats, &trace->notices));
    KT_TRY(open_format(source, formats));
    source->first_type = (uint32_t)trace->type_count;
    source->first_buffer = (uint32_t)trace->buffer_count;
    source->first_stream = (uint32_t)trace->stream_count;
    source->first_lane = (uint32_t)trace->lane_count;
    trace->type_count += source->type_count;
    trace->buffer_count += source->buffers.count;
    trace->stream_count += source->streams.count;
    trace->lane_count += source->lanes.count;
    if (trace->lane_count > KT_LANE_LIMIT)
        return kt_fail(KT_BAD_INPUT, "%s: the inputs have more than %d streams in all", source->input.name,
                       KT_LANE_LIMIT);
    return NULL;
}

static kt_error *fill(kt_trace *trace, const struct kt_format *const *formats, const char *const *paths,
                      size_t count, const struct kt_open_options *options)
{
    trace->threads = options->threads;
    if (!trace->threads) {
        unsigned cores = kt_core_count();
        trace->threads = KT_MIN(cores, DEFAULT_THREAD_LIMIT);
    }
    trace->progress = options->progress;
    trace->progress_data = options->progress_data;
    if (!options->no_cache)
        KT_TRY(kt_cache_choose_folder(options->cache_folder, &trace->cache_folder));
    trace->sources = calloc(count, sizeof(*trace->sources));
    trace->indexes = calloc(count, sizeof(*trace->indexes));
    KT_NEED(trace->sources && trace->indexes);
    for (size_t i = 0; i < count; i++) {
        KT_TRY(add_source(trace, formats, paths[i]));
        trace->sources[i].time_offset = options->time_offsets ? options->time_offsets[i] : 0;
        kt_index_find(trace, &trace->sources[i]);
    }
    return NULL;
}

kt_error *kt_trace_open_as(const struct kt_format *const *formats, const char *const *paths, size_t count,
                           const struct kt_open_options *given, kt_trace **trace)
{
    struct kt_open_options options = {0};
    *trace = NULL;
    if (given && given->size < sizeof(options.size))
        return kt_fail(KT_BAD_USAGE, "the size of the options is not set");
    if (given)
        memcpy(&options, given, KT_MIN(given->size, sizeof(options)));
    if (!count || count > KT_INPUT_LIMIT)
        return kt_fail(KT_BAD_USAGE, "a trace has from 1 to %d inputs, not %zu", KT_INPUT_LIMIT, count);
    if (options.threads > KT_THREAD_LIMIT)
        return kt_fail(KT_BAD_USAGE, "%u threads are more than the limit of %d", options.threads,
                       KT_THREAD_LIMIT);
    kt_trace *made = calloc(1, sizeof(*made));
    KT_NEED(made);
    kt_notices_init(&made->notices);
    pthread_mutex_init(&made->build_lock, NULL);
    kt_error *error = fill(made, formats ? formats : known_formats, paths, count, &options);
    if (error)
        kt_trace_close(made);
    else
        *trace = made;
    return error;
}

kt_error *kt_trace_open(const char *const *paths, size_t count, const struct kt_open_options *options,
                        kt_trace **trace)
{
    KT_TRY(kt_trace_open_as(NULL, paths, count, options, trace));
    kt_trace_check_clocks(*trace);
    return NULL;
}

void kt_trace_close(kt_trace *trace)
{
    if (!trace)
        return;
    for (size_t i = 0; i < trace->source_count; i++) {
        kt_index_free(trace->indexes[i]);
        kt_source_free(&trace->sources[i]);
    }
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
