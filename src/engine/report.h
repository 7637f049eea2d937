/* Prints a query's events: merged in order, formatted in parallel, and handed over in order again. */
#ifndef KT_ENGINE_REPORT_H
#define KT_ENGINE_REPORT_H

#include "engine/query.h"
#include "render/lines.h"

/* The sink is called on the calling thread, and its error ends the report. */
kt_error *kt_report(struct kt_results *results, struct kt_line_options options, kt_report_sink *sink,
                    void *data);

#endif
