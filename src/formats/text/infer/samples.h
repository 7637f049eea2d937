/*
 * The lines from which each kind's fields are inferred: a few hundred at random, or all if there are no more,
 * and the first of each length. Beside them, the file's longest lines, which show whether all were cut at one
 * width. The choice depends on the lines alone, and not on which thread read them.
 */
#ifndef KT_TEXT_INFER_SAMPLES_H
#define KT_TEXT_INFER_SAMPLES_H

#include "formats/text/survey/catalogue.h"

#define KT_SAMPLED_LENGTHS 128
#define KT_LONGEST_LIMIT 64

struct kt_kind_samples {
    uint64_t count;
    uint64_t limit; /* of the hashes that are kept */
    KT_VECTOR(uint64_t) drawn;
    uint64_t first_of_length[KT_SAMPLED_LENGTHS];
};

/* One thread's. A zeroed struct is empty. */
struct kt_samples {
    KT_VECTOR(struct kt_kind_samples *) kinds;
    size_t longest, longest_count;
    uint64_t longest_at[KT_LONGEST_LIMIT]; /* the first lines of that length */
};

/* NULL if memory ran out. */
struct kt_kind_samples *kt_samples_of(struct kt_samples *samples, size_t kind);
kt_error *kt_samples_draw(struct kt_kind_samples *kind, uint64_t start);

KT_HOT_INLINE uint64_t kt_sample_hash(uint64_t start)
{
    uint64_t hash = kt_hash64(start);
    return kt_hash64(hash ^ hash >> 32);
}

/* For a line at `start` in the input. */
KT_HOT_INLINE kt_error *kt_samples_add(struct kt_kind_samples *kind, uint64_t start, size_t size)
{
    uint64_t *first = &kind->first_of_length[size % KT_SAMPLED_LENGTHS];
    *first = KT_MIN(*first, start);
    kind->count++;
    return KT_LIKELY(kt_sample_hash(start) > kind->limit) ? NULL : kt_samples_draw(kind, start);
}

/* If not, to add the line is only to count it. */
KT_HOT_INLINE bool kt_samples_want(const struct kt_kind_samples *kind, uint64_t start, size_t size)
{
    return start < kind->first_of_length[size % KT_SAMPLED_LENGTHS] || kt_sample_hash(start) <= kind->limit;
}

void kt_samples_keep_long(struct kt_samples *samples, uint64_t start, size_t size);

KT_HOT_INLINE void kt_samples_measure(struct kt_samples *samples, uint64_t start, size_t size)
{
    if (KT_UNLIKELY(size >= samples->longest))
        kt_samples_keep_long(samples, start, size);
}

/* No line after `start` that is shorter than this needs measuring. */
static inline size_t kt_samples_least_long(const struct kt_samples *samples, uint64_t start)
{
    return samples->longest +
           (samples->longest_count == KT_LONGEST_LIMIT && start > samples->longest_at[KT_LONGEST_LIMIT - 1]);
}

/* Moves what `other` has into `samples`. */
kt_error *kt_samples_merge(struct kt_samples *samples, struct kt_samples *other);
/* Fills in the counts and the samples of the catalogue's kinds. The first lines of their lengths come last.
 */
kt_error *kt_samples_choose(struct kt_samples *samples, struct kt_text_file *text);
void kt_samples_free(struct kt_samples *samples);

/* A sampled line, read again. A zeroed struct is ready. */
struct kt_sample {
    struct kt_buffer bytes;
    struct kt_text_line line;
    struct kt_naming naming;
    struct kt_span text; /* the event's own; its data is NULL if the line is no event */
};

kt_error *kt_sample_read(const struct kt_text_file *text, uint64_t start, struct kt_sample *sample);
/* Frees it, and fails if the file has been overwritten. To ask that for each line would double its cost. */
kt_error *kt_sample_finish(const struct kt_text_file *text, struct kt_sample *sample);

#endif
