/* Jobs that are done with go back to the worker that ran them, whose core has their memory nearest. */
#ifndef KT_ENGINE_SCAN_FREELIST_H
#define KT_ENGINE_SCAN_FREELIST_H

#include "engine/scan/chunk_job.h"

/* Gives a new job the memory of the one that the worker's thread finished with last. */
void kt_chunk_job_reuse_memory(struct kt_chunk_job *job, struct kt_worker *worker);
/* Frees an allocated job, or keeps it among up to `limit` free jobs of the worker that ran it. */
void kt_chunk_job_retire(struct kt_chunk_job *job, unsigned limit);
void kt_worker_drop_freelist(struct kt_worker *worker);

#endif
