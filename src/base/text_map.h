/*
 * A map from texts to numbers or pointers. It keeps a copy of each key and compares it, so two keys with one
 * hash stay two. A key is a text and a `scope`, any number that tells equal texts apart. A zeroed struct is
 * an empty map.
 */
#ifndef KT_BASE_TEXT_MAP_H
#define KT_BASE_TEXT_MAP_H

#include "base/arena.h"
#include "base/map.h"

/* It stays where it is until the map is freed. */
struct kt_text_entry {
    union {
        uint64_t number;
        void *pointer;
    };
    uint64_t scope;
    struct kt_text_entry *next; /* with the same hash */
    size_t size;
    char text[]; /* with a NUL after it */
};

struct kt_text_map {
    struct kt_map by_hash;
    struct kt_arena arena;
    size_t count;
};

static inline uint64_t kt_text_map_hash(uint64_t scope, struct kt_span text)
{
    return kt_hash_span(kt_hash64(scope), text);
}

static inline struct kt_text_entry *kt_text_map_find(const struct kt_text_map *map, uint64_t scope,
                                                     struct kt_span text)
{
    struct kt_text_entry *entry = kt_map_pointer(&map->by_hash, kt_text_map_hash(scope, text));
    while (entry &&
           (entry->scope != scope || !kt_span_equal((struct kt_span){entry->text, entry->size}, text)))
        entry = entry->next;
    return entry;
}

/* The key's entry, whose value is zero if it is new. NULL if memory ran out. */
static inline struct kt_text_entry *kt_text_map_insert(struct kt_text_map *map, uint64_t scope,
                                                       struct kt_span text)
{
    struct kt_text_entry *entry = kt_text_map_find(map, scope, text);
    if (entry)
        return entry;
    struct kt_map_slot *slot = kt_map_insert(&map->by_hash, kt_text_map_hash(scope, text));
    if (!slot || !(entry = kt_arena_alloc(&map->arena, 1, sizeof(*entry) + text.size + 1)))
        return NULL;
    *entry = (struct kt_text_entry){.scope = scope, .next = slot->pointer, .size = text.size};
    if (text.size)
        memcpy(entry->text, text.data, text.size);
    map->count++;
    return slot->pointer = entry;
}

static inline void kt_text_map_free(struct kt_text_map *map)
{
    kt_map_free(&map->by_hash);
    kt_arena_free(&map->arena);
    map->count = 0;
}

#endif
