/* The model's CPUs: their slices, their idle states, and the breaks in their records. */
#include "timeline/sched/sched.h"

static const struct kt_machine_cpu *cpu_at(const struct kt_model *model, uint32_t index)
{
    return &model->setup->subject->machines.cpus.items[index];
}

bool kt_cpu_has_record(const struct kt_model *model, const struct kt_machine *machine, int32_t cpu,
                       int64_t from, int64_t to)
{
    const struct kt_coverage *coverage = model->setup->coverage;
    uint32_t index = kt_cpu_index(machine, cpu);
    return index != KT_NO_CPU_INDEX && coverage->cpus[index].first <= from &&
           !kt_has_gap(kt_gaps_of_cpu(coverage, KT_CLASS_SCHED, index), from, to);
}

bool kt_cpu_is_silent(const struct kt_model *model, const struct kt_machine *machine, int32_t cpu)
{
    uint32_t index = kt_cpu_index(machine, cpu);
    return index == KT_NO_CPU_INDEX || !cpu_at(model, index)->has_data;
}

kt_error *kt_cpu_tell_slice(struct kt_model *model, uint32_t index, int64_t time, enum kt_task_state left_as)
{
    const struct kt_cpu *cpu = &model->cpus[index];
    /* Under a filter, other tasks may have had the CPU between two switches that name this one. */
    const struct kt_task *task =
        cpu->occupant && !kt_task_is_filtered(model, cpu->occupant) ? cpu->occupant : NULL;
    struct kt_slice slice = {{cpu->since, time, cpu_at(model, index)->machine,
                              task ? task->ref : (struct kt_task_ref){.pid = -1},
                              cpu_at(model, index)->number, left_as ? KT_TIMED : KT_WITHOUT_END,
                              cpu->chosen || !model->setup->subject->chooses_events},
                             task ? cpu->priority : KT_NO_PRIORITY,
                             task ? task->priority : KT_NO_PRIORITY,
                             cpu->came_from,
                             task ? left_as : KT_TASK_UNKNOWN};
    return task || time != cpu->since ? model->listener->slice(&slice, &model->to) : NULL;
}

kt_error *kt_cpu_vacate(struct kt_model *model, uint32_t index, int64_t time, bool is_sure)
{
    struct kt_cpu *cpu = &model->cpus[index];
    struct kt_task *task = cpu->occupant;
    time = KT_MAX(time, cpu->since);
    cpu->occupant = is_sure ? task : NULL;
    KT_TRY(model->listener->slice ? kt_cpu_tell_slice(model, index, time, KT_TASK_UNKNOWN) : NULL);
    cpu->occupant = NULL;
    cpu->since = time;
    cpu->priority = KT_NO_PRIORITY;
    cpu->came_from = -1;
    cpu->chosen = false;
    if (!task || !task->ref.pid)
        return NULL;
    task->flags = 0;
    return kt_task_enter(model, task, KT_TASK_UNKNOWN, KT_MAX(time, task->since), is_sure);
}

kt_error *kt_cpu_set_idle_state(struct kt_model *model, uint32_t index, int64_t state, int64_t time)
{
    struct kt_cpu *cpu = &model->cpus[index];
    struct kt_power_span span = {{cpu->idle_since,
                                  KT_MAX(time, cpu->idle_since),
                                  cpu_at(model, index)->machine,
                                  {.pid = -1},
                                  cpu_at(model, index)->number,
                                  KT_TIMED,
                                  true},
                                 cpu->idle_state};
    if (state == cpu->idle_state)
        return NULL;
    cpu->idle_state = state;
    cpu->idle_since = time;
    return span.value >= 0 && model->listener->idle ? model->listener->idle(&span, &model->to) : NULL;
}

kt_error *kt_cpu_resume(struct kt_model *model, uint32_t index, int64_t time, bool *is_heard)
{
    struct kt_cpu *cpu = &model->cpus[index];
    int64_t first = model->setup->coverage->cpus[index].first;
    /* A buffer with no switches may have begun earlier. */
    if (!(*is_heard = cpu->has_begun || time >= first))
        return NULL;
    cpu->since = cpu->has_begun ? cpu->since : first;
    cpu->has_begun = true;
    /* Another buffer may have events of the CPU meanwhile, but they are not all. */
    *is_heard = time >= cpu->resumes_at;
    if (!*is_heard || cpu->resumes_at == KT_NEVER)
        return NULL;
    time = cpu->resumes_at;
    cpu->resumes_at = KT_NEVER;
    return kt_cpu_vacate(model, index, time, false);
}

static kt_error *break_record(struct kt_model *model, uint32_t index, const struct kt_gap_span *gap)
{
    struct kt_cpu *cpu = &model->cpus[index];
    bool is_heard = false;
    if (model->setup->coverage->cpus[index].first <= gap->after)
        KT_TRY(kt_cpu_resume(model, index, gap->after, &is_heard));
    KT_TRY(is_heard ? kt_cpu_vacate(model, index, gap->after, true) : NULL);
    cpu->resumes_at = KT_MAX(cpu->resumes_at, gap->before);
    return kt_cpu_set_idle_state(model, index, -1, gap->after);
}

void kt_sched_aim_at_gap(struct kt_model *model, size_t number)
{
    const struct kt_coverage *coverage = model->setup->coverage;
    const struct kt_gap_span *gap = number < coverage->gaps.count ? &coverage->gaps.items[number] : NULL;
    model->next_gap = number;
    model->next_gap_at = gap ? gap->after + (gap->before > gap->after) : INT64_MAX;
}

void kt_sched_aim_at_time(struct kt_model *model, int64_t time)
{
    size_t number = 0;
    while (number < model->setup->coverage->gaps.count &&
           model->setup->coverage->gaps.items[number].before < time)
        number++;
    kt_sched_aim_at_gap(model, number);
}

kt_error *kt_sched_pass_gaps(struct kt_model *model, int64_t time)
{
    const struct kt_machines *machines = &model->setup->subject->machines;
    for (; model->next_gap < model->setup->coverage->gaps.count && time >= model->next_gap_at;
         kt_sched_aim_at_gap(model, model->next_gap + 1)) {
        const struct kt_gap_span *gap = &model->setup->coverage->gaps.items[model->next_gap];
        const struct kt_machine *machine = &machines->items[gap->machine];
        size_t first = gap->cpu < 0 ? 0 : (size_t)gap->cpu,
               end = gap->cpu < 0 ? machine->cpus.count : KT_MIN(first + 1, machine->cpus.count);
        for (size_t cpu = first; (gap->classes & 1U << KT_CLASS_SCHED) && cpu < end; cpu++)
            KT_TRY(machine->cpus.items[cpu] == KT_NO_CPU_INDEX
                       ? NULL
                       : break_record(model, machine->cpus.items[cpu], gap));
    }
    return NULL;
}

kt_error *kt_cpu_finish(struct kt_model *model, uint32_t index, int64_t time)
{
    const struct kt_cpu_coverage *covered = &model->setup->coverage->cpus[index];
    bool is_heard;
    time = KT_MIN(time, covered->last);
    if (cpu_at(model, index)->number < 0 || covered->first > time ||
        !model->machines[cpu_at(model, index)->machine->index].has_switches)
        return kt_cpu_set_idle_state(model, index, -1, time);
    KT_TRY(kt_cpu_resume(model, index, time, &is_heard));
    KT_TRY(kt_cpu_set_idle_state(model, index, -1, time));
    /* An idle CPU would have run what was queued there, so its silence is the end of its record. */
    if (model->cpus[index].occupant && !model->cpus[index].occupant->ref.pid)
        model->cpus[index].busy_since = INT64_MAX;
    return kt_cpu_vacate(model, index, time, true);
}
