/* An analysis reads a trace and leaves tables. Its options are text, so the command and Python share them. */
#ifndef KT_ANALYSIS_ANALYSIS_H
#define KT_ANALYSIS_ANALYSIS_H

#include "base/option.h"
#include "engine/query/query.h"
#include "output/tables/table.h"

/* A long option of the command, without its dashes. The value of a flag is NULL. */
struct kt_setting {
    const char *name, *value;
};

struct kt_analysis_request {
    kt_trace *trace;
    kt_trace *other; /* the second run, for an analysis that compares two; else NULL */
    struct kt_query query;
    const struct kt_setting *settings;
    size_t setting_count;
};

struct kt_analysis {
    const char *name;
    const struct kt_option *options; /* or NULL */
    kt_error *(*run)(const struct kt_analysis_request *request, struct kt_answer *answer);
};

/* Checks the settings, and fills a zeroed answer, which the caller frees after an error too. */
kt_error *kt_analyse(const struct kt_analysis *analysis, const struct kt_analysis_request *request,
                     struct kt_answer *answer);

/* The value given last, "" for a flag, or NULL if the setting is not there. */
const char *kt_setting(const struct kt_analysis_request *request, const char *name);
bool kt_trace_counts_ticks(const kt_trace *trace);

/* Tells apart the pids and CPUs of several inputs. With one input it is absent, so text leaves it out. */
#define KT_SOURCE_COLUMN                   \
    {                                      \
        "source", "source", KT_COLUMN_TEXT \
    }
struct kt_cell kt_source_cell(const kt_trace *trace, const struct kt_source *source);

#endif
