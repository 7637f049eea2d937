/* How tasks' states end. */
#include "timeline/sched/sched.h"
#include "timeline/spans/handlers.h"

kt_error *kt_task_tell_state(struct kt_model *model, struct kt_task *task, int64_t time, bool is_sure)
{
    struct kt_state told = {
        {task->since, time, task->machine, task->ref, -1, KT_TIMED, true}, task->state, task->priority};
    bool is_running = told.state == KT_TASK_RUNNING;
    if (!is_sure ||
        (is_running ? kt_task_is_filtered(model, task) : kt_may_have_run(model, task, task->since, time)))
        told.state = KT_TASK_UNKNOWN;
    if (told.state == KT_TASK_DEAD)
        told.state = KT_TASK_BLOCKED; /* since it has come back */
    if (told.state == KT_TASK_RUNNING || told.state == KT_TASK_RUNNABLE)
        told.span.cpu = task->cpu;
    if (task->context)
        kt_add_to_split(task->context, told.state, kt_length_of(&told.span));
    if (!model->listener->state || (told.state == KT_TASK_UNKNOWN && time == task->since))
        return NULL;
    return model->listener->state(&told, &model->to);
}

kt_error *kt_sched_close_task(struct kt_model *model, struct kt_task *task, int64_t time, bool trace_ends)
{
    uint32_t index = kt_cpu_index(task->machine, task->cpu);
    if (task->state == KT_TASK_DEAD)
        return NULL;
    if (task->state == KT_TASK_RUNNING && index != KT_NO_CPU_INDEX && model->cpus[index].occupant == task)
        return kt_cpu_vacate(model, index, time, false);
    /* A wake-up that began while it ran may or may not have found it asleep. */
    bool is_sure = task->delay ? kt_delay_check_slowly(model, task, time) == KT_EXACT
                               : !(task->flags & KT_TASK_WOKEN_EARLY);
    KT_TRY(task->context ? kt_end_wait(model, task, time) : NULL);
    KT_TRY(task->delay ? kt_task_end_delay(model, task, time, KT_NO_END, trace_ends) : NULL);
    return kt_task_enter(model, task, KT_TASK_UNKNOWN, KT_MAX(time, task->since), is_sure);
}
