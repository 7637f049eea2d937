/* Gives each event to the parts of the model that follow its kind. */
#include "timeline/sched/sched.h"
#include "timeline/spans/handlers.h"

kt_error *kt_model_init(struct kt_model *model, const struct kt_timeline_setup *setup)
{
    const struct kt_machines *machines = &setup->subject->machines;
    size_t count = machines->cpus.count;
    *model = (struct kt_model){
        .setup = setup,
        .machines = calloc(machines->count, sizeof(*model->machines)),
        .cpus = calloc(count + 1, sizeof(*model->cpus)),
        .interrupts = calloc(setup->follows_interrupts ? count + 1 : 1, sizeof(*model->interrupts)),
        .contexts = calloc(setup->follows_stacks ? count + 1 : 1, sizeof(*model->contexts)),
        .pending = calloc(1, sizeof(*model->pending))};
    KT_NEED(model->machines && model->cpus && model->interrupts && model->contexts && model->pending);
    for (size_t i = 0; i < machines->count; i++)
        model->machines[i] = (struct kt_machine_state){.first_wakeup = INT64_MAX, .broken_at = KT_NEVER};
    for (size_t i = 0; i < count; i++) {
        model->cpus[i] = (struct kt_cpu){.resumes_at = KT_NEVER,
                                         .broken_at = KT_NEVER,
                                         .busy_since = KT_NEVER,
                                         .idle_state = -1,
                                         .priority = KT_NO_PRIORITY,
                                         .came_from = -1};
        if (setup->follows_interrupts)
            model->interrupts[i].seen_at = KT_NEVER;
        if (setup->follows_stacks)
            model->contexts[i].timer.start = model->contexts[i].io_at = KT_NEVER;
    }
    kt_sched_aim_at_gap(model, 0);
    return NULL;
}

void kt_model_free(struct kt_model *model)
{
    for (const struct kt_map_slot *slot = NULL; (slot = kt_map_next(&model->tasks, slot));)
        kt_task_free(slot->pointer);
    for (size_t i = 0;
         model->contexts && model->setup->follows_stacks && i < model->setup->subject->machines.cpus.count;
         i++)
        free((void *)model->contexts[i].frames.items);
    if (model->pending)
        kt_pending_free(model->pending);
    kt_map_free(&model->tasks);
    kt_map_free(&model->syscall_names);
    kt_buffer_free(&model->text);
    free(model->machines);
    free(model->cpus);
    free(model->interrupts);
    free(model->contexts);
    free(model->pending);
    *model = (struct kt_model){0};
}

void kt_judge_slowly(const struct kt_model *model, enum kt_event_class class, const struct kt_task *task,
                     struct kt_time_span *span)
{
    const struct kt_coverage *coverage = model->setup->coverage;
    uint32_t index = kt_cpu_index(span->machine, span->cpu);
    bool is_pinned = task && model->setup->subscription->trusts_pinning && index != KT_NO_CPU_INDEX;
    const struct kt_gap_list *gaps = is_pinned ? kt_gaps_of_cpu(coverage, class, index)
                                               : kt_gaps_of_machine(coverage, class, span->machine);
    /* A task that left its CPU may have gone to one that was not recorded, and ended this span and begun
     * another. */
    bool has_strayed = kt_covered(model, span->machine)->lacks_cpus && task && !is_pinned &&
                       (task->state != KT_TASK_RUNNING || task->since > span->start);
    if (span->end < span->start || kt_length_of(span) < 0 || has_strayed) {
        span->outcome = KT_ACROSS_GAP;
        span->end = span->start;
    } else if (kt_has_gap(gaps, span->start, span->end)) {
        span->outcome = KT_ACROSS_GAP;
        span->end = kt_gap_list_unbroken_until(gaps, span->start, span->end);
    }
}

KT_HOT_INLINE kt_error *handle(struct kt_model *model, const struct kt_timeline_setup *setup,
                               const struct kt_merged_event *merged)
{
    const struct kt_timeline_event *event = merged->event;
    switch (event->kind) {
    case KT_FACT_SWITCH:
        KT_TRY(setup->follows_interrupts && !model->skips ? kt_handle_interrupt(model, merged) : NULL);
        KT_TRY(setup->follows_calls ? kt_handle_call(model, merged) : NULL);
        return setup->follows_sched ? kt_sched_handle_switch(model, merged) : NULL;
    case KT_FACT_WAKING:
    case KT_FACT_WAKEUP:
        KT_TRY(KT_UNLIKELY(setup->follows_context) && event->other_pid > 0
                   ? kt_handle_wakeup_context(model, merged)
                   : NULL);
        return kt_sched_handle_wakeup(model, merged);
    case KT_FACT_FORK:
    case KT_FACT_EXEC:
    case KT_FACT_RENAME:
    case KT_FACT_MIGRATE:
    case KT_FACT_IDLE:
    case KT_FACT_FREQUENCY:
        return kt_sched_handle_other(model, merged);
    case KT_FACT_IRQ_ENTRY:
    case KT_FACT_IRQ_EXIT:
        KT_TRY(setup->follows_calls ? kt_handle_call(model, merged) : NULL);
        /* Falls through. */
    case KT_FACT_NMI:
    case KT_FACT_NONE:
        return setup->follows_interrupts && !model->skips ? kt_handle_interrupt(model, merged) : NULL;
    case KT_FACT_SYSCALL_ENTRY:
    case KT_FACT_SYSCALL_EXIT:
        return kt_handle_syscall(model, merged);
    case KT_FACT_ENTRY:
    case KT_FACT_EXIT:
    case KT_FACT_USER_ENTRY:
    case KT_FACT_USER_EXIT:
        return kt_handle_call(model, merged);
    case KT_EVENT_PROCESS:
        model->slots[merged->task]->ref.process = event->number;
        return NULL;
    case KT_FACT_MARKER:
        /* A marker's process is the one whose track it goes on, which for a slice on its thread is the
         * writer's. */
        if (event->detail == 'B' && event->pid > 0 && !model->slots[merged->task]->ref.process)
            model->slots[merged->task]->ref.process = event->number;
        return NULL;
    default:
        return NULL;
    }
}

kt_error *kt_model_handle(struct kt_model *model, const struct kt_merged_event *events, size_t count)
{
    const struct kt_timeline_setup *setup = model->setup;
    for (const struct kt_merged_event *merged = events; merged < events + count; merged++)
        KT_TRY(handle(model, setup, merged));
    return NULL;
}

static kt_error *handle_ordered(struct kt_model *model, const struct kt_merged_event *merged)
{
    switch (merged->event->kind) {
    case KT_FACT_MARKER:
        return kt_handle_marker(model, merged);
    case KT_FACT_FREQUENCY:
        return kt_handle_frequency(model, merged);
    case KT_FACT_TIMERLAT:
    case KT_FACT_OSNOISE:
    case KT_FACT_HWLAT:
    case KT_FACT_IRQ_NOISE:
    case KT_FACT_TASK_NOISE:
        return kt_handle_sample(model, merged);
    case KT_EVENT_WHOLE:
        return kt_handle_pair(model, merged);
    case KT_FACT_IO_INSERT:
    case KT_FACT_IO_ISSUE:
    case KT_FACT_IO_COMPLETE:
        return kt_handle_io(model, merged);
    case KT_FACT_LOCK_WAIT:
    case KT_FACT_LOCK_TAKEN:
    case KT_FACT_LOCK_RELEASE:
    case KT_FACT_BLOCKED_REASON:
        return kt_handle_lock(model, merged);
    default:
        return KT_ACTIVITY_FACTS >> merged->event->kind & 1 ? kt_handle_activity(model, merged) : NULL;
    }
}

kt_error *kt_model_handle_globally(struct kt_model *model, const struct kt_merged_event *events, size_t count)
{
    const struct kt_timeline_setup *setup = model->setup;
    for (const struct kt_merged_event *merged = events; merged < events + count; merged++) {
        KT_TRY(setup->follows_stacks ? kt_handle_stack(model, merged) : NULL);
        KT_TRY(handle(model, setup, merged));
        KT_TRY(KT_UNLIKELY(KT_ORDERED_KINDS >> merged->event->kind & 1) ? handle_ordered(model, merged)
                                                                        : NULL);
    }
    return NULL;
}

static int compare_tasks(const void *a, const void *b)
{
    const struct kt_task *x = *(struct kt_task *const *)a, *y = *(struct kt_task *const *)b;
    return KT_COMPARE(x->machine, y->machine) ?: KT_COMPARE(x->ref.id, y->ref.id) ?: KT_COMPARE(x->key, y->key);
}

static kt_error *end_tasks(struct kt_model *model, int64_t time)
{
    struct kt_task **tasks = (struct kt_task **)calloc(model->tasks.count + 1, sizeof(void *));
    size_t count = 0;
    kt_error *error = NULL;
    KT_NEED(tasks);
    for (const struct kt_map_slot *slot = NULL; (slot = kt_map_next(&model->tasks, slot));)
        tasks[count++] = slot->pointer;
    qsort((void *)tasks, count, sizeof(void *), compare_tasks);
    for (size_t i = 0; !error && i < count; i++)
        error = kt_task_end(model, tasks[i], KT_MIN(time, kt_covered(model, tasks[i]->machine)->last), true);
    free((void *)tasks);
    return error;
}

kt_error *kt_model_finish(struct kt_model *model, int64_t time)
{
    const struct kt_timeline_setup *setup = model->setup;
    model->slots = NULL;
    KT_TRY(setup->follows_sched ? kt_sched_pass_gaps(model, time) : NULL);
    for (uint32_t i = 0; i < setup->subject->machines.cpus.count; i++) {
        KT_TRY(setup->follows_stacks ? kt_flush_stack(model, &model->contexts[i]) : NULL);
        KT_TRY(setup->follows_interrupts ? kt_end_interrupts(model, i, time) : NULL);
        KT_TRY(setup->follows_sched ? kt_cpu_finish(model, i, time) : NULL);
    }
    KT_TRY(kt_pending_end_all(model, time));
    return end_tasks(model, time);
}

static bool has_task_settled(const struct kt_listener *listener, const struct kt_task *task, int64_t time)
{
    const struct kt_task_context *context = task->context;
    bool is_waiting = task->delay || (task->flags & KT_TASK_WOKEN_EARLY);
    if (task->state == KT_TASK_DEAD)
        return true;
    return !(listener->state && task->is_known && task->ref.pid && task->since < time) &&
           !(listener->delay && is_waiting && task->delay_start < time) &&
           !(listener->syscall && task->syscall.entries && !task->syscall.exits &&
             task->syscall.start < time) &&
           !(listener->call && kt_has_open_calls(task, time)) &&
           !(context && listener->marker && context->markers.count &&
             context->markers.items[0].start < time) &&
           !(context && listener->wait && context->is_waiting && context->wait.span.start < time) &&
           !(context && listener->activation && context->activated_at != KT_NEVER &&
             context->activated_at < time) &&
           !(context && listener->lock_wait && context->lock.lock && context->lock.span.start < time);
}

bool kt_model_has_settled(const struct kt_model *model, int64_t time)
{
    const struct kt_timeline_setup *setup = model->setup;
    const struct kt_listener *listener = &setup->subscription->listener;
    for (size_t i = 0; i < setup->subject->machines.cpus.count; i++) {
        const struct kt_cpu *cpu = &model->cpus[i];
        /* A CPU's next switch may also show that a task has been running there unseen. */
        if ((listener->slice || listener->state) && setup->coverage->cpus[i].first < time &&
            (!cpu->has_begun || cpu->since < time))
            return false;
        if ((listener->idle && cpu->idle_state >= 0 && cpu->idle_since < time) ||
            (setup->follows_interrupts && model->interrupts[i].depth &&
             model->interrupts[i].open[0].start < time))
            return false;
    }
    for (const struct kt_map_slot *slot = NULL; (slot = kt_map_next(&model->tasks, slot));)
        if (!has_task_settled(listener, slot->pointer, time))
            return false;
    for (const struct kt_map_slot *slot = NULL; (slot = kt_map_next(&model->pending->by_hash, slot));)
        for (const struct kt_pending *one = slot->pointer; one; one = one->same_hash)
            if (one->span.start < time && one->key.kind != KT_PENDING_COUNTER &&
                one->key.kind != KT_PENDING_FREQUENCY && one->key.kind < KT_PENDING_WORK)
                return false;
    return true;
}
