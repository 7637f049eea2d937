/* Prints a query's events: merged in order, formatted in parallel, and handed over in order again. */
#ifndef KT_OUTPUT_REPORT_H
#define KT_OUTPUT_REPORT_H

#include "engine/query/query.h"
#include "output/lines/lines.h"

/* The sink is called on the calling thread, and its error ends the report. */
kt_error *kt_report(struct kt_results *results, struct kt_line_options options, kt_report_sink *sink,
                    void *data);

/* Readies the source's next events, or clears `*more`. It gets the sink's data. */
typedef kt_error *kt_report_refill(void *data, bool *more);
/* The same for as many passes as `refill` allows, under one header. */
kt_error *kt_report_live(struct kt_results *results, struct kt_line_options options, kt_report_sink *sink,
                         kt_report_refill *refill, void *data);

#endif
