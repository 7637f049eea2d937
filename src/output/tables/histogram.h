/*
 * The distribution of any number of values, in bounded memory. The count, total, mean, extremes and histogram
 * are exact. So are the percentiles of up to KT_EXACT_VALUES values; those of more are within 0.4%.
 */
#ifndef KT_OUTPUT_TABLES_HISTOGRAM_H
#define KT_OUTPUT_TABLES_HISTOGRAM_H

#include "output/tables/table.h"

#define KT_EXACT_VALUES 2048
/* Each power of two has 2^KT_BUCKET_BITS buckets, on a page that exists once it is needed. */
#define KT_BUCKET_BITS 7
#define KT_BUCKET_PAGES (64 - KT_BUCKET_BITS + 1)

/* A zeroed struct is empty. */
struct kt_distribution {
    uint64_t count;
    int64_t total, wraps; /* the sum is total + wraps * 2^64 */
    int64_t min, max;
    int64_t max_at; /* as given with the earliest of the largest values */
    KT_VECTOR(int64_t) values;
    size_t split;     /* no value before this place is greater than any from it on */
    uint64_t **pages; /* in place of the values: those for values from zero up, then those for the others */
    /* A bucket is seldom in the cache. So it is only fetched at first, and counted when the next value comes.
     */
    uint64_t *owed;
};

bool kt_distribution_keep(struct kt_distribution *distribution, int64_t value);

KT_HOT_INLINE unsigned kt_bucket_page(uint64_t size)
{
    return 64 - KT_BUCKET_BITS - (unsigned)__builtin_clzll(size | (((uint64_t)1 << KT_BUCKET_BITS) - 1));
}

KT_HOT_INLINE unsigned kt_bucket_on_page(uint64_t size, unsigned page)
{
    return (unsigned)(size >> (page - !!page)) & ((1U << KT_BUCKET_BITS) - 1);
}

KT_HOT_INLINE bool kt_is_new_max(const struct kt_distribution *distribution, int64_t value, int64_t at)
{
    return KT_UNLIKELY(value >= distribution->max || !distribution->count) &&
           (value > distribution->max || at < distribution->max_at || !distribution->count);
}

/* `at` is the time that goes with the value. False if memory ran out. */
KT_HOT_INLINE bool kt_distribution_add(struct kt_distribution *distribution, int64_t value, int64_t at)
{
    if (kt_is_new_max(distribution, value, at)) {
        distribution->max = value;
        distribution->max_at = at;
    }
    if (KT_UNLIKELY(value < distribution->min || !distribution->count))
        distribution->min = value;
    if (KT_UNLIKELY(__builtin_add_overflow(distribution->total, value, &distribution->total)))
        distribution->wraps += value < 0 ? -1 : 1;
    distribution->count++;
    unsigned page = kt_bucket_page((uint64_t)value);
    if (KT_UNLIKELY(value < 0 || !distribution->pages || !distribution->pages[page]))
        return kt_distribution_keep(distribution, value);
    if (KT_LIKELY(distribution->owed))
        ++*distribution->owed;
    distribution->owed = &distribution->pages[page][kt_bucket_on_page((uint64_t)value, page)];
    __builtin_prefetch(distribution->owed, 1);
    return true;
}

/* False if memory ran out. */
bool kt_distribution_merge(struct kt_distribution *into, const struct kt_distribution *from);
void kt_distribution_free(struct kt_distribution *distribution);

/* These cells are absent for an empty distribution, as is a total that does not fit. The mean is rounded. */
struct kt_cell kt_total_cell(const struct kt_distribution *distribution);
struct kt_cell kt_mean_cell(const struct kt_distribution *distribution);
struct kt_cell kt_min_cell(const struct kt_distribution *distribution);
struct kt_cell kt_max_cell(const struct kt_distribution *distribution);
struct kt_cell kt_max_at_cell(const struct kt_distribution *distribution);
/* The smallest value that so many thousandths of them do not exceed: 500 gives the median. */
struct kt_cell kt_percentile_cell(struct kt_distribution *distribution, unsigned thousandths);

/* The usual figures for durations, and their cells; with the count first, or without it. */
#define KT_FIGURE_COLUMNS                                                               \
    {"total_ns", "total", KT_COLUMN_DURATION}, {"min_ns", NULL, KT_COLUMN_DURATION},    \
        {"mean_ns", "mean", KT_COLUMN_DURATION}, {"p50_ns", "p50", KT_COLUMN_DURATION}, \
        {"p90_ns", NULL, KT_COLUMN_DURATION}, {"p99_ns", "p99", KT_COLUMN_DURATION},    \
        {"max_ns", "max", KT_COLUMN_DURATION},                                          \
    {                                                                                   \
        "max_at_ns", "max at", KT_COLUMN_TIME                                           \
    }
#define KT_FIGURE_CELLS(distribution)                                                   \
    kt_total_cell(distribution), kt_min_cell(distribution), kt_mean_cell(distribution), \
        kt_percentile_cell(distribution, 500), kt_percentile_cell(distribution, 900),   \
        kt_percentile_cell(distribution, 990), kt_max_cell(distribution), kt_max_at_cell(distribution)
#define KT_DURATION_COLUMNS {"count", "count", KT_COLUMN_INTEGER}, KT_FIGURE_COLUMNS
#define KT_DISTRIBUTION_CELLS(distribution) \
    kt_count_cell((distribution)->count), KT_FIGURE_CELLS(distribution)

/* A histogram's table has its `group_columns`, then three like these. A bin includes both its ends. */
#define KT_HISTOGRAM_COLUMNS                                                      \
    {"from_ns", "from", KT_COLUMN_DURATION}, {"to_ns", "to", KT_COLUMN_DURATION}, \
    {                                                                             \
        "count", "count", KT_COLUMN_BAR                                           \
    }
/* Adds a row for each power of two from the least value to the greatest, each starting with `group`. */
kt_error *kt_histogram_add(struct kt_table *table, const struct kt_cell *group,
                           const struct kt_distribution *distribution);

#endif
