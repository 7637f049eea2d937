/* Loads that are done with go back to the worker that ran them, whose core has their memory nearest. */
#ifndef KT_ENGINE_SCAN_FREELIST_H
#define KT_ENGINE_SCAN_FREELIST_H

#include "engine/scan/chunk_job.h"

/* Gives a new load the memory of the one that the worker's thread finished with last. */
void kt_load_borrow_memory(struct kt_load *load, struct kt_worker *worker);
/* Frees an allocated load, or keeps it among up to `limit` spares of the worker that ran it. */
void kt_load_retire(struct kt_load *load, unsigned limit);
void kt_worker_drop_spares(struct kt_worker *worker);

#endif
