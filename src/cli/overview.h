/* A summary put in order for `info`, and its two ways of being shown. */
#ifndef KT_CLI_OVERVIEW_H
#define KT_CLI_OVERVIEW_H

#include "engine/query/summary.h"

struct named_count {
    const char *name; /* may be NULL for a task */
    int32_t pid;
    const struct kt_source *source;
    uint64_t events;
};

struct overview {
    const kt_trace *trace;
    struct kt_summary summary;
    struct kt_stream_tally total;
    uint64_t dropped, skipped;
    bool counts_ticks;
    /* From when the last CPU starts to when the first one ends. */
    bool has_window;
    int64_t window_first, window_last;
    KT_VECTOR(struct named_count) events, tasks; /* most frequent first */
};

void put_overview_text(const struct overview *overview, bool all_rows, struct kt_buffer *out);
void put_overview_json(const struct overview *overview, struct kt_buffer *out);

#endif
