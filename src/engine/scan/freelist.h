/*
 * Chunk jobs that are done with, kept for their memory. Jobs end in bursts, and threads that allocated anew
 * would spend most of their time queueing for the heap's lock.
 */
#ifndef KT_ENGINE_SCAN_FREELIST_H
#define KT_ENGINE_SCAN_FREELIST_H

#include "engine/scan/chunk_job.h"

#include <pthread.h>

struct kt_job_freelist {
    pthread_mutex_t lock;
    KT_VECTOR(struct kt_free_job) jobs; /* the oldest first */
};

/* Gives a new job the memory of a free one: if it can, of one that ran on the same worker, whose core has
 * that memory nearest. */
void kt_chunk_job_reuse_memory(struct kt_chunk_job *job, struct kt_job_freelist *list, unsigned worker);
/* Frees an allocated job, or keeps it if the list has fewer than `limit`. */
void kt_chunk_job_retire(struct kt_chunk_job *job, struct kt_job_freelist *list, size_t limit);
void kt_job_freelist_free(struct kt_job_freelist *list);

#endif
