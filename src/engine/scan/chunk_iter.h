/* Which of a lane's chunks a pass reads, and in what order: all of them, or those that the index cannot rule
 * out. */
#ifndef KT_ENGINE_SCAN_CHUNK_ITER_H
#define KT_ENGINE_SCAN_CHUNK_ITER_H

#include "engine/filter/selection.h"
#include "engine/index/index.h"

/* What the lanes of one source share. */
struct kt_chunk_iter_plan {
    struct kt_source *source;
    struct kt_index *index; /* NULL to read everything from the start */
    struct kt_members wanted;
    int64_t first_time, last_time;
    bool backwards, pairs_calls;
};

/* Some of a lane's chunks: those numbered from `first`, which is `chunk`, to before `end`. */
struct kt_chunk_range {
    uint32_t first, end;
    struct kt_chunk chunk;
};

struct kt_chunk_iter {
    const struct kt_chunk_iter_plan *plan;
    const struct kt_chunk_range *range; /* NULL for the whole lane */
    uint32_t lane;
    bool ended;
    bool wants_exit; /* the last chunk taken ended in a function's entry */
    uint64_t number; /* of the next chunk to consider; backwards, one more than that */
    struct kt_chunk_record taken;

    struct kt_chunk_record *window;
    uint64_t window_first;
    size_t window_count;
};

/* `types` flags the source's that are wanted at all. Either may be NULL. */
void kt_chunk_iter_plan_fill(struct kt_chunk_iter_plan *plan, const struct kt_selection *selection,
                             const bool *types);
kt_error *kt_chunk_iter_start(struct kt_chunk_iter *iter, const struct kt_chunk_iter_plan *plan,
                              uint32_t lane, struct kt_position start);
/* Just after a forward start. The range must outlive the pass. */
void kt_chunk_iter_limit(struct kt_chunk_iter *iter, const struct kt_chunk_range *range);
/* Unless that ends the iterator, `taken` is its next chunk. With no index, only the place of the chunk is
 * set. */
kt_error *kt_chunk_iter_advance(struct kt_chunk_iter *iter, uint32_t *number);
void kt_chunk_iter_free(struct kt_chunk_iter *iter);

#endif
