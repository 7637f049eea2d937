/* Takes the model through a window, or gives the window a copy of the part that it touches. */
#include "timeline/pass/window.h"

#include "timeline/spans/handlers.h"

#define FIRST_EVENTS 32

static void free_copies(struct kt_timeline_window *window)
{
    for (size_t i = 0; i < window->tasks.count; i++)
        free(window->tasks.items[i].calls);
    window->tasks.count = 0;
}

kt_error *kt_window_prepare(struct kt_timeline_window *window, const struct kt_timeline_setup *setup,
                            bool tries_shortcut)
{
    size_t machines = setup->subject->machines.count;
    free_copies(window);
    window->events.count = window->whole.count = window->gaps.count = window->keys.count = 0;
    window->findings.unseen_runs.count = window->ended.count = 0;
    window->has_step_3 = window->is_dropped = window->is_last = window->shortcut.is_possible = false;
    window->end = KT_START;
    KT_NEED(window->part || (window->part = calloc(1, setup->subscription->window_size + 1)));
    KT_NEED(window->findings.machines ||
            (window->findings.machines = calloc(machines, sizeof(*window->findings.machines))));
    memset(window->findings.machines, 0, machines * sizeof(*window->findings.machines));
    return tries_shortcut && !window->model.setup ? kt_model_init(&window->model, setup) : NULL;
}

void kt_timeline_window_free(struct kt_timeline_window *window, const struct kt_subscription *subscription)
{
    if (window->part && subscription->free_window)
        subscription->free_window(window->part);
    free_copies(window);
    kt_window_free(&window->window);
    kt_shortcut_free(&window->shortcut);
    kt_model_free(&window->model);
    kt_map_free(&window->slot_of);
    free(window->events.items);
    free(window->whole.items);
    free(window->gaps.items);
    free(window->keys.items);
    free((void *)window->slots.items);
    free(window->tasks.items);
    free(window->findings.machines);
    free(window->findings.unseen_runs.items);
    free(window->ended.items);
    free(window->part);
}

static kt_error *find_tasks(struct kt_timeline_window *window, struct kt_model *model, int64_t time)
{
    /* The second half is for the copies. */
    KT_NEED(KT_RESERVE(&window->slots, 2 * window->keys.count + 1));
    for (uint32_t i = 0; i < window->keys.count; i++) {
        struct kt_task *task = window->slots.items[i] = kt_model_task(model, window->keys.items[i]);
        KT_NEED(task);
        task->slot = i;
        task->seen_at = time;
    }
    return NULL;
}

/* A trace may begin between a waking and its wake-up, which is then the first sign that wakings are recorded.
 */
static void look_for_wakings(const struct kt_timeline_window *window, struct kt_model *model)
{
    for (size_t i = 0; i < KT_MIN(window->events.count, FIRST_EVENTS); i++)
        model->machines[kt_owner_of(model, &window->events.items[i])->machine->index].has_wakings |=
            window->events.items[i].event->kind == KT_FACT_WAKING;
}

static kt_error *copy_state(struct kt_timeline_window *window, const struct kt_model *model)
{
    const struct kt_machines *machines = &model->setup->subject->machines;
    struct kt_model *copy = &window->model;
    size_t count = window->keys.count;
    KT_NEED(KT_RESERVE(&window->tasks, count + 1));
    copy->slots = window->slots.items + count;
    for (size_t i = 0; i < count; i++) {
        const struct kt_call_stack *calls = model->slots[i]->calls;
        struct kt_task *task = copy->slots[i] = &window->tasks.items[window->tasks.count++];
        *task = *model->slots[i];
        task->context = NULL;
        if (!calls)
            continue;
        KT_NEED(task->calls = malloc(kt_call_stack_size(calls->capacity)));
        memcpy(task->calls, calls, kt_call_stack_size(calls->count));
    }
    memcpy(copy->machines, model->machines, machines->count * sizeof(*copy->machines));
    for (size_t i = 0; i < machines->cpus.count; i++) {
        const struct kt_task *occupant = model->cpus[i].occupant;
        copy->cpus[i] = model->cpus[i];
        /* An occupant that the window does not name is only ever compared with others. */
        if (occupant && occupant->slot < count && model->slots[occupant->slot] == occupant)
            copy->cpus[i].occupant = copy->slots[occupant->slot];
        if (model->setup->follows_interrupts)
            memcpy(&copy->interrupts[i], &model->interrupts[i],
                   offsetof(struct kt_interrupt_stack, open) +
                       model->interrupts[i].depth * sizeof(struct kt_open_interrupt));
    }
    copy->next_gap = model->next_gap;
    copy->next_gap_at = model->next_gap_at;
    return NULL;
}

kt_error *kt_window_advance(struct kt_timeline_window *window, struct kt_model *model,
                            const struct kt_listener *listener, const struct kt_listener *ordered,
                            unsigned worker)
{
    if (!window->events.count)
        return NULL;
    int64_t time = window->events.items[window->events.count - 1].event->time;
    model->to = (struct kt_receiver){model->setup->subscription->data, worker, window->part};
    model->ended = &window->ended;
    model->whole = window->whole.items;
    if (!model->tasks.count)
        look_for_wakings(window, model);
    KT_TRY(find_tasks(window, model, time));
    model->slots = window->slots.items;
    window->has_step_3 = window->shortcut.is_possible && kt_shortcut_fits(window, model);
    model->listener = window->has_step_3 ? ordered : listener;
    model->findings = window->has_step_3 ? NULL : &window->findings;
    if (window->has_step_3) {
        KT_TRY(copy_state(window, model));
        KT_TRY(kt_shortcut_take(window, model));
    } else {
        KT_TRY(kt_model_handle_globally(model, window->events.items, window->events.count));
    }
    model->listener = listener;
    return kt_model_sweep(model, time);
}

kt_error *kt_window_interpret(struct kt_timeline_window *window, const struct kt_listener *listener,
                              unsigned worker)
{
    struct kt_model *model = &window->model;
    if (!window->has_step_3)
        return NULL;
    model->listener = listener;
    model->to = (struct kt_receiver){model->setup->subscription->data, worker, window->part};
    model->findings = &window->findings;
    return kt_model_handle(model, window->events.items, window->events.count);
}
