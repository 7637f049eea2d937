#include "symbols/mappings.h"

/* Bound the work for one address, whatever the input claims. */
#define ANCESTOR_LIMIT 64
#define OVERLAP_LIMIT 256

struct kt_mapped {
    struct kt_mapping mapping;
    int64_t time;
    uint64_t reach; /* the highest last address of this one and those before it in its address space */
    int32_t process;
    uint32_t space, order;
};

/* A process from one fork or exec to the next. Each also has one from the beginning of time. */
struct kt_address_space {
    int64_t since;
    int32_t process, parent; /* -1 unless it began by a fork */
    uint32_t first, count;   /* among the mapped, by address and then by time */
    uint32_t siblings;       /* in the process's first: how many it has */
};

static kt_error *add_space(struct kt_mappings *mappings, int32_t process, int32_t parent, int64_t time)
{
    KT_NEED(KT_PUSH(&mappings->spaces,
                    (struct kt_address_space){.since = time, .process = process, .parent = parent}));
    return NULL;
}

kt_error *kt_mappings_add(struct kt_mappings *mappings, int32_t process, int64_t time,
                          struct kt_mapping mapping)
{
    if (!mapping.size || mapping.start + (mapping.size - 1) < mapping.start)
        return NULL;
    if (!kt_map_find(&mappings->first_spaces, (uint32_t)process)) {
        KT_TRY(add_space(mappings, process, -1, INT64_MIN));
        KT_NEED(kt_map_insert(&mappings->first_spaces, (uint32_t)process));
    }
    KT_NEED(KT_PUSH(&mappings->mapped, (struct kt_mapped){.mapping = mapping,
                                                          .time = time,
                                                          .process = process,
                                                          .order = (uint32_t)mappings->mapped.count}));
    return NULL;
}

kt_error *kt_mappings_fork(struct kt_mappings *mappings, int32_t parent, int32_t child, int64_t time)
{
    return parent == child ? NULL : add_space(mappings, child, parent, time);
}

kt_error *kt_mappings_exec(struct kt_mappings *mappings, int32_t process, int64_t time)
{
    return add_space(mappings, process, -1, time);
}

static int compare_spaces(const void *a, const void *b)
{
    const struct kt_address_space *x = a, *y = b;
    if (x->process != y->process)
        return KT_COMPARE(x->process, y->process);
    return x->since != y->since ? KT_COMPARE(x->since, y->since) : KT_COMPARE(y->parent, x->parent);
}

static int compare_mapped(const void *a, const void *b)
{
    const struct kt_mapped *x = a, *y = b;
    if (x->space != y->space)
        return KT_COMPARE(x->space, y->space);
    if (x->mapping.start != y->mapping.start)
        return KT_COMPARE(x->mapping.start, y->mapping.start);
    return x->time != y->time ? KT_COMPARE(x->time, y->time) : KT_COMPARE(x->order, y->order);
}

static const struct kt_address_space *find_space(const struct kt_mappings *mappings, int32_t process,
                                                 int64_t time)
{
    const struct kt_map_slot *slot = kt_map_find(&mappings->first_spaces, (uint32_t)process);
    if (!slot || !slot->number)
        return NULL;
    const struct kt_address_space *spaces = &mappings->spaces.items[slot->number - 1];
    size_t after = 0;
    for (size_t end = spaces->siblings; after < end;) {
        size_t middle = after + (end - after) / 2;
        if (spaces[middle].since <= time)
            after = middle + 1;
        else
            end = middle;
    }
    return after ? &spaces[after - 1] : NULL;
}

kt_error *kt_mappings_index(struct kt_mappings *mappings)
{
    struct kt_address_space *spaces = mappings->spaces.items;
    struct kt_mapped *mapped = mappings->mapped.items;
    KT_SORT(&mappings->spaces, compare_spaces);
    for (size_t i = 0, first = 0; i < mappings->spaces.count; i++) {
        first = spaces[i].process == spaces[first].process ? first : i;
        struct kt_map_slot *slot = kt_map_insert(&mappings->first_spaces, (uint32_t)spaces[i].process);
        KT_NEED(slot);
        slot->number = first + 1;
        spaces[first].siblings = (uint32_t)(i - first + 1);
        spaces[i].count = 0;
    }
    for (size_t i = 0; i < mappings->mapped.count; i++) {
        const struct kt_address_space *space = find_space(mappings, mapped[i].process, mapped[i].time);
        mapped[i].space = space ? (uint32_t)(space - spaces) : UINT32_MAX;
    }
    KT_SORT(&mappings->mapped, compare_mapped);
    for (size_t i = 0; i < mappings->mapped.count && mapped[i].space != UINT32_MAX; i++) {
        struct kt_address_space *space = &spaces[mapped[i].space];
        uint64_t last = mapped[i].mapping.start + (mapped[i].mapping.size - 1);
        mapped[i].reach = space->count ? KT_MAX(last, mapped[i - 1].reach) : last;
        space->first = (uint32_t)i - space->count++;
    }
    return NULL;
}

void kt_mappings_free(struct kt_mappings *mappings)
{
    free(mappings->mapped.items);
    free(mappings->spaces.items);
    kt_map_free(&mappings->first_spaces);
}

/* How many of them start below `start`, or at it and by `time`. */
static size_t count_before(const struct kt_mapped *mapped, size_t end, uint64_t start, int64_t time)
{
    size_t after = 0;
    while (after < end) {
        size_t middle = after + (end - after) / 2;
        const struct kt_mapped *one = &mapped[middle];
        if (one->mapping.start < start || (one->mapping.start == start && one->time <= time))
            after = middle + 1;
        else
            end = middle;
    }
    return after;
}

static bool is_newer(const struct kt_mapped *a, const struct kt_mapped *b)
{
    return !b || a->time > b->time || (a->time == b->time && a->order > b->order);
}

/* The newest of those that cover the address and were made by `time`. */
static const struct kt_mapped *find_in(const struct kt_mapped *mapped, size_t count, int64_t time,
                                       uint64_t address)
{
    const struct kt_mapped *best = NULL;
    size_t end = count_before(mapped, count, address, time);
    for (unsigned tries = 0; end && mapped[end - 1].reach >= address; tries++) {
        const struct kt_mapped *one = &mapped[end - 1];
        if (tries == OVERLAP_LIMIT)
            return NULL;
        if (one->time > time) {
            end = count_before(mapped, end - 1, one->mapping.start, time);
            continue;
        }
        if (address - one->mapping.start < one->mapping.size && is_newer(one, best))
            best = one;
        end--;
        /* A library may be loaded at one address again and again, and the older ones no longer matter. */
        if (best && end && !is_newer(one, best) && mapped[end - 1].mapping.start == one->mapping.start)
            end = one->mapping.start ? count_before(mapped, end, one->mapping.start - 1, INT64_MAX) : 0;
    }
    return best;
}

const struct kt_mapping *kt_mappings_find(const struct kt_mappings *mappings, int32_t process, int64_t time,
                                          uint64_t address)
{
    for (unsigned depth = 0; process >= 0 && depth < ANCESTOR_LIMIT; depth++) {
        const struct kt_address_space *space = find_space(mappings, process, time);
        if (!space)
            break;
        const struct kt_mapped *found =
            space->count ? find_in(mappings->mapped.items + space->first, space->count, time, address) : NULL;
        if (found)
            return &found->mapping;
        process = space->parent;
        time = space->since;
    }
    return NULL;
}
