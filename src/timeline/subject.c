#include "timeline/subject.h"

/* Whether names pass --comm. Names are lasting copies, so they are known by their addresses. */
struct kt_name_verdicts {
    struct kt_scratch scratch;
    struct {
        const char *name;
        bool is_idle, passes;
    } recent[256];
};

static unsigned mark_of(kt_filter_kind kind)
{
    if (kind == KT_FILTER_EVENT || kind == KT_FILTER_EXPRESSION)
        return KT_MISSES_EITHER;
    if (kind == KT_FILTER_NOT_EVENT || kind == KT_FILTER_NOT_EXPRESSION)
        return KT_MISSES_BOTH;
    return kind == KT_FILTER_GREP ? KT_MISSES_GREP : 0;
}

static kt_error *compile_part(struct kt_subject *subject, const struct kt_query *query,
                              const char *const *pair, bool marks)
{
    struct kt_filter *part = calloc(query->filter_count + 3, sizeof(*part));
    size_t count = 0;
    KT_NEED(part);
    for (size_t i = 0; i < query->filter_count; i++) {
        part[count] = query->filters[i];
        part[count].mark = mark_of(part[count].kind);
        count += !!part[count].mark == marks;
    }
    subject->chooses_events = marks && count;
    for (size_t i = 0; marks && pair && i < 2; i++)
        part[count++] =
            (struct kt_filter){KT_FILTER_EXPRESSION, pair[i], i ? KT_MISSES_END : KT_MISSES_START};
    kt_error *error =
        kt_selection_compile(subject->trace, part, count, marks ? &subject->marks : &subject->places);
    free(part);
    return error;
}

static bool has_filter(const struct kt_query *query, enum kt_filter_kind kind)
{
    for (size_t i = 0; i < query->filter_count; i++)
        if (query->filters[i].kind == kind)
            return true;
    return false;
}

static kt_error *choose_streams(struct kt_subject *subject, bool chooses_buffers)
{
    const kt_trace *trace = subject->trace;
    KT_NEED(subject->buffers = malloc(trace->buffer_count + 1));
    memset(subject->buffers, !chooses_buffers, trace->buffer_count);
    for (size_t i = 0; subject->places && i < trace->stream_count; i++) {
        const struct kt_stream_owner *owner = &subject->machines.streams[i];
        if (!subject->places->layers[0].streams[i])
            continue;
        subject->buffers[owner->stream->source->first_buffer + owner->stream->buffer] = true;
        KT_NEED(kt_map_insert(&subject->cpus, kt_cpu_key(owner->machine, owner->cpu)));
    }
    return NULL;
}

static kt_error *narrow_to_results(struct kt_subject *subject, const struct kt_query *query)
{
    struct kt_position first, last;
    KT_TRY(kt_query_bounds(subject->trace, query, &first, &last));
    if (query->tail != KT_NO_LIMIT)
        subject->from = first.key;
    if (query->limit != KT_NO_LIMIT)
        subject->to = last.key + (last.key < INT64_MAX);
    return NULL;
}

kt_error *kt_subject_open(struct kt_subject *subject, kt_trace *trace, const struct kt_query *query,
                          const char *const *pair)
{
    *subject = (struct kt_subject){.trace = trace,
                                   .from = INT64_MIN,
                                   .to = INT64_MAX,
                                   .chooses_cpus = has_filter(query, KT_FILTER_CPU),
                                   .chooses_names = has_filter(query, KT_FILTER_COMM)};
    subject->chooses_tasks = subject->chooses_names || has_filter(query, KT_FILTER_PID);
    KT_TRY(kt_machines_find(&subject->machines, trace));
    KT_NEED(!subject->chooses_names ||
            (subject->verdicts = calloc(trace->threads, sizeof(*subject->verdicts))));
    /* Tasks are tested where no error can be returned. */
    for (unsigned i = 0; subject->verdicts && i < trace->threads; i++)
        KT_NEED(kt_matcher_prepare(&subject->verdicts[i].scratch.matcher));
    KT_TRY(compile_part(subject, query, NULL, false));
    KT_TRY(compile_part(subject, query, pair, true));
    if (subject->places) {
        const struct kt_layer *layer = &subject->places->layers[0];
        subject->from = layer->first_time;
        subject->to = layer->last_time + (layer->last_time < INT64_MAX);
    }
    KT_TRY(choose_streams(subject, has_filter(query, KT_FILTER_BUFFER)));
    return query->limit != KT_NO_LIMIT || query->tail != KT_NO_LIMIT ? narrow_to_results(subject, query)
                                                                     : NULL;
}

void kt_subject_close(struct kt_subject *subject)
{
    for (unsigned i = 0; subject->verdicts && i < subject->trace->threads; i++)
        kt_scratch_free(&subject->verdicts[i].scratch);
    free(subject->verdicts);
    kt_selection_release(subject->places);
    kt_selection_release(subject->marks);
    kt_machines_free(&subject->machines);
    kt_map_free(&subject->cpus);
    free(subject->buffers);
    *subject = (struct kt_subject){0};
}

const bool *kt_subject_types(const struct kt_subject *subject, unsigned mark)
{
    const struct kt_layer *layer = subject->marks->layers;
    while (layer->mark != mark)
        layer++;
    return layer->types;
}

static bool test_name(const struct kt_subject *subject, const char *name, int32_t pid, unsigned worker)
{
    const struct kt_layer *layer = &subject->places->layers[0];
    struct kt_name_verdicts *verdicts = &subject->verdicts[worker];
    __auto_type recent = &verdicts->recent[(kt_hash64((uintptr_t)name) >> 32) % KT_COUNT(verdicts->recent)];
    if (name && recent->name == name && recent->is_idle == !pid)
        return recent->passes;
    recent->name = name;
    recent->is_idle = !pid;
    recent->passes = false;
    for (size_t i = 0; !recent->passes && i < layer->task_globs.count; i++)
        recent->passes = kt_task_matches(
            layer->task_globs.items[i], &(kt_event){.task = name, .pid = pid, .scratch = &verdicts->scratch});
    return recent->passes;
}

bool kt_subject_test_task(const struct kt_subject *subject, const struct kt_time_span *span, unsigned worker)
{
    const struct kt_layer *layer = &subject->places->layers[0];
    const struct kt_task_ref *task = &span->task;
    const struct kt_task_names *saved = &span->machine->source->task_names;
    bool has_pid = !layer->pids.count;
    for (size_t i = 0; i < layer->pids.count; i++)
        has_pid |= task->pid >= layer->pids.items[i].first && task->pid <= layer->pids.items[i].last;
    if (!has_pid || !subject->chooses_names)
        return has_pid;
    if (task->pid < 0)
        return false;
    const char *of_process =
        task->process > 0 && task->process != task->pid ? kt_task_saved_name(saved, task->process) : NULL;
    const char *last = task->pid ? kt_task_saved_name(saved, task->pid) : NULL;
    return test_name(subject, task->name, task->pid, worker) ||
           (last && test_name(subject, last, task->pid, worker)) ||
           (of_process && test_name(subject, of_process, task->process, worker));
}
