#include "output/tables/histogram.h"

#define PAGE_BUCKETS (1U << KT_BUCKET_BITS)
/* In order of value: those of the negative values, the one of zero, and the rest. */
#define ZERO_BIN 64
#define BIN_COUNT 128

static uint64_t *page_at(struct kt_distribution *distribution, unsigned index)
{
    uint64_t **page = &distribution->pages[index];
    if (!*page)
        *page = calloc(PAGE_BUCKETS, sizeof(**page));
    return *page;
}

static uint64_t count_in(const struct kt_distribution *distribution, const uint64_t *bucket)
{
    return *bucket + (bucket == distribution->owed);
}

static bool count_in_bucket(struct kt_distribution *distribution, int64_t value)
{
    unsigned page = kt_bucket_page(kt_magnitude(value));
    uint64_t *buckets = page_at(distribution, page + (value < 0 ? KT_BUCKET_PAGES : 0));
    if (buckets)
        buckets[kt_bucket_on_page(kt_magnitude(value), page)]++;
    return buckets;
}

static bool turn_to_buckets(struct kt_distribution *distribution)
{
    bool done = (distribution->pages = (uint64_t **)calloc((size_t)2 * KT_BUCKET_PAGES, sizeof(uint64_t *)));
    for (size_t i = 0; done && i < distribution->values.count; i++)
        done = count_in_bucket(distribution, distribution->values.items[i]);
    free(distribution->values.items);
    memset(&distribution->values, 0, sizeof(distribution->values));
    return done;
}

bool kt_distribution_keep(struct kt_distribution *distribution, int64_t value)
{
    distribution->split = 0;
    if (!distribution->pages && distribution->values.count < KT_EXACT_VALUES)
        return KT_PUSH(&distribution->values, value);
    return (distribution->pages || turn_to_buckets(distribution)) && count_in_bucket(distribution, value);
}

bool kt_distribution_merge(struct kt_distribution *into, const struct kt_distribution *from)
{
    if (!from->count)
        return true;
    if (kt_is_new_max(into, from->max, from->max_at)) {
        into->max = from->max;
        into->max_at = from->max_at;
    }
    into->min = into->count ? KT_MIN(into->min, from->min) : from->min;
    into->count += from->count;
    into->wraps += from->wraps;
    if (__builtin_add_overflow(into->total, from->total, &into->total))
        into->wraps += from->total < 0 ? -1 : 1;
    bool done = !from->pages || into->pages || turn_to_buckets(into);
    for (size_t i = 0; done && i < from->values.count; i++)
        done = kt_distribution_keep(into, from->values.items[i]);
    for (unsigned page = 0; done && from->pages && page < 2 * KT_BUCKET_PAGES; page++)
        for (unsigned i = 0; from->pages[page] && i < PAGE_BUCKETS && (done = page_at(into, page)); i++)
            into->pages[page][i] += count_in(from, &from->pages[page][i]);
    return done;
}

void kt_distribution_free(struct kt_distribution *distribution)
{
    for (unsigned page = 0; distribution->pages && page < 2 * KT_BUCKET_PAGES; page++)
        free(distribution->pages[page]);
    free((void *)distribution->pages);
    free(distribution->values.items);
    *distribution = (struct kt_distribution){0};
}

struct kt_cell kt_total_cell(const struct kt_distribution *distribution)
{
    return kt_integer_cell_if(distribution->count && !distribution->wraps, distribution->total);
}

/* Long division of the sum's 128 bits, as not every compiler has a type for them. Halves round outwards. */
struct kt_cell kt_mean_cell(const struct kt_distribution *distribution)
{
    if (!distribution->count)
        return KT_NO_CELL;
    int64_t top = distribution->wraps - (distribution->total < 0);
    uint64_t low = (uint64_t)distribution->total, rest = (uint64_t)top, count = distribution->count, mean = 0;
    if (top < 0) {
        low = -low;
        rest = ~rest + !low;
    }
    for (int bit = 63; bit >= 0; bit--) {
        rest = rest << 1 | (low >> bit & 1);
        mean = mean << 1 | (rest >= count);
        rest -= rest >= count ? count : 0;
    }
    mean += rest >= count - rest;
    return kt_integer_cell((int64_t)(top < 0 ? -mean : mean));
}

struct kt_cell kt_min_cell(const struct kt_distribution *distribution)
{
    return kt_integer_cell_if(distribution->count, distribution->min);
}

struct kt_cell kt_max_cell(const struct kt_distribution *distribution)
{
    return kt_integer_cell_if(distribution->count, distribution->max);
}

struct kt_cell kt_max_at_cell(const struct kt_distribution *distribution)
{
    return kt_integer_cell_if(distribution->count, distribution->max_at);
}

/* Goes through the buckets that hold anything, in order of value. A zeroed struct starts before the first. */
struct bucket {
    unsigned step;
    uint64_t count;
    int64_t middle;
};

static bool next_bucket(const struct kt_distribution *distribution, struct bucket *bucket)
{
    const unsigned half = KT_BUCKET_PAGES * PAGE_BUCKETS;
    while (distribution->pages && bucket->step < 2 * half) {
        bool is_negative = bucket->step < half;
        unsigned place = is_negative ? half - 1 - bucket->step : bucket->step - half;
        unsigned page = place / PAGE_BUCKETS, at = place % PAGE_BUCKETS;
        const uint64_t *counts = distribution->pages[page + (is_negative ? KT_BUCKET_PAGES : 0)];
        bucket->step += counts ? 1 : PAGE_BUCKETS;
        if (!counts || !count_in(distribution, &counts[at]))
            continue;
        uint64_t size = page ? ((uint64_t)(PAGE_BUCKETS + at) << (page - 1)) + ((uint64_t)1 << page) / 4 : at;
        bucket->count = count_in(distribution, &counts[at]);
        bucket->middle = size > INT64_MAX ? INT64_MIN : is_negative ? -(int64_t)size : (int64_t)size;
        return true;
    }
    return false;
}

/* Moves those up to `limit` to the front, and counts them. No branch depends on the values. */
static size_t partition(int64_t *values, size_t count, int64_t limit)
{
    size_t low = 0;
    for (size_t i = 0; i < count; i++) {
        int64_t value = values[i];
        values[i] = values[low];
        values[low] = value;
        low += value <= limit;
    }
    return low;
}

/* The value that would be at this place if they were sorted. None before the place is then greater. */
static int64_t select_value(int64_t *values, size_t count, size_t place)
{
    for (;;) {
        int64_t a = values[0], b = values[count / 2], c = values[count - 1];
        int64_t pivot = KT_MAX(KT_MIN(a, b), KT_MIN(KT_MAX(a, b), c));
        size_t low = partition(values, count, pivot);
        /* The pivot is the greatest, so only setting its equals apart makes progress. */
        if (low == count) {
            low = pivot == INT64_MIN ? 0 : partition(values, count, pivot - 1);
            if (place >= low)
                return pivot;
        }
        if (place < low) {
            count = low;
        } else {
            values += low;
            count -= low;
            place -= low;
        }
    }
}

/* Each search leaves less to go through for the next. */
static int64_t exact_value(struct kt_distribution *distribution, size_t place)
{
    size_t first = place < distribution->split ? 0 : distribution->split,
           end = place < distribution->split ? distribution->split : distribution->values.count;
    distribution->split = place;
    return select_value(distribution->values.items + first, end - first, place - first);
}

struct kt_cell kt_percentile_cell(struct kt_distribution *distribution, unsigned thousandths)
{
    uint64_t count = distribution->count;
    uint64_t rank = count / 1000 * thousandths + (count % 1000 * thousandths + 999) / 1000;
    if (rank <= 1 || rank >= count)
        return rank <= 1 ? kt_min_cell(distribution) : kt_max_cell(distribution);
    if (!distribution->pages)
        return kt_integer_cell(exact_value(distribution, (size_t)rank - 1));
    struct bucket bucket = {0};
    while (next_bucket(distribution, &bucket) && bucket.count < rank)
        rank -= bucket.count;
    return kt_integer_cell(KT_MAX(distribution->min, KT_MIN(distribution->max, bucket.middle)));
}

static int bin_of(int64_t value)
{
    int bits = value ? 64 - __builtin_clzll(kt_magnitude(value)) : 0;
    return value < 0 ? ZERO_BIN - bits : ZERO_BIN + bits;
}

static void bin_ends(int bin, struct kt_cell ends[2])
{
    unsigned bits = (unsigned)abs(bin - ZERO_BIN);
    uint64_t near = bits ? (uint64_t)1 << (bits - 1) : 0, far = bits && bits < 64 ? 2 * near - 1 : near;
    ends[0] = kt_integer_cell((int64_t)(bin < ZERO_BIN ? -far : near));
    ends[1] = kt_integer_cell((int64_t)(bin < ZERO_BIN ? -near : far));
}

kt_error *kt_histogram_add(struct kt_table *table, const struct kt_cell *group,
                           const struct kt_distribution *distribution)
{
    uint64_t bins[BIN_COUNT] = {0};
    for (size_t i = 0; i < distribution->values.count; i++)
        bins[bin_of(distribution->values.items[i])]++;
    for (struct bucket bucket = {0}; next_bucket(distribution, &bucket);)
        bins[bin_of(bucket.middle)] += bucket.count;
    for (int bin = bin_of(distribution->min); distribution->count && bin <= bin_of(distribution->max);
         bin++) {
        KT_TRY(kt_table_add(table, group, table->group_columns));
        struct kt_cell *own =
            table->cells.items + table->cells.count - table->column_count + table->group_columns;
        bin_ends(bin, own);
        own[2] = kt_count_cell(bins[bin]);
    }
    return NULL;
}
