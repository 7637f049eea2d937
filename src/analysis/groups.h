/* Counts and distributions, gathered under keys that are rows of cells. */
#ifndef KT_ANALYSIS_GROUPS_H
#define KT_ANALYSIS_GROUPS_H

#include "base/map.h"
#include "output/tables/histogram.h"

#define KT_GROUP_LIMIT 1000000

struct kt_group {
    struct kt_group *same_hash;
    uint32_t number; /* how many were made before it */
    uint64_t count;
    int64_t sums[3]; /* the analysis's own */
    struct kt_distribution values;
    struct kt_cell key[];
};

/* Set `width`, and zero the rest. */
struct kt_groups {
    size_t width; /* of a key */
    KT_VECTOR(struct kt_group *) list;
    struct kt_map by_hash;
    struct kt_arena arena;
};

uint64_t kt_cells_hash(const struct kt_cell *cells, size_t count);
bool kt_cells_equal(const struct kt_cell *a, const struct kt_cell *b, size_t count);

/* Makes the group if it is new, with a copy of the key. It stays where it is. */
kt_error *kt_group_of(struct kt_groups *groups, const struct kt_cell *key, struct kt_group **group);
void kt_groups_free(struct kt_groups *groups);

/* Ties go by key. */
enum kt_group_order { KT_BY_KEY, KT_BY_COUNT, KT_BY_TOTAL };
void kt_groups_sort(struct kt_groups *groups, enum kt_group_order order);

/* Adds the table "histogram", with one for each group. Its columns are the key's and three more. */
kt_error *kt_groups_add_histograms(const struct kt_groups *groups, const struct kt_column *columns,
                                   struct kt_answer *answer);

#endif
