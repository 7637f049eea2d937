#include "engine/sightings.h"

/* The kernel names a task after the last part of the path that it runs. A descriptor's path does not tell. */
static struct kt_span program_name(struct kt_span path)
{
    const char *slash = memrchr(path.data, '/', path.size);
    struct kt_span name = kt_span_from(path, slash ? (size_t)(slash + 1 - path.data) : 0);
    name.size = kt_span_starts(path, "/dev/fd/") ? 0 : KT_MIN(name.size, KT_KERNEL_NAME_SIZE - 1);
    return name;
}

static kt_error *sight_one(struct kt_sighting_runs *runs, const kt_event *event, enum kt_role role,
                           int64_t key, struct kt_sighting *sighting)
{
    const struct kt_fact *fact = &event->type->fact;
    int32_t pid = kt_sighted_pid(event, role);
    struct kt_span name = pid ? kt_event_string(event, kt_sighted_name(event->type, role)) : kt_span_of("");
    name = fact->kind == KT_FACT_EXEC ? program_name(name) : name;
    *sighting = (struct kt_sighting){.pid = name.size ? pid : 0, .until = key};
    if (!sighting->pid)
        return NULL;
    KT_NEED(sighting->name = kt_task_name_intern(&event->type->source->task_names, name));
    if (!runs)
        return NULL;
    char room[KT_KERNEL_NAME_SIZE];
    const char *stored = fact->kind == KT_FACT_EXEC ? NULL : kt_stored_name(event, role, room);
    struct kt_sighting_run *run = &runs->slots[pid % KT_RUN_SLOTS];
    *run = (struct kt_sighting_run){.pid = stored ? pid : 0, .first = sighting};
    if (stored)
        memcpy(run->stored_name, stored, sizeof(run->stored_name));
    return NULL;
}

kt_error *kt_sight(struct kt_sighting_runs *runs, const kt_event *event, int64_t key,
                   struct kt_sighting *sightings)
{
    KT_TRY(sight_one(runs, event, KT_PID, key, &sightings[0]));
    return sight_one(runs, event, KT_OTHER_PID, key, &sightings[1]);
}
