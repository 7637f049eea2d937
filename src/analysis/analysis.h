/* An analysis reads a trace and leaves tables. Its options are text, so the command and Python share them. */
#ifndef KT_ANALYSIS_ANALYSIS_H
#define KT_ANALYSIS_ANALYSIS_H

#include "base/option.h"
#include "engine/query/query.h"
#include "output/tables/table.h"

#include <kestrace/analysis.h>

struct kt_analysis_request {
    kt_trace *trace;
    kt_trace *other; /* the second run, for an analysis that compares two; else NULL */
    struct kt_query query;
    const struct kt_setting *settings;
    size_t setting_count;
    /* If `rows` is not 0, the caller keeps only so many of each table, after any sort by this column. */
    uint64_t rows;
    const char *sort;
    const char *table; /* if not NULL, the only one that the caller keeps */
};

struct kt_analysis {
    const char *name;
    const struct kt_option *options; /* or NULL */
    kt_error *(*run)(const struct kt_analysis_request *request, struct kt_answer *answer);
};

/* That each is one of the options, and has a value if that takes one. */
kt_error *kt_check_settings(const char *command, const struct kt_option *options,
                            const struct kt_setting *settings, size_t count);
/* Checks the settings, and fills a zeroed answer, which the caller frees after an error too. */
kt_error *kt_analyse(const struct kt_analysis *analysis, const struct kt_analysis_request *request,
                     struct kt_answer *answer);

/* The value given last, "" for a flag, or NULL if the setting is not there. */
const char *kt_setting(const struct kt_analysis_request *request, const char *name);
/* A setting that is a length of time, which must have a unit unless it is 0 or ticks. */
kt_error *kt_parse_duration_setting(const char *name, const char *text, bool ticks, int64_t *duration);
bool kt_trace_counts_ticks(const kt_trace *trace);
/* Whether it declares a type with one of these facts, each a bit. It may still have no such event. */
bool kt_may_have_events(const kt_trace *trace, uint64_t facts);

/* `found` starts as NULL. */
kt_error *kt_answer_find_table(const struct kt_answer *answer, const char *name,
                               const struct kt_table **found);
/* As --sort and --rows do. `sort` may be NULL, and `rows` KT_NO_LIMIT. */
kt_error *kt_answer_arrange(struct kt_answer *answer, const char *sort, uint64_t rows);
/* As --sort does: numbers largest first, and text from A. It does nothing to a table with no such column. */
kt_error *kt_sort_by_name(struct kt_table *table, const char *column);
/*
 * Puts the rows in order of this column, and ties in order of machine and pid. Before `is_final`, it only
 * drops those that the caller would, once there are many.
 */
kt_error *kt_rank_rows(const struct kt_analysis_request *request, struct kt_table *table, const char *column,
                       bool is_final);

/* Tells apart the pids and CPUs of several inputs. With one input it is absent, so text leaves it out. */
#define KT_SOURCE_COLUMN                   \
    {                                      \
        "source", "source", KT_COLUMN_TEXT \
    }
struct kt_cell kt_source_cell(const kt_trace *trace, const struct kt_source *source);

#endif
