/* A hash map from 64-bit keys to numbers or pointers. A zeroed struct is an empty map. */
#ifndef KT_BASE_MAP_H
#define KT_BASE_MAP_H

#include "base/util.h"

struct kt_map_slot {
    uint64_t key;
    union {
        uint64_t number;
        void *pointer;
    };
    bool used;
};

struct kt_map {
    struct kt_map_slot *slots;
    size_t count, capacity;
};

/* The slot of `key`, or the free one where it would go. The map must have slots. */
KT_HOT_INLINE struct kt_map_slot *kt_map_probe(const struct kt_map *map, uint64_t key)
{
    size_t mask = map->capacity - 1, at = (size_t)(kt_hash64(key) >> 32) & mask;
    while (map->slots[at].key != key && map->slots[at].used)
        at = (at + 1) & mask;
    return &map->slots[at];
}

KT_HOT_INLINE struct kt_map_slot *kt_map_find(const struct kt_map *map, uint64_t key)
{
    struct kt_map_slot *slot = map->count ? kt_map_probe(map, key) : NULL;
    return slot && slot->used ? slot : NULL;
}

KT_HOT_INLINE void *kt_map_pointer(const struct kt_map *map, uint64_t key)
{
    struct kt_map_slot *slot = kt_map_find(map, key);
    return slot ? slot->pointer : NULL;
}

struct kt_map_slot *kt_map_insert_new(struct kt_map *map, uint64_t key);

/* The slot of `key`, zeroed if it is new and valid until the next insertion. NULL if memory ran out. */
KT_HOT_INLINE struct kt_map_slot *kt_map_insert(struct kt_map *map, uint64_t key)
{
    struct kt_map_slot *slot = kt_map_find(map, key);
    return KT_LIKELY(slot) ? slot : kt_map_insert_new(map, key);
}

/* False if memory ran out. */
KT_HOT_INLINE bool kt_map_add(struct kt_map *map, uint64_t key, uint64_t amount)
{
    struct kt_map_slot *slot = kt_map_insert(map, key);
    if (slot)
        slot->number += amount;
    return slot;
}

/* Other slots may move. */
void kt_map_remove(struct kt_map *map, struct kt_map_slot *slot);
/* The used slot after `slot`, or the first for NULL, in no particular order. */
struct kt_map_slot *kt_map_next(const struct kt_map *map, const struct kt_map_slot *slot);
void kt_map_clear(struct kt_map *map);
void kt_map_free(struct kt_map *map);

#endif
