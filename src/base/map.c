#include "base/map.h"

static bool enlarge(struct kt_map *map)
{
    struct kt_map larger = {.count = map->count, .capacity = map->capacity ? map->capacity * 2 : 64};
    larger.slots = calloc(larger.capacity, sizeof(*larger.slots));
    if (!larger.slots)
        return false;
    for (struct kt_map_slot *slot = NULL; (slot = kt_map_next(map, slot));)
        *kt_map_probe(&larger, slot->key) = *slot;
    free(map->slots);
    *map = larger;
    return true;
}

struct kt_map_slot *kt_map_insert_new(struct kt_map *map, uint64_t key)
{
    if (map->count * 2 >= map->capacity && !enlarge(map))
        return NULL;
    struct kt_map_slot *slot = kt_map_probe(map, key);
    *slot = (struct kt_map_slot){.key = key, .used = true};
    map->count++;
    return slot;
}

/* The slots after it may have been pushed past it, so each is placed again. */
void kt_map_remove(struct kt_map *map, struct kt_map_slot *slot)
{
    size_t at = (size_t)(slot - map->slots);
    *slot = (struct kt_map_slot){0};
    map->count--;
    while (map->slots[at = (at + 1) & (map->capacity - 1)].used) {
        struct kt_map_slot moved = map->slots[at];
        map->slots[at] = (struct kt_map_slot){0};
        *kt_map_probe(map, moved.key) = moved;
    }
}

struct kt_map_slot *kt_map_next(const struct kt_map *map, const struct kt_map_slot *slot)
{
    for (size_t at = slot ? (size_t)(slot - map->slots) + 1 : 0; at < map->capacity; at++)
        if (map->slots[at].used)
            return &map->slots[at];
    return NULL;
}

void kt_map_clear(struct kt_map *map)
{
    if (map->count)
        memset(map->slots, 0, map->capacity * sizeof(*map->slots));
    map->count = 0;
}

void kt_map_free(struct kt_map *map)
{
    free(map->slots);
    *map = (struct kt_map){0};
}
