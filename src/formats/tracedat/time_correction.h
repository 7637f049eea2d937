/* The options that change a recording's times. */
#ifndef KT_TRACEDAT_TIME_CORRECTION_H
#define KT_TRACEDAT_TIME_CORRECTION_H

#include "base/arena.h"
#include "base/error.h"
#include "base/reader.h"

struct kt_shift_sample {
    uint64_t time, scaling, fraction;
    int64_t offset;
    size_t order; /* in the file */
};

/* How one CPU of a guest stood to the host's clock. The samples are in order of time. */
struct kt_cpu_shift {
    struct kt_shift_sample *samples;
    size_t count;
};

struct kt_time_correction {
    uint64_t peer;
    bool interpolates;
    struct kt_cpu_shift *cpus;
    size_t cpu_count;
    uint32_t multiplier, shift; /* from cycles to nanoseconds, if the first is not 0 */
    int64_t offset;
};

/* Reads a TIME_SHIFT option. A short one leaves the reader overrun and the correction as it was. */
kt_error *kt_time_shift_parse(struct kt_time_correction *correction, struct kt_reader *reader,
                              struct kt_arena *arena);
/* `shift` may be NULL. */
void kt_correct_times(const struct kt_time_correction *correction, const struct kt_cpu_shift *shift,
                      int64_t *times, size_t count);

#endif
