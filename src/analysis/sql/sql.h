/* One read-only SQL query over a trace. Its tables are virtual: they read the trace as they are asked. */
#ifndef KT_ANALYSIS_SQL_SQL_H
#define KT_ANALYSIS_SQL_SQL_H

#include "analysis/analysis.h"

struct kt_sql;

/* The query's filters narrow every table, and must outlive it. Close it after an error too. */
kt_error *kt_sql_open(kt_trace *trace, const struct kt_query *query, const char *statement,
                      struct kt_sql **sql);
/* The next rows of the result, which last until the next call. */
kt_error *kt_sql_next(struct kt_sql *sql, const struct kt_table **page, bool *is_last);
/* What a column of the result was declared to hold: KT_SIGNED if it is an expression. */
kt_kind kt_sql_declared_kind(const struct kt_sql *sql, size_t column);
void kt_sql_close(struct kt_sql *sql);

#endif
