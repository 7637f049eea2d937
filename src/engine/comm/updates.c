#include "engine/comm/updates.h"

#define RUN_SLOTS 256
#define LAYOUT_SLOTS 128
#define OWN_PID UINT32_MAX

struct stored_name {
    uint64_t words[2];
};

/* The last comm update of some pid in this chunk. */
struct run {
    struct stored_name name;
    struct kt_comm_update *first;
    int32_t pid;
};

/* Where a type's events name tasks, if that is plain enough to be read with no more than this. */
struct layout {
    uint32_t type; /* plus one */
    uint32_t least_size;
    uint32_t count;
    struct spot {
        uint32_t pid_at, name_at;
        bool is_linked;
    } spots[2];
};

/* Zeroed, it knows nothing. */
struct recent {
    struct run runs[RUN_SLOTS];
    struct layout layouts[LAYOUT_SLOTS];
};

/*
 * `role` is KT_PID or KT_OTHER_PID. The name of the event's own task takes the second place if that is free,
 * unless the event changes it. NULL if the type names no such task.
 */
static const kt_field *comm_field(const kt_type *type, enum kt_role role)
{
    const kt_field *name = type->fact.fields[role + (KT_NAME - KT_PID)];
    if (KT_LIKELY(name || role == KT_PID || !type->task_name))
        return name;
    return type->fact.kind == KT_FACT_EXEC || type->fact.kind == KT_FACT_RENAME ? NULL : type->task_name;
}

/* Returns 0 if the event names no such task. */
static int32_t named_pid(const kt_event *event, enum kt_role role)
{
    const kt_field *const *fields = &event->type->fact.fields[role];
    int32_t pid = fields[KT_NAME - KT_PID] && fields[0] ? (int32_t)kt_event_integer(event, fields[0])
                  : comm_field(event->type, role)       ? event->pid
                                                        : 0;
    return KT_MAX(pid, 0);
}

/* The kernel names a task after the last part of the path that it runs. A descriptor's path does not tell. */
static struct kt_span program_name(struct kt_span path)
{
    const char *slash = memrchr(path.data, '/', path.size);
    struct kt_span name = kt_span_from(path, slash ? (size_t)(slash + 1 - path.data) : 0);
    name.size = kt_span_starts(path, "/dev/fd/") ? 0 : KT_MIN(name.size, KT_STORED_NAME_SIZE - 1);
    return name;
}

/* `text` has at most KT_STORED_NAME_SIZE bytes, and lies in a batch, which has slack. */
KT_HOT_INLINE struct stored_name pad_name(struct kt_span text)
{
    struct stored_name name;
    for (size_t i = 0; i < KT_COUNT(name.words); i++) {
        size_t size = text.size - KT_MIN(text.size, 8 * i);
        name.words[i] =
            kt_load64(text.data + 8 * i, false) & (size >= 8 ? UINT64_MAX : ((uint64_t)1 << 8 * size) - 1);
    }
    return name;
}

/* With whatever follows its NUL, which seldom changes. */
KT_HOT_INLINE struct stored_name load_name(const char *at)
{
    return (struct stored_name){{kt_load64(at, false), kt_load64(at + 8, false)}};
}

static bool has_room_for_name(const kt_field *field)
{
    return field->placement == KT_AT_OFFSET && field->size >= KT_STORED_NAME_SIZE;
}

/* False if the event's name cannot be compared in this form. */
static bool find_stored_name(const kt_event *event, enum kt_role role, struct stored_name *name)
{
    const kt_field *field = comm_field(event->type, role);
    if (event->type->fact.kind == KT_FACT_EXEC)
        return false;
    if (has_room_for_name(field) && field->offset + (size_t)field->size <= event->payload.size) {
        *name = load_name(event->payload.data + field->offset);
        return name->words[1] >> 56 == 0;
    }
    struct kt_span text = kt_event_string(event, field);
    char room[KT_STORED_NAME_SIZE] = "";
    if (text.size >= KT_STORED_NAME_SIZE)
        return false;
    *name = load_name(memcpy(room, text.data, text.size));
    return true;
}

/* If it does, the run now lasts until `key`. */
KT_HOT_INLINE bool continues_run(struct recent *recent, int32_t pid, struct stored_name name, int64_t key)
{
    const struct run *run = &recent->runs[(uint32_t)pid % RUN_SLOTS];
    if (KT_UNLIKELY(run->pid != pid || run->name.words[0] != name.words[0] ||
                    run->name.words[1] != name.words[1]))
        return false;
    run->first->until = key;
    return true;
}

static bool add_spot(struct layout *layout, const kt_type *type, enum kt_role role)
{
    const kt_field *name = comm_field(type, role);
    const kt_field *pid = type->fact.fields[role + (KT_NAME - KT_PID)] ? type->fact.fields[role] : NULL;
    if (!name)
        return true;
    if (!has_room_for_name(name) && name->placement != KT_LINKED)
        return false;
    if (pid &&
        (!kt_field_is_direct(pid) || pid->size != sizeof(int32_t) || pid->big_endian != KT_HOST_BIG_ENDIAN))
        return false;
    bool is_linked = name->placement == KT_LINKED;
    layout->spots[layout->count++] = (struct spot){pid ? pid->offset : OWN_PID, name->offset, is_linked};
    layout->least_size = KT_MAX(layout->least_size, is_linked ? 0 : name->offset + name->size);
    return true;
}

static void lay_out(struct layout *layout, const kt_type *type)
{
    *layout = (struct layout){.type = type->index + 1};
    if (type->fact.kind == KT_FACT_EXEC || !add_spot(layout, type, KT_PID) ||
        !add_spot(layout, type, KT_OTHER_PID) || !layout->count)
        layout->least_size = UINT32_MAX;
}

KT_HOT_INLINE bool spot_repeats(struct recent *recent, const struct spot *spot, const char *payload,
                                int32_t own_pid, int64_t key)
{
    int32_t pid =
        spot->pid_at == OWN_PID ? own_pid : (int32_t)kt_load32(payload + spot->pid_at, KT_HOST_BIG_ENDIAN);
    const char *name = payload + spot->name_at;
    if (pid <= 0)
        return true;
    if (!spot->is_linked)
        return continues_run(recent, pid, load_name(name), key);
    struct kt_reach link;
    memcpy(&link, name, sizeof(link));
    return link.count < KT_STORED_NAME_SIZE &&
           continues_run(recent, pid, pad_name((struct kt_span){name + link.distance, link.count}), key);
}

/* Whether the whole event tells nothing new. It is quick, and false where it cannot tell. */
KT_HOT_INLINE bool plainly_repeats(struct recent *recent, const struct kt_chunk_job *job, uint32_t ordinal,
                                   int64_t key)
{
    const struct kt_batch *batch = &job->batch;
    uint32_t type = batch->type[ordinal];
    struct layout *layout = &recent->layouts[type % LAYOUT_SLOTS];
    if (KT_UNLIKELY(layout->type != type + 1))
        lay_out(layout, &job->plan->source->types[type]);
    const char *payload = batch->bytes.data + batch->offset[ordinal];
    int32_t pid = batch->pid[ordinal];
    return batch->size[ordinal] >= layout->least_size &&
           spot_repeats(recent, &layout->spots[0], payload, pid, key) &&
           (layout->count == 1 || spot_repeats(recent, &layout->spots[1], payload, pid, key));
}

/* Interning takes a lock that the other threads want too, so each thread remembers the copies. */
static const char *intern(const kt_event *event, struct kt_span name)
{
    struct kt_task_names *names = &event->type->source->task_names;
    if (!event->scratch)
        return kt_task_name_intern(names, name);
    uint64_t hash = kt_hash_span(0, name);
    struct kt_memo *memo = kt_memo_for(event->scratch, names, hash);
    const char *copy = NULL;
    if (kt_memo_holds(memo, names, hash))
        memcpy((void *)&copy, memo->text, sizeof(copy));
    if (copy && kt_span_is(name, copy))
        return copy;
    if ((copy = kt_task_name_intern(names, name)))
        kt_memo_keep(memo, names, hash, (struct kt_span){(const char *)&copy, sizeof(copy)});
    return copy;
}

/* Its pid is 0 if this part of the event names no task. */
static kt_error *read_update(const kt_event *event, enum kt_role role, int64_t key,
                             struct kt_comm_update *update)
{
    int32_t pid = named_pid(event, role);
    struct kt_span name = pid ? kt_event_string(event, comm_field(event->type, role)) : kt_span_of("");
    name = event->type->fact.kind == KT_FACT_EXEC ? program_name(name) : name;
    *update = (struct kt_comm_update){key, key, NULL, name.size ? pid : 0, kt_ref_ordinal(event->ref)};
    KT_NEED(!update->pid || (update->name = intern(event, name)));
    return NULL;
}

static kt_error *examine(struct recent *recent, struct kt_chunk_job *job, const kt_event *event,
                         enum kt_role role, int64_t key)
{
    int32_t pid = named_pid(event, role);
    struct stored_name name = {0};
    bool is_stored = pid && find_stored_name(event, role, &name);
    if (!pid || (is_stored && continues_run(recent, pid, name, key)))
        return NULL;
    struct kt_comm_update *update = &job->comm_updates.items[job->comm_updates.count];
    KT_TRY(read_update(event, role, key, update));
    if (update->pid) {
        job->comm_updates.count++;
        recent->runs[pid % RUN_SLOTS] = (struct run){name, update, is_stored ? pid : 0};
    }
    return NULL;
}

kt_error *kt_find_comm_updates(struct kt_chunk_job *job, const uint32_t *ordinals, size_t count,
                               const int64_t *keys, struct kt_scratch *scratch)
{
    job->comm_updates.count = 0;
    if (!count)
        return NULL;
    /* Runs point at them, so they must not move. */
    KT_NEED(KT_RESERVE(&job->comm_updates, 2 * count));
    struct recent recent = {0};
    for (size_t i = 0; i < count; i++) {
        kt_event event;
        if (i + KT_ENTRIES_AHEAD < count)
            kt_chunk_job_prefetch_payload(job, ordinals[i + KT_ENTRIES_AHEAD]);
        if (KT_LIKELY(plainly_repeats(&recent, job, ordinals[i], keys[ordinals[i]])))
            continue;
        kt_chunk_job_event(job, ordinals[i], scratch, &event);
        KT_ASSUME(event.type);
        KT_TRY(examine(&recent, job, &event, KT_PID, keys[ordinals[i]]));
        KT_TRY(examine(&recent, job, &event, KT_OTHER_PID, keys[ordinals[i]]));
    }
    return NULL;
}

static bool is_against(const struct kt_comm_update *update, const struct kt_comm_update *rename)
{
    return update->pid == rename->pid && update->name != rename->name;
}

/* The run began before the rename, so its next event after that has to be found among all the chunk's. */
static kt_error *search_run(struct kt_chunk_job *job, const struct kt_comm_update *run,
                            const struct kt_comm_update *rename, struct kt_position renamed_at,
                            struct kt_worker *worker, struct kt_comm_update *found)
{
    KT_TRY(kt_chunk_job_need_batch(job, worker));
    const struct kt_batch *batch = &job->batch;
    int64_t key = run->key;
    for (uint32_t i = run->ordinal; i < batch->count; i++) {
        key = KT_MAX(key, batch->time[i]);
        if (!(job->plan->actions[(uint16_t)(batch->type[i] + 1)] & KT_NAMES) ||
            !kt_position_before(renamed_at, (struct kt_position){key, job->first_ref + i}))
            continue;
        kt_event event;
        kt_chunk_job_event(job, i, &worker->scratch, &event);
        for (enum kt_role role = KT_PID; event.type && role <= KT_OTHER_PID; role += KT_OTHER_PID - KT_PID) {
            KT_TRY(read_update(&event, role, key, found));
            if (is_against(found, rename))
                return NULL;
        }
    }
    found->pid = 0;
    return NULL;
}

kt_error *kt_find_update_against(struct kt_chunk_job *job, const struct kt_comm_update *rename,
                                 struct kt_position renamed_at, struct kt_worker *worker,
                                 struct kt_comm_update *found)
{
    found->pid = 0;
    for (size_t i = 0; i < job->comm_updates.count; i++) {
        const struct kt_comm_update *update = &job->comm_updates.items[i];
        if (!is_against(update, rename) || update->until < renamed_at.key)
            continue;
        if (!kt_position_before(renamed_at,
                                (struct kt_position){update->key, job->first_ref + update->ordinal}))
            return search_run(job, update, rename, renamed_at, worker, found);
        *found = *update;
        break;
    }
    return NULL;
}
