/* The model's CPUs: their slices, their power states, and the breaks in their records. */
#include "timeline/old/sched/state.h"

#include <stdio.h>

struct kt_cpu *kt_sched_add_cpu(struct kt_sched *sched, int32_t number)
{
    struct kt_cpu *cpu = kt_sched_find_cpu(sched, number);
    if (cpu)
        return cpu;
    while (sched->cpus.count <= (size_t)number)
        if (!KT_PUSH(&sched->cpus, NULL))
            return NULL;
    char text[KT_TASK_NAME_SIZE];
    snprintf(text, sizeof(text), "swapper/%d", number);
    const char *name = kt_task_name_intern(&sched->source->task_names, kt_span_of(text));
    if (!name || !(cpu = calloc(1, sizeof(*cpu))))
        return NULL;
    cpu->is.number = number;
    cpu->is.record_since = INT64_MAX;
    cpu->is.priority = KT_NO_PRIORITY;
    cpu->is.came_from = -1;
    cpu->is.power[KT_POWER_IDLE].value = cpu->is.power[KT_POWER_FREQUENCY].value = -1;
    cpu->idle = (struct kt_task){.is = {.id = UINT64_MAX - (uint64_t)number, .cpu = number, .last_cpu = -1},
                                 .name = name,
                                 .source = sched->source};
    return sched->cpus.items[number] = cpu;
}

int32_t kt_sched_cpu_count(const struct kt_sched *sched)
{
    return (int32_t)sched->cpus.count;
}

struct kt_task *kt_sched_occupant(const struct kt_sched *sched, int32_t number, int64_t *since)
{
    const struct kt_cpu *cpu = kt_sched_find_cpu(sched, number);
    if (since)
        *since = cpu && cpu->is.has_begun ? cpu->is.since : sched->is.now;
    return cpu ? cpu->occupant : NULL;
}

int64_t kt_sched_idle_state(const struct kt_sched *sched, int32_t number)
{
    const struct kt_cpu *cpu = kt_sched_find_cpu(sched, number);
    return cpu ? cpu->is.power[KT_POWER_IDLE].value : -1;
}

bool kt_sched_has_record(const struct kt_sched *sched, int32_t number, int64_t time)
{
    const struct kt_cpu *cpu = kt_sched_find_cpu(sched, number);
    return cpu && cpu->is.record_since <= time;
}

kt_error *kt_old_cpu_end_slice(struct kt_sched *sched, struct kt_cpu *cpu, int64_t time,
                               enum kt_task_state left_as)
{
    struct kt_cpu_facts *is = &cpu->is;
    struct kt_slice slice = {cpu->occupant, sched->source, is->since, time,      is->number,
                             is->priority,  is->came_from, left_as,   is->chosen};
    cpu->occupant = NULL;
    is->since = time;
    is->priority = KT_NO_PRIORITY;
    is->came_from = -1;
    is->chosen = false;
    if (!sched->listener.slice || (!slice.task && slice.start == slice.end))
        return NULL;
    return sched->listener.slice(&slice, sched->listener.data);
}

kt_error *kt_old_cpu_vacate(struct kt_sched *sched, struct kt_cpu *cpu, int64_t time, bool is_sure)
{
    struct kt_task *task = cpu->occupant;
    time = KT_MAX(time, cpu->is.since);
    if (!is_sure) {
        cpu->occupant = NULL;
        cpu->is.priority = KT_NO_PRIORITY;
    }
    KT_TRY(kt_old_cpu_end_slice(sched, cpu, time, KT_TASK_UNKNOWN));
    if (!task || !task->is.pid)
        return NULL;
    task->is.flags = 0;
    return kt_task_enter(sched, task, KT_TASK_UNKNOWN, KT_MAX(time, task->is.since), is_sure);
}

kt_error *kt_old_cpu_set_power(struct kt_sched *sched, struct kt_cpu *cpu, int kind, int64_t value,
                               int64_t time)
{
    struct kt_power_span span = {.source = sched->source,
                                 .start = cpu->is.power[kind].since,
                                 .end = KT_MAX(time, cpu->is.power[kind].since),
                                 .cpu = cpu->is.number,
                                 .is_frequency = kind == KT_POWER_FREQUENCY,
                                 .value = cpu->is.power[kind].value};
    if (value == span.value)
        return NULL;
    cpu->is.power[kind].value = value;
    cpu->is.power[kind].since = time;
    return span.value >= 0 && sched->listener.power ? sched->listener.power(&span, sched->listener.data)
                                                    : NULL;
}

static bool is_dark(const struct kt_cpu *cpu)
{
    return cpu->is.breaks || cpu->is.is_surprised;
}

static kt_error *go_dark(struct kt_sched *sched, struct kt_cpu *cpu, int64_t time)
{
    if (is_dark(cpu))
        return NULL;
    if (cpu->is.has_begun)
        KT_TRY(kt_old_cpu_vacate(sched, cpu, time, true));
    KT_TRY(kt_old_cpu_set_power(sched, cpu, KT_POWER_IDLE, -1, time));
    /* Any CPU may record another's change of frequency. */
    for (size_t i = 0; i < sched->cpus.count; i++)
        if (sched->cpus.items[i])
            KT_TRY(kt_old_cpu_set_power(sched, sched->cpus.items[i], KT_POWER_FREQUENCY, -1, time));
    cpu->is.record_since = INT64_MAX;
    sched->is.dark_cpus++;
    sched->is.epoch++;
    return NULL;
}

/* After the CPU has begun, or one reason for it to be dark has gone. */
static kt_error *come_to_light(struct kt_sched *sched, struct kt_cpu *cpu, int64_t time, bool was_dark)
{
    if (!cpu->is.has_begun)
        cpu->is.since = cpu->is.last = time;
    cpu->is.has_begun = true;
    if (is_dark(cpu) || cpu->is.record_since != INT64_MAX)
        return NULL;
    sched->is.dark_cpus -= was_dark;
    cpu->is.record_since = cpu->is.last = time;
    return kt_old_cpu_vacate(sched, cpu, time, false);
}

kt_error *kt_old_cpu_surprise(struct kt_sched *sched, struct kt_cpu *cpu)
{
    KT_TRY(go_dark(sched, cpu, cpu->is.last));
    cpu->is.is_surprised = true;
    return NULL;
}

kt_error *kt_old_cpu_hear(struct kt_sched *sched, struct kt_cpu *cpu, int64_t time)
{
    bool was_dark = is_dark(cpu);
    cpu->is.is_surprised = false;
    return come_to_light(sched, cpu, time, was_dark);
}

static kt_error *end_record(struct kt_sched *sched, struct kt_cpu *cpu, int64_t time)
{
    if (cpu->is.has_ended)
        return NULL;
    cpu->is.has_ended = true;
    for (int kind = 0; kind < KT_POWER_KINDS; kind++)
        KT_TRY(kt_old_cpu_set_power(sched, cpu, kind, -1, time));
    return cpu->is.has_begun ? kt_old_cpu_vacate(sched, cpu, time, true) : NULL;
}

kt_error *kt_sched_foresee(struct kt_sched *sched, int32_t number, enum kt_record_change change, int64_t time)
{
    /* A loss on an unknown CPU has the same effect on the others as one on the first. */
    if (number < 0 && (change == KT_RECORD_BREAKS || change == KT_RECORD_RESUMES))
        number = 0;
    if (number < 0 || number >= KT_SCHED_CPU_LIMIT)
        return NULL;
    struct kt_cpu *cpu = kt_sched_add_cpu(sched, number);
    KT_NEED(cpu);
    switch (change) {
    case KT_RECORD_BEGINS:
        return come_to_light(sched, cpu, time, false);
    case KT_RECORD_BREAKS:
        KT_TRY(go_dark(sched, cpu, time));
        cpu->is.breaks++;
        return NULL;
    case KT_RECORD_RESUMES:
        cpu->is.breaks--;
        return come_to_light(sched, cpu, time, true);
    case KT_RECORD_ENDS:
        break;
    }
    return end_record(sched, cpu, time);
}

kt_error *kt_sched_finish(struct kt_sched *sched, int64_t time)
{
    time = KT_MAX(time, sched->is.now);
    for (size_t i = 0; i < sched->cpus.count; i++)
        if (sched->cpus.items[i])
            KT_TRY(end_record(sched, sched->cpus.items[i], time));
    size_t count;
    struct kt_task **tasks = kt_sched_list_tasks(sched, &count);
    KT_NEED(tasks);
    kt_error *error = NULL;
    for (size_t i = 0; i < count && !error; i++)
        error = kt_task_close(sched, tasks[i], time);
    free((void *)tasks);
    return error;
}
