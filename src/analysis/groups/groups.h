/* Counts and distributions, gathered under keys that are rows of cells. */
#ifndef KT_ANALYSIS_GROUPS_GROUPS_H
#define KT_ANALYSIS_GROUPS_GROUPS_H

#include "base/map.h"
#include "output/tables/histogram.h"

#define KT_GROUP_LIMIT 1000000

/* The order in which values are added and groups are merged never shows in one. */
struct kt_group {
    struct kt_group *same_hash;
    uint64_t count;
    int64_t sums[5];   /* the analysis's own */
    int64_t at_max[3]; /* the same, of the greatest value */
    const char *name;  /* the latest that was given */
    int64_t named_at;
    struct kt_distribution values;
    struct kt_cell key[];
};

/* Set `width`, and zero the rest. */
struct kt_groups {
    size_t width; /* of a key */
    size_t limit; /* on their number, if it is not KT_GROUP_LIMIT */
    KT_VECTOR(struct kt_group *) list;
    struct kt_map by_hash;
};

uint64_t kt_cells_hash(const struct kt_cell *cells, size_t count);

/* Makes the group if it is new, with a copy of the key. It stays where it is. */
kt_error *kt_group_of(struct kt_groups *groups, const struct kt_cell *key, struct kt_group **group);
kt_error *kt_group_merge(struct kt_group *into, const struct kt_group *from);
/* The same, and leaves `from` with no values. */
kt_error *kt_group_move(struct kt_group *into, struct kt_group *from);
/* Frees the groups from this place in the list on. */
void kt_groups_truncate(struct kt_groups *groups, size_t count);
void kt_groups_free(struct kt_groups *groups);

KT_HOT_INLINE void kt_group_sum(struct kt_group *group, size_t sum, int64_t amount)
{
    group->sums[sum] = kt_wrapping_add(group->sums[sum], amount);
}

KT_HOT_INLINE void kt_group_name(struct kt_group *group, const char *name, int64_t time)
{
    if (time >= group->named_at || !group->name) {
        group->name = name;
        group->named_at = time;
    }
}

/* Ties go by key. */
enum kt_group_order { KT_BY_KEY, KT_BY_COUNT, KT_BY_TOTAL };
void kt_groups_sort(struct kt_groups *groups, enum kt_group_order order);

/* Adds the table "histogram", with one for each group. Its columns are the key's and three more. */
kt_error *kt_groups_add_histograms(const struct kt_groups *groups, const struct kt_column *columns,
                                   struct kt_answer *answer);

#endif
