/* The model's tasks: their identity, their names, and how long they are kept. */
#include "timeline/sched/sched.h"
#include "timeline/spans/handlers.h"

#include <stdio.h>

/* A task that a switch calls dead may still sleep on a lock and come back, but not this much later. */
#define AFTERLIFE KT_NS_PER_SECOND
#define FIRST_SWEEP 1024
/* A task lists this many names: the first ones, and the last. */
#define NAME_LIMIT 16

static void forget_schedule(struct kt_model *model, struct kt_task *task, int64_t time)
{
    const struct kt_task_names *saved = &task->machine->source->task_names;
    const char *name = NULL;
    int32_t pid = task->ref.pid;
    for (size_t i = 0; !name && i < task->machine->sources.count; i++)
        name = kt_task_saved_name(&task->machine->sources.items[i]->task_names, pid);
    *task = (struct kt_task){.ref = {0, pid, KT_MAX(kt_task_process(saved, pid), 0), name ?: "<...>"},
                             .machine = task->machine,
                             .key = task->key,
                             .seen_at = task->seen_at,
                             .slot = task->slot,
                             .priority = KT_NO_PRIORITY,
                             .cpu = -1,
                             .last_cpu = -1,
                             .first_cpu = -1,
                             .since = time,
                             .syscall = task->syscall,
                             .calls = task->calls,
                             .context = task->context};
    task->title = task->ref.name;
    for (size_t i = 0;
         kt_covered(model, task->machine)->filters_tasks && i < task->machine->source->scopes.count; i++) {
        const struct kt_scope *scope = &task->machine->source->scopes.items[i];
        for (size_t at = 0;
             scope->tasks == KT_CHOSEN_TASKS && !scope->filters_events && at < scope->pids.count; at++)
            task->is_traced |= scope->pids.items[at] == pid;
    }
}

struct kt_task *kt_model_task(struct kt_model *model, uint64_t key)
{
    const struct kt_machines *machines = &model->setup->subject->machines;
    struct kt_task *task = kt_map_pointer(&model->tasks, key);
    if (KT_LIKELY(task))
        return task;
    struct kt_map_slot *slot = (task = calloc(1, sizeof(*task))) ? kt_map_insert(&model->tasks, key) : NULL;
    if (!slot) {
        free(task);
        return NULL;
    }
    bool is_idle = kt_key_is_idle(key);
    *task = (struct kt_task){
        .ref.pid = is_idle ? 0 : (int32_t)key, .machine = &machines->items[key >> 33], .key = key};
    forget_schedule(model, slot->pointer = task, KT_NEVER);
    if (is_idle) {
        char name[KT_TASK_NAME_SIZE];
        task->cpu = machines->cpus.items[(uint32_t)key].number;
        snprintf(name, sizeof(name), "swapper/%d", task->cpu);
        task->title = task->ref.name = kt_intern_task_name(model->setup->parser, kt_span_of(name));
        task->ref.id = UINT64_MAX - (uint32_t)task->cpu;
        task->is_known = true;
    }
    return task->ref.name ? task : NULL;
}

struct kt_task *kt_model_find_task(const struct kt_model *model, const struct kt_machine *machine,
                                   int32_t pid)
{
    return pid > 0 ? kt_map_pointer(&model->tasks, (uint64_t)machine->index << 33 | (uint32_t)pid) : NULL;
}

kt_error *kt_task_end(struct kt_model *model, struct kt_task *task, int64_t time, bool trace_ends)
{
    KT_TRY(kt_end_syscall(
        model, task,
        trace_ends ? kt_end_of_record(model->setup->coverage, KT_CLASS_SYSCALL, task->machine, time) : time,
        trace_ends));
    KT_TRY(task->calls ? kt_end_calls(model, task, time, trace_ends) : NULL);
    KT_TRY(task->is_known && task->ref.pid ? kt_sched_close_task(model, task, time, trace_ends) : NULL);
    KT_TRY(task->context ? kt_end_context(model, task, time, trace_ends) : NULL);
    struct kt_ended_task ended = {task->machine, task->ref, task->title_names};
    ended.task.name = task->title;
    KT_NEED(!task->is_known || !model->ended || KT_PUSH(model->ended, ended));
    return NULL;
}

kt_error *kt_task_begin(struct kt_model *model, struct kt_task *task, int64_t time)
{
    struct kt_machine_state *machine = &model->machines[task->machine->index];
    int32_t process = task->is_known ? 0 : task->ref.process;
    KT_TRY(task->is_known ? kt_task_end(model, task, time, false) : NULL);
    forget_schedule(model, task, time);
    task->ref.id = machine->task_count++;
    task->ref.process = process ?: task->ref.process;
    task->is_known = true;
    machine->highest_pid = KT_MAX(machine->highest_pid, task->ref.pid);
    return NULL;
}

kt_error *kt_task_rename(struct kt_model *model, struct kt_task *task, const char *name, int64_t time)
{
    char text[NAME_LIMIT * (KT_TASK_NAME_SIZE + 3)];
    if (!*name || (task->name_count && name == task->ref.name))
        return NULL;
    if (task->name_count) {
        const char *earlier = task->names ?: task->ref.name;
        size_t size = strlen(earlier), last = strlen(task->ref.name) + strlen(" > ");
        size -= task->name_count >= NAME_LIMIT ? KT_MIN(size, last) : 0;
        snprintf(text, sizeof(text), "%.*s > %s", (int)size, earlier, name);
        KT_NEED(task->names = kt_parser_intern(model->setup->parser, model->to.worker, kt_span_of(text)));
    }
    task->ref.name = name;
    if (time < model->setup->subject->to || !task->name_count) {
        task->title = name;
        task->title_names = task->names;
    }
    task->name_count += task->name_count < NAME_LIMIT;
    return NULL;
}

static bool is_long_ago(int64_t then, int64_t now)
{
    return now > then && (uint64_t)now - (uint64_t)then > AFTERLIFE;
}

bool kt_task_is_gone(const struct kt_task *task, int64_t time)
{
    return task->state == KT_TASK_DEAD && is_long_ago(task->since, time);
}

/* Without the scheduler's events no task is seen to die, but one with nothing open has nothing to remember.
 */
static bool can_be_freed(const struct kt_task *task, int64_t time)
{
    if (task->is_known)
        return kt_task_is_gone(task, time);
    return is_long_ago(task->seen_at, time) && (!task->syscall.entries || task->syscall.exits) &&
           !task->context && !kt_has_open_calls(task, INT64_MAX);
}

void kt_task_free(struct kt_task *task)
{
    free(task->calls);
    kt_free_context(task->context);
    free(task);
}

kt_error *kt_model_sweep(struct kt_model *model, int64_t time)
{
    if (model->tasks.count <= KT_MAX(model->sweep_at, FIRST_SWEEP))
        return NULL;
    for (size_t at = 0; at < model->tasks.capacity;) {
        struct kt_task *task = model->tasks.slots[at].pointer;
        if (!task || !can_be_freed(task, time)) {
            at++;
            continue;
        }
        KT_TRY(kt_task_end(model, task, task->since, false));
        kt_map_remove(&model->tasks, &model->tasks.slots[at]);
        kt_task_free(task);
    }
    model->sweep_at = model->tasks.count + model->tasks.count / 2;
    return NULL;
}
