#include "engine/filter/selection.h"

struct kt_selection *kt_selection_hold(struct kt_selection *selection)
{
    if (selection)
        atomic_fetch_add(&selection->holders, 1);
    return selection;
}

void kt_selection_release(struct kt_selection *selection)
{
    if (!selection || atomic_fetch_sub(&selection->holders, 1) > 1)
        return;
    for (size_t i = 0; i < selection->layer_count; i++) {
        free(selection->layers[i].pids.items);
        free(selection->layers[i].task_globs.items);
        free(selection->layers[i].searches.items);
    }
    kt_conditions_free(&selection->store);
    free(selection);
}

enum kt_verdict kt_selection_verdict(const struct kt_selection *selection, const kt_type *type)
{
    if (!selection)
        return KT_KEEP;
    const struct kt_layer *layer = &selection->layers[0];
    uint32_t id = kt_type_id(type);
    if (!layer->types[id])
        return KT_DROP;
    return selection->layer_count > 1 || layer->tests_every_event || layer->conditions[id] ? KT_DEPENDS
                                                                                           : KT_KEEP;
}

static bool has_pid(const struct kt_layer *layer, int32_t pid)
{
    for (size_t i = 0; i < layer->pids.count; i++)
        if (pid >= layer->pids.items[i].first && pid <= layer->pids.items[i].last)
            return true;
    return !layer->pids.count;
}

static bool is_found(const struct kt_layer *layer, const kt_event *event)
{
    struct kt_scratch *scratch = event->scratch;
    scratch->text.size = 0;
    kt_event_put_text(event, &scratch->text);
    for (size_t i = 0; i < layer->searches.count; i++)
        if (kt_pattern_matches(layer->searches.items[i], kt_buffer_since(&scratch->text, 0),
                               &scratch->matcher))
            return true;
    return false;
}

/* A gap may have swallowed any event, so only its place can rule it out. */
KT_HOT_INLINE bool passes(const struct kt_layer *layer, const kt_event *event)
{

    if (event->time < layer->first_time || event->time > layer->last_time ||
        !layer->streams[kt_stream_number(event->stream)])
        return false;
    if (!event->type)
        return true;
    uint32_t id = kt_event_type_id(event);
    const struct kt_condition *condition = layer->conditions[id];
    return layer->types[id] && has_pid(layer, event->pid) &&
           (!condition || condition->needs_name || kt_condition_holds(condition, event)) &&
           (!layer->searches.count || is_found(layer, event));
}

bool kt_selection_test(const struct kt_selection *selection, const kt_event *event, uint8_t *marks)
{
    if (!passes(&selection->layers[0], event))
        return false;
    for (size_t i = 1; i < selection->layer_count; i++)
        *marks |= passes(&selection->layers[i], event) ? 0 : selection->layers[i].mark;
    return true;
}

static bool has_task(const struct kt_layer *layer, const kt_event *event)
{
    for (size_t i = 0; i < layer->task_globs.count; i++)
        if (kt_task_matches(layer->task_globs.items[i], event))
            return true;
    return !layer->task_globs.count;
}

static bool passes_by_name(const struct kt_layer *layer, const kt_event *event)
{
    const struct kt_condition *condition = layer->conditions[kt_event_type_id(event)];
    return has_task(layer, event) &&
           (!condition || !condition->needs_name || kt_condition_holds(condition, event));
}

bool kt_selection_test_names(const struct kt_selection *selection, const kt_event *event, uint8_t *marks)
{
    if (!passes_by_name(&selection->layers[0], event))
        return false;
    for (size_t i = 1; i < selection->layer_count; i++)
        *marks |= passes_by_name(&selection->layers[i], event) ? 0 : selection->layers[i].mark;
    return true;
}

unsigned kt_selection_marks(const struct kt_selection *selection, const kt_event *event)
{
    unsigned marks = 0;
    for (size_t i = 1; selection && i < selection->layer_count; i++) {
        const struct kt_layer *layer = &selection->layers[i];
        marks |= passes(layer, event) && (!event->type || passes_by_name(layer, event)) ? 0 : layer->mark;
    }
    return marks;
}
