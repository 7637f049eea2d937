/*
 * What a conversion leaves out of its inputs. The result notes that, or an analysis of it would take a part
 * of the machine for all of it, and a piece of a series for a machine of its own.
 */
#ifndef KT_OUTPUT_LEFT_OUT_H
#define KT_OUTPUT_LEFT_OUT_H

#include "engine/query/query.h"

/* One for each of the trace's buffers: its own, narrowed by the selection. Free them after an error too. */
kt_error *kt_scopes_of_results(const struct kt_results *results, struct kt_scope **scopes);
void kt_scopes_free(const kt_trace *trace, struct kt_scope *scopes);

/* What the pieces of one series share. It is never 0, and the same whenever the same series is made. */
uint64_t kt_series_id(const struct kt_results *results, int64_t first_time);

#endif
