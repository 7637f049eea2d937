/* A table whose rows follow the events, and so are pulled a page at a time. SQL and Python read these. */
#ifndef KT_ANALYSIS_PROVIDER_H
#define KT_ANALYSIS_PROVIDER_H

#include "analysis/analysis.h"

/*
 * Filters are pushed down, and must be obeyed. KT_FILTER_CPU, KT_FILTER_PID and KT_FILTER_COMM keep the rows
 * whose `cpu`, `pid` and `comm` columns pass, where the table has those. KT_FILTER_FROM and KT_FILTER_TO keep
 * the rows that touch that window (`end_ns` >= from and `ts` < to), whole: a row never depends on the
 * filters.
 */
struct kt_provider {
    const char *name;
    const char *summary;
    const struct kt_column *columns;
    size_t column_count;
    /* The filters need not outlive the call. */
    kt_error *(*open)(kt_trace *trace, const struct kt_filter *filters, size_t count, void **reader);
    /* Adds rows to an empty table of these columns; none only at the end. */
    kt_error *(*next)(void *reader, struct kt_table *page);
    /* Also called after a failed open, if that set the reader. */
    void (*close)(void *reader);
};

static inline struct kt_table kt_provider_page(const struct kt_provider *provider, const kt_trace *trace)
{
    return (struct kt_table){.name = provider->name,
                             .columns = provider->columns,
                             .column_count = provider->column_count,
                             .counts_ticks = kt_trace_counts_ticks(trace)};
}

/* catalogue.c. The list ends with NULL. */
extern const struct kt_provider *const kt_providers[];

kt_error *kt_find_provider(const char *name, const struct kt_provider **provider);
kt_error *kt_find_analysis(const char *name, const struct kt_analysis **analysis);

#endif
