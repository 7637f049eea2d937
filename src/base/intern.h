/*
 * Keeps one lasting copy of each run of bytes, so that equal ones have equal addresses. Any thread may use
 * it; each brings a cache of its own, which spares it the lock for what it has seen lately.
 */
#ifndef KT_BASE_INTERN_H
#define KT_BASE_INTERN_H

#include "base/arena.h"
#include "base/map.h"

#include <pthread.h>

struct kt_interner {
    pthread_mutex_t lock;
    struct kt_map copies; /* by hash; those that share one take the keys after it */
    struct kt_arena arena;
};

/* Of one interner. A zeroed struct is empty. */
struct kt_intern_cache {
    const void *by_hash[1024];
};

void kt_interner_init(struct kt_interner *interner);
void kt_interner_free(struct kt_interner *interner);

/* The copy is aligned for a pointer, and has a NUL after it. `cache` may be NULL. NULL if memory ran out. */
const void *kt_intern(struct kt_interner *interner, struct kt_intern_cache *cache, struct kt_span bytes);

static inline struct kt_span kt_interned(const void *copy)
{
    return (struct kt_span){copy, (size_t)((const uint64_t *)copy)[-1]};
}

#endif
