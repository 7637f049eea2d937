/* Finds events by reference. It keeps the last chunks that it decoded, since references come in
 * neighbourhoods. */
#ifndef KT_ENGINE_QUERY_FETCH_H
#define KT_ENGINE_QUERY_FETCH_H

#include "engine/comm/names.h"
#include "engine/scan/scan.h"

struct kt_fetcher;

kt_error *kt_fetcher_create(kt_trace *trace, struct kt_fetcher **fetcher);
void kt_fetcher_free(struct kt_fetcher *fetcher);
/* The row is valid until the next call. */
kt_error *kt_fetch(struct kt_fetcher *fetcher, uint64_t ref, struct kt_worker *worker, struct kt_row *row);

#endif
