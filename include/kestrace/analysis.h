/*
 * The commands' analyses, SQL and tables, by name. Rows come as Arrow streams. A `view` gives the selection,
 * and may be NULL; its filters that have a mark do not count.
 */
#ifndef KESTRACE_ANALYSIS_H
#define KESTRACE_ANALYSIS_H

#include <kestrace/arrow.h>
#include <kestrace/view.h>

/* A command's long option without its dashes, and its value or NULL. A list of them ends with a NULL name. */
struct kt_setting {
    const char *name, *value;
};

/* What an analysis, a query or a conversion left. It needs no trace, and any number of threads may read it.
 */
typedef struct kt_result kt_result;

/* Those that kt_trace_analyse() knows, such as "triage"; NULL past the last. */
KT_API const char *kt_analysis_name(size_t index);
/* `settings` are the command's own options, and limit, tail, sort and rows. It may be NULL. */
KT_API kt_error *kt_trace_analyse(kt_trace *trace, kt_view *view, const char *name,
                                  const struct kt_setting *settings, kt_result **result);
/* The analysis "diff". The view is of `before`, and its filters apply to both. */
KT_API kt_error *kt_trace_compare(kt_trace *before, kt_trace *after, kt_view *view,
                                  const struct kt_setting *settings, kt_result **result);
/*
 * Runs one SELECT to its end. The result has the table "rows", which is kept in $TMPDIR if it is large. Each
 * column gets the type that holds all its values.
 */
KT_API kt_error *kt_trace_sql(kt_trace *trace, kt_view *view, const char *statement, kt_result **result);

/* NULL past the last. */
KT_API const char *kt_result_table_name(const kt_result *result, size_t index);
/* Each call gives a new stream, which may outlive the result. */
KT_API kt_error *kt_result_table(kt_result *result, const char *name, struct ArrowArrayStream *stream);

typedef enum kt_result_form { KT_RESULT_TEXT, KT_RESULT_JSON, KT_RESULT_CSV } kt_result_form;

/* What the command prints: all of it, or with a name, that table. Free the text with free(). */
KT_API kt_error *kt_result_text(const kt_result *result, const char *table, kt_result_form form, char **text);
/* Whether a threshold among the settings was exceeded, for which the command exits with status 4. */
KT_API bool kt_result_exceeded(const kt_result *result);
KT_API void kt_result_free(kt_result *result);

/* Those that kt_trace_table() knows, such as "spans" and "delays"; NULL past the last. */
KT_API const char *kt_table_name(size_t index);
/* All its columns. They are the same for every trace. */
KT_API kt_error *kt_table_schema(const char *name, struct ArrowSchema *schema);
/*
 * Reads the trace as the stream is pulled, in flat memory. The view may select by CPU, pid, comm and time.
 * `columns` ends with NULL, or is NULL for all. Release the stream before the trace is closed.
 */
KT_API kt_error *kt_trace_table(kt_trace *trace, kt_view *view, const char *name, const char *const *columns,
                                struct ArrowArrayStream *stream);

#endif
