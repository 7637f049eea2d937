/*
 * Groups that many threads add to. Each thread gathers in groups of its own, under keys of a few words that
 * are quick to compare, such as the addresses of names. When those pass its share of the memory, and at the
 * end, it merges them into the shared ones, whose keys are cells.
 */
#ifndef KT_ANALYSIS_GROUPS_SHARED_H
#define KT_ANALYSIS_GROUPS_SHARED_H

#include "analysis/groups/groups.h"
#include "timeline/timeline.h"

struct kt_key {
    uint64_t words[4];
};

/* Fills the cells of the shared key. Their texts may lie in `text`. Only one thread calls it at a time. */
typedef kt_error *kt_key_namer(const struct kt_key *key, struct kt_cell *cells, struct kt_buffer *text,
                               void *data);

/* Apart from the next thread's in the cache. Each of its groups follows its key in memory. */
struct kt_own_groups {
    _Alignas(128) struct kt_map by_hash;
    struct kt_arena arena;
    struct kt_group *freelist;
    size_t size;
    uint64_t outcomes[KT_OUTCOME_COUNT];
};

struct kt_shared_groups {
    struct kt_groups groups; /* complete after a flush */
    kt_key_namer *namer;
    void *data;
    struct kt_own_groups *own;
    unsigned threads;
    size_t own_size;
    struct kt_buffer text;
    pthread_mutex_t lock, merge_locks[16];
};

/* Free them after an error too; a zeroed struct may be freed. */
kt_error *kt_shared_groups_init(struct kt_shared_groups *shared, const kt_trace *trace, size_t width,
                                kt_key_namer *namer, void *data);
void kt_shared_groups_free(struct kt_shared_groups *shared);
/* No other thread may be adding during these three. */
kt_error *kt_shared_groups_flush(struct kt_shared_groups *shared);
/* Only the groups whose key's first word is in the map. */
kt_error *kt_shared_groups_flush_chosen(struct kt_shared_groups *shared, const struct kt_map *chosen);
void kt_shared_groups_clear(struct kt_shared_groups *shared);

kt_error *kt_own_group_slowly(struct kt_shared_groups *shared, unsigned worker, struct kt_key key,
                              uint64_t hash, struct kt_group **group);

/* The thread's own group, which lasts until its next call. */
KT_HOT_INLINE kt_error *kt_own_group(struct kt_shared_groups *shared, unsigned worker, struct kt_key key,
                                     struct kt_group **group)
{
    struct kt_own_groups *own = &shared->own[worker];
    uint64_t hash = key.words[0] + key.words[1] * 0x9ddfea08eb382d69 + key.words[2] * 0xc2b2ae3d27d4eb4f +
                    key.words[3] * 0x165667b19e3779f9;
    if (KT_UNLIKELY(!(*group = kt_map_pointer(&own->by_hash, hash)) ||
                    memcmp((struct kt_key *)*group - 1, &key, sizeof(key)) != 0 ||
                    own->size > shared->own_size))
        return kt_own_group_slowly(shared, worker, key, hash, group);
    own->size += (*group)->values.pages ? 0 : 2 * sizeof(int64_t);
    return NULL;
}

static inline uint64_t kt_word_of(const void *pointer)
{
    return (uintptr_t)pointer;
}

static inline const void *kt_pointer_in(uint64_t word)
{
    return (const void *)(uintptr_t)word; /* NOLINT(performance-no-int-to-ptr) */
}

KT_HOT_INLINE void kt_count_outcome(struct kt_shared_groups *shared, unsigned worker,
                                    const struct kt_time_span *span)
{
    shared->own[worker].outcomes[span->outcome]++;
}

/* Adds up what each thread has counted. */
void kt_sum_outcomes(const struct kt_shared_groups *shared, uint64_t counts[KT_OUTCOME_COUNT]);

#endif
