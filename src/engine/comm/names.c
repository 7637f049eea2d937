#include "engine/comm/names.h"

/* The last name that the index gave for a task. A zeroed one holds nowhere. */
struct indexed_name {
    const char *name;
    struct kt_position from, until;
    uint64_t next_record; /* where the search for a later name can start */
};

void kt_names_init(struct kt_names *names, struct kt_source *source, struct kt_index *index)
{
    *names = (struct kt_names){.source = source, .index = index};
    pthread_mutex_init(&names->lock, NULL);
}

void kt_names_free(struct kt_names *names)
{
    if (names->source)
        pthread_mutex_destroy(&names->lock);
    kt_pid_table_free(&names->tasks);
    free(names->renames.items);
}

static bool is_later(const struct kt_name_record *record, int32_t pid, struct kt_position position)
{
    return record->pid != pid ? record->pid > pid : kt_position_before(position, record->from);
}

/* Finds the first record that is later. Reading forwards, it is most often the second one tried. */
static kt_error *search_index(struct kt_names *names, int32_t pid, struct kt_position position,
                              struct indexed_name *task)
{
    bool is_past = !kt_position_before(position, task->until);
    if (!is_past && !kt_position_before(position, task->from))
        return NULL;
    struct kt_name_record record, before = {0}, after = {0};
    uint64_t low = is_past ? task->next_record : 0, high = names->index->at.name_count;
    for (unsigned tries = low ? 0 : 2; low < high; tries++) {
        uint64_t middle = tries < 2 ? low : low + (high - low) / 2;
        KT_TRY(kt_index_name(names->index, middle, &record));
        if (is_later(&record, pid, position)) {
            high = middle;
            after = record;
        } else {
            low = middle + 1;
            before = record;
        }
    }
    const char *name = NULL;
    if (before.pid == pid)
        KT_NEED(name = kt_task_name_intern(&names->source->task_names,
                                           (struct kt_span){before.name, sizeof(before.name)}));
    *task = (struct indexed_name){name, before.pid == pid ? before.from : KT_START,
                                  after.pid == pid ? after.from : KT_END, low};
    return NULL;
}

static kt_error *look_up_indexed(struct kt_names *names, int32_t pid, struct kt_position position,
                                 struct kt_name_range *range)
{
    struct indexed_name *task = kt_pid_table_at(&names->tasks, pid, sizeof(*task));
    KT_NEED(task);
    KT_TRY(search_index(names, pid, position, task));
    *range = (struct kt_name_range){task->name, task->from.key, task->until.key};
    return NULL;
}

static void look_up_learnt(const struct kt_names *names, int32_t pid, struct kt_position position,
                           struct kt_name_range *range)
{
    const struct kt_learnt_name *task = kt_pid_table_find(&names->tasks, pid, sizeof(*task));
    range->name = task ? task->name : NULL;
    for (uint64_t number = task ? task->last_rename : 0; number > names->renames_dropped;) {
        const struct kt_rename *rename = &names->renames.items[number - names->renames_dropped - 1];
        if (!kt_position_before(position, rename->at)) {
            range->after = rename->at.key;
            return;
        }
        range->name = rename->old_name;
        range->before = rename->at.key;
        number = rename->previous;
    }
}

/* A piece of a trace may lack the events that name a task, so a history that it brings overrules them. */
static void look_up_history(const struct kt_name_history *history, int64_t key, int64_t offset,
                            struct kt_name_range *range)
{
    int64_t from, until;
    range->name = kt_name_history_at(history, kt_wrapping_sub(key, offset), &from, &until);
    range->after = from == INT64_MIN ? from : kt_wrapping_add(from, offset);
    range->before = until == INT64_MAX ? until : kt_wrapping_add(until, offset);
}

kt_error *kt_names_look_up(struct kt_names *names, int32_t pid, struct kt_position position,
                           struct kt_cached_name *cached)
{
    const struct kt_name_history *history = kt_task_history(&names->source->task_names, pid);
    kt_error *error = NULL;
    pthread_mutex_lock(&names->lock);
    *cached = (struct kt_cached_name){
        {NULL, INT64_MIN, INT64_MAX}, names, pid, names->versions[(uint32_t)pid % KT_NAME_CACHE_SIZE]};
    if (history)
        look_up_history(history, position.key, names->source->time_offset, &cached->range);
    else if (pid > 0 && names->index)
        error = look_up_indexed(names, pid, position, &cached->range);
    else if (pid > 0)
        look_up_learnt(names, pid, position, &cached->range);
    pthread_mutex_unlock(&names->lock);
    if (!history && !cached->range.name)
        cached->range.name = kt_task_saved_name(&names->source->task_names, pid);
    cached->names = error ? NULL : names;
    return error;
}

struct kt_learnt_name *kt_names_add(struct kt_names *names, int32_t pid)
{
    pthread_mutex_lock(&names->lock);
    struct kt_learnt_name *task = kt_pid_table_add(&names->tasks, pid, sizeof(*task));
    pthread_mutex_unlock(&names->lock);
    return task;
}

bool kt_names_rename(struct kt_names *names, int32_t pid, struct kt_position at, const char *name)
{
    struct kt_learnt_name *task = kt_names_learnt(names, pid);
    pthread_mutex_lock(&names->lock);
    bool has_room = task && KT_PUSH(&names->renames, (struct kt_rename){at, task->name, task->last_rename});
    if (has_room) {
        task->name = name;
        task->last_rename = names->renames_dropped + names->renames.count;
        names->versions[(uint32_t)pid % KT_NAME_CACHE_SIZE]++;
    }
    pthread_mutex_unlock(&names->lock);
    return has_room;
}

/* Half of them at a time, so that each is moved about once. */
void kt_names_forget_before(struct kt_names *names, int64_t key)
{
    size_t count = names->renames.count / 2;
    if (count < KT_NAME_CACHE_SIZE || names->renames.items[count].at.key >= key)
        return;
    pthread_mutex_lock(&names->lock);
    names->renames.count -= count;
    names->renames_dropped += count;
    memmove(names->renames.items, names->renames.items + count,
            names->renames.count * sizeof(*names->renames.items));
    pthread_mutex_unlock(&names->lock);
}
