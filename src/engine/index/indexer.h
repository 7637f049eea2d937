/* Gathers a source's index during a full pass, and writes it at the end. */
#ifndef KT_ENGINE_INDEX_INDEXER_H
#define KT_ENGINE_INDEX_INDEXER_H

#include "engine/scan/chunk_job.h"

struct kt_indexer;

/* Unless `is_needed`, it fails once the source has so many tasks that they would double the memory of a pass.
 */
kt_error *kt_indexer_create(kt_trace *trace, struct kt_source *source, bool is_needed,
                            struct kt_indexer **indexer);
void kt_indexer_free(struct kt_indexer *indexer);

/* Each lane's chunks in order, once settled; `floor` is the lane's latest time before this one. */
kt_error *kt_indexer_add_chunk(struct kt_indexer *indexer, const struct kt_chunk_job *job, int64_t floor);
/* In order of position. */
kt_error *kt_indexer_add_name(struct kt_indexer *indexer, int32_t pid, struct kt_position from,
                              const char *name);

enum kt_index_need {
    KT_INDEX_IF_CACHED, /* a side effect, and of no use unless it lasts */
    KT_INDEX_ANYWHERE,
    KT_INDEX_IN_CACHE,
};

/* Writes the index and makes it the source's. */
kt_error *kt_indexer_finish(struct kt_indexer *indexer, const struct kt_findings *findings,
                            enum kt_index_need need);

#endif
