/* The markers that nest on one thread. objects.c has the asynchronous ones, and counters. */
#include "model/facts/marker.h"
#include "timeline/spans/handlers.h"

/* A program that forgets its ends would otherwise fill the memory. */
#define DEPTH_LIMIT 256

/* With no `end`, it is known to have lasted until `time`. */
static kt_error *pop(struct kt_model *model, struct kt_task *task, int64_t time,
                     const struct kt_merged_event *end)
{
    struct kt_task_context *context = task->context;
    const struct kt_open_marker *open = &context->markers.items[--context->markers.count];
    context->marker_names.size -= open->name_size;
    struct kt_marker_span told = {{open->start, time, task->machine, kt_ref_of(model, task, open->comm),
                                   open->cpu, end ? KT_TIMED : KT_WITHOUT_END, true},
                                  {context->marker_names.data + context->marker_names.size, open->name_size},
                                  kt_span_of(""),
                                  .depth = (uint32_t)context->markers.count};
    kt_judge(model, KT_CLASS_MARKER, task, &told.span);
    told.split = kt_split_since(model, task, &open->totals, &told.span);
    return model->listener->marker && kt_marks_choose(open->marks, end ? end->marks : open->marks)
               ? model->listener->marker(&told, &model->to)
               : NULL;
}

kt_error *kt_end_markers(struct kt_model *model, struct kt_task *task, int64_t time, bool trace_ends)
{
    struct kt_task_context *context = task->context;
    context->uncounted_markers = 0;
    time = trace_ends ? kt_end_of_record(model->setup->coverage, KT_CLASS_MARKER, task->machine, time) : time;
    while (context->markers.count) {
        int64_t start = context->markers.items[context->markers.count - 1].start;
        KT_TRY(pop(model, task,
                   KT_MAX(start, task->state == KT_TASK_DEAD ? task->since
                                 : trace_ends                ? time
                                                             : start),
                   NULL));
    }
    return NULL;
}

/* After a loss, an end may belong to a beginning that was lost, so none of the open ones can be trusted. */
static kt_error *cut_at_gap(struct kt_model *model, struct kt_task *task, int64_t time)
{
    struct kt_task_context *context = task->context;
    struct kt_time_span since = {
        context->markers.items[context->markers.count - 1].start, time,     task->machine, task->ref,
        context->markers.items[context->markers.count - 1].cpu,   KT_TIMED, true};
    kt_judge(model, KT_CLASS_MARKER, task, &since);
    while (since.outcome != KT_TIMED && context->markers.count)
        KT_TRY(pop(model, task, time, NULL));
    return NULL;
}

kt_error *kt_handle_marker(struct kt_model *model, const struct kt_merged_event *merged)
{
    const struct kt_timeline_event *event = merged->event;
    const struct kt_marker_text *text = event->what;
    struct kt_task *task = model->slots[merged->task];
    if (event->detail != KT_MARKER_BEGIN && event->detail != KT_MARKER_END &&
        event->detail != KT_MARKER_INSTANT)
        return kt_handle_async_marker(model, merged);
    struct kt_task_context *context = kt_context_of(task);
    KT_NEED(context);
    KT_TRY(context->markers.count ? cut_at_gap(model, task, event->time) : NULL);
    context->activities[KT_ACTIVITY_PAGE_FAULT].start = KT_NEVER;
    if (event->detail == KT_MARKER_BEGIN) {
        struct kt_open_marker open = {event->time,
                                      merged->comm,
                                      kt_state_totals_at(task, event->time),
                                      (uint32_t)text->name.size,
                                      kt_owner_of(model, merged)->cpu,
                                      merged->marks};
        if (context->markers.count == DEPTH_LIMIT) {
            context->uncounted_markers++;
            return NULL;
        }
        kt_put_span(&context->marker_names, text->name);
        KT_NEED(!context->marker_names.failed && KT_PUSH(&context->markers, open));
        return NULL;
    }
    if (event->detail == KT_MARKER_END && context->uncounted_markers) {
        context->uncounted_markers--;
        return NULL;
    }
    if (event->detail == KT_MARKER_END && context->markers.count)
        return pop(model, task, event->time, merged);
    struct kt_marker_span told = {kt_span_at(model, merged), text->name, text->track,
                                  .is_instant = event->detail == KT_MARKER_INSTANT,
                                  .depth = (uint32_t)context->markers.count};
    told.span.outcome = told.is_instant ? KT_TIMED : KT_WITHOUT_START;
    return model->listener->marker && told.span.chosen ? model->listener->marker(&told, &model->to) : NULL;
}
