/* A model as bytes, in this machine's order and layout, for a checkpoint. */
#include "base/reader.h"
#include "base/writer.h"
#include "timeline/old/sched/state.h"

#define NO_OCCUPANT (-1)

static void save_task(const struct kt_task *task, struct kt_buffer *out)
{
    kt_put(out, &task->is, sizeof(task->is));
    for (const struct kt_task_name *name = task->names; name; name = name->next) {
        kt_put_with_nul(out, name->text);
        kt_put(out, &name->since, sizeof(name->since));
    }
    kt_put_char(out, '\0');
}

void kt_sched_save(const struct kt_sched *sched, struct kt_buffer *out)
{
    size_t count = 0;
    struct kt_task **tasks = kt_sched_list_tasks(sched, &count);
    uint64_t counts[2] = {count, 0};
    out->failed |= !tasks;
    for (size_t i = 0; i < sched->cpus.count; i++)
        counts[1] += !!sched->cpus.items[i];
    kt_put(out, counts, sizeof(counts));
    for (size_t i = 0; i < count; i++)
        save_task(tasks[i], out);
    free((void *)tasks);
    for (size_t i = 0; i < sched->cpus.count; i++) {
        const struct kt_cpu *cpu = sched->cpus.items[i];
        if (!cpu)
            continue;
        int32_t occupant = cpu->occupant ? cpu->occupant->is.pid : NO_OCCUPANT;
        kt_put(out, &cpu->is, sizeof(cpu->is));
        kt_put(out, &cpu->idle.is.priority, sizeof(cpu->idle.is.priority));
        kt_put(out, &occupant, sizeof(occupant));
    }
    kt_put(out, &sched->is, sizeof(sched->is));
}

static bool read_into(struct kt_reader *reader, void *to, size_t size)
{
    struct kt_span bytes = kt_read_span(reader, size);
    memcpy(to, bytes.data, bytes.size);
    return !reader->overrun;
}

static kt_error *restore_task(struct kt_sched *sched, struct kt_reader *reader)
{
    struct kt_task_facts facts;
    if (!read_into(reader, &facts, sizeof(facts)))
        return NULL;
    struct kt_task *task = kt_sched_add_task(sched, facts.pid);
    KT_NEED(task);
    task->is = facts;
    for (struct kt_span text; (text = kt_read_text(reader)).size;) {
        const char *name = kt_task_name_intern(&sched->source->task_names, text);
        KT_NEED(name && kt_old_task_rename(task, name, (int64_t)kt_read_number(reader, 8)));
    }
    return NULL;
}

static kt_error *restore_cpu(struct kt_sched *sched, struct kt_reader *reader)
{
    struct kt_cpu_facts facts;
    if (!read_into(reader, &facts, sizeof(facts)) || facts.number < 0 || facts.number >= KT_SCHED_CPU_LIMIT) {
        reader->overrun = true;
        return NULL;
    }
    struct kt_cpu *cpu = kt_sched_add_cpu(sched, facts.number);
    KT_NEED(cpu);
    cpu->is = facts;
    cpu->idle.is.priority = (int32_t)kt_read_number(reader, 4);
    int32_t pid = (int32_t)kt_read_number(reader, 4);
    cpu->occupant = pid == NO_OCCUPANT ? NULL
                    : pid              ? kt_map_pointer(&sched->tasks, (uint32_t)pid)
                                       : &cpu->idle;
    return NULL;
}

kt_error *kt_sched_restore(struct kt_sched *sched, struct kt_span *image)
{
    struct kt_reader reader = {*image, KT_HOST_BIG_ENDIAN, false};
    uint64_t tasks = kt_read_number(&reader, 8), cpus = kt_read_number(&reader, 8);
    sched->sweep_at = (size_t)(2 * tasks);
    for (uint64_t i = 0; i < tasks && !reader.overrun; i++)
        KT_TRY(restore_task(sched, &reader));
    for (uint64_t i = 0; i < cpus && !reader.overrun; i++)
        KT_TRY(restore_cpu(sched, &reader));
    if (!read_into(&reader, &sched->is, sizeof(sched->is)))
        return kt_fail(KT_SYSTEM, "%s: a scheduler checkpoint in the cache cannot be read",
                       sched->source->input.name);
    *image = reader.rest;
    return NULL;
}
