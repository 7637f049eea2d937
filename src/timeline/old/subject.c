#include "timeline/old/subject.h"

static bool is_on_places(enum kt_filter_kind kind)
{
    return kind >= KT_FILTER_CPU && kind <= KT_FILTER_TO;
}

static kt_error *compile_part(kt_trace *trace, const struct kt_query *query, bool on_places,
                              struct kt_selection **selection)
{
    struct kt_filter *part = calloc(query->filter_count + 1, sizeof(*part));
    size_t count = 0;
    KT_NEED(part);
    for (size_t i = 0; i < query->filter_count; i++)
        if (is_on_places(query->filters[i].kind) == on_places)
            part[count++] = query->filters[i];
    kt_error *error = kt_selection_compile(trace, part, count, selection);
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
    for (size_t s = 0; subject->places && s < trace->source_count; s++) {
        const struct kt_source *source = &trace->sources[s];
        for (size_t i = 0; i < source->streams.count; i++) {
            if (!subject->places->layers[0].streams[source->first_stream + i])
                continue;
            subject->buffers[source->first_buffer + source->streams.items[i].buffer] = true;
            KT_NEED(kt_map_insert(&subject->cpus, kt_old_cpu_key(source, source->streams.items[i].cpu)));
        }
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

kt_error *kt_old_subject_open(struct kt_subject *subject, kt_trace *trace, const struct kt_query *query)
{
    *subject = (struct kt_subject){.trace = trace,
                                   .from = INT64_MIN,
                                   .to = INT64_MAX,
                                   .chooses_cpus = has_filter(query, KT_FILTER_CPU),
                                   .chooses_names = has_filter(query, KT_FILTER_COMM)};
    subject->chooses_tasks = subject->chooses_names || has_filter(query, KT_FILTER_PID);
    /* Tasks are tested where no error can be returned. */
    KT_NEED(!subject->chooses_names || kt_matcher_prepare(&subject->scratch.matcher));
    KT_TRY(compile_part(trace, query, true, &subject->places));
    KT_TRY(compile_part(trace, query, false, &subject->events));
    if (subject->places) {
        const struct kt_layer *layer = &subject->places->layers[0];
        subject->from = layer->first_time;
        subject->to = layer->last_time + (layer->last_time < INT64_MAX);
    }
    KT_TRY(choose_streams(subject, has_filter(query, KT_FILTER_BUFFER)));
    return query->limit != KT_NO_LIMIT || query->tail != KT_NO_LIMIT ? narrow_to_results(subject, query)
                                                                     : NULL;
}

void kt_old_subject_close(struct kt_subject *subject)
{
    kt_selection_release(subject->places);
    kt_selection_release(subject->events);
    kt_map_free(&subject->cpus);
    kt_scratch_free(&subject->scratch);
    free(subject->buffers);
}

bool kt_old_subject_test_task(struct kt_subject *subject, int32_t pid, const char *name)
{
    const struct kt_layer *layer = &subject->places->layers[0];
    bool has_pid = !layer->pids.count, has_name = !layer->task_globs.count;
    for (size_t i = 0; i < layer->pids.count; i++)
        has_pid |= pid >= layer->pids.items[i].first && pid <= layer->pids.items[i].last;
    for (size_t i = 0; has_pid && !has_name && i < layer->task_globs.count; i++)
        has_name = kt_task_matches(layer->task_globs.items[i],
                                   &(kt_event){.task = name, .pid = pid, .scratch = &subject->scratch});
    return has_pid && has_name;
}

bool kt_subject_test_event(const struct kt_subject *subject, const kt_event *event)
{
    uint8_t marks = 0;
    return !subject->events || (kt_selection_test(subject->events, event, &marks) &&
                                kt_selection_test_names(subject->events, event, &marks));
}
