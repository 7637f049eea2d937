/* Pairs each task's entry into a system call with its exit. */
#include "timeline/spans/handlers.h"
#include "timeline/spans/syscall_names.h"

enum { BY_NUMBER = 1, BY_NAME = 2 };

const char *kt_model_syscall_name(struct kt_model *model, const struct kt_machine *machine, int32_t number)
{
#ifdef KT_RECORDER_ONLY
    return (void)model, (void)machine, (void)number, NULL;
#else
    struct kt_map_slot *slot = kt_map_find(&model->syscall_names, kt_cpu_key(machine, number));
    uint32_t numbering = slot || number < 0 ? 0 : kt_syscall_numbering(machine->source->architecture);
    if (slot || !numbering)
        return slot ? slot->pointer : NULL;
    model->text.size = 0;
    kt_put_syscall_name(&model->text, numbering, number);
    const char *name =
        kt_parser_intern(model->setup->parser, model->to.worker, kt_buffer_since(&model->text, 0));
    if (!name || model->text.failed ||
        !(slot = kt_map_insert(&model->syscall_names, kt_cpu_key(machine, number))))
        model->setup->subject->trace->notices.lacked_memory = true;
    else
        slot->pointer = (void *)name;
    return name;
#endif
}

/* In place: a span that is copied just after it is filled in stalls the processor. */
KT_HOT_INLINE void fill_span(const struct kt_model *model, const struct kt_task *task, int64_t end,
                             enum kt_outcome outcome, struct kt_time_span *span)
{
    const struct kt_open_syscall *call = &task->syscall;
    span->start = call->start;
    span->end = end;
    span->machine = task->machine;
    span->task = task->ref;
    if (model->setup->subscription->needs_names)
        span->task.name = call->comm;
    span->cpu = call->cpu;
    span->outcome = (uint8_t)outcome;
    span->chosen = true;
}

KT_HOT_INLINE kt_error *tell(struct kt_model *model, struct kt_task *task, struct kt_syscall *told,
                             unsigned end_marks)
{
    struct kt_open_syscall *call = &task->syscall;
    call->is_told = kt_marks_choose(call->marks, end_marks);
    if (!call->is_told || !model->listener->syscall)
        return NULL;
    told->number = call->number;
    told->label = call->label;
    told->result = call->result;
    told->split.is_known = false;
    if (KT_UNLIKELY(task->context) && call->entries)
        told->split = kt_split_since(model, task, &task->context->at_syscall, &told->span);
    return model->listener->syscall(told, &model->to);
}

kt_error *kt_end_syscall(struct kt_model *model, struct kt_task *task, int64_t time, bool trace_ends)
{
    struct kt_open_syscall *call = &task->syscall;
    if (KT_LIKELY(!call->entries || call->exits))
        return NULL;
    struct kt_syscall told;
    fill_span(model, task, KT_MAX(call->start, task->state == KT_TASK_DEAD ? task->since : time),
              KT_WITHOUT_END, &told.span);
    kt_judge(model, KT_CLASS_SYSCALL, task, &told.span);
    told.span.outcome = trace_ends ? KT_WITHOUT_END : told.span.outcome;
    told.span.end = trace_ends || told.span.outcome == KT_ACROSS_GAP ? told.span.end : told.span.start;
    call->exits = BY_NUMBER | BY_NAME;
    return tell(model, task, &told, call->marks);
}

/* An exit's number is -1 after a return from a signal handler. */
KT_HOT_INLINE bool may_be_same(const struct kt_open_syscall *call, const struct kt_timeline_event *event)
{
    if (KT_LIKELY(call->number >= 0 && event->number >= 0))
        return call->number == event->number;
    return !call->label || !event->what || strcmp(call->label, event->what) == 0;
}

KT_HOT_INLINE kt_error *enter(struct kt_model *model, struct kt_task *task,
                              const struct kt_merged_event *merged, uint8_t way)
{
    const struct kt_timeline_event *event = merged->event;
    struct kt_open_syscall *call = &task->syscall;
    if (KT_UNLIKELY(!call->exits) && call->entries == (way ^ (BY_NAME | BY_NUMBER)) &&
        may_be_same(call, event)) {
        call->entries |= way;
        call->label = event->what ?: call->label;
        call->marks &= (uint8_t)(merged->marks | ~(unsigned)KT_MISSES_EITHER);
        call->marks |= merged->marks & KT_MISSES_BOTH;
        return NULL;
    }
    KT_TRY(KT_UNLIKELY(!call->exits) ? kt_end_syscall(model, task, event->time, false) : NULL);
    *call = (struct kt_open_syscall){.start = event->time,
                                     .label = event->what,
                                     .comm = merged->comm,
                                     .number = event->number,
                                     .cpu = kt_owner_of(model, merged)->cpu,
                                     .marks = merged->marks,
                                     .entries = way};
    if (KT_LIKELY(!model->setup->subscription->needs_splits && !model->setup->follows_context))
        return NULL;
    KT_NEED(kt_context_of(task));
    model->machines[task->machine->index].has_syscalls = true;
    task->context->at_syscall = kt_state_totals_at(task, event->time);
    task->context->futex = event->object;
    task->context->has_lent = false;
    task->context->activities[KT_ACTIVITY_PAGE_FAULT].start = KT_NEVER;
    return NULL;
}

KT_HOT_INLINE kt_error *leave(struct kt_model *model, struct kt_task *task,
                              const struct kt_merged_event *merged, uint8_t way)
{
    const struct kt_timeline_event *event = merged->event;
    struct kt_open_syscall *call = &task->syscall;
    if (KT_UNLIKELY(!(call->entries | call->exits) || (call->exits & way) || !may_be_same(call, event))) {
        KT_TRY(kt_end_syscall(model, task, event->time, false));
        *call = (struct kt_open_syscall){event->time,
                                         event->time,
                                         event->result,
                                         event->what,
                                         merged->comm,
                                         event->number,
                                         kt_owner_of(model, merged)->cpu,
                                         merged->marks,
                                         KT_WITHOUT_START,
                                         0,
                                         way,
                                         false};
        struct kt_syscall lone;
        fill_span(model, task, event->time, KT_WITHOUT_START, &lone.span);
        KT_TRY(tell(model, task, &lone, merged->marks));
        call->is_told = true;
        return NULL;
    }
    struct kt_syscall told;
    fill_span(model, task, call->exits ? call->end : event->time, call->outcome, &told.span);
    if (!call->exits) {
        kt_judge(model, KT_CLASS_SYSCALL, task, &told.span);
        call->end = told.span.end;
        call->outcome = told.span.outcome;
        call->result = event->result;
    }
    call->exits |= way;
    return call->is_told ? NULL : tell(model, task, &told, merged->marks);
}

kt_error *kt_handle_syscall(struct kt_model *model, const struct kt_merged_event *merged)
{
    struct kt_task *task = model->slots[merged->task];
    uint8_t way = merged->event->what ? BY_NAME : BY_NUMBER;
    return merged->event->kind == KT_FACT_SYSCALL_ENTRY ? enter(model, task, merged, way)
                                                        : leave(model, task, merged, way);
}
