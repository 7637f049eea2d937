/* A stack belongs to the event before it on its CPU, and a user stack that follows a kernel stack is its
 * base. */
#include "timeline/spans/handlers.h"

struct kt_stack kt_keep_stack(struct kt_model *model, struct kt_stack stack)
{
    struct kt_span bytes = {(const char *)stack.frames, stack.count * sizeof(void *)};
    stack.frames =
        (const struct kt_function *const *)kt_parser_intern(model->setup->parser, model->to.worker, bytes);
    return stack;
}

/* The stack of a switch is where the task sleeps, and that of a waking is the waker's. */
static kt_error *attach_to_wait(struct kt_model *model, const struct kt_cpu_context *cpu)
{
    bool is_of_waker = cpu->last_kind == KT_FACT_WAKING || cpu->last_kind == KT_FACT_WAKEUP;
    if (!is_of_waker && cpu->last_kind != KT_FACT_SWITCH)
        return NULL;
    struct kt_task *task = kt_model_find_task(model, cpu->sample.span.machine,
                                              is_of_waker ? cpu->last_other_pid : cpu->last_pid);
    struct kt_wait *wait = task && task->context && task->context->is_waiting ? &task->context->wait : NULL;
    struct kt_stack *stack = !wait ? NULL : is_of_waker ? &wait->waker.stack : &wait->stack;
    if (!stack || stack->count ||
        (is_of_waker && (!wait->has_waker || wait->waker.cpu != cpu->sample.span.cpu)))
        return NULL;
    *stack = kt_keep_stack(model, cpu->sample.stack);
    KT_NEED(stack->frames);
    return NULL;
}

kt_error *kt_flush_stack(struct kt_model *model, struct kt_cpu_context *cpu)
{
    if (!cpu->sample.span.machine)
        return NULL;
    cpu->sample.stack.frames = cpu->frames.items;
    cpu->sample.stack.count = (uint32_t)cpu->frames.count;
    if (model->setup->follows_context && cpu->frames.count && cpu->sample.span.task.pid == cpu->last_pid)
        KT_TRY(attach_to_wait(model, cpu));
    KT_TRY(model->listener->stack && cpu->sample.span.chosen
               ? model->listener->stack(&cpu->sample, &model->to)
               : NULL);
    cpu->sample.span.machine = NULL;
    cpu->last_kind = KT_EVENT_OTHER;
    return NULL;
}

kt_error *kt_handle_stack(struct kt_model *model, const struct kt_merged_event *merged)
{
    const struct kt_timeline_event *event = merged->event;
    struct kt_cpu_context *cpu = &model->contexts[kt_owner_of(model, merged)->cpu_index];
    if (event->kind == KT_EVENT_WHOLE || event->kind == KT_EVENT_PROCESS)
        return NULL;
    if (event->kind != KT_FACT_USER_STACK || cpu->sample.span.task.pid != event->pid)
        KT_TRY(kt_flush_stack(model, cpu));
    if (event->kind != KT_FACT_STACK && event->kind != KT_FACT_USER_STACK) {
        const uint64_t wakes = KT_WAKEUP_FACTS | KT_FACT_BIT(KT_FACT_MIGRATE) |
                               KT_FACT_BIT(KT_FACT_SOFTIRQ_RAISE) | KT_FACT_BIT(KT_EVENT_OTHER) |
                               KT_CALL_FACTS;
        cpu->just_left.name = wakes >> event->kind & 1 ? cpu->just_left.name : NULL;
        cpu->last_kind = event->kind;
        cpu->last_marks = merged->marks;
        cpu->last_pid = event->pid;
        cpu->last_other_pid = KT_NAMING_FACTS >> event->kind & 1 ? event->other_pid : -1;
        cpu->period = event->kind == KT_FACT_SAMPLE ? event->result : 0;
        return NULL;
    }
    if (!cpu->sample.span.machine) {
        cpu->sample = (struct kt_stack_sample){
            kt_span_at(model, merged), {0}, cpu->last_kind == KT_FACT_SAMPLE, cpu->period, cpu->last_kind};
        cpu->sample.span.chosen =
            kt_marks_choose(merged->marks, cpu->last_kind ? cpu->last_marks : merged->marks);
        cpu->sample.stack.kernel_count = event->kind == KT_FACT_STACK ? (uint32_t)event->number : 0;
        cpu->frames.count = 0;
    }
    KT_NEED(KT_RESERVE(&cpu->frames, cpu->frames.count + (size_t)event->number + 1));
    memcpy((void *)(cpu->frames.items + cpu->frames.count), event->what,
           (size_t)event->number * sizeof(void *));
    cpu->frames.count += (size_t)event->number;
    return event->kind == KT_FACT_USER_STACK ? kt_flush_stack(model, cpu) : NULL;
}
