/* What the tables with a row for each span share: they read the timeline a window at a time. */
#ifndef KT_ANALYSIS_REPORTS_SPAN_READER_H
#define KT_ANALYSIS_REPORTS_SPAN_READER_H

#include "analysis/pass.h"

/* The data of the subscription's callbacks. */
struct kt_span_reader {
    struct kt_pass pass;
    struct kt_table *page;
    bool has_ended;
};

/* These serve a struct kt_provider. */
kt_error *kt_span_reader_open(kt_trace *trace, const struct kt_filter *filters, size_t count,
                              struct kt_subscription subscription, void **reader);
kt_error *kt_span_reader_next(void *reader, struct kt_table *page);
void kt_span_reader_close(void *reader);

/* clang-format off */
#define KT_SPAN_COLUMNS {"ts", "start", KT_COLUMN_TIME}, {"end_ns", "end", KT_COLUMN_TIME}, \
    {"duration_ns", "duration", KT_COLUMN_DURATION}
#define KT_PLACE_COLUMNS {"cpu", "cpu", KT_COLUMN_INTEGER}, {"pid", "pid", KT_COLUMN_INTEGER}, \
    {"comm", "task", KT_COLUMN_TEXT}
/* clang-format on */
#define KT_SPAN_CELLS(span) \
    kt_integer_cell((span)->start), kt_integer_cell((span)->end), kt_integer_cell(kt_length_of(span))
#define KT_PLACE_CELLS(span) \
    kt_id_cell((span)->cpu), kt_id_cell((span)->task.pid), kt_text_cell((span)->task.name)

#endif
