/* Pushes a query's events into a sink. The result appears whole or not at all, and so does a series. */
#ifndef KT_OUTPUT_CONVERT_H
#define KT_OUTPUT_CONVERT_H

#include "engine/query/query.h"
#include "model/sink.h"

/* Only the first two are needed. */
struct kt_conversion {
    const struct kt_sink_format *format;
    const char *path;
    struct kt_sink_options options;
    bool replaces; /* what is at `path` */

    /* With either, it writes a series: "a.dat" becomes "a-0001.dat", "a-0002.dat"... */
    uint64_t piece_size; /* for a format that can measure */
    int64_t piece_duration;

    const atomic_bool *stop; /* once it is set, the conversion fails with EINTR */
    /* Both are called on the calling thread. `done` reaches `total` once, at the end, however that comes. */
    void (*progress)(uint64_t done, uint64_t total, void *data);
    kt_error *(*published)(const char *path, void *data);
    void *data;
};

/* What the target cannot hold becomes a notice of the trace. */
kt_error *kt_convert(struct kt_results *results, const struct kt_conversion *conversion);

#endif
