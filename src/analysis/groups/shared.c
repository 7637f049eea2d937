#include "analysis/groups/shared.h"

/* For all threads' own groups together. */
#define OWN_BYTES (24 * KT_MIB)
#define OWN_BYTES_PER_THREAD (KT_MIB / 2)
#define OWN_GROUP_SIZE (2 * (sizeof(struct kt_key) + sizeof(struct kt_group)))
#define WIDTH_LIMIT 8

kt_error *kt_shared_groups_init(struct kt_shared_groups *shared, const kt_trace *trace, size_t width,
                                kt_key_namer *namer, void *data)
{
    size_t size = trace->threads * sizeof(*shared->own);
    *shared = (struct kt_shared_groups){.groups.width = width,
                                        .namer = namer,
                                        .data = data,
                                        .own = aligned_alloc(_Alignof(struct kt_own_groups), size),
                                        .own_size = OWN_BYTES / trace->threads + OWN_BYTES_PER_THREAD,
                                        .lock = PTHREAD_MUTEX_INITIALIZER};
    KT_NEED(shared->own);
    memset(shared->own, 0, size);
    shared->threads = trace->threads;
    for (size_t i = 0; i < KT_COUNT(shared->merge_locks); i++)
        pthread_mutex_init(&shared->merge_locks[i], NULL);
    return NULL;
}

static void empty(struct kt_own_groups *own)
{
    for (const struct kt_map_slot *slot = NULL; (slot = kt_map_next(&own->by_hash, slot));)
        for (struct kt_group *group = slot->pointer; group; group = group->same_hash)
            kt_distribution_free(&group->values);
    kt_map_clear(&own->by_hash);
    kt_arena_reset(&own->arena);
    own->freelist = NULL;
    own->size = 0;
}

void kt_shared_groups_clear(struct kt_shared_groups *shared)
{
    for (unsigned i = 0; i < shared->threads; i++) {
        empty(&shared->own[i]);
        memset(shared->own[i].outcomes, 0, sizeof(shared->own[i].outcomes));
    }
    kt_groups_truncate(&shared->groups, 0);
}

void kt_shared_groups_free(struct kt_shared_groups *shared)
{
    for (unsigned i = 0; i < shared->threads; i++) {
        empty(&shared->own[i]);
        kt_map_free(&shared->own[i].by_hash);
        kt_arena_free(&shared->own[i].arena);
    }
    free(shared->own);
    kt_groups_free(&shared->groups);
    kt_buffer_free(&shared->text);
}

static kt_error *share(struct kt_shared_groups *shared, struct kt_group *own)
{
    struct kt_cell cells[WIDTH_LIMIT] = {0};
    struct kt_group *group = NULL;
    pthread_mutex_lock(&shared->lock);
    shared->text.size = 0;
    kt_error *error = shared->namer((const struct kt_key *)own - 1, cells, &shared->text, shared->data);
    if (!error)
        error = shared->text.failed ? kt_no_memory() : kt_group_of(&shared->groups, cells, &group);
    pthread_mutex_unlock(&shared->lock);
    KT_TRY(error);
    pthread_mutex_t *lock =
        &shared->merge_locks[(kt_hash64((uintptr_t)group) >> 32) % KT_COUNT(shared->merge_locks)];
    pthread_mutex_lock(lock);
    error = kt_group_move(group, own);
    pthread_mutex_unlock(lock);
    return error;
}

static kt_error *flush(struct kt_shared_groups *shared, struct kt_own_groups *own)
{
    for (const struct kt_map_slot *slot = NULL; (slot = kt_map_next(&own->by_hash, slot));)
        for (struct kt_group *group = slot->pointer; group; group = group->same_hash)
            KT_TRY(share(shared, group));
    empty(own);
    return NULL;
}

kt_error *kt_shared_groups_flush(struct kt_shared_groups *shared)
{
    for (unsigned i = 0; i < shared->threads; i++)
        KT_TRY(flush(shared, &shared->own[i]));
    return NULL;
}

static kt_error *flush_chosen(struct kt_shared_groups *shared, struct kt_own_groups *own,
                              const struct kt_map *chosen)
{
    for (struct kt_map_slot *slot = own->by_hash.slots, *end = slot + own->by_hash.capacity; slot < end;) {
        for (struct kt_group **link = (struct kt_group **)&slot->pointer, *group; (group = *link);) {
            if (!kt_map_find(chosen, ((struct kt_key *)group - 1)->words[0])) {
                link = &group->same_hash;
                continue;
            }
            own->size -= KT_MIN(own->size, OWN_GROUP_SIZE + group->values.values.count * 2 * sizeof(int64_t));
            KT_TRY(share(shared, group));
            *link = group->same_hash;
            *group = (struct kt_group){.same_hash = own->freelist};
            own->freelist = group;
        }
        if (slot->used && !slot->pointer)
            kt_map_remove(&own->by_hash, slot);
        else
            slot++;
    }
    return NULL;
}

kt_error *kt_shared_groups_flush_chosen(struct kt_shared_groups *shared, const struct kt_map *chosen)
{
    for (unsigned i = 0; i < shared->threads; i++)
        KT_TRY(flush_chosen(shared, &shared->own[i], chosen));
    return NULL;
}

kt_error *kt_own_group_slowly(struct kt_shared_groups *shared, unsigned worker, struct kt_key key,
                              uint64_t hash, struct kt_group **group)
{
    struct kt_own_groups *own = &shared->own[worker];
    KT_TRY(own->size > shared->own_size ? flush(shared, own) : NULL);
    struct kt_map_slot *slot = kt_map_insert(&own->by_hash, hash);
    KT_NEED(slot);
    for (*group = slot->pointer; *group; *group = (*group)->same_hash)
        if (memcmp((struct kt_key *)*group - 1, &key, sizeof(key)) == 0)
            return NULL;
    struct kt_key *made = own->freelist ? (struct kt_key *)own->freelist - 1
                                        : kt_arena_alloc(&own->arena, 1, sizeof(key) + sizeof(**group));
    KT_NEED(made);
    own->freelist = own->freelist ? own->freelist->same_hash : NULL;
    *made = key;
    *group = (struct kt_group *)(made + 1);
    (*group)->same_hash = slot->pointer;
    slot->pointer = *group;
    own->size += OWN_GROUP_SIZE;
    return NULL;
}

void kt_sum_outcomes(const struct kt_shared_groups *shared, uint64_t counts[KT_OUTCOME_COUNT])
{
    memset(counts, 0, KT_OUTCOME_COUNT * sizeof(*counts));
    for (unsigned i = 0; i < shared->threads; i++)
        for (size_t outcome = 0; outcome < KT_OUTCOME_COUNT; outcome++)
            counts[outcome] += shared->own[i].outcomes[outcome];
}
