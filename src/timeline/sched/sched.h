/*
 * The scheduler model: what each CPU ran, what state each task was in, and how long each waited for a CPU.
 * docs/scheduler.md says what exactly is measured. switch.c and wakeup.c say what events do; cpus.c and
 * states.c end slices and states; delays.c says what is known of a delay where events are missing.
 */
#ifndef KT_TIMELINE_SCHED_SCHED_H
#define KT_TIMELINE_SCHED_SCHED_H

#include "timeline/model.h"

/* One event's place in the model. */
struct kt_sched_place {
    struct kt_model *model;
    const struct kt_merged_event *merged;
    const struct kt_stream_owner *owner;
    struct kt_cpu *cpu;
    int64_t time;
};

/* switch.c and wakeup.c */

kt_error *kt_sched_handle_switch(struct kt_model *model, const struct kt_merged_event *merged);
kt_error *kt_sched_handle_wakeup(struct kt_model *model, const struct kt_merged_event *merged);
/* Forks, new programs, renames, migrations and idle states. */
kt_error *kt_sched_handle_other(struct kt_model *model, const struct kt_merged_event *merged);
/* Until a CPU's first switch, the task that an event happens in tells who has it. */
kt_error *kt_sched_infer_occupant(const struct kt_sched_place *at);

/* cpus.c */

/* Breaks the record of each CPU whose gap starts before this time. */
kt_error *kt_sched_pass_gaps(struct kt_model *model, int64_t time);
void kt_sched_aim_at_gap(struct kt_model *model, size_t gap);
/* After the gaps have changed: at the first that is not over by this time. */
void kt_sched_aim_at_time(struct kt_model *model, int64_t time);
/* For an event on a CPU that has not had one, or not since a gap. Clears `*is_heard` if that is not over yet.
 */
kt_error *kt_cpu_resume(struct kt_model *model, uint32_t index, int64_t time, bool *is_heard);
/* Ends the slice with no switch. Unless `is_sure`, the occupant may have left at any time. */
kt_error *kt_cpu_vacate(struct kt_model *model, uint32_t index, int64_t time, bool is_sure);
kt_error *kt_cpu_tell_slice(struct kt_model *model, uint32_t index, int64_t time, enum kt_task_state left_as);
/* `state` is -1 for none. */
kt_error *kt_cpu_set_idle_state(struct kt_model *model, uint32_t index, int64_t state, int64_t time);
kt_error *kt_cpu_finish(struct kt_model *model, uint32_t index, int64_t time);
/* Whether the CPU's record is unbroken between these times. */
bool kt_cpu_has_record(const struct kt_model *model, const struct kt_machine *machine, int32_t cpu,
                       int64_t from, int64_t to);
/* Whether it has no events in the whole trace. */
bool kt_cpu_is_silent(const struct kt_model *model, const struct kt_machine *machine, int32_t cpu);

/* states.c */

/* Tells of the task's state so far, as unknown unless `is_sure`. */
kt_error *kt_task_tell_state(struct kt_model *model, struct kt_task *task, int64_t time, bool is_sure);
/* Ends its state and its delay, and leaves its state unknown. */
kt_error *kt_sched_close_task(struct kt_model *model, struct kt_task *task, int64_t time, bool trace_ends);

/* delays.c */

enum kt_invalid_reason kt_delay_check_slowly(const struct kt_model *model, const struct kt_task *task,
                                             int64_t time);
kt_error *kt_task_tell_delay(struct kt_model *model, const struct kt_task *task, int64_t time,
                             enum kt_invalid_reason invalid, bool trace_ends);

/* Whether the recording may lack some of the task's switches, though no event was lost. */
KT_HOT_INLINE bool kt_task_is_filtered(const struct kt_model *model, const struct kt_task *task)
{
    return KT_UNLIKELY(kt_covered(model, task->machine)->filters_tasks) && !task->is_traced;
}

/* Whether a task that was not running at `from` may have run before `to`, unseen. */
KT_HOT_INLINE bool kt_may_have_run(const struct kt_model *model, const struct kt_task *task, int64_t from,
                                   int64_t to)
{
    return KT_UNLIKELY(kt_covered(model, task->machine)->lacks_cpus) || kt_task_is_filtered(model, task) ||
           kt_has_gap(kt_gaps_of_machine(model->setup->coverage, KT_CLASS_SCHED, task->machine), from, to);
}

/* Clears `*is_heard` for an event that the model must pass over. */
KT_HOT_INLINE kt_error *kt_sched_place(struct kt_model *model, const struct kt_merged_event *merged,
                                       struct kt_sched_place *at, bool *is_heard)
{
    const struct kt_stream_owner *owner = kt_owner_of(model, merged);
    *at = (struct kt_sched_place){model, merged, owner, &model->cpus[owner->cpu_index], merged->event->time};
    if (KT_UNLIKELY(!(*is_heard = owner->cpu >= 0 && !(merged->flags & KT_FROM_THE_PAST) &&
                                  at->time <= kt_covered(model, owner->machine)->heard_until)))
        return NULL;
    if (KT_UNLIKELY(at->time >= model->next_gap_at))
        KT_TRY(kt_sched_pass_gaps(model, at->time));
    return KT_LIKELY(at->cpu->has_begun && at->cpu->resumes_at == KT_NEVER)
               ? NULL
               : kt_cpu_resume(model, owner->cpu_index, at->time, is_heard);
}

KT_HOT_INLINE uint8_t kt_chosen_flag(const struct kt_merged_event *merged)
{
    return merged->marks & KT_MISSES_SELECTION ? 0 : KT_TASK_CHOSEN;
}

KT_HOT_INLINE kt_error *kt_task_learn_name(struct kt_model *model, struct kt_task *task, const char *name,
                                           int64_t time)
{
    return KT_LIKELY(name == task->ref.name && task->name_count) ? NULL
                                                                 : kt_task_rename(model, task, name, time);
}

/* Makes the struct that of the task which an event of this kind names. */
kt_error *kt_task_identify_slowly(const struct kt_sched_place *at, struct kt_task *task, const char *name);

KT_HOT_INLINE kt_error *kt_task_identify(const struct kt_sched_place *at, struct kt_task *task,
                                         const char *name)
{
    return KT_LIKELY(task->is_known && task->state != KT_TASK_DEAD) ? NULL
                                                                    : kt_task_identify_slowly(at, task, name);
}

KT_HOT_INLINE kt_error *kt_task_enter(struct kt_model *model, struct kt_task *task, enum kt_task_state state,
                                      int64_t time, bool is_sure)
{
    if (model->listener->state || KT_UNLIKELY(task->context))
        KT_TRY(kt_task_tell_state(model, task, time, is_sure));
    task->has_history |= time != task->since;
    task->state = (uint8_t)state;
    task->since = time;
    return NULL;
}

KT_HOT_INLINE void kt_task_open_delay(struct kt_task *task, enum kt_delay_kind kind, int64_t time,
                                      uint8_t flags)
{
    task->delay = (uint8_t)kind;
    task->delay_start = time;
    task->first_cpu = task->cpu;
    task->flags = flags;
}

/* Ends the task's delay, which may be one that was not seen to begin. */
KT_HOT_INLINE kt_error *kt_task_end_delay(struct kt_model *model, struct kt_task *task, int64_t time,
                                          enum kt_invalid_reason invalid, bool trace_ends)
{
    KT_TRY(model->listener->delay ? kt_task_tell_delay(model, task, time, invalid, trace_ends) : NULL);
    task->delay = KT_DELAY_NONE;
    task->flags = 0;
    return NULL;
}

/* The wake-up that began while the task ran did find it asleep, so it has been runnable since it left. */
static inline void kt_task_confirm_early_wakeup(struct kt_task *task)
{
    task->slept_as = task->state == KT_TASK_DEAD ? KT_TASK_BLOCKED : task->state;
    task->slept_at = task->since;
    task->state = KT_TASK_RUNNABLE;
    task->delay = KT_DELAY_WAKEUP;
    task->first_cpu = task->cpu;
    task->flags &= (uint8_t)~KT_TASK_WOKEN_EARLY;
}

#endif
