/*
 * The lines from which each kind's fields are inferred: a few hundred at random, or all if there are no more,
 * and the first of each length. The choice depends on the lines alone, and not on which thread read them.
 */
#ifndef KT_TEXT_INFER_SAMPLES_H
#define KT_TEXT_INFER_SAMPLES_H

#include "formats/text/survey/catalogue.h"

/* One thread's. A zeroed struct is empty. */
struct kt_samples {
    KT_VECTOR(struct kt_kind_samples *) kinds;
};

/* The rows of a survey's walk over the block at `offset`. */
kt_error *kt_samples_add(struct kt_samples *samples, const struct kt_batch *batch, uint64_t offset);
/* Moves what `other` has into `samples`. */
kt_error *kt_samples_merge(struct kt_samples *samples, struct kt_samples *other);
/* Fills in the counts and the samples of the catalogue's kinds. */
kt_error *kt_samples_choose(struct kt_samples *samples, struct kt_text_file *text);
void kt_samples_free(struct kt_samples *samples);

#endif
