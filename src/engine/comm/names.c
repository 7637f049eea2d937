#include "engine/comm/names.h"

void kt_names_free(struct kt_names *names)
{
    kt_map_free(&names->tasks);
    kt_arena_free(&names->arena);
}

struct kt_named_task *kt_names_add(struct kt_names *names, int32_t pid)
{
    struct kt_named_task *task = KT_NEW(&names->arena, struct kt_named_task, 1);
    struct kt_map_slot *slot = task ? kt_map_insert(&names->tasks, (uint32_t)pid) : NULL;
    if (!slot)
        return NULL;
    const struct kt_name_history *history = kt_task_history(&names->source->task_names, pid);
    /* With an index or a history, it holds nowhere until it has been looked up. */
    *task = (struct kt_named_task){.pid = pid,
                                   .name = kt_task_saved_name(&names->source->task_names, pid),
                                   .history = history,
                                   .named_until = INT64_MIN,
                                   .from = KT_START,
                                   .until = history || (names->index && pid > 0) ? KT_START : KT_END};
    return slot->pointer = task;
}

static bool is_later(const struct kt_name_record *record, int32_t pid, struct kt_position position)
{
    return record->pid != pid ? record->pid > pid : kt_position_before(position, record->from);
}

static void look_up_history(struct kt_named_task *task, int64_t key, int64_t offset)
{
    int64_t from, until;
    task->name = kt_name_history_at(task->history, kt_wrapping_sub(key, offset), &from, &until);
    task->from = from == INT64_MIN ? KT_START : (struct kt_position){kt_wrapping_add(from, offset), 0};
    task->until = until == INT64_MAX ? KT_END : (struct kt_position){kt_wrapping_add(until, offset), 0};
}

kt_error *kt_names_look_up(struct kt_names *names, struct kt_named_task *task, struct kt_position position)
{
    if (task->history) {
        look_up_history(task, position.key, names->source->time_offset);
        return NULL;
    }
    bool is_past = !kt_position_before(position, task->until);
    if (!names->index || task->pid <= 0 || (!is_past && !kt_position_before(position, task->from)))
        return NULL;
    /* Find the first record that is later. Reading forwards, it is most often the second one tried. */
    struct kt_name_record record, before = {0}, after = {0};
    uint64_t low = is_past ? task->next_record : 0, high = names->index->name_count;
    for (unsigned tries = low ? 0 : 2; low < high; tries++) {
        uint64_t middle = tries < 2 ? low : low + (high - low) / 2;
        KT_TRY(kt_index_name(names->index, middle, &record));
        if (is_later(&record, task->pid, position)) {
            high = middle;
            after = record;
        } else {
            low = middle + 1;
            before = record;
        }
    }
    task->next_record = low;
    task->from = before.pid == task->pid ? before.from : KT_START;
    task->until = after.pid == task->pid ? after.from : KT_END;
    task->name = kt_task_saved_name(&names->source->task_names, task->pid);
    if (before.pid == task->pid)
        KT_NEED(task->name = kt_task_name_intern(&names->source->task_names,
                                                 (struct kt_span){before.name, sizeof(before.name)}));
    return NULL;
}
