#include "base/intern.h"

void kt_interner_init(struct kt_interner *interner)
{
    *interner = (struct kt_interner){0};
    pthread_mutex_init(&interner->lock, NULL);
}

void kt_interner_free(struct kt_interner *interner)
{
    kt_map_free(&interner->copies);
    kt_arena_free(&interner->arena);
    pthread_mutex_destroy(&interner->lock);
}

static uint64_t hash_of(struct kt_span bytes)
{
    uint64_t hash = bytes.size;
    for (; bytes.size >= sizeof(hash); bytes = kt_span_from(bytes, sizeof(hash)))
        hash = kt_hash_more(hash, kt_load64(bytes.data, false));
    return kt_hash_span(hash, bytes);
}

static const void *find_or_add(struct kt_interner *interner, uint64_t key, struct kt_span bytes)
{
    struct kt_map_slot *slot;
    while ((slot = kt_map_insert(&interner->copies, key++)) && slot->pointer)
        if (kt_span_equal(kt_interned(slot->pointer), bytes))
            return slot->pointer;
    uint64_t *size = slot ? KT_NEW(&interner->arena, uint64_t, 2 + bytes.size / sizeof(*size)) : NULL;
    if (!size)
        return NULL;
    *size = bytes.size;
    return slot->pointer = bytes.size ? memcpy(size + 1, bytes.data, bytes.size) : size + 1;
}

const void *kt_intern(struct kt_interner *interner, struct kt_intern_cache *cache, struct kt_span bytes)
{
    uint64_t hash = hash_of(bytes);
    const void *copy = NULL,
               **recent = cache ? &cache->by_hash[(hash >> 32) % KT_COUNT(cache->by_hash)] : &copy;
    if (*recent && kt_span_equal(kt_interned(*recent), bytes))
        return *recent;
    pthread_mutex_lock(&interner->lock);
    *recent = find_or_add(interner, hash, bytes);
    pthread_mutex_unlock(&interner->lock);
    return *recent;
}
