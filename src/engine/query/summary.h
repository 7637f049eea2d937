/* The totals of a query: from the format or the index where it selects everything, and otherwise by a pass.
 */
#ifndef KT_ENGINE_QUERY_SUMMARY_H
#define KT_ENGINE_QUERY_SUMMARY_H

#include "engine/query/query.h"

struct kt_summary {
    struct kt_tally *tallies; /* one for each source */
    size_t count;
};

/* Free the summary after an error too. */
kt_error *kt_summarise(struct kt_results *results, struct kt_summary *summary);
void kt_summary_free(struct kt_summary *summary);
kt_error *kt_count_results(struct kt_results *results, uint64_t *count);

#endif
