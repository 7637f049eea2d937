/* The bytes of a file or a pipe in order, unpacked if gzip or zstd packed them. For input.c. */
#ifndef KT_BASE_IO_FLOW_H
#define KT_BASE_IO_FLOW_H

#include "base/io/input.h"
#include "base/io/unpack.h"

#define KT_FLOW_PIECE (256 * KT_KIB)

/* The caller zeroes it, and sets the first part. */
struct kt_flow {
    int fd;
    uint64_t size; /* of the file, if that is known */

    enum kt_packing packing;
    struct kt_unpacker unpacker;
    struct kt_span unread;
    uint64_t taken; /* from the file so far */
    bool is_drained, is_handed_over;
    kt_error *damage;
    size_t filled;
    char raw[KT_FLOW_PIECE], plain[KT_FLOW_PIECE];
};

kt_error *kt_find_packing(struct kt_span start, enum kt_packing *packing);

/* Reads its first KT_INPUT_START_SIZE bytes. */
kt_error *kt_flow_start(struct kt_flow *flow, struct kt_span *start);
/* The error for a flow whose start is no trace. */
kt_error *kt_flow_refuse(const struct kt_flow *flow);
/* Writes all of it to `copy`, and fills in the size of that. */
kt_error *kt_flow_spool(struct kt_flow *flow, struct kt_file *copy, struct kt_notices *notices);
/* Reads all of it as an archive. */
kt_error *kt_flow_unarchive(struct kt_flow *flow, const char *name, struct kt_notices *notices,
                            struct kt_archive **archive);
/* Closes `fd` too. */
void kt_flow_free(struct kt_flow *flow);

#endif
