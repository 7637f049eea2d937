#include "analysis/groups/tasks.h"

kt_error *kt_parse_by_process(const struct kt_analysis_request *request, bool *by_process)
{
    const char *by = kt_setting(request, "by") ?: "task";
    *by_process = strcmp(by, "process") == 0;
    return *by_process || strcmp(by, "task") == 0
               ? NULL
               : kt_fail(KT_BAD_USAGE, "--by is task or process, not '%s'", by);
}

struct kt_task_ref kt_process_of(const struct kt_machine *machine, struct kt_task_ref task)
{
    const struct kt_task_names *saved = &machine->source->task_names;
    int32_t process = task.process > 0 ? task.process : task.pid > 0 ? kt_task_process(saved, task.pid) : 0;
    if (process <= 0 || process == task.pid)
        return task;
    return (struct kt_task_ref){task.id, process, process, kt_task_saved_name(saved, process) ?: "<...>"};
}

static kt_error *name_key(const struct kt_key *key, struct kt_cell *cells, struct kt_buffer *text, void *data)
{
    (void)text, (void)data;
    cells[0] = kt_unsigned_cell(key->words[0]);
    cells[1] = kt_integer_cell((int64_t)key->words[1]);
    return NULL;
}

kt_error *kt_task_groups_init(struct kt_task_groups *tasks, const struct kt_analysis_request *request,
                              kt_task_tabulator *tabulate, void *data)
{
    *tasks = (struct kt_task_groups){
        .tabulate = tabulate, .data = data, .processes = {.width = 2, .limit = SIZE_MAX}};
    KT_TRY(kt_shared_groups_init(&tasks->shared, request->trace, 2, name_key, NULL));
    tasks->shared.groups.limit = SIZE_MAX;
    return kt_parse_by_process(request, &tasks->by_process);
}

void kt_task_groups_clear(struct kt_task_groups *tasks)
{
    kt_shared_groups_clear(&tasks->shared);
    kt_groups_truncate(&tasks->processes, 0);
    kt_map_clear(&tasks->leader_places);
    tasks->leaders.count = 0;
}

void kt_task_groups_free(struct kt_task_groups *tasks)
{
    kt_shared_groups_free(&tasks->shared);
    kt_groups_free(&tasks->processes);
    kt_map_free(&tasks->places);
    kt_map_free(&tasks->leader_places);
    free(tasks->leaders.items);
}

static int compare_keys(const void *a, const void *b)
{
    const struct kt_cell *x = (*(struct kt_group *const *)a)->key, *y = (*(struct kt_group *const *)b)->key;
    return KT_COMPARE(x[0].u, y[0].u) ?: KT_COMPARE(x[1].i, y[1].i);
}

/* Hands over and frees the groups of the tasks in `places`. */
static kt_error *hand_over(struct kt_groups *groups, const struct kt_map *places,
                           const struct kt_ended_task *ended, kt_task_tabulator *tabulate, void *data)
{
    struct kt_group **list = groups->list.items;
    size_t kept = 0, count = groups->list.count;
    for (size_t i = 0; i < count; i++) {
        struct kt_group *group = list[i];
        list[i] = list[kept];
        list[kept] = group;
        kept += !kt_map_find(places, group->key[0].u);
    }
    if (kept < count)
        qsort((void *)(list + kept), count - kept, sizeof(void *), compare_keys);
    for (size_t first = kept, end = kept; first < count; first = end) {
        while (end < count && list[end]->key[0].u == list[first]->key[0].u)
            end++;
        KT_TRY(tabulate(&ended[kt_map_find(places, list[first]->key[0].u)->number], list + first, end - first,
                        data));
    }
    kt_groups_truncate(groups, kept);
    return NULL;
}

static uint64_t process_key(const struct kt_ended_task *task)
{
    return kt_machine_key(task->machine, (uint32_t)kt_process_of(task->machine, task->task).pid);
}

static kt_error *add_to_process(const struct kt_ended_task *task, struct kt_group *const *groups,
                                size_t count, void *data)
{
    struct kt_task_groups *tasks = data;
    struct kt_group *sum;
    for (size_t i = 0; i < count; i++) {
        KT_TRY(kt_group_of(&tasks->processes,
                           (struct kt_cell[]){kt_unsigned_cell(process_key(task)), groups[i]->key[1]}, &sum));
        KT_TRY(kt_group_merge(sum, groups[i]));
    }
    return NULL;
}

/* A process goes by the name of its first thread, which may have no groups of its own. */
static kt_error *find_leader(struct kt_task_groups *tasks, const struct kt_ended_task *task)
{
    struct kt_ended_task leader = {task->machine, kt_process_of(task->machine, task->task), NULL};
    struct kt_map_slot *slot = kt_map_find(&tasks->leader_places, process_key(task));
    if (slot && leader.task.pid == task->task.pid)
        tasks->leaders.items[slot->number] = *task;
    KT_NEED(slot || (kt_map_add(&tasks->leader_places, process_key(task), tasks->leaders.count) &&
                     KT_PUSH(&tasks->leaders, leader)));
    return NULL;
}

kt_error *kt_task_groups_end(struct kt_task_groups *tasks, const struct kt_ended_task *ended, size_t count)
{
    kt_map_clear(&tasks->places);
    for (size_t i = 0; i < count; i++) {
        KT_NEED(kt_map_add(&tasks->places, kt_machine_key(ended[i].machine, ended[i].task.id), i));
        KT_TRY(tasks->by_process ? find_leader(tasks, &ended[i]) : NULL);
    }
    KT_TRY(kt_shared_groups_flush_chosen(&tasks->shared, &tasks->places));
    return hand_over(&tasks->shared.groups, &tasks->places, ended,
                     tasks->by_process ? add_to_process : tasks->tabulate,
                     tasks->by_process ? tasks : tasks->data);
}

kt_error *kt_task_groups_finish(struct kt_task_groups *tasks)
{
    return hand_over(&tasks->processes, &tasks->leader_places, tasks->leaders.items, tasks->tabulate,
                     tasks->data);
}
