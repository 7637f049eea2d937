/* Hops over one block of records, and says which runs of them belong to which lane. */
#ifndef KT_PERF_SCAN_H
#define KT_PERF_SCAN_H

#include "formats/perf/reader.h"
#include "model/file_blocks.h"

/* The first three are numbered as their lanes. */
enum kt_perf_run_kind {
    KT_PERF_TASKS_RUN,
    KT_PERF_MAPPINGS_RUN,
    KT_PERF_DEFERRED_RUN,
    KT_PERF_EVENTS_RUN, /* of one CPU; records of the other three kinds may lie between them */
    KT_PERF_COMPRESSED_RUN,
    KT_PERF_DAMAGED_RUN,
};

struct kt_perf_run {
    enum kt_perf_run_kind kind;
    size_t at, size; /* in the block */
    int32_t cpu;
    bool starts_with_switch;
    int64_t earliest, latest;
    const char *problem; /* of damage */
};

struct kt_perf_findings {
    KT_VECTOR(struct kt_perf_run) runs;
    struct kt_perf_counts counts; /* but for the CPUs */
};

/* Whether the type is one that exists or may soon, and the size is one that it can have. */
bool kt_perf_is_header(struct kt_perf_record record);
/* With the bytes that follow some records outside their size. Their first 16 bytes must be at hand. */
uint64_t kt_perf_whole_size(struct kt_perf_record record, const char *at, bool big_endian);

/* `perf` is a struct kt_perf. A block with no file may end inside a record, and the scan then stops before
 * it. */
kt_error *kt_perf_scan(struct kt_file_block *block, const void *perf);

#endif
