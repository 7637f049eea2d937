#include "model/tasks.h"

void kt_task_names_init(struct kt_task_names *names)
{
    memset(names, 0, sizeof(*names));
    pthread_mutex_init(&names->lock, NULL);
}

void kt_task_names_free(struct kt_task_names *names)
{
    for (const struct kt_map_slot *slot = NULL; (slot = kt_map_next(&names->histories, slot));)
        free(((struct kt_name_history *)slot->pointer)->changes.items);
    kt_map_free(&names->histories);
    kt_map_free(&names->saved);
    kt_map_free(&names->processes);
    kt_map_free(&names->copies);
    kt_arena_free(&names->arena);
    pthread_mutex_destroy(&names->lock);
}

const char *kt_task_name_intern(struct kt_task_names *names, struct kt_span name)
{
    char padded[KT_TASK_NAME_SIZE] = {0};
    if (name.size)
        memcpy(padded, name.data, strnlen(name.data, KT_MIN(name.size, sizeof(padded) - 1)));
    uint64_t key = 0;
    for (size_t at = 0; at < sizeof(padded); at += 8)
        key = kt_hash_more(key, kt_load64(padded + at, false));

    pthread_mutex_lock(&names->lock);
    struct kt_map_slot *slot;
    /* Two names with one hash take neighbouring keys. */
    while ((slot = kt_map_insert(&names->copies, key)) && slot->pointer && strcmp(slot->pointer, padded) != 0)
        key++;
    if (slot && !slot->pointer)
        slot->pointer = kt_arena_copy(&names->arena, padded, sizeof(padded) - 1);
    const char *copy = slot ? slot->pointer : NULL;
    pthread_mutex_unlock(&names->lock);
    return copy;
}

bool kt_task_name_save(struct kt_task_names *names, int32_t pid, struct kt_span name)
{
    const char *copy = kt_task_name_intern(names, name);
    struct kt_map_slot *slot = copy ? kt_map_insert(&names->saved, (uint32_t)pid) : NULL;
    if (slot)
        slot->pointer = (void *)copy;
    return slot;
}

bool kt_task_save_process(struct kt_task_names *names, int32_t pid, int32_t tgid)
{
    struct kt_map_slot *slot = kt_map_insert(&names->processes, (uint32_t)pid);
    if (slot)
        slot->number = (uint32_t)tgid;
    return slot;
}

bool kt_task_name_record(struct kt_task_names *names, int32_t pid, int64_t time, struct kt_span name)
{
    struct kt_name_change change = {time, name.size ? kt_task_name_intern(names, name) : NULL};
    struct kt_name_history *history = kt_map_pointer(&names->histories, (uint32_t)pid);
    if (name.size && !change.name)
        return false;
    if (history) {
        const struct kt_name_change *last = &history->changes.items[history->changes.count - 1];
        change.time = KT_MAX(time, last->time);
        return last->name == change.name || KT_PUSH(&history->changes, change);
    }
    history = KT_NEW(&names->arena, struct kt_name_history, 1);
    if (!history || !KT_PUSH(&history->changes, change))
        return false;
    struct kt_map_slot *slot = kt_map_insert(&names->histories, (uint32_t)pid);
    if (slot)
        slot->pointer = history;
    else
        free(history->changes.items);
    return slot;
}

const char *kt_name_history_at(const struct kt_name_history *history, int64_t time, int64_t *from,
                               int64_t *until)
{
    const struct kt_name_change *changes = history->changes.items;
    size_t after = 1;
    for (size_t end = history->changes.count; after < end;) {
        size_t middle = after + (end - after) / 2;
        if (changes[middle].time <= time)
            after = middle + 1;
        else
            end = middle;
    }
    *from = after > 1 ? changes[after - 1].time : INT64_MIN;
    *until = after < history->changes.count ? changes[after].time : INT64_MAX;
    return changes[after - 1].name;
}
