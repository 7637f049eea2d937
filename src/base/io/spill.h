/*
 * Collects records of one size, each in a numbered group, and hands them back group by group in the order
 * they came. They go to a scratch file once there are many, so memory stays small.
 */
#ifndef KT_BASE_IO_SPILL_H
#define KT_BASE_IO_SPILL_H

#include "base/buffer.h"
#include "base/error.h"
#include "base/pid_table.h"

struct kt_spill {
    size_t record_size;
    uint64_t count;
    struct kt_pid_table groups; /* they may be the pids of a million tasks */
    struct kt_buffer newest;    /* those not yet in the file */
    int fd;
    uint64_t file_size;
};

/* Gets the next `count` records, and may change them. */
typedef kt_error *kt_spill_sink(void *records, size_t count, void *data);

void kt_spill_init(struct kt_spill *spill, size_t record_size);
void kt_spill_free(struct kt_spill *spill);
kt_error *kt_spill_add(struct kt_spill *spill, int32_t group, const void *record);
kt_error *kt_spill_replay(struct kt_spill *spill, kt_spill_sink *sink, void *data);

#endif
