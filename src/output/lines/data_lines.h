/* The parts of the JSON and CSV styles that are made once for a report. */
#ifndef KT_OUTPUT_LINES_DATA_LINES_H
#define KT_OUTPUT_LINES_DATA_LINES_H

#include "output/lines/lines.h"

void kt_put_stream_columns(const struct kt_printer *printer, const struct kt_stream *stream,
                           struct kt_buffer *out);
void kt_put_type_columns(const struct kt_printer *printer, const kt_type *type, struct kt_buffer *out);
void kt_put_csv_header(const struct kt_printer *printer, struct kt_buffer *out);

#endif
