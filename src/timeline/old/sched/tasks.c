/* The model's tasks: their names, and how long they are kept. */
#include "timeline/old/sched/state.h"

/* A task that a switch calls dead may still sleep on a lock and come back, but not this much later. */
#define AFTERLIFE KT_NS_PER_SECOND
#define FIRST_SWEEP 1024

static void free_task(struct kt_task *task)
{
    for (struct kt_task_name *name = task->names, *next; name; name = next) {
        next = name->next;
        free(name);
    }
    free(task);
}

static void let_go(struct kt_sched *sched, struct kt_task *task)
{
    if (task && task->data) {
        task->next_kept = sched->kept;
        sched->kept = task;
    } else if (task) {
        free_task(task);
    }
}

bool kt_old_task_is_gone(const struct kt_sched *sched, const struct kt_task *task)
{
    return task->is.state == KT_TASK_DEAD && (uint64_t)sched->is.now - (uint64_t)task->is.since > AFTERLIFE;
}

/* So that a recording of many days keeps only the tasks that live. */
static bool sweep(struct kt_sched *sched)
{
    struct kt_map living = {0};
    for (struct kt_map_slot *slot = NULL; (slot = kt_map_next(&sched->tasks, slot));) {
        if (!slot->pointer || kt_old_task_is_gone(sched, slot->pointer))
            continue;
        struct kt_map_slot *copy = kt_map_insert(&living, slot->key);
        if (!copy) {
            kt_map_free(&living);
            return false;
        }
        copy->pointer = slot->pointer;
    }
    for (struct kt_map_slot *slot = NULL; (slot = kt_map_next(&sched->tasks, slot));)
        if (!kt_map_find(&living, slot->key))
            let_go(sched, slot->pointer);
    kt_map_free(&sched->tasks);
    sched->tasks = living;
    sched->sweep_at = 2 * living.count;
    return true;
}

static bool file_task(struct kt_sched *sched, struct kt_task *task, int32_t pid)
{
    struct kt_map_slot *slot = kt_map_insert(&sched->tasks, (uint32_t)pid);
    if (!slot)
        return false;
    let_go(sched, slot->pointer);
    slot->pointer = task;
    return true;
}

struct kt_task *kt_sched_add_task(struct kt_sched *sched, int32_t pid)
{
    if (sched->tasks.count > KT_MAX(sched->sweep_at, FIRST_SWEEP) && !sweep(sched))
        return NULL;
    struct kt_task *task = calloc(1, sizeof(*task));
    if (!task || !file_task(sched, task, pid)) {
        free(task);
        return NULL;
    }
    task->is.id = sched->is.task_count++;
    task->is.pid = pid;
    task->is.priority = KT_NO_PRIORITY;
    task->is.cpu = task->is.last_cpu = task->is.first_cpu = -1;
    task->is.since = sched->is.now;
    task->name = kt_task_saved_name(&sched->source->task_names, pid) ?: "<...>";
    task->source = sched->source;
    return task;
}

bool kt_sched_move_task(struct kt_sched *sched, struct kt_task *task, int32_t pid)
{
    if (!file_task(sched, task, pid))
        return false;
    kt_map_find(&sched->tasks, (uint32_t)task->is.pid)->pointer = NULL;
    task->is.pid = pid;
    return true;
}

struct kt_task *kt_sched_task(const struct kt_sched *sched, int32_t pid)
{
    struct kt_task *task = kt_map_pointer(&sched->tasks, (uint32_t)pid);
    return task && !kt_old_task_is_gone(sched, task) ? task : NULL;
}

bool kt_old_task_rename(struct kt_task *task, const char *name, int64_t time)
{
    if (!*name || (task->names && name == task->name))
        return true;
    struct kt_task_name **place = &task->names;
    for (size_t count = 1; *place && count < KT_TASK_NAME_LIMIT; count++)
        place = &(*place)->next;
    if (!*place && !(*place = malloc(sizeof(**place))))
        return false;
    **place = (struct kt_task_name){name, time, NULL};
    task->name = name;
    return true;
}

const char *kt_task_name_before(const struct kt_task *task, int64_t time)
{
    const struct kt_task_name *name = task->names;
    while (name && name->next && name->next->since < time)
        name = name->next;
    return name ? name->text : task->name;
}

static int compare_ids(const void *a, const void *b)
{
    return KT_COMPARE((*(struct kt_task *const *)a)->is.id, (*(struct kt_task *const *)b)->is.id);
}

struct kt_task **kt_sched_list_tasks(const struct kt_sched *sched, size_t *count)
{
    KT_VECTOR(struct kt_task *) tasks = {0};
    if (!KT_RESERVE(&tasks, sched->tasks.count + 1) || !tasks.items)
        return NULL;
    for (struct kt_map_slot *slot = NULL; (slot = kt_map_next(&sched->tasks, slot));)
        if (slot->pointer && !kt_old_task_is_gone(sched, slot->pointer))
            tasks.items[tasks.count++] = slot->pointer;
    KT_SORT(&tasks, compare_ids);
    *count = tasks.count;
    return tasks.items;
}

void kt_sched_free_tasks(struct kt_sched *sched)
{
    for (struct kt_map_slot *slot = NULL; (slot = kt_map_next(&sched->tasks, slot));)
        if (slot->pointer)
            free_task(slot->pointer);
    for (struct kt_task *task = sched->kept, *next; task; task = next) {
        next = task->next_kept;
        free_task(task);
    }
    kt_map_free(&sched->tasks);
}
