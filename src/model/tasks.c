#include "model/tasks.h"

void kt_task_names_init(struct kt_task_names *names)
{
    memset(names, 0, sizeof(*names));
    pthread_mutex_init(&names->lock, NULL);
}

void kt_task_names_free(struct kt_task_names *names)
{
    kt_map_free(&names->saved);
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
        key = kt_hash64(key ^ key >> 29 ^ kt_load64(padded + at, false));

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
