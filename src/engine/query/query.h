/* A scan as commands ask for it: the first or last so many of the selected events, with others around them.
 */
#ifndef KT_ENGINE_QUERY_QUERY_H
#define KT_ENGINE_QUERY_QUERY_H

#include "engine/scan/scan.h"

#define KT_NO_LIMIT UINT64_MAX
#define KT_CONTEXT_LIMIT 100000

struct kt_query {
    const struct kt_filter *filters; /* none may have a mark */
    size_t filter_count;
    uint64_t limit, tail; /* or KT_NO_LIMIT */
    uint32_t context;
};

struct kt_results {
    kt_trace *trace;
    struct kt_query query;
    struct kt_selection *selection, *with_context;
    struct kt_scan *scan;
    const struct kt_chunk_range *ranges; /* for kt_scan_options; may be set before the start */
    const struct kt_position *start;     /* the same, if there is no tail */
    size_t block_limit;                  /* the most rows in a block, or 0; the same */
    const bool *types;                   /* the same: only these of the trace's, and gaps */
    uint64_t matches;

    /* With context: the rows that may yet turn out to precede a match, oldest first, in a ring. */
    struct kt_block incoming;
    struct kt_row *waiting;
    size_t first_waiting, waiting_count;
    uint32_t still_after;
    bool skipped;
    struct kt_position first_match;
};

/* Compiles the query. Close the results after an error too. */
kt_error *kt_results_open(struct kt_results *results, kt_trace *trace, const struct kt_query *query);
/* Release the blocks first. */
void kt_results_close(struct kt_results *results);
kt_error *kt_results_start(struct kt_results *results, bool needs_names, bool pairs_calls);
/* Releases the block and fills it again. It is empty only at the end. */
kt_error *kt_results_next(struct kt_results *results, struct kt_block *block);

/* The positions of the first and the last result. With none, they are KT_END and KT_START. */
kt_error *kt_query_bounds(kt_trace *trace, const struct kt_query *query, struct kt_position *first,
                          struct kt_position *last);

/* Whether the results are simply all the events, so that the index's totals describe them. */
static inline bool kt_results_are_everything(const struct kt_results *results)
{
    return !results->selection && !results->types && results->query.limit == KT_NO_LIMIT &&
           results->query.tail == KT_NO_LIMIT;
}

#endif
