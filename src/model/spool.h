/*
 * Events put in order of time in a scratch file, and read back as the chunks of one lane. It is for inputs
 * that hold them in another order, or that can only be decoded from the start. Equal times keep their order,
 * and memory does not grow with the input.
 */
#ifndef KT_MODEL_SPOOL_H
#define KT_MODEL_SPOOL_H

#include "model/source.h"

struct kt_spool;

kt_error *kt_spool_create(struct kt_spool **spool);
void kt_spool_free(struct kt_spool *spool);

/* All its rows, gaps included. Their streams must be filled in. */
kt_error *kt_spool_add(struct kt_spool *spool, const struct kt_batch *batch);
kt_error *kt_spool_finish(struct kt_spool *spool);

/* For sorting records of any kind, in place of batches. The second is called once the spool is finished. */
typedef kt_error *kt_spool_visitor(int64_t time, struct kt_span bytes, void *data);
kt_error *kt_spool_add_record(struct kt_spool *spool, int64_t time, struct kt_span bytes);
kt_error *kt_spool_replay(struct kt_spool *spool, kt_spool_visitor *visit, void *data);

/* Once it is finished: the lane's size, and a format's next_chunk() and decode(). */
uint64_t kt_spool_size(const struct kt_spool *spool);
bool kt_spool_next_chunk(const struct kt_spool *spool, struct kt_chunk *chunk);
kt_error *kt_spool_decode(const struct kt_spool *spool, struct kt_source *source,
                          const struct kt_chunk *chunk, struct kt_batch *batch);

#endif
