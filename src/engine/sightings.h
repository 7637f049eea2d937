/*
 * What a chunk's events say tasks are called. Nearly all of it repeats what the same chunk has said before,
 * so only the first of a run of like sightings goes to the merge, with the time that the run lasts. Should
 * another lane rename the task within that time, the merge asks for the sighting that comes next.
 */
#ifndef KT_ENGINE_SIGHTINGS_H
#define KT_ENGINE_SIGHTINGS_H

#include "model/event.h"

#define KT_KERNEL_NAME_SIZE 16
#define KT_RUN_SLOTS 256

/* An event has two. A pid of 0 is none. */
struct kt_sighting {
    int32_t pid;
    const char *name;
    int64_t until;
};

/* The last sighting of each of some pids in one chunk. Zeroed, it has none. */
struct kt_sighting_runs {
    struct kt_sighting_run {
        int32_t pid;
        uint64_t stored_name[2];
        struct kt_sighting *first;
    } slots[KT_RUN_SLOTS];
};

/*
 * `role` is KT_PID or KT_OTHER_PID. The name of the event's own task takes the second place if that is free,
 * unless the event changes it. NULL if the type names no such task.
 */
KT_HOT_INLINE const kt_field *kt_sighted_name(const kt_type *type, enum kt_role role)
{
    const kt_field *name = type->fact.fields[role + (KT_NAME - KT_PID)];
    if (KT_LIKELY(name || role == KT_PID || !type->task_name))
        return name;
    return type->fact.kind == KT_FACT_EXEC || type->fact.kind == KT_FACT_RENAME ? NULL : type->task_name;
}

/* Returns 0 if the event names no such task. */
KT_HOT_INLINE int32_t kt_sighted_pid(const kt_event *event, enum kt_role role)
{
    const kt_field *const *fields = &event->type->fact.fields[role];
    int32_t pid = fields[KT_NAME - KT_PID] && fields[0] ? (int32_t)kt_event_integer(event, fields[0])
                  : kt_sighted_name(event->type, role)  ? event->pid
                                                        : 0;
    return KT_MAX(pid, 0);
}

/* The name as the kernel stores it: where it lies, or else put in `room`. NULL if it does not fit. */
KT_HOT_INLINE const char *kt_stored_name(const kt_event *event, enum kt_role role,
                                         char room[KT_KERNEL_NAME_SIZE])
{
    const kt_field *name = kt_sighted_name(event->type, role);
    if (KT_LIKELY(name->placement == KT_AT_OFFSET && name->size == KT_KERNEL_NAME_SIZE &&
                  name->offset + KT_KERNEL_NAME_SIZE <= event->payload.size))
        return event->payload.data + name->offset;
    struct kt_span text = kt_event_string(event, name);
    if (text.size > KT_KERNEL_NAME_SIZE || event->type->fact.kind == KT_FACT_EXEC)
        return NULL;
    /* These lie in a batch, which has slack. Whole words can be compared with no wait for their stores. */
    if (name->placement == KT_LINKED && text.size) {
        for (size_t at = 0; at < KT_KERNEL_NAME_SIZE; at += 8) {
            size_t size = text.size - KT_MIN(text.size, at);
            uint64_t word =
                kt_load64(text.data + at, false) & (size >= 8 ? UINT64_MAX : ((uint64_t)1 << 8 * size) - 1);
            memcpy(room + at, &(uint64_t){kt_load64(&word, false)}, sizeof(word));
        }
        return room;
    }
    return memcpy(memset(room, 0, KT_KERNEL_NAME_SIZE), text.data, text.size);
}

/* Whether this part of the event tells nothing new. If it repeats a sighting, that one now lasts until `key`.
 */
KT_HOT_INLINE bool kt_sighting_repeats(struct kt_sighting_runs *runs, const kt_event *event,
                                       enum kt_role role, int64_t key)
{
    int32_t pid = kt_sighted_pid(event, role);
    if (!pid)
        return true;
    const struct kt_sighting_run *run = &runs->slots[pid % KT_RUN_SLOTS];
    char room[KT_KERNEL_NAME_SIZE];
    const char *name = kt_stored_name(event, role, room);
    if (run->pid != pid || !name || memcmp(run->stored_name, name, KT_KERNEL_NAME_SIZE) != 0)
        return false;
    run->first->until = key;
    return true;
}

/* Fills in the event's two sightings, and starts runs with them unless `runs` is NULL. */
kt_error *kt_sight(struct kt_sighting_runs *runs, const kt_event *event, int64_t key,
                   struct kt_sighting *sightings);

#endif
