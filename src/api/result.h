/* What the public calls share: the query that a view and settings make, and the result. */
#ifndef KT_API_RESULT_H
#define KT_API_RESULT_H

#include "analysis/analysis.h"
#include "analysis/sql/store.h"
#include "api/arrow/shape.h"

#include <kestrace/analysis.h>

struct kt_result {
    atomic_uint holders; /* its owner, and each stream */
    struct kt_answer answer;

    /* A query's one table has no cells. They are packed in the store, in pages that end at these offsets. */
    bool is_stored;
    struct kt_sql_store store;
    KT_VECTOR(uint64_t) page_ends;
    const char **formats; /* Arrow's, for each column */
};

/* NULL if memory ran out. */
kt_result *kt_result_create(void);
/* Hands the result over, or after an error frees it. `to` may be NULL. */
kt_error *kt_result_deliver(kt_result *result, kt_error *error, kt_result **to);

/* A zeroed struct may be freed. */
struct kt_public_call {
    struct kt_query query;
    KT_VECTOR(struct kt_setting) settings; /* those that are not the query's */
    struct kt_arena arena;
};

/* Copies the view's filters, since another thread may change it. */
kt_error *kt_call_init(struct kt_public_call *call, const kt_trace *trace, kt_view *view,
                       const struct kt_setting *settings);
void kt_call_free(struct kt_public_call *call);

#endif
