#include "formats/vmcore/dump/ranges.h"

#define RANGE_LIMIT (2 * KT_MIB)
/* Of the ranges that one search looks at. Real ones overlap two or three deep. */
#define OVERLAP_LIMIT 64

kt_error *kt_ranges_add(struct kt_ranges *ranges, uint64_t start, uint64_t size, uint64_t position)
{
    if (!size || size > UINT64_MAX - KT_MAX(start, position))
        return NULL;
    if (ranges->list.count == RANGE_LIMIT)
        return kt_fail(KT_BAD_INPUT,
                       "it is in more than %zu pieces; if it is flattened, 'makedumpfile -R' joins them",
                       RANGE_LIMIT);
    KT_NEED(KT_PUSH(&ranges->list, (struct kt_range_in_file){start, start + size, position, 0}));
    return NULL;
}

static int compare_ranges(const void *a, const void *b)
{
    const struct kt_range_in_file *x = a, *y = b;
    return x->start != y->start ? KT_COMPARE(x->start, y->start) : KT_COMPARE(x->position, y->position);
}

void kt_ranges_sort(struct kt_ranges *ranges)
{
    uint64_t reach = 0;
    KT_SORT(&ranges->list, compare_ranges);
    for (size_t i = 0; i < ranges->list.count; i++)
        ranges->list.items[i].reach = reach = KT_MAX(reach, ranges->list.items[i].end);
}

bool kt_ranges_find(const struct kt_ranges *ranges, uint64_t address, uint64_t *position, uint64_t *size)
{
    const struct kt_range_in_file *items = ranges->list.items, *found = NULL;
    size_t after = 0;
    for (size_t end = ranges->list.count; after < end;) {
        size_t middle = after + (end - after) / 2;
        if (items[middle].start <= address)
            after = middle + 1;
        else
            end = middle;
    }
    if (after < ranges->list.count)
        *size = KT_MIN(*size, items[after].start - address);
    for (size_t i = after; i && items[i - 1].reach > address && after - i < OVERLAP_LIMIT; i--)
        if (items[i - 1].end > address && (!found || items[i - 1].position > found->position))
            found = &items[i - 1];
    if (!found)
        return false;
    *size = KT_MIN(*size, found->end - address);
    *position = found->position + (address - found->start);
    return true;
}
