/* Prints events as they happen, merged across CPUs. */
#ifndef KT_RECORD_STREAM_H
#define KT_RECORD_STREAM_H

#include "output/report.h"
#include "record/control.h"
#include "record/request.h"

struct kt_streaming {
    const struct kt_query *query; /* with no tail and no context */
    struct kt_line_options lines;
    kt_report_sink *sink;
    void *data;
};

kt_error *kt_stream_live(const struct kt_request *request, const struct kt_streaming *streaming,
                         struct kt_control *control);

#endif
